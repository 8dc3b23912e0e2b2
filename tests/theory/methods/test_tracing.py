"""Users' rules: what they compile to, how they fail, and when they are compiled again."""

import math
import os
import random
import subprocess
import sys
from fractions import Fraction
from types import SimpleNamespace

import naive
import numpy as np
import pytest
import sympy
from reference import exact_value

import optaudit
from online_convex.compiled import cache
from optaudit import InputError, rule, t
from theory.expressions import operations as op
from theory.methods.rules import RULES

RULE = """from optaudit import rule

@rule(alpha=0.01)
def mine(g, alpha):
    return -alpha * (g + {factor} - 1)
"""


@rule(alpha=0.1, decay=0.5 + 1 / (t + 2))
def everything(g, state, x, loss, alpha, decay):
    o = optaudit
    state.count = state.count + (loss > 0.6)
    state.parts = decay * state.parts + o.tensor_norm(g - x)
    unit = g / (o.norm(g) + 1)
    state.m, state.old = o.clip(state.m + unit, -0.5, 0.5), state.m
    turn = o.where((o.dot(g, state.old) < 0) | ~(t % 3 != 0), o.cos(o.mean(x)), 1)
    spread = o.norm(unit - o.total(unit) * state.m) + o.max_norm(-3 * g) ** 1.5
    bend = o.tanh(state.old) + o.sigmoid(g) - o.softplus(x) + o.sin(o.floor(t / 7))
    size = o.log(2 + state.count) + o.exp(-state.parts) + o.minimum(spread, 4)
    return -alpha * (turn * state.m + 0.1 * bend + 0.01 * o.sign(g)) / size


def everything_by_hand(features, labels, alpha):
    x, m, count, parts = np.zeros(5), np.zeros(5), 0, np.zeros(5)
    for now, (a, y) in enumerate(zip(features, labels, strict=True), start=1):
        loss, slope = naive.LOSSES["logistic"](a @ x, y)
        g = slope * a
        count += loss > 0.6
        norms = np.repeat([np.linalg.norm((g - x)[:2]), np.linalg.norm((g - x)[2:])], [2, 3])
        parts = (0.5 + 1 / (now + 2)) * parts + norms
        unit = g / (np.linalg.norm(g) + 1)
        m, old = np.clip(m + unit, -0.5, 0.5), m
        turn = math.cos(x.mean()) if g @ old < 0 or now % 3 == 0 else 1
        spread = np.linalg.norm(unit - unit.sum() * m) + np.abs(3 * g).max() ** 1.5
        bend = np.tanh(old) + 1 / (1 + np.exp(-g)) - np.logaddexp(0, x) + math.sin(now // 7)
        size = math.log(2 + count) + np.exp(-parts) + min(spread, 4)
        x = x - alpha * (turn * m + 0.1 * bend + 0.01 * np.sign(g)) / size
    return x


@pytest.mark.parametrize("runs", [1, 8])
def test_every_operation_compiles_to_what_python_would_compute(runs):
    rows, steps = naive.random_rows("logistic"), np.linspace(0.1, 0.5, runs)
    found = optaudit.simulate(
        everything,
        data=rows,
        loss="logistic",
        tensors=[2, 3],
        parameters=[{"alpha": a} for a in steps],
    )
    for run, alpha in zip(found, steps, strict=True):
        np.testing.assert_allclose(run.iterate, everything_by_hand(*rows, alpha), atol=1e-12)


def test_a_steep_exponential_stays_as_written():
    fading = rule(alpha=1)(lambda g, alpha: -alpha * g / (1 + optaudit.exp((t - 100) / 0.1)))
    (run,) = optaudit.simulate(fading, "x", rounds=150, parameters=[{"alpha": 1}])
    assert run.iterate == pytest.approx([-99.5])


def test_equality_compares_values_and_not_symbols():
    @rule(alpha=1)
    def first_round_only(g, alpha):
        return optaudit.where(t == 1, -alpha * g, 0)

    (run,) = optaudit.simulate(first_round_only, "2*x", rounds=5, parameters=[{"alpha": 1}])
    assert run.iterate == [-2]


def test_a_rule_that_needs_the_loss_runs_on_a_finite_sum():
    @rule(alpha=1)
    def polyak(g, loss, alpha):
        return -alpha * loss / (optaudit.dot(g, g) + 1e-300) * g

    result = optaudit.converge(polyak, "ridge-interpolating", rounds=3, parameters={"alpha": 2})
    assert result.gap < 1e-25


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("step = g if norm(g) > 1 else 2 * g", "where"),
        ("step = g if norm(g) == 0 else 2 * g", "where"),
        ("step = g / max(norm(g), 1)", "maximum"),
        ("step = g / math.sqrt(norm(g))", "sqrt"),
        ("step = np.sqrt(g)", "optaudit exports"),
        ("step = g / np.linalg.norm(g)", "optaudit exports"),
        ("step = g[0]", "not a Python number"),
        ("step = g * undefined", "undefined"),
        ("step = g + state.typo", "state.typo is read but never assigned"),
        ("step = g / (alpha - alpha)", "divides by zero"),
    ],
)
def test_an_untraceable_rule_is_shown_its_line(tmp_path, line, cause):
    file = tmp_path / "bad.py"
    head = "import math, numpy as np\nfrom optaudit import norm, rule\n@rule(alpha=1)\n"
    file.write_text(f"{head}def bad(g, state, alpha):\n    {line}\n    return -alpha * step\n")
    with pytest.raises(InputError, match=cause) as error:
        optaudit.regret(f"{file}:bad", "random")
    assert f"bad.py, line 5: {line}" in str(error.value)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda g, alpha: -alpha * g + np.random.default_rng().random(), "two calls differ"),
        (lambda g, alpha: None, "must return the step"),
        (lambda g, alpha: -g * optaudit.norm(alpha), "needs a vector"),
        (lambda g, alpha, beta: -alpha * g, "no default in @rule.* for beta"),
        (lambda g: -g, "does not take the parameter alpha"),
    ],
)
def test_a_malformed_rule_is_refused(function, cause):
    with pytest.raises(InputError, match=cause):
        optaudit.regret(rule(alpha=1)(function), "random")


