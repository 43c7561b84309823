"""The steps of a matrix layer that takes a vector at a time: see fl_matrix_sequencer."""

from typing import NamedTuple

from finnlike.dataflow.schedule import Landing, Schedule
from finnlike.dataflow.steps import Steps
from finnlike.devices import REFERENCE_FAMILY, Family, Resources, logic_cost, memory_cost
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.tiling import Tiling

#: Cycles from a step until its operands and weights reach the multipliers.
FETCH_LATENCY = 2


class Sequencer(NamedTuple):
    """The first pass over a vector reads it, and the later ones replay it from a buffer."""

    tiling: Tiling
    #: Of an operand.
    bits: int

    def schedule(self, steps: int, landing: Landing) -> Schedule:
        beats, per_vector = self.tiling.beats, self.tiling.passes * self.tiling.beats
        reads = Steps(beats).repeat(steps // per_vector, per_vector)
        return landing.schedule(steps, reads, Steps(steps // beats, start=beats - 1, stride=beats))

    @property
    def _width(self) -> int:
        return self.tiling.simd * self.bits

    @property
    def replay_bits(self) -> int:
        """A vector of one beat needs no buffer, since it stays in its register."""
        replays = self.tiling.passes > 1 and self.tiling.beats > 1
        return self.tiling.beats * self._width if replays else 0

    @property
    def replay_style(self) -> str:
        width, depth = self._width, self.tiling.beats
        in_luts = memory_cost.ram(width, depth, "distributed", REFERENCE_FAMILY)
        in_blocks = memory_cost.ram(width, depth, "block", REFERENCE_FAMILY)
        in_blocks += logic_cost.multiplexer(width, 2, REFERENCE_FAMILY)  # for the first pass
        return "block" if memory_cost.better_in_blocks(in_luts, in_blocks) else "distributed"

    def replay_parts(self, family: Family) -> Parts:
        if not self.replay_bits:
            return {}
        style = self.replay_style
        buffer = memory_cost.ram(self._width, self.tiling.beats, style, family)._replace(ff=0)
        return {"replay": buffer + Resources(lut=self._width if style == "block" else 0)}
