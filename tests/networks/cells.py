"""Seeded random recurrent cells: one step, used through the config's `state` or under a Scan.

What they must give is worked out here, by a plain loop round the reference for one step.
"""

from dataclasses import dataclass, field

import numpy as np
from onnx import helper, numpy_helper
from qonnx.core.modelwrapper import ModelWrapper

from finnlike import frontend
from finnlike.dataflow.design import Design
from finnlike.dataflow.execute import execute
from finnlike.frontend.read.state import mark_state
from finnlike.graph.transform import apply
from finnlike.verification.reference import Reference
from tests.networks.net import Net
from tests.networks.trial import Verdict

KINDS = ("gated", "summed", "quantized on entry", "shifted buffer", "buffer of floats", "delay")


class StepNet(Net):
    """Tensors are (1, width). `states` maps inputs to outputs, and `samples_in` are the others."""

    def __init__(self, seed):
        super().__init__(seed, opset=17)
        self.features = set()
        self.dyadic = self.choice("scales", "powers of two", "any") != "any"
        self.in_qdq = self.choice("format", "QONNX", "QDQ") == "QDQ"
        self.samples_in = [self.input((1, self.pick(1, 3, 4))) for _ in range(self.pick(1, 1, 2))]
        self.states, self.results = {}, []

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def choice(self, subject, *options):
        option = self.pick(*options)
        self.features.add(f"{subject}: {option}")
        return option

    def quantizer(self, reach=2.0):
        """A function that applies one quantizer, for values of about this size, to any tensor."""
        bits = 8 if self.in_qdq else self.pick(3, 4, 6)
        scale = np.float32(
            reach / 2 ** (bits - 1) * (1 if self.dyadic else self.rng.uniform(0.7, 1.3))
        )
        zero = np.int8(self.pick(0, 0, -3))
        if self.in_qdq:
            return lambda x: self.DequantizeLinear(self.QuantizeLinear(x, scale, zero), scale, zero)
        return lambda x: self.quant(x, scale, bits, zero=zero)

    def linear(self, x, width):
        size = self[x].shape[1]
        scale = 2.0 ** -(1 + size.bit_length() // 2) * (
            1 if self.dyadic else self.rng.uniform(0.7, 1.3)
        )
        return self.MatMul(x, self.weights((size, width), 3, scale))

    def mixed(self, x, h):
        """A quantized function of the two, as wide as h."""
        width = self[h].shape[1]
        total = self.quantizer(4)(self.Add(self.linear(x, width), self.linear(h, width)))
        return self.quantizer(1)(getattr(self, self.pick("Tanh", "Sigmoid", "Relu"))(total))

    def cell(self, x):
        """Adds a state. Gives a quantized tensor that depends on it."""
        kinds = [k for k in KINDS if k != "buffer of floats" or not self.states]
        kind, size = self.choice("state", *kinds), self[x].shape[1]
        if kind == "buffer of floats":
            x = self.samples_in[0]
            size = self[x].shape[1]
        widths = {"delay": size} | dict.fromkeys(KINDS[3:5], size * self.pick(1, 2, 5))
        h = self.input((1, widths.get(kind) or self.pick(1, 2, 5)))
        if kind == "gated":
            gate = self.mixed(x, h)
            blend = self.Add(self.Mul(gate, h), self.Mul(self.Sub(1.0, gate), self.mixed(x, h)))
            following = y = self.quantizer()(blend)
        elif kind == "summed":
            following = self.quantizer(4)(self.Add(h, self.linear(x, self[h].shape[1])))
            y = self.pick(following, h)
        elif kind == "quantized on entry":
            entered = self.quantizer()(h)
            following = self.Add(self.Mul(entered, 0.5), self.mixed(x, entered))
            y = self.pick(entered, self.quantizer()(following))
        elif kind == "delay":
            following, y = self.Identity(x), h
        else:
            window = self.Concat(h, x, axis=1)
            following = self.Slice(window, [size], [1 << 30], [1])
            y = self.quantizer()(window) if kind == "buffer of floats" else window
        self.states[h] = following
        return y

    def step(self):
        parts = [self.quantizer()(x) for x in self.samples_in]
        x = parts[0]
        if len(parts) > 1:
            x = self.quantizer()(self.Add(self.linear(x, 3), self.linear(parts[1], 3)))
        for _ in range(self.pick(1, 1, 2, 3)):
            x = self.cell(x)
        self.results = [self.linear(x, 2), *[self.Identity(x)] * self.pick(0, 1)]
        return self.model(*self.states.values(), *self.results)


