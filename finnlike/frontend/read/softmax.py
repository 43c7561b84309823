"""One spelling for a Softmax that is written out, and one for the guard of its masked rows."""

from collections.abc import Mapping
from contextlib import suppress
from math import prod

import numpy as np

from finnlike.errors import ModelError
from finnlike.frontend.read.expansion import Expansion, Lowering, expanded
from finnlike.frontend.read.shapes import infer_results
from finnlike.graph.graph import Graph, Node
from finnlike.graph.host import run_host_node
from finnlike.graph.types import Shape

#: They may stand between a reduction and the operator that broadcasts its result.
_SPREADS = ("Reshape", "Unsqueeze", "Expand")
_TESTS, _QUANTIFIERS = ("Equal", "IsInf"), ("ReduceMax", "ReduceMin")
_LOGIC = ("Not", "Cast", "Greater", *_SPREADS)
#: The first opset in which Softmax works along one axis. Before it, all later axes join that one.
ONE_AXIS_OPSET = 13


def gather_softmaxes(graph: Graph) -> None:
    """Needs described tensors, and leaves the nodes that it replaces to be pruned."""
    for find in (_written_out, _guard):
        producers, nodes = graph.producers(), list[Node]()
        for node in graph.nodes:
            lowering = find(node, graph, producers) if graph.is_static(node.outputs[0]) else None
            new = expanded(node, graph, lowering) if lowering else [node]
            for added in new[:-1]:
                (info,) = infer_results(added, graph)
                graph.info |= {added.outputs[0]: info} if info else {}
            nodes += new
        graph.nodes = nodes


def _written_out(node: Node, graph: Graph, producers: Mapping[str, Node]) -> Lowering | None:
    """exp(x) over its sum, where x may have had its maximum taken off."""
    for terms, total in _quotients(node, graph, producers):
        exp = producers.get(terms)
        if not exp or exp.op_type != "Exp" or graph.info[terms].dtype != np.float32:
            continue
        if axes := _reduced_axes(total, terms, "ReduceSum", graph, producers):
            x, before = exp.inputs[0], producers.get(exp.inputs[0])
            if before and before.op_type == "Sub":
                scores, maximum = before.inputs
                if _reduced_axes(maximum, scores, "ReduceMax", graph, producers) == axes:
                    x = scores
            return lambda _, make: _softmax(make, x, axes)
    return None


def _quotients(node: Node, graph: Graph, producers: Mapping[str, Node]) -> list[list[str]]:
    """Each dividend and divisor that give the node's result, also by way of a reciprocal."""
    if node.op_type != "Mul":
        return [node.inputs] if node.op_type == "Div" else []
    found = []
    for dividend, factor in (node.inputs, node.inputs[::-1]):
        inverse = producers.get(factor)
        if inverse and inverse.op_type == "Div" and np.all(graph.operand(inverse, 0) == 1):
            found.append([dividend, inverse.inputs[1]])
    return found


def _reduced_axes(
    name: str, x: str, op_type: str, graph: Graph, producers: Mapping[str, Node]
) -> Shape:
    """The axes along which `name` is that reduction of x, lined up with x. Empty if it is none."""
    shapes = []
    while (node := producers.get(name)) and graph.is_static(name):
        shapes.append(graph.shape(name))
        if node.op_type == op_type and node.inputs[0] == x:
            axes, shape = _axes(node, graph), graph.shape(x)
            kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
            lined_up = [(1,) * (len(shape) - len(other)) + other for other in shapes]
            # Until an Expand it only gains axes of one, and after that it has x's shape.
            last = next((other for other in lined_up if other != shape), shape)
            is_in_line = last == kept and all(s == shape or prod(s) == prod(kept) for s in lined_up)
            return axes if is_in_line else ()
        limits = [graph.constants.get(other, np.zeros(())) for other in node.inputs[1:]]
        is_idle_limit = node.op_type == "Max" and all(np.all(c == -np.inf) for c in limits)
        if node.op_type not in _SPREADS and not is_idle_limit:
            break
        name = node.inputs[0]
    return ()


