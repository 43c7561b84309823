"""The parts of an ONNX Scan, whose body runs once for each step of a sequence."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import onnx

from finnlike.errors import ModelError
from finnlike.graph.graph import Graph, Info, Node
from finnlike.graph.types import Array
from finnlike.runtime.quantizers import QUANTIZERS

#: Before this opset, a Scan has a batch axis and a length for each sequence.
_FIRST_OPSET = 9
_ROUNDING = {*QUANTIZERS, "IntQuant", "Round", "Floor", "Ceil"}


class Carried(NamedTuple):
    """A state: its first and last value outside the body, and its two names within."""

    first: str
    current: str
    following: str
    last: str


class Scanned(NamedTuple):
    """A sequence that is read or written a step at a time: its names outside and in the body."""

    outer: str
    inner: str
    axis: int
    is_reversed: bool


@dataclass(frozen=True)
class Scan:
    """A node's body, and how its tensors go with the node's. An unnamed output is ""."""

    body: Graph
    states: list[Carried]
    inputs: list[Scanned]
    outputs: list[Scanned]

    @classmethod
    def of(cls, node: Node, outer: Graph) -> Scan:
        """The body also has the constants of `outer`, and knows the shapes of its tensors."""
        own = Graph.from_model(onnx.ModelProto(graph=node.attrs["body"]))
        outer.reserve([*own.inputs, *own.constants, *own.producers()])
        known = {"constants": outer.constants | own.constants, "info": outer.info | own.info}
        ends = {"inputs": own.inputs, "outputs": own.outputs}
        body = replace(outer, nodes=own.nodes, datatypes={}, metadata={}, **known, **ends)  # type: ignore[arg-type]
        count = len(node.inputs) - node.attrs.get("num_scan_inputs", 0)
        results = [*node.outputs, *[""] * (len(body.outputs) - len(node.outputs))]
        is_whole = len(body.inputs) == len(node.inputs) and len(body.outputs) == len(results)
        if not (is_whole and 0 <= count < len(node.inputs) and count <= len(results)):
            raise ModelError(f"{node} and its body differ in their tensors. Export it again.")

        def scanned(side: str, outside: list[str], inside: list[str]) -> list[Scanned]:
            none = [0] * (len(inside) - count)
            axes, directions = (
                node.attrs.get(f"scan_{side}_{x}", none) for x in ("axes", "directions")
            )
            if not len(axes) == len(directions) == len(none):
                raise ModelError(
                    f"{node} needs an axis and a direction for each {side}. Export it again."
                )
            return list(map(Scanned, outside[count:], inside[count:], axes, map(bool, directions)))

        states = list(map(Carried, node.inputs[:count], body.inputs, body.outputs, results))
        inputs = scanned("input", node.inputs, body.inputs)
        return cls(body, states, inputs, scanned("output", results, body.outputs))

    def steps(self, outer: Graph) -> int:
        return outer.shape(self.inputs[0].outer)[self.inputs[0].axis]

    def results(self, outer: Graph) -> list[Info | None]:
        """What is known of the node's named outputs, once its body is described."""

        def stacked(y: Scanned) -> Info | None:
            if (info := self.body.info_of(y.inner)) is None or info.dims is None:
                return None
            axis = y.axis % (len(info.dims) + 1)
            return replace(info, dims=(*info.dims[:axis], self.steps(outer), *info.dims[axis:]))

        lasts = [self.body.info_of(state.following) for state in self.states if state.last]
        return [*lasts, *(stacked(y) for y in self.outputs if y.outer)]

    def run(
        self,
        given: Mapping[str, Array],
        run_node: Callable[[Node, Graph, Mapping[str, Array]], list[Array]],
    ) -> list[Array]:
        """The node's named outputs, from the tensors that it reads."""
        tensors = self.body.constants | dict(given)
        states = {state.current: given[state.first] for state in self.states}
        sequences = [
            np.moveaxis(given[x.outer], x.axis, 0)[:: -1 if x.is_reversed else 1]
            for x in self.inputs
        ]
        written: list[list[Array]] = [[] for _ in self.outputs]
        for samples in zip(*sequences, strict=True):
            tensors |= states | {
                x.inner: np.asarray(s) for x, s in zip(self.inputs, samples, strict=True)
            }
            for node in self.body.nodes:
                results = run_node(node, self.body, tensors)
                tensors.update(zip(filter(None, node.outputs), results, strict=True))
            states = {state.current: tensors[state.following] for state in self.states}
            for y, steps in zip(self.outputs, written, strict=True):
                steps.insert(0 if y.is_reversed else len(steps), tensors[y.inner])
        lasts = [states[state.current] for state in self.states if state.last]
        stacked = zip(self.outputs, written, strict=True)
        return [*lasts, *(np.stack(steps, y.axis) for y, steps in stacked if y.outer)]


def is_quantized_scan(node: Node, graph: Graph) -> bool:
    """Whether it is a Scan that could become hardware. onnxruntime runs the others whole."""
    body = node.attrs.get("body")
    if node.op_type != "Scan" or not isinstance(body, onnx.GraphProto):
        return False
    return graph.opsets[""] >= _FIRST_OPSET and any(
        inner.op_type in _ROUNDING or is_quantized_scan(Node.from_proto(inner), graph)
        for inner in body.node
    )
