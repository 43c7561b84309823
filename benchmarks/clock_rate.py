"""The delay model's clock beside nextpnr's, on designs that fit_delays.py does not use.

A design is CASE:FPS, for a case of the model corpus. Each is planned for 100 MHz and routed on both
families, with no DSPs where nextpnr cannot time them. The exit status is 1 if an estimate is off by
more than 20%.
"""

import sys
from itertools import product

import figures
from fit_delays import PARTS
from synthesis_designs import planned

from finnlike.backend.synth.out_of_context import route
from finnlike.devices.device import device_of_part
from finnlike.report.clock_rate import estimate_clock

DESIGNS = (
    "tfc_w1a1:100000",
    "tfc_w2a2:20000",
    "kws_w3a3:5000",
    "unsw_nb15_w2a2:50000",
    "jet_tagging_w6a6:200000",
    "lenet_mnist_w4a4:1000",
    "lenet_mnist_ort_int8:300",
    "seed_views:50000",
    "seed_double_conv:20000",
    "seed_conv1x1_int8:200",
)
TOLERANCE = 0.2
COLUMNS = (
    "Design",
    "Family",
    "Expected path",
    "Routed path",
    "LUT",
    "Estimated MHz",
    "Routed MHz",
    "Error",
)


def measure(name, family):
    """The design's row of the table, and the error of its estimate."""
    part, placer_ns = PARTS[family]
    has_dsps = device_of_part(part).traits.routing.times_dsps
    partition, device, _ = planned(
        f"{name}:{part}", resource_budget=None if has_dsps else {"DSP": 0}
    )
    expected, routed = estimate_clock(partition.layers, device), route(partition, device, placer_ns)
    error = expected.mhz / routed.fmax_mhz - 1
    paths = f"{expected.layer} ({expected.path})", " to ".join(routed.critical_path.layers)
    clocks = round(expected.mhz), round(routed.fmax_mhz)
    return [name, family, *paths, routed.used.lut, *clocks, f"{error:+.0%}"], error


def main():
    parser = figures.parser(__doc__)
    parser.add_argument("designs", nargs="*", default=DESIGNS)
    parser.add_argument("--family", choices=PARTS, action="append")
    options, worst = parser.parse_args(), 0
    with figures.Table("clock-rate", COLUMNS, options.write, text_columns=4) as table:
        for family, name in product(options.family or PARTS, options.designs):
            cells, error = measure(name, family)
            table.add(*cells)
            worst = max(worst, abs(error))
    return worst > TOLERANCE


if __name__ == "__main__":
    sys.exit(main())
