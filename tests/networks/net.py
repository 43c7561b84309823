"""Writing small source models in tests, and holding the integer model to them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from qonnx.core.modelwrapper import ModelWrapper

from finnlike import frontend
from finnlike.dataflow.design import Design
from finnlike.dataflow.execute import execute
from finnlike.graph.graph import QONNX_DOMAIN, Graph, Node
from finnlike.graph.host import run_host_node
from finnlike.graph.transform import apply

QONNX_OPS = {"Quant", "IntQuant", "FloatQuant", "BipolarQuant", "Trunc", "MultiThreshold", "Im2Col"}


class Net:
    """A model under construction. `net.Relu(x)` adds a node, and `net[x]` is a sample of x."""

    def __init__(self, seed=0, opset=20):
        self.rng, self.opset = np.random.default_rng(seed), opset
        self.nodes, self.constants, self.draws, self.datatypes, self.samples = [], {}, {}, {}, {}

    def __getitem__(self, name):
        return self.samples[name]

    def input(self, shape, datatype=None, draw=None):
        """`draw(rng, shape)` makes its values: by default any of the datatype, or normal noise."""
        name = f"x{len(self.draws)}"
        if datatype:
            self.datatypes[name] = datatype
        self.draws[name] = draw or _draw_of(datatype), tuple(shape)
        self.samples[name] = self.draws[name][0](self.rng, tuple(shape))
        return name

    def constant(self, values):
        """Python floats become float32, and Python ints int64."""
        array = np.asarray(values)
        name = f"c{len(self.constants)}"
        self.constants[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        self.samples[name] = self.constants[name]
        return name

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)

        def add(*operands, outputs=1, name=None, **attrs):
            inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
            names = [f"t{len(self.nodes)}_{at}" for at in range(outputs)]
            name = f"{op_type}_{len(self.nodes)}" if name is None else name
            node = Node(op_type, inputs, names, attrs, name, QONNX_DOMAIN * (op_type in QONNX_OPS))
            results = run_host_node(node, Graph(opsets={"": self.opset}), self.samples)
            self.samples.update(zip(names, results, strict=True))
            self.nodes.append(node)
            return names[0] if outputs == 1 else names

        return add

    def quant(self, x, scale=1.0, bits=4, signed=True, zero=0.0, narrow=False, mode="ROUND"):
        attrs = {"signed": int(signed), "narrow": int(narrow), "rounding_mode": mode}
        return self.Quant(x, np.float32(scale), np.float32(zero), float(bits), **attrs)

    def weights(self, shape, bits=3, scale=0.25):
        return self.quant(self.rng.normal(size=shape) * scale * 2 ** (bits - 2), scale, bits)

    def frames(self, count=3, seed=1):
        rng = np.random.default_rng(seed)
        return [{n: draw(rng, s) for n, (draw, s) in self.draws.items()} for _ in range(count)]

    def model(self, *outputs):
        def described(name):
            code = helper.np_dtype_to_tensor_dtype(self[name].dtype)
            return helper.make_tensor_value_info(name, code, self[name].shape)

        outputs = outputs or self.nodes[-1].outputs[-1:]
        inner = [n for node in self.nodes for n in node.outputs if n not in outputs]
        graph = helper.make_graph(
            [node.to_proto() for node in self.nodes],
            "net",
            [described(name) for name in self.draws],
            [described(name) for name in outputs],
            [numpy_helper.from_array(values, name) for name, values in self.constants.items()],
            value_info=[described(name) for name in inner],
        )
        for name, datatype in self.datatypes.items():
            note = graph.quantization_annotation.add(tensor_name=name)
            note.quant_parameter_tensor_names.add(key="finn_datatype", value=datatype)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(QONNX_DOMAIN, 2)]
        others = {node.domain for node in self.nodes} - {"", QONNX_DOMAIN}
        opsets += [helper.make_opsetid(domain, 1) for domain in sorted(others)]
        return ModelWrapper(helper.make_model(graph, opset_imports=opsets, ir_version=10))

    def save(self, path, *outputs):
        onnx.save(self.model(*outputs).model, path)
        return path


def _draw_of(datatype):
    if datatype is None:
        return lambda rng, shape: rng.normal(size=shape).astype(np.float32)
    if datatype == "BIPOLAR":
        return lambda rng, shape: rng.choice(np.float32([-1, 1]), shape)
    bits, signed = int(datatype.partition("INT")[2]), datatype[0] == "I"
    lo = -signed << bits - 1
    return lambda rng, shape: rng.integers(lo, lo + (1 << bits), shape).astype(np.float32)


class Built:
    """A source model taken through the frontend."""

    def __init__(self, source, inputs=None, standalone_thresholds=False):
        self.imported = apply(source, frontend.ImportModel())
        self.tidy = apply(self.imported, frontend.Tidy(inputs))
        self.model = apply(
            self.tidy,
            frontend.Streamline(),
            frontend.ConvertToHardware(standalone_thresholds),
            frontend.CreatePartitions(),
        )
        self.design = Design(self.model)
        self.kinds = [type(instance.layer).__name__ for instance in self.design.layers]
        self.host = {node["op_type"]: node["reason"] for node in frontend.host_nodes(self.model)}

    def __call__(self, *inputs):
        """The first output for one frame."""
        names = [tensor.name for tensor in self.model.graph.input]
        (outputs,) = execute(self.model, [dict(zip(names, map(np.float32, inputs), strict=True))])
        return next(iter(outputs.values()))

    def run(self, frame):
        return execute(self.model, [frame])[0]

    def check(self, frames, ties=False):
        """Every layer equals its source on identical inputs, and so do the outputs."""
        differences = frontend.diagnose(self.tidy, frames, self.model)
        wrong = [str(d) for d in differences if not (d.tie and ties)]
        assert not wrong, wrong
        tied = {difference.frame for difference in differences}
        pairs = zip(execute(self.model, frames), execute(self.imported, frames), strict=True)
        for found, wanted in (pair for at, pair in enumerate(pairs) if at not in tied):
            for name, values in wanted.items():
                assert (found[name].dtype, found[name].shape) == (values.dtype, values.shape)
                noise = 1e-4 * np.abs(values).max(initial=0) * (values.dtype.kind == "f")
                np.testing.assert_allclose(found[name], values, rtol=0, atol=noise)
        return len(tied)


def built(net, *outputs, whole=True, ties=False, frames=None, **options):
    """Builds and checks. With `whole`, all multiply-accumulates are in one partition."""
    result = Built(net.model(*outputs), **options)
    result.check(frames or net.frames(), ties)
    if whole:
        total, in_hardware = frontend.macs(result.model)
        assert (in_hardware, len(result.design.partitions)) == (total, 1), result.host
    return result
