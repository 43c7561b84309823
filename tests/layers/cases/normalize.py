from finnlike.graph.types import IntType
from finnlike.layers.normalize import Normalize
from tests.layers.cases import cases, int_type, pick, sizes


@cases(Normalize, 18)
def normalize(rng):
    shape = (*sizes(rng, 3), pick(rng, 1, 2, 3, 5, 8, 13, 45))
    x_type = pick(rng, int_type(rng), int_type(rng), IntType(pick(rng, 20, 43), True))
    epsilon = pick(rng, 0.0, 1e-3, 0.7, 1e6)
    return Normalize(shape, x_type, pick(rng, False, True), epsilon, pick(rng, 12, 28, 40))