def test_a_negative_metric_is_not_used():
    @rule(alpha=1)
    def signed(g, state, alpha):
        state.metric = g
        return -alpha * g

    assert optaudit.regret(signed, "random").diverged_at == 1


def test_a_users_rule_does_not_inherit_claims_by_its_name():
    impostor = rule(name="ogd", alpha=1)(lambda g, alpha: alpha * g)
    assert optaudit.regret(impostor, "random", rounds=100).findings == {}


def test_values_schedules_losses_and_radii_compile_nothing():
    optaudit.regret("sgdmnorm", "random", rounds=10)
    before = cache._load.cache_info().misses
    optaudit.regret("sgdmnorm", "random", rounds=10, parameters={"alpha": 2, "beta": "0.5**t"})
    optaudit.regret(
        "sgdmnorm", "drifting", loss="hinge", radius=3, rounds=10, parameters={"eps": 0}
    )
    assert cache._load.cache_info().misses == before


def test_the_cache_serves_another_process_and_is_never_stale(tmp_path):
    script = """import optaudit, online_convex.compiled.cache as cache
loops, jit = [], cache.jit
optaudit.simulate
cache.jit = lambda function: loops.append(jit(function)) or loops[-1]
(run,) = optaudit.simulate("rule.py:mine", "x", rounds=1, parameters=[{"alpha": 1}])
print(run.iterate[0], sum(loops[-1].stats.cache_hits.values()))"""
    environment = os.environ | {"OPTAUDIT_CACHE": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}

    def run(factor):
        (tmp_path / "rule.py").write_text(RULE.format(factor=factor))
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(2), run(2), run(3)] == [["-2.0", "0"], ["-2.0", "1"], ["-3.0", "0"]]
    for entry in (tmp_path / "cache").rglob("*.nb?"):
        entry.write_bytes(entry.read_bytes()[:50])
    assert [run(2), run(2)] == [["-2.0", "0"], ["-2.0", "1"]]


def test_a_rule_sees_a_changed_global():
    factor = 2
    scaled = rule(alpha=1)(lambda g, alpha: -factor * alpha * g)
    ends = []
    for factor in (2, 3):  # noqa: B007
        ends.append(
            optaudit.simulate(scaled, "x", rounds=1, parameters=[{"alpha": 1}])[0].iterate[0]
        )
    assert ends == [-2, -3]


def test_a_cache_that_cannot_be_written_is_no_obstacle(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("OPTAUDIT_CACHE", str(tmp_path / "file" / "cache"))
    odd = rule(alpha=1)(lambda g, alpha: -0.125 * alpha * g)
    assert optaudit.simulate(odd, "x", rounds=1, parameters=[{"alpha": 1}])[0].iterate == [-0.125]


@rule(alpha=0.25, beta=0.9 - 1 / (t + 2))
def rational(g, x, state, t, alpha, beta):
    """Only Python's own operators, so that the function takes fractions too."""
    state.m, state.before = beta * state.m + (1 - beta) * g, state.m
    state.size = (state.size + abs(g - state.before)) / 2
    state.turns = state.turns + (state.m * g < 0) + t % 2
    return -alpha * (state.m - x // 3) / (1 + state.size**2) * (1 + state.turns) ** -1


def test_a_traced_rule_is_its_function_on_fractions():
    graph, rng = rational.graph({}), random.Random(0)
    state, x = SimpleNamespace(**dict.fromkeys(dict(graph.assigned), Fraction(0))), Fraction(0)
    for now in map(Fraction, range(1, 9)):
        g, alpha, beta = (Fraction(rng.randint(-9, 9), 7) for _ in range(3))
        known = {op.GRADIENT: [g], op.ITERATE: [x], op.ROUND: now}
        known |= {op.PARAMETER.named("alpha"): alpha, op.PARAMETER.named("beta"): beta}
        for entry in graph.remembered:
            known[entry] = [vars(state)[entry.label]] if entry.shape else vars(state)[entry.label]
        step = rational.function(g, x, state, now, alpha, beta)
        assert exact_value(graph.step, known, [0]) == [step]
        traced = {name: exact_value(new, known, [0])[0] for name, new in graph.assigned}
        assert traced == vars(state)
        x += step


def test_a_rule_and_a_bound_are_handed_to_sympy():
    alpha, beta, g, old_m, G, D, T = sympy.symbols("alpha beta g old_m G D T", real=True)
    new = beta * old_m + (1 - beta) * g
    assert RULES["sgdm"].to_sympy() == {"s": g, "m": new, "step": -alpha * new}
    claim = optaudit.Claim(
        id="c", method="ogd", definitions={"A": "0.1*G*D"}, bound="A*sqrt(T) + sum(norm(g))"
    )
    total, norm = (sympy.Function(name, real=True) for name in ("sum", "norm"))
    assert claim.to_sympy() == G * D * sympy.sqrt(T) / 10 + total(norm(g))
