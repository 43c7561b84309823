"""onnxruntime's operator form: nodes from codes to codes, rewritten with explicit quantizers."""

import numpy as np
from onnx import TensorProto

from finnlike.errors import ModelError
from finnlike.frontend.read.expansion import Expansion, Lowering
from finnlike.frontend.read.softmax import ONE_AXIS_OPSET
from finnlike.graph.graph import Node

#: The axes along which 1-D scales and zero points lie: the first operand's, and the second's.
#: They are stated at every opset, since finnlike itself runs a DequantizeLinear of constants.
_AXES = {"Conv": (1, 0), "MatMul": (-2, -1)}


def _centred(make: Expansion, codes: str, zero: str, axis: int) -> str:
    """The codes less their zero point, as floats."""
    ones = np.ones(np.shape(make.graph.constants.get(zero, 1)))
    return make("DequantizeLinear", codes, ones, zero, axis=axis)


def _integer_matrix(node: Node, make: Expansion) -> None:
    """ConvInteger and MatMulInteger."""
    op_type = node.op_type.removesuffix("Integer")
    x, w, x_zero, w_zero = make.operands(2, 4)
    if not make.are_constant(x_zero, w_zero):
        return
    x_axis, w_axis = _AXES[op_type]
    operands = _centred(make, x, x_zero, x_axis), _centred(make, w, w_zero, w_axis)
    make("Cast", make(op_type, *operands, named=True, **node.attrs), to=TensorProto.INT32)


def _linear_matrix(node: Node, make: Expansion) -> None:
    """QLinearConv and QLinearMatMul."""
    op_type = node.op_type.removeprefix("QLinear")
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias = make.operands(8, 9)
    attrs, constants = dict(node.attrs), make.graph.constants
    parameters = x_scale, x_zero, w_scale, w_zero, y_scale, y_zero
    if attrs.pop("channels_last", 0) or not (all(parameters) and make.are_constant(*parameters)):
        return
    scalars = (y_scale, y_zero, x_scale) if op_type == "Conv" else (y_scale, y_zero)
    if max(constants[name].size for name in scalars) > 1:
        return  # ONNX names no axis for them
    _check_scales(make, x_scale, w_scale, y_scale)
    x_axis, w_axis = _AXES[op_type]
    operands = [_centred(make, x, x_zero, x_axis), _centred(make, w, w_zero, w_axis)]
    if bias:
        operands.append(make("Cast", bias, to=TensorProto.FLOAT))
    sums = make(op_type, *operands, named=True, **attrs)
    if op_type == "Conv":
        w_scale = _by_output_channel(make, w_scale, w)
    elif constants[x_scale].ndim == 1 and constants[x_scale].size > 1:  # one for each row
        x_scale = make.constant(constants[x_scale][:, None])
    _requantize(make, sums, make("Mul", x_scale, w_scale), y_scale, y_zero)


def _gemm(node: Node, make: Expansion) -> None:
    """QGemm. With no scale for its result, it gives floats."""
    x, x_scale, x_zero, w, w_scale, w_zero, bias, y_scale, y_zero = make.operands(6, 9)
    are_fixed = make.are_constant(x_scale, x_zero, w_scale, w_zero, y_scale, y_zero)
    if not (are_fixed and x_scale and w_scale) or bool(y_scale) != bool(y_zero):
        return
    _check_scales(make, x_scale, w_scale, y_scale)
    layout = {key: node.attrs.get(key, 0) for key in ("transA", "transB")}
    output_axis = 0 if layout["transB"] else 1
    operands = [_centred(make, x, x_zero, axis=0), _centred(make, w, w_zero, output_axis)]
    operands.append(make("Cast", bias, to=TensorProto.FLOAT) if bias else make.constant(0))
    sums = make("Gemm", *operands, named=True, **layout)
    scale = make("Mul", make("Mul", node.attrs.get("alpha", 1), x_scale), w_scale)
    if y_scale:
        _requantize(make, sums, scale, y_scale, y_zero)
    else:
        make("Mul", sums, scale)


def _requantize(make: Expansion, sums: str, scale: str, y_scale: str, y_zero: str) -> None:
    """Whole sums times one float32 factor, which rounds just where onnxruntime does.

    Scaling the operands instead would round every term, should the product run on the host.
    """
    make("QuantizeLinear", make("Mul", sums, make("Div", scale, y_scale)), 1, y_zero)


