"""LayerNorm and RMSNorm. Hardware normalises the codes; the gain and the bias stay pending."""

from math import ceil, log2, prod, sqrt

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import numbered
from finnlike.frontend.numerics.linear import Line
from finnlike.frontend.rules.residual_stream import NORMS, on_one_scale
from finnlike.frontend.streamline.expr import unbroadcast
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.registry import Rule, rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.frontend.streamline.written_norms import Norm, Spread
from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.layers.normalize import Normalize
from finnlike.verification.float_error import is_short

_FLOAT32_BITS = 24
#: With these, a result of up to 2^-20 of the largest in its row is still as precise as a float32.
_MOST_FRACTION_BITS = 44
_TO_NEAREST = ("ROUND", "HALF_EVEN", "HALF_UP", "HALF_DOWN")
_VIEWS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Gather")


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

    epsilon = spread.epsilon / scale**2
    gain, bias = (unbroadcast(np.asarray(term, np.float64)) for term in (norm.gain, norm.bias))
    # The least size of result whose rounding float32 is sure to have as an error, or to hide.
    size = _least_boundary(scope, result, float(np.abs(gain).max()))
    if not spread.centred:
        size /= sqrt(length)  # as the layer's results are
    elif mean := _least_rounded_mean(x, scale, line.bias, norm.axes):
        size = max(size, mean / sqrt(length * mean**2 + spread.epsilon))
    bits = _FLOAT32_BITS + max(ceil(-log2(size)), 0) if size else _MOST_FRACTION_BITS
    x, shape = builder.in_order(x, axes), (*(x.shape[axis] for axis in outer), length)
    layer = Normalize(
        shape, x.tensor.dtype, spread.centred, epsilon, min(bits, _MOST_FRACTION_BITS)
    )
    index = numbered(tuple(x.shape[axis] for axis in axes)).transpose(inverse(axes))
    y = builder.emit(layer, [x], -layer.arithmetic.limit, layer.arithmetic.limit, index)
    return y.scaled(*Line(gain * layer.arithmetic.unit, np.zeros(())).plus(bias).terms)


def _least_rounded_mean(x: Value, scale: float, bias: Array, axes: tuple[int, ...]) -> float:
    """The least mean magnitude of a row's terms, or 0 if float32 may hold and add them exactly.

    Every result has an error of a rounding of this, over a deviation of at most sqrt(n) times it.
    The least is that of a row with a single term, or with just its biases. Codes past float32's
    bits are sums of rounded terms, of which even the least has that many.
    """
    is_wide = x.replay_dtype is np.float64
    if is_short(np.array(scale)) and not is_wide:
        return 0
    least_term = scale * 2 ** (_FLOAT32_BITS - 1) if is_wide else scale
    biases = np.abs(np.array(bias, ndmin=len(x.shape))).mean(axis=axes).min()
    return max(least_term / prod(x.shape[axis] for axis in axes), float(biases))


def _least_boundary(scope: Scope, name: str, gain: float) -> float:
    """The least size at which the readers of a tensor round it, over its gain. 0 if any may not.

    float32 makes an error of a rounding of that size in the quantizer itself.
    """

    def least_for(node: Node) -> float:
        others = [scope.source.constants.get(x) for x in node.inputs if x and x != name]
        constants = [values for values in others if values is not None]
        if len(constants) < len(others):
            return 0
        if node.op_type == "Mul" and constants:
            return _least_boundary(scope, node.outputs[0], gain * float(np.abs(constants[0]).max()))
        if node.op_type in _VIEWS or (node.op_type in ("Add", "Sub") and constants):
            return min(_least_boundary(scope, y, gain) for y in node.outputs)
        to_nearest = str(node.attrs.get("rounding_mode", "ROUND")).upper() in _TO_NEAREST
        if node.op_type in ("Quant", "QuantizeLinear") and to_nearest and gain:
            scale, *zero_point = constants[:2]
            has_whole_zero = all(z.dtype.kind in "iuf" and not (z % 1).any() for z in zero_point)
            return float(np.abs(scale).min()) / 2 / gain * has_whole_zero
        return 0

    return (
        0 if name in scope.source.outputs else min(map(least_for, scope.readers[name]), default=0)
    )
