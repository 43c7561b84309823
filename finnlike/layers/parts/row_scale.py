"""The arithmetic of a norm, in integers: its widths, its values and its error.

For a row x of n codes, let w be n if the row is centred and else 1, and s its sum or else 0. Then

    deviation = w x - s        spread = w sum(x^2) - s^2 + w n epsilon

are exact, but for epsilon's last bits, and the norm is sqrt(n / w) deviation / sqrt(spread).

The spread is shifted by pairs of bits until it fills its register. Its root is cut to 26 bits,
which takes under 2^-25 of it off, and the root's reciprocal to 25, which takes under 2^-24. The two
have opposite effects, and epsilon's rounding has one of 2^-29 at most. So the row's factor is right
to 1.04 float32 roundings, where float32 itself rounds a sum, a root and a quotient.

Each deviation is shifted alike, and multiplied by that mantissa. Rounding it to two more bits than
the result has, and then the product, adds under 1.5 units of the result. Both are to odd, so the
result has the exact sign, and a row of equal values gives zeros.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, frexp, isqrt, ldexp, sqrt

import numpy as np

from finnlike.graph.types import MAX_BITS, Array, IntType
from finnlike.intmath import ceil_div

#: Of the root, and of its reciprocal, which runs from 1 to 2 with these bits after its point.
MANTISSA_BITS = 26
_MANTISSA_FRACTION = MANTISSA_BITS - 2
#: Epsilon keeps this many bits below the leading one of the least spread.
_EPSILON_BITS = 28
_GUARD_BITS = 2


@dataclass(frozen=True)
class RowScale:
    """deviation / sqrt(spread), for rows of `length` codes, to `wanted_bits` of fraction."""

    length: int
    x_type: IntType
    centred: bool
    #: What is added to the variance or to the mean square, in squared codes.
    epsilon: float
    wanted_bits: int

    @property
    def weight(self) -> int:
        return self.length if self.centred else 1

    @cached_property
    def sum_bits(self) -> int:
        """Of a row's sum, once its codes are made unsigned."""
        return (self.length * (self.x_type.hi - self.x_type.lo)).bit_length() if self.centred else 1

    @property
    def _least_spread(self) -> int:
        """Of a row with any deviation, without epsilon."""
        return max(self.weight - 1, 1)

    @cached_property
    def epsilon_term(self) -> tuple[int, int]:
        """What epsilon adds to the spread: a mantissa, and the power of two that it is times."""
        term = self.weight * self.length * self.epsilon
        exponent = frexp(self._least_spread + term)[1] - 1 - _EPSILON_BITS
        mantissa = round(ldexp(term, -exponent))
        return (mantissa, exponent) if mantissa else (0, 0)

    @property
    def epsilon_bits(self) -> int:
        """The bits that the spread has after its point. They come in pairs."""
        return 2 * ceil_div(max(-self.epsilon_term[1], 0), 2)

    @cached_property
    def fixed_epsilon(self) -> int:
        """Epsilon's term, with `epsilon_bits` after its point."""
        mantissa, exponent = self.epsilon_term
        return mantissa << (exponent + self.epsilon_bits)

    def _root_bits(self, spread: int) -> int:
        """Before the point, of the root of this spread plus epsilon."""
        return ceil_div((spread + (self.fixed_epsilon >> self.epsilon_bits)).bit_length(), 2)

    @cached_property
    def root_bits(self) -> int:
        """Before the point, of the greatest root. A spread has twice as many."""
        lo, hi, n = self.x_type.lo, self.x_type.hi, self.length
        greatest = n * n // 4 * (hi - lo) ** 2 if self.centred else n * max(-lo, hi) ** 2
        return self._root_bits(max(greatest, self._least_spread))

    @cached_property
    def most_shift(self) -> int:
        return self.root_bits - self._root_bits(self._least_spread)

    @cached_property
    def fraction_bits(self) -> int:
        """Of a result. With all that a product has, nothing is rounded."""
        return min(self.wanted_bits, self.root_bits + _MANTISSA_FRACTION)

    @property
    def unit(self) -> float:
        """The norm is the result times this."""
        return ldexp(sqrt(self.length / self.weight), -self.fraction_bits)

    @cached_property
    def operand_drop(self) -> int:
        """The low bits that a shifted deviation loses before it is multiplied."""
        return max(self.root_bits - self.fraction_bits - _GUARD_BITS, 0)

    @property
    def result_drop(self) -> int:
        return self.root_bits - self.operand_drop + _MANTISSA_FRACTION - self.fraction_bits

    def _limit(self, fraction_bits: int) -> int:
        """Of deviation / sqrt(spread), which is greatest if one code differs from all the rest."""
        with_error = sqrt(self._least_spread) * (1 + 2.0**-_MANTISSA_FRACTION)
        return ceil(ldexp(with_error, fraction_bits)) + 2

    @cached_property
    def operand_type(self) -> IntType:
        limit = self._limit(self.root_bits - self.operand_drop)
        return IntType.holding(-limit, limit)

    @cached_property
    def limit(self) -> int:
        """No result is larger."""
        return self._limit(self.fraction_bits)

    def __call__(self, x: Array) -> Array:
        """The results for rows along the last axis."""
        square_bits = 2 * (self.x_type.bits + self.length.bit_length())
        widest = max(square_bits, self.operand_type.bits + self.operand_drop + MANTISSA_BITS)
        rows = x.reshape(-1, self.length).astype(np.int64 if widest <= MAX_BITS else object)
        sums = rows.sum(axis=1, keepdims=True) * self.centred
        spreads = self.weight * (rows * rows).sum(axis=1, keepdims=True) - sums * sums
        factors = np.array([self._inverse_root(int(spread)) for spread in spreads.flat], rows.dtype)
        mantissas, shifts = np.hsplit(factors, 2)
        operands = _to_odd((self.weight * rows - sums) << shifts, self.operand_drop)
        return _to_odd(operands * mantissas, self.result_drop).astype(np.int64).reshape(x.shape)

    def _inverse_root(self, spread: int) -> tuple[int, int]:
        """A mantissa and a shift. Where there is no spread, they only multiply zeros."""
        spread = max(spread, self._least_spread)
        shift = self.root_bits - self._root_bits(spread)
        radicand = ((spread << self.epsilon_bits) + self.fixed_epsilon) << 2 * shift
        root = isqrt(radicand << 2 * MANTISSA_BITS) >> (self.root_bits + self.epsilon_bits // 2)
        return (1 << MANTISSA_BITS + _MANTISSA_FRACTION) // root, shift


def _to_odd(values: Array, dropped_bits: int) -> Array:
    """Without their low bits, and odd if any of those was set."""
    kept = values >> dropped_bits
    return np.asarray(kept | (kept << dropped_bits != values).astype(np.int64))
