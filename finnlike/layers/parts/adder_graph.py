"""A constant matrix times a vector as a pipelined graph of shared adders, for fl_adder_graph.

Each weight is written in canonical signed digits (CSD), so that a result is a sum of shifted
operands. Common subexpression elimination then makes once each pair of terms that several results
need, and a tree of three-input adders sums what is left of each result.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations, count
from math import inf, log2, prod
from typing import NamedTuple

import numpy as np

from finnlike.dataflow.module import Bits, Parameter
from finnlike.devices import Resources
from finnlike.devices.memory_cost import MAX_PARAMETER_BITS
from finnlike.errors import BuildError
from finnlike.graph.types import Array, IntType, Shape
from finnlike.layers.parts.fitted import Parts

#: An adder takes three terms, so a shared pair saves half an adder for each use and costs one.
_MIN_USES = 3
#: Pairs are sought among about this many terms of a result at a time; the work is its square.
_BATCH_TERMS = 64
#: A matrix with more digits than this takes too long to plan.
_MAX_CSD_DIGITS = 1 << 16

#: A graph of few levels still has room for this many times the terms of its average result, since
#: a shared pair takes the place of three terms.
_ROOM_TO_SHARE = 1.4

_TERM_BITS = 24
_MAX_NODES = MAX_PARAMETER_BITS // _TERM_BITS
#: Within these limits and _MAX_NODES, a value's number fits 17 bits, and every Verilog parameter
#: fits MAX_PARAMETER_BITS.
_MAX_OPERANDS, _MAX_RESULTS = 1 << 16, MAX_PARAMETER_BITS // 64


class _Term(NamedTuple):
    """sign x (the graph's value of this number << shift)."""

    value: int
    shift: int
    sign: int

    @property
    def encoded(self) -> int:
        """The term as fl_adder_graph reads it. There, a zero comes before the operands."""
        invert, shift = int(self.sign < 0), min(self.shift, 63)
        return (invert << 23) | (shift << 17) | (self.value + 1)


class _GraphValue(NamedTuple):
    """An operand, or a node: the sum of up to three terms.

    What it holds is its true value plus `offset`, which keeps it unsigned, from `lo` to `hi`.
    """

    terms: tuple[_Term, ...]
    #: The nodes on every path from the operands, itself included.
    depth: int
    lo: int
    hi: int
    offset: int
    bits: int


def csd_digits(weights: Array) -> tuple[Array, Array]:
    """The fewest powers of two to add and to subtract for each weight, as two bit masks."""
    wide = weights.astype(np.int64)
    # w = 3w/2 - w/2, and the bits that those two have in common cancel.
    half, three_halves = wide >> 1, wide + (wide >> 1)
    return three_halves & ~half, half & ~three_halves


def count_csd_digits(weights: Array) -> int:
    """The nonzero digits of all the weights, which is the number of terms before any sharing."""
    values, counts = np.unique(weights, return_counts=True)
    return int(_digits_of(values) @ counts)


def _digits_of(values: Array) -> Array:
    return np.array([mask.bit_count() for mask in np.bitwise_or(*csd_digits(values)).tolist()])


def _terms_by_result(weights: Array) -> Array:
    """The terms that each result has before any sharing. The operands are the last axis but one."""
    values, numbers = np.unique(weights, return_inverse=True)
    return np.asarray(_digits_of(values)[numbers].reshape(weights.shape).sum(axis=-2))


def _capacity(levels: int) -> int:
    """The terms that a tree of so many levels can add. Its root adds two, and a constant."""
    return int(2 * 3 ** (levels - 1))


def least_levels(weights: Array) -> int:
    """The fewest levels of adders that leave a graph room to share them."""
    terms = _terms_by_result(weights)
    needed = max(terms.max(), _ROOM_TO_SHARE * (terms.mean() - 2))
    return next(levels for levels in count(1) if _capacity(levels) >= needed)


def fits(shape: Shape, digits: int) -> bool:
    """Whether a [group, operand, result] matrix with this many digits is small enough to plan."""
    groups, operands, results = shape
    can_be_numbered = groups * operands <= _MAX_OPERANDS and groups * results <= _MAX_RESULTS
    return can_be_numbered and digits <= _MAX_CSD_DIGITS and prod(shape) <= 8 * _MAX_CSD_DIGITS


def parts(digits: int, shape: Shape, x_bits: float, sum_bits: int) -> Parts:
    """The cost of a graph, without planning it. Sharing grows with the results of each group."""
    groups, _, results = shape
    adders = max(digits - 2 * groups * results, 0) / 2 / (1 + log2(results) / 16)
    bits = x_bits + 2
    return {
        "graph": Resources(lut=adders * bits, ff=adders * (bits + 4)),
        "roots": Resources(lut=sum_bits, ff=sum_bits) * (groups * results),
    }


def unshared_latency(terms: int) -> int:
    """The latency of a graph whose longest result has so many terms, were none of them shared."""
    latency = 1
    while terms > 2:
        terms, latency = terms - 2 * (terms // 3), latency + 1
    return latency


class AdderGraph:
    """The adders of a constant matrix. Zero weights cost nothing.

    Every value is unsigned: a negative term is inverted, which only adds a constant, and each
    result takes all its constants off in its last adder. The terms of an adder have one depth.

    The depth can be bounded. A term of depth d takes the place of 3^d operands in its result's
    tree, and the tree can be built exactly if their total is within its capacity (Kraft's
    inequality). So a pair is shared only in the results that have room for it.
    """

    def __init__(
        self,
        weights: Array,
        x_type: IntType,
        sum_bits: int,
        operand_bits: Array | None = None,
        levels: int | None = None,
    ) -> None:
        """`weights` is [group, operand, result], and each group has operands of its own.

        `operand_bits` is [group, operand]: how many bits of `x_type` each needs. `levels` is the
        depth that the graph is to have, which `least_levels` bounds from below.
        """
        groups, operands, _ = weights.shape
        self._inputs, self._sum_bits = groups * operands, sum_bits
        self._capacity = _capacity(levels) if levels else inf
        bits = np.broadcast_to(
            x_type.bits if operand_bits is None else operand_bits, (groups, operands)
        )
        types = [IntType(min(n, sum_bits), x_type.signed) for n in bits.ravel().tolist()]
        self._values = [_GraphValue((), 0, 0, x.hi - x.lo, -x.lo, x.bits) for x in types]
        self._number_of: dict[tuple[_Term, ...], int] = {}
        results = [
            self._reduce_to_two(terms)
            for group, matrix in enumerate(weights)
            for terms in self._result_terms(matrix, group * operands)
        ]
        depth = max((self._depth(term) for terms in results for term in terms), default=0)
        depth = levels - 1 if levels else depth
        roots = [self._sum(tuple(self._delayed(t, depth) for t in terms)) for terms in results]
        self._corrections = [-root.offset for root in roots]
        for root, needed in zip(roots, _result_bits(weights, types), strict=True):
            self._values.append(root._replace(depth=depth + 1, bits=min(needed, sum_bits)))
        #: The levels of adders, which is the latency where each has a register.
        self.latency = depth + 1

    def staging(self, in_series: int) -> dict[str, Parameter]:
        """The further parameters of a graph that stalls, or has several levels in a stage."""
        heights = (self.latency - adder.depth for adder in self._values[self._inputs :])
        return {"IN_SERIES": in_series, "HEIGHTS": Bits.packed(heights, 8)}

    def parameters(self) -> dict[str, Parameter]:
        """The tables of fl_adder_graph, which states their layout."""
        adders = self._values[self._inputs :]
        if len(adders) > _MAX_NODES:
            raise BuildError(
                f"A constant matrix with {self._inputs:,} operands and {len(self._corrections):,} "
                f"results takes {len(adders):,} adders, and Vivado can be given {_MAX_NODES:,} "
                "at most. Lower that layer's PE or SIMD."
            )
        # Absent terms come first, since a result's constant takes the place of its first.
        rows = [[0] * (3 - len(adder.terms)) + [t.encoded for t in adder.terms] for adder in adders]
        a_terms, b_terms, c_terms = zip(*rows, strict=True)
        return {
            "NODES": len(adders),
            "WIDTHS": Bits.packed([0, *(value.bits for value in self._values)], 8),
            "A_TERMS": Bits.packed(a_terms, _TERM_BITS),
            "B_TERMS": Bits.packed(b_terms, _TERM_BITS),
            "C_TERMS": Bits.packed(c_terms, _TERM_BITS),
            "OFFSETS": Bits.packed(self._corrections, self._sum_bits),
        }

    def _depth(self, term: _Term) -> int:
        return self._values[term.value].depth

    def _sum(self, terms: tuple[_Term, ...]) -> _GraphValue:
        """The node that adds these terms, with its range. Inverting v gives all ones - v."""
        depth = lo = hi = offset = 0
        for number, shift, sign in terms:
            value = self._values[number]
            ones = 2**value.bits - 1
            wraps = value.hi > ones
            low, high = (0, ones) if wraps else (value.lo, value.hi)
            depth = max(depth, value.depth + 1)
            lo += (low if sign > 0 else ones - high) << shift
            hi += (high if sign > 0 else ones - low) << shift
            offset += (value.offset if sign > 0 else ones - value.offset) << shift
        return _GraphValue(terms, depth, lo, hi, offset, min(hi.bit_length(), self._sum_bits))

    def _add(self, terms: Iterable[_Term]) -> _Term:
        """One term that equals the sum of these, from a new adder or an equal one that exists.

        The lowest term's shift and sign are factored out, so that its low bits are only wires.
        """
        ordered = sorted(terms, key=lambda term: (term.shift, term.value))
        lowest, depth = ordered[0], max(map(self._depth, ordered))
        factored = (_Term(t.value, t.shift - lowest.shift, t.sign * lowest.sign) for t in ordered)
        inputs = tuple(self._delayed(term, depth) for term in factored)
        if inputs not in self._number_of:
            self._number_of[inputs] = len(self._values)
            self._values.append(self._sum(inputs))
        return lowest._replace(value=self._number_of[inputs])

    def _delayed(self, term: _Term, depth: int) -> _Term:
        """The term behind as many further nodes as give it this depth."""
        while self._depth(term) < depth:
            term = self._add([term])
        return term

    def _result_terms(self, matrix: Array, first_operand: int) -> list[list[_Term]]:
        """The terms of each result of an [operand, result] matrix, with common pairs shared."""
        results: list[list[_Term]] = [[] for _ in matrix.T]
        batch: list[list[_Term]] = [[] for _ in results]
        # Each result's spare capacity is released with its terms, so that every batch has a part.
        totals, room = _terms_by_result(matrix), np.zeros(len(results))
        for operand, signed_masks in enumerate(zip(*csd_digits(matrix), strict=True)):
            for sign, masks in zip((1, -1), signed_masks, strict=True):
                for terms, mask in zip(batch, masks.tolist(), strict=True):
                    shifts = (shift for shift in range(mask.bit_length()) if (mask >> shift) & 1)
                    terms += [_Term(first_operand + operand, shift, sign) for shift in shifts]
            batch_is_full = sum(map(len, batch)) >= _BATCH_TERMS * len(results)
            if batch_is_full or operand == len(matrix) - 1:
                room += self._spare_capacity(totals, np.array([len(terms) for terms in batch]))
                for terms, shared in zip(results, self._share_pairs(batch, room), strict=True):
                    terms += sorted(shared)
                batch = [[] for _ in results]
        return results

    def _spare_capacity(self, totals: Array, terms: Array) -> Array | float:
        """For results with these totals of terms: the room that comes with so many of them."""
        if self._capacity == inf:
            return inf
        return np.asarray((self._capacity - totals) * terms // np.maximum(totals, 1))

    def _growth(self, a: _Term, b: _Term) -> int:
        """How much more of a tree's capacity the sum of two terms takes than they do."""
        depths = self._depth(a), self._depth(b)
        return int(3 ** (max(depths) + 1) - 3 ** depths[0] - 3 ** depths[1])

    def _share_pairs(self, batch: list[list[_Term]], room: Array) -> list[set[_Term]]:
        """Replaces the commonest pair of terms by their sum, for as long as that pays.

        It takes from each result's `room` what that adds to its tree.

        Pairs have one *pattern* if they differ only by a common shift and sign. The heap's counts
        may be too high, since sharing one pair spoils others, so each is checked when it comes up.
        """
        results = [set(terms) for terms in batch]
        uses: dict[tuple[int, ...], set[tuple[int, _Term, _Term]]] = defaultdict(set)

        def record_use(result: int, a: _Term, b: _Term) -> tuple[int, ...]:
            a, b = (a, b) if a < b else (b, a)
            distance = b.shift - a.shift
            # Of equally common patterns the heap gives the closest first, whose adder is narrowest.
            pattern = (abs(distance), a.value, b.value, distance, a.sign * b.sign)
            uses[pattern].add((result, a, b))
            return pattern

        def can_share(result: int, a: _Term, b: _Term) -> bool:
            return {a, b} <= results[result] and room[result] >= self._growth(a, b)

        for result, terms in enumerate(batch):
            for a, b in combinations(terms, 2):
                record_use(result, a, b)
        heap = [(-len(used), pattern) for pattern, used in uses.items() if len(used) >= _MIN_USES]
        heapq.heapify(heap)
        while heap:
            minus_count, pattern = heapq.heappop(heap)
            live = sorted(use for use in uses[pattern] if can_share(*use))
            if len(live) < _MIN_USES:
                continue
            if len(live) < -minus_count:
                heapq.heappush(heap, (-len(live), pattern))
                continue
            new_patterns = set()
            for result, a, b in live:
                if can_share(result, a, b):  # two uses in one result may share a term
                    room[result] -= self._growth(a, b)
                    results[result] -= {a, b}
                    total = self._add([a, b])
                    new_patterns |= {record_use(result, total, other) for other in results[result]}
                    results[result].add(total)
            for pattern in new_patterns:
                if len(uses[pattern]) >= _MIN_USES:
                    heapq.heappush(heap, (-len(uses[pattern]), pattern))
        return results

    def _reduce_to_two(self, terms: list[_Term]) -> list[_Term]:
        """At most two terms with the same sum. Each adder takes three that lie close together."""

        def middle_column(term: _Term) -> tuple[int, _Term]:
            return 2 * term.shift + self._values[term.value].bits, term

        depth = 0
        while len(terms) > 2:
            ready = sorted((t for t in terms if self._depth(t) <= depth), key=middle_column)
            deeper = [term for term in terms if self._depth(term) > depth]
            grouped = len(ready) - len(ready) % 3
            sums = [self._add(ready[start : start + 3]) for start in range(0, grouped, 3)]
            terms, left, depth = [*deeper, *sums], ready[grouped:], depth + 1
            # Two terms that are left wait for a third, if the tree has room for that.
            load = sum(3 ** max(self._depth(term), depth) for term in (*terms, *left))
            terms += [self._add(left)] if load > self._capacity else left
        return sorted(terms)


def _result_bits(weights: Array, operands: list[IntType]) -> list[int]:
    """The bits of each result, with a sign. The sums are Python's, since they can pass 64 bits."""
    ends = np.array([(x.lo, x.hi) for x in operands], object).reshape(*weights.shape[:2], 1, 2)
    products = weights.astype(object)[..., None] * ends
    least, greatest = products.min(axis=-1).sum(axis=1), products.max(axis=-1).sum(axis=1)
    return [
        max(-lo - 1, hi, 0).bit_length() + 1
        for lo, hi in zip(least.flat, greatest.flat, strict=True)
    ]
