"""Softmax in its forms and under its masks, held to the source and to float64."""

from itertools import product

import numpy as np
import pytest

from finnlike.frontend.read.inputs import InputSpec
from finnlike.frontend.streamline.cautions import cautions
from finnlike.frontend.streamline.walk import streamline
from finnlike.graph.graph import Graph, Node
from finnlike.verification.comparison import Comparison
from finnlike.verification.reference import Reference
from tests.networks.net import Built, Net

LOWEST = np.finfo(np.float32).min
CAUSAL = np.tril(np.ones((6, 6), bool))


def sampled(stride, **choices):
    """Every combination of the choices. Only one in `stride` is run unless slow tests are."""
    combinations = enumerate(product(*choices.values()))
    marked = [
        pytest.param(*c, marks=[pytest.mark.slow] * bool(i % stride)) for i, c in combinations
    ]
    return pytest.mark.parametrize(list(choices), marked)


def narrow(net, shape=(1, 2, 6, 6), scale=0.11):
    return net.Mul(net.input(shape, "INT6"), scale)


def wide(net, shape=(1, 2, 6, 6)):
    return net.MatMul(net.input((*shape[:-1], 8), "INT6"), net.weights((8, shape[-1]), 6, 0.002))


def probabilities(net, scores, bits=8, **attrs):
    return net.quant(net.Softmax(scores, **attrs), 1 / (2**bits - 1), bits, signed=False)


def in_hardware(net, frames=None, **options):
    """The built model, which leaves nothing to the host and has ties in few frames."""
    result = Built(net.model(), **options)
    assert not result.host
    assert "LogSoftmax" in result.kinds and len(result.design.partitions) == 1
    frames = frames or net.frames(4)
    assert tied_frames(net, result, frames) <= len(frames) / 2
    return result


def tied_frames(net, result, frames):
    """How many frames differ from the file as it is written, each only at ties."""
    design, encodings = streamline(Graph.from_model(result.tidy))
    comparison = Comparison(Reference(net.model()), design.to_graph(), encodings)
    differences = list(comparison.differences(frames))
    assert all(difference.tie for difference in differences), list(map(str, differences))
    assert net.nodes[-1].outputs[0] in comparison.compared
    return len({difference.frame for difference in differences})


def softmax_layer(result):
    return result.design.layers[result.kinds.index("LogSoftmax")].layer


def test_narrow_scores_need_a_table_and_thresholds_alone():
    net = Net()
    probabilities(net, narrow(net))
    result = in_hardware(net)
    assert result.kinds == ["LogSoftmax", "Thresholds"] and softmax_layer(result).table_size == 64


@pytest.mark.parametrize("scale", [1e-9, 3e-4, -0.2, 7.0, 1e36])
def test_any_scale(scale):
    net = Net()
    probabilities(net, narrow(net, scale=scale))
    in_hardware(net)


@pytest.mark.parametrize(("opset", "axis"), [(11, None), (11, 2), (11, -1), (13, 1), (20, -2)])
def test_any_axis_in_the_meaning_of_its_opset(opset, axis):
    net = Net(opset=opset)
    probabilities(net, narrow(net, (1, 3, 4, 5)), **({} if axis is None else {"axis": axis}))
    in_hardware(net)


def test_offsets_of_whole_rows_cost_nothing():
    net = Net()
    probabilities(net, net.Add(narrow(net), net.rng.normal(size=(2, 6, 1))))
    assert in_hardware(net).kinds == ["LogSoftmax", "Thresholds"]


@pytest.mark.parametrize("scores", [narrow, wide])
@pytest.mark.parametrize(
    "pending",
    [
        lambda net, x: x,
        lambda net, x: net.Add(x, net.rng.normal(size=(2, 6, 6))),
        lambda net, x: net.Mul(x, [[[0.7]], [[-1.3]]]),
        lambda net, x: net.Clip(x, -1.0, 2.0),
    ],
    ids=["nothing", "bias", "scale of each head", "clamp"],
)
def test_what_is_pending_on_the_scores(scores, pending):
    net = Net()
    probabilities(net, pending(net, scores(net)))
    in_hardware(net)


def test_a_function_of_narrow_scores():
    net = Net()
    probabilities(net, net.Mul(net.Tanh(narrow(net)), 5.0))
    in_hardware(net)


@pytest.mark.parametrize("scores", [narrow, wide])
def test_a_quantizer_of_many_levels_takes_fixed_point(scores):
    net = Net()
    probabilities(net, scores(net), bits=12)
    assert in_hardware(net).kinds[-2:] == ["Exponential", "Requantize"]


def test_a_product_takes_fixed_point():
    net = Net()
    y = net.MatMul(net.Softmax(wide(net)), net.input((1, 2, 6, 4), "INT8"))
    net.quant(y, 0.7, 8)
    assert "Exponential" in in_hardware(net).kinds


