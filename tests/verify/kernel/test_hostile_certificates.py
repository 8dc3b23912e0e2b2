"""Files that once gave a wrong verdict, or printed another claim than the one that was judged."""

import pytest

from optaudit import rule
from theory.errors import InputError
from verify.kernel import recheck_content, stated_rules
from verify.kernel.fields import CERTIFICATE

LINE = {"kind": "line", "constants": {"L": 1}, "horizon": 2, "start": 1, "optimum": 0}
LINE |= {"shares": [1]}
ONE_ROW = LINE | {"one_row": "convex"}
ROWS = {"kind": "expected-gap", "curvatures": [1], "points": [0], "start": 1, "rounds": 3}
BOUND = {"kind": "smooth-multipliers", "function": [[0, 1, 20], [0, 2, 20]], "shares": [1]}
ONE_STEP = {"on": "convex", "assumptions": {"fixed": "L == 1 and T == 1"}, "bound": "100*R**2"}
DESCENDS = {"on": "finite-sum", "bound": "gap_0"}


def judged(fields, statement, **more):
    content = {"claim": "own/a", "statement": {"method": "gd"} | statement}
    return recheck_content(CERTIFICATE.wrap(content | fields | more))


def test_a_prox_that_reaches_no_step_still_brings_a_penalty():
    assert judged(BOUND, ONE_STEP | {"step": "-g"}).holds
    idle = {"step": "-g", "memory": {"idle": "prox(x, 1)"}}
    assert not judged(BOUND, ONE_STEP | idle, penalty=[[0, 0, 0]]).holds


@pytest.mark.parametrize(("fields", "claim"), [(BOUND, ONE_STEP), (ROWS, DESCENDS)])
def test_a_scalar_output_is_not_passed_over(fields, claim):
    with pytest.raises(InputError, match="must be a vector"):
        judged(fields, claim | {"step": "-x", "memory": {"output": "1"}})


@pytest.mark.parametrize(("fields", "on"), [(LINE, "convex"), (ONE_ROW, "finite-sum")])
@pytest.mark.parametrize("end", ["", " "])
def test_a_requirement_does_not_replace_an_assumption_with_its_words(fields, on, end):
    rule = {"step": "-c*grad_P(x)", "requires": {f"c is positive{end}": "c > 0"}}
    claim = rule | {"on": on, "bound": "gap_0", "assumptions": {"open": "c > 0"}}
    assert judged(fields, claim, parameters={"c": 10}).holds
    claim["assumptions"] |= {"the method requires that c is positive": "c <= 1/L"}
    assert "is not met" in judged(fields, claim, parameters={"c": 10}).reason


@pytest.mark.parametrize("clock", "ts")
def test_one_row_does_not_test_a_schedule_in_its_last_round_alone(clock):
    step = {"step": f"where({clock} == 1, 10, 1/(2*L))"}
    assert judged(ONE_ROW, DESCENDS, parameters=step).holds
    with pytest.raises(InputError, match="parameter that changes"):
        judged(ONE_ROW, DESCENDS | {"assumptions": {"short": "step <= 1/L"}}, parameters=step)


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        ({"step": "-g/2", "definitions": {"batch": "n"}}, "usual meaning"),
        ({"step": "-grad_P(x)/2", "draws": {"i": {"subset": "1"}}}, "draws or loops"),
    ],
)
def test_one_row_does_not_take_a_round_of_many_steps_for_one(method, reason):
    claim = DESCENDS | {"bound": "gap_0/100", "assumptions": {"rows": "n == 50 and mu >= 0"}}
    with pytest.raises(InputError, match=reason):
        judged(ONE_ROW, claim | method, copies=50)


def test_one_row_keeps_a_count_fixed():
    rule = {"step": "-k*grad_P(x)", "requires": {"k is whole": "k == floor(k)"}}
    assert judged(ONE_ROW, DESCENDS | rule, parameters={"k": 3}).holds
    with pytest.raises(InputError, match="parameter that changes"):
        judged(ONE_ROW, DESCENDS | rule, parameters={"k": "t + 2"})


def test_a_count_of_rows_has_no_value_on_a_smooth_function():
    rule = {"on": "convex", "bound": "gap_0", "step": "-n*grad_P(x)", "draws": {}}
    assert "has no n" in judged(LINE, rule).reason


def test_the_gap_cannot_be_redefined():
    with pytest.raises(InputError, match="another meaning"):
        judged(ROWS, DESCENDS | {"bound": "-1", "definitions": {"gap": "-2"}})


@pytest.mark.parametrize(("formula", "holds"), [("step", True), ("t", False), ("1/s", False)])
def test_a_clock_is_not_constant_at_the_horizon(formula, holds):
    claim = DESCENDS | {"bound": "-1", "assumptions": {"steady": f"constant({formula})"}}
    assert judged(ROWS, claim).holds is holds


def test_a_comment_is_not_printed_as_part_of_a_formula():
    found = judged(BOUND, ONE_STEP | {"step": "-g # *7", "bound": "100*R**2 # /7"})
    other = judged(ROWS, DESCENDS | {"bound": "-1"}, parameters={"step": ["1 # /7"]})
    assert found.holds
    assert other.holds
    assert "7" not in " ".join((*found.lines, *other.lines))


def test_a_stated_rule_keeps_an_entry_that_never_reaches_its_step():
    """In a claim's sum(G), a file without it would mean the largest gradient."""

    @rule(alpha=0.1)
    def counting(g, state, t, alpha):
        state.G = t**2
        return -alpha * g

    assert stated_rules.stated(counting.graph({}))["memory"] == {"G": "t**2"}
