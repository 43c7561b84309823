"""FIFOs hold the rate with not a beat to spare, and the user's cannot hang the design."""

import pytest

from finnlike.devices import REFERENCE_DEVICE
from finnlike.errors import ConfigError
from finnlike.graph.types import IntType
from finnlike.layers.concat import Concat
from finnlike.layers.fifo import Fifo
from finnlike.plan.estimate import performance, resources
from finnlike.plan.fifos import FifoSpec, buffers, fifo_depths, set_fifo_depths, size_fifos, sizing
from finnlike.plan.fifos.ready_paths import LONGEST_READY_PATH
from finnlike.plan.folding import fold
from finnlike.plan.goal import UNLIMITED, Goal
from finnlike.timing import solver
from tests.plan.nets import Net, long_bypass, mlp, resnet, small_cnn


def sized(design, cycles, pins=None):
    plan = fold(design, Goal(cycles), pins)
    size_fifos(design, None)
    return plan


def holds(design, depths, cycles):
    try:
        set_fifo_depths(design, depths)
    except ConfigError:
        return False
    return performance(design, sized=True).cycles_per_frame <= cycles


def bypass_elements(design):
    fifos = [i.layer for i in design.layers if isinstance(i.layer, Fifo)]
    return max(fifo.depth * fifo.lanes for fifo in fifos)


@pytest.mark.parametrize("cycles", [12, 60, 400, 3000])
@pytest.mark.parametrize("make", [small_cnn, lambda: resnet(3), lambda: mlp(49, 30, 30, 10)])
def test_the_depths_hold_the_rate_and_none_can_lose_a_beat(make, cycles):
    design = make()
    plan = sized(design, cycles)
    depths = fifo_depths(design)
    assert holds(design, depths, plan.cycles)
    for name, spec in depths.items():
        for depth in (0, spec.depth - 1):
            assert not holds(design, depths | {name: FifoSpec(depth)}, plan.cycles), name


@pytest.mark.parametrize("dear_streams", [0, 2, 6])
def test_a_large_branching_design_holds_the_rate_with_little_to_spare(dear_streams, monkeypatch):
    design = long_bypass(size=48, channels=8)
    plan = sized(design, 100_000)
    least = sum(spec.depth for spec in fifo_depths(design).values())
    monkeypatch.setattr(buffers, "_DEAR_STREAMS", dear_streams)
    sizing._depths.cache_clear()
    size_fifos(design, None)
    sizing._depths.cache_clear()
    depths = fifo_depths(design)
    assert holds(design, depths, plan.cycles)
    assert least < sum(spec.depth for spec in depths.values()) < 2 * least


def test_branches_that_take_turns_in_a_large_partition_are_stored_at_their_ends(monkeypatch):
    net = Net()
    a, b = (net.conv(x, 4) for x in net.fork(net.input(1, 24, 24, 4)))
    a, b = (net.quantize(x) for x in (a, b))
    net.add(Concat((1,), 22 * 22 * 4, 22 * 22 * 4, IntType(2), IntType(2)), a, b)
    design = net.design()
    plan = fold(design, Goal(100_000))
    monkeypatch.setattr(buffers, "_DEAR_STREAMS", 0)
    sizing._depths.cache_clear()
    size_fifos(design, None)
    sizing._depths.cache_clear()
    deepest = max(design.layers, key=lambda instance: instance.layer.queue_depth)
    assert deepest.outputs[0] == design.layers[-1].inputs[1]
    assert holds(design, fifo_depths(design), plan.cycles)


def test_layers_that_keep_step_get_no_fifo():
    design = mlp(16, 16, 4)
    assert sized(design, 1).cycles == 1
    assert fifo_depths(design) == {}


def test_a_fast_source_before_a_slow_layer_needs_no_store():
    net = Net()
    net.conv(net.quantize(net.input(1, 40, 40, 8)), 8, kernel=1)
    design = net.design()
    pins = {"Thresholds_0": {"pe": 8}, "MatrixVector_0": {"pe": 1, "simd": 8}}
    assert sized(design, None, pins).cycles == 40 * 40 * 8
    assert fifo_depths(design) == {}


def wide_residual(width, channels=4):
    net = Net()
    net.residual(net.input(1, 4, width, channels))
    return net.design()


def test_a_bypass_holds_the_lag_of_the_long_branch():
    design = wide_residual(100)
    sized(design, 4000)
    assert 2 * 100 * 4 < bypass_elements(design) < 2.2 * 100 * 4


