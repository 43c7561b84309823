"""Convolutions and pools in three dimensions."""

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from finnlike.timing.partition import standalone_interval
from tests.networks.net import Net, built


def test_a_convolution_stores_two_planes_and_a_few_rows_at_its_full_rate():
    net = Net()
    net.Conv(net.input((1, 2, 8, 20, 20), "UINT4"), net.weights((3, 2, 3, 3, 3)), pads=[1] * 6)
    result = built(net)
    assert result.kinds == ["Window", "Window", "MatrixVector"]
    planes, rows = (instance.layer for instance in result.design.layers[:2])
    plane = 20 * 20 * 2 * 4
    assert 2 * plane < planes.buffer_bits(Folding()) < 2.01 * plane
    assert rows.buffer_bits(Folding()) <= 4 * 3 * plane / 20
    assert standalone_interval(planes.schedule(Folding())) == planes.outputs[0].size


@pytest.mark.parametrize(
    ("kernel", "attrs"),
    [
        ((3, 1, 1), {"pads": [2, 0, 0, 0, 0, 0], "group": 2}),
        ((1, 3, 2), {"strides": [2, 1, 2]}),
        ((2, 3, 2), {"dilations": [3, 1, 2], "group": 4}),
        ((3, 2, 3), {"strides": [2, 2, 3], "auto_pad": "SAME_LOWER"}),
    ],
)
def test_convolutions(kernel, attrs):
    net = Net()
    x = net.quant(net.input((2, 4, 5, 4, 6)), 0.25, zero=1)
    net.Conv(x, net.weights((4, 4 // attrs.get("group", 1), *kernel)), **attrs)
    built(net)


def test_a_transposed_convolution():
    net = Net()
    x = net.input((1, 2, 3, 2, 4), "INT4")
    net.ConvTranspose(x, net.weights((2, 3, 3, 2, 4)), strides=[2, 2, 2], pads=[1, 0, 1] * 2)
    built(net)


def test_a_pool_whose_windows_tile_needs_no_window():
    net = Net()
    net.MaxPool(net.input((1, 1, 2, 2, 4), "UINT4"), kernel_shape=[2] * 3, strides=[2] * 3)
    result = built(net)
    assert result.kinds == ["Pool", "Pool"]
    assert result(np.arange(16).reshape(1, 1, 2, 2, 4)).ravel().tolist() == [13, 15]


@pytest.mark.parametrize("counts_padding", [0, 1])
def test_the_padding_of_a_mean_is_real_zero_on_every_axis(counts_padding):
    net = Net()
    x = net.quant(net.input((1, 2, 4, 3, 5)), 0.25, zero=3)
    net.AveragePool(x, kernel_shape=[3, 2, 2], pads=[1] * 6, count_include_pad=counts_padding)
    built(net)
