"""Mutates configs, folding files and arrays: `python -m tests.flow.fuzz 10000 [SEED]`.

Each input must be refused with a message, or give a build that computes the right outputs.
"""

import copy
import io
import json
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import yaml

from finnlike.config.step_names import CHAIN
from finnlike.errors import InputError
from finnlike.flow import DataflowBuildConfig, build, run
from finnlike.flow.arrays import read_arrays
from tests.flow.helpers import Project, mlp

CONFIG = {
    "target_fps": 5000000,
    "synth_clk_period_ns": 10.0,
    "board": "Pynq-Z1",
    "resource_budget": {"LUT": "50%", "DSP": 10},
    "inputs": {"x0": {"shape": [1, 12]}},
    "hardware_outputs": {"t6_0": None},
    "generate_outputs": ["estimate_reports", "stitched_ip"],
    "verify_steps": ["streamlined_python"],
    "auto_fifo_depths": True,
    "steps": list(CHAIN),
}
FOLDING = {
    "Defaults": {"ram_style": ["auto", "all"], "resType": ["lut", ["MVAU_hls"]]},
    "MVAU_hls_0": {"PE": 2, "SIMD": 4, "inFIFODepths": [3]},
    "MatrixVector_1": {"PE": 1, "SIMD": 3, "parallel_pixels": 1},
    "StreamingFIFO_rtl_1": {"depth": 4, "ram_style": "block"},
    "Fifo_0": {"stream": "MatrixVector_1", "depth": 2},
}
VALUES = [None, True, False, 0, 1, 2, 7, -1, 0.5, 1e-9, 1e9, 10**30, float("inf"), float("nan")]
VALUES += ["", " ", "max", "all", "1e4", "10,5", "50%", "ultra", "\0", "\ud800", "é" * 300]
VALUES += [[], {}, [[]], [1, 2], {"PE": 1}, {"x0": {}}, "step_streamline", "input.npy"]
KEYS = [spec.name for spec in fields(DataflowBuildConfig)]
ATTRIBUTES = ["PE", "SIMD", "parallel_window", "depth", "stream", "outFIFODepths", "mem_mode"]
ATTRIBUTES += ["MVAU_1", "Converter_0", "StreamingFIFO_rtl_0", "Defaults", "parallel_taps"]


def mutate_tree(rng, document, keys):
    document = copy.deepcopy(document)
    for _ in range(rng.randint(1, 2)):
        node = document
        while node and rng.random() < 0.6:
            child = rng.choice(list(node.values()) if isinstance(node, dict) else node)
            node = child if isinstance(child, dict | list) else node
        value = copy.deepcopy(rng.choice(VALUES))
        places = list(node) if isinstance(node, dict) else list(range(len(node)))
        if isinstance(node, dict) and rng.random() < 0.4:
            node[rng.choice(keys)] = value
        elif places and rng.random() < 0.3:
            del node[rng.choice(places)]
        elif places:
            node[rng.choice(places)] = value
    return document


def mutate_bytes(rng, data):
    at, to = sorted(rng.randrange(len(data)) for _ in range(2))
    noise = rng.choice([rng.randbytes(1), bytes([rng.choice(b"{}[]\"',:#*&!-\\\n09e.")])])
    choices = [data[:at] + noise + data[at + n :] for n in (0, 1, 1)]
    return rng.choice([*choices, data[:at], data[:at] + data[to:], data[:to] + data[at:]])


def mutated_file(rng, folder, document, keys):
    path = folder / rng.choice(["fuzzed.json", "fuzzed.json", "fuzzed.yaml"])
    dump = json.dumps if path.suffix == ".json" else yaml.safe_dump
    if rng.random() < 0.5:
        path.write_text(dump(mutate_tree(rng, document, keys)))
    else:
        path.write_bytes(mutate_bytes(rng, dump(document).encode()))
    return path


def try_build(project, config):
    if not all(project.folder in path.resolve().parents for path in config.input_files()):
        return "not built, since it names a file elsewhere"
    outputs = [o for o in config.generate_outputs if o in CONFIG["generate_outputs"]]
    config = replace(
        config, output_dir=project.out, generate_outputs=outputs, enable_build_pdb_debug=False
    )
    result = build(project.model, config, quiet=True)
    assert " raised " not in (result.error or ""), result.error
    if result.status == 0:
        np.testing.assert_allclose(run(project.out, project.x, "python")[0], project.y, atol=1e-5)
    return f"status {result.status}"


def try_config(rng, project):
    path = mutated_file(rng, project.folder, CONFIG, KEYS)
    return try_build(project, DataflowBuildConfig.from_file(path))


def try_folding(rng, project):
    path = mutated_file(rng, project.folder, FOLDING, ATTRIBUTES)
    keys = {"generate_outputs": ["stitched_ip"], "auto_fifo_depths": False, "target_fps": None}
    return try_build(project, project.config(folding_config_file=path, **keys))


def try_array(rng, project):
    file, path = io.BytesIO(), project.folder / "fuzzed.npy"
    rng.choice([np.save, np.savez, np.savez_compressed])(file, project.x[:1])
    path.write_bytes(mutate_bytes(rng, file.getvalue()))
    assert all(np.isfinite(array).all() for array in read_arrays(path).values())
    return "read"


def fuzz(folder, count, seed=0):
    """How often each outcome came. Anything but a right result or a refusal is raised."""
    project, outcomes = Project(folder.resolve(), mlp()), Counter()
    for number in range(seed, seed + count):
        attempt, started = (try_config, try_folding, try_array)[number % 3], time.process_time()
        try:
            outcomes[attempt.__name__, attempt(random.Random(number), project)] += 1
        except InputError:
            outcomes[attempt.__name__, "refused"] += 1
        except Exception as error:
            raise AssertionError(f"input {number} fails") from error
        if time.process_time() - started > 20:
            outcomes[attempt.__name__, f"input {number} took over 20 s"] += 1
    return outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for outcome, times in sorted(fuzz(Path(scratch), *map(int, sys.argv[1:])).items()):
            print(f"{times:6}", *outcome)
