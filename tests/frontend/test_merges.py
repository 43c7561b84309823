"""Max, Min and Mean of streams, and Mod."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.networks.net import Net, built


def two_streams(net, scales, zeros=(0, 0)):
    return [
        net.quant(net.input((1, 4)), scale, 4, zero=zero)
        for scale, zero in zip(scales, zeros, strict=True)
    ]


A, B = [[-1.5, 0, 0.5, 2.5]], [[-0.75, 0.75, -2.25, 1.5]]


@pytest.mark.parametrize(
    ("op_type", "expected"),
    [
        ("Max", [-0.75, 0.75, 0.5, 2.5]),
        ("Min", [-1.5, 0, -2.25, 1.5]),
        ("Mean", [-1.125, 0.375, -0.875, 2]),
    ],
)
def test_streams_with_their_own_scales_and_zero_points_meet_in_one_layer(op_type, expected):
    net = Net()
    getattr(net, op_type)(*two_streams(net, (0.5, 0.75), (1, -2)))
    result = built(net)
    assert result.kinds == ["Combine"]
    assert result(A, B).tolist() == [expected]


def test_codes_of_one_grid_are_compared_as_they_are():
    net = Net()
    net.Max(*two_streams(net, (0.1, 0.1), (3, 3)))
    (combine,) = built(net).design.layers
    assert combine.layer.y_type.bits == 4


def test_a_negative_scale_turns_the_order_round():
    net = Net()
    net.Max(*map(net.Neg, two_streams(net, (0.75, 0.75))))
    assert built(net)(B, [[0, 0, 0, 0]]).tolist() == [[0.75, 0, 2.25, 0]]


def test_limits_for_each_channel_need_no_quantizer_before_a_matrix():
    net = Net()
    y = net.Min([0.1, 0.2, -0.3, 0.4], *two_streams(net, (0.13, 0.21)))
    net.MatMul(y, net.weights((4, 2)))
    built(net)


@pytest.mark.parametrize(
    ("modulus", "fmod", "expected"),
    [
        (8, 0, [7, 0, 7, 0, 5, 1]),
        (8, 1, [-1, 0, -1, 0, 5, 1]),
        (10, 0, [3, 2, 9, 0, 3, 7]),
        (10, 1, [-7, -8, -1, 0, 3, 7]),
        (-10, 0, [-7, -8, -1, 0, -7, -3]),
        (-10, 1, [-7, -8, -1, 0, 3, 7]),
    ],
)
def test_remainders_of_integers_that_float32_cannot_hold(modulus, fmod, expected):
    net = Net()
    x = net.Cast(net.input((1, 2), "INT16"), to=TensorProto.INT32)
    sums = net.MatMul(x, np.int32([[-4096, 0, 0, 0, 0, 4096], [-1, -8, -1, 0, 13, 1]]))
    net.Mod(sums, np.int32(modulus), fmod=fmod)
    result = built(net)
    assert result.kinds[-1] == "Modulo"
    assert result([[4096, 1]]).tolist() == [expected]  # 2^24 + 1 at either end


def test_a_remainder_of_rounded_floats_wraps_where_the_source_does():
    """Ten times float32's 0.7 is just under 7, and rounds to it."""
    net = Net()
    net.quant(net.Mod(net.quant(net.input((1, 2)), 0.7, 6), 1.0, fmod=1), 0.1, 5)
    np.testing.assert_allclose(built(net)([[7, -7.7]]), [[0, -0.7]], atol=1e-6)


def test_a_remainder_of_a_wide_sum_of_rounded_floats():
    net = Net()
    y = net.MatMul(net.quant(net.input((1, 30)), 0.02, 8), net.weights((30, 40), 8, 0.01))
    net.quant(net.Mod(y, 0.1, fmod=1), 0.01, 5)
    assert "Modulo" in built(net, ties=True).kinds


def test_a_modulus_that_is_a_stream_stays_on_the_host():
    net = Net()
    x = net.MatMul(net.input((1, 4), "INT4"), net.weights((4, 4)))
    net.Mod(x, net.Add(net.Abs(x), 1.0), fmod=1)
    assert "must be constant" in built(net).host["Mod"]
