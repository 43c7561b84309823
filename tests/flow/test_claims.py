"""What a build claims of its rate and fit, and that every place says the same."""

import html
import json
import re

import pytest

from finnlike.builder.build_dataflow_config import estimate_only_dataflow_steps
from finnlike.cli.main import main
from finnlike.flow.workspace import final_model
from finnlike.report.summary import summarize
from finnlike.transformation.fpgadataflow.set_folding import SetFolding
from tests.flow.helpers import Project, residual
from tests.networks.net import Net

EXTERNAL = {"Defaults": {"mem_mode": ["external", "all"]}}


def split_by_the_host():
    net = Net()
    x = net.MatMul(net.input((1, 8), "INT4"), net.weights((8, 6)))
    net.MatMul(net.quant(net.Hardmax(x), 0.25), net.weights((6, 4)))
    return net


def mostly_on_the_host():
    net = Net()
    x = net.MatMul(net.input((1, 4), "INT4"), net.weights((4, 6)))
    net.MatMul(net.Tanh(x), net.rng.normal(size=(6, 2)))
    return net


def flat(text):
    return " ".join(text.split())


def page_of(project):
    page = (project.out / "report" / "index.html").read_text("utf-8")
    return flat(html.unescape(re.sub("<[^>]*>", " ", page.partition("<main>")[2])))


def kinds(result):
    return [shortfall["kind"] for shortfall in result.summary["shortfalls"]]


CASES = {
    "clock": (None, {"board": "Pynq-Z1", "synth_clk_period_ns": 1}, False, "at most 464 MHz"),
    "uart": (
        None,
        {"board": "ULX3S-85F", "target_fps": 1e5, "generate_outputs": ["pynq_driver"]},
        False,
        "the UART allows",
    ),
    "memory": (
        None,
        {"board": "Pynq-Z1", "target_fps": 2e7, "folding_config_file": "external.json"},
        False,
        "the off-chip memory allows",
    ),
    "partitions": (split_by_the_host, {}, None, "between the 2 partitions"),
    "latency": (
        split_by_the_host,
        {"target_fps": None, "target_latency_ns": 1e6},
        None,
        "between the 2 partitions",
    ),
    "host": (mostly_on_the_host, {}, None, "the host does multiply-accumulates"),
}


@pytest.mark.parametrize("case", CASES)
def test_console_page_inspect_and_json_agree_on_a_target_that_is_not_met(project, capsys, case):
    net, keys, met, cause = CASES[case]
    project = Project(project.folder, net()) if net else project
    project.write("external.json", EXTERNAL)
    result = project.build(**keys, verify_steps=[])
    console, summary = flat(capsys.readouterr().out), project.read("report/summary.json")
    assert (result.status, summary["target_met"], summary) == (0, met, result.summary)
    assert (summary["system_fps"] is None) == (met is None)
    config = project.write("config.json", project.settings(**keys))
    assert main(["inspect", str(project.model), "--config", str(config)]) == 0
    inspected, page = flat(capsys.readouterr().out), page_of(project)

    sentences = [shortfall["text"] for shortfall in summary["shortfalls"]]
    assert sentences == result.shortfalls and cause in sentences[0]
    for text in (console, page, inspected):
        assert all(sentence in text for sentence in sentences)
        assert not re.search("(?i)target:? met|meets the target", text)
    assert project.build(**keys, verify_steps=[], strict=True).status == 1


