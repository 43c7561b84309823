"""The candidates of a loop: its body, folded and given FIFOs for each rate that is asked for.

A step cannot begin before the last has ended, so the layers on the loop take turns, and each must
be faster than the step. They are all held to one limit, the highest on a ladder at which the
steps follow quickly enough. A cycle of their latency is priced as the lanes that would save one.
The body's other layers only have to keep up.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress
from math import ceil, isfinite, log

from finnlike.dataflow.design import Design
from finnlike.dataflow.folding import Folding, Pins
from finnlike.dataflow.instance import Instance
from finnlike.dataflow.layer import Layer
from finnlike.dataflow.parameters import Placement
from finnlike.devices import Resources
from finnlike.errors import ConfigError
from finnlike.layers.recurrence import Recurrence, cycles_among
from finnlike.plan.estimate import interval
from finnlike.plan.fifos.loops import holds_period, size_loop
from finnlike.plan.folding.candidates import Candidate, FoldingSpace, Variant
from finnlike.plan.folding.evaluation import SizedEvaluator
from finnlike.plan.folding.search import FoldingSearch, Solution
from finnlike.plan.goal import Goal
from finnlike.plan.utilization import utilization
from finnlike.progress import Progress

#: The ratio between two limits on the ladder.
_RUNG = 2**0.25
#: The fastest design is sought with at most one MAC lane for this many of the capacity's LUTs.
_LUTS_PER_LANE = 2
#: About what a MAC lane takes, and the ratio between two prices of latency that are tried.
_LANE_LUTS, _PRICE_STEP = 20, 4
#: A period of this many times the slowest layer's cycles is taken to leave a loop idle.
_IDLE = 4


def search_for(
    design: Design, goal: Goal, pins: Mapping[str, Pins], work: Progress | None = None
) -> FoldingSearch:
    """The search for a design's folding, in which each loop has candidates of its own."""
    spaces = [space_for(instance, pins, goal) for instance in design.layers]
    return FoldingSearch(design, goal, pins, work, spaces)


def space_for(instance: Instance, pins: Mapping[str, Pins], goal: Goal) -> FoldingSpace:
    if isinstance(instance.layer, Recurrence):
        return LoopSpace(instance, instance.layer, pins, goal)
    return FoldingSpace(instance, pins.get(instance.name, {}), goal)


@dataclass(eq=False)
class _FoldedLoop(Candidate):
    """It has one variant, since the styles of the body's layers are part of the loop's latency."""

    recurrence: Recurrence

    @property
    def layer(self) -> Layer:
        return self.recurrence

    @cached_property
    def variants(self) -> list[Variant]:
        cost = self.recurrence.cost(self.folding, self.space.device)
        return [Variant(self, self.folding, cost, utilization(cost, self.space.weights))]


