"""A multiply-accumulate array in DSP blocks: the latency, cost and parameters of fl_dsp_mac."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from finnlike.dataflow.module import Bits, Parameter
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import Logic, Paths
from finnlike.devices.family import Dsp
from finnlike.graph.types import IntType
from finnlike.intmath import ceil_div
from finnlike.layers.parts.dsp_packing import Multiplicand, Packing, packings, product_range
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.mac import Mac, tree_levels

#: The values of `res_type` that multiply in DSP blocks.
IN_DSP = ("dsp", "cascade")
#: Cycles through one block.
_BLOCK_LATENCY = 3
#: The most blocks in series. The inputs of a further one would wait in shift registers.
_MAX_RANKS = 4


class Cascade(NamedTuple):
    """Blocks that add up their results, as a tree in which each has `fan_in` before it."""

    packing: Packing
    blocks: int
    fan_in: int

    @property
    def ranks(self) -> list[int]:
        """How many blocks lie 0, 1, ... blocks before the last."""
        ranks: list[int] = []
        while left := self.blocks - sum(ranks):
            ranks.append(min(self.fan_in ** len(ranks), left))
        return ranks

    @property
    def skew(self) -> int:
        """The cycles that all its blocks' inputs wait in registers. A block has one of its own."""
        return sum(cycles * n for cycles, n in enumerate(reversed(self.ranks[:-1])))