def test_a_shell_counts_only_when_it_is_asked_for(project):
    keys = {"board": "ULX3S-85F", "target_fps": 1e5, "verify_steps": []}
    core = project.build(**keys, strict=True).summary
    assert core["target_met"] and core["system_fps"] == 1e8 / core["cycles_per_frame"]
    whole = project.build(**keys, generate_outputs=["pynq_driver"]).summary
    octets = sum(port["bits"] // 8 * port["beats_per_frame"] for port in whole["streams"])
    assert 0.8 < whole["system_fps"] / (3e6 / 10 / octets) < 1  # 3 Mbaud, and some framing
    assert whole["resources_needed"]["LUT"] > whole["resources"]["LUT"] + 500


def test_the_configs_bandwidth_bounds_external_weights(project, capsys):
    summary = project.fold(EXTERNAL, dram_bytes_per_second=1e6).summary
    assert summary["dram_bytes_per_frame"] >= (12 * 8 + 8 * 4) * 3 / 8
    assert summary["system_fps"] == 1e6 / summary["dram_bytes_per_frame"]
    assert project.build().summary["dram_bytes_per_frame"] == 0
    assert "keeps all on the chip" in project.fold(EXTERNAL, dram_bytes_per_second=0).error
    capsys.readouterr()
    project.fold(EXTERNAL)
    assert "Set dram_bytes_per_second" in flat(capsys.readouterr().out)


def test_the_design_is_folded_for_the_clock_that_the_board_makes(project):
    """A Pynq-Z2 divides 1,000 MHz, so 7.5 ns runs as 8."""
    keys = {"board": "Pynq-Z2", "synth_clk_period_ns": 7.5, "target_fps": 1e9 / 7.5 / 96}
    assert project.build(**keys).summary["cycles_per_frame"] == 96
    summary = project.build(**keys, shell_flow_type="vivado_zynq").summary
    assert summary["clock_mhz"] == 125 and summary["cycles_per_frame"] <= 90
    assert summary["target_met"]


def test_a_routed_clock_that_is_too_slow_misses_the_target(project):
    keys = {"board": "ULX3S-85F"}
    assert project.build(**keys).summary["target_met"]
    model, cfg = final_model(project.out), project.config(**keys)
    assert summarize(model, cfg, routed_mhz=101)["target_met"]
    assert summarize(model, cfg, routed_mhz=99)["target_met"] is False


def test_a_clock_far_above_the_estimate_is_missed_unless_routing_reaches_it(project, capsys):
    keys = {"board": "Pynq-Z1", "synth_clk_period_ns": 2.5}
    result = project.build(**keys)
    summary, printed = result.summary, flat(capsys.readouterr().out)
    assert 100 < summary["estimated_fmax_mhz"] < summary["clock_mhz"] == 400
    assert (summary["target_met"], kinds(result)) == (False, ["clock"])
    assert summary["estimated_critical_path"]["layer"] in result.shortfalls[0]
    estimate = f"about {summary['estimated_fmax_mhz']:.0f} MHz"
    assert estimate in printed and estimate in (project.out / "report" / "index.html").read_text()
    assert summarize(final_model(project.out), project.config(**keys), routed_mhz=401)["target_met"]


def test_a_clock_within_the_error_of_the_estimate_gets_only_a_remark(project, capsys):
    mhz = project.build(board="Pynq-Z1", synth_clk_period_ns=2.5).summary["estimated_fmax_mhz"]
    stored = {
        "folding_config_file": project.write("f.json", project.read("auto_folding_config.json"))
    }
    for times, met, remarked in ((0.99, True, False), (1.2, True, True), (1.3, False, True)):
        capsys.readouterr()
        result = project.build(
            board="Pynq-Z1", synth_clk_period_ns=1000 / mhz / times, target_fps=1e5, **stored
        )
        assert (result.summary["estimated_fmax_mhz"], result.summary["target_met"]) == (mhz, met)
        assert ("may not close" in flat(capsys.readouterr().out)) == remarked


@pytest.mark.parametrize(
    ("board", "res_type", "why"),
    [
        ("Pynq-Z1", "lut", None),
        ("Pynq-Z1", "dsp", "DSP blocks"),
        ("ULX3S-85F", "dsp", None),
        ("ZCU104", "lut", "no open tool routes"),
    ],
)
def test_the_estimated_clock_says_where_it_is_extrapolated(project, board, res_type, why):
    pinned = {"Defaults": {"resType": [res_type, ["MatrixVector"]]}}
    said = project.fold(pinned, board=board).summary["estimated_fmax_extrapolated"]
    assert why in said if why else said is None


def test_fits_counts_the_fifos_before_they_are_built(tmp_path, monkeypatch):
    project = Project(tmp_path, residual())
    keys = {"target_fps": 1e5, "board": "Pynq-Z1", "verify_steps": []}
    estimated = project.build(**keys).summary
    built = project.build(**keys, generate_outputs=["stitched_ip"]).summary
    assert estimated["resources_needed"] == built["resources"] != estimated["resources"]

    project.write("same.json", project.read("auto_folding_config.json"))
    room = {"LUT": estimated["resources"]["LUT"] + 1, "BRAM_18K": 0}
    boards = {"boards": {"Tight": {"part": "xc7z020", "resources": room}}}
    monkeypatch.setenv("FINNLIKE_BOARDS", str(project.write("boards.json", boards)))
    result = project.build(**keys | {"board": "Tight"}, folding_config_file="same.json")
    assert result.summary["resources"]["LUT"] <= room["LUT"]
    assert (result.summary["fits"], kinds(result)) == (False, ["fit"])


def test_shortfalls_are_those_of_the_final_design(project):
    def refold(model, cfg):
        return model.transform(SetFolding(4))

    *folding, estimates = estimate_only_dataflow_steps
    project.write("slow.json", {"MatrixVector_1": {"PE": 1, "SIMD": 1}})
    keys = {"folding_config_file": "slow.json", "strict": True}
    assert "as it is pinned" in project.build(**keys).error
    result = project.build(**keys, steps=[*folding, refold, estimates])
    assert (result.status, result.summary["target_met"], result.shortfalls) == (0, True, [])


def test_a_short_latency_is_given_in_nanoseconds(project, capsys):
    keys = {"synth_clk_period_ns": 7.5, "target_latency_ns": 500, "verify_steps": []}
    cycles = project.build(**keys).summary["latency_cycles"]
    assert f"Latency {cycles * 7.5:.0f} ns" in flat(capsys.readouterr().out)


def test_a_build_that_compares_nothing_says_so(project, capsys):
    project.build(verify_steps=[], generate_outputs=["stitched_ip"])
    assert "nothing was compared" in capsys.readouterr().out
    assert json.loads((project.out / "build.json").read_text())["status"] == 0


@pytest.mark.parametrize(
    "keys", [{"synth_clk_period_ns": 1000}, {"shell_flow_type": "vivado_zynq"}], ids=str
)
def test_a_shell_that_cannot_be_made_stops_only_the_outputs_that_need_it(project, keys):
    assert project.build(board="ULX3S-85F", **keys).status == 0
    assert project.build(board="ULX3S-85F", generate_outputs=["pynq_driver"], **keys).status == 2
