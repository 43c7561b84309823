"""Brings a Value into a form that a layer can compute on. The tensor stays the same.

affine        scale x code + offset, with nothing else pending
zero offset   scale x code
common scale  scale x code, with one positive scale for all elements

Each function adds layers only if the Value is not in its form already.
"""

from dataclasses import replace

import numpy as np

from finnlike.frontend.numerics.lattice import common_scale, elementwise_scales, is_float32
from finnlike.frontend.numerics.linear import Line
from finnlike.frontend.numerics.staircase import QuantizedFunction
from finnlike.frontend.numerics.table import table_scale
from finnlike.frontend.streamline.builder import SMALL_FACTOR, LayerBuilder, check_range
from finnlike.frontend.streamline.expr import (
    CANCELLED,
    Scaled,
    constants,
    unbroadcast,
    with_constants,
)
from finnlike.frontend.streamline.value import Value
from finnlike.runtime.quantizers import Grid


def to_affine(builder: LayerBuilder, x: Value) -> tuple[Value, Line]:
    """The tensor as scale x code + offset, and that line."""
    line = x.line
    if line and not line.clamps:
        x = x.scaled(*line.terms)
    elif line and unbroadcast(line.floor).size == unbroadcast(line.ceiling).size == 1:
        x = _line_on_common_scale(builder, x, line)
    elif joined := builder.by_branch(x, lambda branch: to_affine(builder, branch)[0]):
        return to_affine(builder, joined)
    else:
        x = _tabulated(builder, x)
    return x, _line_of(x)


def to_zero_offset(builder: LayerBuilder, x: Value) -> tuple[Value, Line]:
    """The tensor as scale x code, and that line."""
    x, line = to_affine(builder, x)
    if line.offset.any():
        scale = elementwise_scales(*line.terms)
        if np.all(np.abs(line.scale) <= SMALL_FACTOR * scale):
            factor, bias = np.rint(line.scale / scale), np.rint(line.offset / scale)
            x = builder.rescaled(x, factor, bias).scaled(scale, 0)
        else:
            x = _line_on_common_scale(builder, x, line)
    return x, _line_of(x)


def to_common_scale(builder: LayerBuilder, x: Value) -> Value:
    """The tensor as whole multiples of a single positive scale."""
    return _line_on_common_scale(builder, *to_affine(builder, x))


def with_code_for(builder: LayerBuilder, x: Value, fill: float) -> tuple[Value, int]:
    """The tensor in affine form, and the one code that stands for `fill` in every element."""
    x, line = to_affine(builder, x)
    scale, offset, bias = np.broadcast_arrays(*line.plus(np.array(-fill)).terms)
    steepest = np.abs(scale).argmax()
    code = round(-offset.flat[steepest] / (scale.flat[steepest] or 1))
    # Constants that are no float32 were rounded by the source, and may move by as much.
    rounding = np.where(is_float32(scale) & is_float32(offset), 0, 2.0**-23)
    slack = rounding * np.minimum(np.abs(bias), np.abs(offset)) + CANCELLED * np.abs(offset)
    gives_fill = np.all(np.abs(scale * code + offset) <= slack)
    if gives_fill and x.tensor.dtype.lo <= code <= x.tensor.dtype.hi:
        x = x.scaled(line.scale, fill - line.scale * code, fill)
    else:
        x, line = to_zero_offset(builder, x.scaled(scale, offset, bias))
        x, code = x.scaled(line.scale, fill, fill), 0
    return replace(x, lo=min(x.lo, code), hi=max(x.hi, code)), code


def _line_on_common_scale(builder: LayerBuilder, x: Value, line: Line) -> Value:
    """One Requantize does the whole line, whose limits must be the same for all elements."""
    limits = [float(line.floor.flat[0]), float(line.ceiling.flat[0])]
    scale = common_scale(*line.terms, np.nan_to_num(limits, posinf=0, neginf=0))
    factor, ends = np.rint(line.scale / scale), np.rint(np.divide(limits, scale))
    bias = np.rint(line.with_scale(factor * scale).offset / scale)
    integers = np.concatenate([factor.ravel(), bias.ravel(), ends[np.isfinite(ends)]])
    check_range(integers.min(), integers.max())
    gcd = max(int(np.gcd.reduce(integers.astype(np.int64))), 1)
    return builder.rescaled(x, factor / gcd, bias / gcd, *(ends / gcd)).scaled(scale * gcd, 0)


def _tabulated(builder: LayerBuilder, x: Value) -> Value:
    """A Thresholds layer holds the result for every code, as a multiple of one scale."""
    channels = builder.channels(x, constants(x.expr))
    expr = with_constants(x.expr, channels.take)
    scale = table_scale(expr, channels.count, x.lo, x.hi)
    grid = Grid.of(np.full(channels.count, scale), 0, 0, 0)
    function = QuantizedFunction(expr, grid, channels.count, x.lo, x.hi)
    return builder.thresholded(channels, function).scaled(scale, 0)


def _line_of(x: Value) -> Line:
    if not isinstance(x.expr, Scaled):
        raise TypeError("the value still has operations pending")
    return Line(*x.expr.terms)
