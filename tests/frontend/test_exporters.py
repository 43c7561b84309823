"""Forms that other tools write, against onnxruntime or numpy, and under the build's own check."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from qonnx.core.modelwrapper import ModelWrapper

from finnlike import frontend
from finnlike.dataflow.execute import execute
from finnlike.errors import ModelError
from finnlike.flow.checks.compare import judge, outputs_of
from finnlike.flow.checks.source import Source
from finnlike.graph.graph import QONNX_DOMAIN
from tests.frontend.test_operator_forms import (
    after_a_product,
    codes,
    in_hardware,
    in_onnxruntime,
    model_of,
    node,
)
from tests.networks.net import Built, Net


def verdict_on(source, built, frames):
    """What the build's check finds. It must have been able to run every node of the file."""
    actual = outputs_of(built.model, execute(built.model, frames))
    verdict = judge(built.model, Source(source, built.tidy, "the file"), frames, actual, [])
    assert verdict.tensors and not verdict.gaps
    return verdict


def checked(proto, *xs):
    """The built model, with every product in one partition and no fault in it."""
    built = Built(ModelWrapper(proto))
    total, taken = frontend.macs(built.model)
    assert (taken, len(built.design.partitions)) == (total, 1), built.host
    name = proto.graph.input[0].name
    assert not verdict_on(ModelWrapper(proto), built, [{name: x} for x in xs]).faults
    return built


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


# onnxruntime's operator form


