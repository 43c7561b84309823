"""Single blocks under Yosys for 7-series, beside the same blocks of FINN and da4ml.

The peers' LUTs were measured with the same Yosys commands and counted the same way. They are
FINN's RTL, except for constant matrices (da4ml) and dot products (a combinational tree of
primitives, since FINN's are HLS).
"""

import tempfile
from pathlib import Path

import figures
import numpy as np
from common import MODELS
from qonnx.custom_op.general.quant import quant

from finnlike.backend.rtl.stitch import write_sources
from finnlike.backend.rtl.verilog import literal
from finnlike.backend.synth import yosys
from finnlike.backend.synth.out_of_context import layer_cells
from finnlike.dataflow.instance import Instance
from finnlike.frontend import load_model
from finnlike.graph.graph import Graph
from finnlike.graph.types import IntType, Tensor
from finnlike.layers import Folding, Module, Stream
from finnlike.layers.converter import Converter
from finnlike.layers.fifo import Fifo
from finnlike.layers.matrix_vector import MatrixVector
from finnlike.layers.thresholds import Thresholds
from finnlike.layers.window import Window
from finnlike.tools.programs import in_parallel

JET_TAGGING = MODELS / "jet_tagging_w6a6" / "model.onnx"


def layer(block, **folding):
    instance = Instance("", block, ["x"], ["y"])
    instance.folding = Folding(**folding)
    return lambda: layer_cells(instance, "xc7")


def arithmetic(block, f):
    """Only a matrix layer's multipliers and adders, with any weights on a port."""
    module = block.rtl(f)
    name = "fl_constant_mac" if module.name == "fl_constant_matrix" else "fl_mac"
    given = module.parameters
    shell = ("PASSES", "SETS", "SPAN", "LAST_LANES", "W_STYLE", "REPLAY_STYLE")
    shell += ("PIPELINE_DEPTH", "FIFO_DEPTH", "INPUT_REGISTERS")
    own = {k.removeprefix("MAC_"): v for k, v in given.items() if k not in shell}
    x, w = f.simd * given["X_BITS"], f.pe * f.simd * given["W_BITS"]
    top = f"""module top (input clk, rst, valid, first, last,
                          input [{x - 1}:0] x, input [{w - 1}:0] w,
                          output [{f.pe * given["SUM_BITS"] - 1}:0] sums);
      wire [{given["MAC_LATENCY"] - 1}:0] loads = '1;
      {name} #({", ".join(f".{k}({literal(v)})" for k, v in own.items())}) mac (.*);
    endmodule"""

    def run():
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "top.sv").write_text(top)
            write_sources([Module(name, own)], Path(folder), "top.sv")
            return yosys.cells(Path(folder), "xc7", "top")

    return run


def matrix(x_type, weights, xnor=False):
    return MatrixVector((1,), x_type, (x_type.lo, x_type.hi), weights[None], xnor)


def dot(bits, simd):
    rng, top = np.random.default_rng(1), 1 << bits - 1
    weights = rng.choice([-1, 1], (simd, 2)) if bits == 1 else rng.integers(-top, top, (simd, 2))
    weights[:, 0], weights[:, 1] = weights.min(), weights.max()
    return arithmetic(matrix(IntType(bits), weights, xnor=bits == 1), Folding(1, simd))


def dsp_unit(bits, pe, simd):
    """As the peer's, with its weights arriving on a port."""
    top = (1 << bits - 1) - 1
    weights = np.random.default_rng(1).integers(-top, top + 1, (576, 64))
    weights[:, 0] = top
    unit = matrix(IntType(bits), weights)
    return layer(unit, pe=pe, simd=simd, ram_style="external", res_type="dsp")


def thresholds(bits, **folding):
    steps, x = (1 << bits) - 1, IntType(16, True)
    table = np.sort(np.random.default_rng(1).integers(x.lo, x.hi + 1, (64, steps)), axis=1)
    return layer(
        Thresholds((64,), x, x.hi, table, np.tile(np.arange(steps + 1), (64, 1))), **folding
    )


def window(bits, style):
    return layer(Window((1, 30, 30, 64), IntType(bits), (3, 3)), simd=32, ram_style=style)


def octets(lanes):
    return Stream.of(Tensor((64,), IntType(8)), lanes)


def unrolled():
    graph = Graph.from_model(load_model(JET_TAGGING))
    makers = {node.outputs[0]: node for node in graph.nodes}
    quantizers = [makers[node.inputs[1]] for node in graph.nodes if node.op_type == "MatMul"]
    for node, x_type, peer in zip(
        quantizers, (IntType(8, True), IntType(6)), (7497, 8027), strict=False
    ):
        values, scale, zero, bits = (graph.constants[name] for name in node.inputs)
        steps = quant(
            values, scale, zero, bits, node.attrs["signed"], node.attrs["narrow"], "ROUND"
        )
        weights = (steps / scale).round().astype(int)
        name = "Constant matrix, {}x{}, {} weights".format(
            *weights.shape, np.count_nonzero(weights)
        )
        yield name, arithmetic(matrix(x_type, weights), Folding(*weights.shape[::-1])), peer


def blocks():
    """Name, what synthesizes it, and the peer's LUTs."""
    yield "Dot product, XNOR, 32 lanes", dot(1, 32), 38
    yield "Dot product, XNOR, 64 lanes", dot(1, 64), 80
    yield "Dot product, 2x2 bits, 32 lanes", dot(2, 32), 144
    yield "Dot product, 4x4 bits, 32 lanes", dot(4, 32), 496
    yield "DSP matrix unit, 4x4 bits, PE 8, SIMD 16", dsp_unit(4, 8, 16), 2376
    yield "DSP matrix unit, 8x8 bits, PE 4, SIMD 8", dsp_unit(8, 4, 8), 950
    yield "Thresholds, 16 to 4 bits, PE 4", thresholds(4, pe=4), 563
    yield "Thresholds, 16 to 8 bits, PE 1", thresholds(8, ram_style="block"), 544
    yield "Window, 1 bit", window(1, "distributed"), 322
    yield "Window, 2 bits", window(2, "distributed"), 455
    yield "Window, 2 bits, block RAM", window(2, "block"), 199
    yield "FIFO, 32 x 64 bits", layer(Fifo.on((64,), octets(8), 32)), 162
    yield "FIFO, 1024 x 64 bits", layer(Fifo.on((64,), octets(8), 1024), ram_style="block"), 2424
    yield "Converter, 32 to 8 bits", layer(Converter.between((64,), octets(4), octets(1))), 41
    yield "Converter, 8 to 64 bits", layer(Converter.between((64,), octets(1), octets(8))), 22
    if JET_TAGGING.exists():
        yield from unrolled()


def main():
    parser = figures.parser(__doc__)
    parser.add_argument("words", nargs="*", help="only the blocks with one of these in their name")
    parser.add_argument("--cells", action="store_true", help="list each netlist's cells too")
    args = parser.parse_args()
    chosen = [b for b in blocks() if any(word in b[0] for word in args.words or [""])]
    netlists = in_parallel(lambda block: block[1](), chosen)
    columns = ["Block", "LUT", "Peer's LUT", "FF", "BRAM18", "DSP"]
    with figures.Table("blocks", columns, args.write) as table:
        for (name, _, peer), cells in zip(chosen, netlists, strict=True):
            used = yosys.count(cells, "xc7")
            table.add(name, used.lut, peer, used.ff, used.bram, used.dsp)
            if args.cells:
                print(cells)


if __name__ == "__main__":
    main()
