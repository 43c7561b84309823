"""Builds each model of the corpus, simulates its RTL, and prints a table: `make corpus`.

A case passes when it builds, has every multiply-accumulate in one hardware partition, reaches its
target rate in RTL simulation, and gives the expected outputs. Each build also holds its hardware to
the source model. `--models` takes any folder of cases in the same layout.
"""

import sys

import numpy as np
from common import check_cases, report, run

COLUMNS = (
    *("Target fps", "RTL fps", "Interval", "in RTL", "Latency", "in RTL"),
    *("Lanes", "LUT", "BRAM18", "DSP", "Fits"),
)


def output_fault(case, got, expected):
    """Integers must be equal, and floats within 1e-4 of the largest expected magnitude."""
    if got.squeeze().shape != expected.squeeze().shape:
        return f"the output has shape {got.shape}, and {expected.shape} is expected"
    error = np.abs(got.squeeze().astype(np.float64) - expected.squeeze())
    tolerance = 0 if np.array_equal(expected, expected.round()) else 1e-4 * np.abs(expected).max()
    wrong = error[~(error <= tolerance)]
    if case.drift:
        exact = np.all(error.reshape(len(expected), -1) <= tolerance, axis=1).sum()
        drift = error.max() / np.abs(expected).max()
        print(
            f"{case.folder.name}: {exact} exact frames, and a drift of {drift:.2%}", file=sys.stderr
        )
        is_within = drift <= case.drift and exact >= case.exact_frames
        return None if is_within else "its outputs drift further than the case allows"
    if len(wrong) > case.values_allowed_one_step_off or not np.all(wrong <= case.step + tolerance):
        return f"{len(wrong)} of {error.size} output values differ, by up to {wrong.max():.4g}"
    return None


def check(case, output):
    """The figures for the table, and each way in which the case fails."""
    case.build(output)
    summary, measured = report(output, "summary"), report(output, "rtlsim_performance")
    target = case.config["target_fps"]
    fps = 1e9 / case.config["synth_clk_period_ns"] / measured["interval_cycles"]
    faults = []
    if summary["hardware_partitions"] != 1:
        faults.append(f"it has {summary['hardware_partitions']} hardware partitions")
    if on_host := summary["macs_total"] - summary["macs_in_hardware"]:
        faults.append(f"{on_host:,} multiply-accumulates stay on the host")
    if fps < target:
        faults.append(f"the RTL reaches {fps:,.0f} fps of {target:,}")
    got = run(output, np.load(case.folder / "input.npy"), case.named_inputs)
    if fault := output_fault(case, got, np.load(case.folder / "expected_output.npy")):
        faults.append(fault)
    numbers = [
        *(target, fps, summary["cycles_per_frame"], measured["interval_cycles"]),
        *(summary["latency_cycles"], measured["latency_cycles"], summary["mac_lanes"]),
        *(summary["resources"][key] for key in ("LUT", "BRAM_18K", "DSP")),
    ]
    fits = {True: "yes", False: "no", None: "-"}[summary["fits"]]
    return [*(f"{number:,.0f}" for number in numbers), fits], faults


if __name__ == "__main__":
    sys.exit(check_cases(__doc__, "corpus", COLUMNS, check))
