"""A stream joined along its last axis with constants from a ROM."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import gcd, lcm, prod

import numpy as np

from finnlike.dataflow.folding import Folding, Pins
from finnlike.dataflow.kernel import Constant, Kernel, Rom
from finnlike.dataflow.module import Bits, Image, Module, Parameter, columns
from finnlike.dataflow.parameters import LayerParameter
from finnlike.dataflow.schedule import Read, Schedule, Write, registered
from finnlike.dataflow.steps import Steps
from finnlike.dataflow.stream import Ports, divisors, elementwise_stream, lane_counts
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.graph.types import Array, IntType, Shape, Tensor
from finnlike.hls.library import library_kernel
from finnlike.intmath import ceil_div, clog2
from finnlike.layers.parts.fitted import Parts, _Fitted
from finnlike.layers.parts.loop_nest import LoopNest


@dataclass(frozen=True, eq=False)
class ConcatConstant(_Fitted):
    """Joins [*pixels, size] and `count` constants for each pixel, in a type that holds both.

    PE counts elements per output beat. It is a common divisor of both sizes, and the input and the
    constants then take turns, or it is whole pixels.
    """

    #: The leading axes of both tensors.
    pixels: Shape
    size: int
    x_type: IntType
    count: int
    #: The constants, with no repeats: its leading axes broadcast to `pixels`, and the last, whose
    #: size divides `count`, is tiled.
    table: Array
    #: Whether the constants come before the input.
    leading: bool = False

    knobs = ("pe", "ram_style")

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return (Tensor((*self.pixels, self.size), self.x_type),)

    @cached_property
    def outputs(self) -> tuple[Tensor, ...]:
        x, table = self.x_type, self._table_type
        dtype = IntType.holding(min(x.lo, table.lo), max(x.hi, table.hi))
        return (Tensor((*self.pixels, self.size + self.count), dtype),)

    @cached_property
    def _table_type(self) -> IntType:
        return IntType.of(self.table)

    def _tiled(self, count: int) -> Array:
        """The table with `count` constants for each of its pixels."""
        return np.tile(self.table, count // self.table.shape[-1])

    def execute(self, x: Array) -> Array:
        constants = np.broadcast_to(self._tiled(self.count), (*x.shape[:-1], self.count))
        return np.concatenate([constants, x] if self.leading else [x, constants], axis=-1)

    def foldings(self, pins: Pins) -> Iterator[Folding]:
        yield from (Folding(pe=lanes) for lanes in divisors(gcd(self.size, self.count)))
        for pixels in lane_counts(self.pixels[-1] if self.pixels else 1):
            yield Folding(pe=pixels * (self.size + self.count))

    def _whole_pixels(self, f: Folding) -> int:
        """Pixels per beat; 0 where the input and the constants take turns."""
        return f.pe // (self.size + self.count)

    def streams(self, f: Folding) -> Ports:
        pixels = self._whole_pixels(f)
        x, y = (
            elementwise_stream(tensor, pixels * tensor.shape[-1] if pixels else f.pe)
            for tensor in (*self.inputs, *self.outputs)
        )
        return Ports((x,), (y,))

    def _word_lanes(self, f: Folding) -> int:
        """The constants in a beat that has any."""
        return self._whole_pixels(f) * self.count or f.pe

    def _words(self, f: Folding) -> Array:
        """[address, lane]: the contents of the ROM."""
        if pixels := self._whole_pixels(f):
            rows = np.atleast_2d(self._tiled(self.count))
            # Repeating the last pixel fills a row's last beat, or all of a row that is uniform.
            spare = -rows.shape[-2] % pixels
            words = np.pad(rows, (*[(0, 0)] * (rows.ndim - 2), (0, spare), (0, 0)), "edge")
        else:
            words = self._tiled(lcm(self.table.shape[-1], f.pe))
        return words.reshape(-1, self._word_lanes(f))

    def _addresses(self, f: Folding) -> LoopNest:
        """The word of each beat that has constants, up to where they repeat."""
        # From the outermost loop in: its iterations, and the words that differ along it.
        loops = list(zip(self.pixels, self.table.shape[:-1], strict=True))
        if pixels := self._whole_pixels(f):
            loops[-1:] = [(ceil_div(n, pixels), ceil_div(held, pixels)) for n, held in loops[-1:]]
        else:
            period = lcm(self.table.shape[-1], f.pe)
            loops += [(self.count // period, 1), (period // f.pe, period // f.pe)]
        loops = [loop for loop in reversed(loops) if loop[0] > 1]
        while loops and loops[-1][1] == 1:
            loops.pop()
        counts, held = zip(*loops or [(1, 1)], strict=True)
        return LoopNest(counts, tuple(prod(held[:i]) if n > 1 else 0 for i, n in enumerate(held)))

    def schedule(self, f: Folding) -> Schedule:
        if self._whole_pixels(f):
            steps = Steps(self.cycles(f))
            return registered(len(steps), [steps], [steps])
        beats = (self.size + self.count) // f.pe
        reads = Steps(self.size // f.pe, start=self.count // f.pe if self.leading else 0)
        write = Write.into(1, Steps(beats), beats, latency=1, turnaround=0)
        # Even if it gives constants, a pixel's first step waits until its first beat is offered.
        awaited = Steps.joined([Steps(1), reads.between(1, len(reads))])
        one_pixel = Schedule((beats,), (Read(reads, awaited=awaited),), (write,))
        return one_pixel.repeat(prod(self.pixels))

    def parts(self, f: Folding, family: Family) -> Parts:
        (x,), (y,) = self.streams(f)
        addresses, width = self._addresses(f), self._word_lanes(f) * self._table_type.bits
        depth = addresses.last_address + 1
        counters = sum(map(logic_cost.counter, addresses.counts), Resources())
        parts = {
            "register": memory_cost.register_slice(x.bits),
            "table": memory_cost.rom(width, depth, f.ram_style, family),
            "addresses": counters + Resources(lut=2 * clog2(depth), ff=2 * clog2(depth)),
        }
        if not self._whole_pixels(f):
            turn = logic_cost.counter((self.size + self.count) // f.pe)
            parts["turns"] = logic_cost.multiplexer(y.bits, 2, family) + turn * 2
        return parts

    def declared_parameters(self, f: Folding) -> list[LayerParameter]:
        return [LayerParameter("table", self.table.size, self._table_type.bits)]

    def _constants(self, f: Folding) -> dict[str, int]:
        """What fl_concat_constant.sv and fl_concat_constant.hpp take under the same names."""
        pixels = self._whole_pixels(f)
        x_lanes, c_lanes = (self.size, self.count) if pixels else (f.pe, f.pe)
        return {
            "TOGETHER": pixels > 0,
            "LEADING": self.leading,
            "PIXELS": max(pixels, 1),
            "X_LANES": x_lanes,
            "X_BEATS": self.size // x_lanes,
            "C_LANES": c_lanes,
            "C_BEATS": self.count // c_lanes,
            "LOOPS": len(self._addresses(f).counts),
        }

    def rtl(self, f: Folding) -> Module:
        addresses, image = self._addresses(f), Image(self._words(f), self._table_type.bits)
        parameters: dict[str, Parameter] = {
            **self._constants(f),
            "X_BITS": self.x_type.bits,
            "X_SIGNED": self.x_type.signed,
            "C_BITS": self._table_type.bits,
            "C_SIGNED": self._table_type.signed,
            "Y_BITS": self.outputs[0].dtype.bits,
            "COUNTS": Bits.packed(addresses.counts),
            "STRIDES": Bits.packed(addresses.strides),
            "DEPTH": len(image.words),
            "BLOCK": f.ram_style == "block",
        }
        if memory_cost.is_inline(image.width, len(image.words), f.ram_style):
            parameters |= {"INLINE": True, "COLUMNS": columns(image)}
        return Module("fl_concat_constant", parameters, {"table": image})

    def hls(self, f: Folding) -> Kernel:
        addresses = self._addresses(f)
        constants: dict[str, Constant] = {
            **self._constants(f),
            "STEPS": self.cycles(f),
            "Code": self._table_type,
            "COUNTS": addresses.counts,
            "STRIDES": addresses.strides,
        }
        table = Rom.packed(self._words(f), self._table_type.bits, f.ram_style)
        return library_kernel("concat_constant", constants, {"table": table})