@dataclass
class Drawn:
    """A model, frames for it, and for each frame the outputs that it must give, in order."""

    source: ModelWrapper
    frames: list
    expected: list
    features: set
    state: dict = field(default_factory=dict)


def random_cell(seed):
    net = StepNet(seed)
    step = net.step()
    draw = _streamed if net.choice("use", "state", "Scan") == "state" else _scanned
    return draw(net, step)


def _run(net, reference, state, samples):
    """The last state, and the results of each step."""
    results = []
    for sample in samples:
        tensors = reference.tensors(state | sample)
        state = {name: tensors[following] for name, following in net.states.items()}
        results.append([tensors[name] for name in net.results])
    return state, results


def _streamed(net, step):
    frames = [{name: frame[name] for name in net.samples_in} for frame in net.frames(12)]
    zero = {name: np.zeros_like(net[name]) for name in net.states}
    return Drawn(
        step, frames, _run(net, Reference(step), zero, frames)[1], net.features, net.states
    )


def _scanned(net, step):
    """The second sample may be a tensor from outside, and quantized states may start from one."""
    steps, outer, rng = net.pick(1, 2, 5, 5), Net(opset=net.opset), net.rng
    is_captured = (
        len(net.samples_in) > 1 and net.choice("second input", "captured", "scanned") == "captured"
    )
    scanned = net.samples_in[: 1 if is_captured else 2]
    in_axes, out_axes = ([net.pick(0, 1, -1) for _ in side] for side in (scanned, net.results))
    in_ways, out_ways = (
        [int(net.choice("direction", "forward", "forward", "reverse") == "reverse") for _ in side]
        for side in (scanned, net.results)
    )
    shapes = (
        np.stack([net[x]] * steps, axis).shape for x, axis in zip(scanned, in_axes, strict=True)
    )
    sequences = [outer.input(shape) for shape in shapes]
    captured = {
        x: outer.quant(outer.input(net[x].shape), 0.25) for x in net.samples_in[len(scanned) :]
    }
    firsts = [
        outer.quant(outer.input(net[h].shape), 0.25)
        if net.dyadic
        and _may_be_given(net, h)
        and net.choice("first state", "zero", "given") == "given"
        else outer.constant(np.zeros_like(net[h]))
        for h in net.states
    ]
    lasts = [f"last_{h}" if _may_be_given(net, h) and net.pick(0, 1) else "" for h in net.states]
    scan = helper.make_node(
        "Scan",
        [*firsts, *sequences],
        [
            *(last or f"unused_{n}" for n, last in enumerate(lasts)),
            *(f"all_{y}" for y in net.results),
        ],
        "scan",
        body=_body(net, step, scanned, captured),
        num_scan_inputs=len(scanned),
        scan_input_axes=in_axes,
        scan_input_directions=in_ways,
        scan_output_axes=out_axes,
        scan_output_directions=out_ways,
    )
    source = outer.model(sequences[0])
    del source.graph.output[:]
    source.graph.node.append(scan)
    names = [*filter(None, lasts), *scan.output[len(lasts) :]]
    source.graph.output.extend(helper.make_tensor_value_info(name, 1, None) for name in names)

    around = Reference(outer.model(*sequences, *captured.values(), *firsts))
    frames, expected, one_step = outer.frames(3, rng.integers(1 << 30)), [], Reference(step)
    for tensors in map(around.tensors, frames):
        by_step = [
            np.moveaxis(tensors[x], axis, 0)[:: 1 - 2 * way]
            for x, axis, way in zip(sequences, in_axes, in_ways, strict=True)
        ]
        fixed = {x: tensors[name] for x, name in captured.items()}
        samples = [
            fixed | dict(zip(scanned, sample, strict=True)) for sample in zip(*by_step, strict=True)
        ]
        first = {h: tensors[name] for h, name in zip(net.states, firsts, strict=True)}
        state, results = _run(net, one_step, first, samples)
        stacked = zip(zip(*results, strict=True), out_axes, out_ways, strict=True)
        expected.append(
            [state[h] for h, last in zip(net.states, lasts, strict=True) if last]
            + [np.stack(ys[:: 1 - 2 * way], axis) for ys, axis, way in stacked]
        )
    return Drawn(source, frames, expected, net.features)