def test_a_float_softmax_at_the_end_stays_on_the_host():
    net = Net()
    net.Softmax(wide(net))
    assert "no quantizer follows" in Built(net.model()).host["Softmax"]


@pytest.mark.parametrize("mode", ["HALF_UP", "HALF_DOWN", "ROUND", "FLOOR", "CEIL"])
@pytest.mark.parametrize(("scores", "bits"), [(narrow, 4), (wide, 4), (narrow, 16)])
def test_where_float32_is_exact_so_is_hardware(mode, scores, bits):
    """Each row has 1, 2, 4, 8 or 16 equal scores, and every probability lies on a boundary."""
    net, counts = Net(), 2 ** np.arange(5)[:, None]
    p = net.Softmax(net.Where(np.arange(16) < counts, scores(net, (1, 5, 16)), -np.inf))
    if bits > 8:
        net.quant(net.Add(p, 2.0**-15 * ("HALF" in mode)), 2.0**-14, bits, mode=mode)
    else:
        net.quant(p, 1 / 8 if mode in ("HALF_UP", "HALF_DOWN", "ROUND") else 1 / 16, 6, mode=mode)
    zeros = {name: np.zeros_like(x) for name, x in net.frames(1)[0].items()}
    assert Built(net.model()).check([zeros]) == 0


MASKINGS = {
    "added": lambda net, x, keeps, fill: net.Add(x, net.Where(keeps, 0.0, fill)),
    "kept": lambda net, x, keeps, fill: net.Where(keeps, x, fill),
    "filled": lambda net, x, keeps, fill: net.Where(net.Not(keeps), fill, x),
}


@sampled(4, scores=[narrow, wide], masking=MASKINGS, fill=[-np.inf, LOWEST, -1e9, -1e4, -3.0])
def test_constant_masks(scores, masking, fill):
    net = Net()
    probabilities(net, MASKINGS[masking](net, scores(net), CAUSAL, np.float32(fill)))
    has_table = softmax_layer(in_hardware(net)).table_size > 0
    assert has_table == (scores is narrow and fill < -3)


def padding(dtype):
    def draw(rng, shape):
        return (np.arange(6) <= rng.integers(6)).reshape(shape).astype(dtype)

    return draw


def from_booleans(masking, fill):
    def masked(net, x):
        keeps = net.Cast(net.input((1, 6), draw=padding(np.int64)), to=9)
        keeps = net.Expand(net.Unsqueeze(keeps, [1, 2]), [1, 1, 6, 6])
        return MASKINGS[masking](net, x, keeps, np.float32(fill))

    return masked


def from_numbers(dtype, fill):
    def masked(net, x):
        keeps = net.Cast(net.Unsqueeze(net.input((1, 6), draw=padding(dtype)), [1, 2]), to=1)
        return net.Add(x, net.Mul(net.Sub(1.0, keeps), np.float32(fill)))

    return masked


def causal_too(net, x):
    keeps = net.And(net.input((1, 1, 1, 6), draw=padding(bool)), CAUSAL)
    return net.Reshape(net.Div(net.Where(keeps, x, LOWEST / 4), 2.0), [2, 6, 6])


LIVE_MASKS = {
    **{f"{how} {fill}": from_booleans(how, fill) for how in MASKINGS for fill in (LOWEST, -1e4)},
    "int64": from_numbers(np.int64, LOWEST),
    "float": from_numbers(np.float32, -1e4),
    "causal too": causal_too,
}


@sampled(3, mask=LIVE_MASKS, scores=[narrow, wide])
def test_a_mask_that_is_an_input_crosses_as_its_bits(scores, mask):
    """The last frame has every row wholly masked, and must still equal the source."""
    net = Net()
    probabilities(net, LIVE_MASKS[mask](net, scores(net)))
    result = in_hardware(net)
    (partition,) = result.design.partitions
    assert (6, 1) in [(edge.tensor.size, edge.tensor.dtype.bits) for edge in partition.inputs]
    (frame,) = net.frames(1)
    frame["x1"] = np.zeros_like(frame["x1"])
    ties = tied_frames(net, result, [frame])
    assert not ties or "10000" in mask or mask == "float"  # float32 rounds those scores coarsely


def all_masked(net, x):
    counts = net.Cast(net.Equal(x, -np.inf), to=7)
    return net.Cast(net.ReduceMin(counts, [-1]), to=9)


def none_visible(net, x):
    counts = net.Cast(net.Not(net.Equal(x, -np.inf)), to=7)
    return net.Not(net.Cast(net.ReduceMax(counts, [-1]), to=9))


