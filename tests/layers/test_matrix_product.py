"""The product of two streams, beyond the contract that all layers keep."""

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from finnlike.devices import REFERENCE_DEVICE
from finnlike.graph.types import IntType
from finnlike.layers.matrix_product import MatrixProduct
from finnlike.sim.rtl import Simulator
from finnlike.timing.partition import standalone_interval
from tests.layers.bench import make_bench, random_cases

INT4, UINT4, INT8 = IntType(4, True), IntType(4), IntType(8, True)


def attention(tokens, heads, width, a_type=INT4, b_type=INT4, narrow=False):
    """Q x K^T, and P x V."""
    operands = a_type, b_type, (a_type.lo, a_type.hi), (b_type.lo + narrow, b_type.hi)
    scores = MatrixProduct(1, tokens, heads, 1, width, tokens, *operands, transposed=True)
    return scores, MatrixProduct(1, tokens, heads, 1, tokens, width, *operands)


def test_the_integer_model_is_attention():
    rng, (scores, mixed) = np.random.default_rng(0), attention(5, 2, 3)
    q, k, v = rng.integers(-8, 8, (3, 4, 1, 5, 2, 3))
    p = rng.integers(-8, 8, (4, 1, 5, 2, 5))
    assert np.array_equal(scores.execute(q, k), np.einsum("fiqhd,fikhd->fiqhk", q, k))
    assert np.array_equal(mixed.execute(p, v), np.einsum("fiqhk,fikhd->fiqhd", p, v))


def test_loading_costs_no_cycle_and_one_more_copy():
    scores, mixed = attention(197, 3, 64)
    for layer, f in ((scores, Folding(9, 16)), (mixed, Folding(16, 9))):
        assert standalone_interval(layer.schedule(f)) == 197 * 3 * 22 * 4
        assert layer.buffer_bits(f) < 2.02 * layer.inputs[1].size * 4


def test_products_share_dsp_blocks():
    _, mixed = attention(16, 2, 8, UINT4, narrow=True)
    assert mixed.cost(Folding(8, 4, res_type="dsp"), REFERENCE_DEVICE).dsp == 8


def corners():
    """Spare lanes beside packed ones, whole heads at once, and probabilities with no quantizer."""
    for a_type, b_type, narrow in ((UINT4, INT4, True), (INT4, INT4, False), (INT8, INT8, True)):
        scores, mixed = attention(7, 2, 5, a_type, b_type, narrow)
        yield scores, Folding(4, 3, res_type="cascade")
        yield mixed, Folding(4, 4, ram_style="block", res_type="dsp")
    yield from ((layer, Folding(6, 3, res_type="dsp")) for layer in attention(3, 4, 3))
    _, wide = attention(5, 1, 3, IntType(41), INT8)
    yield from ((wide, Folding(2, 2, res_type=style)) for style in ("lut", "dsp"))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["xc7", "xcup", "versal", "ecp5"])
def test_what_synthesis_is_given_keeps_the_contract(family, tmp_path):
    bench = make_bench([*corners(), *random_cases("MatrixProduct", 4)], tmp_path, family)
    bench.simulator = Simulator(tmp_path, synthesis=True)
    bench.check()
