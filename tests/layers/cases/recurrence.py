import numpy as np

from finnlike.dataflow.design import Design
from finnlike.dataflow.instance import Instance
from finnlike.graph.graph import Graph
from finnlike.graph.types import IntType
from finnlike.layers.combine import Combine
from finnlike.layers.fork import Fork
from finnlike.layers.matrix_vector import MatrixVector
from finnlike.layers.recurrence import Recurrence
from finnlike.layers.requantize import Requantize
from finnlike.layers.state import State
from finnlike.plan.fifos.loops import size_loop
from tests.layers.cases import cases, pick, sizes, values


@cases(Recurrence, 6)
def recurrence(rng):
    """h = requantized(W h + h + x), at random foldings. The sum is a second output."""
    (units,), steps = sizes(rng, 6), pick(rng, 1, 1, 2, 5)
    shape, code, wide = (units,), IntType(4, True), IntType(12, True)
    weights, initial = values(rng, IntType(3, True), (1, units, units)), values(rng, code, shape)
    matrix = MatrixVector((), code, (code.lo, code.hi), weights)
    requantizer = Requantize(shape, wide, np.array([1]), np.array([0]), code.lo, code.hi, 2)
    wiring = [
        (Fork(shape, code, 2), "h", "h0 h1"),
        (matrix, "h0", "product"),
        (Combine(shape, matrix.outputs[0].dtype, code, wide), "product h1", "memory"),
        (Combine(shape, wide, code, wide), "memory x", "sum"),
        (Fork(shape, wide, 2), "sum", "sum0 y1"),
        (requantizer, "sum0", "next"),
        (Fork(shape, code, 2), "next", "y0 kept"),
        (State(shape, code, code, initial, period=0 if steps == 1 else steps), "kept", "h"),
    ]
    loop = Design(Graph(inputs=["x"], outputs=["y0", "y1"]))
    for layer, reads, writes in wiring:
        loop.layers.append(Instance("", layer, reads.split(), writes.split()))
        loop.layers[-1].folding = pick(rng, *layer.all_foldings({}))
    loop.name_layers()
    size_loop(loop, 0, None)
    return Recurrence.of(loop, steps, is_sized=True)
