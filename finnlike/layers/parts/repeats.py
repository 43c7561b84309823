"""Stores a table that is read in a cycle without the words that it repeats."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from finnlike.dataflow.stream import divisors
from finnlike.devices import Resources, logic_cost
from finnlike.graph.types import Array
from finnlike.intmath import clog2


class Repeats(NamedTuple):
    """fl_rewind's addresses: `rounds` times over each run of `words`, in a ring of `depth`.

    A table for each token that all heads share has a round for each head.
    """

    depth: int
    words: int = 1
    rounds: int = 1

    @classmethod
    def of(cls, table: Array) -> Repeats:
        """The least ring from which these addresses read the rows of `table`, over and over."""
        period = next(words for words in divisors(len(table)) if not _changes(table, words).size)
        options = []
        for words in divisors(period):
            rounds = int(np.gcd.reduce(_changes(table[:period], words), initial=period // words))
            options.append(cls(period // rounds, words, rounds))
        return min(options)

    def stored(self, table: Array) -> Array:
        """The rows of the table that are in the ring."""
        runs = table[: self.depth * self.rounds].reshape(
            -1, self.rounds, self.words, table.shape[1]
        )
        return runs[:, 0].reshape(self.depth, -1)

    @property
    def cost(self) -> Resources:
        """Of the addresses. With one round, they are a plain counter."""
        ring = logic_cost.counter(self.depth)
        if self.rounds == 1:
            return ring
        start = Resources(lut=clog2(self.depth), ff=clog2(self.depth))
        return ring + start + logic_cost.counter(self.words) + logic_cost.counter(self.rounds)


def _changes(table: Array, words: int) -> Array:
    """The numbers of those runs of so many rows that differ from the run before."""
    runs = table.reshape(len(table) // words, -1)
    return np.flatnonzero((runs[1:] != runs[:-1]).any(axis=1)) + 1
