"""Transformers: whole cases in RTL simulation, the plan for DeiT-tiny, and a routed design.

The cases pass as those of corpus.py do. A name or pattern picks some, and `routed` the last table.
The exit status is 1 if anything misses its bar.
"""

import sys
from pathlib import Path

import corpus
import figures
import numpy as np
import routing
from common import NETWORKS, cases, cpu_seconds, matching, report, run, tabulate
from synthesis_designs import ECP5

from finnlike.frontend import diagnose, load_model
from finnlike.graph.runtime import open_session

SIMULATED = ("tf_*", "bert_tiny_int8", "attention_128", "deit_block_w4a4")
PLANNED, MOST_CYCLES, MOST_PLANNING_SECONDS = "deit_tiny_w4a4", 57_624, 180
ROUTED, LEAST_MHZ = f"tf_vit_cls_pos:5000:{ECP5}:12.5", 80
RESOURCES = ("LUT", "BRAM_18K", "URAM", "DSP")
PLAN_COLUMNS = (
    *("Interval", "Latency", "Lanes", "LUT", "BRAM18", "URAM", "DSP", "Estimated MHz"),
    *("Planning CPU s", "Tensors with ties", "Drift", "of onnxruntime"),
)


def check_plan(case, output):
    """The figures for the table, and each way in which the case fails."""
    started = cpu_seconds()
    case.build(output, generate_outputs=["estimate_reports", "stitched_ip"], verify_steps=[])
    seconds, summary = cpu_seconds() - started, report(output, "summary")
    tidy, built = (
        load_model(output / "intermediate_models" / f"step_{step}.onnx")
        for step in ("tidy_up", "set_fifo_depths")
    )
    inputs = np.load(case.folder / "input.npy")
    frames = [{tidy.graph.input[0].name: x[None]} for x in inputs]
    differences = diagnose(tidy, frames, built)
    faults = [str(difference) for difference in differences if not difference.tie]
    session = open_session(case.model.read_bytes())
    in_onnxruntime = np.concatenate([session.run(None, frame)[0] for frame in frames])
    drifts = [drift(case, y) for y in (run(output, inputs, engine="python"), in_onnxruntime)]
    misses = {
        "it has several partitions": summary["hardware_partitions"] > 1,
        "it multiplies on the host": summary["macs_in_hardware"] < summary["macs_total"],
        "it is too slow": summary["cycles_per_frame"] > MOST_CYCLES,
        "it is over its budget": not summary["fits"] or summary["shortfalls"],
        "planning takes too long": seconds > MOST_PLANNING_SECONDS,
    }
    numbers = [
        *(summary[key] for key in ("cycles_per_frame", "latency_cycles", "mac_lanes")),
        *(summary["resources"][key] for key in RESOURCES),
        *(summary["estimated_fmax_mhz"], seconds, len(differences)),
    ]
    return [*map(round, numbers), *drifts], [*faults, *filter(misses.get, misses)]


def drift(case, outputs):
    """How far the outputs are from those that the case expects, as a share of the largest."""
    expected = np.load(case.folder / "expected_output.npy").ravel()
    return f"{np.abs(outputs.ravel() - expected).max() / np.abs(expected).max():.0%}"


def routes_too_slowly(write):
    with figures.Table("transformers-routed", routing.COLUMNS, write, text_columns=3) as table:
        cells, routed = routing.measure(ROUTED, seed=1)
        table.add(*cells)
        table.note(f"With {routed.tool}.")
    return routed.fmax_mhz < LEAST_MHZ


def main():
    parser = figures.parser(__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="what to run (default: all)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the builds here")
    options = parser.parse_args()
    chosen = matching(
        matching(cases(NETWORKS), [*SIMULATED, PLANNED]) | {"routed": None}, options.names
    )
    if not chosen:
        parser.error(f"nothing is called {' or '.join(options.names)}.")
    failed = False
    if simulated := matching(chosen, SIMULATED):
        failed |= tabulate(simulated, "transformers", corpus.COLUMNS, corpus.check, options)
    if planned := matching(chosen, [PLANNED]):
        failed |= tabulate(planned, "transformers-planned", PLAN_COLUMNS, check_plan, options)
    if "routed" in chosen:
        failed |= routes_too_slowly(options.write)
    return failed


if __name__ == "__main__":
    sys.exit(main())
