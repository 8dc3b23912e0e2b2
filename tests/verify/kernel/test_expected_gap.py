"""The exact expected gap, against every run of the reference interpreter, and its certificates."""

import copy
from fractions import Fraction
from functools import cache
from itertools import permutations, product

import numpy as np
import own_methods
import pytest
from flint import fmpq, fmpq_poly
from interpreter import Problem, Run

from optaudit import Claim, InputError, falsify
from theory.catalogue import find_finite_sum_method
from theory.expressions import operations as op
from theory.methods.graph import Law
from theory.methods.parameters import choose_readings
from theory.methods.programs import PROGRAMS
from verify.falsifier.small_sums import seek_counterexample, settings_for
from verify.kernel import expected_gap, recheck_content, stated_rules
from verify.kernel.exact_numbers import fraction
from verify.kernel.fields import Fields
from verify.kernel.moments import Moments, Work
from verify.kernel.quadratic_sums import QuadraticSum, filled


def quadratics(n):
    curvatures, points = (1, "1/3", "1/2")[:n], (2, -1, "1/5")[:n]
    return QuadraticSum(tuple(map(Fraction, curvatures)), tuple(map(Fraction, points)), Fraction(3))


def law(draw, size, n):
    if draw.law is Law.COIN:
        return [(0, 1 - size), (1, size)]
    if draw.law is Law.UNIFORM:
        return [(face + 1, 1 / size) for face in range(int(size))]
    every = product(range(n), repeat=int(size)) if draw.law is Law.SAMPLE else None
    rows = list(map(list, every or permutations(range(n), int(size))))
    return [(own, Fraction(1, len(rows))) for own in rows]


def enumerated(graph, settings, problem, rounds, steps):
    """The expected gap, from one run for each sequence of draws."""
    values = {k: v if v.value is None else v.value for k, v in settings.values.items()}
    oracle = Problem(problem.n, lambda i, w: problem.curvatures[i] * (w - problem.points[i]))
    total, waiting = 0, [[]]
    while waiting:
        choices, chances = waiting.pop(), []

        def draw(which, size, choices=choices, chances=chances):
            outcomes = law(which, size, problem.n)
            if len(chances) == len(choices):
                waiting.extend([*choices, other] for other in range(1, len(outcomes)))
                choices.append(0)
            value, chance = outcomes[choices[len(chances)]]
            chances.append(chance)
            return value

        run = Run(graph, values, oracle, np.array([problem.start]), draw)
        for run.s in range(1, rounds + 1):
            run.advance(steps)
        total += np.prod(chances) * problem.curvature / 2 * (run.output[0] - problem.optimum) ** 2
    return total


@pytest.mark.parametrize(
    ("method", "given", "n", "rounds", "steps"),
    [
        ("bsug", {"snapshot": "random", "step": 0.3}, 3, 2, 1),
        ("bsug-anchored", {"step": 0.3}, 3, 2, 1),
        ("svrg", {"inner": 3}, 2, 2, 1),
        ("sarah", {"inner": 2, "step": "1/(t + 1)"}, 2, 2, 1),
        ("saga", {}, 2, 3, 2),
        ("b-nice-saga", {"batch": 2}, 3, 1, 2),
        ("l-svrg", {"p": "1/3"}, 2, 2, 2),
        ("page", {"step": 0.5}, 2, 2, 2),
        ("heavy-ball", {"batch": 1, "alpha": "1/(s + t)"}, 2, 2, 2),
        (own_methods.momentum_bsug, {}, 3, 1, 1),
        (own_methods.stale_svrg, {}, 2, 3, 1),
        (own_methods.weighted_svrg, {"inner": 2}, 2, 3, 1),
    ],
)
def test_the_moments_are_those_of_all_runs(method, given, n, rounds, steps):
    method, problem = find_finite_sum_method(method), quadratics(n)
    settings = settings_for(method, given, problem)
    graph = method.graph(settings.readings)
    run = Moments(filled(graph, problem.constants | settings.definitions), problem, Work())
    for _ in range(rounds):
        run.advance()
    assert fraction(run.error()[0]) == enumerated(graph, settings, problem, rounds, steps)


def test_stability_is_that_of_the_roots():
    random, seen = np.random.default_rng(0), set()
    for degree in [1, 2, 3, 5, 8] * 20:
        coefficients = [*random.integers(-6, 7, degree).tolist(), 10]
        largest = abs(np.roots(coefficients[::-1])).max(initial=0)
        seen.add(stable := expected_gap.is_stable(fmpq_poly(coefficients), Work()))
        assert stable == (largest < 1 - 1e-9)
    assert seen == {True, False}


def test_a_recurrence_has_only_the_roots_that_the_sequence_shows():
    terms = [fmpq(7) + fmpq(1, 2) ** k + (k == 0) for k in range(12)]
    found = expected_gap.shortest_recurrence(terms, 6, Work())
    assert sorted(root for root, _ in found.roots()) == [0, fmpq(1, 2), 1]
    assert expected_gap._limit(terms, found, Work()) == 7


