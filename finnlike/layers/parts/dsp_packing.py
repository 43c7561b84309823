"""The ways in which several products share one DSP block. rtl/synth/fl_dsp_cascade.sv builds them.

Values that lie side by side on a port are one number, so a block multiplies each value on one port
by each on the other. Every product gets a field of the result. The spare bits of a field are guard
bits, which let the blocks add up their results before the fields are taken apart.
"""

from collections.abc import Iterator
from functools import cache
from itertools import count, takewhile
from typing import NamedTuple

from finnlike.devices.family import Dsp
from finnlike.graph.types import IntType

#: The bits of a result that the fields may fill. The one above is for an overlapping product.
_RESULT_BITS = 47
#: The ports of a block that `triples` hold three signed values each, of this many bits.
_TRIPLE_LONG_BITS, _TRIPLE_SHORT_BITS = 9, 8


class Multiplicand(NamedTuple):
    """One side of a product: the operands or the weights."""

    dtype: IntType
    #: None is the most negative value of its type.
    narrow: bool = False

    @property
    def lo(self) -> int:
        return self.dtype.lo + (self.narrow and self.dtype.signed)

    def fits(self, port_bits: int, values: int = 1, stride: int = 0) -> bool:
        """Whether a signed port holds this many side by side. The lower borrow from the top one."""
        ones, limit = sum(1 << i * stride for i in range(values)), 1 << port_bits - 1
        apart = values == 1 or stride >= self.dtype.bits
        return apart and -limit <= self.lo * ones and self.dtype.hi * ones < limit


@cache
def product_range(x: Multiplicand, w: Multiplicand) -> tuple[int, int]:
    corners = [a * b for a in (x.lo, x.dtype.hi) for b in (w.lo, w.dtype.hi)]
    return min(corners), max(corners)


class Packing(NamedTuple):
    """What one block multiplies: `pixels` operands by the weights of `pes` results."""

    #: Whether the long port takes the operands and the short one the weights, or the reverse.
    x_is_long: bool
    pixels: int
    pes: int
    #: The bits from one operand to the next on their port, and from one weight to the next.
    x_stride: int
    w_stride: int
    #: The products that the block adds into each field: 3 in a block that `triples`, else 1.
    terms: int
    #: The most blocks whose sum a field holds. It is 0 where fields overlap by a bit.
    capacity: int

    @property
    def products(self) -> int:
        return self.pixels * self.pes * self.terms


@cache
def packings(x: Multiplicand, w: Multiplicand, dsp: Dsp) -> list[Packing]:
    """For each number of values on each port, the packings with the widest fields.

    The short port has no pre-adder to take off the signs, so only unsigned values share it.
    """
    if not dsp.packs:
        return []
    found = []
    for x_is_long, long, short in ((False, w, x), (True, x, w)):
        for shorts in (1,) if short.dtype.signed else range(1, dsp.short_bits):
            by_count = (list(_widest(x, w, dsp, x_is_long, n, shorts)) for n in count(1))
            found += [packing for ways in takewhile(bool, by_count) for packing in ways]
        if dsp.triples and long.fits(_TRIPLE_LONG_BITS) and short.fits(_TRIPLE_SHORT_BITS):
            found.append(_packing(x, w, x_is_long, (1, 1), (_RESULT_BITS,) * 2, terms=3))
    return found


def _widest(
    x: Multiplicand, w: Multiplicand, dsp: Dsp, x_is_long: bool, longs: int, shorts: int
) -> Iterator[Packing]:
    """The values of either port may be a field apart. The other's then step over all of those."""
    long, short = (x, w) if x_is_long else (w, x)
    product_bits = IntType.holding(*product_range(x, w)).bits
    closest = max(product_bits - (longs * shorts > 1), 1)
    both_share = longs > 1 and shorts > 1
    for long_fields, short_fields in [(1, longs), (shorts, 1)] if both_share else [(1, longs)]:
        for field in range(_RESULT_BITS // (longs * shorts), closest - 1, -1):
            strides = field * long_fields, field * short_fields
            long_fits = long.fits(dsp.long_bits, longs, strides[0])
            if long_fits and short.fits(dsp.short_bits, shorts, strides[1]):
                yield _packing(x, w, x_is_long, (longs, shorts), strides)
                break


def _packing(
    x: Multiplicand,
    w: Multiplicand,
    x_is_long: bool,
    counts: tuple[int, int],
    strides: tuple[int, int],
    terms: int = 1,
) -> Packing:
    """From the counts and the strides of the long port and of the short one."""
    (lo, hi), order = product_range(x, w), 1 if x_is_long else -1
    capacity = (2 ** min(strides) - 1) // max(terms * (hi - lo), 1)
    (pixels, pes), (x_stride, w_stride) = counts[::order], strides[::order]
    return Packing(x_is_long, pixels, pes, x_stride, w_stride, terms, capacity)
