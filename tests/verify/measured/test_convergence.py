"""Rates, floors, and the checks of claims about the expected gap."""

import itertools
from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optaudit
from theory.ledger import LEDGER
from verify.measured.rates import describe

FLOOR = "bsug/noise-floor"


@pytest.mark.parametrize(
    ("n", "batch", "step", "floor"),
    [
        (400, 400, 0.1, 0.04884915),
        (400, 400, 0.01, 0.005237196),
        (400, 200, 0.001, 0.0003803740),
        (100, 100, 0.1, 0.04543137),
    ],
)
def test_bsug_stalls_at_the_reference_floor(n, batch, step, floor):
    result = optaudit.converge(
        "bsug", "mean", size=n, rounds=150, parameters={"batch": batch, "step": step}
    )
    assert result.findings[FLOOR].floor == pytest.approx(floor, rel=1e-6)
    assert result.findings[FLOOR].verdict == "supported"
    assert result.behaviour == "plateau"
    assert result.floor.value == pytest.approx(floor, rel=0.05)
    assert result.findings["bsug/linear-rate"].verdict == "contradicted"


def test_the_floor_formula_by_enumeration():
    b = np.array([-1.0, 0.5, 2, 4, 4])
    ends = [
        naive.bsug_round(lambda i, w: w - b[i], 0.0, order, 3, 0.3)
        for order in itertools.permutations(range(5), 4)
    ]
    settings = {"batch": 4, "inner": 3, "step": 0.3}
    result = optaudit.converge(
        "bsug", data=(np.ones((5, 1)), b), loss="squared", rounds=1, parameters=settings
    )
    assert result.bounds[FLOOR] == pytest.approx(
        np.mean((np.array(ends) - b.mean()) ** 2) / 2, rel=1e-12
    )


@pytest.mark.parametrize(
    ("divisor", "snapshot", "expected"),
    [
        ("remaining", "last", 0.04543137),
        ("remaining", "random", 0.006469621),
        ("remaining", "random-before", 0.006010719),
        ("batch", "last", 0.0002552133),
        ("batch", "random", 0.0006386347),
        ("batch", "random-before", 0.0006360568),
    ],
)
def test_bsug_leaves_the_optimum_under_every_reading(divisor, snapshot, expected):
    settings = {"step": 0.1, "divisor": divisor, "snapshot": snapshot}
    result = optaudit.converge("bsug", "mean", start=0, rounds=30, runs=2000, parameters=settings)
    first = result.descents.gaps[:, 1]
    assert abs(first.mean() - expected) < 4 * first.std() / np.sqrt(2000)
    assert result.findings["bsug/linear-rate"].verdict == "contradicted"


def test_sgd_stalls_at_its_known_floor():
    result = optaudit.converge("sgd", "mean", rounds=40, parameters={"step": 0.1})
    assert result.floor.value == pytest.approx(0.1 / (2 * 1.9), rel=0.03)


@pytest.mark.parametrize("name", ["ridge", "logistic", "mean"])
def test_bsug_converges_linearly_under_interpolation(name):
    result = optaudit.converge("bsug", f"{name}-interpolating", rounds=700)
    assert (result.constants["sigma"], result.behaviour) == (0, "linear")
    assert result.findings["bsug/linear-rate"].verdict == "supported"
    assert result.findings["bsug/interpolation"].verdict == "supported"


@pytest.mark.parametrize("rounds", [150, 3000])
@pytest.mark.parametrize("name", ["gd", "svrg", "scsg", "saga", "b-nice-saga"])
def test_rounding_near_the_optimum_is_not_a_plateau(name, rounds):
    features, labels = naive.random_rows("squared", n=60, d=3)
    result = optaudit.converge(
        name, data=(features, labels + 1e4), loss="squared", rounds=rounds, runs=3
    )
    assert (result.behaviour, result.floor) == ("linear", None)


def test_the_rate_of_gradient_descent():
    result = optaudit.converge("gd", "mean", rounds=50, parameters={"step": 0.1})
    assert (result.rate.low, result.rate.high) == pytest.approx((0.81, 0.81))


def test_a_falling_step_is_sublinear():
    result = optaudit.converge("sgd", "mean", parameters={"step": "1/t"})
    assert (result.behaviour, result.rate, result.floor) == ("sublinear", None, None)


@pytest.mark.parametrize("step", [1e-4, 1e-9, 1e-20])
def test_a_tiny_step_contradicts_nothing(step):
    result = optaudit.converge("bsug", "ridge-interpolating", rounds=40, parameters={"step": step})
    assert "contradicted" not in {finding.verdict for finding in result.findings.values()}


