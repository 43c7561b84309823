"""Bounds the buffers that bypass many layers, in a fixed number of solves for each.

With them unbounded, the partition has a steady state, and a depth that this never fills is sure to
be enough. Less may do, since a writer can afford to be held up, so a few lower depths are tried.
"""

from bisect import bisect_left

import numpy as np

from finnlike.intmath import ceil_div
from finnlike.plan.fifos.buffers import UNBOUNDED, Buffer, BufferedPartition
from finnlike.progress import Progress
from finnlike.timing.actors import ActorGraph

#: The most lower depths that are tried for one buffer.
_PROBES = 4
#: A buffer's fill is bounded from the times of this many of its beats.
_SAMPLES = 1 << 14
#: A FIFO that is any shallower has other timing than a deep one.
_LEAST_DEPTH = 3


def bound_bypasses(graph: BufferedPartition, work: Progress) -> None:
    """Leaves no buffer unbounded, and no critical cycle. It advances `work` by one."""
    bypasses = [buffer for buffer in graph.buffers if buffer.depth == UNBOUNDED]
    if not bypasses:
        return
    steady = graph.steady_state()
    ample = {buffer: _ample_depth(steady, buffer, graph.period) for buffer in bypasses}
    for buffer in bypasses:
        buffer.depth = ample[buffer]
    for buffer in sorted(bypasses, key=lambda b: graph.cost(b, b.depth), reverse=True):
        _lower(graph, buffer)
        work.advance(1 / (len(bypasses) + 1))
    # Each was tried among its own layers alone, so together they may be too shallow.
    while lowered := [buffer for buffer in bypasses if buffer.depth < ample[buffer]]:
        if not (cycle := graph.blocking_cycle(graph.whole)):
            return
        for buffer in [buffer for buffer in lowered if buffer in cycle.full] or lowered:
            buffer.depth = ample[buffer]


def _ample_depth(steady: ActorGraph, buffer: Buffer, period: int) -> int:
    """A depth at which an unbounded buffer would never hold up its writer."""
    _, (into, out_of) = buffer.subgraph[UNBOUNDED]
    spacing = ceil_div(buffer.beats, _SAMPLES)
    beats = np.unique(np.append(np.arange(0, buffer.beats, spacing), buffer.beats - 1))
    arrivals, departures = (steady.read_times(c.sink, c.sink_port, beats) for c in (into, out_of))
    # As each sampled beat arrives: the last of them whose entry has come free, and in which frame.
    frames, phase = np.divmod(arrivals - 1 - departures[0], period)
    freed = beats[np.searchsorted(departures - departures[0], phase, "right") - 1]
    held = beats - (frames * buffer.beats + freed)
    # The beats up to the next sample arrive no earlier.
    return max(int(held.max()) + spacing - 1, _LEAST_DEPTH)


def _lower(graph: BufferedPartition, buffer: Buffer) -> None:
    """Bisects for a lower depth, among those that save memory and that its own layers accept."""
    failing = 0
    for _ in range(_PROBES):
        middle = (failing + buffer.depth) // 2
        # Memory comes in blocks, so a depth may as well fill those that it takes.
        depths = range(middle, buffer.depth + 1)
        dearer = graph.cost(buffer, middle) * 1.02
        filled = bisect_left(depths, dearer, key=lambda depth: graph.cost(buffer, depth))
        if middle < _LEAST_DEPTH or filled == len(depths):
            break
        probe = depths[max(filled - 1, 0)]
        if graph.blocking_cycle(buffer.critical_layers, {buffer: probe}):
            failing = probe
        else:
            buffer.depth = probe
