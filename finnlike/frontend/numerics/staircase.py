"""Finds every threshold of a quantized function by bisection, replaying the source's arithmetic.

Inverting the function would be quicker, and would get the ties wrong.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.frontend.numerics.linear import as_line
from finnlike.frontend.streamline.expr import (
    Expr,
    bounds,
    evaluate,
    postorder,
    replay_dtype,
    with_constants,
)
from finnlike.graph.types import Array, IntType
from finnlike.runtime.quantizers import Grid

#: The most thresholds of one layer.
MAX_THRESHOLDS = 1 << 22
_TOO_MANY = f"it would take more than {MAX_THRESHOLDS:,} thresholds; use fewer bits"
#: With no more codes than this over all channels, each one is tried.
_EXHAUSTIVE = 1 << 14


@dataclass(frozen=True, eq=False)
class QuantizedFunction:
    """A function from the codes `lo` to `hi`, to codes of `grid`. Constants are [channel]."""

    expr: Expr
    grid: Grid
    channels: int
    lo: int
    hi: int
    #: The float type to replay in, if not the one that suits the range of codes.
    dtype: type | None = None

    @property
    def replay_dtype(self) -> type:
        return self.dtype or replay_dtype(self.lo, self.hi)

    @cached_property
    def end_levels(self) -> Array:
        """[channel, 2]: the results for `lo` and for `hi`."""
        return self.table(np.array([self.lo, self.hi]))

    @property
    def biases(self) -> Array | None:
        """Each channel's bias in codes, if the function begins with a line that has one slope."""
        for part in reversed(postorder(self.expr)):
            line = as_line(part, self.lo, self.hi)
            if line and line.scale.all() and not np.ptp(line.scale) and np.ptp(line.offset):
                return np.asarray(line.offset / line.scale)
        return None

    def on(self, channels: Array) -> QuantizedFunction:
        """The function for codes that belong to `channels`, an array that broadcasts with them."""
        grid = replace(
            self.grid, scale=self.grid.scale[channels], offset=self.grid.offset[channels]
        )
        return replace(self, expr=with_constants(self.expr, lambda x: x[channels]), grid=grid)

    def __call__(self, codes: Array) -> Array:
        values = evaluate(self.expr, codes, self.replay_dtype)
        if not np.isfinite(values).all():
            raise Refusal("the operations before it give NaN for some possible inputs")
        return self.grid.codes(values)

    def table(self, codes: Array) -> Array:
        """The results as [channel, i], for codes that are [i] or [channel, i]."""
        rows = np.arange(self.channels)[:, None]
        return np.broadcast_to(self.on(rows)(codes), (self.channels, codes.shape[-1]))


class Staircase(NamedTuple):
    """A code that is at or above n thresholds of its channel's row gives that row's nth level.

    There is one row for each channel, or a single row if all are the same.
    """

    thresholds: Array
    levels: Array


def find_staircase(function: QuantizedFunction) -> Staircase:
    """The function as thresholds and levels. It need not be monotone."""
    changes = zip(*_level_changes(function), strict=True)
    channel, code, level = map(np.concatenate, changes)
    order = np.lexsort((code, channel))
    chosen = _as_rows(function, channel[order], code[order], level[order])
    # Plain counting needs no table of levels, so it wins unless it takes a deeper search.
    counting = _one_threshold_per_level(function, chosen)
    depth = chosen.thresholds.shape[1].bit_length()
    if counting and counting.thresholds.shape[1].bit_length() <= depth:
        chosen = counting
    if all(np.all(table == table[0]) for table in chosen):
        return Staircase(chosen.thresholds[:1], chosen.levels[:1])
    return chosen


def _level_changes(function: QuantizedFunction) -> Iterator[tuple[Array, Array, Array]]:
    """Channels, the codes at which their results change, and the new results.

    An interval is halved until its ends are adjacent or it is known to be flat: by equal ends if
    the function is monotone, and by interval arithmetic if not.
    Each code is evaluated once: onnxruntime's last bit can depend on a value's place in an array.
    """
    lo, hi, count = function.lo, function.hi, function.channels
    monotone = bounds(function.expr, lo, hi, function.replay_dtype).monotone
    ends = np.arange(lo, hi + 1) if 0 < count * (hi - lo) <= _EXHAUSTIVE else np.array([lo, hi])
    table = function.table(ends)
    # One column for each interval: its channel, its two ends, and the results there.
    parts = np.arange(count)[:, None], ends[:-1], ends[1:], table[:, :-1], table[:, 1:]
    intervals, thresholds = np.stack(np.broadcast_arrays(*parts)).reshape(5, -1), 0
    while intervals.size:
        if intervals.shape[1] + thresholds > 2 * MAX_THRESHOLDS:
            raise Refusal(_TOO_MANY)
        channel, a, b, level_a, level_b = intervals
        may_change, adjacent = level_a != level_b, b - a <= 1
        is_threshold = may_change & adjacent
        thresholds += int(is_threshold.sum())
        yield channel[is_threshold], b[is_threshold], level_b[is_threshold]

        if not monotone and (doubted := ~may_change & ~adjacent).any():
            expr = function.on(channel[doubted]).expr
            least, greatest, _ = bounds(expr, a[doubted], b[doubted], function.replay_dtype)
            may_change[doubted] = least != greatest
        channel, a, b, level_a, level_b = intervals[:, may_change & ~adjacent]
        middle = (a + b) // 2
        level_middle = function.on(channel)(middle) if len(middle) else middle
        halves = (
            (channel, a, middle, level_a, level_middle),
            (channel, middle, b, level_middle, level_b),
        )
        intervals = np.hstack(halves)


def _as_rows(function: QuantizedFunction, channel: Array, code: Array, level: Array) -> Staircase:
    """The sorted changes in rows of equal length. Short rows end in thresholds that never fire."""
    counts = np.bincount(channel, minlength=function.channels)
    width = max(int(counts.max()), 1)
    if function.channels * width > MAX_THRESHOLDS:
        raise Refusal(_TOO_MANY)
    column = np.arange(len(channel)) - (np.cumsum(counts) - counts)[channel]
    thresholds = np.full((function.channels, width), function.hi + 1)
    levels = np.repeat(function.end_levels[:, :1], width + 1, axis=1)
    thresholds[channel, column], levels[channel, column + 1] = code, level
    reached = np.minimum(np.arange(width + 1), counts[:, None])
    return Staircase(thresholds, np.take_along_axis(levels, reached, axis=1))


def _one_threshold_per_level(function: QuantizedFunction, stairs: Staircase) -> Staircase | None:
    """The same function with one threshold for every level, if each channel is monotone."""
    moves = np.diff(stairs.levels, axis=1)
    falling = (moves < 0).any(axis=1, keepdims=True)
    least, greatest = int(stairs.levels.min()), int(stairs.levels.max())
    if np.any(falling & (moves > 0)) or not 0 < greatest - least <= 2 * moves.shape[1]:
        return None
    counts = np.where(falling, greatest - stairs.levels, stairs.levels - least)
    always, never = IntType.holding(function.lo, function.hi).lo, function.hi + 1
    starts = np.pad(stairs.thresholds, ((0, 0), (1, 1)), constant_values=(always, never))
    repeats = np.diff(counts, axis=1, prepend=0, append=greatest - least)
    thresholds = np.repeat(starts.ravel(), repeats.ravel()).reshape(len(counts), -1)
    ramp = np.arange(least, greatest + 1)
    return Staircase(thresholds, np.where(falling, ramp[::-1], ramp))
