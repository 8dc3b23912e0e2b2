"""A user's regret claim goes to the falsifier, which must break it only if it is false."""

import math
from functools import cache

import pytest

import optaudit
from optaudit import Claim
from optaudit.api import audit
from theory.methods.parameters import choose_settings
from theory.methods.rules import RULES
from theory.settings import resolve
from verify.falsifier import challenges
from verify.kernel import recheck
from verify.kernel.growth import growth
from verify.measured.cases import Case

# Reddi's setting, in which Adam fails on a short cycle.
QUICK = {"beta1": 0, "beta2": 0.1}
SAME_STEPS = {"the step is α/√t": "peak(alpha*sqrt(t)) <= least(alpha*sqrt(t))"}
STANDING_IN = {"assumptions": {"short": "T <= 1e9"}, "stand_ins": {"short": "d >= 1"}}


@cache
def found_for_adam():
    return HUNT(RULES["adam"], Claim(id="c", method="adam", bound=0, parameters=QUICK))


HUNT = challenges.hunt


@pytest.fixture
def ruling(monkeypatch):
    """Check a claim about Adam, with one short ordinary run and one search for all the tests."""
    ordinary = {"losses": "random", "rounds": 1000}
    monkeypatch.setattr(audit, "cases_for", lambda claim: [Case(ordinary, claim.parameters)])
    monkeypatch.setattr(challenges, "hunt", lambda *_: found_for_adam())
    monkeypatch.setattr(challenges, "LONG_REPLAY", 4 * 10**6)

    def check(bound, parameters=(), **fields):
        parameters = QUICK | dict(parameters)
        claim = Claim(id="c", method="adam", bound=bound, parameters=parameters, **fields)
        return optaudit.check(claim, progress=False).rulings[0]

    return check


def test_adams_root_regret_is_refuted_at_its_defaults(tmp_path):
    found = optaudit.check(Claim(id="adam/root", method="adam", bound="1.5*G*D*sqrt(T)"))
    (ruling,) = found.rulings
    assert (ruling.verdict, ruling.measured) == ("refuted", "supported")
    assert "no faster than T^0.5" in ruling.reason
    assert "falsifier's gradients" in " ".join(repr(found).split())
    (file,) = found.write_certificates(tmp_path)
    assert "regret ≤ 1.5*G*D*sqrt(T)" in " ".join(recheck(file).lines)
    assert recheck(file).verdict == "refuted"
    assert "regret grows linearly" in found.write_report(tmp_path).read_text("utf-8")


@pytest.mark.parametrize(
    ("bound", "fields", "verdict"),
    [
        ("3*G*D*sqrt(T)", {}, "refuted"),
        ("3*G*D*sqrt(T)", {"assumptions": {"short": "T <= 1e9"}}, "contradicted"),
        ("1e6*G*D*sqrt(T)*log(1 + T)", {}, "refuted"),
        ("1e6/sqrt(T)", {"quantity": "regret/T"}, "refuted"),
        ("1e6*sqrt(T)", {"assumptions": {"fixed": "constant(beta1) and G <= 1e9"}}, "refuted"),
        ("1e6*sqrt(T)", {"assumptions": SAME_STEPS}, "refuted"),
        # The certificate covers neither this step, nor assumptions that a later round could break.
        ("1e6*sqrt(T)", {"parameters": {"alpha": "1/sqrt(T)"}}, "inconclusive"),
        ("1e6*sqrt(T)", {"assumptions": {"near": "peak(norm(x)) <= 5"}}, "inconclusive"),
        ("1e6*sqrt(T)", {"assumptions": {"short": "T <= 1e9"}}, "inconclusive"),
        ("1e6*sqrt(T) + series(1, j, 5)", {}, "inconclusive"),
        # This one is true, though its linear term shows only after the replay has ended.
        ("1e6*sqrt(T) + G*D*T", {}, "inconclusive"),
        # Linear losses can add up to less than 0, and then this bound says nothing.
        ("1e6*sqrt(1e3 + learner_loss)", {}, "inconclusive"),
        ("1e6*sqrt(T)", STANDING_IN, "inconclusive"),
    ],
)
def test_a_counterexample_breaks_only_what_it_covers(ruling, bound, fields, verdict):
    found = ruling(bound, **fields)
    assert found.verdict == verdict
    assert "falsifier" in found.evidence[-1].case.problem
    assert verdict == "contradicted" or "falsifier" in found.reason


