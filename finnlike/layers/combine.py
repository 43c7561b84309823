"""The sum, product, maximum or minimum of two streams."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from finnlike.dataflow.folding import Folding
from finnlike.dataflow.kernel import Constant, Kernel
from finnlike.dataflow.module import Bits, Module, Parameter
from finnlike.dataflow.schedule import Schedule, registered
from finnlike.devices import Family, Resources, logic_cost
from finnlike.devices.delay import Logic, Paths, carry_chain
from finnlike.graph.types import Array, IntType, Tensor
from finnlike.hls.library import library_kernel
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.lanewise import _Lanewise
from finnlike.layers.parts.weighted_sum import WeightedSum


@dataclass(frozen=True, eq=False)
class Combine(_Lanewise):
    """The sum of the terms a_factor * a and b_factor * b + bias, or the one that `selects` names.

    With `multiply` it is a * b. A sum with wide factors has the further styles of WeightedSum.
    """

    a_type: IntType
    b_type: IntType
    y_type: IntType
    multiply: bool = False
    a_factor: int = 1
    b_factor: int = 1
    bias: int = 0
    #: "max" or "min", for that term in place of the sum.
    selects: str = ""
    #: The low bits that are dropped from a sum.
    shift: int = 0

    knobs = ("pe", "res_type")

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return Tensor(self.shape, self.a_type), Tensor(self.shape, self.b_type)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return (Tensor(self.shape, self.y_type),)

    def execute(self, a: Array, b: Array) -> Array:
        if self.multiply:
            return a * b
        join = {"": np.add, "max": np.maximum, "min": np.minimum}[self.selects]
        return np.asarray(join(self.a_factor * a, self.b_factor * b + self.bias) >> self.shift)

    @property
    def _term_type(self) -> IntType:
        """A sum may wrap on the way to its result, but terms that are compared may not."""
        if not self.selects:
            return IntType(self.y_type.bits + self.shift, self.y_type.signed)
        ends = [self.a_factor * a for a in (self.a_type.lo, self.a_type.hi)]
        ends += [self.b_factor * b + self.bias for b in (self.b_type.lo, self.b_type.hi)]
        return IntType.holding(min(ends), max(ends))

    @cached_property
    def _weighted_sum(self) -> WeightedSum | None:
        if self.multiply or self.selects or not any(self._multiplications(Folding())):
            return None
        types, factors = (self.a_type, self.b_type, self.y_type), (self.a_factor, self.b_factor)
        return WeightedSum(*types, factors, self.bias, self.shift)

    def _pipelined(self, f: Folding) -> WeightedSum | None:
        return None if f.res_type in ("lut", "dsp") else self._weighted_sum

    def styles(self, f: Folding) -> list[Folding]:
        further = self._weighted_sum.styles(f.pe) if self._weighted_sum else []
        return [f._replace(res_type=style) for style in ("lut", "dsp", *further)]

    def schedule(self, f: Folding) -> Schedule:
        steps = self._steps(f)
        if pipelined := self._pipelined(f):
            one_input = pipelined.landing(f.res_type).schedule(len(steps), steps, steps)
            return replace(one_input, reads=one_input.reads * 2)
        return registered(len(steps), [steps, steps], [steps], stages=2)

    def _multiplications(self, f: Folding) -> Iterator[tuple[IntType, IntType]]:
        """The operand types of each multiplier in a lane. A power of two needs none."""
        if self.multiply:
            yield self.a_type, self.b_type
            return
        for x_type, factor in ((self.a_type, self.a_factor), (self.b_type, self.b_factor)):
            if (adders := factor.bit_count() - 1) > 0:  # in LUTs, a constant costs only its ones
                yield x_type, IntType(factor.bit_length() if f.res_type == "dsp" else adders)

    def parts(self, f: Folding, family: Family) -> Parts:
        if pipelined := self._pipelined(f):
            return pipelined.parts(f.pe, f.res_type, family)
        products = (logic_cost.multiplier(*m, f.res_type, family) for m in self._multiplications(f))
        registers = self.a_type.bits + self.b_type.bits + self.y_type.bits
        parts = {
            "products": sum(products, Resources()) * f.pe,
            "sums": Resources(lut=0 if self.multiply else self._term_type.bits, ff=registers)
            * f.pe,
            "control": Resources(lut=7, ff=2),
        }
        if self.selects:
            parts["comparisons"] = Resources(lut=self._term_type.bits) * f.pe
        return parts

    def paths(self, f: Folding, family: Family) -> Paths:
        """Unless it is pipelined, a lane has no register inside."""
        if pipelined := self._pipelined(f):
            return super().paths(f, family) | pipelined.paths(f.res_type, family)
        adder, terms = carry_chain(self._term_type.bits), self._multiplications(f)
        products = (logic_cost.multiplier_path(*term, f.res_type, family) for term in terms)
        product = max(products, key=family.delays.ns, default=Logic())
        join = Logic() if self.multiply else adder + Logic(luts=bool(self.selects))
        return super().paths(f, family) | {"product and sum": product + join}

    def rtl(self, f: Folding) -> Module:
        if pipelined := self._pipelined(f):
            return pipelined.rtl(f.pe, f.res_type)
        term = self._term_type
        parameters: dict[str, Parameter] = {
            "LANES": f.pe,
            "A_BITS": self.a_type.bits,
            "A_SIGNED": self.a_type.signed,
            "B_BITS": self.b_type.bits,
            "B_SIGNED": self.b_type.signed,
            "Y_BITS": self.y_type.bits,
            "SHIFT": self.shift,
            "TERM_BITS": term.bits,
            "TERM_SIGNED": term.signed,
            "MULTIPLY": self.multiply,
            "MAXIMUM": self.selects == "max",
            "MINIMUM": self.selects == "min",
            "DSP": f.res_type == "dsp",
            "A_FACTOR": Bits(term.bits, self.a_factor),
            "B_FACTOR": Bits(term.bits, self.b_factor),
            "BIAS": Bits(term.bits, self.bias),
        }
        return Module("fl_combine", parameters)

    def hls(self, f: Folding) -> Kernel:
        constants: dict[str, Constant] = {
            "STEPS": self.cycles(f),
            "AFactor": IntType.holding(self.a_factor, self.a_factor),
            "BFactor": IntType.holding(self.b_factor, self.b_factor),
            "A_FACTOR": self.a_factor,
            "B_FACTOR": self.b_factor,
            "Term": self._term_type,
            "BIAS": self.bias,
            "SHIFT": self.shift,
            "MULTIPLY": self.multiply,
            "MAXIMUM": self.selects == "max",
            "MINIMUM": self.selects == "min",
            "DSP": f.res_type in ("dsp", "fused"),
        }
        return library_kernel("combine", constants)