def test_a_bypass_may_be_deeper_than_32768_beats():
    design = wide_residual(20_000, channels=1)
    plan = sized(design, 4 * 20_000 + 1000)
    assert max(spec.depth for spec in fifo_depths(design).values()) > 40_000
    assert performance(design, sized=True).cycles_per_frame == plan.cycles


def test_a_bypass_may_hold_many_frames():
    net = Net()
    long, bypass = net.fork(net.input(4))
    for _ in range(5):
        long = net.dense(long, 4)
    net.sum(long, bypass)
    design = net.design()
    sized(design, 1)
    assert performance(design, sized=True).cycles_per_frame == 1
    assert fifo_depths(design)["Combine_0.1"].depth > 20


def test_depths_that_deadlock_are_refused_with_the_streams():
    design = wide_residual(16)
    fold(design, Goal(), {name: {"pe": 4} for name in ("Fork_0", "Combine_0")})
    with pytest.raises(ConfigError) as caught:
        set_fifo_depths(design, {"Combine_0.1": FifoSpec(4)})
    full, empty = str(caught.value).splitlines()[1:3]
    assert full == "  Full streams:  Fork_0 -> Fifo_0, Fifo_0 -> Combine_0"
    assert "Window_1 ->" in empty and "Fifo_0" not in empty


def test_depths_that_are_only_slow_are_taken_and_the_rate_says_so():
    design = small_cnn()
    plan = sized(design, 3000)
    set_fifo_depths(design, {})
    assert performance(design, sized=True).cycles_per_frame > plan.cycles


def test_the_exported_foldings_and_depths_rebuild_the_design():
    def described(design):
        return [(i.name, i.layer.rtl(i.folding).parameters) for i in design.layers]

    design, again = resnet(2), resnet(2)
    sized(design, 300)
    fold(again, Goal(), {i.name: i.settings for i in design.layers if not i.layer.glue})
    set_fifo_depths(again, fifo_depths(design))
    assert described(again) == described(design)


def test_the_ports_of_the_top_can_have_fifos():
    design = mlp(8, 8)
    fold(design, Goal(8))
    depths = {"MatrixVector_0": FifoSpec(9, "block"), "MatrixVector_0.out0": FifoSpec(2)}
    set_fifo_depths(design, depths)
    assert [i.name for i in design.layers] == ["Fifo_0", "MatrixVector_0", "Fifo_1"]
    assert fifo_depths(design) == depths | {"MatrixVector_0.out0": (2, "distributed")}


@pytest.mark.parametrize(
    ("depths", "message"),
    [
        ({"MatrixVektor_1": FifoSpec(2)}, "does not have. Did you mean 'MatrixVector_1'"),
        ({"MatrixVector_1": FifoSpec(-2)}, "cannot have depth -2"),
        ({"MatrixVector_1": FifoSpec(2, "block")}, "ram_style 'block'. Use one of distributed"),
    ],
)
def test_an_impossible_fifo_is_refused(depths, message):
    design = mlp(8, 8, 8)
    fold(design, Goal(8))
    with pytest.raises(ConfigError, match=message):
        set_fifo_depths(design, depths)


def test_a_deep_fifo_takes_the_memory_that_is_asked_for_or_left():
    def style():
        return max(fifo_depths(design).values()).ram_style

    design = wide_residual(1000)
    fold(design, Goal(16000, budget=UNLIMITED._replace(bram=0)))
    size_fifos(design, REFERENCE_DEVICE)
    assert style() == "block"
    size_fifos(design, REFERENCE_DEVICE, large_style="ultra")
    assert style() == "ultra"
    size_fifos(design, REFERENCE_DEVICE, budget=UNLIMITED._replace(bram=0))
    assert style() == "distributed" and resources(design, None).bram == 0


def test_a_long_ready_path_is_cut():
    net = Net()
    x = net.input(4)
    for _ in range(LONGEST_READY_PATH + 2):
        x, _ = net.fork(x)
    design = net.design()
    sized(design, 1)
    assert fifo_depths(design) == {f"Fork_{LONGEST_READY_PATH}": (2, "distributed")}


def test_a_computer_with_no_compiler_gets_the_same_depths(monkeypatch):
    design = resnet(size=5, channels=3)
    sized(design, 200)
    compiled = fifo_depths(design), performance(design, sized=True)
    monkeypatch.setattr(solver, "_compiled_solver", lambda: None)
    sizing._depths.cache_clear()
    size_fifos(design, None)
    assert (fifo_depths(design), performance(design, sized=True)) == compiled
