"""The timing and the cost of fl_row_buffer, which replays each row beside a summary of it."""

from typing import NamedTuple

from finnlike.dataflow.schedule import Wait
from finnlike.dataflow.steps import Steps
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import Logic, memory_read
from finnlike.intmath import clog2


class RowBuffer(NamedTuple):
    """It lies between two processes that each take a step for every beat."""

    #: The bits of a beat, the beats of a row, and the bits of a row's summary.
    width: int
    beats: int
    summary_bits: int
    #: From the writer's last step of a row until the summary arrives.
    summary_cycles: int

    @property
    def places(self) -> int:
        """The beats that it holds: the fewest that keep the full rate."""
        return self.beats + self.summary_cycles + 1

    def waits(self, rows: int, writer: int, reader: int) -> tuple[Wait, Wait]:
        """In a frame of so many rows, the reader waits for a summary and the writer for room."""
        steps = Steps(rows * self.beats)
        first_beats = Steps(rows, stride=self.beats)
        last_beats = first_beats.shifted(self.beats - 1)
        return (
            Wait(writer, last_beats, reader, first_beats, delay=self.summary_cycles + 1),
            Wait(reader, steps, writer, steps.shifted(self.places)),
        )

    def storage(self, style: str, family: Family) -> Resources:
        summaries = self.places // self.beats
        queue = memory_cost.fifo(self.summary_bits, summaries, "distributed", family)
        beats = memory_cost.ram(self.width, self.places, style, family)
        return beats + queue + Resources(ff=self.summary_bits)

    @property
    def control(self) -> Resources:
        credit_bits = clog2(self.places) + 1
        counters = logic_cost.counter(self.places) + logic_cost.counter(self.beats)
        return counters * 2 + Resources(lut=credit_bits + 6, ff=credit_bits + self.summary_cycles)

    def read(self, style: str) -> Logic:
        return memory_read(self.width, self.places, style)
