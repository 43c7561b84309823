"""A minifloat quantizer over many channels, with no table of thresholds for each.

Its levels are not evenly spaced, so no requantizer gives them. But one can bring all channels to
a fixed-point number with two bits to spare, rounded to odd. Rounding that again gives what one
rounding would have, in every mode, and takes a single row of thresholds.
"""

from dataclasses import replace

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.frontend.numerics.exact import TO_ODD, ExactQuantizer
from finnlike.frontend.numerics.staircase import QuantizedFunction
from finnlike.frontend.rules.pointwise import pointwise
from finnlike.frontend.rules.quantize import by_channel, quantize, requantized
from finnlike.frontend.streamline.expr import Apply, Expr, Scaled, unbroadcast
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.graph import elementwise
from finnlike.graph.elementwise import Op
from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.runtime.quantizers import Grid

#: Up to this many bits, the thresholds of all channels are smaller than a multiplier.
_SMALL_TABLE_BITS = 1 << 16
#: A requantizer's sum has no room for the results of a wider format.
_WIDEST = 36


@rule("FloatQuant", "QuantizeLinear", before=pointwise, layout=LayoutHint.KEEPS_AXES)
def minifloat_in_two_roundings(scope: Scope, node: Node) -> Value:
    """It declines where thresholds alone are better, or the only way."""
    shape, builder = scope.source.shape(node.outputs[0]), scope.builder
    lowered = elementwise.lower(node, scope.source, len(shape), scope.source.constants.get)
    grid = lowered.op.grid(*lowered.parameters) if lowered else None
    if lowered is None or grid is None or grid.mantissa_bits is None:
        raise Refusal("it gives no minifloat")
    x, op = scope.value(node.inputs[0]).broadcast(shape), lowered.op
    scale, *format_parameters = map(unbroadcast, lowered.parameters)
    unscaled = [np.ones((), np.float32), *format_parameters]
    unit_grid = op.grid(*unscaled)
    unit, bits = unit_grid.scale, int(unit_grid.hi.max()).bit_length()
    quotient = replace(x, expr=Apply(Op("Div"), (x.expr, scale), node.name))
    line, saturates = quotient.line, op.attrs.get("saturation", op.attrs.get("saturate", 1))
    if line is None or not saturates or op.attrs.get("precision") or bits > _WIDEST:
        raise Refusal("it is not one rounding of a line")

    # The quantizer's input in quarters of its least subnormal.
    in_quarters = replace(quotient, expr=_rounded_to_odd(quotient.expr, unit / 2, bits + 2))
    channels, function = by_channel(builder, in_quarters, Grid.of(unit / 2, 0, 0, 0))
    if _table_bits(function, grid.mantissa_bits, bits) <= _SMALL_TABLE_BITS:
        raise Refusal("its thresholds are few")
    zero = np.zeros((), np.int64)
    exact = ExactQuantizer(4 * line.scale / unit, 4 * line.offset / unit, zero, TO_ODD, zero)
    exact = exact.with_arrays(lambda values: channels.take(values)[:, None])
    quarters = requantized(builder, channels, function, exact)
    if quarters is None or not isinstance(quarters.expr, Scaled) or quarters.expr.offset.any():
        raise Refusal("no one requantizer suits its channels")

    rounded = Apply(op, (Scaled.of(unit / 4), *unscaled), node.name)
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
