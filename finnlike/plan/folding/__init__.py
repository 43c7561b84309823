"""Folds a design to a goal, and says where the goal is out of reach.

docs/folding.md gives the method, and which part of a goal gives way to which. From the top down:
`planner` picks a rate, `evaluation` adds the FIFOs, and `search` finds the least design at
one rate. It takes each layer's `candidates`, `pruning` shortens the lists, `edge_costs` makes an
`assignment` problem of them, and `elimination` or `lagrangian` solves that.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import inf

from finnlike.dataflow.design import Design
from finnlike.dataflow.folding import Pins
from finnlike.errors import ConfigError, suggestion
from finnlike.plan.estimate import slowest
from finnlike.plan.folding.diagnostics import diagnose_goal, record_diagnostics
from finnlike.plan.folding.planner import Planner
from finnlike.plan.goal import Goal, Plan


def fold(design: Design, goal: Goal, pins: Mapping[str, Pins] | None = None) -> Plan:
    """Folds every layer and inserts the converters, in place of any earlier folding and glue."""
    design.remove_glue()
    if not design.layers:
        return Plan(0, "")
    pins, names = pins or {}, [instance.name for instance in design.layers]
    for name in pins:
        if name not in names:
            raise ConfigError(f"There is no layer '{name}' to pin.{suggestion(name, names)}")
    planner = Planner(design, goal, pins)
    if goal.device and goal.capacity.uram and planner.capacity_binds:
        # A bitstream cannot fill UltraRAM. The driver must, so weights go there as a last resort.
        design.remove_glue()
        with_uram = Planner(design, replace(goal, allow_uninitialized=True), pins)
        planner = min(planner, with_uram, key=lambda p: p.fitting.cycles if p.fitting else inf)
    solution = planner.choose()
    diagnostics = diagnose_goal(planner, solution)
    planner.evaluator.apply(solution)
    design.name_layers()
    record_diagnostics(design, goal, diagnostics, planner.fitting)
    return Plan(solution.cycles, slowest(design).name, tuple(diagnostics.values()))
