from finnlike.graph.types import IntType
from finnlike.layers.softmax import Exponential, LogSoftmax, table_size
from tests.layers.cases import cases, int_type, pick, sizes


@cases(LogSoftmax, 16)
def log_softmax(rng):
    shape = (*sizes(rng, 3), pick(rng, 1, 2, 5, 8, 16, 37))
    if pick(rng, False, False, True):
        return LogSoftmax(shape, IntType(pick(rng, 20, 27, 29, 35), pick(rng, False, True)))
    x_type, step = int_type(rng, 9), pick(rng, 0.003, 0.06, 0.25, 1.7, 50.0)
    floor = pick(rng, None, None, x_type.hi // 2)
    return LogSoftmax(shape, x_type, step, table_size(step, 2**x_type.bits - 1, shape[-1]), floor)


@cases(Exponential, 6)
def exponential(rng):
    return Exponential(sizes(rng, 3, 5), IntType(pick(rng, 20, 27, 30, 33)), pick(rng, 26, 40, 52))
