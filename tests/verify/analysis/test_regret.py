"""Regret bounds as the kernel accepts them, against known constants, runs and worst cases."""

import json
import math
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import optaudit
from optaudit import Claim, clip, minimum, norm, rule, sqrt, where
from optaudit.render.answers import figure
from theory.catalogue import find_method
from theory.errors import InputError
from verify.analysis.answers import Question
from verify.decisions.proof_searches import seek_proof
from verify.kernel import recheck_content


@rule(alpha=0.1, a=0.5, b=0, c=0, e=0.5, k=1, w=0, z=0)
def two_averages(g, state, alpha, a, b, c, e, k, w, z):
    state.m, state.r = a * state.m + b * state.r + g, c * state.m + e * state.r + g
    return -alpha * (k * state.m + w * state.r + z * g)


@rule(alpha=0.1, beta=0.5)
def with_last_point(g, x, state, t, alpha, beta):
    last = x - where(t == 1, x, state.before)
    state.before = x
    return beta * last - alpha * g


@rule(alpha=0.1, beta=0.9)
def debiased(g, state, t, alpha, beta):
    state.m = beta * state.m + (1 - beta) * g
    return -alpha * state.m / (1 - beta**t)


@rule(alpha=0.1)
def shortened(g, alpha):
    return -alpha * minimum(1, 1 / norm(g)) * g


@rule(alpha=0.1)
def decayed(g, x, alpha):
    return -alpha * (g + x / 100)


@rule(step="1/sqrt(t)", mu=0.5)
def with_taken_names(g, state, step, mu):
    state.d = mu * state.d + (1 - mu) * g
    return -step * state.d


@rule()
def without_step(g, t):
    return -g / (2 * sqrt(t))


@rule(alpha=0.1)
def boosted(g, t, alpha):
    return -alpha * clip(1 / norm(g), 1, 1 + 2 / sqrt(t)) * g


@rule(alpha=0.1)
def reweighted(g, alpha):
    return -alpha * clip(1 / norm(g), 1, 2) * g


@cache
def answer(method, **parameters):
    return optaudit.analyze(method, "online", parameters=parameters).settings["online"]


@pytest.mark.parametrize(
    ("method", "parameters", "constant"),
    [
        ("ogd", {}, 1.5),
        ("sgdm", {}, 19.5),
        ("sgdm", {"beta": 0.5}, 3.5),
        ("ogd", {"alpha": "0.1/sqrt(t)"}, 5.1),
        ("ogd", {"alpha": "sqrt(4/t)"}, 2.25),
        ("sgdmnorm-capped", {"cap": 0}, 19.5),
        ("clipped", {}, 1.5),
        (shortened, {}, 1.5),
        (without_step, {}, 1.5),
        (with_taken_names, {}, 3.5),
        ("ogd", {"alpha": "D/(G*sqrt(T))"}, 1),
        ("sgdm", {"alpha": "D/(G*sqrt(T))"}, 10),
    ],
)
def test_it_finds_the_constants_of_the_written_proofs(method, parameters, constant):
    found = answer(method, **parameters)
    assert found.figures == {"order": 0.5, "constant": pytest.approx(constant, rel=0.005)}
    assert recheck_content(json.loads(json.dumps(found.files[""]))).verdict == "proved"


def test_the_capped_method_beats_the_ledger_and_pays_for_its_gain():
    found = answer("sgdmnorm-capped")
    assert 19.5 < found.figures["constant"] < 26
    assert list(found.theorem.assumptions) == ["alpha == a/sqrt(t)", "beta == 0.9", "cap == 1"]


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        ("heavy-ball", {}),
        ("rsgdm", {}),
        (debiased, {}),
        ("sgdm", {"beta": "0.9/t", "alpha": "1/sqrt(t + 1)"}),
        ("sgdm", {"alpha": "min(1, t/50)/sqrt(t)"}),
        ("sgdm", {"alpha": "D/(G*sqrt(t + 10))"}),
        ("ogd", {"alpha": "1/(1 + sqrt(t))"}),
        ("heavy-ball", {"alpha": "1/sqrt(3*t + 1)"}),
    ],
)
def test_no_worst_case_passes_the_bound_of_another_rule_or_step(method, parameters):
    constant = answer(method, **parameters).figures["constant"]
    worst = optaudit.worst_case(method, 12, parameters=parameters, progress=False)
    assert worst.lower <= constant * math.sqrt(12) < 25 * worst.lower


