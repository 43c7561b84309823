"""The tensors of a stage of the model, those within its loops included."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from finnlike.dataflow.design import Design
from finnlike.dataflow.execute import Frame, frame_results
from finnlike.graph.graph import Graph
from finnlike.layers.recurrence import Recurrence


def stage_results(
    stage: Graph,
    frames: Sequence[Frame],
    keep: Collection[str],
    advance: Callable[[float], None] = lambda frames: None,
) -> Iterable[Frame]:
    """As `frame_results`. A stream within a loop has all the frame's steps, one after another."""
    loops = {i: i.layer for i in Design(stage).layers if isinstance(i.layer, Recurrence)}
    entering = (name for instance in loops for name in instance.inputs)
    results = frame_results(stage, frames, keep={*keep, *entering}, advance=advance)
    if not (loops and frames):
        return results
    all_frames = list(results)
    for instance, loop in loops.items():
        inputs = (np.concatenate([frame[name] for frame in all_frames]) for name in instance.inputs)
        for name, values in loop.trace(*inputs).items():
            for frame, steps in zip(all_frames, values, strict=True) if name in keep else ():
                frame.setdefault(name, steps)
    return all_frames
