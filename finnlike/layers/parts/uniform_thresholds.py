"""Thresholds that are evenly spaced in every channel, and so can be found by a divider.

A uniform quantizer after any scale and bias gives such thresholds, but for their rounding to
integers. Two numbers a channel then take the place of the table, with exactly the same results.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from finnlike.dataflow.module import Image, Module, Parameter, columns
from finnlike.dataflow.schedule import Landing
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import Logic, Paths, carry_chain, fanout
from finnlike.graph.types import Array, IntType
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.threshold_search import ThresholdSearch, pays_in_blocks

#: The bits of a quotient that suit a divider. With fewer, the table is no larger than the two
#: numbers. With more, a multiplier is smaller.
_STAGES = range(3, 9)
#: Inputs of at most _MAX_X_BITS stay far enough below _UNBOUNDED that no sum here overflows.
_UNBOUNDED, _MAX_X_BITS = 1 << 60, 40


def suits_a_divider(x_type: IntType, stages: int) -> bool:
    """Whether a divider is worth trying for such inputs, and a quotient of `stages` bits."""
    return stages in _STAGES and x_type.bits <= _MAX_X_BITS


@dataclass(frozen=True, eq=False)
class UniformThresholds:
    """Threshold k of a channel is (first + k x spacing) / 2^fraction_bits, rounded up.

    The divider's pipeline is as deep as the table's, so that either can take the other's place.
    The methods take `channels` and `price` as those of ThresholdSearch do.
    """

    #: The table that this equals.
    search: ThresholdSearch
    fraction_bits: int
    first: Array
    spacing: Array

    @classmethod
    def of(cls, search: ThresholdSearch) -> UniformThresholds | None:
        """The lines with the fewest fraction bits that give all thresholds exactly, if any do."""
        is_a_count = search.level_map != "table"
        if search.writable or not is_a_count or not suits_a_divider(search.x_type, search.stages):
            return None
        thresholds = search.clipped
        always, never = thresholds == search.x_type.lo, thresholds > search.x_max

        @cache
        def fit(bits: int) -> UniformThresholds | None:
            # The fixed-point values that round up to each threshold, or that act as it does.
            lower = np.where(always, -_UNBOUNDED, ((thresholds - 1) << bits) + 1)
            line = _line_between(lower, np.where(never, _UNBOUNDED, thresholds << bits))
            return cls(search, bits, *line) if line else None

        # Any n integers that are a rounded line are one whose slope has a denominator below n.
        return fit(bisect_left(range(2 * search.stages), True, key=lambda bits: bool(fit(bits))))

    @property
    def landing(self) -> Landing:
        return self.search.landing

    @cached_property
    def _fields(self) -> tuple[list[Array], list[int]]:
        """What each channel stores, from the lowest bits up, and the width of each field."""
        search, falling = self.search, self.search.falling
        assert falling is not None
        # The search starts at the middle slot. In a falling channel the spare slots come first.
        middle_number = 2 ** (search.stages - 1) - 1 - np.where(falling, search.spare_slots, 0)
        minus_middle = -(self.first + middle_number * self.spacing)
        signed_type = IntType.holding(min(minus_middle.min(), -1), minus_middle.max())
        fields = [minus_middle, self.spacing]
        widths = [signed_type.bits, IntType.of(self.spacing).bits]
        return ([*fields, falling], [*widths, 1]) if falling.any() else (fields, widths)

    def parts(self, lanes: int, folds: int, price: float, family: Family) -> Parts:
        stages, x_type, (_, widths) = self.search.stages, self.search.x_type, self._fields
        middle_bits, spacing_bits, *_ = widths
        word_bits, y_width = lanes * sum(widths), lanes * self.search.y_type.bits
        style = "block" if pays_in_blocks(word_bits, folds, price) else "distributed"
        # The widths of the divider, which fl_uniform_thresholds explains.
        signed_bits = x_type.bits if x_type.signed else x_type.bits + 1
        dividend = max(signed_bits + self.fraction_bits, middle_bits) + 1
        remainder = min(max(dividend, spacing_bits + stages - 1), spacing_bits + stages + 1)
        moves = (stages - 1) * (remainder - (stages - 2) / 2)
        luts = dividend - self.fraction_bits + moves + stages * len(widths)
        flops = x_type.bits + dividend + (stages - 2) * remainder + (stages - 1) * spacing_bits
        division = Resources(lut=luts, ff=flops) * lanes + logic_cost.counter(folds)
        return {
            "lines": memory_cost.rom(word_bits, folds, style, family),
            "division" if folds > 1 else "fixed division": division,
            "landing": memory_cost.landing(y_width, self.search.landing.places, family),
        }

    def paths(self, folds: int, price: float, family: Family) -> Paths:
        _, (_, spacing_bits, *_) = self._fields
        bits = spacing_bits + self.search.stages
        read = Logic(block_rams=pays_in_blocks(bits, folds, price))
        return {"division": fanout(bits) + carry_chain(bits), "dividend": read + carry_chain(bits)}

    def rtl(self, channels: Array, price: float) -> Module:
        search, (fields, widths), (folds, lanes) = self.search, self._fields, channels.shape
        middle_bits, spacing_bits, *_ = widths
        lines = Image(np.stack(fields, axis=1)[channels].reshape(folds, -1), np.tile(widths, lanes))
        in_blocks = pays_in_blocks(lanes * sum(widths), folds, price)
        parameters: dict[str, Parameter] = {
            **search.layer_parameters(lanes),
            **search.level_parameters(folds),
            "THRESHOLDS": search.thresholds.shape[1],
            "MIXED": search.level_map == "mixed",
            "FRACTION_BITS": self.fraction_bits,
            "MIDDLE_BITS": middle_bits,
            "SPACING_BITS": spacing_bits,
            "BLOCK": in_blocks,
        }
        if not in_blocks and memory_cost.is_inline(lanes * sum(widths), folds, "distributed"):
            parameters |= {"INLINE": True, "COLUMNS": columns(lines)}
        return Module("fl_uniform_thresholds", parameters, {"lines": lines})


def _line_between(lower: Array, upper: Array) -> tuple[Array, Array] | None:
    """For each row, integers with lower[k] <= first + k x spacing <= upper[k], if all have some.

    The spacing grows from 0, each time just enough for the two bounds that conflict the most, so
    it never passes the least that works.
    """
    rows, spacing = np.arange(len(lower)), np.zeros(len(lower), np.int64)
    while True:
        # At this spacing, each k bounds `first` from below and from above.
        ramp = spacing[:, None] * np.arange(lower.shape[1])
        floors, ceilings = lower - ramp, upper - ramp
        floor_k, ceiling_k = floors.argmax(axis=1), ceilings.argmin(axis=1)
        floor, ceiling = floors[rows, floor_k], ceilings[rows, ceiling_k]
        if not (conflict := floor > ceiling).any():
            return np.clip(0, floor, ceiling), spacing
        if np.any(conflict & (floor_k < ceiling_k)):  # these two need a smaller spacing
            return None
        spacing[conflict] -= (ceiling - floor)[conflict] // (floor_k - ceiling_k)[conflict]
