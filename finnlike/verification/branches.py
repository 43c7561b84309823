"""Lays open the branches that a model takes in every frame, so that their nodes run one by one.

Run whole, a branch could hold none of qonnx's nodes, and a tie in it would look like a fault.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import onnx

from finnlike.graph.graph import Graph, Node
from finnlike.graph.types import Array

#: The size of their result depends on the values that they read.
_SIZED_BY_VALUES = ("NonZero", "Compress", "Unique", "NonMaxSuppression", "Range", "Loop", "If")
#: Likewise, on the values of their operands after the first.
_SIZED_BY_PARAMETERS = ("Reshape", "Slice", "Split", "Expand", "Tile", "Pad", "TopK", "Resize")

#: Adds a node's results to the tensors, if it can be run.
_Advance = Callable[[Node, dict[str, Array]], bool]


def open_fixed_branches(graph: Graph, frame: Mapping[str, Array], advance: _Advance) -> None:
    """Replaces each If that depends only on shapes by the branch that it takes for `frame`."""
    tensors = graph.constants | dict(frame)
    defined = {*tensors, *graph.producers()}
    #: The tensors whose values may differ from frame to frame, and those whose sizes may.
    varying, resized = set(graph.inputs), set[str]()
    waiting, graph.nodes = graph.nodes[::-1], []
    while waiting:
        node = waiting.pop()
        if node.op_type == "If" and node.inputs[0] in tensors and node.inputs[0] not in varying:
            taken = node.attrs["then_branch" if tensors[node.inputs[0]].all() else "else_branch"]
            branch = _with_own_names(taken, defined, prefix=f"{node.outputs[0]}/")
            graph.constants |= branch.constants
            tensors |= branch.constants
            waiting += [*branch.nodes, *_results(node, branch)][::-1]
            continue
        graph.nodes.append(node)
        advance(node, tensors)
        if resized.intersection(node.reads) or varying.intersection(_sizing_operands(node)):
            resized.update(node.outputs)
        if (resized if node.op_type in ("Shape", "Size") else varying).intersection(node.reads):
            varying.update(node.outputs)


def _sizing_operands(node: Node) -> list[str]:
    if node.op_type in _SIZED_BY_VALUES:
        return node.reads
    return node.inputs[1:] if node.op_type in _SIZED_BY_PARAMETERS else []


def _results(node: Node, branch: Graph) -> Iterator[Node]:
    for inner, outer in zip(branch.outputs, node.outputs, strict=True):
        yield replace(node, op_type="Identity", inputs=[inner], outputs=[outer], attrs={})


def _with_own_names(proto: onnx.GraphProto, defined: set[str], prefix: str) -> Graph:
    """The branch, with `prefix` before each name of its own that is `defined` elsewhere too."""
    model = onnx.ModelProto(graph=proto)
    own = {t.name for t in proto.initializer} | {y for node in proto.node for y in node.output if y}
    _rename(model.graph, {name: prefix + name for name in own & defined})
    defined |= own
    branch = Graph.from_model(model)
    branch.sort()
    return branch


def _rename(proto: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for tensor in (*proto.input, *proto.output, *proto.initializer, *proto.value_info):
        tensor.name = names.get(tensor.name, tensor.name)
    for node in proto.node:
        for side in (node.input, node.output):
            side[:] = [names.get(name, name) for name in side]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g, names)
