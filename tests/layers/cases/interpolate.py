from finnlike.graph.types import IntType
from finnlike.layers.interpolate import Interpolate
from tests.layers.cases import cases, int_type, pick, sizes


@cases(Interpolate, 24)
def interpolate(rng):
    shape, axis, x = sizes(rng, 2, 6, 6, 3), pick(rng, 1, 2), int_type(rng)
    denominator = pick(rng, 1, 2, 4, 4, 7, 20)
    start, step = (int(rng.integers(n, 2 * denominator + 1)) for n in (1 - denominator, 0))
    y = IntType.holding(x.lo * denominator, x.hi * denominator)
    return Interpolate(shape, x, y, axis, *sizes(rng, 9), start, step, denominator)
