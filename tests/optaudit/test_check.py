"""The main job, and its report."""

import base64
import json
import re
from unittest.mock import patch
from xml.etree import ElementTree

import pytest
from commands import run
from folders import ROOT

import optaudit
import optaudit.cli
from paper.experiments.arms import EXPERIMENTS
from paper.experiments.ledger import EXPERIMENT_LEDGER
from theory.ledger import LEDGER

OWN = """from optaudit import Claim, rule

def inner(g, alpha, my_rate_2):
    return -alpha * my_rate_2 * g

mine = rule(alpha=0.01, my_rate_2=1)(inner)

claim = Claim(
    id="<script>[bold]$x$",
    method=mine,
    statement="a < b & <img src=x>",
    assumptions={"<b>steady</b>": "constant(my_rate_2)"},
    bound="2*G*D*sqrt(T)/my_rate_2**2",
)
"""


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    with patch("optaudit.cli.show", wraps=optaudit.cli.show) as shown:
        status, out, _ = run(f"check --json --out {folder}")
    assert status == 0
    claims = {claim["id"]: claim for claim in json.loads(out)["claims"]}
    return claims, (folder / "report.html").read_text("utf-8"), shown.call_args.args[0]


def test_theorems_are_supported_and_the_rest_contradicted(checked):
    expected = {
        name: "supported" if claim.theorem else "contradicted" for name, claim in LEDGER.items()
    }
    assert {name: checked[0][name]["measured"] for name in LEDGER} == expected
    exact = {"supported": "proved", "contradicted": "refuted"}
    assert all(checked[0][name]["verdict"] == exact[expected[name]] for name in LEDGER)
    assert list(checked[0]) == [*LEDGER, *EXPERIMENT_LEDGER]


@pytest.mark.parametrize("name", ["sgdmnorm/theorem-1", "sgdmnorm/corollary-1", "bsug/linear-rate"])
def test_the_papers_claims_are_shown_from_both_sides(checked, name):
    assert {"supported", "contradicted"} <= {run["verdict"] for run in checked[0][name]["runs"]}


def test_the_readme_states_the_computed_verdicts(checked):
    readme = (ROOT / "README.md").read_text("utf-8")
    stated = dict(re.findall(r"^\| `([\w/-]+)` \|.*\| (\w+) \|$", readme, re.MULTILINE))
    assert stated
    assert stated == {name: checked[0][name]["verdict"] for name in stated}


@pytest.mark.parametrize("name", ["sgdmnorm/theorem-1", "bsug/linear-rate"])
def test_a_printed_command_repeats_its_run(checked, name):
    recorded = checked[0][name]["runs"][0]
    repeated = json.loads(run(recorded["command"].removeprefix("optaudit") + " --json")[1])
    assert next(c for c in repeated["claims"] if c["id"] == name)["reason"] == recorded["reason"]


def test_the_report_is_self_contained_and_complete(checked):
    html = checked[1]
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', html)
    )
    assert "We infer this claim" in html[: html.index("<section")]
    sections = html.split("<section id")[1:]
    for name, section in zip(EXPERIMENTS, sections[len(LEDGER) :], strict=True):
        assert f"optaudit reproduce {name}" in section
        assert "<figure>" in section
    assert all(f"<code>{name}</code>" in html for name in EXPERIMENT_LEDGER)
    for name, section in zip(LEDGER, sections, strict=False):
        assert f"optaudit check {name}" in section
        assert "<figure>" in section
        assert 'class="formula"><math' in section
    for picture in re.findall(r'base64,([^"]*)"', html):
        assert ElementTree.fromstring(base64.b64decode(picture)).tag.endswith("svg")


def test_a_users_claim_and_its_text(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    status, out, _ = run(f"check {tmp_path}/own.py:claim --out {tmp_path}")
    assert status == 0
    assert re.search(r"<script>\[bold]\$x\$ +supported +supported", out)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "a &lt; b &amp; &lt;img src=x&gt;" in html
    assert not re.search("<script>|<b>|<img src=x", html)
    command = optaudit.check(f"{tmp_path}/own.py:claim").rulings[0].evidence[0].command
    assert run(command.removeprefix("optaudit") + f" --plot {tmp_path}/own.png")[0] == 0


def test_a_file_that_is_not_a_report_is_kept(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    status, _, error = run(f"check ogd/regret --out {tmp_path}")
    assert (status, (tmp_path / "report.html").read_text()) == (2, "mine")
    assert "is not our report" in error


def test_results_show_themselves_in_a_notebook():
    assert "data:image/svg" in optaudit.regret("ogd", "random", rounds=100)._repr_html_()
    assert "plateau" in optaudit.converge("sgd", "ridge")._repr_html_()
    assert "Holds on" in optaudit.check("svrg/linear-rate")._repr_html_()


def test_the_overview_fits_on_a_screen_and_the_report_opens_with_the_findings(checked):
    lines = repr(checked[2]).splitlines()
    assert len(lines) <= 48  # The command adds two, which say where the report is.
    assert all(sum(line.startswith(f"{name} ") for line in lines) == 1 for name in EXPERIMENTS)
    opening = checked[1][: checked[1].index("<table")]
    assert (opening.count('class="finding"'), opening.count("<figure>")) == (2, 4)


def test_runs_in_other_processes_are_those_of_this_one(monkeypatch):
    claims = "adam/regret", "amsgrad/regret"
    here = optaudit.check(*claims).to_json()
    monkeypatch.setattr("optaudit.api.case_runs._WORTH_PROCESSES", 0)
    assert optaudit.check(*claims, draw=True).to_json() == here
