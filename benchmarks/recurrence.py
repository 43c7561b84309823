"""Builds the recurrent cases, counts the LUTs of one with Yosys, and lengthens another's sequence.

The cases are checked as corpus.py does. The longer sequences keep the cycles of a step the same.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import corpus
import figures
import onnx
from common import MODELS, cases, report

from finnlike.backend.synth.out_of_context import synthesize_layer
from finnlike.dataflow.design import Design
from finnlike.flow.workspace import final_model

CASES = {"rnn_gru_step": "networks", "rnn_quantlstm": "networks", "quant_lstm": "faults"}
#: The case that is lengthened, the axis of its steps, and the lengths.
LENGTHENED, STEP_AXIS, LENGTHS = "rnn_quantlstm", 1, (8, 128, 2048)
SYNTHESIZED, FAMILY, MOST_LUTS = "rnn_gru_step", "xc7", 4000


def synthesized(output):
    """The LUTs of a build, as out_of_context synthesis counts them."""
    layers = Design(final_model(output)).layers
    return int(sum(synthesize_layer(instance, FAMILY).lut for instance in layers))


def lengthened(case, steps, folder):
    model = onnx.load(case.model)
    axis = model.graph.input[0].type.tensor_type.shape.dim[STEP_AXIS]
    target = case.config["target_fps"] * axis.dim_value / steps
    axis.dim_value = steps
    del model.graph.value_info[:]
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    return replace(case, folder=folder, config=case.config | {"target_fps": target})


def main(scratch):
    parser = figures.parser(__doc__)
    parser.add_argument("--shared", type=Path, default=MODELS.parent, help="has the cases' folders")
    options = parser.parse_args()
    chosen = {name: cases(options.shared / folder)[name] for name, folder in CASES.items()}
    failures = []
    columns = ["Case", "Result", *corpus.COLUMNS]
    with figures.Table("recurrence", columns, options.write, 2) as table:
        for name, case in chosen.items():
            cells, faults = corpus.check(case, scratch / name)
            table.add(name, "FAIL" if faults else "pass", *cells)
            failures += faults
        luts = synthesized(scratch / SYNTHESIZED)
        table.note(f"Those sizes are estimates. By Yosys, `{SYNTHESIZED}` takes {luts:,} LUT.")
        failures += [f"{SYNTHESIZED} takes over {MOST_LUTS:,} LUT"] * (luts > MOST_LUTS)
    columns = ["Steps", "Cycles a frame", "Cell: LUT", "FF", "BRAM18", "DSP", "Whole design: LUT"]
    with figures.Table("recurrence-length", columns, options.write, 0) as table:
        for steps in LENGTHS:
            case = lengthened(chosen[LENGTHENED], steps, scratch / f"model_{steps}")
            outputs = {"generate_outputs": ["estimate_reports"], "verify_steps": []}
            output = case.build(scratch / str(steps), **outputs)
            summary, layers = report(output, "summary"), report(output, "estimate_layer_resources")
            cell = (layers["Recurrence_0"][key] for key in ("LUT", "FF", "BRAM_18K", "DSP"))
            table.add(steps, summary["cycles_per_frame"], *cell, summary["resources"]["LUT"])
    print(*failures, sep="\n")
    return bool(failures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary)))
