"""Judges results against a source model as given, in onnxruntime and qonnx's own operators.

Nothing here passes through finnlike's import, lowering or diagnosis. Beside each tensor goes the
interval in which float32's errors could have left it. An operation that made no error adds nothing
to it, so there any difference is a fault.

After a tie, all later values differ. So the caller may give witnesses: what hardware says that the
quantizers gave. They are not trusted. Each must lie in its interval, and the run goes on from it.
"""

from collections import Counter
from functools import lru_cache, reduce
from math import prod, sqrt
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from qonnx.custom_op.registry import getCustomOp

from finnlike.graph.runtime import open_session

#: The relative error of one rounding, and what an inexact operation is allowed.
ROUNDING = 2.0**-24
ALLOWED = 4 * ROUNDING

ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
PRODUCTS = {"Conv", "ConvTranspose", "MatMul", "Gemm", "Einsum"}
MEANS = {"AveragePool", "GlobalAveragePool", "ReduceMean"}
QUANTIZERS = {"Quant", "FloatQuant", "BipolarQuant", "Trunc", "QuantizeLinear"}
#: These only move, choose or add integers, so they make no error.
ERRORLESS = {
    *("Reshape", "Flatten", "Unsqueeze", "Transpose", "Slice", "Split", "Concat", "Gather", "Pad"),
    *("Resize", "DepthToSpace", "Relu", "Clip", "Abs", "Neg", "MaxPool", "GlobalMaxPool"),
    *("ReduceMax", "Cast", "ConvInteger", "MatMulInteger", "Squeeze", "Dropout"),
    *("Max", "Min", "Tile", "Expand", "Where"),
    *("Identity", "Shape", "Equal", "Round", "Floor", "Ceil", "Min", "Max"),
}
#: A quantizer that is written as plain arithmetic has its codes after one of these.
GIVE_CODES = {"Round", "Floor", "Ceil", "Clip", "Min"}
#: onnxruntime's own operators from codes to codes, with the position of the result's scale.
RESULT_SCALES = {"QGemm": 7, "QLinearConcat": 0}
#: onnxruntime computes these to a few roundings of 1, however small the result.
APPROXIMATED = {"Sigmoid", "Tanh", "Gelu", "Elu", "Softplus", "HardSwish", "Log", "Erf"}


class WrongValue(AssertionError):
    pass


class Tensor(NamedTuple):
    """The reference's value, and in float64 the least and greatest that float32 could give."""

    value: np.ndarray
    lo: np.ndarray
    hi: np.ndarray

    @classmethod
    def around(cls, value, error=0.0):
        centre = value.astype(np.float64)
        return cls(value, centre - error, centre + error)

    @property
    def centre(self):
        return self.value.astype(np.float64)

    @property
    def error(self):
        centre = np.where(np.isfinite(self.centre), self.centre, np.nan)
        return np.nan_to_num(np.maximum(self.hi - centre, centre - self.lo))

    def widened(self, error):
        return Tensor(self.value, self.lo - error, self.hi + error)

    def ends(self):
        """`lo` and `hi` in the value's own type."""
        return [np.asarray(end).astype(self.value.dtype) for end in (self.lo, self.hi)]


