from dataclasses import replace
from math import prod

import numpy as np

from finnlike.graph.types import IntType
from finnlike.layers.parts.rounding import RULES
from finnlike.layers.requantize import Requantize
from tests.layers.cases import cases, int_type, pick, sizes, values


@cases(Requantize, 30)
def requantize(rng):
    shape, x, y = sizes(rng, 2, 5, 7), int_type(rng, 12), int_type(rng)
    channels, shift = pick(rng, 1, shape[-1]), pick(rng, 0, 1, 2, 9)
    factor, bias = values(rng, int_type(rng, shift + 2), channels), rng.integers(-99, 99, channels)
    ties = pick(rng, *RULES) if shift else "up"
    guard_bits = pick(rng, 0, max(shift - 2, 0))
    dropped_bits = pick(rng, 0, 0, 0, 40)
    if dropped_bits:  # the products pass 64 bits
        x, factor = IntType(x.bits + 30, x.signed), values(rng, IntType(34, True), channels)
        shift, bias = shift + 24 + x.bits - 30 - y.bits, bias << 24
    lo, hi = pick(rng, (y.lo, y.hi), sorted(values(rng, y, 2).tolist()))
    bias = bias << pick(rng, 0, 3)
    rounding = {"ties": ties, "guard_bits": guard_bits, "dropped_bits": dropped_bits}
    layer = Requantize(shape, x, factor, bias, lo, hi, shift, **rounding)
    return by_position(rng, layer) if rng.random() < 0.3 else layer


def by_position(rng, layer):
    """Each of the two tables repeats along any of the tokens, the heads and a head's elements."""
    axes = (*sizes(rng, 5, 3), pick(rng, 2, 4, 6))

    def table(terms):
        varying = [pick(rng, 1, size, size) for size in axes]
        return np.broadcast_to(values(rng, IntType.of(terms), varying), axes).ravel()

    terms = {"factor": table(layer.factor), "bias": table(layer.bias)}
    return replace(layer, shape=(layer.shape[0], prod(axes)), by_position=True, **terms)