def float_network():
    net = Net(opset=17)

    def conv(x, count, size=3):
        weights = net.rng.normal(size=(count, net[x].shape[1], size, size)) / 4
        return net.Conv(x, weights, net.rng.normal(size=count), pads=[size // 2] * 4)

    a = net.Relu(conv(net.input((1, 2, 6, 6)), 4))
    b = net.LeakyRelu(conv(a, 4, 1), alpha=0.1)
    gated = net.Mul(b, net.Sigmoid(conv(net.GlobalAveragePool(b), 4, 1)))
    masked = net.Where(np.arange(6) > 1, gated, np.float32([0.5]))
    y = net.Concat(net.Add(a, masked), conv(b, 3), axis=1)
    y = net.AveragePool(net.Pad(y, [0, 0, 1, 1, 0, 0, 1, 1]), kernel_shape=[2, 2], strides=[2, 2])
    y = net.Flatten(net.MaxPool(y, kernel_shape=[2, 2], strides=[2, 2]))
    y = net.Relu(net.Gemm(y, net.rng.normal(size=(6, 28)), net.rng.normal(size=6), transB=1))
    net.Softmax(net.Gemm(y, net.rng.normal(size=(6, 3)) / 9, net.rng.normal(size=3), alpha=0.7))
    return net


@pytest.mark.slow
@pytest.mark.parametrize(("activations", "per_channel"), [("QUInt8", True), ("QInt8", False)])
def test_what_the_quantizer_of_onnxruntime_writes(tmp_path, activations, per_channel):
    from onnxruntime import quantization

    net = float_network()
    frames = net.frames(4)

    class Frames(quantization.CalibrationDataReader):
        waiting = iter(frames)

        def get_next(self):
            return next(self.waiting, None)

    quantization.quantize_static(
        net.save(tmp_path / "float.onnx"),
        tmp_path / "model.onnx",
        Frames(),
        quantization.QuantFormat.QOperator,
        per_channel=per_channel,
        activation_type=quantization.QuantType[activations],
        extra_options={"ForceQuantizeNoInputCheck": True},
    )
    proto = onnx.load(tmp_path / "model.onnx")
    written = {node.op_type.removeprefix("QLinear") for node in proto.graph.node if node.domain}
    assert written >= {"QGemm", "Concat", "Where", "Add", "Mul", "Sigmoid", "LeakyRelu", "Softmax"}
    built = checked(proto, *(frame["x0"] for frame in frames))
    assert set(built.host) == {"QuantizeLinear"}
    assert frontend.macs(built.model)[0] == 36 * (18 * 4 + 4 * 4 + 36 * 3) + 16 + 28 * 6 + 6 * 3


def test_a_gemm_of_floats_is_exact_where_its_bias_cancels_the_sum():
    x, w = codes((1, 8), np.uint8), codes((3, 8), np.int8, 1)
    bias = (np.arange(3) - (x.astype(int) - 9) @ w.T).astype(np.int32)
    constants = {"xs": np.float32(0.37), "xz": np.uint8(9), "w": w, "ws": np.float32([0.1, 0.3, 7])}
    constants |= {"wz": np.zeros(3, np.int8), "b": bias}
    gemm = node("QGemm", ["x", *constants], ["y"], domain="com.microsoft", transB=1, alpha=0.9)
    proto = model_of([gemm], x, constants, 13)
    np.testing.assert_array_equal(checked(proto, x).run({"x": x})["y"], in_onnxruntime(proto, x))


def test_a_convolution_of_codes_rounds_as_onnxruntime_does_also_on_the_host():
    """The scales put one sum in 18 within float32's error of a rounding boundary."""
    x, w = codes((1, 16, 9, 9), np.uint8) // 32, codes((4, 16, 3, 3), np.int8, 1) // 64
    constants = {"xs": np.float32(0.1), "xz": np.uint8(3), "w": w, "ws": np.float32([0.3] * 4)}
    constants |= {"wz": np.zeros(4, np.int8), "ys": np.float32(0.54), "yz": np.uint8(128)}
    conv = node("QLinearConv", ["x", *constants], ["y"], pads=[1] * 4)
    proto = model_of([conv], x, constants, 13, TensorProto.UINT8)
    (on_host,) = execute(Built(ModelWrapper(proto)).tidy, [{"x": x}])
    np.testing.assert_array_equal(on_host["y"], in_onnxruntime(proto, x))


def test_a_fused_product_with_a_scale_of_zero_is_named():
    x, one = codes((1, 4), np.uint8), {"s": np.float32(1), "z": np.uint8(0), "none": np.float32(0)}
    product = node("QLinearMatMul", ["x", "s", "z", "w", "s", "z", "none", "z"], ["y"])
    proto = model_of([product], x, one | {"w": codes((4, 2), np.uint8)}, 13, TensorProto.UINT8)
    with pytest.raises(ModelError, match=r"QLinearMatMul node .* has a scale 'none' that is"):
        in_hardware(proto, x)


# Quark


def quark_pair(x, y, scale, zero, **attrs):
    attrs["domain"] = "com.amd.quark"
    return [
        node("ExtendedQuantizeLinear", [x, scale, zero], [f"{y}_codes"], **attrs),
        node("ExtendedDequantizeLinear", [f"{y}_codes", scale, zero], [y], **attrs),
    ]


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.int32, np.uint32])
def test_quark_has_wide_codes_at_any_opset(dtype):
    """The last column saturates. Scales are powers of two, so nothing else is in doubt."""
    limits = np.iinfo(dtype)
    zero = np.full(4, (limits.min + limits.max + 1) // 2 + 5, dtype)
    scale = np.float32([2**-6, 2**-9, 2**-12, 2.0 ** -(limits.bits + 3)])
    nodes = quark_pair("p", "y", "s", "z", axis=-1)
    proto, x = after_a_product(nodes, {"s": scale, "z": zero}, opset=11)
    sums = x.astype(int) @ codes((8, 4), np.int8, 1) * 2.0**-14
    levels = np.clip(np.rint(sums / scale) + zero, limits.min, limits.max)
    found = checked(proto, x).run({"x": x})["y"]
    np.testing.assert_array_equal(found, np.float32((levels - zero) * scale))


def test_quark_codes_that_are_floats_are_refused():
    constants = {"s": np.float32(1), "z": np.float16(0)}
    proto, x = after_a_product(quark_pair("p", "y", "s", "z"), constants)
    with pytest.raises(ModelError, match="has codes of type float16, and finnlike takes Quark's"):
        in_hardware(proto, x)


# Quantizers that are written as arithmetic

SPELLINGS = {
    "clip after": lambda net, x: net.Clip(net.Round(net.Div(x, 0.3)), -3.0, 4.0),
    "clip before": lambda net, x: net.Round(net.Mul(net.Clip(x, -0.9, 1.2), 1 / 0.3)),
    "min and max": lambda net, x: net.Max(-3.0, net.Min(net.Floor(net.Div(x, 0.3)), 4.0)),
    "zero point": lambda net, x: net.Sub(
        net.Clip(net.Add(net.Round(net.Div(x, 0.3)), 3.0), 0.0, 7.0), 3.0
    ),
    "one limit on each side": lambda net, x: net.Clip(net.Ceil(net.Relu(x)), "", 7.0),
    "squashed": lambda net, x: net.Round(net.Mul(net.Tanh(x), 3.0)),
    "straight through": lambda net, x: net.Clip(net.Add(x, net.Sub(net.Round(x), x)), -4.0, 3.0),
    "cast": lambda net, x: net.Cast(net.Cast(net.Clip(net.Round(x), -4.0, 3.0), to=3), to=1),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_written_out_quantizer_costs_what_a_quantizer_does(spelling):
    net = Net(opset=13)

    def quantized(x, scale):
        return net.Mul(SPELLINGS[spelling](net, x), scale)

    def weights(*shape):
        return quantized(net.constant(normal(*shape)), net.rng.uniform(0.2, 0.4, shape[1]))

    x = net.input((1, 3), draw=lambda rng, shape: np.float32(3 * rng.normal(size=shape)))
    net.MatMul(quantized(net.MatMul(quantized(x, 0.9), weights(3, 3)), 0.7), weights(3, 2))
    proto, xs = net.model().model, [frame["x0"] for frame in net.frames(2)]
    built = checked(proto, *xs)
    assert built.kinds == ["MatrixVector", "Thresholds", "MatrixVector"]
    assert [i.layer.inputs[0].dtype.bits for i in built.design.layers[::2]] in ([3, 3], [4, 4])
    for x in xs:
        expected = ReferenceEvaluator(proto).run(None, {"x0": x})[0]
        np.testing.assert_allclose(built(x), expected, atol=1e-5)


def test_seeded_inputs_span_a_written_out_quantizer():
    net = Net()
    x = net.Clip(net.Round(net.Div(net.input((1, 64)), 50.0)), -3.0, 4.0)
    net.MatMul(x, net.weights((64, 2)))
    model = Built(net.model()).model
    (tensors,) = execute(model, frontend.sample_inputs(model, 1), keep_all=True)
    assert np.unique(tensors[x]).tolist() == list(range(-3, 5))


def test_a_rounding_with_no_limits_leaves_the_format_of_an_input_open():
    net = Net()
    net.MatMul(net.Round(net.Relu(net.input((1, 4)))), net.weights((4, 3)))
    with pytest.raises(ModelError, match="Input 'x0' is float and reaches MatMul"):
        Built(net.model())


# Einsum


@pytest.mark.parametrize(
    ("equation", "shapes", "macs"),
    [
        ("abc,cd->abd", [(1, 3, 4), (4, 5)], 60),
        ("oc,bchw->bohw", [(5, 4), (1, 4, 2, 3)], 120),
        ("...c, dc", [(1, 2, 3, 4), (5, 4)], 120),
        ("bA,Aa", [(2, 4), (4, 3)], 24),
        ("bthd,hdo->bto", [(1, 3, 2, 4), (2, 4, 5)], 120),
        ("b...c,...cd->b...d", [(1, 2, 3, 4), (1, 3, 4, 5)], 120),
        ("bgc,gcd->bgd", [(1, 2, 4), (1, 4, 3)], 24),
        ("bc,c->b", [(2, 4), (4,)], 8),
        ("bc,bc->", [(2, 4), (2, 4)], 8),
        ("btc,cd->bd", [(1, 3, 4), (4, 5)], 20),
        ("ba,c->bca", [(2, 3), (4,)], 0),
        ("dc,ed,bc->be", [(3, 4), (5, 3), (2, 4)], 24 + 30),
        ("bhqd,bhkd->bhqk", [(1, 2, 3, 4), None], 72),
        ("bct->tb", [(2, 3, 4)], 0),
    ],
)
def test_einsum(equation, shapes, macs):
    """The operand whose first label is b is the input. None stands for the input once more."""
    terms = equation.partition("->")[0].split(",")
    position = next((at for at, term in enumerate(terms) if term[0] == "b"), 0)
    x = codes(shapes[position], np.int8)
    values = [codes(shape, np.int8, 1) // 16 if shape else x for shape in shapes]
    values[position] = x
    constants = {f"w{at}": np.float32(w) for at, w in enumerate(values) if w is not x}
    inputs = ["a" if w is x else f"w{at}" for at, w in enumerate(values)]
    nodes = [
        node("Cast", ["x"], ["a"], to=TensorProto.FLOAT),
        node("Einsum", inputs, ["sums"], equation=equation),
        node("QuantizeLinear", ["sums", "step", "z"], ["y"]),
    ]
    constants |= {"step": np.float32(8), "z": np.int16(0)}
    built = checked(model_of(nodes, x, constants, 21, TensorProto.INT16), x)
    expected = np.rint(np.einsum(equation, *(w.astype(int) for w in values)) / 8)
    np.testing.assert_array_equal(built.run({"x": x})["y"], expected)
    assert frontend.macs(built.model) == (macs, macs)


def test_an_equation_that_does_not_suit_its_operands_is_named():
    proto, x = after_a_product([node("Einsum", ["p", "p"], ["y"], equation="ijk,kl->il")], {})
    with pytest.raises(ModelError, match="Einsum node"):
        in_hardware(proto, x)


# If


def branch(nodes, **constants):
    result = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    initializers = [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()]
    return helper.make_graph(nodes, "branch", [], [result], initializers)


def choice(condition, y, then, otherwise):
    return node("If", [condition], [y], then_branch=then, else_branch=otherwise)


def has_rows(count):
    return [
        node("Shape", ["p"], ["shape"], end=1),
        node("Constant", [], ["count"], value_ints=[count]),
        node("Equal", ["shape", "count"], ["holds"]),
    ]


def layer(x, w):
    """Every such branch uses the same names."""
    nodes = [
        node("QuantizeLinear", [x, "coarse", "z"], ["q"]),
        node("DequantizeLinear", ["q", "coarse", "z"], ["d"]),
        node("MatMul", ["d", "m"], ["out"]),
    ]
    return branch(nodes, m=np.float32(w), z=np.int8(0), coarse=np.float32(0.25))


@pytest.mark.parametrize(("rows", "macs"), [(2, 2 * (32 + 12 + 6)), (5, 2 * (32 + 12))])
def test_branches_on_a_shape_may_be_nested_and_share_names(rows, macs):
    m = codes((4, 3), np.int8) // 32
    inner = choice("holds", "chosen", layer("p", m), layer("p", 2 * m))
    first = choice("holds", "r", branch([inner]), layer("p", -m))
    second = choice("holds", "y", layer("r", m[:3, :2]), branch([node("Neg", ["r"], ["out"])]))
    proto, x = after_a_product([*has_rows(rows), first, second], {}, opset=17)
    built = checked(proto, x)
    np.testing.assert_array_equal(built.run({"x": x})["y"], in_onnxruntime(proto, x))
    assert frontend.macs(built.model) == (macs, macs)


def test_the_check_follows_the_branch_that_the_file_takes():
    def model(rows):
        quant = node("Quant", ["p", "s", "zero", "bits"], ["out"], domain=QONNX_DOMAIN)
        quant.attribute.extend(helper.make_attribute(key, 1) for key in ("signed", "narrow"))
        numbers = {"zero": np.float32(0), "bits": np.float32(4)}
        branches = (branch([quant], s=np.float32(scale), **numbers) for scale in (0.1, 0.3))
        return after_a_product([*has_rows(rows), choice("holds", "y", *branches)], {}, opset=17)

    (proto, x), (other, _) = model(2), model(3)
    built = checked(proto, x)
    assert "Quant node" in verdict_on(ModelWrapper(other), built, [{"x": x}]).faults[0]


def test_a_branch_on_a_size_that_depends_on_the_values_stays_on_the_host():
    nodes = [
        node("Relu", ["p"], ["positive"]),
        node("NonZero", ["positive"], ["places"]),
        node("Size", ["places"], ["size"]),
        node("Greater", ["size", "none"], ["holds"]),
        choice("holds", "y", *(branch([node(op, ["p"], ["out"])]) for op in ("Neg", "Abs"))),
    ]
    proto, x = after_a_product(nodes, {"none": np.int64(0)})
    built = checked(proto, x, 0 * x)
    assert "If" in built.host
    np.testing.assert_array_equal(built.run({"x": x})["y"], in_onnxruntime(proto, x))
