"""A change of lane count, by any ratio, between streams whose beats may be part-filled."""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

import numpy as np

from finnlike.dataflow.folding import Folding
from finnlike.dataflow.kernel import Kernel
from finnlike.dataflow.module import Module
from finnlike.dataflow.schedule import Read, Schedule, Write
from finnlike.dataflow.steps import Steps
from finnlike.dataflow.stream import Ports, Stream
from finnlike.devices import Family, Resources
from finnlike.devices.delay import Logic, Paths, carry_chain, fanout
from finnlike.graph.types import IntType, Shape
from finnlike.hls.library import library_kernel
from finnlike.intmath import ceil_div, clog2
from finnlike.layers.parts.fitted import Parts, calibrated
from finnlike.layers.parts.glue import _Glue


class BeatSizes(NamedTuple):
    """One side of a converter: each beat moves `units`, but every `beats`-th one moves `last`."""

    units: int
    beats: int
    last: int

    @classmethod
    def of(cls, stream: Stream) -> BeatSizes:
        """The elements that a stream's beats really hold."""
        return cls(stream.lanes, stream.span_beats, (stream.span - 1) % stream.lanes + 1)

    def in_units_of(self, unit: int) -> BeatSizes:
        beats = 1 if self.last == self.units else self.beats
        return BeatSizes(self.units // unit, beats, self.last // unit)

    def totals(self, count: int) -> Steps:
        """Units moved by the first 1, 2, ... `count` beats, which are whole spans."""
        span = (self.beats - 1) * self.units + self.last
        full_beats = Steps(self.beats - 1, start=self.units, stride=self.units)
        return Steps.joined([full_beats, Steps(1, span)]).repeat(count // self.beats, span)

    def starts(self, count: int) -> Steps:
        """Units moved before each of those beats."""
        span = (self.beats - 1) * self.units + self.last
        return Steps(self.beats, stride=self.units).repeat(count // self.beats, span)


class Gearbox(NamedTuple):
    """The geometry of a converter, in units: the largest pieces that every beat moves whole."""

    unit_bits: int
    x: BeatSizes
    y: BeatSizes

    @classmethod
    def between(cls, x: Stream, y: Stream) -> Gearbox:
        """The geometry of the RTL, which takes in an input's spare lanes where that is cheaper.

        If no output beat straddles the end of an input span, those lanes can shift in as data and
        be dropped with the span's last output beat. The buffer then shifts by one distance only.
        """
        spans_end_together = y.span == x.span or (x.span % y.lanes == 0 and y.span % y.lanes == 0)
        if not spans_end_together:
            return cls.of(x.dtype, BeatSizes.of(x), BeatSizes.of(y))
        y_beats = ceil_div(x.span, y.lanes)
        y_last = x.span_beats * x.lanes - (y_beats - 1) * y.lanes
        return cls.of(x.dtype, BeatSizes(x.lanes, 1, x.lanes), BeatSizes(y.lanes, y_beats, y_last))

    @classmethod
    def of(cls, dtype: IntType, x: BeatSizes, y: BeatSizes) -> Gearbox:
        """The geometry for beats whose sizes are given in elements."""
        unit = gcd(x.units, x.last, y.units, y.last)
        return cls(unit * dtype.bits, x.in_units_of(unit), y.in_units_of(unit))

    @property
    def capacity(self) -> int:
        """The RTL's buffer: an input beat, and the most units that can be too few for an output."""
        leftover = 0 if self.y.units == 1 else max(self.y.units, self.y.last) - 1
        return self.x.units + leftover

    def constants(self) -> dict[str, int]:
        """What fl_converter.sv and fl_converter.hpp take under the same names."""
        sides = {"X": self.x._asdict(), "Y": self.y._asdict()}
        return {f"{side}_{name.upper()}": n for side in sides for name, n in sides[side].items()}

    def cost(self, family: Family) -> Resources:
        return calibrated("Converter", self.parts(), family)

    def parts(self) -> Parts:
        x, y, capacity = self.x, self.y, self.capacity
        # An output beat can start at so many offsets, and a short last one at a few more.
        offsets, extra_offsets = capacity - y.units + 1, max(y.units - y.last, 0)
        for_short_beat = _selector_luts(offsets + extra_offsets) - _selector_luts(offsets)
        selectors = y.units * _selector_luts(offsets) + y.last * for_short_beat + extra_offsets / 2
        # Input beats of two sizes put a multiplexer before each bit of the buffer.
        shift_selectors = 0 if x.last == x.units else capacity
        counter_bits = x.beats.bit_length() + y.beats.bit_length() - 2
        is_whole_ratio = x.units == 1 or y.units == 1
        # A whole ratio between even beats only counts them.
        luts_per_fill_bit = 1 if is_whole_ratio and not counter_bits else 3
        control = luts_per_fill_bit * capacity.bit_length() + 2 * counter_bits + 3
        state = capacity.bit_length() + counter_bits + 1
        bits = self.unit_bits
        return {
            "choices" if is_whole_ratio else "shifter": Resources(lut=bits * selectors),
            "register": Resources(lut=bits * shift_selectors, ff=bits * capacity),
            "control": Resources(lut=control, ff=state),
        }


def _selector_luts(ways: int) -> float:
    """LUTs per bit to choose among `ways` offsets: a multiplexer, or a shifter if that is less."""
    return min(ceil_div(ways - 1, 3), ways / 4 + 0.5 * clog2(ways))


@dataclass(frozen=True, eq=False)
class Converter(_Glue):
    """A width converter, from one stream of a tensor to another with other lanes or spans."""

    x_lanes: int
    x_span: int
    y_lanes: int
    y_span: int

    knobs = ()

    @classmethod
    def between(cls, shape: Shape, x: Stream, y: Stream) -> Converter:
        return cls(shape, x.dtype, x.lanes, x.span, y.lanes, y.span)

    @property
    def _ends(self) -> tuple[Stream, Stream]:
        (tensor,) = self.inputs
        x = Stream.of(tensor, self.x_lanes, self.x_span)
        return x, Stream.of(tensor, self.y_lanes, self.y_span)

    def streams(self, f: Folding) -> Ports:
        x, y = self._ends
        return Ports((x,), (y,))

    def schedule(self, f: Folding) -> Schedule:
        """A step takes an input beat. An output beat is offered once all its units are in."""
        x, y = self._ends
        gearbox = Gearbox.between(x, y)
        pushed, popped = gearbox.x.totals(x.beats), gearbox.y.totals(y.beats)
        # While an output beat waits, the buffer holds `capacity` units from that beat's first.
        # The first input beat to go beyond them, in this frame or a later one, must wait for it.
        beyond = gearbox.y.starts(y.beats).shifted(gearbox.capacity + 1)
        reuse = pushed.repeat(ceil_div(beyond.last, pushed.last), pushed.last).ranks(beyond)
        write = Write(pushed.ranks(popped), latency=1, reuse=reuse, turnaround=0)
        return Schedule((x.beats,), (Read(Steps(x.beats)),), (write,))

    def paths(self, f: Folding, family: Family) -> Paths:
        gearbox = Gearbox.between(*self._ends)
        stall = Logic(luts=2) + fanout(gearbox.capacity * gearbox.unit_bits)
        paths = super().paths(f, family) | {"stall": stall}
        if min(gearbox.x.units, gearbox.y.units) > 1:
            paths["fill count"] = Logic(luts=3) + carry_chain(gearbox.capacity.bit_length())
        return paths

    def parts(self, f: Folding, family: Family) -> Parts:
        return Gearbox.between(*self._ends).parts()

    def rtl(self, f: Folding) -> Module:
        x, y = self._ends
        gearbox = Gearbox.between(x, y)
        buffer = {"UNIT": gearbox.unit_bits, "CAPACITY": gearbox.capacity}
        widths = {"X_WIDTH": x.bits, "Y_WIDTH": y.bits}
        return Module("fl_converter", buffer | widths | gearbox.constants())

    def hls(self, f: Folding) -> Kernel:
        """The C++ reads only when it must and takes in no spare lanes, so it needs less buffer."""
        x, y = self._ends
        gearbox = Gearbox.of(self.dtype, BeatSizes.of(x), BeatSizes.of(y))
        pushed, popped = np.asarray(gearbox.x.totals(x.beats)), gearbox.y.totals(y.beats)
        # For each output beat: the input beat that completes it, and the units then held.
        last_read = np.searchsorted(pushed, popped)
        held = pushed[last_read] - np.asarray(gearbox.y.starts(y.beats))
        constants = {
            **gearbox.constants(),
            "STEPS": int(np.maximum(np.diff(last_read, prepend=-1), 1).sum()),
            "UNIT": gearbox.unit_bits // self.dtype.bits,
            "CAPACITY": int(held.max()),
            "OFFSETS": int(held.max() - held.min()) + 1,
        }
        return library_kernel("converter", constants)
