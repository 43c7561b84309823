"""The rounding that the config's `hardware_outputs` asks for, as nodes of the reference."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto, helper

from finnlike.graph.declared import datatype_grid
from finnlike.graph.graph import QONNX_DOMAIN, Graph, Info, Node
from finnlike.graph.types import IntType


def add_roundings(
    graph: Graph, datatypes: Mapping[str, str | None], described: Mapping[str, Info]
) -> None:
    """Puts one of qonnx's quantizers on each float tensor that has a datatype, under its name."""
    if not any(datatypes.values()):
        return
    graph.reserve(described)
    nodes, graph.nodes = graph.nodes, []
    for node in nodes:
        graph.nodes.append(node)
        for position, name in enumerate(node.outputs):
            if (datatype := datatypes.get(name)) and described[name].dtype.kind == "f":
                node.outputs[position] = graph.fresh(f"{name}/unrounded")
                ends = node.outputs[position], name
                graph.nodes += _rounding(graph, *ends, datatype, described[name])


def _rounding(graph: Graph, x: str, y: str, datatype: str, info: Info) -> list[Node]:
    grid = datatype_grid(datatype)
    assert grid
    codes, title = IntType.holding(int(grid.lo), int(grid.hi)), f"{y} as {datatype}"
    parameters = [
        graph.add_constant(x, np.array(p, np.float32)) for p in (grid.scale, 0, codes.bits)
    ]
    single, rounded = graph.fresh(x), graph.fresh(x)
    attrs = {"signed": int(codes.signed), "narrow": 0, "rounding_mode": "ROUND"}
    return [
        Node("Cast", [x], [single], {"to": TensorProto.FLOAT}, title),
        Node("Quant", [single, *parameters], [rounded], attrs, title, QONNX_DOMAIN),
        Node("Cast", [rounded], [y], {"to": helper.np_dtype_to_tensor_dtype(info.dtype)}, title),
    ]
