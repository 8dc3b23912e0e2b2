"""`check` decides claims that come without a proof."""

import json
from dataclasses import replace

import numpy as np
import pytest
from commands import run
from own_claims import FALSE, TRUE, claim

import optaudit
from optaudit import Claim, InputError
from optaudit.api import audit
from verify.decisions import short_games
from verify.kernel import recheck
from verify.measured.cases import Case

PROVED = {"descent", "descent, tight", "nesterov", "fista", "proximal", "not convex", "one kappa"}
BEYOND_THE_HORIZON = {"nesterov by a logarithm", "some rate despite cycles"}


@pytest.fixture
def checked(monkeypatch, tmp_path):
    """The ruling on a claim, once its file has been saved and rechecked."""
    usual = audit.cases_for

    def fewer(claim):
        short = [Case({"losses": "random", "rounds": 300}, claim.parameters)]
        return short if claim.online else usual(claim)[4:5]

    monkeypatch.setattr(audit, "cases_for", fewer)

    def check(claim):
        found = optaudit.check(claim, progress=False)
        (ruling,), files = found.rulings, found.write_certificates(tmp_path)
        assert [recheck(file).verdict for file in files] == [ruling.verdict] * ruling.verdict.exact
        return ruling

    return check


@pytest.mark.parametrize("name", TRUE)
def test_a_true_claim_survives_every_search(name, checked):
    found = checked(TRUE[name])
    assert found.verdict in (("proved",) if name in PROVED else ("proved", "supported"))
    assert {"long runs", "worst cases", "cycles", "far horizons", "proof"} <= {
        s.name for s in found.searches
    }


@pytest.mark.parametrize("name", FALSE)
def test_no_false_claim_is_supported(name, checked):
    expected = "contradicted" if "noise" in name else "refuted"
    assert checked(FALSE[name]).verdict == (
        "inconclusive" if name in BEYOND_THE_HORIZON else expected
    )


@optaudit.rule(alpha=1, beta=0, lead=0, requires=["-1 < beta < 1"])
def two_steps(x, f, state, t, alpha, beta, lead):
    change = x - optaudit.where(t == 1, x, state.previous)
    state.previous = x
    return beta * change - alpha * f.grad(x + lead * change)


@pytest.mark.parametrize("seed", range(6))
def test_a_random_rule_falls_just_below_its_worst_case_and_not_just_above(seed):
    alpha, beta, lead = np.random.default_rng(seed).uniform((0.1, -0.3, 0), (2, 0.9, 1)).round(2)
    parameters = {"alpha": f"{alpha}/L", "beta": float(beta), "lead": float(lead)}
    on = ("strongly-convex", "convex", "nonconvex")[seed % 3]
    worst = optaudit.worst_case(two_steps, 4, on=on, parameters=parameters)
    assumed = ["t == 4", *(["kappa == 10"] if on == "strongly-convex" else [])]

    def verdict(factor):
        stated = claim(two_steps, on, f"{factor}*L*{worst.size}", *assumed, **parameters)
        return optaudit.check(stated, progress=False).verdicts["mine"]

    assert verdict(0.999 * worst.lower) == "refuted"
    assert verdict(1.001 * worst.upper) in ("supported", "proved")


def test_a_regret_bound_that_is_a_tenth_too_small_falls_to_a_worst_case(checked):
    tuned = Claim(
        id="c", method="ogd", bound="0.9*G*D*sqrt(T)", parameters={"alpha": "D/(G*sqrt(T))"}
    )
    late = replace(tuned, assumptions={"late": "T >= 5"})
    found = checked(late)
    assert (found.verdict, found.searches[-1].name) == ("contradicted", "worst cases")
    assert "at T = 5" in found.reason


def test_a_bound_that_only_sampling_breaks_falls_to_a_small_sum(checked):
    found = checked(Claim(id="c", method="sgd", quantity="gap", bound="gap_0"))
    assert (found.verdict, found.searches[-1].name) == ("refuted", "small sums")


def test_a_worst_case_is_measured_with_the_rules_state():
    true = Claim(id="c", method="sgdm", quantity="sum(norm(m))", bound="(1 - 0.9**T)*G*T")
    assert short_games.worst_cases(true).verdict is None
    false = replace(true, bound="0.099*G*T")
    assert "is 0.1 against 0.099 at T = 1" in short_games.worst_cases(false).reason


def test_the_function_of_a_refutation_breaks_the_claim_in_any_implementation(checked, tmp_path):
    checked(FALSE["descent is not accelerated"])
    f = optaudit.worst_function(tmp_path / "mine.json")
    x = f.start
    for _ in range(f.horizon):
        x = x - f.gradient(x) / f.L
    assert f.value(x) > 2 * f.L * (f.start - f.optimum).item() ** 2 / (f.horizon + 1) ** 2


def test_an_equation_fixes_a_parameter(checked):
    assert checked(claim("gd", "convex", "L*R**2/t", "step == 1/(2*L)")).verdict == "proved"


def test_an_equality_is_broken_from_below_too(checked):
    equal = replace(claim("gd", "convex", "L*R**2"), equality=True)
    assert checked(equal).verdict == "refuted"


def test_assumptions_that_nothing_meets_support_nothing(checked):
    for assumed in ("L < 0", "t < 0", "gap < 0"):
        assert checked(claim("gd", "convex", "0", assumed)).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"quantity": "x - u"}, "a vector stands"), ({"bound": "earlier(gap)"}, "cannot evaluate")],
)
def test_what_no_run_can_measure_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        optaudit.check(replace(TRUE["descent"], **fields), progress=False)


def test_the_command_lists_the_searches_and_saves_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "from optaudit import Claim\n"
        "slow = Claim(id='slow', method='gd', on='convex', bound='L*R**2/t')\n"
        "fast = Claim(id='<b>', method='gd', on='convex', bound='L*R**2/t**2')\n",
        "utf-8",
    )
    status, out, _ = run("check mine.py:slow mine.py:fast --certificates saved")
    assert status == 0
    assert all(
        words in out for words in ("worst cases", "cycles", "quadratics", "Saved saved/slow.json")
    )
    assert run("recheck saved/-b-.json")[0] == 0
    report = (tmp_path / "report" / "report.html").read_text("utf-8")
    assert "<strong>Worst cases:</strong>" in report
    assert "<b>" not in report
    (entry,) = json.loads(run("check mine.py:fast --json")[1])["claims"]
    assert [(s["name"], s["verdict"]) for s in entry["searches"]] == [("long runs", "refuted")]
