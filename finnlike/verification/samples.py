"""Seeded inputs for a model, for when the user gives none."""

from math import ceil, prod

import numpy as np
from qonnx.core.modelwrapper import ModelWrapper

from finnlike.dataflow.instance import is_layer
from finnlike.errors import InputError, ModelError
from finnlike.graph import elementwise
from finnlike.graph.declared import input_grid, port_inputs
from finnlike.graph.graph import Graph, Node
from finnlike.graph.host import run_host_node
from finnlike.graph.types import Array, Shape
from finnlike.runtime.quantizers import QUANTIZERS

#: The ranges tried for a float input: from 0 or from -size, up to size.
_SIZES = 2.0 ** np.arange(-8, 17, 2)
#: A range is judged on about this many values, which takes several frames of a small input.
_PROBE_VALUES, _MAX_PROBE_FRAMES = 64, 16
#: Of a large input, about this many codes are counted.
_MAX_COUNTED = 1 << 16


def sample_inputs(model: ModelWrapper, frames: int, seed: int = 0) -> list[dict[str, Array]]:
    """Legal frames in the source model's layout and scale. Needs a tidy model, or a later one."""
    graph, rng = Graph.from_model(model), np.random.default_rng(seed)
    stacks = {name: _samples(graph, name, frames, rng) for name in port_inputs(graph)}
    return [{name: np.asarray(stack[i]) for name, stack in stacks.items()} for i in range(frames)]


def _samples(graph: Graph, name: str, frames: int, rng: np.random.Generator) -> Array:
    """[frame, ...]: table indices, values of a declared datatype, bits, or floats."""
    info, readers = graph.info[name], graph.consumers()[name]
    shape = (frames, *(d if isinstance(d, int) else 1 for d in info.dims or ()))
    if info.dtype.kind != "f" and (count := _index_count(graph, name, readers)):
        return rng.integers(0, count, shape).astype(info.dtype)
    if grid := input_grid(graph, name):
        codes = rng.integers(grid.lo, grid.hi, shape, endpoint=True)
        return np.asarray(codes * grid.scale + grid.offset).astype(info.dtype)
    is_mask = any(node.op_type == "ToStream" and node.attrs["range"] == [0, 1] for node in readers)
    if info.dtype.kind != "f" or is_mask:
        return rng.integers(0, 2, shape).astype(info.dtype)
    lo, hi = _float_range(graph, name, shape[1:])
    return np.asarray(lo + (hi - lo) * rng.random(shape)).astype(info.dtype)


def _float_range(graph: Graph, name: str, shape: Shape) -> tuple[float, float]:
    """The range in which the input's first quantizer gives the most varied codes."""
    frames = min(ceil(_PROBE_VALUES / max(prod(shape), 1)), _MAX_PROBE_FRAMES)
    unit = np.random.default_rng(0).random((frames, *shape))

    def variety(ends: tuple[float, float]) -> tuple[float, int]:
        probe = (ends[0] + (ends[1] - ends[0]) * unit).astype(graph.info[name].dtype)
        codes = np.concatenate([_first_codes(graph, name, np.asarray(x)).ravel() for x in probe])
        codes = codes[:: (codes.size // _MAX_COUNTED) | 1]  # an odd stride mixes the channels
        shares = np.unique(codes, return_counts=True)[1] / codes.size
        entropy = float(-(shares * np.log2(shares)).sum())
        return round(entropy, 1), int(np.ptp(codes.astype(np.int64)))

    return max([*((0, size) for size in (1, *_SIZES)), *((-s, s) for s in _SIZES)], key=variety)


def _index_count(graph: Graph, name: str, readers: list[Node]) -> int:
    """How many values an input that indexes a table may take; 0 for other inputs."""
    for node in readers:
        if node.op_type == "ToStream" and node.attrs["range"][0] == 0:
            return int(node.attrs["range"][1]) + 1
        if node.op_type == "Gather" and node.inputs[1] == name and graph.is_static(node.inputs[0]):
            return graph.shape(node.inputs[0])[node.attrs.get("axis", 0)]
    return 0


def _first_codes(graph: Graph, name: str, frame: Array) -> Array:
    """The codes that the input's first quantizer makes of this frame."""
    tensors = {name: frame}
    for node in graph.nodes:
        ready = all(n in tensors or n in graph.constants for n in node.reads)
        if is_layer(node) or not ready or not any(n in tensors for n in node.reads):
            continue
        try:
            results = run_host_node(node, graph, tensors)
        except (InputError, ModelError):
            break
        tensors.update(zip(filter(None, node.outputs), results, strict=True))
        if node.op_type == "ToStream":  # of a quantizer that is written as plain arithmetic
            return results[0]
        if node.op_type in QUANTIZERS:
            lowered = elementwise.lower(node, graph, results[0].ndim, graph.constants.get)
            return lowered.op.grid(*lowered.parameters).codes(results[0]) if lowered else results[0]
    return np.zeros(1)
