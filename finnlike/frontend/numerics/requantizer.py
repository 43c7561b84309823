"""Finds the narrowest multiply and shift that does a quantizer's work, and proves that it does.

The invariant: on every code, the Requantizer gives a level that the ExactQuantizer allows. So it
differs from the source only on codes where the source's float32 erred.

The proof. Both functions are monotone, so it is enough to constrain both sides of every threshold.
Given a factor and a shift, each constraint bounds the bias from one side. A bias within all the
bounds is the solution and its proof at once.

The cases:
- A rising channel is solved as it is.
- A falling channel is solved for negated codes, and its factor is negated afterwards.
- A constant channel gets the factor 0, and must give its one level at both ends of the range.
- With fewer codes than levels, each code is constrained in place of each threshold.
- With many of both, a few constraints imply all the others: see `hull`.
- If no sum of MAX_BITS bits will do, the products get more bits, whose lowest are dropped.

Last, the source is replayed round a sample of the thresholds. That counts the ties, and finds a
source that is further from its own line than rounding explains.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from finnlike.frontend.numerics.exact import FLOAT64_ERROR, TO_ODD, ExactQuantizer, LevelConstraints
from finnlike.frontend.numerics.hull import binding_constraints
from finnlike.frontend.numerics.staircase import QuantizedFunction
from finnlike.graph.types import MAX_BITS, Array
from finnlike.intmath import ceil_div
from finnlike.layers.parts.rounding import MAX_DROPPED_BITS, RoundingShift, truncated_product

#: Up to this many thresholds or codes of a channel, taking each is quicker than finding their hull.
_SHORT_PROOF = 1 << 11
#: The precision is first sought on this many channels.
_SAMPLED_CHANNELS = 32
#: Constraints are made in blocks of about this many, so memory does not grow with the levels.
_BLOCK = 1 << 17
#: Many channels make a block larger, up to this, as where each position of a frame is one.
_LARGEST_BLOCK = 1 << 20
#: The source is replayed round this many thresholds of a requantizer, and at this many codes of a
#: line with whole coefficients.
_REPLAYED_LEVELS, _REPLAYED_CODES = 1024, 1 << 20
#: What a few float32 operations can lose, relative to their operands.
_FLOAT32_ERROR = 2.0**-21
#: A tie is told by up to this many of the remainder's leading bits, or by all of them.
_MAX_TIE_BITS = 26
_UNBOUNDED = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Requantizer:
    """clamp(rounding((factor x code >> dropped_bits) + bias), lo, hi), channel by channel."""

    factor: Array
    bias: Array
    rounding: RoundingShift
    lo: int
    hi: int
    dropped_bits: int = 0
    #: A further floor and ceiling for each channel, where the one clamp does not suit them all.
    floors: Array | None = None
    ceilings: Array | None = None
    #: The share of unsaturated codes on which the source's float32 errs to another result.
    tie_share: float = 0

    def __call__(self, codes: Array) -> Array:
        products = truncated_product(self.factor[:, None], codes, self.dropped_bits)
        floor = self.lo if self.floors is None else self.floors[:, None]
        ceiling = self.hi if self.ceilings is None else self.ceilings[:, None]
        return np.clip(self.rounding(products + self.bias[:, None]), floor, ceiling)


class _TieHandling(NamedTuple):
    """A rounding rule, and how many leading bits of the remainder must be 0 in a tie."""

    rule: str
    tie_bits: int = MAX_BITS

    def with_shift(self, shift: int) -> RoundingShift:
        return RoundingShift(shift, self.rule, max(shift - self.tie_bits, 0))


def integer_line(function: QuantizedFunction, exact: ExactQuantizer) -> tuple[Array, Array] | None:
    """The factors and biases, if the quantizer's results are a line with whole coefficients."""
    factor, bias = np.rint(exact.slope), np.rint(exact.intercept)
    ends = np.array([function.lo, function.hi])
    # It is linear in the code, so what the quantizer rounds off at both ends it does throughout.
    deviation = (exact.slope - factor) * ends + (exact.intercept - bias)
    noise = FLOAT64_ERROR * (np.abs(factor * ends) + np.abs(bias) + np.abs(exact.zero))
    if not exact.rounds_off(np.where(np.abs(deviation) <= noise, 0, deviation)):
        return None
    # The replay shows whether it clamps, or whether float32 errs so often that it must be copied.
    codes = _evenly_spaced(function.lo, function.hi, max(_REPLAYED_CODES // function.channels, 2))
    same = np.array_equal(function.table(codes), factor * codes + bias)
    return (factor[:, 0], bias[:, 0]) if same else None


def fit_requantizer(
    function: QuantizedFunction, exact: ExactQuantizer, factors_repeat: bool = False
) -> Requantizer | None:
    """None if no requantizer will do. The arrays of `exact` are [channel, 1].

    With `factors_repeat`, channels of one slope get one factor, which hardware then stores once.
    """
    search = _RequantizerSearch(function, exact, factors_repeat)
    ways = product(search.precisions(), search.tie_handlings())
    requantizer = next(filter(None, (search.narrowest(*way) for way in ways)), None)
    if requantizer is None:
        return None
    floors, ceilings = search.own_limits()
    requantizer = replace(requantizer, floors=floors, ceilings=ceilings)
    return _checked_by_replay(requantizer, function, exact)


def unsaturated_codes(function: QuantizedFunction, exact: ExactQuantizer) -> tuple[int, int]:
    """The least and the greatest code that can matter: beyond them every channel is saturated."""
    ends = function.end_levels
    varies = ends[:, 0] != ends[:, 1]
    past_limits = np.array([ends.min() - 2, ends.max() + 2])
    codes = (past_limits - exact.intercept[varies]) / exact.slope[varies]
    return max(function.lo, int(np.floor(codes.min()))), min(function.hi, int(np.ceil(codes.max())))


class _RequantizerSearch:
    """The search, in terms in which every channel rises. Arrays are [channel, 1]."""

    def __init__(
        self, function: QuantizedFunction, exact: ExactQuantizer, factors_repeat: bool
    ) -> None:
        self.function, self.factors_repeat = function, factors_repeat
        self.first_level, last_level = np.hsplit(function.end_levels, 2)
        #: The limits of the clamp, which all channels share.
        self.lo, self.hi = int(function.end_levels.min()), int(function.end_levels.max())
        self.constant = self.first_level == last_level
        self.sign = np.where(exact.slope < 0, -1, 1)
        #: [channel, 2]: the range of the codes, once those of falling channels are negated.
        self.ends = np.sort(self.sign * np.array([function.lo, function.hi]))
        self.first_code, self.last_code = np.hsplit(self.ends, 2)
        is_flat = exact.slope == 0 if factors_repeat else self.constant
        self.exact = replace(exact, slope=np.where(is_flat, 1, np.abs(exact.slope)))

        # A line that crosses all levels between two codes need be no steeper than to just do so.
        # Rounding towards zero makes level 0 twice as wide as the others.
        steepest = self.hi - self.lo + (1 if exact.mode.rule == "inward" else 0)
        self.slope = np.where(is_flat, 0, np.minimum(self.exact.slope, steepest))

        thresholds, code_span = self.hi - self.lo, function.hi - function.lo
        self.by_thresholds = thresholds <= code_span
        self.by_hull = min(thresholds, code_span) > _SHORT_PROOF

    def own_limits(self) -> tuple[Array | None, Array | None]:
        """Each channel's floor and ceiling, where some stop short of the clamp that all share."""
        least, greatest = np.clip(self.exact.allowed_levels(self.ends), self.lo, self.hi)
        # Two levels past the tie margin, no error of float32's can pass for a clamp.
        margin = self.exact.tie_margin(self.exact.slope * self.ends + self.exact.intercept)
        outward = np.array([-1, 1]) * (2 + margin) / self.exact.slope
        further = self.ends + np.where(self.constant, 0, outward)
        limits = replace(self.function, dtype=np.float64).table(self.sign * further)
        blur = np.abs(limits) >> 22  # float32 cannot tell such large levels apart
        goes_down, goes_up = (limits - blur <= least)[:, 0], (greatest <= limits + blur)[:, 1]
        shares_floor, shares_ceiling = (way | self.constant[:, 0] for way in (goes_down, goes_up))
        floors = None if shares_floor.all() else np.where(shares_floor, self.lo, limits[:, 0])
        ceilings = None if shares_ceiling.all() else np.where(shares_ceiling, self.hi, limits[:, 1])
        return floors, ceilings

    def tie_handlings(self) -> Iterator[_TieHandling]:
        """The ways to round, cheapest first."""
        yield _TieHandling("up")  # a plain shift: no code is a tie, or the bias decides them all
        rule = self.exact.mode.rule
        if rule not in ("up", "down"):
            rule = "odd" if self.exact.parity.any() else rule
            yield _TieHandling(rule)  # the slope is a binary fraction, so ties leave no remainder
            yield from (_TieHandling(rule, bits) for bits in range(1, _MAX_TIE_BITS + 1))

    def precisions(self) -> list[range]:
        """The bits that a factor may have after its point: first those that a sum has room for."""
        room = self._greatest_shift
        if room < 1:
            return [range(room + 1)]
        finest = min(room + MAX_DROPPED_BITS, MAX_BITS - 1 - int(np.frexp(self.slope.max())[1]))
        return [range(room + 1), range(room + 1, finest + 1)]

    def narrowest(self, precisions: range, ties: _TieHandling) -> Requantizer | None:
        """The solution of least precision. Whatever one precision can do, a greater one can."""
        if ties.rule != "up":  # a tie is told by its remainder, so there must be one
            precisions = range(max(precisions.start, 1), precisions.stop)

        def solve_all(precision: int) -> Requantizer | None:
            others = () if self.by_hull else map(self._constraints, self._blocks[1:])
            return self._solve(precision, ties, chain([self._sample], others))

        def unsolved(precision: int, channels: Array) -> Array:
            least, greatest = self._bias_bounds(precision, ties, self._sample, channels)
            return np.asarray(channels[~(least <= greatest).any(axis=0)])

        # One block of a few channels rules out most precisions.
        channels = np.arange(self.function.channels)
        few = channels[:: ceil_div(len(channels), _SAMPLED_CHANNELS)]
        if not precisions or unsolved(precisions[-1], few).size:
            return None
        first = bisect_left(precisions, True, key=lambda bits: not unsolved(bits, few).size)
        # Those that remain meet all channels and then all blocks, the least first.
        for precision in precisions[first:]:
            if len(few) < self.function.channels and channels.size:
                channels = unsolved(precision, channels)
                if channels.size:
                    continue
            if requantizer := solve_all(precision):
                return requantizer
        return None

    @cached_property
    def _greatest_shift(self) -> int:
        """The greatest shift at which every product plus its bias is sure to fit MAX_BITS."""
        product = self.slope * max(-self.function.lo, self.function.hi)
        level = max(-self.lo, self.hi) + 2
        bias = np.minimum(np.abs(self.exact.intercept), product + level)
        return MAX_BITS - int(np.ceil(np.log2(max(np.max(product + bias) + 2, level))))

    @cached_property
    def _blocks(self) -> list[range]:
        """The levels or the codes to constrain, dealt out so that each block spans them all."""
        codes = range(self.function.lo, self.function.hi + 1)
        points = range(self.lo + 1, self.hi + 1) if self.by_thresholds else codes
        least_points = min(_LARGEST_BLOCK // self.function.channels + 2, 256)
        count = min(len(points) * self.function.channels // _BLOCK, len(points) // least_points)
        count |= 1  # odd, so that each block has both parities
        return [points[start::count] for start in range(count)]

    @cached_property
    def _sample(self) -> LevelConstraints:
        if not self.by_hull:
            return self._constraints(self._blocks[0])
        return self._or_flat(binding_constraints(self.exact, self.lo, self.hi, self.ends))

    def _constraints(self, block: range) -> LevelConstraints:
        points = np.arange(block.start, block.stop, block.step)
        if self.by_thresholds:
            sloping = self.exact.constraints_at_thresholds(points, self.first_code, self.last_code)
        else:
            sloping = self.exact.constraints_at_codes(self.sign * points)
        return self._or_flat(sloping)

    def _or_flat(self, sloping: LevelConstraints) -> LevelConstraints:
        """The constraints, with those of constant channels replaced."""
        if not self.constant.any():
            return sloping
        flat = LevelConstraints(
            self.first_code, self.first_level, self.last_code, self.first_level + 1
        )
        pairs = zip(flat, sloping, strict=True)
        return LevelConstraints(*(np.where(self.constant, *pair) for pair in pairs))

    def _solve(
        self, precision: int, ties: _TieHandling, blocks: Iterable[LevelConstraints]
    ) -> Requantizer | None:
        """The solution whose biases end in the most zeros, which hardware need not store."""
        factors, (rounding, dropped_bits) = self._factors(precision), self._shifts(precision, ties)
        least = np.full((len(factors), self.function.channels), -_UNBOUNDED)
        greatest = -least
        for constraints in blocks:
            lower, upper = self._bias_bounds(precision, ties, constraints, slice(None))
            least, greatest = np.maximum(least, lower), np.minimum(greatest, upper)
            if not (least <= greatest).any(axis=0).all():
                return None
        least, greatest = _roundest(least, greatest, rounding.shift)
        # Each channel takes the nearer factor if both work, and the bias that is nearest to 0.
        chosen = (least <= greatest).argmax(axis=0), np.arange(self.function.channels)
        factor, bias = (self.sign * factors)[..., 0][chosen], np.clip(0, least, greatest)[chosen]
        return Requantizer(factor, bias, rounding, self.lo, self.hi, dropped_bits)

    def _factors(self, precision: int) -> Array:
        """The factors that work are an interval round the slope, so the two nearest are tried."""
        scaled = np.ldexp(self.slope, precision)
        nearest = np.rint(scaled)
        others = [] if self.factors_repeat else [nearest + np.sign(scaled - nearest)]
        return np.stack([nearest, *others]).astype(np.int64)

    def _shifts(self, precision: int, ties: _TieHandling) -> tuple[RoundingShift, int]:
        """The rounding, and the bits that are dropped from each product before it."""
        rounding = ties.with_shift(min(precision, self._greatest_shift))
        return rounding, precision - rounding.shift

    def _bias_bounds(
        self,
        precision: int,
        ties: _TieHandling,
        constraints: LevelConstraints,
        channels: Array | slice,
    ) -> tuple[Array, Array]:
        """The least and the greatest bias that meet the constraints, as [factor, channel].

        A constraint does not bind if no code in range has to meet it, or if the clamp meets it.
        """
        rounding, dropped_bits = self._shifts(precision, ties)
        factors = self._factors(precision)[:, channels]
        first_code, last_code = self.first_code[channels], self.last_code[channels]
        by_channel = (part[channels] if part.ndim > 1 else part for part in constraints)
        reached_code, reached_level, short_code, short_level = by_channel

        def bias_to_reach(level: Array, code: Array) -> Array:
            total = rounding.least_total(np.clip(level, self.lo + 1, self.hi))
            code = np.clip(code, first_code, last_code)
            return np.asarray(total - truncated_product(factors, code, dropped_bits))

        binds_below = (reached_code <= last_code) & (reached_level > self.lo)
        binds_above = (short_code >= first_code) & (short_level <= self.hi)
        enough = bias_to_reach(reached_level, reached_code)
        too_much = bias_to_reach(short_level, short_code)
        least = enough.max(axis=-1, where=binds_below, initial=-_UNBOUNDED)
        return least, too_much.min(axis=-1, where=binds_above, initial=_UNBOUNDED) - 1


def _roundest(least: Array, greatest: Array, most_zeros: int) -> tuple[Array, Array]:
    """The bounds [factor, channel], moved inwards to multiples of a power of two.

    That power is the greatest that leaves every channel a bias.
    """
    least, greatest = np.maximum(least, -(1 << MAX_BITS)), np.minimum(greatest, 1 << MAX_BITS)

    def moved(zeros: int) -> tuple[Array, Array]:
        return -(-least >> zeros << zeros), greatest >> zeros << zeros

    def is_too_many(zeros: int) -> bool:
        return not np.less_equal(*moved(zeros)).any(axis=0).all()

    return moved(bisect_left(range(1, most_zeros + 1), True, key=is_too_many))


def _checked_by_replay(
    requantizer: Requantizer, function: QuantizedFunction, exact: ExactQuantizer
) -> Requantizer | None:
    """The requantizer with its share of ties, from the codes on both sides of some thresholds.

    None if the source strays further from its line than a few roundings explain, as it does where
    large terms cancel. Thresholds can copy that.
    """
    lo, hi = requantizer.lo, requantizer.hi
    levels = _evenly_spaced(
        lo + 1, hi, min(_REPLAYED_LEVELS, _LARGEST_BLOCK // function.channels + 2)
    )
    factor = np.where(requantizer.factor == 0, 1, requantizer.factor)[:, None]
    least_product = requantizer.rounding.least_total(levels) - requantizer.bias[:, None]
    # The last code before the level changes: short of it if rising, and still on it if falling.
    crossing = np.ldexp(least_product, requantizer.dropped_bits) / factor
    before = np.where(factor > 0, np.ceil(crossing) - 1, np.floor(crossing))
    codes = np.clip(np.hstack([before, before + 1]), function.lo, function.hi).astype(np.int64)
    gap = np.abs(requantizer(codes) - function.table(codes))

    product = exact.slope * codes
    total = product + exact.intercept + exact.mode.offset
    # A zero point, as large as the levels, may have cancelled part of the intercept.
    error = _FLOAT32_ERROR * (np.abs(product) + np.abs(exact.intercept) + max(-lo, hi))
    error += exact.tie_margin(total)
    jump = 2 if exact.mode == TO_ODD else 1  # from one side of a boundary to the other
    is_tie = (np.abs(total - np.rint(total)) <= error) & (gap <= jump + error)
    if np.any((gap > 0) & ~is_tie):
        return None
    slope = np.maximum(np.abs(exact.slope), (hi - lo) / (function.hi - function.lo + 1))
    ties, unsaturated = np.count_nonzero(gap) * (hi - lo) / len(levels), np.sum((hi - lo) / slope)
    return replace(requantizer, tie_share=ties / max(unsaturated, 1))


def _evenly_spaced(first: int, last: int, count: int) -> Array:
    """All integers from `first` to `last`, or `count` of them that include both."""
    count = min(count, last - first + 1)
    return np.unique(np.rint(np.linspace(first, last, count)).astype(np.int64))
