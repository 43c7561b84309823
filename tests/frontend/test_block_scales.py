"""Weights with a scale for each block, in the forms that exporters write."""

import numpy as np
import pytest

from finnlike.graph.types import IntType
from tests.networks.blocks.formats import blockwise, float_quant
from tests.networks.net import Net, built
from tests.networks.trial import Trial

BY_BLOCKS = ["MatrixVector", "Requantize", "Pool"]


def checked(net):
    """Its layers' kinds, and the bits of its weights, once the outside reference agrees."""
    result = built(net)
    assert Trial(net.model()).judge(net.frames(2)).outcome == "equal"
    (matrix,) = (instance.layer for instance in result.design.layers if instance.layer.macs)
    return result.kinds, IntType.of(matrix.weights).bits


@pytest.mark.parametrize("opset", [20, 21])
@pytest.mark.parametrize(("operands", "before"), [(32, []), (29, ["Pad"])])
def test_each_block_is_summed_in_narrow_weights(operands, before, opset):
    net = Net(opset=opset)
    x = net.quant(net.input((3, operands)), 0.03, 8, zero=5)
    net.MatMul(x, blockwise(net, (operands, 20), 0, 8, zero_points=True))
    assert checked(net) == ([*before, *BY_BLOCKS], 5)


@pytest.mark.parametrize(("channels", "groups"), [(16, 1), (13, 1), (16, 2)])
def test_a_convolution_has_blocks_in_each_tap(channels, groups):
    net = Net(opset=21)
    x = net.quant(net.input((1, channels * groups, 4, 5)), 0.03, 8, zero=-3)
    net.Conv(x, blockwise(net, (6, channels, 3, 3), 1, 8), pads=[1] * 4, group=groups)
    kinds, bits = checked(net)
    assert (kinds[-3:], bits) == (BY_BLOCKS, 4) and "Reorder" not in kinds


def test_blocks_that_a_stream_interleaves_are_brought_together():
    net = Net(opset=21)
    image = net.MaxPool(net.quant(net.input((1, 5, 4, 4)), 0.03, 8), kernel_shape=[2, 2])
    net.Gemm(net.Flatten(image), blockwise(net, (30, 45), 1, 9), transB=1)
    kinds, bits = checked(net)
    assert (kinds[-4:], bits) == (["Reorder", *BY_BLOCKS], 4)


@pytest.mark.parametrize(
    ("outputs", "expected"), [(4, (["MatrixVector"], 7)), (99, (BY_BLOCKS, 4))]
)
def test_powers_of_two_go_into_the_weights_of_a_small_layer(outputs, expected):
    net = Net(opset=21)
    x = net.quant(net.input((1, 64)), 0.03, 8)
    net.MatMul(x, blockwise(net, (64, outputs), 0, 32, dyadic=True))
    kinds, bits = checked(net)
    assert kinds == expected[0] and bits <= expected[1]


def test_a_block_of_zeros_may_have_any_scale():
    net = Net(opset=21)
    codes, scale = net.rng.integers(-8, 8, (32, 20), np.int8), net.rng.uniform(1, 2, (2, 20))
    codes[:16, 3], scale[0, 3] = 0, 1.3e-11
    weights = net.DequantizeLinear(codes, scale, axis=0, block_size=16)
    net.MatMul(net.quant(net.input((1, 32)), 0.03, 8), weights)
    assert checked(net) == (BY_BLOCKS, 4)


def test_minifloats_with_block_scales():
    net = Net()
    floats, scale = net.rng.normal(size=(20, 4, 16)), net.rng.uniform(0.3, 0.5, (20, 4, 1))
    weights = net.Reshape(float_quant(net, floats, scale, 2, 1), [20, 64])
    net.Gemm(net.quant(net.input((1, 64)), 0.03, 8), weights, transB=1)
    assert checked(net) == (BY_BLOCKS, 5)
