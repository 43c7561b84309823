"""Our models of the device primitives, against those that come with Yosys."""

import re

import numpy as np
import pytest

from finnlike.backend.rtl.manifest import TOP
from finnlike.backend.rtl.stitch import stitch
from finnlike.backend.synth import yosys
from finnlike.dataflow.design import Partition
from finnlike.dataflow.folding import Folding
from finnlike.errors import BuildError
from finnlike.sim.primitives import MODELS, primitive_sources
from finnlike.tools.programs import run_tool
from tests.layers.bench import placed, random_cases
from tests.layers.icarus import icarus, needs_icarus
from tests.layers.matrices import dense

RNG = np.random.default_rng(0)
DSP_MODE = """.AREG(0), .ACASCREG(0), .DREG(0), .INMODEREG(0), .OPMODEREG(0), .ALUMODEREG(0),
    .CARRYINREG(0), .CARRYINSELREG(0), .USE_DPORT("TRUE")"""
LATE_DSP_MODE = re.sub(r"(AREG|ACASCREG|DREG)\(0\)", r"\1(1)", DSP_MODE) + ", .BREG(2)"
DSP_CONTROLS = {
    "INMODE": "5'b01100",
    "OPMODE": "PCIN[0] ? 7'b0110101 : PCIN[2] ? 7'b0100101 : 7'b0010101",
    "ALUMODE": "{3'b0, PCIN[1]}",
    "CARRYINSEL": "3'b0",
    **dict.fromkeys(("CEA1", "CEA2", "CEAD", "CEB1", "CEB2", "CEC", "CED", "CEM"), "1'b1"),
    **dict.fromkeys(("RSTA", "RSTB", "RSTC", "RSTD", "RSTM", "RSTP", "RSTALLCARRYIN"), "1'b0"),
}
CHAIN = '.INJECT1_0("NO"), .INJECT1_1("NO")'


def table(bits):
    return f"{bits}'h{RNG.bytes(bits // 8).hex()}"


#: For each cell, some sets of attributes, and the inputs that are not random.
CELLS = {
    "LUT6_2": ([f".INIT({table(64)})" for _ in range(4)], {}),
    "MUXF7": ([""], {}),
    "MUXF8": ([""], {}),
    "CARRY4": ([""], {}),
    "SRLC32E": ([f".INIT({table(32)})"], {}),
    "DSP48E1": ([DSP_MODE, LATE_DSP_MODE], DSP_CONTROLS),
    "CCU2C": ([f".INIT0({table(16)}), .INIT1({table(16)}), {CHAIN}" for _ in range(8)], {}),
}


def ports(cell, direction):
    """Name to width."""
    lines = re.findall(
        rf"{direction} +logic (?:\[(\d+):0\] )?([\w, ]+)", (MODELS / f"{cell}.sv").read_text()
    )
    return {name: int(top or 0) + 1 for top, names in lines for name in re.findall(r"\w+", names)}


def yosys_model(cell):
    """With the LUTs that it may be made of. Icarus cannot read the ECP5's whole library."""
    library = yosys.primitives("ecp5" if cell == "CCU2C" else "xc7").read_text()
    return re.findall(
        rf"^module (?:{cell}|LUT[24])\b.*?endmodule", library, re.DOTALL | re.MULTILINE
    )


