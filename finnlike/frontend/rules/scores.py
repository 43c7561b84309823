"""The scores of a Softmax, with all that is pending on them, as codes of one scale.

Only differences within a row matter, and none beyond UNDERFLOW. So what a row's scores have in
common is dropped, and a mask of -inf or of a huge number moves its scores just far enough down.
"""

from dataclasses import replace
from math import ceil, frexp
from typing import Any, NamedTuple

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.frontend.rules.arithmetic import add_streams, multiply_streams
from finnlike.frontend.rules.masks import Masked
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.expr import Apply, Expr, bounds, constants, unbroadcast
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.value import Value
from finnlike.graph.types import MAX_BITS, Array
from finnlike.intmath import clog2
from finnlike.layers.parts.exp_log import BINARY_STEP
from finnlike.layers.parts.rounding import MAX_DROPPED_BITS
from finnlike.layers.requantize import Requantize
from finnlike.layers.softmax import UNDERFLOW, table_size

#: Up to this many entries, a table of exponentials is smaller than the means to compute them.
_LONGEST_TABLE = 1024
#: A score this near a whole code is on it. That is an eighth of a float32 rounding of its result.
_ON_A_CODE = 2.0**-27
#: The layer's floor lies this far below the least visible score, which may be rounded down.
_FLOOR_MARGIN = 1
#: The bits of a factor that brings scores to BINARY_STEP. Two DSP blocks take as many.
_FACTOR_BITS = 34


class Scores(NamedTuple):
    """Plain codes, and LogSoftmax's fields for them."""

    codes: Value
    step: float
    table_size: int
    #: Given only if all of a row may be -inf.
    floor: int | None


class _Lines(NamedTuple):
    """A score is scale x code + offset. The arrays are [case of the mask, ..., place in a row]."""

    scale: Array
    offset: Array

    def reach(self, x: Value) -> tuple[float, float]:
        """The least and the greatest that x's codes can add to an offset."""
        ends = np.array([self.scale * x.lo, self.scale * x.hi])
        return float(ends.min()), float(ends.max())


def score_codes(builder: LayerBuilder, rows: Masked, may_use_table: bool) -> Scores:
    """The scores in rows along the last axis. With a table, their step may be any."""
    x, lines = _as_lines(builder, rows)
    least, greatest = lines.reach(x)
    spread = greatest - least
    lines = _without_idle_terms(lines, spread + UNDERFLOW)
    drops = -np.diff(_levels(lines.offset))
    is_near = drops <= spread + UNDERFLOW

    step = float(np.abs(lines.scale).max()) or 1.0
    size = table_size(step, round((spread + drops[is_near].sum()) / step), x.shape[-1])
    uses_table = may_use_table and size <= _LONGEST_TABLE and step >= BINARY_STEP
    if not (uses_table and _are_multiples(step, lines.scale, drops[is_near])):
        step, size = BINARY_STEP, 0

    # A gap of a power of two leaves an adder little to do.
    gap = step * (1 << clog2(ceil((spread + _FLOOR_MARGIN + UNDERFLOW) / step)))
    offset, lowest_visible = _with_gaps_closed(lines.offset, np.where(is_near, drops, gap), gap)
    codes = _on_step(builder, x, _Lines(lines.scale, offset), rows.bit, step, is_whole=size > 0)
    floor = None
    if np.isinf(lines.offset).any(axis=0).all(axis=-1).any():
        floor = round((lowest_visible + least) / step) - int(_FLOOR_MARGIN / step)
        if floor > codes.tensor.dtype.hi:
            raise Refusal("all of its scores are masked")
    return Scores(codes, min(step, UNDERFLOW), size, floor)  # all longer steps are alike


def _as_lines(builder: LayerBuilder, rows: Masked) -> tuple[Value, _Lines]:
    """Plain codes in the order of the rows, and the scores as lines of them."""
    core, _, _ = _peeled(rows.cases[0].expr)
    x, line = to_affine(builder, replace(rows.cases[0], expr=core))
    scales, offsets = [], []
    for case in rows.cases:
        own_core, gain, shift = _peeled(case.expr)
        if not all(map(np.array_equal, constants(own_core), constants(core))):
            raise Refusal("its mask is neither added to its scores, nor chooses among them")
        # A huge offset absorbs the score, as float32 rounds their sum.
        least, greatest, _ = bounds(case.expr, case.lo, case.hi)
        is_absorbed = (least == greatest) & (np.abs(shift) > UNDERFLOW)
        scales.append(np.where(is_absorbed, 0, gain * line.scale))
        offsets.append(np.where(is_absorbed, least, gain * line.offset + shift))
    terms = (np.array(term, ndmin=len(x.shape)) for term in (*scales, *offsets))
    scale, offset = np.split(np.stack(np.broadcast_arrays(*terms)), 2)
    if not np.isfinite(scale).all() or not np.all(offset < np.inf):
        raise Refusal("its scores may be NaN or +inf")
    return builder.in_order(x.scaled(1, 0)), _Lines(scale, offset)


