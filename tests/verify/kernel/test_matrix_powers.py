"""Very long runs on a quadratic, against closed forms and against runs step by step."""

import re

import pytest
from folders import SAMPLES
from own_claims import STRONG, claim

from optaudit import rule, where
from theory.errors import InputError
from verify.kernel import recheck, recheck_content
from verify.kernel.fields import CERTIFICATE
from verify.kernel.subject import about

POWER = {"kind": "matrix-power", "constants": {"L": 2}, "start": 3, "doublings": 6, "halvings": 5}


def checked(stated, **fields):
    content = {k: v for k, v in (POWER | fields).items() if v is not None}
    return recheck_content(CERTIFICATE.wrap(about(stated, {}) | content))


@pytest.mark.parametrize("doublings", [4, 60, 1024])
def test_descent_has_its_closed_form(doublings):
    def holds(factor):
        stated = claim("gd", "convex", f"{factor}*L*R**2/(2*t)*(1 - 1/t)**(2*t)")
        return checked(stated, doublings=doublings, halvings=doublings).holds

    assert holds("(1 - 1e-15)")
    assert not holds("(1 + 1e-15)")


def test_without_halvings_the_curvature_is_mu():
    fields = {"constants": {"L": 2, "mu": 1}, "halvings": None, "doublings": 40}
    found = checked(claim("gd", STRONG, "0.999*mu/2*R**2/4**t"), **fields)
    assert re.search(r"gap ≥ \d\.\d+e-661971961084 ", found.reason)
    assert not checked(claim("gd", STRONG, "1.001*mu/2*R**2/4**t"), **fields).holds


@pytest.mark.parametrize("quantity", ["gap", "norm(g)", "norm(next(g))", "norm(step)"])
@pytest.mark.parametrize("method", ["heavy-ball", "nesterov", "fista"])
def test_it_agrees_with_the_run_that_takes_every_step(method, quantity):
    quantity = quantity.replace("step", "next(x) - x")
    stated = claim(method, "convex", "0", quantity=quantity, beta="0.8")
    line = {"kind": "line", "horizon": 64, "optimum": 0, "shares": ["1/32"]}
    by_steps = checked(stated, **line, doublings=None, halvings=None)
    assert by_steps.holds
    assert checked(stated).reason == by_steps.reason.replace("T = 64", "T = 2^6")


@rule(alpha=0.5)
def late_change(g, t, alpha):
    return -where(t < 20, alpha, 0.5) * g


@rule(alpha=0.5, requires=["alpha*t <= 20"])
def brief(g, alpha):
    return -alpha * g


@pytest.mark.parametrize(
    ("stated", "fields", "reason"),
    [
        (claim("nesterov", "convex", "0"), {}, "not be all alike"),
        (claim(late_change, "convex", "0", alpha="0.1"), {}, "not be all alike"),
        (claim("signsgd", "convex", "0", alpha="0.1"), {}, "not linear"),
        (claim("gd", "convex", "0", quantity="sum(1)"), {}, "passes over"),
        (claim("gd", "convex", "0", quantity="norm(at(x, 30))"), {}, "passes over"),
        (claim("gd", "convex", "0", "least(t) > 5"), {}, "passes over"),
        (claim("gd", "convex", "0", "t < 64"), {}, "is not met"),
        (claim("gd", "nonconvex", "0"), {}, "cannot evaluate"),
        (claim(brief, "convex", "0", "alpha > 0"), {"parameters": {"alpha": "0.5"}}, "passes over"),
        (claim("gd", STRONG, "0"), {"constants": {"L": 1, "mu": 2}}, "mu < L"),
        (claim("gd", "convex", "0"), {"constants": {"L": -1}}, "L > 0"),
    ],
)
def test_what_the_power_does_not_show_is_not_accepted(stated, fields, reason):
    found = checked(stated, **fields)
    assert not found.holds
    assert reason in found.reason


@pytest.mark.parametrize("fields", [{"doublings": 3}, {"doublings": 1025}, {"halvings": -1}])
def test_sizes_are_limited(fields):
    with pytest.raises(InputError, match="whole number from"):
        checked(claim("gd", "convex", "0"), **fields)


def test_the_stored_sample_is_still_accepted():
    assert recheck(SAMPLES / "matrix-power-v1.json").verdict == "refuted"
