"""The bound on a norm's error holds onnxruntime's own, and is not much more."""

import numpy as np
import pytest

from finnlike.graph.graph import Node
from finnlike.graph.runtime import run_node
from finnlike.verification.norm_error import NORMS, norm_error

EPSILON = float(np.float32(1e-5))


def exact(x, gain, centred):
    deviation = x - x.mean(axis=-1, keepdims=True) * centred
    return gain * deviation / np.sqrt((deviation**2).mean(axis=-1, keepdims=True) + EPSILON)


def ran(op_type, x):
    """onnxruntime's result, a function that gives its bound, and the exact function."""
    skips, by_channel = op_type.startswith("Skip"), op_type == "InstanceNormalization"
    gain = np.linspace(-2, 3, x.shape[1 if by_channel else 2], dtype=np.float32)
    given = {"x": x, "skip": 0 * x, "gain": gain, "bias": 0 * gain}
    inputs = ["x", *["skip"] * skips, "gain", *["bias"] * by_channel]
    node = Node(op_type, inputs, ["y"], {"epsilon": EPSILON}, domain="com.microsoft" * skips)
    (y,) = run_node(node, {"": 23, "com.microsoft": 1}, {name: given[name] for name in inputs})
    errors = dict.fromkeys(inputs, np.zeros(()))
    centred = "Simplified" not in op_type and "RMS" not in op_type
    return (
        y,
        lambda x_error: norm_error(node, "y", given | {"y": y}, errors | {"x": x_error}),
        lambda x: exact(x, gain[:, None] if by_channel else gain, centred),
    )


@pytest.mark.parametrize("op_type", NORMS)
@pytest.mark.parametrize("length", [2, 32, 768])
def test_the_bound_holds_for_any_spread_and_offset(op_type, length):
    rng = np.random.default_rng(length)
    spreads, offsets = np.meshgrid([0, 1e-6, 3e-3, 1, 1e4], [0, 0.1, 30, 1e3])
    x = rng.normal(size=(4, spreads.size, length)) * spreads.reshape(-1, 1) + offsets.reshape(-1, 1)
    x = x.astype(np.float32)
    y, bound, exactly = ran(op_type, x)
    for x_error in (np.zeros(()), 1e-5 * np.abs(x)):
        true_x = x.astype(np.float64) + x_error * rng.choice([-1, 1], x.shape)
        assert np.all(np.abs(y - exactly(true_x)) <= bound(x_error))


@pytest.mark.parametrize("op_type", NORMS)
def test_the_bound_of_an_ordinary_row_is_a_few_dozen_roundings(op_type):
    y, bound, _ = ran(op_type, np.random.default_rng(0).normal(size=(1, 9, 32)).astype(np.float32))
    assert np.median(bound(np.zeros(()))) < 64 * 2.0**-24 * np.abs(y).mean()
