"""report/index.html: one file, with nothing to fetch."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from pathlib import Path

from finnlike import __version__
from finnlike.dataflow.design import Design
from finnlike.report.html.advice import advice
from finnlike.report.html.diagram import draw_folded
from finnlike.report.html.facts import Facts, Outcome
from finnlike.report.html.sketch import lanes, sketch_of
from finnlike.report.html.templates import Markup, render_markup
from finnlike.report.html.verdict import verdict
from finnlike.report.units import rate


def write_page(folder: Path, design: Design, outcome: Outcome) -> Path:
    """Writes index.html into a report folder that holds summary.json."""
    facts = Facts(folder, design, outcome)
    loads = {layer.instance.name: layer.cycles / facts.cycles for layer in facts.layers}
    costs = {layer.instance.name: layer.cost for layer in facts.layers}
    script = Path(__file__).with_name("page.js").read_text("utf-8")
    page = render_markup(
        "page.html.j2",
        facts=facts,
        answers=verdict(facts),
        advice=list(advice(facts)),
        drawing=draw_folded(sketch_of(design, loads, facts.bottleneck), costs),
        script=Markup(script),
        # The page's policy lets only this script run, whatever a model's names hold.
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        version=__version__,
        lanes=lanes,
        rate=rate,
    )
    path = folder / "index.html"
    path.write_text(page, encoding="utf-8", errors="replace", newline="\n")
    return path


def notebook_html(output_dir: Path | str | None) -> Markup | None:
    """A build's page in a frame, which keeps its styles from the notebook's."""
    if output_dir is None or not (path := Path(output_dir, "report", "index.html")).is_file():
        return None
    # Without a base of its own, a link within the page would load the notebook into the frame.
    page = path.read_text("utf-8").replace("<title>", '<base href="about:srcdoc"><title>', 1)
    style = "width:100%;height:760px;border:0"
    return Markup(
        f'<iframe srcdoc="{escape(page)}" sandbox="allow-scripts" style="{style}"></iframe>'
    )
