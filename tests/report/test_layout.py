from itertools import combinations, pairwise

import numpy as np
import pytest

from finnlike.report.html.fifo_fill import peak_fill
from finnlike.report.html.layout import BOX_HEIGHT, BOX_WIDTH, lay_out


def stretches(route):
    return [(sorted((a[0], b[0])), sorted((a[1], b[1]))) for a, b in pairwise(route)]


def overlap(one, other):
    return min(one[1], other[1]) - max(one[0], other[0])


@pytest.mark.parametrize("seed", range(5))
def test_arrows_join_their_boxes_and_cross_no_box_and_share_no_lane(seed):
    rng, boxes = np.random.default_rng(seed), 40
    skips = [tuple(sorted(rng.choice(boxes, 2, replace=False).tolist())) for _ in range(15)]
    arrows = [*pairwise(range(boxes)), *skips, (0, 1)]
    layout = lay_out(boxes, arrows)
    areas = [((x, x + BOX_WIDTH), (y, y + BOX_HEIGHT)) for x, y in layout.corners]
    for ends, route in zip(arrows, layout.routes, strict=True):
        for box, (x, y) in zip(ends, (route[0], route[-1]), strict=True):
            assert overlap(areas[box][0], (x, x)) >= 0 and overlap(areas[box][1], (y, y)) >= 0
        assert all(0 <= x <= layout.width and 0 <= y <= layout.height for x, y in route)
        for xs, ys in stretches(route):
            assert not any(
                xs[0] < w[1] and w[0] < xs[1] and ys[0] < h[1] and h[0] < ys[1] for w, h in areas
            )
    for one, other in combinations(map(stretches, layout.routes), 2):
        level = ((a, b) for a in one for b in other if a[1][0] == a[1][1] == b[1][0] == b[1][1])
        assert all(overlap(a[0], b[0]) <= 0 for a, b in level)


@pytest.mark.parametrize(
    ("arrivals", "departures", "period", "fill"),
    [
        ([0, 1, 2], [1, 2, 3], 3, 1),
        ([0, 1, 2], [3, 5, 7], 10, 3),
        ([0, 1, 2], [2, 5, 7], 10, 2),
        ([0, 5], [21, 26], 10, 5),
    ],
)
def test_peak_fill_counts_the_beats_of_earlier_frames_too(arrivals, departures, period, fill):
    times = np.array(arrivals).take, np.array(departures).take
    assert peak_fill(*times, len(arrivals), period, depth=99) == fill
