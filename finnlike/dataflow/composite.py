"""The schedule of layers that are joined by streams, as that of one layer."""

from dataclasses import replace
from itertools import accumulate

from finnlike.dataflow.design import End, Partition
from finnlike.dataflow.schedule import Read, Schedule, Wait, Write


def joint_schedule(partition: Partition) -> Schedule:
    """It has the processes of all the layers. Each stream between two becomes a pair of waits."""
    schedules = {i: i.layer.schedule(i.folding) for i in partition.layers}
    counts = (len(schedule.machines) for schedule in schedules.values())
    first_process = dict(zip(schedules, accumulate(counts, initial=0), strict=False))

    def read_at(end: End) -> Read:
        read = schedules[end.instance].reads[end.port]
        return replace(read, machine=first_process[end.instance] + read.machine)

    def write_at(end: End) -> Write:
        write = schedules[end.instance].writes[end.port]
        return replace(write, machine=first_process[end.instance] + write.machine)

    waits = [
        replace(wait, source=first + wait.source, target=first + wait.target)
        for instance, first in first_process.items()
        for wait in schedules[instance].waits
    ]
    for edge in partition.edges:
        if edge.source and edge.sink:
            waits += _handshake(write_at(edge.source), read_at(edge.sink))
    return Schedule(
        tuple(steps for schedule in schedules.values() for steps in schedule.machines),
        tuple(read_at(edge.sink) for edge in partition.inputs if edge.sink),
        tuple(write_at(edge.source) for edge in partition.outputs if edge.source),
        tuple(waits),
    )


def _handshake(write: Write, read: Read) -> tuple[Wait, Wait]:
    """The reader waits for each beat, and the writer for the space that it leaves."""
    awaited = read.steps if read.awaited is None else read.awaited
    return (
        Wait(write.machine, write.steps, read.machine, awaited, write.latency),
        Wait(read.machine, read.steps, write.machine, write.reuse, write.turnaround),
    )
