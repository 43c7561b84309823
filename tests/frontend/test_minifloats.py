"""Minifloat activations and weights, against qonnx's FloatQuant and onnxruntime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from qonnx.core.onnx_exec import execute_onnx

from finnlike.dataflow.execute import execute
from finnlike.errors import ModelError
from finnlike.graph.runtime import open_session
from tests.frontend.test_quantizers import every_code
from tests.frontend.test_requantizer import MODES, assert_equal_to_qonnx
from tests.networks.blocks.formats import float_quant
from tests.networks.net import Built, Net, built


def mlp(net, exponent, mantissa, limit, hidden=40):
    def quantized(x, **options):
        peak = np.abs(net[x]).max(**options)
        return float_quant(net, x, peak / limit, exponent, mantissa, limit=limit)

    x = quantized(net.input((4, 9)))
    for outputs in (hidden, 3):
        weights = quantized(net.constant(net.rng.normal(size=(net[x].shape[1], outputs))), axis=0)
        y = net.Add(net.MatMul(x, weights), net.rng.normal(size=outputs))
        x = quantized(net.Relu(y)) if outputs == hidden else y


@pytest.mark.parametrize(
    ("exponent", "mantissa", "bias", "limit"),
    [(2, 1, 1, 6), (4, 3, 7, 448), (3, 0, -1, 999), (5, 2, 15, 57344), (3, 2, 3, 5.3)],
)
def test_every_code(exponent, mantissa, bias, limit):
    net = Net()
    x, codes = every_code(net, "INT12")
    float_quant(net, net.Mul(x, limit / 1500), 0.7, exponent, mantissa, bias, limit)
    (expected,) = execute_onnx(net.model(), {"x0": codes}).values()
    result = Built(net.model())
    assert result.kinds == ["Thresholds"]
    np.testing.assert_allclose(result(codes), expected, rtol=2.0**-23 if limit == 5.3 else 0)


@pytest.mark.parametrize("mode", MODES)
def test_many_channels_share_one_row_of_thresholds_and_keep_their_ties(mode):
    net = Net()
    codes = np.arange(-512, 512, dtype=np.float32)[:, None].repeat(40, axis=1)
    gain = 2.0 ** net.rng.integers(-11, 1, 40) * net.rng.choice([1, -1, 3], 40)
    y = net.Add(net.Mul(net.input(codes.shape, "INT10"), gain), gain * np.arange(40))
    float_quant(net, y, 0.5, 4, 3, limit=448, rounding_mode=mode)
    result = assert_equal_to_qonnx(net, codes)
    assert result.kinds == ["Requantize", "Thresholds"]
    assert len(result.design.layers[1].layer.thresholds) == 1


@pytest.mark.parametrize("kind", [(2, 1, 6), (4, 3, 448), (5, 2, 57344)])
def test_a_perceptron_is_all_in_hardware(kind):
    net = Net()
    mlp(net, *kind)
    layers = [instance.layer for instance in built(net, ties=True).design.layers]
    for matrix in (layer for layer in layers if layer.macs):
        sizes = np.abs(matrix.weights[matrix.weights != 0]).astype(np.int64)
        assert (sizes // (sizes & -sizes)).max() < 2 << kind[1]


def test_a_port_takes_the_codes_of_a_wide_format_exactly():
    net = Net()
    x = float_quant(net, net.input((1, 500)), 3e-5, 5, 2, limit=57344)
    net.MatMul(x, net.weights((500, 2)))
    result = built(net)
    (tensors,) = execute(result.model, net.frames(1), keep_all=True)
    sizes = np.abs(tensors[result.design.layers[0].inputs[0]].astype(np.int64))
    assert sizes.max() == 57344 << 16 and (sizes // (sizes & -sizes)).max() == 7


@pytest.mark.parametrize("name", ["E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ"])
def test_onnx_float8(name):
    zero = np.zeros((), helper.tensor_dtype_to_np_dtype(getattr(TensorProto, f"FLOAT8{name}")))

    def quantized(x, scale):
        return net.DequantizeLinear(net.QuantizeLinear(x, scale, zero), scale, zero)

    net = Net(opset=21)
    x = quantized(net.input((50, 6), draw=lambda rng, shape: 1 + rng.random(shape, "f")), 1.0)
    quantized(net.MatMul(x, quantized(net.rng.normal(size=(6, 4)), 1.0)), 2.0**-6)
    source, (frame,) = net.model(), net.frames(1)
    del source.graph.value_info[:]  # Net describes a float8 tensor as finnlike holds it
    (expected,) = open_session(source.model.SerializeToString()).run(None, frame)
    result = Built(source)
    assert result.kinds == ["MatrixVector", "Thresholds"]
    np.testing.assert_array_equal(result(*frame.values()), expected)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"exponent": 8, "limit": 1e38}, "range needs over 62 bits"),
        ({"exponent": 2, "saturation": 0, "has_nan": 1}, "give NaN for some possible inputs"),
    ],
)
def test_what_hardware_cannot_hold_runs_on_the_host(options, reason):
    net = Net()
    y = net.MatMul(net.quant(net.input((1, 6)), 0.25), net.weights((6, 4)))
    float_quant(net, y, 0.1, mantissa=3, **options)
    assert reason in Built(net.model()).host["FloatQuant"]


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [(2, 2.5, "an exponent width of"), (3, -1, "a mantissa width of"), (5, 0, "a max_val of 0")],
)
def test_a_format_that_is_none_is_refused(position, value, message):
    net = Net()
    float_quant(net, net.input((1, 6)), 1.0, 4, 3)
    net.constants[net.nodes[0].inputs[position]] = np.array(value, np.float32)
    with pytest.raises(ModelError, match=message):
        Built(net.model())
