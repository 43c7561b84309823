"""Brevitas's QuantLSTMCell as a Scan over one step, which the ordinary rules then lower."""

import numpy as np
from onnx import ValueInfoProto, helper, numpy_helper

from finnlike.errors import ModelError
from finnlike.graph.graph import QONNX_DOMAIN, Node

_GATES = ("input", "forget", "cell", "output")
_QUANTIZERS = (
    *("output", "cell_state", *(f"{gate}_acc" for gate in _GATES)),
    *("input_sigmoid", "forget_sigmoid", "cell_tanh", "output_sigmoid", "hidden_state_tanh"),
)
#: The node's operands: the sequence and two states, then each gate's weights for the sample, its
#: weights for the state, and its bias, and then each quantizer's scale, zero point and width.
_SAMPLE_WEIGHTS, _STATE_WEIGHTS, _BIASES, _PARAMETERS = 3, 7, 11, 15
_OPERANDS = _PARAMETERS + 3 * len(_QUANTIZERS)


class _Step:
    """Gathers the nodes of one step. Verification knows the quantized tensors by their names."""

    def __init__(self, cell: Node) -> None:
        self._cell, self._stem = cell, min(filter(None, cell.outputs))
        self.nodes: list[Node] = []

    def tensor(self, name: str) -> str:
        return f"{self._stem}/{name}"

    def add(self, op_type: str, *operands: str, **attrs: int) -> str:
        name = f"{op_type}_{len(self.nodes)}"
        title = f"{self._cell.name}/{name}"
        self.nodes.append(Node(op_type, [*operands], [self.tensor(name)], dict(attrs), title))
        return self.tensor(name)

    def quantized(self, name: str, quantizer: str, x: str) -> str:
        given, first = self._cell.attrs, _PARAMETERS + 3 * _QUANTIZERS.index(quantizer)
        attrs = {
            "narrow": given.get(f"{quantizer}_narrow", given.get(f"{quantizer}_narrow_range", 0)),
            "signed": given.get(f"{quantizer}_signed", 1),
            "rounding_mode": given.get(f"{quantizer}_rounding_mode", "ROUND"),
        }
        operands, title = [x, *self._cell.inputs[first : first + 3]], f"{self._cell.name}/{name}"
        self.nodes.append(Node("Quant", operands, [self.tensor(name)], attrs, title, QONNX_DOMAIN))
        return self.tensor(name)

    def gate(self, gate: str, function: str) -> str:
        operands = self._cell.inputs[_GATES.index(gate) :]
        from_sample = self.add("Gemm", self.tensor("sample"), operands[_SAMPLE_WEIGHTS], transB=1)
        from_state = self.add("Gemm", self.tensor("h"), operands[_STATE_WEIGHTS], transB=1)
        total = self.add("Add", self.add("Add", from_sample, from_state), operands[_BIASES])
        curve = self.add(function, self.quantized(f"{gate}_acc", f"{gate}_acc", total))
        return self.quantized(f"{gate}_gate", f"{gate}_{function.lower()}", curve)


def lstm_as_scan(cell: Node) -> Node:
    """One layer and direction of a QuantLSTM. Brevitas writes a node for each."""
    if len(cell.inputs) != _OPERANDS or not all(cell.inputs) or len(cell.outputs) > 3:
        raise ModelError(
            f"{cell} has {len(cell.inputs)} inputs, and takes {_OPERANDS}. Export it again."
        )
    step = _Step(cell)
    input_gate = step.gate("input", "Sigmoid")
    if cell.attrs.get("cifg"):
        one = step.quantized("quantized_one", "input_sigmoid", step.tensor("one"))
        forget_gate = step.add("Sub", one, input_gate)
    else:
        forget_gate = step.gate("forget", "Sigmoid")
    cell_gate, output_gate = step.gate("cell", "Tanh"), step.gate("output", "Sigmoid")
    kept = step.quantized("kept", "cell_state", step.add("Mul", forget_gate, step.tensor("c")))
    added = step.quantized("added", "cell_state", step.add("Mul", input_gate, cell_gate))
    c_next = step.quantized("c_next", "cell_state", step.add("Add", kept, added))
    c_tanh = step.quantized("c_tanh", "hidden_state_tanh", step.add("Tanh", c_next))
    h_next = step.quantized("h_next", "output", step.add("Mul", output_gate, c_tanh))
    y = step.add("Identity", h_next)

    body = helper.make_graph(
        [node.to_proto() for node in step.nodes],
        "step",
        [ValueInfoProto(name=step.tensor(name)) for name in ("h", "c", "sample")],
        [ValueInfoProto(name=name) for name in (h_next, c_next, y)],
        [numpy_helper.from_array(np.ones((), np.float32), step.tensor("one"))],
    )
    attrs = {"body": body, "num_scan_inputs": 1}
    for side in ("input", "output"):
        attrs[f"scan_{side}_axes"] = [1 if cell.attrs.get("batch_first") else 0]
        attrs[f"scan_{side}_directions"] = [1 if cell.attrs.get("reverse_input") else 0]
    (x, h, c), (sequence, h_last, c_last) = cell.inputs[:3], [*cell.outputs, "", ""][:3]
    return Node("Scan", [h, c, x], [h_last, c_last, sequence], attrs, cell.name)
