"""Small random networks that lean on arithmetic: wide quantizers, exact ties, bare functions,
the operator forms of opsets 10 to 21, and extreme inputs."""

import numpy as np
from onnx import TensorProto, helper

from tests.networks.blocks import drawn_blocks
from tests.networks.generator import RandomNet

MODES = ["ROUND", "FLOOR", "CEIL", "HALF_UP", "HALF_DOWN", "UP", "DOWN"]
INT4, UINT4 = (helper.tensor_dtype_to_np_dtype(t) for t in (TensorProto.INT4, TensorProto.UINT4))

#: Operands that were attributes before some opset.
ONCE_ATTRIBUTES = {
    "Clip": (11, ["min", "max"]),
    "Pad": (11, ["pads", "value"]),
    "Split": (13, ["split"]),
    "Squeeze": (13, ["axes"]),
    "Unsqueeze": (13, ["axes"]),
    "ReduceSum": (13, ["axes"]),
    "ReduceMean": (18, ["axes"]),
    "ReduceMax": (18, ["axes"]),
}
#: Attributes that came with some opset.
LATE_ATTRIBUTES = {
    ("AveragePool", "dilations"): 19,
    ("DepthToSpace", "mode"): 11,
    ("Resize", "nearest_mode"): 11,
    ("TopK", "largest"): 11,
    ("ArgMax", "select_last_index"): 12,
    ("ArgMin", "select_last_index"): 12,
}
#: Operators that came with some opset, and what to draw in their place before it.
LATE_OPERATORS = {"Gelu": (20, "Softplus"), "HardSwish": (14, "Tanh")}


def harsh_network(seed, blocks=None):
    """The source model, frames for it, and the names of the features that it drew."""
    net = HarshNet(seed)
    model = net.model(*net.grow(drawn_blocks(seed) if blocks is None else blocks))
    model.model.opset_import[1].version = net.qonnx_opset
    return model, net.frames(2) + net.extreme_frames(), net.features


