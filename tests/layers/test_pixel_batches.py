"""Pixels that share the weights of a folded matrix."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from finnlike.dataflow.folding import Folding
from finnlike.devices import REFERENCE_DEVICE
from finnlike.sim.rtl import Simulator
from finnlike.timing.partition import standalone_interval
from tests.layers.bench import make_bench, random_cases
from tests.layers.cases import pick
from tests.layers.icarus import Icarus, needs_icarus
from tests.layers.matrices import batched, dense
from tests.layers.stalls import overstated, schedule_of


def random_batches(count):
    """Any lanes and style, with a batch of any size."""
    rng = np.random.default_rng(0)
    for layer, _ in random_cases("MatrixVector", count):
        layer, pins = (
            replace(layer, pixels=(int(rng.integers(5, 9)),)),
            {"pixels": pick(rng, 2, 3, 5)},
        )
        foldings = [f for f in layer.foldings(pins) if f.pixels == pins["pixels"]]
        yield layer, pick(rng, *layer.styles(pick(rng, *foldings)))


def test_batches_keep_the_contract(tmp_path):
    streamed = dense("INT8", "INT8", 3, 2, frame=3), Folding(1, 2, 2, ram_style="external")
    bench = make_bench([*islice(batched(), 4), streamed], tmp_path)
    bench.check()
    run = bench.run_paused("slow sinks")
    for instance in bench.partition.layers:
        for claim, schedule in overstated(schedule_of(instance)):
            assert run.first_difference(instance, schedule), (claim, instance.folding)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["xc7", "xcup", "versal", "ecp5"])
def test_many_batches_keep_it_as_synthesized(family, tmp_path):
    bench = make_bench([*batched(), *random_batches(30)], tmp_path, family)
    bench.simulator = Simulator(tmp_path, synthesis=True)
    bench.check()


@needs_icarus
def test_a_short_batch_gives_no_unknown_value(tmp_path):
    bench = make_bench(batched(), tmp_path)
    bench.check_values(bench.run(Icarus(tmp_path), stalls=0.3))


def test_every_batch_that_is_offered_keeps_its_multipliers_busy():
    layer = dense("UINT4", "INT4", 48, 24, frame=20)
    depthwise = replace(layer, weights=np.ones((64, 9, 1), int) * 3)
    for matrix in (layer, depthwise):
        offered = [f for f in matrix.foldings({}) if f.pixels > 1 and matrix.buffer_bits(f)]
        assert offered
        for f in offered:
            alone = matrix.cycles(f._replace(pixels=1))
            assert standalone_interval(matrix.schedule(f)) * f.pixels == alone, f


def test_sharing_halves_the_blocks_of_a_wide_and_shallow_memory():
    layer = dense("UINT4", "INT4", 512, 512, frame=196)
    alone, shared = (Folding(pe, 64, pixels, ram_style="block") for pe, pixels in ((16, 1), (8, 2)))
    assert layer.cycles(alone) == layer.cycles(shared)
    blocks = [layer.parts(f, REFERENCE_DEVICE.traits)["weights"].bram for f in (alone, shared)]
    assert blocks == [114, 57]


def test_pinned_lanes_are_not_multiplied_by_a_batch():
    layer = dense("UINT4", "INT4", 48, 24, frame=20)
    assert {f.pixels for f in layer.foldings({"pe": 4, "simd": 8}) if f.pe == 4} == {1}
