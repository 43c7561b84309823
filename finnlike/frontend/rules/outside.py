"""Layers from outside the package, which take a node through `Layer.match`."""

from dataclasses import replace

import numpy as np

from finnlike.dataflow.layer import LAYER_TYPES, Layer, NodeView, Refusal
from finnlike.dataflow.order import numbered
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.registry import Rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value, channels_last, inverse
from finnlike.graph.graph import Node
from finnlike.graph.types import Tensor


def outside_rules(node: Node) -> list[Rule]:
    """The rule that offers the node to the layers which name its operator, if any do."""
    return [Rule(_matched, LayoutHint.UNKNOWN, worth_transfer=True)] if _claimants(node) else []


def _claimants(node: Node) -> list[type[Layer]]:
    return [kind for kind in LAYER_TYPES.values() if node.op_type in kind.op_types]


def _matched(scope: Scope, node: Node) -> Value:
    known = scope.source.constants
    inputs = [_integers(scope, name) for name in node.inputs if name and name not in known]
    constants = {i: known[name] for i, name in enumerate(node.inputs) if name in known}
    view = NodeView(node, tuple(x.tensor for x in inputs), constants)
    answers = [kind.match(view) for kind in _claimants(node)]
    layer = next((answer for answer in answers if isinstance(answer, Layer)), None)
    if layer is None:
        raise Refusal("; ".join(map(str, answers)))
    shape = scope.source.shape(node.outputs[0])
    takes, given = ([(t.size, t.dtype) for t in ts] for ts in (layer.inputs, view.inputs))
    if takes != given or [t.size for t in layer.outputs] != [np.prod(shape)]:
        kind = type(layer).__name__
        raise Refusal(f"{kind} must take the node's inputs, and give its one output")
    axes, dtype = channels_last(len(shape)), layer.outputs[0].dtype
    index = numbered([shape[axis] for axis in axes]).transpose(inverse(axes))
    return scope.builder.emit(layer, inputs, dtype.lo, dtype.hi, index)


def _integers(scope: Scope, name: str) -> Value:
    """The tensor as `NodeView` promises it: plain integers, channels last, with no batch axis."""
    x, line = to_affine(scope.builder, scope.value(name))
    if not line.has_whole_terms:
        raise Refusal(f"its input '{name}' is scaled, and an added layer takes plain integers")
    x = scope.builder.rescaled(x, line.scale, line.offset)
    x = scope.builder.in_order(x, channels_last(len(x.shape)))
    batch, *frame = x.tensor.shape
    return replace(x, tensor=Tensor(tuple(frame), x.tensor.dtype)) if batch == 1 and frame else x
