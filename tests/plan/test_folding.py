"""Folding finds the least design for a goal, and says so where there is none."""

from itertools import product

import numpy as np
import pytest

from finnlike.dataflow.stream import Stream
from finnlike.devices import REFERENCE_DEVICE, Device, Resources
from finnlike.errors import ConfigError
from finnlike.plan.converters import insert_converters
from finnlike.plan.estimate import layer_cycles, performance, resources
from finnlike.plan.fifos import size_fifos
from finnlike.plan.folding import fold, search
from finnlike.plan.goal import UNLIMITED, Goal
from finnlike.plan.utilization import resource_weights, utilization
from tests.plan.nets import Net, mlp, resnet, small_cnn

WEIGHTS = resource_weights(REFERENCE_DEVICE.capacity)


def named(design, name):
    return next(instance for instance in design.layers if instance.name == name)


def lanes(design):
    return sum(instance.layer.mac_lanes(instance.folding) for instance in design.layers)


def branched():
    net = Net()
    long, bypass = net.fork(net.input(3))
    net.sum(net.dense(long, 3), bypass)
    return net.design()


def depthwise():
    net = Net()
    net.conv(net.input(1, 3, 3, 2), 2, kernel=2, groups=2)
    return net.design()


def every_design(design):
    """(cycles, resources) of every legal folding in every style, each built and measured."""
    layers = list(design.layers)
    for foldings in product(*(set(i.layer.foldings({})) for i in layers)):
        design.remove_glue()
        for instance, f in zip(layers, foldings, strict=True):
            instance.folding = f
        try:
            insert_converters(design)
        except ConfigError:
            continue
        cycles = performance(design).cycles_per_frame
        costs = [
            {i.layer.cost(f, REFERENCE_DEVICE) for f in i.layer.styles(i.folding)}
            for i in design.layers
        ]
        yield from ((cycles, sum(parts, Resources())) for parts in product(*costs))


@pytest.mark.parametrize("make", [lambda: mlp(5, 4, 3), branched, depthwise])
def test_the_folding_is_as_small_as_the_best_of_all(make, monkeypatch):
    monkeypatch.setattr(search, "NEAR_TIE", 0)
    everything = list(every_design(make()))
    for target in sorted({cycles for cycles, _ in everything}):
        design = make()
        plan = fold(design, Goal(target))
        best = min(utilization(used, WEIGHTS) for cycles, used in everything if cycles <= target)
        assert plan.cycles == performance(design).cycles_per_frame <= target
        assert utilization(resources(design, None), WEIGHTS) == pytest.approx(best)


def test_the_folding_within_a_budget_is_as_small_as_the_best_of_all():
    def make():
        net = Net(bits=4, weight_bits=6)
        net.dense(net.dense(net.input(5), 4), 3)
        return net.design()

    fast = [used for cycles, used in every_design(make()) if cycles <= 4]
    free = min(fast, key=lambda used: utilization(used, WEIGHTS))
    leanest = min(used.lut for used in fast)
    assert leanest < free.lut
    budget = UNLIMITED._replace(lut=(leanest + free.lut) / 2)
    design = make()
    assert fold(design, Goal(4, budget=budget)).shortfalls == ()
    best = min(utilization(used, WEIGHTS) for used in fast if used.fits_in(budget))
    assert utilization(resources(design, None), WEIGHTS) == pytest.approx(best, rel=1e-3)


def test_a_near_tie_goes_to_fewer_lanes(monkeypatch):
    def folded(cycles):
        net = Net(bits=1, weight_bits=1)
        net.dense(net.dense(net.input(300), 150), 40)
        design = net.design()
        fold(design, Goal(cycles))
        return lanes(design), utilization(resources(design, None), WEIGHTS)

    targets, margin = range(50, 400, 25), search.NEAR_TIE
    usual = np.array([folded(cycles) for cycles in targets])
    monkeypatch.setattr(search, "NEAR_TIE", 0)
    lane_ratios, size_ratios = (usual / [folded(cycles) for cycles in targets]).T
    assert lane_ratios.min() < lane_ratios.max() <= 1
    assert size_ratios.max() <= 1 + margin


def test_lane_counts_need_not_divide_the_matrix():
    design = mlp(97, 89)
    assert fold(design, Goal(800)).cycles <= 800
    assert lanes(design) < 89, "both sizes are prime, so divisors would need 89"


