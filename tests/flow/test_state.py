"""The config's `state`, through a whole build."""

import json

import numpy as np
import pytest

from finnlike.errors import InputError
from finnlike.flow import DataflowBuildConfig, build, run
from tests.networks.recurrent import Elman, Lstm

CELL = Elman()
X = CELL.samples(10)
IN_RTL = ["estimate_reports", "stitched_ip", "rtlsim_performance"]


def result_of(folder, model=None, **keys):
    usual = {"state": CELL.state, "target_fps": 3e6, "generate_outputs": ["estimate_reports"]}
    config = DataflowBuildConfig(str(folder / "out"), **{**usual, "verify_steps": [], **keys})
    return build(model or CELL.save(folder / "model.onnx"), config, quiet=True)


def built(folder, model=None, **keys):
    result = result_of(folder, model, **keys)
    assert result.error is None
    return result.output_dir


def read(output_dir, name):
    return json.loads((output_dir / name).read_text())


def with_arrays(folder, expected):
    np.save(folder / "x.npy", X)
    np.save(folder / "y.npy", expected)
    files = {"verify_input_npy": folder / "x.npy", "verify_expected_output_npy": folder / "y.npy"}
    return {key: str(path) for key, path in files.items()}


@pytest.fixture(scope="module")
def output_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    checks = ["finn_onnx_python", "initial_python", "streamlined_python", "stitched_ip_rtlsim"]
    arrays = with_arrays(folder, CELL.outputs(X))
    return built(folder, generate_outputs=IN_RTL, verify_steps=checks, **arrays)


@pytest.mark.parametrize(
    "engine", ["python", "rtl", pytest.param("cppsim", marks=pytest.mark.slow)]
)
def test_every_engine_takes_the_frames_as_one_sequence(output_dir, engine):
    (y,) = run(output_dir, X, engine)
    assert np.array_equal(y, CELL.outputs(X))


def test_the_state_is_no_port_and_the_rate_includes_the_loop(output_dir):
    summary = read(output_dir, "report/summary.json")
    measured = read(output_dir, "report/rtlsim_performance.json")
    assert len(summary["streams"]) == 2 and summary["target_met"]
    assert summary["cycles_per_frame"] == measured["interval_cycles"]
    assert summary["latency_cycles"] == measured["latency_cycles"]
    assert summary["macs_in_hardware"] == 12 + 16 + 8
    with pytest.raises(InputError, match="'x1' is a state"):
        run(output_dir, {"x0": X, "x1": np.zeros((10, 4))}, "python")


def test_outputs_of_frames_that_each_start_from_zero_fail_the_check(tmp_path):
    apart = np.concatenate([CELL.outputs(x[None]) for x in X])
    keys = {"verify_steps": ["streamlined_python"], **with_arrays(tmp_path, apart)}
    assert "In frame 1, " in result_of(tmp_path, **keys).error


def test_a_folding_file_pins_the_layers_in_a_loop(output_dir, tmp_path):
    entries = read(output_dir, "final_hw_config.json")
    entries["Recurrence_0_MatrixVector_0"] = {"PE": 1, "SIMD": 4}
    (tmp_path / "folding.json").write_text(json.dumps(entries))
    keys = {"target_fps": None, "generate_outputs": ["stitched_ip"]}
    again = built(tmp_path, folding_config_file=str(tmp_path / "folding.json"), **keys)
    chosen = read(again, "final_hw_config.json")
    assert (
        entries["Recurrence_0_MatrixVector_0"].items()
        <= chosen["Recurrence_0_MatrixVector_0"].items()
    )


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"PE": 9}, "cannot have PE 9"),
        ({"ram_style": "ultra"}, "is part of a loop"),
        ({"mem_mode": "external"}, "is part of a loop"),
        ({"runtime_writeable_weights": 1}, "is part of a loop"),
    ],
)
def test_what_a_layer_in_a_loop_cannot_have_is_refused(entry, message, tmp_path):
    (tmp_path / "folding.json").write_text(json.dumps({"Recurrence_0_MatrixVector_0": entry}))
    result = result_of(tmp_path, folding_config_file=str(tmp_path / "folding.json"))
    assert f"Recurrence_0_MatrixVector_0 {message}" in result.error


def test_a_rate_that_the_loop_cannot_reach_is_reported(tmp_path):
    summary = read(built(tmp_path, target_fps=5e7), "report/summary.json")
    assert summary["target_met"] is False and summary["cycles_per_frame"] > 2
    assert "Recurrence_0 allows at best" in str(summary["shortfalls"])


def test_a_build_resumes_from_its_saved_model_with_the_same_state_only(tmp_path):
    first = read(built(tmp_path), "report/summary.json")
    resumed = built(tmp_path, start_step="step_generate_estimate_reports")
    assert read(resumed, "report/summary.json")["resources"] == first["resources"]
    changed = result_of(tmp_path, start_step="step_generate_estimate_reports", state=None)
    assert "resumes a build whose state was" in changed.error


@pytest.mark.slow
def test_a_quant_lstm_is_right_in_cpp_and_in_the_rtl_for_synthesis(tmp_path):
    lstm = Lstm(steps=4, reverse_input=1)
    lstm.model().save(str(tmp_path / "lstm.onnx"))
    checks = ["folded_hls_cppsim", "synthesis_rtlsim"]
    keys = {"state": None, "target_fps": 2e5, "generate_outputs": IN_RTL, "verify_steps": checks}
    keys |= {"verify_input_npy": None, "verify_rtlsim_stalls": 0.3}
    output_dir = built(tmp_path, tmp_path / "lstm.onnx", **keys)
    x = lstm.net.frames(1)[0]["x0"]
    for y, expected in zip(run(output_dir, x), lstm.outputs(x), strict=True):
        np.testing.assert_allclose(y, expected, atol=1e-6)
    measured = read(output_dir, "report/rtlsim_performance.json")["interval_cycles"]
    assert read(output_dir, "report/summary.json")["cycles_per_frame"] == measured
