"""A quantizer after a straight line in exact arithmetic, and the results that it allows.

Hardware must round every code as exact arithmetic does, with one exception. A value may lie so
near a rounding boundary, without being on it, that the boundary is the nearest float32. The source
cannot hold that value, so it erred there by at least the distance, and either side is a tie.
A value on a boundary gets no margin: float32 may well have got there with no error.

Where the input is a sum whose every term the source has rounded, that error may be counted too.

A *level* is a result of the quantizer. Its *threshold* is the least input code that reaches it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from math import frexp
from typing import NamedTuple

import numpy as np

from finnlike.frontend.numerics.lattice import is_float32
from finnlike.frontend.numerics.linear import Line
from finnlike.frontend.streamline.expr import Scaled
from finnlike.graph.elementwise import Op
from finnlike.graph.types import Array
from finnlike.layers.parts.rounding import decrement
from finnlike.runtime.quantizers import Grid

#: The relative error of one float32 rounding.
_ROUNDING = 2.0**-24
#: Relative to a float32, half the way to its neighbours is at least this.
_HALF_SPACING = 2.0**-25
#: Relative to its terms, what float64 can leave between a boundary and a value that is on it.
FLOAT64_ERROR = 2.0**-48
#: The number of codes that may be expected to lie on a boundary by chance, and still be rare.
_RARE = 1 / 16


class RoundingMode(NamedTuple):
    """A rounding mode as a floor: what is added first, and the rule for taking one off after."""

    offset: float
    rule: str


_HALF_EVEN, _FLOOR, _CEIL = (
    RoundingMode(0.5, "even"),
    RoundingMode(0, "up"),
    RoundingMode(1, "down"),
)
TO_ODD = RoundingMode(1, "sticky")
_MODES = {
    **dict.fromkeys(("ROUND", "HALF_EVEN", "ROUND_TO_EVEN"), _HALF_EVEN),
    **dict.fromkeys(("DOWN", "ROUND_TO_ZERO"), RoundingMode(1, "inward")),
    "UP": RoundingMode(1, "outward"),
    "HALF_UP": RoundingMode(0.5, "away"),
    "HALF_DOWN": RoundingMode(0.5, "zero"),
    "FLOOR": _FLOOR,
    "CEIL": _CEIL,
}
_DEFAULT_MODES = {
    **dict.fromkeys(("Quant", "QuantizeLinear", "Round"), "ROUND"),
    **dict.fromkeys(("Trunc", "Floor"), "FLOOR"),
    "Ceil": "CEIL",
}


class LevelConstraints(NamedTuple):
    """What a rising function f must satisfy. All four arrays are [channel, i].

    f(reached_code) >= reached_level, and f(short_code) < short_level. A code or a level may lie
    outside its range, and the constraint then says nothing.
    """

    reached_code: Array
    reached_level: Array
    short_code: Array
    short_level: Array


@dataclass(frozen=True, eq=False)
class ExactQuantizer:
    """mode(slope x code + intercept), unclamped. The arrays broadcast against each other."""

    slope: Array
    intercept: Array
    #: What is rounded when the quantizer's input is 0. float32's spacing grows away from there.
    zero: Array
    mode: RoundingMode
    #: 1 where an odd zero point is added after the rounding, so that ties end on odd levels.
    parity: Array
    #: The relative error of the sum that gives the codes, and what is rounded when that sum is 0.
    sum_error: Array | float = 0
    sum_zero: Array | float = 0
    #: Whether a code that seems to lie on a boundary is taken to: see `over_range`.
    meets_boundaries: Array | bool = True

    def with_arrays(self, change: Callable[[Array], Array]) -> ExactQuantizer:
        """A copy with `change` applied to each array. It drops the error from `after_sum`."""
        slope, intercept, zero = map(change, (self.slope, self.intercept, self.zero))
        return ExactQuantizer(slope, intercept, zero, self.mode, change(self.parity))

    def after_sum(self, total: Scaled, terms: int) -> ExactQuantizer:
        """A copy that allows for the error of a float32 sum, which grows as sqrt(`terms`).

        `total` decodes the sum, channel by channel. Only under a scale that is no float32 is it
        sure that every term has been rounded. Under any other, the whole sum has once it passes
        24 bits, which counts where the margin would be least: at the quantizer's zero.
        """
        scale, offset = total.scale.reshape(-1, 1), total.offset.reshape(-1, 1)
        code_of_zero = -offset / np.where(scale == 0, 1, scale)
        sum_zero = self.slope * code_of_zero + self.intercept
        is_long_at_zero = _HALF_SPACING * np.abs(self.zero - sum_zero) > np.abs(self.slope)
        of_whole = np.where(self.meets_boundaries, 0, _HALF_SPACING * is_long_at_zero)
        error = np.where(is_float32(scale), of_whole, _ROUNDING * np.sqrt(terms))
        return replace(self, sum_error=error, sum_zero=sum_zero)

    def over_range(self, codes: int, largest_level: int, simple_bits: int) -> ExactQuantizer:
        """A copy for a range of so many codes. Its arrays must be [channel, 1].

        Among very many codes, some come within float64's noise of a boundary by chance. Unless the
        slope is a fraction of `simple_bits`, float32 has rounded those, and they are ties.
        """
        by_chance = 2 * self.float64_noise(np.array(largest_level)) * codes
        channels = zip(by_chance.ravel().tolist(), self.slope.ravel().tolist(), strict=True)
        meets = [[count < _RARE or _is_simple(slope, simple_bits)] for count, slope in channels]
        return replace(self, meets_boundaries=np.array(meets))

    def boundary(self, levels: Array) -> Array:
        """The value beyond which each level is reached."""
        lowers_non_ties = decrement(self.mode.rule, levels - self.parity, False)
        return np.asarray(levels - self.mode.offset + lowers_non_ties)

    def constraints_at_thresholds(self, levels: Array, lo: Array, hi: Array) -> LevelConstraints:
        """For positive slopes: where each level must have been reached, and must not yet have.

        The line crosses a level's rounding boundary at a real-valued code. Either that is a whole
        code, and the rounding rule says on which side it falls; or it lies between two codes, and
        those within the tie margin are free. A crossing beyond `lo` or `hi` is put just beyond.
        """
        rule, level = self.mode.rule, levels - self.parity
        lowers_non_ties = decrement(rule, level, False)
        boundary = self.boundary(levels)
        crossing = np.clip((boundary - self.intercept) / self.slope, lo - 1.5, hi + 1.5)
        nearest = np.rint(crossing)
        on_a_code = self._is_on_boundary(boundary, np.abs(crossing - nearest) * self.slope)
        tie_floor = level + lowers_non_ties
        tie_falls_short = tie_floor - decrement(rule, tie_floor, True) < level
        threshold = np.where(tie_falls_short, nearest + 1, nearest)
        in_range = (lo - 1 < crossing) & (crossing < hi + 1)
        margin = np.where(in_range, self.tie_margin(boundary) / self.slope, 0)
        reached = np.where(on_a_code, threshold, np.floor(crossing + margin) + 1)
        short = np.where(on_a_code, threshold, np.ceil(crossing - margin)) - 1
        return LevelConstraints(reached.astype(np.int64), levels, short.astype(np.int64), levels)

    def constraints_at_codes(self, codes: Array) -> LevelConstraints:
        """For positive slopes: each code must give one of its allowed levels."""
        least, greatest = self.allowed_levels(codes)
        return LevelConstraints(codes, least, codes, greatest + 1)

    def allowed_levels(self, codes: Array) -> tuple[Array, Array]:
        """The least and the greatest result that hardware may give for each code."""
        value = self.slope * codes + self.intercept
        total = value + self.mode.offset
        on_boundary = self._is_on_boundary(value, np.abs(total - np.rint(total)))

        def rounded(total_moved: Array) -> Array:
            floor = np.where(on_boundary, np.rint(total), np.floor(total_moved))
            floor = np.clip(floor, -(2.0**62), 2.0**62).astype(np.int64)
            return np.asarray(floor - decrement(self.mode.rule, floor - self.parity, on_boundary))

        margin = self.tie_margin(value)
        return rounded(total - margin), rounded(total + margin)

    def tie_margin(self, value: Array) -> Array:
        """How near a boundary a value of this size has to be for either side to be a tie."""
        return np.asarray(_HALF_SPACING * np.abs(value - self.zero) + self._error_of_sum(value))

    def _error_of_sum(self, value: Array) -> Array | float:
        return self.sum_error * np.abs(value - self.sum_zero) if np.any(self.sum_error) else 0

    def _is_on_boundary(self, boundary: Array, distance: Array) -> Array:
        """Whether float32 may have put a value at this distance exactly on the boundary."""
        noise = self.float64_noise(boundary)
        is_near = np.asarray(distance + self._error_of_sum(boundary) <= noise)
        if np.all(self.meets_boundaries):
            return is_near
        # Any factor leaves a zero exact: that of the codes, or of the quantizer's input.
        from_zero = np.minimum(np.abs(boundary - self.intercept), np.abs(boundary - self.zero))
        return np.asarray(is_near & (self.meets_boundaries | (from_zero <= noise)))

    def float64_noise(self, boundary: Array) -> Array:
        """How far from a boundary float64 can leave a value that is on it."""
        terms = np.abs(boundary) + (np.abs(self.intercept) + np.abs(self.zero))
        return np.asarray(FLOAT64_ERROR * terms)

    def rounds_off(self, deviation: Array) -> bool:
        """Whether every integer comes back as itself, once this is added and the sum rounded."""
        signs_and_parities = np.arange(-2, 3)[:, None, None]
        moved = ExactQuantizer(np.ones(()), deviation, np.zeros(()), self.mode, self.parity)
        return all(
            np.all(y == signs_and_parities) for y in moved.allowed_levels(signs_and_parities)
        )


def _is_simple(slope: float, bits: int) -> bool:
    """Whether it is a power of two times a ratio of numbers of so many bits."""
    mantissa = Fraction(frexp(slope)[0])
    return abs(mantissa.limit_denominator(1 << bits) - mantissa) < FLOAT64_ERROR


def exact_quantizer(
    op: Op, parameters: list[Array], grid: Grid, x: Line, lo: int, hi: int
) -> ExactQuantizer | None:
    """The quantizer `op` with the input `x`, over the codes from `lo` to `hi`.

    None unless the whole is one rounding of a line.
    """
    if op.op_type not in _DEFAULT_MODES or grid.bipolar or grid.mantissa_bits is not None:
        return None
    name = str(op.attrs.get("rounding_mode", _DEFAULT_MODES[op.op_type])).upper()
    if name not in _MODES:
        return None
    gain, offset = op.gain(*parameters) if parameters else (np.ones(()), np.zeros(()))
    gain, zero = gain / grid.scale, (offset - grid.offset) / grid.scale
    parity = zero.astype(np.int64) & 1 if op.op_type == "QuantizeLinear" else np.array(0)
    exact = ExactQuantizer(x.scale * gain, x.offset * gain + zero, zero, _MODES[name], parity)
    if op.op_type == "Trunc":
        return _truncating(exact, gain * parameters[0], max(-lo, hi))
    return exact


def _truncating(exact: ExactQuantizer, unit: Array, largest_code: int) -> ExactQuantizer | None:
    """Trunc first rounds to nearest, to multiples of `unit` levels. `exact` adds half a unit."""
    unit = 2.0 ** np.rint(np.log2(unit))  # it is a power of two, but for float64's error
    slope, intercept = exact.slope / unit, exact.intercept / unit - 0.5
    drift = np.abs(slope - np.rint(slope)) * largest_code + np.abs(intercept - np.rint(intercept))
    if np.all(drift < 0.5):  # the first rounding only recovers integers
        return replace(exact, slope=np.rint(slope) * unit, intercept=np.rint(intercept) * unit)
    if np.all(unit == 1):  # the second has nothing left to do
        return replace(exact, intercept=intercept, zero=exact.zero - 0.5, mode=_HALF_EVEN)
    # Only ties of the first rounding that go up, to an even number, lie on a floor's boundaries.
    return exact if exact.mode == _FLOOR and np.all(unit < 1) else None
