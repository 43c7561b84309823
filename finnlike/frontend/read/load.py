"""Reading an ONNX file, and saying what a file is when it is not one."""

from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import external_data_helper
from qonnx.core.modelwrapper import ModelWrapper

from finnlike.errors import ModelError
from finnlike.frontend.read.limits import check_file, check_sizes
from finnlike.graph.graph import QONNX_DOMAIN

#: By the bytes that a file starts with: what to say of it.
_OTHER_FORMATS = {
    b"version https://git-lfs": "is a Git LFS pointer. Fetch the model with `git lfs pull`",
    b"PK\x03\x04": "is a zip archive, such as a PyTorch checkpoint. Export the network to ONNX, "
    "for example with brevitas.export.export_qonnx",
    b"\x80": "is a Python pickle, such as a PyTorch checkpoint. Export the network to ONNX, "
    "for example with brevitas.export.export_qonnx",
    b"\x89HDF": "is an HDF5 file, such as a Keras model. Convert it to ONNX first",
    b"\x93NUMPY": "is a numpy array. Give the .onnx file",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first",
    b"<": "is a web page. Download the raw .onnx file",
    b"{": "is JSON. Give the .onnx file here, and a config with --config",
}


def load_model(path: Path | str) -> ModelWrapper:
    """A source model, with its external data, or one that a step saved."""
    path = Path(path)
    try:
        check_file(path, path.stat().st_size)
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {path}: {error.strerror}. Check the path."
        ) from None
    for start, what in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise ModelError(f"{path} {what}.")
    try:
        proto = onnx.ModelProto.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise ModelError(
            f"{path} is not an ONNX model, or is cut short or damaged. Export or download it again."
        ) from None
    if not proto.graph.node or not proto.graph.output:
        raise ModelError(f"{path} holds no ONNX graph with nodes and outputs. Export it again.")
    check_sizes(proto)
    if not _is_all_utf8(proto):
        raise ModelError(f"{path} is damaged: a name in it is not UTF-8. Export it again.")
    _load_external_data(proto, path)
    for node in proto.graph.node:  # ModelWrapper would do the same, with a warning
        if node.domain in ("finn", "finn.custom_op.general"):
            node.domain = QONNX_DOMAIN
    return ModelWrapper(proto, fix_missing_initializer_valueinfo=False)


def _is_all_utf8(message: Any) -> bool:
    """protobuf hands over a string that it cannot decode as bytes."""
    for field, value in message.ListFields():
        items = [value] if isinstance(value, str | bytes | Message) else value
        if field.type == field.TYPE_STRING and not all(isinstance(item, str) for item in items):
            return False
        if field.type == field.TYPE_MESSAGE and not all(map(_is_all_utf8, items)):
            return False
    return True


def _load_external_data(proto: onnx.ModelProto, path: Path) -> None:
    folder = path.parent.resolve()
    attached = [a.t for node in proto.graph.node for a in node.attribute if a.HasField("t")]
    files = set()
    for tensor in (*proto.graph.initializer, *attached):
        if external_data_helper.uses_external_data(tensor):
            location = next((e.value for e in tensor.external_data if e.key == "location"), "")
            subject = f"{path} keeps tensor '{tensor.name}' in '{location}'"
            if "\0" in location or folder not in (folder / location).resolve().parents:
                raise ModelError(
                    f"{subject}, outside the model's folder. Save its data beside the model."
                )
            if not (folder / location).is_file():
                raise ModelError(f"{subject}, which is missing. Put that file beside the model.")
            files.add(folder / location)
    check_file(path, sum(file.stat().st_size for file in files))
    try:
        external_data_helper.load_external_data_for_model(proto, str(folder))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(
            f"Cannot read the external data of {path}: {error}. Export the model again."
        ) from None
