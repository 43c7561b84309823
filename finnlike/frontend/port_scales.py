"""What a port's codes stand for: value = scale x (code - zero point).

The host's nodes next to a port count for as long as they are straight lines, as a last bias or the
division of a first quantizer is. So the values are those of the model's own input or output,
unless some other node lies between.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from finnlike.frontend.read.roundings import ROUNDINGS
from finnlike.frontend.streamline.expr import unbroadcast
from finnlike.graph import elementwise
from finnlike.graph.declared import hardware_outputs
from finnlike.graph.graph import Graph, Node
from finnlike.graph.types import Array, Shape

#: Apart from rounding and limits, their result is their input.
_ROUNDING_OR_LIMITING = (*ROUNDINGS, "Quant", "Clip", "Min", "Max", "Relu", "Cast")
#: A report lists no more numbers than this for one port.
_MAX_LISTED = 1 << 12


class _Affine(NamedTuple):
    """gain x input + offset."""

    gain: Array
    offset: Array

    def then(self, other: "_Affine") -> "_Affine":
        return _Affine(self.gain * other.gain, self.offset * other.gain + other.offset)

    def inverse(self) -> "_Affine":
        return _Affine(1 / self.gain, -self.offset / self.gain)


def port_scale(graph: Graph, stream: str, shape: Shape) -> dict[str, Any]:
    """`scale` and `zero_point`, as numbers or as nested lists that broadcast against `shape`.

    Both are None if no such line gives the values, or if they are too many to list.
    """
    unknown = {"scale": None, "zero_point": None}
    boundary = next((node for node in graph.nodes if _is_boundary_of(node, stream)), None)
    if boundary is None or "mantissa_bits" in boundary.attrs:
        return unknown
    line = _Affine(*(graph.constants[name] for name in boundary.inputs[1:3]))
    with np.errstate(all="ignore"):
        follow = _back_to_input if boundary.op_type == "ToStream" else _on_to_output
        scale, offset = follow(graph, boundary, line)
        zero_point = np.where(offset == 0, 0, -offset / scale)
    # A zero point that is whole comes out so, but for float64's error in the division.
    whole = np.rint(zero_point)
    zero_point = np.where(np.isclose(zero_point, whole, rtol=1e-12, atol=0), whole + 0, zero_point)
    terms = [_in_port_order(graph, boundary, term, shape) for term in (scale, zero_point)]
    if any(term.size > _MAX_LISTED or not np.isfinite(term).all() for term in terms):
        return unknown
    return {key: term.tolist() for key, term in zip(unknown, terms, strict=True)}


def _is_boundary_of(node: Node, stream: str) -> bool:
    ends = {"ToStream": node.outputs, "FromStream": node.inputs}.get(node.op_type, ())
    return stream in ends[:1]


def _back_to_input(graph: Graph, boundary: Node, line: _Affine) -> _Affine:
    producers, name = graph.producers(), boundary.inputs[0]
    while (node := producers.get(name)) and (name := _only_operand(node, graph)):
        if not _keeps_shape(node, name, graph):
            break
        if node.op_type not in _ROUNDING_OR_LIMITING:
            step = _as_affine(node, graph)
            if step is None or not step.gain.all():
                break
            line = line.then(step.inverse())
    return line


def _on_to_output(graph: Graph, boundary: Node, line: _Affine) -> _Affine:
    sole_readers, name = graph.sole_readers(), boundary.outputs[0]
    while name not in hardware_outputs(graph) and (node := sole_readers.get(name)):
        is_line = node.op_type != "QuantizeLinear" and _only_operand(node, graph)
        if not (is_line and _keeps_shape(node, name, graph) and (step := _as_affine(node, graph))):
            break
        line, name = line.then(step), node.outputs[0]
    return line


def _only_operand(node: Node, graph: Graph) -> str:
    """The node's one operand that is not constant, if it has just one."""
    computed = [name for name in node.reads if name not in graph.constants]
    return computed[0] if len(computed) == 1 else ""


def _keeps_shape(node: Node, operand: str, graph: Graph) -> bool:
    ends = operand, node.outputs[0]
    return all(map(graph.is_static, ends)) and graph.shape(ends[0]) == graph.shape(ends[1])


def _as_affine(node: Node, graph: Graph) -> _Affine | None:
    """The node as a function of its one operand that is not constant, if it is a straight line."""
    rank = len(graph.shape(node.outputs[0]))
    lowered = elementwise.lower(node, graph, rank, graph.constants.get)
    given = lowered.operands if lowered else []
    one, zero = np.ones(()), np.zeros(())
    match node.op_type, [x if isinstance(x, str) else x.astype(np.float64) for x in given]:
        case ("Add", [str(), np.ndarray() as c] | [np.ndarray() as c, str()]):
            return _Affine(one, c)
        case ("Mul", [str(), np.ndarray() as c] | [np.ndarray() as c, str()]):
            return _Affine(c, zero)
        case ("Sub", [str(), np.ndarray() as c]):
            return _Affine(one, -c)
        case ("Sub", [np.ndarray() as c, str()]):
            return _Affine(-one, c)
        case ("Div", [str(), np.ndarray() as c]):
            return _Affine(1 / c, zero)
        case ("Neg", [str()]):
            return _Affine(-one, zero)
        case ("QuantizeLinear", [str(), np.ndarray() as scale, np.ndarray() as zero_point]):
            return _Affine(1 / scale, zero_point)
    return None


def _in_port_order(graph: Graph, boundary: Node, term: Array, shape: Shape) -> Array:
    """A term that broadcasts against the host's tensor, as the least that does against the port."""
    if (term := unbroadcast(np.asarray(term))).ndim == 0:
        return term
    into_stream = boundary.op_type == "ToStream"
    term = np.broadcast_to(
        term, graph.shape((boundary.inputs if into_stream else boundary.outputs)[0])
    )
    if "perm" in boundary.attrs:
        travelling = term.transpose(boundary.attrs["perm"])
    elif into_stream:
        travelling = term.ravel()[graph.constants[boundary.inputs[3]]]
    else:
        travelling = np.full(prod(shape), np.nan)
        travelling[graph.constants[boundary.inputs[3]]] = term
    least = unbroadcast(travelling.reshape(shape))
    while least.ndim and len(least) == 1:
        least = least[0]
    return least
