"""Serial and fused requantizers, at the corners of their arithmetic and their memories."""

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from finnlike.devices import REFERENCE_DEVICE
from finnlike.graph.types import IntType
from finnlike.layers.requantize import Requantize
from finnlike.sim.rtl import Simulator
from tests.layers.bench import make_bench


def unsaturated(x_bits, factor_bits, channels, live=None):
    """Most inputs land between the limits. All but `live` channels are pruned."""
    rng, shift = np.random.default_rng(channels), x_bits + factor_bits - 9
    factor = rng.integers(-(2 ** (factor_bits - 1)), 2 ** (factor_bits - 1), channels)
    bias = rng.integers(-(2**9), 2**9, channels) << (shift - 4)
    pruned = rng.permutation(channels)[live or channels :]
    factor[pruned], bias[pruned] = 0, rng.choice([-3, 7], len(pruned)) << shift
    return Requantize((2, channels), IntType(x_bits, True), factor, bias, -100, 100, shift)


def serial(digit_bits, **knobs):
    return Folding(**knobs).with_knobs(digit_bits=digit_bits)


def test_what_is_synthesized_gives_the_values(tmp_path):
    fused = Folding(2, res_type="fused")
    cases = [
        (unsaturated(19, 25, 16), serial(1)),
        (unsaturated(19, 29, 5), serial(2)),
        (unsaturated(12, 20, 70, live=9), serial(1)),
        (unsaturated(18, 26, 24), serial(4, ram_style="block")),
        (unsaturated(18, 25, 4), fused),
        (unsaturated(21, 26, 6), fused),
        (unsaturated(8, 38, 4), fused),
    ]
    given = [layer.rtl(f).parameters for layer, f in cases]
    assert {p["ROW_STRIDE"] == 1 for p in given[:4]} == {False, True} and given[2]["ROWS"] == 11
    chains = [(p["FUSED_BLOCKS"], p["SPLITS_X"]) for p in given[4:]]
    assert chains == [(1, True), (2, False), (3, False)]
    bench = make_bench(cases, tmp_path)
    bench.simulator = Simulator(tmp_path, synthesis=True)
    bench.check()


def test_a_serial_requantizer_is_a_fraction_of_any_other():
    layer = unsaturated(19, 25, 16)
    others = (layer.cost(f, REFERENCE_DEVICE) for f in layer.styles(Folding()))
    least = min(cost.lut for cost in others if not cost.dsp and not cost.bram)
    assert layer.cost(serial(1), REFERENCE_DEVICE).lut < least / 3


@pytest.mark.parametrize(
    ("pins", "is_offered"), [({}, True), ({"pe": 1}, False), ({"pe": 1, "digit_bits": 2}, True)]
)
def test_a_pinned_pe_means_a_value_in_each_cycle(pins, is_offered):
    assert (serial(2) in unsaturated(19, 25, 16).all_foldings(pins)) == is_offered
