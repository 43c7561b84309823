"""Builds the recurrent cases, counts their LUTs with Yosys, and lengthens one's sequence.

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
LENGTHENED, STEP_AXIS, LENGTHS = "rnn_quantlstm", 1, (8, 2048)
FAMILY = "xc7"


def synthesized(output):
    """The LUTs of each layer of a build, as out_of_context synthesis counts them."""
    layers = Design(final_model(output)).layers
    return {instance.name: synthesize_layer(instance, FAMILY).lut for instance in layers}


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
    columns = ["Case", "Result", *corpus.COLUMNS[:-1], "LUT by Yosys"]
    with figures.Table("recurrence", columns, options.write, 2) as table:
        for name, case in chosen.items():
            cells, faults = corpus.check(case, scratch / name)
            luts = sum(synthesized(scratch / name).values())
            table.add(name, "FAIL" if faults else "pass", *cells[:-1], luts)
            failures += faults
    columns = ["Steps", "Cycles a frame", "Cell: LUT by Yosys", "Whole design"]
    with figures.Table("recurrence-length", columns, options.write, 0) as table:
        for steps in LENGTHS:
            case = lengthened(chosen[LENGTHENED], steps, scratch / f"model_{steps}")
            output = case.build(
                scratch / str(steps), generate_outputs=["stitched_ip"], verify_steps=[]
            )
            luts, cycles = synthesized(output), report(output, "summary")["cycles_per_frame"]
            table.add(steps, cycles, luts["Recurrence_0"], sum(luts.values()))
    print(*failures, sep="\n")
    return bool(failures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary)))
