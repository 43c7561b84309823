"""Weights that change at run time: graph inputs, and constants that are marked as writable.

Nothing may be derived from their values, so their type sets every range that follows.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from qonnx.core.modelwrapper import ModelWrapper

from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import Order, numbered
from finnlike.frontend.numerics.linear import Line
from finnlike.frontend.read.shapes import QUANTIZING
from finnlike.frontend.streamline.expr import Scaled
from finnlike.frontend.streamline.normal_forms import to_affine, to_zero_offset
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.frontend.streamline.weights import Weights, constant_weights
from finnlike.graph import elementwise
from finnlike.graph.declared import datatype_grid
from finnlike.graph.graph import Graph, Node, reachable
from finnlike.graph.types import Array, IntType
from finnlike.runtime.quantizers import QUANTIZERS, Grid

#: The key of the model's metadata that lists the nodes with writable weights.
_METADATA_KEY = "finnlike.writable_weights"


class Writable(NamedTuple):
    """What a matrix rule must know of weights that change at run time."""

    #: The type of any weight that may be written, in qonnx's spelling.
    datatype: str
    #: For weights from a graph input: the host tensor, its grid, and each weight's place in it.
    tensor: str = ""
    grid: Grid | None = None
    elements: Array | None = None
    #: Whether the operands are -1 and +1 as well, so that the layer can count agreements.
    xnor: bool = False

    def with_zeros(self) -> Writable:
        """The same weights with zeros inserted between them, which the datatype must then hold."""
        if self.tensor:
            raise Refusal(
                f"its weight '{self.tensor}' is an input, which needs a kernel that is a whole "
                "number of strides and has no dilation"
            )
        return self._replace(datatype="INT2") if self.datatype == "BIPOLAR" else self


def mark_writable(tidy: ModelWrapper, nodes: Iterable[str]) -> ModelWrapper:
    """The model, with the weights of these nodes to become writable when it is streamlined."""
    graph = Graph.from_model(tidy)
    graph.metadata[_METADATA_KEY] = json.dumps(sorted(nodes))
    return graph.to_model()


def marked_writable(source: Graph, node: Node) -> bool:
    return node.name in json.loads(source.metadata.get(_METADATA_KEY, "[]"))


def has_fixed_weights(scope: Scope, node: Node) -> bool:
    """Whether a node's second operand is a constant that stays as it is at run time."""
    return node.inputs[1] in scope.source.constants and not marked_writable(scope.source, node)


def is_given(scope: Scope, name: str) -> bool:
    """Whether the host computes a tensor from graph inputs other than the first, the data."""

    def operands(tensor: str) -> list[str]:
        reads = scope.producers[tensor].reads if tensor in scope.producers else []
        return [read for read in reads if read not in scope.source.constants]

    cone = set(reachable([name], operands))
    is_computed = name not in scope.source.constants
    return is_computed and cone <= scope.host.tensors and scope.source.inputs[0] not in cone


def weights_of(
    scope: Scope, name: str, arrange: Callable[[Array], Array]
) -> tuple[Weights, Writable | None]:
    """A tensor as integer weights, with their Writable if they change at run time.

    `arrange` takes an array in the tensor's shape to [group, tap, input, output].
    """
    source = scope.source
    if name not in source.constants:
        return _input_weights(scope, name, arrange)
    is_marked = marked_writable(source, scope.builder.node)
    weights = constant_weights(scope, name, arrange, is_marked)
    if not is_marked:
        return weights, None
    stated = _stated_grid(scope, name)
    if (stated is None or stated.bipolar) and np.all(np.abs(weights.codes) == 1):
        return weights, Writable("BIPOLAR")
    ends = [weights.codes.min(), weights.codes.max()]
    if stated:
        _, lo, hi = _multiples(stated)
        ends += [lo, hi]
    return weights, Writable(str(IntType.holding(min(ends), max(ends))))


