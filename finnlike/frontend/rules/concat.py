"""Concat joins the codes as they are. Each part keeps what is pending on it."""

from itertools import groupby

import numpy as np

from finnlike.frontend.rules.concat_constants import with_constant
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.graph.graph import Node


@rule("Concat", layout=LayoutHint.KEEPS_AXES)
def concat(scope: Scope, node: Node) -> Value:
    """Constants join the stream before them, or if there is none, the one after."""
    known, builder = scope.source.constants, scope.builder
    axis = node.attrs["axis"] % len(scope.source.shape(node.outputs[0]))
    parts, leading = list[Value](), None
    operands = (name for name in node.inputs if name not in known or known[name].size)
    for are_constant, names in groupby(operands, key=known.__contains__):
        if not are_constant:
            parts += map(scope.value, names)
            continue
        constant = np.concatenate([known[name] for name in names], axis)
        if parts:
            parts[-1] = with_constant(builder, parts[-1], constant, axis, leading=False)
        else:
            leading = constant
    if leading is not None:
        parts[0] = with_constant(builder, parts[0], leading, axis, leading=True)
    return builder.joined(parts, axis)
