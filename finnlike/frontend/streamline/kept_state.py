"""Keeps the tensors of the config's `state` on the chip, from each frame to the next."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from finnlike.dataflow.instance import Instance
from finnlike.dataflow.layer import Refusal
from finnlike.errors import ConfigError
from finnlike.frontend.read.state import check_shapes
from finnlike.frontend.streamline.loops import enclosed, live_layers, pace, states_running_ahead
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.state_retiming import quantized_when_written
from finnlike.frontend.streamline.states import OpenState, open_states
from finnlike.graph.declared import kept_state, port_outputs
from finnlike.graph.graph import Graph, reachable
from finnlike.layers.rearrange import rearrangement
from finnlike.layers.recurrence import cycles_among


@contextmanager
def _as_config_error() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise ConfigError(f"state: {refusal}.") from None


class KeptState:
    """`graph` is the model to walk. `open` comes before the walk, and `closed` after it."""

    def __init__(self, tidy: Graph) -> None:
        self.graph, self.outputs, self._nexts = tidy, port_outputs(tidy), kept_state(tidy)
        self._states: list[OpenState] = []
        if self._nexts:
            check_shapes(tidy, self._nexts)
            self._given_names = list(self._nexts)
            step = replace(tidy, outputs=self.outputs)
            step, self._nexts = quantized_when_written(step, self._nexts)
            self.graph = replace(step, outputs=[*self.outputs, *self._nexts.values()])

    def open(self, scope: Scope) -> None:
        if self._nexts:
            with _as_config_error():
                self._states = open_states(scope, self._nexts, {})
            host = scope.host.graph
            host.inputs = [name for name in host.inputs if name not in self._nexts]
            host.outputs = self.outputs

    @property
    def next_values(self) -> Collection[str]:
        """The outputs of `graph` that stay on the chip."""
        return set(self._nexts.values()) - set(self.outputs)

    def closed(self, scope: Scope, refused: Collection[str]) -> list[Instance]:
        """The layers of the walk, with each cycle enclosed in one. `refused` ran on the host."""
        if not self._states:
            return scope.builder.layers
        self._check_on_chip(scope, refused)
        with _as_config_error():
            writers = [state.closed(scope, period=0) for state in self._states]
        host = scope.host.graph
        layers = live_layers([*scope.builder.layers, *writers], self.outputs, host.nodes)
        read_on_host = {name for node in host.nodes for name in node.reads}
        for state in states_running_ahead(layers, read_on_host):
            layers.append(_tick_for(state, layers, host))
        cycles = cycles_among(layers)
        _check_parameters(layers, cycles)
        for cycle in cycles:
            layers = [instance for instance in layers if instance not in cycle]
            wanted = read_on_host.union(*(instance.inputs for instance in layers))
            outputs = [name for instance in cycle for name in instance.outputs if name in wanted]
            layers.append(enclosed(cycle, outputs, 1, host.fresh))
        return layers

    def _check_on_chip(self, scope: Scope, refused: Collection[str]) -> None:
        def sources(name: str) -> list[str]:
            return [self._nexts[name]] if name in self._nexts else _reads(scope, name)

        on_host = [node for node in scope.host.graph.nodes if node.name in refused]
        for given_name, name in zip(self._given_names, self._nexts, strict=True):
            earlier = set(reachable([name], sources))
            for node in (node for node in on_host if not earlier.isdisjoint(node.outputs)):
                if name in reachable(node.reads, sources):
                    raise ConfigError(
                        f"state: '{given_name}' cannot stay on the chip, since it passes through "
                        f"{node}, which runs on the host: {node.reason}. Change that node, or "
                        "leave the state to the host by removing it from the key."
                    )


def _reads(scope: Scope, name: str) -> list[str]:
    return scope.producers[name].reads if name in scope.producers else []


def _tick_for(state: Instance, layers: list[Instance], host: Graph) -> Instance:
    """Paces a State by the first element of the first port. Gives the layer that picks that."""
    read = {x: tensor for i in layers for x, tensor in zip(i.inputs, i.layer.inputs, strict=True)}
    ports = (node.outputs[0] for node in host.nodes if node.op_type == "ToStream")
    if (port := next(filter(read.__contains__, ports), None)) is None:
        raise ConfigError("state: no input reaches the hardware, so nothing would start a frame.")
    tick = host.fresh(f"{port}_tick")
    pace(state, tick, read[port].dtype)
    first_element = rearrangement((1,), read[port], np.zeros(1, np.int64))
    return Instance("", first_element, [port], [tick], origin=state.origin)


def _check_parameters(layers: list[Instance], cycles: list[list[Instance]]) -> None:
    for instance in layers:
        if instance.feeds:
            raise ConfigError(
                f"state: node '{instance.origin}' takes its parameters from an input, and writing "
                "them would clear the state. Store them in the model."
            )
    for instance in (instance for cycle in cycles for instance in cycle):
        if any(parameter.writable for parameter in instance.parameters):
            raise ConfigError(
                f"state: node '{instance.origin}' is part of a loop, whose parameters are all in "
                "the bitstream. Leave runtime_writeable_weights off for it."
            )
