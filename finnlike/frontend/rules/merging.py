"""Max, Min and Mean of any number of streams and constants."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from finnlike.frontend.rules.arithmetic import add_streams, select_of_streams
from finnlike.frontend.rules.pointwise import pointwise, share_codes
from finnlike.frontend.streamline.expr import Apply, unbroadcast
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.graph import elementwise
from finnlike.graph.elementwise import Op
from finnlike.graph.graph import Node
from finnlike.graph.types import Array


@rule("Max", "Min", layout=LayoutHint.KEEPS_AXES)
def extremum(scope: Scope, node: Node) -> Value | dict[str, Value]:
    """Streams are compared in pairs. Constants are a limit that stays pending."""
    streams, constants = _operands(scope, node)
    if share_codes(streams):
        return pointwise(scope, node)
    op, select = Op(node.op_type), partial(select_of_streams, scope.builder, node.op_type.lower())
    if not constants:
        return reduce(select, streams)
    limit = unbroadcast(op(*constants))

    def limited(x: Value) -> Value:
        return replace(x, expr=Apply(op, (x.expr, limit), node.name))

    readers = scope.readers[node.outputs[0]]
    if limit.ndim and any(reader.op_type not in elementwise.OP_TYPES for reader in readers):
        # No quantizer takes the limit in, so it becomes a table, which needs few codes.
        narrowest, *others = sorted(streams, key=lambda x: x.hi - x.lo)
        return reduce(select, others, limited(narrowest))
    return limited(reduce(select, streams))


@rule("Mean", layout=LayoutHint.KEEPS_AXES)
def mean(scope: Scope, node: Node) -> Value:
    """Hardware adds the streams. The constants and the division stay pending."""
    streams, constants = _operands(scope, node)
    total = reduce(partial(add_streams, scope.builder, subtract=False), streams)
    total, line = to_affine(scope.builder, total)
    for constant in constants:
        line = line.plus(unbroadcast(constant).astype(np.float64))
    return total.scaled(*line.times(1 / len(node.inputs)).terms)


def _operands(scope: Scope, node: Node) -> tuple[list[Value], list[Array]]:
    """The node's streams, in the shape of its result, and its constants."""
    shape, known = scope.source.shape(node.outputs[0]), scope.source.constants
    streams = [scope.value(name).broadcast(shape) for name in node.inputs if name not in known]
    return streams, [known[name] for name in node.inputs if name in known]
