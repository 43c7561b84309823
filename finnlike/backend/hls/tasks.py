"""The C++ functions of a partition's layers. A loop's function calls those of its body."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from finnlike.backend.hls.cpp import Variable
from finnlike.backend.hls.streams import HlsStream, hls_streams
from finnlike.dataflow.design import Partition
from finnlike.dataflow.kernel import Kernel, Rom
from finnlike.layers.recurrence import Recurrence
from finnlike.layers.state import State


@dataclass(frozen=True)
class HlsTask:
    """One function of a dataflow region: a layer, or the adapter of one of the top's ports."""

    name: str
    kernel: Kernel
    #: The streams that it is called with.
    inputs: list[Variable]
    outputs: list[Variable]
    #: The node of the source model that it came from.
    origin: str = ""
    loop: HlsLoop | None = None

    @property
    def parameters(self) -> list[Variable]:
        """Its own names for those streams: x and y, numbered where there are several."""
        return [
            Variable(stream.type, side if len(streams) == 1 else f"{side}{port}")
            for side, streams in (("x", self.inputs), ("y", self.outputs))
            for port, stream in enumerate(streams)
        ]

    @property
    def roms(self) -> dict[str, str]:
        """The path of the file with each ROM's contents, by the ROM's name."""
        names = (name for name, memory in self.kernel.memories.items() if isinstance(memory, Rom))
        return {name: f"weights/{self.name}_{name}.inc" for name in names}


@dataclass(frozen=True)
class HlsLoop:
    """Each step recalls the `states`, runs the `tasks` as a dataflow region, and keeps the states.

    A dataflow region may have no cycle, so the streams to and from the states lie outside it.
    """

    states: list[HlsTask]
    tasks: list[HlsTask]
    ports: list[Variable]
    state_streams: list[HlsStream]
    inner_streams: list[HlsStream]


def layer_tasks(partition: Partition) -> tuple[list[HlsTask], dict[str, HlsStream]]:
    """A task for each layer but the FIFOs, and the hls::stream of each edge by the edge's name."""
    kernels = {i: i.layer.hls(i.folding) for i in partition.layers if not i.layer.queue_depth}
    streams, tasks = hls_streams(partition, kernels), []
    for instance, kernel in kernels.items():
        layer = instance.layer
        origin = re.sub(r"[^\w./:-]", "_", instance.origin, flags=re.ASCII)  # fit for a comment
        inputs = [streams[edge].variable for edge in instance.inputs]
        outputs = [streams[edge].variable for edge in instance.outputs]
        loop = _loop(layer.named_loop(instance.name)) if isinstance(layer, Recurrence) else None
        tasks.append(HlsTask(instance.name, kernel, inputs, outputs, origin, loop))
    return tasks, streams


def _loop(body: Partition) -> HlsLoop:
    tasks, by_edge = layer_tasks(body)
    states = {i.name: i for i in body.layers if isinstance(i.layer, State)}
    ports = [by_edge[edge.name] for edge in (*body.inputs, *body.outputs)]
    of_states = {by_edge[edge] for i in states.values() for edge in (*i.inputs, *i.outputs)}
    streams = [stream for stream in dict.fromkeys(by_edge.values()) if stream not in ports]
    return HlsLoop(
        states=[task for task in tasks if task.name in states],
        tasks=[task for task in tasks if task.name not in states],
        ports=[stream.variable for stream in ports],
        state_streams=[replace(s, depth=s.stream.beats + 1) for s in streams if s in of_states],
        inner_streams=[stream for stream in streams if stream not in of_states],
    )


def with_called(tasks: Iterable[HlsTask]) -> Iterator[HlsTask]:
    """The tasks, each after those that it calls."""
    for task in tasks:
        if task.loop:
            yield from with_called([*task.loop.states, *task.loop.tasks])
        yield task
