"""A binary-search thresholder: its tables, which the RTL, the C++ and the bus all read."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from finnlike.dataflow.kernel import Constant, Rom
from finnlike.dataflow.module import Bits, Image, Parameter, columns
from finnlike.dataflow.parameters import LayerParameter
from finnlike.dataflow.schedule import Landing
from finnlike.dataflow.store import Store, store_cost
from finnlike.devices import REFERENCE_FAMILY, Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import Logic, Paths, carry_chain, lut_table
from finnlike.graph.types import Array, IntType
from finnlike.intmath import clog2
from finnlike.layers.parts.fitted import Parts

#: What a slot holds in place of a threshold's number: one that no input reaches, one that every
#: input reaches, or nothing. They select a Store's fills.
_NEVER, _ALWAYS, _UNUSED = -1, -2, -3


@lru_cache(maxsize=1 << 14)
def pays_in_blocks(width: int, depth: int, price: float) -> bool:
    """Whether a ROM is cheaper in block RAM, with a block at `price` times its usual worth."""
    in_luts = memory_cost.rom(width, depth, "distributed", REFERENCE_FAMILY)
    in_blocks = memory_cost.rom(width, depth, "block", REFERENCE_FAMILY)
    return depth > 64 and memory_cost.better_in_blocks(in_luts, in_blocks, price)


@dataclass(frozen=True, eq=False)
class ThresholdSearch:
    """Channel c maps x to levels[c, the count of thresholds[c] that are <= x].

    Each stage decides one bit of the count, so the search has 2^stages - 1 slots for thresholds.
    Where the methods take `channels`, that is [fold, lane]: the channel that each lane sees on
    each beat, modulo their number. `price` is as in `pays_in_blocks`.
    """

    #: [channel, n], each row sorted.
    thresholds: Array
    #: [channel, n + 1].
    levels: Array
    x_type: IntType
    #: The greatest input. One more than this is the threshold that is never reached.
    x_max: int
    writable: bool = False

    def __call__(self, x: Array) -> Array:
        by_channel = x.reshape(-1, len(self.thresholds))
        y = np.empty_like(by_channel)
        for c, thresholds in enumerate(self.thresholds.astype(np.int64)):
            y[:, c] = self.levels[c, np.searchsorted(thresholds, by_channel[:, c], side="right")]
        return y.reshape(x.shape)

    @cached_property
    def y_type(self) -> IntType:
        return IntType.of(self.levels)

    @property
    def stages(self) -> int:
        return int(self.thresholds.shape[1]).bit_length()

    @property
    def latency(self) -> int:
        """A stage reads in one cycle and compares in the next. The level takes one more."""
        return 2 * self.stages + 1

    @property
    def landing(self) -> Landing:
        """The pipeline of a layer that only applies thresholds, by this search or by a divider."""
        return Landing(self.latency)

    @property
    def spare_slots(self) -> int:
        return (1 << self.stages) - 1 - int(self.thresholds.shape[1])

    @cached_property
    def clipped(self) -> Array:
        """The thresholds, with those outside the inputs' range moved to its ends."""
        return np.clip(self.thresholds.astype(np.int64), self.x_type.lo, self.x_max + 1)

    @cached_property
    def _threshold_type(self) -> IntType:
        may_hold_never = self.writable or self.spare_slots > 0
        greatest = self.x_max + 1 if may_hold_never else self.clipped.max()
        return IntType.holding(self.x_type.lo, max(greatest, self.x_type.hi))

    @cached_property
    def falling(self) -> Array | None:
        """Which channels count down. It is None unless each counts up or down over one range."""
        ramp = int(self.levels.min()) + np.arange(self.levels.shape[1])
        rising, falling = ((self.levels == way).all(axis=1) for way in (ramp, ramp[::-1]))
        return np.asarray(falling) if np.all(rising | falling) else None

    @cached_property
    def level_map(self) -> str:
        """How a count becomes a level, as fl_threshold_search defines it."""
        return "table" if self.falling is None else "mixed" if self.falling.any() else "rising"

    def _slots(self) -> Array:
        """[channel, slot]: the number of the threshold there, or _NEVER or _ALWAYS."""
        numbers = np.arange(self.thresholds.size).reshape(self.thresholds.shape)
        slots = np.pad(numbers, ((0, 0), (0, self.spare_slots)), constant_values=_NEVER)
        if (falling := self.falling) is not None:
            # The count of such a channel is inverted, so its spare slots must add to it.
            before = ((0, 0), (self.spare_slots, 0))
            slots[falling] = np.pad(numbers[falling], before, constant_values=_ALWAYS)
        return slots

    def _memories(self, channels: Array) -> list[Array]:
        """For each stage, [lane, address]. A last stage holds the levels, if they need a table."""
        by_slot = np.append(self.clipped, [self.x_type.lo, self.x_max + 1])[self._slots()]
        # A stage tries the middle of each run of slots that the earlier stages leave open.
        runs = (2 ** (self.stages - stage) for stage in range(self.stages))
        tables = [by_slot[:, run // 2 - 1 :: run] for run in runs]
        if self.falling is None:
            tables.append(np.pad(self.levels, ((0, 0), (0, self.spare_slots)), "edge"))
        return [table[channels.T % len(table)].reshape(len(channels.T), -1) for table in tables]

    @cached_property
    def _widths(self) -> list[int]:
        """The bits in a word of each of the memories."""
        widths = [self._threshold_type.bits] * self.stages
        return [*widths, self.y_type.bits] if self.falling is None else widths

    def _styles(self, folds: int, price: float) -> list[str]:
        """The style of each of the memories: block RAM from the first stage where that pays."""
        styles, in_blocks = [], False
        for stage, width in enumerate(self._widths):
            in_blocks = in_blocks or pays_in_blocks(width, folds << stage, price)
            styles.append("block" if in_blocks else "distributed")
        return styles

    @cached_property
    def _varying_bits(self) -> int:
        """The low bits in which thresholds differ. The others repeat one bit, and need no logic."""
        return int(self.clipped.max() - self.clipped.min()).bit_length() + 1

    def parts(self, lanes: int, folds: int, price: float, family: Family) -> Parts:
        bits, tables = self._threshold_type.bits, Resources()
        for stage, style in enumerate(self._styles(folds, price)):
            width, depth = self._widths[stage], folds << stage
            if self.writable and stage < self.stages:
                tables += store_cost(width, depth, style, family) * lanes
            elif style == "block":
                tables += memory_cost.rom(width, depth, style, family) * lanes
            else:
                # The lanes of the first stage have one address, so shallow columns are shared.
                sharing = lanes if stage == 0 and folds <= 8 else 1
                width = min(width, self._varying_bits) * sharing
                tables += memory_cost.rom(width, depth, style, family) * (lanes / sharing)
        # With one fold the first threshold is a constant, which halves its comparator.
        comparators = self.stages if folds > 1 else self.stages - 0.5
        comparator_luts = comparators * ((bits + 1) // 2)
        stages = Resources(lut=self.stages - 1, ff=2 * self.stages * (bits + self.stages / 2))
        return {
            "thresholds": tables,
            "comparators" if folds > 1 else "fixed comparators": Resources(comparator_luts * lanes),
            "stages": stages * lanes + logic_cost.counter(folds),
        }

    def paths(self, folds: int, price: float, family: Family) -> Paths:
        bits, styles = self._threshold_type.bits, self._styles(folds, price)
        deepest_in_luts = folds << max(styles.count("distributed") - 1, 0)
        return {
            "threshold table": lut_table(bits, deepest_in_luts, family.lut_inputs),
            "comparator": Logic(block_rams="block" in styles) + carry_chain(bits / 2),
        }

    def level_parameters(self, folds: int) -> dict[str, Parameter]:
        """The RTL's parameters for the count and the level, which a divider has too."""
        base = Bits(self.y_type.bits, int(self.levels.min()))
        return {"STAGES": self.stages, "FOLDS": folds, "Y_BITS": self.y_type.bits, "BASE": base}

    def layer_parameters(self, lanes: int) -> dict[str, Parameter]:
        """The RTL's parameters for the ports and output FIFO of a layer of thresholds alone."""
        stream = {"LANES": lanes, "X_BITS": self.x_type.bits, "SIGNED": self.x_type.signed}
        return {**stream, "PIPELINE_DEPTH": self.landing.cycles, "FIFO_DEPTH": self.landing.places}

    def rtl(self, channels: Array, price: float) -> tuple[dict[str, Parameter], dict[str, Image]]:
        """The parameters and images of fl_threshold_search."""
        (folds, lanes), styles = channels.shape, self._styles(len(channels), price)
        images, inline_images, inline_stages, block_stages = {}, [], 0, 0
        if self.falling is not None and self.falling.any():
            images["falling"] = Image(self.falling[channels % len(self.levels)], 1)
        for stage, memories in enumerate(self._memories(channels)):
            bits, depth = self._widths[stage], folds << stage
            by_lane = [Image(words.reshape(-1, 1), bits) for words in memories]
            images |= {f"{stage:02}_{lane:05}": image for lane, image in enumerate(by_lane)}
            is_rom = stage == self.stages or not self.writable
            # The stages before this one hold as much as it does, and all share one parameter.
            fits = 2 * lanes * max(self._widths) * depth <= memory_cost.MAX_INLINE_BITS
            if styles[stage] == "block":
                block_stages |= 1 << stage
            elif is_rom and fits and memory_cost.is_inline(bits, depth, "distributed"):
                inline_stages |= 1 << stage
                inline_images += by_lane
        parameters: dict[str, Parameter] = {
            **self.level_parameters(folds),
            "T_BITS": self._threshold_type.bits,
            "LEVEL_MAP": self.level_map,
            "BLOCK_STAGES": Bits(self.stages + 1, block_stages),
            "INLINE_STAGES": Bits(self.stages + 1, inline_stages),
            **({"TABLES": columns(*inline_images)} if inline_images else {}),
        }
        return parameters, images

    def hls(self, channels: Array, price: float) -> tuple[dict[str, Constant], dict[str, Rom]]:
        """The constants and memories of fl_threshold_search.hpp."""
        roms = map(Rom, self._memories(channels), self._styles(len(channels), price))
        memories = {f"stage_{stage}": rom for stage, rom in enumerate(roms)}
        if self.falling is not None and self.falling.any():
            memories["falling"] = Rom(self.falling[channels.T % len(self.levels)].astype(np.int8))
        constants: dict[str, Constant] = {
            "Threshold": self._threshold_type,
            "STAGES": self.stages,
            "FOLDS": len(channels),
            "BASE": int(self.levels.min()),
            "LEVEL_TABLE": self.level_map == "table",
        }
        return constants, memories

    def store(self, channels: Array) -> Store:
        """The rows on the bus: [lane, fold, slot], with the last two padded to powers of two."""
        folds, lo, never = len(channels), self.x_type.lo, self.x_max + 1
        padding = ((0, 0), (0, 2 ** clog2(folds) - folds), (0, 1))
        rows = np.pad(self._slots()[channels.T], padding, constant_values=_UNUSED).reshape(-1, 1)
        bits, fills = self._threshold_type.bits, (never, lo, 0)
        return Store("thresholds", self.clipped, (lo, never), rows, bits, fills, rising=True)

    def parameter(self) -> LayerParameter:
        bits = self._threshold_type.bits
        return LayerParameter("thresholds", self.thresholds.size, bits, "threshold")
