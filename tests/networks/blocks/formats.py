"""Minifloat activations and weights, and weights with a scale for each block."""

import numpy as np

from tests.networks.blocks import block

#: Bits of the exponent and the mantissa.
FORMATS = [(2, 1), (2, 3), (3, 0), (3, 2), (4, 3), (4, 3), (1, 2)]
MODES = ["ROUND", "ROUND", "round", "FLOOR", "CEIL", "HALF_UP", "DOWN"]


def float_quant(net, x, scale, exponent, mantissa, bias=None, limit=None, **attrs):
    bias = 2 ** (exponent - 1) - 1 if bias is None else bias
    limit = limit or (2 - 2.0**-mantissa) * 2.0 ** (2**exponent - 1 - bias)
    attrs = {"has_inf": 0, "has_nan": 0, "has_subnormal": 1, "saturation": 1} | attrs
    return net.FloatQuant(x, *map(np.float32, (scale, exponent, mantissa, bias, limit)), **attrs)


def in_minifloat(net, x, channel_axis):
    exponent, mantissa = net.pick(*FORMATS)
    bias = 2 ** (exponent - 1) - net.pick(1, 1, 0, 3)
    limit = (2 - net.pick(1, 1, 2) * 2.0**-mantissa or 1) * 2.0 ** (2**exponent - 1 - bias)
    scale = (np.abs(net[x]).max() or 1) / limit * net.pick(1, 0.6)
    if net.chance(0.3):
        shape = [size if axis == channel_axis else 1 for axis, size in enumerate(net[x].shape)]
        scale = scale * net.rng.uniform(0.6, 1.5, shape)
    scale = 2 ** np.round(np.log2(scale)) if net.chance(0.4) else scale
    mode = net.pick(*MODES)
    return float_quant(net, x, scale, exponent, mantissa, bias, limit, rounding_mode=mode)


def product(net, x, weights_of, outputs):
    """A convolution, or a matrix on either side. `weights_of` takes a shape and the summed axis."""
    _, channels, *size = net[x].shape
    if size:
        kernel = [net.pick(1, 3) for _ in size]
        weights = weights_of((outputs, channels, *kernel), 1)
        return net.Conv(x, weights, pads=[k // 2 for k in kernel] * 2, kernel_shape=kernel)
    if net.chance(0.5):
        return net.MatMul(x, weights_of((channels, outputs), 0))
    return net.Gemm(x, weights_of((outputs, channels), 1), net.rng.normal(size=outputs), transB=1)


def as_matrix_input(net, x):
    return x if net[x].ndim <= 4 else net.Flatten(x, axis=0)


@block()
def minifloats(net, x):
    def weights(shape, summed):
        return in_minifloat(net, net.constant(net.rng.normal(size=shape)), 1 - summed)

    x = in_minifloat(net, as_matrix_input(net, x), 1)
    y = product(net, x, weights, net.pick(3, 24, min(net[x].shape[1], 24)))
    y = net.normalised(y) if net.chance(0.6) else y
    y = in_minifloat(net, net.pick(net.Relu, net.nonlinear, lambda y: y)(y), 1)
    if net[y].shape == net[x].shape and net.chance(0.7):
        y = in_minifloat(net, net.Add(x, y), 1)
    if net[y].ndim > 2 and net.chance(0.5):
        y = net.pool(y)
    return net.quantized(y)


def blockwise(net, shape, axis, size, dyadic=False, zero_points=False):
    """Four-bit weights: by DequantizeLinear from opset 21 on, else by Quant between two views."""
    blocks = -(-shape[axis] // size)
    by_block = (*shape[:axis], blocks, *shape[axis + 1 :])
    scale = net.rng.uniform(0.02, 0.2, by_block)
    scale = 2 ** np.round(np.log2(scale)) if dyadic else scale
    zero = net.rng.integers(-2, 3, by_block) * zero_points
    if net.opset >= 21:
        codes = net.rng.integers(-8, 8, shape).astype(np.int8)
        return net.DequantizeLinear(codes, scale, zero.astype(np.int8), axis=axis, block_size=size)
    floats = net.rng.normal(0, 0.4, (*by_block[: axis + 1], size, *shape[axis + 1 :]))
    scale, zero = (np.expand_dims(values, axis + 1) for values in (scale, zero))
    padded = (*shape[:axis], blocks * size, *shape[axis + 1 :])
    whole = net.Reshape(net.quant(floats, scale, 4, zero=zero), padded)
    return net.Slice(whole, [0], [shape[axis]], [axis])


@block()
def block_scales(net, x):
    def weights(shape, summed):
        return blockwise(net, shape, summed, net.pick(4, 8, 16), net.chance(0.3), net.chance(0.3))

    x = as_matrix_input(net, x)
    if net[x].ndim > 2:  # blocks need more channels than most networks here have
        channels, ones = net.pick(12, 16, 21), [1] * (net[x].ndim - 2)
        x = net.quantized(net.Conv(x, net.weights((channels, net[x].shape[1], *ones))))
    x = net.Flatten(x, axis=0) if net.chance(0.3) else x
    return net.quantized(net.nonlinear(product(net, x, weights, net.pick(3, 8))))
