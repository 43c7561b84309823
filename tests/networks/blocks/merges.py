"""Max, Min, Mean and Sum of several tensors, and Mod."""

import numpy as np
from onnx import TensorProto

from tests.networks.blocks import block


@block(share=0.12, opset=8)
def merge(net, x):
    """The operands have scales of their own, and some are broadcast or constant."""
    peak, channels = np.abs(net[x]).max() or 1, net[x].shape[1]
    further = (
        lambda: net.activation(x),
        lambda: net.quantized(net.ReduceMax(x, [net.pick(1, -1)])),
        lambda: np.float32(net.rng.normal() * peak / 2),
        lambda: net.per_channel(x, net.rng.integers(-8, 9, channels) * peak / 16),
    )
    operands = [x, net.matrix(x, same=True)]
    operands += [net.pick(*further)() for _ in range(net.pick(0, 0, 1, 2))]
    shuffled = (operands[at] for at in net.rng.permutation(len(operands)))
    return net.quantized(net.pick(net.Max, net.Min, net.Mean, net.Sum)(*shuffled))


@block(opset=10)
def remainder(net, x):
    """Of floats, of whole floats and of integers, by one modulus or one for each channel."""
    y = net.dense(x, net[x].shape[-1]) if net.chance(0.5) else x
    peak, kind = np.abs(net[y]).max() or 1, net.pick("float", "whole", "integer")
    by_channel = net.per_channel(x, net.rng.integers(1, 30, net[x].shape[1]))
    modulus = np.float32(net.pick(8, 16, 3, 10, -4, -7, by_channel))
    if kind == "float":
        return net.quantized(net.Mod(y, modulus * np.float32(peak / 40), fmod=1))
    y = net.quant(net.Div(y, np.float32(peak / 100)), bits=net.pick(8, 14))
    if kind == "whole":
        return net.Mod(y, modulus, fmod=1)
    integers = net.Cast(y, to=TensorProto.INT32)
    y = net.Mod(integers, modulus.astype(np.int32), fmod=net.pick(0, 0, 1))
    return net.Cast(y, to=TensorProto.FLOAT)
