"""Keeps the model that a build is checked against, so that later steps and resumed builds have it.

That is the user's file. A custom step that changes the network before it is streamlined changes
what is being built, so its result takes the file's place, and the checks say so.
"""

import hashlib
import json
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from qonnx.core.modelwrapper import ModelWrapper

from finnlike.config.build_config import DataflowBuildConfig
from finnlike.flow.workspace import SOURCE_MODEL, save_model
from finnlike.frontend import ImportModel, Tidy, load_model
from finnlike.frontend.read.outputs import mark_outputs
from finnlike.frontend.read.state import mark_state
from finnlike.graph.declared import hardware_outputs, kept_state
from finnlike.graph.graph import DOMAIN, Graph
from finnlike.graph.transform import apply

_KEY = "finnlike.reference"
_FIRST_STEP = "step_qonnx_to_finn"
_ORIGINAL, _EDITED = "model/original.onnx", "model/edited.onnx"
_UNCHANGED = "the source model"


class Origin(NamedTuple):
    """Where a model came from. The steps note it in the model's metadata."""

    #: The reference within the output folder, and the checksum of that file.
    file: str
    checksum: str
    #: What to call the reference.
    title: str


class Source(NamedTuple):
    """What a check holds a model to, and what the closing summary calls that."""

    reference: ModelWrapper
    #: The same network, ready to be streamlined.
    tidy: ModelWrapper
    title: str


def keep_reference(model: ModelWrapper, cfg: DataflowBuildConfig, step: str) -> Origin | None:
    """Saves what `step` is given, unless that is just what our step before it gave."""
    origin, fingerprint = _origin_of(model)
    if cfg.output_dir is None or _has_layers(model):
        return origin
    if origin and fingerprint == _fingerprint(model) and _is_kept(origin, cfg):
        return origin
    file = _ORIGINAL if step == _FIRST_STEP else _EDITED
    save_model(model, cfg.folder / file)
    imported = model.model.producer_name == "finnlike"
    earlier = takewhile(lambda other: getattr(other, "__name__", other) != step, cfg.steps or ())
    customized = cfg.steps and any(map(callable, earlier))
    title = "the model as custom steps left it" if customized else _UNCHANGED
    if imported:
        title = f"the model that {step} was given (already imported by finnlike)"
    return Origin(file, _checksum(cfg.folder / file), title)


def with_origin(model: ModelWrapper, origin: Origin | None) -> ModelWrapper:
    """A step's own result, with its origin noted in it."""
    if origin:
        entries = model.model.metadata_props
        entry = next((e for e in entries if e.key == _KEY), None) or entries.add(key=_KEY)
        entry.value = json.dumps([*origin, _fingerprint(model)])
    return model


def keep_tidy(model: ModelWrapper, cfg: DataflowBuildConfig) -> None:
    if cfg.output_dir is not None and not _has_layers(model):
        save_model(model, cfg.folder / SOURCE_MODEL)


def source_of(model: ModelWrapper, cfg: DataflowBuildConfig) -> Source | None:
    """What the model is to be held to. None if the output folder has no trace of it."""
    origin, fingerprint = _origin_of(model)
    streamlined = _has_layers(model)
    reference = _load(cfg, origin.file) if origin and _is_kept(origin, cfg) else None
    if not streamlined:
        tidy = apply(model, ImportModel(), Tidy(cfg.inputs or {}))
        if origin and reference and fingerprint == _fingerprint(model):
            return Source(reference, tidy, origin.title)
        return Source(model, tidy, "the model itself, run by onnxruntime and qonnx")
    saved = _load(cfg, SOURCE_MODEL)
    saved = saved if saved and _origin_of(saved)[0] == origin else None
    if origin and reference:
        return Source(reference, saved or _tidied_for(model, reference, cfg), origin.title)
    title = "the earlier build's tidied model (already imported by finnlike)"
    return Source(saved, saved, title) if saved else None


def _tidied_for(
    streamlined: ModelWrapper, reference: ModelWrapper, cfg: DataflowBuildConfig
) -> ModelWrapper:
    built = Graph.from_model(streamlined)
    ends = hardware_outputs(built)
    tidy = apply(reference, ImportModel(), Tidy(cfg.inputs or {}, ends))
    return mark_state(mark_outputs(tidy, ends), kept_state(built))


def _is_kept(origin: Origin, cfg: DataflowBuildConfig) -> bool:
    """Steps that are called by hand may share one folder among several models."""
    path = cfg.folder / origin.file
    return path.is_file() and _checksum(path) == origin.checksum


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _load(cfg: DataflowBuildConfig, file: str) -> ModelWrapper | None:
    return load_model(cfg.folder / file) if (cfg.folder / file).is_file() else None


def _origin_of(model: ModelWrapper) -> tuple[Origin | None, str]:
    """The origin, and the fingerprint that the model had when that was noted."""
    for entry in model.model.metadata_props:
        if entry.key == _KEY:
            *origin, fingerprint = json.loads(entry.value)
            return Origin(*origin), fingerprint
    return None, ""


def _has_layers(model: ModelWrapper) -> bool:
    return any(node.domain == DOMAIN for node in model.graph.node)


def _fingerprint(model: ModelWrapper) -> str:
    """A hash of all that decides what the model computes."""
    graph, digest = model.graph, hashlib.sha256()
    for part in (*graph.node, *graph.initializer, *graph.input, *graph.output):
        digest.update(part.SerializeToString(deterministic=True))
    return digest.hexdigest()[:16]
