"""Puts the layers of a loop into the top module, in the place of the layer that holds them."""

from collections.abc import Iterator

from finnlike.backend.rtl.verilog import wire
from finnlike.backend.rtl.wires import Wire, Wires
from finnlike.dataflow.instance import Instance


def loop_streams(loop: Instance, outer: Wires, inner: Wires) -> Iterator[str]:
    """Declares the streams of a loop's body, and joins its ports to the streams around it."""
    yield f"\n  // {loop.name}"
    for stream in inner.all:
        yield f"{wire(f'{stream.stem}_valid')}  // {stream.label}: {stream.carries}"
        yield wire(f"{stream.stem}_ready")
        yield wire(f"{stream.stem}_data", stream.bits)
    for source, sink in zip(outer.into(loop), inner.entering, strict=True):
        yield from _joined(source, sink)
    for source, sink in zip(inner.leaving, outer.out_of(loop), strict=True):
        yield from _joined(source, sink)


def _joined(source: Wire, sink: Wire) -> Iterator[str]:
    yield f"  assign {sink.stem}_valid = {source.stem}_valid;"
    yield f"  assign {sink.stem}_data = {source.stem}_data;"
    yield f"  assign {source.stem}_ready = {sink.stem}_ready;"
