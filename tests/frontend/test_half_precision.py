"""A float16 model gives the values that onnxruntime gives."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from qonnx.core.modelwrapper import ModelWrapper

from finnlike import frontend
from finnlike.dataflow.execute import execute
from finnlike.errors import ModelError
from finnlike.graph.transform import apply
from tests.deploy.test_host import in_driver
from tests.frontend.test_operator_forms import codes, in_hardware, in_onnxruntime, model_of, node
from tests.networks.net import Built


def dense(dtype, opset, scales=(0.0213, 0.0071, 0.043), **attrs):
    """Few terms, so that float32's error in a sum seldom reaches float16's rounding."""
    x = np.random.default_rng(0).normal(size=(100, 3)).astype(dtype)
    nodes = [
        node("QuantizeLinear", ["x", "xs", "z"], ["q"], **attrs),
        node("DequantizeLinear", ["q", "xs", "z"], ["a"]),
        node("DequantizeLinear", ["w", "ws"], ["b"], axis=1),
        node("MatMul", ["a", "b"], ["p"]),
        node("Add", ["p", "bias"], ["s"]),
        node("QuantizeLinear", ["s", "ys", "z"], ["r"], **attrs),
        node("DequantizeLinear", ["r", "ys", "z"], ["y"]),
    ]
    constants = {"xs": dtype(scales[0]), "ws": dtype(scales[1] * np.array([1, 2, 0.25, 1]))}
    constants |= {"ys": dtype(scales[2]), "bias": dtype([0.1, -0.3, 0.7, 0])}
    constants |= {"w": codes((3, 4), np.int8), "z": np.int8(3)}
    output_type = TensorProto.FLOAT16 if dtype is np.float16 else TensorProto.FLOAT
    return model_of(nodes, x, constants, opset, output_type), x


@pytest.mark.parametrize(
    ("dtype", "opset", "attrs"),
    [
        (np.float16, 19, {}),
        (np.float16, 23, {}),
        (np.float16, 23, {"precision": TensorProto.FLOAT}),
        (np.float32, 23, {"precision": TensorProto.FLOAT16}),
    ],
)
def test_hardware_rounds_as_onnxruntime_does(dtype, opset, attrs):
    proto, x = dense(dtype, opset, **attrs)
    result, expected = Built(ModelWrapper(proto)), in_onnxruntime(proto, x)
    assert frontend.macs(result.model) == (1200, 1200)
    for stage in (result.imported, result.model):
        np.testing.assert_array_equal(execute(stage, [{"x": x}])[0]["y"], expected, strict=True)


BETWEEN = {
    "a view": [node("Flatten", ["a"], ["v"]), node("MatMul", ["v", "b"], ["s"])],
    "a lone view": [
        node("MatMul", ["a", "b"], ["p"]),
        node("Flatten", ["p"], ["v"]),
        node("Add", ["v", "bias"], ["s"]),
    ],
    "a clip": [node("MatMul", ["a", "b"], ["p"]), node("Clip", ["p", "ys"], ["s"])],
    "weights that are quantized in the graph": [
        node("QuantizeLinear", ["floats", "xs", "z"], ["codes"]),
        node("DequantizeLinear", ["codes", "xs", "z"], ["v"]),
        node("MatMul", ["a", "v"], ["s"]),
    ],
    "a product in float32": [
        node("Cast", ["a"], ["a32"], to=TensorProto.FLOAT),
        node("Cast", ["b"], ["b32"], to=TensorProto.FLOAT),
        node("MatMul", ["a32", "b32"], ["p"]),
        node("Cast", ["p"], ["s"], to=TensorProto.FLOAT16),
    ],
}


@pytest.mark.parametrize("case", BETWEEN)
def test_where_the_roundings_lie(case):
    proto, x = dense(np.float16, 19)
    nodes = [*proto.graph.node[:3], *BETWEEN[case], *proto.graph.node[-2:]]
    proto.graph.ClearField("node")
    proto.graph.node.extend(nodes)
    floats = np.float16(codes((3, 4), np.int8) / 100)
    proto.graph.initializer.append(numpy_helper.from_array(floats, "floats"))
    np.testing.assert_array_equal(in_hardware(proto, x), in_onnxruntime(proto, x))


@pytest.mark.parametrize("opset", [19, 23])
def test_a_driver_rounds_alike(opset, tmp_path):
    proto, x = dense(np.float16, opset)
    outputs, models = in_driver(Built(ModelWrapper(proto)).design, tmp_path, [x])
    assert not models
    np.testing.assert_array_equal(outputs[0], in_onnxruntime(proto, x), strict=True)


def test_importing_again_changes_nothing():
    imported = apply(ModelWrapper(dense(np.float16, 19)[0]), frontend.ImportModel())
    assert apply(imported, frontend.ImportModel()).graph == imported.graph


def test_scales_that_are_powers_of_two_keep_the_operands_narrow():
    proto, x = dense(np.float16, 19, scales=(2**-5, 2**-7, 2**-4))
    result = Built(ModelWrapper(proto))
    np.testing.assert_array_equal(result.run({"x": x})["y"], in_onnxruntime(proto, x))
    (product,) = (i.layer for i in result.design.layers if i.layer.macs)
    assert product.inputs[0].dtype.bits == 8
    assert np.abs(product.weights).max() <= 128


def test_another_precision_is_named():
    proto, _ = dense(np.float32, 23, precision=TensorProto.BFLOAT16)
    with pytest.raises(ModelError, match="divides as bfloat16"):
        Built(ModelWrapper(proto))


@pytest.mark.parametrize("op_type", ["LayerNormalization", "RMSNormalization"])
def test_a_norm_takes_its_input_rounded(op_type):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 8)).astype(np.float16)
    nodes = [
        node("QuantizeLinear", ["x", "scale", "z"], ["q"]),
        node("DequantizeLinear", ["q", "scale", "z"], ["a"]),
        node(op_type, ["a", "gain"], ["n"]),
        node("QuantizeLinear", ["n", "scale", "z"], ["r"]),
        node("DequantizeLinear", ["r", "scale", "z"], ["y"]),
    ]
    constants = {"scale": np.float16(0.031), "z": np.int8(3), "gain": x[0] / 4 + 1}
    proto = model_of(nodes, x, constants, 23, TensorProto.FLOAT16)
    result = Built(ModelWrapper(proto))
    assert "Normalize" in result.kinds
    np.testing.assert_array_equal(result.run({"x": x})["y"], in_onnxruntime(proto, x))
