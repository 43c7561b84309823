"""Synthesizes each form of the matrix unit, and sets the estimate beside what Yosys counts."""

import figures
import numpy as np

from finnlike.backend.synth.out_of_context import synthesize_layer
from finnlike.dataflow.instance import Instance
from finnlike.devices.boards import device_of_board
from finnlike.graph.types import IntType
from finnlike.layers import Folding
from finnlike.layers.matrix_vector import MatrixVector
from finnlike.tools.programs import in_parallel

PIXELS = (14, 14)
#: Board, operands, bits of a weight, [group, operand, result], and the folding.
UNITS = [
    ("KV260_SOM", "INT8", 8, (1, 288, 64), Folding(2, 16, ram_style="block")),
    ("KV260_SOM", "INT8", 8, (1, 288, 64), Folding(8, 24, ram_style="block", res_type="dsp")),
    ("KV260_SOM", "INT8", 8, (1, 288, 64), Folding(8, 29, ram_style="block", res_type="cascade")),
    ("KV260_SOM", "INT8", 8, (1, 288, 64), Folding(4, 29, 4, ram_style="block", res_type="dsp")),
    ("KV260_SOM", "INT8", 8, (32, 9, 1), Folding(4, 3, 2, res_type="dsp")),
    ("KV260_SOM", "INT8", 8, (1, 27, 8), Folding(8, 9, res_type="table")),
    ("KV260_SOM", "UINT4", 4, (1, 256, 64), Folding(8, 16, ram_style="block", res_type="dsp")),
    ("KV260_SOM", "UINT4", 4, (1, 256, 64), Folding(8, 32, 2, ram_style="block", res_type="dsp")),
    ("KV260_SOM", "UINT4", 4, (1, 64, 16), Folding(8, 16, res_type="table")),
    ("Pynq-Z1", "INT8", 8, (1, 288, 32), Folding(4, 16, ram_style="block", res_type="cascade")),
    ("Pynq-Z1", "UINT2", 2, (1, 64, 36), Folding(12, 8, res_type="dsp")),
    ("ULX3S-85F", "UINT4", 4, (1, 64, 16), Folding(2, 8, 2, ram_style="block")),
    ("ULX3S-85F", "UINT4", 4, (1, 32, 8), Folding(8, 8, res_type="table")),
]


def unit(x, bits, shape, folding):
    """Its weights are normally distributed, and avoid the least value of their type."""
    x_type, top = IntType.parse(x), 2 ** (bits - 1) - 1
    spread = max(top / 2.5, 0.9)
    weights = np.random.default_rng(0).normal(0, spread, shape).round().clip(-top, top).astype(int)
    layer = MatrixVector(PIXELS, x_type, (x_type.lo, x_type.hi), weights)
    instance = Instance("", layer, ["x"], ["y"])
    instance.folding = folding
    return instance


def measure(board, x, bits, shape, f):
    device, instance = device_of_board(board), unit(x, bits, shape, f)
    used, layer = synthesize_layer(instance, device.family), instance.layer
    error = layer.cost(f, device).lut / used.lut - 1
    name = f"{device.family}, {x} x INT{bits}, {'x'.join(map(str, shape))}"
    lanes = f"{f.pe} x {f.simd} x {f.pixels}"
    for_each = f"{used.lut / layer.mac_lanes(f):.1f}"
    return name, f.res_type, lanes, used.lut, for_each, used.bram, used.dsp, f"{error:+.0%}"


if __name__ == "__main__":
    options = figures.parser(__doc__).parse_args()
    columns = ["Unit", "`resType`", "PE x SIMD x pixels", "LUT", "a lane", "BRAM18", "DSP", "Error"]
    with figures.Table("matrix-units", columns, options.write, 2) as table:
        for row in in_parallel(lambda each: measure(*each), UNITS):
            table.add(*row)
