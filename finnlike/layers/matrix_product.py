"""The product of two streams of matrices, as in attention."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from finnlike.dataflow.folding import Folding, Pins
from finnlike.dataflow.kernel import Constant, Kernel, Ram, Rom
from finnlike.dataflow.module import Module, Parameter
from finnlike.dataflow.schedule import Landing, Read, Schedule, Wait
from finnlike.dataflow.steps import Steps
from finnlike.dataflow.stream import Ports, Stream, divisors, lane_counts
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import Paths
from finnlike.graph.types import Array, IntType, Shape, Tensor
from finnlike.hls.library import library_kernel
from finnlike.layers.parts.dsp_mac import IN_DSP, DspMac
from finnlike.layers.parts.fitted import Parts, _Fitted
from finnlike.layers.parts.loop_nest import LoopNest
from finnlike.layers.parts.mac import Mac, exact_matmul
from finnlike.layers.parts.operand_buffer import HALVES, OperandBuffer
from finnlike.layers.parts.sequencer import FETCH_LATENCY, Sequencer
from finnlike.layers.parts.tiling import Tiling

#: The processes of the schedule.
_MULTIPLY, _STORE = range(2)


@dataclass(frozen=True, eq=False)
class MatrixProduct(_Fitted):
    """y[i, row, g, r, n] = sum over k of a[i, row, g, r, k] * b[i, g, k, n].

    The rows of `a` stream through, and `b` is buffered in the order in which it arrives, which is
    [i, token, g, feature] if `interleaved` and else [i, g, token, feature]. Its tokens are k, as
    the values of attention are, or with `transposed` they are n, as the keys are.

    PE and SIMD are those of a MatrixVector. `b` has the lanes of whichever lies along its features.
    """

    #: How many times in a frame `b` is replaced.
    batch: int
    rows: int
    groups: int
    #: Vectors of a row that share each group of `b`, as the queries of grouped-query attention do.
    repeats: int
    operands: int
    results: int
    a_type: IntType
    b_type: IntType
    #: The least and the greatest element.
    a_range: Shape
    b_range: Shape
    transposed: bool = False
    interleaved: bool = True

    knobs = ("pe", "simd", "ram_style", "res_type")
    ram_styles = ("distributed", "block", "ultra")

    # What it computes

    @cached_property
    def sum_range(self) -> tuple[int, int]:
        corners = [a * b * self.operands for a in self.a_range for b in self.b_range]
        return min(corners), max(corners)

    @cached_property
    def _sum_type(self) -> IntType:
        return IntType.holding(*self.sum_range)

    @property
    def _vectors(self) -> int:
        """In a row."""
        return self.groups * self.repeats

    def _by_token(self, of_results: int, of_operands: int) -> tuple[int, int]:
        """Two figures, as that of the tokens of `b` and that of its features."""
        return (of_results, of_operands) if self.transposed else (of_operands, of_results)

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        tokens, features = self._by_token(self.results, self.operands)
        middle = (tokens, self.groups) if self.interleaved else (self.groups, tokens)
        a = Tensor((self.batch, self.rows, self._vectors, self.operands), self.a_type)
        return a, Tensor((self.batch, *middle, features), self.b_type)

    @cached_property
    def outputs(self) -> tuple[Tensor, ...]:
        return (Tensor((self.batch, self.rows, self._vectors, self.results), self._sum_type),)

    @property
    def macs(self) -> int:
        return self.outputs[0].size * self.operands

    def execute(self, a: Array, b: Array) -> Array:
        b = b.swapaxes(2, 3) if self.interleaved else b
        b = b.swapaxes(3, 4) if self.transposed else b
        by_group = a.reshape(-1, self.rows, self.groups, self.repeats, self.operands).swapaxes(1, 2)
        vectors = by_group.reshape(*b.shape[:3], -1, self.operands)
        sums = exact_matmul(vectors, b, self.a_type.bits + self.b_type.bits)
        by_row = sums.reshape(*by_group.shape[:-1], self.results).swapaxes(1, 2)
        return by_row.reshape(len(a), *self.outputs[0].shape)

    def counts(self) -> dict[str, int]:
        narrow, wide = sorted((self.a_type.bits, self.b_type.bits))
        return {f"op_mac_{narrow}bx{wide}b": self.macs}

    # The choices that it offers

    def foldings(self, pins: Pins) -> Iterator[Folding]:
        """Lanes go to one group's matrix first, and then to whole groups.

        A beat of `b` is part of one token, so more tokens in a tile than there are vectors to use
        it would only wait for the buffer to fill.
        """
        pes = lane_counts(self.results, pins.get("pe"))
        for pe, simd in product(pes, lane_counts(self.operands, pins.get("simd"))):
            banks, _ = self._by_token(pe, simd)
            if banks <= self.rows * self.repeats or pins.keys() & {"pe", "simd"}:
                yield Folding(pe, simd)
        if self.interleaved and self.repeats == 1:
            for ways in divisors(self.groups)[1:]:
                yield Folding(ways * self.results, self.operands)

    def styles(self, f: Folding) -> Iterator[Folding]:
        """A lone SIMD lane has nothing to cascade."""
        for style in super().styles(f):
            yield style
            if style.res_type == "dsp" and f.simd > 1:
                yield style._replace(res_type="cascade")

    # Geometry and timing

    def _tiling(self, f: Folding) -> Tiling:
        return Tiling.of((self._vectors, self.operands, self.results), 1, f)

    def _sequencer(self, f: Folding) -> Sequencer:
        return Sequencer(self._tiling(f), self.a_type.bits)

    def _buffer(self, f: Folding) -> OperandBuffer:
        tiling = self._tiling(f)
        groups = tiling.ways, self.groups // tiling.ways
        matrix = self._by_token(self.results, self.operands)
        tile = self._by_token(tiling.pe, tiling.simd)
        order = self.transposed, self.interleaved
        return OperandBuffer(self.b_type.bits, *groups, *matrix, *tile, *order, f.ram_style)

    def _walk(self, f: Folding) -> LoopNest:
        return self._buffer(f).walk(self.repeats, self.rows)

    def cycles(self, f: Folding) -> int:
        return self.batch * max(self.rows * self._tiling(f).tiles, self._buffer(f).beats)

    def streams(self, f: Folding) -> Ports:
        (a, b), (y,), tiling = self.inputs, self.outputs, self._tiling(f)
        _, b_lanes = self._by_token(tiling.pe, tiling.simd)
        a_port, b_port, y_port = (
            Stream.of_vectors(tensor, tiling.ways, lanes)
            for tensor, lanes in ((a, tiling.simd), (b, b_lanes), (y, tiling.pe))
        )
        return Ports((a_port, b_port), (y_port,))

    def _landing(self, f: Folding) -> Landing:
        return Landing(FETCH_LATENCY + self._mac(f).latency, self._tiling(f).beats)

    def schedule(self, f: Folding) -> Schedule:
        """A matrix is used once it is all stored, and the one after next takes its half."""
        steps, beats = self.rows * self._tiling(f).tiles, self._buffer(f).beats
        rows = self._sequencer(f).schedule(steps, self._landing(f))
        stored = Wait(_STORE, Steps(1, beats - 1), _MULTIPLY, Steps(1))
        emptied = Wait(_MULTIPLY, Steps(1, steps - 1), _STORE, Steps(1, HALVES * beats))
        reads = *rows.reads, Read(Steps(beats), _STORE)
        return Schedule((steps, beats), reads, rows.writes, (stored, emptied)).repeat(self.batch)

    def buffer_bits(self, f: Folding) -> int:
        return self._buffer(f).stored_bits + self._sequencer(f).replay_bits

    # The datapath

    def mac_lanes(self, f: Folding) -> int:
        return f.pe * f.simd

    def _mac(self, f: Folding) -> Mac | DspMac:
        tiling, types = self._tiling(f), (self.a_type, self.b_type, self._sum_type.bits)
        two_bits = self.a_type == self.b_type == IntType(2, True)
        is_ternary = two_bits and min(*self.a_range, *self.b_range) >= -1
        counts = tiling.ways, tiling.pe, tiling.simd, tiling.beats
        mac = Mac(*types, *counts, "ternary" if is_ternary else "integer")
        if f.res_type not in IN_DSP:
            return mac
        is_narrow = self.b_type.signed and self.b_range[0] > self.b_type.lo
        return DspMac(mac, 1, is_narrow, cascades=f.res_type == "cascade")

    # Cost, RTL and C++

    def paths(self, f: Folding, family: Family) -> Paths:
        return super().paths(f, family) | self._buffer(f).paths() | self._mac(f).paths(family)

    def parts(self, f: Folding, family: Family) -> Parts:
        tiling, y_width = self._tiling(f), f.pe * self._sum_type.bits
        counters = map(logic_cost.counter, (tiling.beats, tiling.passes))
        return {
            **self._mac(f).parts(family),
            **self._buffer(f).parts(self._walk(f), family),
            **self._sequencer(f).replay_parts(family),
            "operands": Resources(ff=2 * tiling.ways * f.simd * self.a_type.bits),
            "control": sum(counters, Resources(lut=8, ff=8)),
            "landing": memory_cost.landing(y_width, self._landing(f).places, family),
        }

    def rtl(self, f: Folding) -> Module:
        tiling, mac = self._tiling(f), self._mac(f)
        parameters: dict[str, Parameter] = {
            **tiling.tile_constants(),
            **tiling.loop_constants(),
            **mac.parameters(),
            **self._buffer(f).parameters(self._walk(f)),
            "SUM_SIGNED": self._sum_type.signed,
            "MAC_LATENCY": mac.latency,
            "REPLAY_STYLE": self._sequencer(f).replay_style,
            "FIFO_DEPTH": self._landing(f).places,
        }
        module = Module("fl_matrix_product", parameters)
        return replace(module, for_family=mac.packing) if isinstance(mac, DspMac) else module

    def hls(self, f: Folding) -> Kernel:
        tiling, buffer, walk = self._tiling(f), self._buffer(f), self._walk(f)
        a, b = self.streams(f).inputs
        constants: dict[str, Constant] = {
            **tiling.tile_constants(),
            **tiling.loop_constants(),
            **buffer.constants(),
            "LEAST_STEPS": self.batch * walk.iterations,
            "MOST_STEPS": self.batch * (walk.iterations + buffer.beats),
            "LOOPS": len(walk.counts),
            "COUNTS": (*walk.counts, self.batch),
            "STRIDES": walk.strides,
            "DSP": f.res_type in IN_DSP,
        }
        memories: dict[str, Rom | Ram] = {
            "replay": Ram(a, tiling.beats if tiling.passes > 1 else 1),
            "buffer": Ram(b, HALVES * buffer.words, f.ram_style, buffer.banks),
        }
        lookahead = 0, HALVES * buffer.beats
        return library_kernel("matrix_product", constants, memories, lookahead=lookahead)
