"""Seeded random networks: every supported operator, at odd sizes, in branches and mixed widths."""

import numpy as np

from tests.networks.blocks import BLOCKS, drawn_blocks
from tests.networks.net import Net

MODES = ["ROUND", "ROUND", "ROUND", "FLOOR", "CEIL", "HALF_UP", "HALF_DOWN", "UP", "DOWN"]
LARGEST = 1500


def random_network(seed, blocks=None):
    """The source model, and three frames for it.

    `blocks` names those of `tests/networks/blocks` that it is to have, in place of the seed's own
    draw. A test that keeps a seed for a past fault states them, so that its network stays the same.
    """
    net = RandomNet(seed)
    return net.model(*net.grow(drawn_blocks(seed) if blocks is None else blocks)), net.frames()


class RandomNet(Net):
    """Each block takes a quantized tensor and gives one."""

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, share):
        return self.rng.random() < share

    def between(self, lo, hi):
        return int(self.rng.integers(lo, hi + 1))

    def note(self, feature, drawn=True):
        """For a network that keeps a list of what it drew."""

    def through(self, blocks, x):
        """x after those of the named blocks that the opset allows."""
        for name in blocks:
            if self.opset >= BLOCKS[name].opset:
                self.note(name.replace("_", " "))
                x = BLOCKS[name].add(self, x)
        return x

    def grow(self, blocks):
        x, outputs = self.source(), []
        x = self.through(blocks, self.matrix(x))
        for _ in range(self.between(1, 4)):
            if self.chance(0.1):
                outputs.append(x)
            x = self.block(x)
        return list(dict.fromkeys([self.tail(x), *outputs]))

    def block(self, x):
        blocks = [self.matrix, self.matrix, self.residual, self.concat, self.view, self.view]
        blocks += [self.gate, self.activation, self.reduce, self.second_input]
        if self[x].ndim > 2:
            blocks += [self.pool, self.pool, self.pool, self.pad]
            blocks += [self.upsample, self.transposed_conv] * (self[x].size * 4 < LARGEST)
        return self.pick(*blocks)(x)

    # Ends

    def source(self, shape=None):
        if shape is None and self.chance(0.07):
            rows = self.pick(5, 11, 32)
            x = self.input(
                (1, self.pick(3, 7)), draw=lambda rng, shape: rng.integers(0, rows, shape)
            )
            return self.Gather(self.weights((rows, self.pick(3, 8)), 4), x)
        channels, sizes = (
            self.pick(1, 2, 3, 4, 5, 6, 8),
            [self.pick(4, 5, 7, 8, 9, 11) for _ in "hw"],
        )
        shapes = [(1, channels, *sizes)] * 4 + [
            (1, channels, 2 * sizes[0] + 1),
            (1, 3 * sizes[0] + 1),
        ]
        shape = shape or self.pick(*shapes)
        datatype = self.pick(None, None, None, "UINT8", "INT4", "BIPOLAR", "UINT2")
        x = self.input(shape, datatype)
        return x if datatype and self.chance(0.6) else self.quantized(x)

    def tail(self, x):
        kind = self.pick("same", "same", "logits", "logits", "top", "argmax", "softmax")
        if kind == "same":
            return x
        count = self.pick(3, 7, 10)
        y = self.dense(self.Flatten(x, axis=0), count)
        y = self.normalised(y) if self.chance(0.3) else y
        if kind == "top":
            return self.TopK(
                y, [self.between(1, min(count, 5))], outputs=2, largest=self.pick(1, 1, 0)
            )[1]
        if kind == "argmax":
            return self.ArgMax(y, axis=1, keepdims=self.pick(0, 1))
        return (
            self.Softmax(self.Div(y, float(np.abs(self[y]).max() or 1))) if kind == "softmax" else y
        )

    # Elementwise

    def per_channel(self, x, values):
        return np.float32(values).reshape(-1, *[1] * (self[x].ndim - 2))

    def quantized(self, x):
        peak = float(np.quantile(np.abs(self[x]), 0.9)) or 1.0
        signed = self[x].min() < 0 or self.chance(0.2)
        bits = self.pick(1, 2, 2, 3, 4, 4, 4, 5, 6, 8, 8, 12, 16)
        scale = peak / max(2 ** (bits - signed) - 1, 1)
        if self.chance(0.4):
            scale = 2.0 ** np.round(np.log2(scale))
        if bits == 1 and signed:
            return self.BipolarQuant(x, self.pick(1.0, scale))
        if bits in (4, 8) and self.chance(0.4):
            zero = np.int8(self.pick(0, 0, -3)) if signed else np.uint8(self.pick(0, 0, 2))
            codes = self.QuantizeLinear(x, scale, zero)
            if bits == 4:
                codes = self.Clip(
                    codes, zero.dtype.type(-8 * signed), zero.dtype.type(15 - 8 * signed)
                )
            return self.DequantizeLinear(codes, scale, zero)
        if self.chance(0.15):
            spread = self.pick(2.0 ** self.rng.integers(-1, 2, 99), self.rng.uniform(0.6, 1.5, 99))
            scale = self.per_channel(x, scale * np.resize(spread, self[x].shape[1]))
        zero = self.pick(0, 0, 0, 1) * (bits > 2)
        narrow = bits > 1 and self.chance(0.3)
        return self.quant(x, scale, bits, signed, zero, narrow, self.pick(*MODES))

    def normalised(self, x):
        """With negative and zero gains."""
        count, values = self[x].shape[1], self[x].astype(np.float64)
        gain = self.rng.uniform(0.5, 2, count) * self.rng.choice(
            [1, -1, 0], count, p=[0.7, 0.25, 0.05]
        )
        bias = self.rng.normal(size=count) / 2
        variance = np.full(count, values.var() or 1.0)
        if self.chance(0.7):
            return self.BatchNormalization(x, gain, bias, np.full(count, values.mean()), variance)
        y = self.Mul(x, self.per_channel(x, gain / np.sqrt(variance)))
        return self.Add(y, self.per_channel(x, bias))

    def nonlinear(self, x):
        name = self.pick("", "Relu", "Relu", "Relu", "LeakyRelu", "Clip", "other", "other")
        if name == "other":
            name = self.pick("Sigmoid", "Tanh", "SiLU", "Gelu", "HardSwish", "Abs", "Elu", "PRelu")
        if name == "SiLU":
            return self.Mul(x, self.Sigmoid(x))
        if name == "PRelu":
            return self.PRelu(x, self.per_channel(x, self.rng.normal(size=self[x].shape[1]) / 3))
        if name == "Clip":
            return self.Clip(x, self.pick(0.0, -1.0), 1.5)
        return getattr(self, name)(x) if name else x

    def activation(self, x, same=True):
        y = self.nonlinear(self.normalised(x))
        if not same and self.chance(0.2):
            y = self.max_pool(y)
        return self.quantized(y)

    # Matrices

    def random_weights(self, shape, axis):
        floats, bits = self.rng.normal(size=shape), self.pick(1, 2, 2, 3, 4, 4, 8)
        scale = self.pick(0.3, 0.5) * 2.0 ** (2 - bits)
        if self.chance(0.5):
            along = [shape[a] if a == axis else 1 for a in range(len(shape))]
            scale = scale * self.rng.uniform(0.5, 2, along)
        if bits == 1:
            return self.BipolarQuant(floats, scale)
        return self.quant(floats, scale, bits, narrow=self.chance(0.5))

    def bias(self, count):
        floats = self.rng.normal(size=count)
        return self.pick([], [floats], [self.quant(floats, 1 / 64, 16)])

    def matrix(self, x, same=False):
        """With `same`, the shape is kept."""
        if self[x].ndim > 2 and self.chance(0.85):
            return self.activation(self.conv(x, same), same)
        return self.activation(self.dense(x, self[x].shape[-1] if same else self.pick(2, 5, 8, 13)))

    def dense(self, x, count):
        size = self[x].shape[-1]
        if self[x].ndim == 2 and self.chance(0.5):
            weights = self.random_weights((count, size), 0)
            return self.Gemm(x, weights, *self.bias(count), transB=1, alpha=self.pick(1.0, -0.5))
        return self.MatMul(x, self.random_weights((size, count), 1))

    def window(self, x, same=False, dilate=True):
        """The attributes of a window that fits."""
        sizes, rank = self[x].shape[2:], self[x].ndim - 2
        kernel = [self.between(1, min(size, 4)) for size in sizes]
        dilations = [
            1 + (dilate and 2 * k <= n and self.chance(0.25))
            for k, n in zip(kernel, sizes, strict=True)
        ]
        attrs = {
            "kernel_shape": kernel,
            "strides": [1 if same else self.pick(1, 1, 2, 3) for _ in sizes],
        }
        if (
            max(dilations) == 1
            and self.chance(0.2)
            and (same or np.all(np.less_equal(attrs["strides"], kernel)))
        ):
            return attrs | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER")}
        spans = [(k - 1) * d for k, d in zip(kernel, dilations, strict=True)]
        before = [
            self.between(0, span if same else k - 1) for k, span in zip(kernel, spans, strict=True)
        ]
        after = [
            s - b if same else self.between(0, k - 1)
            for k, s, b in zip(kernel, spans, before, strict=True)
        ]
        pads = before + after if same or self.chance(0.6) else [0] * 2 * rank
        return attrs | {"dilations": dilations, "pads": pads}

    def grouping(self, channels):
        return self.pick(1, 1, channels, *(g for g in (2, 3) if channels % g == 0))

    def conv(self, x, same=False):
        channels, attrs = self[x].shape[1], self.window(x, same)
        groups = self.grouping(channels)
        count = (
            channels if same else groups * self.pick(*((2, 3, 5, 8) if groups == 1 else (1, 1, 2)))
        )
        weights = self.random_weights((count, channels // groups, *attrs["kernel_shape"]), 0)
        return self.Conv(x, weights, *self.bias(count), group=groups, **attrs)

    def transposed_conv(self, x):
        channels, rank = self[x].shape[1], self[x].ndim - 2
        groups, each = self.grouping(channels), self.pick(1, 2, 3)
        kernel, strides = ([self.between(1, top) for _ in range(rank)] for top in (4, 2))
        attrs = {"kernel_shape": kernel, "strides": strides, "group": groups}
        attrs["pads"] = [self.between(0, (k - 1) // 2) for k in kernel * 2]
        attrs["output_padding"] = [self.between(0, s - 1) for s in strides]
        attrs["dilations"] = [self.pick(1, 1, 1, 2) for _ in kernel]
        weights = self.random_weights((channels, each, *kernel), self.pick(0, 1))
        return self.activation(self.ConvTranspose(x, weights, *self.bias(groups * each), **attrs))

    # Pools

    def pool_window(self, x, dilate):
        attrs = self.window(x, dilate=dilate)
        if self.chance(0.4):
            attrs = {"kernel_shape": attrs["kernel_shape"], "strides": attrs["kernel_shape"]}
        return attrs | {"ceil_mode": int("auto_pad" not in attrs and self.chance(0.3))}

    def max_pool(self, x):
        return self.MaxPool(x, **self.pool_window(x, dilate=True))

    def pool(self, x):
        if self.chance(0.5):
            return self.max_pool(self.Mul(x, self.pick(1.0, 1.0, -1.0)))
        attrs = self.pool_window(x, dilate=False)
        return self.quantized(self.AveragePool(x, count_include_pad=self.pick(0, 1), **attrs))

    def reduce(self, x):
        if self[x].ndim == 2:
            return self.activation(x)
        name = self.pick(
            "GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "ReduceMax", "ReduceSum"
        )
        axes = (
            []
            if name.startswith("Global")
            else [self.pick([-1], [1], [2], [*range(2, self[x].ndim)])]
        )
        return self.quantized(getattr(self, name)(x, *axes))

    # Branches

    def joined(self, a, b):
        y = self.pick(self.Add, self.Add, self.Sub, self.Mul)(*self.pick((a, b), (b, a)))
        return self.activation(y) if self.chance(0.5) else self.quantized(y)

    def residual(self, x):
        y = self.matrix(x, same=True)
        return self.joined(x, self.matrix(y, same=True) if self.chance(0.4) else y)

    def second_input(self, x):
        return self.joined(x, self.source(self[x].shape))

    def gate(self, x):
        """Squeeze and excite: the second operand is broadcast."""
        if self[x].ndim == 2:
            return self.residual(x)
        return self.joined(x, self.matrix(self.quantized(self.GlobalAveragePool(x)), same=True))

    def concat(self, x):
        axis = self.pick(1, 1, -1, self[x].ndim // 2)
        if self[x].shape[axis] > 1 and (self[x].size * 2 > LARGEST or self.chance(0.4)):
            first = self.between(1, self[x].shape[axis] - 1)
            a, b = self.Split(x, [first, self[x].shape[axis] - first], axis=axis, outputs=2)
            return self.Concat(self.matrix(b, same=True), a, axis=axis)
        parts = [x, self.matrix(x, same=True)] + [self.activation(x)] * self.chance(0.3)
        return self.Concat(*parts, axis=axis)

    # Views

    def view(self, x):
        shape, kind = self[x].shape, self.pick("transpose", "reshape", "slice", "shuffle")
        if kind == "transpose" and len(shape) > 2:
            return self.Transpose(x, perm=[0, *(1 + self.rng.permutation(len(shape) - 1)).tolist()])
        if kind == "slice":
            axis = self.between(1, len(shape) - 1)
            start = self.between(0, shape[axis] // 2)
            ends = self.pick((start, 999, 1), (start, 999, 2), (-1, -999, -1), (0, start + 1, 1))
            return self.Slice(x, [ends[0]], [ends[1]], [axis], [ends[2]])
        if kind == "shuffle" and len(shape) == 4 and shape[1] % 4 == 0:
            return self.DepthToSpace(x, blocksize=2, mode=self.pick("DCR", "CRD"))
        if len(shape) == 2:
            return self.Unsqueeze(x, [1])
        return self.pick(self.Flatten, lambda x: self.Reshape(x, [0, 0, -1]))(x)

    def pad(self, x):
        sizes, mode = self[x].shape[2:], self.pick("constant", "constant", "reflect", "edge")
        before, after = ([0, 0, *(self.between(0, min(n - 1, 2)) for n in sizes)] for _ in "ba")
        y = self.Pad(x, before + after, mode=mode)
        return self.matrix(y) if self.chance(0.5) else y

    def upsample(self, x):
        scales = [1.0, 1.0, *(self.pick(1.0, 2.0, 2.0, 1.5) for _ in self[x].shape[2:])]
        return self.Resize(x, "", scales, mode="nearest", nearest_mode=self.pick("floor", "ceil"))
