"""The sum, the product, the maximum and the minimum of two streams."""

from typing import Any

import numpy as np

from finnlike.frontend.numerics.lattice import elementwise_scales
from finnlike.frontend.streamline.builder import LayerBuilder, check_range
from finnlike.frontend.streamline.expr import unbroadcast
from finnlike.frontend.streamline.normal_forms import to_affine, to_zero_offset
from finnlike.frontend.streamline.value import Value
from finnlike.graph.types import IntType
from finnlike.layers.combine import Combine


def add_streams(
    builder: LayerBuilder, a: Value, b: Value, subtract: bool, unit: float | None = None
) -> Value:
    """Integer multipliers bring the two scales to `unit`, or to a common one for each channel."""
    (a, a_line), (b, b_line) = to_affine(builder, a), to_affine(builder, b)
    b_line = b_line.times(-1 if subtract else 1)
    scale = np.array(unit) if unit else elementwise_scales(a_line.scale, b_line.scale)
    # Only a layer of its own can give `a` a negative factor.
    is_negative = np.all(a_line.scale < 0) if unit else a_line.scale < 0
    scale = np.where(is_negative, -scale, scale)
    a_factor, b_factor = (unbroadcast(np.rint(line.scale / scale)) for line in (a_line, b_line))
    a_line, b_line = a_line.with_scale(a_factor * scale), b_line.with_scale(b_factor * scale)
    offset, bias = a_line.offset + b_line.offset, a_line.bias + b_line.bias
    # The adder has one factor for each operand. Those that vary take a layer of their own.
    if a_factor.ndim:
        a, a_factor = builder.rescaled(a, a_factor, 0), np.ones(())
    if b_factor.ndim:
        b, b_factor = builder.rescaled(b, b_factor, 0), np.ones(())
    a, b = aligned(builder, a, b)
    f, g = int(a_factor), int(b_factor)
    check_range(min(f, g), max(f, g))
    ends = [f * x + g * y for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    return _combined(builder, a, b, ends, a_factor=f, b_factor=g).scaled(scale, offset, bias)


def select_of_streams(builder: LayerBuilder, which: str, a: Value, b: Value) -> Value:
    """The "max" or the "min". Codes compare as their values do, given one scale and one offset."""
    (a, a_line), (b, b_line) = to_affine(builder, a), to_affine(builder, b)
    if all(np.all(p == q) for p, q in zip(a_line.terms, b_line.terms, strict=True)):
        scale, offset, bias = np.abs(a_line.scale), a_line.offset, a_line.bias
        a_factor = b_factor = unbroadcast(np.where(a_line.scale < 0, -1, 1))
        b_bias = np.zeros(())
    else:
        scale = elementwise_scales(*a_line.terms, *b_line.terms)
        a_factor, b_factor = (unbroadcast(np.rint(line.scale / scale)) for line in (a_line, b_line))
        a_offset = np.rint(a_line.with_scale(a_factor * scale).offset / scale)
        b_offset = np.rint(b_line.with_scale(b_factor * scale).offset / scale)
        offset, bias, b_bias = a_offset * scale, np.zeros(()), unbroadcast(b_offset - a_offset)
    # The layer has one factor for each operand, and one bias. Those that vary take another layer.
    if a_factor.ndim:
        a, a_factor = builder.rescaled(a, a_factor, 0), np.ones(())
    if b_factor.ndim or b_bias.ndim:
        b, b_factor, b_bias = builder.rescaled(b, b_factor, b_bias), np.ones(()), np.zeros(())
    a, b = aligned(builder, a, b)
    f, g, c = int(a_factor), int(b_factor), int(b_bias)
    terms = [f * x for x in (a.tensor.dtype.lo, a.tensor.dtype.hi, 1)]
    terms += [g * y + c for y in (b.tensor.dtype.lo, b.tensor.dtype.hi, 0, 1)]
    check_range(min(terms), max(terms))
    select = max if which == "max" else min
    ends = [select(f * x, g * y + c) for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    y = _combined(builder, a, b, ends, a_factor=f, b_factor=g, bias=c, selects=which)
    return y.scaled(scale, offset, bias)


def multiply_streams(builder: LayerBuilder, a: Value, b: Value) -> Value:
    """With no offsets, the product of the codes has the product of the scales."""
    (a, a_line), (b, b_line) = to_zero_offset(builder, a), to_zero_offset(builder, b)
    a, b = aligned(builder, a, b)
    ends = [x * y for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    return _combined(builder, a, b, ends, multiply=True).scaled(a_line.scale * b_line.scale, 0)


def _combined(builder: LayerBuilder, a: Value, b: Value, ends: list[int], **how: Any) -> Value:
    """A Combine layer's codes. `ends` are its results for the extremes of its operands."""
    lo, hi = min(ends), max(ends)
    types = a.tensor.dtype, b.tensor.dtype, IntType.holding(lo, hi)
    layer = Combine(a.tensor.shape, *types, **how)
    return builder.emit(layer, [a, b], lo, hi, a.index)


def aligned(builder: LayerBuilder, a: Value, b: Value) -> tuple[Value, Value]:
    """`a` and `b` in streams of one order: the one that they share, or else the larger one's."""
    if a.tensor.size == b.tensor.size and a.index == b.index:
        return a, b
    axes = max(a, b, key=lambda x: min(x.tensor.size, x.index.size)).stream_axes
    return builder.in_order(a, axes), builder.in_order(b, axes)
