"""A quantizer, with all that is pending before it, becomes nothing, a requantizer or thresholds."""

from dataclasses import replace
from functools import partial

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.frontend.numerics.exact import ExactQuantizer
from finnlike.frontend.numerics.requantizer import (
    Requantizer,
    fit_requantizer,
    integer_line,
    unsaturated_codes,
)
from finnlike.frontend.numerics.staircase import QuantizedFunction
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.expr import Scaled, constants, postorder, with_constants
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Channels, Value
from finnlike.graph import elementwise
from finnlike.graph.graph import Node
from finnlike.graph.types import MAX_BITS, Array
from finnlike.layers.matrix_vector import MatrixVector
from finnlike.layers.requantize import Requantize
from finnlike.runtime.quantizers import Grid

#: Up to this many levels, a search through thresholds is smaller than a multiplier.
_FEW_LEVELS = 32
#: A table of up to this many thresholds is kept in preference to a requantizer with any ties.
_SMALL_TABLE = 1024
#: The share of inputs that may tie differently. A float32 sum ties about as often.
_RARE_TIES = 2e-4
#: Past this many levels thresholds are too large, however common the ties.
_MANY_LEVELS = 1024
#: The bits of a slope that float32 is taken to apply exactly to some codes of a very wide range.
#: One trained gain in 16 has only 20 bits by chance. So codes that are rounded already get the
#: lesser figure, and a wide sum does if it must.
_SIMPLE_BITS, _FEW_SIMPLE_BITS = 20, 10


def quantize(builder: LayerBuilder, y: Value, exact: ExactQuantizer | None, grid: Grid) -> Value:
    """`y`, whose values lie on `grid`, in affine form. `exact` is given if it rounds a line."""
    if elementwise.is_too_wide(grid):
        raise Refusal(f"its format's range needs over {MAX_BITS} bits; use fewer exponent bits")
    channels, function = by_channel(builder, y, grid)
    codes = None
    if exact:
        exact = exact.with_arrays(lambda values: channels.take(values)[:, None])
        if line := integer_line(function, exact):  # nothing is rounded, so no layer is needed
            factor, bias = map(channels.spread, line)
            return channels.value.scaled(grid.scale * factor, grid.scale * bias + grid.offset)
        codes = requantized(builder, channels, function, exact)
    codes, levels = to_affine(builder, codes or builder.thresholded(channels, function))
    return codes.scaled(grid.scale, grid.scale * levels.offset + grid.offset)


def by_channel(builder: LayerBuilder, y: Value, grid: Grid) -> tuple[Channels, QuantizedFunction]:
    """The channels of y's stream, and the function that takes each one's codes onto `grid`."""
    channels = builder.channels(y, [*constants(y.expr), grid.scale, grid.offset])
    expr = with_constants(y.expr, channels.take)
    grid = replace(grid, scale=channels.take(grid.scale), offset=channels.take(grid.offset))
    return channels, QuantizedFunction(expr, grid, channels.count, y.lo, y.hi)


