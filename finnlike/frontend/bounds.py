"""Tells each layer the range of every channel that it reads, where the writer knows it."""

from finnlike.dataflow.design import Design
from finnlike.dataflow.layer import ChannelBounds
from finnlike.graph.graph import Graph
from finnlike.layers.recurrence import rewrite_bodies


def propagate_bounds(design: Design) -> None:
    """It replaces any earlier bounds, so it is run again once parameters have become writable."""
    rewrite_bodies(design, _with_bounds)
    bounds: dict[str, ChannelBounds | None] = {}
    for instance in design.layers:
        layer, read = instance.layer, bounds.get(instance.inputs[0])
        instance.layer = layer = layer.with_input_bounds(read)
        bounds[instance.outputs[0]] = read if layer.glue else layer.output_bounds


def _with_bounds(graph: Graph) -> Graph:
    design = Design(graph)
    propagate_bounds(design)
    return design.to_graph()
