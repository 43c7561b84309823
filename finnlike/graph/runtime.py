"""Runs single nodes in qonnx, and in onnxruntime with no graph optimisation and no telemetry."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from onnx import helper
from qonnx.custom_op.registry import getCustomOp

from finnlike import memory
from finnlike.errors import ModelError
from finnlike.graph.graph import QONNX_DOMAIN, Info, Node
from finnlike.graph.integer_products import with_unsigned_products
from finnlike.graph.types import Array

#: How the message ends about a node that cannot be run.
CHECK_THE_NODE = "Check the node, or cut it from the model."


def run_node(node: Node, opsets: Mapping[str, int], operands: Mapping[str, Array]) -> list[Array]:
    """The node's named outputs, in order."""
    for name, value in operands.items():
        if not in_numpy(value.dtype):
            raise unsupported_type(node, f"reads '{name}'", value.dtype)
    inputs = [Info(None, value.dtype).to_proto(name) for name, value in operands.items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.outputs if name]
    graph = helper.make_graph([replace(node, name="", reason="").to_proto()], "g", inputs, outputs)
    imports = [helper.make_opsetid(d, opsets.get(d, 1)) for d in sorted({"", node.domain})]
    model = helper.make_model(graph, opset_imports=imports, ir_version=10)
    feed = {name: np.asarray(value, order="C") for name, value in operands.items()}
    try:
        results: Sequence[Array] = _session(model.SerializeToString()).run(None, feed)
    except Exception as error:  # onnxruntime's errors share no narrower base
        memory.reraise_exhaustion(error, f"Running {node}")
        cause = str(error).rsplit(" : ", 1)[-1].strip()
        raise ModelError(f"onnxruntime cannot run {node}: {cause} {CHECK_THE_NODE}") from None
    return list(results)


def run_in_qonnx(node: Node, tensors: Mapping[str, Array], opset: int | None = None) -> list[Array]:
    """The outputs of one of qonnx's own operators."""
    context, graph = dict(tensors), onnx.GraphProto()
    note = graph.quantization_annotation.add(tensor_name=next(iter(node.inputs), ""))
    note.quant_parameter_tensor_names.add(key="finn_datatype", value="FLOAT32")  # Im2Col asks
    try:
        with np.errstate(all="ignore"):
            getCustomOp(node.to_proto(), opset).execute_node(context, graph)
    except Exception as error:  # qonnx raises plain Exception and AssertionError
        memory.reraise_exhaustion(error, f"Running {node}")
        raise ModelError(f"qonnx cannot run {node}: {error}. {CHECK_THE_NODE}") from None
    return [np.asarray(context[name], np.float32) for name in node.outputs]


@lru_cache
def qonnx_attributes(op_type: str) -> Mapping[str, tuple[Any, ...]]:
    """qonnx's declaration of an operator's attributes. Empty if it has no such operator."""
    try:
        operator = getCustomOp(helper.make_node(op_type, [], [], domain=QONNX_DOMAIN))
    except Exception:  # qonnx raises plain Exception
        return {}
    return dict(operator.get_nodeattr_types())


def in_numpy(dtype: np.dtype[Any]) -> bool:
    """Whether numpy itself has the type. onnxruntime takes and gives no others, such as int4."""
    return dtype.type.__module__ == "numpy"


def unsupported_type(node: Node, action: str, dtype: np.dtype[Any]) -> ModelError:
    return ModelError(
        f"{node} {action} as {dtype.name}, a type that finnlike cannot compute in there. "
        "Export the model in float32, with quantizers that give int8 or int16."
    )


def open_session(model: bytes) -> Any:
    """A session that runs a serialized model node for node, with exact integer products."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that loaded it before finnlike
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    model = with_unsigned_products(onnx.load_from_string(model)).SerializeToString()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


_session = lru_cache(maxsize=1024)(open_session)


def newest_opset() -> int:
    """The newest standard opset that the installed onnxruntime loads."""
    probe = Node("Identity", ["x"], ["y"])
    for version in range(onnx.defs.onnx_opset_version(), 13, -1):
        try:
            run_node(probe, {"": version}, {"x": np.zeros(1, np.float32)})
        except ModelError:
            continue
        return version
    return 13
