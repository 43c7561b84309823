"""RotaryEmbedding as the plain operators that exporters write for it."""

import numpy as np

from finnlike.frontend.read.expansion import Expansion
from finnlike.graph.graph import Node
from finnlike.graph.types import Array


def lower_rotary_embedding(node: Node, make: Expansion) -> None:
    """x times the cosines, plus each element's partner times the sines. Angles must be constant."""
    (x, *tables), graph = make.operands(3, 4), make.graph
    is_fixed = make.are_constant(*tables) and graph.is_static(x)
    if node.domain or not is_fixed or graph.info[x].dtype != np.float32:
        return
    cos, sin = (graph.constants[name] for name in tables[:2])
    if tables[2]:
        cos, sin = (table[graph.constants[tables[2]]] for table in (cos, sin))
    shape = graph.shape(x)
    has_heads = len(shape) == 4
    heads = (
        x
        if has_heads
        else make("Reshape", x, _sizes(make, *shape[:2], node.attrs["num_heads"], -1))
    )
    width = shape[-1] if has_heads else shape[-1] // node.attrs["num_heads"]

    pairs = np.arange(node.attrs.get("rotary_embedding_dim") or width)
    real, imaginary = (
        pairs.reshape(-1, 2).T if node.attrs.get("interleaved") else pairs.reshape(2, -1)
    )
    partners = np.arange(width)
    partners[real], partners[imaginary] = imaginary, real

    def gains(of_real: Array, of_imaginary: Array, of_others: float) -> Array:
        table = np.full((*cos.shape[:2], width), of_others)
        table[..., real], table[..., imaginary] = of_real, of_imaginary
        return np.expand_dims(table, 1 if has_heads else 2)

    swapped = make("Gather", heads, _sizes(make, *partners), axis=3)
    terms = make("Mul", heads, gains(cos, cos, 1.0)), make("Mul", swapped, gains(-sin, sin, 0.0))
    y = make("Add", *terms, named=True)
    if not has_heads:
        make("Reshape", y, _sizes(make, *shape))


def _sizes(make: Expansion, *numbers: int) -> str:
    return make.constant(numbers, np.int64)
