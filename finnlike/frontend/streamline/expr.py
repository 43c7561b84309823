"""The elementwise operations that are still pending on an integer tensor.

An expression is a function of the integer codes. Its constants broadcast against them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from finnlike.graph.elementwise import Op
from finnlike.graph.types import Array

T = TypeVar("T")
#: What float64 can leave of an offset that the codes cancel exactly.
CANCELLED = 2.0**-46
#: What float64 can lose in a scale and a product.
_ROUNDED = 2.0**-50


@dataclass(frozen=True, eq=False)
class Scaled:
    """scale x code + offset, worked out in float64 and rounded once."""

    scale: Array
    offset: Array
    #: The part of the offset that is no zero point. Codes cancel a zero point with no error, and
    #: leave the bias with all its bits, however much smaller it is.
    bias: Array

    @classmethod
    def of(cls, scale: Any = 1, offset: Any = 0, bias: Any = 0) -> Scaled:
        return cls(*(unbroadcast(np.asarray(x, np.float64)) for x in (scale, offset, bias)))

    @property
    def terms(self) -> tuple[Array, Array, Array]:
        return self.scale, self.offset, self.bias


@dataclass(frozen=True, eq=False)
class Apply:
    """An elementwise operator, on expressions and constants."""

    op: Op
    operands: tuple[Expr | Array, ...]
    #: The name of the source node.
    origin: str = ""


Expr: TypeAlias = Scaled | Apply


def unbroadcast(values: Array) -> Array:
    """The smallest array that broadcasts to these values."""
    for axis in range(values.ndim):
        if values.shape[axis] > 1 and np.all(values == (first := values.take([0], axis))):
            values = first
    return values.reshape(()) if values.size == 1 else values


def postorder(expr: Expr) -> list[Expr]:
    """Each part of the expression once, after its operands."""
    done: dict[Expr, None] = {}
    stack = [expr]
    while stack:
        operands = stack[-1].operands if isinstance(stack[-1], Apply) else ()
        if waiting := [x for x in operands if isinstance(x, Expr) and x not in done]:
            stack += waiting
        else:
            done[stack.pop()] = None
    return list(done)


def interpret(
    expr: Expr,
    leaf: Callable[[Scaled], T],
    apply: Callable[[Apply, list[T]], T],
    constant: Callable[[Array], T],
) -> T:
    """Works the expression out from the bottom up, given what each kind of part means."""
    results: dict[Expr, T] = {}
    for part in postorder(expr):
        if isinstance(part, Scaled):
            results[part] = leaf(part)
        else:
            given = [results[x] if isinstance(x, Expr) else constant(x) for x in part.operands]
            results[part] = apply(part, given)
    return results[expr]


def constants(expr: Expr) -> Iterator[Array]:
    for part in postorder(expr):
        held = part.terms if isinstance(part, Scaled) else part.operands
        yield from (x for x in held if not isinstance(x, Expr))


def _rebuilt(expr: Expr, leaf: Callable[[Scaled], Any], constant: Callable[[Array], Any]) -> Expr:
    def apply(part: Apply, operands: list[Any]) -> Expr:
        return replace(part, operands=tuple(operands))

    return interpret(expr, leaf, apply, constant)


def with_constants(expr: Expr, change: Callable[[Array], Array]) -> Expr:
    """The expression with each constant that is not a scalar changed."""

    def changed(values: Array) -> Array:
        return change(values) if values.ndim else values

    return _rebuilt(expr, lambda leaf: Scaled(*map(changed, leaf.terms)), changed)


def without_idle_choices(expr: Expr) -> Expr:
    """The expression with no Where that takes the same part for every element."""

    def apply(part: Apply, operands: list[Any]) -> Expr:
        mask = operands[0]
        if part.op.op_type == "Where" and not isinstance(mask, Expr) and mask.size == 1:
            chosen = operands[1 if mask.item() else 2]
            if isinstance(chosen, Expr):
                return chosen
        return replace(part, operands=tuple(operands))

    return interpret(expr, lambda leaf: leaf, apply, lambda x: x)


def with_codes_times(expr: Expr, sign: Array) -> Expr:
    """The same function, of codes that have been multiplied by `sign`."""
    return _rebuilt(expr, lambda x: Scaled.of(x.scale * sign, x.offset, x.bias), lambda x: x)


def replay_dtype(lo: int, hi: int) -> type:
    """The float type to replay in: the source's float32, unless it cannot tell the codes apart."""
    return np.float32 if max(-lo, hi) <= 1 << 24 else np.float64


def evaluate(expr: Expr, codes: Array, dtype: type = np.float32) -> Array:
    """The expression for these codes, with the roundings that the source makes in `dtype`."""

    def leaf(part: Scaled) -> Array:
        values = part.scale * codes + part.offset
        if part.offset.any():  # a zero must stay one: its sign decides a rounding
            values = np.where(np.abs(values) <= CANCELLED * np.abs(part.offset), 0, values)
        with np.errstate(over="ignore"):
            single = np.asarray(values).astype(np.float32)
        if dtype is np.float32:
            return single
        # Nor may float64 miss a value that float32 gets exactly, such as 49 times 1/49.
        return np.where(np.abs(values - single) <= _ROUNDED * np.abs(values), single, values)

    return interpret(expr, leaf, lambda part, operands: part.op(*operands), lambda x: x)


class Bounds(NamedTuple):
    """An interval that holds an expression's values."""

    lo: Array
    hi: Array
    #: Whether the function is sure never to turn round between the two codes.
    monotone: bool = True


def bounds(expr: Expr, lo: Array | int, hi: Array | int, dtype: type = np.float32) -> Bounds:
    """Limits of the values for the codes from `lo` to `hi`. They are tight where monotone."""

    def leaf(part: Scaled) -> Bounds:
        ends = [evaluate(part, np.asarray(code), dtype) for code in (lo, hi)]
        return Bounds(np.minimum(*ends), np.maximum(*ends))

    return interpret(expr, leaf, lambda part, xs: _bounds_of(part.op, xs), lambda x: Bounds(x, x))


def _bounds_of(op: Op, operands: list[Bounds]) -> Bounds:
    """The extremes lie at corners of the operands' intervals, at a turning point, or at a pole."""
    if op.op_type == "Mod":  # a sawtooth, which may drop between any two codes
        return Bounds(-np.abs(operands[1].lo), np.abs(operands[1].lo), False)
    choices = [(x.lo,) if x.lo is x.hi else (x.lo, x.hi) for x in operands]
    corners = [op(*corner) for corner in product(*choices)]
    lo, hi = reduce(np.minimum, corners), reduce(np.maximum, corners)
    varying = sum(len(choice) > 1 for choice in choices)
    selects = op.op_type == "Where" and len(choices[0]) == 1
    monotone = (varying <= 1 or selects) and all(x.monotone for x in operands)
    if op.turning_point is not None:
        x = operands[0]
        turn = np.clip(np.asarray(op.turning_point, x.lo.dtype), x.lo, x.hi)
        for others in product(*choices[1:]):
            y = op(turn, *others)
            monotone &= bool(np.all((lo <= y) & (y <= hi)))
            lo, hi = np.minimum(lo, y), np.maximum(hi, y)
    if op.op_type == "Div" and (pole := (operands[1].lo <= 0) & (operands[1].hi >= 0)).any():
        return Bounds(np.where(pole, -np.inf, lo), np.where(pole, np.inf, hi), False)
    return Bounds(lo, hi, monotone)
