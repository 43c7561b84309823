"""Min-sum variable elimination: the exact minimum of a sum of factors over discrete variables.

To eliminate a variable is to replace the factors that hold it with their sum, minimised over that
variable. The minimum of the whole stays the same. The variable with the smallest table goes first,
so with n values to a variable, a chain costs n^2 a layer, and nested forks and joins n^3.
"""

import heapq
from collections.abc import Sequence
from functools import lru_cache
from math import isinf, prod
from typing import NamedTuple

import numpy as np

from finnlike.graph.types import Array

#: Of all the tables together, which are kept for back-substitution.
_MAX_ENTRIES = 1 << 25

Scope = tuple[int, ...]


class Factor(NamedTuple):
    """A table with an axis for each variable of `scope`, which is in rising order."""

    scope: Scope
    table: Array


class TableTooLarge(Exception):
    """Branches cross so much that the graph's treewidth is beyond elimination."""


def minimise(sizes: Sequence[int], factors: Sequence[Factor]) -> list[int] | None:
    """A value below its size for each variable, with the least sum; None if that is infinite."""
    scopes = _elimination_order(tuple(sizes), tuple(factor.scope for factor in factors))
    turn = {variable: number for number, variable in enumerate(scopes)}
    # Each factor waits with the first of its variables to go.
    buckets: list[list[Factor]] = [[] for _ in sizes]
    for factor in factors:
        buckets[min(factor.scope, key=turn.__getitem__)].append(factor)
    totals: dict[int, Array] = {}
    for variable, scope in scopes.items():
        total = np.zeros([sizes[other] for other in scope])
        for factor in buckets[variable]:
            total += factor.table.reshape([sizes[v] if v in factor.scope else 1 for v in scope])
        totals[variable], least = total, total.min(scope.index(variable))
        if neighbours := tuple(other for other in scope if other != variable):
            buckets[min(neighbours, key=turn.__getitem__)].append(Factor(neighbours, least))
        elif isinf(least):
            return None

    # Back-substitution: a variable's neighbours were eliminated after it, so they have values.
    values = [0] * len(sizes)
    for variable, scope in reversed(scopes.items()):
        given = tuple(slice(None) if other == variable else values[other] for other in scope)
        values[variable] = int(totals[variable][given].argmin())
    return values


# One problem is solved under many weights.
@lru_cache(maxsize=4)
def _elimination_order(sizes: Scope, scopes: tuple[Scope, ...]) -> dict[int, Scope]:
    """The variables in the order in which they go, each with the scope of its table."""
    joint = [{variable} for variable in range(len(sizes))]
    for scope in scopes:
        for variable in scope:
            joint[variable].update(scope)

    def table_size(variable: int) -> int:
        return prod(sizes[other] for other in joint[variable])

    order: dict[int, Scope] = {}
    queue, total_entries = sorted((table_size(v), v) for v in range(len(sizes))), 0
    while queue:
        entries, variable = heapq.heappop(queue)
        if variable in order or entries != table_size(variable):
            continue  # a stale entry of the queue
        if (total_entries := total_entries + entries) > _MAX_ENTRIES:
            raise TableTooLarge
        order[variable] = tuple(sorted(joint[variable]))
        neighbours = joint[variable] - {variable}
        for other in neighbours:
            joint[other] = joint[other] - {variable} | neighbours
            heapq.heappush(queue, (table_size(other), other))
    return order
