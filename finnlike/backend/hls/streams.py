"""The streams between the C++ tasks, and how deep they must be.

A C++ layer takes the steps of its RTL in the same order, but blocks on each read and write. So a
stream gets all the room that the RTL has between two layers' steps: the writer's output queue, the
FIFOs, and what the reader takes in ahead. Whatever step the RTL can take, the C++ then can too,
and a design whose RTL does not deadlock does not in C++, however the compiler pipelines it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from finnlike.backend.hls.cpp import Variable, beat_type
from finnlike.backend.rtl.manifest import stream_name
from finnlike.dataflow.design import End, Partition
from finnlike.dataflow.instance import Instance
from finnlike.dataflow.kernel import Kernel
from finnlike.dataflow.stream import Stream

#: A shallower hls::stream cannot move a beat on every cycle.
_MIN_DEPTH = 2


@dataclass(frozen=True)
class HlsStream:
    """One hls::stream, which stands for an edge and for any FIFOs that follow it."""

    name: str
    stream: Stream
    depth: int
    #: Where a FIFO was put in memory blocks, their kind. Else the compiler chooses.
    style: str | None

    @property
    def variable(self) -> Variable:
        return Variable(f"hls::stream<{beat_type(self.stream)}>", self.name)


def hls_streams(partition: Partition, kernels: Mapping[Instance, Kernel]) -> dict[str, HlsStream]:
    """The hls::stream of each edge, by the edge's name. `kernels` has every layer but the FIFOs."""
    edges = {edge.name: edge for edge in partition.edges}
    entering = {edge.name: f"s_axis_{port}_beats" for port, edge in enumerate(partition.inputs)}
    streams: dict[str, HlsStream] = {}
    for first in partition.edges:
        if first.source and first.source.instance not in kernels:
            continue  # it leaves a FIFO, so it is part of an earlier chain
        chain, style = [first], None
        depth = _output_depth(first.source) if first.source else 0
        while (sink := chain[-1].sink) and sink.instance.layer.queue_depth:
            depth += sink.instance.layer.queue_depth
            if sink.instance.folding.ram_style != "distributed":
                style = sink.instance.folding.ram_style
            chain.append(edges[sink.instance.outputs[0]])
        depth += kernels[sink.instance].lookahead_at(sink.port) if sink else 0
        name = entering.get(first.name) or stream_name(first)
        hls_stream = HlsStream(name, first.stream, max(depth, _MIN_DEPTH), style)
        streams |= {edge.name: hls_stream for edge in chain}
    return streams


def _output_depth(end: End) -> int:
    """The most beats that the RTL can have made for this port before the first is taken."""
    schedule = end.instance.layer.schedule(end.instance.folding)
    write = schedule.writes[end.port]
    frames, step = np.divmod(write.reuse, schedule.machines[write.machine])
    # For each beat: how many have been made by the step that needs its room in the queue again.
    made = frames * len(write.steps) + np.searchsorted(write.steps, step)
    return int((made - np.arange(len(made))).max())
