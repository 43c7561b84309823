"""Work that nothing reads is dropped, and what remains is still compared tensor by tensor."""

from dataclasses import replace

import numpy as np
import pytest

from finnlike import frontend
from finnlike.dataflow.design import Design
from finnlike.graph.graph import Graph
from finnlike.graph.parts import parts_of
from tests.networks.net import Built, Net, built

TOKENS, WIDTH = 7, 8


def dense(net, x, count):
    y = net.MatMul(x, net.weights((net[x].shape[-1], count)))
    return net.Add(y, net.rng.normal(size=count))


def block(net):
    """Two matrices and a residual add, on (1, tokens, width)."""
    x = net.input((1, TOKENS, WIDTH), "INT4")
    hidden = net.quant(net.Gelu(dense(net, x, 12)), 1.0)
    return net.quant(net.Add(x, net.quant(dense(net, hidden, WIDTH), 0.5, 6)), 0.7, 6)


READERS = {
    "first token": (1, lambda net, x: net.Gather(x, 0, axis=1)),
    "last token": (1, lambda net, x: net.Slice(x, [-1], [99], [1])),
    "every second, backwards": (5, lambda net, x: net.Slice(x, [5], [0], [1], [-2])),
    "split": (2, lambda net, x: net.Split(x, [5, 2], axis=1, outputs=2)[1]),
    "tokens first": (1, lambda net, x: net.Gather(net.Transpose(x, perm=[1, 0, 2]), 3)),
    "heads": (1, lambda net, x: net.Gather(net.Reshape(x, [1, TOKENS, 2, 4]), [2], axis=1)),
    "flat": (2, lambda net, x: net.Slice(net.Flatten(x), [WIDTH], [3 * WIDTH], [1])),
    "across tokens": (TOKENS, lambda net, x: net.Slice(net.Flatten(x), [3], [11], [1])),
    "mean": (1, lambda net, x: net.Gather(net.ReduceMean(x, [2], keepdims=0), [4], axis=1)),
    "two readers": (4, lambda net, x: net.Add(net.Gather(x, 1, axis=1), net.Gather(x, 4, axis=1))),
}


@pytest.mark.parametrize("reader", READERS)
def test_only_the_tokens_that_are_read_are_computed(reader):
    net, (tokens, read) = Net(), READERS[reader]
    net.quant(read(net, block(net)), 0.7, 6)
    result = built(net, ties=True)
    assert sum(i.layer.macs for i in result.design.layers) == tokens * 2 * WIDTH * 12
    assert result.kinds.count("MatrixVector") == 2


def test_a_fused_projection_gives_one_query_and_all_keys():
    net = Net()
    qkv = dense(net, net.input((1, TOKENS, WIDTH), "INT4"), 3 * WIDTH)
    heads = net.Transpose(net.Reshape(qkv, [1, TOKENS, 3, 2, 4]), perm=[2, 0, 3, 1, 4])
    q, k, v = (net.quant(net.Gather(heads, part), 2.0) for part in range(3))
    weights = net.quant(net.Relu(net.MatMul(q, net.Transpose(k, perm=[0, 1, 3, 2]))), 16.0)
    net.Gather(net.MatMul(weights, v), 0, axis=2)
    projections = WIDTH * WIDTH * (1 + 2 * TOKENS)
    assert frontend.macs(built(net, ties=True).model)[0] == projections + 2 * TOKENS * WIDTH


def test_a_tensor_that_is_an_output_stays_whole():
    net = Net()
    x = block(net)
    result = built(net, x, net.Gather(x, 0, axis=1), ties=True)
    assert not parts_of(Graph.from_model(result.model))


def test_host_nodes_are_cropped_and_compared_too():
    net = Net()
    y = net.MatMul(block(net), net.rng.normal(size=(WIDTH, 5)))
    net.Gather(net.quant(y, 0.01, 8), 2, axis=1)
    result = built(net, whole=False, ties=True)
    assert frontend.macs(result.model) == (2 * WIDTH * 12 + 5 * WIDTH, 2 * WIDTH * 12)


def test_a_fault_in_a_part_is_found_at_its_own_node():
    net = Net()
    net.Gather(block(net), 3, axis=1)
    result = Built(net.model(), standalone_thresholds=True)
    design = Design(result.model)
    first = next(i for i in design.layers if i.layer.macs)
    first.layer = replace(first.layer, weights=np.roll(first.layer.weights, 1, axis=1))
    (difference,) = frontend.diagnose(result.tidy, net.frames(1), design.to_model())
    assert (difference.tie, difference.layer) == (False, "MatrixVector_0")
    assert difference.node.startswith("MatMul") and difference.position[1] == 3
