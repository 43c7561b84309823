"""Layers with a lane for every weight or channel: shallow pipelines, own widths, shift and clip."""

from dataclasses import replace

import numpy as np
import pytest

from finnlike.dataflow.design import Design
from finnlike.dataflow.layer import ChannelBounds
from finnlike.errors import BuildError
from finnlike.frontend import load_model
from finnlike.graph.types import IntType
from finnlike.layers import Folding
from finnlike.layers.parts.adder_graph import AdderGraph, least_levels
from finnlike.layers.requantize import Requantize
from finnlike.layers.thresholds import Thresholds
from tests.flow.helpers import Project
from tests.layers.bench import make_bench
from tests.layers.matrices import dense, own_widths, shallow, unrolled
from tests.networks.net import Net

X = IntType(7, True)
EVERY_INPUT = np.arange(X.lo, X.hi + 1)


def quantizer(rounded, *channels):
    """Thresholds for clip(rounded((x + bias) / step), low, high), from each channel's four."""
    bias, step, low, high = np.array(channels).T[:, :, None]
    results = np.clip(rounded((EVERY_INPUT + bias) / step), low, high)
    levels = np.arange(low.min(), high.max() + 1)
    thresholds = np.array([X.lo + np.searchsorted(row, levels[1:]) for row in results])
    shape = (len(EVERY_INPUT), len(channels))
    return Thresholds(shape, X, X.hi, thresholds, np.tile(levels, (len(channels), 1)))


def half_up(x):
    return np.floor(x + 0.5)


def shift_clips():
    own = [(3, 4, 0, 7), (-5, 2, 0, 2), (9, 1, -4, 3), (0, 8, -3, 5), (90, 16, 0, 15), (0, 2, 1, 1)]
    shape = (len(EVERY_INPUT), 3)
    layers = [quantizer(rounded, *own) for rounded in (np.rint, half_up, np.floor)]
    layers += [
        Requantize(shape, X, np.array([1, 2, 16]), np.array([4, 5, -8]), -7, 20, 3, ties)
        for ties in ("up", "even")
    ]
    layers.append(Requantize(shape, X, np.array([4]), np.array([3]), 0, 255))
    for number, layer in enumerate(layers):
        yield layer, Folding(layer.shape[-1]).with_knobs(pipelining=-1 - number % 2)


def test_shift_and_clip_equals_the_quantizer_on_every_input(tmp_path):
    bench = make_bench(shift_clips(), tmp_path)
    for instance in bench.partition.layers:
        assert instance.layer.rtl(instance.folding).name == "fl_shift_clip"
        (x,), (y,) = instance.inputs, instance.outputs
        bench.tensors[x][:] = EVERY_INPUT[:, None]
        bench.tensors[y] = instance.layer.execute(bench.tensors[x])
    bench.check()


def test_shift_and_clip_is_offered_only_where_it_is_exact():
    exact, lanes = quantizer(np.rint, (3, 4, 0, 7), (1, 8, 0, 7)), Folding(pe=2)
    assert exact.pipelinings(lanes) == (-2, -1, 0)
    assert exact.pipelinings(Folding(pe=1)) == (0,)
    moved = exact.thresholds.copy()
    moved[1, 3] += 1
    thirds = Requantize((2,), X, np.array([1, 3]), np.array([0, 0]), 0, 7, 2)
    others = [
        replace(exact, thresholds=moved),
        replace(exact, levels=exact.levels[:, ::-1]),
        exact.as_writable(),
        quantizer(np.rint, (3, 4, 0, 7), (1, 6, 0, 7)),
        thirds,
        replace(thirds, factor=np.array([1, 2]), ties="away"),
    ]
    assert [layer.pipelinings(lanes) for layer in others] == [(0,)] * len(others)


def test_only_constant_thresholds_bound_their_channels():
    layer = quantizer(np.rint, (0, 2, 0, 7), (0, 2, -2, 1))
    assert [ends.tolist() for ends in layer.output_bounds] == [[0, -2], [7, 1]]
    assert layer.as_writable().output_bounds is None


