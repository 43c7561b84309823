"""States and Scans, as far as the integer model. tests/flow/test_state.py builds them."""

from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
from onnx import helper

from finnlike import frontend
from finnlike.dataflow.execute import execute
from finnlike.devices import REFERENCE_DEVICE
from finnlike.errors import ConfigError, ModelError
from finnlike.layers.recurrence import Recurrence
from finnlike.layers.state import State
from finnlike.plan.folding import fold
from finnlike.plan.goal import Goal
from finnlike.verification.reference import Reference
from tests.networks.cells import BuiltCell, cell_verdict
from tests.networks.check import check_rtl
from tests.networks.net import Net
from tests.networks.recurrent import Elman, Lstm


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(n, marks=pytest.mark.slow) for n in range(8, 80))]
)
def test_random_cells_give_what_a_loop_round_their_step_does(seed):
    assert cell_verdict(seed)[0].outcome == "equal"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_random_cells_in_rtl(seed):
    cell_verdict(seed, check_rtl)


@pytest.mark.parametrize(
    "options", [{}, {"batch_first": 1, "reverse_input": 1, "cifg": 1}], ids=str
)
def test_a_quant_lstm_cell_is_read_alike_by_the_compiler_the_reference_and_numpy(options):
    lstm = Lstm(steps=5, **options)
    source, frames = lstm.model(), lstm.net.frames(4)
    built, reference = BuiltCell(source, {}), Reference(source)
    gates = 3 if options else 4
    assert frontend.macs(built.model) == (5 * gates * 3 * (2 + 3),) * 2
    for frame, found in zip(frames, execute(built.model, frames), strict=True):
        for outputs in (found.values(), reference.outputs(frame)):
            for y, expected in zip(outputs, lstm.outputs(frame["x0"]), strict=True):
                np.testing.assert_allclose(y, expected, atol=1e-6)


def the_cell(design):
    (instance,) = (i for i in design.layers if isinstance(i.layer, Recurrence))
    return instance


def test_a_cell_does_not_grow_with_the_sequence():
    def cost(steps):
        design = BuiltCell(Lstm(steps, batch_first=1).model(), {}).design
        assert fold(design, Goal(cycles=200 * steps)).cycles <= 200 * steps
        return the_cell(design).layer.cost(the_cell(design).folding, REFERENCE_DEVICE)

    short, long = cost(4), cost(1024)
    counter_bits = 2 * 8  # each state counts the steps
    assert long.lut <= short.lut + 2 * counter_bits and long.ff <= short.ff + 2 * counter_bits
    assert long[2:] == short[2:]


def with_another_first_state(built):
    loop = the_cell(built.design).layer.opened()
    for instance in (i for i in loop.layers if isinstance(i.layer, State)):
        instance.layer = replace(instance.layer, initial=instance.layer.initial + 5)
    the_cell(built.design).layer = Recurrence.of(loop, the_cell(built.design).layer.steps)
    return built.design.to_model()


def test_a_fault_in_a_cell_is_traced_to_its_step_and_layer():
    lstm = Lstm(steps=3)
    built = BuiltCell(lstm.model(), {})
    first, *_ = frontend.diagnose(built.tidy, lstm.net.frames(1), with_another_first_state(built))
    assert not first.tie and first.node.startswith("step 0 of Gemm")
    assert first.layer.startswith("Recurrence_0_MatrixVector")


def test_a_state_that_does_not_start_at_zero_is_a_fault():
    cell = Elman()
    built = BuiltCell(cell.net.model(cell.h_next, cell.y), cell.state)
    frames = [{"x0": x[None]} for x in cell.samples(3)]
    assert frontend.diagnose(built.tidy, frames, built.model) == []
    (fault,) = frontend.diagnose(built.tidy, frames, with_another_first_state(built))
    assert (fault.frame, fault.tie) == (0, False)


