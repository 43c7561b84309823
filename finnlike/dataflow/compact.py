"""Runs a layer in little memory: on narrow integers, and on a part of the frame at a time.

`Layer.execute` is written for int64, which takes eight times the space of a byte-wide stream.
"""

from math import prod
from typing import Any

import numpy as np

from finnlike import memory
from finnlike.dataflow.instance import Instance
from finnlike.dataflow.layer import Layer
from finnlike.graph.types import Array, IntType, Tensor

#: A layer whose rows are independent gets about this many elements at a time.
_PART_ELEMENTS = 1 << 19
#: What an element takes while a layer computes with it: an int64, and two temporaries.
_WORKING_BYTES = 3 * 8
SMALLER_FRAMES = "Build the model for smaller frames, or for tiles of them."


def execute_compact(instance: Instance, inputs: list[Array]) -> list[Array]:
    """The values of `instance.execute`, each array in the narrowest type that holds its stream."""
    layer = instance.layer
    inputs = [x.reshape(-1, *t.shape) for x, t in zip(inputs, layer.inputs, strict=True)]
    what = f"Running {named(instance)}"
    memory.require(len(inputs[0]) * working_bytes(layer), what, SMALLER_FRAMES)
    with memory.charged_to(what, SMALLER_FRAMES):
        if layer.only_copies:
            return _listed(layer.execute(*map(_narrow, inputs, layer.inputs)))
        if layer.independent_axes:
            return _in_parts(layer, inputs)
        return list(map(_narrow, instance.execute(inputs), layer.outputs))


def named(instance: Instance) -> str:
    """The layer, and the node that the user knows it by."""
    return f"{instance.name} (from '{instance.origin}')" if instance.origin else instance.name


def stored_bytes(tensor: Tensor) -> int:
    """What one frame of a stream takes between two layers."""
    return tensor.size * _container(tensor.dtype).itemsize


def working_bytes(layer: Layer) -> int:
    """What `execute_compact` allocates for each frame, beyond the few megabytes of a part."""
    if layer.only_copies and {*layer.outputs} == {*layer.inputs}:
        return 0
    results = sum(map(stored_bytes, layer.outputs))
    if layer.only_copies or layer.independent_axes:
        return results
    return results + _WORKING_BYTES * max(t.size for t in (*layer.inputs, *layer.outputs))


def _in_parts(layer: Layer, inputs: list[Array]) -> list[Array]:
    axes, frames = layer.independent_axes, len(inputs[0])
    inputs = [x.reshape(-1, *x.shape[1 + axes :]) for x in inputs]
    rows = len(inputs[0])
    outputs = [np.empty((rows, *t.shape[axes:]), _container(t.dtype)) for t in layer.outputs]
    step = max(_PART_ELEMENTS // max(prod(x.shape[1:]) for x in (*inputs, *outputs)), 1)
    for start in range(0, rows, step):
        part = slice(start, start + step)
        results = _listed(layer.execute(*(x[part].astype(np.int64) for x in inputs)))
        for port, y in enumerate(map(_narrow, results, layer.outputs)):
            if not np.can_cast(y.dtype, outputs[port].dtype):
                outputs[port] = outputs[port].astype(np.int64)
            outputs[port][part] = y
    return [y.reshape(frames, *t.shape) for y, t in zip(outputs, layer.outputs, strict=True)]


def _narrow(values: Array, tensor: Tensor) -> Array:
    """Never changes a value: one that its stream cannot carry must reach the checks as it is."""
    container = _container(tensor.dtype)
    if values.dtype == container:
        return values
    fits = tensor.dtype.lo <= values.min() and values.max() <= tensor.dtype.hi
    return values.astype(container if fits else np.int64, copy=False)


def _container(dtype: IntType) -> np.dtype[Any]:
    size = next((size for size in (1, 2, 4) if 8 * size >= dtype.bits), 8)
    return np.dtype(f"{'i' if dtype.signed or size == 8 else 'u'}{size}")


def _listed(result: Array | tuple[Array, ...]) -> list[Array]:
    return list(result) if isinstance(result, tuple) else [result]
