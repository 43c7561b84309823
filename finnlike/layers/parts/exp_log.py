"""The exponential and the logarithm in fixed point, to float32's precision.

Errors are counted in *roundings* of 2^-24 each.
"""

from dataclasses import dataclass
from functools import cached_property
from math import floor, log

import numpy as np

from finnlike.devices import Family, Resources, logic_cost
from finnlike.devices.delay import Paths, carry_chain, fanout, gates
from finnlike.graph.types import Array
from finnlike.intmath import clog2
from finnlike.layers.parts.quadratic import Quadratic

#: The bits after the point of fl_exp2's input, and of its curve.
_X_FRACTION, _CURVE_FRACTION = 24, 28
#: What one code of that input is worth as a natural logarithm.
BINARY_STEP = log(2) / 2**_X_FRACTION
#: The bits that fl_logarithm works with below those of its result.
_GUARD_BITS = 4


@dataclass(frozen=True)
class Exp2:
    """fl_exp2: exp(-x * BINARY_STEP), within 0.5 roundings of itself, and then rounded down.

    A power of two is exact.
    """

    #: The result's bits after its point.
    fraction_bits: int

    curve = Quadratic.fit(lambda x: 2.0 ** (_CURVE_FRACTION - x), segment_bits=6)
    latency = Quadratic.latency + 2

    def __call__(self, x: Array) -> Array:
        whole, fraction = np.divmod(x, 1 << _X_FRACTION)
        more_bits = self.fraction_bits - _CURVE_FRACTION
        widened = self.curve(fraction) << max(more_bits, 0) >> max(-more_bits, 0)
        return np.asarray(widened >> np.minimum(whole, self.fraction_bits + 1))

    def cost(self, family: Family) -> Resources:
        bits = self.fraction_bits + 1
        fine = logic_cost.multiplexer(_CURVE_FRACTION + 4, 4, family)
        coarse = logic_cost.multiplexer(bits, _CURVE_FRACTION // 4, family)
        return self.curve.cost(family) + fine + coarse + Resources(lut=clog2(bits), ff=2 * bits)

    def paths(self, family: Family) -> Paths:
        shifter = fanout(self.fraction_bits) + gates(self.fraction_bits / 2, family.lut_inputs)
        return self.curve.paths(family) | {"shifter": shifter}


@dataclass(frozen=True)
class Logarithm:
    """fl_logarithm: ln(x) in whole `unit`s, for an x of at least 1. An x of 0 gives 0.

    It errs by half a unit, and by 0.8 roundings: 0.5 for the bits of x that it drops, and 0.3 for
    the curve. For a power of two it errs by the half unit alone.
    """

    #: x's bits before its point, and after it.
    whole_bits: int
    fraction_bits: int
    #: From 2^-25 to 2^-24.
    unit: float

    latency = Quadratic.latency + 3

    @cached_property
    def curve(self) -> Quadratic:
        return Quadratic.fit(lambda x: np.log1p(x) / self._guard_unit, segment_bits=7)

    @property
    def _guard_unit(self) -> float:
        return self.unit / (1 << _GUARD_BITS)

    @cached_property
    def octaves(self) -> Array:
        """The logarithms of 1, 2, 4 and so on, with guard bits and half a unit to round by."""
        half_unit = 1 << _GUARD_BITS - 1
        steps = (floor(k * log(2) / self._guard_unit) for k in range(self.whole_bits))
        return np.array([*steps]) + half_unit

    @property
    def greatest(self) -> int:
        return int(self.whole_bits * log(2) / self.unit) + 1

    @property
    def bits(self) -> int:
        return self.greatest.bit_length()

    @property
    def guarded_bits(self) -> int:
        return self.bits + _GUARD_BITS

    def __call__(self, x: Array) -> Array:
        _, whole_bits = np.frexp(x >> self.fraction_bits)
        octave, x_bits = np.maximum(whole_bits - 1, 0), self.curve.x_bits
        mantissa = (x >> octave + self.fraction_bits - x_bits) % (1 << x_bits)
        return np.asarray(self.octaves[octave] + self.curve(mantissa) >> _GUARD_BITS)

    def cost(self, family: Family) -> Resources:
        x_bits, sum_bits = self.curve.x_bits, self.guarded_bits
        shifter = logic_cost.multiplexer(x_bits, self.whole_bits, family)
        rest = Resources(lut=sum_bits * 1.5, ff=2 * (x_bits + sum_bits))
        return self.curve.cost(family) + shifter + rest

    def paths(self, family: Family) -> Paths:
        shifter = fanout(self.curve.x_bits) + gates(2 * self.whole_bits, family.lut_inputs)
        own = {"normalizer": shifter, "logarithm": carry_chain(self.guarded_bits)}
        return self.curve.paths(family) | own
