"""What would pass the memory limit is refused by name, and no failed allocation is a traceback."""

import resource
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from finnlike import memory
from finnlike.cli.main import main
from finnlike.errors import BuildError, InputError, MemoryLimitError
from finnlike.flow import DataflowBuildConfig, build
from finnlike.graph.graph import Node
from finnlike.graph.runtime import run_node
from finnlike.tools.programs import run_tool
from finnlike.verification.float_error import ErrorBounds
from tests.flow.helpers import Project
from tests.networks.net import Net


@pytest.fixture
def little_room(monkeypatch):
    """A limit of 120 MB, of which the process seems to use 100."""
    usage = SimpleNamespace(rss=10**8, vms=10**8, data=10**8)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda self: usage)
    monkeypatch.setenv("FINNLIKE_MEMORY", "120MB")


def build_net(net, folder, **keys):
    config = DataflowBuildConfig(folder / "out", generate_outputs=["hls_project"], **keys)
    return build(net.save(folder / "model.onnx"), config, quiet=True)


def test_the_limit_is_the_users_unless_the_container_or_ulimit_allows_less(
    little_room, monkeypatch, tmp_path
):
    memory.require(19e6, "Work")
    with pytest.raises(MemoryLimitError, match=r"needs 21 MB.* 20 MB is left.*FINNLIKE_MEMORY"):
        memory.require(21e6, "Work")

    (tmp_path / "outer/inner").mkdir(parents=True)
    (tmp_path / "outer/inner/memory.max").write_text("max\n")
    (tmp_path / "outer/memory.max").write_text("115000000\n")
    (tmp_path / "cgroup").write_text("3:cpu:/other\n0::/outer/inner\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    with pytest.raises(MemoryLimitError, match="the container's 115 MB"):
        memory.require(19e6, "Work")

    monkeypatch.setattr(resource, "getrlimit", lambda kind: (110_000_000, -1))
    with pytest.raises(MemoryLimitError, match=r"110 MB\. To go on, raise `ulimit -v`"):
        memory.require(19e6, "Work")


@pytest.mark.parametrize("text", ["lots", "16"])
def test_a_limit_needs_its_unit(text, monkeypatch):
    monkeypatch.setenv("FINNLIKE_MEMORY", text)
    with pytest.raises(InputError, match=f"FINNLIKE_MEMORY is '{text}'.*such as 16GB"):
        memory.require(1e9, "Work")


def test_a_check_that_cannot_fit_is_refused_before_folding(little_room, tmp_path):
    net = Net()
    net.Conv(net.input((1, 1, 256, 256), "UINT4"), net.weights((8, 1, 1, 1)))
    result = build_net(net, tmp_path)
    assert "Checking MatrixVector_0 (from 'Conv_1') needs" in result.error
    assert "verify_steps set to []" in result.error
    assert "step_convert_to_hw" not in (tmp_path / "out/build_dataflow.log").read_text()
    advised = build_net(net, tmp_path, verify_steps=[], stop_step="step_convert_to_hw")
    assert advised.error is None


def test_weights_that_cannot_fit_are_refused_before_streamlining(little_room, tmp_path):
    net = Net()
    net.MatMul(net.input((1, 800), "UINT4"), net.weights((800, 800)))
    error = build_net(net, tmp_path).error
    assert "640,000 of them in" in error and "needs 26 MB" in error
    assert "step_streamline" not in (tmp_path / "out/build_dataflow.log").read_text()


def test_a_constant_that_cannot_fit_is_never_computed(little_room, tmp_path):
    net = Net()
    net.MatMul(net.input((1, 4000), "UINT4"), net.ConstantOfShape(np.array([4000, 4000])))
    error = build_net(net, tmp_path).error
    assert "constant result of ConstantOfShape" in error and "needs 192 MB" in error


def test_a_failed_allocation_in_a_step_or_a_command_is_a_plain_error(project, capsys, monkeypatch):
    def step_greedy(*_):
        return np.empty(1 << 60, np.uint8)

    result = project.build(steps=["step_qonnx_to_finn", step_greedy])
    assert result.error.startswith("step_greedy ran out of memory, within")
    assert "FINNLIKE_MEMORY" not in result.error, "it was the system that refused"
    monkeypatch.setattr("finnlike.explore.survey.survey", step_greedy)
    assert main(["inspect", str(project.model)]) == 1
    printed = capsys.readouterr().err
    assert "The command ran out of memory" in printed and "Traceback" not in printed


def test_onnxruntime_running_out_is_not_blamed_on_the_model():
    """A ModelError would make a check skip the node, and pass."""
    node = Node("ConstantOfShape", ["shape"], ["y"], name="huge")
    with pytest.raises(MemoryLimitError, match="ConstantOfShape node 'huge' ran out of memory"):
        run_node(node, {"": 13}, {"shape": np.array([1 << 29, 1 << 29])})


def test_a_compiler_that_runs_out_says_what_to_do(tmp_path):
    command = [sys.executable, "-c", "exit('cc1plus: out of memory allocating 65536 bytes')"]
    with pytest.raises(BuildError, match=r"ran out of memory.*FINNLIKE_JOBS=1"):
        run_tool(command, tmp_path)


@pytest.mark.slow
def test_a_check_holds_the_tensors_of_one_layer_at_a_time(tmp_path, monkeypatch):
    net = Net()
    x = net.input((1, 8), "UINT4")
    for _ in range(4):
        x = net.quant(net.Relu(net.MatMul(x, net.weights((8, 8)))), 1.3, 4, signed=False)
    held, keep_only = [], ErrorBounds.keep_only

    def counting(self, names):
        keep_only(self, names)
        held.append(len(self._tensors.keys() & self._producers.keys()))

    monkeypatch.setattr(ErrorBounds, "keep_only", counting)
    result = Project(tmp_path / "deep", net).build(verify_steps=["streamlined_python"])
    assert result.status == 0
    assert len(held) > 12 and max(held) <= 4


def test_run_gives_an_engine_a_few_large_frames_at_a_time(project, monkeypatch):
    from finnlike.dataflow.execute import integer_engine
    from finnlike.flow import inference

    batches = []

    def engine(number, partition, inputs):
        batches.append(len(inputs[0]))
        return integer_engine(number, partition, inputs)

    monkeypatch.setattr(inference, "_BATCH_ELEMENTS", 3 * 12)
    monkeypatch.setattr(inference, "cpp_engine", engine)
    project.build()
    (y,) = inference.run(project.out, project.x, "cppsim")
    assert batches == [3, 1]
    np.testing.assert_array_equal(y, inference.run(project.out, project.x, "python")[0])
