"""The config's `hardware_outputs`: where hardware ends, and what its ports then give."""

import re

import numpy as np
import pytest

from finnlike.dataflow.design import Design
from finnlike.dataflow.execute import execute
from finnlike.errors import ConfigError
from finnlike.flow import DataflowBuildConfig, run
from finnlike.flow.checks import verify
from finnlike.frontend import load_model, sample_inputs
from finnlike.frontend.streamline import hardware_outputs
from finnlike.verification.stimuli import Stimuli
from tests.deploy.test_host import in_driver
from tests.flow.helpers import Project
from tests.networks.net import Net

CHECKED = {"verify_steps": ["streamlined_python"]}


@pytest.fixture(autouse=True)
def few_seeded_frames(monkeypatch):
    """The search for good ones would take most of these tests' time."""
    monkeypatch.setattr(verify, "choose_stimuli", lambda model, _: Stimuli(sample_inputs(model, 2)))


class Classifier(Project):
    """Two layers and a Softmax. The attributes name its tensors."""

    def __init__(self, folder, softmax=True):
        net = self.net = Net()
        self.codes = net.QuantizeLinear(net.input((1, 6)), 0.03, np.uint8(120))
        self.weights = net.weights((6, 5))
        x = net.MatMul(net.DequantizeLinear(self.codes, 0.03, np.uint8(120)), self.weights)
        self.hidden = net.Identity(net.quant(net.Relu(x), 0.17, 4, signed=False))
        self.sums = net.MatMul(self.hidden, net.weights((5, 4), scale=0.11))
        self.logits = net.Add(net.Mul(self.sums, [1.5, -0.7, 2.1, 0.9]), [0.3, -1.1, 0.05, 2.0])
        self.probabilities = net.Softmax(self.logits, name="softmax") if softmax else None
        super().__init__(folder, net)

    def source_values(self, name):
        return np.concatenate([y[name] for y in execute(self.net.model(name), self.net.frames(4))])

    def port_values(self):
        """The codes of the last port as summary.json says to read them, and that entry."""
        model, port = load_model(self.out / "model/final.onnx"), self.read("report/summary.json")
        port, stream = port["streams"][-1], Design(model).partitions[0].outputs[-1].name
        codes = np.concatenate([y[stream] for y in execute(model, self.net.frames(4), None, True)])
        values = np.multiply(port["scale"], codes - np.array(port["zero_point"]))
        return values.reshape(len(codes), -1), port


def rounded(values, step, lo, hi):
    return np.clip(np.rint(values / step), lo, hi) * step


@pytest.mark.parametrize(
    ("datatype", "port_type", "step"),
    [
        ("FIXED<16,6>", "INT16", 2**-10),
        pytest.param("int8", "INT8", 1, marks=pytest.mark.slow),
        pytest.param("FIXED<32, 20>", "INT32", 2**-12, marks=pytest.mark.slow),
    ],
)
def test_a_port_gives_finished_values_in_just_the_datatype(tmp_path, datatype, port_type, step):
    project = Classifier(tmp_path, softmax=False)
    result = project.build(hardware_outputs={project.logits: datatype}, strict=True, **CHECKED)
    assert result.status == 0, result.error
    assert [node["op_type"] for node in result.summary["host_nodes"]] == ["QuantizeLinear"]
    values, port = project.port_values()
    assert (port["datatype"], port["scale"], port["zero_point"]) == (port_type, step, 0)
    np.testing.assert_array_equal(values, rounded(project.y, step, -np.inf, np.inf))
    np.testing.assert_array_equal(run(project.out, project.x, "python")[0], values)


def test_a_last_bias_takes_one_layer_and_reaches_a_driver(tmp_path):
    project = Classifier(tmp_path, softmax=False)
    assert project.build(hardware_outputs={project.logits: "FIXED<16,10>"}).status == 0
    design = Design(load_model(project.out / "model/final.onnx"))
    assert [i.name for i in design.layers if not i.layer.glue][-2:] == [
        "MatrixVector_1",
        "Requantize_0",
    ]
    (found,), needing_onnxruntime = in_driver(design, tmp_path, project.x)
    np.testing.assert_array_equal(found, rounded(project.y, 2**-6, -np.inf, np.inf))
    assert not needing_onnxruntime


def test_a_scale_for_each_channel_follows_the_order_of_the_port(tmp_path):
    net = Net()
    x = net.Div(net.Sub(net.input((1, 3, 2, 2)), np.reshape([1.0, 2.0, 3.0], (3, 1, 1))), 4.0)
    net.Conv(net.quant(x, 0.125), net.weights((2, 3, 1, 1)), [1.0, -0.5])
    into, out = Project(tmp_path, net).build().summary["streams"]
    assert (into["shape"][-1], into["scale"], into["zero_point"]) == (3, 0.5, [-2, -4, -6])
    assert (out["shape"][-1], out["scale"], out["zero_point"]) == (2, 1 / 32, [-32, 16])