def test_divergence_with_and_without_overflow():
    slow = optaudit.converge("gd", "mean", parameters={"step": 2.1})
    assert (slow.behaviour, slow.diverged_at, slow.rate.value) == (
        "diverged",
        None,
        pytest.approx(1.21),
    )
    fast = optaudit.converge("svrg", "ridge", parameters={"step": 50})
    assert (fast.behaviour, fast.gap, fast.bounds) == ("diverged", None, {})
    assert (
        fast.findings["svrg/linear-rate"].reason == f"the run diverged at round {fast.diverged_at}"
    )
    assert optaudit.converge("gd", "mean", parameters={"step": 1e40}).diverged_at == 2


@pytest.mark.parametrize("runs", [1, 10])
def test_intervals_cover_the_truth(runs):
    rng, rounds, covered = np.random.default_rng(0), np.arange(81.0), []
    for _ in range(200):
        level = describe(rounds, rng.chisquare(20, (runs, 81)) / 20, 1e-30)
        walk = np.cumsum(rng.normal(np.log(0.7) - 0.005, 0.1, (runs, 81)), axis=1)
        falling = describe(rounds, np.exp(walk), 1e-30)
        assert falling.behaviour == "linear"
        floor = level.floor and level.floor.low <= 1 <= level.floor.high
        covered.append([bool(floor), falling.rate.low <= 0.7 <= falling.rate.high])
    # Ten skewed runs leave the jackknife somewhat short of its nominal 95%.
    assert (np.mean(covered, axis=0) > 0.85).all()


@given(
    st.sampled_from(["bsug", "bsug-anchored", "svrg"]),
    st.sampled_from(["squared", "logistic"]),
    st.integers(4, 40),
    st.integers(1, 4),
    st.sampled_from([0.1, 1, 10]),
    st.sampled_from([1, 2, 5, 30]),
    st.integers(0, 1000),
)
def test_true_bounds_hold_on_generated_problems(method, loss, n, d, l2, runs, seed):
    features, labels = naive.random_rows(loss, n, d, seed)
    result = optaudit.converge(
        method, data=(features, labels), loss=loss, l2=l2, start=1, rounds=300, runs=runs, seed=seed
    )
    assert result.bounds
    assert not result.breaks_a_theorem


@pytest.mark.parametrize(
    ("name", "problem", "small"),
    [
        (FLOOR, "mean", "0.6*({})"),
        ("bsug/neighbourhood", "mean", "{} - 0.98*floor"),
        ("bsug/interpolation", "ridge-interpolating", "({})*(1 - h*mu)**(2*s)"),
        ("bsug-anchored/linear-rate", "ridge", "({})*(1 - h*mu)**(2*s)"),
        ("svrg/linear-rate", "ridge", "({})*0.001**s"),
    ],
)
def test_each_check_fails_on_a_bound_made_too_small(name, problem, small):
    claim = LEDGER[name]
    wrong = replace(claim, id="small", bound=small.format(claim.bound))
    result = optaudit.converge(
        claim.method, problem, rounds=60, runs=600 if problem == "mean" else 60, claims=[wrong]
    )
    assert (result.findings[name].verdict, result.findings["small"].verdict) == (
        "supported",
        "contradicted",
    )
    assert result.breaks_a_theorem


def test_an_equality_is_not_supported_by_a_larger_value_or_by_few_runs():
    large = replace(LEDGER[FLOOR], id="large", bound=f"2*({LEDGER[FLOOR].bound})")
    result = optaudit.converge("bsug", "mean", rounds=30, claims=[large])
    assert "below the prediction" in result.findings["large"].reason
    assert optaudit.converge("bsug", "mean", runs=10).findings[FLOOR].verdict == "inconclusive"


@pytest.mark.parametrize(
    ("method", "settings", "name", "words"),
    [
        ("bsug", {"step": 0.01}, "bsug/neighbourhood", "q ≤ 1/4"),
        ("bsug", {"batch": 4, "step": 0.08}, "bsug/neighbourhood", "12κνq ≤ 1"),
        ("bsug", {}, "bsug/interpolation", "minimises every loss"),
        ("bsug", {"step": "0.1/t"}, "bsug/linear-rate", "the step is constant"),
        ("bsug", {"divisor": "batch"}, FLOOR, "divisor=remaining"),
        ("svrg", {"inner": 5}, "svrg/linear-rate", "ρ < 1"),
    ],
)
def test_an_unmet_assumption_gives_no_verdict(method, settings, name, words):
    finding = optaudit.converge(method, "mean", runs=5, parameters=settings).findings[name]
    assert (finding.verdict, finding.bound) == ("inconclusive", None)
    assert words in finding.reason