def any_masked(net, x):
    return net.Cast(net.ReduceMax(net.Cast(net.Equal(x, -np.inf), to=7), [-1]), to=9)


def test_a_guard_that_tests_for_something_else_is_kept():
    net = Net()
    x = net.Where(CAUSAL, narrow(net), -np.inf)
    net.quant(net.Where(any_masked(net, x), 0.0, net.Softmax(x)), 1 / 255, 8, signed=False)
    net.MatMul(net.nodes[-1].outputs[0], net.weights((6, 2)))
    result = Built(net.model())
    assert "Where" in result.host and not tied_frames(net, result, net.frames())


@sampled(3, guard=[None, "IsNaN", all_masked, none_visible], is_live=[False, True])
def test_a_row_of_minus_infinity_gives_zeros(is_live, guard):
    net, keeps = Net(), np.arange(6)[:, None] > np.arange(6)
    x = narrow(net)
    x = net.Where(net.input((6, 6), draw=lambda *_: keeps) if is_live else keeps, x, -np.inf)
    p = net.Softmax(x)
    if guard:
        p = net.Where(net.IsNaN(p) if guard == "IsNaN" else guard(net, x), 0.0, p)
    net.quant(p, 1 / 255, 8, signed=False)
    result = in_hardware(net)
    assert len(list(cautions(result.model))) == (guard is None)
    (y,) = result.run(net.frames(1)[0]).values()
    np.testing.assert_allclose(y.sum(axis=-1)[0], [[0, 1, 1, 1, 1, 1]] * 2, atol=0.02)


def test_a_float_that_is_added_to_the_scores_is_no_mask():
    net = Net()
    probabilities(net, net.Add(wide(net), net.input((1, 1, 6, 6))))
    assert "Softmax" in Built(net.model()).host
    declared = {"x1": InputSpec("FIXED<8,3>")}
    frames = [frame | {"x1": np.rint(frame["x1"] * 8) / 32} for frame in net.frames()]
    in_hardware(net, frames, inputs=declared)


def reduced(net, op_type, x, axes, keepdims):
    by_input = net.opset >= (13 if op_type == "ReduceSum" else 18)
    reduce = getattr(net, op_type)
    y = reduce(x, axes, keepdims=keepdims) if by_input else reduce(x, axes=axes, keepdims=keepdims)
    shape = np.array(net[x].shape)
    shape[axes] = 1
    return y if keepdims else net.Reshape(y, shape)


@pytest.mark.parametrize(
    ("opset", "axes", "keepdims", "has_maximum", "by_reciprocal"),
    [
        (20, [-1], 1, True, False),
        (20, [2], 0, False, True),
        (13, [1, 3], 1, True, True),
        (11, [2], 0, True, False),
        (11, [3], 1, False, False),
    ],
)
def test_written_out(opset, axes, keepdims, has_maximum, by_reciprocal):
    net = Net(opset=opset)
    x = net.Add(wide(net), np.where(CAUSAL | CAUSAL[::-1] | np.eye(6, dtype=bool), 0, -1e4))
    if axes == [1, 3]:
        x = from_numbers(np.float32, -1e4)(net, x)
    if has_maximum:
        x = net.Sub(x, reduced(net, "ReduceMax", x, axes, keepdims))
    terms = net.Exp(x)
    total = reduced(net, "ReduceSum", terms, axes, keepdims)
    p = net.Mul(net.Reciprocal(total), terms) if by_reciprocal else net.Div(terms, total)
    net.quant(p, 1 / 255, 8, signed=False)
    in_hardware(net)


def test_a_sum_that_is_not_lined_up_with_its_rows_is_no_softmax():
    net = Net()
    terms = net.Exp(narrow(net, (1, 6, 6)))
    net.quant(net.Div(terms, net.ReduceSum(terms, [2], keepdims=0)), 0.1, 8)
    assert "Softmax" not in [node.op_type for node in Built(net.model()).tidy.graph.node]


ATTENTION_MASKS = {
    None: lambda net: "",
    "boolean": lambda net: np.tri(4, 6, -1, dtype=bool),
    "bias": lambda net: net.rng.normal(size=(4, 1, 6)).repeat(4, axis=1),
    "lowest": lambda net: np.where(np.tri(4, 6, -1), 0, LOWEST),
    "input": lambda net: net.Expand(net.input((1, 1, 1, 6), draw=padding(bool)), [1, 1, 4, 6]),
}


