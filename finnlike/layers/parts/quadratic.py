"""A smooth function of a fraction, in quadratic pieces: the tables and the cost of fl_quadratic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from finnlike.dataflow.kernel import Rom
from finnlike.dataflow.module import Bits, Image, Parameter, columns
from finnlike.devices import Family, Resources, memory_cost
from finnlike.devices.delay import Paths, lut_table
from finnlike.graph.types import Array, IntType
from finnlike.layers.parts.multiply_add import MultiplyAdd

#: The place within a piece, from -1 to 1. It is as wide as the short port of any DSP block.
_PLACE = IntType(18, True)
_POINT = _PLACE.bits - 1
#: Through these places and the middle, a parabola strays least: they are Chebyshev's nodes.
_NODE = 3**0.5 / 2


@dataclass(frozen=True, eq=False)
class Quadratic:
    """c0 + r * (c1 + r * c2), where x's high bits choose the coefficients and the rest give r."""

    #: [power of r, piece], in units of the result's lowest bit.
    coefficients: Array

    latency = 7

    @classmethod
    def fit(cls, function: Callable[[Array], Array], segment_bits: int) -> Quadratic:
        """The pieces for a function on [0, 1), whose results may take 30 signed bits.

        At 0 it is exact but for one rounding. Elsewhere it is within 2.5 of a parabola that strays
        by f''' / (192 x pieces^3), and in the first piece by as much again as it was moved.
        """
        pieces = 1 << segment_bits
        middles = np.arange(pieces) + 0.5
        low, middle, high = (function((middles + r / 2) / pieces) for r in (-_NODE, 0, _NODE))
        slope, curvature = (high - low) / (2 * _NODE), (high + low - 2 * middle) / (2 * _NODE**2)
        # The halves make up for products that are rounded down.
        coefficients = np.rint([middle + 0.5, slope + 0.5, curvature]).astype(np.int64)
        zero = np.zeros((), np.int64)
        coefficients[0, 0] += round(float(function(zero))) - cls(coefficients)(zero)
        return cls(coefficients)

    @property
    def pieces(self) -> int:
        return int(self.coefficients.shape[1])

    @property
    def x_bits(self) -> int:
        return self.pieces.bit_length() - 1 + _PLACE.bits

    def __call__(self, x: Array) -> Array:
        """The function of x / 2^x_bits."""
        c0, c1, c2 = self.coefficients[:, x >> _PLACE.bits]
        r = x % (1 << _PLACE.bits) + _PLACE.lo
        return np.asarray(c0 + (r * (c1 + (r * c2 >> _POINT)) >> _POINT))

    @cached_property
    def _types(self) -> list[IntType]:
        """For each power, a signed type for its coefficient plus all that Horner's rule adds."""
        greatest = np.abs(self.coefficients)[::-1].cumsum(axis=0)[::-1].max(axis=1)
        return [IntType.holding(-int(size), int(size)) for size in greatest]

    @cached_property
    def _multipliers(self) -> list[MultiplyAdd]:
        pairs = zip(self._types[1:], self._types, strict=False)
        return [MultiplyAdd(inner, _PLACE, False, outer.bits + _POINT) for inner, outer in pairs]

    def cost(self, family: Family) -> Resources:
        width = sum(dtype.bits for dtype in self._types)
        total = memory_cost.rom(width, self.pieces, "distributed", family)
        delays = Resources(lut=self.x_bits, ff=2 * self.x_bits)
        return sum((multiplier.cost(family) for multiplier in self._multipliers), total + delays)

    def paths(self, family: Family) -> Paths:
        return {
            "coefficients": lut_table(self._types[0].bits, self.pieces, family.lut_inputs),
            "polynomial": self._multipliers[0].path(family),
        }

    def rtl(self, name: str) -> tuple[dict[str, Parameter], dict[str, Image]]:
        """The parameters <NAME>_BITS, _INLINE and _COLUMNS, and the images <name>_<power>."""
        bits, prefix = [dtype.bits for dtype in self._types], name.upper()
        images = list(map(Image, self.coefficients[..., None], bits))
        parameters: dict[str, Parameter] = {
            f"{prefix}_BITS": Bits.packed(bits),
            f"{prefix}_INLINE": True,
            f"{prefix}_COLUMNS": columns(*images),
        }
        return parameters, {f"{name}_{power}": image for power, image in enumerate(images)}

    @property
    def hls(self) -> Rom:
        """The coefficients, as fl::quadratic takes them."""
        return Rom(self.coefficients, "distributed")
