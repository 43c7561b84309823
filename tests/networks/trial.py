"""Builds one random network, and holds it to the outside reference."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from finnlike import frontend
from finnlike.dataflow.design import Design
from finnlike.dataflow.execute import execute
from finnlike.errors import ModelError
from finnlike.frontend.read.outputs import mark_outputs
from finnlike.frontend.streamline.walk import streamline
from finnlike.graph.graph import Graph
from finnlike.graph.parts import parts_of
from finnlike.graph.transform import apply
from tests.networks.reference import Reference


class Verdict(NamedTuple):
    #: "equal", "proven ties" or "refused". A wrong value raises WrongValue.
    outcome: str
    #: Why it was refused, or why work that hardware could be asked for is on the host.
    reason: str = ""
    seen: Counter | None = None


class Trial:
    def __init__(self, source, standalone_thresholds=False, hardware_outputs=None):
        self.source, ends = source, hardware_outputs or {}
        tidy = mark_outputs(apply(source, frontend.ImportModel(), frontend.Tidy(kept=ends)), ends)
        design, self.encodings = streamline(Graph.from_model(tidy))
        self.streamlined = design.to_model()
        self.model = apply(
            self.streamlined,
            frontend.ConvertToHardware(standalone_thresholds),
            frontend.CreatePartitions(),
        )
        self.design = Design(self.model)

    def witnesses(self, frames):
        """For each frame, what the integer model makes of the source's tensors: NaN if nothing."""
        cropped = parts_of(Graph.from_model(self.streamlined))
        for tensors in execute(self.streamlined, frames, keep_all=True):
            found = tensors | {
                name: np.broadcast_to(e.decode(tensors[e.stream].ravel()[e.index]), e.index.shape)
                for name, e in self.encodings.items()
                if e.stream in tensors
            }
            for name, parts in cropped.items():
                for part in (part for part in parts if part.name in found):
                    whole = found.setdefault(name, np.full(part.whole_shape, np.nan))
                    whole[part.slices] = found[part.name]
            yield found

    def judge(self, frames):
        reference = Reference(self.source.model)
        results = zip(frames, execute(self.model, frames), self.witnesses(frames), strict=True)
        for frame, outputs, witnesses in results:
            reference.check(frame, outputs, witnesses)
        outcome = "proven ties" if reference.seen["ties"] else "equal"
        return Verdict(outcome, self.host_reason(), reference.seen)

    def host_reason(self):
        total, in_hardware = frontend.macs(self.model)
        if in_hardware == total and len(self.design.partitions) == 1:
            return ""
        routine = ("its input is float,", "it only prepares", "it works on floats")
        reasons = [node["reason"] for node in frontend.host_nodes(self.model)]
        return next((reason for reason in reasons if not reason.startswith(routine)), reasons[-1])


def verdict_on(source, frames, seed, in_rtl=None):
    """`in_rtl(trial, frames, seed)` checks that the RTL equals the integer model."""
    try:
        trial = Trial(source, standalone_thresholds=seed % 5 == 0)
    except ModelError as refusal:
        return Verdict("refused", str(refusal))
    verdict = trial.judge(frames)
    if in_rtl:
        in_rtl(trial, frames, seed)
    return verdict
