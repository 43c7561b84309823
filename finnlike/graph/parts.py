"""Boxes within tensors, and the record of which tensors a model holds only boxes of."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from math import prod
from typing import NamedTuple, TypeAlias

from finnlike.graph.graph import Graph
from finnlike.graph.types import Shape

#: A run of indices along each axis.
Box: TypeAlias = tuple[range, ...]
_KEY = "finnlike.parts"


def whole(shape: Shape) -> Box:
    return tuple(map(range, shape))


def shape_of(box: Box) -> Shape:
    return tuple(map(len, box))


def volume(box: Box) -> int:
    return prod(shape_of(box))


def hull(boxes: Iterable[Box]) -> Box:
    """The least box that holds them all."""
    by_axis = zip(*boxes, strict=True)
    return tuple(range(min(r.start for r in runs), max(r.stop for r in runs)) for runs in by_axis)


class Part(NamedTuple):
    """The tensor `name` is this box of a tensor of the source model, which has that shape."""

    name: str
    box: Box
    whole_shape: Shape

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(slice(run.start, run.stop) for run in self.box)


def parts_metadata(parts: Mapping[str, list[Part]]) -> dict[str, str]:
    """The metadata from which `parts_of` answers."""
    text = json.dumps(parts, default=lambda run: [run.start, run.stop])
    return {_KEY: text} if parts else {}


def parts_of(graph: Graph) -> dict[str, list[Part]]:
    """By name, the source's tensors of which the graph computes only what is read."""
    return {
        tensor: [
            Part(name, tuple(range(*run) for run in box), tuple(shape))
            for name, box, shape in parts
        ]
        for tensor, parts in json.loads(graph.metadata.get(_KEY, "{}")).items()
    }
