"""Layers give the same values on narrow integers and parts of a frame, in far less memory."""

import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest

from finnlike.dataflow import compact
from finnlike.dataflow.compact import execute_compact
from finnlike.dataflow.instance import Instance
from finnlike.dataflow.layer import LAYER_TYPES
from finnlike.errors import MemoryLimitError
from finnlike.graph.types import IntType
from finnlike.layers.combine import Combine
from finnlike.layers.matrix_vector import MatrixVector
from finnlike.layers.window import Window
from tests.layers.bench import random_cases
from tests.layers.cases import CASES, values

BYTE = IntType(8)


def run(layer, *inputs):
    return execute_compact(Instance("layer", layer, [], [], origin="/stem/Conv"), list(inputs))


@pytest.mark.parametrize("kind", CASES)
def test_every_layer_gives_its_own_values(kind, monkeypatch):
    monkeypatch.setattr(compact, "_PART_ELEMENTS", 20)
    rng = np.random.default_rng(0)
    for layer, _ in random_cases(kind, 5):
        inputs = [values(rng, tensor.dtype, (3, *tensor.shape)) for tensor in layer.inputs]
        if kind == "Lookup":
            inputs = [x % len(layer.table) for x in inputs]
        expected = Instance("layer", layer, [], []).execute(inputs)
        for actual, wanted in zip(run(layer, *inputs), expected, strict=True):
            np.testing.assert_array_equal(actual.astype(np.int64), wanted, strict=True)


def test_a_value_that_overflows_its_stream_is_not_wrapped(monkeypatch):
    monkeypatch.setattr(compact, "_PART_ELEMENTS", 1)
    x = np.array([[[1], [200], [2]]])
    (y,) = run(Combine((3, 1), BYTE, BYTE, BYTE), x, x)
    assert y.ravel().tolist() == [2, 400, 4]


def test_a_subclass_with_arithmetic_of_its_own_gets_whole_frames():
    @dataclass(frozen=True, eq=False)
    class RunningSum(Combine):
        def execute(self, a, b):
            return np.cumsum(a + b, axis=1)

    del LAYER_TYPES["RunningSum"]
    x = np.ones((1, 3, 2), int)
    (y,) = run(RunningSum((3, 2), BYTE, BYTE, BYTE), x, x)
    assert y[0, :, 0].tolist() == [2, 4, 6]


def test_a_convolution_takes_little_more_than_a_byte_for_each_element_of_its_windows():
    window = Window((1, 400, 400, 8), BYTE, (3, 3), pads=(1, 1, 1, 1))
    matrix = MatrixVector((1, 400, 400), BYTE, (0, 255), np.ones((1, 72, 2), np.int8))
    image = np.ones((1, *window.shape), np.uint8)
    tracemalloc.start()
    (sums,) = run(matrix, *run(window, image))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sums.max() == 72
    assert peak < 2 * window.outputs[0].size


def test_a_layer_that_would_pass_the_limit_is_refused_by_name():
    window = Window((1, 4096, 4096, 8), BYTE, (15, 15))
    image = np.broadcast_to(np.uint8(0), (1, *window.shape))
    with pytest.raises(MemoryLimitError, match=r"layer \(from '/stem/Conv'\) needs 30\.0 GB"):
        run(window, image)
