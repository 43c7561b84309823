"""CPU time and memory of full-size builds, to sized FIFOs and stitched RTL, with no simulation."""

import os
import resource
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import figures
from common import MODELS, Case, report

#: A build is stopped at these limits.
CPU_SECONDS, ADDRESS_SPACE = 200, 8 << 30


def case(model, board, clock_ns, fps, **config):
    config |= {"board": board, "synth_clk_period_ns": clock_ns, "target_fps": fps}
    return Case(MODELS.parent / model, config)


def fastest(model, board, clock_ns):
    return case(model, board, clock_ns, "max", resource_budget="80%")


def camera(height, width, fps):
    inputs = {"x": {"shape": [1, 3, height, width]}}
    return case("networks/camera_int8", "ZCU104", 5, fps, inputs=inputs)


BUILDS = {
    "yolov8n_int8, ZCU104, 60 fps": case("networks/yolov8n_int8", "ZCU104", 5, 60),
    "resnet50_int8, U250, 1,000 fps": case("networks/resnet50_int8", "U250", 5, 1000),
    "resnet8_w4a4, KV260, 4 ns, max": fastest("models/resnet8_w4a4", "KV260_SOM", 4),
    "mobilenet_v1_w4a4, ZCU104, max": fastest("models/mobilenet_v1_w4a4", "ZCU104", 5),
    "camera_int8 at 1920x1080, ZCU104, 30 fps": camera(1080, 1920, 30),
    "camera_int8 at 608x342, ZCU104, 300 fps": camera(342, 608, 300),
    "big_pyramid, Pynq-Z1, 10 ns, 1,200 fps": case("faults/big_pyramid", "Pynq-Z1", 10, 1200),
}


class Usage(NamedTuple):
    seconds: float
    megabytes: int
    finished: bool

    def cells(self):
        return f"{self.seconds:.1f}{'' if self.finished else ', unfinished'}", self.megabytes


def limit_resources():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))


def measure(case, output, source=None):
    """What a build takes, by the package in `source` if that is given."""
    outputs = ["estimate_reports", "stitched_ip"]
    _, *arguments = case.build_command(output, generate_outputs=outputs, verify_steps=[])
    command = [sys.executable, "-m", "finnlike", "build", *arguments]
    environment = os.environ | ({"PYTHONPATH": str(source.resolve())} if source else {})
    with output.with_suffix(".log").open("w") as log:
        options = {"stdout": log, "stderr": log, "preexec_fn": limit_resources}
        process = subprocess.Popen(command, env=environment, cwd=output.parent, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        print(output.with_suffix(".log").read_text()[-500:], file=sys.stderr)
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024, finished=not status)


def main():
    parser = figures.parser(__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="the builds to run (default: all)")
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="an earlier release's tree")
    options = parser.parse_args()
    columns = ["Build", "Fits", "CPU s", "Peak MB"]
    if options.against:
        columns += [f"{options.against.name}: CPU s", "Peak MB", "Ratio of times"]
    with figures.Table("large-builds", columns, options.write, 2) as table:
        for name in (name for name in BUILDS if fnmatch(name, options.pattern)):
            with tempfile.TemporaryDirectory() as scratch:
                output = Path(scratch) / "now"
                if not (now := measure(BUILDS[name], output)).finished:
                    sys.exit(f"{name} did not build.")
                cells = ["yes" if report(output, "summary")["fits"] else "no", *now.cells()]
                if options.against:
                    before = measure(BUILDS[name], Path(scratch) / "before", options.against)
                    ratio = f"{now.seconds / before.seconds:.2f}" if before.finished else ""
                    cells += [*before.cells(), ratio]
                table.add(name, *cells)


if __name__ == "__main__":
    main()
