import html
import json
import os
import re
import shutil

import numpy as np
import pytest

from finnlike.flow import DataflowBuildConfig, build
from notebooks.networks import Chain
from tests.project.helpers import DEMO, output_of

ODD_NAME = '<img src="x">&amp;</svg><b>' + "w" * 200
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
#: Runs in the browser, and leaves its findings as the page's only text.
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const edges = element => element.getBoundingClientRect();
const zoom = edges(all("svg")[0]).width / all("svg")[0].viewBox.baseVal.width;
const shown = () => all("svg").filter(svg => svg.checkVisibility()).length;
const column = n => all("#layers tbody tr").map(row => parseFloat(row.cells[n].textContent));
const click = element => element.dispatchEvent(new MouseEvent("click", {bubbles: true}));
const drawings = [shown()], costs = column(4);
click(all("g.block")[0]);
drawings.push(shown());
click(all("#layers th button")[3]);
const positions = column(3);
all("details").forEach(block => block.open = true);
document.body.textContent = JSON.stringify({
  drawings, costs, positions,
  overview: all("svg")[0].querySelectorAll("g").length,
  text: document.body.innerText,
  foreign: all("img, main script, [src], a:not([href^='#'])").length,
  dangling: all("a").filter(a => !document.getElementById(a.getAttribute("href").slice(1))).length,
  sideways: document.documentElement.scrollWidth > innerWidth,
  spilt: all("svg g text").filter(
    t => edges(t).right > edges(t.parentNode.querySelector("rect")).right).map(t => t.textContent),
  smallestFont: zoom * Math.min(...all("svg text").map(t => t.getAttribute("font-size"))),
  verdictEnd: edges(all("#verdict")[0]).bottom,
  boxes: all("g.hardware, g.bottleneck").length,
  bottlenecks: all("g.bottleneck").length,
});
</script>"""


def built(model, folder, **keys):
    keys = {"board": "Pynq-Z1", "target_fps": 50_000, "verify_steps": [], **keys}
    return build(model, DataflowBuildConfig(output_dir=folder / "out", **keys), quiet=True)


def page_of(result):
    return (result.output_dir / "report" / "index.html").read_text("utf-8")


def text_of(result):
    body = page_of(result).partition("<main>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_the_verdict_comes_first_and_gives_the_measurements(tmp_path):
    checks = {"verify_steps": "stitched_ip_rtlsim", "verify_input_npy": None}
    result = built(DEMO / "model.onnx", tmp_path, verify_expected_output_npy=None, **checks)
    verdict, _, rest = text_of(result).partition("Pipeline")
    interval, latency = (int(result.performance[f"{k}_cycles"]) for k in ("interval", "latency"))
    assert f"Rate {10**8 // interval:,} fps Measured" in verdict
    assert f"Latency {latency / 100:.3g} µs Measured" in verdict
    assert "Size Fits" in verdict and "Verification Passed" in verdict
    assert f"Cycles per frame {interval:,} {interval:,}" in rest
    assert all(node["reason"] in rest for node in result.summary["host_nodes"])
    assert html.escape(page_of(result)[-500:]) in result._repr_html_()


def test_a_design_that_falls_short_says_what_to_change(tmp_path, monkeypatch):
    boards = {"boards": {"Tiny": {"part": "xc7z010", "resources": {"LUT": 100}}}}
    (tmp_path / "boards.json").write_text(json.dumps(boards))
    monkeypatch.setenv("FINNLIKE_BOARDS", str(tmp_path / "boards.json"))
    keys = {"board": "Tiny", "generate_outputs": "estimate_reports"}
    text = text_of(built(DEMO / "model.onnx", tmp_path, **keys))
    assert "Does not fit" in text and "Verification Not run" in text and "Not yet known" in text
    assert re.search(r"Choose a board with room for it: \w+", text)


def test_a_missed_latency_is_not_blamed_on_the_rate(tmp_path):
    keys = {"target_latency_ns": 1, "generate_outputs": "stitched_ip"}
    model = Chain(1, 8).quant(2).dense(8, 4).save(tmp_path / "model.onnx")
    text = text_of(built(model, tmp_path, **keys))
    assert "Meets the target of 50,000 fps" in text and "output. Misses its target" in text


def test_a_failed_verification_is_on_the_page(tmp_path):
    np.save(tmp_path / "wrong.npy", np.load(DEMO / "expected_output.npy") + 1)
    files = {
        "verify_input_npy": DEMO / "input.npy",
        "verify_expected_output_npy": tmp_path / "wrong.npy",
    }
    result = built(DEMO / "model.onnx", tmp_path, verify_steps="stitched_ip_rtlsim", **files)
    assert result.status == 1
    assert "The build failed." in text_of(result) and "Verification Failed" in text_of(result)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """As many layers as MobileNet, with names that look like markup."""
    folder, chain = tmp_path_factory.mktemp("large"), Chain(1, 4, 66, 66).quant(2)
    for _ in range(30):
        chain.conv(4, 4).sign()
    chain.node("Softmax").nodes[-1].name = ODD_NAME
    chain.nodes[1].name = f"{ODD_NAME}2"
    chain.save(folder / "<i>large.onnx")
    result = built(
        folder / "<i>large.onnx", folder, target_fps=3000, generate_outputs="stitched_ip"
    )
    assert result.status == 0, result.error
    return result


def in_browser(page, folder, width=1280):
    """The page's document, once its scripts have run."""
    (folder / "page.html").write_text(page, "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync no-proxy-server dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    return output_of(
        CHROMIUM,
        *(f"--{flag}" for flag in flags.split()),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--window-size={width},800",
        f"--user-data-dir={folder / 'profile'}",
        (folder / "page.html").as_uri(),
        timeout=120,
    )


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_policy_lets_the_pages_own_script_run_and_no_other(large, tmp_path):
    dom = in_browser(page_of(large) + "<script>document.title = 'r' + 'an'</script>", tmp_path)
    assert 'class="scripted"' in dom and "<title>ran" not in dom


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.parametrize("width", [1280, 600])
def test_a_large_design_is_readable_in_a_browser_and_names_stay_text(large, width, tmp_path):
    page, policies = re.subn('<meta http-equiv="Content-Security-Policy"[^>]*>', "", page_of(large))
    assert policies == 1 and "url(" not in page
    dom = in_browser(page + PROBE, tmp_path, width)
    seen = json.loads(html.unescape(re.search("<body>(.*)", dom)[1].partition("</body>")[0]))
    assert (
        f"{ODD_NAME}2" in seen["text"]
        and f"{ODD_NAME}\n" in seen["text"]
        and "<i>large" in seen["text"]
    )
    assert not any(seen[key] for key in ("foreign", "dangling", "sideways", "spilt")), seen["spilt"]
    assert seen["boxes"] >= 60 and seen["bottlenecks"] == 1
    assert seen["smallestFont"] >= 9 and seen["verdictEnd"] < 400
    assert seen["overview"] < 20 and seen["drawings"] == [1, 2]
    assert seen["costs"] == sorted(seen["costs"], reverse=True) and len(set(seen["costs"])) > 2
    assert seen["positions"] == sorted(seen["positions"], reverse=True)
