"""Executes the nodes that are not hardware layers, one frame at a time."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from finnlike.errors import ModelError
from finnlike.graph import boundary, elementwise
from finnlike.graph.graph import DOMAIN, QONNX_DOMAIN, Graph, Node
from finnlike.graph.runtime import in_numpy, run_in_qonnx, run_node
from finnlike.graph.scan import Scan, is_quantized_scan
from finnlike.graph.types import Array
from finnlike.runtime.quantizers import QUANTIZERS


def run_host_node(node: Node, graph: Graph, tensors: Mapping[str, Array]) -> list[Array]:
    """The node's named outputs, from `tensors` and the graph's constants."""
    given = {n: tensors[n] if n in tensors else graph.constants[n] for n in node.reads}
    if node.domain == DOMAIN:
        return [boundary.run(node, [given[name] for name in node.inputs])]
    if is_quantized_scan(node, graph):
        return Scan.of(node, graph).run(given, run_host_node)
    if node.op_type in QUANTIZERS or node.op_type == "DequantizeLinear":
        try:
            if lowered := elementwise.lower(node, graph, given[node.inputs[0]].ndim, given.get):
                op, operands = lowered
                with np.errstate(invalid="ignore"):
                    return [op(*map(np.asarray, operands)).astype(_result_type(node, given))]
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise ModelError(
                f"{node} has parameters that do not suit it or its input ({str(error).strip()}). "
                "Export the model again."
            ) from None
    if node.op_type == "Clip" and given[node.inputs[0]].dtype.kind != "f":
        # onnxruntime clips only some integer types.
        lo, hi = (given.get(name) for name in (*node.inputs, "", "")[1:3])
        return [np.asarray(np.clip(given[node.inputs[0]], lo, hi))]
    if node.domain == QONNX_DOMAIN:
        return run_in_qonnx(node, given)
    integer_codes = node.op_type == "DequantizeLinear" and "int" in given[node.inputs[0]].dtype.name
    if integer_codes or node.op_type == "Cast":
        given = {name: _widened(values) for name, values in given.items()}
    return run_node(node, graph.opsets, given)


def _widened(values: Array) -> Array:
    """The same numbers, in a type that onnxruntime takes from numpy."""
    if in_numpy(values.dtype):
        return values
    return values.astype(np.int8 if "int" in values.dtype.name else np.float32)


def evaluate_constants(graph: Graph) -> Graph:
    """A graph in which the results of nodes that read only constants are constants too."""
    result = replace(graph, nodes=[], constants=dict(graph.constants))
    for node in graph.nodes:
        if is_constant(node, result):
            results = run_host_node(node, result, {})
            result.constants.update(zip(filter(None, node.outputs), results, strict=True))
        else:
            result.nodes.append(node)
    return result


def constant_tensors(graph: Graph) -> set[str]:
    """The constants, and all that is computed from them alone, as quantized weights are."""
    fixed = set(graph.constants)
    for node in graph.nodes:
        if fixed.issuperset(node.reads):
            fixed.update(node.outputs)
    return fixed


def is_constant(node: Node, graph: Graph) -> bool:
    """Whether the node gives the same results in every frame."""
    random = node.op_type.startswith(("Random", "Bernoulli", "Multinomial"))
    return not random and all(name in graph.constants for name in node.reads)


def _result_type(node: Node, given: Mapping[str, Array]) -> np.dtype[np.generic]:
    if node.op_type == "QuantizeLinear":
        return elementwise.quantized_dtype(node, given.get((*node.inputs, "")[2]))
    double = given[node.inputs[0]].dtype == np.float64
    return np.dtype(np.float64 if double else np.float32)
