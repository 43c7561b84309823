"""Small recurrent models, and what they give, worked out in numpy."""

import numpy as np
from onnx import helper

from finnlike.graph.graph import QONNX_DOMAIN
from tests.networks.net import Net

QUANTIZERS = (
    *("output", "cell_state", "input_acc", "forget_acc", "cell_acc", "output_acc"),
    *("input_sigmoid", "forget_sigmoid", "cell_tanh", "output_sigmoid", "hidden_state_tanh"),
)


class Elman:
    """h = clip(round((x W + h R) / 4)), and y = h V, all in small whole numbers."""

    def __init__(self):
        self.net = net = Net()
        self.w, self.r, self.v = (net.rng.integers(-3, 4, s) for s in ((3, 4), (4, 4), (4, 2)))
        w, r, v = (net.quant(weights.astype(float)) for weights in (self.w, self.r, self.v))
        x, self.h = net.input((1, 3), "INT4"), net.input((1, 4))
        total = net.Add(net.MatMul(x, w), net.MatMul(self.h, r))
        self.h_next = net.quant(net.Mul(total, 0.25))
        self.y = net.MatMul(self.h_next, v)
        self.state = {self.h: self.h_next}

    def save(self, path):
        return self.net.save(path, self.h_next, self.y)

    def samples(self, count):
        return np.random.default_rng(count).integers(-8, 8, (count, 3)).astype(np.float32)

    def outputs(self, samples):
        h, ys = np.zeros(4), []
        for x in samples:
            h = np.clip(np.rint((x @ self.w + h @ self.r) / 4), -8, 7)
            ys.append(h @ self.v)
        return np.array(ys, np.float32)


class Lstm:
    """A QuantLSTMCell as Brevitas writes it. Every quantizer has a scale of its own."""

    def __init__(self, steps, units=3, **options):
        self.net = net = Net()
        self.steps, self.units, self.options = steps, units, options
        self.x = net.quant(
            net.input((1, steps, 2) if options.get("batch_first") else (steps, 1, 2)), 0.25
        )
        self.weights = [net.weights((units, size)) for size in (2, units) for _ in range(4)]
        self.biases = [net.weights((units,), 6, 1 / 16) for _ in range(4)]
        self.scales = {name: np.float32(net.rng.uniform(0.05, 0.08)) for name in QUANTIZERS}

    def model(self):
        net, zero = self.net, np.zeros((1, self.units))
        operands = [self.x, net.constant(zero), net.constant(zero), *self.weights, *self.biases]
        attrs = dict(self.options)
        for name, scale in self.scales.items():
            operands += map(net.constant, (scale, 0.0, 6.0))
            narrow = f"{name}_narrow" + "_range" * (name == "output_sigmoid")
            attrs |= {narrow: 0, f"{name}_signed": int("sigmoid" not in name)}
            attrs[f"{name}_rounding_mode"] = "ROUND"
        model, names = net.model(self.x), ["y", "h", "c"]
        cell = helper.make_node(
            "QuantLSTMCell", operands, names, "lstm", None, QONNX_DOMAIN, **attrs
        )
        model.graph.node.append(cell)
        del model.graph.output[:]
        model.graph.output.extend(helper.make_tensor_value_info(name, 1, None) for name in names)
        return model

    def _quantized(self, name, x):
        lo, hi = (0, 63) if "sigmoid" in name else (-32, 31)
        return np.clip(np.rint(x / self.scales[name]), lo, hi) * np.float64(self.scales[name])

    def outputs(self, x):
        """The sequence, and the last of both states."""
        q, net, order = self._quantized, self.net, -1 if self.options.get("reverse_input") else 1
        h = c = np.zeros(self.units)
        hs = []
        for sample in (np.clip(np.rint(x * 4), -8, 7) / 4).reshape(self.steps, -1)[::order]:
            parts = zip(
                self.weights[:4], self.weights[4:], self.biases, QUANTIZERS[2:6], strict=True
            )
            i, f, g, o = (q(acc, net[w] @ sample + net[r] @ h + net[b]) for w, r, b, acc in parts)
            i, o = q("input_sigmoid", _sigmoid(i)), q("output_sigmoid", _sigmoid(o))
            f = (
                q("input_sigmoid", 1) - i
                if self.options.get("cifg")
                else q("forget_sigmoid", _sigmoid(f))
            )
            c = q(
                "cell_state",
                q("cell_state", f * c) + q("cell_state", i * q("cell_tanh", np.tanh(g))),
            )
            h = q("output", o * q("hidden_state_tanh", np.tanh(c)))
            hs.append(h)
        return np.reshape(hs[::order], (*x.shape[:2], -1)), h[None], c[None]


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))
