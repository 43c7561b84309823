"""Ends the hardware at the tensors that the config names, and rounds those that have a datatype."""

from dataclasses import replace

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.errors import ConfigError
from finnlike.frontend.rules.pointwise import pointwise
from finnlike.frontend.streamline.builder import LayerBuilder
from finnlike.frontend.streamline.cautions import MAY_SATURATE, caution
from finnlike.frontend.streamline.expr import bounds
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.transfers import NOT_WORTH_TRANSFER
from finnlike.frontend.streamline.value import Value
from finnlike.graph.declared import datatype_grid, hardware_outputs, saturation
from finnlike.graph.graph import QONNX_DOMAIN, Graph, Info, Node, reachable
from finnlike.graph.types import IntType
from finnlike.layers.requantize import Requantize
from finnlike.runtime.quantizers import Grid


def nodes_left_to_host(tidy: Graph) -> dict[str, str]:
    """By name, each node that follows a hardware output, with that as the reason."""
    ends = hardware_outputs(tidy)
    follows, reasons = {name: name for name in ends}, {}
    for node in tidy.nodes:
        if end := next((follows[name] for name in node.reads if name in follows), None):
            for later in filter(ends.__contains__, node.outputs):
                raise ConfigError(
                    f"hardware_outputs: '{later}' is computed from '{end}', where the hardware is "
                    "to end. Name only one of the two."
                )
            follows |= dict.fromkeys(filter(None, node.outputs), end)
            reasons[node.name] = f"it follows '{end}', where hardware_outputs ends the hardware"
    return reasons


def end_hardware(scope: Scope, node: Node) -> None:
    """Gives a port to each result of a visited node that is a hardware output."""
    for name in node.outputs:
        if name in scope.hardware_outputs and _is_in_hardware(scope, name):
            _add_port(scope, name)


def check_reached(scope: Scope) -> None:
    """Refuses a hardware output that has no port, once it is settled what runs on the host."""
    for name in scope.hardware_outputs:
        if not _is_in_hardware(scope, name):
            raise ConfigError(_out_of_reach(scope, name))


def _add_port(scope: Scope, name: str) -> None:
    if datatype := scope.hardware_outputs[name]:
        try:
            scope.values[name] = _in_datatype(scope, name, datatype)
        except Refusal as refusal:
            raise ConfigError(
                f"hardware_outputs: hardware cannot round '{name}' to {datatype}, since {refusal}. "
                "Give it a datatype of fewer bits, or null to leave its float work to the host."
            ) from None
    scope.to_host(name)


def _is_in_hardware(scope: Scope, name: str) -> bool:
    value = scope.values.get(name)
    return value is not None and any(value.stream in i.outputs for i in scope.builder.layers)


def _out_of_reach(scope: Scope, name: str) -> str:
    """Names the host node at which the tensor's data leaves the hardware, or else the nearest."""
    reasons = {node.name: node.reason for node in scope.host.graph.nodes}

    def operands(tensor: str) -> list[str]:
        is_beyond = tensor in scope.producers and not _is_in_hardware(scope, tensor)
        return scope.producers[tensor].reads if is_beyond else []

    def blame(node: Node, fix: str) -> str:
        return (
            f"hardware_outputs: hardware cannot reach '{name}', since {node} runs on the host: "
            f"{reasons[node.name]}. {fix}"
        )

    before = (scope.producers[tensor] for tensor in reachable([name], operands) if operands(tensor))
    on_host = [node for node in before if node.name in reasons]
    # A node that is not worth a transfer is on the host only because another one must be.
    on_host.sort(key=lambda node: reasons[node.name] == NOT_WORTH_TRANSFER)
    for node in on_host:
        for last in (read for read in node.reads if _is_in_hardware(scope, read)):
            return blame(node, f"Name its input '{last}' instead, and leave the rest to the host.")
    fix = "Name a tensor that a layer gives. `finnlike inspect` without the key lists the layers."
    if on_host:
        return blame(on_host[0], fix)
    return f"hardware_outputs: no layer comes before '{name}'. {fix}"


