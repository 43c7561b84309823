"""Nested repeats against the plain arrays that they stand for."""

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from finnlike.dataflow.steps import Steps
from finnlike.graph.types import IntType
from finnlike.layers.converter import Converter
from finnlike.layers.window import Window


def random_steps(rng, depth):
    """A sequence from 0 on, and its numbers, each worked out on its own."""
    if depth == 0:
        count, stride = int(rng.integers(1, 12)), int(rng.integers(4))
        return Steps(count, 0, stride), [n * stride for n in range(count)]
    parts, numbers = [], []
    for _ in range(rng.integers(1, 3)):
        part, values = random_steps(rng, int(rng.integers(depth)))
        start = (numbers[-1] if numbers else 0) + int(rng.integers(3))
        parts.append(part.shifted(start))
        numbers += [start + value for value in values]
    times, stride = int(rng.integers(1, 9)), numbers[-1] - numbers[0] + int(rng.integers(4))
    repeated = [number + n * stride for n in range(times) for number in numbers]
    return Steps.joined(parts).repeat(times, stride), repeated


def test_every_operation_gives_what_it_does_on_an_array():
    for seed in range(120):
        rng = np.random.default_rng(seed)
        (steps, numbers), (others, needles) = random_steps(rng, 2), random_steps(rng, 2)
        assert steps.tolist() == Steps.of(np.array(numbers)).tolist() == numbers
        assert (len(steps), steps.first, steps.last) == (len(numbers), numbers[0], numbers[-1])
        begin, end = sorted(rng.integers(len(numbers) + 1, size=2).tolist())
        assert steps.between(begin, end).tolist() == numbers[begin:end]
        entries = rng.integers(len(numbers), size=5)
        taken = [numbers[entry] for entry in entries]
        assert [steps.at(entry) for entry in entries] == steps.take(entries).tolist() == taken
        assert steps.ranks(others).tolist() == np.searchsorted(numbers, needles).tolist(), seed


def test_it_stands_in_for_an_array():
    steps = Steps(3, start=1, stride=2)
    assert (steps + 1).tolist() == [2, 4, 6] and steps[1:].tolist() == [3, 5] and steps.max() == 5
    assert np.array_equal(steps, [1, 3, 5]) and (steps[-1], list(steps)) == (5, [1, 3, 5])


def rows_of(schedule):
    lists = [steps for wait in schedule.waits for steps in (wait.first, wait.then)]
    lists += [steps for write in schedule.writes for steps in (write.steps, write.reuse)]
    return sum(len(steps.table) for steps in lists)


@pytest.mark.parametrize(
    "layer_of",
    [
        lambda h, w: Window((1, h, w, 6), IntType(8), (3, 3), (2, 2), pads=(1, 1, 1, 1)),
        lambda h, w: Converter((h, w, 7), IntType(8), 3, 7, 4, w * 7),
        lambda h, w: Converter((h, w, 7), IntType(8), 5, h * w * 7, 2, 7),
    ],
)
def test_a_schedule_does_not_grow_with_the_frame(layer_of):
    small, large = (layer_of(*size).schedule(Folding()) for size in ((61, 61), (6001, 6001)))
    assert rows_of(large) == rows_of(small) < 100
