"""A bound, held against horizons that no run reaches step by step.

On a quadratic, a linear method whose rounds are alike gets there by a power of a matrix, which can
refute. For any method, the power of T that it follows on its hardest problems is carried on. That
is a guess, so it only casts doubt, and every choice in it errs on the side of the claim.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np
from flint import arb

from online_convex.data.rows import Array
from theory.errors import InputError
from theory.expressions import Expr, Role, number
from theory.expressions import operations as op
from theory.expressions.algebra import simplified
from theory.expressions.evaluation import Evaluator
from theory.settings import Statement, smooth
from verify.decisions.float_runs import Sides, measure
from verify.decisions.instances import Instance
from verify.decisions.problems import Problem, Shape, side_by_side
from verify.decisions.targets import Target
from verify.decisions.witnesses import open_fields
from verify.kernel import intervals as iv
from verify.kernel import matrix_powers
from verify.kernel.enclosures import enclose
from verify.kernel.exact_numbers import rational
from verify.kernel.interval_runs import of_schedule
from verify.kernel.intervals import Interval, Unproved
from verify.verdicts import Attempt, Verdict

NAME = "far horizons"
_DOUBLINGS = (12, 14, 16, 20, 24, 32, 48, 128, 320, matrix_powers.MAX_DOUBLINGS)
_FOR_ALL, _FOR_SOME = (16, 48), (320, matrix_powers.MAX_DOUBLINGS)
"""Those that every instance is tried at, and those that only a logarithm needs."""
_NEAR_ONE_OVER_T = (-8, -4, -1, 1, 4, 8)
"""The hardest curvature is about L/T, and 2 to these powers allows for steps and momenta."""
_FLATTEST = Fraction(1, 10**99)
"""The least μ that a file can hold."""

MEASURED = (64, 256, 1024)
_WITH_NOISE, _NOISY_RUNS = (16, 64, 256), 2**15
"""So many runs give a mean to under 1%, and an exponent to about 0.01."""
_SIZES, _CLOSER = np.geomspace(0.5, 1e-8, 100), 400
_FAR, _FAR_FOR_SUMS = (16, 32, 64, 256, 3000), 4
"""The doublings to which a trend is carried. A sum is enclosed at only the first few."""
_STEADY = 0.05
"""The most by which an exponent may change from one stretch of horizons to the next."""
_EXACTLY = 0.004
"""An exponent that is so near to a half or a third is taken to be one."""
_UNCERTAIN = 0.03
"""Any other is taken to be so much smaller, for a slow average in the method can pass for that."""
_SLACK = 1.25
"""A trend must pass the bound by this factor, for its terms of lower order are not known."""


def far_runs(target: Target) -> Attempt:
    """On smooth functions."""
    found = _by_matrix_powers(target) or _by_trend(target) or _by_trend_with_noise(target)
    return found or Attempt(NAME, "no power of a matrix and no trend passes the bound")


def _by_matrix_powers(target: Target) -> Attempt | None:
    some = [target.instances[0]]
    if smooth.MU in some[0].values:
        values = {**some[0].values, smooth.MU: number(_FLATTEST)}
        some.append(replace(some[0], values=values, least=float(_FLATTEST)))
    for instances, horizons in ((target.instances, _FOR_ALL), (some, _FOR_SOME)):
        for instance in instances:
            if any(_breach(target, instance, doublings) for doublings in horizons):
                return next(filter(None, (_breach(target, instance, k) for k in _DOUBLINGS)))
    return None


def _breach(target: Target, instance: Instance, doublings: int) -> Attempt | None:
    statement, start = target.statement, instance.values[smooth.RADIUS].label
    known = {**instance.known, op.ITERATE: np.array([rational(start)])}
    # Once T is far above κ, the curvature L/T is not of the class.
    is_flat = instance.least <= math.ldexp(instance.most, -doublings - min(_NEAR_ONE_OVER_T))
    flat = [doublings + power for power in _NEAR_ONE_OVER_T] + [doublings // 2] if is_flat else []
    for halvings in (None, 0, *flat):
        with suppress(Unproved, InputError):
            words = matrix_powers.breach(target.claim, statement, known, doublings, halvings)
            fields = {"kind": matrix_powers.KIND, **open_fields(statement, instance.known)}
            fields["constants"] = {k: _short(Fraction(v)) for k, v in fields["constants"].items()}
            fields |= {"start": str(start), "doublings": doublings}
            fields |= {} if halvings is None else {"halvings": halvings}
            if content := target.certified(fields):
                reason = f"{words}, on a quadratic with {instance}"
                return Attempt(NAME, reason, Verdict.REFUTED, content)
    return None


def _short(value: Fraction) -> str:
    return "1e-99" if value == _FLATTEST else str(value)


def _by_trend(target: Target) -> Attempt | None:
    """With strong convexity, a power of T gives way in the end to a linear rate."""
    statement, instance = target.statement, target.instances[0]
    if instance.least > 0:
        return None
    count = 3 if smooth.has_penalty(statement.graph) else 2
    families, sizes = np.repeat(range(count), len(_SIZES)), np.tile(_SIZES, count)
    worst = _ratios(statement, instance, families, sizes).argmax(axis=0)
    # A closer look about the worst of each horizon, since a ripple would pass for an exponent.
    between = np.geomspace(_SIZES[1] / _SIZES[0], _SIZES[0] / _SIZES[1], _CLOSER)
    closer = np.repeat(families[worst], _CLOSER), np.outer(sizes[worst], between).ravel()
    ratios = _ratios(statement, instance, *closer).max(axis=0)
    return _carried_on(statement, instance, MEASURED, ratios, "on Huber functions and quadratics")


def _by_trend_with_noise(target: Target) -> Attempt | None:
    """On the steepest quadratic the start is soonest forgotten, and the noise is what is left."""
    statement, instance = target.statement, target.instances[0]
    if not statement.noisy or statement.quantity not in smooth.MEASURES:
        return None
    steepest = side_by_side([(Shape("quadratics", (1,)), instance)])
    (ratios,) = measure(statement, steepest, [instance], _WITH_NOISE, _NOISY_RUNS).ratios()
    return _carried_on(statement, instance, _WITH_NOISE, ratios, "on a quadratic with noise")


def _carried_on(
    statement: Statement, instance: Instance, horizons: Sequence[int], ratios: Array, where: str
) -> Attempt | None:
    with suppress(Unproved), np.errstate(invalid="ignore"):
        bound = Bound.on(statement, instance)
        attained = ratios * [float(bound.at(horizon).high) for horizon in horizons]
        schedules = [value.substitute(instance.values) for value in statement.fixed.values()]
        return doubt(bound, horizons, attained, schedules, where)
    return None


def after_a_cycle(target: Target, instance: Instance, sides: Sides) -> Attempt | None:
    """On such a function the gap does not fall, so a bound that tends to 0 fails in the end."""
    last, bound = int(sides.horizons[-1]), Bound.on(target.statement, instance)
    if target.statement.quantity not in (smooth.GAP, smooth.SQUARED_DISTANCE):
        return None
    with suppress(Unproved):
        level = sides.ratios()[0, sides.horizons > last // 2].max() * float(bound.at(last).high)
        if level > 0 and (doublings := bound.first_below(level / _SLACK, last, 0)):
            reason = f"the method can fail to converge, and so pass the bound by T = 2^{doublings}"
            return Attempt("cycles", reason, Verdict.INCONCLUSIVE)
    return None


def _ratios(statement: Statement, instance: Instance, families: Array, sizes: Array) -> Array:
    """On Huber functions by their width, quadratics by their curvature, and ℓ₁ by its weight."""
    huber, quadratic, penalty = (np.equal(families, k)[:, None, None] for k in range(3))
    size, radius, most = sizes[:, None, None], instance.radius, instance.most
    batch = Problem(
        knots=(-size * radius, size * radius),
        curvatures=[most * (quadratic * size + huber * inside) for inside in (0, 1, 0)],
        weight=penalty * size * most * radius,
        **dict.fromkeys(("optimum", "tilt", "resolution"), 0.0),
        start=radius,
    )
    return measure(statement, batch, [instance] * len(sizes), MEASURED).ratios()


class Bound:
    """A claim's bound as a function of the horizon alone, once `values` are put in."""

    def __init__(self, statement: Statement, values: Mapping[Expr, Expr]) -> None:
        tests = op.AND(op.TRUE, *statement.assumptions.values(), *statement.required.values())
        self.claim = statement.claim
        self._formulas = op.TOGETHER(statement.bound, tests).substitute(values)

    @classmethod
    def on(cls, statement: Statement, instance: Instance) -> "Bound":
        """On smooth functions. Only its shape in T is used, so any initial gap serves."""
        return cls(statement, {**instance.values, smooth.INITIAL_GAP: op.ONE})

    def at(self, horizon: int) -> Interval:
        """It stops unless the assumptions surely hold there."""
        formulas = self._formulas.substitute({op.HORIZON: number(horizon)})
        bound, tests = simplified(formulas.transform(_of_schedules)).args
        known = {op.ROUND: (iv.rounds(horizon, horizon),)}
        for statistic in filter(op.is_schedule, op.TOGETHER(bound, tests).find(Role.STATISTIC)):
            known[statistic] = (of_schedule(statistic, horizon),)
        if not iv.surely(enclose(tests, known)):
            raise Unproved("an assumption may not hold")
        return enclose(bound, known)

    def first_below(self, value: float, start: int, exponent: float) -> int | None:
        """The first doublings at which it is surely below value·(T/start)^exponent."""
        for doublings in _FAR[: _FAR_FOR_SUMS if self._formulas.has(op.SUM) else None]:
            with suppress(Unproved):
                if self.at(2**doublings).high < value * (arb(2**doublings) / start) ** exponent:
                    return doublings
        return None


