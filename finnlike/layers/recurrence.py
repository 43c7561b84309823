"""A loop of layers, as one layer. The graph around it thus has no cycle."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import onnx

from finnlike.dataflow.composite import joint_schedule
from finnlike.dataflow.design import Design, Partition
from finnlike.dataflow.folding import Folding, Pins
from finnlike.dataflow.instance import Instance
from finnlike.dataflow.kernel import Kernel
from finnlike.dataflow.layer import Layer
from finnlike.dataflow.module import Module
from finnlike.dataflow.parameters import LayerParameter
from finnlike.dataflow.schedule import Schedule
from finnlike.dataflow.stream import Ports, Stream
from finnlike.devices import Device, Family, Resources
from finnlike.devices.delay import Paths
from finnlike.graph.graph import Graph, Info, reachable
from finnlike.graph.types import Array, Tensor
from finnlike.hls.library import library_kernel
from finnlike.layers.state import State


@dataclass(frozen=True, eq=False)
class Recurrence(Layer):
    """Runs `body` so many `steps` in each frame. One step is a frame of the body's layers.

    The body is saved as the body of an ONNX Scan is: its first outputs, one from each of its State
    layers, are its first inputs in the next step. Its other inputs and outputs are this layer's.
    The planner folds the body, and puts converters and FIFOs into it, so this layer has no knobs.
    """

    body: onnx.GraphProto
    steps: int = 1
    #: Whether the body has its converters, and the FIFOs without which it may deadlock.
    is_sized: bool = False

    knobs = ()

    @classmethod
    def of(cls, loop: Design, steps: int, is_sized: bool = False) -> Recurrence:
        """`loop` has cycles, each through a State. Its graph gives the order of its ports."""
        graph, (partition,) = loop.graph, loop.partitions
        states = [i for i in loop.layers if isinstance(i.layer, State)]
        cut = {i: replace(i, outputs=[f"{i.outputs[0]}.next"]) for i in states}
        inputs = [*(i.outputs[0] for i in states), *graph.inputs]
        outputs = [*(i.outputs[0] for i in cut.values()), *graph.outputs]
        info = {
            edge.name: Info((1, *edge.tensor.shape), np.dtype(np.int64)) for edge in partition.edges
        }
        step = Design(Graph(inputs=inputs, outputs=outputs, info=info))
        step.layers = [cut.get(instance, instance) for instance in loop.layers]
        return cls(step.to_model().graph, steps, is_sized)

    def rewritten(self, rewrite: Callable[[Graph], Graph]) -> Recurrence:
        """The layer after a pass over one step, which is a graph like any other."""
        return replace(self, body=rewrite(self._step_graph()).to_model().graph)

    def _step_graph(self) -> Graph:
        return Graph.from_model(onnx.ModelProto(graph=self.body))

    def opened(self) -> Design:
        """The body with its cycles closed, as `of` takes it. It is made anew, to be edited."""
        loop = Design(self._step_graph())
        graph = loop.graph
        states = {i.outputs[0]: i for i in loop.layers if isinstance(i.layer, State)}
        for current, following in zip(graph.inputs, graph.outputs[: len(states)], strict=False):
            states[following].outputs = [current]
        graph.inputs, graph.outputs = graph.inputs[len(states) :], graph.outputs[len(states) :]
        return loop

    @cached_property
    def loop(self) -> Partition:
        """The body's layers and streams. Only the streams from a State run against their order."""
        return self.opened().partitions[0]

    def named_loop(self, name: str) -> Partition:
        """`loop`, with this layer's `name` before that of each of its layers."""
        ports = (*self.loop.inputs, *self.loop.outputs)
        layers = [replace(i, name=f"{name}_{i.name}") for i in self.loop.layers]
        return Partition(layers, {edge.name: rank for rank, edge in enumerate(ports)})

    @cached_property
    def _states(self) -> dict[Instance, State]:
        return {i: i.layer for i in self.loop.layers if isinstance(i.layer, State)}

    # What it computes

    def _of_all_steps(self, tensor: Tensor) -> Tensor:
        return tensor if self.steps == 1 else Tensor((self.steps, *tensor.shape), tensor.dtype)

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(self._of_all_steps(edge.tensor) for edge in self.loop.inputs)

    @cached_property
    def outputs(self) -> tuple[Tensor, ...]:
        return tuple(self._of_all_steps(edge.tensor) for edge in self.loop.outputs)

    @cached_property
    def keeps_state(self) -> bool:  # type: ignore[override]
        return any(state.period == 0 for state in self._states.values())

    @cached_property
    def macs(self) -> int:
        return self.steps * sum(instance.layer.macs for instance in self.loop.layers)

    def execute(self, *inputs: Array) -> tuple[Array, ...]:
        names = [edge.name for edge in self.loop.outputs]
        streams, shapes = self._run(inputs, names), (y.shape for y in self.outputs)
        return tuple(streams[n].reshape(-1, *shape) for n, shape in zip(names, shapes, strict=True))

    def trace(self, *inputs: Array) -> dict[str, Array]:
        """Every stream in the body, and in the loops within it, as [frame, element]."""
        streams = self._run(inputs, [edge.name for edge in self.loop.edges])
        for instance in self.loop.layers:
            if isinstance(instance.layer, Recurrence):
                streams = instance.layer.trace(*map(streams.__getitem__, instance.inputs)) | streams
        frames = inputs[0].size // self.inputs[0].size
        return {name: values.reshape(frames, -1) for name, values in streams.items()}

    def _run(self, inputs: Sequence[Array], kept: Collection[str]) -> dict[str, Array]:
        """These streams, as [sequence, step, ...]. Sequences are computed side by side."""
        sequences = 1 if self.keeps_state else inputs[0].size // self.inputs[0].size
        given = {
            edge.name: x.reshape(sequences, -1, edge.tensor.size)
            for edge, x in zip(self.loop.inputs, inputs, strict=True)
        }
        states = {
            i.outputs[0]: np.broadcast_to(state.initial, (sequences, *state.shape))
            for i, state in self._states.items()
        }
        history: dict[str, list[Array]] = {name: [] for name in kept}
        for step in range(given[self.loop.inputs[0].name].shape[1]):
            streams = states | {name: x[:, step] for name, x in given.items()}
            for instance in self.loop.layers:
                if instance not in self._states:
                    results = instance.execute([streams[name] for name in instance.inputs])
                    streams.update(zip(instance.outputs, results, strict=True))
            states = {i.outputs[0]: streams[i.inputs[0]] for i in self._states}
            for name, steps in history.items():
                steps.append(streams[name].reshape(sequences, -1))
        return {name: np.stack(steps, axis=1, dtype=np.int64) for name, steps in history.items()}

    # The hardware

    def foldings(self, pins: Pins) -> Iterable[Folding]:
        return [Folding()]

    def streams(self, f: Folding) -> Ports:
        def of_all_steps(step: Stream) -> Stream:
            size = self.steps * step.size
            is_dense = step.dense and step.size % step.lanes == 0
            return step._replace(size=size, span=size if is_dense else step.span)

        sides = self.loop.inputs, self.loop.outputs
        return Ports(*(tuple(of_all_steps(edge.stream) for edge in side) for side in sides))

    @cached_property
    def _step_schedule(self) -> Schedule:
        return joint_schedule(self.loop)

    def schedule(self, f: Folding) -> Schedule:
        return self._step_schedule.repeat(self.steps)

    def cycles(self, f: Folding) -> int:
        return self.steps * max(i.layer.cycles(i.folding) for i in self.loop.layers)

    def cost(self, f: Folding, device: Device) -> Resources:
        return sum((i.layer.cost(i.folding, device) for i in self.loop.layers), Resources())

    def paths(self, f: Folding, family: Family) -> Paths:
        return {
            f"{path} of {instance.name}": logic
            for instance in self.loop.layers
            for path, logic in instance.layer.paths(instance.folding, family).items()
        }

    def mac_lanes(self, f: Folding) -> int:
        return sum(i.layer.mac_lanes(i.folding) for i in self.loop.layers)

    def buffer_bits(self, f: Folding) -> int:
        return sum(
            i.layer.buffer_bits(i.folding) + i.layer.queue_depth * i.streams.inputs[0].bits
            for i in self.loop.layers
        )

    def declared_parameters(self, f: Folding) -> list[LayerParameter]:
        return [
            LayerParameter(f"{i.name}.{p.name}", p.count, p.bits, p.kind)
            for i in self.loop.layers
            for p in i.parameters
        ]

    def counts(self) -> dict[str, int]:
        total: dict[str, int] = {}
        for instance in self.loop.layers:
            for key, count in instance.layer.counts().items():
                times = self.steps if key.startswith("op_") else 1
                total[key] = total.get(key, 0) + times * count
        return total

    def rtl(self, f: Folding) -> Module:
        """It has no module. The stitcher puts the layers of `named_loop` in its place."""
        return Module("", {})

    def hls(self, f: Folding) -> Kernel:
        """The HLS writer makes the function. It ends each step before it begins the next, so the
        streams before it hold what the RTL's layers could take in ahead: at most a frame.
        """
        waits = self._step_schedule.waits
        processes = self._step_schedule.machines
        steps_ahead = 1 + sum(int(wait.then[-1]) // processes[wait.target] for wait in waits)
        lookahead = tuple(min(steps_ahead, self.steps) * x.stream.beats for x in self.loop.inputs)
        return library_kernel("state", {"SEQUENCE": self.steps}, lookahead=lookahead)


def with_bodies(layers: Iterable[Instance]) -> Iterator[Instance]:
    """The layers, and after each loop the layers within it, under the names of `named_loop`."""
    for instance in layers:
        yield instance
        if isinstance(instance.layer, Recurrence):
            yield from with_bodies(instance.layer.named_loop(instance.name).layers)


def rewrite_bodies(design: Design, rewrite: Callable[[Graph], Graph]) -> None:
    """Runs a pass on the body of each of the design's loops."""
    for instance in design.layers:
        if isinstance(instance.layer, Recurrence):
            instance.layer = instance.layer.rewritten(rewrite)


def cycles_among(layers: Sequence[Instance]) -> list[list[Instance]]:
    """The groups of layers that each depend on all the others: strongly connected components."""
    writers = {name: instance for instance in layers for name in instance.outputs}

    def sources(instance: Instance) -> list[Instance]:
        return [writers[name] for name in instance.inputs if name in writers]

    def readers(writer: Instance) -> list[Instance]:
        return [instance for instance in layers if writer in sources(instance)]

    groups: list[list[Instance]] = []
    for state in (instance for instance in layers if isinstance(instance.layer, State)):
        before, after = (set(reachable(step(state), step)) for step in (sources, readers))
        if state in before and not any(state in group for group in groups):
            groups.append([instance for instance in layers if instance in before & after])
    return groups
