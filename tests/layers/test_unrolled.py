"""Layers with a lane for every weight or channel: shallow pipelines, own widths, shift and clip."""

import numpy as np
import pytest

from finnlike.dataflow.layer import ChannelBounds
from finnlike.errors import BuildError
from finnlike.graph.types import IntType
from finnlike.layers.parts.adder_graph import AdderGraph, least_levels
from tests.layers.bench import make_bench
from tests.layers.matrices import dense, own_widths, shallow, unrolled


def test_shallow_pipelines_keep_the_contract(tmp_path):
    cases = list(shallow())
    assert all(f.pipelining in layer.pipelinings(f) for layer, f in cases)
    make_bench(cases, tmp_path).check()


@pytest.mark.parametrize("operands", [1, 2, 3, 12, 18, 19, 37, 54])
def test_a_graph_keeps_to_its_levels_however_much_it_could_share(operands):
    """The first result has a term for each operand, and the rest would share every pair."""
    weights = np.zeros((1, operands, 12), int)
    weights[..., :4] = [1, 2, -4, 8]
    levels = least_levels(weights)
    assert 2 * 3 ** (levels - 1) >= operands > 2 * 3 ** (levels - 2)
    graph = AdderGraph(weights, IntType(4), 16, levels=levels)
    assert graph.latency == levels
    heights = graph.staging(1)["HEIGHTS"]
    assert max(heights.value.to_bytes(heights.width // 8, "little")) == levels - 1


def test_bounds_narrow_the_operands_and_none_widens_them_again():
    layer = dense("INT8", "INT4", 4, 2)
    narrow = layer.with_input_bounds(ChannelBounds(np.array([0, -9]), np.array([3, 2])))
    assert narrow.operand_bits.tolist() == [[3, 5, 3, 5]]
    assert narrow.with_input_bounds(None).operand_bits is None
    assert layer.with_input_bounds(ChannelBounds(np.zeros(8, int), np.ones(8, int))) is layer


def test_an_operand_that_is_wider_than_promised_stops_the_simulation(tmp_path):
    bench = make_bench([unrolled(own_widths(dense("UINT4", "INT4", 4, 2)))], tmp_path)
    (edge,) = bench.partition.inputs
    bench.tensors[edge.name][-1, -1, 0, 1] = 4
    with pytest.raises(BuildError, match="more bits than its adders"):
        bench.run()
