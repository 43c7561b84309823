"""LayerNorm and RMSNorm. Hardware normalises the codes; the gain and the bias stay pending."""

from math import prod

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import numbered
from finnlike.frontend.numerics.linear import Line
from finnlike.frontend.rules.norm_precision import fraction_bits
from finnlike.frontend.rules.residual_stream import NORMS, on_one_scale
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.registry import Rule, rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.frontend.streamline.written_norms import Norm, Spread
from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.layers.normalize import Normalize


@rule(*NORMS, layout=LayoutHint.KEEPS_AXES)
def norm_operator(scope: Scope, node: Node) -> Value:
    if any(map(scope.is_used, node.outputs[1:])):
        raise Refusal("the statistics of its rows are used, and hardware gives only the result")
    shape = scope.value(node.inputs[0]).shape
    by_channel = node.op_type == "InstanceNormalization"
    first = 2 if by_channel else node.attrs.get("axis", -1) % len(shape)

    def parameter(position: int, what: str, default: float) -> Array:
        values = scope.constant(node, position, what)
        if values is None:
            return np.array(default)
        if by_channel:
            return values.reshape(-1, *[1] * (len(shape) - first))
        return values.reshape(shape[first:]) if values.shape == (prod(shape[first:]),) else values

    centred = by_channel or node.op_type == "LayerNormalization"
    spread = Spread(centred, np.float32(node.attrs.get("epsilon", 1e-5)).item())
    gain, bias = parameter(1, "gain", 1), parameter(2, "bias", 0)
    norm = Norm(node.inputs[0], tuple(range(first, len(shape))), spread, gain, bias)
    return _normalized(scope, norm, node.outputs[0])


def written_norm_rules(scope: Scope, node: Node) -> list[Rule]:
    """The rule for the last node of a norm that is written out. Nothing reads the others' work."""
    if node.outputs[0] not in scope.written_norms:
        return []
    return [Rule(_written_norm, LayoutHint.KEEPS_AXES, worth_transfer=False)]


def _written_norm(scope: Scope, node: Node) -> Value:
    return _normalized(scope, scope.written_norms[node.outputs[0]], node.outputs[0])


def _normalized(scope: Scope, norm: Norm, result: str) -> Value:
    builder, spread = scope.builder, norm.spread
    if spread.epsilon < 0:
        raise Refusal("its epsilon is negative")
    given, line = to_affine(builder, scope.value(norm.x))
    x, scale = on_one_scale(builder, given, norm.axes if spread.centred else ())
    outer = [axis for axis in x.stream_axes if axis not in norm.axes]
    axes = [*outer, *(axis for axis in x.stream_axes if axis in norm.axes)]
    length = prod(x.shape[axis] for axis in norm.axes)
    # The least spread of a row with any deviation is that of a single code of 1.
    if spread.floor > scale**2 * (length - spread.centred) / length**2:
        raise Refusal(f"it raises a spread to {spread.floor:g}; add that as an epsilon instead")

    bits = fraction_bits(scope, norm, result, x, scale, line.bias)
    x, shape = builder.in_order(x, axes), (*(x.shape[axis] for axis in outer), length)
    layer = Normalize(shape, x.tensor.dtype, spread.centred, spread.epsilon / scale**2, bits)
    index = numbered(tuple(x.shape[axis] for axis in axes)).transpose(inverse(axes))
    y = builder.emit(layer, [x], -layer.arithmetic.limit, layer.arithmetic.limit, index)
    gain, bias = (np.asarray(term, np.float64) for term in (norm.gain, norm.bias))
    return y.scaled(*Line(gain * layer.arithmetic.unit, np.zeros(())).plus(bias).terms)
