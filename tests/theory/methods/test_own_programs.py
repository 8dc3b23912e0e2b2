"""Methods written from docs/programs.md alone, and what a user can do with one."""

import json
import re

import naive
import numpy as np
import pytest
from commands import run
from draws import drawn
from folders import ROOT
from scipy import sparse

import optaudit
from optaudit import Claim, InputError, coin, minimum, prox, rule, sqrt, steps, where

N, D, L2, ROUNDS = 20, 12, 0.05, 4
FEATURES, LABELS = naive.random_rows("logistic", n=N, d=D, density=0.2)
START = np.full(D, 0.5)
PAGE = (ROOT / "docs/programs.md").read_text("utf-8")

layouts = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])


def gradient(i, w):
    return naive.LOSSES["logistic"](FEATURES[i] @ w, LABELS[i])[1] * FEATURES[i] + L2 * w


def full(w):
    return np.mean([gradient(i, w) for i in range(N)], axis=0)


def converged(method, layout=np.asarray, **options):
    """The result of a run, and for each round what it drew."""
    problem = {"data": (layout(FEATURES), LABELS), "loss": "logistic", "l2": L2, "start": 0.5}
    result = optaudit.converge(method, rounds=ROUNDS, runs=1, **problem, **options)
    return result, [found for _, found in drawn(method.graph({}), result.settings, N, ROUNDS)]


@rule(inner="2*n", sigma="mu", smoothness="L")
def katyusha(x, f, state, s, inner, sigma, smoothness):
    """Algorithm 1 of Allen-Zhu (2017), with its Option I."""
    tau = minimum(sqrt(inner * sigma / (3 * smoothness)), 0.5)
    rate = 1 / (3 * tau * smoothness)
    mean = f.grad(x)
    state.y, state.z = where(s == 1, x, state.y), where(s == 1, x, state.z)
    state.sum, state.weights = 0, 0
    for k in steps(inner):
        i = f.draw()
        point = tau * state.z + x / 2 + (0.5 - tau) * state.y
        estimate = mean + f.grad(point, i) - f.grad(x, i)
        state.z = prox(state.z - rate * estimate, rate)
        state.y = prox(point - estimate / (3 * smoothness), 1 / (3 * smoothness))
        state.sum += (1 + rate * sigma) ** (k - 1) * state.y
        state.weights += (1 + rate * sigma) ** (k - 1)
    return state.sum / state.weights - x


@layouts
@pytest.mark.parametrize("l1", [0, 0.02])
def test_katyusha(layout, l1):
    def shrink(v, step):
        return np.sign(v) * np.maximum(abs(v) - step * l1, 0)

    result, rounds = converged(katyusha, layout, l1=l1)
    big, sigma, m = result.constants["L"], result.constants["mu"], 2 * N
    tau = min(np.sqrt(m * sigma / (3 * big)), 0.5)
    alpha, snapshot, y, z = 1 / (3 * tau * big), START, START, START
    for found in rounds:
        mean, ys = full(snapshot), []
        for (i,) in found["i"]:
            point = tau * z + 0.5 * snapshot + (1 - tau - 0.5) * y
            estimate = mean + gradient(i, point) - gradient(i, snapshot)
            z, y = (
                shrink(z - alpha * estimate, alpha),
                shrink(point - estimate / 3 / big, 1 / 3 / big),
            )
            ys.append(y)
        snapshot = np.average(ys, axis=0, weights=(1 + alpha * sigma) ** np.arange(m))
    np.testing.assert_allclose(result.iterate, snapshot, atol=1e-11)
    assert result.gradient_evaluations == ROUNDS * (N + 2 * m)


@rule(step=0.3)
def extragradient(x, f, step):
    return -step * f.grad(x - step * f.grad(x))


@layouts
def test_extragradient(layout):
    (result, _), x = converged(extragradient, layout), START
    for _ in range(ROUNDS):
        ahead = x - 0.3 * full(x)
        x = x - 0.3 * full(ahead)
    np.testing.assert_allclose(result.iterate, x, atol=1e-14)
    assert result.gradient_evaluations == ROUNDS * 2 * N


@rule(batch="min(n, 3*2**(s - 1))", inner="batch - 1", step=0.05)
def growing_bsug(x, f, state, batch, inner, step):
    rows = f.draw(batch)
    stored = f.table(x, rows)
    state.w, state.total = x, f.sum(stored)
    for k in steps(inner):
        i = rows[k]
        state.w -= step * (f.grad(state.w, i) - stored[i] + state.total / (batch - k + 1))
        state.total -= stored[i]
    return state.w - x


@layouts
def test_bsug_with_a_growing_batch(layout):
    (result, rounds), w = converged(growing_bsug, layout), START
    batches = [found["I"][0] for found in rounds]
    for rows in batches:
        w = naive.bsug_round(gradient, w, rows, len(rows) - 1, 0.05)
    assert [len(set(rows)) for rows in batches] == [3, 6, 12, 20]
    np.testing.assert_allclose(result.iterate, w, atol=1e-13)
    assert result.gradient_evaluations == 2 * 41 - ROUNDS


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(re.search(r"# my_method.py\n([^`]*)", PAGE)[1], "utf-8")


@pytest.mark.usefixtures("file")
def test_a_method_in_a_file_is_run_and_held_to_claims():
    def result(method, more=""):
        status, out, error = run(f"converge {method} --problem ridge --rounds 5 --json {more}")
        assert status == 0, error
        return json.loads(out)

    own = result("mine.py:loopless", "--claim mine.py:halves --workers 2")
    assert own["gap"] == pytest.approx(result("l-svrg")["gap"], rel=1e-6)
    method = optaudit.converge("mine.py:loopless", "ridge", rounds=5, claims="mine.py:halves")
    assert method.findings["halves"].verdict == "supported"
    false = Claim(id="false", method="mine.py:loopless", quantity="gap", bound="gap_0/1000**s")
    assert optaudit.check(false).verdicts["false"] in ("contradicted", "refuted")


