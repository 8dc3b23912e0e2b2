"""The search for sublinear rates, against known worst cases. The kernel is not involved."""

from fractions import Fraction
from functools import partial

import pytest

from theory.catalogue import find_smooth_method
from theory.claims import Claim
from theory.expressions.operations import ROUND
from theory.settings import resolve
from verify.analysis.lyapunov.scaled import scaled
from verify.analysis.lyapunov.search import GoalSearch, Template
from verify.analysis.lyapunov.windows import Window
from verify.analysis.semidefinite import Budget
from verify.analysis.sublinear.ladder import goal_for


def least_constant(name, order, degree):
    rule = find_smooth_method(name)
    method = scaled(resolve(Claim(id="rate", method=rule, on="convex", bound=0), rule, {}))
    template = Template(tuple(map(Fraction, range(degree + 1))), method.settled[0])
    goal = goal_for(method, ROUND**order, None)
    search = GoalSearch(partial(Window, method), goal, template, Budget())
    solution = search.program.minimise(search.constant)
    return solution and solution.value(search.constant)


@pytest.mark.parametrize(
    ("name", "order", "degree", "best"),
    [("gd", 1, 1, 0.5), ("gd", 1, 2, 0.25), ("nesterov", 2, 2, 2), ("fista", 2, 2, 2)],
)
def test_a_template_gives_its_known_constant(name, order, degree, best):
    assert best <= least_constant(name, order, degree) <= 1.01 * best


@pytest.mark.parametrize("degree", [2, 3, 4])
def test_descent_has_no_accelerated_potential(degree):
    assert least_constant("gd", 2, degree) is None
