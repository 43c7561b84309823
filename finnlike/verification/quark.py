"""AMD Quark's quantizers, as its library for onnxruntime computes them.

They are ONNX's QuantizeLinear and DequantizeLinear, for integers of up to 32 bits at any opset.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from finnlike.errors import ModelError
from finnlike.graph.graph import Node
from finnlike.graph.runtime import CHECK_THE_NODE
from finnlike.graph.types import Array

DOMAINS = ("com.amd.quark", "com.vai.quantize")


def with_standard_name(node: Node) -> Node:
    """The node under the name by which its error is bounded. Its domain still says who runs it."""
    if node.domain not in DOMAINS:
        return node
    return replace(node, op_type=node.op_type.removeprefix("Extended").removeprefix("Vitis"))


def run(node: Node, given: Mapping[str, Array]) -> list[Array]:
    operands = [given[name] for name in node.inputs if name]
    is_quantizer = node.op_type in ("QuantizeLinear", "DequantizeLinear")
    if not is_quantizer or len(operands) != 3 or operands[2].dtype.kind not in "iu":
        raise ModelError(f"Only Quark's own library can run {node}. {CHECK_THE_NODE}")
    x, scale, zero = operands
    if scale.size > 1:
        axes_after = x.ndim - 1 - node.attrs.get("axis", 1) % x.ndim
        scale, zero = (values.reshape(-1, *[1] * axes_after) for values in (scale, zero))
    else:
        scale, zero = scale.reshape(()), zero.reshape(())
    if node.op_type == "DequantizeLinear":
        return [np.asarray((x.astype(np.int64) - zero).astype(np.float32) * scale)]
    limits = np.iinfo(zero.dtype)
    with np.errstate(all="ignore"):
        codes = np.rint(x / scale).astype(np.float64) + zero
        return [np.asarray(np.clip(codes, limits.min, limits.max).astype(zero.dtype))]
