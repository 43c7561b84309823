"""One stream for several readers."""

from dataclasses import dataclass

from finnlike.dataflow.folding import Folding
from finnlike.dataflow.kernel import Kernel
from finnlike.dataflow.module import Module
from finnlike.dataflow.schedule import Schedule, registered
from finnlike.devices import Family, Resources
from finnlike.graph.types import Array, IntType, Tensor
from finnlike.hls.library import library_kernel
from finnlike.layers.parts.fitted import Parts
from finnlike.layers.parts.lanewise import _Lanewise


@dataclass(frozen=True, eq=False)
class Fork(_Lanewise):
    """Copies a stream to `ways` outputs, which may take each beat at different times."""

    dtype: IntType
    ways: int

    only_copies = True

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return (Tensor(self.shape, self.dtype),)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self.inputs * self.ways

    def execute(self, x: Array) -> tuple[Array, ...]:
        return (x,) * self.ways

    def schedule(self, f: Folding) -> Schedule:
        steps = self._steps(f)
        return registered(len(steps), [steps], [steps] * self.ways)

    def parts(self, f: Folding, family: Family) -> Parts:
        return {"register": Resources(lut=self.ways + 3, ff=f.pe * self.dtype.bits + self.ways)}

    def rtl(self, f: Folding) -> Module:
        return Module("fl_fork", {"WIDTH": f.pe * self.dtype.bits, "WAYS": self.ways})

    def hls(self, f: Folding) -> Kernel:
        return library_kernel("fork", {"STEPS": self.streams(f).inputs[0].beats})
