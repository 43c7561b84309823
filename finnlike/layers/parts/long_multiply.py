"""The timing and the cost of fl_long_multiply, a pipelined product of any widths."""

from typing import NamedTuple

from finnlike.devices import Family, Resources, logic_cost
from finnlike.devices.delay import Logic
from finnlike.graph.types import IntType
from finnlike.intmath import ceil_div

#: The bits of b in each stage, beside its sign: what every family's blocks take, and in LUTs what
#: adds up within a cycle.
_PIECE_BITS = {"dsp": 17, "lut": 4}


class LongMultiply(NamedTuple):
    """a times b, with a stage for each piece of b. `res_type` is "dsp" or "lut"."""

    a: IntType
    b: IntType
    res_type: str

    @property
    def _piece_bits(self) -> int:
        return _PIECE_BITS[self.res_type]

    @property
    def _pieces(self) -> list[IntType]:
        count = max(ceil_div(self.b.bits - self.b.signed, self._piece_bits), 1)
        top = IntType(self.b.bits - (count - 1) * self._piece_bits, self.b.signed)
        return [*[IntType(self._piece_bits)] * (count - 1), top]

    @property
    def latency(self) -> int:
        stages = len(self._pieces)
        return stages + 1 if stages > 1 else 1

    def cost(self, family: Family) -> Resources:
        pieces = self._pieces
        products = [logic_cost.multiplier(self.a, b, self.res_type, family) for b in pieces]
        sum_bits, later_stages = self.a.bits + pieces[0].bits, len(pieces) - 1
        # A piece that takes several blocks has adders between them.
        joins = sum(max(product.dsp - 1, 0) for product in products)
        registers = sum_bits * (2 * later_stages + 1) + (self.a.bits + self.b.bits) * later_stages
        return sum(products, Resources(lut=sum_bits * (later_stages + joins), ff=registers))

    def path(self, family: Family) -> Logic:
        return logic_cost.multiplier_path(self.a, self._pieces[0], self.res_type, family)

    def parameters(self, prefix: str) -> dict[str, int]:
        return {
            f"{prefix}_DSP": self.res_type == "dsp",
            f"{prefix}_PIECE": self._piece_bits,
            f"{prefix}_CYCLES": self.latency,
        }