def _may_be_given(net, state):
    """Whether the state's own values can come from outside, or go there: all but a buffer's."""
    return not any(node.op_type == "Concat" and state in node.inputs for node in net.nodes)


def _body(net, step, scanned, captured):
    """The step's graph, with names of its own, and its inputs in the order of a Scan."""

    def named(name):
        return captured.get(name) or f"in_{name}"

    def described(names):
        return [helper.make_tensor_value_info(named(name), 1, net[name].shape) for name in names]

    nodes = []
    for proto in step.graph.node:
        nodes.append(type(proto)())
        nodes[-1].CopyFrom(proto)
        for side in (nodes[-1].input, nodes[-1].output):
            side[:] = [named(name) for name in side]
    constants = [numpy_helper.from_array(x, named(name)) for name, x in net.constants.items()]
    inputs, outputs = [*net.states, *scanned], [*net.states.values(), *net.results]
    return helper.make_graph(nodes, "step", described(inputs), described(outputs), constants)


class BuiltCell:
    """A drawn model taken through the frontend."""

    def __init__(self, source, state):
        self.imported = apply(mark_state(source, state), frontend.ImportModel())
        self.tidy = apply(self.imported, frontend.Tidy())
        stages = frontend.Streamline(), frontend.ConvertToHardware(), frontend.CreatePartitions()
        self.model = apply(self.tidy, *stages)
        self.design = Design(self.model)


def cell_verdict(seed, in_rtl=None):
    """Outputs must be as expected, up to a frame in which finnlike's diagnosis finds a tie."""
    drawn = random_cell(seed)
    built = BuiltCell(drawn.source, drawn.state)
    total, in_hardware = frontend.macs(built.model)
    on_host = [
        node["reason"] for node in frontend.host_nodes(built.model) if node["op_type"] == "Scan"
    ]
    assert (in_hardware, len(built.design.partitions), on_host) == (total, 1, []), on_host
    differences = frontend.diagnose(built.tidy, drawn.frames, built.model)
    assert all(difference.tie for difference in differences), list(map(str, differences))
    tied = {difference.frame for difference in differences}
    if drawn.state and tied:
        tied = set(range(min(tied), len(drawn.frames)))
    for model, excused in ((built.imported, ()), (built.tidy, ()), (built.model, tied)):
        results = zip(execute(model, drawn.frames), drawn.expected, strict=True)
        for found, wanted in (pair for number, pair in enumerate(results) if number not in excused):
            given = [y for name, y in found.items() if name not in drawn.state.values()]
            for y, expected in zip(given, wanted, strict=True):
                np.testing.assert_allclose(y, expected, rtol=0, atol=1e-5, strict=True)
    if in_rtl:
        in_rtl(built, drawn.frames, seed)
    return Verdict("proven ties" if tied else "equal"), drawn.features
