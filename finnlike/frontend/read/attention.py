"""ONNX's Attention as the plain operators that exporters write for it."""

import numpy as np

from finnlike.frontend.read.expansion import Expansion
from finnlike.graph.graph import Graph, Node


def obstacle(node: Node, graph: Graph) -> str | None:
    """Why an Attention node has no plain form here, and what to do about it."""
    operands = [name for name in node.inputs if name]
    windows = (node.attrs.get(f"{side}_window_size", -1) for side in ("left", "right"))
    if node.domain:
        return "it is onnxruntime's fused operator; export the model without its optimizer"
    if any(node.inputs[4:]) or any(node.outputs[1:]):
        return "it has a cache of keys and values, or gives its scores; export it with neither"
    if node.attrs.get("softcap"):
        return "its softcap is a function of wide sums; write it out, with a quantizer before it"
    if any(size != -1 for size in windows):
        return "it has a sliding window; give that as a constant mask"
    if not all(map(graph.is_static, operands)) or graph.info[operands[0]].dtype != np.float32:
        return "its operands must be float32, and of fixed shapes"
    if operands[3:] and graph.shape(operands[3])[-1:] != graph.shape(operands[1])[-2:-1]:
        return "its mask is shorter than its keys; pad the mask"
    return None


def lower_attention(node: Node, make: Expansion) -> None:
    """Two products with a masked Softmax between them. Heads that share their keys get views."""
    if obstacle(node, make.graph):
        return
    q, k, v, mask, *_ = make.operands(3, 7)
    shape = make.graph.shape(q)
    heads = shape[1] if len(shape) == 4 else node.attrs["q_num_heads"]
    width = shape[-1] if len(shape) == 4 else shape[-1] // heads
    queries, keys = shape[-2], make.graph.shape(k)[-2]
    q = _by_head(make, q, heads, heads)
    k, v = (_by_head(make, x, node.attrs.get("kv_num_heads", heads), heads) for x in (k, v))

    scores = make("MatMul", q, make("Transpose", k, perm=[0, 1, 3, 2]))
    scores = make("Mul", scores, node.attrs.get("scale", width**-0.5))
    if mask:
        scores = _masked(make, scores, mask)
    if node.attrs.get("is_causal"):
        scores = make("Where", make.constant(np.tri(queries, keys), bool), scores, -np.inf)
    p = make("Softmax", scores, axis=-1)
    if mask:  # a row that is wholly masked gives zeros
        p = make("Where", make("IsNaN", p), 0, p)
    y = make("MatMul", p, v, named=True)
    if len(shape) == 3:
        y = make("Transpose", y, perm=[0, 2, 1, 3])
        make("Reshape", y, make.constant((*shape[:2], -1), np.int64))


def _by_head(make: Expansion, x: str, own_heads: int, heads: int) -> str:
    """The operand as [batch, head, token, feature], with each of its own heads repeated."""
    shape = make.graph.shape(x)
    if len(shape) == 3:
        x = make("Reshape", x, make.constant((*shape[:2], own_heads, -1), np.int64))
        x = make("Transpose", x, perm=[0, 2, 1, 3])
    else:
        own_heads = shape[1]
    if own_heads == heads:
        return x
    sources = np.arange(heads) * own_heads // heads
    return make("Gather", x, make.constant(sources, np.int64), axis=1)


def _masked(make: Expansion, scores: str, mask: str) -> str:
    described = make.graph.info_of(mask)
    if described and described.dtype == bool:
        return make("Where", mask, scores, -np.inf)
    # onnxruntime takes float32's lowest for -inf. This makes it so, and leaves lesser numbers be.
    return make("Add", scores, make("Mul", make("Mul", mask, 2), 0.5))
