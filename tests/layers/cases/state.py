import numpy as np

from finnlike.graph.types import IntType
from finnlike.layers.state import State
from tests.layers.cases import cases, int_type, pick, sizes, values


@cases(State, 16)
def state(rng):
    """With no tick it would offer a frame too many. The cases of Recurrence have that form."""
    shape, x_type = sizes(rng, 3, 7), int_type(rng)
    y_type = pick(rng, x_type, IntType(x_type.bits + 2, True))
    initial = np.asarray(values(rng, y_type, pick(rng, (), shape[-1:], shape)))
    return State(shape, x_type, y_type, initial, pick(rng, 0, 0, 1, 2, 3), int_type(rng))
