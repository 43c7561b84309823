"""Groups the boxes of a large sketch into the source model's blocks.

Exporters put a node's modules in its name, as in /model.2/m.0/cv1/Conv. Where the names say too
little, the graph is cut where the fewest arrows cross, which is between residual blocks.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from itertools import accumulate, groupby, takewhile
from operator import eq
from typing import NamedTuple, TypeAlias

from finnlike.report.html.sketch import Sketch

#: The most groups in one drawing, before a few more for the arrows that enter and leave it.
MOST_GROUPS = 36
#: A smaller module is not worth a click.
_FEWEST_BOXES = 3
#: A module with more than this share of a drawing's boxes is shown by its parts.
_LARGEST_SHARE = 0.6
#: A section that is cut from the graph has about this many groups, or more in a long graph.
_SECTION_LENGTH = 14

_Path: TypeAlias = tuple[str, ...]


class Group(NamedTuple):
    """One box of a drawing: these boxes of the sketch. Only a module of the source has a path."""

    members: Sequence[int]
    path: _Path = ()


class Hierarchy:
    """The modules that a sketch's boxes lie in. Boxes go by their numbers in the sketch."""

    def __init__(self, sketch: Sketch) -> None:
        self._boxes = sketch.boxes
        self._sources: dict[int, list[int]] = {box: [] for box in range(len(sketch.boxes))}
        self._sinks: dict[int, list[int]] = defaultdict(list)
        for source, sink, _ in sketch.arrows:
            self._sources[sink].append(source)
            self._sinks[source].append(sink)
        self._paths = self._module_paths()
        #: The boxes in a dependency order that keeps each module together, where one does.
        self.order = self._module_order()

    def groups(self, members: Sequence[int]) -> list[Group]:
        """The boxes of the drawing of a stretch of `order`. Each is a shorter stretch."""
        if len(members) <= MOST_GROUPS:
            return [Group([box]) for box in members]
        groups = list(self._modules(members, 1, _LARGEST_SHARE * len(members)))
        if len(groups) <= MOST_GROUPS:
            return groups
        # A model's inputs and outputs stay in view.
        runs = groupby(groups, lambda group: self._boxes[group.members[0]].kind == "port")
        return [g for is_port, run in runs for g in (run if is_port else self._sections([*run]))]

    def _module_paths(self) -> list[_Path]:
        """A layer whose name says nothing lies with the one before it, and a fork with the next."""
        paths: list[_Path] = []
        for number, box in enumerate(self._boxes):
            name = box.origin.partition(";")[0]  # TensorFlow joins the names of fused nodes
            separator = "/" if "/" in name else "."
            path = tuple(filter(None, name.split(separator)[:-1]))
            if box.kind == "hardware" and separator not in name and self._sources[number]:
                path = paths[self._sources[number][0]]
            paths.append(path)
        for number, box in reversed([*enumerate(self._boxes)]):
            if box.kind == "hardware" and not box.origin and self._sinks[number]:
                paths[number] = paths[self._sinks[number][0]]
        return paths

    def _module_order(self) -> list[int]:
        sorter, order = TopologicalSorter(self._sources), list[int]()
        sorter.prepare()
        ready = set(sorter.get_ready())
        while ready:
            last = self._paths[order[-1]] if order else ()
            box = min(ready, key=lambda b: (-_shared_depth(self._paths[b], last), b))
            order.append(box)
            sorter.done(box)
            ready = ready.union(sorter.get_ready()) - {box}
        return order

    def _modules(self, members: Sequence[int], depth: int, largest: float) -> Iterator[Group]:
        for path, boxes in groupby(members, lambda box: self._paths[box][:depth]):
            run = list(boxes)
            if len(path) < depth or len(run) < _FEWEST_BOXES:
                yield from (Group([box]) for box in run)
            elif len(run) > largest:
                yield from self._modules(run, depth + 1, largest)
            else:
                yield Group(run, path)

    def _sections(self, groups: list[Group]) -> Iterator[Group]:
        """Joins groups into sections of about equal length, cut at the narrowest places."""
        length = max(_SECTION_LENGTH, 2 * len(groups) // MOST_GROUPS)
        crossing, start = self._crossing_arrows(groups), 0
        while start < len(groups):
            ideal, end = start + length, len(groups)
            if ideal + length // 2 < len(groups):
                places = range(ideal - length // 2, ideal + length // 2 + 1)
                ranks = (
                    (crossing[p], not self._begins(groups[p]), abs(p - ideal), p) for p in places
                )
                *_, end = min(ranks)
            yield Group([box for group in groups[start:end] for box in group.members])
            start = end

    def _crossing_arrows(self, groups: list[Group]) -> list[int]:
        """For each group: how many arrows lead from before it to it or beyond."""
        position = {box: number for number, group in enumerate(groups) for box in group.members}
        changes = [0] * (len(groups) + 1)
        for source, first in position.items():
            for sink in self._sinks[source]:
                changes[first + 1] += 1
                changes[position.get(sink, len(groups) - 1) + 1] -= 1
        return list(accumulate(changes))

    def _begins(self, group: Group) -> bool:
        """Whether it is a module, or starts a branch or the layers of a matrix product."""
        first = group.members[0]
        box = self._boxes[first]
        if group.path or len(self._sinks[first]) > 1:
            return True
        before = [self._boxes[source].origin for source in self._sources[first]]
        after = [self._boxes[sink] for sink in self._sinks[first]]
        multiplies = box.macs or any(each.macs and each.origin == box.origin for each in after)
        return bool(multiplies) and box.origin not in before


def _shared_depth(one: _Path, other: _Path) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
