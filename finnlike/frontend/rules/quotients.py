"""The square of a wide stream, and the quotient of two streams.

They are the steps of a norm that has a quantizer inside, as onnxruntime leaves one that was written
out. That is no norm any more, so it is built operator by operator.
"""

from dataclasses import replace
from math import frexp, ldexp

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.frontend.numerics.table import LONGEST_TABLE
from finnlike.frontend.rules.arithmetic import multiply_streams
from finnlike.frontend.rules.pointwise import pointwise, share_codes
from finnlike.frontend.streamline.expr import Apply, constants, evaluate
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.normal_forms import to_zero_offset
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.graph.elementwise import Op, quantizer_grid
from finnlike.graph.graph import Node
from finnlike.runtime.quantizers import QUANTIZERS


@rule("Pow", "Mul", before=pointwise, layout=LayoutHint.KEEPS_AXES)
def square(scope: Scope, node: Node) -> Value:
    """A square that is summed is a product, if there are too many codes for a table of it."""
    if node.op_type == "Pow":
        is_square = bool(np.all(scope.source.operand(node, 1) == 2))
    else:
        is_square = node.inputs[0] == node.inputs[1]
    readers = {reader.op_type for reader in scope.readers[node.outputs[0]]}
    is_summed = readers & {"ReduceMean", "ReduceSum", "GlobalAveragePool"}
    if not (is_square and is_summed and _gives_floats(scope, node)):
        raise Refusal("it is no square of floats that is summed")
    x = scope.value(node.inputs[0])
    if x.hi - x.lo < LONGEST_TABLE:
        raise Refusal("a table holds its results")
    x, _ = to_zero_offset(scope.builder, x)
    return multiply_streams(scope.builder, x, x).broadcast(scope.source.shape(node.outputs[0]))


@rule("Div", before=pointwise, layout=LayoutHint.KEEPS_AXES)
def quotient(scope: Scope, node: Node) -> Value:
    """A product with a table of reciprocals, which errs by the one rounding that a Div may.

    The divisor must be a function, such as a root, so that float32 has erred in it already.
    """
    if not _gives_floats(scope, node):
        raise Refusal("it truncates")
    shape = scope.source.shape(node.outputs[0])
    a, b = (scope.value(name).broadcast(shape) for name in node.inputs)
    is_uniform = all(values.size == 1 for values in constants(b.expr))
    if share_codes([a, b]) or b.line or not is_uniform or b.hi - b.lo >= LONGEST_TABLE:
        raise Refusal("it does not divide by a small table")
    a, line = to_zero_offset(scope.builder, a)
    divisor, divisors = b.expr, evaluate(b.expr, np.arange(b.lo, b.hi + 1), b.replay_dtype)
    if divisors.min() == 0 and divisors.any() and line.scale.any():
        # In place of infinity, any quotient will do that takes the quantizers to their limits.
        saturating = np.abs(line.scale[line.scale != 0]).min() / _reach(scope, node)
        least = ldexp(0.5, frexp(min(saturating, divisors[divisors > 0].min()))[1])
        divisor = Apply(Op("Max"), (divisor, np.array(least, np.float32)), node.name)
    reciprocal = Apply(Op("Div"), (np.ones((), np.float32), divisor), node.name)
    return multiply_streams(scope.builder, a, replace(b, expr=reciprocal))


def _gives_floats(scope: Scope, node: Node) -> bool:
    return scope.source.info[node.outputs[0]].dtype.kind == "f"


def _reach(scope: Scope, node: Node) -> float:
    """A size at which all that read the node's result are at their limits."""
    source, readers = scope.source, scope.readers[node.outputs[0]]
    grids = [quantizer_grid(n, source) if n.op_type in QUANTIZERS else None for n in readers]
    if node.outputs[0] in source.outputs or not (grids and all(grids)):
        raise Refusal("its divisor can be 0, and no quantizer limits the result")
    reaches = []
    for reader, grid in zip(readers, filter(None, grids), strict=True):
        # The grid of a QuantizeLinear is that of its codes.
        step = source.constants[reader.inputs[1]] if reader.op_type == "QuantizeLinear" else 1
        span = np.abs(grid.scale * step) * (grid.hi - grid.lo + 1) + np.abs(grid.offset * step)
        reaches.append(float(np.max(span)))
    return max(reaches)
