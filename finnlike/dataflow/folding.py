"""A layer's knobs, which are the choices left to the planner, and a folding, which sets them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from finnlike.errors import ModelError

#: Values by the name of their knob, as the user has fixed them.
Pins = Mapping[str, int | str]


class Folding(NamedTuple):
    """How much of a layer's work is done at once, and in which resources.

    The six fields are the standard knobs. A knob that a layer declares for itself is one more
    attribute, which `with_knobs` sets. It counts in equality and hashing, and survives `_replace`,
    but is no element of the tuple, so every folding unpacks into six values.
    """

    #: Processing elements: results per beat.
    pe: int = 1
    #: Operands per result and beat; for a window, elements per input beat.
    simd: int = 1
    #: Pixels per beat.
    pixels: int = 1
    #: Kernel positions per output beat of a window.
    taps: int = 1
    #: The memory: "distributed" (LUTs), "block", "ultra", or "external" for none on the chip.
    ram_style: str = "distributed"
    #: The arithmetic: "lut", "dsp", or one that the layer adds in `styles`.
    res_type: str = "lut"

    @property
    def pipelining(self) -> int:
        """The value of the knob PIPELINING, which every folding has. Its default is not stored."""
        return 0

    def with_knobs(self, **values: Any) -> Folding:
        """A copy with these values. Unlike `_replace`, it can add knobs that are not standard."""
        values = self._asdict() | values
        standard = [values.pop(name) for name in self._fields]
        if values.get(PIPELINING.name) == 0:
            del values[PIPELINING.name]
        if not values:
            return Folding(*standard)
        extended = _ExtendedFolding(*standard)
        vars(extended).update(values)
        return extended


class _ExtendedFolding(Folding):
    """A folding with further knobs in its `__dict__`.

    It is a class apart so that the usual folding is hashed and compared as a bare tuple.
    """

    @property
    def pipelining(self) -> int:
        return int(vars(self).get(PIPELINING.name, 0))

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | vars(self)

    def _replace(self, **values: Any) -> Any:
        return self.with_knobs(**values)

    __replace__ = _replace

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Folding) and self._asdict() == other._asdict()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(frozenset(self._asdict().items()))

    def __repr__(self) -> str:
        return f"{Folding(*self)}.with_knobs(**{vars(self)})"


@dataclass(frozen=True)
class Knob:
    """One choice that a layer leaves to the planner. The layer reads it as `f.<name>`."""

    name: str
    #: Integers or strings. The first is the default.
    values: tuple[int, ...] | tuple[str, ...]
    #: A lane count may change the layer's streams and its cycles per frame. Any other knob is a
    #: style, which may change only its cost and its latency.
    counts_lanes: bool = False
    #: Its name in node attributes and folding files. By default that is `name`.
    key: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.key or self.name)
        object.__setattr__(self, "values", tuple(self.values))
        if set(map(type, self.values)) not in ({int}, {str}):
            raise ModelError(f"The knob {self.name!r} needs values: all int, or all str.")


#: Register depth. 0 is a layer's usual pipeline, each value below it has more logic between
#: registers, and each above it less. `Layer.pipelinings` lists a layer's values.
PIPELINING = Knob("pipelining", (0,))

#: The fields of Folding. A layer lists its lane counts itself, so these have only the default.
STANDARD_KNOBS = {
    knob.name: knob
    for knob in (
        Knob("pe", (1,), counts_lanes=True, key="PE"),
        Knob("simd", (1,), counts_lanes=True, key="SIMD"),
        Knob("pixels", (1,), counts_lanes=True, key="parallel_pixels"),
        Knob("taps", (1,), counts_lanes=True, key="parallel_taps"),
        Knob("ram_style", ("distributed", "block")),
        Knob("res_type", ("lut", "dsp"), key="resType"),
    )
}
