"""Yosys reads the library as simulators do, as far as the widths of its ports can tell."""

import pytest

from finnlike.backend.rtl.manifest import TOP
from finnlike.backend.synth import yosys
from finnlike.errors import FinnlikeError
from tests.layers.bench import make_bench, random_cases
from tests.layers.cases import CASES

#: By family, the label in its synthesis script that follows elaboration.
AFTER_ELABORATION = {"xc7": "prepare", "xcup": "prepare", "ecp5": "coarse"}
#: Simulators give the shifted cast 4 bits, and Yosys 32.
MISREAD = """
module part(input [7:0] x, output y); assign y = ^x; endmodule
module NAME #(parameter int N = 1) (input [3:0] a, output y);
  part p (.x({a, (N + 1)'(1) << (N - 2)}), .y);
endmodule
module top(input [3:0] a, output y); NAME #(.N(3)) m (.a, .y); endmodule
"""


def elaborate(folder, name):
    (folder / "design.sv").write_text(MISREAD.replace("NAME", name))
    (folder / "filelist_synth.f").write_text("design.sv\n")
    yosys.run_script(folder, ["hierarchy -top top"])


def test_a_resized_port_stops_synthesis_only_inside_the_library(tmp_path):
    elaborate(tmp_path, "users_layer")
    with pytest.raises(FinnlikeError, match="Resizing cell port"):
        elaborate(tmp_path, "fl_layer")


@pytest.mark.slow
@pytest.mark.parametrize("family", AFTER_ELABORATION)
def test_no_layer_has_a_resized_port(family, tmp_path):
    make_bench([case for kind in CASES for case in random_cases(kind, 3)], tmp_path, family)
    command = yosys.yosys_flow(family).command
    yosys.run_script(tmp_path, [f"{command} -top {TOP} -run :{AFTER_ELABORATION[family]}"])