def attention(net, rank=4, shared_heads=4, mask=None, **attrs):
    def operand(heads, tokens, width):
        shape = (1, heads, tokens, width) if rank == 4 else (1, tokens, heads * width)
        return net.Mul(net.input(shape, "INT5"), 0.13)

    attrs |= {"q_num_heads": 4, "kv_num_heads": shared_heads} if rank == 3 else {}
    operands = operand(4, 4, 8), operand(shared_heads, 6, 8), operand(shared_heads, 6, 3)
    net.quant(net.Attention(*operands, ATTENTION_MASKS[mask](net), **attrs), 0.02137, 8)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rank": 3, "shared_heads": 2, "is_causal": 1},
        {"shared_heads": 1, "scale": 0.2, "mask": "bias"},
        {"shared_heads": 2, "mask": "boolean"},
        {"rank": 3, "mask": "lowest"},
        {"mask": "input", "is_causal": 1},
    ],
    ids=str,
)
def test_the_attention_operator(options):
    net = Net(opset=23)
    attention(net, **options)
    assert in_hardware(net).kinds.count("MatrixProduct") == 2


def test_an_attention_that_is_left_out_says_why():
    net = Net(opset=23)
    attention(net, softcap=3.0)
    net.MatMul(net.nodes[-1].outputs[0], net.weights((3, 2)))
    assert "softcap" in Built(net.model()).host["Attention"]


def codes_and_back(net, x):
    zero = np.int8(-23)
    return net.DequantizeLinear(
        net.Clip(net.QuantizeLinear(x, 0.0713, zero), np.int8(-99)), 0.0713, zero
    )


@pytest.mark.parametrize("quantizer", [lambda net, x: net.quant(x, 0.0713, 7), codes_and_back])
@pytest.mark.parametrize(
    "mask",
    [
        lambda net, x: net.Add(x, np.where(CAUSAL, 0, -np.inf)),
        lambda net, x: net.Where(CAUSAL, x, -1e4),
        from_booleans("filled", -np.inf),
        from_numbers(np.float32, -1e4),
        causal_too,
    ],
)
def test_a_quantizer_after_the_mask_is_that_of_plain_scores(mask, quantizer):
    net = Net()
    probabilities(net, quantizer(net, mask(net, wide(net))))
    result = in_hardware(net)
    assert softmax_layer(result).table_size and softmax_layer(result).x_type.bits <= 8
    rows = [i.layer.thresholds for i in result.design.layers if hasattr(i.layer, "levels")]
    assert all(len(table) == 1 for table in rows if table is not None)


@pytest.mark.parametrize(("opset", "axis"), [(13, 1), (11, 2)])
def test_onnxruntimes_quantized_softmax(opset, axis):
    net = Net(opset=opset)
    codes = net.QuantizeLinear(wide(net), 0.05, np.int8(3))
    scales = np.float32(0.05), np.int8(3), np.float32(0.0031), np.int8(-128)
    inputs = [codes, *map(net.constant, scales)]
    attrs = {"opset": opset, "axis": axis}
    net.nodes.append(Node("QLinearSoftmax", inputs, ["p"], attrs, "softmax", "com.microsoft"))
    net.samples["p"] = net[codes]
    in_hardware(net)


@sampled(4, scale=[0.11, 0.173, 0.31, 0.057])
def test_a_lone_visible_score_at_the_end_of_its_range(scale):
    net = Net()
    probabilities(net, net.Where(np.tril(CAUSAL, -1), narrow(net, scale=scale), -np.inf), bits=12)
    in_hardware(net, [{"x0": np.full((1, 2, 6, 6), -32, np.float32)}] * 2 + net.frames(2))


def test_a_mask_that_is_a_limit_is_not_mistaken_for_one_that_is_added():
    net = Net()
    x = wide(net)
    keeps = net.input((1, 1, 1, 6), draw=padding(bool))
    probabilities(net, net.Max(x, net.Where(keeps, -1.0, 0.5)))
    assert not tied_frames(net, Built(net.model()), net.frames())


def test_a_guarded_attention_of_which_one_token_is_read():
    net = Net(opset=23)
    attention(net, rank=3, mask="input")
    net.MatMul(net.Gather(net.nodes[-1].outputs[0], np.int64(0), axis=1), net.weights((12, 2)))
    assert softmax_layer(in_hardware(net)).inputs[0].size == 4 * 6


def detector_head():
    """Each side of a box is the mean of a Softmax over 8 bins, as in YOLOv8's DFL."""
    net = Net()
    bins = net.quant(net.Conv(net.input((1, 3, 2, 3), "INT4"), net.weights((32, 3, 1, 1))), 0.3, 6)
    bins = net.Transpose(net.Reshape(bins, [1, 4, 8, 6]), perm=[0, 2, 1, 3])
    distances = net.Conv(probabilities(net, bins, axis=1), np.arange(8.0).reshape(1, 8, 1, 1))
    net.quant(distances, 0.0313, 8, signed=False)
    return net


def test_a_detectors_head_keeps_the_order_of_its_anchors():
    assert "Reorder" not in in_hardware(detector_head()).kinds
