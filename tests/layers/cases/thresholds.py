import numpy as np

from finnlike.graph.types import IntType
from finnlike.layers.thresholds import Thresholds
from tests.layers.cases import cases, int_type, pick, sizes


def staircase(rng, channels, lo, hi):
    steps = pick(rng, 1, 2, 3, 6, 7, 15)
    thresholds = np.sort(rng.integers(lo, hi + 2, (channels, steps)), axis=1)
    levels = np.tile(np.arange(steps + 1) - pick(rng, 0, steps // 2), (channels, 1))
    kind = pick(rng, "rising", "mixed", "table")
    if kind == "mixed":
        levels = np.where(rng.random((channels, 1)) < 0.5, levels, levels[:, ::-1])
    return thresholds, rng.integers(-5, 9, levels.shape) if kind == "table" else levels


def biased(rng):
    """One uneven staircase after a bias for each channel, in enough channels to pay."""
    x, channels = (
        IntType(int(rng.integers(6, 11)), pick(rng, False, True)),
        int(rng.integers(90, 140)),
    )
    steps = np.sort(rng.uniform(x.lo, x.hi, pick(rng, 7, 15, 20)))
    levels = pick(rng, np.arange(len(steps) + 1) - 3, rng.permutation(len(steps) + 1))
    biases = rng.normal(0, (x.hi - x.lo) / 8, channels)
    thresholds = np.ceil(steps - biases[:, None]).astype(int)
    table = thresholds, np.tile(levels, (channels, 1))
    return Thresholds((2, channels), x, x.hi, *table, biases=biases)


@cases(Thresholds, 20)
def thresholds(rng):
    if rng.random() < 0.2:
        return biased(rng)
    shape, x = sizes(rng, 2, 5, 7), int_type(rng, 10)
    return Thresholds(shape, x, x.hi, *staircase(rng, pick(rng, 1, shape[-1]), x.lo, x.hi))


def evenly_spaced(rng):
    """Evenly spaced thresholds, some of them out of reach, in enough channels to pay."""
    x = IntType(int(rng.integers(4, 15)), pick(rng, False, True))
    channels, steps = int(rng.integers(200, 300)), pick(rng, 6, 7, 14, 15, 15, 31)
    spread = (x.hi - x.lo) / steps * pick(rng, 0.02, 0.3, 3)
    first, gap = (
        rng.uniform(x.lo - spread, x.hi, (channels, 1)),
        rng.uniform(0, spread, (channels, 1)),
    )
    levels = np.tile(np.arange(steps + 1) - pick(rng, 0, steps // 2), (channels, 1))
    levels = np.where(rng.random((channels, 1)) < pick(rng, 0, 0.5), levels[:, ::-1], levels)
    thresholds = np.ceil(first + gap * np.arange(steps)).astype(int)
    return Thresholds((2, channels), x, x.hi, thresholds, levels)