@pytest.mark.usefixtures("file")
def test_a_sweep_of_it_gives_what_single_runs_do():
    options = {"problem": "ridge", "rounds": 3}
    grid = {"step": ["0.1/L", "0.3/L"]}
    table = optaudit.sweep("converge", ["mine.py:loopless"], grid=grid, workers=2, **options)
    alone = optaudit.converge("mine.py:loopless", parameters={"step": "0.3/L"}, runs=1, **options)
    assert list(table["gap"])[-1] == pytest.approx(alone.gap)


@pytest.mark.usefixtures("file")
@pytest.mark.parametrize("command", ["regret {} --losses random", "worst-case {} --rounds 3"])
def test_an_online_tool_refuses_it_at_its_line(command):
    status, _, error = run(command.format("mine.py:loopless"))
    assert status == 2
    assert re.search(r"needs a finite sum.*\n.*mine.py, line 7: full = where", error)


def test_a_reading_that_draws_is_refused_online():
    @rule(alpha=0.1, skip=("never", "sometimes"))
    def lazy(g, alpha, skip):
        return -alpha * (g if skip == "never" else where(coin(0.5), g, 0))

    assert optaudit.regret(lazy, "random", rounds=10).diverged_at is None
    with pytest.raises(InputError, match=r"(?s)needs a finite sum.*coin\(0.5\)"):
        optaudit.regret(lazy, "random", rounds=10, parameters={"skip": "sometimes"})


LOOP = "state.w = x\nfor k in steps(3):\n    "
FAULTS = {
    "as state.w in place of w": "w = x\nfor k in steps(3):\n    w = w - f.grad(w)\nreturn w - x",
    "leaves to the next": f"c = 0\n{LOOP}c += 1\n    state.w /= c\nreturn state.w - x",
    "as state.old in place of old": f"old = x\n{LOOP}state.v = old\n    old = state.w\nreturn x",
    "two calls differ": f"box = [x]\n{LOOP}box[0] /= 2\nreturn box[0]",
    "must be put in state": f"{LOOP}v = f.grad(state.w)\n    state.w -= v\nreturn v",
    "only one inner loop": f"{LOOP}for j in steps(2):\n        state.w /= 2\nreturn x",
    "leaves its loop early": f"{LOOP}break\nreturn x",
    "use the round s": f"{LOOP}state.w /= 2\nreturn state.w / t",
    "may depend only on the parameters": "return -f.grad(x, f.draw(norm(x)))",
    "a probability may depend": "state.p = 1\nreturn where(coin(f.loss(x)), x, 0)",
    "rows come from f.draw": "return -f.grad(x, 3)",
    "take rows\\[k\\]": "return sum(f.grad(x, i) for i in f.draw(3))",
    "a table is no vector": "return -f.table(x)",
    "only a table": "return (2 * x)[f.draw()]",
    "only a table in the state": "table, i = f.table(x), f.draw()\ntable[i] = x\nreturn x",
    "read only at those rows": "return f.table(x, f.draw(2))[f.draw()]",
    "in the round that fills it": "v = f.sum(state.a)\nstate.a = f.table(x, f.draw(2))\nreturn v",
    "before it writes any": "state.a[f.draw()] = x\nreturn state.a[f.draw()]",
    "without replacement": "return f.sum(f.table(x, f.draw(2, replace=True)))",
    "at several rows": "i = f.draw(2)\nstate.a[i] = 2 * f.grad(x, i)\nreturn f.sum(state.a)",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_what_has_no_meaning_is_refused(cause, tmp_path):
    body = FAULTS[cause].replace("\n", "\n    ")
    head = "from optaudit import coin, norm, rule, steps, where\n@rule()\ndef bad(x, f, state, t):"
    (tmp_path / "bad.py").write_text(f"{head}\n    {body}\n")
    with pytest.raises(InputError, match=rf"(?s){cause}.*bad.py, line"):
        optaudit.converge(f"{tmp_path / 'bad.py'}:bad", "ridge")


def test_parameters_may_still_be_called_f_and_s():
    @rule(alpha="0.1", f=2, s=3, n=1, requires="n > 0")
    def named(g, alpha, f, s, n):
        return -alpha * f * s * n * g

    (found,) = optaudit.simulate(named, "2*x", domain="space", rounds=1)
    assert found.iterate == pytest.approx([-1.2])


def test_a_method_is_typeset_as_its_box():
    lines = re.sub(r"[{}&]|\\,|\\left|\\right|\\mathrm|\\text", "", growing_bsug.to_latex())
    assert [" ".join(line.split()) for line in lines.split(r"\\[3pt]")][1:] == [
        "I = batch different rows, drawn uniformly",
        "w_1 = x_(s)",
        r"stored = (\nabla f_j(x_(s)))_j \in I",
        r"total_1 = \Sigma_j stored[j]",
        r"for k=1, \dots, inner",
        r"w_k+1 = w_k - step (\nabla f_I[k](w_k) - stored[I[k]] + \fractotal_kbatch - k + 1)",
        "total_k+1 = total_k - stored[I[k]]",
        "end for",
        r"x_(s+1) = w_inner + 1 \endaligned",
    ]
    assert katyusha.to_latex() in katyusha._repr_markdown_()
