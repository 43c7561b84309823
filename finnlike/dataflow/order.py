"""Arrays of positions as nested loops, so that their cost does not grow with the frame.

An Order stands for an integer array, and its methods are numpy's. Slicing, transposing, repeating
and reshaping leave a few strided loops. A loop lists its offsets only where no stride fits, as on
the axis of a reflected border. `np.asarray` lists the whole array.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from finnlike.dataflow.loop import OffsetLoop, factored, merged, offsets_of
from finnlike.graph.types import Array, Shape

#: The indices that are taken along one axis.
Picks: TypeAlias = "Sequence[int] | Array | Order"


@dataclass(frozen=True)
class Order:
    """The array whose elements, row by row, are `start` plus an offset from each of the loops.

    The loops know nothing of the axes. They are in one normal form, so equal arrays compare equal.
    """

    shape: Shape
    start: int
    #: Outermost first.
    loops: tuple[OffsetLoop, ...]

    @classmethod
    def nested(cls, shape: Iterable[int], start: int, loops: Iterable[OffsetLoop]) -> Order:
        return cls(tuple(map(int, shape)), int(start), merged(loops))

    @classmethod
    def strided(cls, shape: Sequence[int], strides: Sequence[int], start: int = 0) -> Order:
        loops = (
            OffsetLoop(int(count), int(step)) for count, step in zip(shape, strides, strict=True)
        )
        return cls.nested(shape, start, loops)

    @classmethod
    def of(cls, values: Picks) -> Order:
        if isinstance(values, Order):
            return values
        if isinstance(values, range):
            return cls.strided([len(values)], [values.step], values.start)
        flat = np.ravel(values).astype(np.int64)
        return cls.nested(np.shape(values), flat[0], factored(flat - flat[0]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        is_small = max(-self.min(), self.max(), self.max() - self.min()) < 1 << 31
        values = offsets_of(self.loops, np.int32 if is_small else np.int64)
        values += self.start
        return np.asarray(values.reshape(self.shape), dtype)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def min(self) -> int:
        return self.start + sum(loop.reach[0] for loop in self.loops)

    def max(self) -> int:
        return self.start + sum(loop.reach[1] for loop in self.loops)

    def item(self, element: int) -> int:
        return int(self._values_at(np.array([element]))[0])

    @property
    def is_numbered(self) -> bool:
        """Whether it counts 0, 1, 2 and so on."""
        return self == numbered(self.shape)

    @property
    def period(self) -> int:
        """The length of the shortest run of elements of which all are copies."""
        repeats = self.loops and not self.loops[0].span
        return self.size // self.loops[0].count if repeats else self.size

    def reshape(self, shape: Sequence[int]) -> Order:
        rest = prod(size for size in shape if size != -1)
        shape = tuple(self.size // rest if size == -1 else int(size) for size in shape)
        if prod(shape) != self.size:
            raise ValueError(f"an order of shape {self.shape} cannot take the shape {shape}")
        return replace(self, shape=shape)

    def ravel(self) -> Order:
        return self.reshape([-1])

    def transpose(self, axes: Iterable[int] | None = None) -> Order:
        axes = list(range(self.ndim)[::-1] if axes is None else axes)
        strides = _row_major_strides(self.shape)
        return self.at(Order.strided([self.shape[a] for a in axes], [strides[a] for a in axes]))

    def broadcast(self, shape: Sequence[int]) -> Order:
        if tuple(shape) == self.shape:
            return self
        own = (1,) * (len(shape) - self.ndim) + self.shape
        axes = zip(own, _row_major_strides(own), strict=True)
        return self.at(Order.strided(shape, [stride if size > 1 else 0 for size, stride in axes]))

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Order:
        slices = key if isinstance(key, tuple) else (key,)
        return self.picked({axis: range(self.shape[axis])[s] for axis, s in enumerate(slices)})

    def take(self, picks: Picks, axis: int) -> Order:
        return self.picked({axis: picks})

    def picked(self, picks: Mapping[int, Picks]) -> Order:
        """The array with only these indices, none of them negative, along each of these axes."""
        shape, start, loops = list[int](), 0, list[OffsetLoop]()
        for axis, stride in enumerate(_row_major_strides(self.shape)):
            steps = Order.of(picks.get(axis, range(self.shape[axis]))).times(stride)
            shape += steps.shape
            start += steps.start
            loops += steps.loops
        return self.at(Order.nested(shape, start, loops))

    def along(self, axes: Iterable[int]) -> Order:
        """The array with every other axis cut down to its first index."""
        return self.picked(dict.fromkeys(set(range(self.ndim)).difference(axes), range(1)))

    def unbroadcast(self) -> Order:
        """The smallest array that broadcasts to this one."""
        order = self
        for axis in range(self.ndim):
            if (first := order.take(range(1), axis)).broadcast(order.shape) == order:
                order = first
        return order

    def times(self, factor: int) -> Order:
        if not factor:
            return Order.nested(self.shape, 0, [OffsetLoop(self.size)])
        loops = (
            OffsetLoop(x.count, x.stride * factor, None if x.listed is None else x.listed * factor)
            for x in self.loops
        )
        return Order.nested(self.shape, self.start * factor, loops)

    def at(self, elements: Order) -> Order:
        """numpy's `self.ravel()[elements]`.

        An element's number has a digit for each of our loops: its pass of that loop. Where the
        loops of `elements` move the digits with no carry, each gives one loop of the result.
        Loops that carry into each other are first joined in one list.
        """
        if len(self.loops) == 1 and self.loops[0].listed is None:  # one digit cannot carry
            scaled = elements.times(self.loops[0].stride)
            return replace(scaled, start=self.start + scaled.start)
        digit_values = _row_major_strides([loop.count for loop in self.loops])[::-1]
        nest = [piece for loop in elements.loops for piece in loop.cut_at(digit_values)]
        moves = [self._digit_moves(elements.start, loop) for loop in nest]
        while clashing := self._clashing(elements.start, moves):
            joined = offsets_of(nest[clashing])
            nest[clashing] = [OffsetLoop(len(joined), listed=joined)]
            moves[clashing] = [self._digit_moves(elements.start, nest[clashing.start])]
        start, loops = self.item(elements.start), list[OffsetLoop]()
        for loop, move in zip(nest, moves, strict=True):
            if move.is_linear:
                loops.append(
                    OffsetLoop(loop.count, self.item(elements.start + loop.stride) - start)
                )
            else:
                loops += factored(self._values_at(elements.start + loop.offsets) - start)
        return Order.nested(elements.shape, start, loops)

    def _digits(self, elements: Array) -> Array:
        """[loop, element]: the pass of each loop that gives the element."""
        counts = [loop.count for loop in self.loops]
        digit_values = np.array(_row_major_strides(counts), np.int64)
        return elements // digit_values[:, None] % np.array(counts, np.int64)[:, None]

    def _values_at(self, elements: Array) -> Array:
        values = np.full(len(elements), self.start)
        for loop, passes in zip(self.loops, self._digits(elements), strict=True):
            values += loop.offsets_at(passes)
        return values

    def _digit_moves(self, first: int, loop: OffsetLoop) -> _DigitMoves:
        """What the loop does to the digits of element `first`."""
        if loop.listed is None:
            before, after = self._digits(np.array([first, first + loop.stride])).T
            whole_move = (after - before) * (loop.count - 1)
            digits = zip(self.loops, before, whole_move, strict=True)
            if all(not by or (x.listed is None and 0 <= at + by < x.count) for x, at, by in digits):
                return _DigitMoves(np.minimum(whole_move, 0), np.maximum(whole_move, 0), True)
        passes = self._digits(first + loop.offsets)
        moves = passes - passes[:, :1]
        return _DigitMoves(moves.min(axis=1), moves.max(axis=1), False)

    def _clashing(self, first: int, moves: list[_DigitMoves]) -> slice | None:
        """A run of loops whose effects on some digit do not simply add up."""
        digits = self._digits(np.array([first]))[:, 0]
        for k, (loop, digit) in enumerate(zip(self.loops, digits, strict=True)):
            movers = [i for i, move in enumerate(moves) if move.down[k] or move.up[k]]
            least = digit + sum(moves[i].down[k] for i in movers)
            greatest = digit + sum(moves[i].up[k] for i in movers)
            carries = least < 0 or greatest >= loop.count
            if len(movers) > 1 and (carries or loop.listed is not None):
                return slice(movers[0], movers[-1] + 1)
        return None

    def unique(self) -> tuple[Order, Order]:
        """The values that occur, in rising order, and for each element its place among them."""
        if (significance := self._significance()) is None:
            values, places = np.unique(self, return_inverse=True)
            return Order.of(values), Order.of(places.reshape(self.shape))
        rising, count, first_place = list[OffsetLoop](), 1, 0
        places_of: dict[int, tuple[OffsetLoop, ...]] = {}
        for k in reversed(significance):
            own_values, own_places = _unique(self.loops[k])
            rising[:0] = own_values.loops
            own_places = own_places.times(count)
            places_of[k], first_place = own_places.loops, first_place + own_places.start
            count *= own_values.size
        place_loops = (loop for k in range(len(self.loops)) for loop in places_of[k])
        used = Order.nested([count], self.min(), rising)
        return used, Order.nested(self.shape, first_place, place_loops)

    def first_of_each(self) -> Order:
        """For each value that occurs, in rising order, the number of its first element."""
        if (significance := self._significance()) is None:
            return Order.of(np.unique(self, return_index=True)[1])
        return self._elements_by_value(significance, _first_of_each)

    def argsort(self) -> Order:
        """The elements' numbers by rising value, with equal values in their own order."""
        significance = self._significance()
        lists = (loop.listed for loop in self.loops if loop.listed is not None)
        if significance is None or any(len(np.unique(x)) < len(x) for x in lists):
            return Order.of(np.argsort(np.asarray(self), axis=None, kind="stable"))
        return self._elements_by_value(significance, _argsort)

    def _elements_by_value(
        self, significance: list[int], passes: Callable[[OffsetLoop], Picks]
    ) -> Order:
        """The elements at those passes of each loop, with the loops nested by significance."""
        elements = numbered([loop.count for loop in self.loops])
        chosen = elements.picked(dict(enumerate(map(passes, self.loops))))
        return chosen.transpose(significance).ravel()

    def _significance(self) -> list[int] | None:
        """The loops, such that each steps over all that the later ones span. None if none such."""
        significance = sorted(range(len(self.loops)), key=lambda k: -self.loops[k].span)
        spanned = 0
        for loop in (self.loops[k] for k in reversed(significance)):
            if loop.span and loop.spacing <= spanned:
                return None
            spanned += loop.span
        return significance

    def blocks(self, whole: int) -> tuple[int, Order]:
        """The most equal parts of 0 to `whole` that it walks alike and in turn, and the first."""
        if self.loops and self.loops[0].count * self.loops[0].stride == whole:
            outer, *inner = self.loops
            return outer.count, Order.nested([self.size // outer.count], self.start, inner)
        return 1, self.ravel()


class _DigitMoves(NamedTuple):
    """How far a loop takes each digit down and up."""

    down: Array
    up: Array
    #: Whether each pass adds the same to the value.
    is_linear: bool


def numbered(shape: Sequence[int]) -> Order:
    """The order of a tensor that travels as it is: 0, 1, 2 and so on, in that shape."""
    return Order.nested(shape, 0, [OffsetLoop(int(prod(shape)), 1)])


def concatenate(a: Order, b: Order, axis: int) -> Order:
    """Only that axis is listed, if the two move alike along the others."""
    before, after = range(axis), range(axis + 1, a.ndim)
    outer, inner = (a.along(axes).loops for axes in (before, after))
    own = [x.along([axis]) for x in (a, b)]
    for x, middle in zip((a, b), own, strict=True):
        if x != Order.nested(x.shape, x.start, [*outer, *middle.loops, *inner]):
            return Order.of(np.concatenate([a, b], axis))
    joined = Order.of(np.concatenate(own, axis))
    shape = (*a.shape[:axis], joined.size, *a.shape[axis + 1 :])
    return Order.nested(shape, a.start, [*outer, *joined.loops, *inner])


def _row_major_strides(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _unique(loop: OffsetLoop) -> tuple[Order, Order]:
    """As Order.unique, for the offsets of one loop."""
    if loop.listed is not None:
        values, places = np.unique(loop.listed, return_inverse=True)
        return Order.of(values), Order.of(places)
    if not loop.stride:
        return numbered([1]), Order.strided([loop.count], [0])
    return Order.strided([loop.count], [abs(loop.stride)]), Order.of(_argsort(loop))


def _first_of_each(loop: OffsetLoop) -> Picks:
    if loop.listed is not None:
        return np.unique(loop.listed, return_index=True)[1]
    return _argsort(loop) if loop.stride else range(1)


def _argsort(loop: OffsetLoop) -> Picks:
    if loop.listed is not None:
        return np.argsort(loop.listed)
    return range(loop.count)[:: -1 if loop.stride < 0 else 1]
