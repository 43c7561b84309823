"""Adds layers to the design that is being made."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod
from typing import cast

import numpy as np

from finnlike.dataflow.instance import Instance
from finnlike.dataflow.layer import Layer, Refusal
from finnlike.dataflow.order import Order, concatenate, numbered
from finnlike.frontend.numerics.staircase import QuantizedFunction, find_staircase
from finnlike.frontend.streamline.branches import Join, cheaper_branches, either, pending_on_all
from finnlike.frontend.streamline.expr import Scaled, unbroadcast
from finnlike.frontend.streamline.value import Channels, Value, inverse
from finnlike.graph.graph import Node
from finnlike.graph.types import MAX_BITS, Array, Shape, Tensor
from finnlike.layers.concat import Concat
from finnlike.layers.rearrange import padding, rearrangement
from finnlike.layers.requantize import Requantize
from finnlike.layers.thresholds import Thresholds

#: Multipliers up to this are cheap enough to take in preference to one common scale.
SMALL_FACTOR = 16
#: Whole numbers, perhaps in a float type, that broadcast against a tensor.
Whole = Array | int


class LayerBuilder:
    """`emit` adds any layer. The other methods add a common one, if the value needs it.

    Layers that nothing reads are pruned afterwards, so a rule may decline after it has added some.
    """

    def __init__(self, fresh_name: Callable[[str], str]) -> None:
        self._fresh_name = fresh_name
        self.layers: list[Instance] = []
        #: The source node that is being converted. New layers have it as their origin.
        self.node = Node("", [], [""])
        #: By the stream that each writes.
        self._joins: dict[str, Join] = {}
        self._rounded: set[str] = set()

    def emit(
        self, layer: Layer, inputs: Sequence[Value], lo: int, hi: int, index: Order | Array
    ) -> Value:
        """The layer's output, as plain integers from `lo` to `hi` in the order of `index`."""
        check_range(lo, hi)
        stream = self._fresh_name(f"{self.node.outputs[0]}_codes")
        reads = [value.stream for value in inputs]
        self.layers.append(Instance("", layer, reads, [stream], origin=self.node.name))
        if layer.rounds:
            self._rounded.add(stream)
        return Value(stream, layer.outputs[0], int(lo), int(hi), Order.of(index), Scaled.of())

    def is_rounded(self, x: Value) -> bool:
        """Whether the codes come from a layer that `rounds`, and have only been moved since."""
        return x.stream in self._rounded

    def gathered(self, x: Value, shape: Shape, sources: Order | Array) -> Value:
        """A stream of that shape, with the codes at `sources` of x's stream."""
        shape, sources = shape or (1,), Order.of(sources)
        if sources.size == x.tensor.size and sources.is_numbered:
            return replace(x, tensor=Tensor(shape, x.tensor.dtype), index=numbered(shape))
        layer = rearrangement(shape, x.tensor, sources)
        y = self.emit(layer, [x], x.lo, x.hi, numbered(shape))
        if self.is_rounded(x):
            self._rounded.add(y.stream)
        return y

    def padded(self, x: Value, margins: Sequence[tuple[int, int]], code: int) -> Value:
        """The plain codes of x, with so many of `code` before and after them on each axis."""
        axes, sides = x.stream_axes, list(zip(margins, x.shape, strict=True))
        shape = tuple(before + size + after for (before, after), size in sides)
        stream_shape = tuple(shape[axis] for axis in axes)
        index = numbered(stream_shape).transpose(inverse(axes))
        places = index[tuple(slice(before, before + size) for (before, _), size in sides)]
        x = self.in_order(x, axes)
        layer = padding(stream_shape, x.tensor, places.transpose(axes), code)
        return self.emit(layer, [x], x.lo, x.hi, index)

    def in_order(self, x: Value, axes: Sequence[int] | None = None) -> Value:
        """The same tensor, in a stream that holds just it, with its axes in this order."""
        axes = range(len(x.shape)) if axes is None else axes
        sources = x.index.transpose(axes)
        y = self.gathered(x, sources.shape, sources)
        return replace(y, index=numbered(sources.shape).transpose(inverse(axes)), expr=x.expr)

    def joined(self, parts: Sequence[Value], axis: int) -> Value:
        """The parts along that axis. Each keeps what is pending on it."""
        axes = max(parts, key=lambda x: x.shape[axis]).stream_axes
        while len(parts) > 1:  # in pairs, so that no stream passes through many layers
            pairs = zip(parts[::2], parts[1::2], strict=False)
            unpaired = parts[-1:] if len(parts) % 2 else []
            parts = [*(self._joined_pair(a, b, axis, axes) for a, b in pairs), *unpaired]
        return parts[0]

    def _joined_pair(self, a: Value, b: Value, axis: int, axes: list[int]) -> Value:
        """Unless the two share a stream, the new one has its axes in the order of `axes`."""
        lo, hi, expr = min(a.lo, b.lo), max(a.hi, b.hi), either(a, b, axis, self.node.name)
        if a.stream == b.stream:
            return replace(a, lo=lo, hi=hi, index=concatenate(a.index, b.index, axis), expr=expr)
        shape = tuple(a.shape[i] + b.shape[i] if i == axis else a.shape[i] for i in axes)
        pixels = shape[: axes.index(axis)]
        a_size, b_size = (x.index.size // prod(pixels) for x in (a, b))
        layer = Concat(pixels, a_size, b_size, a.tensor.dtype, b.tensor.dtype)
        a, b = (self.in_order(x, axes) for x in (a, b))
        y = self.emit(layer, [a, b], lo, hi, numbered(shape).transpose(inverse(axes)))
        self._joins[y.stream] = Join(a, b, a_size, b_size)
        return replace(y, expr=expr)

    def by_branch(
        self, x: Value, convert: Callable[[Value], Value], narrows: bool = False
    ) -> Value | None:
        """x with each of its branches converted, if what is pending differs by branch."""
        if (found := cheaper_branches(x, self._joins, narrows)) is None:
            return None
        branches, axis = found
        converted = [convert(branch) for branch in branches]
        pairs = zip(branches, converted, strict=True)
        if all(new.stream == old.stream for old, new in pairs):  # the codes are joined already
            return replace(x, expr=pending_on_all(converted, axis, self.node.name))
        return self.joined(converted, axis)

    def channels(self, x: Value, parameters: Iterable[Array]) -> Channels:
        """x, moved if need be to a stream in which every position has one set of parameters."""
        parameters = list(parameters)
        if channels := Channels.of(x, parameters):
            return channels
        # Dropping the positions that hold no element is cheaper than a full reordering.
        used, index = x.index.unique()
        if used.size < x.tensor.size:
            repeats = used.size < x.index.size
            shape = used.shape if repeats else tuple(x.shape[axis] for axis in x.stream_axes)
            x = replace(self.gathered(x, shape, used), index=index, expr=x.expr)
        channels = Channels.of(x, parameters)
        channels = channels or Channels.of(self.in_order(x, x.stream_axes), parameters)
        if channels is None:
            raise Refusal("its input is empty")
        return channels

    def rescaled(
        self, x: Value, factor: Whole, bias: Whole, floor: float = -np.inf, ceiling: float = np.inf
    ) -> Value:
        """The plain integers clamp(factor x code + bias), for whole factors and biases."""
        rough_ends = np.array([factor * float(code) + bias for code in (x.lo, x.hi)])
        check_range(rough_ends.min(), max(rough_ends.max(), np.abs(factor).max()))
        factor, bias = (unbroadcast(np.rint(part).astype(np.int64)) for part in (factor, bias))
        ends = [factor * code + bias for code in (x.lo, x.hi)]
        lo, hi = (int(min(max(int(end), floor), ceiling)) for end in (np.min(ends), np.max(ends)))
        if np.all(factor == 1) and not bias.any() and (lo, hi) == (x.lo, x.hi):
            return x.scaled(1, 0)

        def rescaled_branch(branch: Value) -> Value:
            line = cast(Scaled, branch.expr)
            return self.rescaled(branch, line.scale, line.offset, floor, ceiling)

        # The factors travel as a pending line, which holds only those that float64 does.
        fits_float64 = max(np.abs(factor).max(), np.abs(bias).max()) < 1 << 53
        if fits_float64 and (y := self.by_branch(x.scaled(factor, bias), rescaled_branch)):
            return y
        channels = self.channels(x, [factor, bias])
        x, factor, bias = channels.value, channels.take(factor), channels.take(bias)
        layer = Requantize(
            channels.shape, x.tensor.dtype, factor, bias, lo, hi, by_position=channels.by_position
        )
        return self.emit(layer, [x], lo, hi, x.index)

    def thresholded(self, channels: Channels, function: QuantizedFunction) -> Value:
        """The plain codes that `function` gives, from a Thresholds layer."""
        x, (thresholds, levels) = channels.value, find_staircase(function)
        shape = channels.shape if len(levels) > 1 else x.tensor.shape
        biases = function.biases if len(levels) > 1 else None
        layer = Thresholds(shape, x.tensor.dtype, x.hi, thresholds, levels, biases=biases)
        return self.emit(layer, [x], levels.min(), levels.max(), x.index)


def check_range(lo: float, hi: float) -> None:
    """Refuses integers that are too wide to compute with."""
    limit = 2.0 ** (MAX_BITS - 1)
    if not (-limit < lo and hi < limit):  # -lo would overflow at int64's least
        raise Refusal(
            f"its integers would need more than {MAX_BITS} bits; put a quantizer before it"
        )
