"""solver.cpp in Python and with no jumps, for computers with no C++ compiler.

FIFO depths depend on which critical cycle is found, so both break ties in the same way.
tests/timing/test_solver.py holds them to the same times and the same cycles.
"""

from bisect import bisect_right
from itertools import count
from typing import NamedTuple

import numpy as np

from finnlike.graph.types import Array
from finnlike.timing.events import Arc, CriticalCycle, EventGraph, Process, Times


class _Condition(NamedTuple):
    """What a step waits for: a step of the arc's source, so many frames back."""

    arc: Arc
    cause: int
    frames: int


class _Timeline:
    """The steps of one process that were held up in one pass: their offsets, and by what."""

    def __init__(self) -> None:
        self.steps, self.offsets = [-1], [0]
        self.reasons: list[_Condition | None] = [None]

    def offset(self, step: int) -> int:
        return self.offsets[bisect_right(self.steps, step) - 1]

    def reason(self, step: int) -> _Condition | None:
        return self.reasons[bisect_right(self.steps, step) - 1]

    def all_offsets(self, steps: Array) -> Array:
        return np.array(self.offsets)[np.searchsorted(self.steps, steps, "right") - 1]


class SlowSolver:
    def __init__(self, graph: EventGraph, period: int) -> None:
        self.graph, self.period = graph, period
        self.passes: list[dict[Process, _Timeline]] = []
        waits: dict[Process, dict[int, list[_Condition]]] = {p: {} for p in graph.processes}
        for arc in graph.arcs:
            causes, effects = arc.cause.tolist(), arc.effect.tolist()
            for begin, end, base, frames in arc.stretches:
                # Of several entries that hold up one step, the last binds.
                last_causes = dict(zip(effects[begin:end], causes[begin:end], strict=True))
                for effect, cause in last_causes.items():
                    condition = _Condition(arc, cause, frames)
                    waits[arc.target].setdefault(effect - base, []).append(condition)
        #: For each process: the steps that wait, in order, each with its conditions.
        self.events = {process: sorted(steps.items()) for process, steps in waits.items()}

    def solve(self) -> Times | CriticalCycle:
        for number in count():
            if deadlock := self._run_pass():
                return deadlock
            if number == 0 and self.period:
                continue
            if not self.period or not (raised := self._find_raised()):
                break
            if critical := self._find_cycle(*raised):
                return critical
        return lambda process, steps: steps + self.passes[-1][process].all_offsets(steps)

    def _run_pass(self) -> CriticalCycle | None:
        """Gives each process a turn, until all have ended or none can go on."""
        timelines = {process: _Timeline() for process in self.events}
        taken = dict.fromkeys(self.events, 0)
        #: For each process: its next step, and what that waits for.
        known, stuck_on = dict.fromkeys(self.events, 0), dict[Process, Arc]()
        ready = list(self.events)
        while ready:
            process = ready.pop()
            events, timeline, before = self.events[process], timelines[process], known[process]
            stuck_on.pop(process, None)
            while taken[process] < len(events):
                known[process], conditions = events[taken[process]]
                pending = (c for c in conditions if not c.frames and c.cause >= known[c.arc.source])
                if blocking := next(pending, None):
                    stuck_on[process] = blocking.arc
                    break
                self._take(known[process], conditions, timeline, timelines)
                taken[process] += 1
            else:
                known[process] = process.steps
            if known[process] > before:
                ready += [p for p, a in stuck_on.items() if a.source is process and p not in ready]
        self.passes.append(timelines)
        return self._deadlock(stuck_on) if stuck_on else None

    def _take(
        self, step: int, conditions: list[_Condition], own: _Timeline, now: dict[Process, _Timeline]
    ) -> None:
        offset, reason = own.offsets[-1], None
        for condition in conditions:
            arc, cause, frames = condition
            if frames and not self.passes:
                continue
            time = cause + (self.passes[-1] if frames else now)[arc.source].offset(cause)
            if (bound := time + arc.cycles - frames * self.period - step) > offset:
                offset, reason = bound, condition
        if reason:
            own.steps.append(step)
            own.offsets.append(offset)
            own.reasons.append(reason)

    def _deadlock(self, stuck_on: dict[Process, Arc]) -> CriticalCycle:
        process, path = next(p for p in self.events if p in stuck_on), list[Process]()
        while process not in path:
            path.append(process)
            process = stuck_on[process].source
        return CriticalCycle({stuck_on[waiting] for waiting in path[path.index(process) :]})

    def _find_raised(self) -> tuple[Process, int] | None:
        """A step that the next frame waits for and that the last pass raised."""
        for arc in reversed(self.graph.arcs):
            for begin, end, _, frames in reversed(arc.stretches):
                if frames:
                    steps = np.arange(arc.cause.at(begin), arc.cause.at(end - 1) + 1)
                    before, now = (p[arc.source].all_offsets(steps) for p in self.passes[-2:])
                    is_over_in_time = steps[-1] + now[-1] + arc.cycles <= frames * self.period
                    if len(raised := steps[before != now]) and not is_over_in_time:
                        return arc.source, int(raised[0])
        return None

    def _find_cycle(self, process: Process, step: int) -> CriticalCycle | None:
        """Follows what last raised each step, from frame to frame, until one comes round again."""
        visits: dict[tuple[Process, int], tuple[int, int, int]] = {}
        arcs: list[Arc] = []
        excess = frames = 0
        while (process, step) not in visits:
            visits[process, step] = len(arcs), excess, frames
            offsets = [timelines[process].offset(step) for timelines in self.passes]
            raised_in, looks_back = offsets.index(offsets[-1]), 0
            while not looks_back:
                if not (reason := self.passes[raised_in][process].reason(step)):
                    return None
                arcs.append(reason.arc)
                process, step, looks_back = reason.arc.source, reason.cause, reason.frames
            read, now = (self.passes[n][process].offset(step) for n in (raised_in - 1, -1))
            excess, frames = excess + now - read, frames + looks_back
        first_arc, excess_before, frames_before = visits[process, step]
        frames -= frames_before
        delay = excess - excess_before + frames * self.period
        return CriticalCycle(set(arcs[first_arc:]), delay, frames)
