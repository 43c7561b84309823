"""What each quantizing operator computes, and the grid that its results lie on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .errors import DataError
from .minifloat import ONNX_MINIFLOATS, Minifloat, nearest_codes
from .packing import Array

Attrs = Mapping[str, Any]

#: onnx.TensorProto.FLOAT16. A driver runs this file, and has no onnx.
_FLOAT16 = 10
#: float32's rounding can take a scaled value with a longer mantissa than this to its neighbour.
_DISTINCT_BITS = 21

_ROUNDING: dict[str, Callable[[Array], Array]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "ROUND_TO_EVEN": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "DOWN": np.trunc,
    "ROUND_TO_ZERO": np.trunc,
    "UP": lambda x: np.copysign(np.ceil(np.abs(x)), x),
    "HALF_UP": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "HALF_DOWN": lambda x: np.copysign(np.ceil(np.abs(x) - 0.5), x),
}


@dataclass(frozen=True)
class Grid:
    """The values scale x code + offset, for the integer codes from `lo` to `hi`."""

    scale: Array
    offset: Array
    lo: Array
    hi: Array
    #: Whether codes 0 and 1 stand for -1 and +1.
    bipolar: bool = False
    #: For a minifloat: the bits after its leading one. Only codes with no more than that occur.
    mantissa_bits: int | None = None

    @classmethod
    def of(cls, scale: Any, zero: Any, lo: Any, hi: Any) -> Grid:
        """The grid of (code - zero) x scale."""
        step = np.asarray(scale, np.float64)
        offset = np.asarray(-np.asarray(zero, np.float64) * step + 0.0)
        return cls(step, offset, np.asarray(lo, np.int64), np.asarray(hi, np.int64))

    @classmethod
    def of_signs(cls, scale: Any, zero: Any = 0) -> Grid:
        """The grid of (-1 or +1, less zero) x scale."""
        grid = cls.of(2 * np.asarray(scale, np.float64), (1 + np.asarray(zero)) / 2, 0, 1)
        return cls(grid.scale, grid.offset, grid.lo, grid.hi, bipolar=True)

    @classmethod
    def of_minifloat(cls, scale: Any, kind: Minifloat) -> Grid:
        """The grid of a minifloat times scale. Code 1 is its least subnormal, as a rule."""
        unit, greatest, bits = kind.least, kind.greatest, int(np.max(kind.mantissa_bits))
        # A limit that the format cannot hold is a value all the same, and takes finer steps.
        while np.any(greatest % unit):
            unit = unit / 2
        hi = np.minimum(greatest / unit, 2.0**62)
        while np.any(nearest_codes(hi, bits) != hi):
            bits += 1
        if bits > _DISTINCT_BITS:
            hi = hi + np.ceil(hi * 2.0**-_DISTINCT_BITS)
        return replace(cls.of(np.asarray(scale, np.float64) * unit, 0, -hi, hi), mantissa_bits=bits)

    def codes(self, values: Array) -> Array:
        multiples = (values - self.offset) / self.scale
        return nearest_codes(multiples, self.mantissa_bits).astype(np.int64)


def _round(attrs: Attrs, default: str, x: Array) -> Array:
    mode = str(attrs.get("rounding_mode", default)).upper()
    if mode not in _ROUNDING:
        raise DataError(f"Unknown rounding mode '{mode}'. Use one of {', '.join(_ROUNDING)}.")
    return _ROUNDING[mode](x)


def _limits(attrs: Attrs, bits: Array) -> tuple[Array, Array]:
    levels = 2.0 ** np.asarray(bits, np.float64)
    narrow = attrs.get("narrow", 0)
    if attrs.get("signed", 1):
        return narrow - levels / 2, levels / 2 - 1
    return 0 * levels, levels - 1 - narrow


def _clip(x: Array, lo: Any, hi: Any) -> Array:
    return np.clip(x, np.asarray(lo, x.dtype), np.asarray(hi, x.dtype))


def _is_sign(attrs: Attrs, bits: Array) -> bool:
    return bool(attrs.get("signed", 1)) and bool(np.all(bits == 1))


def _sign(x: Array) -> Array:
    return np.where(x >= 0, 1, -1).astype(x.dtype)


def _quant(attrs: Attrs, x: Array, scale: Array, zero: Array, bits: Array) -> Array:
    y = x / scale + zero
    y = (
        _sign(y)
        if _is_sign(attrs, bits)
        else _round(attrs, "ROUND", _clip(y, *_limits(attrs, bits)))
    )
    return (y - zero) * scale


def _quant_grid(attrs: Attrs, scale: Array, zero: Array, bits: Array) -> Grid:
    if _is_sign(attrs, bits):
        return Grid.of_signs(scale, zero)
    return Grid.of(scale, zero, *_limits(attrs, bits))


def _float_quant(attrs: Attrs, x: Array, scale: Array, *fields: Array) -> Array:
    overflow = None
    if not attrs.get("saturation", 1):
        if not attrs.get("has_inf") and not attrs.get("has_nan"):
            raise DataError("A FloatQuant that does not saturate needs has_inf or has_nan.")
        overflow = np.inf if attrs.get("has_inf") else np.nan
    y = Minifloat(*fields).rounded(x / scale, partial(_round, attrs, "ROUND"), overflow)
    return np.asarray(y * scale)


def _float_quant_grid(attrs: Attrs, scale: Array, *fields: Array) -> Grid:
    return Grid.of_minifloat(scale, Minifloat(*fields))


def _trunc_divisor(scale: Array, out_scale: Array) -> Array:
    return 2 ** np.rint(np.log2(out_scale / scale))


def _trunc(attrs: Attrs, x: Array, scale: Array, zero: Array, bits: Array, *out: Array) -> Array:
    y = np.rint(x / scale + zero)
    if len(out) == 1:  # the five-input form neither clamps nor rescales
        return (_round(attrs, "FLOOR", y / 2 ** (bits - out[0])) - zero) * scale
    divisor = _trunc_divisor(scale, out[0])
    y = _round(attrs, "FLOOR", _clip(y / divisor, *_limits(attrs, out[1])))
    return (y - zero / divisor) * out[0]


def _trunc_grid(attrs: Attrs, scale: Array, zero: Array, bits: Array, *out: Array) -> Grid:
    if len(out) == 1:  # it does not say whether it is signed
        levels = 2.0 ** np.asarray(out[0], np.float64)
        return Grid.of(scale, zero, -levels / 2, levels - 1)
    return Grid.of(out[0], zero / _trunc_divisor(scale, out[0]), *_limits(attrs, out[1]))


def _trunc_gain(
    attrs: Attrs, scale: Array, zero: Array, bits: Array, *out: Array
) -> tuple[Array, Array]:
    """Trunc's first rounding adds half a step of the input, as seen by the floor that follows."""
    scale = scale.astype(np.float64)
    if len(out) == 1:
        gain = 2.0 ** (out[0] - bits)
        return gain, ((zero + 0.5) * gain - zero) * scale
    gain = out[0] / scale / _trunc_divisor(scale, out[0])
    return gain, gain * scale / 2


