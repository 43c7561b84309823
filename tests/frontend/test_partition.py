from math import prod

import pytest

from tests.networks.net import Net, built


def test_nothing_is_expanded_before_it_crosses_to_a_later_partition():
    tokens, features = 8, 4
    net = Net()
    x = net.input((1, tokens, features), "INT4")
    values = net.quant(net.MatMul(x, net.weights((features, features))), 0.5)
    scores = net.MatMul(x, net.weights((features, tokens)))
    net.MatMul(net.quant(net.Hardmax(scores), 0.25), values)
    first, _ = built(net, whole=False).design.partitions
    crossing = sorted(prod(edge.tensor.shape) for edge in first.outputs)
    assert crossing == [tokens * features, tokens * tokens]


REPEATS = {
    "expand": lambda net, x: net.Reshape(net.Expand(x, [3, 4, 2, 5]), [1, 12, 2, 5]),
    "tile": lambda net, x: net.Tile(x, [1, 1, 3, 1]),
    "resize": lambda net, x: net.Resize(x, "", [1.0, 1, 2, 1]),
}


@pytest.mark.parametrize("repeat", REPEATS)
def test_nothing_is_repeated_before_it_crosses_the_host_boundary(repeat):
    def matrix(x):
        return net.MatMul(x, net.weights((5, 5)))

    net = Net()
    x = REPEATS[repeat](net, net.quant(matrix(net.input((1, 4, 2, 5), "INT4"))))
    on_host = net.ReduceMax(net.Sin(x), [1, 2])
    matrix(net.quant(REPEATS[repeat](net, net.Tile(on_host, [1, 4, 2, 1])), 0.1))
    first, second = built(net, whole=False, ties=True).design.partitions
    assert [edge.tensor.size for edge in (*first.outputs, *second.inputs)] == [40, 5]
