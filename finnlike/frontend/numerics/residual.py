"""Moves a quantizer's multiplication into the sum of two streams before it, as in a residual add.

The sum has wide factors, and the quantizer multiplies it again. But narrow operands have few pairs
of codes. So one shift of one sum can be fitted to the quantizer's level on every pair, which is the
proof too. All that is left to the quantizer is to clamp.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from finnlike.dataflow.layer import Layer
from finnlike.graph.types import Array, IntType
from finnlike.layers.combine import Combine
from finnlike.layers.requantize import Requantize
from finnlike.layers.thresholds import Thresholds

#: The pairs of codes are all tried, so the operands may have this many bits together.
_MOST_OPERAND_BITS = 18
#: Factors of up to this many bits leave a sum that is cheap to quantize as it is.
_NARROW_FACTOR_BITS = 8
_MOST_SHIFT = 32


def with_gain_in_sum(add: Layer, quantizer: Layer) -> tuple[Layer, Layer] | None:
    """Layers of the same two classes and with the same results. The second only clamps."""
    if not isinstance(add, Combine) or not isinstance(quantizer, Requantize | Thresholds):
        return None
    is_plain_sum = not (add.multiply or add.selects or add.shift)
    is_narrow = max(abs(add.a_factor), abs(add.b_factor)).bit_length() <= _NARROW_FACTOR_BITS
    if not is_plain_sum or is_narrow or add.a_type.bits + add.b_type.bits > _MOST_OPERAND_BITS:
        return None
    if quantizer.writable or (line := _line_of(quantizer)) is None:
        return None
    slope, lo, hi, x_max = line
    a, b = (np.arange(x.lo, x.hi + 1) for x in (add.a_type, add.b_type))
    a, b = a.repeat(len(b)), np.tile(b, len(a))
    sums = add.execute(a, b)
    occurs = (add.y_type.lo <= sums) & (sums <= x_max)
    a, b, levels = a[occurs], b[occurs], quantizer.execute(sums[occurs])
    if (
        fit := _shifted_sum(a, b, levels, lo, hi, slope * add.a_factor, slope * add.b_factor)
    ) is None:
        return None

    a_factor, b_factor, bias, shift = fit
    add = replace(add, a_factor=a_factor, b_factor=b_factor, bias=bias, shift=shift)
    corners = np.array(list(product(*((x.lo, x.hi) for x in (add.a_type, add.b_type)))))
    x_type = IntType.of(np.append(add.execute(*corners.T), [lo, hi]))
    clamp: Layer
    if isinstance(quantizer, Requantize):
        clamp = Requantize(quantizer.shape, x_type, np.ones(1, int), np.zeros(1, int), lo, hi)
    else:
        ramp = np.arange(lo, hi + 1)[None]
        clamp = Thresholds(quantizer.shape, x_type, x_type.hi, ramp[:, 1:], ramp)
    return replace(add, y_type=x_type), clamp


def _line_of(quantizer: Requantize | Thresholds) -> tuple[float, int, int, int] | None:
    """If it has one channel and counts up: its slope, its limits, and its greatest input."""
    if isinstance(quantizer, Requantize):
        slope = int(quantizer.factor[0]) / 2 ** (quantizer.shift + quantizer.dropped_bits)
        line = slope, quantizer.lo, quantizer.hi, quantizer.x_type.hi
        return line if len(quantizer.factor) == 1 else None
    thresholds, levels = quantizer.thresholds.astype(np.int64), quantizer.levels.astype(np.int64)
    inside = thresholds[(quantizer.x_type.lo < thresholds) & (thresholds <= quantizer.x_max)]
    if len(levels) > 1 or np.any(np.diff(levels) != 1) or len(np.unique(inside)) < 2:
        return None
    slope = (len(inside) - 1) / int(np.ptp(inside))
    return slope, int(levels.min()), int(levels.max()), quantizer.x_max


def _shifted_sum(
    a: Array, b: Array, levels: Array, lo: int, hi: int, a_slope: float, b_slope: float
) -> tuple[int, int, int, int] | None:
    """The factors, bias and least shift that give these levels, once clamped to `lo` and `hi`."""
    has_floor, has_ceiling = levels > lo, levels < hi
    if not (has_floor.any() and has_ceiling.any()):
        return None
    for shift in range(_MOST_SHIFT + 1):
        below = (int(np.floor(slope * 2**shift)) for slope in (a_slope, b_slope))
        for a_factor, b_factor in product(*((n, n + 1) for n in below)):
            to_reach = (levels << shift) - a_factor * a - b_factor * b
            least, too_much = to_reach[has_floor].max(), to_reach[has_ceiling].min() + (1 << shift)
            if least < too_much:
                return a_factor, b_factor, int(least), shift
    return None
