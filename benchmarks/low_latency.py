"""The jet taggers at a frame in each cycle, with their last bias in hardware.

Each must pass synthesis_rtlsim on a U250 at 5 ns, within its cycles and its LUTs by Yosys. With
--route, the first is pipelined for an xc7a200t instead, and must route at that clock.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import figures
from common import MODELS, cases, report

from finnlike.backend.rtl.manifest import TOP, stitched_folder
from finnlike.backend.synth import nextpnr, yosys
from finnlike.devices.device import device_of_part

#: For each case: its folder of cases, the tensor after its last bias, and its most LUTs.
TAGGERS = {
    "jet_tagging_w6a6": (MODELS, "Add_3_out0", 27_115),
    "tagger_mixed_widths": (MODELS.with_name("networks"), "t18", 18_000),
}
MAX_CYCLES = 15
ARTIX, ARTIX_NS = "xc7a200tfbg484-1", 9


def unrolled(name, output, clock_ns, **changes):
    folder, tensor, _ = TAGGERS[name]
    case = cases(folder)[name]
    case = replace(case, config={k: v for k, v in case.config.items() if k != "board"})
    rate = {"synth_clk_period_ns": clock_ns, "target_fps": 1e9 / clock_ns}
    no_files = {"verify_input_npy": None, "verify_expected_output_npy": None}
    ends = {"hardware_outputs": {tensor: "FIXED<16,6>"}}
    return case.build(output / name, **rate, **no_files, **ends, **changes)


def synthesized(scratch, write):
    columns = ["Design", "Cycles in RTL", "LUT", "FF", "DSP", "Estimated MHz"]
    passes = True
    with figures.Table("low-latency", columns, write) as table:
        for name, (*_, max_luts) in TAGGERS.items():
            output = unrolled(name, scratch, 5, board="U250", verify_steps=["synthesis_rtlsim"])
            summary, measured = report(output, "summary"), report(output, "rtlsim_performance")
            used = yosys.resources(stitched_folder(output), "xcup").report()
            sizes = (f"{used[k]:,} ({summary['resources'][k]:,})" for k in ("LUT", "FF", "DSP"))
            cycles = measured["latency_cycles"]
            table.add(name, cycles, *sizes, round(summary["estimated_fmax_mhz"]))
            is_met = summary["target_met"] and measured["interval_cycles"] == 1
            passes &= is_met and cycles <= MAX_CYCLES and used["LUT"] <= max_luts
    return passes


def routed(scratch):
    name, mhz = next(iter(TAGGERS)), 1000 / ARTIX_NS
    settings = {"fpga_part": ARTIX, "resource_budget": {"DSP": 0}, "verify_steps": []}
    output = unrolled(name, scratch, ARTIX_NS, generate_outputs=["stitched_ip"], **settings)
    summary = report(output, "summary")
    result = nextpnr.route_out_of_context(device_of_part(ARTIX), stitched_folder(output), TOP, mhz)
    print(result.critical_path, file=sys.stderr)
    columns = ["Design", "Part", "Cycles", "LUT", "Pipelined for MHz", "Estimated", "Routed"]
    with figures.Table("low-latency-routed", columns, write=False, text_columns=2) as table:
        clocks = map(round, (mhz, summary["estimated_fmax_mhz"], result.fmax_mhz))
        table.add(name, ARTIX, summary["latency_cycles"], result.used.lut, *clocks)
    return result.fmax_mhz >= mhz


def main():
    parser = figures.parser(__doc__)
    parser.add_argument("--route", action="store_true", help="route on 7-series, and only print")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        return not (routed(folder) if options.route else synthesized(folder, options.write))


if __name__ == "__main__":
    sys.exit(main())
