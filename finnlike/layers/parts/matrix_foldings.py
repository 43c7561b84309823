"""The lane counts that a matrix layer offers the planner."""

from collections.abc import Iterator
from itertools import product
from math import prod

from finnlike.dataflow.folding import Folding, Pins
from finnlike.dataflow.stream import divisors, lane_counts
from finnlike.graph.types import Shape
from finnlike.layers.parts.pixel_batches import PixelBatches
from finnlike.layers.parts.tiling import Tiling

#: The batches of pixels that are offered where none is pinned.
_BATCHES = (2, 4)
#: With fewer weights in a word, a batch's buffers cost more than the narrower word saves.
_MIN_SHARED_WEIGHTS = 16


def matrix_foldings(shape: Shape, taps: int, pixels: Shape, pins: Pins) -> Iterator[Folding]:
    """Lanes go to one group's matrix first, then to whole groups, and then to whole pixels.

    A batch of pixels may also share the weights of a folded matrix.
    """
    groups, operands, results = shape
    pinned_pe, pinned_pixels = pins.get("pe"), pins.get("pixels")
    simds = {*lane_counts(operands, pins.get("simd")), *lane_counts(operands // taps)}
    tiles = [Folding(*lanes) for lanes in product(lane_counts(results, pinned_pe), sorted(simds))]
    pinned_ways = pinned_pe // results if isinstance(pinned_pe, int) else None
    for ways in lane_counts(groups, pinned_ways)[1:]:
        tiles += [Folding(ways * results, simd) for simd in divisors(operands)]
    yield from tiles

    whole = Folding(groups * results, operands)
    for count in lane_counts(pixels[-1] if pixels else 1, pinned_pixels)[1:]:
        yield whole._replace(pixels=count)

    folded = (f for f in tiles if f != whole)
    if isinstance(pinned_pixels, int) and pinned_pixels > 1:
        yield from (f._replace(pixels=min(pinned_pixels, prod(pixels))) for f in folded)
    elif not pins.keys() & {"pe", "simd"}:
        for f in folded:
            yield from _useful_batches(shape, taps, prod(pixels), f)


def _useful_batches(shape: Shape, taps: int, frame_pixels: int, f: Folding) -> Iterator[Folding]:
    """Those that leave no PE idle, and have few, since results are dear to buffer."""
    groups, _, results = shape
    divides, is_narrow = groups * results % f.pe == 0, f.pe <= f.simd or groups > 1
    if divides and is_narrow and f.pe * f.simd >= _MIN_SHARED_WEIGHTS:
        tiling = Tiling.of(shape, taps, f)
        for pixels in _BATCHES:
            if pixels <= frame_pixels and PixelBatches(tiling, pixels, frame_pixels).keeps_busy:
                yield Folding(f.pe, f.simd, pixels)
