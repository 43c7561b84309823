"""Seeded random transformer encoders, in the spellings of several exporters, at odd sizes."""

import numpy as np

from tests.networks.harsh import HarshNet


def random_encoder(seed):
    """The source model, frames for it, and the names of the features that it drew."""
    net = EncoderNet(seed)
    return net.model(net.encoder()), net.frames(3), net.features


class EncoderNet(HarshNet):
    """Between blocks, tensors are (1, tokens, width), or with tokens first (tokens, 1, width)."""

    def __init__(self, seed):
        super().__init__(seed)
        self.opset = self.pick(11, 13, 14, 17, 18, 20, 23, 23)
        self.features = {f"opset {self.opset}"}
        self.dyadic = self.drew("scales that are powers of two", 0.2)
        self.format = self.choice("format", "QONNX", "QCDQ", "QDQ with zero points")
        self.heads, self.head_width = self.pick(1, 2, 2, 3, 4), self.pick(2, 4, 5, 6, 8)
        self.width = self.pick(5, 8, 12, 17)
        self.norm_kind = self.choice("norm", "LayerNorm", "LayerNorm", "RMSNorm", "BatchNorm")
        self.pre_norm = self.drew("pre-norm", 0.6)
        self.bare_residuals = self.drew("residual stream not quantized", 0.4)
        self.tokens_first = False

    def drew(self, feature, share):
        drawn = self.chance(share)
        self.note(feature, drawn)
        return drawn

    def choice(self, subject, *options):
        option = self.pick(*options)
        self.note(f"{subject}: {option}")
        return option

    def encoder(self):
        x = self.embedded()
        mask = self.mask(self[x].shape[1])
        if self.drew("tokens first", 0.2):
            x, self.tokens_first = self.Transpose(x, perm=[1, 0, 2]), True
        for _ in range(self.pick(1, 1, 2)):
            x = self.sublayer(x, lambda y: self.attention(y, mask))
            x = self.sublayer(x, self.feed_forward)
        return self.head(self.norm(x) if self.pre_norm else x)

    # Quantizers and matrices

    def codes(self, x, bits=None):
        """x through a quantizer of the network's format, calibrated on its sample."""
        bits, lo, hi = bits or self.pick(4, 4, 6, 8), *np.quantile(self[x], [0.01, 0.99])
        signed, affine = bool(lo < 0), self.format == "QDQ with zero points"
        lo, hi = min(lo, 0), max(hi, 1e-3)
        scale = (hi - lo) / 255 if affine else max(-lo, hi) / (2 ** (bits - signed) - 1)
        scale = np.float32(2 ** np.round(np.log2(scale)) if self.dyadic else scale)
        if self.format == "QONNX":
            return self.quant(x, scale, bits, signed, narrow=signed and self.chance(0.3))
        if affine:
            zero = np.clip(np.rint(-lo / scale), 0, 255)
            zero = np.uint8(zero) if self.qonnx_opset == 1 else np.int8(zero - 128)
            return self.DequantizeLinear(self.QuantizeLinear(x, scale, zero), scale, zero)
        code = np.int8 if signed else np.uint8
        y = self.QuantizeLinear(x, scale, code(0))
        if bits < 8 and self.opset > 11:
            y = self.Clip(y, code(-signed << bits - 1), code(2 ** (bits - signed) - 1))
        return self.DequantizeLinear(y, scale, code(0))

    def stored(self, floats, axis=None):
        """Quantized weights, with one scale or one for each index of the axis."""
        top = 2 ** self.pick(2, 3, 7) - 1
        by_axis = axis is not None and self.opset >= 13 and self.chance(0.5)
        others = tuple(a for a in range(floats.ndim) if not by_axis or a != axis)
        scale = np.abs(floats).max(axis=others, keepdims=True) / top
        scale = np.float32(2 ** np.ceil(np.log2(scale)) if self.dyadic else scale)
        if self.format == "QONNX":
            return self.quant(floats, scale, top.bit_length() + 1, narrow=True)
        codes = np.rint(floats / scale).astype(np.int8)
        attrs, shape = ({"axis": axis}, -1) if by_axis else ({}, ())
        return self.DequantizeLinear(codes, scale.reshape(shape), **attrs)

    def linear(self, x, count):
        *rows, size = self[x].shape
        floats, bias = self.rng.normal(size=(size, count)) / size**0.5, self.rng.normal(size=count)
        if self.chance(0.2):
            flat = self.Reshape(x, [-1, size])
            y = self.Gemm(flat, self.stored(floats.T, 0), bias / 4, transB=1)
            return self.Reshape(y, [*rows, count])
        y = self.MatMul(x, self.stored(floats, 1))
        return self.Add(bias / 4, y) if self.chance(0.7) else y

    # Ends

    def embedded(self):
        tokens = self.pick(2, 3, 5, 7, 8, 13)
        match self.choice("input", "features", "patches", "token numbers"):
            case "features":
                x = self.linear(self.codes(self.input((1, tokens, self.pick(3, 8))), 8), self.width)
            case "patches":
                patch, channels = self.pick(1, 2, 3), self.pick(1, 3)
                image = self.input((1, channels, self.pick(1, 2, 3) * patch, 3 * patch))
                floats = self.rng.normal(size=(self.width, channels, patch, patch)) / patch
                x = self.Conv(self.codes(image, 8), self.stored(floats, 0), strides=[patch] * 2)
                x = self.Transpose(self.Reshape(x, [1, self.width, -1]), perm=[0, 2, 1])
            case "token numbers":
                numbers = self.input((1, tokens), draw=lambda rng, size: rng.integers(0, 11, size))
                x = self.Gather(self.stored(self.rng.normal(size=(11, self.width))), numbers)
        x = self.codes(x, 8) if self.chance(0.7) else x
        if self.drew("class token", 0.4):
            x = self.Concat(self.rng.normal(size=(1, 1, self.width)), x, axis=1)
        if self.drew("position table", 0.6):
            table = self.rng.normal(size=self[x].shape) / 2
            x = self.Add(x, self.stored(table) if self.chance(0.4) else table)
        return x if self.pre_norm and self.bare_residuals else self.codes(x, 8)

    def head(self, x):
        axis = 0 if self.tokens_first else 1
        match self.choice("head", "first token", "last token", "mean", "every token"):
            case "first token":
                x = self.Gather(x, 0, axis=axis)
            case "last token":
                x = self.Slice(x, [-1], [999], [axis])
            case "mean":
                x = self.ReduceMean(self.codes(x, 8), [axis], keepdims=self.pick(0, 1))
        return self.linear(self.codes(x, 8), self.pick(2, 5))

    # Blocks

    def sublayer(self, x, branch):
        y = branch(self.codes(self.norm(x) if self.pre_norm else x))
        y = self.Add(x, self.codes(y, 8) if self.chance(0.7) else y)
        y = y if self.bare_residuals else self.codes(y, 8)
        return y if self.pre_norm else self.codes(self.norm(y), 8)

    def norm(self, x):
        gain, bias = self.rng.uniform(0.5, 1.5, self.width), self.rng.normal(size=self.width) / 4
        epsilon, is_single = self.pick(1e-5, 1e-6, 1e-12), self.chance(0.6)
        if self.norm_kind == "BatchNorm":
            statistics = np.zeros(self.width), np.full(self.width, self[x].var() + 1e-3)
            y = self.BatchNormalization(self.Transpose(x, perm=[0, 2, 1]), gain, bias, *statistics)
            return self.Transpose(y, perm=[0, 2, 1])
        if self.norm_kind == "LayerNorm" and is_single and self.opset >= 17:
            return self.LayerNormalization(x, gain, bias, axis=-1, epsilon=epsilon)
        if self.norm_kind == "RMSNorm" and is_single and self.opset >= 23:
            return self.RMSNormalization(x, gain, axis=-1, epsilon=epsilon)
        self.note("norm written out")
        if self.norm_kind == "LayerNorm":
            x = self.Sub(x, self.ReduceMean(x, [-1]))
        square = self.Pow(x, 2.0) if self.chance(0.7) else self.Mul(x, x)
        root = self.Sqrt(self.Add(self.ReduceMean(square, [-1]), epsilon))
        inverse = self.pick(None, None, self.Reciprocal, lambda y: self.Div(1.0, y))
        y = self.Mul(self.Mul(x, inverse(root)) if inverse else self.Div(x, root), gain)
        return self.Add(y, bias) if self.norm_kind == "LayerNorm" else y

    def feed_forward(self, x):
        hidden = self.pick(self.width, 2 * self.width + 1)
        y = self.linear(x, hidden)
        y = self.codes(y, 8) if self.chance(0.4) else y
        match self.choice("activation", "ReLU", "GELU", "GELU", "SwiGLU"):
            case "ReLU":
                y = self.Relu(y)
            case "GELU" if self.opset >= 20:
                y = self.Gelu(y, approximate=self.pick("none", "tanh"))
            case "GELU":
                y = self.Mul(self.Mul(y, self.Add(self.Erf(self.Div(y, 2**0.5)), 1.0)), 0.5)
            case "SwiGLU":
                gate = self.codes(self.Mul(y, self.Sigmoid(y)), 8)
                y = self.Mul(gate, self.codes(self.linear(x, hidden), 8))
        return self.linear(self.codes(y), self.width)

    # Attention

    def mask(self, tokens):
        """A function that masks scores."""
        allowed, lowest = np.tri(tokens, dtype=bool), self.pick(-np.inf, -3.4e38, -1e4)
        match self.choice("mask", "none", "none", "added", "chosen", "input", "bias"):
            case "none":
                return lambda scores: scores
            case "chosen":
                return lambda scores: self.Where(~allowed, lowest, scores)
            case "added":
                added = self.constant(np.where(allowed, 0, lowest))
            case "bias":
                added = self.constant(self.rng.normal(size=(self.heads, tokens, tokens)))
            case "input":
                kept = self.input((1, tokens), draw=_padding_mask)
                kept = self.Cast(self.Reshape(kept, [1, 1, 1, tokens]), to=1)
                added = self.Mul(self.Sub(1.0, kept), max(lowest, -3.4e38))
        return lambda scores: self.Add(scores, added)

    def attention(self, x, mask):
        q, k, v = self.projections(x)
        if self.head_width % 2 == 0 and self.drew("rotary embedding", 0.3):
            q, k = map(self.rotation(self[q].shape[2]), (self.codes(y, 8) for y in (q, k)))
        q, k, v = map(self.codes, (q, k, v))
        if self[k].shape[1] < self.heads:
            k, v = (self.Expand(y, [1, self.heads, 1, 1]) for y in (k, v))
        scores = self.MatMul(q, self.Transpose(k, perm=[0, 1, 3, 2]))
        scores = self.Div(scores, self.head_width**0.5)
        scores = scores if self.drew("scores not quantized", 0.3) else self.codes(scores, 8)
        y = self.MatMul(self.codes(self.softmax(mask(scores)), self.pick(4, 8, 8)), v)
        y = self.Transpose(y, perm=[2, 0, 1, 3] if self.tokens_first else [0, 2, 1, 3])
        return self.linear(self.codes(self.Reshape(y, [0, 0, -1])), self.width)

    def projections(self, x):
        """The queries, keys and values, as (1, heads, tokens, width of a head)."""
        size = self.heads * self.head_width
        axes = [1, 2, 0, 3] if self.tokens_first else [0, 2, 1, 3]
        match self.choice("qkv", "apart", "sliced", "split", "gathered", "one head of keys"):
            case "apart":
                parts = [self.linear(x, size) for _ in "qkv"]
            case "one head of keys":
                parts = [self.linear(x, n) for n in (size, self.head_width, self.head_width)]
            case "sliced":
                y = self.linear(x, 3 * size)
                parts = [self.Slice(y, [n * size], [(n + 1) * size], [-1]) for n in range(3)]
            case "split":
                y = self.codes(self.linear(x, 3 * size), 8)
                parts = self.Split(y, [size] * 3, axis=-1, outputs=3)
            case "gathered":
                y = self.Reshape(self.linear(x, 3 * size), [0, 0, 3, self.heads, -1])
                y = self.Transpose(y, perm=[2, *(axis + (axis > 1) for axis in axes)])
                return [self.Gather(y, part) for part in range(3)]
        by_head = (self.Reshape(y, [0, 0, -1, self.head_width]) for y in parts)
        return [self.Transpose(y, perm=axes) for y in by_head]

    def rotation(self, tokens):
        half = self.head_width // 2
        angles = np.outer(np.arange(tokens), 10000.0 ** -(np.arange(half) / half))
        cos, sin = np.cos(angles), np.sin(angles)

        def by_halves(x):
            first, second = (self.Slice(x, [start], [start + half], [3]) for start in (0, half))
            turned = self.Concat(self.Neg(second), first, axis=3)
            return self.Add(self.Mul(x, np.tile(cos, 2)), self.Mul(turned, np.tile(sin, 2)))

        def by_pairs(x):
            even, odd = (self.Slice(x, [start], [999], [3], [2]) for start in (0, 1))
            real = self.Sub(self.Mul(even, cos), self.Mul(odd, sin))
            imaginary = self.Add(self.Mul(even, sin), self.Mul(odd, cos))
            pairs = self.Concat(*(self.Unsqueeze(y, [4]) for y in (real, imaginary)), axis=4)
            return self.Reshape(pairs, self[x].shape)

        def by_operator(x):
            return self.RotaryEmbedding(x, cos[None], sin[None], interleaved=half % 2)

        return self.pick(by_halves, by_pairs, *[by_operator] * (self.opset >= 23))

    def softmax(self, x):
        if not self.drew("Softmax written out", 0.2):
            return self.Softmax(x, axis=3)
        powers = self.Exp(self.Sub(x, self.ReduceMax(x, [3])))
        return self.Div(powers, self.ReduceSum(powers, [3]))


def _padding_mask(rng, shape):
    """Ones for the tokens of a sequence, and zeros for the padding after them."""
    return (np.arange(shape[1]) <= rng.integers(shape[1])).astype(np.int64).reshape(shape)
