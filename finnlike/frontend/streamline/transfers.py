"""Finds the layers whose work the host would do for less than it costs to have them in hardware."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from finnlike.dataflow.design import Design
from finnlike.dataflow.instance import Instance
from finnlike.frontend.mac_count import node_macs
from finnlike.frontend.streamline.branches import NARROW_BITS, stores_a_branch
from finnlike.graph.declared import hardware_outputs
from finnlike.graph.graph import Graph, Node, reachable
from finnlike.layers.concat import Concat

NOT_WORTH_TRANSFER = "it lies between host nodes, with too little work to be worth the transfer"
_JOINS_FOR_THE_HOST = (
    "it joins tensors that only the host needs, or follows such a join; hardware would have to "
    "store one while it sends the other"
)
#: The most of a model's multiply-accumulates that go to the host to save a further partition.
_NEGLIGIBLE_SHARE = 0.01


def better_on_host(
    source: Graph, design: Design, worth_transfer: Collection[str], refused: Collection[str]
) -> dict[str, str]:
    """The names of source nodes that have layers and should not, each with the reason.

    `worth_transfer` names the nodes whose layers count as real work, and `refused` those that no
    rule took. There are none if no layer has real work: those layers are then all that
    there is to build.
    """
    asked_for = {i for i in design.layers if i.origin in worth_transfer}
    working = asked_for | {i for i in design.layers if i.layer.macs}
    if not working:
        return {}
    flow, idle = _Flow(design), set[Instance]()
    # A later partition must multiply more than the host has to move for it.
    macs = {node.name: node_macs(node, source) for node in source.nodes}
    negligible = _NEGLIGIBLE_SHARE * sum(macs.values())
    for island in flow.islands(flow.after_round_trip()):
        moved = flow.elements_entering(island) + flow.elements_leaving(island)
        work = sum(macs[name] for name in {i.origin for i in island})
        if asked_for.isdisjoint(island) and work <= min(moved, negligible):
            idle |= island
    for island in flow.islands(set(design.layers) - idle):
        if working.isdisjoint(island):
            idle |= island
    reasons = {i.origin: NOT_WORTH_TRANSFER for i in idle}

    required = _ahead_of_hardware_outputs(source)
    for join in (i for i in design.layers if i.origin not in required):
        if isinstance(join.layer, Concat) and stores_a_branch(join.layer.a_size, join.layer.b_size):
            tail = flow.streams_from(join) - idle
            saves_no_traffic = flow.elements_leaving(tail) >= join.layer.outputs[0].size
            is_wide = all(i.layer.outputs[0].dtype.bits > NARROW_BITS for i in tail)
            host_goes_on = any(node.name in refused for node in flow.host_nodes_after(tail))
            is_wasted = saves_no_traffic and (is_wide or host_goes_on)
            if is_wasted and working.isdisjoint(tail):
                reasons |= {i.origin: _JOINS_FOR_THE_HOST for i in tail}
    return reasons


def _ahead_of_hardware_outputs(source: Graph) -> set[str]:
    """The names of the nodes that the config's `hardware_outputs` depend on."""
    producers = source.producers()
    ends = hardware_outputs(source)
    tensors = reachable(ends, lambda name: producers[name].reads if name in producers else [])
    return {producers[name].name for name in tensors if name in producers}


class _Flow:
    """Who reads whom, among the layers and the host nodes of a design."""

    def __init__(self, design: Design) -> None:
        self._layers = design.layers
        self._writers = {stream: i for i in design.layers for stream in i.outputs}
        self._readers = defaultdict[str, list[Instance | Node]](list)
        readers: list[Instance | Node] = [*design.layers, *design.graph.nodes]
        for reader in readers:
            for name in reader.inputs if isinstance(reader, Instance) else reader.reads:
                self._readers[name].append(reader)

    def _next(self, writer: Instance | Node) -> list[Instance | Node]:
        return [reader for name in writer.outputs for reader in self._readers[name]]

    def _next_on_host(self, layers: Collection[Instance]) -> list[Instance | Node]:
        return [x for i in layers for x in self._next(i) if isinstance(x, Node)]

    def after_round_trip(self) -> set[Instance]:
        """The layers that depend on what the host has had from hardware."""
        reached = reachable(self._next_on_host(self._layers), self._next)
        return {x for x in reached if isinstance(x, Instance)}

    def streams_from(self, first: Instance) -> set[Instance]:
        """The layer, and those that its results stream through."""
        return set(
            reachable([first], lambda i: [x for x in self._next(i) if isinstance(x, Instance)])
        )

    def host_nodes_after(self, layers: Collection[Instance]) -> list[Node]:
        return [x for x in reachable(self._next_on_host(layers), self._next) if isinstance(x, Node)]

    def islands(self, layers: set[Instance]) -> Iterator[set[Instance]]:
        """The layers in groups that no stream joins."""

        def neighbours(instance: Instance) -> list[Instance]:
            streams = (*instance.inputs, *instance.outputs)
            ends = (x for name in streams for x in (self._writers.get(name), *self._readers[name]))
            return [x for x in ends if isinstance(x, Instance) and x in layers]

        remaining = set(layers)
        while remaining:
            island = set(reachable([remaining.pop()], neighbours))
            remaining -= island
            yield island

    def elements_entering(self, layers: set[Instance]) -> int:
        ports = (port for i in layers for port in zip(i.inputs, i.layer.inputs, strict=True))
        sizes = {name: x.size for name, x in ports if self._writers.get(name) not in layers}
        return sum(sizes.values())

    def elements_leaving(self, layers: set[Instance]) -> int:
        ports = (port for i in layers for port in zip(i.outputs, i.layer.outputs, strict=True))
        return sum(y.size for name, y in ports if not layers.issuperset(self._readers[name]))
