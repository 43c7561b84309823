"""How other tools spell quantizers and products: fused, in their own domains, or as arithmetic."""

from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from finnlike.graph.graph import Node
from finnlike.graph.runtime import run_node
from tests.networks.blocks import block


def contrib(net, op_type, *operands, **attrs):
    """Adds one of onnxruntime's own operators."""
    inputs = [x if isinstance(x, str) else net.constant(x) for x in operands]
    name, y = f"{op_type}_{len(net.nodes)}", f"t{len(net.nodes)}_0"
    net.nodes.append(Node(op_type, inputs, [y], attrs, name, "com.microsoft"))
    (net.samples[y],) = run_node(net.nodes[-1], {"": 21}, {x: net[x] for x in inputs if x})
    return y


def step_for(net, x, levels):
    step = (float(np.quantile(np.abs(net[x]), 0.9)) or 1.0) / levels
    return np.float32(2.0 ** np.rint(np.log2(step)) if net.chance(0.4) else step)


def in_bytes(net, x, dtype):
    """The codes of x, their scale and their zero point."""
    scale, zero = step_for(net, x, 100), dtype(net.pick(0, 3, -20) + 128 * (dtype is np.uint8))
    return net.QuantizeLinear(x, scale, zero), scale, zero


@block()
def fused_gemm(net, x):
    dtype, count = net.pick(np.uint8, np.int8), net.pick(2, 5)
    rows = net.Flatten(x, axis=net[x].ndim - 1)
    size, attrs = net[rows].shape[1], {"transA": net.pick(0, 0, 1), "transB": net.pick(0, 1)}
    attrs["alpha"] = net.pick(1.0, 1.0, 0.3)
    codes, scale, zero = in_bytes(net, net.Transpose(rows) if attrs["transA"] else rows, dtype)
    each = net.pick((), (count,))
    w = net.rng.integers(-127, 128, (count, size) if attrs["transB"] else (size, count), np.int8)
    w_scale = np.float32(net.rng.uniform(0.5, 2, each) / 128)
    operands = [codes, scale, zero, w, w_scale, net.rng.integers(-2, 3, each, np.int8)]
    bias_shape = net.pick((), (count,), (1, count), (len(net[rows]), 1))
    operands.append(net.pick("", *[net.rng.integers(-9999, 9999, bias_shape, np.int32)] * 2))
    if net.chance(0.3):
        y = net.quantized(contrib(net, "QGemm", *operands, **attrs))
    else:
        grid = np.float32(scale * np.sqrt(size) * attrs["alpha"]), zero
        y = net.DequantizeLinear(contrib(net, "QGemm", *operands, *grid, **attrs), *grid)
    return net.Reshape(y, [*net[x].shape[:-1], count])


@block()
def fused_concat(net, x):
    dtype = net.pick(np.uint8, np.int8)
    parts = [x, net.matrix(x, same=True), *[net.activation(x)] * net.chance(0.3)]
    given = [in_bytes(net, part, dtype) for part in parts]
    grid = net.pick(given[0][1:], (np.float32(1.3 * given[1][1]), given[0][2]))
    operands = (operand for part in given for operand in part)
    y = contrib(net, "QLinearConcat", *grid, *operands, axis=net.pick(1, -1))
    return net.DequantizeLinear(y, *grid)


