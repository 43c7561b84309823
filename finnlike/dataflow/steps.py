"""Lists of step numbers as nested repeats, so that their size does not follow a frame's."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, product
from math import lcm
from typing import Any, NamedTuple

import numpy as np

from finnlike.dataflow.stream import divisors
from finnlike.graph.types import Array


class Loop(NamedTuple):
    """Entries `begin` to `end` of a sequence, where each is `stride` above that `entries` back."""

    begin: int
    end: int
    entries: int
    stride: int


class Steps(np.lib.mixins.NDArrayOperatorsMixin):
    """`count` passes over the `parts`, the first from `start` and each `stride` above the last.

    With no parts, a pass is a single number. The numbers never fall. Whatever is not defined here
    works on the array of them all, so a `Steps` can stand wherever a schedule has an array.
    """

    def __init__(
        self, count: int, start: int = 0, stride: int = 1, parts: tuple[Steps, ...] = ()
    ) -> None:
        self.count, self.start, self.stride = int(count), int(start), int(stride)
        self.parts = parts
        #: Where in a pass each part begins, and then the entries of a whole pass.
        self.bounds = [0, *accumulate(map(len, parts))] if parts else [0, 1]
        self.first: int = self.start + (parts[0].first if parts else 0)
        last_pass = self.start + (self.count - 1) * self.stride
        self.last: int = last_pass + (parts[-1].last if parts else 0)

    @classmethod
    def joined(cls, parts: Iterable[Steps]) -> Steps:
        """One sequence after another."""
        kept = tuple(part for part in parts if part.count)
        return kept[0] if len(kept) == 1 else cls(min(len(kept), 1), parts=kept)

    @classmethod
    def of(cls, numbers: Steps | Array) -> Steps:
        """The same numbers, with the repeats that are found in them."""
        if isinstance(numbers, Steps):
            return numbers
        numbers = np.asarray(numbers, np.int64)
        if len(numbers) < 2:
            return cls(len(numbers), numbers.sum())
        moves = np.diff(numbers)
        for entries in divisors(len(numbers))[:-1]:
            if np.array_equal(moves[entries:], moves[:-entries]):
                stride = int(numbers[entries] - numbers[0])
                return cls.of(numbers[:entries]).repeat(len(numbers) // entries, stride)
        # Nothing repeats throughout. The longest moves are likeliest to part things that do.
        cuts = np.flatnonzero(moves == moves.max()) + 1
        if len(cuts) > len(numbers) // 2 or len(cuts) == 1:
            return cls.joined(_runs(numbers, moves))
        return cls.joined(map(cls.of, np.split(numbers, cuts)))

    def repeat(self, times: int, stride: int) -> Steps:
        """This sequence `times` over, each time `stride` higher."""
        if times == 1 or not self.count:
            return self
        if self.count == 1:
            return Steps(times, self.start, stride, self.parts)
        if stride == self.count * self.stride:
            return Steps(times * self.count, self.start, self.stride, self.parts)
        return Steps(times, 0, stride, (self,))

    def shifted(self, by: int) -> Steps:
        return Steps(self.count, self.start + by, self.stride, self.parts) if by else self

    def at(self, entry: int) -> int:
        passes, entry = divmod(entry, self.bounds[-1])
        base = self.start + passes * self.stride
        if not self.parts:
            return base
        part = bisect_right(self.bounds, entry) - 1
        return base + self.parts[part].at(entry - self.bounds[part])

    def take(self, entries: Array) -> Array:
        """`at`, for an array of entries."""
        passes, entries = np.divmod(entries, self.bounds[-1])
        numbers = self.start + passes * self.stride
        if len(self.parts) == 1:
            return numbers + self.parts[0].take(entries)
        return numbers + self._one_pass[entries] if self.parts else numbers

    def between(self, begin: int, end: int) -> Steps:
        """The entries from `begin` up to `end`."""
        if end <= begin:
            return Steps(0)
        if begin == 0 and end >= len(self):
            return self
        (head, skipped), (tail, kept) = divmod(begin, self.bounds[-1]), divmod(end, self.bounds[-1])
        if head == tail:
            return self._part_of_pass(head, skipped, kept)
        whole = head + 1 if skipped else head
        return Steps.joined(
            (
                self._part_of_pass(head, skipped, self.bounds[-1]) if skipped else Steps(0),
                Steps(tail - whole, self.start + whole * self.stride, self.stride, self.parts),
                self._part_of_pass(tail, 0, kept) if kept else Steps(0),
            )
        )

    def _part_of_pass(self, number: int, begin: int, end: int) -> Steps:
        cut = (
            part.between(max(begin - offset, 0), min(end - offset, len(part)))
            for part, offset in zip(self.parts, self.bounds, strict=False)
        )
        return Steps.joined(cut).shifted(self.start + number * self.stride)

    def below(self, number: int) -> int:
        """How many entries are less than `number`."""
        if not self.count or number <= self.first:
            return 0
        if number > self.last:
            return len(self)
        # The first pass that reaches the number, and the first part of it that does.
        first_pass_ends = self.last - (self.count - 1) * self.stride
        passes = max(-((first_pass_ends - number) // self.stride), 0) if self.stride else 0
        if not self.parts:
            return passes
        number -= self.start + passes * self.stride
        part = bisect_left(self.parts, number, key=lambda part: part.last)
        return passes * self.bounds[-1] + self.bounds[part] + self.parts[part].below(number)

    def loops(self, entry: int, begin: int = 0) -> Iterator[Loop]:
        """The repeats that hold an entry, outermost first."""
        if self.count > 1:
            yield Loop(begin, begin + len(self), self.bounds[-1], self.stride)
        if self.parts:
            within = (entry - begin) % self.bounds[-1]
            part = bisect_right(self.bounds, within) - 1
            yield from self.parts[part].loops(entry, entry - within + self.bounds[part])

    def ranks(self, numbers: Steps) -> Steps:
        """`below` for each of these numbers. Where both sequences repeat, so do the ranks."""
        ranked, entry = [], 0
        while entry < len(numbers):
            rank = self.below(numbers.at(entry))
            pairs = product(numbers.loops(entry), self.loops(rank) if rank < len(self) else ())
            repeats = (self._ranks_repeat(numbers, entry, rank, *pair) for pair in pairs)
            entries, times, stride = max(repeats, key=_coverage, default=(1, 1, 0))
            if times < 2:
                entries, times = 1, 1
            one_pass = numbers.between(entry, entry + entries)
            ranks = self.ranks(one_pass) if entries > 1 else Steps(1, rank)
            ranked.append(ranks.repeat(times, stride))
            entry += entries * times
        return Steps.joined(ranked)

    def _ranks_repeat(
        self, numbers: Steps, entry: int, rank: int, theirs: Loop, ours: Loop
    ) -> tuple[int, int, int]:
        """The entries, passes and stride with which the ranks repeat while both loops last."""
        rise = lcm(theirs.stride, ours.stride)
        # A number may lie so far below the loop that, one rise higher, its rank is still too low.
        rank_before = rank + rise // max(ours.stride, 1) * ours.entries - 1
        if not rise or rank_before >= ours.end or self.at(rank_before) >= numbers.at(entry) + rise:
            return 1, 1, 0
        entries = rise // theirs.stride * theirs.entries
        end = min(theirs.end, numbers.below(self.at(ours.end - 1) + 1))
        return entries, (end - entry) // entries, rise // ours.stride * ours.entries

    @cached_property
    def table(self) -> Array:
        """The sequence and then its parts, breadth first, each as timing/steps.hpp's struct."""
        queue, rows = [(0, self)], list[tuple[int, ...]]()
        for begin, part in queue:
            loop = part.count, part.start, part.stride, part.bounds[-1], part.last
            rows.append((begin, *loop, len(queue) - len(rows), len(part.parts)))
            queue += zip(part.bounds, part.parts, strict=False)
        return np.array(rows, np.int64)

    @cached_property
    def _one_pass(self) -> Array:
        return np.concatenate([np.asarray(part) for part in self.parts] or [np.zeros(1, np.int64)])

    def __len__(self) -> int:
        return self.count * self.bounds[-1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        starts = self.start + self.stride * np.arange(self.count, dtype=np.int64)
        return np.asarray((starts[:, None] + self._one_pass).ravel(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __repr__(self) -> str:
        parts = f", {self.parts}" if self.parts else ""
        return f"Steps({self.count}, {self.start}, {self.stride}{parts})"


def _coverage(repeat: tuple[int, int, int]) -> tuple[int, int]:
    """A sort key: the entries that a repeat covers, and then its passes."""
    entries, times, _ = repeat
    return entries * times if times > 1 else 0, times


def _runs(numbers: Array, moves: Array) -> Iterator[Steps]:
    """The numbers as stretches that each rise evenly."""
    changes, begin = np.append(np.flatnonzero(np.diff(moves)) + 1, len(moves)), 0
    while begin < len(moves):
        end = int(changes[np.searchsorted(changes, begin, "right")])
        yield Steps(end + 1 - begin, numbers[begin], moves[begin])
        begin = end + 1
    if begin < len(numbers):
        yield Steps(1, numbers[begin])
