"""A product and an addend, summed inside DSP blocks: the limits and the cost of fl_multiply_add."""

from typing import NamedTuple

from finnlike.devices import Family, Resources, logic_cost
from finnlike.devices.delay import Logic, carry_chain
from finnlike.graph.types import IntType
from finnlike.intmath import ceil_div

#: The signed bits that every family's blocks take: of `a` and of the addend.
_A_BITS, _ADDEND_BITS = 25, 47
#: The bits of `b` in each block, beside its sign.
_PIECE_BITS = 17


def _magnitude_bits(dtype: IntType) -> int:
    return dtype.bits - dtype.signed


class MultiplyAdd(NamedTuple):
    """a * b + addend, in a chain of blocks that each take a piece of b."""

    a: IntType
    b: IntType
    addend_bits: int
    sum_bits: int

    @property
    def fits(self) -> bool:
        return _magnitude_bits(self.a) < _A_BITS and self.addend_bits <= _ADDEND_BITS

    @property
    def blocks(self) -> int:
        return max(ceil_div(_magnitude_bits(self.b), _PIECE_BITS), 1)

    @property
    def latency(self) -> int:
        return 2 * self.blocks + 1

    def cost(self, family: Family) -> Resources:
        if _adds_in_blocks(family):
            later_operands = (self.blocks - 1) * 2 * (self.a.bits + self.b.bits - _PIECE_BITS)
            return Resources(ff=later_operands, dsp=self.blocks)
        product = logic_cost.multiplier(self.a, self.b, "dsp", family)
        return product + Resources(lut=self.sum_bits * product.dsp, ff=self.sum_bits * self.latency)

    def path(self, family: Family) -> Logic:
        if _adds_in_blocks(family):
            return Logic(luts=1)
        blocks = logic_cost.multiplier(self.a, self.b, "dsp", family).dsp
        return Logic(dsps=1) + carry_chain(self.sum_bits) * (blocks > 1)


def _adds_in_blocks(family: Family) -> bool:
    return "xilinx" in family.rtl_folders
