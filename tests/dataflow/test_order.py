"""An Order, after any chain of views, is the array that numpy gives."""

from math import prod

import numpy as np
import pytest

from finnlike.dataflow.order import Order, concatenate, numbered
from finnlike.dataflow.stream import divisors


def some_shape(rng, size):
    shape = []
    for _ in range(rng.integers(0, 4)):
        shape.append(int(rng.choice(divisors(size // prod(shape)))))
    return (*shape, size // prod(shape))


def some_slice(rng, size):
    first, last = sorted(rng.integers(size, size=2))
    forwards = slice(first, last + 1, rng.integers(1, 3))
    return (slice(None), forwards, slice(last, None, -rng.integers(1, 3)))[rng.integers(3)]


def some_view(rng, order, array):
    axis = int(rng.integers(array.ndim))
    size = array.shape[axis]
    match rng.integers(7 if array.size < 2000 else 3):
        case 0:
            shape = some_shape(rng, array.size)
            return order.reshape(shape), array.reshape(shape)
        case 1:
            axes = rng.permutation(array.ndim)
            return order.transpose(axes), array.transpose(axes)
        case 2:
            key = tuple(some_slice(rng, n) for n in array.shape)
            return order[key], array[key]
        case 3:
            shape = (2, *(3 if n == 1 else n for n in array.shape))
            return order.broadcast(shape), np.broadcast_to(array, shape)
        case 4:
            resized = np.arange(size * 3 // 2) * 2 // 3
            reflected = np.pad(np.arange(size), 1, "reflect")
            picks = (resized, reflected, rng.permutation(size))[rng.integers(3)]
            return order.take(picks, axis), array.take(picks, axis)
        case 5:
            key = tuple(slice(None, None, rng.choice([1, 1, -1])) for _ in array.shape)
            return concatenate(order, order[key], axis), np.concatenate([array, array[key]], axis)
    elements = rng.integers(array.size, size=(3, 1)) // 2 + np.arange(-(-array.size // 2))
    return order.at(Order.of(elements)), array.ravel()[elements]


@pytest.mark.parametrize("seed", range(4))
def test_views_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    for _ in range(12):
        shape = some_shape(rng, int(rng.choice([1, 24, 60, 144, 210, 256])))
        order, array = numbered(shape), np.arange(prod(shape)).reshape(shape)
        for _ in range(6):
            order, array = some_view(rng, order, array)
            np.testing.assert_array_equal(np.asarray(order), array, strict=False)
            assert order.shape == array.shape
            assert order == Order.of(array), "equal arrays have one normal form"
            assert (order.min(), order.max()) == (array.min(), array.max())
            assert order.is_numbered == np.array_equal(array.ravel(), np.arange(array.size))
            values, firsts, places = np.unique(array, return_index=True, return_inverse=True)
            assert order.first_of_each() == Order.of(firsts)
            periods = (n for n in divisors(array.size) if not np.ptp(array.reshape(-1, n), 0).any())
            assert order.period == next(periods)
            assert order.unique() == (Order.of(values), Order.of(places.reshape(array.shape)))
            assert order.argsort() == Order.of(np.argsort(array, axis=None, kind="stable"))
        least = np.asarray(order.unbroadcast())
        np.testing.assert_array_equal(np.broadcast_to(least, array.shape), array)
        assert all(n == 1 or np.ptp(least, axis).any() for axis, n in enumerate(least.shape))


def test_different_arrays_differ():
    assert Order.of(np.array([0, 2, 1])) != Order.of(np.array([0, 1, 3]))
    assert Order.of(np.array([0, 2, 1])) != Order.of(np.array([0, 0, 0]))
    assert numbered((2, 3)) != numbered((3, 2))


def test_only_an_irregular_axis_is_listed():
    """The frame is far too large to list."""
    rows, columns = 10_007, 1 << 30
    image = numbered((1, rows, columns, 12)).transpose((0, 3, 1, 2))
    shuffled = image.reshape((1, 2, 2, 3, rows, columns)).transpose((0, 3, 4, 1, 5, 2))
    cropped = shuffled.reshape((1, 3, 2 * rows, 2 * columns))[:, :, 1:, 2:-2]
    assert [loop.count for loop in cropped.loops if loop.listed is not None] == [2 * rows - 1]
    reflected = image.take(np.pad(np.arange(rows), 2, "reflect"), axis=2)
    used, places = reflected.unique()
    assert used.is_numbered
    assert places == reflected
    assert image.argsort().argsort() == image.ravel()
