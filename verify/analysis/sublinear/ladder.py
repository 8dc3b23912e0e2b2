"""Which Lyapunov functions are tried: those for the best rate first, and then the simplest."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.algebra import folded, offset
from theory.expressions.evaluation import Evaluator
from verify.analysis.linear_form import Oracle
from verify.analysis.lyapunov.clocks import OutOfReach, exponent_of
from verify.analysis.lyapunov.combinations import TooEarly
from verify.analysis.lyapunov.induction import Goal, Lyapunov
from verify.analysis.lyapunov.scaled import Scaled
from verify.analysis.lyapunov.search import GoalSearch, Template, power
from verify.analysis.lyapunov.windows import Measure, Window
from verify.analysis.semidefinite import Budget, Solution

HALF = Fraction(1, 2)
WORK = 1_500_000
"""For the first theorem of a search. That is a few seconds."""
WORK_TO_IMPROVE = 400_000
"""For a smaller constant, and again for shorter numbers."""
BUILDING_WORK = 100
"""What stating a program costs for each of its unknowns."""
MOST_UNROLLED = 12
"""The rounds before V's first are unrolled, in one more program each."""
NEARLY_BEST = 1.04
"""A constant that is within this factor of another is not worth a longer proof."""
LARGER_FOR_NOISE = 4, 1, 2
"""Noise may need a larger constant for the rate, or make it worth having. The first of these
factors shows whether there is a solution at all."""
ROUNDS_ON_LINE = 256


class Rung(NamedTuple):
    """A search that succeeded."""

    order: Fraction
    search: GoalSearch
    solution: Solution
    simplest: Template
    """The first template that gave this order."""

    @property
    def constant(self) -> Fraction:
        return self.solution.value(self.search.constant)


def goal_for(method: Scaled, weight: Expr, shift: Fraction | None, noise: Expr = op.ZERO) -> Goal:
    measure, start = (Measure.GRADIENT, "gap_0") if method.nonconvex else (Measure.GAP, "R**2")
    return Goal(measure, {start: Fraction(1)}, noise, weight, shift)


def best_rate(method: Scaled) -> Rung | None:
    """The highest order that is found, with the least constant that is found for it."""
    shift = root_shift(method.settled[1].coefficients)
    rounds, distance = np.arange(1.0, ROUNDS_ON_LINE + 1), _distances(method)
    budget = Budget(WORK)
    for order in _orders(method, shift, distance):
        goal = goal_for(method, power(order, shift), shift)
        # Huber's functions have one gradient all along the path, and rule out a smaller constant.
        least = np.max(rounds ** float(order) / (4 * np.abs(distance) + 2))
        best: Rung | None = None
        for search in _searches(method, goal, order, budget):
            if not (solution := search.program.minimise(search.constant)):
                continue
            found = Rung(order, search, solution, best.simplest if best else search.template)
            if not best or found.constant * NEARLY_BEST < best.constant:
                best, budget.left = found, min(budget.left, WORK_TO_IMPROVE)
            if found.constant < NEARLY_BEST * least:
                break
        if best:
            return best
    return None


def with_noise(method: Scaled, quiet: Rung) -> Rung | None:
    """The same rate and a term for the noise, which grows as slowly as is found.

    The rate's constant C stays as it is, unless a larger one lowers the product of C and D.
    """
    form = method.form
    if any(set(call.argument) - set(form.following) for call in form.of(Oracle.GRADIENT)):
        return None  # The noise at a point that this round's noise has moved may be anything.
    budget, template = Budget(WORK), quiet.simplest._replace(gradients=True)
    for noise in _noises(quiet.search.goal.shift, template):
        search = _built(method, quiet.search.goal._replace(noise=noise), template, budget)
        if not search:
            break
        found = []
        for factor in LARGER_FOR_NOISE:
            program = search.program.where(search.constant - factor * quiet.constant)
            if solution := program.minimise(search.floor):
                found.append((factor * solution.value(search.floor), solution))
                budget.left = min(budget.left, 2 * WORK_TO_IMPROVE)
            elif not found:
                break
        if found:
            return Rung(quiet.order, search, min(found, key=lambda pair: pair[0])[1], template)
    return None


