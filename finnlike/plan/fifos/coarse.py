"""Trims the FIFOs of a large branching partition, in a fixed number of solves of the whole.

Taking back every last beat leaves no slack, so it opens cycles across neighbouring blocks, and each
costs a solve of the whole to find. Here only deep FIFOs shrink, and only by whole memory blocks.

Each starts from a depth that is sure to be enough: the one that growing gave it or, if that is
unbounded, one that the steady state never fills.
"""

from bisect import bisect_left

import numpy as np

from finnlike.intmath import ceil_div
from finnlike.plan.fifos.buffers import UNBOUNDED, Buffer, BufferedPartition, Region
from finnlike.progress import Progress
from finnlike.timing.actors import ActorGraph

#: A FIFO that is no deeper has too little to give back.
_SHALLOW = 256
#: The most lower depths that are tried for one buffer at a time.
_PROBES = 4
#: The most times that the whole is solved.
_ROUNDS = 6
#: A buffer is tried among the layers of its cycles, and this many before and after them.
_NEIGHBOURS = 8
#: A buffer's fill is bounded from the times of this many of its beats.
_SAMPLES = 1 << 14
#: A FIFO that is any shallower has other timing than a deep one.
_LEAST_DEPTH = 3
#: A FIFO that costs this many times as much as a shallower one has taken another memory block.
_ANOTHER_BLOCK = 1.02


def trim_coarsely(graph: BufferedPartition, work: Progress) -> None:
    """Leaves no buffer unbounded, and no critical cycle. It advances `work` by one."""
    steady = graph.steady_state()
    for buffer in graph.buffers:
        if buffer.depth == UNBOUNDED:
            buffer.depth = _ample_depth(steady, buffer, graph.period)
    # With no cycle known, a buffer has no few layers among which to be tried.
    ample = {b: b.depth for b in graph.buffers if b.depth > _SHALLOW and b.critical_layers}
    dearest_first = sorted(ample, key=lambda b: graph.cost(b, b.depth), reverse=True)
    for buffer in work.over(dearest_first, worth=1):
        _lower(graph, buffer, failing=0)
    # Each was tried among a few layers alone, so together they may be too shallow.
    for _ in range(_ROUNDS):
        lowered = [buffer for buffer in ample if buffer.depth < ample[buffer]]
        if not lowered or not (cycle := graph.blocking_cycle(graph.whole)):
            return
        too_shallow = {b: b.depth for b in lowered if b in cycle.full}
        for buffer in too_shallow or lowered:
            buffer.depth = ample[buffer]
        for buffer, failing in too_shallow.items():
            buffer.critical_layers |= cycle.layers
            _lower(graph, buffer, failing)
    for buffer, depth in ample.items():
        buffer.depth = depth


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


def _lower(graph: BufferedPartition, buffer: Buffer, failing: int) -> None:
    """Bisects for a depth above `failing` that saves memory, and that the layers nearby accept."""
    region = _with_neighbours(graph, buffer.critical_layers | buffer.ends)
    for _ in range(_PROBES):
        # Memory comes in blocks, so a depth may as well fill those that it takes.
        depths = range((failing + buffer.depth) // 2 + 1, buffer.depth + 1)
        dearer = graph.cost(buffer, depths[0]) * _ANOTHER_BLOCK
        filled = bisect_left(depths, dearer, key=lambda depth: graph.cost(buffer, depth))
        if depths[0] < _LEAST_DEPTH or filled == len(depths):
            break
        probe = depths[filled - 1]
        if graph.blocking_cycle(region, {buffer: probe}):
            failing = probe
        else:
            buffer.depth = probe


def _with_neighbours(graph: BufferedPartition, layers: Region) -> Region:
    return graph.whole.intersection(range(min(layers) - _NEIGHBOURS, max(layers) + _NEIGHBOURS + 1))
