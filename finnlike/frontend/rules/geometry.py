"""The window of a convolution or pool, always in two dimensions: a sequence is one row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import numbered
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.value import Value, channels_last, inverse
from finnlike.graph.graph import Graph, Node
from finnlike.graph.types import Shape
from finnlike.layers.window import Window


@dataclass(frozen=True)
class Geometry:
    """Each field is (rows, columns)."""

    size: Shape
    out_size: Shape
    kernel: Shape
    stride: Shape = (1, 1)
    dilation: Shape = (1, 1)
    #: Padding above and to the left. What is needed on the far sides follows from the sizes.
    before: Shape = (0, 0)

    @classmethod
    def of(cls, node: Node, graph: Graph, kernel: Shape) -> Geometry:
        size, out_size = (graph.shape(name)[2:] for name in (node.inputs[0], node.outputs[0]))
        rank = len(size)
        if rank not in (1, 2):
            raise Refusal(f"it slides in {rank} dimensions, and hardware windows have 1 or 2")
        stride, dilation = node.attrs.get("strides", ()), node.attrs.get("dilations", ())
        geometry = cls(*(in_2d(part, 1) for part in (size, out_size, kernel, stride, dilation)))
        mode, before = node.attrs.get("auto_pad", "NOTSET"), node.attrs.get("pads", ())[:rank]
        if mode.startswith("SAME") and node.op_type != "ConvTranspose":
            odd_one_first = 1 if mode == "SAME_LOWER" else 0
            before = [(max(total, 0) + odd_one_first) // 2 for total in geometry._total_padding]
        return geometry if mode == "VALID" else replace(geometry, before=in_2d(before, 0))

    @property
    def extent(self) -> Shape:
        """What one window spans, with the holes that dilation leaves."""
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True))

    @property
    def _total_padding(self) -> Shape:
        axes = zip(self.size, self.out_size, self.stride, self.extent, strict=True)
        return tuple((out - 1) * stride + extent - size for size, out, stride, extent in axes)

    @property
    def pads(self) -> Shape:
        """Top, left, bottom and right."""
        axes = zip(self._total_padding, self.before, strict=True)
        return (*self.before, *(max(total - before, 0) for total, before in axes))

    @property
    def tiles(self) -> bool:
        """Whether the windows lie edge to edge over the image, with no holes and no padding."""
        axes = zip(self.size, self.out_size, self.kernel, self.stride, strict=True)
        adjoin = all(out == size // k and (out == 1 or s == k) for size, out, k, s in axes)
        return adjoin and self.extent == self.kernel and not any(self.pads)

    def windows(self, builder: LayerBuilder, x: Value, groups: int, pad_code: int) -> Value:
        """The plain codes of an `image`, as [image, row, column, group, (ky, kx, channel)]."""
        x, (images, _, _, channels) = x.scaled(1, 0), x.shape
        shape = (images, *self.out_size, groups, prod(self.kernel) * channels // groups)
        if not any(self.pads) and self.kernel == (1, 1):  # a window is a pixel
            picked = x.index[:, :: self.stride[0], :: self.stride[1]]
            return builder.in_order(replace(x, index=picked.reshape(shape)))
        x = builder.in_order(x)
        if not any(self.pads) and self.kernel == self.size and groups == 1:  # it is the image
            return x.reshaped(shape)
        layer = Window(
            x.shape,
            x.tensor.dtype,
            self.kernel,
            self.stride,
            self.dilation,
            self.pads,
            pad_code,
            groups,
        )
        return builder.emit(layer, [x], x.lo, x.hi, numbered(layer.outputs[0].shape))


def in_2d(values: Sequence[int], default: int) -> Shape:
    """(rows, columns), from an attribute for two axes, for the columns alone, or for none."""
    return (default, default, *values)[-2:]


def image(x: Value) -> Value:
    """[image, row, column, channel], from ONNX's layout with one or two spatial axes."""
    x = x.transposed(channels_last(len(x.shape)))
    return x if len(x.shape) == 4 else x.reshaped((x.shape[0], 1, *x.shape[1:]))


def from_image(y: Value, rank: int) -> Value:
    """The inverse of `image`."""
    y = y if rank == 4 else y.reshaped((y.shape[0], *y.shape[2:]))
    return y.transposed(inverse(channels_last(rank)))
