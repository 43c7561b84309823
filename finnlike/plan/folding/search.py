"""The folding of a whole design that has the least utilization at a given rate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from finnlike.dataflow.design import Design
from finnlike.dataflow.folding import Folding, Pins
from finnlike.dataflow.layer import Layer
from finnlike.devices import REFERENCE_DEVICE, Resources
from finnlike.errors import ConfigError
from finnlike.plan.converters import convertible
from finnlike.plan.folding.assignment import Assignment, AssignmentProblem
from finnlike.plan.folding.candidates import FoldingSpace, Variants, set_clock
from finnlike.plan.folding.edge_costs import DesignStreams
from finnlike.plan.folding.lagrangian import blend_excess, blend_fits, cheapest_within
from finnlike.plan.folding.pruning import NARROW, USUAL, WIDE, Breadth, shortlists
from finnlike.plan.goal import UNLIMITED, Goal
from finnlike.plan.utilization import resource_weights, utilization
from finnlike.progress import Progress

#: Utilizations within this fraction of each other are too close for the estimates to rank.
NEAR_TIE = 0.025
#: The penalties on a MAC lane, in LUTs, with which a near tie is sought.
_LANE_PENALTIES = (2, 1, 0.5)


class Solution(NamedTuple):
    """A folding for each layer. Its figures count the layers and converters, but no FIFOs."""

    foldings: tuple[Folding, ...]
    cycles: int
    resources: Resources
    utilization: float
    #: The layers that they are foldings of. A loop's differs from one solution to another.
    layers: tuple[Layer, ...] = ()


class _Choice(NamedTuple):
    variants: Variants
    problem: AssignmentProblem
    #: The least assignment, whatever its size.
    cheapest: Assignment


class FoldingSearch:
    """Keeps what it learns of layers and converters from one rate to the next."""

    def __init__(
        self,
        design: Design,
        goal: Goal,
        pins: Mapping[str, Pins],
        work: Progress | None = None,
        spaces: Sequence[FoldingSpace] = (),
    ) -> None:
        #: Counts the searches.
        self._work = work or Progress(0)
        device = goal.device or REFERENCE_DEVICE
        self.weights = resource_weights(device.capacity)
        self.spaces = spaces or [FoldingSpace(i, pins.get(i.name, {}), goal) for i in design.layers]
        set_clock(self.spaces, goal)
        #: Those of the slowest candidate of any layer.
        self.max_cycles = max(space.max_cycles for space in self.spaces)
        self.has_joins = any(len(instance.inputs) > 1 for instance in design.layers)
        self._streams = DesignStreams(design, device.traits)

    def solve(
        self,
        cycles: float,
        per_layer: Sequence[float] = (),
        capacity: Resources = UNLIMITED,
        weights: Resources | None = None,
    ) -> Solution | None:
        """The least design within `cycles` per frame and `capacity`, if there is one.

        `per_layer` holds each layer to a limit of its own as well. `weights` replaces the usual.

        Solving a schedule is dear, so the choice is made on lower bounds, and only what is chosen
        is confirmed. Whatever proves too slow is out of the next round, so the rounds end.
        """
        limits = [min(cycles, limit) for limit in per_layer] or [cycles] * len(self.spaces)
        weights = weights or self.weights
        while choice := self._choice(cycles, limits, USUAL, weights):
            variants, problem, assignment = choice
            if problem.total(assignment).fits_in(capacity):
                assignment = self._with_fewer_lanes(choice, weights, capacity)
            elif (within := cheapest_within(problem, weights, capacity)) is None:
                break
            else:
                assignment = within
            chosen = [layer[number] for layer, number in zip(variants, assignment, strict=True)]
            confirmed = [variant.candidate.confirm() for variant in chosen]
            slowest = max(*confirmed, self._streams.confirm(chosen))
            if slowest <= cycles and np.less_equal(confirmed, limits).all():
                foldings, total = tuple(v.folding for v in chosen), problem.total(assignment)
                layers = tuple(variant.candidate.layer for variant in chosen)
                return Solution(foldings, slowest, total, utilization(total, self.weights), layers)
        return None

    def roughly_fits(self, cycles: float, capacity: Resources) -> bool:
        """A quick guess at whether `solve` would find a design, from few candidates."""
        choice = self._choice(cycles, [cycles] * len(self.spaces), NARROW, self.weights)
        return choice is not None and blend_fits(choice.problem, self.weights, capacity)

    def excess(
        self, cycles: float, weights: Resources, limits: Resources, device: Resources, price: float
    ) -> float:
        """The fraction of `device` by which it pays to pass `limits`, at `price` for all of it."""
        choice = self._choice(cycles, [cycles] * len(self.spaces), USUAL, weights)
        assert choice, "a design at this rate is known"
        return blend_excess(choice.problem, weights, limits, device, price)

    def with_uninitialized(self) -> FoldingSearch:
        wider = copy(self)
        wider.spaces = [space.with_uninitialized() for space in self.spaces]
        return wider

    def _choice(
        self, cycles: float, limits: Sequence[float], breadth: Breadth, weights: Resources
    ) -> _Choice | None:
        """The problem among the shortlists, which are widened if no design can be made of them."""
        if not all(fast_enough := list(map(FoldingSpace.within, self.spaces, limits))):
            return None
        for width in (width for width in (NARROW, USUAL, WIDE) if width >= breadth):
            candidates = shortlists(fast_enough, self._streams.inner, width, self._work)
            variants = [[v for c in layer for v in c.variants] for layer in candidates]
            problem = self._streams.problem(variants, cycles)
            if (assignment := problem.cheapest(weights)) is not None:
                return _Choice(variants, problem, assignment)
        return None

    def _with_fewer_lanes(
        self, choice: _Choice, weights: Resources, capacity: Resources
    ) -> Assignment:
        """Breaks a near tie with the cheapest assignment in favour of fewer MAC lanes.

        Idle lanes take wires and power that no estimate counts. So the problem is solved with a
        penalty on each lane, and the heaviest penalty whose answer is a near tie wins.
        """
        variants, problem, least = choice
        lanes = [
            np.outer([v.candidate.layer.mac_lanes(v.folding) for v in layer], Resources(lut=1))
            for layer in variants
        ]
        near_tie = utilization(problem.total(least), weights) * (1 + NEAR_TIE)
        for penalty in _LANE_PENALTIES:
            costs = [cost + penalty * n for cost, n in zip(problem.costs, lanes, strict=True)]
            assignment = replace(problem, costs=costs).cheapest(weights) or least
            total = problem.total(assignment)
            if utilization(total, weights) <= near_tie and total.fits_in(capacity):
                return assignment
        return least

    def conflict(self) -> ConfigError:
        """Why the pins leave no solution at any rate."""
        for edge, ends in self._streams.terminals.items():
            formats = [set(end.by_stream(self.spaces[end.layer].candidates)) for end in ends]
            can_convert = all(any(map(convertible, at_end)) for at_end in formats)
            can_agree = len(ends) == 2 and set.intersection(*formats)
            if not (can_convert or can_agree):
                return ConfigError(
                    f"The pinned foldings disagree on stream {edge}, which carries several groups "
                    "side by side and cannot be converted. Pin one end only, or give both the "
                    "same groups and kernel positions per beat."
                )
        return ConfigError("The pinned foldings cannot all be met together. Pin fewer layers.")
