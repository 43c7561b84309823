"""Seeded ordinary networks, to fit delays to: a whole design has longer wires than any one layer.

None comes from the model corpus, so every design there is a fair test of the fit.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.networks.net import Net


class Classifier(NamedTuple):
    """Convolutions of 3x3 that each have a pool, and then dense layers, all at one bit width."""

    bits: int
    #: Channels, and for an image its height and width.
    shape: tuple[int, ...]
    convolutions: tuple[int, ...]
    dense: tuple[int, ...]
    #: For each frame.
    cycles: int

    def __str__(self):
        layers = "-".join(map(str, self.convolutions + self.dense))
        return f"{'CNN' if self.convolutions else 'MLP'} {layers} of {self.bits} bits"

    def save(self, path):
        net = Net()
        x = net.input((1, *self.shape), f"UINT{self.bits}")
        for channels in self.convolutions:
            sums = net.Conv(x, net.weights((channels, net[x].shape[1], 3, 3), self.bits))
            x = net.MaxPool(self._activation(net, sums), kernel_shape=[2, 2], strides=[2, 2])
        x = net.Flatten(x)
        for neurons in self.dense:
            sums = net.MatMul(x, net.weights((net[x].shape[1], neurons), self.bits))
            x = self._activation(net, sums)
        return net.save(path)

    def _activation(self, net, sums):
        spread, channels = float(net[sums].std()), net[sums].shape[1]
        bias = net.rng.normal(0, spread / 2, (channels, *[1] * (net[sums].ndim - 2)))
        step = np.float32(2 * spread / 2**self.bits)
        return net.quant(net.Relu(net.Add(sums, bias)), step, self.bits, signed=False)


CLASSIFIERS = (
    Classifier(2, (300,), (), (48, 48, 12), 500),
    Classifier(5, (40,), (), (56, 40, 8), 300),
    Classifier(3, (200,), (), (128, 96, 96, 16), 800),
    Classifier(8, (90,), (), (64, 24, 6), 700),
    Classifier(2, (2, 24, 24), (8, 24), (40, 10), 6_000),
    Classifier(4, (3, 20, 20), (10, 20), (80, 32, 10), 12_000),
    Classifier(8, (1, 26, 26), (5, 12), (48, 8), 20_000),
    Classifier(3, (3, 32, 32), (12, 24, 48), (64, 10), 5_000),
)
