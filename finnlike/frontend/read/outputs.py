"""The config's `hardware_outputs` key: its datatypes, and the tensors that it may name."""

import json
from collections.abc import Collection, Mapping

from qonnx.core.modelwrapper import ModelWrapper

from finnlike.errors import ConfigError, suggestion
from finnlike.frontend.read.branches import names_in_subgraphs
from finnlike.graph.declared import OUTPUTS_KEY, WIDEST_INPUT, datatype_grid
from finnlike.graph.graph import Graph, Node
from finnlike.graph.host import constant_tensors


def output_datatype(given: object) -> str | None:
    """qonnx's spelling of a datatype that hardware can round to. A validator of the config."""
    if given is None:
        return None
    name = "".join(given.upper().split()) if isinstance(given, str) else ""
    grid = datatype_grid(name) if "INT" in name or "FIXED" in name else None
    if grid is None or grid.hi < 1:
        # In YAML's {...} form, the comma ends the value.
        hint = " In YAML, put it in quotes." if "<" in name and ">" not in name else ""
        raise ValueError(
            "null, or a datatype like FIXED<16,6> (16 bits, 6 of them before the point), INT16 or "
            f"UINT8, of up to {WIDEST_INPUT} bits and with 2 or more if it is signed.{hint}"
        )
    return name


def check_names(model: ModelWrapper, names: Collection[str]) -> None:
    """Refuses a name that is no result of a node, in the model as its author wrote it."""
    if not names:
        return
    nodes = [Node.from_proto(node) for node in model.graph.node]
    results = {name for node in nodes for name in node.outputs if name}
    results.update(names_in_subgraphs(nodes))
    constants = {tensor.name for tensor in model.graph.initializer}
    for name in (name for name in names if name not in results):
        if name in constants:
            raise _constant(name)
        if any(tensor.name == name for tensor in model.graph.input):
            raise ConfigError(
                f"hardware_outputs: '{name}' is an input of the model. Name a tensor after a layer."
            )
        hint = suggestion(name[:200], sorted(results))
        for node in (node for node in nodes if node.name == name and name and node.outputs):
            hint = f" That is a node, whose result is '{node.outputs[0]}'."
        outputs = ", ".join(tensor.name for tensor in model.graph.output)
        raise ConfigError(
            f"hardware_outputs: the model has no tensor '{name[:200]}'.{hint} Its outputs are "
            f"{outputs}, and Netron shows the names of the others."
        )


def check_computed(graph: Graph, names: Collection[str]) -> None:
    """Refuses the tensors that are not computed in every frame. Needs fixed shapes."""
    fixed, producers = constant_tensors(graph), graph.producers()
    for name in names:
        if name in fixed:
            raise _constant(name)
        if name not in producers:
            raise ConfigError(
                f"hardware_outputs: the tidy model does not compute '{name}'. Name a tensor that "
                "depends on an input and that an output depends on, and build from the first step."
            )


def _constant(name: str) -> ConfigError:
    return ConfigError(
        f"hardware_outputs: '{name}' is a constant. Name a tensor that depends on the input."
    )


def mark_outputs(tidy: ModelWrapper, datatypes: Mapping[str, str | None]) -> ModelWrapper:
    """The model, with its hardware to end at these tensors when it is streamlined."""
    if not datatypes and all(entry.key != OUTPUTS_KEY for entry in tidy.model.metadata_props):
        return tidy
    graph = Graph.from_model(tidy)
    check_computed(graph, datatypes)
    graph.metadata[OUTPUTS_KEY] = json.dumps(dict(datatypes))
    return graph.to_model()