def test_a_tie_in_one_frame_leaves_the_later_ones_to_be_judged():
    """Sums of tenths land on the state's boundaries, and float32 puts some to either side."""
    net = Net()
    x, h = net.quant(net.input((1, 16)), 0.1, 6), net.input((1, 16))
    h_next = net.quant(net.Add(net.MatMul(x, net.weights((16, 16), 2, 1.0)), net.Neg(h)), 0.2, 4)
    built = BuiltCell(net.model(h_next, net.Identity(h_next)), {h: h_next})
    frames = [{"x0": frame["x0"] / 8} for frame in net.frames(30)]
    differences = frontend.diagnose(built.tidy, frames, built.model)
    assert len({difference.frame for difference in differences}) > 1
    assert all(difference.tie for difference in differences)


def state_errors():
    cell = Elman()
    net, h, h_next, y = cell.net, cell.h, cell.h_next, cell.y
    unquantized = net.Add(h, h_next)
    on_host = net.quant(net.LpNormalization(h_next))
    return [
        ((h_next, y), {"x11": h_next}, "has no input 'x11'. Did you mean 'x1'"),
        ((h_next, y), {h: "next"}, "has no output 'next'"),
        ((h_next, y), {h_next: h}, "Write the input first"),
        ((h_next, y), {h: y}, r"has shape \[1, 4\], and the output '\w+' has \[1, 2\]"),
        ((h_next,), {h: h_next}, "names every output"),
        ((unquantized, y), {h: unquantized}, "'x1' is not quantized: .* result of Add node"),
        ((on_host, y), {h: on_host}, "passes through LpNormalization node .* runs on the host"),
    ], net


@pytest.mark.parametrize(("outputs", "state", "message"), state_errors()[0])
def test_a_state_that_cannot_be_kept_is_refused(outputs, state, message):
    with pytest.raises(ConfigError, match=message):
        BuiltCell(state_errors()[1].model(*outputs), state)


def test_a_float_cell_stays_on_the_host_and_says_how_to_quantize_it():
    net = Net(opset=14)
    weights = (net.rng.normal(size=(1, 6, size)) for size in (3, 2))
    y = net.GRU(net.input((4, 1, 3)), *weights, hidden_size=2)
    net.MatMul(net.quant(y, 0.25), net.weights((2, 2)))
    (reason,) = (
        n["reason"]
        for n in frontend.host_nodes(BuiltCell(net.model(), {}).model)
        if n["op_type"] == "GRU"
    )
    assert "QuantLSTM" in reason and "`state`" in reason


def test_a_scan_with_a_body_that_hardware_lacks_names_that_node():
    source = BuiltCell(Lstm(steps=2).model(), {}).imported
    (body,) = (a.g for node in source.graph.node for a in node.attribute if a.name == "body")
    curve = next(node for node in body.node if node.op_type == "Tanh")
    curve.CopyFrom(helper.make_node("LpNormalization", curve.input, curve.output, "norm"))
    with pytest.raises(ModelError, match="its body has LpNormalization node 'norm'"):
        BuiltCell(source, {})


def test_a_scan_may_write_its_quantizers_as_arithmetic():
    """As PyTorch exports its `scan`: a saturating sum of samples that the body quantizes."""
    step, outer = Net(), Net()

    def quantized(x):
        return step.Mul(step.Clip(step.Round(step.Div(x, 0.25)), -8.0, 7.0), 0.25)

    h, x = step.input((2,)), step.input((2,))
    total = quantized(step.Add(h, quantized(x)))
    body = step.model(total, step.Identity(total)).graph
    sequence, first = outer.input((6, 2)), outer.constant(np.zeros(2))
    source = outer.model(sequence)
    source.graph.input[0].name, source.graph.initializer[0].name = "xs", f"{first}_outer"
    ends = [f"{first}_outer", "xs"], ["last", "sums"]
    source.graph.node.append(helper.make_node("Scan", *ends, body=body, num_scan_inputs=1))
    source.graph.output[0].name = "sums"
    built, xs = BuiltCell(source, {}), outer[sequence]
    codes = accumulate(np.rint(4 * xs).clip(-8, 7), lambda h, x: (h + x).clip(-8, 7))
    assert the_cell(built.design).layer.steps == 6
    assert np.array_equal(execute(built.model, [{"xs": xs}])[0]["sums"], np.array([*codes]) / 4)
