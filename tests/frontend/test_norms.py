"""LayerNorm and RMSNorm in every form, and residual streams that are not quantized."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto

from finnlike.frontend import diagnose
from finnlike.graph.graph import Node
from finnlike.graph.runtime import run_node
from finnlike.layers.parts import row_scale
from tests.flow.helpers import Project
from tests.networks.check import check_rtl
from tests.networks.net import Built, Net, built

WIDTH = 12
EPSILON = 1e-3


def tokens(net, scale=0.031, bits=8, shape=(1, 5, WIDTH), **options):
    return net.quant(net.input(shape), scale, bits, **options)


def gain(net):
    return net.rng.normal(1, 0.4, WIDTH)


def bias(net):
    return net.rng.normal(0, 0.2, WIDTH)


def mean(net, x, **attrs):
    return net.ReduceMean(x, [-1], **attrs) if net.opset >= 18 else net.ReduceMean(x, axes=[-1])


def layer_norm(net, x):
    return net.LayerNormalization(x, gain(net), bias(net), epsilon=EPSILON)


def contrib(net, op_type, *operands, outputs=1, domain="com.microsoft"):
    inputs = [x if isinstance(x, str) else net.constant(x) for x in operands]
    names = [f"t{len(net.nodes)}_{at}" for at in range(outputs)]
    node = Node(op_type, inputs, names, {"epsilon": EPSILON}, f"norm_{len(net.nodes)}", domain)
    results = run_node(node, {"": net.opset, "com.microsoft": 1}, {x: net[x] for x in inputs})
    net.samples.update(zip(names, results, strict=True))
    net.nodes.append(node)
    return names[0] if outputs == 1 else (names[0], names[3])


def as_torch(net, x):
    deviation = net.Sub(x, mean(net, x))
    root = net.Sqrt(net.Add(mean(net, net.Pow(deviation, 2.0)), EPSILON))
    return net.Add(net.Mul(net.Div(deviation, root), gain(net)), bias(net))


def as_keras(net, x):
    centre = mean(net, x)
    deviation = net.Sub(x, centre)
    variance = mean(net, net.Mul(deviation, deviation))
    factor = net.Mul(net.Reciprocal(net.Sqrt(net.Add(variance, EPSILON))), gain(net))
    return net.Add(net.Mul(x, factor), net.Sub(bias(net), net.Mul(centre, factor)))


def as_keras_fused(net, x):
    rows = net.Reshape(x, [1, -1, WIDTH, 1])
    centre = net.ReduceMean(rows, [0, 2, 3])
    squares = net.ReduceSumSquare(net.Sub(rows, centre), [0, 2, 3], keepdims=0)
    ones, variance = np.ones(net[squares].shape), net.Div(squares, float(WIDTH))
    y = net.BatchNormalization(rows, ones, 0 * ones, net.Reshape(centre, [-1]), variance)
    return net.Add(net.Mul(net.Reshape(y, net[x].shape), gain(net)), bias(net))


def as_instances(net, x):
    ones = np.ones(net[x].shape[1])
    return net.InstanceNormalization(x, ones * 1.1, ones * 0.1)


def as_flax(net, x):
    centre, square = (net.Unsqueeze(mean(net, y, keepdims=0), [2]) for y in (x, net.Mul(x, x)))
    variance = net.Max(0.0, net.Sub(square, net.Mul(centre, centre)))
    return net.Mul(net.Sub(x, centre), net.Pow(net.Add(variance, EPSILON), -0.5))


def unbiased(net, x):
    deviation = net.Sub(x, net.Mul(net.ReduceSum(x, [-1]), 1 / WIDTH))
    variance = net.Div(net.ReduceSum(net.Pow(deviation, 2.0), [-1]), WIDTH - 1.0)
    return net.Div(deviation, net.Expand(net.Sqrt(net.Add(variance, EPSILON)), net[x].shape))


def as_llama(net, x):
    x = net.Cast(x, to=TensorProto.FLOAT)
    factor = net.Div(1.0, net.Sqrt(net.Add(mean(net, net.Pow(x, 2.0)), EPSILON)))
    return net.Mul(gain(net), net.Cast(net.Mul(x, factor), to=TensorProto.FLOAT))


def unit_length(net, x):
    return net.Div(x, net.Expand(net.Clip(net.ReduceL2(x, [-1]), 1e-12), net[x].shape))


#: Each form's opset, and whether it is centred.
FORMS = {
    "operator": (layer_norm, 17, True),
    "no bias": (lambda net, x: net.LayerNormalization(x, gain(net)), 20, True),
    "two axes": (lambda net, x: net.LayerNormalization(x, np.ones((5, WIDTH)), axis=1), 20, True),
    "RMS": (lambda net, x: net.RMSNormalization(x, gain(net)), 23, False),
    "simplified": (
        lambda net, x: contrib(net, "SimplifiedLayerNormalization", x, gain(net), domain=""),
        14,
        False,
    ),
    "torch": (as_torch, 11, True),
    "Keras": (as_keras, 13, True),
    "Keras, fused": (as_keras_fused, 18, True),
    "instances": (as_instances, 18, True),
    "Flax": (as_flax, 18, True),
    "unbiased": (unbiased, 18, True),
    "Llama": (as_llama, 18, False),
    "unit length": (unit_length, 18, False),
}


def head(net, x):
    return net.MatMul(net.quant(x, 0.027, 8), net.weights((WIDTH, 3)))


def norms(result):
    return [i.layer for i in result.design.layers if type(i.layer).__name__ == "Normalize"]


@pytest.mark.parametrize("name", FORMS)
def test_each_form_is_one_layer(name):
    form, opset, centred = FORMS[name]
    net = Net(opset=opset)
    head(net, form(net, tokens(net)))
    result = built(net, ties=True)
    assert result.kinds[0] == "Normalize" and len(result.kinds) == 3
    assert norms(result)[0].centred == centred


def test_a_written_norm_over_the_channels_of_an_image_needs_no_reordering():
    net = Net()
    x = net.quant(net.Conv(tokens(net, shape=(1, 2, 3, 4)), net.weights((6, 2, 1, 1))), 0.03, 8)
    deviation = net.Sub(x, net.ReduceMean(x, [1]))
    y = net.Div(deviation, net.Sqrt(net.Add(net.ReduceMean(net.Pow(deviation, 2.0), [1]), 1e-6)))
    net.Conv(net.quant(y, 0.3), net.weights((2, 6, 1, 1)))
    result = built(net, ties=True)
    assert "Reorder" not in result.kinds and norms(result)[0].shape[-1] == 6


@pytest.mark.parametrize(
    "spoil",
    [
        lambda net, x, d: net.Div(x, net.Sqrt(mean(net, net.Pow(d, 2.0)))),
        lambda net, x, d: net.Div(d, net.Add(net.Sqrt(mean(net, net.Pow(d, 2.0))), 0.1)),
        lambda net, x, d: net.Div(x, net.Sqrt(mean(net, net.Mul(net.Mul(x, x), gain(net) ** 2)))),
        lambda net, x, d: net.Div(x, net.Sqrt(mean(net, net.Mul(x, x), keepdims=0))),
        lambda net, x, d: net.Div(x, net.Sqrt(net.Max(mean(net, net.Mul(x, x)), 0.9))),
    ],
)
def test_what_is_nearly_a_norm_is_not_taken_for_one(spoil):
    net = Net()
    x = tokens(net, shape=(1, WIDTH, WIDTH))
    head(net, spoil(net, x, net.Sub(x, mean(net, x))))
    result = built(net, whole=False, ties=True)
    assert all(not layer.centred and layer.x_type.bits > 8 for layer in norms(result))


@pytest.mark.parametrize("op_type", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_a_skip_norm_gives_its_sum_too(op_type):
    net = Net(opset=14)
    parameters = [gain(net), *(bias(net) for _ in range(2 - ("Simplified" in op_type)))]
    y, total = contrib(net, op_type, tokens(net), tokens(net, 0.017), *parameters, outputs=4)
    net.Add(head(net, y), head(net, total))
    assert len(norms(built(net, ties=True))) == 1


INPUTS = {
    "zero point": lambda net: tokens(net, zero=100, signed=False),
    "short scale": lambda net: tokens(net, 2.0**-5),
    "tiny": lambda net: net.Mul(tokens(net), 1e-4),
    "negative": lambda net: net.Mul(tokens(net), -0.7),
    "16 bits": lambda net: tokens(net, 1.3e-4, 16),
    "by channel": lambda net: net.Add(net.Mul(tokens(net), gain(net)), bias(net)),
    "by token": lambda net: net.Add(tokens(net, np.full((5, 1), 0.03) + np.eye(5, 1)), bias(net)),
    "dead channel": lambda net: net.Mul(tokens(net), gain(net) * (np.arange(WIDTH) > 0)),
    "positions": lambda net: net.Add(tokens(net), net.rng.normal(size=(5, WIDTH))),
    "function": lambda net: net.Tanh(tokens(net)),
    "norm": lambda net: layer_norm(net, tokens(net)),
}


@pytest.mark.parametrize("form", ["operator", "RMS"])
@pytest.mark.parametrize("name", INPUTS)
def test_a_float_result_is_within_float32s_error_for_any_input(name, form):
    net = Net(opset=23)
    y = FORMS[form][0](net, INPUTS[name](net))
    result, frames = Built(net.model(y)), net.frames(4)
    frames[0]["x0"][0, :2] = [[0], [1.7]]  # rows of equal values
    frames[1]["x0"][0, 0] = np.eye(1, WIDTH) * 0.03
    assert norms(result) and diagnose(result.tidy, frames) == []


@pytest.mark.parametrize("form", ["operator", "RMS"])
def test_rows_that_epsilon_outweighs_stay_precise_ahead_of_a_coarse_quantizer(form):
    net = Net(opset=23)
    net.quant(FORMS[form][0](net, INPUTS["tiny"](net)), 2.0)
    built(net, frames=[{"x0": frame["x0"] * 0.03} for frame in net.frames()])


def test_a_gain_of_few_bits_does_not_turn_a_wide_quantizer_into_a_table():
    net = Net(opset=23)
    y = net.RMSNormalization(tokens(net, 1.3e-4, 16, (1, 5, 16)), 1 + np.arange(16) / 2**17)
    net.quant(y, 2.0**-12, 16)
    assert built(net, ties=True).kinds == ["Normalize", "Requantize"]


@pytest.mark.parametrize("square", [lambda net, x: net.Pow(x, 2.0), lambda net, x: net.Mul(x, x)])
def test_a_norm_with_a_quantized_variance_is_built_step_by_step(square):
    net = Net()
    x = tokens(net, shape=(1, 5, 2 * WIDTH))
    deviation = net.Sub(x, mean(net, x))
    variance = net.quant(mean(net, square(net, deviation)), 0.011, 8, signed=False)
    y = net.quant(net.Div(deviation, net.Sqrt(variance)), 0.023, 8)
    net.MatMul(y, net.weights((2 * WIDTH, 3)))
    frames = net.frames()
    frames[0]["x0"][0, 0] = np.eye(1, 2 * WIDTH) * 0.03  # its variance rounds to 0
    assert list(built(net, ties=True, frames=frames).host) == ["Quant"]


def test_a_norm_whose_statistics_are_used_says_so():
    net = Net()
    y, centre, _ = net.LayerNormalization(tokens(net), gain(net), outputs=3)
    result = built(net, head(net, y), centre)
    assert "statistics of its rows are used" in result.host["LayerNormalization"]


@pytest.mark.parametrize("name", ["operator", "RMS", "torch", "Llama"])
def test_a_norm_that_is_a_little_too_coarse_is_a_fault(name, monkeypatch):
    """Its mantissa loses 7 bits of 26."""
    net = Net(opset=FORMS[name][1])
    y = FORMS[name][0](net, tokens(net))
    tidy, right = Built(net.model(y)).tidy, row_scale.RowScale._inverse_root
    assert diagnose(tidy, net.frames()) == []

    def coarse(self, spread):
        mantissa, shift = right(self, spread)
        return mantissa >> 7 << 7, shift

    monkeypatch.setattr(row_scale.RowScale, "_inverse_root", coarse)
    assert {(d.layer, d.tie) for d in diagnose(tidy, net.frames())} == {("Normalize_0", False)}


def sublayer(net, x):
    scales = net.rng.uniform(0.01, 0.03, WIDTH)
    weights = net.quant(net.rng.normal(size=(WIDTH, WIDTH)) * 0.1, scales, 4)
    return net.Add(net.MatMul(net.quant(x, net.rng.uniform(0.3, 0.5), 4), weights), bias(net))


STACKS = {
    "pre-norm": lambda net, x: net.Add(x, sublayer(net, layer_norm(net, x))),
    "pre-norm, RMS": lambda net, x: net.Add(x, sublayer(net, as_llama(net, x))),
    "post-norm": lambda net, x: layer_norm(net, net.Add(sublayer(net, x), x)),
    "post-norm, written": lambda net, x: as_torch(net, net.Add(sublayer(net, x), x)),
    "post-norm, RMS": lambda net, x: as_llama(net, net.Sub(x, sublayer(net, x))),
    "no norm": lambda net, x: net.Add(x, sublayer(net, x)),
}


def stack(name, depth):
    net = Net()
    x = net.Add(tokens(net), net.rng.normal(size=(5, WIDTH)))
    for _ in range(depth):
        x = STACKS[name](net, x)
    return net


@pytest.mark.parametrize("name", STACKS)
def test_a_residual_stream_is_verified_tensor_by_tensor(name):
    net = stack(name, 2)
    built(net, ties=True, frames=net.frames(2))


@pytest.mark.slow
@pytest.mark.parametrize("name", STACKS)
def test_a_residual_stream_of_twelve_blocks_does_not_grow(name):
    net = stack(name, 24)
    result = built(net, ties=True, frames=net.frames(1))
    sums = [i.layer.y_type.bits for i in result.design.layers if "Combine" in i.name]
    assert len(sums) == 24 and max(sums[12:]) <= max(sums[:12]) + 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pre-norm, RMS", "post-norm"])
def test_a_residual_stream_in_rtl(name):
    net = stack(name, 2)
    check_rtl(Built(net.model()), net.frames(), seed=1)


@pytest.mark.slow
def test_a_small_fault_at_the_end_of_a_deep_stream_is_found():
    net = stack("post-norm", 24)
    result = Built(net.model())
    last = [i for i in result.design.layers if i.name.startswith("Normalize")][-1]
    last.layer = replace(last.layer, epsilon=last.layer.epsilon * 1.2)
    differences = diagnose(result.tidy, net.frames(1), result.design.to_model())
    assert [d.layer for d in differences if not d.tie] == [last.name]


@pytest.mark.slow
@pytest.mark.parametrize("datatype", [None, "FIXED<16,4>"])
def test_a_model_may_end_in_a_norm_and_in_a_residual_sum(datatype, tmp_path):
    net = Net(opset=17)
    x = tokens(net)
    operands = x, sublayer(net, x), gain(net), bias(net)
    y, total = contrib(net, "SkipLayerNormalization", *operands, outputs=4)
    project = Project(tmp_path, net, y, total)
    outputs = ["estimate_reports", "stitched_ip"]
    checks = ["streamlined_python", "stitched_ip_rtlsim"]
    ends = {"hardware_outputs": {y: datatype}} if datatype else {}
    project.build(target_fps=1e6, generate_outputs=outputs, verify_steps=checks, **ends)
    summary = project.read("report/summary.json")
    assert {node["op_type"] for node in summary["host_nodes"]} == {"Quant"}
