"""Constants among the operands of a Concat."""

import numpy as np

from tests.networks.blocks import block


@block(share=0.08, opset=9)
def concat_with_constants(net, x):
    axis = net.between(1, net[x].ndim - 1)
    peak = np.float32(np.abs(net[x]).max() or 1)

    def constant():
        shape = [*net[x].shape]
        shape[axis] = net.between(1, 2)
        held = [net.pick(1, size, size) for size in shape]
        values = np.float32(net.rng.integers(-40, 41, held) * peak / 40)
        kind = net.pick("float", "quantized", "expanded", "filled")
        if kind == "filled":
            return net.ConstantOfShape(shape, value=np.float32([net.pick(0, peak)]))
        if kind == "expanded":
            return net.Expand(values, shape)
        values = np.broadcast_to(values, shape).copy()
        return values if kind == "float" else net.quantized(net.constant(values))

    operands = [x, constant(), *net.pick([], [], [constant()], [net.activation(x)])]
    y = net.Concat(*(operands[at] for at in net.rng.permutation(len(operands))), axis=axis)
    return net.pick(net.quantized, net.activation, net.matrix)(y)
