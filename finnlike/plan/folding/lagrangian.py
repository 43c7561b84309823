"""Solves an assignment problem within a capacity, by Lagrangian relaxation.

Variable elimination cannot obey a capacity, and the integer programme of a large design is slow.
So the capacity moves into the objective, as extra weight on each scarce resource. The assignments
that elimination finds as the weights change mark out a small core of variants, and the integer
programme is solved on that.
"""

from math import inf

import numpy as np

from finnlike.devices import Resources
from finnlike.graph.types import Array
from finnlike.plan.folding.assignment import Assignment, AssignmentProblem
from finnlike.plan.folding.elimination import TableTooLarge
from finnlike.plan.folding.programme import Constraint, solve_programme

#: A problem with no more variants than this goes to HiGHS whole.
_FEW_VARIANTS = 200
_MAX_ASSIGNMENTS = 40
#: What it costs to exceed a capacity by all of itself, in units of the cheapest assignment.
_OVERFLOW_PENALTY = 1e4


def cheapest_within(
    problem: AssignmentProblem, weights: Resources, capacity: Resources
) -> Assignment | None:
    """The best assignment found that fits `capacity`, if any is."""
    if sum(map(len, problem.costs)) <= _FEW_VARIANTS:
        return problem.by_integer_programme(weights, capacity)
    try:
        assignments = _generate_columns(problem, np.array(weights), np.array(capacity))
    except TableTooLarge:
        return problem.by_integer_programme(weights, capacity)
    if not assignments:
        return None
    core = _core(problem, assignments)
    in_core = problem.restricted(core).by_integer_programme(weights, capacity)
    return in_core and [int(kept[number]) for kept, number in zip(core, in_core, strict=True)]


def blend_fits(problem: AssignmentProblem, weights: Resources, capacity: Resources) -> bool:
    """Whether a blend of assignments fits. If so, a single one most likely does."""
    try:
        return bool(_generate_columns(problem, np.array(weights), np.array(capacity), True))
    except TableTooLarge:
        return problem.by_integer_programme(weights, capacity) is not None


def _generate_columns(
    problem: AssignmentProblem, weights: Array, capacity: Array, any_blend: bool = False
) -> list[Assignment]:
    """Dantzig-Wolfe column generation. It gives nothing if not even a blend of assignments fits.

    The master programme finds the cheapest convex blend of the assignments so far. Its last column
    is the overflow, which buys capacity at a high cost. The duals of its capacity constraints are
    the Lagrange multipliers, under which elimination finds the next assignment. When that is one
    that the master has already, the blend is optimal. `any_blend` stops at the first that fits.
    """
    assignments: list[Assignment] = []
    limited = np.flatnonzero(np.isfinite(capacity))
    scale = np.maximum(capacity[limited], 1)
    lagrangian_weights, fits = weights, False
    prices = np.zeros(len(limited))
    totals = np.empty((0, len(capacity)))  # [assignment, resource]
    while len(assignments) < _MAX_ASSIGNMENTS and not (any_blend and fits):
        assignment = problem.by_elimination(lagrangian_weights)
        if assignment is None or assignment in assignments:
            break
        assignments.append(assignment)
        totals = np.vstack([totals, problem.total(assignment)])
        unit, columns = totals[0] @ weights, np.arange(len(assignments) + 1)
        excess = (totals[:, limited] - capacity[limited]) / scale
        # This assignment is the cheapest at these prices, so none that fits costs less than this.
        least_cost = totals[-1] @ weights / unit + excess[-1] @ prices
        if least_cost > capacity @ weights / unit:
            return []
        capacities = [Constraint(columns, np.append(row, -1), low=-inf, high=0) for row in excess.T]
        convexity = Constraint(columns[:-1], np.ones(len(assignments)), low=1, high=1)
        objective = np.append(totals @ weights / unit, _OVERFLOW_PENALTY)
        master = solve_programme(objective, [*capacities, convexity])
        assert master, "the overflow column makes every blend feasible"
        overflow, prices = master.values[-1], np.abs(master.duals[: len(capacities)])
        fits, lagrangian_weights = overflow < 1e-9, weights.copy()
        lagrangian_weights[limited] += prices * unit / scale
    return assignments if fits else []


def _core(problem: AssignmentProblem, assignments: list[Assignment]) -> list[Array]:
    """For each layer: its variants in these assignments, and all others with the same streams."""
    layers = zip(problem.interfaces, np.transpose(assignments), strict=True)
    return [np.flatnonzero(np.isin(group, group[assigned])) for (group, _), assigned in layers]