@pytest.mark.parametrize(
    ("method", "parameters"), [(with_last_point, {}), ("nesterov", {"beta": 0.5})]
)
def test_a_rule_that_keeps_a_point_stays_within_its_bound_on_a_run(method, parameters):
    theorem = answer(method, **parameters).theorem
    options = {"parameters": parameters, "claims": [theorem], "progress": False}
    run = optaudit.regret(method, "adversary", rounds=10**4, **options)
    assert run.findings[theorem.id].verdict == "supported"


def test_heavy_ball_comes_near_its_constant_for_a_steady_step():
    beta = 0.9
    steady = (1 - beta) / 2 + (1 + beta) / (1 - beta) ** 2
    assert steady < answer("heavy-ball", beta=beta).figures["constant"] < 1.02 * steady


def test_weight_decay_is_not_proved():
    assert "depends on where 0 is" in answer(decayed, alpha="1/sqrt(T)").reason


def test_a_gain_that_fades_is_proved_even_where_its_formula_divides():
    assert 1.5 < answer(boosted).figures["constant"] < 9


def test_clipping_needs_its_bound_on_the_gradients():
    assert "G <= 1" in answer("clipped").theorem.assumptions.values()
    assert "G <= 1" not in answer("ogd").theorem.assumptions.values()


@pytest.mark.parametrize(
    ("method", "parameters"),
    [("sgdmnorm", {}), ("adam", {}), ("clipped", {"threshold": 0.1}), (reweighted, {})],
)
def test_a_refutation_keeps_to_gradients_and_a_diameter_of_at_most_1(method, parameters):
    found = answer(method, **parameters)
    certificate = found.files[""]
    assert found.verdict == recheck_content(certificate).verdict == "refuted"
    assert len(figure(Question(find_method(method)), found).axes[1].lines) > 1
    rows = [[Fraction(g) for g in phase["gradient"]] for phase in certificate["phases"]]
    width = Fraction(certificate["far"]) - Fraction(certificate["best"])
    assert max(sum(g**2 for g in row) for row in rows) <= 1
    assert width**2 * len(rows[0]) <= 1


def test_a_method_out_of_reach_gets_its_line_and_the_ledgers_theorem():
    found = answer("adagrad")
    assert found.verdict == "inconclusive"
    assert "state.v = state.v + g**2" in found.reason
    assert list(found.details) == ["adagrad/regret"]


def test_a_constant_step_is_not_judged_as_one_that_falls():
    found = answer("sgdmnorm", alpha=0.1)
    assert (found.verdict, found.files) == ("inconclusive", {})
    assert "1/√t" in answer("sgdm", alpha=0.1).reason


def test_a_parameter_outside_its_range_is_refused():
    with pytest.raises(InputError, match="beta"):
        answer("sgdm", beta=1.5)


def test_the_theorem_is_written_with_its_assumptions():
    (shown,) = optaudit.analyze("sgdm", "online").to_json()["settings"]
    assert "Assume α[t] = a/√t, β = 0.9 in every round." in shown["theorem"]
    assert "regret ≤ (0.5 D²/a + 19 a G²) √T" in shown["theorem"]


def random_parameters(seed):
    random = np.random.default_rng(seed)
    names, ends = "abcekwz", [(0, 0.9), (-0.4, 0.4), (-0.4, 0.4), (-0.5, 0.8), *[(-0.6, 1)] * 3]
    return {name: round(random.uniform(*own), 1) for name, own in zip(names, ends, strict=True)}


def regret_against_an_adversary(values, rounds, lag):
    """On [-1/2, 1/2], where each gradient has the sign that x had `lag` rounds before."""
    a, b, c, e, k, w, z = values.values()
    points, gradients, m, r = [0.5], [], 0, 0
    for t in range(1, rounds + 1):
        gradients.append(g := math.copysign(1, points[max(t - 1 - lag, 0)]))
        m, r = a * m + b * r + g, c * m + e * r + g
        points.append(min(0.5, max(-0.5, points[-1] - (k * m + w * r + z * g) / math.sqrt(t))))
    return np.cumsum(np.multiply(gradients, points[:-1])) + np.abs(np.cumsum(gradients)) / 2


