"""What is pending on a joined tensor, and how to find its branches again.

A layer with parameters sees a stream as channels in turn. Where a function differs by branch, as
over the heads of a detector, every element would be a channel of its own. Such a function is
applied to each branch instead, and the results are joined.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from finnlike.dataflow.order import Order, numbered
from finnlike.frontend.streamline.expr import Apply, Expr, Scaled, constants
from finnlike.frontend.streamline.value import Channels, Value
from finnlike.graph.elementwise import Op
from finnlike.graph.types import Array

#: What a further layer costs, in sets of parameters.
_LAYER = 16
#: Likewise, the fork, the Select and the Concat that take a branch out of a stream and back.
_DETOUR = 256
#: An axis with more runs than this has no branches: it has been shuffled, or varies throughout.
_MOST_RUNS = 16
#: Constants of up to this many entries are not worth avoiding.
_SMALL_CONSTANT = 4096
#: A branch of up to this many elements can wait for its turn at no great cost.
_SHORT_WAIT = 1024
#: Codes of more bits are sums that no quantizer has narrowed.
NARROW_BITS = 8


def stores_a_branch(a_size: int, b_size: int) -> bool:
    """Whether a Concat's turns are so long that the branch which waits needs a deep FIFO."""
    return min(a_size, b_size) > _SHORT_WAIT


class Join(NamedTuple):
    """A Concat layer, which takes `a_size` codes of one stream and then `b_size` of the other."""

    a: Value
    b: Value
    a_size: int
    b_size: int

    @property
    def _rounds(self) -> tuple[int, int]:
        return self.a.tensor.size // self.a_size, self.a_size + self.b_size

    def turns(self, index: Order) -> Order:
        """How far into a round each of these positions of the output is."""
        return Order.strided(self._rounds, (0, 1)).at(index)

    def upstream(self, x: Value) -> Value | None:
        """A view of the output as a view of one input, if all its elements come from that one."""
        turns = self.turns(x.index)
        if turns.max() < self.a_size:
            source, positions = self.a, Order.strided(self._rounds, (self.a_size, 1))
        elif turns.min() >= self.a_size:
            source, positions = self.b, Order.strided(self._rounds, (self.b_size, 1), -self.a_size)
        else:
            return None
        return replace(source, index=positions.at(x.index), expr=x.expr)


def either(a: Value, b: Value, axis: int, origin: str) -> Expr:
    """For a and b joined along the axis: a's expression where the result is from a, else b's."""
    length = a.shape[axis] + b.shape[axis]

    def extended(x: Value, start: int) -> Expr:
        if not x.varies_along([axis]):
            return x.expr
        return x.picked({axis: np.clip(np.arange(length) - start, 0, x.shape[axis] - 1)}).expr

    first, second = extended(a, 0), extended(b, a.shape[axis])
    from_a = np.zeros((length, *[1] * (len(a.shape) - 1 - axis)), bool)
    from_a[: a.shape[axis]] = True
    if isinstance(first, Scaled) and isinstance(second, Scaled):
        pairs = list(zip(first.terms, second.terms, strict=True))
        if all(np.all(x == y) for x, y in pairs):
            return first
        # A scale for each channel of each branch must not become a scale for each element.
        terms = *first.terms, *second.terms
        affordable = max(length, np.broadcast(*terms).size, _SMALL_CONSTANT)
        if np.broadcast(from_a, *terms).size <= affordable:
            return Scaled.of(*(np.where(from_a, *pair) for pair in pairs))
    return Apply(Op("Where"), (from_a.astype(np.float32), first, second), origin)


def pending_on_all(parts: Sequence[Value], axis: int, origin: str) -> Expr:
    """As `either`, for any number of parts."""

    def pair(a: Value, b: Value) -> Value:
        shape = (*a.shape[:axis], a.shape[axis] + b.shape[axis], *a.shape[axis + 1 :])
        return replace(a, index=numbered(shape), expr=either(a, b, axis, origin))

    return reduce(pair, parts).expr


def cheaper_branches(
    x: Value, joins: Mapping[str, Join], narrows: bool
) -> tuple[list[Value], int] | None:
    """Parts of x and the axis that joins them, if a layer for each is less than one for all.

    `joins` has the streams that Concat layers write. A layer that `narrows` the codes also pays
    ahead of a Concat at which wide ones would have to wait.
    """
    join, is_wide = joins.get(x.stream), x.tensor.dtype.bits > NARROW_BITS
    if narrows and is_wide and join and stores_a_branch(join.a_size, join.b_size):
        for axis in range(len(x.shape)):
            if len(inputs := list(_inputs(x, axis, joins))) > 1:
                return inputs, axis
    for axis in range(len(x.shape)):
        if not x.varies_along([axis]):
            continue
        # The parameters of one layer would repeat no sooner than the axis does.
        positions = x.index.along([axis])
        sets_for_all = positions.max() - positions.min()
        if sets_for_all <= 2 * _LAYER:
            continue
        inputs = list(_inputs(x, axis, joins))
        for parts, overhead in ((inputs, _LAYER), (_runs(x, axis, _changes(x, axis)), _DETOUR)):
            if len(parts) > 1 and sum(overhead + _sets(part) for part in parts) < sets_for_all:
                return parts, axis
    return None


def _inputs(x: Value, axis: int, joins: Mapping[str, Join]) -> Iterator[Value]:
    """x cut along the axis into views of the streams that were joined there."""
    if join := joins.get(x.stream):
        from_b = np.ravel(join.turns(x.index.along([axis]))) >= join.a_size
        parts = [join.upstream(run) for run in _runs(x, axis, from_b[1:] != from_b[:-1])]
        if all(parts):
            for part in filter(None, parts):
                yield from _inputs(part, axis, joins)
            return
    yield x


def _changes(x: Value, axis: int) -> Array:
    """Whether what is pending differs between each index of the axis and the next."""
    changes = np.zeros(x.shape[axis] - 1, bool)
    for constant in constants(x.expr):
        rows = np.moveaxis(np.array(constant, ndmin=len(x.shape)), axis, 0)
        if len(rows) > 1:
            changes |= (rows[1:] != rows[:-1]).reshape(len(changes), -1).any(axis=1)
    return changes


def _runs(x: Value, axis: int, changes: Array) -> list[Value]:
    """x cut after each index of the axis that is marked. It stays whole if too many are."""
    if not 0 < np.count_nonzero(changes) < _MOST_RUNS:
        return [x]
    ends = [0, *np.flatnonzero(changes) + 1, x.shape[axis]]
    return [x.picked({axis: range(*pair)}) for pair in pairwise(ends)]


def _sets(x: Value) -> int:
    """How many sets of parameters a layer for x would have."""
    used, index = x.index.unique()
    alone = replace(x, tensor=replace(x.tensor, shape=used.shape), index=index)
    channels = Channels.of(alone, constants(x.expr))
    return channels.count if channels else x.index.size
