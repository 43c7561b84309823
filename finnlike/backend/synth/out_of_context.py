"""Out-of-context synthesis with open tools: resources by layer, and a routed Fmax."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from finnlike import progress
from finnlike.backend.rtl.manifest import TOP
from finnlike.backend.rtl.stitch import stitch
from finnlike.backend.synth import nextpnr, yosys
from finnlike.dataflow.design import Partition
from finnlike.dataflow.instance import Instance
from finnlike.devices import Device, Resources
from finnlike.tools.catalog import YOSYS
from finnlike.tools.programs import in_parallel


@dataclass(frozen=True)
class Synthesis:
    """What the tools measured of one partition."""

    #: Each layer, synthesized by itself.
    layers: dict[str, Resources]
    tool: str
    clock_ns: float
    #: Only where the design was routed: it fits its device, and nextpnr knows the family.
    fmax_mhz: float | None = None

    @property
    def total(self) -> Resources:
        return sum(self.layers.values(), Resources())

    def report(self) -> dict[str, Any]:
        """The keys of ooc_synth_and_timing.json. Like Vivado's, BRAM counts blocks of 36 kbit."""
        return {
            **self.total.report(),
            "BRAM": self.total.bram / 2,
            "WNS": self.fmax_mhz and self.clock_ns - 1000 / self.fmax_mhz,
            "fmax_mhz": self.fmax_mhz,
            "tool": self.tool,
            "layers": {name: used.report() for name, used in self.layers.items()},
        }


def check_tools(device: Device) -> None:
    """Raises now what `synthesize` would raise for a missing tool, or a part unknown to one."""
    yosys.yosys_flow(device.family)
    YOSYS.require("Synthesis")
    if flow := device.traits.bitstream:
        flow.nextpnr.require("Place and route")
        flow.part_options(device.part)


def synthesize(partition: Partition, device: Device, clock_ns: float) -> Synthesis:
    """Synthesizes each layer by itself, and then routes the whole partition if that is possible."""
    check_tools(device)

    def synthesize_one(instance: Instance) -> Resources:
        resources = synthesize_layer(instance, device.family)
        work.advance()
        return resources

    with progress.track("Synthesizing", len(partition.layers)) as work:
        used = in_parallel(synthesize_one, partition.layers)
    names = (instance.name for instance in partition.layers)
    result = Synthesis(dict(zip(names, used, strict=True)), yosys.version(), clock_ns)
    if device.traits.bitstream is None or not result.total.fits_in(device.capacity):
        return result
    (clock,) = route(partition, device, clock_ns)["fmax"].values()
    return replace(result, fmax_mhz=float(clock["achieved"]))


def synthesize_layer(instance: Instance, family: str) -> Resources:
    return yosys.count(layer_cells(instance, family), family)


def layer_cells(instance: Instance, family: str) -> dict[str, int]:
    """The cells of one layer alone. It gets a fixed name, so that equal layers share one run."""
    with tempfile.TemporaryDirectory(prefix="finnlike-") as folder:
        stitch(Partition([replace(instance, name="Layer_0")]), Path(folder), family)
        return yosys.cells(Path(folder), family)


def route(partition: Partition, device: Device, clock_ns: float) -> dict[str, Any]:
    """nextpnr's report on the whole design, with no pins: Fmax, use and critical paths."""
    with tempfile.TemporaryDirectory(prefix="finnlike-") as folder:
        stitch(partition, Path(folder), device.family)
        return nextpnr.route_out_of_context(device, Path(folder), TOP, 1000 / clock_ns)
