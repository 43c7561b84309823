"""The config's `state` key: the inputs and outputs that it may name."""

import json
from collections import Counter
from collections.abc import Mapping
from copy import deepcopy

from qonnx.core.modelwrapper import ModelWrapper

from finnlike.dataflow.instance import is_layer
from finnlike.errors import ConfigError, suggestion
from finnlike.graph.declared import STATE_KEY
from finnlike.graph.graph import Graph


def mark_state(model: ModelWrapper, state: Mapping[str, str]) -> ModelWrapper:
    """The model, with a note that each of these inputs is that output of the frame before."""
    others = [entry for entry in model.model.metadata_props if entry.key != STATE_KEY]
    if not state and len(others) == len(model.model.metadata_props):
        return model
    graph = Graph.from_model(model)
    if any(map(is_layer, graph.nodes)):  # it is streamlined, and has these tensors no more
        return model
    _check_names(graph, state)
    marked = deepcopy(model)
    del marked.model.metadata_props[:]
    marked.model.metadata_props.extend(others)
    if state:
        marked.model.metadata_props.add(key=STATE_KEY, value=json.dumps(dict(state)))
    return marked


def _check_names(graph: Graph, state: Mapping[str, str]) -> None:
    for current, following in state.items():
        if current in graph.outputs and following in graph.inputs:
            raise ConfigError(
                f"state: '{current}' is an output and '{following}' an input. Write the input "
                f"first: {json.dumps({following: current})}."
            )
        _require(current, "input", graph.inputs)
        _require(following, "output", graph.outputs)
    for name, count in Counter(state.values()).items():
        if count > 1:
            raise ConfigError(
                f"state: the output '{name}' is given for {count} inputs. Give each its own."
            )
    if state.keys() >= set(graph.inputs):
        raise ConfigError("state names every input, and a frame needs one. Leave one out.")
    if set(state.values()) >= set(graph.outputs):
        raise ConfigError(
            "state names every output, so the design would give nothing. To read a state too, "
            "export the model with a copy of it as a further output."
        )


def _require(name: str, kind: str, names: list[str]) -> None:
    if name not in names:
        raise ConfigError(
            f"state: the model has no {kind} '{name[:200]}'.{suggestion(name[:200], names)} "
            f"Its {kind}s are {', '.join(names)}."
        )


def check_shapes(tidy: Graph, state: Mapping[str, str]) -> None:
    """Refuses an output that cannot be the input of the next frame."""
    for current, following in state.items():
        if not (tidy.is_static(current) and tidy.is_static(following)):
            raise ConfigError(
                f"state: '{current}' and '{following}' need fixed shapes. Give the first its shape "
                "in the config's `inputs`."
            )
        shapes = [list(tidy.shape(name)) for name in (current, following)]
        if shapes[0] != shapes[1]:
            raise ConfigError(
                f"state: the input '{current}' has shape {shapes[0]}, and the output '{following}' "
                f"has {shapes[1]}. Pair each input with the output of its own shape."
            )
