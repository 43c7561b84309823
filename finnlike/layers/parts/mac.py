"""A multiply-accumulate array in LUTs: the latency, cost and parameters of fl_mac."""

from typing import NamedTuple

import numpy as np

from finnlike.dataflow.module import Parameter
from finnlike.devices import Family, Resources
from finnlike.devices.delay import Logic, Paths, carry_chain, fanout, gates
from finnlike.graph.types import Array, IntType
from finnlike.intmath import ceil_div
from finnlike.layers.parts.fitted import Parts

#: The terms in a leaf of the adder tree that is an fl_popcount, and in one that is an fl_adder.
_POPCOUNT, _PAIR = 6, 2


class Mac(NamedTuple):
    """On each step, `vectors` x `pe` accumulators each add `simd` products.

    The products are split into terms, which leaves of LUTs make. A tree of
    three-input adders, with a register after each, sums the leaves. See rtl/synth/fl_dot.sv.
    """

    x_type: IntType
    w_type: IntType
    sum_bits: int
    vectors: int = 1
    pe: int = 1
    simd: int = 1
    #: Steps for each sum.
    beats: int = 1
    #: "integer", "ternary", "bipolar" or "xnor", as rtl/cells/fl_mac.sv defines them.
    product: str = "integer"

    @property
    def _terms(self) -> tuple[int, int, int]:
        """The bit planes of a product, the terms in a leaf, and the greatest value of a term."""
        x, w = self.x_type, self.w_type
        if self.product == "ternary":
            return 1, 1, 2
        planes, multiplicand_bits = sorted((x.bits, w.bits))
        return planes, _POPCOUNT if x == w == IntType(1) else _PAIR, 2**multiplicand_bits - 1

    @property
    def _operand_sums(self) -> int:
        """1 for bipolar weights, whose PEs all subtract one shared sum of the operands; else 0."""
        return int(self.product == "bipolar")

    @property
    def latency(self) -> int:
        """Cycles from a step until the sums include it."""
        planes, leaf_terms, _ = self._terms
        levels = tree_levels(ceil_div(planes * self.simd, leaf_terms))
        return 1 + levels + self._operand_sums + 1  # with the leaves and the accumulator

    @property
    def accumulator(self) -> Resources:
        """Of one sum."""
        return Resources(lut=self.sum_bits * (1 if self.beats > 1 else 0.8), ff=self.sum_bits)

    @property
    def adder_path(self) -> Logic:
        """The widest adder of three terms, which is the accumulator."""
        return Logic(luts=1) + carry_chain(self.sum_bits)

    def paths(self, family: Family) -> Paths:
        planes, leaf_terms, term_max = self._terms
        leaf = (
            carry_chain(term_max.bit_length())
            if leaf_terms == _PAIR
            else gates(2 * _POPCOUNT, family.lut_inputs)
        )
        return {"products": fanout(self.pe * planes) + leaf, "accumulator": self.adder_path}

    def parts(self, family: Family) -> Parts:
        planes, leaf_terms, term_max = self._terms
        leaves, roots = ceil_div(planes * self.simd, leaf_terms), 2 - self._operand_sums
        sums = self.vectors * (self.pe + self._operand_sums)
        return {
            "rows" if leaf_terms == _PAIR else "counts": self._leaves_cost() * sums,
            "trees": tree_cost(leaves, term_max * leaf_terms, planes, self.sum_bits, roots) * sums,
            "accumulators": self.accumulator * sums,
        }

    def _leaves_cost(self) -> Resources:
        """The leaves of one sum."""
        planes, leaf_terms, term_max = self._terms
        terms, leaf_bits = planes * self.simd, (leaf_terms * term_max).bit_length()
        if leaf_terms == _POPCOUNT:
            luts = ceil_div(terms, 2) + (terms + 2) // 6
        else:
            luts = ceil_div(terms, 2) * term_max.bit_length() if leaf_terms == _PAIR else terms
        return Resources(lut=luts, ff=ceil_div(terms, leaf_terms) * leaf_bits)

    def parameters(self) -> dict[str, Parameter]:
        """The parameters of fl_mac that describe one product. Lane counts come from a Tiling."""
        return {
            "X_BITS": self.x_type.bits,
            "X_SIGNED": self.x_type.signed,
            "W_BITS": self.w_type.bits,
            "W_SIGNED": self.w_type.signed,
            "SUM_BITS": self.sum_bits,
            "PRODUCT": self.product,
        }


def exact_matmul(x: Array, w: Array, product_bits: int) -> Array:
    """BLAS is many times faster than integer matmul, and exact while no partial sum rounds."""
    bits = product_bits + x.shape[-1].bit_length()
    exact = np.float32 if bits <= 24 else np.float64 if bits <= 53 else np.int64
    return np.asarray(x.astype(exact) @ w.astype(exact), np.int64)


def tree_levels(leaves: int) -> int:
    """Of three-input adders, until the two are left that an accumulator takes."""
    return 0 if leaves <= 2 else 1 + tree_levels(ceil_div(leaves, 3))


def tree_cost(leaves: int, leaf_max: int, planes: int, sum_bits: int, roots: int) -> Resources:
    """The adders of an fl_adder_tree, until this many `roots` are left."""
    nodes, node_max, luts, flops = leaves, leaf_max, 0.0, 0.0
    while nodes > roots:
        triples, leftover = divmod(nodes, 3)
        # Nodes that span several planes are wider by the difference.
        bits = min(node_max.bit_length() + (planes - 1) / nodes, sum_bits)
        luts += (triples + leftover // 2) * bits  # one node that is left needs no adder
        nodes, node_max = ceil_div(nodes, 3), 3 * node_max
        flops += nodes * (bits + 1.5)
    return Resources(lut=luts, ff=flops)
