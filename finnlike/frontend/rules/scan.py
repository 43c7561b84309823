"""A Scan becomes one cell, which is used for each step in turn. The other rules lower its body."""

from dataclasses import replace

import numpy as np

from finnlike.dataflow.instance import Instance
from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import Order, numbered
from finnlike.frontend.rules.arithmetic import add_streams
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.loops import enclosed, live_layers, pace, states_running_ahead
from finnlike.frontend.streamline.normal_forms import to_common_scale, with_code_for
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.state_retiming import quantized_when_written
from finnlike.frontend.streamline.states import open_states
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.graph.graph import Graph, Node, reachable
from finnlike.graph.scan import Scan, Scanned, is_quantized_scan
from finnlike.graph.types import Tensor
from finnlike.layers.fork import Fork
from finnlike.verification.loops import body_prefix

QUANTIZE_THE_CELL = (
    "it is a float recurrent layer, and hardware takes quantized ones. Use Brevitas's QuantLSTM, "
    "or write one step from quantized layers, and put it under a Scan or name its state in the "
    "config's `state`"
)


@rule("LSTM", "GRU", "RNN")
def float_cell(scope: Scope, node: Node) -> Value:
    """These operators round nothing within a step, whatever is done to their operands."""
    raise Refusal(QUANTIZE_THE_CELL)


@rule("Scan", worth_transfer=True)
def scan(scope: Scope, node: Node) -> dict[str, Value]:
    if not is_quantized_scan(node, scope.source):
        raise Refusal(QUANTIZE_THE_CELL)
    if not all(map(scope.source.is_static, node.reads)):
        raise Refusal("the length of its sequence is open; give the input a fixed shape")
    return _Cell(scope, node).lowered()


