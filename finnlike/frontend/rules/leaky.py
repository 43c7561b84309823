"""A wide quantizer after a LeakyRelu or PRelu: two lines, and so two requantizers.

One follows the upper slope and rests at the bend below it, and one the lower. Whichever side a
code is on, the other gives the bend's level, so their sum less that level is the whole function.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from finnlike.frontend.numerics.linear import as_line
from finnlike.frontend.rules.arithmetic import add_streams
from finnlike.frontend.rules.quantize import by_channel
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.expr import Apply, Expr, Scaled, evaluate, interpret, postorder
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.value import Value
from finnlike.graph.elementwise import Op
from finnlike.runtime.quantizers import Grid

#: Up to this many levels in a channel, or thresholds in all, one table is the smaller.
_FEW_LEVELS, _SMALL_TABLE = 1024, 1 << 14


def in_two_slopes(
    builder: LayerBuilder, y: Value, grid: Grid, quantized: Callable[[Value], Value]
) -> Value | None:
    """`y`, on which a quantizer is the last thing pending. `quantized` converts such a value."""
    parts = (part for part in postorder(y.expr) if isinstance(part, Apply))
    bends = [part for part in parts if part.op.op_type in ("LeakyRelu", "PRelu")]
    if len(bends) != 1 or np.max(grid.hi - grid.lo) <= _FEW_LEVELS:
        return None
    (bend,), zero = bends, np.zeros((), np.float32)
    x, *slopes = bend.operands
    slope = slopes[0] if slopes else np.asarray(bend.op.attrs.get("alpha", 0.01), np.float32)
    upper, lower = Apply(Op("Relu"), (x,)), Apply(Op("Mul"), (Apply(Op("Min"), (x, zero)), slope))
    sides = [_replaced(y.expr, bend, side) for side in (upper, lower)]
    if not all(_rounds_a_line(side, y) for side in sides):
        return None
    _, function = by_channel(builder, y, grid)
    levels = min(int(np.ptp(function.end_levels)), y.hi - y.lo)
    if levels <= _FEW_LEVELS or levels * function.channels <= _SMALL_TABLE:
        return None

    above, below = (quantized(replace(y, expr=side)) for side in sides)
    at_bend = evaluate(_replaced(y.expr, bend, Scaled.of(0)), zero, y.replay_dtype)
    total, line = to_affine(builder, add_streams(builder, above, below, subtract=False))
    return total.scaled(line.scale, line.offset - (grid.scale * grid.codes(at_bend) + grid.offset))


def _replaced(expr: Expr, old: Apply, new: Expr) -> Expr:
    def apply(part: Apply, operands: list[Any]) -> Any:
        return new if part is old else replace(part, operands=tuple(operands))

    return interpret(expr, lambda leaf: leaf, apply, lambda constant: constant)


def _rounds_a_line(expr: Expr, y: Value) -> bool:
    x = expr.operands[0] if isinstance(expr, Apply) else None
    return isinstance(x, Expr) and as_line(x, y.lo, y.hi) is not None
