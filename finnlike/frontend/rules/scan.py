"""A Scan becomes one cell, which is used for each step in turn. The other rules lower its body."""

from dataclasses import replace

import numpy as np

from finnlike.dataflow.instance import Instance
from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import numbered
from finnlike.frontend.rules.arithmetic import add_streams
from finnlike.frontend.streamline.entry_quantizers import EntryQuantizer
from finnlike.frontend.streamline.expr import Scaled
from finnlike.frontend.streamline.loops import enclosed, live_layers, pace, states_running_ahead
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import FloatOperand, Scope
from finnlike.frontend.streamline.sequences import (
    Sequences,
    in_direction,
    quantized_on_host,
    steps_first,
)
from finnlike.frontend.streamline.state_retiming import quantized_when_written
from finnlike.frontend.streamline.states import OpenState, open_states
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.graph.graph import Graph, Node, reachable
from finnlike.graph.scan import Scan, Scanned, is_quantized_scan
from finnlike.graph.types import Tensor
from finnlike.layers.fork import Fork
from finnlike.runtime.quantizers import Grid
from finnlike.verification.loops import body_prefix

_QUANTIZE_THE_CELL = (
    "it is a float recurrent layer, and hardware takes quantized ones. Use Brevitas's QuantLSTM, "
    "or write one step from quantized layers, and put it under a Scan or name its state in the "
    "config's `state`"
)


@rule("LSTM", "GRU", "RNN")
def float_cell(scope: Scope, node: Node) -> Value:
    """These operators round nothing within a step, whatever is done to their operands."""
    raise Refusal(_QUANTIZE_THE_CELL)


@rule("Scan", worth_transfer=True)
def scan(scope: Scope, node: Node) -> dict[str, Value]:
    if not is_quantized_scan(node, scope.source):
        raise Refusal(_QUANTIZE_THE_CELL)
    if not all(map(scope.source.is_static, node.reads)):
        raise Refusal("the length of its sequence is open; give the input a fixed shape")
    return _Cell(scope, node).lowered()


