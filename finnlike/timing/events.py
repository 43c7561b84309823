"""The timed event graph: processes, the arcs between their steps, and critical cycles.

Step s of a process happens on clock cycle s + offset. The offset can rise only at an *event*, a
step that waits for something. When every frame repeats the last one `period` cycles later, each
entry of an arc is a difference constraint between two steps:

    time[target] >= time[source] + cycles - frames * period

A process's first step is tied to its last, of the frame before, in the same way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from finnlike.dataflow.steps import Steps
from finnlike.graph.types import Array


class Process:
    """A fixed number of steps per frame, taken in order and at most one per clock cycle."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        #: Holds each frame back until the one before has ended.
        self.wraparound = Arc(self, Steps(1, steps - 1), self, Steps(1, steps), cycles=1)


class Stretch(NamedTuple):
    """The entries of an arc, from `begin` up to `end`, whose causes lie `frames` frames back."""

    begin: int
    end: int
    #: What to take from their effects, to count them from the start of their own frame.
    effect_base: int
    frames: int


class Arc:
    """Step `effect[i]` of the target comes at least `cycles` after step `cause[i]` of the source.

    An effect past the target's last step lies in a later frame.
    """

    def __init__(
        self, source: Process, cause: Steps, target: Process, effect: Steps, cycles: int
    ) -> None:
        self.source, self.cause, self.cycles = source, cause, cycles
        self.target, self.effect = target, effect
        self.stretches = list(self._by_frame())
        tables = cause.table.ctypes.data, effect.table.ctypes.data
        #: The same, as graph.hpp's struct Stretch.
        self.rows = [(*tables, *stretch, cycles) for stretch in self.stretches]

    def _by_frame(self) -> Iterator[Stretch]:
        begin, frame = 0, self.target.steps
        while begin < len(self.effect):
            frames = self.effect.at(begin) // frame
            end = self.effect.below((frames + 1) * frame)
            yield Stretch(begin, end, frames * frame, frames)
            begin = end


class EventGraph(NamedTuple):
    #: In dependency order.
    processes: Sequence[Process]
    #: Those into each process follow those into the one before.
    arcs: Sequence[Arc]

    @classmethod
    def of(cls, processes: Sequence[Process], arcs: Sequence[Arc]) -> EventGraph:
        """With each process's wraparound added to the arcs."""
        incoming = {process: [process.wraparound] for process in processes}
        for arc in arcs:
            incoming[arc.target].append(arc)
        return cls(processes, [arc for into in incoming.values() for arc in into])


#: Gives the clock cycle of each of these steps of a process.
Times = Callable[[Process, Array], Array]


class CriticalCycle(NamedTuple):
    """A cycle of constraints whose `delay` exceeds `frames` periods, so that no timing meets them.

    One that spans no frame is a deadlock, which no period cures. Its delay is given as 0.
    """

    arcs: set[Arc]
    delay: int = 0
    frames: int = 0
