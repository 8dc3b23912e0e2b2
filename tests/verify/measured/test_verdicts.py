"""Measured verdicts: no true theorem is contradicted, and no breach is passed over."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optaudit
from optaudit import Claim
from theory.catalogue import find_rule
from theory.expressions.evaluation import Evaluator
from theory.methods.parameters import choose_settings
from theory.settings import resolve
from theory.settings.online import BEST_LOSS, REGRET
from verify.measured.bounds import judge
from verify.measured.cases import cases_for
from verify.measured.measurable import CONSTANTS, measurable

SQUARE_WAVE = "where(t % 200 < 100, x, -x)"


def claims(method, **bounds):
    """Claims from bounds on the regret, and from pairs of a quantity and its bound."""
    pairs = {k: ("regret", v) if isinstance(v, str) else v for k, v in bounds.items()}
    return [Claim(id=k, method=method, quantity=q, bound=b) for k, (q, b) in pairs.items()]


def finding(losses, quantity, bound, **options):
    own = claims("ogd", own=(quantity, bound))
    return optaudit.regret("ogd", losses, claims=own, **options).findings["own"]


ANY_STEP = {
    "linearisation": "sum(dot(g, x - u))",
    "cauchy_schwarz": ("sum(norm(g))**2 - T*sum(norm(g)**2)", "0"),
    "triangle": ("norm(sum(g))", "sum(norm(g))"),
}
ONLINE_THEOREMS = {
    "falling step": ("ogd", {}, {"zinkevich": "1.5*G*D*sqrt(T)", **ANY_STEP}),
    "step tuned to T": ("ogd", {"alpha": "D/(G*sqrt(T))"}, {"tuned": "G*D*sqrt(T)", **ANY_STEP}),
    "constant step": (
        "ogd",
        {"alpha": 0.05},
        {"constant": "D**2/(2*alpha) + alpha/2*sum(norm(g)**2)", **ANY_STEP},
    ),
    "strongly convex": (
        "ogd",
        {"alpha": "1/(0.5*t)"},
        {"logarithmic": "G**2/(2*0.5)*(1 + log(T))", **ANY_STEP},
    ),
    "adagrad": (
        "adagrad",
        {},
        {
            "duchi": "sqrt(2)*D_inf*total(sqrt(sum(g**2)) + eps)",
            "roots": ("sum(total(g**2/(sqrt(v) + eps)))", "2*total(sqrt(sum(g**2)))"),
        },
    ),
}


@pytest.mark.parametrize("name", ONLINE_THEOREMS)
@given(
    st.sampled_from(["random", "drifting", "periodic"]),
    st.sampled_from(["linear", "absolute", "squared", "logistic"]),
    st.sampled_from(["ball", "box"]),
    st.sampled_from([1e-3, 1, 30]),
    st.integers(1, 4),
    st.sampled_from([1, 7, 400]),
    st.integers(0, 1000),
)
def test_no_online_theorem_is_contradicted(name, losses, loss, domain, radius, d, rounds, seed):
    method, parameters, bounds = ONLINE_THEOREMS[name]
    problem = {"loss": loss, "domain": domain, "radius": radius, "dimension": d, "l2": 0.5}
    result = optaudit.regret(
        method,
        losses,
        parameters=parameters,
        claims=claims(method, **bounds),
        rounds=rounds,
        seed=seed,
        **problem,
    )
    for found in map(result.findings.get, bounds):
        assert found.bound is not None
        assert found.verdict != "contradicted", found.reason


FINITE_SUM_THEOREMS = {
    "strongly convex": ("gd", {}, "gap_0*(1 - mu/L)**s"),
    "Drori and Teboulle": ("gd", {}, "L*distance_0**2/(4*s + 2)"),
    "best constant step": (
        "gd",
        {"step": "2/(mu + L)"},
        "L/2*distance_0**2*((kappa - 1)/(kappa + 1))**(2*s)",
    ),
    "descent": ("gd", {"step": "2/L"}, "gap_0"),
    "noise ball": ("sgd", {}, "L/2*((1 - step*mu)**t*distance_0**2 + 2*step*sigma**2/mu)"),
    "Johnson and Zhang": ("svrg", {}, "gap_0/2**s"),
}


@pytest.mark.parametrize("name", FINITE_SUM_THEOREMS)
@given(st.sampled_from(["mean", "ridge"]), st.sampled_from([0.07, 0.3, 11]), st.integers(0, 1000))
def test_no_finite_sum_theorem_is_contradicted(name, problem, l2, seed):
    method, parameters, bound = FINITE_SUM_THEOREMS[name]
    shared = {"size": 20, "l2": l2, "start": 1, "rounds": 12, "runs": 30, "seed": seed}
    result = optaudit.converge(method, problem, parameters=parameters, bound=bound, **shared)
    assert result.findings["bound"].bound is not None
    assert result.findings["bound"].verdict != "contradicted", result.findings["bound"].reason


@pytest.mark.parametrize(
    ("losses", "parameters", "factor"),
    [
        ("where(t == 200, 100, 1)*x", {}, 1.5),
        # The step is derived before this gradient is seen, and is then far too long.
        ("where(t > 20000, 100, 1)*x*(-1)**t", {}, 1.5),
        ("x", {"alpha": "2/sqrt(T)"}, 1),
    ],
)
def test_the_step_and_the_bound_mean_the_same_constants(losses, parameters, factor):
    shared = {"radius": 1, "rounds": 3e4, "parameters": parameters}
    assert finding(losses, "regret", f"{factor}*G*D*sqrt(T)", **shared).verdict != "contradicted"
    assert finding(losses, "regret", "0.001*G*D*sqrt(T)", **shared).verdict == "contradicted"


def test_a_step_tuned_to_the_length_is_judged_only_there():
    shared = {"radius": 1, "rounds": 1e4, "parameters": {"alpha": "D/(G*sqrt(T))"}}
    result = optaudit.regret("ogd", "x", bound="G*D*sqrt(T)", **shared)
    assert (result.settings.texts["alpha"], result.bounds["bound"]) == ("0.02", 200)
    assert result.findings["bound"].reason.startswith("within the bound at one horizon")


@pytest.mark.parametrize("scale", ["1e-8", "1", "1e8"])
def test_a_tolerance_comes_from_the_claims_own_terms(scale):
    shared = {"radius": 1, "rounds": 1e4, "parameters": {"alpha": f"1/{scale}"}}
    own = claims(
        "ogd",
        under=("peak(norm(x))", "1 - 1e-9"),
        exact=("peak(norm(x))", "1"),
        cancels=("sum(norm(g))**2 - T*sum(norm(g)**2)", "0"),
        cancels_each_round=("peak((norm(g) + 0.1*norm(x))**2 - dot(g, g))", f"0.2*{scale} + 0.01"),
    )
    losses = optaudit.loss_sequence(data=(np.ones((1, 1)), [float(scale)]), loss="linear", radius=1)
    del shared["radius"]
    found = optaudit.regret("ogd", losses, claims=own, **shared).findings
    assert (found["under"].verdict, found["exact"].verdict) == ("contradicted", "supported")
    assert "contradicted" not in (found["cancels"].verdict, found["cancels_each_round"].verdict)


def test_only_a_kind_of_regret_is_held_against_the_trivial_bound():
    own = claims("ogd", mean=("regret/T", "100"), total=("learner_loss", "best_loss + G*D*T"))
    found = optaudit.regret("ogd", "adversary", rounds=1e4, claims=own).findings
    assert found["mean"].reason.startswith("vacuous")
    assert found["total"].reason.startswith("vacuous")


def test_a_breach_between_horizons_is_found_at_its_peak():
    t = np.arange(1, 10_001)
    gradients, x, learner = np.where(t % 200 < 100, 1, -1), 0.0, []
    for g, step in zip(gradients, 0.1 / np.sqrt(t), strict=True):
        learner.append(g * x)
        x = np.clip(x - step * g, -1, 1)
    peak = (np.cumsum(learner) + np.abs(np.cumsum(gradients))).max()
    shared = {"radius": 1, "rounds": 1e4, "parameters": {"alpha": "0.1/sqrt(t)"}}
    broken = finding(SQUARE_WAVE, "regret", peak - 1e-3, **shared)
    assert (broken.verdict, broken.ratio) == ("contradicted", pytest.approx(peak / (peak - 1e-3)))
    assert (broken.measured < broken.bound).all()
    kept = finding(SQUARE_WAVE, "regret", peak + 1e-3, **shared)
    assert kept.verdict == "supported"
    assert "at 24 horizons" in kept.reason
    assert "every round up to 10,000" in kept.reason


@pytest.mark.parametrize("domain", ["ball", "box", "simplex"])
@pytest.mark.parametrize("loss", ["linear", "logistic"])
def test_a_breach_in_a_single_round_is_found(domain, loss):
    shared = {"data": naive.random_rows(loss), "loss": loss, "domain": domain}
    regret = optaudit.regret("ogd", rounds=5555, **shared).regret
    bound = f"where(T == 5555, {regret - 1e-3 * abs(regret)}, 1e3 + sum(alpha))"
    found = optaudit.regret("ogd", rounds=9000, bound=bound, **shared).findings["bound"]
    assert found.verdict == "contradicted"
    assert "at T = 5,555" in found.reason


@pytest.mark.parametrize("name", ["own", "sgdm/regret"])
def test_a_claim_is_scanned_even_if_it_has_an_id_of_the_ledger(name):
    own = Claim(id=name, method="ogd", bound="where(T == 555, 0, 1.5*G*D*sqrt(T))")
    result = optaudit.regret("ogd", "adversary", rounds=9000, claims=[own])
    assert result.findings[name].verdict == "contradicted"
    assert "scan" not in result.findings["ogd/regret"].reason


def test_a_breach_between_checkpoints_is_found():
    result = optaudit.converge("gd", "ridge", rounds=3000, bound="where(s == 37, 0, gap_0)")
    assert 37 not in result.checkpoints
    assert result.findings["bound"].reason.startswith("broken from round 37")
    assert len(result.findings["bound"].bound) == len(result.gaps)


def test_a_breach_stands_when_the_run_overflows():
    steps = {"alpha": "where(t == 5000, 1e308, 1e-3)"}
    shared = {"data": ([[10.0]], [1.0]), "loss": "linear", "radius": 1, "parameters": steps}
    own = claims("ogd", early="1", between="where(T == 4990, 0, 1e4)", kept="1e4")
    online = optaudit.regret("ogd", rounds=1e5, claims=own, **shared)
    verdicts = [online.findings[claim.id].verdict for claim in own]
    assert (online.diverged_at, verdicts) == (5000, ["contradicted"] * 2 + ["inconclusive"])
    offline = optaudit.converge("gd", "mean", rounds=5e3, parameters={"step": 2.1}, bound="gap_0")
    assert offline.diverged_at
    assert offline.findings["bound"].reason.startswith("broken from round 1:")
    assert online.bounds == offline.bounds == {}
    assert online.plot().axes


def test_a_breach_stands_when_an_assumption_or_the_bound_later_fails():
    own = [
        Claim(id="assumes", method="ogd", bound="0.01", assumptions={"short": "T <= 100"}),
        Claim(id="ends", method="ogd", bound="0.001*sqrt(100 - T)"),
    ]
    result = optaudit.regret("ogd", "adversary", rounds=1000, claims=own)
    assert [result.findings[claim.id].verdict for claim in own] == ["contradicted"] * 2
    assert list(result.bounds) == ["ogd/regret", "ogd/rate"]


def test_the_ratio_is_that_of_the_breach():
    found = finding("adversary", "regret", "where(T == 100, 1, 2*G*D*sqrt(T))", rounds=1000)
    assert found.ratio == pytest.approx(optaudit.regret("ogd", "adversary", rounds=100).regret)
    assert found.ratio > 1


@optaudit.rule(alpha="D/(G*sqrt(t))", way=("down", "up"))
def either_way(g, alpha, way):
    return -alpha * g if way == "down" else alpha * g


@optaudit.rule(step="1/L", way=("down", "up"))
def either_way_on_rows(x, f, step, way):
    return (-step if way == "down" else step / 100) * f.grad(x, f.draw(f.n))


@pytest.mark.parametrize(
    "stated",
    [
        {"method": either_way, "bound": "3*G*D*sqrt(T)"},
        {"method": either_way_on_rows, "on": "finite-sum", "bound": "gap_0*(1 - mu/L)**s"},
    ],
)
def test_a_claim_is_run_under_every_reading_that_it_covers(stated):
    (ruling,) = optaudit.check(Claim(id="both", **stated), progress=False).rulings
    assert ruling.measured == "contradicted"
    assert "way=up" in ruling.deciding.command
    for limit in ("readings", "parameters"):
        cases = cases_for(Claim(id="one", **stated, **{limit: {"way": "down"}}))
        assert 2 * len(cases) == len(ruling.evidence)
        assert all(case.parameters == {"way": "down"} for case in cases)


@pytest.mark.parametrize(("bound", "verdict"), [(11, "inconclusive"), (13, "contradicted")])
def test_an_equality_is_not_contradicted_within_the_certified_gap(bound, verdict):
    """The true regret lies between 10 and 12."""
    claim = Claim(id="equal", method="ogd", bound=bound, equality=True)
    ogd = find_rule("ogd")
    statement = measurable(resolve(claim, ogd, {}), choose_settings(ogd, {}, ["t"]))
    known = dict.fromkeys([*statement.magnitudes.values(), BEST_LOSS, CONSTANTS["trivial"]], 100)
    known = {node: np.full((1, 1), value) for node, value in (known | {REGRET: 10}).items()}
    assert judge(statement, Evaluator(known), np.ones(1), np.array([2.0])).verdict == verdict
