"""Released calls, as a program written against them makes them."""

import numpy as np
from qonnx.core.modelwrapper import ModelWrapper

from finnlike.backend.registers import Extras, Registers
from finnlike.deploy.runtime.registers import RegisterMap
from finnlike.deploy.shell import Cores
from finnlike.devices import REFERENCE_FAMILY, Family
from finnlike.flow.folding_file import FoldingFile
from finnlike.layers.design import Design
from finnlike.sim.parameters import register_writes

FIRST, SECOND = "MatrixVector_0", "MatrixVector_1"
MODES = {FIRST: {"runtime_writeable_weights": 1}, SECOND: {"mem_mode": "external"}}


def final_design(project):
    return Design(ModelWrapper(str(project.out / "model" / "final.onnx")))


def test_a_folding_file_lists_its_run_time_layers(project):
    assert project.fold(MODES).status == 0
    file = FoldingFile(final_design(project), project.config(folding_config_file="folding.json"))
    assert file.run_time_layers() == {FIRST: "writable", SECOND: "external"}


def test_register_writes_set_a_parameter(project):
    assert project.fold(MODES, generate_outputs=["stitched_ip"]).status == 0
    folder = project.out / "stitched_ip"
    registers = RegisterMap.load(folder)
    weights = registers.parameter(f"{FIRST}.weights")
    writes = register_writes(folder, registers.address_bits, {weights.name: weights.values})
    np.testing.assert_array_equal(writes.T, [weights.addresses(), weights.encode(weights.values)])
    assert register_writes(folder, 0, {}).shape == (0, 2)


def test_probes_watch_the_wires_that_the_caller_names(project):
    assert project.build().status == 0
    (partition,) = final_design(project).partitions
    registers = Registers(partition=partition, modules={}, extras=Extras(trace=True))
    stems = {edge.name: f"mine{at}" for at, edge in enumerate(partition.edges)}
    text = "\n".join(registers.probes(stems))
    assert text.count(".valid(mine") == text.count(".ready(mine") == len(stems) > 0


def test_a_family_needs_only_the_released_fields():
    names = [
        "name",
        "parts_file",
        "speed_grade",
        "max_clock_mhz",
        "lut_inputs",
        "multiplexer_luts",
        "lut_ram",
        "block_ram",
        "ultra_ram",
        "shift_register",
        "packs_roms",
        "dsp",
        "overheads",
        "factors_file",
        "rtl_folders",
        "yosys",
        "bitstream",
        "vitis_hls",
    ]
    family = Family(**{name: getattr(REFERENCE_FAMILY, name) for name in names})
    assert family.delays.fitted and "7-series" in family.delays.extrapolated


def test_cores_list_their_ports(project):
    assert project.build(generate_outputs=["stitched_ip"]).status == 0
    cores = Cores.of(project.out, 1)
    assert [port.name for port in cores.inputs + cores.outputs] == ["s_axis_0", "m_axis_0"]