def _stated_grid(scope: Scope, name: str) -> Grid | None:
    """The grid of the last quantizer that a constant went through, or else of its annotation."""
    source, annotated = scope.source, None
    while name:
        annotated = annotated or datatype_grid(source.datatypes.get(name, ""))
        node = scope.producers.get(name)
        if node is None or not node.inputs:
            break
        name, rank = node.inputs[0], source.constants[name].ndim
        if node.op_type in QUANTIZERS:
            lowered = elementwise.lower(node, source, rank, source.constants.get)
            return lowered.op.grid(*lowered.parameters) if lowered else None
        if node.op_type in QUANTIZING and source.constants[name].dtype.kind in "iu":
            limits = np.iinfo(source.constants[name].dtype)
            _, _, zero_point, *_ = (*node.inputs, "")  # which is optional
            zero = source.constants.get(zero_point, 0)
            return Grid.of(1, zero, limits.min, limits.max)
    return annotated


def _is_centred(line: Grid | Line | Scaled) -> bool:
    """Whether codes 0 and 1 stand for two values of opposite sign and equal size."""
    return bool(np.all(line.offset == -line.scale / 2))


def _multiples(grid: Grid) -> tuple[Array, int, int]:
    """The grid as whole multiples of a step: the step, and the least and greatest multiple."""
    if grid.bipolar and _is_centred(grid):
        return grid.scale / 2, -1, 1
    shift = grid.offset / grid.scale
    if np.any(np.abs(shift - np.rint(shift)) > 1e-6):
        raise Refusal("its run-time weights have a zero point that is not a whole number")
    return grid.scale, round(np.min(grid.lo + shift)), round(np.max(grid.hi + shift))


def _input_weights(
    scope: Scope, name: str, arrange: Callable[[Array], Array]
) -> tuple[Weights, Writable]:
    """Weights that an input of the model supplies. Their codes are placeholders until then."""
    if name not in scope.host.tensors or not scope.source.is_static(name):
        raise Refusal(f"its weight '{name}' is computed at run time, and is no input of the model")
    grid, value = scope.host.grids.get(name), scope.values.get(name)
    if grid is None and value is not None and isinstance(value.expr, Scaled):
        line = value.expr
        signs = (value.lo, value.hi) == (0, 1) and _is_centred(line)
        grid = Grid(line.scale, line.offset, np.asarray(value.lo), np.asarray(value.hi), signs)
    if grid is None:
        raise Refusal(
            f"its weight '{name}' is an input with no quantizer; add one, or give the input a "
            "datatype under the config's `inputs` key"
        )
    step, lo, hi = _multiples(grid)
    shape = scope.source.shape(name)
    elements, steps = arrange(np.asarray(numbered(shape))), arrange(np.broadcast_to(step, shape))
    if np.any(steps != steps[:, :1, :1]):
        raise Refusal("the scale of its run-time weights varies within an output channel")
    signs = grid.bipolar and (lo, hi) == (-1, 1)
    groups, _, inputs, _ = elements.shape
    weights = Weights(
        np.full(elements.shape, int(signs), np.int8), np.ones((groups, inputs)), steps[:, 0, 0]
    )
    datatype = "BIPOLAR" if signs else str(IntType.holding(lo, hi))
    return weights, Writable(datatype, name, Grid.of(step, 0, lo, hi), elements)


def prepared(
    scope: Scope, x: Value, weights: Weights, writable: Writable | None, padded: bool
) -> tuple[Value, Writable | None]:
    """The operand `x` in a form that suits any weights, and `writable` to go with it.

    An offset of x would become a bias that depends on the weights' sum, so it is taken out. Where
    both sides are -1 and +1, the layer counts agreements instead, which needs no such bias.
    """
    if writable is None:
        return x, None
    x, line = to_affine(scope.builder, x)
    x_is_bipolar = x.tensor.dtype == IntType(1) and _is_centred(line)
    has_one_scale = line.scale.size == 1 and np.ptp(weights.input_scale) == 0
    if writable.datatype == "BIPOLAR" and x_is_bipolar and has_one_scale and not padded:
        return x, writable._replace(xnor=True)
    return to_zero_offset(scope.builder, x)[0], writable


def feeds(
    scope: Scope, writable: Writable | None, order: Callable[[Array], Array]
) -> dict[str, str]:
    """Instance.feeds for a matrix layer. For weights from an input, this adds their host node.

    `order` takes an array [group, tap, input, output] to the shape of the layer's weights.
    """
    if writable is None or writable.grid is None or writable.elements is None:
        return {}
    elements = Order.of(order(writable.elements))
    return {"weights": scope.host.quantize_in(writable.tensor, writable.grid, elements).stream}
