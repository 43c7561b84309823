"""A constant among the operands of a Concat becomes codes on the grid of the stream beside it."""

from dataclasses import replace
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import numbered
from finnlike.frontend.numerics.lattice import common_scale
from finnlike.frontend.streamline.builder import SMALL_FACTOR, LayerBuilder, check_range
from finnlike.frontend.streamline.expr import Scaled, evaluate, unbroadcast
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.graph.types import Array
from finnlike.layers.concat_constant import ConcatConstant

#: A further layer costs about as much as a table of this many constants.
_CONSTANTS_PER_LAYER = 256


class _Slab(NamedTuple):
    """Neighbouring slices of a constant along the Concat's axis, with no repeats along any axis."""

    values: Array
    length: int


def with_constant(
    builder: LayerBuilder, x: Value, constant: Array, axis: int, leading: bool
) -> Value:
    """x, and a constant before or after it along `axis`."""
    slabs = _slabs(constant, axis)
    if not all(np.isfinite(slab.values).all() for slab in slabs):
        raise Refusal("one of its constants is not finite")
    x, slabs = _on_one_grid(builder, x, slabs, {axis: [0 if leading else x.shape[axis] - 1]})
    for slab in reversed(slabs) if leading else slabs:
        x = _joined(builder, x, slab, axis, leading)
    return x


def _slabs(constant: Array, axis: int) -> list[_Slab]:
    """The whole constant, unless parts of it vary along fewer axes, as coordinate channels do."""
    whole = [_Slab(unbroadcast(constant), constant.shape[axis])]
    if whole[0].values.size <= _CONSTANTS_PER_LAYER:
        return whole
    slices = (unbroadcast(part) for part in np.split(constant, constant.shape[axis], axis))
    alike = (list(parts) for _, parts in groupby(slices, key=np.shape))
    slabs = [
        _Slab(np.concatenate([np.array(p, ndmin=constant.ndim) for p in parts], axis), len(parts))
        for parts in alike
    ]
    return min(whole, slabs, key=_cost)


def _cost(slabs: list[_Slab]) -> int:
    return sum(slab.values.size + _CONSTANTS_PER_LAYER for slab in slabs)


def _on_one_grid(
    builder: LayerBuilder, x: Value, slabs: list[_Slab], edge: dict[int, list[int]]
) -> tuple[Value, list[_Slab]]:
    """x in affine form, and the slabs as codes under the scale and offset at x's `edge`."""
    x, line = to_affine(builder, x)
    _, at_edge = to_affine(builder, x.picked(edge))
    for finer in range(1, SMALL_FACTOR + 1):
        grid = Scaled.of(at_edge.scale / finer, at_edge.offset, at_edge.bias)
        codes = [_codes(slab, grid) for slab in slabs]
        pairs = zip(codes, slabs, strict=True)
        if all(np.all(evaluate(grid, coded.values) == slab.values) for coded, slab in pairs):
            x = builder.rescaled(x, finer, 0)
            return x.scaled(line.scale / finer, line.offset, line.bias), codes
    multiples = np.concatenate([line.scale.ravel(), *(slab.values.ravel() for slab in slabs)])
    unit = common_scale(multiples, line.offset, line.bias)
    factor = np.rint(line.scale / unit)
    x = builder.rescaled(x, factor, line.with_scale(factor * unit).offset / unit)
    return x.scaled(unit, 0), [_codes(slab, Scaled.of(unit)) for slab in slabs]


def _codes(slab: _Slab, grid: Scaled) -> _Slab:
    """The nearest codes, as floats. Where the scale is 0, any code will do."""
    steps = (slab.values - grid.offset) / np.where(grid.scale == 0, np.inf, grid.scale)
    return slab._replace(values=unbroadcast(np.rint(steps)))


def _joined(builder: LayerBuilder, x: Value, slab: _Slab, axis: int, leading: bool) -> Value:
    """The slab's codes take the scale and offset of the nearest slice of x."""
    check_range(slab.values.min(), slab.values.max())
    axes = x.stream_axes
    codes = np.array(slab.values, np.int64, ndmin=len(axes)).transpose(axes)
    depth, length = axes.index(axis), x.shape[axis] + slab.length
    shape = tuple(length if a == axis else x.shape[a] for a in axes)
    pixels, block = shape[:depth], (slab.length, *shape[depth + 1 :])
    # A pixel's constants repeat with the outermost of its axes along which they vary.
    varying = next((i for i, size in enumerate(codes.shape[depth:]) if size > 1), len(block))
    period = (*codes.shape[: depth + varying], *block[varying:])
    table = np.broadcast_to(codes, period).reshape(*codes.shape[:depth], -1)
    size = x.index.size // prod(pixels)
    layer = ConcatConstant(pixels, size, x.tensor.dtype, prod(block), table.copy(), leading)

    lo, hi = min(x.lo, int(codes.min())), max(x.hi, int(codes.max()))
    index = numbered(shape).transpose(inverse(axes))
    y = builder.emit(layer, [builder.in_order(x, axes)], lo, hi, index)
    nearest = np.clip(np.arange(length) - (slab.length if leading else 0), 0, x.shape[axis] - 1)
    return replace(y, expr=x.picked({axis: nearest}).expr)
