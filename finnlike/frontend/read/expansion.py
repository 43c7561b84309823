"""Writes down the plain nodes that replace a composite one."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from finnlike.errors import ModelError
from finnlike.graph.graph import Graph, Node


class Expansion:
    """Gathers the nodes that replace one. A call adds a node, and gives the name of its result.

    Operands are tensor names or numbers. The `named` node takes over the name of the original.
    """

    def __init__(self, node: Node, graph: Graph) -> None:
        self.node, self.graph = node, graph
        self.nodes: list[Node] = []

    def __call__(self, op_type: str, *operands: Any, named: bool = False, **attrs: Any) -> str:
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        name = self.node.name if named else f"{self.node.name}_{op_type}"
        result = self.graph.fresh(self.node.outputs[0])
        self.nodes.append(Node(op_type, inputs, [result], attrs, name))
        return result

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        stem = f"{self.node.outputs[0]}_operand"
        return self.graph.add_constant(stem, np.asarray(values, dtype))

    def operands(self, least: int, greatest: int) -> list[str]:
        """The node's inputs, with "" for those left out."""
        given = self.node.inputs
        if not least <= len(given) <= greatest:
            raise ModelError(f"{self.node} has {len(given)} inputs. Export the model again.")
        return [*given, *[""] * (greatest - len(given))]

    def are_constant(self, *names: str) -> bool:
        return all(name in self.graph.constants for name in names if name)


#: Adds the nodes that replace an operator, its result last. If it adds none, the node stays.
Lowering: TypeAlias = Callable[[Node, Expansion], None]


def expanded(node: Node, graph: Graph, lowering: Lowering) -> list[Node]:
    """The nodes that do what `node` does. There are none if it has no plain form."""
    make = Expansion(node, graph)
    lowering(node, make)
    if make.nodes:
        make.nodes[-1].outputs = node.outputs[:1]
    return make.nodes
