"""A minifloat quantizer over many channels, with no table of thresholds for each.

Its levels are not evenly spaced, so no requantizer gives them. But one can bring all channels to
a fixed-point number with two bits to spare, rounded to odd. Rounding that again gives what one
rounding would have, in every mode, and takes a single row of thresholds.
"""

from dataclasses import replace

import numpy as np

from finnlike.frontend.numerics.exact import TO_ODD, ExactQuantizer
from finnlike.frontend.numerics.linear import as_line
from finnlike.frontend.numerics.staircase import QuantizedFunction
from finnlike.frontend.rules.quantize import by_channel, quantize, requantized
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.expr import Apply, Expr, Scaled
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.value import Value
from finnlike.graph.elementwise import Op
from finnlike.graph.types import Array
from finnlike.runtime.quantizers import Grid

#: Up to this many bits, the thresholds of all channels are smaller than a multiplier.
_SMALL_TABLE_BITS = 1 << 16
#: A requantizer's sum has no room for the results of a wider format.
_WIDEST = 36


def in_two_roundings(builder: LayerBuilder, y: Value, grid: Grid) -> Value | None:
    """`y`, on which a minifloat's quantizer is the last thing pending.

    None where thresholds alone are better, or the only way.
    """
    assert isinstance(y.expr, Apply) and grid.mantissa_bits is not None
    op, (x, scale, *others) = y.expr.op, y.expr.operands
    unscaled = [np.ones((), np.float32), *map(np.asarray, others)]
    unit_grid = op.grid(*unscaled)
    unit, bits = unit_grid.scale, int(unit_grid.hi.max()).bit_length()
    quotient = Apply(Op("Div"), (x, scale))
    line = as_line(quotient, y.lo, y.hi)
    saturates = op.attrs.get("saturation", op.attrs.get("saturate", 1))
    if line is None or not saturates or op.attrs.get("precision") or bits > _WIDEST:
        return None

    # The quantizer's input in quarters of its least subnormal.
    in_quarters = replace(y, expr=_rounded_to_odd(quotient, unit / 2, bits + 2))
    channels, function = by_channel(builder, in_quarters, Grid.of(unit / 2, 0, 0, 0))
    if _table_bits(function, grid.mantissa_bits, bits) <= _SMALL_TABLE_BITS:
        return None
    zero = np.zeros((), np.int64)
    exact = ExactQuantizer(4 * line.scale / unit, 4 * line.offset / unit, zero, TO_ODD, zero)
    exact = exact.with_arrays(lambda values: channels.take(values)[:, None])
    quarters = requantized(builder, channels, function, exact)
    if quarters is None:
        return None

    quarters, levels = to_affine(builder, quarters)
    quarters = builder.rescaled(quarters, 1, levels.offset)  # or its channels would differ again
    rounded = replace(y.expr, operands=(Scaled.of(unit / 4), *unscaled))
    return quantize(builder, replace(quarters, expr=rounded), None, unit_grid).scaled(grid.scale, 0)


def _rounded_to_odd(x: Expr, step: Array, bits: int) -> Expr:
    """The sum of x's floor and ceiling, in steps. That is odd unless x is a whole step."""
    parameters = step.astype(np.float32), np.zeros((), np.float32), np.array(bits, np.float32)
    ways = (Op("Quant", {"rounding_mode": mode}) for mode in ("FLOOR", "CEIL"))
    return Apply(Op("Add"), tuple(Apply(way, (x, *parameters)) for way in ways))


def _table_bits(function: QuantizedFunction, mantissa_bits: int, code_bits: int) -> int:
    """About what the thresholds of all channels would take. With one channel, none can be saved."""
    signs = 1 + bool(function.end_levels.min() < 0)
    levels = signs * (code_bits - mantissa_bits + 1) << mantissa_bits
    return (function.channels - 1) * levels * (function.hi - function.lo).bit_length()