@pytest.mark.slow
def test_the_host_goes_on_from_a_rounded_inner_tensor(tmp_path):
    project = Classifier(tmp_path)
    result = project.build(hardware_outputs={project.logits: "FIXED<8,6>"}, **CHECKED)
    assert result.status == 0, result.error
    powers = np.exp(rounded(project.source_values(project.logits), 0.25, -128, 127))
    (found,) = run(project.out, project.x, "python")
    np.testing.assert_allclose(found, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)
    assert np.abs(found - project.y).max() > 1e-3


@pytest.mark.slow
def test_all_after_a_tensor_with_no_datatype_runs_on_the_host(tmp_path):
    """The tensor is the result of an Identity, which tidying would drop."""
    project = Classifier(tmp_path)
    result = project.build(hardware_outputs={project.hidden: None}, **CHECKED)
    assert (result.summary["macs_in_hardware"], result.summary["macs_total"]) == (30, 50)
    reasons = {node["op_type"]: node["reason"] for node in result.summary["host_nodes"]}
    assert reasons["MatMul"].startswith(f"it follows '{project.hidden}'")
    values, port = project.port_values()
    assert port["datatype"] == "UINT4"
    np.testing.assert_allclose(values, project.source_values(project.hidden), rtol=1e-6)
    np.testing.assert_allclose(run(project.out, project.x, "python")[0], project.y, rtol=1e-5)
    assert project.build(hardware_outputs={project.hidden: None}, strict=True).status == 1


def test_without_the_key_a_port_has_the_scale_and_the_bias_that_the_host_applies(tmp_path):
    project = Classifier(tmp_path, softmax=False)
    into = project.build().summary["streams"][0]
    assert (into["scale"], into["zero_point"]) == (pytest.approx(0.03), 120)
    np.testing.assert_allclose(project.port_values()[0], project.y, rtol=1e-5, atol=1e-6)


@pytest.mark.slow
def test_tensors_that_tidying_or_a_quantizer_would_take_in(tmp_path):
    net = Net()
    x = net.Conv(net.input((1, 2, 4, 4), "INT4"), net.weights((3, 2, 1, 1)))
    pooled = net.MaxPool(x, kernel_shape=[2, 2])
    codes = net.QuantizeLinear(pooled, 0.25, np.int8(0))
    y = net.DequantizeLinear(net.Clip(codes, np.int8(-2), np.int8(5)), 0.25)
    padded = net.Pad(y, [0, 0, 1, 1, 0, 0, 1, 1])
    net.Conv(padded, net.weights((2, 3, 3, 3)))
    project = Project(tmp_path, net)
    for name, size, bits in [(pooled, 3, 8), (codes, 3, 8), (padded, 5, 4)]:
        result = project.build(hardware_outputs={name: None}, **CHECKED)
        assert result.status == 0, result.error
        port = result.summary["streams"][-1]
        assert port["shape"][-3:] == [size, size, 3]
        assert (int(port["datatype"][3:]) <= 4) == (bits == 4)


@pytest.mark.slow
def test_the_expected_output_may_differ_by_the_rounding_and_no_more(tmp_path):
    project = Classifier(tmp_path, softmax=False)
    keys = {"hardware_outputs": {project.logits: "FIXED<8,6>"}, **CHECKED}
    exact = rounded(project.y, 0.25, -128, 127)
    for expected, status in [(project.y, 0), (exact, 0), (exact + 0.14, 1)]:
        np.save(tmp_path / "expected_output.npy", expected)
        assert project.build(**keys).status == status


def test_hardware_that_rounds_another_way_fails_the_check(tmp_path, monkeypatch):
    def floored(scope, node):
        node.attrs["rounding_mode"] = "FLOOR"
        return pointwise(scope, node)

    pointwise, project = hardware_outputs.pointwise, Classifier(tmp_path)
    monkeypatch.setattr(hardware_outputs, "pointwise", floored)
    keys = {"hardware_outputs": {project.logits: "FIXED<16,6>"}, "verify_input_npy": None}
    assert f"{project.logits} as FIXED<16,6>" in project.build(**keys, **CHECKED).error