class _Cell:
    """Lowers one step in a scope of its own, whose inputs are sequences of `outer`."""

    def __init__(self, outer: Scope, node: Node) -> None:
        self._outer, self._node, self._scan = outer, node, Scan.of(node, outer.source)
        self._steps = self._scan.steps(outer.source)
        self._sequences = Sequences(outer, self._steps)
        self._lasts = {s.last: s.following for s in self._scan.states if outer.is_used(s.last)}
        self._scanned = [y for y in self._scan.outputs if outer.is_used(y.outer)]
        self._wanted = [*self._lasts.values(), *(y.inner for y in self._scanned)]
        #: The body's inputs that are in streams, but for its states.
        self._given: dict[str, Value] = {}
        #: And those that are floats on the host, each with its name there and how it is scanned.
        self._floats: dict[str, tuple[str, Scanned | None]] = {}

    def lowered(self) -> dict[str, Value]:
        step = self._step_graph()
        self._fetch_inputs(step)
        nexts = {state.current: state.following for state in self._scan.states}
        step, nexts = quantized_when_written(step, nexts, self._grids())
        step = self._quantize_floats(replace(step, outputs=[*self._wanted, *nexts.values()]))

        inner = self._outer.within(step)
        for name, value in self._given.items():
            inner.bind(name, value)
        states = self._open_states(inner, nexts)
        inner.walk()
        leaving = {name: self._leaving(inner, name) for name in self._wanted}
        writers = [state.closed(inner, period=self._steps) for state in states]
        self._emit([*inner.builder.layers, *writers], [y.stream for y in leaving.values()])
        self._outer.add_body(body_prefix(self._node), inner)
        return self._results(leaving)

    def _step_graph(self) -> Graph:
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
            outputs=self._wanted,
            constants={n: x for n, x in body.constants.items() if n not in producers},
        )
        step.sort()
        return step

    def _fetch_inputs(self, step: Graph) -> None:
        sources: dict[str, tuple[str, Scanned | None]]
        sources = {name: (name, None) for name in step.inputs[len(self._node.inputs) :]}
        sources |= {x.inner: (x.outer, x) for x in self._scan.inputs}
        used = {*step.consumers(), *self._scan.body.outputs}
        for name in filter(used.__contains__, sources):
            outside, how = sources[name]
            try:
                self._given[name] = self._sequences.scanned(self._outer.value(outside), how)
            except FloatOperand:
                self._floats[name] = outside, how

    def _grids(self) -> dict[str, Grid]:
        """Those of the inputs in streams, where nothing but a line is pending."""
        return {
            name: Grid(x.expr.scale, x.expr.offset, np.array(x.lo), np.array(x.hi))
            for name, x in self._given.items()
            if isinstance(x.expr, Scaled)
        }

    def _quantize_floats(self, step: Graph) -> Graph:
        """The step without the quantizers of its float inputs, whose results are inputs instead."""
        step.prune()
        readers, sole_readers, hoisted = step.consumers(), step.sole_readers(), set[Node]()
        for name, (outside, how) in self._floats.items():
            if name in step.outputs:
                raise FloatOperand(outside)
            for reader in readers[name]:
                quantizer = EntryQuantizer.at(reader, step, sole_readers)
                quantizer = quantizer or EntryQuantizer.written_out(reader, step, sole_readers)
                if not (quantizer and quantizer.is_uniform(step)):
                    raise FloatOperand(outside)
                whole = quantized_on_host(self._outer, outside, quantizer, step)
                self._given[quantizer.nodes[-1].outputs[0]] = self._sequences.scanned(whole, how)
                hoisted.update(quantizer.nodes)
        return replace(step, nodes=[node for node in step.nodes if node not in hoisted])

    def _open_states(self, inner: Scope, nexts: dict[str, str]) -> list[OpenState]:
        """A first value that is computed is added, in the first step, to a state of zero."""
        firsts = {name: s.first for name, s in zip(nexts, self._scan.states, strict=True)}
        known = self._outer.source.constants
        fixed = {name: known[first] for name, first in firsts.items() if first in known}
        states = open_states(inner, nexts, fixed, self._grids())
        for name in (name for name in firsts if name not in fixed):
            start = self._sequences.only_at_first(self._outer.value(firsts[name]))
            inner.builder.node = inner.producers[name]
            inner.bind(name, add_streams(inner.builder, inner.values[name], start, subtract=False))
        return states

    def _leaving(self, inner: Scope, name: str) -> Value:
        """The tensor in a stream that a layer of the body writes."""
        if (y := inner.value(name)).stream not in self._sequences.entering:
            return y
        layer = Fork(y.tensor.shape, y.tensor.dtype, 1)
        return replace(y, stream=inner.builder.emit(layer, [y], y.lo, y.hi, y.index).stream)

    def _emit(self, layers: list[Instance], outputs: list[str]) -> None:
        entering, outputs = self._sequences.entering, list(dict.fromkeys(outputs))
        if not entering:
            raise Refusal("its body reads no computed tensor, so nothing would start a step")
        layers = live_layers(layers, outputs)
        for state in states_running_ahead(layers, outputs):
            tick = self._sequences.tick()
            pace(state, tick.stream, tick.tensor.dtype)
        cell = enclosed(layers, outputs, self._steps, self._outer.host.graph.fresh)
        cell.inputs = [entering[name].stream for name in cell.inputs]
        cell.origin = self._node.name
        self._outer.builder.layers.append(cell)

    def _results(self, leaving: dict[str, Value]) -> dict[str, Value]:
        results = {}
        for name, following in self._lasts.items():
            last_step = self._stacked(leaving[following]).picked({0: np.array([self._steps - 1])})
            results[name] = last_step.reshaped(last_step.shape[1:])
        for y in self._scanned:
            sequence = in_direction(self._stacked(leaving[y.inner]), y)
            results[y.outer] = sequence.transposed(inverse(steps_first(sequence, y)))
        return results

    def _stacked(self, step: Value) -> Value:
        """All the steps of a stream that leaves the body, on a new axis 0."""
        index = numbered((self._steps, step.tensor.size)).take(step.index, axis=1)
        tensor = Tensor((self._steps, *step.tensor.shape), step.tensor.dtype)
        return replace(step, tensor=tensor, index=index)
