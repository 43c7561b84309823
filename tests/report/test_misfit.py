"""A design that does not fit: what is said of it, and that each piece of advice works."""

import json
import re

import pytest

from finnlike.cli.main import main
from finnlike.flow import build
from finnlike.flow.workspace import final_model
from finnlike.plan import estimate
from finnlike.report import claims
from finnlike.report.assessment import with_fifos
from finnlike.report.fit.causes import causes
from finnlike.report.units import fps_to_ask
from tests.flow.helpers import Project, residual
from tests.flow.test_claims import flat, page_of
from tests.networks.net import Net

#: The weights of `wide` take 12 blocks of RAM or one UltraRAM, and are too many for these LUTs.
BOARDS = {
    "Tiny": {"part": "xc7z010", "resources": {"LUT": 1500, "FF": 3000, "BRAM_18K": 2, "DSP": 0}},
    "Ultra": {
        "part": "xczu7ev",
        "resources": {"LUT": 1500, "FF": 3000, "BRAM_18K": 2, "URAM": 8, "DSP": 0},
    },
    "Slim": {"part": "xc7z010", "resources": {"LUT": 900, "FF": 3000, "BRAM_18K": 0, "DSP": 0}},
}


def wide():
    net = Net()
    net.MatMul(net.input((1, 256), "UINT4"), net.weights((256, 192), 4))
    return net


@pytest.fixture(autouse=True)
def boards(tmp_path, monkeypatch):
    (tmp_path / "boards.json").write_text(json.dumps({"boards": BOARDS}))
    monkeypatch.setenv("FINNLIKE_BOARDS", str(tmp_path / "boards.json"))


def changes(advice):
    """Each config change that a sentence of advice offers."""
    if rate := re.search(r"`target_fps` to ([\d.]*\d)", advice):
        latency = {"target_latency_ns": None} if "target_latency_ns" in advice else {}
        return [{"target_fps": float(rate[1]), **latency}]
    if "`board`" in advice:
        return [{"board": name} for name in advice.partition(": ")[2].rstrip(".").split(", ")]
    if "`resource_budget`" in advice:
        amounts = re.findall(r"([\d,]+) (\w+)", advice)
        return [{"resource_budget": {name: int(n.replace(",", "")) for n, name in amounts}}]
    return [{"target_latency_ns": None}] if "target_latency_ns" in advice else []


def followed(project, **keys):
    """The changes that are offered, once each has given a design that fits and meets its target."""
    summary = project.build(**keys).summary
    assert summary["fits"] is False
    offered = [change for advice in claims.misfit_advice(summary) for change in changes(advice)]
    for change in offered:
        assert project.build(**keys | change).shortfalls == [], change
    return offered


def test_weights_that_fit_at_no_rate_are_said_so_everywhere_alike(tmp_path, capsys):
    project = Project(tmp_path / "wide", wide())
    summary = project.build(board="Tiny", target_fps=20_000).summary
    console, page = flat(capsys.readouterr().out), page_of(project)
    assert main(["inspect", str(project.model), "--board", "Tiny", "--target-fps", "20000"]) == 0
    inspected = flat(capsys.readouterr().out)

    (shortfall,) = summary["shortfalls"]
    too_many = r"LUT of the 1,363 that routing leaves \([\d.]+ times as many\)"
    assert re.search(f"at any rate: .* {too_many}", shortfall["text"])
    assert shortfall["causes"] == [
        "The model has 197 kbit of weights, against 36.9 kbit of on-chip RAM.",
        f"The rate takes {summary['mac_lanes']} MAC lanes.",
        "The LUT go to MAC lanes with their weights in LUTs (100%). The largest shares are 100% "
        "for MatrixVector_0 (from 'MatMul_1').",
    ]
    for text in (shortfall["text"], *shortfall["causes"], *shortfall["advice"]):
        assert text in console and text in inspected and text.replace("`", "") in page
    assert "target_fps" not in page
    assert "Tiny does not fit 197 kbit of weights" in inspected
    assert re.search(r"Ultra [\d,]+ fps", inspected), "only UltraRAM can hold the weights"


@pytest.mark.slow
def test_the_boards_that_are_offered_fit_even_where_that_takes_ultraram(tmp_path):
    offered = followed(Project(tmp_path / "wide", wide()), board="Tiny", target_fps=20_000)
    assert offered[0] == {"board": "Ultra"} and len(offered) == 3


def test_a_bypass_and_line_buffers_are_named_where_they_fill_the_memory(tmp_path):
    net = Net()
    x = net.input((1, 8, 6, 300), "UINT8")
    y = net.quant(net.Conv(x, net.weights((8, 1, 3, 3)), group=8, pads=[1] * 4), 1.0, 4)
    net.Add(x, y)
    project = Project(tmp_path / "rows", net)
    config = project.config(board="Pynq-Z1", target_fps=500)
    design = with_fifos(final_model(build(project.model, config).output_dir), config)
    needed = estimate.resources(design, config.device)
    (cause,) = causes(design, needed, needed._replace(bram=0), config.device)
    assert re.match(r"The BRAM_18K go to line and reorder buffers .* and FIFOs on a bypass", cause)


def test_the_rate_that_is_offered_fits(tmp_path):
    offered = followed(Project(tmp_path / "residual", residual()), board="Slim", target_fps=1e6)
    assert 0 < offered[0]["target_fps"] < 1e6


@pytest.mark.slow
def test_the_budget_that_is_offered_fits_and_no_board_is_offered_for_it(tmp_path):
    keys = {"board": "Pynq-Z1", "target_fps": 20_000, "resource_budget": {"LUT": 40}}
    (offered,) = followed(Project(tmp_path / "residual", residual()), **keys)
    assert list(offered["resource_budget"]) == ["LUT"]


@pytest.mark.parametrize(
    ("fps", "typed"), [(41.678, "41.6"), (0.012399, "0.0123"), (1200.9, "1200"), (5.0, "5")]
)
def test_a_rate_to_ask_for_is_rounded_down(fps, typed):
    assert fps_to_ask(fps) == typed


@pytest.mark.parametrize(("spare", "fits"), [(1.05, False), (1.11, True)])
def test_a_design_fits_only_with_luts_to_spare_for_routing(spare, fits, tmp_path):
    project = Project(tmp_path / "wide", wide())
    luts = project.build(board="Slim", target_fps=20_000).summary["resources_needed"]["LUT"]
    resources = {"LUT": int(luts * spare), "FF": 10**5, "BRAM_18K": 0, "DSP": 0}
    boards = {"Snug": {"part": "xc7z010", "resources": resources}}
    (tmp_path / "boards.json").write_text(json.dumps({"boards": boards}))
    summary = project.build(board="Snug", target_fps=20_000).summary
    assert summary["resources_needed"]["LUT"] < resources["LUT"]
    assert summary["fits"] is fits
