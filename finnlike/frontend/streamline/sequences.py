"""The streams that enter a loop's body: whole sequences outside it, and one step within."""

from dataclasses import replace

import numpy as np

from finnlike.dataflow.order import Order
from finnlike.frontend.streamline.entry_quantizers import EntryQuantizer
from finnlike.frontend.streamline.normal_forms import to_common_scale, with_code_for
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.state_grids import StateGrids
from finnlike.frontend.streamline.value import Value
from finnlike.graph.graph import Graph
from finnlike.graph.scan import Scanned
from finnlike.graph.types import Tensor

_QUANTIZES_A_SEQUENCE = "its input is float, so it runs on the host, for all steps at once"


class Sequences:
    """Each method gives the Value that the body reads, and adds to `outer` the layers it needs."""

    def __init__(self, outer: Scope, steps: int) -> None:
        self._outer, self._steps = outer, steps
        #: For each stream that enters the body: the whole sequence, with its steps on axis 0.
        self.entering: dict[str, Value] = {}

    def scanned(self, whole: Value, how: Scanned | None) -> Value:
        """With None, the tensor is read whole in every step."""
        if how is None:
            return self._one_step(whole.broadcast((self._steps, *whole.shape)))
        return self._one_step(in_direction(whole.transposed(steps_first(whole, how)), how))

    def only_at_first(self, first: Value) -> Value:
        """The tensor in the first step, and zero in all others."""
        builder = self._outer.builder
        first, zero = with_code_for(builder, first.reshaped((1, *first.shape)), 0)
        margins = [(0, self._steps - 1), *[(0, 0)] * (len(first.shape) - 1)]
        return self._one_step(replace(builder.padded(first, margins, zero), expr=first.expr))

    def tick(self) -> Value:
        """One element in each step, which comes with the first of some other sequence."""
        sequence, steps = next(iter(self.entering.values())), self._steps
        firsts = Order.strided((steps,), (sequence.tensor.size // steps,))
        return self._one_step(self._outer.builder.gathered(sequence.scaled(1, 0), (steps,), firsts))

    def _one_step(self, sequence: Value) -> Value:
        builder = self._outer.builder
        if sequence.varies_along([0]):
            sequence = to_common_scale(builder, sequence)
        sequence = builder.in_order(sequence, [0, *filter(None, sequence.stream_axes)])
        stream = self._outer.host.graph.fresh(f"{sequence.stream}_step")
        self.entering[stream] = sequence
        step = sequence.picked({0: np.array([0])}).reshaped(sequence.shape[1:])
        tensor = Tensor(sequence.tensor.shape[1:] or (1,), sequence.tensor.dtype)
        return replace(step, stream=stream, tensor=tensor)


def quantized_on_host(outer: Scope, name: str, quantizer: EntryQuantizer, body: Graph) -> Value:
    """A host tensor of floats, after the host has applied a quantizer of the body to all of it."""
    host = outer.host
    applied = replace(body, info=body.info | {name: host.graph.info[name]})
    applied.nodes = list(quantizer.applied(name, applied))
    (result,) = applied.nodes[-1].outputs
    grid = StateGrids(applied, {}).of_state(result)
    for node in applied.nodes:
        constants = (x and host.graph.add_constant(x, body.constants[x]) for x in node.inputs[1:])
        host.add(replace(node, inputs=[node.inputs[0], *constants]), _QUANTIZES_A_SEQUENCE)
        host.graph.info[node.outputs[0]] = applied.info[node.outputs[0]]
    return host.quantize_in(result, grid, outer.port_order(name))


def steps_first(sequence: Value, how: Scanned) -> list[int]:
    """The order of axes that puts the scanned one first."""
    axis = how.axis % len(sequence.shape)
    return [axis, *(other for other in range(len(sequence.shape)) if other != axis)]


def in_direction(sequence: Value, how: Scanned) -> Value:
    """The sequence, whose steps are on axis 0, backwards if it is scanned so."""
    steps = sequence.shape[0]
    backwards = Order.strided((steps,), (-1,), start=steps - 1)
    return sequence.picked({0: backwards}) if how.is_reversed else sequence
