"""Counterexamples on a line, written by hand, and claims about sums narrowed to one row."""

import pytest
from folders import SAMPLES

from optaudit import Claim, rule
from theory.errors import InputError
from verify.kernel import recheck, recheck_content
from verify.kernel.fields import CERTIFICATE
from verify.kernel.subject import about

# Two steps of descent from 5 on Huber's function end at a gap of 5/2 = L R²/10.
HUBER = {"kind": "line", "constants": {"L": 1}, "horizon": 2, "start": 5, "optimum": 0}
HUBER |= {"knots": [-1, 1], "shares": [0, 1, 0]}


def verdict(bound, method="gd", on="convex", assume=(), **fields):
    assumptions = {test: test for test in assume}
    claim = Claim(id="mine", method=method, on=on, bound=bound, assumptions=assumptions)
    return recheck_content(CERTIFICATE.wrap(about(claim, {}) | HUBER | fields))


def assert_gap(value, **fields):
    assert verdict(f"{value} - 1e-15", **fields).holds
    assert not verdict(value, **fields).holds


def test_the_gap_has_its_exact_value():
    assert_gap("L*R**2/10")
    assert_gap("L*R**2/10", start=2, optimum=7)
    assert_gap("0", horizon=5)
    assert_gap("(3/4)**4*25/8", on="strongly-convex", constants={"L": 1, "mu": "1/4"}, shares=[0])
    assert_gap("1", method="fista", shares=[0], start=3, weight=1)
    assert_gap("1", method="fista", shares=[0], start=3, weight=1, tilt="1/2")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"shares": [0, "1.01", 0]}, "between 0 and 1"),
        ({"shares": ["-0.01", 1, 0]}, "between 0 and 1"),
        ({"weight": 1}, "calls prox"),
        ({"method": "fista", "weight": 1, "tilt": 2}, "must not pass"),
        ({"on": "nonconvex"}, "may fall"),
        ({"on": "nonconvex", "knots": [1, "2.1"], "shares": [1, 0, 1]}, "may fall"),
        ({"on": "strongly-convex", "constants": {"L": 1, "mu": 2}}, "mu < L"),
        ({"one_row": "convex"}, "refutes only"),
        ({"on": "finite-sum"}, "refutes only"),
    ],
)
def test_what_is_no_counterexample_is_rejected(fields, reason):
    assert reason in verdict("-1", **fields).reason


@pytest.mark.parametrize("kind", ["line", "interpolation", "smooth-multipliers"])
def test_stored_certificates_still_check(kind):
    assert recheck(SAMPLES / f"{kind}-v1.json").holds


def test_knots_must_rise():
    with pytest.raises(InputError, match="knots must rise"):
        verdict("0", knots=[1, -1])


def test_a_smooth_function_is_a_sum_of_one_row():
    row = {"on": "finite-sum", "one_row": "convex"}
    assert_gap("n*L*distance_0**2/(5*s) + sigma + mu", **row)
    assert_gap("gap_0 - 2*alpha*batch", method="ogd", parameters={"alpha": "1/L"}, **row)
    assert_gap("n/4", copies=10, **row)
    batched = {"method": "ogd", "copies": 10, **row}
    assert_gap("2.5", parameters={"alpha": "1/L", "batch": "n"}, **batched)
    assert "takes every row" in verdict("0", parameters={"alpha": "1/L"}, **batched).reason
    assert "requires" in verdict("0", parameters={"step": "-1"}, **row).reason
    for fields in (
        {"assume": ["n > 1"]},
        {"assume": ["mu > 0"]},
        {"method": "svrg"},
        {"method": "fista"},
    ):
        with pytest.raises(InputError):
            verdict("0", **row | fields)


def test_an_open_parameter_meets_the_methods_requirements_in_every_round():
    brief = rule(name="brief", alpha=0.1, requires=["alpha*t <= 3"])(lambda g, alpha: -alpha * g)
    given = {"method": brief, "assume": ["alpha > 0"], "parameters": {"alpha": 1}}
    assert verdict("0", **given, horizon=3).holds
    assert "alpha*t <= 3 is not met" in verdict("0", **given, horizon=4).reason


def test_a_file_keeps_assumptions_whose_words_differ_only_in_spaces():
    assumptions = {"it is  long": "t > 2", "it is long": "t > 1"}
    claim = Claim(id="mine", method="gd", on="convex", bound="0", assumptions=assumptions)
    assert not recheck_content(CERTIFICATE.wrap(about(claim, {}) | HUBER)).holds


@pytest.mark.parametrize(
    ("start", "bound", "sentence"),
    [
        ("0.99999999999999999999", "1/2", "R ≥ 0.99999 and the bound ≤ 0.5."),
        ("0.3", "0.1", "R ≥ 0.3 and the bound ≤ 0.1."),
        ("2", "1 + 10**-20", "R ≥ 2 and the bound ≤ 1.0001."),
        ("0.4", "0.3", "R ≥ 0.4 and the bound ≤ 0.3."),
    ],
)
def test_the_sides_are_rounded_outwards_beyond_the_digits_of_a_float(start, bound, sentence):
    claim = Claim(id="mine", method="gd", on="convex", quantity="R", bound=bound)
    content = CERTIFICATE.wrap(about(claim, {}) | HUBER | {"start": start})
    assert recheck_content(content).reason.endswith(sentence)