@pytest.mark.slow
def test_values_that_saturate_are_named_with_a_datatype_that_holds_them(tmp_path):
    project = Classifier(tmp_path, softmax=False)
    keys = {"hardware_outputs": {project.logits: "UFIXED<8,1>"}}
    assert project.build(**keys).status == 0
    np.testing.assert_array_equal(project.port_values()[0], rounded(project.y, 2**-7, 0, 255))
    assert "in the worst case" in (project.out / "build_dataflow.log").read_text()
    error = project.build(**keys, **CHECKED).error
    assert "UFIXED<8,1> saturates at 0 and 1.99219. FIXED<" in error


@pytest.mark.slow
def test_a_class_index_is_widened_and_never_saturated(tmp_path):
    net = Net()
    y = net.ArgMax(net.MatMul(net.input((1, 4), "INT4"), net.weights((4, 6))), axis=1)
    project = Project(tmp_path, net)
    result = project.build(hardware_outputs={y: "UINT8"}, **CHECKED)
    assert (result.status, result.summary["streams"][-1]["datatype"]) == (0, "UINT8")
    np.testing.assert_array_equal(run(project.out, project.x, "python")[0], project.y, strict=True)
    assert "from 0 to 5, which UINT2 does not" in project.build(hardware_outputs={y: "UINT2"}).error


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        (["codes"], "QuantizeLinear node .* runs on the host: its input is float"),
        (["weights"], "is a constant"),
        (["hidden", "logits"], "is computed from .* Name only one"),
        (["x0"], "is an input"),
        (["softmax"], "That is a node, whose result is"),
        (["t4_1"], "has no tensor 't4_1'. Did you mean 't4_0'"),
    ],
)
def test_a_tensor_at_which_hardware_cannot_end(tmp_path, tensors, message):
    project = Classifier(tmp_path)
    names = {getattr(project, tensor, tensor): "FIXED<16,6>" for tensor in tensors}
    result = project.build(hardware_outputs=names)
    assert result.status == 2
    assert re.search(message, result.error)


def test_a_datatype_takes_a_last_softmax_into_hardware(tmp_path):
    project = Classifier(tmp_path)
    result = project.build(hardware_outputs={project.probabilities: "UFIXED<12,1>"})
    assert result.status == 0, result.error
    assert "Softmax" not in [node["op_type"] for node in result.summary["host_nodes"]]
    (y,) = run(project.out, project.x, "python")
    assert np.abs(y - project.y).max() <= 2.0**-12 + 2.0**-22 and not (y * 2**11 % 1).any()


def test_cheap_nodes_after_a_host_node_do_not_hide_it(tmp_path):
    net = Net()
    x = net.MatMul(net.input((1, 4), "INT4"), net.weights((4, 6)))
    y = net.quant(net.LogSoftmax(x), 1 / 16, 8)
    y = net.quant(net.Concat(y, net.quant(x), axis=1), 1 / 99, 8)
    result = Project(tmp_path, net).build(hardware_outputs={y: "FIXED<16,2>"})
    assert re.search(r"cannot reach .* LogSoftmax node .* Name its input 't\d+_0'", result.error)


@pytest.mark.parametrize("datatype", ["FLOAT32", "BIPOLAR", "INT1", "INT64", "FIXED<16>", 16, ""])
def test_a_datatype_that_hardware_cannot_round_to(datatype):
    with pytest.raises(ConfigError, match=r"hardware_outputs.y is .* must be null, or a datatype"):
        DataflowBuildConfig(hardware_outputs={"y": datatype})


@pytest.mark.slow
def test_a_resumed_build_ends_where_its_config_says(tmp_path):
    project = Classifier(tmp_path, softmax=False)
    wide, narrow = ({"hardware_outputs": {project.logits: kind}} for kind in ("INT16", "INT8"))
    assert project.build(**wide).status == 0
    assert project.build(**wide, start_step="step_convert_to_hw").status == 0
    for other in (narrow, {}):
        result = project.build(**other, start_step="step_convert_to_hw")
        assert "To change them, start at step_tidy_up" in result.error
    result = project.build(**narrow, start_step="step_streamline", **CHECKED)
    assert (result.status, result.summary["streams"][-1]["datatype"]) == (0, "INT8")


@pytest.mark.slow
def test_the_rtl_and_the_cpp_give_the_rounded_values(tmp_path):
    project = Classifier(tmp_path, softmax=False)
    keys = {"generate_outputs": ["stitched_ip"], "verify_steps": ["stitched_ip_rtlsim"]}
    result = project.build(hardware_outputs={project.logits: "FIXED<16,10>"}, **keys)
    assert result.status == 0, result.error
    for engine in ("rtl", "cppsim"):
        (found,) = run(project.out, project.x, engine)
        np.testing.assert_array_equal(found, rounded(project.y, 2**-6, -(2**15), 2**15 - 1))
