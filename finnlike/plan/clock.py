"""Pipelining to the clock: how many registers a layer gets, and which of its styles are in time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from finnlike.dataflow.folding import Folding
from finnlike.dataflow.instance import Instance
from finnlike.dataflow.layer import Layer
from finnlike.devices import Device

#: The share of the period that paths are planned to fill. The rest allows for the model's error.
_PLANNED_SHARE = 0.9


@dataclass(frozen=True)
class Clock:
    """Its times are those of a layer alone, as `Layer.delay` gives them."""

    device: Device
    #: The period, less what the longer wires of a whole design will take.
    period_ns: float
    #: The delay of the design's slowest layer at its best. No style is dropped to beat that.
    floor_ns: float = 0

    @classmethod
    def for_design(
        cls,
        device: Device,
        period_ns: float,
        luts: float,
        layers: Iterable[tuple[Layer, Sequence[Folding]]],
    ) -> Clock:
        """For a design of about this size, whose layers are like these in one of their styles."""
        clock = cls(device, period_ns / device.traits.delays.stretch(luts))
        best_delays = (
            min(layer.delay(clock.pipelined(layer, f), device) for f in styles)
            for layer, styles in layers
        )
        return replace(clock, floor_ns=max(best_delays))

    @classmethod
    def for_folded(
        cls, device: Device, period_ns: float, luts: float, layers: Iterable[Instance]
    ) -> Clock:
        """For a design of about this size, whose layers are folded already."""
        slowest_ns = max(instance.layer.delay(instance.folding, device) for instance in layers)
        return cls(device, period_ns / device.traits.delays.stretch(luts), slowest_ns)

    def pipelined(self, layer: Layer, f: Folding) -> Folding:
        """`f` with the fewest registers that leave a margin, or else with the least delay."""
        depths = layer.pipelinings(f)
        if len(depths) == 1:
            return f
        options = (f.with_knobs(pipelining=depth) for depth in depths)
        planned_ns = _PLANNED_SHARE * self.period_ns
        return min(options, key=lambda option: max(layer.delay(option, self.device), planned_ns))

    def in_time(self, layer: Layer, styles: list[Folding]) -> list[Folding]:
        """Those that meet the clock. If none does, all: the build then reports the miss."""
        limit_ns = max(self.period_ns, self.floor_ns)
        return [f for f in styles if layer.delay(f, self.device) <= limit_ns] or styles
