"""Einsum, rewritten as transposes, sums and matrix products once its shapes are fixed."""

from collections.abc import Collection, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from finnlike.frontend.read.expansion import Expansion
from finnlike.graph.graph import Node
from finnlike.graph.host import constant_tensors
from finnlike.graph.types import Shape

#: From this opset on, ReduceSum takes its axes as an input.
_AXES_AS_INPUT = 13


class _Operand(NamedTuple):
    """A tensor with a label for each axis that is longer than 1.

    Its other axes are ignored, which settles broadcasting: a label that is absent repeats.
    """

    name: str
    shape: Shape
    labels: list[str]

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.labels, (size for size in self.shape if size > 1), strict=True))


def lower_einsum(node: Node, make: Expansion) -> None:
    """Needs a valid node, with its result described. One that takes a diagonal stays as it is."""
    graph = make.graph
    tensors = [*node.inputs, *node.outputs]
    if not all(map(graph.is_static, tensors)) or graph.info[tensors[-1]].dtype.kind != "f":
        return
    shapes = [graph.shape(name) for name in tensors]
    terms = _terms(node.attrs["equation"], [len(shape) for shape in shapes])
    *operands, result = (
        _Operand(name, shape, [label for label, size in zip(term, shape, strict=True) if size > 1])
        for name, shape, term in zip(tensors, shapes, terms, strict=True)
    )
    if any(len(set(x.labels)) < len(x.labels) or 0 in x.shape for x in operands):
        return
    # A product of two sets of weights would lie on no grid, so activations are taken first.
    if len(operands) > 2:
        weights = constant_tensors(graph)
        operands.sort(key=lambda x: x.name in weights)
    y, *waiting = operands
    while waiting:
        factor = waiting.pop(0)
        needed_later = {label for x in (result, *waiting) for label in x.labels}
        y = _product(make, y, factor, needed_later)
    y = _summed(make, y, result.labels)
    make("Identity", _arranged(make, y, result.labels, result.shape))


def _terms(equation: str, ranks: Sequence[int]) -> list[list[str]]:
    """The labels of each operand's axes, and last the result's.

    An axis under an ellipsis is labelled with its distance from the ellipsis's end.
    """
    given, arrow, result = "".join(equation.split()).partition("->")
    if not arrow:
        result = "..." + "".join(sorted(x for x in given if x.isalpha() and given.count(x) == 1))
    terms = []
    for term, rank in zip([*given.split(","), result], ranks, strict=True):
        front, _, back = term.partition("...")
        unnamed = range(rank - len(front) - len(back), 0, -1)
        terms.append([*front, *map(str, unnamed), *back])
    return terms


def _product(make: Expansion, a: _Operand, b: _Operand, kept: Collection[str]) -> _Operand:
    """a times b, summed over all labels but those `kept`."""
    a, b = _summed(make, a, [*kept, *b.labels]), _summed(make, b, [*kept, *a.labels])
    sizes = a.sizes | b.sizes
    batch = [label for label in a.labels if label in b.labels and label in kept]
    inner = [label for label in a.labels if label not in kept]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    labels = [*batch, *rows, *columns]

    def merged(*groups: list[str]) -> Shape:
        """A shape with one axis for each group of labels."""
        return tuple(prod(sizes[label] for label in group) for group in groups)

    if inner:
        left = _arranged(make, a, [*batch, *rows, *inner], merged(batch, rows, inner))
        right = _arranged(make, b, [*batch, *inner, *columns], merged(batch, inner, columns))
    else:
        left = _arranged(make, a, [*batch, *rows], merged(batch, rows, []))
        right = _arranged(make, b, [*batch, *columns], merged(batch, [], columns))
    y = make("MatMul" if inner else "Mul", left, right, named=True)
    return _with_labels(make, y, labels, sizes)


def _summed(make: Expansion, x: _Operand, kept: Collection[str]) -> _Operand:
    """x, summed over all labels but those `kept`."""
    long_axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    axes = [axis for axis, label in zip(long_axes, x.labels, strict=True) if label not in kept]
    if not axes:
        return x
    if make.graph.opsets[""] >= _AXES_AS_INPUT:
        y = make("ReduceSum", x.name, make.constant(axes, np.int64))
    else:
        y = make("ReduceSum", x.name, axes=axes)
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    return _Operand(y, shape, [label for label in x.labels if label in kept])


def _arranged(make: Expansion, x: _Operand, order: list[str], shape: Shape) -> str:
    """x with its labels in this order, and then in this shape."""
    name = x.name
    if order != x.labels:
        name = _with_labels(make, name, x.labels, x.sizes).name
        name = make("Transpose", name, perm=[x.labels.index(label) for label in order])
    return make("Reshape", name, make.constant(shape, np.int64))


def _with_labels(make: Expansion, name: str, labels: list[str], sizes: dict[str, int]) -> _Operand:
    """The tensor with one axis for each label."""
    shape = tuple(sizes[label] for label in labels)
    return _Operand(make("Reshape", name, make.constant(shape, np.int64)), shape, labels)
