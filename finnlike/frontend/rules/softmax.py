"""Softmax. Hardware gives the logarithms, and what reads them decides where those are undone.

Before a quantizer of few levels the exponential stays pending, and ends in its thresholds. Any
other reader gets the probabilities in fixed point, from an Exponential layer.
"""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import numbered
from finnlike.frontend.read.attention import obstacle
from finnlike.frontend.read.softmax import ONE_AXIS_OPSET
from finnlike.frontend.rules.masks import Masked, masked_value
from finnlike.frontend.rules.pointwise import pointwise
from finnlike.frontend.rules.probabilities import fraction_bits_needed, is_guarded, is_nan_guard
from finnlike.frontend.rules.scores import score_codes
from finnlike.frontend.streamline.cautions import MAY_BE_NAN, caution
from finnlike.frontend.streamline.expr import Apply, Scaled
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.graph.elementwise import Op
from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.layers.softmax import Exponential, LogSoftmax


@dataclass(frozen=True, eq=False)
class _NearestExp(Op):
    """The float32 that is nearest to the exponential, whose operand is not rounded first."""

    op_type: str = "Exp"

    def __call__(self, *operands: Array) -> Array:
        return np.exp(np.asarray(operands[0], np.float64)).astype(np.float32)


@rule("Softmax", layout=LayoutHint.KEEPS_AXES)
def softmax(scope: Scope, node: Node) -> Value:
    builder, name = scope.builder, node.outputs[0]
    fraction_bits = fraction_bits_needed(scope, name)
    x, axis = _with_one_row_axis(scope, node, masked_value(scope, node.inputs[0]))
    axes = [*(other for other in x.cases[0].stream_axes if other != axis), axis]
    rows = x.viewed(lambda value: value.transposed(axes))
    scores = score_codes(builder, rows, may_use_table=fraction_bits is None)
    if scores.floor is not None and not is_guarded(scope, name):
        text = f"If all of a row is masked, {node} gives NaN in the source and zeros in hardware."
        caution(scope, MAY_BE_NAN + name, text)

    codes = builder.in_order(scores.codes)
    layer = LogSoftmax(
        codes.shape, codes.tensor.dtype, scores.step, scores.table_size, scores.floor
    )
    y = builder.emit(layer, [codes], 0, layer.greatest, numbered(codes.shape))
    if fraction_bits is None:
        y = replace(y, expr=Apply(_NearestExp(), (Scaled.of(-layer.unit),), node.name))
    else:
        exponential = Exponential(y.shape, y.tensor.dtype, fraction_bits)
        y = builder.emit(exponential, [y], 0, 1 << fraction_bits, y.index)
        y = y.scaled(2.0**-fraction_bits, 0)
    return y.transposed(inverse(axes)).reshaped(scope.source.shape(name))


@rule("Attention")
def attention(scope: Scope, node: Node) -> Value:
    """Tidying has written out all that hardware can take, so this only says why one is left."""
    raise Refusal(obstacle(node, scope.source) or "it has not been written out by tidying")


@rule("Where", before=pointwise, layout=LayoutHint.KEEPS_AXES)
def nan_guard(scope: Scope, node: Node) -> Value:
    """A row that is wholly masked by -inf has no NaN in hardware, but zeros already."""
    if not is_nan_guard(scope, node):
        raise Refusal("it does not turn the NaN of a Softmax into 0")
    return scope.value(node.inputs[2])


def _with_one_row_axis(scope: Scope, node: Node, x: Masked) -> tuple[Masked, int]:
    shape = x.cases[0].shape
    if scope.source.opsets[""] >= ONE_AXIS_OPSET:
        return x, node.attrs.get("axis", -1) % len(shape)
    axis = node.attrs.get("axis", 1) % len(shape)
    flat = (*shape[:axis], prod(shape[axis:]))
    return x.viewed(lambda value: value.reshaped(flat)), axis
