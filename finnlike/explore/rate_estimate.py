"""A quick estimate of the best rate that fits a device, for `finnlike inspect`.

Each layer is folded alone, with no converters or FIFOs, so the planner's answer can differ.
"""

from bisect import bisect_left

import numpy as np

from finnlike.dataflow.design import Design
from finnlike.dataflow.folding import Folding
from finnlike.dataflow.layer import Layer
from finnlike.devices import Device, Resources
from finnlike.plan.folding.candidates import Candidate, FoldingSpace
from finnlike.plan.folding.loops import space_for
from finnlike.plan.goal import Goal
from finnlike.report.fit.packing import fit_together, style_costs

#: The ratio between the cycle counts that are tried.
_RATIO = 1.1
#: Of a layer's foldings that are fast enough, how many of the narrowest are costed.
_NARROWEST = 2
#: A design that needs more than this share of a device, at any rate, may have no room for FIFOs.
_SAFE_FILL = 0.8


class RateEstimator:
    """Bisects over the cycles per frame, asking at each whether the layers fit together."""

    def __init__(self, design: Design) -> None:
        self._spaces = [space_for(instance, {}, Goal()) for instance in design.layers]
        self._costs: dict[tuple[Layer, Folding, str, bool], list[Resources]] = {}
        fastest = max(space.min_cycles for space in self._spaces)
        slowest = max(space.max_cycles for space in self._spaces)
        count = 2 + int(np.log(slowest / fastest) / np.log(_RATIO))
        self._intervals: list[int] = (
            np.geomspace(fastest, slowest, count).round().astype(int).tolist()
        )

    def cycles(self, device: Device) -> int | None:
        """The fewest cycles per frame at which the design fits, or None if it never does."""
        first = bisect_left(self._intervals, True, key=lambda cycles: self._fits(device, cycles))
        return self._intervals[first] if first < len(self._intervals) else None

    def is_tight(self, device: Device) -> bool:
        """Whether what the estimate leaves out could decide if the design fits at all."""
        return not self._fits(device, self._intervals[-1], _SAFE_FILL)

    def _fits(self, device: Device, cycles: int, fill: float = 1) -> bool:
        costs = [
            [
                cost
                for c in _candidates(space, cycles)
                for cost in self._cost(c.layer, c.folding, device)
            ]
            for space in self._spaces
        ]
        return fit_together(costs, device.usable * fill)

    def _cost(self, layer: Layer, f: Folding, device: Device) -> list[Resources]:
        if (key := (layer, f, device.family, bool(device.capacity.uram))) not in self._costs:
            self._costs[key] = style_costs(layer, f, device)
        return self._costs[key]


def _candidates(space: FoldingSpace, cycles: int) -> list[Candidate]:
    """The narrowest that are fast enough, and for a layer with weights, some that are wider.

    A narrow word wastes most of a RAM block, and nearly all of an UltraRAM, so the slowest design
    is not the smallest.
    """
    candidates = space.within(cycles)[:_NARROWEST]
    if space.layer.macs:
        for power in range(space.min_cycles.bit_length(), cycles.bit_length()):
            candidates += space.within(1 << power)[:1]
    return list(dict.fromkeys(candidates))