@pytest.mark.parametrize("seed", range(10))
def test_a_random_linear_rule_is_decided_as_its_answer_to_a_steady_gradient_says(seed):
    values = random_parameters(seed)
    a, b, c, e, k, w, z = values.values()
    matrix = np.array([[a, b], [c, e]])
    assert np.abs(np.linalg.eigvals(matrix)).max() < 1
    speed = [k, w] @ np.linalg.solve(np.eye(2) - matrix, [1, 1]) + z
    found = answer(two_averages, **values)
    assert found.verdict == ("proved" if speed > 0 else "refuted")
    if speed > 0:
        constant, rounds = found.figures["constant"], np.arange(1, 20_001)
        for lag in (0, 1, 5, 50):
            regret = regret_against_an_adversary(values, len(rounds), lag)
            assert (regret <= constant * np.sqrt(rounds)).all()
        worst = optaudit.worst_case(two_averages, 8, parameters=values, progress=False)
        assert worst.lower <= constant * math.sqrt(8)


@pytest.mark.parametrize("losses", ["adversary", "three-cycle"])
def test_runs_agree_with_the_theorem_as_it_is_stated(losses):
    theorem = answer("sgdmnorm-capped").theorem
    run = optaudit.regret("sgdmnorm-capped", losses, rounds=10**5, claims=[theorem], progress=False)
    assert run.findings[theorem.id].verdict == "supported"


def test_the_falsifier_does_not_break_a_rule_that_is_proved():
    values = random_parameters(0)
    assert answer(two_averages, **values).verdict == "proved"
    found = optaudit.falsify(two_averages, parameters=values, budget=2)
    assert found.verdict == "inconclusive"


ROOT_STEP = {"the step is a/√t": "a <= least(alpha*sqrt(t))"}
MOMENTUM = {"β is 0.9": "constant(beta) and beta == 0.9"}
UNIT = {"sizes": "G <= 1 and D <= 1", "step": "peak(abs(alpha - 1/sqrt(t))) == 0"}


@pytest.mark.parametrize(
    ("method", "assumptions", "bound", "holds"),
    [
        ("ogd", ROOT_STEP, "(D**2/(2*a) + a*G**2)*sqrt(T)", True),
        ("ogd", ROOT_STEP, "(D**2/(4*a) + a*G**2/2)*sqrt(T)", False),
        ("ogd", {}, "(D**2/(2*a) + a*G**2)*sqrt(T)", False),
        ("ogd", ROOT_STEP | {"tuned": "a*G == D"}, "1.6*G*D*sqrt(T)", True),
        ("ogd", {"it falls": "peak(alpha - prev(alpha)) <= 0"}, "2*G*D*sqrt(T)", False),
        ("ogd", ROOT_STEP, "(D**2/a + a*G**2)*T", True),
        ("ogd", ROOT_STEP, "-exp(T)*(D**2 + G**2)", False),
        ("ogd", UNIT, "1.5*sqrt(T)", True),
        ("ogd", UNIT, "0.3*sqrt(T)", False),
        ("sgdm", ROOT_STEP | MOMENTUM, "(D**2/a + 20*a*G**2)*sqrt(T) + G*D", True),
        ("sgdm", ROOT_STEP, "(D**2/a + 20*a*G**2)*sqrt(T)", False),
        ("sgdm", UNIT | MOMENTUM, "20*sqrt(T)", True),
        ("clipped", UNIT | {"c": "constant(threshold) and threshold == 2"}, "2*sqrt(T)", True),
    ],
)
def test_a_users_own_bound_is_proved_only_within_its_assumptions(method, assumptions, bound, holds):
    definitions = {"a": "peak(alpha*sqrt(t))"}
    claim = Claim(
        id="mine", method=method, assumptions=assumptions, definitions=definitions, bound=bound
    )
    assert (seek_proof(claim).verdict == "proved") is holds
