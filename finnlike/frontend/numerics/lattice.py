"""Finds the scale of which some floats are whole multiples: exactly, or but for their rounding."""

import numpy as np

from finnlike.graph.types import Array

#: Relative error allowed in a multiple: the rounding of two float32 values.
SLACK = 2.0**-23
#: Past this, nearly any float32 passes for a multiple.
_LARGEST_MULTIPLE = 1 << 17
#: A value this much smaller than the median counts as zero, as in a channel that has died.
_NEGLIGIBLE = 2.0**-48
#: An offset this much smaller than every multiplier is what float64 left of terms that cancel.
_CANCELLED = 2.0**-40
_MANTISSA_BITS = 24


def are_multiples(rows: Array, scales: Array | float) -> Array:
    """For each row: whether its values are multiples of its scale."""
    multiples = rows / np.reshape(scales, (-1, 1))
    return np.asarray(~_misses(multiples).any(axis=1))


def _misses(multiples: Array) -> Array:
    """Whether each is further from a whole number than rounding explains."""
    return np.asarray(np.abs(multiples - np.rint(multiples)) > SLACK * np.abs(multiples))


def coarsest_scales(rows: Array) -> Array:
    """The largest scale of which each row is multiples; NaN if none. A row of zeros gets 1.

    It starts at the row's least size, and is divided until no value misses.
    """
    sizes = np.sort(np.abs(rows).astype(np.float64), axis=1)
    least = np.where(sizes > 0, sizes, np.inf).min(axis=1)
    scales = np.where(np.isfinite(least), least, 1.0)
    pending = np.arange(len(rows))
    while len(pending):
        multiples = sizes[pending] / scales[pending, None]
        misses = _misses(multiples)
        hopeless = multiples[:, -1] > _LARGEST_MULTIPLE
        scales[pending[hopeless]] = np.nan
        refine = misses.any(axis=1) & ~hopeless
        first_miss = multiples[np.arange(len(multiples)), misses.argmax(axis=1)]
        pending = pending[refine]
        scales[pending] /= _denominators(first_miss[refine])
    return scales


def _denominators(ratios: Array) -> Array:
    """The least whole numbers that make these whole, by continued fractions."""
    before, current = np.zeros_like(ratios), np.ones_like(ratios)
    rest = ratios % 1
    while (pending := _misses(ratios * current)).any():
        term, rest[pending] = np.divmod(1 / rest[pending], 1)
        before[pending], current[pending] = (
            current[pending],
            term * current[pending] + before[pending],
        )
    return current


def is_float32(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(values == values.astype(np.float32))


def _odd_and_power(values: Array) -> tuple[Array, Array]:
    """Each float32's size as an odd number times a power of two. Zero is 0 times infinity."""
    fraction, exponent = np.frexp(np.abs(values).astype(np.float64))
    mantissa = np.ldexp(fraction, _MANTISSA_BITS).astype(np.int64)
    lowest_bit = np.maximum(mantissa & -mantissa, 1)
    power = np.ldexp(lowest_bit.astype(np.float64), exponent - _MANTISSA_BITS)
    return mantissa // lowest_bit, np.where(values == 0, np.inf, power)


def lowest_bits(values: Array) -> Array:
    """The greatest power of two that divides each float32."""
    return _odd_and_power(values)[1]


def greatest_divisors(rows: Array) -> Array:
    """The greatest number that divides all float32 values of a row exactly; 0 if they are all 0."""
    odd, power = _odd_and_power(rows)
    return np.asarray(np.gcd.reduce(odd, axis=1) * np.nan_to_num(power.min(axis=1), posinf=0))


def without_negligible(values: Array) -> Array:
    """The values, with 0 for those that count as that."""
    sizes = np.abs(values)
    typical = np.quantile(sizes[sizes > 0], 0.5, method="lower") if sizes.any() else 0
    return np.where(sizes > _NEGLIGIBLE * typical, values, 0)


def common_scales(rows: Array, exact: Array | None = None) -> Array:
    """A scale for each row, of which the `exact` values are exact multiples.

    By default those are the float32 values, which the source can use with no error. It must have
    rounded any other, such as a product of two float32s, so those are multiples to within as much.
    """
    sizes = np.abs(without_negligible(rows))
    exact = is_float32(sizes) if exact is None else exact
    divisors = greatest_divisors(np.where(exact, sizes, 0))
    sizes = np.column_stack([divisors, np.where(exact, 0, sizes)])

    # The scale divides this: the exact values' divisor, or else the least value.
    least = np.nan_to_num(np.where(sizes > 0, sizes, np.inf).min(axis=1), posinf=1)
    anchors = np.where(divisors > 0, divisors, least)
    scales = anchors / np.nan_to_num(np.rint(anchors / coarsest_scales(sizes)), nan=1)
    pending = np.arange(len(rows))
    while len(pending := pending[~are_multiples(sizes[pending], scales[pending])]):
        scales[pending] /= 2
    return np.asarray(scales)


def elementwise_scales(*arrays: Array) -> Array:
    """The common scale of each element of the first array and its counterparts in the others."""
    rows = np.stack(np.broadcast_arrays(*arrays), axis=-1)
    return common_scales(rows.reshape(-1, len(arrays))).reshape(rows.shape[:-1])


def common_scale(multipliers: Array, *offsets: Array) -> float:
    """One scale of which all the multipliers and offsets of some lines are multiples.

    Offsets are exact multiples only if some multiplier is a float32. Under any other the source
    rounds its terms, and an exact offset would only cost hardware.
    """
    multipliers = np.unique(np.abs(multipliers))
    terms = np.unique(np.concatenate([np.abs(part).ravel() for part in offsets]))
    nonzero = multipliers[multipliers > 0]
    terms = terms[terms > _CANCELLED * min(nonzero, default=0)]
    exact_offsets = not nonzero.size or is_float32(nonzero).any()
    exact = np.concatenate([is_float32(multipliers), is_float32(terms) & exact_offsets])
    return float(common_scales(np.concatenate([multipliers, terms])[None], exact[None])[0])
