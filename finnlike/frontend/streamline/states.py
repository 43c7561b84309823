"""The states of a step: streams that are read before the layers that will write them exist."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from finnlike.dataflow.instance import Instance
from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import Order
from finnlike.frontend.streamline.expr import Scaled, unbroadcast
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.state_grids import StateGrids
from finnlike.frontend.streamline.value import Value
from finnlike.graph.types import Array, IntType, Tensor
from finnlike.layers.state import State
from finnlike.runtime.quantizers import Grid

#: How far from whole a ratio of two scales may be, for float32's roundings of them.
_ROUNDED = 2.0**-21


@dataclass(frozen=True)
class OpenState:
    """A state whose stream has readers, and no writer yet."""

    #: The tensor that it will be in the next step.
    following: str
    grid: Grid
    value: Value
    #: The elements in the order of the stream, and their first codes likewise.
    order: Order
    initial: Array

    def closed(self, scope: Scope, period: int) -> Instance:
        """Its State layer, once the step is lowered. Any layers before it go to `scope`."""
        builder, grid, current = scope.builder, self.grid, self.value
        builder.node = scope.producers.get(self.following, builder.node)
        x, line = to_affine(builder, scope.value(self.following))
        factor, bias = line.scale / grid.scale, (line.offset - grid.offset) / grid.scale
        if not (_are_whole(factor) and _are_whole(bias)):
            raise Refusal(f"'{self.following}' does not keep to the values of its quantizer")
        x = builder.rescaled(x, factor, bias, current.lo, current.hi)
        x = builder.gathered(x, current.tensor.shape, x.index.at(self.order))
        layer = State(x.tensor.shape, x.tensor.dtype, current.tensor.dtype, self.initial, period)
        return Instance("", layer, [x.stream], [current.stream], origin=builder.node.name)


def open_states(
    scope: Scope,
    nexts: Mapping[str, str],
    initial: Mapping[str, Array],
    given: Mapping[str, Grid] = {},
) -> list[OpenState]:
    """Gives each state a stream in `scope`. One that is not in `initial` starts at zero."""
    grids, states = StateGrids(scope.source, nexts, given), []
    for name, following in nexts.items():
        grid, order, shape = grids.of_state(name), scope.port_order(name), scope.source.shape(name)
        codes = (initial.get(name, 0) - grid.offset) / grid.scale
        if not _are_whole(codes):
            raise Refusal(
                f"the first value of '{name}' lies between the values of its quantizer. Give the "
                "quantizer a whole zero point, and apply it to that value too"
            )
        codes = np.broadcast_to(np.rint(codes).astype(np.int64), shape)
        lo, hi = int(min(grid.lo.min(), codes.min())), int(max(grid.hi.max(), codes.max()))
        tensor = Tensor(order.shape or (1,), IntType.holding(lo, hi))
        stream, index = scope.host.graph.fresh(f"{name}_codes"), order.argsort().reshape(shape)
        scope.bind(name, Value(stream, tensor, lo, hi, index, Scaled.of(grid.scale, grid.offset)))
        first = unbroadcast(codes.ravel()[np.asarray(order)])
        states.append(OpenState(following, grid, scope.values[name], order, first))
    return states


def _are_whole(values: Array) -> bool:
    return bool(np.allclose(values, np.rint(values), rtol=_ROUNDED, atol=_ROUNDED))
