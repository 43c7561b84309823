"""Weights that a ROM holds as significands and exponents. They pay only in a deep one."""

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from finnlike.devices import REFERENCE_DEVICE
from finnlike.graph.types import IntType
from finnlike.layers.matrix_vector import MatrixVector
from tests.layers.bench import make_bench
from tests.layers.cases.thresholds import staircase


def float_matrix(shape, least=-15, fused=False):
    """With `least` at -15, its weights are those of the format e4m3."""
    rng = np.random.default_rng(0)
    weights = rng.integers(least, 16, shape) << rng.integers(0, 15, shape)
    steps = staircase(rng, 1, -(1 << 22), 1 << 22) if fused else ()
    return MatrixVector((), IntType(5, True), (-16, 15), weights, False, 1, *steps)


def float_cases():
    yield float_matrix((1, 61, 19)), Folding(2, 2)
    yield float_matrix((2, 40, 9), least=0, fused=True), Folding(res_type="dsp")
    yield float_matrix((1, 60, 40)), Folding(ram_style="block")


@pytest.mark.slow
def test_they_keep_the_contract(tmp_path):
    cases = list(float_cases())
    assert [layer.rtl(f).images["weights"].bits for layer, f in cases] == [9, 8, 9]
    make_bench(cases, tmp_path).check()


@pytest.mark.parametrize("f", [Folding(19, 8), Folding(ram_style="external")])
def test_a_shallow_rom_and_a_stream_keep_integers(f):
    assert float_matrix((1, 61, 19)).rtl(f).images["weights"].bits == 19


def test_they_take_half_the_block_ram():
    layer = float_matrix((1, 512, 64))
    assert layer.cost(Folding(ram_style="block"), REFERENCE_DEVICE).bram == 16  # 2,048 words each
