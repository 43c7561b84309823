"""Moves the quantizer after a Concat onto its operands, if some of those are constants.

A class token or a coordinate channel then becomes a few narrow codes. Left as floats, it would have
the stream beside it widened to a scale fine enough for both.
"""

from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from finnlike.graph.graph import Graph, Node
from finnlike.graph.host import constant_tensors

_ALONG_AXIS = {"QuantizeLinear", "DequantizeLinear", "BatchNormalization"}
_QUANTIZERS = {"Quant", "IntQuant", "BipolarQuant", "DequantizeLinear"}
_ELEMENTWISE = {"Add", "Sub", "Mul", "Div", "Relu", "LeakyRelu", "Clip", *_ALONG_AXIS, *_QUANTIZERS}


def quantize_before_concat(graph: Graph) -> None:
    """Every element goes through the same operations as before, so no float changes."""
    fixed = constant_tensors(graph)
    # From the last, since a Concat's operand may be that of another.
    for concat in [node for node in reversed(graph.nodes) if node.op_type == "Concat"]:
        is_mixed = fixed.intersection(concat.inputs) and concat.outputs[0] not in fixed
        if is_mixed and (chain := _chain_to_quantizer(graph, concat, fixed)):
            _distribute(graph, concat, chain)
            fixed = constant_tensors(graph)


def _chain_to_quantizer(graph: Graph, concat: Node, fixed: set[str]) -> list[Node]:
    """The nodes from the Concat to the end of a quantizer, if all are elementwise."""
    chain, name, sole_readers = list[Node](), concat.outputs[0], graph.sole_readers()
    if not all(map(graph.is_static, (name, *concat.inputs))):
        return []
    while not chain or chain[-1].op_type not in _QUANTIZERS:
        node = sole_readers.get(name)
        if not node or node.op_type not in _ELEMENTWISE or any(node.outputs[1:]):
            return []
        if node.attrs.get("block_size") or node.domain.endswith("channels_last"):
            return []
        others = [operand for operand in node.inputs if operand and operand != name]
        if not (fixed.issuperset(others) and all(map(graph.is_static, (*others, node.outputs[0])))):
            return []
        if graph.shape(node.outputs[0]) != graph.shape(name):
            return []
        chain.append(node)
        name = node.outputs[0]
    return chain


def _distribute(graph: Graph, concat: Node, chain: list[Node]) -> None:
    """Gives each operand a copy of the chain, with its own slice of the chain's parameters."""
    operands, rank = concat.inputs, len(graph.shape(concat.outputs[0]))
    axis = concat.attrs["axis"] % rank
    edges = accumulate((graph.shape(name)[axis] for name in operands), initial=0)
    concat.inputs = []
    for name, (begin, end) in zip(operands, pairwise(edges), strict=True):
        if begin == end:
            continue
        dims, whole = graph.shape(name), concat.outputs[0]
        for node in chain:
            inputs = [
                name if x == whole else _sliced(graph, x, _axis_in(node, axis, rank), begin, end)
                for x in node.inputs
            ]
            whole, name = node.outputs[0], graph.fresh(f"{node.outputs[0]}_part")
            graph.info[name] = replace(graph.info[whole], dims=dims)
            graph.nodes.append(replace(node, inputs=inputs, outputs=[name], name=name))
        concat.inputs.append(name)
    concat.outputs = chain[-1].outputs[:1]
    graph.nodes = [node for node in graph.nodes if node not in chain]
    graph.sort()


def _axis_in(node: Node, axis: int, rank: int) -> int | None:
    """The axis of a node's parameters, from the last, that lies along `axis` of its operand."""
    if node.op_type in _ALONG_AXIS:
        return -1 if node.attrs.get("axis", 1) % rank == axis else None
    return axis - rank


def _sliced(graph: Graph, name: str, axis: int | None, begin: int, end: int) -> str:
    """A part of a parameter, or all of one that is the same along the axis."""
    shape = list(graph.shape(name)) if name else []
    if axis is None or len(shape) < -axis or shape[axis] == 1:
        return name
    if name in graph.constants:
        return graph.add_constant(name, graph.constants[name].take(range(begin, end), axis))
    # It is a quantized constant, which keeps its quantizer.
    part, shape[axis] = graph.fresh(f"{name}_part"), end - begin
    indices = graph.add_constant(f"{part}_indices", np.arange(begin, end))
    graph.nodes.append(Node("Gather", [name, indices], [part], {"axis": axis % len(shape)}, part))
    graph.info[part] = replace(graph.info[name], dims=tuple(shape))
    return part
