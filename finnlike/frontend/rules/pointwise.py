"""Elementwise operators. They stay pending until a quantizer, or until two streams meet."""

from dataclasses import replace
from functools import partial

import numpy as np
from onnx import helper

from finnlike.dataflow.layer import Refusal
from finnlike.frontend.numerics.exact import exact_quantizer
from finnlike.frontend.numerics.linear import as_line
from finnlike.frontend.rules.arithmetic import add_streams, multiply_streams
from finnlike.frontend.rules.leaky import in_two_slopes
from finnlike.frontend.rules.minifloat import in_two_roundings
from finnlike.frontend.rules.quantize import clip_after, quantize
from finnlike.frontend.rules.residual_stream import add_to_residual, is_residual
from finnlike.frontend.rules.retrace import on_one_stream
from finnlike.frontend.rules.rotation import rotated
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.expr import Apply, Expr, Scaled, unbroadcast
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.graph import elementwise
from finnlike.graph.elementwise import Op
from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.runtime.quantizers import QUANTIZERS, Grid

#: Operators that cannot overflow a narrow integer type.
_SAFE_ON_INTEGERS = {"Clip", "Relu", "Max", "Min", "QuantizeLinear", "Where", "Sign"}


@rule(*elementwise.OP_TYPES - {"Max", "Min"}, layout=LayoutHint.KEEPS_AXES)
def pointwise(scope: Scope, node: Node) -> Value | dict[str, Value]:
    """Extends what is pending on one stream, or joins two, or ends it all in a quantizer."""
    shape, dtype = scope.source.shape(node.outputs[0]), scope.source.info[node.outputs[0]].dtype
    lowered = elementwise.lower(node, scope.source, len(shape), scope.source.constants.get)
    if lowered is None:
        raise Refusal("its parameters are computed at run time, or apply to blocks of elements")
    may_wrap = dtype.itemsize < 4 and node.op_type not in _SAFE_ON_INTEGERS
    if dtype.kind in "iu" and (may_wrap or node.op_type == "Div"):
        raise Refusal(f"it wraps round or truncates in {dtype}")
    op, given = lowered
    names = [operand for operand in given if isinstance(operand, str)]
    values = [scope.value(name).broadcast(shape) for name in names]
    if not share_codes(values) and (retraced := on_one_stream(scope, node, names)):
        values = [value.broadcast(shape) for value in retraced]
    named = dict(zip(names, values, strict=True))
    operands = [named[operand] if isinstance(operand, str) else operand for operand in given]
    x, *others = values
    if not share_codes(values):
        if node.op_type not in ("Add", "Sub", "Mul"):
            raise Refusal("of two streams, hardware takes only Add, Sub, Mul, Max, Min and Mean")
        if node.op_type == "Mul":
            return multiply_streams(scope.builder, x, others[0])
        if rotation := rotated(scope, node, x, others[0]):
            return rotation
        add = add_to_residual if is_residual(scope, node) else add_streams
        return add(scope.builder, x, others[0], node.op_type == "Sub")

    parts = tuple(y.expr if isinstance(y, Value) else unbroadcast(y) for y in operands)
    lo, hi = min(y.lo for y in (x, *others)), max(y.hi for y in (x, *others))
    y = replace(x, lo=lo, hi=hi, expr=Apply(op, parts, node.name))
    if node.op_type == "DequantizeLinear" and isinstance(x.expr, Scaled) and (line := y.line):
        return y.scaled(*line.terms)  # its input is whole, so it rounds just once
    if node.op_type not in QUANTIZERS and node.op_type not in elementwise.WHOLE:
        return y

    name, floor, ceiling = clip_after(scope, node)
    limits = None if name == node.outputs[0] else (floor, ceiling)
    return {name: quantized(scope.builder, node, limits, y)}


def share_codes(values: list[Value]) -> bool:
    """Whether each element of the one has the same code in all the others."""
    x, *others = values
    return all(y.stream == x.stream and y.index == x.index for y in others)


def quantized(
    builder: LayerBuilder, node: Node, limits: tuple[Array, Array] | None, y: Value
) -> Value:
    """y, on which the quantizer `node` is the last thing pending, and then a Clip to any limits."""
    again = partial(quantized, builder, node, limits)
    if joined := builder.by_branch(y, again, narrows=True):
        return joined
    assert isinstance(y.expr, Apply)
    op, (x, *others) = y.expr.op, y.expr.operands
    parameters = [operand for operand in others if not isinstance(operand, Expr)]
    grid = op.grid(*parameters) if node.op_type in QUANTIZERS else Grid.of(1, 0, 0, 0)
    if grid.mantissa_bits is not None:
        if codes := in_two_roundings(builder, y, grid):
            return codes
    elif not limits and (codes := in_two_slopes(builder, y, grid, again)):
        return codes
    line = as_line(x, y.lo, y.hi) if isinstance(x, Expr) else None
    exact = exact_quantizer(op, parameters, grid, line, y.lo, y.hi) if line else None
    if limits:
        y = replace(y, expr=_applied("Clip", node, y.expr, *limits))
    return quantize(builder, y, exact, grid)


def _applied(op_type: str, node: Node, x: Expr, *constants: Array) -> Apply:
    return Apply(Op(op_type), (x, *map(unbroadcast, constants)), node.name)


@rule("BatchNormalization", layout=LayoutHint.KEEPS_AXES)
def batch_norm(scope: Scope, node: Node) -> Value:
    """Leaves one product and one sum pending, with the roundings that onnxruntime makes."""
    x = scope.value(node.inputs[0])
    if any(map(scope.is_used, node.outputs[1:])) or node.attrs.get("training_mode"):
        raise Refusal("it is in training mode; export the model in evaluation mode")
    per_channel = (-1, *[1] * (len(x.shape) - 2))
    statistics = (scope.required(node, position, "statistic") for position in range(1, 5))
    gain, bias, mean, variance = (s.astype(np.float32).reshape(per_channel) for s in statistics)
    with np.errstate(all="ignore"):
        gain = gain * (1 / np.sqrt(variance + np.float32(node.attrs.get("epsilon", 1e-5))))
    product = _applied("Mul", node, x.expr, gain)
    return replace(x, expr=_applied("Add", node, product, bias - mean * gain))


@rule("Cast", layout=LayoutHint.KEEPS_AXES)
def cast(scope: Scope, node: Node) -> Value:
    """A Cast to float16 is a pending rounding. One to a type that holds the values is dropped."""
    x, dtype = scope.value(node.inputs[0]), helper.tensor_dtype_to_np_dtype(node.attrs["to"])
    if dtype in (np.float32, np.float64):
        return x
    if dtype == np.float16:
        return replace(x, expr=Apply(Op("Cast", {"to": node.attrs["to"]}), (x.expr,), node.name))
    line = x.line
    if dtype.kind in "iu" and line and not line.clamps and line.has_whole_terms:
        least, greatest = line.ends(x.lo, x.hi)
        if np.iinfo(dtype).min <= least.min() and greatest.max() <= np.iinfo(dtype).max:
            return x.scaled(*line.terms)
    raise Refusal(f"it may round or wrap its input to {dtype}")
