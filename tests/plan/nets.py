"""Designs built straight from layers, so that planning is tested apart from the frontend."""

from math import prod

import numpy as np

from finnlike.dataflow.design import Design
from finnlike.dataflow.instance import Instance
from finnlike.graph.graph import Graph
from finnlike.graph.types import IntType, Tensor
from finnlike.layers.combine import Combine
from finnlike.layers.fork import Fork
from finnlike.layers.matrix_vector import MatrixVector
from finnlike.layers.pool import Pool
from finnlike.layers.thresholds import Thresholds
from finnlike.layers.window import Window


class Net:
    """Each method adds layers behind a stream, and returns the name of the stream they give."""

    def __init__(self, bits=2, weight_bits=2):
        self.bits, self.weight_bits = bits, weight_bits
        self.rng = np.random.default_rng(0)
        self.layers, self.tensors = [], {}

    def input(self, *shape, bits=None):
        name = f"t{len(self.tensors)}"
        self.tensors[name] = Tensor(shape, IntType(bits or self.bits))
        return name

    def add(self, layer, *inputs):
        outputs = [f"t{len(self.tensors) + i}" for i in range(len(layer.outputs))]
        self.tensors.update(zip(outputs, layer.outputs, strict=True))
        self.layers.append(Instance("", layer, list(inputs), outputs))
        return outputs[0] if len(outputs) == 1 else outputs

    def _describe(self, x):
        return self.tensors[x].shape, self.tensors[x].dtype

    def _steps(self, channels, spread):
        count = 2**self.bits
        thresholds = np.sort(self.rng.integers(-spread, spread + 1, (channels, count - 1)))
        return thresholds, np.tile(np.arange(count), (channels, 1))

    def _matrix(self, x, pixels, groups, results, taps=1):
        tensor, top = self.tensors[x], 2 ** (self.weight_bits - 1) - 1
        shape = groups, tensor.size // prod(pixels) // groups, results
        weights = (
            self.rng.integers(-top, top + 1, shape) if top else self.rng.choice([-1, 1], shape)
        )
        span, xnor = (0, tensor.dtype.hi), not top and tensor.dtype.bits == 1
        steps = self._steps(groups * results, tensor.dtype.hi)
        return self.add(MatrixVector(pixels, tensor.dtype, span, weights, xnor, taps, *steps), x)

    def dense(self, x, results):
        return self._matrix(x, (), 1, results)

    def conv(self, x, channels, kernel=3, stride=1, pad=0, groups=1):
        if (kernel, stride) == (1, 1):
            return self._matrix(x, self.tensors[x].shape[:3], 1, channels)
        window = Window(
            *self._describe(x), (kernel,) * 2, (stride,) * 2, pads=(pad,) * 4, groups=groups
        )
        pixels = window.outputs[0].shape[:3]
        return self._matrix(self.add(window, x), pixels, groups, channels // groups, kernel**2)

    def pool(self, x, kernel=2):
        shape, dtype = self._describe(x)
        return self.add(Pool(shape, dtype, dtype, True, (kernel, kernel)), x)

    def fork(self, x, ways=2):
        return self.add(Fork(*self._describe(x), ways), x)

    def sum(self, a, b):
        (shape, a_type), (_, b_type) = self._describe(a), self._describe(b)
        y_type = IntType.holding(0, a_type.hi + b_type.hi)
        return self.add(Combine(shape, a_type, b_type, y_type), a, b)

    def quantize(self, x):
        shape, dtype = self._describe(x)
        thresholds, levels = self._steps(shape[-1], dtype.hi)
        return self.add(Thresholds(shape, dtype, dtype.hi, np.sort(abs(thresholds)), levels), x)

    def residual(self, x):
        channels = self.tensors[x].shape[-1]
        long, bypass = self.fork(x)
        long = self.conv(self.conv(long, channels, pad=1), channels, pad=1)
        return self.quantize(self.sum(long, bypass))

    def design(self):
        design = Design(Graph(inputs=[], outputs=[]))
        design.layers = self.layers
        design.name_layers()
        return design


def mlp(*sizes):
    net = Net()
    x = net.input(sizes[0])
    for size in sizes[1:]:
        x = net.dense(x, size)
    return net.design()


def small_cnn():
    net = Net()
    x = net.pool(net.conv(net.input(1, 12, 12, 3), 6, pad=1))
    x = net.conv(net.conv(x, 6, pad=1, groups=6), 10, kernel=1)
    net.dense(net.dense(net.pool(x), 12), 5)
    return net.design()


def resnet(blocks=1, size=8, channels=4):
    net = Net()
    x = net.input(1, size, size, channels)
    for _ in range(blocks):
        x = net.residual(x)
    net.dense(net.pool(x, size), 3)
    return net.design()


def long_bypass(size, channels=4):
    """Two residual blocks, and a stream that passes by both."""
    net = Net()
    x, bypass = net.fork(net.input(1, size, size, channels))
    net.sum(net.residual(net.residual(x)), bypass)
    return net.design()