@pytest.mark.parametrize(
    ("bound", "verdict"),
    [
        ("gap_0*0.81**s", "supported"),
        ("gap_0*0.809**s", "contradicted"),
        ("2*gap_0", "inconclusive"),
    ],
)
def test_a_quick_bound(bound, verdict):
    result = optaudit.converge("gd", "mean", rounds=500, parameters={"step": 0.1}, bound=bound)
    assert result.findings["bound"].verdict == verdict


@pytest.mark.parametrize(
    "options",
    [
        {"size": 2, "rounds": 200},
        {"size": 10, "rounds": 2000, "runs": 20, "parameters": {"inner": 1, "step": 0.05}},
        *({"runs": 5, "seed": seed, "parameters": {"batch": 2, "step": 1}} for seed in range(5)),
    ],
)
def test_a_floor_of_zero_or_runs_that_tie_break_no_theorem(options):
    result = optaudit.converge("bsug", "mean", **options)
    assert result.bounds[FLOOR] >= 0
    assert not result.breaks_a_theorem


@pytest.mark.parametrize("runs", [1, 10])
def test_a_false_bound_is_seldom_supported_by_luck(runs):
    """The expected gap is 0.0263."""
    shared = {"rounds": 2, "runs": runs, "parameters": {"step": 0.1}, "bound": 0.022}
    found = [optaudit.converge("sgd", "mean", seed=seed, **shared) for seed in range(40)]
    assert sum(result.findings["bound"].verdict == "supported" for result in found) <= 2


@pytest.mark.parametrize(("method", "scale"), [("sgd", 1e-2), ("saga", 1e-3)])
def test_a_slow_fall_along_a_flat_direction_is_no_plateau(method, scale):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((40, 3))
    data = features * [1, 1, scale], features @ rng.standard_normal(3)
    result = optaudit.converge(method, data=data, loss="squared", rounds=20)
    assert (result.behaviour, result.floor) == ("undecided", None)


def test_a_step_that_dies_away_leaves_a_real_gap():
    settings = {"step": "0.9**t"}
    result = optaudit.converge("gd", "mean", rounds=400, parameters=settings, bound="gap_0*0.9**s")
    assert (result.behaviour, result.findings["bound"].verdict) == ("plateau", "contradicted")


def test_a_badly_scaled_column_does_not_pass_for_rounding():
    features = np.column_stack([1e6 * (-1.0) ** np.arange(100), np.ones(100)])
    result = optaudit.converge(
        "gd",
        data=(features, features @ [1, 1]),
        loss="squared",
        l2=0.01,
        parameters={"step": "0.5/L"},
        bound="gap_0*0.5**s",
    )
    assert result.constants["mu"] == pytest.approx(1.01)
    assert result.behaviour != "linear"
    assert result.findings["bound"].verdict == "contradicted"


def test_the_textbook_bound_of_gradient_descent_when_it_is_zero():
    result = optaudit.converge("gd", "mean", bound="gap_0*(1 - mu/L)**s")
    assert result.findings["bound"].verdict != "contradicted"
    assert result.constants["mu"] <= result.constants["L"]


def test_landing_on_the_optimum_by_chance_is_not_convergence():
    """Each round ends on the optimum or 1 away from it, at random."""
    shared = {"runs": 1, "parameters": {"batch": 2, "step": 1}}
    results = [optaudit.converge("bsug", "mean", seed=seed, **shared) for seed in range(10)]
    assert any(result.gap < 1e-30 for result in results)
    assert "linear" not in {result.behaviour for result in results}


def test_a_schedule_is_checked_past_the_expected_length_of_a_random_round():
    shared = {"rounds": 1, "runs": 50, "parameters": {"step": "where(t > 100, -1, 0.1)"}}
    with pytest.raises(optaudit.InputError, match="step is -1 at t = 101"):
        optaudit.converge("scsg", "mean", **shared)


def gap_claim(name="own", **fields):
    return optaudit.Claim(id=name, method="gd", quantity="gap", **fields)


def test_rounds_outside_the_assumptions_are_not_said_to_be_within_the_bound():
    late = gap_claim(bound="gap_0/100", assumptions={"it is late": "s > 25"})
    result = optaudit.converge("gd", "mean", rounds=30, parameters={"step": 0.1}, claims=[late])
    assert result.gaps[1] > result.gaps[0] / 100
    assert result.findings["own"].reason.startswith("within the bound at 5 checkpoints")


def test_a_users_claim_with_an_id_of_the_ledger_is_held_against_every_round():
    spike = gap_claim("svrg/linear-rate", bound="where(s == 334, gap_0/1e6, gap_0)")
    result = optaudit.converge("gd", "mean", rounds=1000, parameters={"step": 1e-3}, claims=[spike])
    assert result.findings[spike.id].reason.startswith("broken from round 334")
