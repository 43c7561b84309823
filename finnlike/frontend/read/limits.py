"""How large a model may be. The limits lie well above real use, and keep refusals quick."""

from collections.abc import Iterable
from math import prod
from pathlib import Path

import onnx

from finnlike import memory
from finnlike.errors import ModelError
from finnlike.graph.graph import Graph, Info, Node

MAX_NODES = 100_000
#: Elements of one tensor: a weight, or one frame of an activation.
MAX_ELEMENTS = 1 << 27
#: Elements of all the constants that tidying computes.
MAX_COMPUTED = 1 << 29
#: The copies of a file or of a computed constant that exist at once: read, decoded and saved.
_COPIES = 3
#: What a build takes for each weight while it turns a tensor into integers, and from then on.
_CONVERTING_BYTES, _KEPT_BYTES = 32, 8
_SMALLER = "Use a model with fewer weights."


def check_elements(name: str, dims: Iterable[int | str]) -> None:
    sizes = [d for d in dims if isinstance(d, int)]
    if min(sizes, default=0) < 0 or prod(max(size, 1) for size in sizes) > MAX_ELEMENTS:
        raise ModelError(
            f"Tensor '{name}' has shape {sizes}, and the limit is {MAX_ELEMENTS:,} elements. "
            "Check the model, or split its input into tiles."
        )


def check_sizes(proto: onnx.ModelProto) -> None:
    if len(proto.graph.node) > MAX_NODES:
        raise ModelError(
            f"The model has {len(proto.graph.node):,} nodes, and the limit is {MAX_NODES:,}. "
            "Export it without unrolling loops."
        )
    for tensor in proto.graph.initializer:
        check_elements(tensor.name, tensor.dims)


def check_file(path: Path, size: int) -> None:
    memory.require(_COPIES * size, f"Reading {path}", _SMALLER)


def check_result(node: Node, results: Iterable[Info | None]) -> None:
    """Before a node on constants is run."""
    known = (info for info in results if info and info.static)
    size = sum(prod(map(int, info.dims or ())) * info.dtype.itemsize for info in known)
    memory.require(_COPIES * size, f"Computing the constant result of {node}", _SMALLER)


def check_weights(graph: Graph) -> None:
    """Refuses constants that the rest of the build cannot hold, naming the largest."""
    readers = {name: node for node in graph.nodes for name in node.reads if name in graph.constants}
    sizes = {name: graph.constants[name].size for name in readers}
    if largest := max(sizes, key=sizes.__getitem__, default=None):
        what = f"Building with {sum(sizes.values()):,} constants, {sizes[largest]:,} of them in"
        needed = _KEPT_BYTES * sum(sizes.values()) + _CONVERTING_BYTES * sizes[largest]
        memory.require(needed, f"{what} '{largest}' of {readers[largest]},", _SMALLER)
