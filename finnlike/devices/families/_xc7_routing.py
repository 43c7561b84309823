"""What nextpnr's back end for 7-series needs, to route a design that has no pins."""

import re
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from finnlike.devices.family import Netlist, Placer, RoutingFlow
from finnlike.errors import ConfigError
from finnlike.tools.catalog import Tool

#: The dies that nextpnr has, each in one of its packages. With no pins, any package serves.
_PACKAGES = {
    "xc7z010": "clg400",
    "xc7z020": "clg400",
    "xc7a35t": "csg324",
    "xc7a50t": "csg324",
    "xc7a100t": "csg324",
    "xc7a200t": "fbg484",
}
_HOOK = Path(__file__).with_name("_xc7_pre_route.py")
_FEATURES = "routed.fasm"

#: A bit in Yosys's JSON: the number of a net, or a constant such as "0".
_Bit = int | str


def _part_options(part: str) -> list[str]:
    """nextpnr has one set of delays, whatever the speed grade."""
    for die, package in _PACKAGES.items():
        if part.lower().startswith(die):
            return ["--device", f"{die}{package}-1"]
    raise ConfigError(f"nextpnr does not know the part '{part}'. It has {', '.join(_PACKAGES)}.")


def _adapt(netlist: Netlist, clock: str) -> None:
    _split_two_output_luts(netlist)
    _share_carry_inputs(netlist)
    _replace_ports(netlist, clock)


def _cell(kind: str, inputs: dict[str, _Bit], outputs: dict[str, _Bit], **parameters: str) -> Any:
    return {
        "type": kind,
        "parameters": parameters,
        "attributes": {},
        "port_directions": dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output"),
        "connections": {port: [bit] for port, bit in (inputs | outputs).items()},
    }


def _split_two_output_luts(netlist: Netlist) -> None:
    """nextpnr cannot route a LUT6_2. Each output that is read becomes a LUT of its own."""
    cells = netlist["cells"]
    is_read = {bit for port in netlist["ports"].values() for bit in port["bits"]}
    for cell in cells.values():
        for port, bits in cell["connections"].items():
            if cell["port_directions"][port] == "input":
                is_read.update(bits)
    for name in [name for name, cell in cells.items() if cell["type"] == "LUT6_2"]:
        cell = cells.pop(name)
        pins = {port: bits[0] for port, bits in cell["connections"].items() if bits}
        inputs = [pins[f"I{n}"] for n in range(6)]
        for output, seen in (("O6", inputs), ("O5", [*inputs[:5], "0"])):
            if pins.get(output) in is_read:
                cells[f"{name}.{output}"] = _lut(cell["parameters"]["INIT"], seen, pins[output])


def _lut(init: str, inputs: list[_Bit], output: _Bit) -> Any:
    """The narrowest LUT that computes a table of six inputs, whose highest bit comes first.

    nextpnr would time a path through an input that has no effect.
    """
    table = np.array(list(init.zfill(64)[::-1])).reshape([2] * 6).T  # an axis for each input
    table = table[(*(slice(None) if isinstance(bit, int) else int(bit == "1") for bit in inputs),)]
    nets: dict[str, _Bit] = {}
    for net in (bit for bit in inputs if isinstance(bit, int)):
        low, high = table.take(0, len(nets)), table.take(1, len(nets))
        if np.array_equal(low, high):
            table = low
        else:
            nets[f"I{len(nets)}"] = net
    if not nets:  # a constant, but every LUT has an input
        nets, table = {"I0": "0"}, np.array([table, table])
    return _cell(f"LUT{len(nets)}", nets, {"O": output}, INIT="".join(table.T.flat)[::-1])


def _share_carry_inputs(netlist: Netlist) -> None:
    """Lets a LUT of five inputs stay beside the carry chain that it selects.

    nextpnr feeds a chain's DI from the other half of that LUT, and counts DI as a sixth input even
    if it is one of the five. It does not if we put the buffer there ourselves.
    """
    cells, spare_nets = netlist["cells"], _spare_nets(netlist)
    luts = (cell["connections"] for cell in cells.values() if cell["type"] == "LUT5")
    inputs_of = {pins["O"][0]: [pins[f"I{n}"][0] for n in range(5)] for pins in luts}
    for name in [name for name, cell in cells.items() if cell["type"] == "CARRY4"]:
        pins = cells[name]["connections"]
        for column, (select, data) in enumerate(zip(pins["S"], pins["DI"], strict=True)):
            if data in inputs_of.get(select, ()):
                pins["DI"][column] = buffered = next(spare_nets)
                cells[f"{name}.DI{column}"] = _cell(
                    "LUT1", {"I0": data}, {"O": buffered}, INIT="10"
                )


def _replace_ports(netlist: Netlist, clock: str) -> None:
    """A flip-flop stands for each bit of a port, as in a design around this one. The clock comes
    from a global buffer."""
    ports, cells = netlist.pop("ports"), netlist["cells"]
    (clock_net,) = ports.pop(clock)["bits"]
    spare_nets = _spare_nets(netlist)
    cells[f"{clock}.buffer"] = _cell("BUFG", {"I": next(spare_nets)}, {"O": clock_net})
    for name, port in ports.items():
        for index, bit in enumerate(port["bits"]):
            d, q = ("0", bit) if port["direction"] == "input" else (bit, next(spare_nets))
            inputs = {"C": clock_net, "CE": "1", "R": "0", "D": d}
            cells[f"{name}[{index}].register"] = _cell("FDRE", inputs, {"Q": q}, INIT="0")


def _spare_nets(netlist: Netlist) -> Iterator[int]:
    named = (wire["bits"] for wire in netlist["netnames"].values())
    connected = (bits for c in netlist["cells"].values() for bits in c["connections"].values())
    bits = chain(*named, *connected)
    return count(1 + max(bit for bit in bits if isinstance(bit, int)))


def _lut_sites(folder: Path, report: dict[str, Any]) -> int:
    """The report counts the halves of a site apart, and no site that the router passes through."""
    return len(set(re.findall(r"\S+\.[A-D]LUT\b", (folder / _FEATURES).read_text())))


FLOW = RoutingFlow(
    nextpnr=Tool(
        "nextpnr-himbaechel-xilinx",
        "a routed Fmax on 7-series",
        "sudo apt-get install nextpnr-himbaechel-xilinx, on a Debian after 13",
    ),
    part_options=_part_options,
    options=("--pre-route", _HOOK.name, "--vopt", f"fasm={_FEATURES}"),
    files=(_HOOK,),
    adapt=_adapt,
    lut_sites=_lut_sites,
    times_dsps=False,
    is_optional=True,
    # The default placer scatters a design of this family, and takes longer about it. The static
    # one settles in some 500 rounds, or never, if it cannot push the block RAMs apart.
    placers=(Placer(("--placer", "static"), stuck="iter=1000 steplen"), Placer()),
)
