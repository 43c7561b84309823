"""Constants among a Concat's operands take a small ROM, and no parameters for each element."""

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from tests.networks.net import Built, Net, built


def tables(result):
    return [i.layer.table for i in result.design.layers if hasattr(i.layer, "table")]


def test_constants_on_the_grid_of_the_stream_are_its_codes():
    net = Net()
    x = net.quant(net.input((1, 2, 2)), 0.5, zero=1)
    net.Concat([[[1.0, -4.0]]], x, np.zeros((1, 2, 2)), axis=1)
    result = built(net)
    assert result.kinds == ["ConcatConstant"] * 2
    assert [table.ravel().tolist() for table in tables(result)] == [[1], [3, -7]]
    assert result([[[1, 2], [3, -1]]]).tolist() == [[[1, -4], [1, 2], [3, -1], [0, 0], [0, 0]]]


@pytest.mark.parametrize("quantized", [False, True])
def test_a_class_token_of_another_scale_takes_one_factor_for_the_whole_stream(quantized):
    net = Net()
    token = net.rng.normal(size=(1, 1, 8))
    token = net.quant(token, 0.03, 6) if quantized else token
    y = net.Concat(token, net.quant(net.input((1, 20, 8)), 0.11), axis=1)
    net.MatMul(y, net.weights((8, 3)))
    result = built(net)
    assert result.kinds == ["Requantize", "ConcatConstant", "MatrixVector"]
    assert result.design.layers[0].layer.factor.size == 1


def test_a_float_token_goes_through_the_next_quantizer_at_build_time():
    net = Net()
    x = net.MatMul(net.input((1, 5, 4), "INT4"), net.weights((4, 8)))
    y = net.Concat(net.rng.normal(size=(1, 1, 8)), x, axis=1)
    y = net.quant(net.Add(y, net.weights((1, 6, 8))), 0.7)
    net.MatMul(y, net.weights((8, 3)))
    result = built(net)
    (table,) = tables(result)
    assert table.size == 8 and np.abs(table).max() <= 8


def test_coordinate_channels_take_a_word_for_each_row_and_column():
    net = Net()
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, 30), np.linspace(-1, 1, 20)))[None]
    y = net.Concat(net.quant(net.input((1, 3, 20, 30)), 0.02, 8), grid, axis=1)
    net.Conv(net.quant(y, 0.02, 8), net.weights((2, 5, 1, 1)))
    result = built(net)
    assert result.kinds == ["ConcatConstant", "ConcatConstant", "MatrixVector"]
    words = (i.layer.rtl(Folding()).images["table"].words for i in result.design.layers[:2])
    assert list(map(len, words)) == [30, 20]


def test_an_infinite_constant_stays_on_the_host():
    net = Net()
    mask = net.ConstantOfShape([1, 1], value=np.float32([-np.inf]))
    net.Concat(net.MatMul(net.input((1, 4), "INT4"), net.weights((4, 2))), mask, axis=1)
    assert "not finite" in Built(net.model()).host["Concat"]
