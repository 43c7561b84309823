"""The norm's integers against exact arithmetic."""

from decimal import Decimal, getcontext
from fractions import Fraction

import numpy as np
import pytest

from finnlike.graph.types import IntType
from finnlike.layers.normalize import Normalize

getcontext().prec = 60


def exact_norm(row, centred, epsilon):
    mean = Fraction(sum(row), len(row)) * centred
    spread = sum((x - mean) ** 2 for x in row) / len(row) + Fraction(epsilon)
    if not spread:
        return [Decimal(0)] * len(row)
    root = (Decimal(spread.numerator) / spread.denominator).sqrt()
    return [Decimal((x - mean).numerator) / (x - mean).denominator / root for x in row]


def hard_rows(rng, dtype, length):
    """Of every spread, at any offset; with one code apart; equal; and at both extremes."""
    for bits in range(dtype.bits + 1):
        base = int(rng.integers(dtype.lo, dtype.hi + 1)) * (bits % 2)
        yield (base + rng.integers(-(1 << bits), 1 << bits, length)).clip(dtype.lo, dtype.hi)
    for base, apart in ((dtype.lo, dtype.hi), (dtype.hi, dtype.lo), (0, 1), (dtype.lo, dtype.lo)):
        yield np.array([apart, *[base] * (length - 1)])
    yield np.resize([dtype.lo, dtype.hi], length)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("dtype", [IntType(1), IntType(8, True), IntType(16), IntType(56, True)])
def test_the_error_is_within_its_bound(dtype, centred):
    rng = np.random.default_rng(dtype.bits)
    for length, bits in ((1, 24), (2, 44), (7, 28), (48, 44)):
        for epsilon in (0.0, 1e-9, 0.011, 3e5, 1e20):
            layer = Normalize((length,), dtype, centred, epsilon, bits)
            rows = np.array(list(hard_rows(rng, dtype, length)))
            results, unit = layer.execute(rows), Decimal(layer.arithmetic.unit)
            assert np.abs(results).max() <= layer.arithmetic.limit
            for row, codes in zip(rows.tolist(), results.tolist(), strict=True):
                for code, exact in zip(codes, exact_norm(row, centred, epsilon), strict=True):
                    allowed = Decimal(1.04 * 2.0**-24) * abs(exact) + unit * 3 / 2
                    assert abs(code * unit - exact) <= allowed, (layer, row)
                    assert np.sign(code) == (exact > 0) - (exact < 0), (layer, row)


def test_a_root_that_is_a_power_of_two_gives_exact_results():
    layer = Normalize((4,), IntType(8, True), True, 0.0, 30)
    codes = layer.execute(np.array([[13, 5, 5, 13]]))
    assert (codes * layer.arithmetic.unit).tolist() == [[1, -1, -1, 1]]
