"""Linear rates from above: published values, noise, given bounds, and random rules."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import optaudit
from optaudit import Claim, clip, minimum, norm, prox, rule, where
from theory.catalogue import find_method
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.settings import resolve, smooth
from verify.analysis import rates, strongly_convex
from verify.analysis.answers import Question
from verify.analysis.rates.search import RateSearch
from verify.kernel import recheck_content
from verify.prover import check_proof

ON = "strongly-convex"
_RHO = "(1 - 1/sqrt(kappa))"
POLYAK = {"alpha": "4/(sqrt(L) + sqrt(mu))**2", "beta": "((sqrt(kappa) - 1)/(sqrt(kappa) + 1))**2"}
NESTEROV = {"beta": "(sqrt(kappa) - 1)/(sqrt(kappa) + 1)"}
TRIPLE = {
    "alpha": f"(1 + {_RHO})/L",
    "beta": f"{_RHO}**2/(2 - {_RHO})",
    "lead": f"{_RHO}**2/(2 - {_RHO})/(1 + {_RHO})",
}


@rule(alpha="1/L", beta=0.5, lead=0.5)
def momentum(f, x, t, state, alpha, beta, lead):
    change = x - where(t == 1, x, state.last)
    state.last = x
    return beta * change - alpha * f.grad(x + lead * change)


@rule(alpha="1/L")
def proximal(g, x, alpha):
    return prox(x - alpha * g, alpha) - x


def answer(method, parameters=(), kappa=10, sigma=None):
    constants = Fraction(kappa), Fraction(1)
    question = Question(find_method(method), dict(parameters), *constants, sigma=sigma)
    return strongly_convex.answer(question)


def bound_after(theorem, rounds, smoothness=1, sigma=0, **more):
    stated = resolve(theorem, find_method(theorem.method), theorem.readings)
    values = {op.HORIZON: rounds, smooth.RADIUS: 1, smooth.L: smoothness, smooth.SIGMA: sigma}
    return Evaluator(values | more)(stated.bound)


@pytest.mark.parametrize(
    ("method", "parameters", "kappa", "published"),
    [
        *(("gd", {"step": "2/(L + mu)"}, k, (k - 1) / (k + 1)) for k in (10, 100, 10_000)),
        ("nesterov", NESTEROV, 10, 0.751822),
        ("nesterov", NESTEROV, 100, 0.927934),
        ("nesterov", NESTEROV, 10_000, 0.993198),
        (momentum, TRIPLE, 10, 0.683773),
        (momentum, TRIPLE, 100, 0.9),
        (momentum, TRIPLE, 10_000, 0.99),
        ("heavy-ball", POLYAK, 10, 0.860221),
        (proximal, {}, 10, 0.9),
    ],
)
def test_known_rates(method, parameters, kappa, published):
    found = answer(method, parameters, kappa)
    assert found.verdict == "proved"
    assert found.figures["upper"] == pytest.approx(published, abs=1e-5)
    assert published - 0.02 < found.figures["lower"] <= found.figures["upper"]
    assert recheck_content(found.files[""]).verdict == "proved"


def test_an_attained_fraction_is_proved_as_it_is():
    found = answer("gd", {"step": "2/(L + mu)"})
    assert found.figures == {"upper": 9 / 11, "lower": 9 / 11}
    assert (found.theorem.bound, *found.theorem.assumptions) == (
        "(9/11)**(2*T)*R**2",
        "kappa is 10",
    )


def test_a_proof_proves_nothing_faster():
    theorem = answer("heavy-ball").theorem
    assert "0.89**" in theorem.bound
    assert not check_proof(replace(theorem, bound=theorem.bound.replace("0.89", "0.88"))).proves


def test_the_floor_of_stochastic_gradient_descent():
    found = answer("gd", {"step": "1/(2*L)"}, sigma=Fraction(3))
    attained = (3 / 20) ** 2 / (1 - 0.95**2)
    assert attained <= found.figures["floor"] <= 1.005 * attained
    assert recheck_content(found.files["floor"]).verdict == "proved"


def test_the_floor_with_momentum_holds_on_quadratics():
    found = answer("heavy-ball", sigma=Fraction(1))
    for curvature in (1, 3, 10):
        push = np.array([-0.05, -0.05])
        step = np.array([[1, 0.5], [0, 0.5]]) + np.outer(push, [curvature, 0])
        moments = np.diag([1.0, 0])
        for rounds in range(1, 200):
            moments = step @ moments @ step.T + np.outer(push, push)
            assert moments[0, 0] <= bound_after(found.theorem, rounds, 10, 1)
        assert moments[0, 0] <= found.figures["floor"] < 0.2


def test_a_bounded_gain_is_enclosed():
    @rule(alpha="1/L")
    def wavering(g, alpha):
        return -alpha * clip(norm(g), 0.5, 1.5) * g

    # The gain may stay at 0.5, where the curvature is μ.
    assert answer(wavering).figures["upper"] == pytest.approx(0.95, abs=1e-5)
    assert answer("sgdmnorm-capped", {"alpha": "0.01/L"}).figures["upper"] < 0.999


def test_a_gain_without_a_bound_is_named_by_its_line():
    found = answer("sgdmnorm")
    assert found.verdict == "inconclusive"
    assert "sgdmnorm.py, line" in found.reason


def test_a_start_that_depends_on_the_origin_enters_the_bound():
    @rule(alpha="1/L")
    def from_zero(g, x, state, alpha):
        change = x - state.last
        state.last = x
        return change / 2 - alpha * g

    assert "norm(u)**2" in answer(from_zero).theorem.bound


def test_a_method_without_a_linear_rate_gets_the_convex_theorem():
    found = optaudit.analyze("gd", ON, parameters={"step": "1/(L*sqrt(t))"}).settings[ON]
    assert (found.verdict, found.figures.get("upper")) == ("proved", None)


@pytest.mark.parametrize(
    ("method", "parameters", "quantity", "bound", "holds"),
    [
        ("gd", {"step": "2/(L + mu)"}, "norm(output - u)", "((kappa - 1)/(kappa + 1))**t*R", True),
        ("gd", {"step": "1/L"}, "gap", "(1 - mu/L)**t*gap_0", True),
        ("gd", {"step": "1/L"}, "squared_distance", "0.9**t*R**2 + sigma**2/(mu*L)", True),
        ("nesterov", NESTEROV, "gap", "(1 - 1/sqrt(kappa))**t*(gap_0 + mu/2*R**2)", True),
        ("heavy-ball", {}, "squared_distance", "10*0.9**(2*t - 2)*R**2", True),
        (proximal, {}, "squared_distance", "0.81**t*R**2", True),
        ("gd", {"step": "1/L"}, "squared_distance", "100*0.8**t*R**2", False),
        ("gd", {"step": "1/L"}, "squared_distance", "0.99*0.81**t*R**2", False),
        ("gd", {"step": "1/L"}, "squared_distance", "0.9**t*R**2 + 5*sigma**2/L**2", False),
        ("gd", {"step": "1/L"}, "gap", "0.9**t*R**3", False),
    ],
)
def test_a_given_bound(method, parameters, quantity, bound, holds):
    given = {"quantity": quantity, "bound": bound, "assumptions": {"κ is 10": "kappa == 10"}}
    claim = Claim(id="c", method=method, on=ON, parameters=parameters, **given)
    found = rates.seek_proof(resolve(claim, find_method(method), {}))
    assert bool(found and check_proof(found).file) == holds


def random_rule(random):
    """Two vectors of state, one a direction and one a point, and a gradient somewhere near x."""
    alpha, beta, lead, mix, pull, extra = (
        Fraction(round(100 * random.uniform(*ends)), 100)
        for ends in ((0.1, 2.6), (0, 0.9), (-0.2, 0.6), (0.2, 1), (-0.2, 0.3), (-0.3, 0.3))
    )

    @rule()
    def drawn(f, x, t, state):
        mean = where(t == 1, x, state.mean)
        g = f.grad(x + lead * state.v)
        state.v = beta * state.v - alpha * g
        state.mean = mean + mix * (x - mean)
        return state.v + pull * (mean - x) + extra * alpha * g

    def distances(gradient, x, rounds):
        a, b, c, d, e, h = map(float, (alpha, beta, lead, mix, pull, extra))
        v, mean = 0 * x, x
        for _ in range(rounds):
            g = gradient(x + c * v)
            v = b * v - a * g
            x, mean = x + v + e * (mean - x) + h * a * g, mean + d * (x - mean)
            yield x @ x

    return drawn, distances


def kinked(random, least):
    """The gradient of a function that is least at 0, and whose curvature jumps between μ and 1."""
    knots, turn = np.sort(random.exponential(0.3, 5)), np.linalg.qr(random.normal(size=(2, 2)))[0]
    slopes = random.choice([least, 1.0], 6)
    ends = np.concatenate([[0], knots, [1e9]])
    values = np.concatenate([[0], np.cumsum(slopes * np.diff(ends))])
    return lambda x: turn @ (np.sign(x @ turn) * np.interp(np.abs(x @ turn), ends, values))


def test_random_rules():
    random, verdicts = np.random.default_rng(0), []
    for _ in range(14):
        (method, distances), kappa = random_rule(random), int(random.choice([3, 10, 40]))
        question = Question(method, {}, Fraction(1), Fraction(1, kappa))
        found = strongly_convex.answer(question)
        verdicts.append(found.verdict)
        if found.verdict == "refuted":
            assert rates.least_rate(question.statement(ON)) is None
            f = optaudit.Analysis(question, {ON: found}).worst_function()
            assert max(list(distances(f.gradient, f.start, 200))[-20:]) > 1e-3
        if found.verdict == "proved":
            assert found.figures["lower"] <= found.figures["upper"]
            bounds = bound_after(found.theorem, np.arange(1.0, 61)) * (1 + 1e-9)
            quadratics = [lambda x, h=h: h * x for h in np.linspace(1 / kappa, 1, 7)]
            for gradient in (*quadratics, *(kinked(random, 1 / kappa) for _ in range(10))):
                start = np.array([math.cos(1), math.sin(1)])
                assert (np.array(list(distances(gradient, start, 60))) <= bounds).all()
            constants = {"on": ON, "mu": 1 / kappa, "quantity": "squared_distance"}
            assert optaudit.worst_case(method, 6, **constants, progress=False).lower <= bounds[5]
    assert min(verdicts.count("proved"), verdicts.count("refuted")) >= 3


@rule(alpha="1/L")
def warmed_up(g, t, alpha):
    return -alpha * minimum(1, t / 40) * g


@rule(alpha="1/(2*L)", beta=0.9)
def debiased(g, t, state, alpha, beta):
    state.m = beta * state.m + (1 - beta) * g
    return -alpha * state.m / (1 - beta**t)


def test_a_function_that_falls_only_from_a_late_round_on():
    found = answer(warmed_up)
    assert found.figures["upper"] == pytest.approx(0.9, abs=1e-5)
    shrinking = np.cumprod(1 - 0.1 * np.minimum(1, np.arange(1, 101) / 40)) ** 2
    assert (shrinking <= bound_after(found.theorem, np.arange(1.0, 101))).all()
    # On quadratics, a momentum of 0.9 allows no factor below its root.
    assert math.sqrt(0.9) < answer(debiased).figures["upper"] < 0.97


def test_a_gain_for_each_tensor():
    assert answer("sgdmnorm-capped", {"alpha": "0.01/L", "norm": "tensor"}).verdict == "proved"


def test_a_step_may_be_tuned_to_the_noise():
    found = answer("gd", {"step": "1/(L + 5*sigma)"}, sigma=Fraction(2))
    assert found.figures["upper"] == 0.95


def test_a_factor_too_near_to_1_for_floats_ends_the_search():
    assert answer("gd", {"step": "0.001/L"}, kappa=10**9).verdict == "inconclusive"


def test_names_that_theorems_use_are_changed():
    @rule(alpha="1/(2*L)", mu=0.9, requires=["0 <= mu < 1"])
    def clashing(g, state, alpha, mu):
        state.d = mu * state.d - alpha * g
        state.g = g
        return state.d

    found = optaudit.analyze(clashing, ON, parameters={"mu": "5*mu/L"})
    assert found.settings[ON].figures == answer("heavy-ball").figures
    assert "d_1[t] = mu_1 d_1[t - 1] - α ∇f(x[t])" in found.to_json()["settings"][0]["theorem"]
    assert recheck_content(found.settings[ON].files[""]).verdict == "proved"
    with pytest.raises(optaudit.InputError, match="needs 0 <= mu < 1"):
        optaudit.analyze(clashing, ON, parameters={"mu": 2})
    axes = {"alpha": [0.5, 3], "mu": [0.8]}
    cells = optaudit.failure_map(clashing, axes, on=ON, progress=False).cells
    assert [cell["verdict"] for cell in cells] == ["proved", "refuted"]


def test_newtons_method_ends_where_plain_halving_does():
    random, compared = np.random.default_rng(1), 0
    for _ in range(8):
        convexity = Fraction(1, int(random.choice([3, 30, 900])))
        question = Question(random_rule(random)[0], {}, Fraction(1), convexity)
        if found := rates.least_rate(question.statement(ON)):
            low, high, search = 0.0, 1.0, RateSearch(found[1].method, 2)
            for _ in range(22):
                middle = (low + high) / 2
                holds = search.contraction.margin(middle)[0] > 0
                low, high = (low, middle) if holds else (middle, high)
            assert found[0] == pytest.approx(high, abs=8e-6)
            compared += 1
    assert compared >= 4
