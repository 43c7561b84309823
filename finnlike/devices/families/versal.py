"""AMD Versal. Yosys does not know it, so its RTL has no primitive but the DSP58."""

from pathlib import Path

from finnlike.devices.families import _xilinx
from finnlike.devices.family import Dsp, Family

FAMILY = Family(
    name="versal",
    parts_file=Path(__file__).with_suffix(".parts.csv"),
    speed_grade=_xilinx.SPEED_GRADE,
    max_clock_mhz={"1": 984, "2": 1150, "3": 1150},
    delays=_xilinx.scaled_delays(0.6),  # as UltraScale+: we know nothing better of its logic
    lut_inputs=6,
    multiplexer_luts=_xilinx.multiplexer_luts,
    lut_ram=_xilinx.EIGHT_LUT_RAM,
    block_ram=_xilinx.BLOCK_RAM,
    ultra_ram=_xilinx.URAM288,
    shift_register=None,
    packs_roms=False,
    dsp=Dsp(long_bits=27, short_bits=24, packs=True, fan_in=2, triples=True),
    overheads=_xilinx.OVERHEADS,
    factors_file=_xilinx.FACTORS_FILE,
    rtl_folders=("versal", "synth"),
    yosys=None,
    bitstream=None,
    vitis_hls=True,
    lut_sites_per_lut=_xilinx.LUT_SITES_PER_LUT,
)
