import numpy as np

from finnlike.layers.modulo import Modulo
from tests.layers.cases import cases, int_type, pick, sizes


@cases(Modulo, 24)
def modulo(rng):
    shape = sizes(rng, 2, 4, 6)
    moduli = pick(rng, [pick(rng, 1, 2, 16)], [pick(rng, 3, 10, 255)], sizes(rng, *[20] * shape[2]))
    return Modulo(shape, int_type(rng, 12), np.array(moduli), pick(rng, False, True))