class LoopSpace(FoldingSpace):
    """`pins` has those of the body's layers, under their names in the whole design."""

    def __init__(
        self, instance: Instance, layer: Recurrence, pins: Mapping[str, Pins], goal: Goal
    ) -> None:
        super().__init__(instance, pins.get(instance.name, {}), goal)
        self._steps, self._goal, self._loop = layer.steps, goal, layer.opened()
        self._has_only_a_rate = isinstance(goal.cycles, int) and not goal.latency
        self._loop.remove_glue()
        self._in_turn = self._on_cycles()
        self._macs_in_turn = sum(i.layer.macs for i in compress(self._loop.layers, self._in_turn))
        self._search = self._body_search(pins)
        self._evaluator = SizedEvaluator(self._loop, goal, self._search)
        self._solve = cache(self._solution)
        self._holds, self._priced = cache(self._holds_period), cache(self._with_latency_priced)
        self._ladder = self._limits(layer.macs // layer.steps)
        #: The candidate that was last made on each rung.
        self._made: dict[int, Candidate] = {}
        self.candidates = []
        self._add(len(self._ladder) - 1, _IDLE * self._ladder[-1])
        # `min_cycles` is that of the fastest so far, so it must know of the goal's rate.
        self.within(int(goal.cycles or 1) if self._has_only_a_rate else 1)

    def _on_cycles(self) -> list[bool]:
        on_cycles = {i for cycle in cycles_among(self._loop.layers) for i in cycle}
        return [instance in on_cycles for instance in self._loop.layers]

    def _body_search(self, pins: Mapping[str, Pins]) -> FoldingSearch:
        """Its layers take their names in the whole design, so that messages have those."""
        for instance in self._loop.layers:
            instance.name = f"{self.name}_{instance.name}"
            if Placement.of(pins.get(instance.name, {}).get("ram_style")) is not Placement.ROM:
                raise ConfigError(
                    f"{instance.name} is part of a loop, whose parameters are all in the "
                    "bitstream. Give it the ram_style distributed or block."
                )
        cycles = self._goal.cycles
        each_step = max(cycles // self._steps, 1) if isinstance(cycles, int) else cycles
        goal = replace(self._goal, cycles=each_step, allow_uninitialized=False)
        return search_for(self._loop, goal, pins)

    def _limits(self, macs: int) -> list[int]:
        """The ladder, from the fewest cycles that the layers allow to the most that they take."""
        luts = self._goal.capacity.lut
        must_fit = isfinite(luts) and not self._has_only_a_rate
        fits = ceil(macs * _LUTS_PER_LANE / max(luts, 1)) if must_fit else 1
        most = self._search.max_cycles
        fewest = min(max(fits, *(space.min_cycles for space in self._search.spaces)), most)
        rungs = range(ceil(log(most / fewest, _RUNG)))
        return sorted({*(int(fewest * _RUNG**rung) for rung in rungs), most})

    def _with_latency_priced(self, price: float) -> FoldingSearch:
        """The search in which each cycle of a layer's latency, if it is on the loop, costs LUTs."""
        search = copy(self._search)
        spaces = zip(search.spaces, self._in_turn, strict=True)
        search.spaces = [_priced(x, price) if in_turn and price else x for x, in_turn in spaces]
        return search

    def _solution(self, limit: int, others: int = 0) -> Solution:
        """The least body with the layers on the loop within `limit`, and the rest within `others`.

        A limit that no folding meets, for its converters or its pins, is raised until one does.
        """
        worth = _LANE_LUTS * self._macs_in_turn / limit**2  # of the lanes that save a cycle
        search = self._priced(_PRICE_STEP ** round(log(worth, _PRICE_STEP)) if worth > 1 else 0)
        slowest = max(limit, others)
        per_layer = [limit if in_turn else slowest for in_turn in self._in_turn]
        fitting = search.solve(slowest, per_layer, self._goal.capacity)
        if solution := fitting or search.solve(slowest, per_layer):
            return solution
        if limit > _IDLE * search.max_cycles:
            raise search.conflict()
        return self._solve(ceil(limit * _RUNG), others)

    def _holds_period(self, solution: Solution, period: int) -> bool:
        self._evaluator.apply(solution)
        return holds_period(self._loop, period, self._goal.device)

    def _add(self, rung: int, period: int) -> None:
        """Makes the candidate of a rung, with what it can save at `period` cycles per step."""
        limit = self._ladder[rung]
        solution, relaxed = self._solve(limit), self._solve(limit, period)
        self._evaluator.apply(relaxed if self._holds(relaxed, period) else solution)
        size_loop(self._loop, period, self._goal.device)
        self._loop.name_layers()
        layer = Recurrence.of(self._loop, self._steps, is_sized=True)
        self._made[rung] = _FoldedLoop(self, Folding(), interval(layer, Folding()), layer)
        self.candidates.append(self._made[rung])
        self.candidates.sort(key=lambda candidate: -candidate.cycles)

    def within(self, cycles: float) -> list[Candidate]:
        """First makes a candidate for this rate, unless one that is as small is known."""
        if cycles < self.max_cycles:
            self._reach(int(cycles) // self._steps)
        return super().within(cycles)

    def _reach(self, period: int) -> None:
        def is_too_slow(limit: int) -> bool:
            return limit > period or not self._holds(self._solve(limit), period)

        rung = max(bisect_left(self._ladder, True, key=is_too_slow) - 1, 0)
        made = self._made.get(rung)
        is_reachable = not is_too_slow(self._ladder[rung])
        if made is None or (is_reachable and made.cycles > period * self._steps):
            self._add(rung, period)

    def with_uninitialized(self) -> FoldingSpace:
        return self


def _priced(space: FoldingSpace, price: float) -> FoldingSpace:
    """The space with `price` LUTs added to each cost, for each cycle of latency."""
    if isinstance(space, LoopSpace):
        return space

    def cost(f: Folding) -> Resources:
        latency = max(write.latency for write in space.layer.schedule(f).writes)
        return space.cost(f) + Resources(lut=price * latency)

    priced = copy(space)
    priced.cost = cache(cost)
    priced.candidates = [Candidate(priced, c.folding, c.cycles) for c in space.candidates]
    return priced
