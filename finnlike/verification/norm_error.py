"""How far float32 can take a norm that is one operator from exact arithmetic.

The bound follows the operator's definition step by step: a mean, the deviations from it, the mean
of their squares, epsilon, a root, a quotient, the gain and the bias. A norm that is written out
needs none of this, since each of its nodes has a bound.
"""

from collections.abc import Mapping
from math import prod

import numpy as np

from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.verification.float32 import ROUNDING

_CENTRED = ("LayerNormalization", "SkipLayerNormalization", "InstanceNormalization")
#: onnxruntime's forms that add their first two inputs, and perhaps their last, before the norm.
_SKIPPING = {"SkipLayerNormalization": 4, "SkipSimplifiedLayerNormalization": 3}
NORMS = (*_CENTRED, "RMSNormalization", "SimplifiedLayerNormalization", *_SKIPPING)


def norm_error(
    node: Node, name: str, tensors: Mapping[str, Array], errors: Mapping[str, Array]
) -> Array:
    """The bound of the node's output `name`, given its operands and the bounds of those."""
    skips = node.op_type in _SKIPPING
    terms = (
        [*node.inputs[:2], *node.inputs[_SKIPPING[node.op_type] :]] if skips else node.inputs[:1]
    )
    operands = [tensors[term].astype(np.float64) for term in terms if term]
    x = np.asarray(sum(operands))
    x_error = sum((errors[term] for term in terms if term), np.zeros(x.shape))
    x_error += 2 * (len(operands) - 1) * ROUNDING * sum(map(np.abs, operands))
    size = np.abs(tensors[name].astype(np.float64))
    if name != node.outputs[0]:  # the sum, or else a statistic, which only the host ever gives
        return x_error if size.shape == x.shape else 4 * ROUNDING * size

    by_channel = node.op_type == "InstanceNormalization"
    first = 2 if by_channel else node.attrs.get("axis", -1) % x.ndim
    epsilon = node.attrs.get("epsilon", 1e-12 if skips else 1e-5)
    y, y_error = _normalized(x, x_error, first, node.op_type in _CENTRED, epsilon)

    gain = np.abs(tensors[node.inputs[1 + skips]].astype(np.float64))
    if by_channel:
        gain = gain.reshape(-1, *[1] * (x.ndim - first))
    elif gain.shape == (prod(x.shape[first:]),):
        gain = gain.reshape(x.shape[first:])
    return np.asarray(gain * (y_error + 2 * ROUNDING * y) + 2 * ROUNDING * size)


def _normalized(
    x: Array, x_error: Array, first_axis: int, centred: bool, epsilon: float
) -> tuple[Array, Array]:
    """The size of each result before the gain, and its bound."""

    def mean(values: Array) -> Array:
        return np.asarray(values.mean(axis=tuple(range(first_axis, x.ndim)), keepdims=True))

    of_a_mean = (4 + prod(x.shape[first_axis:]) / 2) * ROUNDING
    deviation, error = np.abs(x), x_error
    if centred:
        deviation = np.abs(x - mean(x))
        error = x_error + mean(x_error) + of_a_mean * mean(np.abs(x)) + ROUNDING * deviation
    spread = mean(deviation**2) + epsilon
    spread_error = of_a_mean * spread + mean((2 * deviation + error) * error)
    least_spread = np.maximum(spread - spread_error, epsilon)
    y = deviation / np.sqrt(spread)
    # The root, its reciprocal and the product have a rounding each, and the spread may have erred.
    greatest = (deviation + error) / np.sqrt(least_spread) * (1 + 4 * ROUNDING)
    least = (deviation - error) / np.sqrt(spread + spread_error) * (1 - 4 * ROUNDING)
    return y, np.maximum(greatest - y, y - least)