def _in_datatype(scope: Scope, name: str, datatype: str) -> Value:
    """The tensor as the datatype's own codes, in a stream of just that width, ready for a port."""
    grid = datatype_grid(datatype)
    assert grid
    _check_range(scope, name, datatype)
    builder, codes = scope.builder, IntType.holding(int(grid.lo), int(grid.hi))
    x = scope.values[name]
    scope.values[name] = _with_spare_codes(x) if x.line else x
    y, line = to_affine(builder, _rounded(scope, name, grid, codes))
    y = _widened_at_source(builder, x, scope.as_port(y), codes)
    factor, bias = (np.rint(term / grid.scale).astype(np.int64) for term in line.terms[:2])
    if y.tensor.dtype != codes or np.any(factor != 1) or bias.any():
        channels = builder.channels(y, [factor, bias])
        y, factor, bias = channels.value, channels.take(factor), channels.take(bias)
        layer = Requantize(channels.shape, y.tensor.dtype, factor, bias, codes.lo, codes.hi)
        y = builder.emit(layer, [y], codes.lo, codes.hi, y.index)
    return y.scaled(grid.scale, 0)


def _with_spare_codes(x: Value) -> Value:
    """A requantizer may rely on its limits at the ends of its range, so those are moved out."""
    spare, dtype = (x.hi - x.lo) // 64 + 1, x.tensor.dtype
    return replace(x, lo=max(x.lo - spare, dtype.lo), hi=min(x.hi + spare, dtype.hi))


def _widened_at_source(builder: LayerBuilder, x: Value, y: Value, codes: IntType) -> Value:
    """If one new Requantize makes y of x, it can often give the whole width, and save a layer."""
    last = builder.layers[-1]
    if not isinstance(last.layer, Requantize) or (last.inputs, last.outputs) != (
        [x.stream],
        [y.stream],
    ):
        return y
    wide = replace(last.layer, lo=codes.lo, hi=codes.hi)
    # It is monotone, so its limits change no result if they change none of these.
    ends = np.repeat([[x.lo], [x.hi]], len(wide.factor), axis=1)
    if not np.array_equal(wide.execute(ends), last.layer.execute(ends)):
        return y
    last.layer = wide
    return replace(y, tensor=wide.outputs[0])


def _rounded(scope: Scope, name: str, grid: Grid, codes: IntType) -> Value:
    """The tensor after a quantizer to that grid, as if the model had one."""
    source, fresh = scope.source, scope.host.graph.fresh
    parameters = {fresh(name): np.array(x, np.float32) for x in (grid.scale, 0, codes.bits)}
    result = fresh(name)
    source.constants |= parameters
    source.info[result] = Info(source.shape(name), np.dtype(np.float32))
    attrs = {"signed": int(codes.signed), "narrow": 0, "rounding_mode": "ROUND"}
    origin = scope.producers[name].name
    rounded = pointwise(
        scope, Node("Quant", [name, *parameters], [result], attrs, origin, QONNX_DOMAIN)
    )
    return rounded[result] if isinstance(rounded, dict) else rounded


def _check_range(scope: Scope, name: str, datatype: str) -> None:
    """Warns of floats that may saturate. Integers are indices or codes, and must all fit."""
    x = scope.values[name]
    least, greatest, _ = bounds(x.expr, x.lo, x.hi, x.replay_dtype)
    ends = float(least.min()), float(greatest.max())
    grid, is_float = datatype_grid(datatype), scope.source.info[name].dtype.kind == "f"
    text = saturation(datatype, *ends)
    if not is_float and (text or (grid and grid.scale > 1)):
        raise ConfigError(
            f"hardware_outputs: '{name}' holds integers from {ends[0]:.0f} to {ends[1]:.0f}, which "
            f"{datatype} does not. Use {IntType.holding(*map(int, ends))}, or a wider type."
        )
    if text:
        caution(scope, MAY_SATURATE + name, f"hardware_outputs: in the worst case, '{name}' {text}")
