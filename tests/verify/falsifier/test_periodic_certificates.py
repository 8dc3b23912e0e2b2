"""A `periodic` certificate that has been altered does not check."""

import json

import numpy as np
import pytest
from folders import SAMPLES

from theory.errors import InputError
from theory.expressions.algebra import simplified
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import parse_number
from theory.expressions.operations import ROUND
from verify.kernel import recheck, recheck_content
from verify.kernel.recurrences import _fading


def altered(stored, **changes):
    content = json.loads((SAMPLES / f"periodic-{stored}-v1.json").read_text("utf-8"))
    for name in changes.keys() & {"parameters", "statement", "box"}:
        changes[name] = content[name] | changes[name]
    return recheck_content(content | changes)


@pytest.mark.parametrize("name", ["rmsprop", "own"])
def test_stored_certificates_still_check(name):
    assert recheck(SAMPLES / f"periodic-{name}-v1.json").holds


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"periods": 1}, "leaves the box"),
        ({"best": 1, "far": -1}, "best wall"),
        ({"far": -1}, "best wall"),
        ({"box": {"v": [["0.01", 1000]]}}, "not surely away"),
        ({"box": {"v": [[None, None]]}}, "may be negative"),
        ({"parameters": {"alpha": "0.01"}}, "the step must be"),
        ({"parameters": {"alpha": "1/t**2"}}, "the step must be"),
        ({"parameters": {"beta": "1 - 1/(t + 99)"}}, "does not check"),
        ({"loss": "absolute"}, "narrower than 1"),
        ({"statement": {"bound": "T/log(T)"}}, "may grow as fast"),
        ({"statement": {"bound": "1", "quantity": "regret - T"}}, "may grow as fast"),
        ({"statement": {"bound": "1", "assumptions": {"short": "T < 1e9"}}}, "cannot be shown"),
        ({"statement": {"bound": "1", "assumptions": {"flat": "G < 0.1"}}}, "is not met"),
        ({"statement": {"bound": "1", "assumptions": {"wide": "D > 2"}}}, "is not met"),
        ({"statement": {"bound": "1", "assumptions": {"fixed": "constant(alpha)"}}}, "cannot be"),
        ({"statement": {"assumptions": {"small": "T < 5"}}}, "refutes only"),
    ],
    ids=str,
)
def test_a_wrong_guess_fails(changes, cause):
    found = altered("rmsprop", **changes)
    assert not found.holds
    assert cause in found.reason


@pytest.mark.parametrize("step", ["-alpha*g", "old_v", "-alpha*(g + 1/t)"])
def test_no_box_refutes_a_sound_rule(step):
    statement = {"step": step, "memory": {"v": "0.9*old_v - alpha*g"}}
    for ends in ([2.3, 2.6], [-100, 100], [None, None]):
        box = {"v": [ends]} if step == "old_v" else {}
        content = json.loads((SAMPLES / "periodic-own-v1.json").read_text("utf-8"))
        content |= {"statement": content["statement"] | statement, "box": box}
        assert not recheck_content(json.loads(json.dumps(content), parse_float=str)).holds


def test_a_bias_that_fades_is_not_enclosed_as_one_that_lasts():
    content = json.loads((SAMPLES / "periodic-own-v1.json").read_text("utf-8")) | {"box": {}}
    for weight, holds in (("1000", True), ("1000/t**(1/10)", False), ("1000*t*0.999**t", False)):
        content["statement"] = {"method": "own", "step": f"-alpha*(g + {weight}*sign(g))"}
        assert recheck_content(content).holds == holds


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"periods": 10**6}, "operations"),
        ({"periods": 10**15}, "periods must be"),
        ({"split": "w"}, "entry to split"),
        ({"loss": "cubic"}, "unknown loss"),
        ({"box": {"v": [[1, 2], [1, 2]]}}, "1 pairs"),
        ({"statement": {"step": "__import__('os').getpid()"}}, "not arithmetic"),
        ({"statement": {"step": "sum(g)"}}, "cannot use sum"),
        ({"statement": {"step": "old_w"}}, "old_w"),
    ],
    ids=str,
)
def test_a_malformed_one_is_bad_input(changes, cause):
    with pytest.raises(InputError, match=cause):
        altered("own", **changes)


@pytest.mark.parametrize(
    "formula", ["(t - 1)/(t + 2)", "t*(t + 5)/(t + 1)", "t*0.5**t", "(t - 7)*0.99**t/(t + 3)"]
)
def test_terms_in_t_are_rewritten_to_equal_ones(formula):
    term, at = (
        simplified(parse_number(formula, "a term", "t")),
        Evaluator({ROUND: np.arange(1.0, 500)}),
    )
    rewritten = term.rewrite(_fading)
    assert rewritten != term
    np.testing.assert_allclose(at(rewritten), at(term), rtol=1e-10, atol=1e-15)
