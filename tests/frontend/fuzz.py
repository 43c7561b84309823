"""Mutates model files. Each must be refused with a message, or build into what it computes.

python -m tests.frontend.fuzz 10000
"""

import argparse
import sys
import tempfile
import traceback
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from finnlike import frontend
from finnlike.errors import InputError
from tests.networks.generator import random_network
from tests.networks.net import Built

SOURCES = (1, 2, 3, 5, 8, 13, 21, 34, 55, 89)
NUMBERS = (0, 1, -1, 2, 3, 7, -5, 1000, 1 << 31, -(1 << 62))
FLOATS = (0.0, -1.0, 0.5, 1e-30, 1e30, 3.5, np.nan, np.inf)


@cache
def original(number):
    return random_network(number, blocks=())[0].model.SerializeToString()


def mutant(seed):
    rng = np.random.default_rng(seed)
    data = original(SOURCES[seed % len(SOURCES)])
    if rng.random() < 0.35:
        return damaged_bytes(bytearray(data), rng)
    proto = onnx.ModelProto.FromString(data)
    damage_graph(proto, rng)
    return proto.SerializeToString()


def damaged_bytes(data, rng):
    if rng.random() < 0.1:
        return bytes(data[: rng.integers(len(data))])
    for at in rng.integers(len(data), size=rng.integers(1, 4)):
        data[at] ^= 1 << rng.integers(8)
    return bytes(data)


def damage_graph(proto, rng):
    def pick(items):
        return items[int(rng.integers(len(items)))]

    graph = proto.graph
    node, tensor = pick(graph.node), pick(graph.initializer)
    values = numpy_helper.to_array(tensor).copy()
    match int(rng.integers(11)):
        case 0:
            node.op_type = pick(graph.node).op_type
        case 1:
            node.input[rng.integers(len(node.input))] = pick(
                ["", tensor.name, pick(graph.node).output[0]]
            )
        case 2:
            del pick([node.input, node.output, graph.node, graph.initializer, graph.output])[-1]
        case 3 if node.attribute:
            del node.attribute[int(rng.integers(len(node.attribute)))]
        case 3 | 4 | 5 if node.attribute:
            attribute, number = pick(node.attribute), pick(NUMBERS)
            old = helper.get_attribute_value(attribute)
            similar = [*old[1:], number] if isinstance(old, list) else number
            attribute.CopyFrom(
                helper.make_attribute(attribute.name, pick([similar, similar, [1], "x"]))
            )
        case 6:
            size = pick(graph.input[0].type.tensor_type.shape.dim)
            size.dim_value = pick(NUMBERS[:7] + NUMBERS[8:])
        case 7:
            proto.opset_import[0].version = int(rng.integers(30))
        case 8:
            changed = pick(
                [
                    values.ravel(),
                    values[None],
                    values.T,
                    values.ravel()[1:],
                    values.astype("i8"),
                    values.astype("f8"),
                ]
            )
            tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))
        case _:
            choices = FLOATS if values.dtype.kind == "f" else NUMBERS
            values.flat[rng.integers(values.size)] = np.array(pick(choices)).astype(values.dtype)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def outcome(seed, folder):
    """What became of a mutant. Anything but a refusal or a right build raises."""
    path = Path(folder) / "model.onnx"
    path.write_bytes(mutant(seed))
    try:
        result = Built(frontend.load_model(path))
        differences = frontend.diagnose(
            result.tidy, frontend.sample_inputs(result.tidy, 1), result.model
        )
    except InputError:
        return "refused"
    faults = [str(difference) for difference in differences if not difference.tie]
    assert not faults, faults
    return "built"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options, tally = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.first, options.first + options.count):
            try:
                tally[outcome(seed, folder)] += 1
            except Exception:
                tally["failed"] += 1
                print(f"Mutant {seed} fails:\n{traceback.format_exc(-2)}", flush=True)
    print(dict(tally))
    return bool(tally["failed"])


if __name__ == "__main__":
    sys.exit(main())
