"""A claim that names no reading speaks of them all, so each search tries them all."""

from dataclasses import replace

import pytest

import optaudit
from optaudit import Claim
from verify.analysis.finite_sums import slow_sums
from verify.decisions import long_games, short_games
from verify.falsifier import small_sums


@optaudit.rule(alpha="D/(G*sqrt(t))", way=("usual", "other"))
def online(g, t, alpha, way):
    return -alpha * g if way == "usual" else -alpha * g / (4 * t**0.25)


@optaudit.rule(step="1/(2*L)", way=("usual", "other"))
def on_rows(x, f, step, way):
    return -(step if way == "usual" else step / 100) * f.grad(x, f.draw())


REGRET = Claim(id="c", method=online, bound="1.5*G*D*sqrt(T)")
RATE = Claim(
    id="c",
    method=on_rows,
    on="finite-sum",
    quantity="squared_distance",
    bound="(1 - mu/(2*L))**t*distance_0**2 + sigma**2/(mu*L)",
)


def usual(claim):
    return replace(claim, readings={"way": "usual"})


@pytest.mark.parametrize(
    ("search", "verdict"),
    [(short_games.worst_cases, "contradicted"), (long_games.far_horizons, "inconclusive")],
)
def test_a_bound_on_regret(search, verdict):
    assert search(REGRET).verdict == verdict
    assert search(usual(REGRET)).verdict is None


@pytest.mark.parametrize("search", [small_sums.seek_counterexample, slow_sums.seek_counterexample])
def test_a_bound_on_finite_sums(search):
    assert search(RATE)
    assert not search(usual(RATE))
