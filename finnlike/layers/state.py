"""What a recurrent network keeps from one step to the next."""

from dataclasses import dataclass

import numpy as np

from finnlike.dataflow.folding import Folding
from finnlike.dataflow.kernel import Kernel, Ram, Rom
from finnlike.dataflow.module import Bits, Module, Parameter
from finnlike.dataflow.schedule import Read, Schedule, Wait, Write
from finnlike.dataflow.steps import Steps
from finnlike.dataflow.stream import Ports, Stream, elementwise_stream
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import HANDSHAKE, Logic, Paths, memory_read
from finnlike.graph.types import Array, IntType, Tensor
from finnlike.hls.library import library_kernel
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.lanewise import _Lanewise


@dataclass(frozen=True, eq=False)
class State(_Lanewise):
    """Gives the frame before. In the first frame of a sequence, it gives `initial`.

    A frame's output does not wait for its input, so the layer can close a loop.
    """

    x_type: IntType
    y_type: IntType
    #: It broadcasts against `shape`.
    initial: Array
    #: The frames of a sequence. With 0, only a reset starts one.
    period: int = 0
    #: The type of a second input, if there is one: an element for which each output frame waits.
    #: It keeps an output of the design from coming before the input of its frame.
    tick_type: IntType | None = None

    knobs = ("pe", "ram_style")
    keeps_state = True

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        ticks = [Tensor((1,), self.tick_type)] if self.tick_type else []
        return (Tensor(self.shape, self.x_type), *ticks)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return (Tensor(self.shape, self.y_type),)

    @property
    def independent_axes(self) -> int:
        return 0

    def execute(self, x: Array, *ticks: Array) -> Array:
        y = np.roll(x, 1, axis=0)
        y[:: self.period or len(x)] = self.initial
        return y

    def streams(self, f: Folding) -> Ports:
        (x, *ticks), (y,) = self.inputs, self.outputs
        inputs = (elementwise_stream(x, f.pe), *(Stream.of(tick, 1) for tick in ticks))
        return Ports(inputs, (elementwise_stream(y, f.pe),))

    def schedule(self, f: Folding) -> Schedule:
        """Process 0 writes the memory, and process 1, which starts a frame ahead, reads it."""
        steps = self._steps(f)
        beats = len(steps)
        is_kept = Wait(source=0, first=steps, target=1, then=steps.shifted(beats))
        is_free = Wait(source=1, first=steps, target=0, then=steps)
        write = Write.into(1, steps, beats, latency=1, turnaround=0, machine=1)
        ticks = [Read(Steps(1), machine=1)] if self.tick_type else []
        return Schedule((beats, beats), (Read(steps), *ticks), (write,), (is_kept, is_free))

    def _initial_beats(self, f: Folding) -> Array:
        """[beat, lane]: the initial frame, or just one beat if its elements are all alike."""
        if np.ptp(self.initial) == 0:
            return np.full((1, f.pe), self.initial.flat[0])
        elements = np.broadcast_to(self.initial, self.shape).ravel()
        return np.asarray(elements[self.streams(f).outputs[0].layout()])

    def paths(self, f: Folding, family: Family) -> Paths:
        stream = self.streams(f).inputs[0]
        read = memory_read(stream.bits, stream.beats, f.ram_style)
        return {"handshake": HANDSHAKE + Logic(luts=1), "read": read + Logic(luts=1)}

    def parts(self, f: Folding, family: Family) -> Parts:
        (x, *_), (y,) = self.streams(f)
        pointers = logic_cost.counter(x.beats) * 2 + Resources(lut=x.beats.bit_length() / 3)
        parts = {
            "memory": memory_cost.ram(x.bits, x.beats, f.ram_style, family),
            "control": pointers + logic_cost.counter(self.period or 1) + Resources(lut=6, ff=4),
            "choice": Resources(lut=y.bits),
        }
        if np.ptp(self.initial):
            parts["initial"] = memory_cost.rom(y.bits, y.beats, "distributed", family)
        return parts

    def buffer_bits(self, f: Folding) -> int:
        stream = self.streams(f).inputs[0]
        return stream.beats * stream.bits

    def rtl(self, f: Folding) -> Module:
        initial = self._initial_beats(f)
        parameters: dict[str, Parameter] = {
            "BEATS": len(self._steps(f)),
            "LANES": f.pe,
            "X_BITS": self.x_type.bits,
            "X_SIGNED": self.x_type.signed,
            "Y_BITS": self.y_type.bits,
            "PERIOD": self.period,
            "INITIAL_BEATS": len(initial),
            "INITIAL": Bits.packed(initial.ravel(), self.y_type.bits),
            "STYLE": f.ram_style,
            "TICK_BITS": self.tick_type.bits if self.tick_type else 0,
        }
        return Module("fl_state", parameters)

    def hls(self, f: Folding) -> Kernel:
        stream, initial = self.streams(f).inputs[0], self._initial_beats(f)
        constants = {"STEPS": stream.beats, "PERIOD": self.period, "INITIAL_BEATS": len(initial)}
        memories: dict[str, Rom | Ram] = {
            "kept": Ram(stream, stream.beats, f.ram_style),
            "initial": Rom.packed(initial, self.y_type.bits),
        }
        return library_kernel("state", constants, memories, lookahead=stream.beats)
