"""Requantizers, on every code, against qonnx's operators and onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from qonnx.core.onnx_exec import execute_onnx
from qonnx.custom_op.general.quant import resolve_rounding_mode

from finnlike.frontend.numerics import requantizer
from finnlike.frontend.numerics.hull import hull_corners
from finnlike.graph.runtime import open_session
from tests.frontend.test_quantizers import every_code
from tests.networks.net import Built, Net, built

MODES = ["ROUND", "HALF_UP", "HALF_DOWN", "UP", "DOWN", "CEIL", "FLOOR"]


def assert_equal_to_qonnx(net, frame):
    (expected,) = execute_onnx(net.model(), {"x0": frame}).values()
    result = Built(net.model())
    np.testing.assert_array_equal(result(frame), expected)
    return result


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("datatype", "gain", "scale", "bits", "zero"),
    [
        ("INT12", 1, 2, 12, 0),
        ("INT12", 1, 6, 8, 0),
        ("INT16", 1, 6, 16, 3),
        ("INT16", -5, 14, 14, -8),
        ("INT12", 7, 2, 16, 0),  # more levels than codes
        ("INT18", 3, 4, 20, 0),
    ],
)
def test_every_mode_at_every_width(datatype, gain, scale, bits, zero, mode):
    net = Net()
    x, codes = every_code(net, datatype)
    net.quant(net.Mul(x, float(gain)), scale, bits, zero=zero, mode=mode)
    assert assert_equal_to_qonnx(net, codes).kinds == ["Requantize"]


def test_zero_points_of_both_parities_keep_their_ties():
    net, scale, zero = Net(opset=21), [2.0, 2.0, 6.0], np.int16([0, 30001, -7])
    codes = np.arange(-8192, 8192, dtype=np.float32)[:, None].repeat(3, axis=1)
    net.QuantizeLinear(net.input(codes.shape, "INT14"), scale, zero)
    result = Built(net.model())
    assert set(result.kinds) == {"Requantize"}
    (expected,) = open_session(net.model().model.SerializeToString()).run(None, {"x0": codes})
    np.testing.assert_array_equal(result(codes), expected)


@pytest.mark.parametrize("zero", [np.int16(0), np.int16(-7), np.uint16(32769), np.uint8(128)])
@pytest.mark.parametrize("scale", [2.0, 6.0, 10.0])
def test_quantize_linear_rounds_before_its_zero_point(scale, zero):
    net = Net(opset=21)
    x, codes = every_code(net, "INT16")
    net.DequantizeLinear(net.QuantizeLinear(x, scale, zero), scale, zero)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(net.model().model.SerializeToString(), options)
    result = Built(net.model())
    assert result.kinds == ["Requantize"]
    np.testing.assert_array_equal(result(codes), session.run(None, {"x0": codes})[0])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("bits", "step"), [(12, 1), (24, 2**12)])
def test_means_that_are_whole(bits, step, mode):
    """49 times 1/49 is not 1 in float64. With a large step, the sums pass 2^24."""
    net = Net()
    frame = np.zeros((1, 600, 7, 7), np.float32) + np.arange(-300, 300).reshape(-1, 1, 1) * step
    mean = net.ReduceMean(net.input(frame.shape, f"INT{bits}"), [2, 3])
    net.quant(mean, step, 4 if step > 1 else 12, mode=mode)
    assert_equal_to_qonnx(net, frame.astype(np.float32))


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR", "CEIL"])
@pytest.mark.parametrize("gain", [1.0, 0.25])
@pytest.mark.parametrize("divisor", [1, 4])
def test_trunc_rounds_twice(divisor, gain, mode):
    net = Net()
    x, codes = every_code(net, "INT14")
    net.Trunc(net.Mul(x, gain), 1.0, 0.0, 14.0, float(divisor), 12.0, rounding_mode=mode)
    assert_equal_to_qonnx(net, codes)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("bits", [8, 13])
def test_any_other_result_is_float32s_error(bits, mode):
    """Channels that rise, fall and are flat, with gains that float32 rounds."""
    net = Net()
    codes = np.arange(-(2.0**15), 2.0**15)[:, None].repeat(6, axis=1)[None]
    gain = np.float32([0.013, -0.37, 0, 0.0041, 1e-7, 1 / 3])
    bias = np.float32(net.rng.normal(size=6))
    scale = np.float32(1.1 * 2.0 ** (10 - bits))
    y = net.Add(net.Mul(net.input(codes.shape, "INT16"), gain), bias)
    net.quant(y, scale, bits, mode=mode)
    result = Built(net.model())
    assert result.kinds == ["Requantize"] or bits == 8

    unrounded = (codes * gain + bias) / np.float64(scale)
    found = np.rint(result(codes) / scale)
    limit, rounded = 2 ** (bits - 1), resolve_rounding_mode(mode)
    (source,) = execute_onnx(net.model(), {"x0": np.float32(codes)}).values()
    exact = rounded(np.clip(unrounded, -limit, limit - 1))
    neither = (found != exact) & (found != np.rint(source / scale))
    assert np.all(np.abs(found - exact)[neither] == 1)
    assert np.all(np.float32(unrounded[neither]) % 0.5 == 0)
    assert np.all(unrounded[neither] % 0.5 != 0)


def test_channels_that_clamp_apart():
    net = Net()
    codes = np.arange(-2048, 2048, dtype=np.float32)[:, None].repeat(2, axis=1)[None]
    net.quant(net.Min(net.input(codes.shape, "INT12"), [4000.0, 2045.0]), 2, 12)
    assert_equal_to_qonnx(net, codes)


def test_a_fraction_that_large_values_absorb_still_counts_in_small_ones():
    net = Net()
    frame = np.float32([[-3, 0, 1, 2**20]])
    net.quant(net.Sub(net.input(frame.shape, "INT22"), 2.0**-10), 1, 23, mode="FLOOR")
    assert Built(net.model())(frame)[0, :3].tolist() == [-4, -1, 0]


@pytest.mark.parametrize("spread", [2, 16])
def test_sixteen_bit_weights_and_activations_get_a_requantizer(spread):
    net = Net()
    x = net.input((1, 50, 288), draw=lambda rng, shape: np.float32(rng.normal(0, 2000, shape)))
    total = net.MatMul(net.quant(x, 0.3, 16), net.weights((288, 4), 16, 3e-5))
    net.quant(net.Add(net.Mul(total, np.geomspace(1, 1 / spread, 4)), 900.0), 1.3, 16)
    assert set(built(net, ties=True).kinds) == {"MatrixVector", "Requantize"}


def test_levels_beyond_float32s_integers():
    net = Net()
    x, codes = every_code(net, "INT12")
    net.quant(x, 2.0**-21 / 3, 32)
    result = Built(net.model())
    assert result.kinds == ["Requantize"]
    (expected,) = execute_onnx(net.model(), {"x0": codes}).values()
    np.testing.assert_allclose(result(codes), expected, rtol=2.0**-22)


def wide_layer(net, scale, channels=5, spread=1e5):
    """A sum of 38 bits, normalized with gains of both signs that are far apart."""
    x = net.input((10, 288), draw=lambda rng, shape: np.float32(rng.normal(0, 9000 * scale, shape)))
    total = net.MatMul(net.quant(x, scale, 16), net.weights((288, channels), 16, scale))
    gain = np.geomspace(1, 1 / spread, channels) * (-1) ** np.arange(channels) / net[total].std()
    bias, mean = net.rng.normal(0, 0.3, (2, channels))
    return net.BatchNormalization(total, gain, bias, mean, np.ones(channels))


@pytest.mark.parametrize(("bits", "scale"), [(16, 3e-5), (16, 2**-15), (24, 2**-15), (32, 3e-5)])
def test_a_wide_sum_with_gains_far_apart_gets_a_requantizer(bits, scale):
    net = Net()
    net.quant(wide_layer(net, scale), 3.1 * 2.0**-bits, bits)
    assert built(net, ties=True).kinds == ["MatrixVector", "Requantize"]


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR"])
def test_codes_that_meet_a_boundary_by_chance_do_not_force_thresholds(mode):
    net = Net()
    net.quant(wide_layer(net, 2.0**-15, channels=9, spread=1e8), 2.0**-14, 16, mode=mode)
    assert built(net, ties=True).kinds == ["MatrixVector", "Requantize"]


@pytest.mark.parametrize("clamp", ["relu, then a bias", "relu6"])
def test_wide_channels_that_clamp_apart_get_requantizers(clamp):
    net = Net()
    y = net.Mul(wide_layer(net, 3e-5), 5.0)
    if clamp == "relu6":
        net.quant(net.Clip(y, 0.0, 6.0), np.geomspace(1e-4, 9e-4, 5), 16, signed=False)
    else:
        net.quant(net.Add(net.Min(net.Relu(y), 4.0), net.rng.normal(size=5)), 3e-4, 16)
    assert set(built(net, ties=True).kinds) == {"MatrixVector", "Requantize"}


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR"])
def test_a_wide_quantizer_after_two_slopes_gets_two_requantizers(mode):
    net = Net()
    codes = np.arange(-8192, 8192, dtype=np.float32)[:, None].repeat(4, axis=1)
    y = net.PRelu(net.Add(net.input(codes.shape, "INT14"), [0, 9.5, -3, 0]), [0.25, 0, -0.75, 3])
    net.quant(net.Add(y, [1.0, -7, 0, 100]), 0.75, 14, zero=11, mode=mode)
    kinds = assert_equal_to_qonnx(net, codes).kinds
    assert set(kinds) == {"Fork", "Requantize", "Combine"}


def test_hull_corners_bound_every_straight_line():
    rng = np.random.default_rng(0)
    for _ in range(100):
        last, divisor = (int(n) for n in rng.integers(1, 3000, 2))
        slope, intercept = (int(n) for n in rng.integers(-9000, 9000, 2))
        x = np.arange(last + 1)
        tilts = slope / divisor + rng.normal(size=(40, 1)) * np.geomspace(1e-6, 1, 40)[:, None]
        heights = (slope * x + intercept) // divisor - tilts * x
        corners = sorted(hull_corners(last, slope, intercept, divisor))
        assert len(corners) <= 2 * last.bit_length() + 2
        np.testing.assert_allclose(heights[:, corners].max(axis=1), heights.max(axis=1), atol=1e-9)


@pytest.mark.parametrize("mode", MODES)
def test_the_hull_gives_the_requantizer_that_all_the_levels_give(mode, monkeypatch):
    def layer():
        net = Net()
        gain, bias = [0.1, -0.0371, 1 / 3, 0.75, 0, 2.3], [0.5, 17.3, 0, -0.25, 3, 1e3]
        y = net.Add(net.Mul(net.input((1, 6), "INT18"), gain), bias)
        net.quant(y, 1.5, 13, zero=5, mode=mode)
        (instance,) = Built(net.model()).design.layers
        return instance.layer

    by_hull = layer()
    monkeypatch.setattr(requantizer, "_SHORT_PROOF", 1 << 30)
    by_levels = layer()
    assert (by_hull.shift, by_hull.ties) == (by_levels.shift, by_levels.ties)
    assert by_hull.factor.tolist() == by_levels.factor.tolist()
    assert by_hull.bias.tolist() == by_levels.bias.tolist()
