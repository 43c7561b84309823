"""Whole designs under Yosys, beside their estimates.

A design is CASE, CASE:FPS or CASE:FPS:PART, for a case of the model corpus. The exit status is 1 if
an estimate is off by more than 10% in LUTs, or by more than 5% and one block in BRAM or DSP.
"""

import sys
import tempfile
from pathlib import Path

import figures
from common import NETWORKS, cases

from finnlike.backend.rtl.stitch import stitch
from finnlike.backend.synth import yosys
from finnlike.backend.synth.out_of_context import synthesize_layer
from finnlike.dataflow.design import Design
from finnlike.devices import Resources
from finnlike.devices.boards import device_of_board
from finnlike.devices.device import device_of_part
from finnlike.flow import DataflowBuildConfig, build
from finnlike.frontend import load_model
from finnlike.tools.programs import in_parallel

ECP5, ZU3 = "LFE5U-85F-8BG381C", "xczu3eg-sbva484-1-e"
HEADLINE = ("cnv_w1a1:3000", "cnv_w1a1:10000", "unsw_nb15_w2a2:1562500")
#: With the above, every 7-series design of the corpus that differs from the rest.
OTHERS = (
    *("tfc_w1a1", "tfc_w2a2", "kws_w3a3", "jet_tagging_w6a6", "cnv_w2a2", "lenet_mnist_w4a4"),
    *("lenet_mnist_ort_int8", "resnet8_w4a4", "vgg10_radioml_w4a4", "finn_project_tfc"),
    *("seed_double_conv", "seed_double_conv_runtime", "seed_conv1x1_int8", "seed_views"),
    "seed_roi_align",
)
#: Designs on the other families that Yosys knows.
FAMILIES = (
    *(f"{case}:{ZU3}" for case in ("tfc_w2a2:100000", "lenet_mnist_ort_int8:5000")),
    *(f"{case}:{ZU3}" for case in ("kws_w3a3:20000", "resnet8_w4a4:200")),
    *(f"{case}:{ECP5}" for case in ("tfc_w1a1:100000", "lenet_mnist_ort_int8:1000")),
    *(f"{case}:{ECP5}" for case in ("lenet_mnist_w4a4:2000", "jet_tagging_w6a6:1000000")),
)


def planned(name, **changes):
    """The design's partition, folded and with its FIFOs; its device; and the build's estimate."""
    case, fps, part = [*name.split(":"), "", ""][:3]
    case = (cases() | cases(NETWORKS))[case]
    config = case.config | ({"target_fps": int(fps)} if fps else {}) | changes
    device = device_of_part(part) if part else device_of_board(config["board"])
    del config["board"]
    with tempfile.TemporaryDirectory() as folder:
        config |= {
            "output_dir": folder,
            "fpga_part": device.part,
            "generate_outputs": ["stitched_ip"],
            "verify_steps": [],
        }
        result = build(case.model, DataflowBuildConfig(**config), quiet=True)
        if result.error:
            raise SystemExit(f"{name} did not build. {result.error}")
        model = load_model(Path(folder) / "intermediate_models" / "step_set_fifo_depths.onnx")
    return Design(model).partitions[0], device, Resources(*result.summary["resources"].values())


def row(name, used, estimate):
    pairs = zip(used.report().values(), estimate.report().values(), strict=True)
    return [name, *(f"{a:,} ({b:,})" for a, b in pairs), f"{estimate.lut / used.lut - 1:+.1%}"]


def is_close(used, estimate):
    blocks = zip(used[2:], estimate[2:], strict=True)
    return abs(estimate.lut / used.lut - 1) <= 0.1 and all(
        abs(a - b) <= max(1, 0.05 * a) for a, b in blocks
    )


def measure(name, partition, device, estimate, by_layer):
    """The design's rows of the table, and whether it passes."""
    rows = []
    if by_layer:
        each = [synthesize_layer(instance, device.family) for instance in partition.layers]
        for i, used in zip(partition.layers, each, strict=True):
            label = f"{i.name} {list(i.settings.values())}"
            rows.append(row(label, used, i.layer.cost(i.folding, device)))
        total = sum(each, Resources())
    else:
        with tempfile.TemporaryDirectory() as folder:
            stitch(partition, Path(folder), device.family)
            total = yosys.resources(Path(folder), device.family)
    return [*rows, row(name, total, estimate)], is_close(total, estimate)


def main():
    parser = figures.parser(__doc__)
    parser.add_argument("designs", nargs="*", default=HEADLINE)
    parser.add_argument("--others", action="store_true", help="the rest of the 7-series corpus")
    parser.add_argument("--families", action="store_true", help="UltraScale+ and ECP5 designs")
    parser.add_argument("--layers", action="store_true", help="layer by layer, not flattened")
    args = parser.parse_args()
    table_name, names = ("other-designs", OTHERS) if args.others else ("designs", args.designs)
    if args.families:
        table_name, names = "family-designs", FAMILIES
    plans = {name: planned(name) for name in names}
    results = in_parallel(lambda name: measure(name, *plans[name], args.layers), plans)
    columns = ["Design", "LUT", "FF", "BRAM18", "URAM", "DSP", "LUT error"]
    with figures.Table(table_name, columns, args.write) as table:
        for rows, _ in results:
            for cells in rows:
                table.add(*cells)
    return not all(passes for _, passes in results)


if __name__ == "__main__":
    sys.exit(main())
