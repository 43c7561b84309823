"""Views take the elements that onnxruntime takes, and no layer lists the pixels of a frame."""

import numpy as np
import pytest

from finnlike.frontend import InputSpec
from finnlike.frontend.read.probes import results_on_zeros
from finnlike.graph.graph import Graph
from tests.networks.net import Built, Net, built

FAR = np.iinfo(np.int64).max
VIEWS = {
    "slice backwards": lambda net, x: net.Slice(x, [99, -99], [-FAR, -FAR], [-1, 2], [-2, -1]),
    "slice by a huge step": lambda net, x: net.Slice(x, [1, -3], [FAR, FAR], [1, 3], [FAR, 1]),
    "uneven split": lambda net, x: net.Split(x, axis=-1, num_outputs=3, outputs=3)[2],
    "tile": lambda net, x: net.Tile(x, [1, 2, 1, 3]),
    "gather": lambda net, x: net.Gather(x, [[-1, 0], [2, 2]], axis=1),
    "reflect and crop": lambda net, x: net.Pad(x, [2, -1, 1, 3], "", [-2, 3], mode="reflect"),
    "wrap": lambda net, x: net.Pad(x, [0, 1, 0, 2, 0, 0, 1, 0], mode="wrap"),
    "fill and crop": lambda net, x: net.Pad(x, [0, 1, -1, 2, 0, 0, 1, -2], 1.0),
    "resize by scales": lambda net, x: net.Resize(x, "", [1, 1, 1.1, 1.7]),
    "resize to the same size": lambda net, x: net.Resize(x, "", [1, 1, 1.1, 1.1]),
    "resize to sizes": lambda net, x: net.Resize(
        x, "", "", [13, 4], axes=[3, 2], coordinate_transformation_mode="align_corners"
    ),
    "resize in proportion": lambda net, x: net.Resize(
        x, "", "", [9, 9], axes=[2, 3], keep_aspect_ratio_policy="not_larger"
    ),
    "depth to space": lambda net, x: net.DepthToSpace(x, blocksize=2, mode="CRD"),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_of_channels_that_differ(view):
    net = Net()
    x = net.Mul(net.input((1, 4, 5, 7), "INT6"), np.reshape([1.0, 2, 3, 4], (4, 1, 1)))
    net.quant(VIEWS[view](net, x), 2.0, 5)
    built(net)


def test_a_large_frame_is_stored_in_as_little_as_a_small_one():
    def convolved(x, inputs, outputs):
        return net.quant(net.Conv(x, net.weights((outputs, inputs, 3, 3)), pads=[1] * 4))

    net = Net()
    x = convolved(net.input((1, 2, 8, 8), "INT4"), 2, 4)
    half = net.Slice(x, [0, 0], [FAR, FAR], [2, 3], [2, 2])
    doubled = net.Resize(convolved(half, 4, 4), "", [1.0, 1, 2, 2])
    joined = net.Concat(x, doubled, axis=1)
    cropped = net.Slice(joined, [1, 1], [-1, -1], [2, 3])
    convolved(net.Pad(cropped, [0, 0, 2, 2, 0, 0, 2, 2], 1.0), 8, 2)
    small, model = built(net), net.model()
    del model.graph.value_info[:]
    for port in (*model.graph.input, *model.graph.output):
        for dim, name in zip(port.type.tensor_type.shape.dim[2:], "hw", strict=True):
            dim.dim_param = f"{port.name}_{name}"
    large = Built(model, {"x0": InputSpec(shape=(1, 2, 2160, 3840))})
    assert {"Select", "Reorder", "Pad", "Concat"} < set(large.kinds)
    assert large.kinds == small.kinds
    assert large.model.model.ByteSize() < 1.1 * small.model.model.ByteSize()


SIZED_BY_RUNNING = {
    "resize": lambda net, x: net.Resize(x, "", [1, 0.5, 1.1, 0.7]),
    "pool": lambda net, x: net.MaxPool(x, kernel_shape=[3, 2], strides=[2, 4], ceil_mode=1),
    "quantizer": lambda net, x: net.quant(x, np.reshape([1, 2, 4], (3, 1, 1))),
    "quantizer that broadcasts": lambda net, x: net.quant(x, np.ones((2, 1, 1, 1))),
}


@pytest.mark.parametrize("kind", SIZED_BY_RUNNING)
def test_the_shapes_of_a_large_frame_are_those_that_running_it_gives(kind):
    net = Net()
    y = SIZED_BY_RUNNING[kind](net, net.input((1, 3, 170, 210)))
    graph = Graph.from_model(net.model())
    (found,) = results_on_zeros(graph.nodes[-1], graph, is_elementwise="quantizer" in kind)
    assert (found.dims, found.dtype) == (net[y].shape, net[y].dtype)
