"""Matrix layers at the corners of each kind of arithmetic."""

from dataclasses import replace

import numpy as np

from finnlike.dataflow.folding import Folding
from finnlike.graph.types import IntType
from finnlike.layers.matrix_vector import MatrixVector
from tests.layers.bench import SEED
from tests.layers.cases import values


def dense(x, w, operands, results, narrow=False, groups=1, frame=6):
    """Weights of a type, or "bipolar" or "xnor". The first two results have the extreme sums."""
    rng, x_type = np.random.default_rng([SEED, operands]), IntType.parse(x)
    if w in ("bipolar", "xnor"):
        weights = rng.choice([-1, 1], (groups, operands, results))
    else:
        w_type = IntType.parse(w)
        weights = values(rng, w_type, (groups, operands, results)).clip(w_type.lo + narrow)
    weights[..., 0], weights[..., 1] = weights.min(), weights.max()
    x_range = (-1, 1) if narrow and x == "INT2" else (x_type.lo, x_type.hi)
    return MatrixVector((frame,), x_type, x_range, weights, w == "xnor")


def in_dsp(layer, pe, simd, res_type="dsp"):
    return layer, Folding(pe, simd, res_type=res_type)


def unrolled(layer, pixels=1, pipelining=0):
    groups, operands, results = layer.weights.shape
    return layer, Folding(groups * results, operands, pixels).with_knobs(pipelining=pipelining)


def own_widths(layer):
    """Its operands have every width up to that of their type."""
    bits = np.resize(np.arange(1, layer.x_type.bits + 1), layer.weights.shape[:2])
    return replace(layer, operand_bits=bits)


def shallow():
    """Constant matrices at every kind of register depth."""
    matrix = own_widths(dense("INT8", "INT6", 9, 7))
    yield from (unrolled(matrix, pipelining=depth) for depth in (-4, -2, -1))
    yield unrolled(own_widths(dense("UINT3", "INT3", 5, 2, groups=2)), pixels=2, pipelining=-1)
    fused = {"thresholds": np.array([[-3, 0, 4]]), "levels": np.arange(4)[None]}
    yield unrolled(replace(dense("UINT2", "INT2", 12, 3), **fused), pipelining=-2)


def corners():
    for lanes in (1, 3, 4, 5, 13, 61):
        yield dense("UINT1", "xnor", 2 * lanes, 2), Folding(1, lanes)
    yield dense("UINT1", "UINT1", 16, 2), Folding(1, 8)
    yield dense("UINT1", "bipolar", 16, 2), Folding(2, 8)
    yield dense("INT8", "bipolar", 7, 4), Folding(2, 7)
    yield dense("INT2", "INT2", 20, 2, narrow=True), Folding(1, 10)
    yield dense("UINT1", "INT2", 10, 2), Folding(1, 5)
    yield dense("INT3", "INT5", 10, 2), Folding(1, 5)
    yield dense("UINT4", "INT4", 3, 2), Folding(1, 1)
    yield dense("INT30", "INT3", 4, 2), Folding(1, 2)
    yield in_dsp(dense("UINT4", "INT4", 6, 4, narrow=True), 4, 3)
    yield in_dsp(dense("INT4", "INT4", 2, 4, narrow=True), 4, 2)
    yield in_dsp(dense("UINT4", "INT4", 2, 5), 5, 1)
    yield in_dsp(dense("UINT4", "UINT4", 2, 3), 3, 1)
    yield in_dsp(dense("UINT8", "INT8", 4, 2), 2, 2)
    yield in_dsp(dense("INT9", "INT8", 2, 2), 2, 1)
    yield in_dsp(dense("INT20", "INT6", 2, 2), 2, 1)
    yield in_dsp(dense("UINT8", "INT8", 5, 2), 1, 1)
    yield in_dsp(dense("INT8", "INT8", 17, 3, narrow=True), 3, 9, "cascade")
    yield in_dsp(dense("UINT4", "INT4", 4, 2, groups=3), 4, 4, "cascade")
    yield dense("INT8", "INT8", 17, 2), Folding(2, 6, res_type="table")
    yield dense("UINT3", "INT4", 5, 3, groups=2), Folding(1, 1, res_type="table")
    yield dense("INT2", "bipolar", 6, 3), Folding(2, 6, res_type="table")
    yield unrolled(dense("INT8", "INT6", 7, 9))
    yield unrolled(dense("UINT1", "INT2", 20, 5, narrow=True))
    yield unrolled(dense("UINT3", "bipolar", 5, 2, groups=2), pixels=2)
    yield from shallow()
    # Weights in logic, at each way of joining LUTs. The first two results' columns are constant.
    for words in (9, 33, 72, 130, 256, 400):
        yield dense("UINT1", "INT2", words, 3, frame=1), Folding(3, 1)
    zeros = MatrixVector((3,), IntType(4, True), (-8, 7), np.array([[[0, -4, 1], [0, 0, 0]]]))
    yield unrolled(zeros)


def batched():
    """Folded matrices whose pixels share weights: with short last batches, and in each style."""
    yield dense("UINT4", "INT4", 8, 4, frame=5), Folding(2, 4, 2, res_type="dsp")
    yield dense("UINT1", "xnor", 10, 9, frame=7), Folding(2, 3, 4)
    yield dense("INT8", "INT8", 3, 2, frame=3), Folding(2, 2, 3)
    depthwise = dense("INT8", "INT8", 9, 2, groups=8, frame=3)
    depthwise = replace(depthwise, weights=depthwise.weights[..., :1] // np.arange(1, 10)[:, None])
    yield depthwise, Folding(2, 3, 2, res_type="cascade")
    yield dense("UINT8", "INT2", 300, 2, frame=3), Folding(1, 2, 2)  # its operands fill a block
    yield dense("UINT8", "INT8", 2, 300, frame=3), Folding(1, 1, 2)  # and these results do
