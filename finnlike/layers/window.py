"""The sliding window that turns an image into the vectors of a convolution or a pool."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from finnlike.dataflow.folding import Folding, Pins
from finnlike.dataflow.kernel import Constant, Kernel, Ram
from finnlike.dataflow.module import Bits, Module, Parameter
from finnlike.dataflow.schedule import Read, Schedule, Wait, Write
from finnlike.dataflow.stream import Ports, Stream, divisors, lane_counts
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.graph.types import Array, IntType, Shape, Tensor
from finnlike.hls.library import library_kernel
from finnlike.intmath import ceil_div, clog2
from finnlike.layers.parts.fitted import Parts, _Fitted
from finnlike.layers.parts.loop_nest import LoopNest

#: The most windows per beat that the search offers by itself.
_MAX_PIXELS = 64
#: LUT memory is paid for in ranks of this many words.
_RANK_WORDS = 64
#: To save a rank, a window may lose one cycle in this many: 0.4% of its rate.
_CYCLES_PER_LOST_CYCLE = 256
#: The two processes of a window's schedule.
_WRITER, _READER = 0, 1


@dataclass(frozen=True, eq=False)
class Window(_Fitted):
    """[image, row, column, channel] to [image, row, column, group, (ky, kx, channel of group)].

    SIMD counts elements per input beat: part of a group, whole groups, or whole pixels.
    """

    shape: Shape
    dtype: IntType
    kernel: Shape
    stride: Shape = (1, 1)
    dilation: Shape = (1, 1)
    #: Top, left, bottom, right.
    pads: Shape = (0, 0, 0, 0)
    pad_value: int = 0
    groups: int = 1

    knobs = ("simd", "taps", "pixels", "ram_style")
    ram_styles = ("distributed", "block", "ultra")
    only_copies = True

    @cached_property
    def extent(self) -> Shape:
        """The rows and columns that a dilated kernel spans."""
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True))

    @cached_property
    def out_size(self) -> Shape:
        """The rows and columns of windows."""
        padded = (self.shape[1 + i] + self.pads[i] + self.pads[2 + i] for i in (0, 1))
        axes = zip(padded, self.extent, self.stride, strict=True)
        return tuple((size - extent) // stride + 1 for size, extent, stride in axes)

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        return (Tensor(self.shape, self.dtype),)

    @cached_property
    def outputs(self) -> tuple[Tensor, ...]:
        vector = prod(self.kernel) * self.shape[3] // self.groups
        return (Tensor((self.shape[0], *self.out_size, self.groups, vector), self.dtype),)

    def execute(self, x: Array) -> Array:
        top, left, bottom, right = self.pads
        images = x.reshape(-1, *self.shape[1:3], self.groups, self.shape[3] // self.groups)
        margins = ((0, 0), (top, bottom), (left, right), (0, 0), (0, 0))
        padded = np.pad(images, margins, constant_values=self.pad_value)
        windows = np.lib.stride_tricks.sliding_window_view(padded, self.extent, axis=(1, 2))
        (sh, sw), (dh, dw) = self.stride, self.dilation
        vectors = windows[:, ::sh, ::sw, :, :, ::dh, ::dw].transpose(0, 1, 2, 3, 5, 6, 4)
        return vectors.reshape(len(x), *self.outputs[0].shape)

    def foldings(self, pins: Pins) -> Iterator[Folding]:
        (kh, kw), (_, _, width, channels) = self.kernel, self.shape
        group, pinned = channels // self.groups, pins.get("simd")
        # Part of a group, at one kernel position.
        yield from (Folding(simd=lanes) for lanes in lane_counts(group, pinned) if lanes < group)
        # Whole groups, over part of a kernel row or over whole kernel rows.
        taps = sorted({*divisors(kw), *(rows * kw for rows in divisors(kh))})
        for ways in lane_counts(self.groups, pinned // group if isinstance(pinned, int) else None):
            yield from (Folding(simd=ways * group, taps=count) for count in taps)
        # Several whole windows, from input beats of as many pixels or of all that they move over.
        for pixels in lane_counts(self.out_size[1], pins.get("pixels")):
            if pixels <= _MAX_PIXELS or pixels == pins.get("pixels"):
                for x_pixels in sorted({pixels, pixels * self.stride[1]}):
                    if 1 < x_pixels <= width:
                        yield Folding(simd=x_pixels * channels, taps=kh * kw, pixels=pixels)

    def _geometry(self, f: Folding) -> WindowGeometry:
        key = f.simd, f.taps, f.pixels
        if key not in self._geometries:
            self._geometries[key] = WindowGeometry(self, f)
        return self._geometries[key]

    @cached_property
    def _geometries(self) -> dict[Shape, WindowGeometry]:
        return {}

    def streams(self, f: Folding) -> Ports:
        (x,), (y,), geometry = self.inputs, self.outputs, self._geometry(f)
        _, _, width, channels = self.shape
        group, per_window = channels // self.groups, prod(self.kernel) * channels
        if f.simd < group:
            return Ports((Stream.of(x, f.simd, group),), (Stream.of(y, f.simd, group),))
        into = Stream.of(x, f.simd, channels if geometry.x_pixels == 1 else width * channels)
        if f.pixels > 1:
            out = Stream.of(y, f.pixels * per_window, self.out_size[1] * per_window)
            return Ports((into,), (out,))
        return Ports((into,), (Stream.of_vectors(y, geometry.ways, f.taps * group),))

    def cycles(self, f: Folding) -> int:
        geometry = self._geometry(f)
        return self.shape[0] * max(geometry.image, geometry.loops.iterations + geometry.idle_cycles)

    def schedule(self, f: Folding) -> Schedule:
        """A writer fills the ring and a reader empties it, under fl_window's two conditions."""
        geometry = self._geometry(f)
        steps, image = geometry.loops.iterations, geometry.image

        # A step waits for the newest word that it needs, unless an earlier step has already.
        last_words = geometry.start + geometry.spread + geometry.loops.addresses()
        newest = np.maximum.accumulate(np.clip(last_words, 0, image - 1))
        waiting_steps = np.flatnonzero(np.diff(newest, prepend=-1))
        written = Wait(_WRITER, newest[waiting_steps], _READER, waiting_steps)

        # The word that overwrites a window's oldest waits for the last window that needs that one.
        oldest = np.clip(geometry.start + geometry.releases.addresses(), 0, image)
        releasing_windows = np.flatnonzero(np.diff(oldest, append=image))
        last_steps = (releasing_windows + 1) * geometry.window_loops.iterations - 1
        released = Wait(_READER, last_steps, _WRITER, oldest[releasing_windows] + geometry.capacity)

        stages = 1 if geometry.banks == 1 else 2
        write = Write.into(stages, np.arange(steps), steps, stages, turnaround=0, machine=_READER)
        one_image = Schedule(
            (image, steps), (Read(np.arange(image)),), (write,), (written, released)
        )
        return one_image.repeat(self.shape[0])

    def buffer_bits(self, f: Folding) -> int:
        return self._geometry(f).capacity * f.simd * self.dtype.bits

    def parts(self, f: Folding, family: Family) -> Parts:
        geometry, (_, height, width, _) = self._geometry(f), self.shape
        (x,), (y,) = self.streams(f)
        banks, word, beat = geometry.banks, x.bits, y.bits
        position, address = clog2(geometry.image + geometry.capacity) + 1, clog2(geometry.depth)
        parts = {
            "memory": memory_cost.ram(word, geometry.depth, f.ram_style, family) * banks,
            "positions": Resources(lut=5 * position + 3 * address, ff=3 * position + 2 * address),
            "loops": sum(map(logic_cost.counter, geometry.loops.counts), Resources()),
        }
        if any(self.pads):
            parts["borders"] = Resources(lut=3 * clog2(height * width) + f.taps, ff=16)
            parts["padding" if banks == 1 else "registered padding"] = Resources(lut=beat)
        if banks > 1:
            rotator_levels = clog2(banks) / family.select_bits_per_lut
            parts["turns"] = Resources(lut=banks * word * max(rotator_levels, 1), ff=beat)
            parts["banks"] = Resources(lut=banks * (3 * address + 2))
        return parts

    def rtl(self, f: Folding) -> Module:
        geometry = self._geometry(f)
        loops, last_start = geometry.loops, geometry.start + geometry.image_loops.last_address
        # A bank before that of the beat's first word is reached a row later.
        hops = [*(rows + 1 for rows in geometry.hops), *geometry.hops]
        parameters: dict[str, Parameter] = {
            **geometry.constants(),
            "BITS": self.dtype.bits,
            "PAD": Bits(self.dtype.bits, self.pad_value),
            "LAST_START": last_start,
            "LAST_WORD": last_start + geometry.window_words - 1,
            "RELEASE": geometry.release,
            "COUNTS": Bits.packed(loops.counts),
            "STRIDES": Bits.packed(loops.strides),
            "DEPTH": geometry.depth,
            "STYLE": f.ram_style,
            "HOPS": Bits.packed(rows % geometry.depth for rows in hops),
        }
        return Module("fl_window", parameters)

    def hls(self, f: Folding) -> Kernel:
        (x,), (y,) = self.streams(f)
        geometry = self._geometry(f)
        loops, start, banks = geometry.loops, geometry.start, geometry.banks
        # No schedule says what a smaller ring would cost the C++, so it gives up no word.
        depth = ceil_div(max(geometry.full_rate_words, geometry.live_words + 1), banks)
        # The move when 0, 1, 2, ... loops end together. After the last comes the next image.
        strides = (*loops.strides, geometry.image)
        jumps = tuple(stride - loops.inner(n).last_address for n, stride in enumerate(strides))
        farthest = max(geometry.image + banks * depth, start + loops.last_address)
        constants: dict[str, Constant] = {
            **geometry.constants(),
            "LEAST_STEPS": y.beats,
            "MOST_STEPS": x.beats + y.beats,
            "Position": IntType.holding(start, farthest),
            "IMAGES": self.shape[0],
            "PADDED": any(self.pads),
            "PAD": self.pad_value,
            "DEPTH": depth,
            "START_BANK": start % banks,
            "START_ROW": start // banks % depth,
            "RELEASES_COLUMNS": geometry.release > 0,
            "COUNTS": loops.counts,
            "JUMPS": jumps,
            "BANK_JUMPS": tuple(jump % banks for jump in jumps),
            "ROW_JUMPS": tuple(jump // banks % depth for jump in jumps),
            "HOPS": tuple(rows % depth for rows in geometry.hops),
        }
        ring = Ram(x, depth, f.ram_style, banks)
        return library_kernel("window", constants, {"ring": ring}, lookahead=banks * depth)


class WindowGeometry:
    """How a folded window lays an image out in its ring buffer, and the loops that read it.

    The schedule, the cost, the RTL and the C++ all read this. Distances are in words, and a word
    is one input beat: `lanes` channels of each of `ways` groups of `x_pixels` pixels. Position 0 is
    the image's first word. Padding is not stored, so a padded window starts before it.
    """

    def __init__(self, window: Window, f: Folding) -> None:
        _, height, width, channels = window.shape
        (kh, kw), (sh, sw), (dh, dw) = window.kernel, window.stride, window.dilation
        pad_top, pad_left, _, _ = window.pads
        group = channels // window.groups
        self._window, self.y_pixels = window, f.pixels
        self.x_pixels = ceil_div(f.simd, channels)
        self.ways, self.lanes = ceil_div(min(f.simd, channels), group), min(f.simd, group)
        self.taps = taps_h, taps_w = ceil_div(f.taps, kw), min(f.taps, kw)

        group_words, group_steps = ceil_div(group, self.lanes), ceil_div(window.groups, self.ways)
        self.pixel = pixel = group_steps * group_words
        self.row = row = ceil_div(width, self.x_pixels) * pixel
        self.image = height * row
        #: The pixels by which the first window starts after the start of a word.
        self.skew = -pad_left % self.x_pixels
        #: The position of the first window.
        self.start = -pad_top * row - ceil_div(pad_left, self.x_pixels) * pixel

        rows, columns = window.out_size[0], ceil_div(window.out_size[1], f.pixels)
        self.across, down = f.pixels * sw // self.x_pixels * pixel, sh * row
        #: The loops within a window: words of a group, kernel column, kernel row, groups.
        self.window_loops = within = LoopNest(
            (group_words, kw // taps_w, kh // taps_h, group_steps),
            (1, taps_w * dw * pixel, taps_h * dh * row, group_words),
        )
        #: The loops over the windows, by column and by row.
        self.image_loops = over = LoopNest((columns, rows), (self.across, down))
        #: All the reader's loops. Each iteration makes one output beat.
        self.loops = LoopNest(within.counts + over.counts, within.strides + over.strides)

        # With very wide padding a row's last window starts after the next row's first. Words can
        # then be released only at the end of a row.
        #: The words that are released as a window moves along.
        self.release = self.across if (columns - 1) * self.across <= down else 0
        #: For each window, the oldest word that it or a later one needs, from `start`.
        self.releases = LoopNest((columns, rows), (self.release, down))

        tap_columns = (p * sw + tap * dw for p in range(f.pixels) for tap in range(taps_w))
        along = {(self.skew + column) // self.x_pixels * pixel for column in tap_columns}
        #: The words of one output beat, from its first.
        self.offsets = {tap * dh * row + offset for tap in range(taps_h) for offset in along}
        self.spread = max(self.offsets)
        #: The fewest memories over which those words all fall into different ones.
        self.banks = len(self.offsets)
        while len({offset % self.banks for offset in self.offsets}) < len(self.offsets):
            self.banks += 1

        #: From a window's first word to its last.
        self.window_words = within.last_address + self.spread + 1
        unreleased = (columns - 1) * (self.across - self.release)
        #: The most words that are needed at once. A smaller ring would deadlock.
        self.live_words = min(self.window_words + unreleased, self.image)

    @property
    def full_rate_words(self) -> int:
        """The size of ring in which the writer can fetch the window's next move ahead of time.

        A window of several rows needs those, and the `stride` rows that it next moves down to.
        One of a single row only moves along: it needs its live words, its next move, and another
        to cover the handshake between writer and reader. Two images are always enough.
        """
        rows, moves_down = self._window.extent[0], self._window.stride[0]
        words = (rows + moves_down) * self.row if rows > 1 else self.live_words + 2 * self.across
        return min(words, 2 * self.image)

    @cached_property
    def depth(self) -> int:
        """The words in each bank of the RTL's ring.

        The invariant is capacity > live_words, so that the writer can work while the reader does.
        Beyond that, size only buys speed: the ring has `full_rate_words`, rounded down to whole
        rows of the banks, and down again to a whole rank of LUT memory where that is nearly free.

        It is nearly free for the plain line buffer, which has one bank and moves down by one row.
        Its spare row only fetches ahead, so each word that this gives up costs the reader at most
        one more of its `idle_cycles`, once in an image. `ram_style` plays no part, because a style
        may not change a layer's cycles.
        """
        depth = max(self.full_rate_words // self.banks, ceil_div(self.live_words + 1, self.banks))
        is_line_buffer = self.banks == self._window.stride[0] == 1 and self._window.extent[0] > 1
        beyond_rank = depth % _RANK_WORDS
        affordable = min(self.row, self.loops.iterations // _CYCLES_PER_LOST_CYCLE)
        if is_line_buffer and beyond_rank <= affordable and depth - beyond_rank > self.live_words:
            return depth - beyond_rank
        return depth

    @property
    def capacity(self) -> int:
        return self.depth * self.banks

    @cached_property
    def idle_cycles(self) -> int:
        """The least that the reader waits between two images, for the second's first window.

        During an image's last window, the rest of the ring fills with the next image. What the
        first window needs beyond that arrives at a word per cycle, while the reader works on it.
        """
        last_oldest = _clamp(self.start + self.releases.last_address, self.image)
        prefetched = self.capacity - (self.image - last_oldest)
        for_first_step = _clamp(self.start + self.spread, self.image - 1) + 1
        window_end = min(self.start + self.window_words, self.image)
        for_last_step = window_end - (self.window_loops.iterations - 1)
        return max(max(for_first_step, for_last_step) - prefetched, 0)

    @property
    def hops(self) -> list[int]:
        """For a beat that starts in bank 0: the row that it reads of each bank, from its first."""
        rows = {offset % self.banks: offset // self.banks for offset in self.offsets}
        return [rows.get(bank, 0) for bank in range(self.banks)]

    def constants(self) -> dict[str, int]:
        """What fl_window.sv and fl_window.hpp take under the same names."""
        window = self._window
        (_, height, width, _), (pad_top, pad_left, _, _) = window.shape, window.pads
        pairs = {
            "OUT": window.out_size,
            "KERNEL": window.kernel,
            "STRIDE": window.stride,
            "DILATION": window.dilation,
            "TAPS": self.taps,
        }
        return {
            "HEIGHT": height,
            "WIDTH": width,
            **{f"{name}_H": vertical for name, (vertical, _) in pairs.items()},
            **{f"{name}_W": horizontal for name, (_, horizontal) in pairs.items()},
            "PAD_TOP": pad_top,
            "PAD_LEFT": pad_left,
            "LANES": self.lanes,
            "WAYS": self.ways,
            "X_PIXELS": self.x_pixels,
            "Y_PIXELS": self.y_pixels,
            "SKEW": self.skew,
            "PIXEL": self.pixel,
            "ROW": self.row,
            "IMAGE": self.image,
            "START": self.start,
            "SPREAD": self.spread,
            "BANKS": self.banks,
        }


def _clamp(position: int, greatest: int) -> int:
    return min(max(position, 0), greatest)
