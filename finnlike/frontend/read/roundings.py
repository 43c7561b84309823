"""Quantizers that are written as plain arithmetic: a scale, a rounding and limits, in any order.

Streamlining takes a rounding with a Clip straight after it as one quantizer. The moves here bring
other spellings to that form, and change no value.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from finnlike.graph import elementwise
from finnlike.graph.graph import QONNX_DOMAIN, Graph, Node
from finnlike.graph.types import Array, IntType

ROUNDINGS = ("Round", "Floor", "Ceil")
#: With constant operands, these only rise or only fall.
_MONOTONE = {"Add", "Sub", "Mul", "Div", "Neg", "Clip", "Min", "Max", "Relu"}
_RANGES = {"Sigmoid": (0, 1), "HardSigmoid": (0, 1), "Tanh": (-1, 1)}
#: float32 holds every whole number up to this.
_LARGEST_CODE = 1 << 24
#: Below this, a code times a scale divides back into the same code.
_LARGEST_WEIGHT = 1 << 21
#: From this opset on, Clip takes its limits as inputs.
_LIMITS_AS_INPUTS = 11

_Function = Callable[[Array], Array]


def rounded_tensors(graph: Graph) -> set[str]:
    """The results of roundings, and of the shifts and limits after them."""
    rounded: set[str] = set()
    for node in graph.nodes:
        keeps_codes = node.op_type in ("Add", "Sub", "Clip", "Min", "Max", "Relu", "Cast")
        if node.op_type in ROUNDINGS or (keeps_codes and rounded.intersection(node.inputs)):
            rounded.update(node.outputs)
    return rounded


def as_weight_quantizer(product: Node, graph: Graph, rounded: Collection[str]) -> list[Node]:
    """A Quant for a constant Mul of codes and a scale, or nothing for any other Mul.

    Folding the product would lose the scale, which a few weights or wide ones do not give away.
    """
    names = sorted(product.inputs, key=lambda name: name not in rounded)
    if names[0] not in rounded or not all(name in graph.constants for name in names):
        return []
    codes, scale = (graph.constants[name] for name in names)
    are_weights = codes.ndim > 1 and codes.size >= scale.size and codes.dtype == np.float32
    are_codes = np.all(codes == np.rint(codes)) and np.all(np.abs(codes) < _LARGEST_WEIGHT)
    if not (are_weights and are_codes and np.all(scale > 0)):
        return []
    bits = max(IntType.holding(min(codes.min(), -1), codes.max()).bits, 2)
    operands = codes * scale, scale, np.zeros((), np.float32), np.array(bits, np.float32)
    inputs = [graph.add_constant(f"{product.outputs[0]}_operand", x) for x in operands]
    attrs = {"signed": 1, "narrow": 0, "rounding_mode": "ROUND"}
    return [Node("Quant", inputs, product.outputs, attrs, product.name, QONNX_DOMAIN)]


def drop_straight_through(graph: Graph) -> None:
    """x + (round(x) - x), by which training passes a gradient, is round(x) in float32 too."""
    sole_readers = graph.sole_readers()
    for rounding in graph.nodes:
        if rounding.op_type not in ROUNDINGS:
            continue
        (x,), (rounded,) = rounding.inputs, rounding.outputs
        difference = sole_readers.get(rounded)
        if difference and (difference.op_type, difference.inputs) == ("Sub", [rounded, x]):
            total = sole_readers.get(difference.outputs[0])
            if total and total.op_type == "Add" and x in total.inputs:
                total.op_type, total.inputs, total.name = rounding.op_type, [x], rounding.name
    graph.prune()


def state_limits(graph: Graph) -> None:
    """Puts a Clip after each rounding whose codes are limited by the nodes before or after it."""
    producers, sole_readers = graph.producers(), graph.sole_readers()
    nodes, graph.nodes = graph.nodes, []
    for node in nodes:
        graph.nodes.append(node)
        if node.op_type not in ROUNDINGS or not graph.is_static(node.outputs[0]):
            continue
        chain, (floor, ceiling) = _limits_after(node, graph, sole_readers)
        if [reader.op_type for reader in chain] == ["Clip"] and _is_whole_clip(chain[0], graph):
            continue
        least, greatest = _range_of(node.outputs[0], graph, producers)
        lo, hi = max(least, floor), min(greatest, ceiling)
        if -_LARGEST_CODE < lo <= hi < _LARGEST_CODE:
            graph.nodes.append(_clip(node, chain, lo, hi, graph))


def _as_function(node: Node, operand: str, graph: Graph) -> _Function | None:
    """The node as a function of `operand`, if it is a monotone one and all else is constant."""
    computed = [name for name in node.reads if name not in graph.constants]
    is_divisor = node.op_type == "Div" and node.inputs[1] == operand
    if node.op_type not in (*_MONOTONE, *ROUNDINGS) or computed != [operand] or is_divisor:
        return None
    if not graph.is_static(operand) or graph.info[operand].dtype.kind != "f":
        return None
    lowered = elementwise.lower(node, graph, len(graph.shape(operand)), graph.constants.get)
    if lowered is None:
        return None
    op, operands = lowered
    return lambda x: op(*(x if isinstance(given, str) else given for given in operands))


def _range_of(name: str, graph: Graph, producers: Mapping[str, Node]) -> tuple[float, float]:
    """Bounds on a tensor, from the monotone nodes that lead up to it."""
    functions: list[_Function] = []
    ends = (-np.inf, np.inf)
    while node := producers.get(name):
        if node.op_type in _RANGES:
            ends = _RANGES[node.op_type]
            break
        name = next((read for read in node.reads if read not in graph.constants), "")
        if not (function := _as_function(node, name, graph)):
            break
        functions.insert(0, function)
    results = np.array([_composed(functions, end) for end in ends])
    if np.isnan(results).any():  # infinity times a gain of 0
        return -np.inf, np.inf
    return float(results.min()), float(results.max())


def _chain_after(
    name: str, graph: Graph, sole_readers: Mapping[str, Node]
) -> Iterator[tuple[Node, _Function]]:
    """The monotone nodes through which alone a tensor is read, up to the next rounding."""
    while (node := sole_readers.get(name)) and node.op_type in _MONOTONE:
        if not (function := _as_function(node, name, graph)):
            return
        yield node, function
        name = node.outputs[0]


def _limits_after(
    rounding: Node, graph: Graph, sole_readers: Mapping[str, Node]
) -> tuple[list[Node], tuple[float, float]]:
    """The nodes up to the last that limits the codes, and the codes past which it is flat."""
    nodes: list[Node] = []
    functions: list[_Function] = []
    length, limits = 0, (-np.inf, np.inf)
    for node, function in _chain_after(rounding.outputs[0], graph, sole_readers):
        nodes.append(node)
        functions.append(function)
        if node.op_type in ("Clip", "Min", "Max", "Relu"):
            flat_from = partial(_flat_from, partial(_composed, functions))
            length, limits = len(nodes), (flat_from(-1), flat_from(1))
            if np.isfinite(limits).all():
                break
    return nodes[:length], limits


def _flat_from(function: Callable[[float], Array], direction: int) -> float:
    """The first code, going in this direction, from which on the function no longer changes."""
    final = function(direction * np.inf)
    codes = range(-_LARGEST_CODE, _LARGEST_CODE)[::direction]
    first = bisect_left(codes, True, key=lambda code: np.array_equal(function(code), final))
    return codes[first] if first < len(codes) else direction * np.inf


def _composed(functions: list[_Function], x: float) -> Array:
    y = np.asarray(x, np.float32)
    for function in functions:
        y = function(y)
    return y


def _is_whole_clip(clip: Node, graph: Graph) -> bool:
    lowered = elementwise.lower(clip, graph, 0, graph.constants.get)
    limits = np.array(lowered.parameters if lowered else np.inf)
    return bool(np.isfinite(limits).all() and np.all(limits == np.rint(limits)))


def _clip(rounding: Node, chain: list[Node], lo: float, hi: float, graph: Graph) -> Node:
    """The Clip to go between a rounding and its chain, whose last result it leaves as it was.

    Tensors on the way get new names, since a name of the source stands for the source's values.
    """
    info = graph.info[rounding.outputs[0]]
    limits = [graph.add_constant(f"{rounding.name}_limit", info.dtype.type(x)) for x in (lo, hi)]
    clip = Node("Clip", [*rounding.outputs, *limits], [*rounding.outputs], name=rounding.name)
    if graph.opsets[""] < _LIMITS_AS_INPUTS:
        clip = replace(clip, inputs=clip.inputs[:1], attrs={"min": float(lo), "max": float(hi)})
    for writer, reader in zip([rounding, clip, *chain], [clip, *chain], strict=False):
        old, new = writer.outputs[0], graph.fresh(writer.outputs[0])
        graph.info[new], writer.outputs = graph.info[old], [new]
        reader.inputs = [new if name == old else name for name in reader.inputs]
    return clip
