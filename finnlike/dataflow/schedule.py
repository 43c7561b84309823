"""When a layer reads and writes, exactly, under any back-pressure.

A layer is one or more *processes*. A process takes a fixed number of steps per frame, in order, at
most one per cycle, and each step happens on the first cycle that its conditions allow. Every
condition has the form "at least d cycles after that other event", so a design's timing does not
depend on data, and one stall can only delay other events, never reorder them. Hence a design that
runs once without deadlock runs so under every stall pattern.

Steps are numbered from 0 within a frame, and numbers past a process's last refer to later frames.
A list of steps never falls. It is an array, or `Steps`, whose size does not grow with the frame's.
The attributes that give a process's number are called `machine`, as in state machine.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from finnlike.dataflow.steps import Steps
from finnlike.graph.types import Array
from finnlike.intmath import ceil_div

StepList = Steps | Array


@dataclass(frozen=True, eq=False)
class Read:
    """An input port: beat i is taken by step `steps[i]`, which waits until it is offered."""

    steps: StepList
    #: The process that reads.
    machine: int = 0
    #: For RTL that waits for a beat some steps before it takes it: the step that waits for beat i.
    awaited: StepList | None = None


@dataclass(frozen=True, eq=False)
class Write:
    """An output port: beat i is offered `latency` cycles after step `steps[i]`.

    Until it is taken, the beat holds an entry of the output buffer. Step `reuse[i]` is the next to
    need that entry, so it comes at least `turnaround` cycles after beat i is taken. That is how
    back-pressure reaches the process.
    """

    steps: StepList
    latency: int
    reuse: StepList
    #: 0 where `ready` passes through combinationally, and 1 where it is registered.
    turnaround: int
    #: The process that writes.
    machine: int = 0

    @classmethod
    def into(
        cls,
        depth: int,
        steps: StepList,
        frame: int,
        latency: int,
        turnaround: int,
        machine: int = 0,
    ) -> Write:
        """A port behind a queue of `depth` beats, from a process with `frame` steps per frame."""
        # Each beat's entry is taken over by the beat `depth` later.
        frames_later, beat = divmod(depth, len(steps))
        two_frames = Steps.of(steps).repeat(2, frame)
        reuse = two_frames.between(beat, beat + len(steps)).shifted(frames_later * frame)
        return cls(steps, latency, reuse, turnaround, machine)


@dataclass(frozen=True, eq=False)
class Wait:
    """A dependence inside a layer, such as that between the two sides of a buffer.

    Step `then[i]` of process `target` comes at least `delay` cycles after step `first[i]` of
    process `source`.
    """

    source: int
    first: StepList
    target: int
    then: StepList
    delay: int = 1


@dataclass(frozen=True, eq=False)
class Schedule:
    """The timing of one frame of a layer. `registered` and `Landing` make the usual ones."""

    #: Steps per frame of each process.
    machines: tuple[int, ...]
    #: One for each input port, in order.
    reads: tuple[Read, ...]
    #: One for each output port, in order.
    writes: tuple[Write, ...]
    waits: tuple[Wait, ...] = ()

    def repeat(self, times: int) -> Schedule:
        """The schedule of a frame that is this schedule's frame, `times` over."""

        def tiled(steps: StepList, process: int) -> Steps:
            return Steps.of(steps).repeat(times, self.machines[process])

        if times == 1:
            return self
        reads = tuple(
            Read(
                tiled(r.steps, r.machine),
                r.machine,
                None if r.awaited is None else tiled(r.awaited, r.machine),
            )
            for r in self.reads
        )
        writes = tuple(
            replace(w, steps=tiled(w.steps, w.machine), reuse=tiled(w.reuse, w.machine))
            for w in self.writes
        )
        waits = tuple(
            replace(w, first=tiled(w.first, w.source), then=tiled(w.then, w.target))
            for w in self.waits
        )
        return Schedule(tuple(steps * times for steps in self.machines), reads, writes, waits)


def registered(
    steps: int, reads: Sequence[StepList], writes: Sequence[StepList], stages: int = 1
) -> Schedule:
    """One process of `steps` per frame, then `stages` registers, each loading whenever it can.

    `reads` and `writes` have a list for each port: the step that moves each of its beats.
    """
    return Schedule(
        (steps,),
        tuple(map(Read, reads)),
        tuple(Write.into(stages, port, steps, latency=stages, turnaround=0) for port in writes),
    )


@dataclass(frozen=True)
class Landing:
    """A pipeline that never stalls, and ends in a credit-based output FIFO: the RTL's fl_landing.

    The layer takes a credit when it starts on an output beat, and starts none without one. A
    credit reserves an entry of the FIFO, so the beat has somewhere to land, and the pipeline needs
    no enable. The credit returns when the beat leaves. No `ready` path crosses such a layer.
    """

    #: The pipeline's latency, from the step that takes a credit until the beat enters the FIFO.
    cycles: int
    #: The least number of steps from one output beat to the next.
    spacing: int = 1

    @property
    def places(self) -> int:
        """The FIFO's depth, which is the number of credits: the least that keeps the full rate."""
        round_trip = self.cycles + 2  # a cycle in the FIFO, and one to return the credit
        return ceil_div(round_trip, self.spacing)

    def schedule(self, steps: int, reads: StepList, writes: StepList) -> Schedule:
        """For one input and one output, whose beats are read and started on these steps."""
        write = Write.into(self.places, writes, steps, latency=self.cycles + 1, turnaround=1)
        return Schedule((steps,), (Read(reads),), (write,))