class DspMac(NamedTuple):
    """The sums of `mac`, from cascades of DSP blocks and then a tree of adders in logic.

    The latency is the same in every family. Within it, each has its own packing and cascades.
    """

    mac: Mac
    #: Of the vectors, how many share their weights.
    pixels: int
    #: No weight is the most negative value of its type.
    narrow: bool
    #: Whether to spend blocks and a cycle on longer cascades, which save logic.
    cascades: bool

    @property
    def latency(self) -> int:
        """Cycles from a step until the sums include it."""
        return _BLOCK_LATENCY + tree_levels(self.mac.simd) + self.cascades + 1

    def parts(self, family: Family) -> Parts:
        if cascade := _best_cascade(self, family.dsp):
            return self._parts_with(cascade)
        mac = self.mac
        sums, bits = mac.vectors * mac.pe, mac.x_type.bits + mac.w_type.bits
        product = logic_cost.multiplier(mac.x_type, mac.w_type, "dsp", family)
        products = (product + Resources(ff=_BLOCK_LATENCY * bits)) * (sums * mac.simd)
        return {"products": products, **self._adders(mac.simd, 2**bits - 1, ranks=1)}

    def paths(self, family: Family) -> Paths:
        """A family's own block has a register on either side of its multiplier."""
        types = self.mac.x_type, self.mac.w_type
        is_inferred = not packings(*self._factors, family.dsp)
        products = logic_cost.multiplier_path(*types, "dsp", family) if is_inferred else Logic()
        return {"products": products, "accumulator": self.mac.adder_path}

    def parameters(self) -> dict[str, Parameter]:
        return self.mac.parameters() | {"DSP": True}

    def packing(self, family: Family) -> dict[str, Parameter]:
        """What fl_dsp_mac needs to use the family's blocks. With none, each product is inferred."""
        if not (cascade := _best_cascade(self, family.dsp)):
            return {}
        packing = cascade.packing
        ports = packing.x_is_long, packing.pixels, packing.pes, packing.x_stride, packing.w_stride
        fields = self.narrow, *ports, packing.terms, cascade.blocks, cascade.fan_in
        return {"DSP_PACKING": Bits.packed(fields, each=8)}

    @property
    def _factors(self) -> tuple[Multiplicand, Multiplicand]:
        return Multiplicand(self.mac.x_type), Multiplicand(self.mac.w_type, self.narrow)

    def _packs(self, packing: Packing) -> tuple[int, int]:
        """How many words of operands, and how many of weights, each SIMD lane of a group has."""
        return ceil_div(self.pixels, packing.pixels), ceil_div(self.mac.pe, packing.pes)

    def _blocks(self, packing: Packing) -> int:
        x_packs, w_packs = self._packs(packing)
        groups = self.mac.vectors // self.pixels
        return groups * x_packs * w_packs * ceil_div(self.mac.simd, packing.terms)

    def _cascades(self, packing: Packing, dsp: Dsp) -> Iterator[Cascade]:
        """For each number of ranks that the fields and the latency allow, the longest."""
        blocks = ceil_div(self.mac.simd, packing.terms)
        for ranks in range(1, _MAX_RANKS + 1):
            full = sum(dsp.fan_in**rank for rank in range(ranks))
            leaves = ceil_div(blocks, min(full, max(packing.capacity, 1)))
            cascade = Cascade(packing, ceil_div(blocks, leaves), dsp.fan_in)
            if len(cascade.ranks) == ranks and tree_levels(leaves) <= self._levels(ranks):
                yield cascade

    def _levels(self, ranks: int) -> int:
        """The cycles that a cascade and the accumulator leave for the tree."""
        return self.latency - (_BLOCK_LATENCY + ranks - 1) - 1

    def _parts_with(self, cascade: Cascade) -> Parts:
        mac, packing, (lo, hi) = self.mac, cascade.packing, product_range(*self._factors)
        terms, blocks = cascade.blocks * packing.terms, self._blocks(packing)
        if mac.simd == packing.pixels * packing.pes == 1 and mac.sum_bits <= packing.x_stride:
            return {"products": Resources(dsp=blocks)}  # which are the accumulators too
        leaves, groups = ceil_div(mac.simd, terms), mac.vectors // self.pixels
        lane_bits = mac.vectors * mac.x_type.bits + groups * mac.pe * mac.w_type.bits
        flops, leaf_max = cascade.skew * leaves * packing.terms * lane_bits, terms * (hi - lo)
        if not packing.capacity:  # all products but a block's first get their lowest bit from logic
            flops = _BLOCK_LATENCY * (mac.vectors * mac.pe * mac.simd - blocks)
            leaf_max = 2 ** IntType.holding(lo, hi).bits - 1
        adders = self._adders(leaves, leaf_max, len(cascade.ranks))
        return {"products": Resources(ff=flops, dsp=blocks), **adders}

    def _adders(self, leaves: int, leaf_max: int, ranks: int) -> Parts:
        """The trees, which have a register for each cycle that is left, and the accumulators."""
        mac, luts, flops = self.mac, 0, 0
        for _ in range(self._levels(ranks)):
            triples, leftover = divmod(leaves, 3)
            luts += (triples + leftover // 2) * min(leaf_max.bit_length(), mac.sum_bits)
            leaves, leaf_max = ceil_div(leaves, 3), min(leaves, 3) * leaf_max
            flops += leaves * min(leaf_max.bit_length(), mac.sum_bits)
        sums = mac.vectors * mac.pe
        return {"trees": Resources(luts, flops) * sums, "accumulators": mac.accumulator * sums}


@lru_cache(maxsize=256)  # a folding's styles of memory all ask the same
def _best_cascade(array: DspMac, dsp: Dsp) -> Cascade | None:
    """The one with the least logic, among those with the fewest blocks."""
    fitting = packings(*array._factors, dsp)
    if array.cascades and array.mac.simd > 1:
        fitting = [packing for packing in fitting if packing.capacity > 1] or fitting
    if not fitting:
        return None
    densest = min(fitting, key=lambda p: (array._blocks(p), -p.terms, -p.capacity))

    def logic(cascade: Cascade) -> float:
        return memory_cost.as_luts(sum(array._parts_with(cascade).values(), Resources()))

    # A longer cascade saves adders, but its last rank may cost more in registers.
    *shorter, longest = array._cascades(densest, dsp)
    return min(shorter[-1], longest, key=logic) if shorter else longest