class HarshNet(RandomNet):
    def __init__(self, seed):
        super().__init__([seed, 1], opset=10 + seed % 12)
        self.opset = self.pick(self.opset, self.opset, self.opset, 21)
        #: Whether every scale is a power of two, so that values land exactly on boundaries.
        self.dyadic = self.chance(0.5)
        self.only_standard = self.chance(0.3)
        self.qonnx_opset = self.pick(1, 2)
        self.features = {f"opset {self.opset}"}
        self.note("scales that are powers of two", self.dyadic)

    def note(self, feature, drawn=True):
        if drawn:
            self.features.add(feature)

    def __getattr__(self, op_type):
        """Spells each operator as the opset wants it."""
        since, stand_in = LATE_OPERATORS.get(op_type, (0, ""))
        add = super().__getattr__(stand_in if since and self.opset < since else op_type)

        def spelt(x, *operands, **attrs):
            attrs = {
                key: value
                for key, value in attrs.items()
                if self.opset >= LATE_ATTRIBUTES.get((op_type, key), 0)
            }
            until, keys = ONCE_ATTRIBUTES.get(op_type, (0, []))
            if self.opset < until:
                self.note("operands as attributes")
                given = zip(keys, operands, strict=False)
                return add(x, **{key: value for key, value in given if value != ""}, **attrs)
            if op_type == "Resize" and self.opset < 13:
                empty = np.zeros(0, np.float32)
                operands = [empty if value == "" else value for value in operands]
                operands = operands[1:] if self.opset == 10 else operands
            if op_type == "Gemm" and self.opset < 11 and len(operands) == 1:
                operands = (*operands, [0.0])
            return add(x, *operands, **attrs)

        return spelt

    def grow(self, blocks):
        x = self.through(blocks, self.matrix(self.source()))
        for _ in range(self.between(0, 2)):
            kinds = self.block, self.block, self.bare_function, self.truncated, self.rare_form
            x = self.pick(*kinds, self.rare_form)(x)
        return [self.tail(x)]

    # Ends

    def source(self, shape=None):
        channels, height, width = self.pick(1, 2, 3, 4), self.pick(3, 4, 5), self.pick(4, 5)
        shapes = [(1, channels, height, width), (1, channels, 2 * width), (1, channels * width)]
        datatype = self.pick(None, None, None, "UINT8", "INT4", "INT12", "UINT16")
        x = self.input(shape or self.pick(shapes[0], *shapes), datatype)
        return x if datatype and self.chance(0.5) else self.quantized(x)

    def extreme_frames(self):
        """All zeros, all least, all greatest, a mix of both ends, and values on a binary grid."""
        frames = [{} for _ in range(5)]
        for name, (draw, shape) in self.draws.items():
            lo, hi, fine = -1e6, 1e6, np.rint(draw(self.rng, shape) * 64) / 64
            if datatype := self.datatypes.get(name):
                levels = 2 ** int(datatype.partition("INT")[2])
                lo = 0 if datatype.startswith("U") else -levels // 2
                hi = lo + levels - 1
            values = 0, lo, hi, self.rng.choice([lo, hi], shape), fine
            for frame, value in zip(frames, values, strict=True):
                frame[name] = np.full(shape, value, np.float32)
        return frames

    def tail(self, x):
        if self.chance(0.6):
            return self.pick(super().tail, lambda x: x)(x)
        y = self.function(self.quantized(self.dense(self.Flatten(x, axis=0), self.pick(3, 7))))
        kind = self.pick("ranking", "ranking", "sum", "softmax", "log-sum-exp")
        self.note(f"bare function, then {kind}")
        if kind == "ranking":
            last = int(self.chance(0.2))
            return self.pick(self.ArgMax, self.ArgMax, self.ArgMin)(
                y, axis=1, select_last_index=last
            )
        if kind == "sum":
            return self.ReduceSum(y, [1])
        powers = self.Exp(self.within(y, self.pick(2, 8, 20)))
        total = self.ReduceSum(powers, [1])
        if kind == "log-sum-exp":
            return self.Log(total)
        if self.chance(0.5):
            return self.Div(powers, total)
        return self.quantized(self.Mul(powers, self.Reciprocal(total)))

    # Functions with no quantizer after them

    def within(self, x, reach):
        peak = float(np.abs(self[x]).max()) or 1.0
        return self.Mul(x, self.step(reach / peak))

    def function(self, x):
        name = self.pick("Exp", "Exp", "Reciprocal", "Log", "Sqrt", "Sigmoid", "LeakyRelu", "PRelu")
        self.note(f"bare {name}")
        count = self[x].shape[1]
        if name in ("LeakyRelu", "PRelu"):
            y = self.Mul(x, self.per_channel(x, self.step(2 ** self.rng.uniform(-8, 4, count))))
            if name == "LeakyRelu":
                return self.LeakyRelu(y, alpha=self.pick(0.01, 0.125))
            return self.PRelu(y, self.per_channel(x, self.step(self.rng.uniform(0.01, 1, count))))
        y = self.within(x, self.pick(2, 8, 20))
        if name in ("Reciprocal", "Log", "Sqrt"):
            y = self.Add(self.Abs(y), self.pick(2.0**-10, 0.001, 1.0))
        return getattr(self, name)(y)

    def bare_function(self, x):
        y = self.function(x)
        kind = self.pick("matrix", "product", "sum", "pool" if self[x].ndim > 2 else "matrix")
        self.note(f"bare function, then {kind}")
        if kind == "matrix":
            return self.activation(self.dense(y, 3))
        if kind == "pool":
            return self.quantized(self.pick(self.GlobalAveragePool, self.max_pool)(y))
        other = self.matrix(x, same=True)
        return self.quantized((self.Mul if kind == "product" else self.Add)(y, other))

    # Spellings that came or went with some opset

    def rare_form(self, x):
        forms = [self.one_sided_clip, self.filled_pad, self.squeezed_sum, self.many_terms]
        forms += [self.general_gemm, self.default_zero_point, self.gathered]
        if self.opset >= 11 and self[x].ndim > 2:
            forms += [self.resized, self.resized]
        if self.opset >= 18:
            forms += [self.even_split, self.sum_without_axes]
        if self.opset >= 19 and self[x].ndim > 2:
            forms += [self.dilated_mean]
        form = self.pick(*forms)
        self.note(form.__name__.replace("_", " "))
        return form(x)

    def one_sided_clip(self, x):
        limit = float(self.scale_for(x, 2))
        crossed = [[limit, limit / 2]] if self.opset >= 11 else []
        return self.quantized(self.Clip(x, *self.pick(["", limit], [limit], *crossed)))

    def filled_pad(self, x):
        rank, fill = self[x].ndim, float(self.scale_for(x, self.pick(1, 3)))
        ends = [self.between(0, 2), self.between(-1 if self[x].shape[-1] > 1 else 0, 2)]
        if self.opset >= 18:
            modes = ["constant", "wrap"] if self.opset >= 19 and min(ends) >= 0 else ["constant"]
            mode = self.pick(*modes) if max(ends) <= self[x].shape[-1] else "constant"
            return self.matrix(self.Pad(x, ends, fill, [-1], mode=mode))
        others = [0] * (rank - 1)
        return self.matrix(self.Pad(x, [*others, ends[0], *others, ends[1]], fill))

    def squeezed_sum(self, x):
        last = self[x].ndim
        reduce = self.pick(self.ReduceSum, self.ReduceMean, self.ReduceMax)
        y = reduce(self.Unsqueeze(x, [1, last + 1]), [last], keepdims=0)
        return self.quantized(self.Squeeze(y, [1]))

    def many_terms(self, x):
        return self.quantized(self.Sum(x, self.Dropout(self.matrix(x, same=True)), x))

    def general_gemm(self, x):
        x, transposed = self.Flatten(x, axis=self.between(1, self[x].ndim - 1)), self.pick(0, 1)
        weights = self.random_weights((self[x].shape[1], 3), 1)
        x = self.Transpose(x) if transposed else x
        bias = self.rng.integers(-9, 9, self.pick((1,), (3,), (1, 3))) / 8
        return self.activation(self.Gemm(x, weights, bias, transA=transposed, beta=-0.5))

    def default_zero_point(self, x):
        types = [TensorProto.INT8, TensorProto.INT16] if self.opset >= 21 else []
        attrs = self.pick({}, *({"output_dtype": code} for code in types))
        scale = self.scale_for(x, 100)
        return self.DequantizeLinear(self.QuantizeLinear(x, scale, **attrs), scale)

    def gathered(self, x):
        size = self[x].shape[-1]
        indices = self.rng.integers(-size if self.opset >= 11 else 0, size, 3)
        return self.Gather(x, indices, axis=self[x].ndim - 1)

    def resized(self, x):
        sizes = [*self[x].shape[:2], *(self.between(2, 7) for _ in self[x].shape[2:])]
        grids = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
        grids += ["half_pixel_symmetric"] if self.opset >= 19 else []
        attrs = {"coordinate_transformation_mode": self.pick(*grids)}
        attrs["nearest_mode"] = self.pick(
            "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"
        )
        return self.Resize(x, "", "", sizes, mode="nearest", **attrs)

    def even_split(self, x):
        if self[x].shape[-1] < 2:
            return x
        first, second = self.Split(x, axis=-1, num_outputs=2, outputs=2)
        return self.Concat(self.activation(second), first, axis=-1)

    def sum_without_axes(self, x):
        reduce = self.pick(self.ReduceSum, self.ReduceMean, self.ReduceMax)
        return self.quantized(reduce(x, noop_with_empty_axes=self.pick(0, 1)))

    def dilated_mean(self, x):
        attrs = self.pool_window(x, dilate=True)
        return self.quantized(self.AveragePool(x, count_include_pad=self.pick(0, 1), **attrs))

    # Quantizers

    def step(self, values):
        return np.float32(2.0 ** np.rint(np.log2(values)) if self.dyadic else values)

    def scale_for(self, x, levels):
        peak = float(np.quantile(np.abs(self[x]), 0.9))
        return self.step((peak if 1e-12 < peak < 1e12 else 1.0) / max(levels, 1))

    def quantized(self, x):
        if self.only_standard or self.chance(0.15):
            return self.quantized_linearly(x)
        signed = bool(self[x].min() < 0) or self.chance(0.2)
        bits = self.pick(self.between(2, 8), self.between(9, 16))
        scale, mode = self.scale_for(x, 2 ** (bits - signed) - 1), self.pick(*MODES)
        if self.chance(0.15):
            spread = self.step(self.rng.uniform(0.5, 2, self[x].shape[1]))
            scale = self.per_channel(x, scale * spread)
        self.note(f"{bits} bits", bits > 8)
        self.note(f"9 to 16 bits, {mode}", bits > 8)
        zero = self.pick(0, 0, 0, 1, 3) * (bits > 3)
        return self.quant(x, scale, bits, signed, zero, self.chance(0.3), mode)

    def quantized_linearly(self, x):
        types = [np.int8, np.uint8] + (
            [np.int16, np.uint16, INT4, UINT4] if self.opset >= 21 else []
        )
        dtype = np.dtype(self.pick(*types))
        bits, signed = int(dtype.name.partition("int")[2]), dtype.name[0] == "i"
        clipped = bits == 8 and self.opset >= 12 and self.chance(0.3)
        bits = self.between(2, 7) if clipped else bits
        scale = self.scale_for(x, 2 ** (bits - 1))
        zero, attrs = self.pick(0, 0, 1) + (0 if signed else 2 ** (bits - 1)), {}
        if self.opset >= 13 and self.chance(0.3):
            attrs["axis"] = self.pick(1, -1)
            count = self[x].shape[attrs["axis"]]
            scale = scale * self.step(self.rng.uniform(0.5, 2, count))
            zero = zero - self.rng.integers(0, 2, count)
        zero = np.asarray(zero).astype(dtype)
        self.note("QCDQ" if clipped else f"QDQ {dtype.name}")
        self.note("QDQ along an axis", bool(attrs))
        codes = self.QuantizeLinear(x, scale, zero, **attrs)
        if clipped:
            least = -(2 ** (bits - 1)) if signed else 0
            codes = self.Clip(codes, dtype.type(least), dtype.type(least + 2**bits - 1))
        return self.DequantizeLinear(codes, scale, zero, **attrs)

    def truncated(self, x):
        """As Brevitas exports an average pool."""
        if self.only_standard:
            return self.activation(x)
        bits, dropped, mode = self.between(8, 16), self.between(1, 4), self.pick(*MODES)
        scale = self.scale_for(x, 2 ** (bits - 1) - 1)
        y = self.quant(x, scale, bits)
        self.note("Trunc")
        if self.qonnx_opset == 1:
            return self.Trunc(y, scale, 0.0, 1.0 * bits, 1.0 * (bits - dropped), rounding_mode=mode)
        out = np.float32(scale * 2**dropped), 1.0 * (bits - dropped)
        return self.Trunc(y, scale, 0.0, 1.0 * bits, *out, rounding_mode=mode, signed=1, narrow=0)

    def normalised(self, x):
        if not self.dyadic:
            return super().normalised(x)
        count, unit = self[x].shape[1], self.scale_for(x, 1)
        gain = self.rng.choice([1, 2, 0.5, -1, 3, 0], count, p=[0.4, 0.15, 0.15, 0.15, 0.1, 0.05])
        y = self.Mul(x, self.per_channel(x, gain / unit))
        return self.Add(y, self.per_channel(x, self.rng.integers(-8, 9, count) / 16))

    def nonlinear(self, x):
        return self.pick(self.Relu, lambda x: x, super().nonlinear)(x)

    # Matrices

    def random_weights(self, shape, axis):
        floats, bits = self.rng.normal(size=shape), self.pick(2, 3, 4, 8, 8, 12)
        along = self.chance(0.5) and (self.opset >= 13 or not self.only_standard)
        spread = self.rng.uniform(0.5, 2, shape[axis] if along else ())
        if not self.only_standard:
            scale = self.step(spread * 2.0 ** (2 - bits))
            scale = scale.reshape(-1, *[1] * (len(shape) - 1 - axis)) if along else scale
            return self.quant(floats, scale, bits, mode=self.pick("ROUND", *MODES))
        dtype = np.int16 if bits > 8 else INT4 if bits <= 4 else np.int8
        dtype, bits = (dtype, bits) if self.opset >= 21 else (np.int8, min(bits, 8))
        self.note(f"{np.dtype(dtype).name} weights")
        codes = self.rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape).astype(dtype)
        scale, zero = self.step(spread * 2.0 ** (1 - bits)), np.zeros(np.shape(spread), dtype)
        return self.DequantizeLinear(codes, scale, zero, **({"axis": axis} if along else {}))

    def bias(self, count):
        floats = self.rng.normal(size=count)
        return self.pick([], [np.rint(floats * 64) / 64 if self.dyadic else floats])

    def matrix(self, x, same=False):
        if self.chance(0.6 if self.only_standard else 0.1):
            return self.integer_matrix(x, same)
        return super().matrix(x, same)

    def integer_matrix(self, x, same):
        """onnxruntime's operator forms, in the types for which it has kernels."""
        shape, is_conv = self[x].shape, self[x].ndim > 2 and self.chance(0.7)
        op_type = self.pick("QLinear{}", "QLinear{}", "{}Integer").format(
            "Conv" if is_conv else "MatMul"
        )
        count = shape[1 if is_conv else -1]
        count = count if same or self.chance(0.4) else self.pick(2, 3, 5)
        attrs = self.window(x, same) if is_conv else {}
        w_shape = (count, shape[1], *attrs["kernel_shape"]) if is_conv else (shape[-1], count)
        each = (count,) if op_type != "ConvInteger" and self.chance(0.6) else ()
        self.note(op_type + (", per channel" if each else ""))
        # Seven bits: without VNNI, onnxruntime saturates sums of two uint8 x int8 products.
        w, w_zero = self.rng.integers(-64, 64, w_shape).astype(np.int8), np.zeros(each, np.int8)
        if op_type == "ConvInteger" or self.chance(0.3):
            w = self.rng.integers(0, 256, w_shape).astype(np.uint8)
            zeros = self.rng.integers(120, 136, () if is_conv else each)
            w_zero = np.full(each, zeros, np.uint8)
        x_scale, x_zero = self.scale_for(x, 127), np.uint8(self.pick(128, 100))
        w_scale = self.step(self.rng.uniform(0.5, 2, each) / 64)
        codes = self.QuantizeLinear(x, x_scale, x_zero)
        if op_type.endswith("Integer"):
            sums = getattr(self, op_type)(codes, w, x_zero, w_zero, **attrs)
            y = self.Mul(self.Cast(sums, to=TensorProto.FLOAT), x_scale * w_scale)
            return self.activation(y)
        y_scale = self.step(x_scale * np.sqrt(w.size / count) * self.rng.uniform(0.4, 1))
        y_zero = np.uint8(self.pick(128, 128, 0))
        operands = [codes, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero]
        if is_conv and self.chance(0.6):
            operands.append(self.rng.integers(-3000, 3000, count).astype(np.int32))
        return self.DequantizeLinear(getattr(self, op_type)(*operands, **attrs), y_scale, y_zero)
