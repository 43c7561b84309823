"""Wherever streamlining could approximate: if float32 makes no error, nor may the integers."""

import numpy as np
import pytest
from qonnx.core.onnx_exec import execute_onnx

from finnlike import frontend
from tests.networks.net import Built, Net


def assert_equal_to_qonnx(net, *frame):
    inputs = dict(zip(net.draws, map(np.float32, frame), strict=True))
    (expected,) = execute_onnx(net.model(), inputs).values()
    result = Built(net.model())
    np.testing.assert_array_equal(result(*frame), expected)
    return result


def each_code_alone(net, channels=1):
    """Rows with one code each, so that no larger result hides a smaller one."""
    codes = np.arange(-128, 128, dtype=np.float32)[None, :, None].repeat(channels, axis=2)
    return net.input(codes.shape, "INT8"), codes


FUNCTIONS = {
    "Exp": lambda net, x: net.Exp(net.Mul(x, 0.06)),
    "Exp in bands": lambda net, x: net.Exp(net.Mul(x, 0.16)),
    "Reciprocal": lambda net, x: net.Reciprocal(net.Add(net.Abs(x), 0.003)),
    "Softplus": lambda net, x: net.Softplus(net.Mul(x, 0.1)),
    "LeakyRelu": lambda net, x: net.LeakyRelu(net.Mul(x, 0.25), alpha=0.1),
    "PRelu": lambda net, x: net.PRelu(net.Mul(x, [0.3, 0.001]), [0.013, 0.4]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_table_keeps_its_small_results(name):
    net = Net()
    x, codes = each_code_alone(net, 2)
    net.MatMul(FUNCTIONS[name](net, x), [[1.0, 0.0], [0.0, -2.0]])
    result = assert_equal_to_qonnx(net, codes)
    assert frontend.macs(result.model) == (1024, 1024)
    assert ("Sum" in result.host) == ("bands" in name)


def test_bands_add_a_bias_once():
    net = Net()
    x = net.input((1, 2), "INT8")
    net.Gemm(net.Exp(net.Mul(x, 0.16)), [[1.0], [1.0]], [3.0])
    assert "Sum" in assert_equal_to_qonnx(net, [[0, 0]]).host


@pytest.mark.parametrize("tail", ["ratio", "log-sum-exp", "argmax"])
def test_sums_of_exponentials_that_are_all_small(tail):
    net = Net()
    frame = net.rng.integers(-128, -100, (1, 5, 2))
    y = net.Exp(net.Mul(net.input(frame.shape, "INT8"), 0.17))
    if tail == "argmax":
        net.ArgMax(net.MatMul(y, [[1.0, 0.0], [0.0, 1.0]]), axis=2)
    elif tail == "ratio":  # upside down, since a last Softmax stays on the host as a whole
        net.Div(net.ReduceSum(y, [2]), y)
    else:
        net.Log(net.ReduceSum(y, [2]))
    assert_equal_to_qonnx(net, frame)


def test_results_too_far_apart_stay_on_the_host():
    net = Net()
    x, codes = each_code_alone(net)
    net.MatMul(net.Exp(net.Mul(net.MatMul(x, [[1.0]]), 0.5)), [[1.0]])
    reason = assert_equal_to_qonnx(net, codes).host["MatMul"]
    assert "from 1.6e-28 to 3.78e+27 in size" in reason and "put a quantizer after" in reason


@pytest.mark.parametrize("name", ["SiLU", "Gelu"])
def test_the_noise_in_a_tail_does_not_set_the_step(name):
    net = Net()
    x = net.Mul(net.input((1, 4), "INT8"), 0.13)
    net.MatMul(net.Gelu(x) if name == "Gelu" else net.Mul(x, net.Sigmoid(x)), net.weights((4, 2)))
    table, _ = Built(net.model()).design.layers
    assert table.layer.outputs[0].dtype.bits <= 36


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR", "CEIL"])
@pytest.mark.parametrize("other", [0.1, 0.05, 0.0137, 0.3])
@pytest.mark.parametrize("join", ["Add", "Concat"])
def test_a_common_step_leaves_each_scale_as_it_is(join, other, mode):
    """One branch is at 0, and the other has a scale that float32 multiplies by exactly."""
    net = Net()
    a, b = (net.Mul(net.input((1, 200, 1), "INT8"), scale) for scale in (0.5, other))
    y = net.Add(a, b) if join == "Add" else net.ReduceSum(net.Concat(a, b, axis=2), [2])
    net.quant(y, 1, 8, mode=mode)
    assert_equal_to_qonnx(net, np.arange(-100, 100).reshape(1, -1, 1), np.zeros((1, 200, 1)))


@pytest.mark.parametrize("bias", [0.3, 1e-5, 1e-8])
def test_a_bias_keeps_all_its_bits(bias):
    net = Net()
    net.MatMul(net.Relu(net.Add(net.input((1, 1), "INT8"), bias)), [[1.0]])
    assert_equal_to_qonnx(net, [[0]])


def test_a_limit_that_is_nearly_a_code_stays_as_it_is():
    net = Net()
    y = net.Clip(net.Mul(net.input((1, 1), "INT8"), 0.4), 0.0, 6.0)
    net.Ceil(net.MatMul(y, [[1.0]]))
    assert_equal_to_qonnx(net, [[100]])


def test_padding_is_zero_where_no_code_quite_is():
    net = Net()
    y = net.Sub(net.Mul(net.input((1, 1, 2, 2), "UINT4"), 0.1), 0.5)
    net.Sign(net.Pad(y, [0, 0, 1, 1, 0, 0, 1, 1]))
    assert_equal_to_qonnx(net, np.zeros((1, 1, 2, 2)))


def test_two_wide_weights_are_not_taken_for_a_coarser_grid():
    net = Net()
    net.MatMul(net.input((1, 2), "INT4"), [[65537.0], [-98299.0]])
    assert_equal_to_qonnx(net, [[3, 2]])


def test_the_greatest_of_results_that_are_close():
    net = Net()
    net.ArgMax(net.Exp(net.Mul(net.input((1, 3), "INT8"), 0.2)), axis=1)
    assert assert_equal_to_qonnx(net, [[-128, -126, -127]]).kinds == ["TopK"]


def codes_at_their_zero_point(net, shape):
    """Real zeros, as codes that a large offset cancels."""
    x = net.Mul(net.Sub(net.input(shape, "UINT8"), 201.0), 1234.567)
    return x, np.full(shape, 201)


SMALL_BIASES = [0.0011, 0.0017]
WITH_SMALL_BIASES = {
    "Gemm": lambda net, x: net.Gemm(x, [[7.0, 3.0], [5.0, -6.0]], SMALL_BIASES),
    "Add": lambda net, x: net.Add(net.MatMul(x, [[7.0, 3.0], [5.0, -6.0]]), SMALL_BIASES),
    "MatMul": lambda net, x: net.MatMul(net.Add(x, SMALL_BIASES), [[1.0, 0.0], [0.0, 2.0]]),
    "Concat": lambda net, x: net.Concat(
        *(net.Gemm(x, [[7.0], [5.0]], [b]) for b in SMALL_BIASES), axis=1
    ),
    "two streams": lambda net, x: net.Add(
        net.Add(x, SMALL_BIASES), net.MatMul(x, [[1.0, 2.0], [3.0, 4.0]])
    ),
}


@pytest.mark.parametrize("name", WITH_SMALL_BIASES)
def test_a_small_bias_decides_where_a_large_zero_point_cancels(name):
    net = Net()
    x, codes = codes_at_their_zero_point(net, (1, 2))
    net.ArgMax(WITH_SMALL_BIASES[name](net, x), axis=1)
    assert "TopK" in assert_equal_to_qonnx(net, codes).kinds


POOLS = {
    "mean": lambda net, x: net.GlobalAveragePool(x),
    "sum": lambda net, x: net.ReduceSum(x, [2, 3]),
    "windows": lambda net, x: net.AveragePool(x, kernel_shape=[2, 2]),
}


@pytest.mark.parametrize("name", POOLS)
def test_a_small_bias_passes_through_a_pool(name):
    net = Net()
    x, codes = codes_at_their_zero_point(net, (1, 2, 2, 2))
    net.ArgMax(POOLS[name](net, net.Add(x, np.reshape(SMALL_BIASES, (2, 1, 1)))), axis=1)
    assert "TopK" in assert_equal_to_qonnx(net, codes).kinds


def test_padding_is_not_taken_for_a_zero_point_with_a_small_bias():
    net = Net()
    x, codes = codes_at_their_zero_point(net, (1, 1, 2, 2))
    net.Sign(net.Conv(net.Add(x, 0.0011), [[[[1.0]]]], pads=[1, 1, 1, 1]))
    assert "MatrixVector" in assert_equal_to_qonnx(net, codes).kinds


def test_a_product_of_streams_keeps_a_small_bias():
    net = Net()
    x, codes = codes_at_their_zero_point(net, (1, 1))
    net.Sign(net.Mul(net.Add(x, 0.0011), net.input((1, 1), "INT4")))
    assert "Combine" in assert_equal_to_qonnx(net, codes, [[3]]).kinds
