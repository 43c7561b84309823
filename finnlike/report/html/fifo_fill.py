"""How full each FIFO gets at full rate, from the layers' schedules."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from finnlike.dataflow.design import Partition
from finnlike.errors import DeadlockError
from finnlike.graph.types import Array
from finnlike.timing.partition import Timing

#: Solving the times of a larger partition takes seconds, which the page is not worth.
_MOST_LAYERS = 150
#: Of a longer frame, about this many beats are looked at.
_MOST_BEATS = 3 << 9
_GOLDEN_RATIO = (5**0.5 - 1) / 2

#: From the numbers of beats within a frame, to the cycles on which they are taken.
BeatTimes: TypeAlias = Callable[[Array], Array]


class FifoFacts(NamedTuple):
    between: str
    #: The most beats that it was seen to hold at once. None in a design that is large or deadlocks.
    fill: int | None
    #: Whether it never holds more.
    is_peak: bool


def fifo_facts(partition: Partition, cycles: int) -> Iterator[tuple[str, FifoFacts]]:
    """Each FIFO's name and facts, in a design that takes `cycles` a frame."""
    fifos = [i for i in partition.layers if i.layer.queue_depth]
    if not fifos:
        return
    edges, timing, period = {edge.name: edge for edge in partition.edges}, None, 0
    if len(partition.layers) <= _MOST_LAYERS:
        with suppress(DeadlockError):
            period = (timing := Timing(partition)).interval(at_least=cycles)
    for instance in fifos:
        into, out = edges[instance.inputs[0]], edges[instance.outputs[0]]
        source = into.source.instance.name if into.source else "input"
        sink = out.sink.instance.name if out.sink else "output"
        beats, depth = into.stream.beats, instance.layer.queue_depth
        fill = None
        if timing and period:
            times = partial(timing.beat_times, into), partial(timing.beat_times, out)
            fill = peak_fill(*times, beats, period, depth)
        is_peak = beats <= _MOST_BEATS or fill == depth
        yield instance.name, FifoFacts(f"{source} → {sink}", fill, is_peak)


def peak_fill(
    arrivals: BeatTimes, departures: BeatTimes, beats: int, period: int, depth: int
) -> int:
    """The most beats held as a sampled beat arrives, when these times repeat every `period`.

    It holds n or more, just after a beat arrives, if the one n - 1 before that has not yet left.
    """
    sample = _sample(beats)
    arrived = arrivals(sample)
    fill, too_many, tried = 0, depth + 1, depth  # most FIFOs fill up, so that is tried first
    while too_many - fill > 1:
        frames, earlier = np.divmod(sample - (tried - 1), beats)
        holds = departures(earlier) + frames * period > arrived
        if holds.any():
            fill, sample, arrived = tried, sample[holds], arrived[holds]
        else:
            too_many = tried
        tried = (fill + too_many) // 2
    return fill


def _sample(beats: int) -> Array:
    """All of a short frame. Else its two ends, and beats at every phase of its rows."""
    if beats <= _MOST_BEATS:
        return np.arange(beats)
    each = np.arange(_MOST_BEATS // 3)
    scattered = (each * _GOLDEN_RATIO % 1 * beats).astype(np.int64)
    return np.unique([each, scattered, beats - 1 - each])
