"""The command `analyze`, as a user meets it."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from commands import run

import optaudit
from optaudit import rule


def analyzed(line):
    status, out, error = run(f"analyze {line} --json")
    assert status == 0, error
    return {found["on"]: found for found in json.loads(out)["settings"]}


def test_a_method_out_of_reach_gets_the_line_that_is_not_linear():
    found = analyzed("adam --on strongly-convex")["strongly-convex"]
    assert (found["verdict"], found["upper"], found["lower"]) == ("inconclusive", None, None)
    assert "state.v = " in found["reason"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--on smooth", "unknown setting"),
        ("--mu 2", "mu must be less than L"),
        ("--L 0", "L must be a number"),
        ("--sigma -1", "sigma must be a number"),
        ("--set alfa=1", "Did you mean 'alpha'"),
        ("--set alpha=1/K", "unknown name 'K'"),
        ("--set beta=1.5 --on strongly-convex", "needs 0 <= beta < 1"),
    ],
)
def test_bad_input_is_refused(options, message):
    status, out, error = run(f"analyze sgdm {options}")
    assert (status, out) == (2, "")
    assert message in error


def test_a_parameter_in_a_constant_that_the_setting_lacks_is_told_what_to_do():
    plain = optaudit.rule(lr="0.1/L")(lambda g, lr: -lr * g)
    with pytest.raises(optaudit.InputError, match=r"lr is 0.1/L, but there is no L .*it alpha"):
        optaudit.analyze(plain, on="online")
    with pytest.raises(optaudit.InputError, match=r"no kappa here. Set beta to [^.]*$"):
        optaudit.analyze("sgdm", on="online", parameters={"beta": "1 - 1/kappa"})
    found = optaudit.analyze(plain, on="online", parameters={"lr": "1/sqrt(t)"})
    assert found.verdicts == {"online": "proved"}


def test_a_step_in_mu_has_a_meaning_in_some_settings_only():
    found = analyzed("ogd --set 'alpha=2/(L + mu)' --L 10 --mu 1")
    assert found["strongly-convex"]["upper"] == found["strongly-convex"]["lower"] == 9 / 11
    assert found["convex"]["verdict"] == "inconclusive"
    assert "mu" in found["convex"]["reason"]


def test_every_saved_file_rechecks(tmp_path):
    line = f"analyze heavy-ball --on strongly-convex --sigma 0.1 --out {tmp_path / 'found.json'}"
    assert run(line)[0] == 0
    checked = {f.name: json.loads(run(f"recheck {f} --json")[1]) for f in tmp_path.iterdir()}
    assert {name: found["verdict"] for name, found in checked.items()} == {
        "found.json": "proved",
        "found-strongly-convex-floor.json": "proved",
        "found-strongly-convex-lower.json": "refuted",
    }
    status, out, error = run(line)
    assert (status, out) == (2, "")
    assert "exists" in error


@rule(name=r"50% $\input{x}_<b>", step_size="1/(2*L)", beta="sqrt(2)/4")
def oddly_named(f, x, state, step_size, beta):
    state.velocity = beta * state.velocity - step_size * f.grad(x)
    return state.velocity


@pytest.fixture(scope="module")
def analysis():
    return optaudit.analyze(oddly_named, "strongly-convex", sigma=1)


def test_the_theorem_is_in_the_rules_own_names(analysis):
    (found,) = analysis.to_json()["settings"]
    assert "velocity[t] = β velocity[t - 1] - step_size G(x[t])" in found["theorem"]
    assert "‖velocity[t - 1]‖²" in found["proof"]
    assert "× interpolation(x*, x[t])" in found["proof"]


def test_a_notebook_takes_a_name_as_text(analysis):
    typeset = analysis._repr_mimebundle_()["text/markdown"]
    assert "**Theorem.**" in typeset
    assert "\\input" not in typeset
    assert "_<b>" not in typeset


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="it needs pdflatex")
def test_the_latex_compiles(analysis, tmp_path):
    cycle = optaudit.analyze("heavy-ball", "convex", parameters={"alpha": "3/L", "beta": 0.8})
    bodies = [found.to_latex() for found in (analysis, cycle, optaudit.analyze("gd", "nonconvex"))]
    head = r"\documentclass{article}\usepackage{amsmath, amsthm}\newtheorem{theorem}{Theorem}"
    text = "\n".join([head, r"\begin{document}", *bodies, r"\end{document}"])
    (tmp_path / "paper.tex").write_text(text, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]


def test_an_inequalitys_own_letter_is_not_the_state_of_that_name():
    latex = optaudit.analyze("heavy-ball", "strongly-convex").to_latex()
    assert "{v}_{t}" in latex
    assert "interpolation($v$, $w$)" in latex


def test_heavy_balls_map_has_rates_and_the_published_region_of_cycles(tmp_path):
    axes = {"alpha": [0.6, 1.8, 3.2], "beta": [0.2, 0.8]}
    found = optaudit.failure_map("heavy-ball", axes, on="strongly-convex", mu=0.04, progress=False)
    for cell in found.cells:
        step, beta, q = 0.04 * cell["alpha"], cell["beta"], 0.04
        c = np.cos(2 * np.pi / np.arange(3, 100))
        middle, last = beta - c + q * (1 - beta * c), 2 * q * (1 - c) * (1 + beta**2 - 2 * beta * c)
        cycles = (step**2 - 2 * middle * step + last).min() < 0
        diverges = cell["alpha"] >= 2 * (1 + beta)
        assert cell["failure"] == ("quadratic" if diverges else "cycle" if cycles else None)
        assert cell["verdict"] == ("refuted" if cell["failure"] else "proved")
    assert {cell["failure"] for cell in found.cells} == {"quadratic", "cycle", None}
    assert "The least proved factor" in repr(found)
    found.plot(tmp_path / "map.png")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("adam alpha=1,2 beta1=0,0.5 --on strongly-convex", "is not linear"),
        ("sgdm alpha=1,2 beta=0,1 --on strongly-convex", "needs 0 <= beta < 1"),
        ("sgdm alpha=1,2 beta=0,0.5 --on convex", "unknown setting"),
        ("sgdm alpha=1,2 beta=0,0.5 --mu 0.1", "need the setting strongly-convex"),
    ],
)
def test_a_map_that_cannot_be_drawn_is_refused(line, message):
    status, _, error = run(f"map {line}")
    assert status == 2
    assert message in error


def test_one_file_under_two_names_is_not_written_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, error = run(f"analyze gd --on convex --out a.json --latex {tmp_path / 'a.json'}")
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "--out and --latex must name different files" in error
