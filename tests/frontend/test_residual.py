"""A sum of two streams takes over the gain of the quantizer after it, with the same results."""

from dataclasses import replace

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from finnlike.frontend.numerics.residual import with_gain_in_sum
from finnlike.graph.types import IntType
from finnlike.layers.combine import Combine
from finnlike.layers.requantize import Requantize
from finnlike.layers.thresholds import Thresholds
from finnlike.sim.rtl import Simulator
from tests.layers.bench import make_bench
from tests.networks.net import Net, built

A, B = IntType(8, True), IntType(7)
ADD = Combine((3, 4), A, B, IntType(32, True), a_factor=5287313, b_factor=-13984811)
MULTIPLIER = Requantize(
    (3, 4), ADD.y_type, np.array([731_000_003]), np.array([1 << 58]), -128, 127, 53
)
STEPS = np.ceil(np.arange(-9, 6) * 77_000_000.3).astype(int)[None], np.arange(16)[None]
TABLE = Thresholds((3, 4), ADD.y_type, ADD.y_type.hi, *STEPS)


@pytest.mark.parametrize("quantizer", [MULTIPLIER, TABLE])
def test_every_pair_of_codes_keeps_its_level(quantizer):
    add, clamp = with_gain_in_sum(ADD, quantizer)
    a, b = np.meshgrid(np.arange(A.lo, A.hi + 1), np.arange(B.lo, B.hi + 1))
    sums = add.execute(a, b)
    assert np.array_equal(clamp.execute(sums), quantizer.execute(ADD.execute(a, b)))
    assert IntType.of(sums) == add.y_type == clamp.x_type
    assert type(clamp) is type(quantizer) and clamp.outputs == quantizer.outputs
    assert clamp.rtl(Folding().with_knobs(pipelining=-1)).name == "fl_shift_clip"


def test_an_uneven_or_writable_quantizer_stays_as_it_is():
    uneven = TABLE.thresholds.copy()
    uneven[0, 7] += 5_000_000
    for quantizer in (replace(TABLE, thresholds=uneven), MULTIPLIER.as_writable()):
        assert with_gain_in_sum(ADD, quantizer) is None


@pytest.mark.parametrize("bits", [4, 8])
def test_a_residual_add_is_held_to_its_source(bits):
    net = Net()
    a, b = (net.quant(net.input((1, 512)), scale, 8) for scale in (0.0173, 0.0291))
    y = net.quant(net.Relu(net.Add(a, b)), 3.7 / 2**bits, bits, signed=False)
    add, clamp = (instance.layer for instance in built(net, y).design.layers)
    assert add.shift and clamp.x_type.bits <= bits + 2


def test_what_is_synthesized_keeps_the_contract(tmp_path):
    add, _ = with_gain_in_sum(ADD, MULTIPLIER)
    wide = replace(
        add, a_factor=add.a_factor << 6 | 1, b_factor=add.b_factor << 6, shift=add.shift + 6
    )
    wide = replace(wide, bias=add.bias << 6)
    cases = [(x, Folding(2, res_type=style)) for x in (add, wide) for style in ("fused", "graph")]
    assert [x.rtl(f).parameters.get("A_BLOCKS") for x, f in cases] == [1, None, 2, None]
    bench = make_bench(cases, tmp_path)
    bench.simulator = Simulator(tmp_path, synthesis=True)
    bench.check()
