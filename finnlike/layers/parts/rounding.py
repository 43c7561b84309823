"""Every rounding mode as a floor, and a rule for when to take one off it.

The mode's offset is added first: a half to round to nearest, 0 or 1 otherwise. A *tie* is a sum
that the floor leaves as it is. Python, RTL and C++ all read the rules from here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from finnlike.graph.types import Array

#: The most low bits that `truncated_product` can drop.
MAX_DROPPED_BITS = 48

#: Whether one is taken off a floor, given whether it is positive, is odd, and is a tie.
#: Saved models hold these names.
RULES: dict[str, Callable[[bool, bool, bool], bool]] = {
    "up": lambda positive, odd, tie: False,
    "down": lambda positive, odd, tie: tie,
    "even": lambda positive, odd, tie: tie and odd,
    "odd": lambda positive, odd, tie: tie and not odd,
    "away": lambda positive, odd, tie: tie and not positive,
    "zero": lambda positive, odd, tie: tie and positive,
    # With an offset of 1, these take every fraction away from zero, or towards it.
    "outward": lambda positive, odd, tie: tie or not positive,
    "inward": lambda positive, odd, tie: tie or positive,
    # This takes every fraction to the odd neighbour, so that a later rounding can still tell it.
    "sticky": lambda positive, odd, tie: tie or not odd,
}


def truth_table(rule: str) -> int:
    """The rule as eight bits, indexed by {positive, odd, tie}."""
    cases = product((False, True), repeat=3)
    return sum(RULES[rule](*case) << index for index, case in enumerate(cases))


def decrement(rule: str, floor: Array, tie: Array | bool) -> Array:
    """1 where the rule takes one off the floor, and 0 elsewhere."""
    index = 4 * (floor > 0) + 2 * (floor & 1) + tie
    return np.asarray((truth_table(rule) >> index) & 1)


def truncated_product(a: Array, b: Array, dropped_bits: int) -> Array:
    """(a * b) >> dropped_bits, exactly, where only the result need fit 64 bits."""
    if not dropped_bits:
        return np.asarray(a * b)
    estimate = np.ldexp(a.astype(np.float64) * b, -dropped_bits).astype(np.int64)
    # float64 leaves the estimate under 2^11 off. So both terms may wrap, and their difference fits.
    shortfall = a * b - (estimate << dropped_bits)
    return np.asarray(estimate + (shortfall >> dropped_bits))


@dataclass(frozen=True)
class RoundingShift:
    """Divides integers by 2^shift. The result never falls as the integer grows."""

    shift: int
    rule: str = "up"
    #: The low bits of the remainder that a tie may have set. They hold the error of a factor
    #: such as 1/6, which no binary fraction equals.
    guard_bits: int = 0

    @property
    def _tie_window(self) -> int:
        """Remainders below this are ties."""
        return 1 << self.guard_bits if self.guard_bits < self.shift else 0

    def __call__(self, total: Array) -> Array:
        floor = total >> self.shift
        if self.rule == "up":
            return np.asarray(floor)
        remainder = total - (floor << self.shift)
        return np.asarray(floor - decrement(self.rule, floor, remainder < self._tie_window))

    def least_total(self, level: Array) -> Array:
        """The least integer whose result is at least `level`."""
        start = level << self.shift
        if self.rule == "up":
            return np.asarray(start)
        past_ties = start + self._tie_window * decrement(self.rule, level, True)
        return np.where(decrement(self.rule, level, False), start + (1 << self.shift), past_ties)
