"""Finds the earliest periodic timing of an event graph, or a critical cycle that rules one out.

The least times that meet the constraints are longest paths, which Bellman-Ford finds. Each pass
runs one frame, and takes the times of earlier frames from the pass before, so a few suffice.

- A pass that raises no step that a later frame waits for shows that every constraint holds.
- A step that waits for itself within one frame is a deadlock.
- A cycle among the predecessors, the constraints that last raised each step, has positive length:
  it takes more than a period per frame.

Each answer is a proof. solver.cpp does the work, and jumps over the beats, pixels and rows that
repeat. Where there is no compiler, slow_solver.py takes every step.
"""

import ctypes
import logging
import weakref
from collections.abc import Mapping
from ctypes import c_int64, c_void_p
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from finnlike.graph.types import Array
from finnlike.timing.events import CriticalCycle, EventGraph, Process, Times
from finnlike.timing.slow_solver import SlowSolver
from finnlike.tools.cache import cached
from finnlike.tools.catalog import CXX
from finnlike.tools.programs import run_tool

log = logging.getLogger("finnlike")

#: In place of a period: asks for the times of a frame that has no other before it.
FIRST_FRAME = 0


def solve(graph: EventGraph, period: int) -> Times | CriticalCycle:
    """The least times that repeat with `period`, unless there are none."""
    if library := _compiled_solver():
        return _call(library, graph, period)
    return SlowSolver(graph, period).solve()


@cache
def _compiled_solver() -> ctypes.CDLL | None:
    """solver.cpp as a library. With no compiler it is None, and the user is told once."""
    if (compiler := CXX.find()) is None:
        log.warning(
            "There is no C++ compiler, so schedules are solved in Python: with the same results, "
            f"but far slower, above all for large frames. Install one: {CXX.install}"
        )
        return None
    source = Path(__file__).with_suffix(".cpp")
    options = "-O2", "-std=c++17", "-shared", "-fPIC", "-fvisibility-inlines-hidden"
    command = [compiler, *options, "-o", "solver.so", str(source)]

    def build(folder: Path) -> None:
        run_tool(command, folder)

    texts = [path.read_text() for path in sorted(source.parent.glob("*.?pp"))]
    library = ctypes.CDLL(str(cached("solver", [compiler, *texts], build) / "solver.so"))
    library.solve.argtypes = c_void_p, c_int64, c_void_p, c_int64, c_int64, c_void_p, c_void_p
    library.solve.restype = c_void_p
    library.read_times.argtypes = c_void_p, c_int64, c_void_p, c_int64
    library.release.argtypes = (c_void_p,)
    return library


class _CompiledTimes:
    """The times that solver.cpp has found, and holds for as long as this lives."""

    def __init__(self, library: ctypes.CDLL, handle: int, numbers: Mapping[Process, int]) -> None:
        self._library, self._handle, self._numbers = library, handle, numbers
        weakref.finalize(self, library.release, handle)

    def __call__(self, process: Process, steps: Array) -> Array:
        times = np.array(steps, np.int64)
        self._library.read_times(self._handle, self._numbers[process], times.ctypes, len(times))
        return times


def _call(library: ctypes.CDLL, graph: EventGraph, period: int) -> Times | CriticalCycle:
    """Passes the arcs as a table of solver.cpp's struct ArcRow."""
    numbers = {process: number for number, process in enumerate(graph.processes)}
    steps = np.array([process.steps for process in graph.processes], np.int64)
    rows = [(numbers[a.source], numbers[a.target], *row) for a in graph.arcs for row in a.rows]
    table, is_critical = np.array(rows, np.int64), np.zeros(len(rows), bool)
    length = np.zeros(2, np.int64)
    results = is_critical.ctypes, length.ctypes
    handle = library.solve(steps.ctypes, len(steps), table.ctypes, len(rows), period, *results)
    if not handle:
        raise MemoryError
    times = _CompiledTimes(library, handle, numbers)
    if not is_critical.any():
        return times
    arc_of_row = (arc for arc in graph.arcs for _ in arc.rows)
    return CriticalCycle(set(compress(arc_of_row, is_critical.tolist())), *length.tolist())
