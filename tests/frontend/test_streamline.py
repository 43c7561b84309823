"""Scales, biases, views and branches on their way through the walk."""

import numpy as np
import pytest

from finnlike.graph.graph import Graph
from tests.networks.net import Built, Net, built


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("op", ["Conv", "Gemm"])
def test_a_bias_is_kept_even_in_the_last_layer(op, quantized):
    net = Net()
    bias = net.quant([0.3, -1.2], 0.25, 16) if quantized else [0.25, -1.25]
    tail = (1, 1) if op == "Conv" else ()
    getattr(net, op)(net.input((1, 2, *tail), "UINT4"), np.eye(2).reshape(2, 2, *tail), bias)
    assert built(net)(np.reshape([3, 5], (1, 2, *tail))).ravel().tolist() == [3.25, 3.75]


def test_a_negative_scale_flips_a_maximum():
    net = Net()
    y = net.Mul(net.input((1, 2, 1, 2), "INT4"), np.reshape([-1.0, 1.0], (2, 1, 1)))
    net.MaxPool(y, kernel_shape=[1, 2])
    assert built(net)([[[[-8, 5]], [[-8, 5]]]]).ravel().tolist() == [8, 5]


def test_negative_and_zero_gains_before_thresholds():
    net = Net()
    y = net.BatchNormalization(
        net.input((1, 3), "INT4"), [1.0, -1.0, 0.0], [0.0, 0.0, 2.0], [0.0] * 3, [1.0] * 3
    )
    net.quant(y, 1, 2, False)
    result = built(net)
    assert [result([[x] * 3])[0].tolist() for x in (-7, 1)] == [[0, 3, 2], [1, 0, 2]]


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        (1.0, [1, 4, 2, 5, 0]),
        (-1.0, [3, 0, 2, 5, 1]),
        ([1.0, 1.0, -1.0, 1.0, 0.5, 1.0], [2, 4, 1, 5, 0]),
    ],
)
def test_top_k_of_negative_scores_with_ties(gains, expected):
    net = Net()
    net.TopK(net.Mul(net.input((1, 6), "INT4"), gains), [5], outputs=2)
    result = built(net)
    assert result.kinds[-1] == "TopK"
    assert result([[-5, -1, -3, -8, -1, -3]])[0].tolist() == expected


def test_every_reader_of_a_fork_keeps_its_value():
    net = Net()
    y = net.Mul(net.MatMul(net.input((1, 4), "INT4"), net.weights((4, 4))), 3.0)
    same = net.Identity(y)
    result = built(net, net.quant(same, 2), y, net.MatMul(y, net.weights((4, 2))), same)
    assert result.kinds.count("Fork") == 1


def test_a_shared_constant_is_not_changed_for_one_reader():
    net = Net()
    x, weights = net.input((1, 3), "UINT4"), net.weights((3, 3))
    built(net, net.MatMul(net.Mul(x, [1.0, 2.0, -3.0]), weights), net.MatMul(x, weights))


def test_generated_names_are_unique_and_stable():
    def make():
        net = Net()
        y = net.input((1, 1, 4, 4), "UINT2")
        for name in ("conv", "conv", "", ""):
            y = net.Conv(y, np.ones((1, 1, 3, 3)), pads=[1] * 4, name=name)
        return built(net)

    first, second = make(), make()
    for model in (first.tidy, first.model):
        names = [node.name for node in model.graph.node]
        assert all(names) and len(set(names)) == len(names)
    assert first.model.model.SerializeToString() == second.model.model.SerializeToString()


@pytest.mark.parametrize(("scales", "factors"), [((0.5, 0.5), (1, 1)), ((0.75, 0.5), (3, 2))])
def test_unequal_scales_meet_exactly(scales, factors):
    net = Net()
    net.Add(*(net.quant(net.input((1, 5)), scale) for scale in scales))
    (instance,) = built(net).design.layers
    assert (instance.layer.a_factor, instance.layer.b_factor) == factors


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Concat"])
@pytest.mark.parametrize("scale", [0.5, 0.3719, 1.3e-5, np.linspace(0.2, 0.9, 6)])
def test_branches_with_any_scales_feed_a_matrix(op, scale):
    net = Net()
    x = net.quant(net.input((1, 6)), 0.41, zero=1)
    y = net.quant(net.MatMul(x, net.weights((6, 6))), scale, 8)
    joined = net.Concat(x, y, axis=1) if op == "Concat" else getattr(net, op)(x, y)
    net.MatMul(joined, net.weights((net[joined].shape[1], 3)))
    built(net, ties=True)


def test_flatten_vanishes_into_the_weights():
    net = Net()
    y = net.quant(net.Conv(net.input((1, 2, 4, 5), "UINT4"), net.weights((3, 2, 2, 2))), 2)
    net.MatMul(net.Flatten(y), net.weights((36, 4)))
    result = built(net)
    assert result.kinds == ["Window", "MatrixVector", "Thresholds", "MatrixVector"]
    assert not result.host


def test_a_channels_last_model_needs_no_reordering():
    net = Net()
    x = net.Transpose(net.quant(net.input((1, 5, 4, 3), "UINT8"), 16), perm=[0, 3, 1, 2])
    net.Transpose(net.Conv(x, net.weights((2, 3, 2, 2))), perm=[0, 2, 3, 1])
    assert built(net).kinds == ["Thresholds", "Window", "MatrixVector"]


