"""`falsify` on methods for finite sums."""

import inspect
import json
import shlex

import own_methods
import pytest
from commands import run
from own_methods import saga_with

from optaudit import InputError, assert_no_counterexample, falsify
from verify.kernel import recheck_content


@pytest.mark.parametrize(
    ("method", "parameters", "failure"),
    [
        ("bsug", {"divisor": "batch"}, "noise floor"),
        ("bsug", {"batch": 50}, "noise floor"),
        ("sgd", {"batch": "min(n, 8)"}, "noise floor"),
        ("sgd", {"step": "min(1, t/20)/4"}, "noise floor"),
        ("gd", {"step": "2/L"}, "oscillation"),
        ("sarah", {"step": "2.5/L"}, "divergence"),
        (own_methods.momentum_bsug, {}, "noise floor"),
        (own_methods.weighted_svrg, {}, "bias"),
        (saga_with(lambda g, old, mean, n: g + old - mean), {}, "noise floor"),
        (saga_with(lambda g, old, mean, n: g - old - mean), {}, "divergence"),
        (saga_with(lambda g, old, mean, n: g - old), {}, "bias"),
        (saga_with(lambda g, old, mean, n: g - old + n * mean), {}, "divergence"),
    ],
)
def test_a_linear_method_that_fails_is_refuted(method, parameters, failure):
    found = falsify(method, parameters=parameters)
    assert (found.verdict, found.to_json()["failure"]) == ("refuted", failure)
    assert recheck_content(json.loads(json.dumps(found.evidence))).verdict == "refuted"


def test_the_floor_of_sgd_is_the_known_one():
    """On ½(w - b)² it is η σ²/(2 (2 - η)), and the points 0 and 1 have σ² = 1/4."""
    example = falsify("sgd", parameters={"step": 0.5}).to_json()["counterexample"]
    assert example["points"] == ["0", "1"]
    assert example["gap"] == pytest.approx(0.5 / 4 / (2 * 1.5))


@pytest.mark.parametrize("step", [{}, {"step": 0.1}])
def test_a_sum_on_which_the_inner_loop_has_no_step_is_not_the_counterexample(step):
    """With n = 2 there is none, and the default step divides by their number."""
    found = falsify("bsug", parameters={"batch": "n/2", **step}).to_json()
    assert (found["failure"], len(found["counterexample"]["points"])) == ("noise floor", 4)


def test_the_caveat_on_bsugs_claim_goes_with_its_verdict():
    assert "We infer this claim" in repr(falsify("bsug"))


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        *((name, {}) for name in ("saga", "svrg", "l-svrg", "sarah", "scsg", "bsug-anchored")),
        (own_methods.adagrad_norm, {}),
        ("sgd", {"step": "1/sqrt(t)"}),
        ("sgd", {"step": "0.001/t"}),
        ("sgd", {"step": "1/log(t + 2)"}),
        ("sgd", {"step": "100/sqrt(t)"}),
        ("sgd", {"step": "min(0.1, 1e8/t)"}),
        ("saga", {"step": 1e-9}),
        ("scsg", {"step": 1e-5}),
    ],
)
def test_a_method_that_converges_is_not_accused_however_slow_it_is(method, parameters):
    found = assert_no_counterexample(method, parameters=parameters, budget=2)
    assert found.to_json()["failure"] is None


@pytest.mark.parametrize(
    ("method", "parameters", "failure"),
    [
        (own_methods.normalised_sgd, {}, "noise floor"),
        ("scsg", {"batch": 2}, "noise floor"),
        ("sgd", {"batch": 256}, "noise floor"),
        ("scsg", {"step": 5}, "divergence"),
        ("sgd", {"step": "1/t**2"}, None),
    ],
)
def test_what_cannot_be_certified_is_measured_and_says_so(method, parameters, failure):
    found = falsify(method, parameters=parameters, budget=2)
    assert (found.verdict, found.evidence) == ("contradicted", None)
    assert failure in (None, found.to_json()["failure"])
    assert "There is no certificate" in found.story["evidence"]


def test_converge_repeats_a_measured_counterexample():
    found = falsify("scsg", parameters={"batch": 2}, budget=1)
    command = found.story["sum"].split("`")[1].replace("METHOD", "scsg")
    status, out, _ = run(shlex.join([*shlex.split(command)[1:], "--json"]))
    assert status == 0
    assert 0.2 < json.loads(out)["gap"] / found.to_json()["counterexample"]["gap"] < 5


def test_the_certificate_of_a_users_file_needs_none_of_it(tmp_path):
    file, out = tmp_path / "mine.py", tmp_path / "mine.json"
    file.write_text(inspect.getsource(own_methods))
    assert run(f"falsify {file}:momentum_bsug --set beta=0.9 --out {out}")[0] == 0
    file.unlink()
    status, text, _ = run(f"recheck {out}")
    assert (status, "own/momentum_bsug/converges" in text) == (0, True)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [({"batch": 0.5}, "no sum of up to"), ({"bach": 3}, "Did you mean"), ({"step": -1}, "step")],
)
def test_bad_parameters_are_named(parameters, cause):
    with pytest.raises(InputError, match=cause):
        falsify("sgd", parameters=parameters)
