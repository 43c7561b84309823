"""Shape inference and constant propagation, node by node, since each feeds the other."""

from collections.abc import Callable
from math import prod

import numpy as np
import onnx
from onnx import helper, numpy_helper

from finnlike.errors import ModelError
from finnlike.frontend.read.limits import MAX_COMPUTED, check_elements, check_result, check_weights
from finnlike.frontend.read.probes import results_on_zeros
from finnlike.graph.elementwise import quantized_dtype
from finnlike.graph.graph import DOMAIN, Graph, Info, Node
from finnlike.graph.host import is_constant, run_host_node
from finnlike.graph.runtime import in_numpy, unsupported_type
from finnlike.graph.scan import Scan, is_quantized_scan
from finnlike.runtime.quantizers import QUANTIZERS

#: Operators that stay in the graph even on constants, since they say how weights are quantized.
QUANTIZING = {*QUANTIZERS, "DequantizeLinear"}
#: Constants up to this size may be shapes or axes, so inference is given their values.
_SMALL = 64
#: A node on tensors up to this size runs in no time.
_QUICK = 1 << 18


def infer_shapes_and_constants(
    graph: Graph, replacement: Callable[[Node], list[Node]] = lambda node: []
) -> None:
    """Describes every tensor afresh, and replaces what can be computed now by constants.

    `replacement` is asked about each node once its operands are described. It may give other nodes.
    """
    stated = graph.info
    graph.info = {name: stated[name] for name in graph.inputs}
    waiting, graph.nodes, computed = graph.nodes[::-1], [], 0
    while waiting:
        node = waiting.pop()
        if others := replacement(node):
            waiting += reversed(others)
            continue
        names = [name for name in node.outputs if name]
        if node.domain in (DOMAIN, "finnlike"):
            infos = [stated.get(name) for name in names]
        else:
            infos = infer_results(node, graph)
        if len(infos) != len(names):
            raise ModelError(f"{node} has {len(names)} outputs, not {len(infos)}. Export it again.")
        for name, info in zip(names, infos, strict=True):
            if info:
                check_elements(name, info.dims or ())
                graph.info[name] = info
        if node.op_type in ("Shape", "Size") and graph.is_static(node.inputs[0]):
            shape = np.array(graph.shape(node.inputs[0]), np.int64)
            part = shape[node.attrs.get("start") : node.attrs.get("end")]
            graph.constants[names[0]] = part if node.op_type == "Shape" else np.array(shape.prod())
        elif is_constant(node, graph) and node.op_type not in (*QUANTIZING, "Loop"):
            check_result(node, infos)
            results = run_host_node(node, graph, {})
            graph.constants.update(zip(names, results, strict=True))
            if (computed := computed + sum(np.size(y) for y in results)) > MAX_COMPUTED:
                raise ModelError(
                    f"The model computes over {MAX_COMPUTED:,} constants by {node}, which is the "
                    "limit. Export it with constant folding, or make it smaller."
                )
        else:
            graph.nodes.append(node)
    for name in graph.outputs:
        if not graph.info_of(name) and name in stated:
            graph.info[name] = stated[name]
    graph.prune()
    check_weights(graph)


def infer_results(node: Node, graph: Graph) -> list[Info | None]:
    """The node's named outputs, by ONNX's inference or by running it. None where unknown."""
    given = {name: info for name in node.reads if (info := graph.info_of(name))}
    unknown: list[Info | None] = [None for name in node.outputs if name]
    if len(given) < len(set(node.reads)):
        return unknown
    if is_quantized_scan(node, graph):  # its body has been described by now
        return (
            Scan.of(node, graph).results(graph)
            if all(x.static for x in given.values())
            else unknown
        )
    has_schema = onnx.defs.has(node.op_type, graph.opsets.get(node.domain, 1), node.domain)
    if node.op_type in QUANTIZING and any(node.inputs[:1]):
        inferred: list[Info | None] = [_quantizer_result(node, graph, given)]
    else:
        inferred = _by_schema(node, graph, given) if has_schema else unknown
    for name, info in zip(filter(None, node.outputs), inferred, strict=False):
        check_elements(name, info.dims or () if info else ())
        if info and "float" in info.dtype.name and not in_numpy(info.dtype):
            raise unsupported_type(node, f"gives '{name}'", info.dtype)
    if not all(info.static for info in given.values()):
        return inferred
    if has_schema and not _worth_running(node, graph, inferred):
        return inferred
    return results_on_zeros(node, graph, is_elementwise=node.op_type in QUANTIZING)


def _worth_running(node: Node, graph: Graph, inferred: list[Info | None]) -> bool:
    """Whether to run the node on zeros, which finds faults that inference lets through."""
    if not all(info and info.static for info in inferred) or node.op_type in ("Loop", "Scan"):
        return False
    computed = [graph.info[name] for name in node.reads if name not in graph.constants]
    if not computed or any(info.dtype.kind != "f" for info in computed):  # zero may be illegal
        return node.op_type in QUANTIZING
    # ONNX's inference and onnxruntime disagree on some sizes, and the latter runs the model.
    stated_sizes = graph.operand(node, 3) if node.op_type == "Resize" else None
    is_stated = stated_sizes is not None and stated_sizes.size
    rounds_sizes = not is_stated or "keep_aspect_ratio_policy" in node.attrs
    resizes = node.op_type in ("Upsample", "Resize") and rounds_sizes
    disputed = node.attrs.get("ceil_mode") or resizes
    sizes = (prod(map(int, info.dims or ())) for info in (*computed, *inferred) if info)
    return bool(disputed) or max(sizes) <= _QUICK


def _quantizer_result(node: Node, graph: Graph, given: dict[str, Info]) -> Info:
    x = given[node.inputs[0]]
    if node.op_type == "QuantizeLinear":
        zero = given.get((*node.inputs, "", "")[2])
        return Info(x.dims, quantized_dtype(node, np.zeros((), zero.dtype) if zero else None))
    return Info(x.dims, x.dtype if x.dtype == np.float64 else np.dtype(np.float32))


def _by_schema(node: Node, graph: Graph, given: dict[str, Info]) -> list[Info | None]:
    constants = ((name, graph.constants[name]) for name in given if name in graph.constants)
    small = {name: value for name, value in constants if value.size <= _SMALL}
    try:
        types = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.op_type, graph.opsets.get(node.domain, 1), node.domain),
            node.to_proto(),
            {name: info.to_proto(name).type for name, info in given.items()}
            | {"": onnx.TypeProto()},
            {name: numpy_helper.from_array(value) for name, value in small.items()},
            opset_imports=[helper.make_opsetid(*pair) for pair in graph.opsets.items()],
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        shapes = ", ".join(str(list(info.dims or ())) for info in given.values())
        cause = str(error).strip().splitlines()[0].rpartition("Error] ")[2]
        raise ModelError(
            f"{node} is not valid for inputs of shapes {shapes}: {cause.rstrip('.')}. "
            "Check the model's input shape, or export it again."
        ) from None
    return [Info.from_proto(types[n]) if n in types else None for n in node.outputs if n]
