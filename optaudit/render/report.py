"""The report, one HTML file that needs no other, and its tables for a notebook."""

import re
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import jinja2
from latex2mathml.converter import convert
from matplotlib.figure import Figure

from online_convex.data.bundled import BUNDLED
from optaudit.render import plots, text
from theory.ledger import in_ledger
from theory.output_files import replaceable, write_whole
from theory.typeset.mathematics import claim_lines
from verify.display.formats import embedded, for_notebook
from verify.kernel import recheck_content
from verify.rulings import CheckedRun, Ruling
from verify.verdicts import Verdict

_SIGNATURE = b'<meta name="generator" content="optaudit">'
_DRAWN: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
"""The picture of each run or outcome, which may have been drawn before the report is written."""


def target(directory: Path) -> Path:
    """Where the report goes. An earlier report is replaced, and any other file is not."""
    return replaceable(directory / "report.html", lambda head: _SIGNATURE in head, "our report")


def write(
    directory: Path, rulings: Sequence[Ruling], findings: Mapping[str, Sequence[str]], **papers: Any
) -> Path:
    """`papers` gives, by experiment, `outcomes_of` it, its entry in `experiments` and `curves`.

    It opens with those of the `findings` whose claims were all checked.
    """
    path, ours = target(directory), {r.claim.id: r for r in rulings if in_ledger(r.claim)}
    opening = {k: [ours[name] for name in v] for k, v in findings.items() if set(v) <= set(ours)}
    page = _render(
        "report", rulings=rulings, findings=opening, version=version("optaudit"), **papers
    )
    write_whole(path, page.encode())
    return path


def verdict_tables(rulings: Sequence[Ruling], outcomes: Sequence[Any]) -> str:
    """For a notebook, which has none of the report's styles."""
    tables = _render("verdicts", rulings=rulings, outcomes=outcomes, notebook=True)
    aligned = r'<\1 style="text-align: left; vertical-align: top">'
    return for_notebook(re.sub("<(td|th)>", aligned, tables))


def _render(name: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("optaudit.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = {"text": text, "Verdict": Verdict, "lines": claim_lines}
    helpers |= {"mathml": convert, "panels": panels, "panel": _panel, "overview": overview}
    helpers |= {"rechecked": recheck_content}
    return environment.get_template(f"{name}.html.jinja").render(helpers | values)


def overview(outcome: Any, draw: Callable[[Any], Figure]) -> str:
    """The curves of the experiment on whose runs this outcome was judged, if it has any."""
    if outcome.runs and outcome not in _DRAWN:
        _DRAWN[outcome] = embedded(
            draw(outcome.runs), f"The curves of {outcome.claim.experiment}", "svg"
        )
    return _DRAWN.get(outcome, "")


def panels(ruling: Ruling) -> dict[CheckedRun, str]:
    """The pictures of a claim's section."""
    return {run: _panel(run) for run in _telling_runs(ruling)}


def _panel(run: CheckedRun) -> str:
    if run not in _DRAWN:
        _DRAWN[run] = embedded(_figure(run), f"{run.case.problem}: {run.finding.reason}", "svg")
    return _DRAWN[run]


def _telling_runs(ruling: Ruling) -> list[CheckedRun]:
    """Up to three runs: the deciding one, one on which the claim holds, and one on real data."""
    if not ruling.deciding.result:
        return []
    chosen = [ruling.deciding] if ruling.applicable else []
    wishes = (
        lambda item: (item.finding.verdict == Verdict.SUPPORTED, item.case.problem not in BUNDLED),
        lambda item: (item.case.problem in BUNDLED, item.finding.verdict != Verdict.INCONCLUSIVE),
    )
    for wish in wishes:
        taken = {item.case.problem for item in chosen}
        others = [item for item in ruling.applicable if item.case.problem not in taken]
        chosen += sorted(others, key=wish, reverse=True)[:1]
    return chosen


def _figure(item: CheckedRun) -> Figure:
    figure = Figure(figsize=(3.5, 2.8))
    figure.subplots_adjust(0.13, 0.16, 0.96, 0.91)
    assert item.result
    claim = item.finding.claim
    findings = {"prediction" if claim.equality else "bound": item.finding}
    if claim.limit and claim.online:
        findings = {"yardstick": item.finding}
    elif claim.limit:
        # The claim names no curve to draw, but another claim may predict where the run stalls.
        floors = [f for f in item.result.findings.values() if f.floor]
        findings = {f.claim.id: f for f in floors[:1]}
    axes = figure.subplots()
    plots.draw(axes, item.result, findings, f"{item.case.problem}: {item.finding.verdict}")
    # Left to place the labels itself, Matplotlib would lay out every tick once more.
    axes.xaxis.set_label_coords(0.5, -0.12)
    axes.yaxis.set_label_coords(0, 0.5)
    return figure
