"""Tells each layer the range of every channel that it reads, where the writer knows it."""

from finnlike.dataflow.design import Design
from finnlike.dataflow.layer import ChannelBounds


def propagate_bounds(design: Design) -> None:
    """It replaces any earlier bounds, so it is run again once parameters have become writable."""
    bounds: dict[str, ChannelBounds | None] = {}
    for instance in design.layers:
        layer, read = instance.layer, bounds.get(instance.inputs[0])
        instance.layer = layer = layer.with_input_bounds(read)
        bounds[instance.outputs[0]] = read if layer.glue else layer.output_bounds
