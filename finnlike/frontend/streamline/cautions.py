"""Where hardware may knowingly differ from the source. A streamlined model keeps these warnings."""

from collections.abc import Iterator

from qonnx.core.modelwrapper import ModelWrapper

from finnlike.frontend.streamline.scope import Scope

#: Before a tensor's name, each is the metadata key of a warning about that tensor.
MAY_SATURATE, MAY_BE_NAN = "finnlike.may_saturate.", "finnlike.may_be_nan."


def caution(scope: Scope, key: str, text: str) -> None:
    scope.host.graph.metadata = scope.host.graph.metadata | {key: text}


def cautions(streamlined: ModelWrapper) -> Iterator[str]:
    entries = streamlined.model.metadata_props
    return (entry.value for entry in entries if entry.key.startswith((MAY_SATURATE, MAY_BE_NAN)))
