"""The layers' errors, in roundings of 2^-24, are within what their descriptions derive."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from finnlike.graph.types import IntType
from finnlike.layers.parts.exp_log import BINARY_STEP, Exp2, Logarithm
from finnlike.layers.softmax import LogSoftmax, table_size

ROUNDING = 2.0**-24
STRIDES = [37, pytest.param(1, marks=pytest.mark.slow)]


def every(bits, stride):
    for start in range(0, 1 << bits, 1 << 20):
        yield np.arange(start, start + (1 << 20), stride)


@pytest.mark.parametrize("stride", STRIDES)
def test_the_exponential_of_every_fraction(stride):
    exp2 = Exp2(40)
    errors = (exp2(x) / 2.0**40 / np.exp(-BINARY_STEP * x) - 1 for x in every(24, stride))
    assert max(np.abs(error).max() for error in errors) <= 0.5 * ROUNDING
    assert exp2(np.arange(50) << 24).tolist() == [(1 << 40) >> k for k in range(50)]


@pytest.mark.parametrize("stride", STRIDES)
@pytest.mark.parametrize("unit", [2.0**-25, BINARY_STEP, 0.999 * 2.0**-24])
def test_the_logarithm_of_every_mantissa(unit, stride):
    """Its dropped bits are all ones or all zeros, in a different octave each time."""
    logarithm = Logarithm(8, 31, unit)
    for mantissa in every(25, stride):
        x = (((1 << 25) + mantissa + 1) << 6 + mantissa % 8) - 1
        for same_mantissa in (x, x >> 6 + mantissa % 8 << 6 + mantissa % 8):
            error = logarithm(same_mantissa) * unit - np.log(same_mantissa / 2.0**31)
            assert np.abs(error).max() <= unit / 2 + 0.8 * ROUNDING


def hard_rows(rng, count, greatest):
    """Rows of every contrast, and those whose terms are all equal and so all round alike."""
    contrasts = greatest * 2.0 ** -rng.uniform(0, 8, (200, 1))
    noise = np.rint(rng.random((200, count)) * contrasts)
    plateaus = np.rint(np.linspace(0, greatest, 200))[:, None] * (np.arange(count) > 0)
    return greatest - np.concatenate([noise, plateaus]).astype(np.int64)


@pytest.mark.parametrize("count", [1, 2, 16, 197, 1000])
@pytest.mark.parametrize("step", [0.0021, 0.11, 1.3, BINARY_STEP])
def test_a_row_is_within_its_bound(count, step):
    greatest = (1 << 30) - 1 if step == BINARY_STEP else min(255, int(100 / step))
    size = 0 if step == BINARY_STEP else table_size(step, greatest, count)
    layer = LogSoftmax((count,), IntType.holding(0, greatest), step, size)
    x = hard_rows(np.random.default_rng(count), count, greatest)
    below = step * (x.max(axis=1, keepdims=True) - x)
    exact = below + np.log(np.exp(-below).sum(axis=1, keepdims=True))
    y = layer.execute(x)
    assert np.abs(y * layer.unit - exact).max() <= 2.8 * ROUNDING
    assert y.min() >= 0 and y.max() <= layer.greatest

    with localcontext(prec=40):  # float64 itself is held to decimal arithmetic on one row
        distances = [Decimal(step) * int(x[0].max() - code) for code in x[0]]
        total = sum((-distance).exp() for distance in distances)
        assert abs(float(distances[-1] + total.ln()) - exact[0, -1]) < 1e-12


def test_equal_scores_give_a_power_of_two_exactly_at_any_step():
    counts = 2 ** np.arange(9)
    x = 1023 * (np.arange(256) < counts[:, None])
    for step in np.random.default_rng(0).uniform(0.11, 3, 200):
        layer = LogSoftmax((256,), IntType(10), step, table_size(step, 1023, 256))
        p = np.exp(-layer.unit * layer.execute(x)).astype(np.float32)
        np.testing.assert_array_equal(p, (x > 0) / counts[:, None])