def test_shallow_pipelines_keep_the_contract(tmp_path):
    cases = list(shallow())
    assert all(f.pipelining in layer.pipelinings(f) for layer, f in cases)
    make_bench(cases, tmp_path).check()


@pytest.mark.parametrize("operands", [1, 2, 3, 12, 18, 19, 37, 54])
def test_a_graph_keeps_to_its_levels_however_much_it_could_share(operands):
    """The first result has a term for each operand, and the rest would share every pair."""
    weights = np.zeros((1, operands, 12), int)
    weights[..., :4] = [1, 2, -4, 8]
    levels = least_levels(weights)
    assert 2 * 3 ** (levels - 1) >= operands > 2 * 3 ** (levels - 2)
    graph = AdderGraph(weights, IntType(4), 16, levels=levels)
    assert graph.latency == levels
    heights = graph.staging(1)["HEIGHTS"]
    assert max(heights.value.to_bytes(heights.width // 8, "little")) == levels - 1


def test_bounds_narrow_the_operands_and_none_widens_them_again():
    layer = dense("INT8", "INT4", 4, 2)
    narrow = layer.with_input_bounds(ChannelBounds(np.array([0, -9]), np.array([3, 2])))
    assert narrow.operand_bits.tolist() == [[3, 5, 3, 5]]
    assert narrow.with_input_bounds(None).operand_bits is None
    assert layer.with_input_bounds(ChannelBounds(np.zeros(8, int), np.ones(8, int))) is layer


def test_an_operand_that_is_wider_than_promised_stops_the_simulation(tmp_path):
    bench = make_bench([unrolled(own_widths(dense("UINT4", "INT4", 4, 2)))], tmp_path)
    (edge,) = bench.partition.inputs
    bench.tensors[edge.name][-1, -1, 0, 1] = 4
    with pytest.raises(BuildError, match="more bits than its adders"):
        bench.run()


@pytest.fixture
def tagger(tmp_path):
    """Two dense layers, with a width and a power of two as the scale of each hidden neuron."""
    net = Net()
    x = net.MatMul(net.input((1, 10), "INT6"), net.weights((10, 4), 5, 1 / 16))
    bits, scales = np.float32([[3, 4, 5, 6]]), np.float32([[4, 2, 0.5, 1]])
    hidden = net.Quant(net.Relu(x), scales, 0.0, bits, signed=0, narrow=0, rounding_mode="ROUND")
    net.MatMul(hidden, net.weights((4, 3), 5))
    return Project(tmp_path, net)


def at_clock(project, period_ns, **keys):
    """The summary and the layers of a design that takes a frame in each cycle."""
    clock = {"synth_clk_period_ns": period_ns, "target_fps": 1e9 / period_ns, "board": "Pynq-Z1"}
    result = project.build(**clock, generate_outputs=["stitched_ip"], **keys)
    assert result.status == 0, result.error
    return result.summary, Design(load_model(project.out / "model" / "final.onnx")).layers


def test_a_slower_clock_takes_fewer_cycles_and_a_stored_folding_keeps_its_own(tagger):
    slow, layers = at_clock(tagger, 25, verify_steps=["stitched_ip_rtlsim"])
    assert slow["latency_cycles"] == len(layers) == 3
    assert layers[-1].layer.operand_bits.tolist() == [[3, 4, 5, 6]]
    stored = tagger.read("final_hw_config.json")
    assert at_clock(tagger, 5)[0]["latency_cycles"] > 6

    file = {"folding_config_file": tagger.write("folding.json", stored)}
    assert at_clock(tagger, 5, **file)[0]["latency_cycles"] == 3
    for entry in stored.values():
        entry.pop("pipelining", None)
    stored["Thresholds_0"]["runtime_writeable_weights"] = 1
    tagger.write("folding.json", stored)
    _, layers = at_clock(tagger, 25, **file)
    assert [instance.folding.pipelining for instance in layers] == [0, 0, 0]
    assert layers[-1].layer.operand_bits is None  # other thresholds could reach any level
