from finnlike.layers.window import Window
from tests.layers.cases import cases, int_type, pick, sizes


@cases(Window, 48)
def window(rng):
    kernel, stride, dilation = (
        sizes(rng, 4, 4),
        sizes(rng, 3, 3),
        pick(rng, (1, 1), sizes(rng, 2, 3)),
    )
    pads = pick(rng, (0, 0, 0, 0), (1, 1, 1, 1), tuple(n - 1 for n in sizes(rng, 4, 4, 4, 4)))
    least = [max((kernel[i] - 1) * dilation[i] + 1 - pads[i] - pads[2 + i], 1) for i in (0, 1)]
    height, width = (n + int(rng.integers(7)) for n in least)
    groups, dtype = pick(rng, 1, 1, 2, 3), int_type(rng)
    shape = (pick(rng, 1, 1, 2), height, width, groups * pick(rng, 1, 1, 2, 3, 5))
    pad_value, tight = pick(rng, 0, dtype.lo, 1), kernel[1] == 1
    return Window(shape, dtype, kernel, stride, dilation, pads, pad_value, groups, tight)
