"""Sequences of addresses as nested strided loops, as fl_cursor and fl::Loops make them."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from finnlike.graph.types import Shape


class LoopNest(NamedTuple):
    """Loops, innermost first. An iteration's address is the sum of each index times its stride."""

    counts: Shape
    strides: Shape

    @property
    def iterations(self) -> int:
        return prod(self.counts)

    def inner(self, loops: int) -> LoopNest:
        """The nest of the innermost `loops` loops."""
        return LoopNest(self.counts[:loops], self.strides[:loops])

    @property
    def last_address(self) -> int:
        loops = zip(self.counts, self.strides, strict=True)
        return sum((count - 1) * stride for count, stride in loops)
