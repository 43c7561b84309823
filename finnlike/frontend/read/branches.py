"""An If whose condition is a constant, replaced by the branch that it takes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import onnx

from finnlike.errors import ModelError
from finnlike.graph.graph import Graph, Node


def names_in_subgraphs(nodes: Iterable[Node]) -> Iterator[str]:
    """The tensors that branches and bodies define, at any depth."""
    for node in nodes:
        for body in node.attrs.values():
            if isinstance(body, onnx.GraphProto):
                yield from (tensor.name for tensor in (*body.input, *body.initializer))
                yield from (name for inner in body.node for name in inner.output)
                yield from names_in_subgraphs(map(Node.from_proto, body.node))


def taken_branch(node: Node, graph: Graph, defined: set[str]) -> list[Node]:
    """The nodes that give the If's results. The branch's constants join the graph's.

    Its tensors keep their names, but for those that are `defined` already; they are added to these.
    """
    condition = graph.constants[node.inputs[0]]
    proto = node.attrs.get("then_branch" if condition.any() else "else_branch")
    is_whole = isinstance(proto, onnx.GraphProto) and len(proto.output) == len(node.outputs)
    if condition.size != 1 or not is_whole:
        raise ModelError(
            f"{node} needs one condition, and two branches that give its outputs. Export it again."
        )
    branch = Graph.from_model(onnx.ModelProto(graph=proto))
    branch.sort()
    local = [*branch.constants, *branch.producers()]
    names = {name: graph.fresh(name) for name in local if name in defined}
    defined.update(local)
    graph.constants |= {names.get(name, name): x for name, x in branch.constants.items()}
    results = [
        Node("Identity", [names.get(inner, inner)], [outer], name=node.name)
        for inner, outer in zip(branch.outputs, node.outputs, strict=True)
        if outer
    ]
    return [*(_renamed(inner, names) for inner in branch.nodes), *results]


def _renamed(node: Node, names: Mapping[str, str]) -> Node:
    attrs = {
        key: _renamed_body(value, names) if isinstance(value, onnx.GraphProto) else value
        for key, value in node.attrs.items()
    }
    inputs, outputs = ([names.get(x, x) for x in side] for side in (node.inputs, node.outputs))
    name = node.name or node.op_type
    return replace(node, inputs=inputs, outputs=outputs, attrs=attrs, name=name, reason="")


def _renamed_body(body: onnx.GraphProto, names: Mapping[str, str]) -> onnx.GraphProto:
    """A copy that reads outer tensors by their new names."""
    copy = onnx.GraphProto()
    copy.CopyFrom(body)
    copy.ClearField("node")
    copy.node.extend(_renamed(Node.from_proto(node), names).to_proto() for node in body.node)
    for tensor in (*copy.input, *copy.output, *copy.initializer, *copy.value_info):
        tensor.name = names.get(tensor.name, tensor.name)
    return copy
