"""Linear Resize, in each spelling, and the bound on the source's error in it."""

from dataclasses import replace

import numpy as np
import pytest

from finnlike import frontend
from finnlike.dataflow.folding import Folding
from finnlike.frontend.rules import interpolation
from tests.networks.net import Net, built

NONE = np.zeros(0, np.float32)


@pytest.mark.parametrize(
    ("coordinates", "length", "expected"),
    [
        ("half_pixel", 6, [0, 2, 6, 5, -1, -4]),
        ("half_pixel", 2, [2, -1]),
        ("half_pixel", 1, [8]),
        ("pytorch_half_pixel", 1, [0]),
        ("asymmetric", 6, [0, 4, 8, 2, -4, -4]),
        ("align_corners", 5, [0, 4, 8, 2, -4]),
    ],
)
def test_each_kind_of_coordinates(coordinates, length, expected):
    net = Net()
    x = net.MatMul(net.input((1, 1, 3), "INT5"), np.eye(3))
    net.Resize(x, "", "", [1, 1, length], mode="linear", coordinate_transformation_mode=coordinates)
    assert built(net)([[[0, 8, -4]]]).tolist() == [[expected]]


@pytest.mark.parametrize(
    ("opset", "op_type", "operands", "attrs"),
    [
        (7, "Upsample", [], {"scales": [1.0, 1.0, 2.0, 1.5]}),
        (9, "Upsample", [[1.0, 1.0, 3.0, 2.0]], {}),
        (10, "Resize", [[1.0, 1.0, 0.6, 1.7]], {}),
        (11, "Resize", [NONE, NONE, [1, 2, 11, 3]], {}),
        (13, "Resize", ["", [1.0, 1.0, 1.1, 1.2345678]], {}),
        (13, "Resize", ["", [1.0, 1.0, 1.05, 1.05]], {}),
        (13, "Resize", ["", [1.0, 2.0, 1.5, 1.0]], {}),
        (18, "Resize", ["", [2.0, 0.5]], {"axes": [3, 2]}),
        (
            18,
            "Resize",
            ["", "", [9, 9]],
            {"axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"},
        ),
    ],
)
def test_spellings(opset, op_type, operands, attrs):
    net = Net(opset=opset)
    x = net.MatMul(net.input((1, 2, 5, 3), "INT4"), net.weights((3, 7)))
    getattr(net, op_type)(x, *operands, mode="linear", **attrs)
    assert op_type not in built(net).host


def test_an_image_is_resized_through_two_of_its_rows():
    net = Net()
    net.Resize(net.input((1, 3, 20, 30), "UINT8"), "", [1.0, 1.0, 2.0, 2.0], mode="linear")
    rows, columns = (instance.layer for instance in built(net).design.layers)
    assert rows.buffer_bits(Folding()) == 2 * 30 * 3 * 8
    assert columns.buffer_bits(Folding()) == 2 * 3 * 10


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_resized_integers_lose_their_fractions(dtype):
    net = Net()
    codes = net.QuantizeLinear(net.input((1, 2, 4, 5)), 0.02, dtype(3))
    net.Resize(codes, "", [1.0, 1.0, 2.0, 4.0], mode="linear")
    assert built(net).kinds[:2] == ["Interpolate"] * 2


def test_antialias_stays_on_the_host():
    net = Net()
    x = net.MatMul(net.input((1, 2, 6, 3), "INT4"), net.weights((3, 6)))
    net.Resize(x, "", [1.0, 1.0, 0.5, 0.5], mode="linear", antialias=1)
    assert "antialias" in built(net).host["Resize"]


def resized(scale, length):
    net = Net()
    x = net.quant(net.input((1, 2, 300)), scale, 8)
    return net, net.Resize(x, "", "", [1, 2, length], mode="linear")


def test_the_error_of_far_positions_is_no_fault():
    net, _ = resized(0.03, 701)
    built(net)


def test_positions_that_are_a_thousandth_off_are_a_fault(monkeypatch):
    positions = interpolation._positions

    def moved(*given):
        start, step = positions(*given)
        return start + step / 500, step

    monkeypatch.setattr(interpolation, "_positions", moved)
    with pytest.raises(AssertionError, match=r"Resize.* a fault"):
        built(resized(0.03, 701)[0], ties=True)


def test_where_the_weights_are_exact_a_half_is_no_tie():
    net, y = resized(1 / 32, 600)
    net.quant(y, 1 / 32, 8)
    result = built(net)
    last = result.design.layers[-1]
    last.layer = replace(last.layer, ties="up")
    differences = frontend.diagnose(result.tidy, net.frames(), result.design.to_model())
    assert differences and not any(difference.tie for difference in differences)
