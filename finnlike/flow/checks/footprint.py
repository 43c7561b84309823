"""The memory that a check will take, so that one which cannot fit is refused before it starts."""

from math import prod

from finnlike import memory
from finnlike.dataflow.compact import named, stored_bytes, working_bytes
from finnlike.dataflow.design import Design
from finnlike.intmath import ceil_div

#: What comparing takes for each element of a tensor: both values, their gap and its bound, and the
#: source's tensors since the last quantizer, most of them in float64.
_COMPARED_BYTES = 80
#: The fewest frames that a check runs.
_FRAMES = 2
_FIX = (
    "Check a build for smaller frames, and make this one with verify_steps set to [], which "
    "turns the checks off."
)


def require_room(design: Design, in_rtl: bool) -> None:
    """Refuses a check of this design that would pass the memory limit, naming its largest part."""
    graph, layers = design.graph, design.layers
    computing = [instance for instance in layers if not instance.layer.only_copies]
    host_tensors = [(f"input '{name}'", name) for name in graph.inputs]
    host_tensors += [(str(node), name) for node in graph.nodes for name in node.outputs]
    compared = [(prod(graph.shape(n)), who) for who, n in host_tensors if graph.is_static(n)]
    compared += [(tensor.size, named(i)) for i in computing for tensor in i.layer.outputs]
    # The streams of a frame are kept, while one layer at a time runs or is compared.
    kept = sum(stored_bytes(tensor) for i in computing for tensor in i.layer.outputs)
    peaks = [(kept + _COMPARED_BYTES * size, who) for size, who in compared]
    peaks += [(kept + working_bytes(i.layer), named(i)) for i in layers]
    if in_rtl:  # every stream is recorded, and then one at a time is decoded beside the model's
        streams = [(tensor, named(i)) for i in layers for tensor in i.layer.outputs]
        recorded = sum(ceil_div(tensor.size * tensor.dtype.bits, 8) for tensor, _ in streams)
        peaks += [(_FRAMES * (recorded + 3 * stored_bytes(t)), who) for t, who in streams]
    size, who = max(peaks, default=(0, ""))
    memory.require(size, f"Checking {who}", _FIX)
