"""The driver's share of a model, in numpy, against the executor. Layers stand in for the board."""

import json
from dataclasses import replace

import numpy as np
import pytest
from qonnx.core.modelwrapper import ModelWrapper

from finnlike.dataflow.design import Partition
from finnlike.dataflow.execute import execute, integer_engine
from finnlike.dataflow.frames import stack_frames
from finnlike.deploy.program import HostProgram
from finnlike.frontend import InputSpec
from finnlike.graph.graph import Node
from finnlike.graph.runtime import run_node
from finnlike.runtime.host import Host
from finnlike.runtime.operators import ELEMENTWISE, INEXACT
from tests.deploy import nets
from tests.frontend.test_operator_forms import codes, model_of, node
from tests.networks.net import Built, Net


def in_driver(design, folder, arrays):
    def hardware(number, xs, given):
        partition = design.partitions[number]
        layers = [
            replace(i, layer=replace(i.layer, weights=given[f"{i.name}.weights"])) if i.feeds else i
            for i in partition.layers
        ]
        ranks = {e.name: at for at, e in enumerate((*partition.inputs, *partition.outputs))}
        return integer_engine(number, Partition(layers, ranks), xs)

    program = HostProgram(design)
    saved = json.loads(json.dumps(program.save(folder)))
    return Host(saved, folder).run(arrays, hardware), list(program.models)


def scaled_image(net):
    x = net.Div(net.Sub(net.input((1, 3, 4, 4)), np.reshape([0.1, 0.2, 0.3], (3, 1, 1))), 0.7)
    y = net.Conv(net.quant(x, 0.25, 5, zero=1.0), net.weights((2, 3, 3, 3)), [0.3, -0.2])
    return [net.LeakyRelu(y, alpha=0.1)]


def views(net):
    x = net.Transpose(net.Reshape(net.input((1, 24)), np.array([1, 2, 3, 4])), perm=[0, 3, 1, 2])
    x = net.Slice(net.Clip(x, -1.0, 1.0), [0], [4], [1], [2])
    y = net.MatMul(net.BipolarQuant(net.Flatten(x), 0.5), net.weights((12, 6)))
    return net.Split(net.Softmax(y), np.array([2, 4]), axis=1, outputs=2)


def thresholds(net):
    x = net.MultiThreshold(
        net.input((1, 4)), np.sort(net.rng.normal(size=(4, 3))), out_dtype="UINT2"
    )
    return [net.Sigmoid(net.MatMul(x, net.weights((4, 2))))]


def qdq(net):
    x = net.QuantizeLinear(net.input((1, 4)), 0.02, np.uint8(100))
    y = net.MatMul(net.DequantizeLinear(x, 0.02, np.uint8(100)), net.weights((4, 3)))
    return [net.QuantizeLinear(y, 0.1, np.int8(3)), y]


@pytest.mark.parametrize("make", [scaled_image, views, thresholds, qdq])
def test_elementwise_nodes_and_views_need_only_numpy(make, tmp_path):
    net = Net()
    built, frames = Built(net.model(*make(net))), net.frames(20)
    found, models = in_driver(built.design, tmp_path, nets.stacked(frames))
    assert models == []
    slack = 1e-6 if make in (views, thresholds) else 0  # numpy has an exp of its own
    for y, wanted in zip(
        found, stack_frames(built.model, execute(built.model, frames)), strict=True
    ):
        assert (y.shape, y.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(y, wanted, rtol=slack, atol=0)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("attributes", [{}, {"axis": 2}, {"axis": -1}])
def test_a_softmax_below_opset_13_needs_only_numpy(op, attributes, tmp_path):
    net = Net()
    y = net.Conv(net.input((1, 3, 2, 4), "INT4"), net.weights((2, 3, 1, 1)))
    model = net.model(getattr(net, op)(y, **attributes))
    next(opset for opset in model.model.opset_import if not opset.domain).version = 11
    built, arrays = Built(model), nets.stacked(net.frames(3))
    assert built.design.graph.opsets[""] == 11
    (ours,), models = in_driver(built.design, tmp_path, arrays)
    assert models == []
    np.testing.assert_allclose(ours, nets.expected(model, arrays)[0], rtol=1e-5, atol=1e-6)


def test_other_nodes_go_to_onnxruntime(tmp_path):
    net, outputs = nets.two_partitions()
    model, arrays = net.model(*outputs), nets.stacked(net.frames(4))
    found, models = in_driver(Built(model).design, tmp_path, arrays)
    assert models == ["host_0_CumSum.onnx"]
    np.testing.assert_equal(found, nets.expected(model, arrays))
    with pytest.raises(ValueError, match="'x0' has 4, 'x1' has 3"):
        in_driver(Built(model).design, tmp_path, arrays | {"x1": arrays["x1"][:3]})


def test_an_integer_product_on_the_host_does_not_saturate(tmp_path):
    x, w = codes((1, 64), np.uint8), codes((64, 8), np.int8, 1)
    constants = {"eye": np.eye(64, dtype=np.uint8), "one": np.float32(1), "zero": np.uint8(0)}
    constants |= {"w": w, "wz": np.int8(0)}
    unit = ["one", "zero"]
    copy = node("QLinearMatMul", ["x", *unit, "eye", *unit, *unit], ["codes"])
    operands = ["codes", "w", "one", "one", "zero", "wz"]
    fused = node("MatMulIntegerToFloat", operands, ["y"], domain="com.microsoft")
    design = Built(ModelWrapper(model_of([copy, fused], x, constants, 13))).design
    (found,), models = in_driver(design, tmp_path, x)
    assert models == ["host_0_MatMulIntegerToFloat.onnx"]
    np.testing.assert_array_equal(found, x.astype(int) @ w)


def test_an_input_with_a_scale_is_rounded_to_its_datatype(tmp_path):
    net = Net()
    model = net.model(net.MatMul(net.input((1, 2)), net.quant(np.eye(2))))
    design = Built(model, {"x0": InputSpec("UINT8", 0.5, None)}).design
    assert in_driver(design, tmp_path, np.array([[0.6, 127.4]]))[0][0].tolist() == [[0.5, 127.5]]
    with pytest.raises(ValueError, match=r"its datatype holds 0 to 127\.5"):
        in_driver(design, tmp_path, np.array([[0, 128]]))


@pytest.mark.parametrize(
    "op", sorted(ELEMENTWISE.keys() - {"Cast", "Clip", "DequantizeLinear", "Not", "Where"})
)
def test_each_operator_agrees_with_onnxruntime(op):
    binary = op in ("Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "PRelu", "Equal")
    names = ["a", "b"][: 1 + (binary or op.startswith(("Greater", "Less")))]
    x = np.linspace(0.25 if op in ("Log", "Sqrt", "Pow") else -4.25, 4.25, 18, dtype=np.float32)
    operands = dict(zip(names, (x, x[::-1]), strict=False))
    (wanted,) = run_node(Node(op, names, ["y"]), {"": 20}, operands)
    found = np.asarray(ELEMENTWISE[op](*operands.values()), wanted.dtype)
    assert np.allclose(found, wanted, 1e-5, 1e-6) if op in INEXACT else np.all(found == wanted)
