"""Tidies the body of a Scan, as a model whose inputs are one step's."""

from collections.abc import Callable
from dataclasses import replace

import onnx
from onnx import helper, numpy_helper

from finnlike.errors import ModelError
from finnlike.frontend.read.importer import imported
from finnlike.graph.graph import Graph, Info, Node
from finnlike.graph.scan import Scan


def tidy_scan(node: Node, outer: Graph, tidy: Callable[[Graph], Graph]) -> None:
    """Edits the node, whose operands have fixed shapes."""
    scan = Scan.of(node, outer)
    body = scan.body
    _describe_inputs(node, scan, outer)
    own_inputs = list(body.inputs)
    body.inputs += [x for x in node.reads[len(node.inputs) :] if x not in outer.constants]
    body.nodes = imported(body.nodes, body)
    body.sort()
    body.validate()
    body = tidy(body)
    for state in scan.states:
        if body.info_of(state.following) != body.info[state.current]:
            raise ModelError(
                f"{node} has a state, '{state.current}', whose shape or type differs from step to "
                "step. Export the model again."
            )
    node.attrs["body"] = _saved(replace(body, inputs=own_inputs), outer)


def _describe_inputs(node: Node, scan: Scan, outer: Graph) -> None:
    for state in scan.states:
        scan.body.info[state.current] = _info(outer, state.first)
    lengths = set()
    for x in scan.inputs:
        dims = list(outer.shape(x.outer))
        if not -len(dims) <= x.axis < len(dims):
            raise ModelError(
                f"{node} scans axis {x.axis}, which '{x.outer}' lacks. Export it again."
            )
        lengths.add(dims.pop(x.axis))
        scan.body.info[x.inner] = replace(_info(outer, x.outer), dims=tuple(dims))
    if len(lengths) > 1 or 0 in lengths:
        raise ModelError(
            f"{node} scans sequences of {sorted(lengths)} steps. Give them one length, above 0."
        )


def _info(graph: Graph, name: str) -> Info:
    return graph.info_of(name) or graph.info[name]


def _saved(body: Graph, outer: Graph) -> onnx.GraphProto:
    """The body as an attribute. It goes on reading the constants of `outer` from there."""
    read = {*body.outputs, *body.consumers()}
    own = {
        name: values
        for name, values in body.constants.items()
        if name in read and values is not outer.constants.get(name)
    }
    inner = [name for name in body.producers() if name not in body.outputs]
    inputs, outputs, described = (
        [
            info.to_proto(name) if (info := body.info_of(name)) else onnx.ValueInfoProto(name=name)
            for name in names
        ]
        for names in (body.inputs, body.outputs, inner)
    )
    nodes = [node.to_proto() for node in body.nodes]
    constants = [numpy_helper.from_array(values, name) for name, values in own.items()]
    return helper.make_graph(nodes, "step", inputs, outputs, constants, value_info=described)
