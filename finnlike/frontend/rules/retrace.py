"""Sees through the quantizers inside an activation function.

A quantized SiLU is x times a quantized sigmoid of x. The two factors are in different streams, yet
their product is a function of x's code alone: one table, and no fork, sigmoid or multiplier.
"""

from dataclasses import replace

from finnlike.frontend.streamline.expr import Apply, Expr, constants, unbroadcast
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.graph import elementwise
from finnlike.graph.elementwise import Lowered
from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.runtime.quantizers import QUANTIZERS

#: Beyond this many codes, the table may be larger than the layers that it saves.
_MOST_CODES = 1024
#: The most nodes that are followed upstream.
_LONGEST_FUNCTION = 64


def on_one_stream(scope: Scope, node: Node, names: list[str]) -> list[Value] | None:
    """These operands of the node as functions of one stream, if a small table can do the node."""
    readers = scope.readers[node.outputs[0]]
    if not readers or any(reader.op_type not in QUANTIZERS for reader in readers):
        return None
    steps = _upstream(scope, names)
    for root in (scope.values[name] for name in steps if name in scope.values):
        if root.hi - root.lo >= _MOST_CODES:
            continue
        functions = _functions_of(scope, root, steps)
        if all(name in functions for name in names):
            exprs = [functions[name] for name in names]
            is_uniform = all(x.size == 1 for expr in exprs for x in constants(expr))
            return [replace(root, expr=expr) for expr in exprs] if is_uniform else None
    return None


def _upstream(scope: Scope, names: list[str]) -> dict[str, Lowered | None]:
    """The tensors from which these come elementwise, nearest first, each with its own operation."""
    steps, waiting = dict[str, Lowered | None](), list(names)
    while waiting and len(steps) < _LONGEST_FUNCTION:
        if (name := waiting.pop(0)) not in steps:
            step = steps[name] = _operation(scope, name)
            waiting += [x for x in step.operands if isinstance(x, str)] if step else []
    return steps


def _operation(scope: Scope, name: str) -> Lowered | None:
    """The elementwise operation that gives the tensor, unless it is arithmetic that can wrap."""
    node, source = scope.producers.get(name), scope.source
    if node is None or not source.is_static(name):
        return None
    if source.info[name].dtype.kind in "iu" and node.op_type not in ("QuantizeLinear", "Clip"):
        return None
    return elementwise.lower(node, source, len(source.shape(name)), source.constants.get)


def _functions_of(scope: Scope, root: Value, steps: dict[str, Lowered | None]) -> dict[str, Expr]:
    """Those of the tensors that are functions of the root's codes."""
    functions: dict[str, Expr | None] = {}

    def function(name: str) -> Expr | None:
        if name not in functions:
            functions[name] = derived(name)
        return functions[name]

    def derived(name: str) -> Expr | None:
        known = scope.values.get(name)
        if known and known.stream == root.stream:
            return known.expr if known.index == root.index else None
        if (step := steps.get(name)) is None or scope.source.shape(name) != root.shape:
            return None
        operands: list[Expr | Array] = []
        for operand in step.operands:
            part = function(operand) if isinstance(operand, str) else unbroadcast(operand)
            if part is None:
                return None
            operands.append(part)
        return Apply(step.op, tuple(operands), scope.producers[name].name)

    return {name: expr for name in steps if (expr := function(name))}
