"""One FPGA, and how a part's name leads to it."""

import re
from dataclasses import dataclass
from functools import cached_property

from finnlike.devices.delay import Logic
from finnlike.devices.families import FAMILIES, family_named
from finnlike.devices.family import Family
from finnlike.devices.resources import Resources
from finnlike.errors import ConfigError, suggestion


@dataclass(frozen=True)
class Device:
    """The FPGA that a design is built for."""

    part: str
    #: The name of its family, such as "xc7". An unknown one is refused.
    family: str
    capacity: Resources

    def __post_init__(self) -> None:
        family_named(self.family)

    @property
    def traits(self) -> Family:
        """All that is known of its family."""
        return family_named(self.family)

    @cached_property
    def usable(self) -> Resources:
        """The largest design that fits, with the LUTs left over that routing it will take."""
        return self.capacity._replace(lut=self.capacity.lut // self.traits.lut_sites_per_lut)

    @property
    def max_clock_mhz(self) -> float:
        """No design runs faster. A part that names no speed grade is taken to have the best."""
        by_grade = self.traits.max_clock_mhz
        return by_grade.get(self._speed_grade, max(by_grade.values()))

    @cached_property
    def _speed_grade(self) -> str:
        grade = re.search(self.traits.speed_grade, self.part)
        return grade[1] if grade else ""

    def delay(self, logic: Logic) -> float:
        """The nanoseconds from one register through this logic to the next, in a small design."""
        model = self.traits.delays
        return model.ns(logic) * model.by_grade.get(self._speed_grade, 1)


def device_of_part(part: str) -> Device:
    """The part's die is the longest known one that starts its name, in any case."""
    family_of = {die: family for family in FAMILIES.values() for die in family.dies}
    die = max(filter(part.lower().startswith, family_of), key=len, default=None)
    if die is None:
        raise ConfigError(
            f"fpga_part '{part}' is not a known part.{suggestion(part[:8], family_of)} "
            f"Known parts begin with {', '.join(family_of)}."
        )
    return Device(part, family_of[die].name, family_of[die].dies[die])


#: Stands in where the user names no device, to cost layers and to weigh one resource against
#: another. Its capacity then limits nothing. It is the Pynq-Z1's part.
REFERENCE_DEVICE = device_of_part("xc7z020clg400-1")

#: Where a layer picks between two architectures, it compares their costs in this family. Its RTL
#: and schedule see no device, so that a saved folding means the same design on every part.
REFERENCE_FAMILY = REFERENCE_DEVICE.traits
