from finnlike.graph.types import IntType
from finnlike.layers.matrix_product import MatrixProduct
from tests.layers.cases import cases, int_type, pick, sizes


def any_range(rng, dtype):
    """The whole of the type, or all but its least value."""
    return dtype.lo + pick(rng, 0, dtype.bits > 1), dtype.hi


@cases(MatrixProduct, 30)
def matrix_product(rng):
    types = [pick(rng, int_type(rng), int_type(rng), IntType(2, True)) for _ in "ab"]
    ranges = [any_range(rng, dtype) for dtype in types]
    shape = pick(rng, sizes(rng, 2, 5, 3, 2, 7, 7), sizes(rng, 1, 4, 4, 1, 2, 2))
    return MatrixProduct(
        *shape, *types, *ranges, pick(rng, False, True), pick(rng, False, True, True)
    )