def compare(cell, attributes, fixed, folder, edit=("", "")):
    """On how many of 3,000 random cycles the two models differ."""
    inputs, outputs = ports(cell, "input"), ports(cell, "output")
    random = {name: bits for name, bits in inputs.items() if name not in {*fixed, "CLK"}}
    lines = ["module bench; logic CLK = 0; integer wrong = 0;"]
    lines += [f"logic [{bits - 1}:0] {name} = 0;" for name, bits in random.items()]
    given = [f".{name}({fixed.get(name, name)})" for name in inputs]
    seen = {"ours": [], "theirs": []}
    for number, each in enumerate(attributes):
        for side, module in (("ours", f"our_{cell}"), ("theirs", cell)):
            wires = {name: f"{side}_{number}_{name}" for name in outputs}
            lines += [f"wire [{outputs[name] - 1}:0] {wire};" for name, wire in wires.items()]
            connections = ", ".join([*given, *(f".{name}({wire})" for name, wire in wires.items())])
            lines.append(
                f"{module} {f'#({each})' if each else ''} {side}_{number} ({connections});"
            )
            seen[side] += wires.values()
    ours, theirs = (f"{{{', '.join(wires)}}}" for wires in seen.values())
    lines += ["initial begin for (int i = -64; i < 3000; i++) begin"]
    lines += [f"  {name} = {{$urandom, $urandom}};" for name in random]
    lines += [f"  #1 if (i >= 0 && ({ours} == {theirs}) !== 1'b1) wrong++;"]
    lines += ['  CLK = 1; #1 CLK = 0; end $display("%0d", wrong); end endmodule']
    models = "".join(primitive_sources({"top.sv": f"{cell} cell ();"}).values())
    assert edit[0] in models
    models = models.replace(*edit).replace(f"module {cell}", f"module our_{cell}")
    return int(icarus(folder, "\n".join([models, *yosys_model(cell), *lines])))


@needs_icarus
@pytest.mark.parametrize("cell", CELLS)
def test_a_model_agrees_with_yosyss(cell, tmp_path):
    assert compare(cell, *CELLS[cell], tmp_path) == 0


@needs_icarus
@pytest.mark.parametrize(
    ("cell", "edit"),
    [("CARRY4", ("CI || CYINIT", "CI")), ("DSP48E1", ("d_in - a_in", "a_in - d_in"))],
)
def test_a_wrong_model_does_not(cell, edit, tmp_path):
    assert compare(cell, *CELLS[cell], tmp_path, edit) > 100


@needs_icarus
@pytest.mark.parametrize(
    ("cell", "attributes", "fixed"),
    [
        ("DSP48E1", f"{DSP_MODE}, .MREG(0)", DSP_CONTROLS),
        ("DSP48E1", DSP_MODE, DSP_CONTROLS | {"OPMODE": "7'b1010101"}),
        ("DSP48E1", DSP_MODE, DSP_CONTROLS | {"CEM": "1'b0"}),
        ("CCU2C", '.INJECT1_0("NO")', {}),
    ],
    ids=["no product register", "shifted cascade", "clock enable", "injection"],
)
def test_a_mode_that_is_not_modelled_stops_the_simulation(cell, attributes, fixed, tmp_path):
    with pytest.raises(BuildError, match=r"only a .* is modelled"):
        compare(cell, [attributes], fixed, tmp_path)


@pytest.mark.parametrize("family", ["xc7", "ecp5"])
def test_verilator_finds_no_loop_in_what_is_synthesized(family, tmp_path):
    """A vector that feeds its own bits is no real loop, yet makes a simulation ten times slower."""
    cases = [
        (dense("UINT1", "xnor", 16, 2), Folding(1, 8)),
        (dense("UINT1", "INT2", 256, 3, frame=1), Folding(3, 1)),
        (dense("INT12", "INT2", 8, 2), Folding(1, 4)),
        *random_cases("Thresholds", 2),
    ]
    stitch(Partition([*placed(*cases)]), tmp_path, family)
    options = ["--lint-only", "-O3", "-Wno-fatal", "-Wno-lint", "--top-module", TOP, "-y", MODELS]
    assert "UNOPTFLAT" not in run_tool(["verilator", *options, "-f", "filelist_synth.f"], tmp_path)


def test_only_what_is_used_and_not_defined_is_given():
    sources = {
        "a.sv": "// LUT6_2 lut (\nDSP48E2 #(.PREG(1)) dsp ();\nMUXF7 one (); MUXF8 two ();",
        "b.sv": "module MUXF8 (); endmodule",
    }
    assert set(primitive_sources(sources)) == {"DSP48E2.sv", "dsp_datapath.sv", "MUXF7.sv"}