def _of_schedules(node: Expr) -> Expr:
    """`at` and `constant` of a formula in t, worked out."""
    if node.op not in (op.AT, op.CONSTANT) or not op.is_schedule(node.args[0]):
        return node
    if node.op is op.CONSTANT:
        return number(not node.args[0].has(op.ROUND))
    return node.args[0].substitute({op.ROUND: node.args[1]})


def doubt(
    bound: Bound,
    horizons: Sequence[int],
    attained: Array,
    schedules: Iterable[Expr],
    where: str,
) -> Attempt | None:
    """From the quantity's worst values at three horizons, each four times the one before."""
    exponent = _exponent(attained)
    if exponent is None or not all(_keeps_its_order(value, horizons[-1]) for value in schedules):
        return None
    if not (doublings := bound.first_below(attained[-1] / _SLACK, horizons[-1], exponent)):
        return None
    reason = (
        f"{where}, {bound.claim.quantity} goes as T^{exponent:.3g} or worse up to T = "
        f"{horizons[-1]:,}. If it goes on so, it passes the bound by T = 2^{doublings}"
    )
    return Attempt(NAME, reason, Verdict.INCONCLUSIVE)


def _exponent(attained: Array) -> float | None:
    """The least p for which values at T, 4T and 16T may well go on as T^p, if they follow any."""
    if not all(0 < value < np.inf for value in attained):
        return None
    first, second = np.diff(np.log(attained)) / np.log(4)
    if abs(change := second - first) > _STEADY:
        return None
    # These are the limits if the terms of lower order fall off as 1/T, and as 1/√T.
    for limit in (second + change / 3, second + change):
        if abs((plain := float(Fraction(limit).limit_denominator(3))) - limit) < _EXACTLY:
            return plain
    # Where a logarithm makes the exponent fall, some four times its last fall is still to come.
    return float(second + 6 * min(change, 0) - _UNCERTAIN)


def _keeps_its_order(schedule: Expr, horizon: int) -> bool:
    """Whether it has the same power of t at this horizon and far beyond, unlike 1/(t + 10⁶)."""
    times = np.array([horizon, 4 * horizon, 1e15, 4e15])
    if not schedule.variables or schedule.variables - {op.ROUND, op.HORIZON}:
        return not schedule.has(op.ROUND, op.HORIZON)
    values = Evaluator(dict.fromkeys((op.ROUND, op.HORIZON), times))(schedule)
    with np.errstate(all="ignore"):
        near, _, far = np.diff(np.log(np.abs(values))) / np.log(4)
    return bool(abs(near - far) < _STEADY)
