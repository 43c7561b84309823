"""Distributed arithmetic: the latency, cost and tables of fl_table_mac.

Where a matrix has few steps for each pixel, a LUT that holds sums of weights does more than one
that helps to multiply: it takes a bit of each of up to five operands at once, and needs no memory
of weights beside it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from finnlike.dataflow.module import Bits, Image, Parameter, columns
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import Logic, Paths, carry_chain, fanout, gates
from finnlike.graph.types import Array
from finnlike.intmath import ceil_div, clog2
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.mac import Mac, tree_cost, tree_levels
from finnlike.layers.parts.tiling import Tiling
from finnlike.layers.parts.weights import WeightMatrix

#: The inputs of a table: one bit of each of its operands, and then the fold.
_ADDRESS_BITS = 5
#: With more folds a table has one operand left, and does no better than a multiplier.
_MAX_FOLDS = 8
#: Entries of more bits would not fit a parameter of type `int`.
_MAX_ENTRY_BITS = 30


@dataclass(frozen=True)
class TableMac:
    """The sums of `mac` for constant weights. A *fold* is the steps that make one beat of sums."""

    mac: Mac
    matrix: WeightMatrix
    tiling: Tiling

    @property
    def folds(self) -> int:
        return self.tiling.sets * self.tiling.passes

    @property
    def is_useful(self) -> bool:
        """Whether its tables are busy half of the time at least, and fit a parameter."""
        mac, entry_bits = self.mac, self.mac.w_type.bits + clog2(_ADDRESS_BITS)
        if self.folds > _MAX_FOLDS or mac.beats > 2 * mac.x_type.bits or mac.product == "xnor":
            return False
        bits = self.tiling.ways * mac.pe * self._tables * (entry_bits + 1) << _ADDRESS_BITS
        return bits <= memory_cost.MAX_PARAMETER_BITS and entry_bits <= _MAX_ENTRY_BITS

    @property
    def _inputs(self) -> int:
        """The operands of a table."""
        return _ADDRESS_BITS - clog2(self.folds)

    @property
    def _tables(self) -> int:
        """For one bit plane of one sum."""
        return ceil_div(self.mac.beats * self.mac.simd, self._inputs)

    @property
    def _digit_bits(self) -> int:
        """The bits of each operand that a cycle takes."""
        return ceil_div(self.mac.x_type.bits, self.mac.beats)

    @property
    def _digits(self) -> int:
        return ceil_div(self.mac.x_type.bits, self._digit_bits)

    @property
    def latency(self) -> int:
        """Cycles from the last step of a sum until it appears."""
        return 4 + tree_levels(self._digit_bits * self._tables) + self._digits

    def paths(self, family: Family) -> Paths:
        table = fanout(self.mac.pe * self.mac.w_type.bits) + gates(_ADDRESS_BITS, family.lut_inputs)
        accumulator = Logic(luts=1) + carry_chain(self.mac.sum_bits)
        return {"weight tables": table, "accumulator": accumulator}

    def parts(self, family: Family) -> Parts:
        mac, planes, digits = self.mac, self._digit_bits, self._digits
        greatest, pairs = _entry_sizes(self.matrix, self._inputs, self.folds)
        # A pair of columns is one LUT with two outputs, or else a ROM of two bits.
        pair = memory_cost.rom(2, 2**_ADDRESS_BITS, "distributed", family)
        sums, leaves = mac.vectors * mac.pe, planes * self._tables
        operands = mac.vectors * mac.beats * mac.simd
        stored_bits = operands * (2 * mac.x_type.bits + planes)
        choices = logic_cost.multiplexer(operands * planes, digits, family)
        accumulator = Resources(lut=mac.sum_bits * (1 + (digits > 1)), ff=2 * mac.sum_bits)
        return {
            "digits": choices
            + Resources(ff=stored_bits - mac.vectors * mac.simd * mac.x_type.bits),
            "tables": pair * (sums * leaves * pairs),
            "table trees": tree_cost(leaves, greatest, planes, mac.sum_bits, roots=1) * sums,
            "table accumulators": accumulator * sums,
        }

    def parameters(self) -> dict[str, Parameter]:
        entries, offsets, totals = self._entries()
        x_type, greatest = self.mac.x_type, max(int(entries.max()), 1)
        # Every bit plane adds the offsets, and inverting a sign bit adds to every operand.
        all_planes = 2 ** (self._digits * self._digit_bits) - 1
        starts = offsets.astype(object) * all_planes + totals.astype(object) * x_type.lo
        return self.mac.parameters() | {
            "W_TABLE_MAX": greatest,
            "W_TABLES": columns(Image(entries, 2 * ceil_div(greatest.bit_length(), 2))),
            "W_STARTS": Bits.packed(starts.T.ravel(), self.mac.sum_bits),
        }

    def _entries(self) -> tuple[Array, Array, Array]:
        """Entries [address, table]. By [fold, sum], the totals of offsets and of weights."""
        tiling, inputs = self.tiling, self._inputs
        tiles = tiling.arrange(self.matrix.values.astype(np.int64), fill=0)
        by_beat = tiles.reshape(self.folds, tiling.beats, -1, tiling.simd)
        rows = by_beat.swapaxes(1, 2).reshape(self.folds, -1, tiling.beats * tiling.simd)
        padded = np.pad(rows, ((0, 0), (0, 0), (0, -rows.shape[2] % inputs)))
        weights = padded.reshape(self.folds, -1, self._tables, inputs)
        chosen = (np.arange(2**inputs)[:, None] >> np.arange(inputs)) & 1
        least = np.minimum(weights, 0).sum(axis=3)
        sums = np.einsum("ai,fsti->fast", chosen, weights) - least[:, None]
        entries = sums.reshape(self.folds << inputs, -1)
        unused = 2**_ADDRESS_BITS - len(entries)
        return np.pad(entries, ((0, unused), (0, 0))), least.sum(axis=2), rows.sum(axis=2)


@lru_cache(maxsize=256)
def _entry_sizes(matrix: WeightMatrix, inputs: int, folds: int) -> tuple[int, float]:
    """The greatest entry, and the mean pairs of columns that a table fills.

    Tables are taken as they lie with no spare lanes, so that one answer serves many foldings.
    """
    magnitudes = np.abs(matrix.values.astype(np.int64)).swapaxes(1, 2).ravel()
    padded = np.pad(magnitudes, (0, -len(magnitudes) % (folds * inputs)))
    greatest = padded.reshape(folds, -1, inputs).sum(axis=2).max(axis=0)
    _, bits = np.frexp(greatest)
    return max(int(greatest.max()), 1), float(np.mean((bits + 1) // 2))
