"""One encoder block in RTL and under Yosys, with its MAC lanes beside the arithmetic limit.

It must pass as a case of corpus.py does, and keep to the bounds here. Else the exit status is 1.
"""

import sys
from pathlib import Path

import corpus
import figures
from common import NETWORKS, cases, matching, report, tabulate

from finnlike.backend.rtl.manifest import stitched_folder
from finnlike.backend.synth import yosys
from finnlike.devices.boards import device_of_board

CASE, MOST_EXCESS, MOST_LUTS = "attention_128", 0.15, 35_000
COLUMNS = ("Target fps", "RTL fps", "Lanes", "Limit", "Excess", "LUT", "FF", "BRAM18", "DSP")


def check(case, output):
    """The figures for the table, with each estimate in brackets, and the faults."""
    (target, fps, *_), faults = corpus.check(case, output)
    summary, config = report(output, "summary"), case.config
    cycles = 1e9 / config["synth_clk_period_ns"] / config["target_fps"]
    lanes, limit = summary["mac_lanes"], summary["macs_total"] / cycles
    excess = lanes / limit - 1
    family = device_of_board(config["board"]).family
    used = yosys.resources(stitched_folder(output), family).report()
    if excess > MOST_EXCESS:
        faults.append(f"its lanes exceed the limit by over {MOST_EXCESS:.0%}")
    if used["LUT"] > MOST_LUTS:
        faults.append(f"it takes over {MOST_LUTS:,} LUT")
    sizes = (f"{used[n]:,} ({summary['resources'][n]:,})" for n in ("LUT", "FF", "BRAM_18K", "DSP"))
    return [target, fps, lanes, f"{limit:,.1f}", f"{excess:.1%}", *sizes], faults


def main():
    parser = figures.parser(__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the build here")
    options = parser.parse_args()
    return tabulate(matching(cases(NETWORKS), [CASE]), "attention", COLUMNS, check, options)


if __name__ == "__main__":
    sys.exit(main())
