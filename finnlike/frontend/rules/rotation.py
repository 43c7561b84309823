"""A quantized sum of two streams whose gains differ by position, as in a rotary embedding.

An exact common scale would be as fine as the least sine, and one for each position would leave the
quantizer a table too. Here the gains are whole multiples of a fraction of the quantizer's step,
which is fine enough that their error stays within float32's. The quantizer is then a shift.
"""

import numpy as np

from finnlike.frontend.numerics.linear import Line
from finnlike.frontend.rules.arithmetic import add_streams, aligned
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.expr import CANCELLED, unbroadcast
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.graph.elementwise import quantizer_grid
from finnlike.graph.graph import Node

_VIEWS = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Identity"}
_TO_NEAREST = ("ROUND", "HALF_EVEN", "HALF_UP", "HALF_DOWN")
#: The sum may err by this share of the least size at which the quantizer's result changes, and by
#: this share of its greatest term. That is two of float32's roundings.
_ERROR = 2.0**-23


def rotated(scope: Scope, node: Node, a: Value, b: Value) -> Value | None:
    """The result of the Add or Sub `node`. None if it is no such sum."""
    builder, lines = scope.builder, [line for x in (a, b) if (line := x.line) and not line.clamps]
    if len(lines) < 2 or not a.by_position(line.scale for line in lines):
        return None
    zero_points = [code for code in map(_zero_point, lines) if code is not None]
    if len(zero_points) < 2 or not (step := _next_step(scope, node.outputs[0])):
        return None
    a, b = (
        builder.rescaled(x, 1, -zero_point).scaled(line.scale, 0)
        for x, line, zero_point in zip((a, b), lines, zero_points, strict=True)
    )
    # Each gain is rounded by up to half a unit, and its code multiplies that.
    codes = sum(max(-x.lo, x.hi) for x in (a, b))
    greatest_gain = max(np.abs(line.scale).max() for line in lines)
    coarsest = _ERROR * min(step / codes, greatest_gain)
    unit = step * 2.0 ** np.floor(np.log2(coarsest / step))
    a, b = (_in_units(builder, x, unit) for x in aligned(builder, a, b))
    return add_streams(builder, a, b, subtract=node.op_type == "Sub").scaled(unit, 0)


def _in_units(builder: LayerBuilder, x: Value, unit: float) -> Value:
    assert x.line
    return builder.rescaled(x, np.rint(x.line.scale / unit), 0)


def _zero_point(line: Line) -> int | None:
    """The one code that is zero in every element, if there is one."""
    scale, offset = np.broadcast_arrays(line.scale, line.offset)
    steepest = np.abs(scale).argmax()
    code = round(-offset.flat[steepest] / (scale.flat[steepest] or 1))
    return code if np.allclose(-code * scale, offset, rtol=CANCELLED, atol=0) else None


def _next_step(scope: Scope, name: str) -> float | None:
    """The step of the quantizer that alone reads the tensor, in the tensor's own terms.

    None unless it has one step, and its boundaries lie half-way between multiples of that.
    """
    source, gain = scope.source, 1.0
    while len(scope.readers[name]) == 1 and name not in source.outputs:
        (node,) = scope.readers[name]
        if node.op_type in ("Quant", "QuantizeLinear"):
            grid = quantizer_grid(node, source)
            scale, zero = source.operand(node, 1), source.operand(node, 2)
            is_even = grid and not grid.bipolar and grid.mantissa_bits is None
            to_nearest = node.attrs.get("rounding_mode", "ROUND").upper() in _TO_NEAREST
            if not (is_even and to_nearest) or scale is None or unbroadcast(scale).ndim:
                return None
            is_off_grid = node.op_type == "Quant" and zero is not None and np.any(zero % 1)
            return None if is_off_grid else abs(float(scale.flat[0]) / gain)
        factor = source.operand(node, 1)
        if (
            node.op_type in ("Mul", "Div")
            and factor is not None
            and factor.size == 1
            and factor.all()
        ):
            gain *= factor.item() if node.op_type == "Mul" else 1 / factor.item()
        elif node.op_type not in _VIEWS:
            return None
        name = node.outputs[0]
    return None
