"""Elementwise operators as functions of arrays that broadcast together.

The host executor and the threshold search both call these, so they round alike. Arithmetic is
numpy's, which is IEEE's; every other function is onnxruntime's own.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from onnx import helper

from finnlike.errors import ModelError
from finnlike.graph.graph import Graph, Node
from finnlike.graph.runtime import run_node
from finnlike.graph.types import MAX_BITS, Array, IntType
from finnlike.runtime.errors import DataError
from finnlike.runtime.minifloat import ONNX_MINIFLOATS
from finnlike.runtime.quantizers import QUANTIZERS, Grid

_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Neg": np.negative,
    "Abs": np.abs,
    "Relu": lambda x: np.maximum(x, 0),
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
    "Max": lambda *xs: reduce(np.maximum, xs),
    "Min": lambda *xs: reduce(np.minimum, xs),
    "Clip": lambda x, lo, hi: np.minimum(np.maximum(x, lo), hi),
    "Where": np.where,
    "Greater": lambda a, b: (a > b).astype(np.float32),
    "GreaterOrEqual": lambda a, b: (a >= b).astype(np.float32),
    "Less": lambda a, b: (a < b).astype(np.float32),
    "LessOrEqual": lambda a, b: (a <= b).astype(np.float32),
    "DequantizeLinear": lambda x, scale, zero: (x - zero) * scale,
}

#: Functions left to onnxruntime. Each is monotone, or is so on both sides of a turning point.
_LIBRARY = {
    *("LeakyRelu", "Elu", "Selu", "Celu", "ThresholdedRelu", "Softplus", "Softsign", "Mish"),
    *("Sigmoid", "HardSigmoid", "HardSwish", "Gelu", "Tanh", "Erf", "Atan", "Sinh", "Asinh"),
    *("Exp", "Log", "Sqrt", "Pow", "Floor", "Ceil", "Round", "Sign"),
}
_TURNING_POINTS = {
    **dict.fromkeys(("Abs", "PRelu", "LeakyRelu", "Pow"), 0.0),
    **{"HardSwish": -1.5, "Gelu": -0.7517915, "Mish": -1.1924312},
}
_GELU_TANH_TURNING_POINT = -0.7524614

COMPARISONS = frozenset({"Greater", "GreaterOrEqual", "Less", "LessOrEqual"})
#: These operators' results are whole numbers, so they quantize too.
WHOLE = frozenset({"Floor", "Ceil", "Round", "Sign", *COMPARISONS})
OP_TYPES = frozenset({*_ARITHMETIC, *_LIBRARY, *QUANTIZERS})


@dataclass(frozen=True, eq=False)
class Op:
    """An elementwise operator with its attributes. Calling it computes it on arrays."""

    op_type: str
    attrs: Mapping[str, Any] = field(default_factory=dict)
    opset: int = 13

    @property
    def turning_point(self) -> float | None:
        """Where it changes direction in its first operand, if anywhere."""
        if self.attrs.get("approximate") == "tanh":
            return _GELU_TANH_TURNING_POINT
        return _TURNING_POINTS.get(self.op_type)

    def grid(self, *parameters: Array | str) -> Grid:
        return QUANTIZERS[self.op_type].grid(self.attrs, *parameters)

    def gain(self, *parameters: Array | str) -> tuple[Array, Array]:
        gain, offset = QUANTIZERS[self.op_type].gain(self.attrs, *parameters)
        return np.asarray(gain, np.float64), np.asarray(offset, np.float64)

    def __call__(self, *operands: Array) -> Array:
        with np.errstate(all="ignore"):
            if self.op_type in QUANTIZERS:
                try:
                    return np.asarray(QUANTIZERS[self.op_type].apply(self.attrs, *operands))
                except DataError as error:  # an unknown rounding mode
                    raise ModelError(str(error)) from None
            if self.op_type == "Cast":  # there and back: it only rounds
                narrow = helper.tensor_dtype_to_np_dtype(self.attrs["to"])
                return np.asarray(operands[0]).astype(narrow).astype(np.float32)
            if self.op_type in _ARITHMETIC:
                return np.asarray(_ARITHMETIC[self.op_type](*operands))
        feed = {f"x{i}": np.asarray(x, np.float32) for i, x in enumerate(operands)}
        node = Node(self.op_type, list(feed), ["y"], dict(self.attrs), self.op_type)
        return run_node(node, {"": self.opset}, feed)[0]


class Lowered(NamedTuple):
    """An elementwise node as an Op. The operands that are computed at run time are names."""

    op: Op
    operands: list[Array | str]

    @property
    def parameters(self) -> list[Array]:
        """The operands after the first. They are constants for a quantizer or a Clip."""
        return [np.asarray(operand) for operand in self.operands[1:]]


def quantizer_grid(node: Node, graph: Graph) -> Grid | None:
    """The values that a quantizer gives. None unless its parameters are constant and codes fit."""
    rank = len(graph.shape(node.outputs[0]))
    lowered = lower(node, graph, rank, graph.constants.get)
    grid = lowered.op.grid(*lowered.parameters) if lowered else None
    return grid if grid and not is_too_wide(grid) else None


def is_too_wide(grid: Grid) -> bool:
    """Whether it is of a minifloat whose range needs more bits than a layer can have."""
    return grid.mantissa_bits is not None and bool(np.max(grid.hi) >= 1 << MAX_BITS - 1)


def lower(
    node: Node, graph: Graph, rank: int, fetch: Callable[[str], Array | None]
) -> Lowered | None:
    """The node as an Op and its operands; None if it is not elementwise in this form.

    `fetch` gives the tensors that are known, and the others stay names. Defaults are filled in,
    and per-axis parameters are shaped to broadcast against a first operand of that `rank`.
    """
    if node.op_type not in OP_TYPES:
        return None
    attrs, op_type = dict(node.attrs), node.op_type
    known = [fetch(name) if name else None for name in node.inputs]
    operands: list[Any] = [n if x is None else x for n, x in zip(node.inputs, known, strict=True)]
    parameterised = op_type in QUANTIZERS or op_type in ("Clip", "DequantizeLinear", "Pow")
    if parameterised and any(isinstance(x, str) and x for x in operands[1:]):
        return None
    if op_type == "Clip":
        lo, hi = (*known[1:], None, None)[:2]
        operands[1:] = (
            attrs.pop("min", -np.inf) if lo is None else lo,
            attrs.pop("max", np.inf) if hi is None else hi,
        )
    elif op_type in ("QuantizeLinear", "DequantizeLinear"):
        zero = known[2] if len(known) > 2 else None
        if attrs.get("block_size"):
            return None
        if op_type == "QuantizeLinear":
            dtype = _stated_dtype(node, zero).name
            if dtype in ONNX_MINIFLOATS and (zero is None or not _as_float(zero).any()):
                attrs["minifloat"] = dtype
            elif "int" in dtype:
                codes = IntType.parse(dtype.upper())
                attrs["lo"], attrs["hi"] = codes.lo, codes.hi
            else:
                return None
        parameters = (operands[1], np.zeros(()) if zero is None else zero)
        operands[1:] = (_along(p, attrs.get("axis", 1), rank) for p in parameters)
    elif op_type == "MultiThreshold":
        attrs["thresholds"] = operands[1]
        layout = attrs.get("data_layout") or ("NWC" if rank == 3 else "NC")
        axis = -1 if layout.endswith("C") and (len(layout) > 2 or rank < 3) else 1
        operands[1] = _along(np.arange(len(operands[1])), axis, rank)
    floats = [x if isinstance(x, str) else _as_float(np.asarray(x)) for x in operands]
    return Lowered(Op(op_type, attrs, graph.opsets[""]), floats)


def quantized_dtype(node: Node, zero: Array | None) -> np.dtype[Any]:
    """The element type in which a QuantizeLinear's result is held. float32 holds a minifloat."""
    dtype = _stated_dtype(node, zero)
    return np.dtype(np.float32) if dtype.name in ONNX_MINIFLOATS else dtype


def _stated_dtype(node: Node, zero: Array | None) -> np.dtype[Any]:
    if zero is not None:
        return zero.dtype
    code = node.attrs.get("output_dtype")
    return helper.tensor_dtype_to_np_dtype(code) if code else np.dtype(np.uint8)


def _along(values: Array, axis: int, rank: int) -> Array:
    """A parameter for one axis, shaped to broadcast against a tensor of that rank."""
    if values.size == 1:
        return values.reshape(())
    if values.ndim == rank:  # as for a batch of matrices, each with its own rows or columns
        return values
    return values.reshape(-1, *[1] * (rank - 1 - axis % rank))


def _as_float(values: Array) -> Array:
    """float32, unless that would lose something that the model states exactly."""
    single = values.astype(np.float32, copy=False)
    if values.dtype.itemsize <= 2 or values.dtype == np.float32 or np.all(single == values):
        return single
    return values.astype(np.float64)
