"""How a large drawing folds: by the names of the source's nodes, or else by its graph."""

import re

import numpy as np
import pytest

from finnlike.report.html.blocks import MOST_GROUPS
from finnlike.report.html.diagram import draw_folded
from finnlike.report.html.sketch import Arrow, Box, Sketch


class Graph(Sketch):
    def add(self, origin, *sources, kind="hardware", **fields):
        number = len(self.boxes)
        self.boxes.append(Box(kind, f"L{number}", "", f"L{number}", origin, **fields))
        self.arrows += [Arrow(source, number) for source in sources]
        return number

    def residual(self, x, prefix):
        """Six boxes: a fork, two convolutions of two layers each, and a sum."""
        y = fork = self.add("", x)
        for conv in (f"{prefix}conv1/Conv", f"{prefix}conv2/Conv") if prefix else ("c1", "c2"):
            y = self.add(conv, self.add(conv, y), macs=1)
        return self.add(f"{prefix}Add", y, fork)


def layers(drawing):
    """The numbers of the boxes in a drawing and in its blocks."""
    own = re.findall(r'class="(?:hardware|bottleneck)">\s*<title>L(\d+)', drawing.svg)
    return sorted([*map(int, own), *(n for _, inner in drawing.blocks for n in layers(inner))])


def titles(drawing):
    return [block.title for block, _ in drawing.blocks]


def test_blocks_are_the_modules_in_the_names_below_what_all_share():
    graph = Graph()
    x = graph.add("", kind="port")
    for stage in range(3):
        for block in range(7):
            x = graph.residual(x, f"/net/stage{stage}/{block}/")
    graph.add("/net/fc/Gemm", x, is_bottleneck=True)
    drawing = draw_folded(graph, {"L1": 0.25, "L2": 0.5})
    assert titles(drawing) == ["stage0", "stage1", "stage2"]
    first, inner = drawing.blocks[0]
    assert first.detail == "42 layers, cost 75%"
    assert titles(inner) == [f"stage0/{block}" for block in range(7)]
    assert layers(inner.blocks[0][1]) == [1, 2, 3, 4, 5, 6]


def test_modules_that_the_exporter_interleaved_are_brought_together():
    graph = Graph()
    a = b = graph.add("", kind="port")
    for step in range(20):
        a, b = graph.add(f"box.{step}", a), graph.add(f"cls.{step}", b, is_bottleneck=step == 9)
    drawing = draw_folded(graph, {})
    assert titles(drawing) == ["box", "cls"]
    assert [block.is_bottleneck for block, _ in drawing.blocks] == [False, True]


def test_with_no_names_the_cuts_fall_between_residual_blocks():
    graph = Graph()
    x = graph.add("", kind="port")
    for _ in range(20):
        x = graph.residual(x, "")
    sections = [layers(inner) for _, inner in draw_folded(graph, {}).blocks]
    assert len(sections) > 5
    assert all(section[0] % 6 == 1 and len(section) % 6 == 0 for section in sections)


@pytest.mark.parametrize("named", [False, True])
def test_every_layer_is_drawn_once_and_no_drawing_is_crowded(named):
    graph, rng = Graph(), np.random.default_rng(1)
    graph.add("", kind="port")
    for number in range(1, 700):
        origin = f"/m{number // 9}/{rng.integers(2)}/Conv" if named else f"Conv_{number}"
        graph.add(origin, *{number - 1, max(number - int(rng.geometric(0.5)), 0)})
    drawing = draw_folded(graph, {})
    assert layers(drawing) == list(range(1, 700))
    waiting = [drawing]
    while waiting:
        drawing = waiting.pop()
        waiting += [inner for _, inner in drawing.blocks]
        assert len(re.findall('class="(hardware|block)"', drawing.svg)) <= MOST_GROUPS
