"""Finds the shapes of a node's results by running it on zeros: on few, where a frame has many."""

from collections.abc import Iterator
from itertools import count
from math import prod

import numpy as np

from finnlike.graph.graph import Graph, Info, Node
from finnlike.graph.host import run_host_node
from finnlike.graph.types import Shape

#: A tensor of up to this many elements is run whole.
_SMALL = 1 << 16


def results_on_zeros(node: Node, graph: Graph, is_elementwise: bool) -> list[Info | None]:
    """Needs the shapes of all its operands. Its faults are raised as running it would."""
    computed = {name: graph.shape(name) for name in node.reads if name not in graph.constants}

    def run(shapes: dict[str, Shape]) -> list[Info]:
        zeros = {name: np.zeros(shape, graph.info[name].dtype) for name, shape in shapes.items()}
        return [Info(y.shape, y.dtype) for y in run_host_node(node, graph, zeros)]

    if list(computed) != node.inputs[:1] or prod(shape := computed[node.inputs[0]]) <= _SMALL:
        return [*run(computed)]
    if is_elementwise and not node.attrs.get("block_size"):
        thin = _thin_for_elementwise(node, graph, shape)
        results = run({node.inputs[0]: thin})
        if [y.dims for y in results] == [thin]:
            return [Info(shape, results[0].dtype)]
    elif least := _least_sizes(node, graph, len(shape)):
        by_axis = [run({node.inputs[0]: thin}) for thin in _one_axis_whole(shape, least)]
        return [_from_each_axis(results) for results in zip(*by_axis, strict=True)]
    return [*run(computed)]


def _thin_for_elementwise(node: Node, graph: Graph, shape: Shape) -> Shape:
    """The shape with its long axes cut short, such that each parameter fits just as before."""
    stated = {size for name in node.inputs[1:] if name for size in graph.shape(name)}
    if node.op_type == "MultiThreshold":
        stated.update(shape[1:2], shape[-1:])  # either may be the channels
    unlike_any = next(size for size in count(2) if size not in stated)
    return tuple(size if size in stated else min(size, unlike_any) for size in shape)


def _least_sizes(node: Node, graph: Graph, rank: int) -> Shape | None:
    """What each axis can be cut down to, if its size in the result depends on no other axis."""
    if node.op_type in ("MaxPool", "AveragePool", "LpPool"):
        kernel = node.attrs["kernel_shape"]
        dilations = node.attrs.get("dilations") or [1] * len(kernel)
        return 1, 1, *(taps * step for taps, step in zip(kernel, dilations, strict=True))
    sizes = graph.operand(node, 3)
    if node.op_type in ("Resize", "Upsample") and (sizes is None or not sizes.size):
        return (1,) * rank
    return None


def _one_axis_whole(shape: Shape, least: Shape) -> Iterator[Shape]:
    thin = tuple(map(min, shape, least))
    return ((*thin[:axis], size, *thin[axis + 1 :]) for axis, size in enumerate(shape))


def _from_each_axis(results: tuple[Info, ...]) -> Info:
    """A result, from one for each axis that is right along that axis."""
    return Info(tuple((y.dims or ())[axis] for axis, y in enumerate(results)), results[0].dtype)
