"""Makes FIFOs, each in its cheapest memory, and puts them into a design in place of any others."""

from collections.abc import Mapping
from typing import NamedTuple

from finnlike.dataflow.design import Design, Edge
from finnlike.dataflow.folding import Folding
from finnlike.devices import Device, Resources
from finnlike.layers.fifo import Fifo
from finnlike.plan.clock import Clock
from finnlike.plan.converters import insert_converters
from finnlike.plan.utilization import resource_weights, utilization

#: `large_style` is for FIFOs deeper than this.
_LARGE_DEPTH = 256


class StyledFifo(NamedTuple):
    """A FIFO in one memory style, which sets its latency as well as its cost."""

    layer: Fifo
    folding: Folding


class FifoFactory(NamedTuple):
    """Makes each FIFO in the style that takes the least of `capacity` and meets the clock."""

    device: Device
    capacity: Resources
    #: The style of every large FIFO, if the user has named one.
    large_style: str | None = None
    clock: Clock | None = None

    def make(self, edge: Edge, depth: int) -> StyledFifo:
        fifo = Fifo.on(edge.tensor.shape, edge.stream, depth)
        if self.large_style and depth > _LARGE_DEPTH:
            return StyledFifo(fifo, Folding(ram_style=self.large_style))
        styles = list(fifo.styles(Folding()))
        in_time = self.clock.in_time(fifo, styles) if self.clock else styles
        return min((StyledFifo(fifo, f) for f in in_time), key=self.utilization)

    def utilization(self, fifo: StyledFifo) -> float:
        cost = fifo.layer.cost(fifo.folding, self.device)
        return utilization(cost, resource_weights(self.capacity))


def clear_fifos(design: Design) -> None:
    """Leaves the folded layers and exactly the converters that they need."""
    design.remove_fifos()
    insert_converters(design)


def insert_fifos(design: Design, fifos: Mapping[Edge, StyledFifo]) -> None:
    for edge, fifo in fifos.items():
        design.insert(edge, fifo.layer).folding = fifo.folding
    design.name_layers()
