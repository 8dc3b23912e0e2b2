"""A proof of the bound that a claim states."""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import partial

import numpy as np

from theory.expressions import Expr, Role, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.evaluation import Evaluator, approximate
from theory.expressions.operations import ONE, ROUND, ZERO
from theory.expressions.printing import written
from theory.proofs.derivations import Derivation
from theory.settings.smooth import INITIAL_GAP, RADIUS, SIGMA, L
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.induction import Lyapunov, T, conclude, in_round
from verify.analysis.lyapunov.scaled import Scaled
from verify.analysis.sublinear import ladder

_SUM = op.LOCAL.named("sum")
"""Stands for a sum over the rounds, in the term for the noise."""


def proof_for(method: Scaled) -> Callable[[Derivation], None] | None:
    """By a Lyapunov function for the bound, or else for a power of T that seems to lie below it."""
    bound = method.statement.bound.substitute({op.HORIZON: ROUND})
    sums = bound.find(op.SUM)
    bound = bound.substitute(dict.fromkeys(sums[:1], _SUM))
    allowed = {ROUND, L, _start(method), SIGMA, _SUM}
    if bound.has(Role.STATISTIC, Role.STATEMENT) or not bound.variables <= allowed:
        return None
    with suppress(OutOfReach):
        if found := _for_the_bound(method, bound, sums):
            return partial(conclude, found)
    if method.statement.noisy or sums or not (best := ladder.best_rate(method)):
        return None
    sizes, rounds = np.geomspace(1e-6, 1e6, 5), np.geomspace(1, 1e12, 200).round()
    grid = np.meshgrid(rounds, sizes, sizes)
    evaluate = Evaluator(dict(zip((ROUND, L, _start(method)), grid, strict=True)))
    own = best.constant * _first_term(method) / best.search.goal.weight
    if not np.all(evaluate(own) <= evaluate(bound)):
        return None
    per_l = bound / method.statement.fixed.get(L, L)
    rate = folded(_at(method, per_l, ONE, ZERO) - _at(method, per_l, ZERO, ZERO))
    return partial(_weakened, best.search.lyapunov(best.solution), rate)


def _weakened(found: Lyapunov, rate: Expr, p: Derivation) -> None:
    """The claim has this rate in place of the constant over the weight."""
    (start,) = found.goal.start
    if found.method.nonconvex:
        least = p.axiom("lower bound", v="at(x, 1)")
        square = p.axiom("squared norm", v="grad_P(at(x, 1))")
        p.remember(p.show("gap_0 >= 0", "1/(2*L)" * least, "1/(2*L)" * square))
    slower = op.AT_MOST(found.constant / found.goal.weight, rate)
    conclude(found, p, f"L*{start}" * p.show(written(in_round(slower, T))))


def _for_the_bound(method: Scaled, bound: Expr, sums: list[Expr]) -> Lyapunov | None:
    """It must be a formula in T times L R² or L gap_0, plus perhaps one times σ²."""
    smoothness = method.statement.fixed.get(L, L)
    variance = SIGMA**2 if method.nonconvex else SIGMA**2 / smoothness
    rate = _at(method, bound / smoothness, ONE, ZERO)
    noise = _at(method, bound / variance, ZERO, ONE)
    relative, constant = folded(noise / rate, defined=True), Fraction(1)
    if sums:
        value = approximate(relative.substitute({ROUND: ONE, _SUM: ONE}))
        if not math.isfinite(value):
            return None
        constant = Fraction(value).limit_denominator()
        noise, relative = number(constant) * _SUM * rate, op.UPTO(sums[0].args[0], ROUND)
    evaluate = Evaluator({ROUND: 7, L: 3, _start(method): 5, SIGMA: 2, _SUM: 11})
    rebuilt = rate * _first_term(method) + noise * variance
    if rate.has(_SUM) or not math.isclose(evaluate(bound), evaluate(rebuilt)):
        return None
    shift = ladder.root_shift(op.TOGETHER(method.settled[1].coefficients, bound, *sums))
    return ladder.for_goal(method, ladder.goal_for(method, 1 / rate, shift, relative), constant)


def _at(method: Scaled, formula: Expr, start: Expr, sigma: Expr) -> Expr:
    values = {L: ONE, _start(method): start, SIGMA: sigma}
    return folded(formula.substitute(values), defined=True)


def _start(method: Scaled) -> Expr:
    return INITIAL_GAP if method.nonconvex else RADIUS


def _first_term(method: Scaled) -> Expr:
    return method.statement.fixed.get(L, L) * (INITIAL_GAP if method.nonconvex else RADIUS**2)