@block()
def quark_quantizer(net, x):
    x, dtype = net.normalised(x), net.pick(np.int8, np.uint8, np.int16, np.uint16)
    domain, stem = net.pick(("com.amd.quark", "Extended"), ("com.vai.quantize", "Vitis"))
    limits, attrs = np.iinfo(dtype), net.pick({}, {"axis": 1}, {"axis": -1})
    each = net[x].shape[attrs["axis"]] if attrs else ()
    scale = step_for(net, x, 2 ** (limits.bits - 1)) * np.float32(2 ** net.rng.integers(0, 2, each))
    zero = ((limits.min + limits.max + 1) // 2 + net.rng.integers(-3, 4, each)).astype(dtype)
    for op_type in ("QuantizeLinear", "DequantizeLinear"):
        x = contrib(net, op_type, x, scale, zero, **attrs)
        net.nodes[-1] = replace(net.nodes[-1], op_type=stem + op_type, domain=domain)
    return x


def written_out(net, x, bits, axis=None):
    """A quantizer as plain arithmetic, in one of the ways in which training code has it."""
    lo = net.pick(-(2 ** (bits - 1)), 0) if net[x].min() < 0 else 0
    hi, zero = lo + 2**bits - 1, net.pick(0, 0, lo + 2 ** (bits - 1) - 1)
    scale = step_for(net, x, 2 ** (bits - 1))
    limits_at = net.pick("input", "quotient", "codes", "codes", "output")
    if axis is not None and limits_at in ("quotient", "codes") and net.chance(0.5):
        along = [size if at == axis else 1 for at, size in enumerate(net[x].shape)]
        scale = np.float32(scale * net.rng.uniform(0.6, 1.5, along))

    def limited(y, place, unit=1.0, less=0):
        if place != limits_at:
            return y
        floor, ceiling = (float((end - less) * unit) for end in (lo, hi))
        if net.chance(0.6):
            return net.Clip(y, floor, ceiling)
        return net.Min(ceiling, net.Max(y, floor) if floor else net.Relu(y))

    def rounded(y):
        kind = net.pick("Round", "Round", "Floor", "half up", "Ceil")
        y = net.Add(y, 0.5) if kind == "half up" else y
        whole = getattr(net, "Floor" if kind == "half up" else kind)(y)
        return net.Add(y, net.Sub(whole, y)) if net.chance(0.25) else whole

    y = limited(x, "input", scale, zero)
    y = net.Div(y, scale) if net.chance(0.6) else net.Mul(y, 1 / scale)
    zero_first = limits_at == "quotient" or net.chance(0.5)
    y = net.Add(y, float(zero)) if zero and zero_first else y
    y = rounded(limited(y, "quotient"))
    y = limited(net.Add(y, float(zero)) if zero and not zero_first else y, "codes")
    y = net.Mul(net.Sub(y, float(zero)) if zero else y, scale)
    return limited(y, "output", scale, zero)


@block(opset=11)
def written_out_quantizers(net, x):
    """On a further input, on weights and on an activation."""
    if net.chance(0.5):
        x = net.joined(x, written_out(net, net.input(net[x].shape), net.pick(3, 8)))
    floats = net.constant(net.rng.normal(size=(net[x].shape[-1], 5)))
    y = net.MatMul(x, written_out(net, floats, net.pick(2, 4, 8), axis=1))
    return written_out(net, net.nonlinear(net.normalised(y)), net.pick(2, 4, 8), axis=1)


def spelt(net, operands, result):
    """The equation: perhaps with an ellipsis for the first axis, or with the result left out."""
    given = ",".join(operands)
    if result == "".join(sorted(x for x in given if given.count(x) == 1 and x != ",")):
        return given
    leads = all(term.find("a") <= 0 for term in operands) and result[0] == "a"
    return f"{given} -> {result}".replace("a", "..." if leads and net.chance(0.5) else "a")


@block(opset=12)
def einsum(net, x):
    """Sums one or two axes against weights, against another stream, or alone."""
    sizes = dict(zip("abcdef", net[x].shape, strict=False)) | {"N": net.pick(2, 3)}
    _, *axes = term = "".join(sizes)[:-1]
    net.rng.shuffle(axes)
    summed = axes[: net.between(1, min(len(axes), 2))]
    kept = [axis for axis in axes if axis not in summed]
    kind = net.pick("weights", "weights", "streams", "alone" if kept else "weights")
    if kind == "alone":
        result = "a" + "".join(net.pick(axes, kept))
        return net.quantized(net.Einsum(x, equation=spelt(net, [term], result)))
    if kind == "streams":
        other, other_term = net.activation(x), term.replace(kept[0], "N") if kept else term
        result = "a" + "".join(kept) + "N" * bool(kept)
        if not kept or net[x].size * sizes[kept[0]] > 3000:
            other_term, result = term, "a" + "".join(kept or summed)
    else:
        labels = net.rng.permutation([*summed, *kept[: net.pick(0, 0, 1)], "N"]).tolist()
        other = net.random_weights([sizes[label] for label in labels], labels.index("N"))
        other_term, result = "".join(labels), "a" + "".join(net.rng.permutation([*kept, "N"]))
    pairs = net.pick(1, -1)
    equation = spelt(net, [term, other_term][::pairs], result)
    return net.activation(net.Einsum(*[x, other][::pairs], equation=equation))


def in_a_branch(net, grow):
    """The nodes and constants that `grow` adds, taken out as a subgraph; and its result."""
    first_node, first_constant = len(net.nodes), len(net.constants)
    y = net.Identity(grow())
    nodes, net.nodes[first_node:] = net.nodes[first_node:], []
    constants = {name: net.constants.pop(name) for name in list(net.constants)[first_constant:]}
    # The net goes on to use the same names outside, where ONNX would forbid them.
    own = {*constants, *(name for node in nodes for name in node.outputs)}
    names = {name: f"branch{first_node}_{name}" for name in own}
    protos = [_with_names(node.to_proto(), names) for node in nodes]
    result = helper.make_tensor_value_info(names[y], TensorProto.FLOAT, None)
    initializers = [numpy_helper.from_array(x, names[name]) for name, x in constants.items()]
    return helper.make_graph(protos, "branch", [], [result], initializers), net[y]


def _with_names(node, names):
    for side in (node.input, node.output):
        side[:] = [names.get(name, name) for name in side]
    for attribute in node.attribute:
        for inner in attribute.g.node:
            _with_names(inner, names)
    return node


def chosen_by_shape(net, x, taken, other):
    """An If on the size of x's last axis. Its two branches use the same names."""
    holds = net.chance(0.5)
    condition = net.Equal(net.Gather(net.Shape(x), net[x].ndim - 1), net[x].shape[-1] + (not holds))
    (wanted, values), (unwanted, _) = in_a_branch(net, taken), in_a_branch(net, other)
    branches = {"then_branch": wanted, "else_branch": unwanted}
    if not holds:
        branches = {"then_branch": unwanted, "else_branch": wanted}
    y = f"t{len(net.nodes)}_0"
    net.nodes.append(Node("If", [condition], [y], branches, f"If_{len(net.nodes)}"))
    net.samples[y] = values
    return y


@block()
def branch_on_a_shape(net, x):
    def layer():
        codes = net.rng.integers(-8, 8, (net[x].shape[-1], 3), np.int8)
        y = net.MatMul(x, net.DequantizeLinear(codes, 0.11))
        return net.DequantizeLinear(*in_bytes(net, y, np.int8))

    def squeezed():
        return net.Squeeze(net.Unsqueeze(x, [1]), [1])

    def nested():
        return chosen_by_shape(net, x, layer, squeezed)

    return chosen_by_shape(net, x, net.pick(layer, squeezed, nested), net.pick(layer, squeezed))
