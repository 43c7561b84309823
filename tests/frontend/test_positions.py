"""Constants that differ by token become small tables, and never a quantizer for each element."""

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from tests.networks.net import Net, built

TOKENS, HEADS, WIDTH = 17, 3, 8
ANGLES = np.outer(np.arange(TOKENS), 10000.0 ** -np.linspace(0, 1, WIDTH // 2, endpoint=False))


def stored_tables(result):
    """For each layer with tables by position: the words and the bits of its factors and biases."""
    layers = [i.layer for i in result.design.layers if getattr(i.layer, "by_position", False)]
    images = (layer.rtl(Folding()._replace(res_type="dsp")).images for layer in layers)
    return [{name: (len(x.words), x.bits) for name, x in found.items()} for found in images]


def threshold_rows(result):
    return sum(len(getattr(i.layer, "thresholds", ())) for i in result.design.layers)


@pytest.mark.parametrize("bits", [3, 8])
@pytest.mark.parametrize("gains", [1, 3 * WIDTH])
def test_a_position_table_is_one_narrow_bias_for_each_element(bits, gains):
    net = Net()
    x = net.Mul(net.input((1, TOKENS, 3 * WIDTH), "INT8"), net.rng.uniform(0.01, 0.02, gains))
    positions = net.rng.normal(size=(TOKENS, 3 * WIDTH))
    positions[2, 5] = 50  # it saturates, whatever the code
    net.quant(net.Add(x, positions), 7.3 / 2**bits, bits)
    result = built(net, ties=True)
    (tables,) = stored_tables(result)
    assert result.kinds == ["Requantize"]
    assert (tables["factors"][0], tables["biases"][0]) == (gains, positions.size)
    assert tables["biases"][1] <= bits + 14


def by_halves(net, x):
    cos, sin = (np.tile(f(ANGLES), 2) for f in (np.cos, np.sin))
    first, second = net.Split(x, axis=-1, num_outputs=2, outputs=2)
    return net.Add(net.Mul(x, cos), net.Mul(net.Concat(net.Neg(second), first, axis=-1), sin))


def by_pairs(net, x):
    even, odd = (net.Slice(x, [start], [WIDTH], [3], [2]) for start in (0, 1))
    cos, sin = np.cos(ANGLES), np.sin(ANGLES)
    parts = (
        net.Sub(net.Mul(even, cos), net.Mul(odd, sin)),
        net.Add(net.Mul(even, sin), net.Mul(odd, cos)),
    )
    return net.Reshape(net.Concat(*(net.Unsqueeze(y, [4]) for y in parts), axis=4), net[x].shape)


def operator(**attrs):
    def rotate(net, x):
        angles = ANGLES[:, : attrs.get("rotary_embedding_dim", WIDTH) // 2]
        if "num_heads" in attrs:
            x = net.Reshape(net.Transpose(x, perm=[0, 2, 1, 3]), [1, TOKENS, -1])
        return net.RotaryEmbedding(x, np.cos(angles), np.sin(angles), [range(TOKENS)], **attrs)

    return rotate


ROTATIONS = {
    "halves": by_halves,
    "pairs": by_pairs,
    "halves, scaled": lambda net, x: net.Div(by_halves(net, x), 1.7),
    "operator": operator(),
    "operator, interleaved": operator(interleaved=1, num_heads=HEADS),
    "operator, in part": operator(rotary_embedding_dim=4),
}


@pytest.mark.parametrize(("bits", "zero"), [(4, 0), (8, 3)])
@pytest.mark.parametrize("rotation", ROTATIONS)
def test_a_rotary_embedding_has_tables_that_all_heads_share(rotation, bits, zero):
    net = Net(opset=23)
    x = net.quant(net.input((1, TOKENS, HEADS, WIDTH)), 0.023, 8, zero=zero)
    y = ROTATIONS[rotation](net, net.Transpose(x, perm=[0, 2, 1, 3]))
    net.quant(y, 5.1 / 2**bits, bits)
    result = built(net, ties=True, frames=net.frames(4))
    tables = stored_tables(result)
    assert tables and threshold_rows(result) <= 1
    assert all(x["factors"][0] <= TOKENS * WIDTH and x["biases"][0] == 1 for x in tables)
    assert max(x["factors"][1] for x in tables) <= 26 + bits


@pytest.mark.parametrize("mode", ["ROUND", "HALF_UP", "HALF_DOWN", "FLOOR"])
def test_a_rotation_by_no_angle_keeps_values_on_their_boundaries(mode):
    net = Net()
    x = net.Mul(net.input((1, HEADS, TOKENS, WIDTH), "INT6"), 0.125)
    net.quant(by_halves(net, x), 0.75, 4, mode=mode)
    frame = {"x0": np.resize(np.float32([3, 9, -3, 15, -9]), net[x].shape)}
    first_token = built(net, ties=True, frames=[frame]).run(frame)[net.nodes[-1].outputs[0]][
        0, :, 0
    ]
    rounded = {"ROUND": [0, 2, 0, 2, -2], "HALF_UP": [1, 2, -1, 3, -2]}
    rounded |= {"HALF_DOWN": [0, 1, 0, 2, -1], "FLOOR": [0, 1, -1, 2, -2]}
    np.testing.assert_array_equal(first_token[0, :5], 0.75 * np.array(rounded[mode]))
