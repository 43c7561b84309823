"""What a layer asks of the HLS writer: a function template, its constants and its memories."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from finnlike.dataflow.stream import Stream
from finnlike.graph.types import Array, IntType

#: A number or flag, an `ap_int` type, or an `fl::List`.
Constant = int | bool | IntType | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Rom:
    """A constant C array [bank][address]. All its banks can be read in one cycle."""

    banks: Array
    #: "distributed" or "block"; None leaves it to the compiler.
    style: str | None = None

    @classmethod
    def packed(cls, words: Array, bits: int, style: str | None = None) -> Rom:
        """[address, lane] integers of `bits` each, packed into 64-bit banks for `fl::field`.

        Native integers keep a large table quick to compile: an array of `ap_int` is initialised
        by one constructor call per element.
        """
        per_bank = min(64 // bits, words.shape[1])
        padded = np.pad(words, ((0, 0), (0, -words.shape[1] % per_bank))).astype(np.uint64)
        fields = padded.reshape(len(words), -1, per_bank) & np.uint64((1 << bits) - 1)
        shifts = np.arange(0, per_bank * bits, bits, dtype=np.uint64)
        return cls(np.bitwise_or.reduce(fields << shifts, axis=2).T, style)


@dataclass(frozen=True)
class Ram:
    """A static array [banks][depth] of the beats of `stream`, each bank with two ports."""

    stream: Stream
    depth: int
    #: "distributed", "block" or "ultra"; None leaves it to the compiler.
    style: str | None = None
    banks: int = 1


@dataclass(frozen=True, eq=False)
class Kernel:
    """The call `function<C>(inputs..., outputs..., memories...)`, which handles one frame.

    Each port is an `hls::stream` of `fl::Beat`, and C is a struct of the `constants`. Where
    C::STEPS is 1 the whole function is pipelined, since it has no loop to rewind.
    """

    function: str
    #: The file that defines it.
    header: Path
    constants: Mapping[str, Constant] = field(default_factory=dict)
    memories: Mapping[str, Rom | Ram] = field(default_factory=dict)
    #: Input beats that the RTL can take in while its output is stalled, and this cannot.
    #: The stream before it is made that much deeper. A tuple has a figure for each input.
    lookahead: int | tuple[int, ...] = 0

    def lookahead_at(self, port: int) -> int:
        return self.lookahead[port] if isinstance(self.lookahead, tuple) else self.lookahead
