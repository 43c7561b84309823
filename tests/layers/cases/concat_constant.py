from finnlike.layers.concat_constant import ConcatConstant
from tests.layers.cases import cases, int_type, pick, sizes, values


@cases(ConcatConstant, 24)
def concat_constant(rng):
    pixels, unit = pick(rng, (), sizes(rng, 4, 5), sizes(rng, 2, 3, 5)), pick(rng, 1, 2, 3)
    size, count = (unit * n for n in sizes(rng, 4, 4))
    held = *(pick(rng, 1, n, n) for n in pixels), pick(rng, 1, count // unit, count)
    table = values(rng, int_type(rng), held)
    return ConcatConstant(pixels, size, int_type(rng), count, table, pick(rng, False, True))