def _peeled(expr: Expr) -> tuple[Expr, Array, Array]:
    """A core, and the gain and shift that the operations on it come to. A shift may be -inf."""
    operands = expr.operands if isinstance(expr, Apply) else ()
    inner = [operand for operand in operands if isinstance(operand, Expr)]
    if isinstance(expr, Apply) and len(inner) == 1:
        core, gain, shift = _peeled(inner[0])
        form: list[Any] = [None if isinstance(x, Expr) else np.float64(x) for x in operands]
        with np.errstate(all="ignore"):
            match expr.op.op_type, form:
                case "Add", [None, c] | [c, None]:
                    return core, gain, shift + c
                case "Sub", [None, c]:
                    return core, gain, shift - c
                case "Sub", [c, None]:
                    return core, -gain, c - shift
                case "Mul", [None, c] | [c, None]:
                    return core, gain * c, shift * c
                case "Div", [None, c]:
                    return core, gain / c, shift / c
                case "Where", [keeps, None, c]:
                    return core, np.where(keeps, gain, 0), np.where(keeps, shift, c)
                case "Where", [hides, c, None]:
                    return core, np.where(hides, 0, gain), np.where(hides, c, shift)
                case "Max", [None, c] | [c, None] if np.all(c == np.finfo(np.float32).min):
                    return core, np.where(shift > c, gain, 0), np.maximum(shift, c)
    return expr, np.ones(()), np.zeros(())


def _without_idle_terms(lines: _Lines, out_of_reach: float) -> _Lines:
    """The lines with each row's greatest offset at 0, and -inf for scores that never count.

    Those get the scale of the rest of their row, so that a mask needs no multiplier.
    """
    scale, offset = lines
    always_reached = offset.min(axis=0, keepdims=True).max(axis=-1, keepdims=True)
    is_hidden = np.isinf(offset) | (offset < always_reached - out_of_reach)
    greatest = offset.max(axis=(0, -1), keepdims=True)
    offset = np.where(is_hidden, -np.inf, offset - np.where(np.isinf(greatest), 0, greatest))
    of_row = scale.max(axis=(0, -1), keepdims=True)
    usual_scale = np.where(of_row == 0, scale.max(), of_row)
    return _Lines(np.where(is_hidden, usual_scale, scale), offset)


def _levels(offset: Array) -> Array:
    """The finite offsets, each once, in falling order from 0."""
    return np.union1d(offset[np.isfinite(offset)], 0)[::-1]


def _are_multiples(step: float, scale: Array, drops: Array) -> bool:
    distances = np.cumsum(drops)
    off_a_code = np.abs(distances - step * np.rint(distances / step))
    return bool(np.isin(np.abs(scale), (0, step)).all() and np.all(off_a_code <= _ON_A_CODE))


def _with_gaps_closed(offset: Array, drops: Array, gap: float) -> tuple[Array, float]:
    """The offsets with these drops between their levels, and the least that stands for a number.

    -inf lies a gap below that. Where a mask's bit is 0, the greatest is 0.
    """
    closed = -np.cumsum([0, *drops, gap])
    moved = closed[np.searchsorted(-_levels(offset), -offset)]
    top = moved[0].max()
    return moved - top, float(closed[-2] - top)


def _on_step(
    builder: LayerBuilder, x: Value, lines: _Lines, bit: Value | None, step: float, is_whole: bool
) -> Value:
    """The scores in multiples of the step, as off + bit x (on - off) if a mask has two cases."""

    def codes(scale: Array, offset: Array) -> Value:
        factor, bias = unbroadcast(scale / step), unbroadcast(offset / step)
        return builder.rescaled(x, factor, bias) if is_whole else _rounded(builder, x, factor, bias)

    (off_scale, *_), (off_offset, *_) = lines
    if bit is None:
        return codes(off_scale, off_offset)
    change = _Lines(*(on - off for off, on in lines))
    if change.scale.any():
        masked = multiply_streams(builder, codes(*change), builder.in_order(bit))
    else:
        masked = builder.in_order(bit).scaled(np.rint(change.offset / step), 0)
    if off_scale.any() or off_offset.any():
        masked = add_streams(builder, codes(off_scale, off_offset), masked, subtract=False)
    masked, line = to_affine(builder, masked)
    return builder.rescaled(masked, line.scale, line.offset)


def _rounded(builder: LayerBuilder, x: Value, factor: Array, bias: Array) -> Value:
    """factor x code + bias to the nearest integer, for factors and biases that are any numbers."""
    ends = np.array([factor * code + bias for code in (x.lo, x.hi)])
    lo, hi = int(ends.min()) - 1, int(ends.max()) + 1
    code_bits, factor_bits = max(-x.lo, x.hi).bit_length(), frexp(np.abs(factor).max())[1]
    # With one bit more than the codes have, the factor's rounding moves a result by under 1/4.
    precision = max(min(code_bits + 1, _FACTOR_BITS - factor_bits), 0)
    room = MAX_BITS - 3 - max(code_bits + factor_bits, max(-lo, hi).bit_length())
    shift = min(precision, room)
    if shift < 0 or precision - shift > MAX_DROPPED_BITS:
        raise Refusal(f"its scores would need more than {MAX_BITS} bits; put a quantizer before it")
    factor = np.rint(np.ldexp(factor, precision)).astype(np.int64)
    bias = np.rint(np.ldexp(bias, shift)).astype(np.int64) + (1 << shift) // 2
    channels = builder.channels(x, [factor, bias])
    x, factor, bias = channels.value, channels.take(factor), channels.take(bias)
    layer = Requantize(channels.shape, x.tensor.dtype, factor, bias, lo, hi, shift)
    layer = replace(layer, dropped_bits=precision - shift, by_position=channels.by_position)
    return builder.emit(layer, [x], lo, hi, x.index)
