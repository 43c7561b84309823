"""Pools and reductions. Hardware takes the maximum or the sum of codes; a mean is a scale."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from math import prod

import numpy as np

from finnlike.dataflow.layer import Layer, Refusal
from finnlike.dataflow.order import numbered
from finnlike.frontend.rules.geometry import Geometry, by_axis, from_image, image
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.expr import bounds, evaluate, unbroadcast, with_codes_times
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.normal_forms import to_affine, to_common_scale, with_code_for
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.graph.graph import Node
from finnlike.graph.types import Array, IntType
from finnlike.layers.pool import Pool, Reduce

_REDUCTIONS = {
    "GlobalMaxPool": "max",
    "GlobalAveragePool": "mean",
    "ReduceMax": "max",
    "ReduceMean": "mean",
    "ReduceSum": "sum",
}


@rule("MaxPool", layout=LayoutHint.CHANNELS_LAST)
def max_pool(scope: Scope, node: Node) -> Value:
    if any(map(scope.is_used, node.outputs[1:])):
        raise Refusal("the positions of its maxima are used, and hardware gives only the values")
    geometry = Geometry.of(node, scope.source, node.attrs["kernel_shape"])
    x = scope.value(node.inputs[0])
    pixels = _rising(scope.builder, image(x), range(1, 1 + geometry.rank))
    y = _pooled(scope.builder, pixels, geometry, maximum=True, pad_code=pixels.lo)
    return from_image(replace(y, expr=pixels.expr), len(x.shape))


@rule("AveragePool", layout=LayoutHint.CHANNELS_LAST)
def average_pool(scope: Scope, node: Node) -> Value:
    geometry = Geometry.of(node, scope.source, node.attrs["kernel_shape"])
    builder, x = scope.builder, scope.value(node.inputs[0])
    pixels = summable(builder, image(x), range(1, 1 + geometry.rank))
    pixels, pad_code = with_code_for(builder, pixels, 0) if any(geometry.pads) else (pixels, 0)
    pixels, line = to_affine(builder, pixels)
    count = unbroadcast(_divisors(node, geometry)[..., None])
    sums = _pooled(builder, pixels, geometry, maximum=False, pad_code=pad_code)
    offset, bias = (term * prod(geometry.kernel) / count for term in (line.offset, line.bias))
    means = sums.scaled(line.scale / count, offset, bias)
    return from_image(means, len(x.shape))


def _divisors(node: Node, geometry: Geometry) -> Array:
    """What the sum at each pixel is divided by. The overhang of ceil_mode never counts."""
    same = node.attrs.get("auto_pad", "").startswith("SAME")
    pads = geometry.pads if same else node.attrs.get("pads", ())
    after, counts = by_axis(pads[len(pads) // 2 :], 0, geometry.rank), []
    counts_padding = node.attrs.get("count_include_pad")
    for axis, (size, before) in enumerate(zip(geometry.size, geometry.before, strict=True)):
        starts = np.arange(geometry.out_size[axis]) * geometry.stride[axis] - before
        taps = starts[:, None] + np.arange(geometry.kernel[axis]) * geometry.dilation[axis]
        first, end = (-before, size + after[axis]) if counts_padding else (0, size)
        counts.append(np.maximum(((taps >= first) & (taps < end)).sum(axis=1), 1))
    return reduce(np.multiply.outer, counts)


@rule("GlobalMaxPool", "GlobalAveragePool", layout=LayoutHint.CHANNELS_LAST)
@rule("ReduceMax", "ReduceMean", "ReduceSum")
def reduction(scope: Scope, node: Node) -> Value:
    x = scope.value(node.inputs[0])
    rank = len(x.shape)
    given = node.attrs.get("axes", scope.constant(node, 1, "list of axes"))
    if node.op_type.startswith("Global"):
        given = range(2, rank)
    elif given is None or not len(given):
        given = () if node.attrs.get("noop_with_empty_axes") else range(rank)
    y = reduced(scope.builder, x, {int(axis) % rank for axis in given}, _REDUCTIONS[node.op_type])
    return y.reshaped(scope.source.shape(node.outputs[0]))


def reduced(builder: LayerBuilder, x: Value, over: set[int], kind: str) -> Value:
    """The "max", "mean" or "sum" over any axes, which are first brought together in the stream."""
    over, maximum = {axis for axis in over if x.shape[axis] > 1}, kind == "max"
    if not over:
        return x
    x = _rising(builder, x, over) if maximum else summable(builder, x, over)
    order = x.stream_axes
    outer = order[: min(map(order.index, over))]
    inner = [axis for axis in order[len(outer) :] if axis not in over]
    axes = [*outer, *(axis for axis in order if axis in over), *inner]
    images, count, channels = (prod(x.shape[a] for a in part) for part in (outer, over, inner))
    pixels = x.scaled(1, 0).transposed(axes).reshaped((images, 1, count, channels))
    whole_row = Geometry(size=(1, count), out_size=(1, 1), kernel=(1, count))
    y = _pooled(builder, pixels, whole_row, maximum, 0)
    y = y.reshaped([1 if axis in over else x.shape[axis] for axis in axes])
    y = replace(y.transposed(inverse(axes)), expr=x.expr)
    if maximum:
        return y
    y, line = to_affine(builder, y)
    if kind == "mean":
        return y.scaled(line.scale / count, line.offset, line.bias)
    return y.scaled(line.scale, line.offset * count, line.bias * count)


def _rising(builder: LayerBuilder, x: Value, axes: Collection[int]) -> Value:
    """The same tensor, with codes whose greatest along the axes stands for the greatest value."""
    if x.varies_along(axes) or not bounds(x.expr, x.lo, x.hi, x.replay_dtype).monotone:
        return to_common_scale(builder, x)
    first, last = (evaluate(x.expr, np.array(code), x.replay_dtype) for code in (x.lo, x.hi))
    sign = unbroadcast(np.where(last < first, -1, 1))
    return replace(builder.rescaled(x, sign, 0), expr=with_codes_times(x.expr, sign))


def summable(builder: LayerBuilder, x: Value, axes: Collection[int]) -> Value:
    """The same tensor in affine form, with one scale and offset along the axes."""
    x, _ = to_affine(builder, x)
    return to_common_scale(builder, x) if x.varies_along(axes) else x


def _pooled(
    builder: LayerBuilder,
    x: Value,
    geometry: Geometry,
    maximum: bool,
    pad_code: int,
    tight: bool = False,
) -> Value:
    """The maximum or the sum of each window's codes, as an `image`."""
    if geometry.rank == 3:
        return _pooled_volume(builder, x.scaled(1, 0), geometry, maximum, pad_code)
    terms = 1 if maximum else prod(geometry.kernel)
    lo, hi, dtype = x.lo * terms, x.hi * terms, x.tensor.dtype
    types = dtype, IntType.holding(min(lo, dtype.lo), max(hi, dtype.hi))
    layer: Layer
    if geometry.tiles:
        x = builder.in_order(x)
        layer = Pool(x.shape, *types, maximum, geometry.kernel)
    else:
        x = geometry.windows(builder, x, x.shape[3], pad_code, tight)
        layer = Reduce(x.shape, *types, maximum)
    y = builder.emit(layer, [x], lo, hi, numbered(layer.outputs[0].shape))
    return replace(y, index=y.index[:, : geometry.out_size[0], : geometry.out_size[1]])


def _pooled_volume(
    builder: LayerBuilder, x: Value, geometry: Geometry, maximum: bool, pad_code: int
) -> Value:
    """Each plane is pooled first, so that those which are then stored are the smaller ones."""
    (images, planes, *_, channels), pixels = x.shape, prod(geometry.out_size[1:])
    in_plane, across = geometry.in_plane, geometry.across_planes(pixels)
    if not in_plane.is_identity:
        x = _pooled(builder, x.reshaped((-1, *x.shape[2:])), in_plane, maximum, pad_code)
    if not across.is_identity:
        x = x.reshaped((images, planes, pixels, channels))
        pad_code *= 1 if maximum else prod(in_plane.kernel)
        x = _pooled(builder, x, across, maximum, pad_code, tight=True)
    return x.reshaped((images, *geometry.out_size, channels))
