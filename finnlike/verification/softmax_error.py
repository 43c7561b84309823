"""How far float32 can take a Softmax from exact arithmetic.

It subtracts each row's maximum, takes exponentials, sums them, and multiplies by the reciprocal.
"""

import numpy as np

from finnlike.graph.graph import Node
from finnlike.graph.types import Array

_ROUNDING = 2.0**-24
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
    slack = error + _ROUNDING * (_EXP_ROUNDINGS - np.where(is_rounded, below, 0))
    slack = np.where(np.isfinite(below), slack, 0)
    top = (below + slack).max(axes, keepdims=True)
    raised, lowered = (np.exp(below + way * slack - top) for way in (1, -1))
    p = np.exp(below) / total(np.exp(below))
    # A probability is greatest with its own term raised and all others lowered, and the reverse.
    greatest = raised / (raised + (total(lowered) - lowered))
    least = lowered / (lowered + (total(raised) - raised))
    moved = np.maximum(np.nan_to_num(greatest) - p, p - np.nan_to_num(least))

    # An addition errs by a rounding of the sum, or by all of a term that is smaller than that.
    count = x.size // top.size
    of_sum = total(np.minimum(p, _ROUNDING)) - _ROUNDING
    of_sum = np.minimum(of_sum, (4 + count / 2) * _ROUNDING)
    bound = moved + p * (of_sum + _DIVISION_ROUNDINGS * _ROUNDING)

    # A row of 2^k exact maxima, and of scores that underflow, has 2^-k for each of the first.
    is_maximum, maxima = below == 0, total(below == 0)
    underflows = raised < _TINY * lowered.max(axes, keepdims=True)
    is_settled = np.where(is_maximum, (error == 0) | (maxima == 1), underflows)
    is_exact = is_settled.all(axes, keepdims=True) & (maxima & maxima - 1 == 0)
    return np.where(is_exact, 0, bound) + np.where(is_maximum, 0, _TINY)
