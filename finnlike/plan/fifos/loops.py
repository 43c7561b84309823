"""The FIFOs within a loop, whose steps wait for one another however deep the FIFOs are.

A critical cycle may there pass no full buffer, and each FIFO lengthens the cycles through it. So
the search differs from that of depths.py: it starts with none, and can find a period out of reach.
"""

from bisect import bisect_left

from finnlike.dataflow.design import Design
from finnlike.devices import REFERENCE_DEVICE, Device
from finnlike.errors import DeadlockError
from finnlike.plan.estimate import layer_cycles
from finnlike.plan.fifos.buffers import UNBOUNDED, Buffer, BufferedPartition
from finnlike.plan.fifos.insertion import FifoFactory, clear_fifos, insert_fifos
from finnlike.plan.fifos.ready_paths import cut_ready_paths

#: A FIFO of one beat would lengthen the paths of `ready`.
_LEAST_DEPTH = 2


def holds_period(loop: Design, period: int, device: Device | None) -> bool:
    """Whether FIFOs are found with which a step takes no longer. The loop has none yet."""
    return _grown(loop, period, device) is not None


def size_loop(loop: Design, period: int, device: Device | None) -> None:
    """Gives a loop its converters, and the least FIFOs for `period`, or the nearest in reach."""
    clear_fifos(loop)
    graph = _grown(loop, period, device) or _fastest(loop, period, device)
    for buffer in sorted(graph.buffers, key=Buffer.traffic, reverse=True):
        if buffer.depth == UNBOUNDED:
            buffer.depth = _least_depth(graph, buffer)
    fifos = {b.edge: graph.factory.make(b.edge, b.depth) for b in graph.buffers if b.depth}
    insert_fifos(loop, fifos)


def _grown(loop: Design, period: int, device: Device | None) -> BufferedPartition | None:
    """The loop with no critical cycle, after making the lightest full buffer of each unbounded."""
    if period < max(map(layer_cycles, loop.layers)):
        return None
    device = device or REFERENCE_DEVICE
    graph = BufferedPartition(loop.partitions[0], period, FifoFactory(device, device.capacity))
    cut_ready_paths(graph)
    while cycle := graph.blocking_cycle(graph.whole):
        if not (bounded := [buffer for buffer in cycle.full if buffer.depth < UNBOUNDED]):
            return None
        min(bounded, key=Buffer.traffic).depth = UNBOUNDED
    return graph


def _fastest(loop: Design, failing: int, device: Device | None) -> BufferedPartition:
    """`_grown` at the least period above `failing`, by doubling and then bisection."""
    passing = max(2 * failing, 1)
    while (graph := _grown(loop, passing, device)) is None:
        if passing > UNBOUNDED:
            raise DeadlockError("The layers of a loop wait for one another at any FIFO depths.")
        failing, passing = passing, 2 * passing
    while passing - failing > 1:
        middle = (failing + passing) // 2
        if faster := _grown(loop, middle, device):
            graph, passing = faster, middle
        else:
            failing = middle
    return graph


def _least_depth(graph: BufferedPartition, buffer: Buffer) -> int:
    """Of a buffer that is unbounded. Invariant: the depth `enough` leaves no critical cycle."""

    def suffices(depth: int) -> bool:
        return graph.blocking_cycle(graph.whole, {buffer: depth}) is None

    if suffices(buffer.min_depth):
        return buffer.min_depth
    enough = _LEAST_DEPTH
    while not suffices(enough):
        enough *= 2
    depths = range(max(enough // 2 + 1, _LEAST_DEPTH), enough)
    return depths.start + bisect_left(depths, True, key=suffices)