def _axes(reduction: Node, graph: Graph) -> Shape:
    """Empty if they are only known at run time."""
    rank = len(graph.shape(reduction.inputs[0]))
    given = reduction.attrs.get("axes", graph.operand(reduction, 1))
    if given is None and any(reduction.inputs[1:]):
        return ()
    if given is None or not len(given):
        given = () if reduction.attrs.get("noop_with_empty_axes") else range(rank)
    return tuple(sorted({int(axis) % rank for axis in given}))


def _softmax(make: Expansion, x: str, axes: Shape) -> None:
    """Several axes, or any but the last in an early opset, are first made the last one."""
    shape = make.graph.shape(x)
    is_one_axis = len(axes) == 1 and make.graph.opsets[""] >= ONE_AXIS_OPSET
    if is_one_axis or axes == (len(shape) - 1,):
        make("Softmax", x, axis=axes[0], named=True)
        return
    order = [*(axis for axis in range(len(shape)) if axis not in axes), *axes]
    sizes, others = [shape[axis] for axis in order], len(shape) - len(axes)
    x = make("Transpose", x, perm=order)
    x = make("Reshape", x, make.constant((*sizes[:others], -1), np.int64))
    y = make("Reshape", make("Softmax", x, axis=others, named=True), make.constant(sizes, np.int64))
    make("Transpose", y, perm=np.argsort(order).tolist())


def _guard(node: Node, graph: Graph, producers: Mapping[str, Node]) -> Lowering | None:
    """Where(all of the row is -inf, c, Softmax), which is Where(IsNaN(Softmax), c, Softmax)."""
    softmax = producers.get(node.inputs[-1]) if node.op_type == "Where" else None
    if not softmax or softmax.op_type != "Softmax" or graph.opsets[""] < ONE_AXIS_OPSET:
        return None
    condition, fill, p = node.inputs
    x, chain = softmax.inputs[0], list[Node]()
    while condition != x and (step := producers.get(condition)):
        if not graph.constants.keys() >= set(filter(None, step.inputs[1:])):
            return None
        chain.insert(0, step)
        condition = step.inputs[0]
    axis = softmax.attrs.get("axis", -1) % len(graph.shape(x))
    if condition != x or not _finds_masked_rows(chain, axis, graph):
        return None

    def lowering(_: Node, make: Expansion) -> None:
        make("Where", make("IsNaN", p), fill, p, named=True)

    return lowering


def _finds_masked_rows(chain: list[Node], axis: int, graph: Graph) -> bool:
    """Whether the nodes tell the rows that are all -inf.

    A test of each score, one minimum or maximum along the row, and logic on those, can tell only
    three kinds of row apart. So each kind is tried.
    """
    steps = [node for node in chain if node.op_type not in _LOGIC]
    if len(steps) != 2 or steps[0] is not chain[0]:
        return False
    test, quantifier = steps
    if test.op_type not in _TESTS or quantifier.op_type not in _QUANTIFIERS:
        return False
    shape = graph.shape(test.inputs[0])
    if graph.shape(quantifier.inputs[0]) != shape or _axes(quantifier, graph) != (axis,):
        return False
    row_shape = (*shape[:axis], 1, *shape[axis + 1 :])
    rows, places = np.arange(prod(row_shape)).reshape(row_shape), np.indices(shape, sparse=True)
    with suppress(ModelError, ValueError):  # its shapes may not line up with the rows
        for turn in range(3):
            visible = np.take([0, 1, shape[axis]], (rows + turn) % 3)
            y = np.where(places[axis] < visible, 1, -np.inf).astype(np.float32)
            for node in chain:
                (y,) = run_host_node(node, graph, {node.inputs[0]: y})
            if np.any(y != (visible == 0)):
                return False
        return True
    return False
