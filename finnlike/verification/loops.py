"""An ONNX Scan as its operator's text defines it, so that its body can be run a step at a time."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from finnlike.graph.graph import Node
from finnlike.graph.types import Array


def has_quantizers(node: Node) -> bool:
    """Whether it is a Scan that onnxruntime cannot run, or would run with its ties unseen."""
    body = node.attrs.get("body")
    if node.op_type != "Scan" or not isinstance(body, onnx.GraphProto):
        return False
    return any(
        inner.domain not in ("", "ai.onnx")
        or "Quant" in inner.op_type
        or inner.op_type in ("Round", "Floor", "Ceil")
        or has_quantizers(Node.from_proto(inner))
        for inner in body.node
    )


def body_prefix(node: Node) -> str:
    """What comes before the name of a tensor of the node's body, among those of the model."""
    return f"{min(filter(None, node.outputs))}: "


class ScanSteps:
    """Takes a Scan's operands apart into steps, and puts the steps' results together."""

    def __init__(self, node: Node, inputs: Sequence[str]) -> None:
        """`inputs` are those of the body."""
        self._node, self._inputs = node, inputs
        self._state_count = len(node.inputs) - node.attrs["num_scan_inputs"]
        self._sequences = node.inputs[self._state_count :]
        self._captured = node.reads[len(node.inputs) :]

    def _listed(self, attribute: str, position: int) -> int:
        return int(self._node.attrs[attribute][position]) if attribute in self._node.attrs else 0

    def count(self, outer: Mapping[str, Array]) -> int:
        return int(outer[self._sequences[0]].shape[self._listed("scan_input_axes", 0)])

    def given(
        self, outer: Mapping[str, Array], history: Sequence[Sequence[Array]]
    ) -> dict[str, Array]:
        """What the body reads in the step after those whose outputs are in `history`."""
        first = (outer[name] for name in self._node.inputs[: self._state_count])
        values = list(history[-1][: self._state_count] if history else first)
        for position, name in enumerate(self._sequences):
            is_reversed = self._listed("scan_input_directions", position)
            step = -1 - len(history) if is_reversed else len(history)
            axis = self._listed("scan_input_axes", position)
            values.append(np.asarray(np.take(outer[name], step, axis)))
        captured = {name: outer[name] for name in self._captured}
        return captured | dict(zip(self._inputs, values, strict=True))

    def results(self, history: Sequence[Sequence[Array]]) -> dict[str, Array]:
        """The node's named outputs, from the body's in every step."""
        values = list(history[-1][: self._state_count])
        for position, steps in enumerate(list(zip(*history, strict=True))[self._state_count :]):
            is_reversed = self._listed("scan_output_directions", position)
            axis = self._listed("scan_output_axes", position)
            values.append(np.stack(steps[::-1] if is_reversed else steps, axis))
        return {name: y for name, y in zip(self._node.outputs, values, strict=False) if name}
