"""Which elements a Resize in mode 'nearest' takes: found by running it on their numbers."""

from dataclasses import replace

import numpy as np

from finnlike.dataflow.order import Order, numbered
from finnlike.frontend.streamline.scope import Scope
from finnlike.graph.graph import Node
from finnlike.graph.runtime import run_node
from finnlike.graph.types import Array


def nearest_elements(scope: Scope, node: Node) -> Order:
    """For each element of the result, the number of the input's element that it is."""
    before, after = (scope.source.shape(name) for name in (node.inputs[0], node.outputs[0]))
    named = ((position, name) for position, name in enumerate(node.inputs[1:], 1) if name)
    parameters = {name: scope.required(node, position, "parameter") for position, name in named}
    if before == after:  # onnxruntime then copies, whatever the scales
        return numbered(before)
    if node.attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch":  # it ties the axes
        feed = parameters | {node.inputs[0]: np.asarray(numbered(before))}
        return Order.of(run_node(node, scope.source.opsets, feed)[0])
    stated = [parameters.get(name, np.zeros(0)) for name in node.inputs[1:]]
    # The last parameter that is not empty has the scales, or else the sizes.
    position = max((i for i, values in enumerate(stated, 1) if values.size), default=None)
    targets = node.attrs["scales"] if position is None else stated[position - 1]
    axes = (axis % len(before) for axis in node.attrs.get("axes", range(len(before))))
    picks = {
        axis: _along_axis(scope, node, before[axis], position, target)
        for axis, target in zip(axes, targets, strict=True)
    }
    return numbered(before).picked(picks)


def _along_axis(scope: Scope, node: Node, size: int, position: int | None, target: float) -> Array:
    """Resizes one row of indices. It also doubles the row, so that it is never just copied.

    `target` is a scale or a size, as the input at `position` holds, or else the attribute.
    """
    feed = {"row": np.arange(size, dtype=np.int32)[None]}
    attrs = {key: value for key, value in node.attrs.items() if key != "axes"}
    if position is None:
        attrs["scales"] = [2.0, target]
    else:
        feed |= {f"unused_{i}": np.zeros(0, np.float32) for i in range(1, position)}
        feed["target"] = np.array([2, target], np.asarray(target).dtype)
    probe = replace(node, inputs=list(feed), attrs=attrs)
    return np.asarray(run_node(probe, scope.source.opsets, feed)[0][0])
