"""Brevitas's QuantLSTMCell, which no tool runs, as a Scan of operators that some tool does.

This is the reference's own reading of Brevitas's source, apart from the compiler's. The two agree
only on the names of a step's quantized tensors, which say where to compare them.
"""

import onnx

from finnlike.graph.graph import QONNX_DOMAIN, Node

_OPERANDS = [
    "x",
    "h0",
    "c0",
    "Wi",
    "Wf",
    "Wc",
    "Wo",
    "Ri",
    "Rf",
    "Rc",
    "Ro",
    "Bi",
    "Bf",
    "Bc",
    "Bo",
]
#: Each has three further operands, in this order: a scale, a zero point and a width.
_QUANTIZERS = [
    "output",
    "cell_state",
    "input_acc",
    "forget_acc",
    "cell_acc",
    "output_acc",
    "input_sigmoid",
    "forget_sigmoid",
    "cell_tanh",
    "output_sigmoid",
    "hidden_state_tanh",
]
#: Each line is a result, its operator or quantizer, and its operands.
_GATE = """
    {g}_x Gemm sample W{g}
    {g}_h Gemm h R{g}
    {g}_both Add {g}_x {g}_h
    {g}_sum Add {g}_both B{g}
    {name}_acc {name}_acc {g}_sum
    {g}_curve {function} {name}_acc
    {name}_gate {last} {g}_curve
"""
_COUPLED_GATE = """
    quantized_one input_sigmoid one
    forget_gate Sub quantized_one input_gate
"""
_STATES = """
    fc Mul forget_gate c
    kept cell_state fc
    ig Mul input_gate cell_gate
    added cell_state ig
    c_sum Add kept added
    c_next cell_state c_sum
    c_curve Tanh c_next
    c_tanh hidden_state_tanh c_curve
    oc Mul output_gate c_tanh
    h_next output oc
    y Identity h_next
"""


def as_scan(node: Node) -> Node:
    """The Scan that a QuantLSTMCell stands for. Any other node stays as it is."""
    if node.op_type != "QuantLSTMCell" or len(node.inputs) != len(_OPERANDS) + 3 * len(_QUANTIZERS):
        return node
    outer, stem = dict(zip(_OPERANDS, node.inputs, strict=False)), min(filter(None, node.outputs))

    def named(name: str) -> str:
        return outer.get(name, f"{stem}/{name}")

    nodes = [Node("Constant", [], [named("one")], {"value_float": 1.0})]
    for line in filter(str.strip, _step_text(node).splitlines()):
        result, operator, *operands = line.split()
        nodes.append(_node(node, operator, [*map(named, operands)], named(result)))
    inputs, outputs = (
        [onnx.ValueInfoProto(name=named(name)) for name in names]
        for names in (("h", "c", "sample"), ("h_next", "c_next", "y"))
    )
    body = onnx.helper.make_graph([inner.to_proto() for inner in nodes], "step", inputs, outputs)
    axes, directions = ([node.attrs.get(key, 0)] for key in ("batch_first", "reverse_input"))
    attrs = {"body": body, "num_scan_inputs": 1, "scan_input_axes": axes, "scan_output_axes": axes}
    attrs |= {"scan_input_directions": directions, "scan_output_directions": directions}
    sequence, h_last, c_last = [*node.outputs, "", ""][:3]
    return Node(
        "Scan", [outer["h0"], outer["c0"], outer["x"]], [h_last, c_last, sequence], attrs, node.name
    )


def _step_text(cell: Node) -> str:
    forget = _GATE.format(g="f", name="forget", function="Sigmoid", last="forget_sigmoid")
    return (
        _GATE.format(g="i", name="input", function="Sigmoid", last="input_sigmoid")
        + (_COUPLED_GATE if cell.attrs.get("cifg") else forget)
        + _GATE.format(g="c", name="cell", function="Tanh", last="cell_tanh")
        + _GATE.format(g="o", name="output", function="Sigmoid", last="output_sigmoid")
        + _STATES
    )


def _node(cell: Node, operator: str, operands: list[str], result: str) -> Node:
    title = f"{cell.name}/{result.rpartition('/')[2]}"
    if operator not in _QUANTIZERS:
        return Node(
            operator, operands, [result], {"transB": 1} if operator == "Gemm" else {}, title
        )
    first = len(_OPERANDS) + 3 * _QUANTIZERS.index(operator)
    # Brevitas writes `narrow_range` for one of the quantizers, and `narrow` for the rest.
    attrs = {
        key.removeprefix(f"{operator}_").removesuffix("_range"): value
        for key, value in cell.attrs.items()
        if key.removeprefix(f"{operator}_") in ("narrow", "narrow_range", "signed", "rounding_mode")
    }
    inputs = [*operands, *cell.inputs[first : first + 3]]
    return Node("Quant", inputs, [result], attrs, title, QONNX_DOMAIN)
