"""The requantizer's rounding rules, on every input."""

from itertools import product

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from finnlike.devices import REFERENCE_FAMILY
from finnlike.devices.memory_cost import landing
from finnlike.graph.types import IntType
from finnlike.layers.parts.rounding import RULES, RoundingShift, truncated_product
from finnlike.layers.requantize import Requantize
from tests.layers.bench import FRAMES, make_bench

X = IntType(8, True)


def sixths(rule, writable=False):
    """x / 6 and -x / 6, plus a half. 1/6 is 171 / 2^10, and 64 makes its error positive."""
    factor, bias = np.array([171, -171]), np.full(2, 512 + 64)
    return Requantize((256 // FRAMES, 2), X, factor, bias, -15, 15, 10, rule, writable, 7)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("up", [-1, 0, 0, 1, 1, 2]),
        ("down", [-2, -1, 0, 0, 1, 1]),
        ("even", [-2, 0, 0, 0, 1, 2]),
        ("odd", [-1, -1, 0, 1, 1, 1]),
        ("away", [-2, -1, 0, 1, 1, 2]),
        ("zero", [-1, 0, 0, 0, 1, 1]),
    ],
)
def test_halves(rule, expected):
    x = np.array([-9, -3, 2, 3, 4, 9])
    assert sixths(rule).execute(np.stack([x, -x], axis=1)).T.tolist() == [expected] * 2


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("shift", "guard_bits"), [(0, 0), (1, 0), (4, 0), (4, 2), (4, 4)])
def test_a_level_starts_at_its_least_total(shift, guard_bits, rule):
    rounding, levels = RoundingShift(shift, rule, guard_bits), np.arange(-4, 5)
    totals = rounding.least_total(levels)
    assert np.all(rounding(totals) >= levels) and np.all(rounding(totals - 1) < levels)


def test_the_rtl_follows_each_rule(tmp_path):
    layers = [sixths(*how) for how in product(RULES, (False, True))]
    cases = [(layer, Folding(res_type="dsp")) for layer in layers]
    cases += [(x, f) for x in layers for f in x.styles(Folding())[-1:] if f.res_type == "divider"]
    cases += [(x, Folding().with_knobs(digit_bits=2)) for x in layers[4::4]]
    bench = make_bench(cases, tmp_path)
    every = np.arange(X.lo, X.hi + 1).repeat(2).reshape(FRAMES, -1, 2)
    for instance in bench.partition.layers:
        bench.tensors[instance.inputs[0]] = every
        bench.tensors[instance.outputs[0]] = instance.layer.execute(every)
    bench.check()


def test_the_output_queue_is_costed_at_its_depth():
    layer, f = sixths("up"), Folding(2, res_type="dsp")
    assert layer.parts(f, REFERENCE_FAMILY)["landing"] == landing(
        10, layer.rtl(f).parameters["FIFO_DEPTH"], REFERENCE_FAMILY
    )


@pytest.mark.parametrize("dropped_bits", [1, 17, 48])
def test_a_product_past_64_bits_is_truncated_exactly(dropped_bits):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-(2**bits), 2**bits, 500) for bits in (55, dropped_bits + 6))
    expected = [(x * y) >> dropped_bits for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    assert truncated_product(a, b, dropped_bits).tolist() == expected