def for_goal(method: Scaled, goal: Goal, floor: Fraction) -> Lyapunov | None:
    """One with C = 1 and this D."""
    ends = Evaluator({op.ROUND: np.array([2.0**20, 2.0**21])})(goal.weight) + np.zeros(2)
    if not (np.isfinite(ends).all() and ends.min() > 0):
        return None
    needed, budget = math.log2(ends[1] / ends[0]), Budget(WORK)
    for order in reversed(_orders(method, goal.shift, _distances(method))):
        for search in _searches(method, goal, order, budget) if order > needed - 0.01 else ():
            search.program.require_zero(search.constant - 1)
            search.program.require_zero(search.floor - floor)
            if solution := search.program.solve():
                return search.lyapunov(solution)
    return None


def tidied(found: Rung) -> Lyapunov:
    found.search.program.budget.left = WORK_TO_IMPROVE
    return found.search.tidied(found.solution)


def root_shift(formulas: Expr) -> Fraction | None:
    """The c ≥ 0 of a root of t + c, if there is one."""
    roots = (node for node in formulas.parts() if (exponent_of(node) or 1).denominator == 2)
    shifts = (offset(node.args[0], op.ROUND) for node in roots)
    return next((shift for shift in shifts if shift is not None and shift >= 0), None)


def _distances(method: Scaled) -> np.ndarray:
    """How far the output has come after each round, down a slope of 1."""
    return np.array([1 - output for _, output in method.on_line(1, ROUNDS_ON_LINE)])


def _orders(method: Scaled, shift: Fraction | None, distance: np.ndarray) -> list[Fraction]:
    """No method beats 1/t², or 1/t without convexity, or the pace at which it goes down a slope."""
    with np.errstate(all="ignore"):
        pace = np.log2(distance[-1] / distance[len(distance) // 2 - 1])
    orders = [Fraction(2), Fraction(1)] if shift is None else [3 * HALF, Fraction(1), HALF]
    highest = min(1 if method.nonconvex else 2, pace + 0.25)
    return [order for order in orders[:-1] if order <= highest] + orders[-1:]


def _templates(method: Scaled, order: Fraction, shift: Fraction | None) -> list[Template]:
    first, spacing = method.settled[0], Fraction(1) if shift is None else HALF

    def powers(low: int, high: Fraction) -> tuple[Fraction, ...]:
        return tuple(k * spacing for k in range(low, int(high / spacing) + 1))

    plain = Template(powers(0, order), first, gradients=False)
    if shift is not None:
        return [plain, *(Template(powers(low, order), first) for low in (-1, -2))]
    # The tight bound for gradient descent weighs the last gradient by t².
    wider = Template(powers(0, order if method.nonconvex else Fraction(2)), first)
    varies = method.settled[1].coefficients.has(op.ROUND)
    return [
        plain,
        wider,
        *([wider._replace(fractional=True)] if varies else []),
        wider._replace(memory=True),
        Template(powers(-1, max(wider.powers)), first, fractional=True),
        wider._replace(first=first + 3, fractional=varies),
    ]


def _searches(method: Scaled, goal: Goal, order: Fraction, budget: Budget) -> Iterator[GoalSearch]:
    for template in _templates(method, order, goal.shift):
        if search := _built(method, goal, template, budget):
            yield search


def _built(method: Scaled, goal: Goal, template: Template, budget: Budget) -> GoalSearch | None:
    if method.settled[0] > MOST_UNROLLED:
        raise OutOfReach(f"its rounds take one form only after more than {MOST_UNROLLED} of them")
    while template.first <= MOST_UNROLLED and budget.left > 0:
        try:
            search = GoalSearch(partial(Window, method), goal, template, budget)
        except TooEarly:
            template = template._replace(first=template.first + 1)
        else:
            budget.left -= BUILDING_WORK * search.program.size
            return search
    return None


def _noises(shift: Fraction | None, template: Template) -> list[Expr]:
    """In a round the noise adds at most the square of the greatest coefficient of V."""
    most = 2 * max(template.powers)
    if shift is None:
        return [power(Fraction(k), None) for k in range(1, int(most) + 2)]
    added = (power(k * HALF, shift) for k in range(-2, int(2 * most) + 1))
    return [op.ROUND if term is op.ONE else op.UPTO(folded(term), op.ROUND) for term in added]
