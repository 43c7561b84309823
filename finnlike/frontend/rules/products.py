"""MatMul and Gemm, over any leading axes."""

from functools import partial

import numpy as np

from finnlike.dataflow.order import numbered
from finnlike.frontend.census import MATRICES
from finnlike.frontend.rules.matrix import matrix_operands, multiplied, with_bias
from finnlike.frontend.rules.stream_products import product_of_streams
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.frontend.streamline.weights import Weights
from finnlike.frontend.writable import Writable, is_given, weights_of
from finnlike.graph.graph import Node, reachable
from finnlike.graph.types import Array

_LEFT, _RIGHT = 0, 1


@rule("MatMul", "Gemm")
def matrix_product(scope: Scope, node: Node) -> Value:
    """The weights are an operand that is constant, or else one that the host gives, if any is."""
    sides = [side for side in (_LEFT, _RIGHT) if node.inputs[side] in scope.source.constants]
    given = [side for side in (_RIGHT, _LEFT) if is_given(scope, node.inputs[side])]
    sides += given if given and not _is_attention(scope, node) else []
    y = _with_weights(scope, node, sides[0]) if sides else _of_streams(scope, node)
    y = y.reshaped(scope.source.shape(node.outputs[0]))
    bias = scope.constant(node, 2, "bias")
    bias = None if bias is None else node.attrs.get("beta", 1.0) * bias.astype(np.float64)
    return with_bias(scope, y, bias, gain=node.attrs.get("alpha", 1.0))


def _is_attention(scope: Scope, node: Node) -> bool:
    """Whether a Softmax joins it to another such product. Keys and values are data, not weights."""

    def neighbours(other: Node, forward: bool) -> list[Node]:
        if other is not node and other.op_type in MATRICES:
            return []
        if forward:
            return [reader for name in other.outputs for reader in scope.readers[name]]
        computed = (name for name in other.reads if name not in scope.source.constants)
        return [scope.producers[name] for name in computed if name in scope.producers]

    for forward in (True, False):
        near = [x for x in reachable([node], partial(neighbours, forward=forward)) if x is not node]
        products = (x for x in near if x.op_type == "MatMul")
        has_partner = any(scope.source.constants.keys().isdisjoint(x.inputs) for x in products)
        if has_partner and any(x.op_type == "Softmax" for x in near):
            return True
    return False


def _with_weights(scope: Scope, node: Node, side: int) -> Value:
    """With the weights on the left, it is the transposed product. A batch of them makes groups."""

    def arranged(w: Array) -> Array:
        w = w.swapaxes(-1, -2) if w.ndim > 1 and _sums_last_axis(node, side) else w
        w = w[:, None] if w.ndim == 1 else w
        return w.reshape(-1, 1, *w.shape[-2:])

    weights, writable = weights_of(scope, node.inputs[side], arranged)
    x = _vectors(scope, node, 1 - side)
    batch = scope.source.shape(node.inputs[side])[:-2]
    x = x.broadcast((*np.broadcast_shapes(batch, x.shape[:-2]), *x.shape[-2:]))
    last = len(x.shape) - 1
    # The axes along which the weights differ go next to the last, and merge with it.
    grouped = [axis for axis, size in enumerate(batch, last - 1 - len(batch)) if size > 1]
    axes = [*(axis for axis in range(last) if axis not in grouped), *grouped, last]
    x = x.transposed(axes)
    y = _vectors_times(scope, x.reshaped((*x.shape[: last - len(grouped)], -1)), weights, writable)
    y = y.reshaped((*x.shape[:-1], -1)).transposed(inverse(axes))
    return y if side == _RIGHT else _swap_last_axes(y)


def _vectors_times(scope: Scope, x: Value, weights: Weights, writable: Writable | None) -> Value:
    """The vectors are taken as they come, and the weights follow the order within one."""
    operands = matrix_operands(scope, x, weights, writable, padded=False)
    x, (groups, _, size, _) = operands.x, weights.codes.shape
    vectors = x.index.reshape((-1, groups, size))
    rows, columns = (vectors.along([axis]).argsort() for axis in (0, 2))
    pixels = [x.shape[axis] for axis in x.stream_axes if axis != len(x.shape) - 1]
    stream = scope.builder.gathered(
        x, (*pixels, groups, size), vectors.picked({0: rows, 2: columns})
    )
    y = multiplied(scope, stream, operands, lambda w: w[:, 0, np.asarray(columns)])
    results = numbered((rows.size, y.shape[-1])).take(rows.argsort(), axis=0)
    return y.taken(results.reshape((*x.shape[:-1], -1)))


def _of_streams(scope: Scope, node: Node) -> Value:
    return product_of_streams(
        scope.builder, _vectors(scope, node, _LEFT), _vectors(scope, node, _RIGHT)
    )


def _vectors(scope: Scope, node: Node, side: int) -> Value:
    """An operand as [..., vector, the axis that is summed over]."""
    x = scope.value(node.inputs[side])
    if len(x.shape) == 1:
        return x.reshaped((1, -1))
    return x if _sums_last_axis(node, side) else _swap_last_axes(x)


def _sums_last_axis(node: Node, side: int) -> bool:
    """Whether the product sums over the last axis of that operand, not the one before."""
    return not node.attrs.get("transA") if side == _LEFT else bool(node.attrs.get("transB"))


def _swap_last_axes(x: Value) -> Value:
    rank = len(x.shape)
    return x.transposed([*range(rank - 2), rank - 1, rank - 2])
