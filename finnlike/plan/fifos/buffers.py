"""A partition with a buffer of variable depth on each inner stream, and its critical cycles.

The depth search asks one question of it: do these layers hold the period at these depths? Leaving
layers out only removes constraints, so a critical cycle among some is one of the whole partition.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from finnlike.dataflow.design import Edge, Partition
from finnlike.dataflow.steps import Steps
from finnlike.plan.fifos.insertion import FifoFactory
from finnlike.timing.actors import Actor, ActorGraph, Connection

#: Some of a partition's layers, by their positions in it.
Region = frozenset[int]
#: A depth that no stream fills.
UNBOUNDED = 1 << 30
#: The solver's work on a stream follows its beats up to about here. Beyond, it jumps over repeats.
_SIMULATED_BEATS = 1 << 13
#: A region is dear to solve if it has more than this many such streams' worth.
_DEAR_STREAMS = 40


@dataclass(eq=False)
class Buffer:
    """The place for a FIFO between the layers at positions `source` and `sink`."""

    edge: Edge
    source: int
    sink: int
    #: In beats; 0 for no FIFO.
    depth: int = 0
    min_depth: int = 0
    #: The layers of all the critical cycles that it has been found on.
    critical_layers: Region = frozenset()
    #: The layers of the last critical cycle that kept it from being shallower.
    binding_layers: Region = frozenset()
    #: Its part of the actor graph, for each depth that has been tried.
    subgraph: dict[int, tuple[list[Actor], list[Connection]]] = field(default_factory=dict)

    @cached_property
    def beats(self) -> int:
        return self.edge.stream.beats

    @cached_property
    def ends(self) -> Region:
        return frozenset((self.source, self.sink))

    def traffic(self) -> tuple[int, int, int]:
        """A sort key. A light stream, with few bits per frame, is cheap to hold back a while."""
        stream = self.edge.stream
        return stream.beats * stream.bits, stream.bits, self.source


Depths = Mapping[Buffer, int]


class BlockingCycle(NamedTuple):
    """A critical cycle, as the layers that it passes and the buffers that are full along it."""

    layers: Region
    full: list[Buffer]


class BufferedPartition:
    """Remembers each answer, since the search asks about the same regions again and again."""

    def __init__(self, partition: Partition, period: int, factory: FifoFactory) -> None:
        self.period, self.factory = period, factory
        self.actors = [Actor(i.layer.schedule(i.folding), i.name) for i in partition.layers]
        self.whole = frozenset(range(len(self.actors)))
        self.has_joins = any(len(instance.inputs) > 1 for instance in partition.layers)
        self.buffers: list[Buffer] = []
        #: For each layer: the buffers that it writes, and its streams out of the partition.
        self.buffers_from: list[list[Buffer]] = [[] for _ in self.actors]
        self._outputs_from: list[list[Connection]] = [[] for _ in self.actors]
        position = {instance: number for number, instance in enumerate(partition.layers)}
        for edge in partition.edges:
            if edge.source and edge.sink:
                buffer = Buffer(edge, position[edge.source.instance], position[edge.sink.instance])
                self.buffers.append(buffer)
                self.buffers_from[buffer.source].append(buffer)
            elif edge.source:
                source, sink = position[edge.source.instance], Actor.sink(edge.stream.beats)
                output = Connection(self.actors[source], edge.source.port, sink, 0)
                self._outputs_from[source].append(output)
        self._answers: dict[tuple[Region, tuple[int, ...]], BlockingCycle | None] = {}
        self._last_whole: tuple[Depths, ActorGraph] | None = None

    def cost(self, buffer: Buffer, depth: int) -> float:
        return self.factory.utilization(self.factory.make(buffer.edge, depth)) if depth else 0

    def buffers_in(self, region: Region) -> list[Buffer]:
        return [b for layer in sorted(region) for b in self.buffers_from[layer] if b.sink in region]

    def is_dear(self, region: Region) -> bool:
        """Whether a region takes too long to solve for every beat of a depth to be tried."""
        beats = sum(min(buffer.beats, _SIMULATED_BEATS) for buffer in self.buffers_in(region))
        return beats > _DEAR_STREAMS * _SIMULATED_BEATS

    def waits_its_turn(self, buffer: Buffer) -> bool:
        """Whether its reader takes all of a frame from one input before it starts on another."""
        assert buffer.edge.sink
        reader = buffer.edge.sink.instance
        reads = reader.layer.schedule(reader.folding).reads if len(reader.inputs) > 1 else ()
        spans = [(read.machine, Steps.of(read.steps)) for read in reads]
        pairs = pairwise(spans)
        return any(m == n and a.last < b.first for (m, a), (n, b) in pairs)

    def blocking_cycle(self, region: Region, changes: Depths | None = None) -> BlockingCycle | None:
        """What keeps a region from the period, were the buffers in `changes` to be that deep."""
        depths = {b: (changes or {}).get(b, b.depth) for b in self.buffers_in(region)}
        question = region, tuple(depths.values())
        if question not in self._answers:
            self._answers[question] = self._solve(region, depths)
        return self._answers[question]

    def steady_state(self) -> ActorGraph:
        """The whole, solved. It must have no critical cycle."""
        depths = {buffer: buffer.depth for buffer in self.buffers_in(self.whole)}
        if self._last_whole is None or self._last_whole[0] != depths:
            self._solve(self.whole, depths)
        assert self._last_whole and self._last_whole[0] == depths
        return self._last_whole[1]

    def _solve(self, region: Region, depths: Depths) -> BlockingCycle | None:
        actors, outputs = [], []
        buffer_of: dict[Connection, Buffer] = {}
        for layer in sorted(region):
            actors += [self.actors[layer], *(output.sink for output in self._outputs_from[layer])]
            outputs += self._outputs_from[layer]
            for buffer in self.buffers_from[layer]:
                if buffer in depths:
                    fifos, connections = self._subgraph(buffer, depths[buffer])
                    actors += fifos
                    buffer_of |= dict.fromkeys(connections, buffer)
        graph = ActorGraph(actors, [*buffer_of, *outputs])
        if (critical := graph.critical_cycle(self.period)) is None:
            if region == self.whole:
                self._last_whole = depths, graph
            return None
        full, empty = (
            [buffer_of[connection] for connection in connections if connection in buffer_of]
            for connections in graph.full_and_empty(critical)
        )
        layers = frozenset(layer for buffer in (*full, *empty) for layer in buffer.ends)
        return BlockingCycle(layers, list(dict.fromkeys(full)))

    def _subgraph(self, buffer: Buffer, depth: int) -> tuple[list[Actor], list[Connection]]:
        """The FIFO's actor, if there is a FIFO, and the connections that make up the stream."""
        if depth not in buffer.subgraph:
            assert buffer.edge.source and buffer.edge.sink
            source = self.actors[buffer.source], buffer.edge.source.port
            sink = self.actors[buffer.sink], buffer.edge.sink.port
            if depth:
                fifo = self.factory.make(buffer.edge, depth)
                actor = Actor(fifo.layer.schedule(fifo.folding))
                into, out_of = Connection(*source, actor, 0), Connection(actor, 0, *sink)
                buffer.subgraph[depth] = [actor], [into, out_of]
            else:
                buffer.subgraph[depth] = [], [Connection(*source, *sink)]
        return buffer.subgraph[depth]
