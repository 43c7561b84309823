"""Floating-point formats of a few bits. Each value is a whole multiple of the least subnormal."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .packing import Array


class Minifloat(NamedTuple):
    """A signed format with subnormals. Its fields are numbers, or arrays that broadcast."""

    exponent_bits: Any
    mantissa_bits: Any
    bias: Any
    #: Where values saturate, if that is short of what the bits can hold.
    limit: Any

    @property
    def least(self) -> Array:
        """The least subnormal."""
        return np.asarray(2.0 ** (1 - np.asarray(self.bias, np.float64) - self.mantissa_bits))

    @property
    def greatest(self) -> Array:
        top_exponent = 2.0 ** np.asarray(self.exponent_bits, np.float64) - 1 - self.bias
        significand = 2 - 2.0 ** -np.asarray(self.mantissa_bits, np.float64)
        with np.errstate(over="ignore"):
            return np.asarray(np.minimum(significand * 2.0**top_exponent, self.limit))

    def rounded(
        self, x: Array, to_whole: Callable[[Array], Array], overflow: float | None
    ) -> Array:
        """x in this format. A size past the greatest becomes `overflow`, or with None saturates."""
        step = _spacing(x, self.mantissa_bits, self.least)
        y, greatest = step * to_whole(x / step), self.greatest.astype(x.dtype)
        size = greatest if overflow is None else np.asarray(overflow, x.dtype)
        return np.where(np.abs(y) > greatest, np.copysign(size, y), y)


#: ONNX's types, by numpy's names for them.
ONNX_MINIFLOATS = {
    "float8_e4m3fn": Minifloat(4, 3, 7, 448),
    "float8_e4m3fnuz": Minifloat(4, 3, 8, 240),
    "float8_e5m2": Minifloat(5, 2, 15, 57344),
    "float8_e5m2fnuz": Minifloat(5, 2, 16, 57344),
    "float4_e2m1fn": Minifloat(2, 1, 1, 6),
}


def _spacing(x: Array, mantissa_bits: Any, least: Any) -> Array:
    """The distance between the values of a format on either side of x."""
    _, exponent = np.frexp(x)  # of a fraction in [0.5, 1)
    normal = np.ldexp(1.0, exponent - 1 - np.asarray(mantissa_bits, np.int32))
    return np.asarray(np.maximum(normal, least), x.dtype)


def nearest_codes(multiples: Array, mantissa_bits: int | None) -> Array:
    """The nearest whole numbers, or the nearest of those that have a mantissa of so many bits.

    A wide format has codes past 2^24, which float32 leaves off by more than 1 once it scales them.
    """
    if mantissa_bits is None:
        return np.asarray(np.rint(multiples))
    step = _spacing(multiples, mantissa_bits, 1)
    return np.asarray(step * np.rint(multiples / step))