class _Cell:
    """Lowers one step in a scope of its own, whose inputs are sequences of `outer`."""

    def __init__(self, outer: Scope, node: Node) -> None:
        self._outer, self._node, self._scan = outer, node, Scan.of(node, outer.source)
        self._steps = self._scan.steps(outer.source)
        self._lasts = {s.last: s.following for s in self._scan.states if outer.is_used(s.last)}
        self._sequences = [y for y in self._scan.outputs if outer.is_used(y.outer)]
        wanted = [*self._lasts.values(), *(y.inner for y in self._sequences)]
        nexts = {state.current: state.following for state in self._scan.states}
        step, self._nexts = quantized_when_written(self._step_graph(wanted), nexts)
        self._inner = outer.within(replace(step, outputs=[*wanted, *self._nexts.values()]))
        #: For each stream that enters the body: the whole sequence, with its steps on axis 0.
        self._entering: dict[str, Value] = {}

    def _step_graph(self, outputs: list[str]) -> Graph:
        """The body, with copies of the outer nodes that say how its constants are quantized."""
        body, producers = self._scan.body, self._outer.producers
        known, captured = self._outer.source.constants, self._node.reads[len(self._node.inputs) :]
        fixed = reachable(
            (name for name in captured if name in known),
            lambda name: producers[name].reads if name in producers else [],
        )
        quantizers = {producers[name]: None for name in fixed if name in producers}
        step = replace(
            body,
            nodes=[*quantizers, *body.nodes],
            inputs=[*body.inputs, *(name for name in captured if name not in known)],
            outputs=outputs,
            constants={n: x for n, x in body.constants.items() if n not in producers},
        )
        step.sort()
        return step

    def lowered(self) -> dict[str, Value]:
        outer, inner = self._outer, self._inner
        self._bind_inputs()
        firsts = {name: s.first for name, s in zip(self._nexts, self._scan.states, strict=True)}
        known = outer.source.constants
        fixed = {name: known[first] for name, first in firsts.items() if first in known}
        states = open_states(inner, self._nexts, fixed)
        for name in (name for name in firsts if name not in fixed):
            self._start_from(name, outer.value(firsts[name]))
        inner.walk()
        wanted = [*self._lasts.values(), *(y.inner for y in self._sequences)]
        leaving = {name: self._leaving(inner.value(name)) for name in wanted}
        writers = [state.closed(inner, period=self._steps) for state in states]
        self._emit(writers, list(dict.fromkeys(value.stream for value in leaving.values())))
        outer.add_body(body_prefix(self._node), inner)

        results = {}
        for name, following in self._lasts.items():
            last_step = self._stacked(leaving[following]).picked({0: np.array([self._steps - 1])})
            results[name] = last_step.reshaped(last_step.shape[1:])
        for y in self._sequences:
            sequence = _in_direction(self._stacked(leaving[y.inner]), y)
            results[y.outer] = sequence.transposed(inverse(_steps_first(sequence, y)))
        return results

    def _bind_inputs(self) -> None:
        """A tensor that the body reads from outside is a sequence whose steps are all alike."""
        outer, inner = self._outer, self._inner
        for x in (x for x in self._scan.inputs if inner.is_used(x.inner)):
            sequence = outer.value(x.outer)
            sequence = _in_direction(sequence.transposed(_steps_first(sequence, x)), x)
            inner.bind(x.inner, self._one_step(sequence))
        for name in inner.source.inputs[len(self._node.inputs) :]:
            each = outer.value(name)
            inner.bind(name, self._one_step(each.broadcast((self._steps, *each.shape))))

    def _start_from(self, state: str, first: Value) -> None:
        """The state starts at zero, and gets a term that is zero in all but the first step."""
        builder, inner = self._outer.builder, self._inner
        first, zero = with_code_for(builder, first.reshaped((1, *first.shape)), 0)
        margins = [(0, self._steps - 1), *[(0, 0)] * (len(first.shape) - 1)]
        start = self._one_step(replace(builder.padded(first, margins, zero), expr=first.expr))
        inner.builder.node = inner.producers[state]
        inner.bind(state, add_streams(inner.builder, inner.values[state], start, subtract=False))

    def _one_step(self, sequence: Value) -> Value:
        """The stream in the body that carries each step of a sequence in turn."""
        builder = self._outer.builder
        if sequence.varies_along([0]):
            sequence = to_common_scale(builder, sequence)
        sequence = builder.in_order(sequence, [0, *filter(None, sequence.stream_axes)])
        stream = self._outer.host.graph.fresh(f"{sequence.stream}_step")
        self._entering[stream] = sequence
        step = sequence.picked({0: np.array([0])}).reshaped(sequence.shape[1:])
        tensor = Tensor(sequence.tensor.shape[1:] or (1,), sequence.tensor.dtype)
        return replace(step, stream=stream, tensor=tensor)

    def _leaving(self, y: Value) -> Value:
        """The value in a stream that a layer of the body writes."""
        if y.stream not in self._entering:
            return y
        layer = Fork(y.tensor.shape, y.tensor.dtype, 1)
        return replace(y, stream=self._inner.builder.emit(layer, [y], y.lo, y.hi, y.index).stream)

    def _emit(self, writers: list[Instance], outputs: list[str]) -> None:
        builder = self._outer.builder
        if not self._entering:
            raise Refusal("its body reads no computed tensor, so nothing would start a step")
        layers = live_layers([*self._inner.builder.layers, *writers], outputs)
        for state in states_running_ahead(layers, outputs):
            tick = self._one_step(_first_of_each_step(builder, next(iter(self._entering.values()))))
            pace(state, tick.stream, tick.tensor.dtype)
        cell = enclosed(layers, outputs, self._steps, self._outer.host.graph.fresh)
        cell.inputs = [self._entering[name].stream for name in cell.inputs]
        cell.origin = self._node.name
        builder.layers.append(cell)

    def _stacked(self, step: Value) -> Value:
        """All the steps of a stream that leaves the body, on a new axis 0."""
        index = numbered((self._steps, step.tensor.size)).take(step.index, axis=1)
        tensor = Tensor((self._steps, *step.tensor.shape), step.tensor.dtype)
        return replace(step, tensor=tensor, index=index)


def _steps_first(sequence: Value, scanned: Scanned) -> list[int]:
    """The order of axes that puts the scanned one first."""
    axis = scanned.axis % len(sequence.shape)
    return [axis, *(other for other in range(len(sequence.shape)) if other != axis)]


def _in_direction(sequence: Value, scanned: Scanned) -> Value:
    """The sequence, whose steps are on axis 0, backwards if it is scanned so."""
    steps = sequence.shape[0]
    backwards = Order.strided((steps,), (-1,), start=steps - 1)
    return sequence.picked({0: backwards}) if scanned.is_reversed else sequence


def _first_of_each_step(builder: LayerBuilder, sequence: Value) -> Value:
    steps = sequence.shape[0]
    firsts = Order.strided((steps,), (sequence.tensor.size // steps,))
    return builder.gathered(sequence.scaled(1, 0), (steps,), firsts)
