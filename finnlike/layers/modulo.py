"""The remainder of a division by a constant."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from finnlike.dataflow.folding import Folding
from finnlike.dataflow.kernel import Constant, Kernel, Rom
from finnlike.dataflow.module import Image, Module
from finnlike.dataflow.schedule import Landing, Schedule
from finnlike.devices import Family, Resources, logic_cost, memory_cost
from finnlike.devices.delay import Logic, Paths, carry_chain
from finnlike.graph.types import Array, IntType, Tensor
from finnlike.hls.library import library_kernel
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.lanewise import _Lanewise


@dataclass(frozen=True, eq=False)
class Modulo(_Lanewise):
    """x modulo a positive number for each channel, by long division: one stage for each bit."""

    x_type: IntType
    moduli: Array
    #: Whether the remainder has the sign of x, as C's has. Otherwise it is never negative.
    keeps_sign: bool = False

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return (Tensor(self.shape, self.x_type),)

    @cached_property
    def outputs(self) -> tuple[Tensor, ...]:
        greatest = int(self.moduli.max()) - 1
        least = -greatest if self._is_signed else 0
        return (Tensor(self.shape, IntType.holding(least, greatest)),)

    @property
    def _is_signed(self) -> bool:
        return self.keeps_sign and self.x_type.signed

    def execute(self, x: Array) -> Array:
        remainder = np.fmod if self.keeps_sign else np.mod
        return remainder(x.reshape(-1, len(self.moduli)), self.moduli).reshape(x.shape)

    @cached_property
    def _only_drops_bits(self) -> bool:
        """Whether all the moduli are one power of two."""
        return bool(np.all(self.moduli == 1 << self._remainder_type.bits))

    @cached_property
    def _stages(self) -> int:
        """The low bits of x that are brought down one by one. The rest are below any modulus."""
        if self._only_drops_bits:
            return 0
        least, lo, hi = int(self.moduli.min()), self.x_type.lo, self.x_type.hi
        return next(bits for bits in count() if -least <= lo >> bits and hi >> bits < least)

    @cached_property
    def _modulus_type(self) -> IntType:
        return IntType.of(self.moduli)

    @property
    def _remainder_type(self) -> IntType:
        return IntType.holding(0, int(self.moduli.max()) - 1)

    @property
    def _landing(self) -> Landing:
        """A cycle reads the moduli, and one makes the first remainder."""
        return Landing(self._stages + 2)

    def schedule(self, f: Folding) -> Schedule:
        steps = self._steps(f)
        return self._landing.schedule(len(steps), steps, steps)

    def paths(self, f: Folding, family: Family) -> Paths:
        division = carry_chain(self._remainder_type.bits) + Logic(luts=2)
        return super().paths(f, family) | {"division": division}

    def parts(self, f: Folding, family: Family) -> Parts:
        folds, stages = self._folds(f, len(self.moduli)), self._stages
        bits, y_bits = self._remainder_type.bits, self.outputs[0].dtype.bits
        carried = stages * (stages + 1) // 2 + (stages + 2) * bits
        parts = {
            "stages": Resources(lut=stages * (bits + 1), ff=carried) * f.pe,
            "landing": memory_cost.landing(f.pe * y_bits, self._landing.places, family),
        }
        if self.x_type.signed:
            adders = int(self.keeps_sign) + (0 if self._only_drops_bits else 1)
            parts["signs"] = Resources(lut=adders * bits) * f.pe
        if folds > 1:
            width = f.pe * self._modulus_type.bits
            table = memory_cost.rom(width, folds, "distributed", family) + logic_cost.counter(folds)
            parts["moduli"] = table + Resources(lut=width * stages, ff=width * (stages + 1))
        return parts

    def _words(self, f: Folding) -> Array:
        """[fold, lane]: the moduli."""
        return np.asarray(self.moduli[self._channels(f, len(self.moduli))])

    def rtl(self, f: Folding) -> Module:
        words = self._words(f)
        parameters = {
            "LANES": f.pe,
            "FOLDS": len(words),
            "X_BITS": self.x_type.bits,
            "X_SIGNED": self.x_type.signed,
            "M_BITS": self._modulus_type.bits,
            "R_BITS": self._remainder_type.bits,
            "Y_BITS": self.outputs[0].dtype.bits,
            "KEEPS_SIGN": self._is_signed,
            "STAGES": self._stages,
            "PLACES": self._landing.places,
        }
        return Module("fl_modulo", parameters, {"moduli": Image(words, self._modulus_type.bits)})

    def hls(self, f: Folding) -> Kernel:
        words = self._words(f)
        constants: dict[str, Constant] = {
            "STEPS": self.cycles(f),
            "FOLDS": len(words),
            "Modulus": self._modulus_type,
            "KEEPS_SIGN": self.keeps_sign,
        }
        moduli = Rom.packed(words, self._modulus_type.bits)
        return library_kernel("modulo", constants, {"moduli": moduli})
