"""Bounds that are refuted by their growth alone."""

import pytest
from folders import SAMPLES

from verify.kernel import parse, recheck_content


@pytest.mark.parametrize(
    ("bound", "is_refuted"),
    [
        ("sum(1/(sqrt(t)*log(t)))", False),
        ("sum(log(t)**-2/sqrt(t))", False),
        ("peak(1/log(t))", False),
        ("sum(1/(sqrt(t)*log(t + 1)))", True),
        ("sum(log(t)/sqrt(t))", True),
        ("sum((1 + log(t))/sqrt(t))", True),
        ("sqrt(T)/log(T)", True),
    ],
)
def test_a_bound_that_divides_by_zero_in_an_early_round_is_not_outgrown(bound, is_refuted):
    content = parse(SAMPLES / "periodic-rmsprop-v1.json")
    content["statement"]["bound"] = bound
    assert recheck_content(content).holds == is_refuted
