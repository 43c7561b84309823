"""Checks of a random network that use finnlike's own diagnosis, and its RTL under stalls."""

import tempfile
from pathlib import Path

import numpy as np
from qonnx.core.onnx_exec import execute_onnx

from finnlike import frontend
from finnlike.backend.rtl.stitch import stitch
from finnlike.dataflow.execute import execute
from finnlike.devices import REFERENCE_DEVICE
from finnlike.plan.fifos import size_fifos
from finnlike.plan.folding import fold
from finnlike.plan.goal import Goal
from finnlike.sim.rtl import Simulator
from tests.networks.generator import random_network
from tests.networks.net import Built


def check_integers(seed, blocks=None):
    """The built network, its frames, and how many of them have a rounding tie."""
    source, frames = random_network(seed, blocks)
    result = Built(source, standalone_thresholds=seed % 5 == 0)
    total, in_hardware = frontend.macs(result.model)
    assert (in_hardware, len(result.design.partitions)) == (total, 1), result.host
    return result, frames, result.check(frames, ties=True)


def check_against_qonnx(seed):
    """Our reading of the source model is qonnx's."""
    source, (frame, *_) = random_network(seed, blocks=())
    (ours,) = execute(Built(source).imported, [frame])
    for name, theirs in execute_onnx(source, frame).items():
        np.testing.assert_array_equal(ours[name], theirs)


def check_rtl(result, frames, seed):
    """At a seeded rate, from the slowest design to one with about a hundred lanes in a layer."""
    design, rng = result.design, np.random.default_rng(seed)
    work = max(max(i.layer.macs, i.layer.outputs[0].size) for i in design.layers)
    fold(design, Goal(cycles=max(int(work / 2 ** rng.uniform(0, 7)), 1)))
    size_fifos(design, REFERENCE_DEVICE)

    def engine(number, partition, inputs):
        with tempfile.TemporaryDirectory() as folder:
            stitch(partition, Path(folder))
            return Simulator(folder).run(inputs, stalls=0.3, seed=seed).outputs

    pairs = zip(
        execute(design.to_model(), frames, engine), execute(result.model, frames), strict=True
    )
    for found, wanted in pairs:
        for name, values in wanted.items():
            np.testing.assert_array_equal(found[name], values)
