"""The compiled solver and the slow one agree, and both are right by the textbook algorithm."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from finnlike.dataflow.steps import Steps
from finnlike.timing import solver
from finnlike.timing.events import Arc, CriticalCycle, EventGraph, Process
from finnlike.timing.slow_solver import SlowSolver


def random_graph(rng):
    """Processes in a row. Those upstream wait for later steps, so that not every cycle hangs."""
    processes, arcs = [Process(int(n)) for n in rng.integers(2, 12, rng.integers(2, 6))], []
    for _ in range(rng.integers(1, 9)):
        numbers, count = rng.choice(len(processes), 2, replace=False), rng.integers(1, 5)
        source, target = (processes[number] for number in numbers)
        first, then = (np.sort(rng.integers(p.steps, size=count)) for p in (source, target))
        if numbers[1] < numbers[0]:
            then += rng.integers(2 * target.steps)
        arcs.append(Arc(source, Steps.of(first), target, Steps.of(then), int(rng.integers(1, 5))))
    period = max(process.steps for process in processes) + int(rng.integers(6))
    return EventGraph.of(processes, arcs), period


def looped_graph(rng, largest=14):
    """Processes that pass rows of pixels of beats through buffers, each with gaps of its own."""
    rows, columns = (int(n) for n in rng.integers(1, [largest, 2 * largest]))

    def port(beats, pixel, row):
        spacing = int(rng.choice([0, 1, 1, 1, max(pixel // beats, 1)])) if beats <= pixel else 0
        start = int(rng.integers(pixel - (beats - 1) * spacing))
        return Steps(beats, start, spacing).repeat(columns, pixel).repeat(rows, row)

    processes, paces, arcs, pace = [], [], [], int(rng.choice([1, 3, 8, 16, 40, 130]))
    for _ in range(rng.integers(2, 6)):
        pixel = int(rng.choice([pace, pace, pace + 1, max(pace - 1, 1), max(pace // 3, 1), 2]))
        paces.append((pixel, columns * pixel + int(rng.choice([0, 0, 3, 50]))))
        processes.append(Process(rows * paces[-1][1] + int(rng.choice([0, 0, 9]))))
    links = [(n, n + 1) for n in range(len(processes) - 1)]
    links += [sorted(rng.choice(len(processes), 2, replace=False)) for _ in range(rng.integers(2))]
    for a, b in links:
        beats = int(rng.integers(1, min(paces[a][0], paces[b][0]) + 2))
        writes, reads = port(beats, *paces[a]), port(beats, *paces[b])
        depth = int(rng.integers(1, 5 * beats * rng.choice([1, 1, columns, rows * columns])))
        frames, beat = divmod(depth + beats * int(rng.random() < 0.8), len(writes))
        reuse = writes.repeat(2, processes[a].steps).between(beat, beat + len(writes))
        reuse = reuse.shifted(frames * processes[a].steps)
        arcs.append(Arc(processes[a], writes, processes[b], reads, int(rng.integers(1, 9))))
        arcs.append(Arc(processes[b], reads, processes[a], reuse, int(rng.integers(2))))
    # The least period that holds, or just below it: there, one cycle gone astray would show.
    graph, least = EventGraph.of(processes, arcs), max(process.steps for process in processes)
    shortest = least
    while outcome(answer := solver.solve(graph, least)) == "too slow":
        least = -(-answer.delay // answer.frames)
    return graph, int(rng.choice([solver.FIRST_FRAME, shortest, least - 1, least, least]))


def textbook_times(graph, period):
    """Bellman-Ford over a flat list of constraints; None if there is a positive cycle."""
    time = {(process, step): step for process in graph.processes for step in range(process.steps)}
    constraints = [((process, step - 1), (process, step), 1) for process, step in time if step]
    for arc in graph.arcs:
        for cause, effect in zip(arc.cause.tolist(), arc.effect.tolist(), strict=True):
            frames, step = divmod(effect, arc.target.steps)
            length = arc.cycles - frames * period
            constraints.append(((arc.source, cause), (arc.target, step), length))
    for _ in range(len(time) + 1):
        before = dict(time)
        for source, target, length in constraints:
            time[target] = max(time[target], time[source] + length)
        if time == before:
            return list(time.values())
    return None


def comparable(answer, graph):
    if isinstance(answer, CriticalCycle):
        return answer
    return [time for p in graph.processes for time in answer(p, np.arange(p.steps)).tolist()]


def outcome(answer):
    if isinstance(answer, CriticalCycle):
        return "too slow" if answer.frames else "deadlock"
    return "timing"


def test_both_solvers_give_the_least_times_or_the_same_critical_cycle():
    assert solver._compiled_solver(), "this test needs a C++ compiler"
    outcomes = Counter()
    for seed in range(250):
        graph, period = random_graph(np.random.default_rng(seed))
        answer = comparable(SlowSolver(graph, period).solve(), graph)
        assert comparable(solver.solve(graph, period), graph) == answer, seed
        outcomes[kind := outcome(answer)] += 1
        assert textbook_times(graph, period) == (answer if kind == "timing" else None), seed
        if kind == "too slow":
            assert answer.delay > answer.frames * period, seed
            assert textbook_times(graph, (answer.delay - 1) // answer.frames) is None, seed
        elif kind == "deadlock":
            assert textbook_times(graph, 10**6) is None, seed
    assert len(outcomes) == 3 and min(outcomes.values()) > 10, outcomes


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 2000), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_jumping_changes_no_time_and_no_cycle(seeds):
    outcomes = Counter()
    for seed in seeds:
        graph, period = looped_graph(np.random.default_rng(seed))
        answer = comparable(SlowSolver(graph, period).solve(), graph)
        assert comparable(solver.solve(graph, period), graph) == answer, seed
        outcomes[outcome(answer)] += 1
    assert min(outcomes["timing"], outcomes["too slow"]) > len(seeds) / 10, outcomes


def test_a_frame_too_long_to_step_through_is_solved():
    """A queue of two beats with a round trip of five cycles, for a million million beats."""
    beats = 10**12
    writer, reader, steps = Process(beats), Process(beats), Steps(beats)
    arcs = [Arc(writer, steps, reader, steps, 4), Arc(reader, steps, writer, steps.shifted(2), 1)]
    graph = EventGraph.of([writer, reader], arcs)
    assert solver.solve(graph, beats) == CriticalCycle(set(arcs), beats * 5 // 2, frames=1)
    times = solver.solve(graph, beats * 5 // 2)
    assert times(reader, np.array([0, 1, 2, beats - 1])).tolist() == [4, 5, 9, beats * 5 // 2]


@pytest.mark.parametrize("has_compiler", [True, False])
def test_the_slow_solver_is_announced_once_with_the_fix(has_compiler, monkeypatch, caplog):
    monkeypatch.setattr(solver, "_compiled_solver", cache(solver._compiled_solver.__wrapped__))
    if not has_compiler:
        monkeypatch.setenv("PATH", "")
        monkeypatch.delenv("CXX", raising=False)
    for seed in range(3):
        solver.solve(*random_graph(np.random.default_rng(seed)))
    assert len(caplog.messages) == (0 if has_compiler else 1)
    assert all("no C++ compiler" in text and "install g++" in text for text in caplog.messages)
