"""Any elementwise function of an integer, as thresholds and the levels between them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from finnlike.dataflow.folding import PIPELINING, Folding
from finnlike.dataflow.kernel import Kernel
from finnlike.dataflow.layer import ChannelBounds, Layer
from finnlike.dataflow.module import Module
from finnlike.dataflow.parameters import LayerParameter, Placement
from finnlike.dataflow.schedule import Schedule
from finnlike.devices import REFERENCE_FAMILY, Family, Resources, memory_cost
from finnlike.devices.delay import Paths
from finnlike.graph.types import Array, IntType, Tensor
from finnlike.hls.library import library_kernel
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.lanewise import _Lanewise
from finnlike.layers.parts.shared_thresholds import SharedThresholds
from finnlike.layers.parts.shift_clip import ShiftClip
from finnlike.layers.parts.threshold_search import ThresholdSearch
from finnlike.layers.parts.uniform_thresholds import UniformThresholds

_Compact = UniformThresholds | SharedThresholds


@dataclass(frozen=True, eq=False)
class Thresholds(_Lanewise):
    """Element i belongs to channel i modulo the channel count. ThresholdSearch has the fields.

    The hardware is a binary search in a table. Wherever that is exact and smaller, it is a divider,
    or an add and one row of thresholds for all channels. The shallow pipelines are a ShiftClip.
    """

    x_type: IntType
    x_max: int
    thresholds: Array
    levels: Array
    writable: bool = False
    #: A hint that changes no result: channel c may be one function of x + biases[c], in reals.
    biases: Array | None = None

    knobs = ("pe", "ram_style", PIPELINING)

    @cached_property
    def _search(self) -> ThresholdSearch:
        return ThresholdSearch(self.thresholds, self.levels, self.x_type, self.x_max, self.writable)

    @cached_property
    def _compact(self) -> _Compact | None:
        """The same function with no table for each channel, if it has such a form."""
        if (uniform := UniformThresholds.of(self._search)) or self.biases is None:
            return uniform
        return SharedThresholds.of(self._search, self.biases.astype(np.float64))

    @cached_property
    def _chosen_forms(self) -> dict[tuple[int, str], _Compact | None]:
        return {}

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return (Tensor(self.shape, self.x_type),)

    @cached_property
    def outputs(self) -> tuple[Tensor, ...]:
        return (Tensor(self.shape, self._search.y_type),)

    def execute(self, x: Array) -> Array:
        return self._search(x)

    def absorb(self, following: Layer) -> Layer | None:
        if not isinstance(following, Thresholds) or len(self.levels) % len(following.thresholds):
            return None
        merged = replace(self, levels=following.execute(self.levels.T.astype(np.int64)).T)
        return merged if merged.outputs[0].dtype == following.outputs[0].dtype else None

    @property
    def output_bounds(self) -> ChannelBounds | None:
        """A channel with a width of its own never reaches the thresholds that fill up its row."""
        if self.writable:
            return None
        ends = self.x_type.lo, self.x_max
        least, most = ((self._search.clipped <= x).sum(axis=1, keepdims=True) for x in ends)
        counts = np.arange(self.levels.shape[1]).clip(least, most)
        levels = np.take_along_axis(self.levels, counts, axis=1)
        return ChannelBounds(levels.min(axis=1), levels.max(axis=1))

    @cached_property
    def _shift_clip(self) -> ShiftClip | None:
        return ShiftClip.of_thresholds(self._search)

    def pipelinings(self, f: Folding) -> tuple[int, ...]:
        shift_clip = self._shift_clip if self._folds(f, len(self.levels)) == 1 else None
        return shift_clip.pipelinings(f.pe) if shift_clip else (0,)

    def _shallow(self, f: Folding) -> ShiftClip | None:
        return self._shift_clip if f.pipelining < 0 else None

    def schedule(self, f: Folding) -> Schedule:
        steps = self._steps(f)
        if shift_clip := self._shallow(f):
            return shift_clip.schedule(f, steps)
        return (self._form(f) or self._search).landing.schedule(len(steps), steps, steps)

    def _parts_with(self, form: _Compact | None, f: Folding, family: Family) -> Parts:
        """The parts in this form, or with a table if there is none."""
        folds, price = self._folds(f, len(self.levels)), self._block_price(f)
        if form:
            return form.parts(f.pe, folds, price, family)
        width, depth = f.pe * self._search.y_type.bits, self._search.landing.places
        landing = memory_cost.landing(width, depth, family)
        return self._search.parts(f.pe, folds, price, family) | {"landing": landing}

    def _form(self, f: Folding) -> _Compact | None:
        """The compact form if it beats the table. The RTL may not depend on the device."""

        def size(form: _Compact | None) -> float:
            parts = self._parts_with(form, f, REFERENCE_FAMILY)
            return memory_cost.as_luts(sum(parts.values(), Resources()))

        key, chosen = (f.pe, f.ram_style), self._chosen_forms
        if self._compact and key not in chosen:
            chosen[key] = min(None, self._compact, key=size)
        return chosen.get(key)

    def parts(self, f: Folding, family: Family) -> Parts:
        if shift_clip := self._shallow(f):
            return shift_clip.parts(f, family)
        return self._parts_with(self._form(f), f, family)

    def paths(self, f: Folding, family: Family) -> Paths:
        paths = super().paths(f, family)
        if shift_clip := self._shallow(f):
            return paths | shift_clip.paths(f, family)
        folds, price = self._folds(f, len(self.levels)), self._block_price(f)
        return paths | (self._form(f) or self._search).paths(folds, price, family)

    def rtl(self, f: Folding) -> Module:
        if shift_clip := self._shallow(f):
            return shift_clip.rtl(f)
        channels = self._channels(f, len(self.levels))
        if form := self._form(f):
            return form.rtl(channels, self._block_price(f))
        search, images = self._search.rtl(channels, self._block_price(f))
        parameters = self._search.layer_parameters(f.pe) | {"WRITABLE": self.writable}
        store = self._search.store(channels) if self.writable else None
        return Module("fl_thresholds", parameters | search, images, bus=True, store=store)

    def hls(self, f: Folding) -> Kernel:
        channels, price = self._channels(f, len(self.levels)), self._block_price(f)
        if isinstance(form := self._form(f), SharedThresholds):
            return form.hls(self.cycles(f), channels, price)
        search, tables = self._search.hls(channels, price)
        return library_kernel("thresholds", {"STEPS": self.cycles(f), **search}, tables)

    def declared_parameters(self, f: Folding) -> list[LayerParameter]:
        placement = Placement.BUS if self.writable else Placement.ROM
        table = self._search.parameter()
        return [replace(table, placement=placement, can_be_writable=True, writable=self.writable)]

    def as_writable(self) -> Layer:
        return replace(self, writable=True)
