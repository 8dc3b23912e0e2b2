"""Claims on smooth functions whose sides are no plain gap and rate."""

import pytest
from own_claims import STRONG, claim

import optaudit
from verify.kernel import recheck_content


@optaudit.rule(step="1/L")
def capped_polyak(g, loss, step):
    return -optaudit.minimum(loss / (optaudit.norm(g) ** 2 + 1e-30), step) * g


def ruling(stated):
    (found,) = optaudit.check(stated, progress=False).rulings
    return found


@pytest.mark.parametrize(
    "stated",
    [
        claim(capped_polyak, "convex", "2*L*R**2/t"),
        claim("gd", "convex", "L*R**2/t", quantity="P(output)"),
        claim("gd", "nonconvex", "2*L*at(loss, 1)/t"),
        claim("gd", "convex", "1000*R", quantity="norm(output)"),
    ],
)
def test_a_function_may_have_any_least_value_and_any_optimum(stated):
    found = ruling(stated)
    assert (found.verdict, found.searches[-1].name) == ("refuted", "shifts")
    assert recheck_content(found.searches[-1].file).holds


def test_a_claim_may_assume_the_least_value():
    assert ruling(claim(capped_polyak, "convex", "2*L*R**2/t", "best == 0")).verdict == "supported"


@pytest.mark.parametrize(
    ("on", "quantity", "bound"),
    [
        ("convex", "P(next(x))", "P(x) - norm(g)**2/(2*L)"),
        ("convex", "gap", "loss - best - norm(g)**2/(2*L)"),
        ("nonconvex", "P(next(x)) - P(x)", "0"),
        (STRONG, "norm(output - u)", "R*(1 - mu/L)**t"),
    ],
)
def test_rounding_does_not_break_a_true_claim(on, quantity, bound):
    assert ruling(claim("gd", on, bound, quantity=quantity)).verdict == "supported"


def test_rounding_does_not_contradict_an_identity():
    identity = claim("gd", "convex", "0", quantity="norm(next(x) - x + g/L)")
    assert ruling(identity).verdict in ("supported", "inconclusive")


def test_the_allowance_for_rounding_hides_no_breach():
    stronger = claim("gd", "convex", "P(x) - 1.001*norm(g)**2/(2*L)", quantity="P(next(x))")
    assert ruling(stronger).verdict == "refuted"


def test_a_narrow_breach_is_shown_with_enough_digits():
    found = ruling(claim("gd", "nonconvex", "0.9999999*gap_0", quantity="gap"))
    quantity, _, bound = found.reason.split()[2:5]
    assert float(quantity) > float(bound)
