"""Matrix products of two activations."""

from math import prod

import numpy as np
import pytest

from finnlike.devices import REFERENCE_DEVICE
from finnlike.layers.fifo import Fifo
from finnlike.layers.matrix_product import MatrixProduct
from finnlike.layers.rearrange import Reorder
from finnlike.plan.estimate import performance
from finnlike.plan.fifos import size_fifos
from finnlike.plan.folding import fold
from finnlike.plan.goal import Goal
from tests.networks.check import check_rtl
from tests.networks.net import Net, built

TOKENS, WIDTH = 5, 3


def products(result):
    return [i.layer for i in result.design.layers if isinstance(i.layer, MatrixProduct)]


def heads(net, x, count):
    """A quantized projection, as [1, head, token, feature]."""
    y = net.quant(net.MatMul(x, net.weights((net[x].shape[-1], count * WIDTH))), 4.0)
    return net.Transpose(net.Reshape(y, [1, -1, count, WIDTH]), perm=[0, 2, 1, 3])


def repeated(net, x, times):
    """Each head so many times, as exporters write it for grouped-query attention."""
    _, count, *matrix = net[x].shape
    copies = net.Expand(net.Unsqueeze(x, [2]), [1, count, times, *matrix])
    return net.Reshape(copies, [1, count * times, *matrix])


def attention(net, queries, keys, count=4, shared=1):
    """With a ReLU for the Softmax, and a projection of the merged heads."""
    x = net.input((1, queries, 6), "INT4")
    memory = x if keys == queries else net.input((1, keys, 6), "INT4")
    k, v = (repeated(net, heads(net, memory, count // shared), shared) for _ in "kv")
    scores = net.MatMul(heads(net, x, count), net.Transpose(k, perm=[0, 1, 3, 2]))
    mixed = net.MatMul(net.quant(net.Relu(scores), 32.0, signed=False), v)
    merged = net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), [1, queries, -1])
    net.MatMul(net.quant(merged, 1024.0), net.weights((count * WIDTH, 2)))


@pytest.mark.parametrize(
    ("queries", "shared"), [(TOKENS, 1), (7, 1), (2, 1), (TOKENS, 2), (TOKENS, 4)]
)
def test_attention_moves_nothing_and_stores_each_key_once(queries, shared):
    net = Net()
    attention(net, queries, TOKENS, shared=shared)
    result = built(net)
    assert not {"Reorder", "Select"} & set(result.kinds)
    scores, mixed = products(result)
    assert (scores.transposed, mixed.transposed) == (True, False)
    assert scores.inputs[1].size == mixed.inputs[1].size == TOKENS * 4 // shared * WIDTH


@pytest.mark.parametrize("cycles", [1500, 6000])
def test_little_waits_in_fifos_but_one_frame_of_queries(cycles):
    net, tokens = Net(), 37
    attention(net, tokens, tokens)
    design = built(net).design
    fold(design, Goal(cycles))
    size_fifos(design, REFERENCE_DEVICE)
    fifos = [i.layer for i in design.layers if isinstance(i.layer, Fifo)]
    assert performance(design, sized=True).cycles_per_frame <= cycles
    assert sum(fifo.depth * fifo.lanes for fifo in fifos) < 1.25 * tokens * 4 * WIDTH


@pytest.mark.slow
@pytest.mark.parametrize(("queries", "shared"), [(TOKENS, 1), (7, 2), (1, 1)])
def test_attention_in_rtl(queries, shared):
    net = Net()
    attention(net, queries, TOKENS, shared=shared)
    check_rtl(built(net), net.frames(), seed=queries)


def test_a_lone_query_is_buffered_in_place_of_the_keys():
    net = Net()
    attention(net, 1, 11)
    result = built(net)
    scores, _ = products(result)
    assert (scores.rows, scores.inputs[1].size) == (11, 4 * WIDTH)
    reordered = [i.layer.block for i in result.design.layers if isinstance(i.layer, Reorder)]
    assert reordered == [11 * 4]  # the scores, and neither keys nor values


DOT_PRODUCTS = [((3,), (3,)), ((2, 1, 3), (2, 3, 1))]
SHAPES = [
    *DOT_PRODUCTS,
    ((4, 3), (3, 5)),
    ((3,), (3, 5)),
    ((2, 4, 3), (3,)),
    ((4, 1), (1, 5)),
    ((2, 4, 3), (3, 5)),
    ((4, 3), (2, 3, 5)),
    ((2, 1, 4, 3), (3, 3, 5)),
    ((2, 3, 4, 3), (2, 1, 3, 5)),
    ((2, 3, 4, 3), (1, 3, 3, 5)),
    ((2, 3, 4, 3), (2, 3, 3, 5)),
]


def two_tensors(net, left, right, datatype="INT4", **options):
    """Parts of one input, since a second input would be taken for weights."""
    x = net.input((1, prod(left) + prod(right)), datatype, **options)
    parts = net.Split(x, [prod(left), prod(right)], axis=1, outputs=2)
    return [
        net.Reshape(part, list(shape)) for part, shape in zip(parts, (left, right), strict=True)
    ]


@pytest.mark.parametrize("shapes", SHAPES)
def test_any_shapes_in_any_order(shapes):
    for seed in range(3):
        net = Net(seed)
        orders = [net.rng.permutation(len(shape)) for shape in shapes]
        stored = two_tensors(net, *map(np.take, shapes, orders))
        pairs = zip(stored, orders, strict=True)
        net.MatMul(*(net.Transpose(x, perm=np.argsort(order).tolist()) for x, order in pairs))
        assert bool(products(built(net))) == (shapes not in DOT_PRODUCTS)


@pytest.mark.parametrize("left_axis", range(3))
@pytest.mark.parametrize("right_axis", range(3))
def test_a_scale_passes_unless_it_varies_within_a_sum(left_axis, right_axis):
    def scaled(x, axis):
        scale = np.float32([0.5, 0.75, 1.25, 0.375, 1.5][: net[x].shape[axis]])
        return net.Mul(x, scale.reshape(-1, *[1] * (2 - axis)))

    net = Net()
    a, b = two_tensors(net, (2, 4, 3), (2, 3, 5))
    net.MatMul(scaled(a, left_axis), scaled(b, right_axis))
    assert ("Requantize" in built(net).kinds) == (left_axis == 2 or right_axis == 1)


@pytest.mark.parametrize("zero_points", [(0, 0), (131, 0), (0, 7), (255, 128)])
def test_zero_points(zero_points):
    def draw(rng, shape):
        return rng.integers(256, size=shape, dtype=np.uint8)

    net = Net()
    a, b = two_tensors(net, (2, 4, 3), (2, 3, 5), None, draw=draw)
    net.MatMulInteger(a, b, *map(np.uint8, zero_points))
    assert products(built(net))


def test_a_tensor_times_itself():
    net = Net()
    x = net.input((1, 6, 4), "BIPOLAR")
    net.Einsum(x, x, equation="bik,bjk->bij")
    result = built(net)
    assert len(products(result)) == 1 and "Reorder" not in result.kinds
