"""Concat joins the codes as they are. Each part keeps what is pending on it."""

from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.graph.graph import Node


@rule("Concat", layout=LayoutHint.KEEPS_AXES)
def concat(scope: Scope, node: Node) -> Value:
    parts = [scope.value(name) for name in node.inputs]
    return scope.builder.joined(parts, node.attrs["axis"] % len(parts[0].shape))