def test_with_no_target_the_rate_is_that_of_256_lanes():
    cycles = -(-(300 * 200 + 200 * 100) // 256)
    assert fold(mlp(300, 200, 100), Goal()) == fold(mlp(300, 200, 100), Goal(cycles))
    assert fold(mlp(300, 200, 100), Goal()) != fold(mlp(300, 200, 100), Goal(2 * cycles))


def test_folding_again_forgets_the_last_folding():
    design, fresh = small_cnn(), small_cnn()
    fold(design, Goal(150))
    size_fifos(design, None)
    assert fold(design, Goal(900)) == fold(fresh, Goal(900))
    assert [(i.name, i.settings) for i in design.layers] == [
        (i.name, i.settings) for i in fresh.layers
    ]


@pytest.mark.parametrize("make", [small_cnn, resnet])
def test_a_target_beyond_the_layers_names_one_and_the_best_rate(make):
    design = make()
    plan = fold(design, Goal(1, clock_ns=10))
    (shortfall,) = plan.shortfalls
    limit = shortfall.split(": ")[1].split()[0]
    assert shortfall.startswith("The target of 100,000,000 fps (1 cycle per frame) is missed: ")
    assert shortfall.endswith(f"{10**8 // plan.cycles:,} fps ({plan.cycles} cycles per frame).")
    assert layer_cycles(named(design, limit)) == plan.cycles
    assert fold(make(), Goal(plan.cycles)).shortfalls == ()


def test_a_window_that_is_slower_than_its_reader_sets_the_rate():
    net = Net()
    net.conv(net.input(1, 16, 16, 4), 2, kernel=1, stride=4)
    design = net.design()
    plan = fold(design, Goal(100), {"Window_0": {"simd": 1}})
    assert (plan.bottleneck, plan.cycles) == ("Window_0", layer_cycles(design.layers[0]))
    assert plan.cycles >= 16 * 16 * 4
    assert "Window_0, as it is pinned, allows at best" in plan.shortfalls[0]


def luts_at(cycles):
    design = small_cnn()
    fold(design, Goal(cycles))
    return resources(design, None).lut


SMALL = Device("small", "xc7", Resources(lut=6000, ff=40000, bram=4, dsp=6))


def test_max_gives_the_fastest_design_that_fits_with_its_fifos():
    design = resnet(size=12, channels=6)
    plan = fold(design, Goal("max", SMALL))
    size_fifos(design, SMALL)
    assert plan.shortfalls == ()
    assert resources(design, SMALL).fits_in(SMALL.capacity)
    faster = fold(design, Goal(int(plan.cycles * 0.98), SMALL))
    assert "does not fit small" in faster.shortfalls[0]


def test_a_target_too_large_for_the_device_is_built_and_the_best_rate_named():
    device = Device("small", "xc7", Resources(lut=luts_at(24) // 2, ff=40000))
    best = fold(small_cnn(), Goal("max", device)).cycles
    plan = fold(small_cnn(), Goal(24, device))
    assert plan.cycles <= 24
    (shortfall,) = plan.shortfalls
    assert "the design does not fit small: it needs" in shortfall
    assert f"LUT of the {device.usable.lut:,.0f} that routing leaves" in shortfall
    assert shortfall.endswith(f"The fastest rate found to fit is {best} cycles per frame.")


def test_a_budget_outranks_the_target():
    design, budget = small_cnn(), UNLIMITED._replace(lut=luts_at(24) / 2, dsp=0)
    plan = fold(design, Goal(24, budget=budget))
    size_fifos(design, None, budget=budget)
    assert plan.cycles > 24
    assert resources(design, None).fits_in(budget)
    assert "does not fit the resource budget" in plan.shortfalls[0]


def test_a_scarce_resource_is_traded_for_another():
    free, bound = mlp(600, 200, 100), mlp(600, 200, 100)
    fold(free, Goal(5000))
    blocks = resources(free, None).bram
    plan = fold(bound, Goal(5000, budget=UNLIMITED._replace(bram=blocks - 1)))
    assert plan.shortfalls == () and plan.cycles <= 5000
    assert 0 < resources(bound, None).bram < blocks


def test_weights_go_to_ultraram_only_when_pinned_or_for_lack_of_room():
    def style(blocks, pins=None):
        design, device = mlp(900, 700), Device("u", "xcup", Resources(5000, 10000, blocks, 90, 0))
        assert fold(design, Goal(20_000, device), pins).shortfalls == ()
        return named(design, "MatrixVector_0").folding.ram_style

    assert style(blocks=200) == "block"
    assert style(blocks=20) == "ultra"
    assert style(blocks=80) == "ultra"  # it would fit, but crowded
    assert style(200, {"MatrixVector_0": {"ram_style": "ultra"}}) == "ultra"


@pytest.mark.parametrize("cycles", [None, 500, "max"])
def test_a_design_that_never_fits_says_what_it_lacks(cycles):
    plan = fold(small_cnn(), Goal(cycles, budget=UNLIMITED._replace(lut=50)))
    (shortfall,) = plan.shortfalls
    assert "does not fit the resource budget at any rate" in shortfall
    assert "LUT of 50 (" in shortfall and shortfall.endswith("times as many).")


def test_the_default_rate_gives_way_to_a_small_device():
    design, tiny = small_cnn(), Device("tiny", "xc7", Resources(0.8 * luts_at(None), 40000))
    assert fold(design, Goal(device=tiny)).shortfalls == ()
    assert resources(design, tiny).fits_in(tiny.capacity)


@pytest.mark.parametrize(("make", "bound"), [(small_cnn, 900), (lambda: mlp(200, 60, 20, 5), 300)])
def test_a_latency_bound_is_met_without_waste(make, bound):
    design = make()
    assert fold(design, Goal(latency=bound)).shortfalls == ()
    size_fifos(design, None)
    assert 0.75 * bound < performance(design, sized=True).latency <= bound


def test_a_latency_bound_and_a_target_are_both_met():
    design = mlp(200, 60, 20, 5)
    plan = fold(design, Goal(cycles=100, latency=200))
    size_fifos(design, None)
    assert plan.cycles <= 100 and performance(design, sized=True).latency <= 200


def test_a_latency_out_of_reach_names_the_least():
    design = mlp(20, 10, 5)
    (shortfall,) = fold(design, Goal(latency=3, clock_ns=5)).shortfalls
    size_fifos(design, None)
    least = performance(design, sized=True).latency
    assert shortfall.startswith("The latency bound of 15 ns (3 cycles) is missed: MatrixVector_")
    assert shortfall.endswith(f"allows at best {5 * least} ns ({least} cycles).")


def test_pins_hold_and_the_rest_is_solved_around_them():
    design = small_cnn()
    pins = {"MatrixVector_0": {"pe": 5}, "MatrixVector_3": {"simd": 17, "ram_style": "block"}}
    plan = fold(design, Goal(400), pins)
    assert plan.cycles <= 400 and plan.shortfalls == ()
    for name, own in pins.items():
        assert own.items() <= named(design, name).settings.items()


def test_with_no_target_pinned_layers_set_the_pace():
    net = Net()
    net.quantize(net.dense(net.input(64), 64))
    design = net.design()
    plan = fold(design, Goal(), {"MatrixVector_0": {"pe": 32, "simd": 32}})
    assert (plan.cycles, plan.shortfalls) == (4, ())


def test_a_depthwise_reader_follows_its_pinned_window():
    design = small_cnn()
    fold(design, Goal(2000), {"Window_1": {"simd": 2, "taps": 3}})
    reader = named(design, "MatrixVector_1").folding
    assert (reader.pe, reader.simd) == (2, 3)


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"MatrixVector_0": {"pe": 7}}, "cannot have PE 7. The nearest legal value is 6"),
        ({"MatrixVector_0": {"simd": 0}}, "cannot have SIMD 0. The nearest legal value is 1"),
        ({"MatrixVector_0": {"pe": 2, "pixels": 999}}, "parallel_pixels 999 together with PE 2"),
        ({"MatrixVector_0": {"ram_style": "blok"}}, "'blok'. Use one of block, distributed"),
        ({"Pool_0": {"simd": 2}}, "Pool_0 has no setting SIMD.*: PE, ram_style"),
        ({"Pool_7": {"pe": 2}}, "no layer 'Pool_7' to pin. Did you mean 'Pool_"),
        (
            {"Window_1": {"simd": 2, "taps": 1}, "MatrixVector_1": {"pe": 3, "simd": 1}},
            "disagree on stream Window_1 -> MatrixVector_1",
        ),
    ],
)
def test_an_illegal_pin_is_refused(pins, message):
    with pytest.raises(ConfigError, match=message):
        fold(small_cnn(), Goal(1000), pins)


