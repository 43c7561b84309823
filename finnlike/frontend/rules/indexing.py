"""Operators that give or take indices."""

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.dataflow.order import numbered
from finnlike.frontend.numerics.linear import Line
from finnlike.frontend.numerics.table import LONGEST_TABLE
from finnlike.frontend.rules.views import constant_gather
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.expr import constants, evaluate
from finnlike.frontend.streamline.normal_forms import to_affine, to_common_scale
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value, inverse
from finnlike.frontend.streamline.weights import constant_weights
from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.layers.lookup import Lookup
from finnlike.layers.thresholds import Thresholds
from finnlike.layers.topk import TopK
from finnlike.runtime.quantizers import Grid

#: The sorting network grows with the square of k.
_LARGEST_K = 32


@rule("TopK", "ArgMax", "ArgMin")
def best_indices(scope: Scope, node: Node) -> dict[str, Value]:
    """The layer finds the greatest codes, so the best score is first made the greatest code."""
    builder, x = scope.builder, scope.value(node.inputs[0])
    name, is_top = node.outputs[-1], node.op_type == "TopK"
    if is_top and scope.is_used(node.outputs[0]):
        raise Refusal("its values are used, and hardware gives only the indices")
    k = int(np.ravel(node.attrs.get("k") or scope.required(node, 1, "k"))[0]) if is_top else 1
    if k > _LARGEST_K or node.attrs.get("select_last_index"):
        raise Refusal(f"hardware gives up to {_LARGEST_K} indices, and of equal values the first")
    axis = node.attrs.get("axis", -1 if is_top else 0) % len(x.shape)
    x, line = to_affine(builder, _ranked_alike(x))
    if node.op_type == "ArgMin" or not node.attrs.get("largest", 1):
        line = line.times(-1)
    x = x.scaled(*line.terms)
    if x.varies_along([axis]):
        x = to_common_scale(builder, x)
    else:
        x = builder.rescaled(x, np.sign(line.scale), 0)
    axes = [*(other for other in x.stream_axes if other != axis), axis]
    x = builder.in_order(x, axes)
    layer = TopK(x.tensor.shape, x.tensor.dtype, k)
    index = numbered(layer.outputs[0].shape).transpose(inverse(axes))
    y = builder.emit(layer, [x], 0, x.shape[axis] - 1, index)
    return {name: y.reshaped(scope.source.shape(name))}


def _ranked_alike(x: Value) -> Value:
    """The bare codes, if one function of them is pending and it keeps them all in strict order."""
    uniform = all(constant.size == 1 for constant in constants(x.expr))
    if x.line or not uniform or x.hi - x.lo >= LONGEST_TABLE:
        return x
    values = evaluate(x.expr, np.arange(x.lo, x.hi + 1), x.replay_dtype).ravel()
    if np.all(values[1:] > values[:-1]):
        return x.scaled(1, 0)
    return x.scaled(-1, 0) if np.all(values[1:] < values[:-1]) else x


@rule("Gather")
def gather(scope: Scope, node: Node) -> Value:
    """A Gather by constant indices is a view, and one from a constant table is a layer."""
    source, builder, (table_name, name) = scope.source, scope.builder, node.inputs
    if table_name not in source.constants:
        return constant_gather(scope, node)
    table = source.constants[table_name]
    if node.attrs.get("axis", 0) % table.ndim:
        raise Refusal("it looks up along a later axis, and hardware tables are indexed by row")
    weights = constant_weights(scope, table_name, lambda x: x.reshape(1, 1, len(table), -1))
    if np.any(weights.input_scale != 1):
        raise Refusal("each row of its table has a scale of its own; quantize it as a whole")
    if name in scope.host.tensors and name not in scope.values:
        scope.host.grids[name] = Grid.of(1, 0, 0, len(table) - 1)
    x, line = to_affine(builder, scope.value(name))
    width = weights.codes.shape[-1]
    if width == line.scale.size == line.offset.size == 1 and x.hi - x.lo < LONGEST_TABLE:
        y = _elementwise(builder, x, line, weights.codes.ravel())
    else:
        y = _rows(builder, x, line, weights.codes[0, 0])
    return y.scaled(weights.output_scale[0], 0).reshaped(source.shape(node.outputs[0]))


def _elementwise(builder: LayerBuilder, x: Value, indices: Line, table: Array) -> Value:
    """A table of single numbers is a function like any other, so it takes any number of lanes."""
    x, codes = builder.channels(x, []).value, np.arange(x.lo, x.hi + 1)
    rows = np.rint(indices.scale.item() * codes + indices.offset.item()).astype(np.int64)
    results = table[np.clip(rows, -len(table), len(table) - 1)].astype(np.int64)
    steps = np.flatnonzero(np.diff(results)) + 1
    thresholds = codes[steps] if len(steps) else np.array([x.hi + 1])
    levels = results[np.append(0, steps if len(steps) else 0)]
    layer = Thresholds(x.tensor.shape, x.tensor.dtype, x.hi, thresholds[None], levels[None])
    return builder.emit(layer, [x], levels.min(), levels.max(), x.index)


def _rows(builder: LayerBuilder, x: Value, indices: Line, table: Array) -> Value:
    """The rows come in the order in which their indices do."""
    least, _ = indices.ends(x.lo, x.hi)
    if least.min() < 0:
        raise Refusal("its indices may be negative; give them an unsigned datatype")
    x = builder.rescaled(x, indices.scale, indices.offset, 0, len(table) - 1)
    x, rows = builder.channels(x, []).value, table[: x.hi + 1]
    layer = Lookup(x.tensor.shape, x.tensor.dtype, rows)
    index = numbered((x.tensor.size, rows.shape[1])).take(x.index, axis=0)
    return builder.emit(layer, [x], rows.min(), rows.max(), index)
