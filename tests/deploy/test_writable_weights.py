"""Weights that are graph inputs, or that a folding file makes writable."""

import json
from dataclasses import replace

import numpy as np
import pytest

from finnlike import frontend
from finnlike.builder.build_dataflow import build_dataflow_cfg
from finnlike.dataflow.design import Design
from finnlike.dataflow.execute import execute
from finnlike.flow import DataflowBuildConfig
from finnlike.flow.inference import run
from finnlike.frontend.writable import mark_writable
from finnlike.graph.transform import apply
from tests.networks.check import check_rtl
from tests.networks.generator import random_network
from tests.networks.net import Built, Net, built


def depthwise(net):
    x = net.quant(net.input((1, 4, 5, 5)), 0.25, 4, signed=False, zero=3.0)
    w = net.quant(net.input((4, 1, 3, 3)), np.reshape([0.5, 0.25, 1, 0.5], (4, 1, 1, 1)), 3)
    return net.quant(net.Conv(x, w, group=4, pads=[1] * 4), 0.5, 2)


def flattened(net):
    x = net.quant(net.input((1, 3, 3, 2)), np.reshape([0.5, 0.25, 1], (3, 1, 1)), 3)
    x = net.Flatten(net.MaxPool(x, kernel_shape=[2, 1]))
    return net.Gemm(x, net.quant(net.input((5, 12)), 0.5, 3, signed=False, zero=2.0), transB=1)


def transposed(net):
    x = net.quant(net.input((1, 2, 3, 3)), 0.5, 3)
    return net.ConvTranspose(x, net.quant(net.input((2, 3, 4, 2)), 0.5, 3), strides=[2, 2])


def signs(net):
    return net.MatMul(net.input((1, 9), "BIPOLAR"), net.input((9, 4), "BIPOLAR"))


def bits_by_signs(net):
    return net.MatMul(net.input((1, 9), "UINT1"), net.BipolarQuant(net.input((9, 4)), 0.5))


def on_the_left(net):
    x = net.input((6, 2), "INT3")
    return net.MatMul(net.Transpose(net.input((6, 3), "INT4")), x)


@pytest.mark.parametrize("make", [depthwise, flattened, transposed, signs, bits_by_signs])
def test_weights_that_are_inputs_become_parameters(make):
    net = Net()
    result = built(net, make(net), frames=net.frames(6))
    (matrix,) = [i for i in result.design.layers if i.layer.macs]
    assert list(matrix.feeds) == ["weights"]
    assert matrix.layer.xnor == (make is signs)
    assert len(result.design.partitions[0].inputs) == 1


def test_given_weights_may_stand_on_the_left():
    net = Net()
    assert built(net, on_the_left(net)).design.layers[-1].layer.writable == "INT4"


def test_a_weight_input_with_no_type_stays_on_the_host():
    net = Net()
    x = net.quant(net.Conv(net.input((1, 2, 4, 4), "INT4"), net.weights((2, 2, 1, 1))))
    result = Built(net.model(net.Conv(x, net.input((2, 2, 3, 3)))))
    assert "is an input with no quantizer" in result.host["Conv"]


def test_marked_signs_make_room_for_the_zeros_of_a_transposed_convolution():
    net = Net()
    w = net.BipolarQuant(np.random.default_rng(0).normal(size=(2, 3, 3, 3)), 0.5)
    y = net.ConvTranspose(net.input((1, 2, 3, 3), "INT4"), w, strides=[2, 2], name="up")
    result = Built(mark_writable(Built(net.model(y)).tidy, ["up"]))
    assert [i.layer.writable for i in result.design.layers if i.layer.macs] == ["INT2"]
    result.check(net.frames(4))


def test_marked_weights_are_sized_by_their_quantizer_and_not_their_values():
    def model(weights):
        net = Net()
        x = net.quant(net.input((1, 6)), 0.5, 4, zero=2.0)
        y = net.MatMul(x, net.quant(weights, 1.0, 5), name="dense")
        return net, Built(net.model(net.quant(y, 16.0, 4))).tidy

    net, tidy = model(np.eye(6, 3))
    design = Design(apply(mark_writable(tidy, ["dense"]), frontend.Streamline()))
    (matrix,) = [i for i in design.layers if i.layer.macs]
    assert matrix.layer.writable == "INT5"

    others = np.random.default_rng(0).choice([-16, 15], (6, 3))
    matrix.layer, frames = replace(matrix.layer, weights=others[None]), net.frames(20)
    wanted = execute(model(1.0 * others)[1], frames)
    np.testing.assert_equal(execute(design.to_model(), frames), wanted)


def test_one_build_runs_three_sets_of_weights(tmp_path):
    net = Net()
    x = net.Conv(net.input((1, 1, 4, 4), "UINT8"), net.input((2, 1, 3, 3), "UINT4"), pads=[1] * 4)
    y = net.Conv(x, net.quant(net.input((2, 2, 1, 1)), 0.25))
    cfg = DataflowBuildConfig(output_dir=str(tmp_path / "out"), target_fps=1e6, strict=True)
    assert build_dataflow_cfg(str(net.save(tmp_path / "model.onnx", y)), cfg) == 0

    frames = net.frames(3)
    frames[2]["x1"][:], frames[2]["x0"][:] = 15, 255
    (found,) = run(
        tmp_path / "out", {name: np.stack([f[name] for f in frames]) for name in frames[0]}
    )
    wanted = [outputs[y] for outputs in execute(net.model(y), frames)]
    assert np.array_equal(found, np.concatenate(wanted))


def test_a_folding_file_opens_parameters_under_finns_names(tmp_path):
    net = Net()
    x = net.quant(net.MatMul(net.input((1, 8), "INT4"), net.weights((8, 6))), 2.0, 2)
    net.MatMul(x, net.weights((6, 4)))
    entries = {n: {"runtime_writeable_weights": 1} for n in ("MVAU_hls_0", "Thresholding_rtl_0")}
    (tmp_path / "folding.json").write_text(json.dumps(entries))
    cfg = DataflowBuildConfig(
        output_dir=str(tmp_path / "out"),
        folding_config_file=str(tmp_path / "folding.json"),
        standalone_thresholds=True,
        generate_outputs=["stitched_ip"],
    )
    assert build_dataflow_cfg(str(net.save(tmp_path / "model.onnx")), cfg) == 0
    registers = json.loads((tmp_path / "out/stitched_ip/registers.json").read_text())
    assert [(p["name"], p["writable"], p["starts_empty"]) for p in registers["parameters"]] == [
        ("MatrixVector_0.weights", True, False),
        ("Thresholds_0.thresholds", True, False),
    ]
    final = json.loads((tmp_path / "out/final_hw_config.json").read_text())
    assert final["Thresholds_0"]["runtime_writeable_weights"] == 1


def all_writable(seed):
    """A random network with every parameter writable, which must compute what it did before."""
    source, frames = random_network(seed, blocks=())
    tidy = Built(source).tidy
    result = Built(mark_writable(tidy, [node.name for node in tidy.graph.node]))
    for instance in result.design.layers:
        if getattr(instance.layer, "writable", None) is False:
            instance.layer = replace(instance.layer, writable=True)
    result.model = result.design.to_model()
    total, in_hardware = frontend.macs(result.model)
    assert in_hardware == total, result.host
    result.check(frames, ties=True)
    return result, frames


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_are_unchanged_by_becoming_writable(seed):
    all_writable(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 5))
def test_random_writable_networks_are_exact_in_rtl(seed):
    check_rtl(*all_writable(seed), seed)