def _quantize_linear(attrs: Attrs, x: Array, scale: Array, zero: Array) -> Array:
    quotient: Array
    if attrs.get("precision") == _FLOAT16:
        quotient = (x.astype(np.float16) / scale.astype(np.float16)).astype(np.float32)
    else:
        quotient = x / scale
    if name := attrs.get("minifloat"):
        saturates = attrs.get("saturate", 1) or name.startswith("float4")
        overflow = None if saturates else np.nan if "fn" in name else np.inf
        return ONNX_MINIFLOATS[name].rounded(quotient, np.rint, overflow)
    if attrs["hi"] > 1 << 24:  # float32 could hold neither the limit nor the sum
        quotient = quotient.astype(np.float64)
    return _clip(np.rint(quotient) + zero, attrs["lo"], attrs["hi"])


def _quantize_linear_grid(attrs: Attrs, *_: Array) -> Grid:
    if name := attrs.get("minifloat"):
        return Grid.of_minifloat(1, ONNX_MINIFLOATS[name])
    return Grid.of(1, 0, attrs["lo"], attrs["hi"])


def _multithreshold(attrs: Attrs, x: Array, channel: Array) -> Array:
    """Counts by binary search, so memory stays in proportion to x."""
    table = np.sort(attrs["thresholds"], axis=1)
    row, steps = channel.astype(np.intp), table.shape[1]
    count = np.zeros(np.broadcast_shapes(x.shape, row.shape), np.intp)
    for bit in reversed(range(steps.bit_length())):
        candidate = np.minimum(count + (1 << bit), steps)
        count = np.where(x >= table[row, candidate - 1], candidate, count)
    return attrs.get("out_scale", 1.0) * count.astype(x.dtype) + attrs.get("out_bias", 0.0)


def _multithreshold_grid(attrs: Attrs, channel: Array) -> Grid:
    scale, bias = attrs.get("out_scale", 1.0), attrs.get("out_bias", 0.0)
    steps = attrs["thresholds"].shape[1]
    if (scale, bias, steps) == (2, -1, 1):
        return Grid.of_signs(1)
    if scale == 1 and bias == int(bias):
        return Grid.of(1, 0, bias, bias + steps)
    return Grid.of(scale, -bias / scale, 0, steps)


@dataclass(frozen=True)
class Quantizer:
    """One quantizing operator: its result, its grid and its gain.

    Each function takes the attributes, then the operands as `graph.elementwise.lower` gives them.
    Only `apply` takes the data among them.
    """

    apply: Callable[..., Array]
    grid: Callable[..., Grid]
    #: The gain and offset that it applies to its input, apart from rounding and clamping.
    gain: Callable[..., tuple[Array | float, Array | float]] = lambda *_: (1.0, 0.0)


QUANTIZERS = {
    "Quant": Quantizer(_quant, _quant_grid),
    "BipolarQuant": Quantizer(lambda _, x, s: _sign(x) * s, lambda _, s: Grid.of_signs(s)),
    "FloatQuant": Quantizer(_float_quant, _float_quant_grid),
    "Trunc": Quantizer(_trunc, _trunc_grid, _trunc_gain),
    "MultiThreshold": Quantizer(_multithreshold, _multithreshold_grid),
    "QuantizeLinear": Quantizer(
        _quantize_linear,
        _quantize_linear_grid,
        lambda _, scale, zero: (1 / scale.astype(np.float64), zero),
    ),
}