def _by_output_channel(make: Expansion, values: str, weights: str) -> str:
    """1-D values, with a further axis for each of the kernel's. Tidying computes them."""
    kernel = make("Slice", make("Shape", weights), *(make.constant([n], np.int64) for n in (2, 99)))
    shape = make("Concat", make.constant([-1], np.int64), make("Div", kernel, kernel), axis=0)
    return make("Reshape", values, shape)


def _check_scales(make: Expansion, *scales: str) -> None:
    for name in filter(None, scales):
        if not (make.graph.constants[name].size and make.graph.constants[name].all()):
            raise ModelError(
                f"{make.node} has a scale '{name}' that is empty or zero, so it defines no grid. "
                "Calibrate the quantizer, and export the model again."
            )


def _linear_elementwise(node: Node, make: Expansion) -> None:
    """QLinearAdd and its kin: each operand and the result has a scale and a zero point."""
    op_type = node.op_type.removeprefix("QLinear")
    count = 2 if op_type in ("Add", "Mul") else 1
    *given, y_scale, y_zero = make.operands(3 * count + 1, 3 * count + 2)
    x_zero, graph = given[2], make.graph
    if not y_zero and x_zero in graph.constants:  # the result has the operands' type
        y_zero = graph.add_constant(x_zero, np.zeros_like(graph.constants[x_zero]))
    attrs = dict(node.attrs)
    if attrs.pop("channels_last", 0) or not y_zero:
        return
    operands = [make("DequantizeLinear", *given[3 * i : 3 * i + 3]) for i in range(count)]
    make("QuantizeLinear", make(op_type, *operands, named=True, **attrs), y_scale, y_zero)


def _linear_softmax(node: Node, make: Expansion) -> None:
    """Its kernel multiplies by the whole part of the reciprocal of the result's scale."""
    x, x_scale, x_zero, y_scale, y_zero = make.operands(5, 5)
    has_one_axis = node.attrs.get("opset", 0) >= ONE_AXIS_OPSET
    axis = node.attrs.get("axis", -1 if has_one_axis else 1)
    means_the_same = axis == -1 or has_one_axis == (make.graph.opsets[""] >= ONE_AXIS_OPSET)
    if not (means_the_same and y_scale and y_zero and make.are_constant(y_scale)):
        return
    _check_scales(make, y_scale)
    p = make("Softmax", make("DequantizeLinear", x, x_scale, x_zero), axis=axis, named=True)
    make("QuantizeLinear", make("Mul", p, np.floor(1 / make.graph.constants[y_scale])), 1, y_zero)


def _linear_where(node: Node, make: Expansion) -> None:
    condition, *given, y_scale, y_zero = make.operands(9, 9)
    choices = make("DequantizeLinear", *given[:3]), make("DequantizeLinear", *given[3:])
    make("QuantizeLinear", make("Where", condition, *choices, named=True), y_scale, y_zero)


def _linear_concat(node: Node, make: Expansion) -> None:
    """Each part is brought to the result's grid before they join, so one scale serves it all."""
    if len(node.inputs) < 5 or len(node.inputs) % 3 != 2:
        raise ModelError(f"{node} has {len(node.inputs)} inputs. Export the model again.")
    y_scale, y_zero, *given = node.inputs
    parts = [
        make("QuantizeLinear", make("DequantizeLinear", *given[at : at + 3]), y_scale, y_zero)
        for at in range(0, len(given), 3)
    ]
    make("Concat", *parts, named=True, **node.attrs)


OPERATOR_FORMS: dict[str, Lowering] = {
    "ConvInteger": _integer_matrix,
    "MatMulInteger": _integer_matrix,
    "QLinearConv": _linear_matrix,
    "QLinearMatMul": _linear_matrix,
    "QGemm": _gemm,
    "QLinearSoftmax": _linear_softmax,
    "QLinearWhere": _linear_where,
    "QLinearConcat": _linear_concat,
    **{
        f"QLinear{op_type}": _linear_elementwise
        for op_type in ("Add", "Mul", "Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool")
    },
}
