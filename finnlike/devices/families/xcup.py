"""AMD UltraScale+, with Zynq UltraScale+ and the Alveo cards."""

from pathlib import Path

from finnlike.devices.families import _xilinx
from finnlike.devices.family import Dsp, Family

FAMILY = Family(
    name="xcup",
    parts_file=Path(__file__).with_suffix(".parts.csv"),
    speed_grade=_xilinx.SPEED_GRADE,
    max_clock_mhz={"1": 667, "2": 775, "3": 891},
    # By the data sheets' fastest clocks: 464 MHz in the slowest 7-series, and 775 in grade 2.
    delays=_xilinx.scaled_delays(0.6),
    lut_inputs=6,
    multiplexer_luts=_xilinx.multiplexer_luts,
    lut_ram=_xilinx.EIGHT_LUT_RAM,
    block_ram=_xilinx.BLOCK_RAM,
    ultra_ram=_xilinx.URAM288,
    shift_register=_xilinx.SHIFT_REGISTER,
    packs_roms=True,
    dsp=Dsp(long_bits=27, short_bits=18, packs=True, fan_in=2),
    overheads=_xilinx.OVERHEADS,
    factors_file=_xilinx.FACTORS_FILE,
    rtl_folders=("xcup", "xilinx", "synth"),
    yosys=_xilinx.yosys_flow("-family xcup -uram"),
    bitstream=None,
    vitis_hls=True,
    lut_sites_per_lut=_xilinx.LUT_SITES_PER_LUT,
)
