"""Pipelining to the clock: how many registers a layer gets, and which of its styles are in time."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from finnlike.dataflow.folding import Folding
from finnlike.dataflow.layer import Layer
from finnlike.devices import Device

#: The share of the period that a layer's paths are planned to fill. The rest allows for the error
#: of the delay model, and for the longer wires of a whole design.
_PLANNED_SHARE = 0.8


@dataclass(frozen=True)
class Clock:
    device: Device
    period_ns: float

    def pipelined(self, layer: Layer, f: Folding) -> Folding:
        """`f` with the fewest registers that leave a margin, or else with the least delay."""
        options = [f.with_knobs(pipelining=depth) for depth in layer.pipelinings(f)]
        if len(options) == 1:
            return options[0]
        planned_ns = _PLANNED_SHARE * self.period_ns
        return min(options, key=lambda option: max(layer.delay(option, self.device), planned_ns))

    def is_met(self, layer: Layer, f: Folding) -> bool:
        return layer.delay(f, self.device) <= self.period_ns

    def in_time(self, layer: Layer, foldings: Iterable[Folding]) -> list[Folding]:
        """Those that meet the clock. If none does, all: the build then reports the miss."""
        foldings = list(foldings)
        return [f for f in foldings if self.is_met(layer, f)] or foldings
