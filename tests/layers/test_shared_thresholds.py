"""Channels that differ only by a bias share one row of thresholds, with the table's results."""

from dataclasses import replace

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from finnlike.devices import REFERENCE_DEVICE
from finnlike.layers.parts.shared_thresholds import SharedThresholds
from finnlike.layers.parts.threshold_search import ThresholdSearch
from finnlike.layers.thresholds import Thresholds
from finnlike.sim.rtl import Simulator
from tests.layers.bench import make_bench
from tests.layers.cases.thresholds import biased
from tests.networks.net import Net, built

SHARED = "fl_shared_thresholds"


def table_of(layer):
    return ThresholdSearch(layer.thresholds, layer.levels, layer.x_type, layer.x_max)


def is_equal_on_every_code(layer):
    shared = SharedThresholds.of(table_of(layer), layer.biases)
    codes = np.arange(layer.x_type.lo, layer.x_max + 1)[:, None].repeat(len(layer.levels), axis=1)
    keys = (codes << shared.fraction_bits) + shared.offsets
    return np.array_equal(shared.search(keys), layer.execute(codes))


@pytest.mark.parametrize(
    ("datatype", "scale", "activation"),
    [("INT8", 0.04, "Gelu"), ("UINT6", 0.1, "Tanh"), ("INT13", 0.001, "HardSwish")],
)
def test_an_activation_after_a_bias_is_a_fraction_of_its_table(datatype, scale, activation):
    net = Net()
    x = net.Add(net.Mul(net.input((1, 128), datatype), scale), net.rng.normal(0, 0.7, 128))
    y = net.quant(getattr(net, activation)(x), 0.03, 8)
    (layer,) = (instance.layer for instance in built(net, y).design.layers)
    assert isinstance(layer, Thresholds) and layer.rtl(Folding()).name == SHARED
    assert is_equal_on_every_code(layer)
    shared, table = (
        x.cost(Folding(), REFERENCE_DEVICE) for x in (layer, replace(layer, biases=None))
    )
    assert 4 * shared.lut < table.lut


@pytest.mark.parametrize("seed", range(8))
def test_channels_that_stray_from_the_function_keep_their_own_results(seed):
    rng = np.random.default_rng(seed)
    layer = biased(rng)
    thresholds = layer.thresholds.copy()
    thresholds[rng.integers(len(thresholds))] += 1
    assert is_equal_on_every_code(replace(layer, thresholds=thresholds))


def test_wrong_biases_and_writable_thresholds_keep_the_table():
    layer = biased(np.random.default_rng(0))
    assert layer.rtl(Folding()).name == SHARED
    for other in (replace(layer, biases=-layer.biases), layer.as_writable()):
        assert other.rtl(Folding()).name == "fl_thresholds"


def test_what_is_synthesized_keeps_the_contract(tmp_path):
    rng = np.random.default_rng(1)
    cases = [(biased(rng), f) for f in (Folding(), Folding(3), Folding(ram_style="block"))]
    assert {layer.rtl(f).name for layer, f in cases} == {SHARED}
    bench = make_bench(cases, tmp_path)
    bench.simulator = Simulator(tmp_path, synthesis=True)
    bench.check()
