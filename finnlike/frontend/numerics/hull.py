"""The few constraints on a requantizer that imply those of all its levels.

A constraint is a lattice point (level, code), and a requantizer is a straight line that must pass
it on one side. The points that it must pass are those beyond another straight line: the exact
quantizer's, moved by its tie margin. So only the corners of their convex hull matter. Euclid's
algorithm finds those, and their number grows with the bits of the levels, not with the levels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from finnlike.frontend.numerics.exact import ExactQuantizer, LevelConstraints
from finnlike.graph.types import Array
from finnlike.intmath import ceil_div

#: The levels this near a bend in the tie margin, or to a change of sign, are taken one by one.
_NEAR = 2
#: Lines are held as whole multiples of 1 / _ONE of a code.
_ONE = 1 << 80


def hull_corners(last: int, slope: int, intercept: int, divisor: int) -> set[int]:
    """Each x from 0 to `last` at which the upper hull of these points may turn:

    (x, (slope * x + intercept) // divisor)
    """
    slope, intercept = slope % divisor, intercept % divisor  # a shear keeps the corners
    if 2 * slope > divisor:  # and so does a mirror, after which the line is shallow
        return {last - x for x in hull_corners(last, -slope, slope * last + intercept, divisor)}
    rises = (slope * last + intercept) // divisor
    if not rises:
        return {0, last}
    # Only the first point after each rise can be a corner. Those are a like set, with axes swapped.
    turning = hull_corners(rises - 1, -divisor, intercept - divisor, slope)
    return {0, last, *(ceil_div((rise + 1) * divisor - intercept, slope) for rise in turning)}


class _Segment(NamedTuple):
    """A rising line of real-valued codes, over every second level from one to another."""

    first_level: int
    last_level: int
    first_code: float
    last_code: float

    def corners(self, side: int, lo: int, hi: int) -> Iterator[tuple[int, int]]:
        """The (code, level) that bound the points above (+1) or below (-1) it, within a range."""
        steps = (self.last_level - self.first_level) // 2
        start, end = (int(code * _ONE) for code in (self.first_code, self.last_code))
        # The line is (rise * step + base) / divisor. Adding divisor - 1 makes the floor a ceiling.
        rise, divisor = max(end - start, 1), max(steps, 1) * _ONE
        base = start * max(steps, 1) + (divisor - 1 if side > 0 else 0)
        first = max(ceil_div(lo * divisor - base, rise), 0)
        last = min(ceil_div((hi + 1) * divisor - base, rise) - 1, steps)
        if first > last:
            return
        at_first = rise * first + base
        upright = (rise, at_first) if side < 0 else (-rise, divisor - 1 - at_first)
        for step in hull_corners(last - first, *upright, divisor):
            yield (rise * step + at_first) // divisor, self.first_level + 2 * (first + step)


def binding_constraints(exact: ExactQuantizer, lo: int, hi: int, ends: Array) -> LevelConstraints:
    """For positive slopes, the levels from `lo` to `hi`, and the codes within `ends`, [channel, 2].

    The margin is straight only between its bends, and a rounding rule tells odd levels from even
    ones. So each parity of each stretch between bends has a hull of its own.
    """
    bends = _bends(exact, lo, hi)
    stretches = _stretches(bends, lo, hi)
    boundary = exact.boundary(stretches)
    crossing = (boundary - exact.intercept) / exact.slope
    noise = exact.float64_noise(boundary) / exact.slope
    margin = exact.tie_margin(boundary) / exact.slope + noise

    def corners(line: Array, side: int) -> Array:
        return _corners(stretches, line, side, ends, lo)

    # Codes on a boundary recur at even intervals, so the first and the last stand for all.
    _, tie_levels = corners(crossing + noise, -1)
    # The code 0 gives an exact product with any factor.
    singled_out = np.hstack([bends, np.clip(np.rint(exact.intercept), lo, hi).astype(np.int64)])
    nearby = (singled_out[..., None] + np.arange(-_NEAR, _NEAR + 1)).reshape(len(ends), -1)
    levels = np.clip(np.hstack([nearby, tie_levels]), lo + 1, hi)
    one_by_one = exact.constraints_at_thresholds(levels, ends[:, :1], ends[:, 1:])
    hulls = (*corners(crossing + margin, +1), *corners(crossing - margin, -1))
    parts = zip(one_by_one, exact.constraints_at_codes(ends), hulls, strict=True)
    return LevelConstraints(*map(np.hstack, parts))


def _bends(exact: ExactQuantizer, lo: int, hi: int) -> Array:
    """[channel, 3], in order: the levels at which the sign changes, or the margin is least."""
    values = np.broadcast_arrays(0 * exact.slope, exact.zero, exact.sum_zero)
    return np.sort(np.clip(np.rint(np.hstack(values)), lo, hi).astype(np.int64))


def _stretches(bends: Array, lo: int, hi: int) -> Array:
    """[channel, i]: pairs of a first and a last level of one parity. A pair may hold none."""
    first = np.pad(bends + _NEAR + 1, ((0, 0), (1, 0)), constant_values=lo + 1)
    last = np.pad(bends - _NEAR - 1, ((0, 0), (0, 1)), constant_values=hi)
    first, last = np.hstack([first, first + 1]), np.hstack([last, last])
    return np.stack([first, last - (last - first) % 2], axis=-1).reshape(len(bends), -1)


def _corners(stretches: Array, line: Array, side: int, ends: Array, lo: int) -> Array:
    """[code or level, channel, i]: the corners on one side of a line, given at the stretches' ends.

    Short rows are filled with a point that holds for any requantizer whose least level is `lo`.
    """
    rows = []
    for levels, codes, code_range in zip(stretches, line, ends.tolist(), strict=True):
        pairs = zip(levels.reshape(-1, 2).tolist(), codes.reshape(-1, 2).tolist(), strict=True)
        segments = (_Segment(*span, *at_ends) for span, at_ends in pairs if span[0] <= span[1])
        rows.append([point for part in segments for point in part.corners(side, *code_range)])
    width = max(map(len, rows)) + 1
    for row, (first_code, _) in zip(rows, ends.tolist(), strict=True):
        row += [(first_code - 1, lo)] * (width - len(row))
    return np.moveaxis(np.array(rows, np.int64), -1, 0)
