"""Folds a design to a goal, and says where the goal is out of reach.

docs/folding.md gives the method, and which part of a goal gives way to which. From the top down:
`planner` and `fastest` pick a rate, `balance` evens out the resources, `evaluation` adds the FIFOs,
and `search` finds the least design at one rate. It takes each layer's `candidates`, `pruning`
shortens the lists, `edge_costs` makes an `assignment` problem of them, and `elimination` or
`lagrangian` solves that. A loop's candidates come from `loops`, which searches within its body.
"""

from collections.abc import Mapping

from finnlike import progress
from finnlike.dataflow.design import Design
from finnlike.dataflow.folding import Pins
from finnlike.errors import ConfigError, suggestion
from finnlike.layers.recurrence import with_bodies
from finnlike.plan.estimate import slowest
from finnlike.plan.folding.diagnostics import diagnose_goal, record_diagnostics
from finnlike.plan.folding.loops import search_for
from finnlike.plan.folding.planner import planner_for
from finnlike.plan.goal import Goal, Plan

#: About how many searches the fastest design takes, for the progress line.
_SEARCHES_FOR_MAX = 8


def fold(design: Design, goal: Goal, pins: Mapping[str, Pins] | None = None) -> Plan:
    """Folds every layer and inserts the converters, in place of any earlier folding and glue."""
    design.remove_glue()
    if not design.layers:
        return Plan(0, "")
    pins, names = pins or {}, [instance.name for instance in with_bodies(design.layers)]
    for name in pins:
        if name not in names:
            raise ConfigError(f"There is no layer '{name}' to pin.{suggestion(name, names)}")
    searches = _SEARCHES_FOR_MAX if goal.cycles == "max" else 1
    with progress.track("Folding", total=searches) as work:
        planner = planner_for(design, goal, search_for(design, goal, pins, work))
        solution = planner.choose()
        diagnostics = diagnose_goal(planner, solution)
    planner.evaluator.apply(solution)
    design.name_layers()
    record_diagnostics(design, goal, diagnostics, planner.fitting)
    return Plan(solution.cycles, slowest(design).name, tuple(diagnostics.values()))
