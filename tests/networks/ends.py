"""Ends the hardware of a random network at a random tensor, as `hardware_outputs` does."""

from copy import deepcopy

import numpy as np
from onnx import helper, numpy_helper

from finnlike.errors import ConfigError
from finnlike.graph.graph import QONNX_DOMAIN
from tests.networks.trial import Trial, Verdict


def verdict_with_an_end(source, frames, seed, in_rtl=None):
    """The outside reference runs the source with a Quant of the datatype on that tensor."""
    rng, graph = np.random.default_rng([seed, 2]), source.graph
    floats = {
        t.name for t in (*graph.value_info, *graph.output) if t.type.tensor_type.elem_type == 1
    }
    computed = {tensor.name for tensor in graph.input}
    for node in graph.node:
        computed.update(node.output if computed.intersection(node.input) else ())
    names = [y for node in graph.node for y in node.output if y in floats & computed]
    name = names[rng.integers(len(names) // 3, len(names))]
    bits, whole_bits = int(rng.choice([4, 8, 12, 16, 16, 24])), int(rng.integers(2, 9))
    datatype = f"FIXED<{bits},{whole_bits}>" if rng.random() < 0.7 else None
    try:
        trial = Trial(source, hardware_outputs={name: datatype})
    except ConfigError as refusal:
        return Verdict("refused", str(refusal))
    if datatype:
        trial.source = _with_quantizer(source, name, 2.0 ** (whole_bits - bits), bits)
    verdict = trial.judge(frames)
    if in_rtl:
        in_rtl(trial, frames, seed)
    return verdict._replace(reason="")


def _with_quantizer(source, name, step, bits):
    model = deepcopy(source)
    graph = model.graph
    at, writer = next((at, node) for at, node in enumerate(graph.node) if name in node.output)
    writer.output[list(writer.output).index(name)] = "unrounded"
    numbers = {"step": step, "zero": 0, "bits": bits}
    graph.initializer.extend(numpy_helper.from_array(np.float32(x), n) for n, x in numbers.items())
    attrs = {"signed": 1, "narrow": 0, "rounding_mode": "ROUND", "domain": QONNX_DOMAIN}
    graph.node.insert(at + 1, helper.make_node("Quant", ["unrounded", *numbers], [name], **attrs))
    return model
