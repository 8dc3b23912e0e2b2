"""Wide sparse rows, whose coordinates catch up when they are read, against the dense loop."""

import numpy as np
import pytest
from scipy import sparse

import optaudit
from online_convex.simulator import lazy_rounds
from online_convex.simulator.player import Player
from optaudit import dot, norm, rule, sign, sqrt

DOMAINS = {"space": {}, "ball": {"radius": 0.7}, "l2": {"l2": 0.02}}


def rows(seed, count=300, d=700):
    """Common columns, rare and empty ones, and rows of 0 to about 30 entries."""
    rng = np.random.default_rng(seed)
    chances = rng.choice([0, 0.3, 1, 4], (count, 1)) / (2 + np.arange(d))
    features = rng.standard_normal((count, d)) * (rng.random((count, d)) < chances)
    return sparse.csr_array(features / 2), rng.choice([-1.0, 1.0], count)


@pytest.fixture
def both(monkeypatch):
    """A run with the lazy loop, the same without, and the rounds of the first played densely."""

    def run(work):
        counts, play = [], Player._play

        def counted(player, stretch, first, last):
            counts.append(last - first)
            play(player, stretch, first, last)

        with monkeypatch.context() as patch:
            patch.setattr(Player, "_play", counted)
            lazy = work()
        with monkeypatch.context() as patch:
            patch.setattr(lazy_rounds, "LEAST_WIDTH", np.inf)
            return lazy, work(), sum(counts)

    return run


def simulated(method, parameters, seed=0, loss="logistic", **options):
    options |= {"data": rows(seed), "loss": loss, "parameters": [parameters], "rounds": 1500}
    return lambda: optaudit.simulate(method, **options)[0]


def assert_same(lazy, dense):
    assert lazy.diverged_at == dense.diverged_at
    if not dense.diverged_at:
        assert lazy.learner_loss == pytest.approx(dense.learner_loss, rel=1e-10)
        assert abs(lazy.iterate - dense.iterate).max() <= 1e-10 * abs(dense.iterate).max()


def measured(method, parameters, seed=0, **options):
    """`regret`, which stops at many horizons and keeps the extremes of every coordinate."""
    options |= {"data": rows(seed), "loss": "logistic", "rounds": 1500, "comparator": 0.01}
    return lambda: optaudit.regret(method, parameters=parameters, start=0.02, **options)


def assert_same_measures(lazy, dense):
    np.testing.assert_allclose(lazy.iterate, dense.iterate, atol=1e-11)
    np.testing.assert_allclose(lazy.regrets, dense.regrets, rtol=1e-9, atol=1e-9)
    assert lazy.constants == pytest.approx(dense.constants, rel=1e-10)
    for name, expected in dense.findings.items():
        assert lazy.findings[name].verdict == expected.verdict
        if expected.bound is not None:
            np.testing.assert_allclose(lazy.findings[name].bound, expected.bound, rtol=1e-10)
            np.testing.assert_allclose(lazy.findings[name].measured, expected.measured, 1e-9, 1e-9)


@pytest.mark.parametrize("domain", DOMAINS)
def test_sgdmnorm_and_its_claims_at_any_momentum(both, domain):
    for beta in (0.9, 0, "0.9**t", 0.999):
        parameters = {"alpha": "0.1/sqrt(t)", "beta": beta, "eps": 0.01}
        *runs, densely = both(measured("sgdmnorm", parameters, **DOMAINS[domain]))
        assert_same_measures(*runs)
        assert len(runs[0].findings) > 2
        assert not densely


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("ogd", {}),
        ("ogd", {"domain": "box", "radius": 0.1}),
        ("adagrad-norm", {"radius": 0.7, "l2": 0.02}),
        ("rsgdm", {"radius": 0.7}),
    ],
)
def test_other_rules_and_domains(both, method, options):
    *runs, densely = both(measured(method, {"alpha": 0.2}, **options))
    assert_same_measures(*runs)
    assert not densely


