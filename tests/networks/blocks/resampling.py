"""Linear Resize, and windows in three dimensions."""

import numpy as np

from tests.networks.blocks import block

COORDINATES = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
SCALES = [2.0, 2.0, 1.0, 0.5, 3.0, 1.5, 0.7, 1.3]


def with_rank(net, x, rank):
    """A part of x with a few hundred elements at most, as a tensor of that rank."""
    flat = net.Flatten(x, axis=0)
    shape = [1, net.between(1, 4), *(net.between(2, 6) for _ in range(rank - 2))]
    copies = -(-np.prod(shape) // net[flat].size)
    flat = net.Tile(flat, [1, int(copies)]) if copies > 1 else flat
    return net.Reshape(net.Slice(flat, [0], [int(np.prod(shape))], [1]), shape)


@block(share=0.08, opset=10)
def linear_resize(net, x):
    if net[x].ndim < 3 or net[x].size > 400:
        x = with_rank(net, x, net.pick(3, 4, 4))
    sizes, attrs = net[x].shape[2:], {"mode": "linear"}
    target = [[1.0, 1.0, *(max(net.pick(*SCALES), 1 / size + 0.01) for size in sizes)]]
    if net.opset >= 11:
        modes = [*COORDINATES, "half_pixel_symmetric"] if net.opset >= 19 else COORDINATES
        attrs["coordinate_transformation_mode"] = net.pick(*modes)
        given = [*net[x].shape[:2], *(net.between(1, 2 * size) for size in sizes)]
        target = net.pick(target, ["", given])
    y = net.Resize(x, "", *target, **attrs)
    return net.pick(net.quantized, net.quantized, net.matrix)(y)


@block(share=0.08, opset=10)
def volume(net, x):
    x = with_rank(net, x, 5)
    x = net.pick(net.matrix, net.matrix, net.transposed_conv, net.pool)(net.quantized(x))
    return net.pick(net.pool, net.pool, net.matrix, net.reduce)(x)