def requantized(
    builder: LayerBuilder, channels: Channels, function: QuantizedFunction, exact: ExactQuantizer
) -> Value | None:
    """The levels, from Requantize layers. None where thresholds are better, or the only way."""
    x, ends = channels.value, function.end_levels
    levels = min(int(ends.max() - ends.min()), function.hi - function.lo)
    if (levels < _FEW_LEVELS and not channels.by_position) or np.all(ends[:, 0] == ends[:, 1]):
        return None
    fitted = partial(fit_requantizer, factors_repeat=channels.by_position)
    extent = function.hi - function.lo, int(np.abs(ends).max())
    exact = exact.over_range(*extent, _FEW_SIMPLE_BITS if builder.is_rounded(x) else _SIMPLE_BITS)
    fit = fitted(function, exact)
    writer = next((i.layer for i in reversed(builder.layers) if x.stream in i.outputs), None)
    total, *others = (part for part in postorder(function.expr) if isinstance(part, Scaled))
    if (fit is None or fit.dropped_bits) and isinstance(writer, MatrixVector) and not others:
        # The codes are sums. Counting their own error lets the factors do with fewer bits.
        exact = exact.over_range(*extent, _FEW_SIMPLE_BITS)
        exact = exact.after_sum(total, terms=int(np.count_nonzero(writer.weights, axis=1).min()))
        fit = fitted(function, exact) or fit
    if fit is None and levels > _MANY_LEVELS and np.ptp(exact.parity):
        return _with_even_zero_points(builder, channels, function, exact)
    if fit is None and levels > _MANY_LEVELS:
        # Clamping the codes first frees the bits that only saturated results would need.
        lo, hi = unsaturated_codes(function, exact)
        fit = fitted(replace(function, lo=lo, hi=hi, dtype=function.replay_dtype), exact)
        x = builder.rescaled(x, 1, 0, lo, hi) if fit else x
    if fit is None or not (channels.by_position or _beats_thresholds(fit, levels)):
        return None
    layer = Requantize(
        channels.shape,
        x.tensor.dtype,
        fit.factor,
        fit.bias,
        fit.lo,
        fit.hi,
        shift=fit.rounding.shift,
        ties=fit.rounding.rule,
        guard_bits=fit.rounding.guard_bits,
        dropped_bits=fit.dropped_bits,
        by_position=channels.by_position,
    )
    y = builder.emit(layer, [x], fit.lo, fit.hi, x.index)
    return _clamped_apart(builder, y, channels, fit)


def _with_even_zero_points(
    builder: LayerBuilder, channels: Channels, function: QuantizedFunction, exact: ExactQuantizer
) -> Value | None:
    """A layer has one rule for ties, so the last 1 of each odd zero point is left pending."""
    odd, grid = exact.parity, function.grid
    function = replace(function, grid=replace(grid, offset=grid.offset + grid.scale * odd[:, 0]))
    exact = replace(exact, intercept=exact.intercept - odd, zero=exact.zero - odd, parity=0 * odd)
    if (y := requantized(builder, channels, function, exact)) is None:
        return None
    y, levels = to_affine(builder, y)
    return y.scaled(1, levels.offset + channels.spread(odd[:, 0]))


def _clamped_apart(builder: LayerBuilder, y: Value, channels: Channels, fit: Requantizer) -> Value:
    """A layer has one clamp for all channels, so each channel's own limit is first moved to 0."""
    offset = np.zeros((), np.int64)
    for limits, clamp in ((fit.floors, (0, np.inf)), (fit.ceilings, (-np.inf, 0))):
        if limits is not None:
            limit = channels.spread(limits)
            y, offset = builder.rescaled(y, 1, offset - limit, *clamp), limit
    return y.scaled(1, offset)


def _beats_thresholds(fit: Requantizer, levels: int) -> bool:
    """Thresholds copy the source's ties, so a requantizer that does not must earn its place."""
    if fit.floors is not None or fit.ceilings is not None:  # it takes several layers
        return levels > _MANY_LEVELS
    rare_ties = fit.tie_share <= _RARE_TIES
    large_table = levels * len(fit.factor) > _SMALL_TABLE
    return not fit.tie_share or (rare_ties and large_table) or levels > _MANY_LEVELS


def clip_after(scope: Scope, node: Node) -> tuple[str, Array, Array]:
    """The tensor in which a quantizer ends, and its floor and ceiling.

    A Clip of the quantizer's codes to whole limits is part of it, as in the QCDQ format.
    """
    name, source = node.outputs[0], scope.source
    readers = scope.readers[name]
    gives_codes = node.op_type in ("QuantizeLinear", "Floor", "Ceil", "Round")
    only_clipped = [n.op_type for n in readers] == ["Clip"] and name not in source.outputs
    if gives_codes and only_clipped:
        clip = elementwise.lower(readers[0], source, 0, source.constants.get)
        if clip and readers[0].inputs[0] == name:
            floor, ceiling = clip.parameters
            if np.all(floor == np.rint(floor)) and np.all(ceiling == np.rint(ceiling)):
                return readers[0].outputs[0], floor, ceiling
    return name, np.array(-np.inf), np.array(np.inf)