def test_views_at_the_edges_and_after_a_fork():
    net = Net()
    x = net.Transpose(net.Reshape(net.input((1, 24), "INT4"), [1, 4, 2, 3]), perm=[0, 2, 3, 1])
    y = net.quant(net.Conv(x, net.weights((3, 2, 1, 1))), 0.5)
    turned = net.Conv(net.Transpose(y, perm=[0, 3, 2, 1]), net.weights((2, 4, 2, 2)))
    result = built(net, net.Reshape(y, [6, 6]), turned, net.Slice(y, [1], [3], [3]))
    assert result.kinds.count("Reorder") == 1


@pytest.mark.parametrize(
    ("left", "right", "constant"),
    [
        ((2, 3, 5), (5, 4), 1),
        ((3, 5), (5,), 1),
        ((5,), (5, 2), 1),
        ((1, 3, 5), (1, 5, 2), 1),
        ((4, 3), (1, 3, 5), 0),
        ((3,), (1, 3, 5), 0),
        ((2, 3, 4, 5), (3, 5, 2), 1),
        ((4, 5), (2, 3, 5, 2), 1),
        ((3, 1, 4, 5), (3, 2, 5, 2), 0),
    ],
)
def test_matrix_products_over_any_leading_axes(left, right, constant):
    net = Net()
    shapes = enumerate((left, right))
    net.MatMul(*(net.weights(s) if at == constant else net.input(s, "INT4") for at, s in shapes))
    built(net)


@pytest.mark.parametrize("shape", [(1, 4, 3), (2, 2, 3, 5), (1, 3)])
def test_the_product_of_two_activations(shape):
    net = Net()
    x = net.quant(net.input(shape), 0.3, zero=1)
    keys = net.quant(net.MatMul(x, net.weights(shape[-1:] * 2)), 0.4)
    rank = len(shape)
    net.MatMul(x, net.Transpose(keys, perm=[*range(rank - 2), rank - 1, rank - 2]))
    assert ("Combine" if shape == (1, 3) else "MatrixProduct") in built(net, ties=True).kinds


@pytest.mark.parametrize("constant", [0, 1])
@pytest.mark.parametrize("flips", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm_in_every_arrangement(flips, constant):
    net = Net()
    shapes = [shape[:: 1 - 2 * flip] for shape, flip in zip([(2, 3), (3, 4)], flips, strict=True)]
    operands = [
        net.weights(s) if at == constant else net.input(s, "INT4") for at, s in enumerate(shapes)
    ]
    net.Gemm(*operands, [[1.0], [2.0]], transA=flips[0], transB=flips[1], alpha=0.5, beta=-2.0)
    built(net)


@pytest.mark.parametrize("scales", [0.37, [[0.3, 0.7, 0.11]], np.linspace(0.1, 0.9, 20)[:, None]])
@pytest.mark.parametrize("bits", [2, 8, 16])
def test_weights_are_recovered_at_their_own_width(scales, bits):
    net = Net()
    weights = net.weights((20, 3), bits, np.float32(scales))
    net.MatMul(net.input((1, 20), "UINT2"), net.Transpose(net.Transpose(weights)))
    layer = built(net).design.layers[-1].layer
    np.testing.assert_array_equal(layer.weights[0], np.rint(net[weights] / np.float32(scales)))


def test_weights_whose_quantizer_was_folded_away():
    net = Net()
    codes = net.rng.integers(-7, 8, (20, 3))
    net.MatMul(net.input((1, 20), "UINT2"), codes * np.array([0.0123, 0.77, 0.301]))
    np.testing.assert_array_equal(built(net).design.layers[0].layer.weights[0], codes)


@pytest.mark.parametrize("quantizer_first", [False, True])
def test_embedding(quantizer_first):
    net = Net()
    ids = net.input((1, 5), draw=lambda rng, shape: rng.integers(0, 11, shape))
    table = net.rng.normal(size=(11, 4))
    y = (
        net.Gather(net.quant(table, 0.3), ids)
        if quantizer_first
        else net.quant(net.Gather(table, ids), 0.3)
    )
    net.MatMul(y, net.weights((4, 2)))
    assert built(net).kinds == ["Lookup", "MatrixVector"]


@pytest.mark.parametrize("op", ["Resize", "DepthToSpace"])
def test_upsampling_at_the_end_is_still_hardware(op):
    net = Net()
    y = net.quant(net.Conv(net.input((1, 2, 3, 4), "UINT4"), net.weights((8, 2, 1, 1))))
    net.Resize(y, "", [1.0, 1.0, 2.0, 3.0]) if op == "Resize" else net.DepthToSpace(y, blocksize=2)
    last = built(net).design.layers[-1].layer
    assert last.outputs[0].shape == ((1, 6, 12, 8) if op == "Resize" else (1, 6, 8, 2))


def test_a_float_input_is_quantized_on_the_host_and_streams_channels_last():
    net = Net()
    net.Conv(net.quant(net.input((1, 3, 4, 5)), 0.125, 8), net.weights((2, 3, 2, 2)))
    result = built(net)
    assert "runs on the host" in result.host["Quant"]
    (entry,) = (n for n in Graph.from_model(result.model).nodes if n.op_type == "ToStream")
    assert (entry.attrs["perm"], entry.attrs["dtype"]) == ([0, 2, 3, 1], "INT8")


@pytest.mark.parametrize(("standalone", "count"), [(False, 0), (True, 1)])
def test_narrow_thresholds_are_fused_unless_asked_apart(standalone, count):
    net = Net()
    net.quant(net.MatMul(net.input((1, 8), "INT4"), net.weights((8, 4))), 2, 2)
    result = Built(net.model(), standalone_thresholds=standalone)
    result.check(net.frames())
    assert result.kinds.count("Thresholds") == count
