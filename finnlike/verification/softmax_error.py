"""How far float32 can take a Softmax, or an Attention, from exact arithmetic.

A Softmax subtracts each row's maximum, takes exponentials, and scales them by the reciprocal of
their sum.
"""

from collections.abc import Sequence

import numpy as np

from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.verification.float32 import ROUNDING

#: The roundings of an exponential, and of a reciprocal and a product together.
_EXP_ROUNDINGS, _DIVISION_ROUNDINGS = 4, 4
#: The least normal float32. A smaller result has lost its precision, or has been flushed to 0.
_TINY = 2.0**-126
_ONE_AXIS_OPSET = 13


def row_axes(node: Node, rank: int, opset: int) -> tuple[int, ...]:
    """The axes over which a Softmax sums."""
    if opset >= _ONE_AXIS_OPSET:
        return (node.attrs.get("axis", -1) % rank,)
    return tuple(range(node.attrs.get("axis", 1) % rank, rank))


def softmax_bound(scores: Array, error: Array, axes: tuple[int, ...]) -> Array:
    """For each probability, given the scores and the bounds on their own errors."""

    def total(terms: Array) -> Array:
        return np.asarray(terms.sum(axes, keepdims=True))

    x = scores.astype(np.float64)
    below = x - x.max(axes, keepdims=True)
    is_rounded = below.astype(np.float32) != below
    # Each exponential is that of a score which is off by this much.
    slack = error + ROUNDING * (_EXP_ROUNDINGS - np.where(is_rounded, below, 0))
    slack = np.where(np.isfinite(below), slack, 0)
    top = (below + slack).max(axes, keepdims=True)
    raised, lowered = (np.exp(below + way * slack - top) for way in (1, -1))
    p = _probabilities(x, axes)
    # A probability is greatest with its own term raised and all others lowered, and the reverse.
    greatest = raised / (raised + (total(lowered) - lowered))
    least = lowered / (lowered + (total(raised) - raised))
    moved = np.maximum(np.nan_to_num(greatest) - p, p - np.nan_to_num(least))

    # An addition errs by a rounding of the sum, or by all of a term that is smaller than that.
    count = x.size // top.size
    of_sum = total(np.minimum(p, ROUNDING)) - ROUNDING
    of_sum = np.minimum(of_sum, (4 + count / 2) * ROUNDING)
    bound = moved + p * (of_sum + _DIVISION_ROUNDINGS * ROUNDING)

    # A row of 2^k exact maxima, and of scores that underflow, has 2^-k for each of the first.
    is_maximum, maxima = below == 0, total(below == 0)
    underflows = raised < _TINY * lowered.max(axes, keepdims=True)
    is_settled = np.where(is_maximum, (error == 0) | (maxima == 1), underflows)
    is_exact = is_settled.all(axes, keepdims=True) & (maxima & maxima - 1 == 0)
    return np.where(is_exact, 0, bound) + np.where(is_maximum, 0, _TINY)


def quantized_softmax_bound(node: Node, codes: Array, x_scale: Array, y_scale: Array) -> Array:
    """For onnxruntime's QLinearSoftmax: 1 where the error may change a code, and 0 elsewhere."""
    axes, gain = row_axes(node, codes.ndim, node.attrs["opset"]), np.floor(1 / y_scale)
    scores = codes * x_scale.astype(np.float64)
    levels = gain * _probabilities(scores, axes)
    error = gain * softmax_bound(scores, np.zeros(()), axes)
    return np.asarray(np.rint(levels + error) - np.rint(levels - error))


def is_plain_attention(node: Node) -> bool:
    """Whether it is two products with a masked Softmax between them, and no more."""
    extras = *node.inputs[4:], *node.outputs[1:], node.domain, node.attrs.get("softcap")
    return node.op_type == "Attention" and not any(extras)


def attention_bound(node: Node, operands: Sequence[Array], errors: Sequence[Array]) -> Array:
    """The bounds of its three steps in turn, from those of Q, K, V and any mask."""
    has_heads = operands[0].ndim == 4
    heads = operands[0].shape[1] if has_heads else node.attrs["q_num_heads"]

    def by_head(x: Array, position: int) -> Array:
        x = np.broadcast_to(x, operands[position].shape).astype(np.float64)
        if not has_heads:
            own_heads = node.attrs["kv_num_heads"] if position else heads
            x = x.reshape(*x.shape[:2], own_heads, -1).swapaxes(1, 2)
        return x.repeat(heads // x.shape[1], axis=1)

    q, k, v = map(by_head, operands[:3], range(3))
    q_error, k_error, v_error = map(by_head, errors[:3], range(3))
    scale = node.attrs.get("scale", q.shape[-1] ** -0.5)
    scores = scale * q @ k.swapaxes(2, 3)
    # The scale may be applied to both operands, as its square root.
    q_error += 4 * ROUNDING * np.abs(q)
    error = abs(scale) * _product_bound(q, q_error, k.swapaxes(2, 3), k_error.swapaxes(2, 3))
    for mask, mask_error in zip(operands[3:], errors[3:], strict=True):
        missing = [(0, 0)] * (mask.ndim - 1) + [(0, k.shape[2] - mask.shape[-1])]
        bias = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
        scores = scores + np.pad(bias, missing, constant_values=-np.inf)
        error = error + mask_error + 2 * ROUNDING * np.abs(scores)
    if node.attrs.get("is_causal"):
        scores = np.where(np.tri(*scores.shape[-2:]), scores, -np.inf)

    is_visible = scores > np.finfo(np.float32).min
    scores, error = np.where(is_visible, scores, -np.inf), np.where(is_visible, error, 0)
    p, p_error = _probabilities(scores, (3,)), softmax_bound(scores, error, (3,))
    bound = _product_bound(np.nan_to_num(p), np.nan_to_num(p_error), v, v_error)
    return bound if has_heads else bound.swapaxes(1, 2).reshape(*operands[0].shape[:2], -1)


def _product_bound(a: Array, a_error: Array, b: Array, b_error: Array) -> Array:
    """That of a @ b, with the roundings that any sum of products is allowed."""
    terms = a.shape[-1]
    a_error = a_error + (4 + min(terms, 3 * terms**0.5)) * ROUNDING * np.abs(a)
    return np.asarray(a_error @ np.abs(b) + np.abs(a) @ b_error)


def _probabilities(scores: Array, axes: tuple[int, ...]) -> Array:
    terms = np.exp(scores - scores.max(axes, keepdims=True))
    return np.asarray(terms / terms.sum(axes, keepdims=True))
