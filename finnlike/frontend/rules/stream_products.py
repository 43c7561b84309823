"""The matrix product of two streams: which of them is buffered, and in what order each is taken."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise, product, takewhile
from math import prod
from operator import mul
from typing import NamedTuple

import numpy as np

from finnlike.dataflow.order import Order, numbered
from finnlike.frontend.rules.arithmetic import multiply_streams
from finnlike.frontend.rules.pooling import reduced
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.normal_forms import to_common_scale, to_zero_offset
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.graph.types import Array
from finnlike.layers.matrix_product import MatrixProduct
from finnlike.layers.rearrange import Reorder, rearrangement

Axes = list[int]


def product_of_streams(builder: LayerBuilder, left: Value, right: Value) -> Value:
    """The sums [..., row, column], for `left` as [..., row, k] and `right` as [..., column, k].

    Where no element is used twice there is nothing to buffer, and the terms are simply summed.
    """
    left = left.reshaped((*left.shape[:-1], 1, left.shape[-1]))
    right = right.reshaped((*right.shape[:-2], 1, *right.shape[-2:]))
    left, right, scale = _plain_codes(builder, left, right)
    terms = np.broadcast_shapes(left.shape, right.shape)
    left, right = left.broadcast(terms), right.broadcast(terms)
    if all(x.index.unbroadcast().shape == terms for x in (left, right)):
        products = multiply_streams(builder, left.scaled(scale, 0), right)
        return reduced(builder, products, {len(terms) - 1}, "sum").reshaped(terms[:-1])

    axes = (*_simple_axes(left.index, right.index), terms[-1])
    left, right = left.reshaped(axes), right.reshaped(axes)
    options = [*_options(left, right, False), *_options(right, left, True)]
    best = min(options, key=lambda option: option.cost)
    layer, result_shape = best.layer, [axes[axis] for axis in best.result_axes]
    pairs = zip(best.operands, layer.inputs, strict=True)
    operands = [builder.gathered(x, tensor.shape, x.index) for x, tensor in pairs]
    index = numbered(result_shape).transpose(inverse(best.result_axes))
    y = builder.emit(layer, operands, *layer.sum_range, index.reshape((*terms[:-1], 1)))
    return y.scaled(scale, 0).reshaped(terms[:-1])


def _plain_codes(builder: LayerBuilder, a: Value, b: Value) -> tuple[Value, Value, Array]:
    """Codes whose products can be summed along the last axis, and the scale of each sum.

    A scale that varies within a sum becomes whole factors. If it can, one operand takes those of
    both, so that the other stays narrow.
    """
    (a, a_line), (b, b_line) = to_zero_offset(builder, a), to_zero_offset(builder, b)
    rank = max(len(a.shape), len(b.shape))
    a, b = (x.broadcast((1,) * (rank - len(x.shape)) + x.shape) for x in (a, b))
    if b.varies_along([rank - 1]) and np.broadcast_shapes(a.shape, b_line.scale.shape) == a.shape:
        a, b = a.scaled(a_line.scale * b_line.scale, 0), b.scaled(1, 0)
    a, b = (to_common_scale(builder, x) if x.varies_along([rank - 1]) else x for x in (a, b))
    (a, a_line), (b, b_line) = to_zero_offset(builder, a), to_zero_offset(builder, b)
    return a.scaled(1, 0), b.scaled(1, 0), a_line.scale * b_line.scale


def _simple_axes(a: Order, b: Order) -> Iterator[int]:
    """The axes but the last, split where either order starts another loop.

    The heads of grouped-query attention thus become two axes, and the keys repeat along one.
    """
    for axis, size in enumerate(a.shape[:-1]):
        loops = (x.along([axis]).loops for x in (a, b))
        cuts = {cut for nest in loops for cut in accumulate((x.count for x in nest), mul)}
        nested = list(pairwise(sorted({1, size, *cuts})))
        if all(inner % outer == 0 for outer, inner in nested):
            yield from (inner // outer for outer, inner in nested)
        else:
            yield size


class _Option(NamedTuple):
    """A layer for the product, and the operands with their axes in the order that it takes them."""

    layer: MatrixProduct
    operands: tuple[Value, Value]
    #: The axes of the result, slowest in its stream first.
    result_axes: Axes
    #: Whether the left operand is the buffered one.
    is_swapped: bool

    @property
    def cost(self) -> tuple[int, bool, int, int]:
        """What counts most comes first. Among equals, the operand with more features wins.

        A Reorder that transposes moves one element a cycle, which limits the rate. The reader of a
        transposed result is likely to need one too.
        """
        layer, (_, b) = self.layer, self.layer.inputs
        moves = (rearrangement(x.shape, x.tensor, x.index) for x in self.operands)
        reordered = sum(move.block for move in moves if isinstance(move, Reorder))
        is_transposed = self.is_swapped and layer.results > 1
        return reordered, is_transposed, b.size // layer.batch, -b.shape[-1]


class _Roles(NamedTuple):
    """The axes of the terms but k, by which operand differs along each, and slowest first."""

    #: Both differ, and both streams have these outermost.
    batch: Axes
    #: Only `a` differs, along `rows` outside the groups and along `repeats` inside them.
    rows: Axes
    groups: Axes
    repeats: Axes
    #: Only `b` differs.
    columns: Axes

    @classmethod
    def of(cls, a: Value, b: Value) -> _Roles:
        k, a_axes, b_axes = len(a.shape) - 1, _varying_axes(a), _varying_axes(b)
        pairs = zip(a_axes, b_axes, strict=False)
        batch = [axis for axis, _ in takewhile(lambda pair: pair[0] == pair[1] != k, pairs)]
        inner = [axis for axis in a_axes if axis not in (*batch, k)]
        rows = list(takewhile(lambda axis: axis not in b_axes, inner))
        groups = [axis for axis in inner if axis in b_axes]
        columns = [axis for axis in b_axes if axis not in (*a_axes, k)]
        placed = (*batch, *rows, *groups, *columns, k)
        repeats = [axis for axis in a.stream_axes if axis not in placed]
        return cls(batch, rows, groups, repeats, columns)


def _options(a: Value, b: Value, is_swapped: bool) -> Iterator[_Option]:
    """The ways to stream `a` and buffer `b`. Both have the shape of the terms, with k last."""
    k = len(a.shape) - 1
    by_arrival = a.index.along([k]).argsort()
    a, b = a.picked({k: by_arrival}), b.picked({k: by_arrival})
    roles = _Roles.of(a, b)
    batch, rows, groups, repeats, columns = (prod(a.shape[i] for i in axes) for axes in roles)
    types, ranges = (a.tensor.dtype, b.tensor.dtype), ((a.lo, a.hi), (b.lo, b.hi))
    layer = MatrixProduct(batch, rows, groups, repeats, a.shape[k], columns, *types, *ranges)
    vectors = [*roles.batch, *roles.rows, *roles.groups, *roles.repeats]
    for transposed, interleaved in product((True, False), repeat=2):
        tokens, features = (roles.columns, [k]) if transposed else ([k], roles.columns)
        middle = [*tokens, *roles.groups] if interleaved else [*roles.groups, *tokens]
        operands = _along(a, [*vectors, k]), _along(b, [*roles.batch, *middle, *features])
        ordered = replace(layer, transposed=transposed, interleaved=interleaved)
        yield _Option(ordered, operands, [*vectors, *roles.columns], is_swapped)


def _varying_axes(x: Value) -> Axes:
    """Those along which the codes differ, slowest in the stream first."""
    sizes = x.index.unbroadcast().shape
    return [axis for axis in x.stream_axes if sizes[axis] > 1]


def _along(x: Value, axes: Axes) -> Value:
    """The plain codes with these axes first, in this order, and no other."""
    others = [axis for axis in range(len(x.shape)) if axis not in axes]
    return replace(x, index=x.index.along(axes).transpose([*axes, *others]))
