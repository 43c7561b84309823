"""The buffered operand of a MatrixProduct: the geometry and the cost of fl_operand_buffer."""

from typing import NamedTuple

from finnlike.dataflow.module import Bits, Parameter
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import Paths, memory_read
from finnlike.intmath import ceil_div, clog2
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.loop_nest import LoopNest

#: One matrix is stored while the one before it is read.
HALVES = 2


class OperandBuffer(NamedTuple):
    """Matrices of `tokens` x `features`, dealt token by token to `banks` memories.

    A word of a bank is one beat of the stream. One address of all the banks is one tile.
    """

    #: Of an element.
    bits: int
    #: Groups in a beat, and sets of that many.
    ways: int
    sets: int
    tokens: int
    features: int
    #: The tokens and the features of each group in a tile.
    banks: int
    lanes: int
    #: Whether the sums run along the features, and not along the tokens.
    sums_features: bool
    #: Whether each token arrives with all its groups, and not each group with all its tokens.
    interleaved: bool
    style: str

    @property
    def width(self) -> int:
        return self.ways * self.lanes * self.bits

    @property
    def _feature_beats(self) -> int:
        return ceil_div(self.features, self.lanes)

    @property
    def _token_beats(self) -> int:
        """From one token to the next."""
        return self._feature_beats * (self.sets if self.interleaved else 1)

    @property
    def beats(self) -> int:
        """That fill a half."""
        return self.sets * self.tokens * self._feature_beats

    @property
    def words(self) -> int:
        """Of each bank, in a half."""
        return self.sets * ceil_div(self.tokens, self.banks) * self._feature_beats

    @property
    def stored_bits(self) -> int:
        return HALVES * self.words * self.banks * self.width

    @property
    def _reads_late(self) -> bool:
        """Block RAM wants a register after it. LUT memory can have a narrower one before it."""
        return self.style == "distributed" and self.words > 1

    def walk(self, repeats: int, traversals: int) -> LoopNest:
        """The words in the order of the steps. Each set is read `repeats` times in a traversal."""
        features = self._feature_beats, 1
        tokens = ceil_div(self.tokens, self.banks), self._token_beats
        sets = self.sets, self._feature_beats if self.interleaved else self.words // self.sets
        tiles = (features, tokens) if self.sums_features else (tokens, features)
        loops = [loop for loop in (*tiles, (repeats, 0), sets, (traversals, 0)) if loop[0] > 1]
        return LoopNest(*zip(*loops or [(1, 0)], strict=True))

    def paths(self) -> Paths:
        """A write enable spreads no further than the read address."""
        return {"buffer": memory_read(self.banks * self.width, HALVES * self.words, self.style)}

    def parts(self, walk: LoopNest, family: Family) -> Parts:
        bank = memory_cost.ram(self.width, HALVES * self.words, self.style, family)
        data_register = Resources(ff=0 if self._reads_late else self.width)
        address_bits = clog2(HALVES * self.words)
        loops = *walk.counts, self.banks, self.tokens, self._token_beats
        addresses = Resources(lut=4 * address_bits + self.banks, ff=4 * address_bits)
        return {
            "buffer": (bank + data_register) * self.banks,
            "addresses": sum(map(logic_cost.counter, loops), addresses),
        }

    def constants(self) -> dict[str, int]:
        """What the RTL and the C++ take under the same names."""
        return {
            "SUMS_FEATURES": self.sums_features,
            "TOKENS": self.tokens,
            "TOKEN_BEATS": self._token_beats,
            "WORDS": self.words,
        }

    def parameters(self, walk: LoopNest) -> dict[str, Parameter]:
        return {
            **self.constants(),
            "FEATURE_BEATS": self._feature_beats,
            "LAST_FEATURES": self.features % self.lanes or self.lanes,
            "LOOPS": len(walk.counts),
            "COUNTS": Bits.packed(walk.counts),
            "STRIDES": Bits.packed(walk.strides),
            "W_STYLE": self.style,
            "READS_LATE": self._reads_late,
        }
