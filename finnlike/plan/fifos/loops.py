"""The FIFOs within a loop, whose steps wait for one another however deep the FIFOs are."""

from dataclasses import replace

from finnlike.dataflow.design import Design
from finnlike.devices import REFERENCE_DEVICE, Device
from finnlike.plan.fifos.buffers import UNBOUNDED, BufferedPartition
from finnlike.plan.fifos.depths import minimise_depths
from finnlike.plan.fifos.insertion import FifoFactory, clear_fifos, insert_fifos
from finnlike.timing.partition import Timing


def assured_interval(loop: Design) -> int:
    """Cycles per step that FIFOs can always give a loop. It needs its converters, and no FIFOs.

    They are those with a deep FIFO on every stream, whose latency no other FIFO exceeds. At this
    period, every critical cycle therefore passes a full buffer, as the search for depths requires.
    """
    ample = Design(loop.graph)
    ample.layers = [replace(i, inputs=[*i.inputs], outputs=[*i.outputs]) for i in loop.layers]
    slowest = FifoFactory(REFERENCE_DEVICE, REFERENCE_DEVICE.capacity, large_style="block")
    inner = (edge for edge in ample.partitions[0].edges if edge.source and edge.sink)
    insert_fifos(ample, {edge: slowest.make(edge, UNBOUNDED) for edge in inner})
    return Timing(ample.partitions[0]).interval()


def size_loop(loop: Design, period: int, device: Device | None) -> None:
    """Gives a loop its converters, and the least FIFOs for `period` or its assured interval."""
    clear_fifos(loop)
    device = device or REFERENCE_DEVICE
    factory = FifoFactory(device, device.capacity)
    graph = BufferedPartition(loop.partitions[0], max(period, assured_interval(loop)), factory)
    minimise_depths(graph)
    insert_fifos(loop, {b.edge: factory.make(b.edge, b.depth) for b in graph.buffers if b.depth})