@pytest.mark.parametrize(
    "method", [*PROGRAMS.values(), own_methods.weighted_svrg, own_methods.stale_svrg], ids=repr
)
def test_a_stated_program_is_read_back_as_its_graph(method):
    graph = method.graph(choose_readings(method, {})).essential()
    fields = stated_rules.stated(graph)
    read = stated_rules.read_rule(Fields(fields | {"method": "m"}, ""), method.defaults).graph({})
    assert stated_rules.stated(read) == fields
    assert (read.draws, read.whole.variables) == (graph.draws, graph.whole.variables)
    assert read.whole.find(op.BATCH_GRADIENT) == graph.whole.find(op.BATCH_GRADIENT)


BY_J = "-batch_gradient(x, drawn_j)"


@cache
def certificate():
    return falsify(own_methods.saga_with(lambda g, old, mean, n: g - old / 2 + mean)).evidence


def changed(statement=(), **fields):
    content = copy.deepcopy(certificate())
    content["statement"] |= dict(statement)
    return recheck_content(content | fields)


def test_a_certificate_states_the_program_and_fails_once_that_is_mended():
    assert "drawn.i is a draw: subset, of size 1" in "\n".join(changed().lines)
    mended = changed({"step": certificate()["statement"]["step"].replace("/2", "")})
    assert (changed().holds, mended.holds) == (True, False)
    assert "the expected gap tends to 0 with" in mended.reason


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"points": [1, 1]}, "tends to 0"),
        ({"parameters": {"step": "1/t"}}, "not all alike"),
        ({"parameters": {"step": "min(1/3, 100/t)"}}, "not all alike"),
        ({"parameters": {"step": "where(s < 1e9, 1/3, 1/t)"}}, "not all alike"),
        ({"parameters": {"step": "sqrt(2)"}}, "no fraction"),
        ({"statement": {"assumptions": {"no noise": "sigma == 0"}}}, "is not met"),
        ({"statement": {"assumptions": {"early": "t <= 100"}}}, "cannot be shown"),
        ({"statement": {"requires": {"many rows": "n > 5"}}}, "is not met"),
        ({"statement": {"bound": "gap_0"}}, "failure is not met"),
        ({"statement": {"step": "-step*x*x"}}, "not linear"),
        (
            {"statement": {"draws": {"i": {"subset": "1"}, "j": {"subset": "3"}}, "step": BY_J}},
            "range",
        ),
    ],
)
def test_what_does_not_refute_is_inconclusive(change, cause):
    result = changed(**change)
    assert not result.holds
    assert cause in result.reason


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"curvatures": [1, -1]}, "none negative"),
        ({"curvatures": [1]}, "one for each"),
        ({"curvatures": [1] * 200, "points": [0] * 200}, "too much work"),
        ({"statement": {"step": "drawn_i*x"}}, "rows are out of place"),
        ({"statement": {"step": "batch_gradient(x, 1)"}}, "rows are out of place"),
        ({"statement": {"step": "old_table"}}, "a table is no vector"),
        ({"statement": {"step": "loop_step*x"}}, "cannot use k in its step"),
        ({"statement": {"step": "lookup(x)"}}, "takes 2 arguments"),
        ({"statement": {"draws": {"i": {"subset": "x"}}}}, "cannot use x in a size"),
        ({"statement": {"draws": {"i": {"normal": "1"}}}}, "unknown law"),
        ({"statement": {"loop": {"length": "2", "kept": "2"}}}, "cannot use t in its step"),
        ({"claim": "saga/converges"}, "must begin own/"),
    ],
)
def test_a_malformed_certificate_is_bad_input(change, cause):
    with pytest.raises(InputError, match=cause):
        changed(**change)


@pytest.mark.parametrize(
    ("method", "claim", "is_false"),
    [
        ("saga", {"bound": "gap_0*(1 - mu/L)**t"}, True),
        ("sgd", {"bound": "gap_0*0.999**t", "assumptions": {"small": "step*L <= 0.01"}}, True),
        (own_methods.momentum_bsug, {"bound": "10*gap_0/s"}, True),
        ("gd", {"bound": "gap_0", "equality": True}, True),
        ("gd", {"bound": "gap_0*(1 - mu/L)**t"}, False),
        ("sgd", {"bound": "L/2*((1 - step*mu)**t*distance_0**2 + 2*step*sigma**2/mu)"}, False),
        ("sgd", {"bound": "gap_0", "assumptions": {"no noise": "sigma == 0"}}, False),
    ],
)
def test_a_bound_is_refuted_only_if_it_is_false(method, claim, is_false):
    found = seek_counterexample(Claim(id="mine", method=method, quantity="gap", **claim))
    assert bool(found and recheck_content(found).verdict == "refuted") == is_false
