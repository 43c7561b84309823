"""Encloses layers that feed one another, through State layers, in one layer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from finnlike.dataflow.design import Design
from finnlike.dataflow.instance import Instance
from finnlike.frontend.partition import CreatePartitions
from finnlike.graph.graph import Graph, Node, reachable
from finnlike.graph.types import IntType
from finnlike.layers.concat import Concat
from finnlike.layers.fork import Fork
from finnlike.layers.recurrence import Recurrence
from finnlike.layers.state import State


def live_layers(
    layers: Sequence[Instance], wanted: Iterable[str], host: Sequence[Node] = ()
) -> list[Instance]:
    """Copies of the layers that these tensors depend on, in this step or an earlier one."""
    operands = {name: node.reads for node in host for name in node.outputs}
    operands |= {name: [*i.inputs, *i.feeds.values()] for i in layers for name in i.outputs}
    live = set(reachable(wanted, lambda name: operands.get(name, [])))
    kept = (instance for instance in layers if not live.isdisjoint(instance.outputs))
    return [replace(i, inputs=[*i.inputs], outputs=[*i.outputs]) for i in kept]


def states_running_ahead(layers: Sequence[Instance], outputs: Iterable[str]) -> list[Instance]:
    """The State layers from which an output could begin before any input of its step has come."""
    ahead = {i.outputs[0]: {i} for i in layers if isinstance(i.layer, State)}
    for instance in layers:
        needed = instance.inputs[:1] if isinstance(instance.layer, Concat) else instance.inputs
        if not isinstance(instance.layer, State) and all(name in ahead for name in needed):
            ahead |= dict.fromkeys(instance.outputs, set().union(*(ahead[x] for x in needed)))
    found = set().union(*(ahead.get(name, ()) for name in outputs))
    return [instance for instance in layers if instance in found]


def pace(state: Instance, tick: str, dtype: IntType) -> None:
    """Makes a State layer wait, in each step, for the one element of the stream `tick`."""
    assert isinstance(state.layer, State)
    state.layer, state.inputs = replace(state.layer, tick_type=dtype), [*state.inputs, tick]


def enclosed(
    layers: Sequence[Instance], outputs: Sequence[str], steps: int, fresh: Callable[[str], str]
) -> Instance:
    """One layer that runs these for so many steps. It reads what none of them writes."""
    layers, written = list(layers), {name for instance in layers for name in instance.outputs}
    inputs = list(dict.fromkeys(x for i in layers for x in i.inputs if x not in written))
    # In a saved step, a state is an input, and no input can be an output too.
    for state in [i for i in layers if isinstance(i.layer, State) and i.outputs[0] in outputs]:
        (name,), (tensor,) = state.outputs, state.layer.outputs
        state.outputs = [fresh(f"{name}_kept")]
        for reader in layers:
            reader.inputs = [state.outputs[0] if x == name else x for x in reader.inputs]
        layers.append(Instance("", Fork(tensor.shape, tensor.dtype, 1), [*state.outputs], [name]))
    loop = Design(Graph(inputs=inputs, outputs=list(outputs)))
    loop.layers = layers
    loop.name_layers()
    # A stream that leaves is a port only once it has no other reader, so the forks come now.
    layer = Recurrence.of(loop, steps).rewritten(CreatePartitions().rewrite)
    origin = next(i.origin for i in layers if isinstance(i.layer, State))
    return Instance("", layer, inputs, list(outputs), origin=origin)