@rule(alpha=0.1, **dict.fromkeys("abcdefhijk", 0.0))
def linear(g, x, state, alpha, a, b, c, d, e, f, h, i, j, k):
    old, scale = state.p, 1 / sqrt(1 + norm(state.q + g) ** 2 + dot(state.p, x) ** 2)
    state.p = a * old + b * state.q + c * x + scale * g
    state.q = d * old + e * state.q + f * g
    return -alpha * (state.p + h * state.q + i * g + j * old) - k * x


REACH = optaudit.Claim(
    id="reach",
    method=linear,
    quantity="norm(peak(x) + 1) + norm(peak(abs(g))) + sum(dot(g, x - u))",
    bound="norm(least(x) - 1) + sum(norm(x)) + 1e4",
)


@pytest.mark.parametrize("options", [{}, {"radius": 0.7, "l2": 0.02}])
def test_random_linear_rules_that_turn_and_overshoot(both, monkeypatch, options):
    monkeypatch.setattr("verify.measured.scanning.MAX_ROUNDS", 1)
    for seed in range(8):
        rng = np.random.default_rng(seed)
        angle, size = rng.uniform(0, np.pi) ** 3 / 10, rng.choice([0.3, 0.9, 0.97])
        cos, sin = size * np.cos(angle), size * np.sin(angle)
        values = [cos, -sin, 1e-3, sin, cos, *rng.uniform(-0.5, 0.5, 4), rng.choice([0, 0.01])]
        parameters = dict(zip("abcdefhijk", map(float, values), strict=True)) | {"alpha": 0.02}
        *runs, densely = both(measured(linear, parameters, seed, claims=REACH, **options))
        assert_same_measures(*runs)
        assert densely < 100


@pytest.mark.parametrize("method", ["nesterov", "schedule-free"])
def test_rules_that_remember_points(both, method):
    *runs, densely = both(simulated(method, {"alpha": 0.01}, radius=0.7, start=0.02))
    assert_same(*runs)
    assert densely < 100


def test_a_norm_that_cancels_is_left_to_the_dense_loop(both):
    @rule(alpha=0.1, lag=0.5)
    def trailing(g, x, state, alpha, lag):
        distance = norm(x - state.mean)
        state.mean = lag * state.mean + (1 - lag) * (x - alpha * g)
        return -alpha * g * (1 + sqrt(sqrt(distance)) / 4)

    *runs, densely = both(simulated(trailing, {"alpha": 1e-6}, start=5.0))
    assert_same(*runs)
    assert densely > 1000
    *runs, densely = both(simulated(trailing, {"lag": 0.99}))
    assert_same(*runs)
    assert densely < 100


@pytest.mark.parametrize("alpha", [30, 1e100])
@pytest.mark.parametrize("l2", [0, 1])
def test_a_run_diverges_in_the_same_round(both, alpha, l2):
    lazy, dense, _ = both(simulated("sgdm", {"alpha": alpha * 100}, loss="squared", l2=l2))
    assert lazy.diverged_at == dense.diverged_at is not None


@rule(alpha=0.01, eps=0.1)
def softened(g, state, alpha, eps):
    state.m = 0.9 * state.m + g / (abs(g) + eps)
    return -alpha * state.m


@rule(alpha=0.01, eps=0.1)
def softened_within_a_norm(g, state, alpha, eps):
    state.m, state.v = 0.9 * state.m + g, state.v + g**2
    return -alpha * state.m / (1 + norm(g / sqrt(state.v + eps)))


@pytest.mark.parametrize("method", [softened, softened_within_a_norm])
def test_idle_coordinates_that_meet_zero_over_zero_end_the_run(both, method):
    *runs, densely = both(simulated(method, {}))
    assert_same(*runs)
    assert not densely
    lazy, dense, _ = both(simulated(method, {"eps": 0}))
    assert lazy.diverged_at == dense.diverged_at == 1


def test_a_rule_that_is_not_linear_is_played_densely(both):
    @rule(alpha=0.01)
    def signum(g, state, alpha):
        state.m = 0.9 * state.m + g
        return -alpha * sign(state.m)

    assert both(simulated(signum, {}))[2] == 1500
