"""Nothing is fitted or stored for each element where a channel or a branch will do."""

import numpy as np
import pytest

from tests.networks.net import Net, built

LENGTHS = 256, 64, 21


def longest_parameter(result):
    layers = [instance.layer for instance in result.design.layers]
    tables = (getattr(x, name, None) for x in layers for name in ("factor", "thresholds"))
    return max(len(table) for table in tables if table is not None)


def heads(net, functions=(None, None, None)):
    """[1, anchor, 3], from branches with a scale each, joined along the anchors."""
    parts = []
    for length, scale, function in zip(LENGTHS, (0.3, 0.11, 0.7), functions, strict=True):
        y = net.quant(net.MatMul(net.input((1, length, 4), "INT3"), net.weights((4, 3))), scale, 7)
        parts.append(function(y) if function else y)
    return net.Concat(*parts, axis=1)


AFTER_THE_CONCAT = {
    "a quantizer": lambda net, x: net.quant(x, 0.21, 7),
    "views, and a function of each channel": lambda net, x: net.quant(
        net.Mul(net.Transpose(net.Slice(x, [5], [-3], [1]), perm=[0, 2, 1]), [[1.0], [-2], [3]])
    ),
    "a matrix": lambda net, x: net.MatMul(x, net.weights((3, 2))),
    "a function and a matrix": lambda net, x: net.MatMul(net.Sigmoid(x), net.weights((3, 2))),
    "a sum": lambda net, x: net.Add(x, net.input((1, sum(LENGTHS), 3), "INT4")),
}


@pytest.mark.parametrize("reader", AFTER_THE_CONCAT)
def test_heads_joined_along_the_anchors(reader):
    net = Net()
    AFTER_THE_CONCAT[reader](net, heads(net))
    result = built(net, ties=True)
    assert longest_parameter(result) <= 3
    assert "Reorder" not in result.kinds


def test_each_branch_keeps_its_own_function():
    net = Net()
    net.quant(heads(net, (net.Relu, None, net.Tanh)), 0.02, 8)
    assert longest_parameter(built(net, ties=True)) == 1


def test_a_constant_with_a_run_for_each_branch():
    net = Net()
    strides = np.repeat([8.0, 16, 32], [400, 100, 25])[:, None]
    net.quant(net.Mul(net.input((1, 525, 4), "INT6"), strides), 3.0, 8)
    assert longest_parameter(built(net)) == 1


@pytest.mark.parametrize("axis", [1, 2])
def test_branches_that_need_no_layer_are_joined_once(axis):
    net = Net()
    x = net.Concat(*(net.Mul(net.input((1, 60, 60), "INT3"), k) for k in (1.0, 2.0)), axis=axis)
    assert built(net, x, net.quant(x, 1.0, 8)).kinds == ["Concat"]


@pytest.mark.parametrize("offset", [0, 8])
def test_a_gather_from_a_list_is_elementwise(offset):
    """Without the offset, indices count from the end."""
    net = Net()
    x = net.quant(net.Conv(net.input((1, 2, 5, 5), "INT4"), net.weights((3, 2, 3, 3))), 2.0, 4)
    indices = net.Add(net.Cast(net.Mul(x, 0.5), to=7), offset)
    y = net.Gather(net.rng.integers(-9, 9, 16).astype(np.float32), indices)
    net.Conv(y, net.weights((2, 3, 1, 1)))
    assert built(net).kinds == ["Window", "MatrixVector", "Thresholds", "MatrixVector"]


def test_rows_of_a_table_come_in_the_order_of_their_indices():
    net = Net()
    indices = net.Transpose(net.Cast(net.input((1, 3, 5), "UINT3"), to=7), perm=[0, 2, 1])
    net.MatMul(net.Gather(net.weights((8, 4)), indices), net.weights((4, 2)))
    assert built(net).kinds == ["Lookup", "MatrixVector"]


def quantized(net, x, scale, zero=0):
    parameters = np.float32(scale), np.int8(zero)
    return net.DequantizeLinear(net.QuantizeLinear(x, *parameters), *parameters)


ACTIVATIONS = {
    "silu": lambda net, x: net.Mul(x, quantized(net, net.Sigmoid(x), 1 / 255, -128)),
    "gated": lambda net, x: net.Mul(
        quantized(net, net.Tanh(x), 1 / 127), quantized(net, net.Sigmoid(x), 1 / 255, -128)
    ),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_activation_with_quantizers_inside_is_one_table(activation):
    net = Net()
    x = net.Mul(net.input((1, 256), "INT8"), 0.04)
    quantized(net, ACTIVATIONS[activation](net, x), 0.02, -100)
    every_code = {"x0": np.arange(-128, 128, dtype=np.float32)[None]}
    assert built(net, frames=[every_code]).kinds == ["Thresholds"]


def test_a_gate_from_other_elements_is_no_function_of_one_code():
    net = Net()
    x = net.input((1, 4, 4), "INT4")
    gate = quantized(net, net.Sigmoid(net.Transpose(x, perm=[0, 2, 1])), 1 / 255, -128)
    quantized(net, net.Mul(x, gate), 0.1)
    assert "Combine" in built(net, ties=True).kinds


def long_heads(net, finish):
    """Two branches that are each too long to wait for the other in a small FIFO."""
    inputs = (net.input((1, length, 4), "INT6") for length in (600, 400))
    return net.Concat(*(finish(net.MatMul(x, net.weights((4, 3)))) for x in inputs), axis=1)


def test_long_heads_that_the_host_goes_on_with_are_joined_there():
    net = Net()
    joined = long_heads(net, lambda y: net.quant(y, 0.5, 6))
    assert "Concat" in built(net).kinds, "an output of the model is one port"
    net.LogSoftmax(net.quant(joined, 0.75, 6))
    result = built(net, ties=True)
    assert "Concat" not in result.kinds and "store one" in result.host["Concat"]


def test_wide_sums_never_wait_at_a_concat():
    net = Net()
    sums = long_heads(net, lambda y: y)
    assert "Concat" in built(net).host
    net.quant(sums, 0.5, 6)
    (concat,) = (i.layer for i in built(net).design.layers if i.name == "Concat_0")
    assert concat.outputs[0].dtype.bits == 6


@pytest.mark.parametrize(("results", "partitions"), [(1, 1), (4, 2)])
def test_a_later_partition_must_multiply_more_than_it_moves(results, partitions):
    net = Net()
    y = net.LogSoftmax(net.MatMul(net.input((1, 500), "INT3"), net.weights((500, 8), scale=0.01)))
    net.MatMul(net.quant(y, 1 / 16, 4, signed=False), net.weights((8, results)))
    assert len(built(net, whole=False, ties=True).design.partitions) == partitions
