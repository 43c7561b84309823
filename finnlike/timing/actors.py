"""Builds the event graph of layers that are joined by streams, and asks it for rates and times."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from finnlike.dataflow.schedule import Read, Schedule, StepList
from finnlike.dataflow.steps import Steps
from finnlike.errors import ConfigError, DeadlockError, ModelError
from finnlike.graph.types import Array
from finnlike.intmath import ceil_div
from finnlike.timing.events import Arc, CriticalCycle, EventGraph, Process, Times
from finnlike.timing.solver import FIRST_FRAME, solve

#: Counts of steps become parameters of the RTL, which are signed and have 32 bits.
_MAX_STEPS = 1 << 30
_SEE_MANUAL = "docs/adding-a-layer.md says how to write a schedule."


class Events(NamedTuple):
    """Some steps of one process: one end of an arc."""

    process: Process
    steps: Steps


class Actor:
    """One schedule as a part of an event graph: its processes, their arcs, and its ports."""

    def __init__(self, schedule: Schedule, name: str = "") -> None:
        self.name = name
        if max(schedule.machines) > _MAX_STEPS:
            raise ConfigError(
                f"{name or 'A layer'} takes {max(schedule.machines):,} cycles per frame, and at "
                f"most {_MAX_STEPS:,} can be scheduled. Give it more lanes."
            )
        reads, writes = schedule.reads, schedule.writes
        self.processes = [Process(steps) for steps in schedule.machines]
        #: For each input: the steps that wait for a beat, and those that take it.
        self.needs_data = [
            self._effect(r.machine, r.steps if r.awaited is None else r.awaited) for r in reads
        ]
        self.takes = [self._cause(read.machine, read.steps) for read in reads]
        #: For each output: the steps that wait for space, and those that offer a beat.
        self.needs_space = [self._effect(write.machine, write.reuse) for write in writes]
        self.offers = [self._cause(write.machine, write.steps) for write in writes]
        self.delays = [(write.latency, write.turnaround) for write in writes]
        readers = {read.machine for read in reads}
        #: Whether a beat that is taken from it can let it take a beat on the same clock cycle.
        self.passes_ready = any(w.turnaround == 0 and w.machine in readers for w in writes)
        self.arcs = [
            _arc(self._cause(w.source, w.first), self._effect(w.target, w.then), w.delay, name)
            for w in schedule.waits
        ]

    @classmethod
    def sink(cls, beats: int) -> Actor:
        """A reader that is always ready."""
        return cls(Schedule((beats,), (Read(Steps(beats)),), ()), "output")

    def _cause(self, machine: int, steps: StepList) -> Events:
        """Steps that are waited for. To wait for one is to have waited for all before it."""
        steps = steps if isinstance(steps, Steps) else Steps.of(np.maximum.accumulate(steps))
        if len(steps) and not 0 <= steps.first <= steps.last < self.processes[machine].steps:
            raise self._invalid(f"waits for a step outside the frame of process {machine}")
        return Events(self.processes[machine], steps)

    def _effect(self, machine: int, steps: StepList) -> Events:
        if not isinstance(steps, Steps) and np.any(np.diff(steps, prepend=0) < 0):
            raise self._invalid(f"lists steps of process {machine} out of order")
        return Events(self.processes[machine], Steps.of(steps))

    def _invalid(self, fault: str) -> ModelError:
        return ModelError(f"The schedule of {self.name or 'a layer'} {fault}. {_SEE_MANUAL}")


def _arc(cause: Events, effect: Events, cycles: int, where: object) -> Arc:
    if len(cause.steps) != len(effect.steps):
        raise ModelError(
            f"The schedules of {where} have {len(effect.steps):,} steps wait for "
            f"{len(cause.steps):,}, and the two lists must be as long. {_SEE_MANUAL}"
        )
    return Arc(*cause, *effect, cycles)


class Connection:
    """A stream from one actor straight into another, as the two arcs of its handshake."""

    def __init__(self, source: Actor, source_port: int, sink: Actor, sink_port: int) -> None:
        self.source, self.sink, self.sink_port = source, sink, sink_port
        latency, turnaround = source.delays[source_port]
        #: The sink waits for a beat.
        self.valid = _arc(source.offers[source_port], sink.needs_data[sink_port], latency, self)
        #: The source waits for space.
        self.ready = _arc(sink.takes[sink_port], source.needs_space[source_port], turnaround, self)

    def __str__(self) -> str:
        return f"{self.source.name} -> {self.sink.name}"


class ActorGraph:
    """Actors in dependency order. An input with no connection always has a beat to offer."""

    def __init__(self, actors: Iterable[Actor], connections: Iterable[Connection]) -> None:
        actors, self.connections = list(actors), list(connections)
        arcs = [arc for actor in actors for arc in actor.arcs]
        arcs += [arc for link in self.connections for arc in (link.valid, link.ready)]
        self._graph = EventGraph.of([p for actor in actors for p in actor.processes], arcs)
        self._times: Times | None = None

    def critical_cycle(self, period: int) -> CriticalCycle | None:
        """What keeps frames from following one another at this period, if anything does."""
        self._times = None  # they take memory
        if isinstance(answer := solve(self._graph, period), CriticalCycle):
            return answer
        self._times = answer
        return None

    def read_times(self, actor: Actor, port: int, beats: Array | None = None) -> Array:
        """The cycle on which each beat of an input is taken, or these beats, as last solved."""
        assert self._times, "the graph has been solved, and has no critical cycle"
        process, steps = actor.takes[port]
        return self._times(process, np.asarray(steps) if beats is None else steps.take(beats))

    def interval(self, at_least: int = 1) -> int:
        """Cycles per frame in the steady state: the maximum cycle ratio, rounded up.

        Each critical cycle raises the period to its own ratio, so the period never overshoots.
        """
        period = max(at_least, *(process.steps for process in self._graph.processes))
        while critical := self.critical_cycle(period):
            if critical.frames == 0:
                raise self._deadlock(critical)
            period = ceil_div(critical.delay, critical.frames)
        return period

    def run_first_frame(self) -> None:
        """Solves for the times of a frame that enters an empty design."""
        if critical := self.critical_cycle(FIRST_FRAME):
            raise self._deadlock(critical)

    def full_and_empty(self, critical: CriticalCycle) -> tuple[list[Connection], list[Connection]]:
        """The connections on which a critical cycle waits for space, and for data."""
        arcs = [arc for arc in self._graph.arcs if arc in critical.arcs]
        full = {connection.ready: connection for connection in self.connections}
        empty = {connection.valid: connection for connection in self.connections}
        return [full[a] for a in arcs if a in full], [empty[a] for a in arcs if a in empty]

    def _deadlock(self, critical: CriticalCycle) -> DeadlockError:
        full, empty = self.full_and_empty(critical)
        return DeadlockError.of(map(str, full), map(str, empty))
