"""Composite operators, rewritten on import as the plain ones that they stand for."""

import numpy as np

from finnlike.errors import ModelError
from finnlike.frontend.read.expansion import Expansion, Lowering
from finnlike.frontend.read.operator_form import OPERATOR_FORMS
from finnlike.frontend.read.skip_norms import SKIP_NORMS
from finnlike.graph.graph import Node


def _identity(node: Node, make: Expansion) -> None:
    make.nodes.append(Node("Identity", node.inputs[:1], [], name=node.name))


def _dropout(node: Node, make: Expansion) -> None:
    x, _, training = make.operands(1, 3)
    if not make.are_constant(training) or np.any(make.graph.constants.get(training, False)):
        raise ModelError(f"{node} is in training mode. Export the model in evaluation mode.")
    if any(node.outputs[1:]):  # the mask keeps everything
        make("ConstantOfShape", make("Shape", x), value=np.ones(1, bool))
        make.nodes[-1].outputs = node.outputs[1:]
    _identity(node, make)


def _sum(node: Node, make: Expansion) -> None:
    total = make("Identity", node.inputs[0])
    for name in node.inputs[1:]:
        total = make("Add", total, name)


def _reciprocal(node: Node, make: Expansion) -> None:
    make("Div", 1, *make.operands(1, 1), named=True)


def _swish(node: Node, make: Expansion) -> None:
    (x,) = make.operands(1, 1)
    alpha = node.attrs.get("alpha", 1.702 if node.op_type == "QuickGelu" else 1.0)
    make("Mul", x, make("Sigmoid", make("Mul", x, alpha)), named=True)


def _gelu(node: Node, make: Expansion) -> None:
    """onnxruntime's own Gelu, which models use whose opset has none."""
    if not node.domain:
        return
    (x,) = make.operands(1, 1)
    gate = make("Add", make("Erf", make("Mul", x, 0.5**0.5)), 1)
    make("Mul", make("Mul", x, 0.5), gate, named=True)


def _xnor_popcount(node: Node, make: Expansion) -> None:
    """Agreements of bits: where both are 1, and where both are 0."""
    x, w = make.operands(2, 2)
    if w not in make.graph.constants:
        return
    bits = make.graph.constants[w]
    make("Add", make("MatMul", x, 2 * bits - 1, named=True), (1 - bits).sum(axis=0))


def _quant_avg_pool(node: Node, make: Expansion) -> None:
    """qonnx's QuantAvgPool2d: the sum, shifted right until it fits `obits`."""
    (x,), attrs = make.operands(1, 1), node.attrs
    size, channels_last = attrs["kernel"], attrs.get("data_layout") == "NHWC"
    x = make("Transpose", x, perm=[0, 3, 1, 2]) if channels_last else x
    window = {"kernel_shape": [size] * 2, "strides": [attrs["stride"]] * 2}
    mean = make("AveragePool", x, named=True, **window)
    largest_sum = ((1 << attrs["ibits"]) - 1) * size**2
    shift = max(largest_sum.bit_length() - attrs["obits"], 0)
    # Half a unit more keeps the floor clear of the mean's rounding error.
    y = make("Floor", make("Div", make("Add", make("Mul", mean, size**2), 0.5), 2**shift))
    if channels_last:
        make("Transpose", y, perm=[0, 2, 3, 1])


LOWERINGS: dict[str, Lowering] = {
    "Dropout": _dropout,
    "DebugMarker": _identity,
    "Sum": _sum,
    "Reciprocal": _reciprocal,
    "Swish": _swish,
    "QuickGelu": _swish,
    "Gelu": _gelu,
    "XnorPopcountMatMul": _xnor_popcount,
    "QuantAvgPool2d": _quant_avg_pool,
    **OPERATOR_FORMS,
    **SKIP_NORMS,
}
