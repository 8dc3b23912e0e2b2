"""Formulas are read as arithmetic, and nothing else is."""

import math
import random
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from theory.errors import InputError
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import parse_number
from theory.expressions.operations import ROUND
from theory.expressions.printing import readable, written
from theory.settings.losses import LABEL, PREDICTION, loss_named

PYTHON = {"sqrt": math.sqrt, "floor": math.floor, "where": lambda test, a, b: a if test else b}

formulas = st.recursive(
    st.sampled_from(["t", "2", "0.3", "7"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "({} + {})",
                "({} - {})",
                "{} * {}",
                "{} / (1 + abs({}))",
                "max({}, {})",
                "min({}, {})",
                "sqrt(abs({})) * -{}",
                "where(t > 3 and not t == 5, {}, {})",
                "({})**2 + {}",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


def value(text, t):
    return Evaluator({ROUND: t})(parse_number(text, "it", ["t"]))


@settings(max_examples=150)
@given(formulas, st.integers(1, 9))
def test_a_formula_means_what_it_does_in_python_and_survives_writing(text, t):
    expected = pytest.approx(eval(text, PYTHON | {"t": t}), rel=1e-9, abs=1e-6)
    assert value(text, t) == expected
    assert value(written(parse_number(text, "it", ["t"])), t) == expected


@pytest.mark.parametrize(
    "text", ["t % 49", "(t - 1) // 49", "floor((t - 1)/49)", "t/49 == floor(t/49)"]
)
def test_whole_numbers_stay_whole(text):
    rounds = range(1, 500)
    assert value(text, np.array(rounds, float)).tolist() == [
        eval(text, PYTHON | {"t": t}) for t in rounds
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').getcwd()", "not arithmetic"),
        ("t.real", "not arithmetic"),
        ("[t]", "not arithmetic"),
        ("'t'", "not arithmetic"),
        ("open(t)", "unknown function 'open'"),
        ("sqr(t)", "Did you mean 'sqrt'"),
        ("0.5/sqrt(x)", "unknown name 'x'"),
        ("t > 3 & t < 5", "comparisons in brackets"),
        ("0.5 t", "cannot read"),
        ("", "cannot read"),
        ("sqrt(t, 2)", "takes 1"),
        ("max()", "no argument"),
        ("max(t)", "use peak or least"),
        ("norm(t)", "apply to vectors"),
        ("1/0", "divides by zero"),
        ("sqrt(-1)", "not a real number"),
        ("1e999", "too large"),
        ("9**9**9", "too large"),
        ("(2 + pi)**1000", "too large"),
        ("t*(((2**60)**60)**60)**60", "too large"),
        ("-" * 100 + "t", "nest at most"),
        ("t+" * 2000 + "t", "at most 2000 characters"),
    ],
)
def test_what_is_not_arithmetic_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_number(text, "it", ["t"])


TOKENS = [*"tt0129()+-*/%<,", "**", "0.5", "1e99", "==", " and ", "sqrt(", "log(", "max(", "where("]


def test_any_text_is_a_formula_or_a_clear_error():
    rng, read, causes = random.Random(0), 0, []
    for _ in range(3000):
        text = "".join(rng.choices(TOKENS, k=rng.randint(1, 6)))
        try:
            found = value(text, 2.0)
        except InputError as error:
            causes.append(str(error))
            continue
        # Python raises for some values that are infinite or undefined here.
        with suppress(ArithmeticError, ValueError):
            expected = eval(text, PYTHON | {"log": math.log, "t": 2.0})
            if " and " not in text and not isinstance(expected, complex):
                assert found == pytest.approx(float(expected)), text
                read += 1
    assert min(read, len(causes)) > 100
    assert all(cause.startswith("it: ") for cause in causes)


@pytest.mark.parametrize(
    ("loss", "slope"),
    [("abs(z)", 1), ("abs(-2*z)", 2), ("abs(z) - max(z, 0)", 0), ("max(-z, 3*z, z)", 3)],
)
def test_the_slope_at_a_kink_is_the_right_derivative(loss, slope):
    assert Evaluator({PREDICTION: 0.0, LABEL: 0.0})(loss_named(loss).slope) == slope


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        ("a*(b/c)*d", "a b/c · d"),
        ("1/3*a", "1/3 · a"),
        ("a/b*c", "a/b · c"),
        ("0.5*a*b", "0.5 a b"),
    ],
)
def test_a_factor_after_a_fraction_is_not_taken_for_part_of_its_divisor(formula, text):
    assert readable(parse_number(formula, "it", "abcd")) == text
