"""Multiply-accumulates on the host are counted, whichever operator hides them."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from qonnx.core.modelwrapper import ModelWrapper

from finnlike import frontend
from tests.frontend.test_operator_forms import after_a_product, node
from tests.networks.net import Built

IN_HARDWARE = 2 * 8 * 4


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def floats(*shape):
    """Weights that lie on no grid."""
    return np.random.default_rng(0).normal(size=shape).astype(np.float32) ** 9


def on_host(nodes, constants, opset=17, functions=()):
    """The nodes read 'p', of shape [2, 4]."""
    proto, _ = after_a_product(nodes, constants, opset)
    proto.functions.extend(functions)
    proto.opset_import.append(helper.make_opsetid("mine", 1))
    total, in_hardware = frontend.macs(Built(ModelWrapper(proto)).model)
    assert in_hardware == IN_HARDWARE
    return total - in_hardware


def contrib(op_type, inputs, **attrs):
    return node(op_type, inputs, ["y"], domain="com.microsoft", **attrs)


def reshaped(*shape):
    return [
        node("Constant", [], ["shape"], value_ints=shape),
        node("Reshape", ["p", "shape"], ["r"]),
    ]


@pytest.mark.parametrize(("op_type", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(op_type, gates):
    layer = node(op_type, ["r", "W", "R"], ["y"], hidden_size=5, direction="bidirectional")
    weights = {"W": ones(2, gates * 5, 4), "R": ones(2, gates * 5, 5)}
    steps = directions = 2
    assert on_host([*reshaped(2, 1, 4), layer], weights) == steps * directions * gates * 5 * (4 + 5)


@pytest.mark.parametrize(
    ("equation", "shape", "count"),
    [
        ("ij,jk->ik", (4, 3), 24),
        ("...j, kj", (3, 4), 24),
        ("ij,ij->i", (2, 4), 8),
        ("ij,kjj->ik", (3, 4, 4), 24),
        ("ij,ij->ij", (2, 4), 0),
    ],
)
def test_einsum(equation, shape, count):
    einsum = node("Einsum", ["p", "m"], ["y"], equation=equation)
    assert on_host([einsum], {"m": floats(*shape)}) == count


def test_the_variants_of_onnxruntime():
    packed = {"m": ones(3, 1, 8, dtype=np.uint8), "s": ones(3)}
    few_bits = contrib("MatMulNBits", ["p", "m", "s"], K=4, N=3, bits=4, block_size=16)
    assert on_host([few_bits], packed) == 2 * 4 * 3
    assert on_host([contrib("FusedMatMul", ["p", "m"], transA=1)], {"m": ones(2, 5)}) == 4 * 2 * 5
    conv = contrib("FusedConv", ["r", "m"], activation="Relu")
    assert on_host([*reshaped(1, 2, 2, 2), conv], {"m": ones(3, 2, 1, 1)}) == 4 * 3 * 2
    gemm = [
        node("QuantizeLinear", ["p", "step", "z"], ["q"]),
        node("ReduceMax", ["p"], ["peak"], keepdims=0),
        contrib("QGemm", ["q", "peak", "z", "m", "step", "z"]),
    ]
    constants = {"z": np.uint8(0), "m": ones(4, 3, dtype=np.uint8)}
    assert on_host(gemm, constants) == 2 * 4 * 3


def test_attention():
    scores = mixing = 2 * 2 * 4
    standard = node("Attention", ["r", "r", "r"], ["y"], q_num_heads=2, kv_num_heads=2, softcap=9.0)
    assert on_host([*reshaped(1, 2, 4), standard], {}, opset=23) == scores + mixing
    projecting = contrib("Attention", ["r", "m", "bias"], num_heads=2)
    found = on_host([*reshaped(1, 2, 4), projecting], {"m": ones(4, 12), "bias": ones(12)})
    assert found == 2 * 4 * 12 + scores + mixing


def body(nodes, inputs, outputs):
    kinds = {"i": (TensorProto.INT64, []), "go": (TensorProto.BOOL, [])}
    ends = [
        [
            helper.make_tensor_value_info(name, *kinds.get(name, (TensorProto.FLOAT, None)))
            for name in names
        ]
        for names in (inputs, outputs)
    ]
    return helper.make_graph(nodes, "body", *ends)


def test_bodies_of_branches_loops_and_functions():
    matrix, product = {"m": ones(4, 4)}, node("MatMul", ["v", "m"], ["u"])
    branches = {
        "then_branch": body([node("Neg", ["p"], ["v"]), product], [], ["u"]),
        "else_branch": body([node("Neg", ["p"], ["v"])], [], ["v"]),
    }
    choice = [
        node("ReduceMax", ["p"], ["top"], keepdims=0),
        node("Greater", ["top", "step"], ["high"]),
        node("If", ["high"], ["y"], **branches),
    ]
    assert on_host(choice, matrix) == 2 * 4 * 4
    loop = node("Loop", ["n", "", "p"], ["y"], body=body([product], ["i", "go", "v"], ["go", "u"]))
    assert on_host([loop], matrix | {"n": np.int64(3)}) == 3 * 2 * 4 * 4
    scan = node("Scan", ["p"], ["y"], body=body([product], ["v"], ["u"]), num_scan_inputs=1)
    assert on_host([scan], matrix) == 2 * 4 * 4
    einsum = node("Einsum", ["v", "m"], ["u"], equation="ij,jk")
    opsets = [helper.make_opsetid("", 17)]
    function = helper.make_function("mine", "Dense", ["v", "m"], ["u"], [einsum], opsets)
    call = node("Dense", ["p", "m"], ["y"], domain="mine")
    assert on_host([call], {"m": floats(4, 4)}, functions=[function]) == 2 * 4 * 4
