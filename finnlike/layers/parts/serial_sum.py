"""x * factor + bias, a digit in each cycle: the arithmetic and memories of fl_serial_requantize."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from finnlike.dataflow.kernel import Constant, Rom
from finnlike.dataflow.module import Image, Parameter, columns
from finnlike.devices import REFERENCE_FAMILY, Family, Resources, logic_cost, memory_cost
from finnlike.graph.types import Array, IntType
from finnlike.intmath import ceil_div, clog2
from finnlike.layers.parts.fitted import Parts


def trailing_zeros(values: Array) -> int:
    """How many low bits are 0 in all the values. It is 0 if all bits are."""
    ones = int(np.bitwise_or.reduce(values.astype(np.int64)))
    return max((ones & -ones).bit_length() - 1, 0)


def signed_bits(values: Array) -> int:
    return IntType.holding(min(values.min(), -1), values.max()).bits


def _style_of(memory: str, style: str) -> str:
    """Only the digits are worth a block."""
    return style if memory == "digits" else "distributed"


@dataclass(frozen=True, eq=False)
class SerialSum:
    """The fields are those of Requantize. A *row* of the memory is a factor and a bias."""

    x_type: IntType
    factor: Array
    bias: Array
    dropped_bits: int
    sum_bits: int
    digit_bits: int

    @property
    def _sum_digits(self) -> int:
        return ceil_div(self.dropped_bits + self.sum_bits, self.digit_bits)

    @property
    def _partial_latency(self) -> int:
        """The cycles of x times a digit: one gates x by each bit, and the rest add in pairs."""
        return 1 + clog2(self.digit_bits)

    @property
    def steps(self) -> int:
        """Cycles for each value. Two fetch the first digit, and two clamp the sum."""
        return 2 + self._partial_latency + self._sum_digits + 2

    @cached_property
    def _bias_zeros(self) -> int:
        """The low digits that are 0 in every bias, once it is in line with the whole product."""
        return (self.dropped_bits + trailing_zeros(self.bias)) // self.digit_bits

    @cached_property
    def _stored_digits(self) -> int:
        bias_digits = ceil_div(self.dropped_bits + signed_bits(self.bias), self.digit_bits)
        factor_digits = ceil_div(signed_bits(self.factor), self.digit_bits)
        return min(max(factor_digits, bias_digits - self._bias_zeros), self._sum_digits)

    def _layouts(self, rows: int) -> tuple[int, int]:
        """The memory's depth with addresses {digit, row}, and with {row, digit}."""
        return self._stored_digits << clog2(rows), rows << clog2(self._stored_digits)

    def _memories(self, rows: int, style: str, family: Family) -> Parts:
        digits = memory_cost.rom(2 * self.digit_bits, min(self._layouts(rows)), style, family)
        if rows == len(self.factor):
            return {"digits": digits}
        numbers = memory_cost.rom(clog2(rows), len(self.factor), "distributed", family)
        return {"digits": digits + numbers + Resources(ff=clog2(rows))}

    @cached_property
    def _first_equal(self) -> Array:
        """For each channel, the first that has its factor and its bias."""
        pairs = np.stack([self.factor, self.bias], axis=1)
        _, first, number = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
        return np.asarray(first[number.ravel()])

    @cached_property
    def _distinct(self) -> Array:
        return np.unique(self._first_equal)

    def _row_channels(self, style: str) -> Array:
        """The channel of each row. Equal ones, such as pruning leaves, share a row if that pays."""

        def size(channels: Array) -> float:
            return memory_cost.as_luts(
                self._memories(len(channels), style, REFERENCE_FAMILY)["digits"]
            )

        return min(np.arange(len(self.factor)), self._distinct, key=size)

    def parts(self, style: str, family: Family) -> Parts:
        x_bits, digit_bits = self.x_type.bits, self.digit_bits
        bias_line = digit_bits * (self._partial_latency + self._bias_zeros)
        adders = Resources(lut=digit_bits * (x_bits + 3), ff=(2 * digit_bits + 1) * x_bits)
        counters = logic_cost.counter(self.steps) + logic_cost.counter(len(self.factor))
        return self._memories(len(self._row_channels(style)), style, family) | {
            "serial adders": adders + Resources(ff=bias_line),
            "serial control": counters + Resources(lut=6, ff=4),
        }

    def _contents(self, style: str) -> tuple[dict[str, int], dict[str, Image]]:
        """The memories, and the numbers that say how to read them."""
        channels, folds = self._row_channels(style), len(self.factor)
        rows, (by_digit, by_row) = len(channels), self._layouts(len(channels))
        row_major = by_row < by_digit
        images = {"digits": Image(self._words(channels, row_major), self.digit_bits)}
        if rows < folds:
            next_rows = np.roll(np.searchsorted(channels, self._first_equal), -1)
            images["rows"] = Image(next_rows[:, None], max(clog2(rows), 1))
        layout = {
            "FOLDS": folds,
            "DIGIT_BITS": self.digit_bits,
            "ROWS": rows,
            "STORED": self._stored_digits,
            "BIAS_ZEROS": self._bias_zeros,
            "ROW_STRIDE": 1 << clog2(self._stored_digits) if row_major else 1,
            "DIGIT_STRIDE": 1 if row_major else 1 << clog2(rows),
        }
        return layout, images

    def rtl(self, style: str) -> tuple[dict[str, Parameter], dict[str, Image]]:
        layout, images = self._contents(style)
        parameters: dict[str, Parameter] = {
            **layout,
            "BLOCK": style == "block",
            "STEPS": self.steps,
        }
        for name, image in images.items():
            if memory_cost.is_inline(image.width, len(image.words), _style_of(name, style)):
                parameters[f"{name.upper()}_INLINE"] = True
                parameters[f"{name.upper()}_COLUMNS"] = columns(image)
        return parameters, images

    def hls(self, style: str) -> tuple[dict[str, Constant], dict[str, Rom]]:
        layout, images = self._contents(style)
        memories = {
            name: Rom.packed(image.words, int(image.bits), _style_of(name, style))
            for name, image in images.items()
        }
        return {**layout, "DIGITS": self._sum_digits, "STEPS_EACH": self.steps}, memories

    def _words(self, channels: Array, row_major: bool) -> Array:
        """[address, (factor, bias)]: the digits, with the inner field of an address padded."""
        # Python's integers, since a bias that is in line with its product may pass 64 bits.
        factor, bias = (terms[channels].astype(object) for terms in (self.factor, self.bias))
        bias = bias << self.dropped_bits >> self._bias_zeros * self.digit_bits
        positions = self.digit_bits * np.arange(self._stored_digits).astype(object)
        digits = np.stack([factor, bias], axis=1)[:, None] >> positions[:, None]
        digits = (digits % (1 << self.digit_bits)).astype(np.int64)  # [row, digit, 2]
        digits = digits if row_major else digits.swapaxes(0, 1)
        inner = digits.shape[1]
        return np.pad(digits, ((0, 0), (0, (1 << clog2(inner)) - inner), (0, 0))).reshape(-1, 2)
