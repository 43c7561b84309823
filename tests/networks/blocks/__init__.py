"""Further blocks for the random networks, one family to a file. Every file here is imported.

A block is a function `(net, x)` that takes a quantized tensor of a RandomNet, of any rank from 2
up, and gives one. Whether a seed draws a block depends on the two alone, so adding a block changes
only the networks that draw it.
"""

import importlib
import pkgutil
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Block(NamedTuple):
    add: Callable
    share: float
    opset: int


BLOCKS = {}


def block(share=0.06, opset=13):
    """Declares a block, which this share of the networks draw, from that opset on."""

    def register(add):
        BLOCKS[add.__name__] = Block(add, share, opset)
        return add

    return register


def drawn_blocks(seed):
    """The names of the blocks that this seed draws, in a seeded order."""
    draws = {name: np.random.default_rng([seed, zlib.crc32(name.encode())]) for name in BLOCKS}
    drawn = [name for name, rng in draws.items() if rng.random() < BLOCKS[name].share]
    return sorted(drawn, key=lambda name: draws[name].random())


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
