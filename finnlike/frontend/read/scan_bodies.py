"""Tidies the body of a Scan, as a model whose inputs are one step's."""

from collections.abc import Callable
from dataclasses import replace

import onnx
from onnx import helper, numpy_helper

from finnlike.errors import ModelError
from finnlike.frontend.read.entry_quantizers import EntryQuantizer
from finnlike.frontend.read.importer import imported
from finnlike.graph.graph import Graph, Info, Node
from finnlike.graph.scan import Scan


def tidy_scan(node: Node, outer: Graph, tidy: Callable[[Graph], Graph]) -> list[Node]:
    """Edits the node, whose operands have fixed shapes. Gives any nodes that must come before it.

    A sequence that the body only quantizes is quantized whole instead, where the host can do so.
    """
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
    before: list[Node] = []
    for position, x in enumerate(scan.inputs, len(scan.states)):
        readers = body.sole_readers()
        quantizer = x.inner in readers and EntryQuantizer.at(readers[x.inner], body, readers)
        if quantizer and quantizer.is_uniform(body):
            before += _hoisted(quantizer, x.outer, body, outer)
            node.inputs[position] = before[-1].outputs[0]
            own_inputs[position] = quantizer.nodes[-1].outputs[0]
    node.attrs["body"] = _saved(replace(body, inputs=own_inputs), outer)
    return before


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


def _hoisted(quantizer: EntryQuantizer, sequence: str, body: Graph, outer: Graph) -> list[Node]:
    """Takes the quantizer out of the body, and gives the nodes that apply it to the sequence."""
    body.nodes = [node for node in body.nodes if node not in quantizer.nodes]
    described = replace(outer, info=body.info | {sequence: _info(outer, sequence)})
    nodes = list(quantizer.applied(sequence, described))
    for node in nodes:
        node.inputs[1:] = (x and outer.add_constant(x, body.constants[x]) for x in node.inputs[1:])
    return nodes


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
