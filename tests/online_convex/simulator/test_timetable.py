"""Schedules worked out a window at a time, against the same worked out for all rounds at once."""

import numpy as np
import pytest

import optaudit
from optaudit import Claim, rule

ROUNDS = 70_000
"""Two whole windows and a part of a third."""
T = np.arange(1.0, ROUNDS + 1)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sum(alpha)", np.cumsum(0.1 / np.sqrt(T))),
        ("sum(beta)", 0.9 * T),
        ("peak(t*sin(t))", np.maximum.accumulate(T * np.sin(T))),
        ("least(t*sin(t))", np.minimum.accumulate(T * np.sin(T))),
    ],
)
def test_a_statistic_of_the_schedules_is_right_at_every_horizon(formula, expected):
    options = {"rounds": ROUNDS, "horizons": [2**15, 2**15 + 1, 2**16 - 1]}
    claim = Claim(id="own", method="sgdm", bound=f"{formula} + 10**9")
    step = {"alpha": "0.1/sqrt(t)"}
    result = optaudit.regret("sgdm", "three-cycle", parameters=step, claims=[claim], **options)
    (found,) = (f for f in result.runs[0].findings if f.claim.id == "own")
    np.testing.assert_allclose(found.bound - 10**9, expected[result.horizons - 1], atol=1e-6)


def test_teams_share_a_table_only_if_their_schedules_agree():
    grid = [
        {"alpha": f"{k / 100}/t**{power}", "beta": beta}
        for power in (0.5, 0.7)
        for beta in (0.9, "0.9/t")
        for k in range(1, 9)
    ]
    shared = {"losses": "three-cycle", "rounds": ROUNDS}
    together = optaudit.simulate("sgdm", parameters=grid, **shared)
    alone = [optaudit.simulate("sgdm", parameters=[settings], **shared)[0] for settings in grid]
    losses = [[run.learner_loss for run in runs] for runs in (together, alone)]
    np.testing.assert_allclose(*losses, rtol=1e-9)


@pytest.mark.parametrize("runs", [1, 8])
def test_a_requirement_on_t_is_checked_in_every_round(runs):
    @rule(alpha=0.1, requires=["t != 40001"])
    def wary(g, alpha):
        return -alpha * g

    grid = [{"alpha": f"{k + 1}/sqrt(t)"} for k in range(runs)]
    with pytest.raises(optaudit.InputError, match="t = 40001"):
        optaudit.simulate(wary, "three-cycle", rounds=ROUNDS, parameters=grid)


@pytest.mark.parametrize("late", ["-1", "10**300", "sqrt(-t)"])
def test_a_bad_step_in_one_late_round_is_refused(late):
    grid = [{"alpha": f"{10**k}*where(t == 40001, {late}, 10**-12)"} for k in range(3, 11)]
    with pytest.raises(optaudit.InputError, match="t = 40001"):
        optaudit.simulate("ogd", "three-cycle", rounds=ROUNDS, parameters=grid)


def test_a_rule_without_parameters_keeps_to_its_requirement():
    @rule(requires=["t < 40000"])
    def bare(g, t):
        return -g / t

    with pytest.raises(optaudit.InputError, match="needs t < 40000"):
        optaudit.simulate(bare, "three-cycle", rounds=ROUNDS)


@pytest.mark.parametrize("step", ["1e305*t/(1e305*t**2)", "1e-200*(1e-200/t)*1e300"])
def test_a_step_is_checked_as_it_is_written(step):
    with pytest.raises(optaudit.InputError, match="bad parameter: alpha"):
        optaudit.simulate("ogd", "three-cycle", rounds=5000, parameters=[{"alpha": step}])


def test_of_equal_breaches_the_scan_names_the_first():
    bound = "where(32000 < t and t < 33000, 0, 1e9)"
    result = optaudit.regret("ogd", "three-cycle", rounds=40_000, bound=bound)
    assert "from the horizon 32,001" in result.runs[0].findings[-1].reason
