"""Mod by a constant: a Modulo layer, or for a few inexact floats, one more pending operation."""

from dataclasses import replace

import numpy as np

from finnlike.dataflow.layer import Refusal
from finnlike.frontend.numerics.lattice import elementwise_scales, is_float32, lowest_bits
from finnlike.frontend.numerics.table import LONGEST_TABLE
from finnlike.frontend.streamline.builder import LayerBuilder, check_range
from finnlike.frontend.streamline.expr import Apply, unbroadcast
from finnlike.frontend.streamline.host_boundary import LayoutHint
from finnlike.frontend.streamline.normal_forms import to_affine
from finnlike.frontend.streamline.registry import rule
from finnlike.frontend.streamline.scope import Scope
from finnlike.frontend.streamline.value import Value
from finnlike.graph.elementwise import Op
from finnlike.graph.graph import Node
from finnlike.graph.types import Array
from finnlike.layers.modulo import Modulo


@rule("Mod", layout=LayoutHint.KEEPS_AXES)
def remainder(scope: Scope, node: Node) -> Value:
    """With `fmod` a remainder has the sign of the dividend, and otherwise that of the modulus."""
    modulus = unbroadcast(scope.required(node, 1, "modulus"))
    if not np.all(np.isfinite(modulus) & (modulus != 0)):
        raise Refusal("its modulus is zero or not finite")
    x = scope.value(node.inputs[0]).broadcast(scope.source.shape(node.outputs[0]))
    keeps_sign = bool(node.attrs.get("fmod"))
    # An error of one rounding can move a remainder by the whole modulus, and a table copies it.
    is_tabulable = keeps_sign and modulus.dtype == np.float32 and x.hi - x.lo < LONGEST_TABLE
    if is_tabulable and not _is_exact(x, modulus):
        return replace(x, expr=Apply(Op("Mod", {"fmod": 1}), (x.expr, modulus), node.name))
    if modulus.dtype.kind != "f":
        check_range(int(modulus.min()) << 9, int(modulus.max()) << 9)  # float64 must hold it
    return _divided(scope.builder, x, modulus.astype(np.float64), keeps_sign)


def _is_exact(x: Value, modulus: Array) -> bool:
    """Whether x is a line whose values fit float32's 24 bits, on a grid that holds the modulus."""
    if not (line := x.line):
        return False
    terms = np.concatenate([term.ravel() for term in (*line.terms, modulus)])
    largest = np.abs(np.broadcast_arrays(*line.ends(x.lo, x.hi), modulus)).max()
    return bool(is_float32(terms).all() and largest <= 2**24 * lowest_bits(terms).min())


def _divided(builder: LayerBuilder, x: Value, modulus: Array, keeps_sign: bool) -> Value:
    """x and the modulus become multiples of one unit, channel by channel, and a layer divides."""
    x, line = to_affine(builder, x)
    is_whole = line.has_whole_terms and not (modulus % 1).any()
    unit = np.ones(()) if is_whole else elementwise_scales(*line.terms, modulus)
    unit = unit * np.sign(modulus)  # so that the layer's moduli are positive
    factor, moduli = np.rint(line.scale / unit), unbroadcast(np.rint(modulus / unit))
    check_range(0, moduli.max())
    x = builder.rescaled(x, factor, line.with_scale(factor * unit).offset / unit)
    keeps_sign, greatest = keeps_sign and x.lo < 0, int(moduli.max()) - 1
    if (keeps_sign or x.lo >= 0) and max(-x.lo, x.hi) < moduli.min():  # nothing wraps round
        return x.scaled(unit, 0)
    channels = builder.channels(x, [moduli])
    x, moduli = channels.value, channels.take(moduli).astype(np.int64)
    layer = Modulo(channels.shape, x.tensor.dtype, moduli, keeps_sign)
    lo = max(x.lo, -greatest) if keeps_sign else 0
    return builder.emit(layer, [x], lo, greatest, x.index).scaled(unit, 0)