class Reference:
    def __init__(self, proto):
        self.graph = proto.graph
        self.opsets = {entry.domain: entry.version for entry in proto.opset_import}
        self.constants = {t.name: numpy_helper.to_array(t) for t in proto.graph.initializer}
        #: Codes that differ at a tie; values exactly on a boundary; frames with NaN or infinity.
        self.seen = Counter()
        self._fixed = {name: Tensor.around(values) for name, values in self.constants.items()}
        self._nodes = []
        for node in map(_in_onnxruntime_terms, proto.graph.node):
            if all(name in self._fixed for name in node.input if name):
                results = self._enclosed(node, [self._fixed.get(name) for name in node.input])
                self._fixed[node.output[0]] = self._settled(node, results[0].value, self._fixed)
            else:
                self._nodes.append(node)

    def check(self, frame, outputs, witnesses=None):
        """Raises WrongValue unless float32's errors explain the `outputs` of this frame."""
        claims = {**(witnesses or {}), **outputs}
        tensors = self._fixed | {name: Tensor.around(x) for name, x in frame.items()}
        for node in _taken(self._nodes, tensors):
            operands = [tensors.get(name) for name in node.input]
            for name, y in zip(node.output, self._enclosed(node, operands), strict=True):
                if not (np.isfinite(y.centre) | _is_masked(node, operands, y.centre)).all():
                    self.seen["frames that overflow"] += 1
                    return
                discrete = node.op_type in QUANTIZERS or y.value.dtype.kind != "f"
                discrete |= node.op_type in GIVE_CODES and not np.any([y.lo % 1, y.hi % 1])
                if name in outputs:
                    _check_form(name, outputs[name], y.value)
                if discrete and node.op_type in ("ArgMax", "ArgMin", "TopK"):
                    self._check_ranking(node, operands[0], y.value, claims.get(name, y.value))
                elif discrete and name in claims:
                    y = self._settled(node, self._chosen(node, y, claims[name]), tensors)
                elif name in outputs:
                    _check_within(node, y, outputs[name])
                elif node.op_type in QUANTIZERS and y.value.dtype.kind == "f":
                    y = y.widened(self._settled(node, y.value, tensors).error)
                tensors[name] = y

    # Decisions

    def _chosen(self, node, y, claim):
        """The value that a quantizer could give, and that hardware says it gave."""
        claim = np.where(np.isnan(claim), y.centre, claim)
        noise = ALLOWED * np.abs(claim) * (y.value.dtype.kind == "f")
        _check_within(node, y.widened(noise), claim)
        differs = np.abs(claim - y.centre) > noise
        self.seen["ties"] += int(differs.sum())
        return np.where(differs, claim, y.centre).astype(y.value.dtype)

    def _settled(self, node, value, tensors):
        """A quantizer's result, whose only error is that of the code times the scale."""
        if node.op_type == "DequantizeLinear":
            return self._enclosed(node, [tensors.get(name) for name in node.input])[0]
        if node.op_type == "FloatQuant":
            scale, _, mantissa, bias = (tensors[name].centre for name in node.input[1:5])
            multiple = value / (scale * 2 ** (1 - bias - mantissa))
            exact = (multiple % 1 == 0) & (np.frexp(multiple)[0] * 2 ** (mantissa + 1) % 1 == 0)
            return Tensor.around(value, np.where(exact, 0, ALLOWED * np.abs(value)))
        if node.op_type not in ("Quant", "Trunc"):
            return Tensor.around(value)
        six_inputs = len(node.input) == 6
        return _rounded_multiple(value, tensors[node.input[4 if six_inputs else 1]].centre)

    def _check_ranking(self, node, scores, expected, claim):
        axis = _attributes(node).get("axis", -1 if node.op_type == "TopK" else 0)
        shape = [*scores.value.shape]
        shape[axis] = -1
        ours, theirs = (np.reshape(at, shape).astype(int) for at in (claim, expected))
        gap = np.take_along_axis(scores.centre, ours, axis)
        gap = np.abs(gap - np.take_along_axis(scores.centre, theirs, axis))
        slack = sum(np.take_along_axis(scores.error, at, axis) for at in (ours, theirs))
        repeats = np.any(np.diff(np.sort(ours, axis), axis=axis) == 0)
        if repeats or np.any((ours != theirs) & ((gap > slack) | (slack == 0))):
            raise WrongValue(f"{node.name} gives {ours.ravel()} for {theirs.ravel()}")
        self.seen["ties"] += int(np.sum(ours != theirs))

    # Intervals

    def _enclosed(self, node, operands):
        results = self._run(node, [x and x.value for x in operands])
        op, x, y = node.op_type, operands[0], results[0]
        with np.errstate(all="ignore"):
            if op in ("ArgMax", "ArgMin", "TopK"):
                return [Tensor.around(result) for result in results]
            if op in ARITHMETIC:
                return [_arithmetic(ARITHMETIC[op], *operands, y)]
            if op in ("Sum", "Mean"):
                total = reduce(lambda a, b: _arithmetic(np.add, a, b, a.value + b.value), operands)
                count = Tensor.around(np.float32(len(operands)))
                return [total if op == "Sum" else _arithmetic(np.divide, total, count, y)]
            if op == "Mod":
                return [_remainder(*operands, y)]
            if op == "Resize" and _attributes(node).get("mode") == b"linear":
                return [self._interpolated(node, operands, y)]
            if op in (*PRODUCTS, *MEANS, "ReduceSum"):
                return [self._sum(node, operands, y)]
            if op in ("QLinearConv", "QLinearMatMul"):
                return [self._requantized(node, operands, y)]
            if op in RESULT_SCALES:
                return [self._fused(node, operands, y)]
            if op == "Softmax":
                return [self._softmax(node, x, y)]
            if op in ("LayerNormalization", "RMSNormalization"):
                return [_normalised(node, operands, y)]
            if op == "RotaryEmbedding":
                return [self._rotated(node, operands, y)]
            if op in QUANTIZERS:
                operands = [self._before_rounding(node, *operands), *operands[1:]]
            spans = self._at_both_ends(node, operands, results)
            if op in (*ERRORLESS, *QUANTIZERS):
                return spans
            return [spans[0].widened(self._error_of(node, operands, y))]

    def _at_both_ends(self, node, operands, results):
        """For operators that are monotone over an interval as short as a rounding error."""
        if not any(x and np.any(x.lo != x.hi) for x in operands):
            return [Tensor.around(y) for y in results]
        ends = [self._run(node, [x and x.ends()[side] for x in operands]) for side in (0, 1)]
        spans = [np.array(trio).astype(np.float64) for trio in zip(results, *ends, strict=True)]
        return [
            Tensor(y, s.min(axis=0), s.max(axis=0)) for y, s in zip(results, spans, strict=True)
        ]

    def _error_of(self, node, operands, y):
        op, x, size = node.op_type, operands[0], np.abs(y.astype(np.float64))
        if op == "DequantizeLinear":
            scale, attrs = operands[1].centre, _attributes(node)
            if block := attrs.get("block_size"):
                axis = attrs.get("axis", 1)
                scale = scale.take(np.arange(y.shape[axis]) // block, axis)
            return _rounded_multiple(y, scale if block else _on_axis(node, scale, y.ndim)).error
        if op in ("LeakyRelu", "PRelu"):
            slope = operands[1].centre if op == "PRelu" else _attributes(node).get("alpha", 0.01)
            exact = (x.error == 0) & (x.centre * slope == y)
            return np.where(exact | (x.lo >= 0), 0, ALLOWED * size)
        if op == "BatchNormalization":
            gain, bias, mean, variance = (
                np.abs(p.centre).reshape(-1, *[1] * (y.ndim - 2)) for p in operands[1:]
            )
            return 2 * ALLOWED * ((np.abs(x.centre) + mean) * gain / np.sqrt(variance) + bias)
        return ALLOWED * (size + (op in APPROXIMATED))

    def _before_rounding(self, node, x, scale, zero=None, *_):
        """x, with the error of dividing by the scale and adding the zero point."""
        if node.op_type == "BipolarQuant":
            return x
        step, offset = scale.centre, zero.centre if zero else 0
        if node.op_type == "QuantizeLinear":  # it adds the zero point after rounding
            step, offset = _on_axis(node, step, x.value.ndim), 0
        quotient = x.centre / step
        if node.op_type == "FloatQuant":
            # It has no zero point. Its log2 may put a value just under a power of two past it.
            offset, power = 0, 2 ** np.floor(np.log2(np.abs(np.float32(quotient))))
            x = x.widened(2 * np.abs(step) * np.maximum(power - np.abs(quotient), 0))
        exact = (x.error == 0) & _is_float32(quotient) & _is_float32(quotient + offset)
        self.seen["exact halves"] += int(np.sum(exact & (quotient % 1 == 0.5)))
        return x.widened(
            np.where(exact, 0, ALLOWED * np.abs(step) * (np.abs(quotient) + abs(offset)))
        )

    def _sum(self, node, operands, y):
        """Exact if all terms lie on one binary grid, and their magnitudes add up within 24 bits."""
        op, attrs = node.op_type, _attributes(node)
        terms = [x for x in operands if x and x.value.dtype.kind == "f"]
        rest = [x.value for x in operands[len(terms) :]]
        positive = onnx.NodeProto.FromString(node.SerializeToString())
        for attribute in positive.attribute:
            if attribute.name in ("alpha", "beta"):
                attribute.f = abs(attribute.f)

        def total(parts):
            floats = [np.asarray(part, np.float32) for part in parts]
            return self._run(positive, floats + rest)[0].astype(np.float64)

        sizes = [np.abs(x.centre) for x in terms]
        size, carried = total(sizes), np.zeros(y.shape)
        for at, x in enumerate(terms):
            if x.error.any():
                others = [*sizes[:2], *(0 * bias for bias in sizes[2:])]
                others[0] = others[0] * (at < 2)
                carried += total([*others[:at], x.error, *others[at + 1 :]])
        grids = [_grid(x.centre) for x in terms]
        alpha, beta = (abs(attrs.get(key, 1)) for key in ("alpha", "beta"))
        grid = min([alpha * prod(grids[:2]), *(beta * bias for bias in grids[2:])])
        count = prod(attrs.get("kernel_shape", [terms[0].value.size // y.size]))
        if op == "Einsum":
            count = total([np.ones(size.shape) for size in sizes]).max()
        elif op in PRODUCTS:
            count = terms[1].value.size // y.shape[1 if op.startswith("Conv") else -1]
        divisor = count if op in MEANS else 1
        exact = (carried == 0) & (size * divisor < 2**24 * grid)
        exact &= y.astype(np.float64) * divisor % grid == 0
        return Tensor.around(y, carried + np.where(exact, 0, ROUNDING * (4 + sqrt(count)) * size))

    def _softmax(self, node, x, y):
        """Each exponent errs by its score's error and a rounding of its distance from the top."""
        axis = _attributes(node).get("axis", -1 if self.opsets[""] >= 13 else 1) % y.ndim
        row = (axis,) if self.opsets[""] >= 13 else tuple(range(axis, y.ndim))
        distance = x.centre.max(row, keepdims=True) - x.centre
        own = np.where(y > 0, x.error + ALLOWED * (distance + 1), 0)
        of_sum = (own * y).sum(row, keepdims=True) + ALLOWED * sqrt(prod(y.shape[a] for a in row))
        return Tensor.around(y, np.expm1(own + of_sum) * y + 2.0**-126)

    def _rotated(self, node, operands, y):
        """A sum of two products. One sign of the sines adds their magnitudes."""
        x, cos, sin, *positions = operands
        error = np.float32(x.error + ALLOWED * np.abs(x.centre))
        tables = ([np.abs(cos.value), sign * np.abs(sin.value)] for sign in (1, -1))
        sums = [self._run(node, [error, *pair, *(p.value for p in positions)]) for pair in tables]
        return Tensor.around(y, np.abs(sums).max(axis=(0, 1)))

    def _interpolated(self, node, operands, y):
        """Exact if the weights are multiples of 1/256, and each sum of them fits 24 bits."""
        x, *parameters = operands

        def resized(image):
            given = [np.float32(image), *(p and p.value for p in parameters)]
            return self._run(node, given)[0].astype(np.float64)

        # What a checkerboard becomes is made of the weights alone.
        boards = [resized(indices % 2) for indices in np.indices(x.value.shape)[2:]]
        grid, size = prod(map(_grid, boards)), resized(np.abs(x.centre))
        exact = (size < 2**24 * grid * _grid(x.centre)) & (grid >= 2.0 ** (-8 * len(boards)))
        # A position errs in proportion to the length of its axis, on a slope of up to x's range.
        own = ALLOWED * (2 * size + sum(x.value.shape[2:]) * np.ptp(x.centre))
        return Tensor.around(y, resized(x.error) + np.where(exact & ~x.error.any(), 0, own))

    def _requantized(self, node, operands, y):
        """A QLinear product: exact integers, times a ratio of three scales."""
        x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias = operands
        is_conv = node.op_type == "QLinearConv"
        by_channel = (-1, *[1] * (y.ndim - 2)) if is_conv else (-1,)
        w_zeros = w_zero.centre.reshape((-1, *[1] * (y.ndim - 1)) if is_conv else -1)
        plain = helper.make_node(node.op_type[7:], ["x", "w"], ["y"], **_attributes(node))
        centred = [np.float32(x.centre - x_zero.centre), np.float32(w.centre - w_zeros)]
        products = self._run(plain, centred)[0].astype(np.float64)
        offset = bias[0].centre.reshape(by_channel) if bias else 0
        ratio = x_scale.centre * w_scale.centre.reshape(by_channel) / y_scale.centre
        exact = all(np.all(np.frexp(s.centre)[0] == 0.5) for s in (x_scale, w_scale, y_scale))
        error = 0 if exact else ALLOWED * (np.abs(products) + np.abs(offset)) * ratio
        limits, real = np.iinfo(y.dtype), (products + offset) * ratio
        lo, hi = (
            np.clip(np.rint(end) + y_zero.centre, limits.min, limits.max)
            for end in (real - error, real + error)
        )
        if np.any((y < lo) | (y > hi)):
            raise RuntimeError(f"onnxruntime's {node.op_type} departs from its definition")
        return Tensor(y, lo, hi)

    def _fused(self, node, operands, y):
        """Integers times a ratio of scales, which may be a few roundings off."""
        if y.dtype.kind == "f":
            return Tensor.around(y, ALLOWED * np.abs(y))
        values, at = [x and x.value for x in operands], RESULT_SCALES[node.op_type]
        scales = [x for x in values if x is not None and x.dtype.kind == "f"]
        if all(np.all(np.frexp(x)[0] == 0.5) for x in (*scales, _attributes(node).get("alpha", 1))):
            return Tensor.around(y)
        ends = [y]
        for error in (-2 * ALLOWED, 2 * ALLOWED):
            scale = np.float32(values[at] * (1 + error))
            ends += self._run(node, [*values[:at], scale, *values[at + 1 :]])
        return Tensor(y, np.min(ends, axis=0) * 1.0, np.max(ends, axis=0) * 1.0)

    # The outside implementations

    def _run(self, node, values):
        given = {name: x for name, x in zip(node.input, values, strict=True) if name}
        if node.domain.startswith("qonnx"):
            operator = getCustomOp(node, onnx_opset_version=self.opsets[node.domain])
            operator.execute_node(given, self.graph)
            return [np.asarray(given[name], np.float32) for name in node.output]
        # numpy's arrays of four-bit integers cannot enter or leave onnxruntime.
        nibbles = {name: x for name, x in given.items() if "int4" in x.dtype.name}
        narrow = nibbles.get(node.input[-1]) if node.op_type == "QuantizeLinear" else None
        types = tuple((name, x.dtype) for name, x in given.items())
        session = _session(node.SerializeToString(), types, self.opsets[""], narrow is not None)
        feed = {n: np.asarray(x, "i1" if n in nibbles else None, "C") for n, x in given.items()}
        return [y if narrow is None else y.astype(narrow.dtype) for y in session.run(None, feed)]


@lru_cache(maxsize=256)
def _session(serialized, types, opset, gives_nibbles):
    node, nodes, inputs = onnx.NodeProto.FromString(serialized), [], []
    for name, dtype in types:
        code = helper.np_dtype_to_tensor_dtype(dtype)
        if "int4" in dtype.name:
            nodes.append(helper.make_node("Cast", [name], [f"{name}_4"], to=code))
            node.input[:] = [f"{name}_4" if other == name else other for other in node.input]
            code = onnx.TensorProto.INT8
        inputs.append(helper.make_tensor_value_info(name, code, None))
    nodes.append(node)
    if gives_nibbles:
        nodes.append(helper.make_node("Cast", node.output, ["bytes"], to=onnx.TensorProto.INT8))
    outputs = [onnx.ValueInfoProto(name=name) for name in nodes[-1].output]
    graph = helper.make_graph(nodes, "node", inputs, outputs)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return open_session(model.SerializeToString())


def _in_onnxruntime_terms(node):
    """Up to 16 bits, Quark's quantizers are those of onnxruntime's own domain."""
    if node.domain not in ("com.amd.quark", "com.vai.quantize"):
        return node
    op_type = node.op_type.removeprefix("Extended").removeprefix("Vitis")
    ports = node.input, node.output
    return helper.make_node(op_type, *ports, node.name, domain="com.microsoft", **_attributes(node))


def _taken(nodes, tensors):
    """The nodes that run, given the tensors as they are by then. An If gives its branch's."""
    for node in nodes:
        if node.op_type != "If":
            yield node
            continue
        branch = _attributes(node)["then_branch" if tensors[node.input[0]].value else "else_branch"]
        tensors |= {t.name: Tensor.around(numpy_helper.to_array(t)) for t in branch.initializer}
        yield from _taken(branch.node, tensors)
        for inner, outer in zip(branch.output, node.output, strict=True):
            yield helper.make_node("Identity", [inner.name], [outer], node.name)


def _arithmetic(function, a, b, y):
    corners = np.array([function(p, q) for p in a[1:] for q in b[1:]])
    lo, hi = corners.min(axis=0), corners.max(axis=0)
    size = np.abs(corners).max(axis=0)
    if function in (np.add, np.subtract):
        size = np.nan_to_num(np.abs(a.centre) + np.abs(b.centre), posinf=0)
    return Tensor(y, lo, hi).widened(np.where((lo == y) & (hi == y), 0, ALLOWED * size + 2.0**-149))


def _is_masked(node, operands, y):
    """Minus infinity that comes of a mask's, and not of an overflow."""
    given = (np.isneginf(x.centre).any() for x in operands if x)
    return np.isneginf(y) & (node.op_type in ("Add", "Sub", "Where") and any(given))


def _normalised(node, operands, y):
    """Over the last axis. The variance may be taken as the mean square less the squared mean."""
    x, gain, *bias = operands

    def mean(values):
        return values.mean(axis=-1, keepdims=True)

    summing = ROUNDING * (4 + sqrt(y.shape[-1]))
    deviation, error = x.centre, x.error
    if node.op_type == "LayerNormalization":
        deviation = deviation - mean(deviation)
        error = error + mean(error + summing * np.abs(x.centre))
    variance = mean(deviation**2) + _attributes(node).get("epsilon", 1e-5)
    variance_error = mean(2 * np.abs(deviation) * error + error**2 + summing * x.centre**2)
    relative = variance_error / variance / 2 + 2 * ALLOWED
    scaled = np.abs(gain.centre) * (error + relative * np.abs(deviation)) / np.sqrt(variance)
    return Tensor.around(y, scaled + ALLOWED * sum(np.abs(b.centre) for b in bias))


def _remainder(x, modulus, y):
    """It makes no error. If x's interval holds a multiple, any remainder can come of it."""
    size = np.abs(modulus.centre)
    wraps = (x.error > 0) & (np.floor(x.hi / size) >= np.ceil(x.lo / size))
    return Tensor.around(y, x.error + np.where(wraps, size, 0))


def _rounded_multiple(value, scale):
    exact = value.astype(np.float64) / scale % 1 == 0
    return Tensor.around(value, np.where(exact, 0, ALLOWED * np.abs(value)))


def _grid(values):
    """The greatest power of two that divides all the values."""
    fractions, exponents = np.frexp(values[values != 0])
    whole = np.abs(fractions * 2**24).astype(np.int64)
    return np.min(np.ldexp((whole & -whole) * 1.0, exponents - 24), initial=1.0)


def _is_float32(values):
    return values == np.float32(values)


def _attributes(node):
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


def _on_axis(node, values, rank):
    axis = _attributes(node).get("axis", 1) % rank
    return values.reshape(-1, *[1] * (rank - 1 - axis)) if values.ndim else values


def _check_form(name, found, expected):
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        raise WrongValue(
            f"{name} is {found.dtype}{found.shape}, for {expected.dtype}{expected.shape}"
        )


def _check_within(node, y, found):
    found = np.asarray(found, np.float64)
    outside = ~((y.lo <= found) & (found <= y.hi))
    if outside.any():
        at = tuple(map(int, np.argwhere(outside)[0]))
        raise WrongValue(
            f"{node.name} is wrong in {outside.sum()} of {found.size} values: {found[at]:.9g} at "
            f"{at} for {y.centre[at]:.9g}, which may lie from {y.lo[at]:.9g} to {y.hi[at]:.9g}"
        )
