"""Hardware layers. Each module here that defines a Layer is found and registered on import."""

import importlib
import pkgutil

from finnlike.dataflow.folding import PIPELINING, Folding, Knob, Pins
from finnlike.dataflow.layer import Layer, NodeView, Refusal
from finnlike.dataflow.module import Bits, Image, Module
from finnlike.dataflow.parameters import LayerParameter, Placement
from finnlike.dataflow.schedule import Landing, Read, Schedule, Wait, Write, registered
from finnlike.dataflow.steps import Steps
from finnlike.dataflow.stream import Ports, Stream, elementwise_lanes, elementwise_stream
from finnlike.devices import Device, Resources
from finnlike.devices.delay import Logic
from finnlike.graph.types import IntType, Tensor

__all__ = [
    "PIPELINING",
    "Bits",
    "Device",
    "Folding",
    "Image",
    "IntType",
    "Knob",
    "Landing",
    "Layer",
    "LayerParameter",
    "Logic",
    "Module",
    "NodeView",
    "Pins",
    "Placement",
    "Ports",
    "Read",
    "Refusal",
    "Resources",
    "Schedule",
    "Steps",
    "Stream",
    "Tensor",
    "Wait",
    "Write",
    "elementwise_lanes",
    "elementwise_stream",
    "registered",
]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
