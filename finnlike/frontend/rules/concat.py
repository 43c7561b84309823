"""Concat joins the codes as they are. Each part keeps what is pending on it."""

from dataclasses import replace
from math import prod

import numpy as np

from finnlike.dataflow.order import concatenate, numbered
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.expr import Apply, Expr, Scaled, unbroadcast
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.graph.elementwise import Op
from finnlike.graph.graph import Node
from finnlike.layers.concat import Concat


@rule("Concat", layout=LayoutHint.KEEPS_AXES)
def concat(scope: Scope, node: Node) -> Value:
    parts = [scope.value(name) for name in node.inputs]
    axis = node.attrs["axis"] % len(parts[0].shape)
    axes = max(parts, key=lambda x: x.shape[axis]).stream_axes
    while len(parts) > 1:  # in pairs, so that no stream passes through many layers
        pairs = zip(parts[::2], parts[1::2], strict=False)
        unpaired = parts[-1:] if len(parts) % 2 else []
        parts = [_joined(scope.builder, a, b, axis, axes) for a, b in pairs] + unpaired
    return parts[0]


def _joined(builder: LayerBuilder, a: Value, b: Value, axis: int, axes: list[int]) -> Value:
    """a and b along `axis`. Unless they share a stream, the new one has its axes in that order."""
    lo, hi, expr = min(a.lo, b.lo), max(a.hi, b.hi), _either(builder.node, a, b, axis)
    if a.stream == b.stream:
        return replace(a, lo=lo, hi=hi, index=concatenate(a.index, b.index, axis), expr=expr)
    shape = tuple(a.shape[i] + b.shape[i] if i == axis else a.shape[i] for i in axes)
    pixels = shape[: axes.index(axis)]
    a_size, b_size = (x.index.size // prod(pixels) for x in (a, b))
    layer = Concat(pixels, a_size, b_size, a.tensor.dtype, b.tensor.dtype)
    inputs = [builder.in_order(x, axes) for x in (a, b)]
    y = builder.emit(layer, inputs, lo, hi, numbered(shape).transpose(inverse(axes)))
    return replace(y, expr=expr)


def _either(node: Node, a: Value, b: Value, axis: int) -> Expr:
    """a's expression where the result is from a, and b's elsewhere."""
    positions = np.arange(a.shape[axis] + b.shape[axis])
    from_a = (positions < a.shape[axis]).reshape(-1, *[1] * (len(a.shape) - 1 - axis))
    first, second = (
        x.picked({axis: np.clip(positions - start, 0, x.shape[axis] - 1)}).expr
        if x.varies_along([axis])
        else x.expr
        for x, start in ((a, 0), (b, a.shape[axis]))
    )
    if isinstance(first, Scaled) and isinstance(second, Scaled):
        pairs = zip(first.terms, second.terms, strict=True)
        return Scaled.of(*(np.where(from_a, *pair) for pair in pairs))
    return Apply(Op("Where"), (unbroadcast(from_a.astype(np.float32)), first, second), node.name)
