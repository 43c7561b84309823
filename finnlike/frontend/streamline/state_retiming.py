"""Quantizes a state where it is written, if the model does so only where it is read.

Many exporters pass a state on as floats, and quantize it in the next step. Nothing else sees those
floats, so the codes can be stored in their place. Tensors whose values change get new names.
"""

from collections.abc import Mapping
from dataclasses import replace

from finnlike.frontend.streamline.entry_quantizers import EntryQuantizer
from finnlike.frontend.streamline.state_grids import StateGrids, moved_operands
from finnlike.graph.graph import Graph, Node
from finnlike.runtime.quantizers import Grid


def quantized_when_written(
    step: Graph, nexts: Mapping[str, str], given: Mapping[str, Grid] = {}
) -> tuple[Graph, dict[str, str]]:
    """The step and its states, in their order. `step.outputs` are those besides the states.

    `given` has the grids of inputs that are quantized elsewhere.
    """
    grids, holders = StateGrids(step, nexts, given), _holders(step, nexts)
    leaves = {leaf for name in nexts.values() for leaf, *_ in grids.origins.of(name)}
    quantizers = {}
    for leaf in sorted(leaf for leaf in leaves - nexts.keys() if not grids.is_quantized(leaf)):
        holding = [x for x in holders if any(leaf == source for source, *_ in grids.origins.of(x))]
        is_direct = len(holding) == 1 and nexts.get(holding[0]) == leaf
        if (found := _only_reader(step, holding)) and (is_direct or found.is_uniform(step)):
            quantizers[leaf] = found
    if not quantizers:
        return step, dict(nexts)
    changed = [s for s in nexts if any(leaf in quantizers for leaf, *_ in grids.origins.of(s))]
    return _rewritten(step, nexts, quantizers, changed)


def _holders(step: Graph, states: Mapping[str, str] | list[str]) -> list[str]:
    """The states, and the tensors that their elements are moved to."""
    holders = dict.fromkeys(states)
    for node in step.nodes:
        if not holders.keys().isdisjoint(moved_operands(node, step)):
            holders |= dict.fromkeys(node.outputs)
    return list(holders)


def _only_reader(step: Graph, tensors: list[str]) -> EntryQuantizer | None:
    """The one quantizer that all these tensors go into, if nothing else computes with them."""
    readers, sole_readers = step.consumers(), step.sole_readers()
    computing = (node for x in tensors for node in readers[x] if not moved_operands(node, step))
    found = [EntryQuantizer.at(node, step, sole_readers) for node in computing]
    keys = {quantizer and quantizer.is_idempotent and quantizer.key(step) for quantizer in found}
    is_one = len(keys) == 1 and all(keys) and set(tensors).isdisjoint(step.outputs)
    return found[0] if is_one else None


def _rewritten(
    step: Graph,
    nexts: Mapping[str, str],
    quantizers: Mapping[str, EntryQuantizer],
    changed: list[str],
) -> tuple[Graph, dict[str, str]]:
    """Copies each move that lies between a quantized leaf or a changed state, and its readers."""
    step.reserve(())
    graph, producers = replace(step, nodes=[], info=dict(step.info)), step.producers()
    copies: dict[str, str] = {}

    def renamed(name: str) -> str:
        copies[name] = graph.fresh(f"{name}_kept")
        graph.info[copies[name]] = graph.info[name]
        return copies[name]

    def copy_of(name: str) -> str:
        if name not in copies and name in quantizers:
            graph.nodes += quantizers[name].applied(name, graph)
            copies[name] = graph.nodes[-1].outputs[0]
        elif name not in copies and (operands := moved_operands(producers.get(name), step)):
            node, moved = producers[name], list(map(copy_of, operands))
            if moved != operands:
                inputs, outputs = moved + node.inputs[len(moved) :], [*map(renamed, node.outputs)]
                graph.nodes.append(replace(node, inputs=inputs, outputs=outputs))
        return copies.get(name, name)

    graph.inputs = [renamed(name) if name in changed else name for name in step.inputs]
    holders = set(_holders(step, changed))

    def redirected(node: Node) -> Node:
        return replace(node, inputs=[copy_of(x) if x in holders else x for x in node.inputs])

    for node in step.nodes:
        if holders.isdisjoint(node.outputs):
            kept = redirected(node)
            graph.nodes.append(kept)
    states = {copy_of(current): copy_of(following) for current, following in nexts.items()}
    # An output may hold a changed state's other elements, which stay as they were.
    graph.nodes += [
        Node("Identity", [copy_of(name)], [name]) for name in step.outputs if name in holders
    ]
    graph.outputs = [*step.outputs, *states.values()]
    graph.sort()
    graph.prune()
    graph.name_nodes()
    return replace(graph, outputs=step.outputs), states
