"""Whole designs, placed and routed by nextpnr with no pins: their clock rate and their LUT sites.

A design is CASE:FPS:PART:NS, for a case of the model corpus that is planned for a clock period of
NS, with no DSPs where nextpnr cannot time them. 7-series needs nextpnr-himbaechel-xilinx. The exit
status is 1 if cnv_w1a1 routes below 170 MHz on 7-series.
"""

import sys

import figures
from synthesis_designs import ECP5, planned

from finnlike.backend.synth import yosys
from finnlike.backend.synth.out_of_context import route
from finnlike.devices.device import device_of_part

ZYNQ = "xc7z020clg400-1"
DESIGNS = (
    f"cnv_w1a1:5000:{ZYNQ}:5",
    f"lenet_mnist_w4a4:10000:{ZYNQ}:5",
    f"lenet_mnist_w4a4:2000:{ECP5}:10",
    f"tfc_w1a1:100000:{ECP5}:10",
)
LEAST_CNV_MHZ = 170
COLUMNS = (
    *("Design", "Part", "Critical path", "Target fps", "Planned MHz", "Routed MHz"),
    *("LUT", "LUT sites", "Sites per LUT"),
)


def measure(name, seed):
    """The design's row of the table, and what nextpnr measured."""
    case, fps, part, ns = name.split(":")
    changes = {"synth_clk_period_ns": float(ns)}
    if not device_of_part(part).traits.routing.times_dsps:
        changes["resource_budget"] = {"DSP": 0}
    partition, device, _ = planned(name, **changes)
    routed = route(partition, device, float(ns), seed)
    path, luts = " to ".join(routed.critical_path.layers), routed.used.lut
    rates = int(fps), round(1000 / float(ns)), int(routed.fmax_mhz)
    sizes = luts, routed.lut_sites, routed.lut_sites / luts
    return [f"`{case}`", part, path, *rates, *sizes], routed


def main():
    parser = figures.parser(__doc__)
    parser.add_argument("designs", nargs="*", default=DESIGNS)
    parser.add_argument("--seed", type=int, default=1, help="of the placer")
    args = parser.parse_args()
    tools, too_slow = {yosys.version()}, False
    with figures.Table("routed", COLUMNS, args.write, text_columns=3) as table:
        for name in args.designs:
            cells, routed = measure(name, args.seed)
            table.add(*cells)
            tools.add(routed.tool)
            if name.startswith("cnv_w1a1") and ":xc7" in name:
                too_slow |= routed.fmax_mhz < LEAST_CNV_MHZ
        table.note(f"With {', '.join(sorted(tools))}.")
    return too_slow


if __name__ == "__main__":
    sys.exit(main())
