"""A regret bound held against one run, at every horizon."""

import numpy as np
import sympy
from numpy.typing import NDArray

from online_convex.evaluation import Evaluator
from online_convex.rows import Array
from theory.claims import Claim
from verify.statements import Statement, regret_constants
from verify.verdicts import Finding, Verdict, inconclusive

ROUNDING = 1e-11
"""The relative error allowed to a sum over rounds: 2¹⁵ additions at a time, each off by 2⁻⁵³."""


def growth_exponent(horizons: Array, values: Array) -> float | None:
    """The slope of log value on log T over the last two decades, if the values are positive."""
    late = horizons >= max(np.sqrt(horizons[-1]), horizons[-1] / 100, 10)
    if late.sum() < 4 or not (np.isfinite(values[late]) & (values[late] > 0)).all():
        return None
    return float(np.polyfit(np.log(horizons[late]), np.log(values[late]), 1)[0])


def judge(statement: Statement, evaluate: Evaluator, horizons: Array, gaps: Array) -> Finding:
    """The verdict of a run. `gaps` certify the comparators, and are NaN where there is none."""
    claim, count = statement.claim, len(horizons)
    if np.isnan(gaps[-1]):
        return inconclusive(claim, "no best point exists, so the claim does not apply")
    unmet, inside = statement.unmet(evaluate, count)
    if unmet:
        return inconclusive(claim, unmet)
    measured, bound, trivial, size = (
        statement.series(evaluate, expr, count)
        for expr in (
            statement.quantity,
            statement.bound,
            regret_constants()["trivial"],
            statement.magnitude,
        )
    )
    inside |= bool(claim.limit)
    inside &= np.isfinite([measured, bound, trivial, size]).all(axis=0) & ~np.isnan(gaps)
    if not inside[-1]:
        return inconclusive(claim, "the bound or a constant of the run is not a finite number")
    measured, bound = np.where(inside, measured, np.nan), np.where(inside, bound, np.nan)

    noise = ROUNDING * (size + trivial + np.abs(measured) + np.abs(bound))
    excess = np.abs(measured - bound) if claim.equality else measured - bound
    # The comparator is a real point, so the true regret is at least what was measured.
    doubt = gaps if statement.quantity.has(sympy.Symbol("regret")) else np.zeros(count)
    ratio = float(measured[-1]) / float(bound[-1]) if bound[-1] > 0 else None
    exponent = growth_exponent(horizons, measured)
    verdict, reason = _compare(claim, horizons, measured, bound, excess > noise, exponent)
    margin = 0.01 * np.abs(measured) if claim.limit else -excess
    unsure = (doubt > margin + noise)[-1 if claim.limit else 0 :].any()
    if verdict == Verdict.SUPPORTED and unsure:
        verdict, reason = Verdict.INCONCLUSIVE, "the best point is not certified closely enough"
    blurred = not claim.limit and (excess > 1e-8 * (trivial + np.abs(bound))).any()
    if verdict == Verdict.SUPPORTED and blurred:
        verdict, reason = Verdict.INCONCLUSIVE, "above the bound, but within rounding error"
    if verdict == Verdict.SUPPORTED and not (bound[-1] < trivial[-1] or claim.equality):
        verdict = Verdict.INCONCLUSIVE
        reason = f"vacuous: {bound[-1]:,.4g} is not below the trivial bound, {trivial[-1]:,.4g}"
    return Finding(claim, verdict, reason, measured, bound, ratio, exponent)


def _compare(
    claim: Claim,
    horizons: Array,
    measured: Array,
    bound: Array,
    broken: NDArray[np.bool_],
    exponent: float | None,
) -> tuple[Verdict, str]:
    def at(i: int) -> str:
        sizes = f"{measured[i]:,.6g} against {bound[i]:,.6g}"
        return f"{claim.quantity} is {sizes} at T = {horizons[i]:,.0f}"

    if claim.limit:
        growth = at(-1) if exponent is None else f"{claim.quantity} grows as T^{exponent:.2f}"
        if broken[-1] and exponent is not None and exponent > 0.8:
            return Verdict.CONTRADICTED, f"{growth}, past all that a slow start explains"
        if broken[-1] or (measured[-1] > 0 and (exponent is None or exponent > 0.6)):
            return Verdict.INCONCLUSIVE, f"{growth}, and the run is too short to show the limit"
        return Verdict.SUPPORTED, growth
    if broken.any():
        first, last = np.flatnonzero(broken)[[0, -1]]
        return Verdict.CONTRADICTED, f"broken from the horizon {horizons[first]:,.0f}: {at(last)}"
    return Verdict.SUPPORTED, f"within the bound at every horizon: {at(-1)}"
