"""Worst cases on smooth functions, against PEPit's examples, closed forms and replays."""

import json

import numpy as np
import pytest
from commands import run
from PEPit.examples.composite_convex_minimization import wc_accelerated_proximal_gradient

import optaudit
from benchmarks.smooth_worst_case import EXAMPLES, proximal_descent
from optaudit import InputError, prox, rule, sqrt, where
from verify.kernel import recheck, recheck_content


def assert_brackets(found, value, width=2e-5):
    assert found.lower <= value * (1 + 1e-12)
    assert value <= found.upper <= found.lower * (1 + width)


@pytest.mark.parametrize("name", EXAMPLES)
def test_it_agrees_with_pepit(name):
    method, options, example = EXAMPLES[name]
    found, (value, theory) = optaudit.worst_case(method, 4, **options), example(4, verbose=-1)
    assert found.upper == pytest.approx(value, rel=1e-3)
    assert_brackets(found, theory)
    assert_brackets(optaudit.worst_case(method, 1, **options), example(1, verbose=-1)[1])


@rule(alpha="1/L")
def original_fista(x, f, state, t, alpha):
    before, theta = where(t == 1, 1, state.before), where(t == 1, 1, state.theta)
    y = x + (before - 1) / theta * (x - where(t == 1, x, state.previous))
    state.previous, state.before, state.theta = x, theta, (1 + sqrt(1 + 4 * theta**2)) / 2
    return prox(y - alpha * f.grad(y), alpha) - x


def test_it_agrees_with_pepit_where_no_closed_form_is_tight():
    value, _ = wc_accelerated_proximal_gradient(0, 1, 5, solver="CLARABEL", verbose=-1)
    found = optaudit.worst_case(original_fista, 5, on="convex")
    assert [found.lower, found.upper] == pytest.approx([value, value], rel=1e-5)


@pytest.mark.parametrize(
    ("method", "steps", "options", "value"),
    [
        ("gd", 30, {"on": "convex", "L": 3}, 3 / 122),
        ("gd", 15, {"on": "convex", "parameters": {"step": "2.5/L"}}, 1.5**30 / 2),
        ("gd", 15, {"on": "nonconvex", "L": 2}, 8 / 47),
        ("gd", 9, {"on": "convex", "quantity": "least_squared_gradient"}, 1 / 100),
        ("gd", 30, {"on": "strongly-convex", "mu": 0.9, "quantity": "squared_distance"}, 1e-60),
        ("nesterov", 20, {"on": "convex"}, 1 / 253),
        (proximal_descent, 12, {"on": "convex"}, 1 / 48),
    ],
)
def test_it_brackets_closed_forms(method, steps, options, value):
    assert_brackets(optaudit.worst_case(method, steps, **options), value)


def test_the_worst_function_gives_the_lower_end_to_any_implementation():
    found = optaudit.worst_case("fista", 4, on="strongly-convex", L=2, mu=0.1)
    f = found.function
    x = previous = f.start
    for t in range(1, 5):
        y = x + (t - 2) / (t + 1) * (x - previous)
        previous, x = x, f.prox(y - f.gradient(y) / 2, 1 / 2)
    gap = f.value(x) + f.penalty(x) - f.value(f.optimum) - f.penalty(f.optimum)
    assert np.linalg.norm(f.start - f.optimum) == pytest.approx(1)
    assert gap == pytest.approx(found.lower, rel=1e-3)


@pytest.mark.parametrize(
    ("method", "on"), [("heavy-ball", "nonconvex"), (original_fista, "convex"), ("gd", "convex")]
)
def test_a_certificate_proves_its_bound_and_no_other(method, on, tmp_path):
    found = optaudit.worst_case(method, 3, on=on)
    found.write_certificate(file := tmp_path / "upper.json")
    assert recheck(file).verdict == "proved"
    content = json.loads(file.read_text("utf-8"))

    def holds(**changes):
        return recheck_content(content | {"statement": content["statement"] | changes}).holds

    assumed = content["statement"]["assumptions"]
    assert not holds(bound=f"{found.lower * 0.9999}*{found.size}")
    assert not holds(bound=f"1e9*{found.size} - 1")
    assert not holds(bound=f"1e9*{found.size}*sigma")
    assert not holds(equality=True)
    assert not holds(assumptions={"L is 1": "L == 1"})
    assert not holds(assumptions=assumed | {"it takes 3 steps": "T == 2"})
    assert not holds(assumptions=assumed | {"L is 1": "L == 2"})
    assert not holds(assumptions=assumed | {"L is 1": "L >= 1"})
    content["function"][0][2] = "-1e-30"
    assert not holds()


@rule(alpha="1/L")
def decaying(g, x, alpha):
    return -alpha * g - x / 100


@rule(alpha="1/L")
def mismatched(g, x, alpha):
    return prox(x - alpha * g, alpha / 2) - x


@rule(alpha="1/L")
def normalised(g, alpha):
    return -alpha * g / optaudit.norm(g)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (decaying, {}, "may leave an optimum"),
        (mismatched, {}, "may leave an optimum"),
        (normalised, {}, "not linear"),
        ("adam", {}, "not linear, in"),
        ("svrg", {}, "only on a finite sum"),
        ("gd", {"parameters": {"step": "R/L"}}, "not linear"),
        ("gd", {"parameters": {"step": "1/(t - 2)**2"}}, "no value"),
        ("gd", {"mu": 0.1}, "mu applies only"),
        ("gd", {"diameter": 2}, "only online"),
        ("fista", {"quantity": "least_squared_gradient"}, "quantity"),
        ("fista", {"on": "nonconvex"}, "needs a convex setting"),
        ("ogd", {"on": "online", "L": 1}, "need a smooth setting"),
        ("gd", {"on": "finite-sum"}, "setting"),
    ],
)
def test_what_has_no_worst_case_is_refused(method, options, message):
    with pytest.raises(InputError, match=message):
        optaudit.worst_case(method, 3, **{"on": "convex"} | options)


def test_the_command(tmp_path):
    line = "worst-case gd --rounds 2 --on strongly-convex --L 2 --mu 1 --quantity squared_distance"
    status, out, _ = run(f"{line} --json --plot {tmp_path / 'worst.png'}")
    found = json.loads(out)
    assert (status, found["L"], found["mu"], found["parameters"]) == (0, 2, 1, {"step": "0.5"})
    assert found["lower"] <= 1 / 16 <= found["upper"]
    assert (tmp_path / "worst.png").exists()
    assert "proved by exact multipliers" in run(line)[1]
