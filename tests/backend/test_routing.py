"""Place and route with no pins: what is done to a netlist for nextpnr, and what is read back."""

from copy import deepcopy
from itertools import product

import numpy as np
import pytest

from finnlike.backend.synth.out_of_context import synthesize
from finnlike.dataflow.design import Partition
from finnlike.devices.device import device_of_part
from finnlike.devices.families import family_named
from finnlike.layers import Folding
from finnlike.tools.catalog import Tool
from tests.layers.bench import placed
from tests.layers.matrices import dense

XC7 = family_named("xc7").routing
CLOCK_NET, O5, O6 = 2, 20, 21
needs_xilinx_nextpnr = pytest.mark.skipif(
    not XC7.nextpnr.find(), reason=f"needs the optional {XC7.nextpnr.name}"
)


def cell(kind, inputs, outputs, **parameters):
    directions = dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output")
    return {
        "type": kind,
        "parameters": parameters,
        "port_directions": directions,
        "connections": inputs | outputs,
    }


def adapted(table, inputs, **others):
    """The cells that nextpnr gets for a LUT6_2 whose outputs are ports."""
    pins = {f"I{n}": [bit] for n, bit in enumerate(inputs)}
    lut = cell("LUT6_2", pins, {"O5": [O5], "O6": [O6]}, INIT=f"{table:064b}")
    ports = {
        "clk": {"direction": "input", "bits": [CLOCK_NET]},
        "y": {"direction": "output", "bits": [O5, O6]},
    }
    netlist = {"ports": ports, "cells": {"lut": lut, **deepcopy(others)}, "netnames": {}}
    XC7.adapt(netlist, "clk")
    return netlist["cells"]


def value(cells, net, known):
    """Of a net that is known, or else is made by plain LUTs from those that are."""
    if net in known:
        return known[net]
    (lut,) = (c for c in cells.values() if c["connections"].get("O") == [net])
    inputs = [lut["connections"][f"I{n}"][0] for n in range(int(lut["type"].removeprefix("LUT")))]
    address = sum(value(cells, bit, known) << n for n, bit in enumerate(inputs))
    return int(lut["parameters"]["INIT"], 2) >> address & 1


@pytest.mark.parametrize(
    "inputs", [(3, 4, 5, 6, 7, 8), (3, 4, 5, 6, 7, "1"), ("1", 4, "0", 4, 3, "1"), ("1",) * 6]
)
def test_the_halves_of_a_split_lut_give_its_two_outputs(inputs):
    for table in (0, 0xFFFF0000AAAAAAAA, *np.random.default_rng(0).integers(2**63, size=8)):
        cells = adapted(int(table), inputs)
        for bits in product((0, 1), repeat=6):
            known = dict(enumerate(bits, 3)) | {"0": 0, "1": 1}
            address = sum(known[bit] << n for n, bit in enumerate(inputs))
            assert value(cells, O6, known) == table >> address & 1
            assert value(cells, O5, known) == table >> address % 32 & 1


def test_no_path_runs_from_one_majority_of_an_adder_to_the_next():
    parity_and_majority, passed = 0x69699696_E8E8E8E8, 7
    cells = adapted(parity_and_majority, (3, 4, 5, 6, passed, "1"))
    assert cells["lut.O5"]["connections"] == {"I0": [3], "I1": [4], "I2": [5], "O": [O5]}


def test_a_carry_chain_keeps_its_data_through_the_buffer():
    chain = cell("CARRY4", {"S": [O6, O6, "0", "0"], "DI": [7, 9, "0", "0"]}, {})
    cells = adapted(0x96696996_00000000, (3, 4, 5, 6, 7, "1"), chain=chain)
    buffered, *others = cells["chain"]["connections"]["DI"]
    assert buffered != 7 and others == [9, "0", "0"]
    assert [value(cells, buffered, {7: bit}) for bit in (0, 1)] == [0, 1]


def report_of(part, res_type="lut"):
    matrix = dense("UINT2", "INT2", 4, 2), Folding(1, 2, res_type=res_type)
    return synthesize([Partition([*placed(matrix)])], device_of_part(part), clock_ns=5).report()


def test_a_7_series_design_is_synthesized_without_nextpnr(monkeypatch):
    find = Tool.find
    monkeypatch.setattr(Tool, "find", lambda tool: None if tool == XC7.nextpnr else find(tool))
    report = report_of("xc7z020clg400-1")
    assert report["LUT"] > 0 and report["fmax_mhz"] is report["critical_path"] is None
    assert "needs nextpnr-himbaechel-xilinx" in report["not_routed"]


@pytest.mark.slow
@needs_xilinx_nextpnr
@pytest.mark.parametrize("part", ["xc7z020clg400-1", "xc7a200tsbg484-2"])
def test_a_7_series_design_is_routed(part):
    report = report_of(part)
    path = report["critical_path"]
    assert 100 < report["fmax_mhz"] < 1000 and report["not_routed"] is None
    assert report["LUT"] / 2 < report["LUT_sites"] < 3 * report["LUT"]
    assert path["layers"] == ["MatrixVector_0"]
    assert path["logic_ns"] + path["routing_ns"] == pytest.approx(5 - report["WNS"], abs=0.01)


@pytest.mark.slow
@needs_xilinx_nextpnr
def test_a_7_series_design_with_dsps_gets_no_clock_rate():
    report = report_of("xc7z020clg400-1", res_type="dsp")
    assert report["DSP"] > 0 and report["fmax_mhz"] is None
    assert "DSP blocks, whose delays nextpnr does not know" in report["not_routed"]
