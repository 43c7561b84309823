"""onnxruntime's norms of a residual sum, rewritten as the sum and a plain norm."""

from finnlike.frontend.read.expansion import Expansion, Lowering
from finnlike.graph.graph import Node


def _skip_norm(node: Node, make: Expansion) -> None:
    statistics, given_sum = node.outputs[1:3], node.outputs[3:]
    read = {*make.graph.outputs, *(name for other in make.graph.nodes for name in other.reads)}
    if read.intersection(filter(None, statistics)):
        return
    plain = node.op_type.removeprefix("Skip")
    x, skip, *parameters, bias = make.operands(3, 5 if plain == "LayerNormalization" else 4)
    total = make("Add", x, skip)
    total = make("Add", total, bias) if bias else total
    if any(given_sum):
        total = make.nodes[-1].outputs[0] = given_sum[0]
    epsilon = node.attrs.get("epsilon", 1e-12)
    make(plain, total, *filter(None, parameters), named=True, axis=-1, epsilon=epsilon)


SKIP_NORMS: dict[str, Lowering] = dict.fromkeys(
    ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), _skip_norm
)