def test_a_true_claim_about_a_method_that_fails_is_supported(ruling):
    assert ruling("sum(dot(g, x - u))").verdict == "supported"
    excluded = ruling("3*G*D*sqrt(T)", assumptions={"many coordinates": "d >= 10"})
    assert excluded.verdict == "supported"
    assert "many coordinates" in excluded.evidence[-1].finding.reason


@pytest.mark.parametrize(
    ("formula", "low", "high"),
    [
        ("D**2/(2*alpha) + G**2/2*sum(alpha)", 0.5, 0.5),
        ("total(sqrt(sum(g**2))) * D_inf/(1 - beta1)", -math.inf, 0.5),
        ("T/log(T + 1)", 1, 1),
        ("T**(1/3) * sum(t**(-1/3))", 1, 1),
        ("max(sqrt(T), eps*T)", 1, 1),
        ("where(T < 1e9, 1, T)", 0, 1),
        ("sum(1/t**2)", -math.inf, 0),
        ("sum(T/t**2)", -math.inf, math.inf),
        ("peak(regret/t)", -math.inf, math.inf),
        ("sum(G/sqrt(t))/at(alpha, 1)", 0.5, 0.5),
        ("(beta1 - 0.2 - 0.7)*T", -math.inf, 1),
        ("T*log(T**0.1*T**0.2/T**0.3)", -math.inf, 1),
        ("trivial", -math.inf, 1),
        ("1/(T - 1e9)", -math.inf, math.inf),
        ("1/least(norm(g))", -math.inf, math.inf),
        ("sqrt(sum(norm(m)))", -math.inf, math.inf),
        # A root has a value only if its argument is not negative.
        ("sqrt(-T)", -math.inf, math.inf),
        ("(1e9 - T)**(1/3)", -math.inf, math.inf),
        ("D*sqrt(learner_loss)", -math.inf, math.inf),
        ("total(sqrt(sum(g**3)))", -math.inf, math.inf),
        ("sum(sqrt(t - 2)/t)", -math.inf, math.inf),
        ("sum(sqrt(sqrt(t) - 2)/t)", -math.inf, math.inf),
        ("sqrt(T*log(1/d/2))", -math.inf, math.inf),
        ("1/max(1, sqrt(-T))", -math.inf, math.inf),
        ("sqrt(T*log(d))", -math.inf, 0.5),
        ("sqrt(T - 1e9)", -math.inf, 0.5),
        ("sqrt(G*T - sqrt(T))", -math.inf, 0.5),
        ("sum(sqrt(t - 1)/t)", -math.inf, 0.5),
        ("sqrt(1 + sum(dot(g, g)))", -math.inf, 0.5),
        ("sqrt(max(learner_loss, 0))", -math.inf, 0.5),
        ("total(sqrt(sum(g*g/2)))", -math.inf, 0.5),
        ("sqrt(sum(norm(g)**2/G))", -math.inf, 0.5),
    ],
)
def test_growth_is_never_understated(formula, low, high):
    settings = choose_settings(RULES["adam"], {"alpha": "1/sqrt(t)"}, ["t"])
    claim = Claim(id="c", method="adam", bound=formula)
    bound = resolve(claim, RULES["adam"], {}).bound
    assert growth(bound, settings) == pytest.approx((low, high))


def test_linear_regret_casts_doubt_on_a_bound_that_saves_only_a_logarithm(ruling):
    assert ruling("5*G*D*T/log(T + 1)").verdict == "inconclusive"
    assert ruling("G*D*T/2 + 5*G*D*T/log(T + 1)").searches[-2].verdict is None
