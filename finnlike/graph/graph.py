"""An editable view of a ModelWrapper, with constant-time lookups and exact integer constants."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper
from qonnx.core.modelwrapper import ModelWrapper

from finnlike.errors import ModelError
from finnlike.graph.types import Array, Shape

T = TypeVar("T")

#: The domain of hardware layers. qonnx imports a domain as a module to find its operators.
DOMAIN = "finnlike.custom_op"
QONNX_DOMAIN = "qonnx.custom_op.general"

#: Version of the models that the steps save. Raise it only together with a migration.
FORMAT_VERSION = 1
_FORMAT_KEY = "finnlike.format_version"
_IR_VERSION = 10


@dataclass(frozen=True)
class Info:
    """What is known of a tensor. A dimension is a size, or the name of a size."""

    dims: tuple[int | str, ...] | None
    dtype: np.dtype[Any]

    @property
    def static(self) -> bool:
        return self.dims is not None and all(isinstance(d, int) for d in self.dims)

    @classmethod
    def from_proto(cls, proto: onnx.TypeProto) -> Info | None:
        tensor = proto.tensor_type
        if tensor.elem_type not in helper.get_all_tensor_dtypes():
            return None
        dims = tuple(d.dim_value if d.dim_value > 0 else d.dim_param for d in tensor.shape.dim)
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        return cls(dims if tensor.HasField("shape") else None, dtype)

    def to_proto(self, name: str) -> onnx.ValueInfoProto:
        dims = None if self.dims is None else [d if d != "" else None for d in self.dims]
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(self.dtype), dims
        )


@dataclass(eq=False)
class Node:
    """An ONNX node with plain Python attributes. An input or output that is left out is ""."""

    op_type: str
    inputs: list[str]
    outputs: list[str]
    attrs: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    domain: str = ""
    #: Why the node runs on the host.
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.op_type} node '{self.name}'"

    @property
    def reads(self) -> list[str]:
        """Its inputs, and the outer tensors that its subgraphs use."""
        names = [name for name in self.inputs if name]
        for value in self.attrs.values():
            if isinstance(value, onnx.GraphProto):
                names += _captured(value)
        return names

    @property
    def domains(self) -> set[str]:
        """Its own, and those of the nodes in its subgraphs."""
        graphs = (value for value in self.attrs.values() if isinstance(value, onnx.GraphProto))
        inner = (Node.from_proto(node).domains for graph in graphs for node in graph.node)
        return {self.domain}.union(*inner)

    @classmethod
    def from_proto(cls, proto: onnx.NodeProto) -> Node:
        attrs = {a.name: _attribute_value(a) for a in proto.attribute}
        inputs, outputs, reason = list(proto.input), list(proto.output), proto.doc_string
        return cls(proto.op_type, inputs, outputs, attrs, proto.name, proto.domain, reason)

    def to_proto(self) -> onnx.NodeProto:
        proto = helper.make_node(
            self.op_type, self.inputs, self.outputs, self.name, self.reason, self.domain
        )
        for key, value in sorted(self.attrs.items()):
            if isinstance(value, np.ndarray):
                value = numpy_helper.from_array(value)
            empty = isinstance(value, list | tuple) and not value
            kind = onnx.AttributeProto.INTS if empty else None
            proto.attribute.append(helper.make_attribute(key, value, attr_type=kind))
        return proto


def _attribute_value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if value is None:
        raise ModelError(f"Attribute '{attribute.name}' has no value. Export the model again.")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value


def _captured(graph: onnx.GraphProto) -> list[str]:
    """The tensors of outer graphs that a subgraph reads."""
    local = {t.name for t in (*graph.input, *graph.initializer)}
    local.update(name for node in graph.node for name in node.output)
    used = [name for node in graph.node for name in Node.from_proto(node).reads]
    return [name for name in dict.fromkeys(used) if name not in local]


@dataclass(eq=False)
class Graph:
    """An ONNX graph as lists and dicts. Its nodes are in topological order between passes."""

    nodes: list[Node] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    constants: dict[str, Array] = field(default_factory=dict)
    info: dict[str, Info] = field(default_factory=dict)
    #: qonnx's datatype annotations.
    datatypes: dict[str, str] = field(default_factory=dict)
    opsets: dict[str, int] = field(default_factory=lambda: {"": 13})
    metadata: dict[str, str] = field(default_factory=dict)
    #: What users have stored with ModelWrapper.set_metadata_prop.
    notes: dict[str, str] = field(default_factory=dict)
    _issued: set[str] = field(default_factory=set, repr=False)

    @classmethod
    def from_model(cls, model: ModelWrapper | onnx.ModelProto) -> Graph:
        proto = model.model if isinstance(model, ModelWrapper) else model
        graph = proto.graph
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        version = metadata.pop(_FORMAT_KEY, "1")
        if not version.isdecimal() or int(version) > FORMAT_VERSION:
            raise ModelError(
                f"The model was saved in finnlike's format {version}, and this release reads up "
                f"to format {FORMAT_VERSION}. Upgrade finnlike, or build from the source model."
            )
        constants = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
        described = (*graph.value_info, *graph.output, *graph.input)
        return cls(
            nodes=[Node.from_proto(node) for node in graph.node],
            inputs=[t.name for t in graph.input if t.name not in constants],
            outputs=[t.name for t in graph.output],
            constants=constants,
            info={t.name: info for t in described if (info := Info.from_proto(t.type))},
            datatypes={
                note.tensor_name: entry.value
                for note in graph.quantization_annotation
                for entry in note.quant_parameter_tensor_names
                if entry.key == "finn_datatype"
            },
            opsets={entry.domain: entry.version for entry in proto.opset_import},
            metadata=metadata,
            notes={entry.key: entry.value for entry in graph.metadata_props},
        )

    def to_model(self) -> ModelWrapper:
        """The graph as a ModelWrapper, after checking that it is whole."""
        self.validate()
        inner = [name for node in self.nodes for name in node.outputs if name not in self.outputs]
        graph = helper.make_graph(
            [node.to_proto() for node in self.nodes],
            "finnlike",
            [self._describe(name) for name in self.inputs],
            [self._describe(name) for name in self.outputs],
            [numpy_helper.from_array(value, name) for name, value in self.constants.items()],
            value_info=[self._describe(n) for n in (*inner, *self.constants) if self.info_of(n)],
        )
        for name in (*self.inputs, *inner, *self.outputs):
            if name in self.datatypes:
                note = graph.quantization_annotation.add(tensor_name=name)
                note.quant_parameter_tensor_names.add(
                    key="finn_datatype", value=self.datatypes[name]
                )
        for key, value in self.notes.items():
            graph.metadata_props.add(key=key, value=value)
        domains = sorted({"", *(domain for node in self.nodes for domain in node.domains)})
        opsets = [helper.make_opsetid(domain, self.opsets.get(domain, 1)) for domain in domains]
        proto = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="finnlike"
        )
        helper.set_model_props(proto, {**self.metadata, _FORMAT_KEY: str(FORMAT_VERSION)})
        return ModelWrapper(proto, fix_missing_initializer_valueinfo=False)

    def _describe(self, name: str) -> onnx.ValueInfoProto:
        info = self.info_of(name)
        return info.to_proto(name) if info else onnx.ValueInfoProto(name=name)

    def info_of(self, name: str) -> Info | None:
        if name in self.constants:
            return Info(self.constants[name].shape, self.constants[name].dtype)
        return self.info.get(name)

    def is_static(self, name: str) -> bool:
        info = self.info_of(name)
        return info is not None and info.static

    def shape(self, name: str) -> Shape:
        """The shape of a tensor that is known to be static."""
        info = self.info_of(name)
        if info is None or info.dims is None or not info.static:
            raise ModelError(f"Tensor '{name}' has no fixed shape. Run step_tidy_up first.")
        return tuple(int(d) for d in info.dims)

    def operand(self, node: Node, position: int) -> Array | None:
        """The constant at an input of the node; None if the input is absent or computed."""
        return self.constants.get(node.inputs[position]) if position < len(node.inputs) else None

    def producers(self) -> dict[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    def consumers(self) -> dict[str, list[Node]]:
        """Every reader of every tensor, once for each input at which it reads it."""
        readers = defaultdict(list)
        for node in self.nodes:
            for name in node.reads:
                readers[name].append(node)
        return readers

    def sole_readers(self) -> dict[str, Node]:
        """The reader of each tensor that has just one and is no graph output."""
        return {
            name: readers[0]
            for name, readers in self.consumers().items()
            if len(readers) == 1 and name not in self.outputs
        }

    def fresh(self, stem: str) -> str:
        """A tensor name that is not in use, and is the same on every run."""
        if not self._issued:
            self._issued = {*self.inputs, *self.constants, *self.info, *self.producers()}
        name = next(name for name in _numbered(stem) if name not in self._issued)
        self._issued.add(name)
        return name

    def reserve(self, names: Iterable[str]) -> None:
        """Keeps `fresh` from handing out these names."""
        self.fresh("")
        self._issued.update(names)

    def add_constant(self, stem: str, value: Array) -> str:
        name = self.fresh(stem)
        self.constants[name] = np.asarray(value)
        return name

    def name_nodes(self) -> None:
        """Gives every node a name of its own, keeping those that are unique already."""
        taken = {node.name for node in self.nodes} | {""}
        seen = {""}
        numbered: dict[str, Iterator[str]] = {}
        for node in self.nodes:
            if node.name in seen:
                stem = node.name or node.op_type
                names = numbered.setdefault(stem, _numbered(stem))
                node.name = next(name for name in names if name not in taken)
                taken.add(node.name)
            seen.add(node.name)

    def prune(self) -> None:
        """Drops the nodes and constants that no output depends on."""
        live, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if live.intersection(node.outputs):
                kept.append(node)
                live.update(node.reads)
        self.nodes = kept[::-1]
        self.constants = {name: value for name, value in self.constants.items() if name in live}

    def sort(self, rank: Callable[[Node], int] = lambda node: 0) -> None:
        """Puts producers before their readers; otherwise low ranks first, then as they were."""
        producers, readers = self.producers(), self.consumers()
        place = {node: i for i, node in enumerate(self.nodes)}
        waiting = {node: sum(name in producers for name in node.reads) for node in self.nodes}
        ready = sorted((rank(node), place[node]) for node in self.nodes if not waiting[node])
        ordered = []
        while ready:
            ordered.append(self.nodes[heapq.heappop(ready)[1]])
            for reader in (r for name in ordered[-1].outputs for r in readers[name]):
                waiting[reader] -= 1
                if not waiting[reader]:
                    heapq.heappush(ready, (rank(reader), place[reader]))
        if len(ordered) < len(self.nodes):
            stuck = next(node for node in self.nodes if waiting[node])
            raise ModelError(
                f"The graph has a cycle: {stuck} depends on one. Export a feed-forward network."
            )
        self.nodes = ordered

    def validate(self) -> None:
        """Checks that every tensor is written once, before it is read."""
        known = {*self.inputs, *self.constants}
        for node in self.nodes:
            for name in node.reads:
                if name not in known:
                    raise ModelError(
                        f"{node} reads '{name}', which nothing before it produces. "
                        "Export the model again, or check the step that edited it."
                    )
            for name in filter(None, node.outputs):
                if name in known:
                    raise ModelError(
                        f"{node} writes '{name}', which exists already. Give it a name of its own."
                    )
                known.add(name)
        for name in self.outputs:
            if name not in known:
                raise ModelError(f"Nothing produces the output '{name}'. Export the model again.")


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """The starts and all that lies beyond them, each once, in depth-first order."""
    seen: dict[T, None] = {}
    stack = list(starts)
    while stack:
        if (item := stack.pop()) not in seen:
            seen[item] = None
            stack += neighbours(item)
    return list(seen)


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}_{number}" for number in count(1))
