"""One loop of an `Order`, and how a sequence of numbers factors into such loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from finnlike import memory
from finnlike.dataflow.stream import divisors
from finnlike.graph.types import Array


@dataclass(frozen=True, eq=False)
class OffsetLoop:
    """Pass i adds i x `stride`, or else `listed[i]` where no stride fits. Pass 0 adds nothing."""

    count: int
    stride: int = 0
    listed: Array | None = None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, OffsetLoop) or (self.count, self.stride) != (
            other.count,
            other.stride,
        ):
            return False
        if self.listed is None or other.listed is None:
            return self.listed is other.listed
        return bool(np.array_equal(self.listed, other.listed))

    def offsets_at(self, passes: Array) -> Array:
        return passes * self.stride if self.listed is None else self.listed[passes]

    @property
    def offsets(self) -> Array:
        return self.offsets_at(np.arange(self.count))

    @property
    def reach(self) -> tuple[int, int]:
        """The least and the greatest offset."""
        if self.listed is not None:
            return int(self.listed.min()), int(self.listed.max())
        last = (self.count - 1) * self.stride
        return min(last, 0), max(last, 0)

    @property
    def span(self) -> int:
        least, greatest = self.reach
        return greatest - least

    @property
    def spacing(self) -> int:
        """The least distance between two offsets that differ. It is 0 if none do."""
        if self.listed is None:
            return abs(self.stride)
        return int(np.diff(np.unique(self.listed)).min())

    def cut_at(self, distances: Iterable[int]) -> list[OffsetLoop]:
        """The loop as a nest, with a loop that strides by each of the rising `distances` it can."""
        outer, inner = self, list[OffsetLoop]()
        for distance in distances if self.stride else ():
            passes, rest = divmod(distance, abs(outer.stride))
            if not rest and 1 < passes < outer.count and outer.count % passes == 0:
                inner.insert(0, OffsetLoop(passes, outer.stride))
                outer = OffsetLoop(outer.count // passes, outer.stride * passes)
        return [outer, *inner]


def offsets_of(nest: Sequence[OffsetLoop], dtype: type = np.int64) -> Array:
    """The offset of every pass of a nest, whose outermost loop comes first."""
    size = prod(loop.count for loop in nest)
    memory.require(size * np.dtype(dtype).itemsize, f"Listing the order of {size:,} elements")
    offsets: Array = np.zeros(1, dtype)
    for loop in nest:
        offsets = (offsets[:, None] + loop.offsets.astype(dtype)).ravel()
    return offsets


def factored(offsets: Array) -> list[OffsetLoop]:
    """The nest of the shortest loops that gives these offsets, of which the first is 0."""
    nest = list[OffsetLoop]()
    while len(offsets) > 1:
        if np.all(np.diff(offsets) == offsets[1]):
            return [OffsetLoop(len(offsets), int(offsets[1])), *nest]
        # The whole sequence, which comes last, always factors out.
        count = next(n for n in divisors(len(offsets))[1:] if _repeats_shifted(offsets, n))
        inner, offsets = offsets[:count].astype(np.int64), offsets[::count]
        is_regular = np.all(np.diff(inner) == inner[1])
        nest.insert(
            0, OffsetLoop(count, int(inner[1])) if is_regular else OffsetLoop(count, listed=inner)
        )
    return nest


def _repeats_shifted(offsets: Array, count: int) -> bool:
    """Whether each run of `count` offsets is the first run plus a constant."""
    runs = offsets.reshape(-1, count)
    samples = runs[1:2], runs[-1:], runs  # most counts fail early
    return all(np.all(rows - rows[:, :1] == runs[0]) for rows in samples)


def merged(nest: Iterable[OffsetLoop]) -> tuple[OffsetLoop, ...]:
    """The nest with no loop of one pass, and no two loops that one stride could walk."""
    loops = list[OffsetLoop]()
    for loop in nest:
        if loop.count == 1:
            continue
        both_regular = loops and loops[-1].listed is None and loop.listed is None
        if both_regular and loops[-1].stride == loop.count * loop.stride:
            loop = OffsetLoop(loops.pop().count * loop.count, loop.stride)
        loops.append(loop)
    return tuple(loops)
