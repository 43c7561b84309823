from operator import add

from finnlike.graph.types import IntType
from finnlike.layers.combine import Combine
from tests.layers.cases import cases, int_type, pick, sizes


@cases(Combine, 30)
def combine(rng):
    a, b, shape = int_type(rng), int_type(rng), sizes(rng, 2, 5, 7)
    corners = [(x, y) for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    kind = pick(rng, "product", "", "", "max", "min")
    if kind == "product":
        ends = [x * y for x, y in corners]
        return Combine(shape, a, b, IntType.holding(min(ends), max(ends)), multiply=True)
    f, g, bias = pick(rng, 1, 3, 1000), pick(rng, 1, -1, 6), pick(rng, 0, -5, 9)
    shift = 0 if kind else pick(rng, 0, 3, 20, 26)
    if shift:
        f, g, bias = rng.integers(-2 << shift, 2 << shift, 3).tolist()
    join = {"": add, "max": max, "min": min}[kind]
    ends = [join(f * x, g * y + bias) >> shift for x, y in corners]
    return Combine(
        shape, a, b, IntType.holding(min(ends), max(ends)), False, f, g, bias, kind, shift
    )
