"""Runs a project's processes as hardware would: all at once, for ever, through bounded streams."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

from finnlike.backend.hls.source import sources
from finnlike.backend.hls.vectors import write_beats
from finnlike.backend.rtl.manifest import TOP, stream_ports
from finnlike.sim import cppsim
from tests.layers.bench import FRAMES, SEED, in_range
from tests.layers.cases import values


def reference(partition):
    """Random frames for the inputs, and the integer model's for every other stream, by name."""
    rng, tensors = np.random.default_rng(SEED), {}
    for edge in partition.inputs:
        x = values(rng, edge.tensor.dtype, (FRAMES, *edge.tensor.shape))
        tensors[edge.name] = in_range(x, edge.sink.instance.layer, edge.sink.port)
    for instance in partition.layers:
        results = instance.execute([tensors[name] for name in instance.inputs])
        tensors.update(zip(instance.outputs, results, strict=True))
    return tensors


class Concurrent:
    """The generated sources, with their dataflow and depth pragmas put into effect."""

    def __init__(self, partition, folder):
        self.partition, self.folder = partition, folder
        files = sources(partition)
        top = re.sub(r"(?m)^  (hls::stream)", r"  static \1", files[f"{TOP}.cpp"])
        top = re.sub(r"(?m)^  (\w+\(.*\);)$", r"  bounded::spawn([] { \1 });", top)
        top = re.sub(r"#pragma HLS stream variable=(\w+) depth=(\d+)", r"  \1.bound(\2);", top)
        # The processes capture nothing, so the ports become globals.
        ports = re.findall(r"(hls::stream<ap_uint<\d+>>)& (\w+)", top)
        globals_ = "".join(f'{kind} {name}("");\n' for kind, name in ports)
        top = re.sub(rf"void {TOP}\([^)]*\)", f"{globals_}void start()", top)
        bench = re.sub(r"(?m)^  hls::stream.*\n", "", files["testbench.cpp"])
        bench = re.sub(rf"{TOP}\(.*\);", "start(), bounded::run();", bench)
        bench = re.sub(r", (\d+)\);", rf", \1 * {FRAMES});", bench)
        files |= {
            f"{TOP}.cpp": f"#define NDEBUG\n{top}",  # to poll in vain is no fault here
            "testbench.cpp": bench,
            "hls_stream.h": (Path(__file__).parent / "bounded" / "hls_stream.h").read_text(),
        }
        self.program = cppsim.compile_bench(files)
        tensors = reference(partition)
        into, out = stream_ports(partition)
        write_beats(folder, into, [tensors[e.name] for e in partition.inputs])
        write_beats(folder, out, [tensors[e.name] for e in partition.outputs], masked=True)

    def run(self, **settings):
        """What the test bench says, with the layer behind each port that it names."""
        env = os.environ | {key.upper(): str(value) for key, value in settings.items()}
        said = subprocess.run(
            [self.program, self.folder], env=env, capture_output=True, text=True, timeout=300
        ).stdout
        for port in set(re.findall(r"m_axis_(\d+)", said)):
            instance = self.partition.outputs[int(port)].source.instance
            said += f"m_axis_{port} is {instance.name} with {instance.folding}: {instance.layer}\n"
        return said
