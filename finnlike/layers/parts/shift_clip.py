"""A quantizer whose scales are powers of two, as an add, a shift and a clip: fl_shift_clip.

With a lane for each channel, every shift is wiring and every limit a constant. That is the shallow
pipeline of Thresholds and Requantize, at the values of PIPELINING below 0.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import log2
from typing import NamedTuple

import numpy as np

from finnlike.dataflow.folding import Folding
from finnlike.dataflow.module import Bits, Module, Parameter
from finnlike.dataflow.schedule import Landing, Schedule
from finnlike.dataflow.steps import Steps
from finnlike.devices import Family, Resources
from finnlike.devices.delay import Logic, Paths, carry_chain, fanout, gates
from finnlike.devices.memory_cost import MAX_PARAMETER_BITS
from finnlike.graph.types import Array, IntType
from finnlike.intmath import ceil_div
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.rounding import RoundingShift
from finnlike.layers.parts.threshold_search import ThresholdSearch

#: The registers in a row, by the value of PIPELINING.
_STAGES = {-2: 1, -1: 2}
#: The rules for ties that take no subtractor.
_RULES = ("up", "even")


class Channel(NamedTuple):
    """clip(((x << gain) + bias) >> shift, low, high)."""

    gain: int
    bias: int
    shift: int
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class ShiftClip:
    channels: tuple[Channel, ...]
    ties: str
    x_type: IntType
    y_type: IntType

    @classmethod
    def of_line(
        cls, x_type: IntType, factor: Array, bias: Array, rounding: RoundingShift, lo: int, hi: int
    ) -> ShiftClip | None:
        """For a requantizer, if all its factors are powers of two."""
        lines = list(zip(factor.tolist(), bias.tolist(), strict=True))
        only_shifts = all(each > 0 and each.bit_count() == 1 for each, _ in lines)
        if not only_shifts or rounding.rule not in _RULES or rounding.guard_bits:
            return None
        channels = (Channel(each.bit_length() - 1, b, rounding.shift, lo, hi) for each, b in lines)
        return cls(tuple(channels), rounding.rule, x_type, IntType.holding(lo, hi))

    @classmethod
    def of_thresholds(cls, search: ThresholdSearch) -> ShiftClip | None:
        """For a table, if a shift and a clip have every one of its thresholds."""
        if search.writable or np.any(np.diff(search.levels.astype(np.int64)) < 0):
            return None
        for ties in _RULES:
            channels = []
            for row in range(len(search.levels)):
                if (channel := _channel_of(search, row, ties)) is None:
                    break
                channels.append(channel)
            else:
                return cls(tuple(channels), ties, search.x_type, search.y_type)
        return None

    @cached_property
    def _sum_bits(self) -> int:
        """Enough for every sum, and for one more than every limit."""
        x, extremes = self.x_type, [-1]
        for gain, bias, _, low, high in self.channels:
            extremes += [(x.lo << gain) + bias, (x.hi << gain) + bias, low, high + 1]
        return IntType.holding(min(extremes), max(extremes)).bits

    def pipelinings(self, lanes: int) -> tuple[int, ...]:
        """Those of its layer, where each lane has one channel."""
        fits_a_parameter = lanes * max(self._sum_bits, 8) <= MAX_PARAMETER_BITS
        return (*_STAGES, 0) if fits_a_parameter else (0,)

    def schedule(self, f: Folding, steps: Steps) -> Schedule:
        """A skid buffer behind n stages holds n + 2 beats, as a credit-based FIFO would."""
        return Landing(_STAGES[f.pipelining] - 1).schedule(len(steps), steps, steps)

    @cached_property
    def _means(self) -> tuple[float, float]:
        """Over the channels: the bits of a result that vary, and the ones in a bias."""
        result_bits = [IntType.holding(c.low, c.high).bits for c in self.channels]
        ones = [(c.bias % (1 << self.x_type.bits)).bit_count() for c in self.channels]
        return float(np.mean(result_bits)), float(np.mean(ones))

    def parts(self, f: Folding, family: Family) -> Parts:
        result_bits, bias_ones = self._means
        tested_bits = max(self._sum_bits - result_bits, 0)
        sum_register = self._sum_bits * (_STAGES[f.pipelining] - 1)
        # A result's bit, its limits and the skid buffer's choice are a function of six inputs.
        bit_luts = ceil_div(6 - 1, family.lut_inputs - 1)
        clip_luts = result_bits * bit_luts + tested_bits / (family.lut_inputs - 1) + 1
        return {
            "bias adders": Resources(lut=bias_ones, ff=sum_register) * f.pe,
            "clips": Resources(lut=clip_luts) * f.pe,
            "skid": Resources(lut=3, ff=2 * result_bits * f.pe + 2),
        }

    def paths(self, f: Folding, family: Family) -> Paths:
        add = carry_chain(self._sum_bits)
        clip = gates(self._sum_bits, family.lut_inputs) + Logic(luts=1)  # and the skid buffer
        stall = {"stall": Logic(luts=1) + fanout(f.pe * self.y_type.bits)}
        if _STAGES[f.pipelining] == 1:
            return stall | {"bias and clip": add + clip}
        return stall | {"bias": add, "clip": clip}

    def rtl(self, f: Folding) -> Module:
        lanes = (self.channels[lane % len(self.channels)] for lane in range(f.pe))
        gains, biases, shifts, lows, highs = zip(*lanes, strict=True)
        parameters: dict[str, Parameter] = {
            "LANES": f.pe,
            "X_BITS": self.x_type.bits,
            "X_SIGNED": self.x_type.signed,
            "SUM_BITS": self._sum_bits,
            "Y_BITS": self.y_type.bits,
            "TO_EVEN": self.ties == "even",
            "STAGES": _STAGES[f.pipelining],
            "GAINS": Bits.packed(gains, 8),
            "SHIFTS": Bits.packed(shifts, 8),
            "BIASES": Bits.packed(biases, self._sum_bits),
            "LOWS": Bits.packed(lows, self._sum_bits),
            "HIGHS": Bits.packed(highs, self._sum_bits),
        }
        return Module("fl_shift_clip", parameters)


def _channel_of(search: ThresholdSearch, row: int, ties: str) -> Channel | None:
    """The channel that reaches each level at the same input as this row of rising levels."""
    thresholds, levels = search.clipped[row], search.levels[row].astype(np.int64)
    ends = np.searchsorted(thresholds, [search.x_type.lo, search.x_max], side="right")
    low, high = levels[ends].tolist()
    if high - low > len(thresholds):  # it skips levels, which a shift to the right cannot
        return None
    if low == high:
        return Channel(0, 0, 0, low, high)
    reached = np.arange(low + 1, high + 1)
    first_inputs = thresholds[np.searchsorted(levels[1:], reached)]
    spacing = np.ptp(first_inputs) / max(len(reached) - 1, 1)
    # A tie moves a threshold by one, so the spacing of a few can be nearer another power of two.
    nearest = round(log2(max(spacing, 1)))
    for shift in range(max(nearest - 1, 0), nearest + 2):
        biases = RoundingShift(shift, ties).least_total(reached) - first_inputs
        if np.all(biases == biases[0]):
            return Channel(0, int(biases[0]), shift, low, high)
    return None
