"""The pipelined styles of a sum of two streams with wide factors: fl_weighted_sum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from finnlike.dataflow.module import Bits, Image, Module, Parameter
from finnlike.dataflow.schedule import Landing
from finnlike.devices import Family, Resources, memory_cost
from finnlike.devices.delay import Paths, carry_chain
from finnlike.graph.types import IntType
from finnlike.layers.parts import adder_graph
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.multiply_add import MultiplyAdd


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """The fields are those of Combine. A style is "fused", in DSP blocks, or "graph", in adders."""

    a_type: IntType
    b_type: IntType
    y_type: IntType
    factors: tuple[int, int]
    bias: int
    shift: int

    @property
    def _sum_bits(self) -> int:
        return self.y_type.bits + self.shift

    @cached_property
    def _factor_type(self) -> IntType:
        return IntType.holding(min(*self.factors, -1), max(self.factors))

    @cached_property
    def _operand_type(self) -> IntType:
        a, b = self.a_type, self.b_type
        return IntType.holding(min(a.lo, b.lo), max(a.hi, b.hi))

    @cached_property
    def _chains(self) -> list[MultiplyAdd]:
        """One for each operand, or none if either does not fit."""
        terms, bits = (self.a_type, self.b_type), self._sum_bits
        chains = [
            chain for x in terms if (chain := MultiplyAdd.of(x, self._factor_type, bits, bits))
        ]
        return chains if len(chains) == len(terms) else []

    @cached_property
    def _digits(self) -> int:
        return adder_graph.count_csd_digits(np.array(self.factors))

    def _graph(self, lanes: int) -> adder_graph.AdderGraph:
        weights = np.tile(self.factors, (lanes, 1))[:, :, None]
        return adder_graph.AdderGraph(weights, self._operand_type, self._sum_bits)

    @cached_property
    def _graph_latency(self) -> int:
        """Lanes share no adders, so one is as deep as any number."""
        return self._graph(1).latency

    def styles(self, lanes: int) -> list[str]:
        fits_a_graph = adder_graph.fits((lanes, 2, 1), lanes * self._digits)
        return ["fused"] * bool(self._chains) + ["graph"] * fits_a_graph

    def landing(self, style: str) -> Landing:
        """A cycle takes the operands. One adds a graph's bias, and the chains overlap by one."""
        if style == "graph":
            return Landing(1 + self._graph_latency + 1)
        return Landing(1 + sum(chain.latency for chain in self._chains) - 1)

    def parts(self, lanes: int, style: str, family: Family) -> Parts:
        operands, bits = Resources(ff=self.a_type.bits + self.b_type.bits), self._sum_bits
        if style == "graph":
            shape = lanes, 2, 1
            parts = adder_graph.parts(lanes * self._digits, shape, self._operand_type.bits, bits)
            parts["biases"] = (operands + Resources(lut=bits / 2, ff=self.y_type.bits)) * lanes
        else:
            chains = sum((chain.cost(family) for chain in self._chains), operands * 2)
            parts = {"fused products": chains * lanes}
        places = self.landing(style).places
        return parts | {"landing": memory_cost.landing(lanes * self.y_type.bits, places, family)}

    def paths(self, style: str, family: Family) -> Paths:
        if style == "graph":
            return {"sum": carry_chain(self._sum_bits)}
        return {"product": self._chains[0].path(family)}

    def rtl(self, lanes: int, style: str) -> Module:
        (a_factor, b_factor), bits = self.factors, self._factor_type.bits
        landing = self.landing(style)
        parameters: dict[str, Parameter] = {
            "LANES": lanes,
            "A_BITS": self.a_type.bits,
            "A_SIGNED": self.a_type.signed,
            "B_BITS": self.b_type.bits,
            "B_SIGNED": self.b_type.signed,
            "Y_BITS": self.y_type.bits,
            "SHIFT": self.shift,
            "F_BITS": bits,
            "A_FACTOR": Bits(bits, a_factor),
            "B_FACTOR": Bits(bits, b_factor),
            "BIAS": Bits(self._sum_bits, self.bias),
            "PIPELINE_DEPTH": landing.cycles,
            "FIFO_DEPTH": landing.places,
        }
        if style == "graph":
            parameters |= {"X_BITS": self._operand_type.bits, **self._graph(lanes).parameters()}
            factors = Image(np.tile(self.factors, (1, lanes)), bits)
            return Module("fl_weighted_sum", parameters, {"factors": factors})
        for name, chain in zip("AB", self._chains, strict=True):
            parameters |= {f"{name}_BLOCKS": chain.blocks, f"SPLITS_{name}": chain.splits_a}
        return Module("fl_weighted_sum", parameters)