def test_the_weight_width_cap_limits_simd():
    design = mlp(64, 4)
    assert fold(design, Goal(1, weight_bits_max=16)).cycles == 8
    assert named(design, "MatrixVector_0").folding.simd == 8


@pytest.mark.parametrize(("pe", "simd"), [(2, 3), (8, 16), (5, 7)])
def test_any_pair_of_widths_gets_a_converter_and_dense_ports(pe, simd):
    net = Net()
    net.dense(net.conv(net.input(1, 2, 3, 5), 8, kernel=1), 4)
    design = net.design()
    pins = {"MatrixVector_0": {"pe": pe, "simd": 2}, "MatrixVector_1": {"simd": simd}}
    fold(design, Goal(), pins)
    (partition,) = design.partitions
    assert all(edge.stream.dense for edge in (*partition.inputs, *partition.outputs))
    kinds = [instance.name for instance in design.layers]
    assert kinds == ["Converter_0", "MatrixVector_0", "Converter_1", "MatrixVector_1"]
    layers = list(design.layers)
    insert_converters(design)
    assert design.layers == layers


def test_a_folding_changed_by_hand_gets_new_converters():
    design = mlp(12, 12, 12)
    fold(design, Goal(), {f"MatrixVector_{n}": {"pe": 2, "simd": 3} for n in (0, 1)})
    named(design, "MatrixVector_1").settings["simd"] = 4
    insert_converters(design)
    (tensor,) = named(design, "Converter_0").layer.outputs
    assert named(design, "Converter_0").streams.outputs == (Stream.of(tensor, 4),)
    assert len(design.layers) == 3


def test_branches_too_entangled_to_eliminate_still_get_the_least_folding():
    def make():
        net, rng = Net(), np.random.default_rng(1)
        streams = [net.input(30) for _ in range(8)]
        for _ in range(6):
            halves = rng.permutation([name for x in streams for name in net.fork(x)]).tolist()
            streams = [net.sum(*halves[at : at + 2]) for at in range(0, 16, 2)]
        return net.design()

    design = make()
    assert fold(design, Goal(8)).cycles == 8
    assert {instance.folding.pe for instance in design.layers} == {4}
