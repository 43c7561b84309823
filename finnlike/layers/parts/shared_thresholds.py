"""Channels that apply one function after different biases, as an add and one row of thresholds.

A bias is seldom a whole number of codes. But of its fraction only the order matters: a *key* is
the code plus the whole part of its channel's bias, with the rank of the fraction below the point.
Keys sort as the function's real inputs do, so the levels of all channels are one staircase of keys.

That staircase is built from the channels' own thresholds, and is checked against them. So it gives
the same level for every code, ties included. A wrong bias can only make it too long to be of use.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from finnlike.dataflow.kernel import Constant, Kernel, Rom
from finnlike.dataflow.module import Image, Module, Parameter, columns
from finnlike.dataflow.schedule import Landing
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import Logic, Paths, carry_chain
from finnlike.graph.types import MAX_BITS, Array, IntType
from finnlike.hls.library import library_kernel
from finnlike.intmath import clog2
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.threshold_search import ThresholdSearch, pays_in_blocks

#: The one row may be this many times as long as a channel's, which may see only part of it.
_MOST_GROWTH = 8
#: A cycle reads the offsets, and one adds them.
_KEY_LATENCY = 2


@dataclass(frozen=True, eq=False)
class SharedThresholds:
    """Channel c maps x to the level that `search` gives the key (x << fraction_bits) + offsets[c].

    The methods take `channels` and `price` as those of ThresholdSearch do.
    """

    x_type: IntType
    fraction_bits: int
    #: None is negative.
    offsets: Array
    search: ThresholdSearch

    @classmethod
    def of(cls, table: ThresholdSearch, biases: Array) -> SharedThresholds | None:
        """The same function as the table, if those biases make its channels much alike."""
        whole, count = np.floor(biases), len(biases)
        span = np.ptp(whole) + 2.0**table.x_type.bits
        if table.writable or not 2 * count * span < 2.0**MAX_BITS:
            return None
        ranks = np.argsort(np.argsort(biases - whole, kind="stable"))
        offsets = (whole - whole.min()).astype(np.int64) * count + ranks
        if (staircase := _staircase_of_keys(table, count, offsets)) is None:
            return None
        thresholds, levels = staircase

        # Ranks that no threshold falls between need not be told apart.
        dividers = np.setdiff1d(thresholds % count, 0)
        fraction_bits = clog2(len(dividers) + 1)

        def narrowed(keys: Array) -> Array:
            fractions = np.searchsorted(dividers, keys % count, side="right")
            return np.asarray((keys // count << fraction_bits) + fractions)

        offsets, thresholds = narrowed(offsets), narrowed(thresholds)
        key_max = (table.x_type.hi << fraction_bits) + int(offsets.max())
        key_type = IntType.holding(table.x_type.lo << fraction_bits, key_max)
        search = ThresholdSearch(thresholds[None], levels[None], key_type, key_max)
        shared = cls(table.x_type, fraction_bits, offsets, search)
        return shared if search.y_type == table.y_type else None

    @property
    def landing(self) -> Landing:
        return Landing(_KEY_LATENCY + self.search.latency)

    @cached_property
    def _offset_type(self) -> IntType:
        return IntType.of(self.offsets)

    def _style(self, lanes: int, folds: int, price: float) -> str:
        in_blocks = pays_in_blocks(lanes * self._offset_type.bits, folds, price)
        return "block" if in_blocks else "distributed"

    def parts(self, lanes: int, folds: int, price: float, family: Family) -> Parts:
        width, key_bits = lanes * self._offset_type.bits, self.search.x_type.bits
        offsets = memory_cost.rom(width, folds, self._style(lanes, folds, price), family)
        adders = Resources(lut=key_bits - self.fraction_bits, ff=self.x_type.bits + key_bits)
        y_width = lanes * self.search.y_type.bits
        return self.search.parts(lanes, 1, price, family) | {
            "lines": offsets,
            "keys": adders * lanes + logic_cost.counter(folds),
            "landing": memory_cost.landing(y_width, self.landing.places, family),
        }

    def paths(self, folds: int, price: float, family: Family) -> Paths:
        read = Logic(block_rams=self._style(1, folds, price) == "block")
        return self.search.paths(1, price, family) | {"key": read + carry_chain(self.x_type.bits)}

    def rtl(self, channels: Array, price: float) -> Module:
        (folds, lanes), bits = channels.shape, self._offset_type.bits
        offsets, style = Image(self.offsets[channels], bits), self._style(lanes, folds, price)
        search, images = self.search.rtl(np.zeros((1, lanes), int), price)
        parameters: dict[str, Parameter] = {
            "LANES": lanes,
            "X_BITS": self.x_type.bits,
            "SIGNED": self.x_type.signed,
            **search,
            "FOLDS": folds,
            "FRACTION_BITS": self.fraction_bits,
            "OFFSET_BITS": bits,
            "KEY_BITS": self.search.x_type.bits,
            "BLOCK": style == "block",
            "PIPELINE_DEPTH": self.landing.cycles,
            "FIFO_DEPTH": self.landing.places,
        }
        if memory_cost.is_inline(offsets.width, folds, style):
            parameters |= {"INLINE": True, "OFFSETS": columns(offsets)}
        return Module("fl_shared_thresholds", parameters, {"offsets": offsets, **images})

    def hls(self, steps: int, channels: Array, price: float) -> Kernel:
        folds, lanes = channels.shape
        search, tables = self.search.hls(np.zeros((1, lanes), int), price)
        constants: dict[str, Constant] = {
            "STEPS": steps,
            **search,
            "FOLDS": folds,
            "FRACTION_BITS": self.fraction_bits,
            "Offset": self._offset_type,
        }
        style = self._style(lanes, folds, price)
        offsets = Rom.packed(self.offsets[channels], self._offset_type.bits, style)
        return library_kernel("shared_thresholds", constants, {"offsets": offsets, **tables})


def _staircase_of_keys(
    table: ThresholdSearch, stride: int, offsets: Array
) -> tuple[Array, Array] | None:
    """Thresholds and levels that give the table's results for the keys code x stride + offset.

    They are first made to fit both sides of each channel's thresholds. Two staircases are equal if
    they agree on both sides of all steps of either, so any code at which they do not is added.
    """
    longest = min(_MOST_GROWTH * table.levels.shape[1], table.thresholds.size // 2)

    def keys_and_levels(steps: Array) -> tuple[Array, Array]:
        """For the codes on both sides of these steps, which are [step, channel]."""
        codes = np.clip(np.vstack([steps - 1, steps]), table.x_type.lo, table.x_max)
        return (codes * stride + offsets).ravel(), table(codes).ravel()

    ends = np.tile([[table.x_type.lo], [table.x_max + 1]], len(offsets))
    keys, levels = keys_and_levels(np.vstack([table.clipped.T, ends]))
    while True:
        keys, order = np.unique(keys, return_index=True)
        levels = levels[order]
        changes = np.flatnonzero(np.diff(levels)) + 1
        if not 0 < len(changes) <= longest:
            return None
        thresholds, plateaus = keys[changes], levels[np.append(0, changes)]
        tried, wanted = keys_and_levels(-((offsets - thresholds[:, None]) // stride))
        wrong = plateaus[np.searchsorted(thresholds, tried, side="right")] != wanted
        if not wrong.any():
            return thresholds, plateaus
        keys, levels = np.append(keys, tried[wrong]), np.append(levels, wanted[wrong])
