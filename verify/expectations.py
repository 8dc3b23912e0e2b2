"""A claim about the expected gap, held against a sample of runs at every checkpoint."""

import numpy as np
from scipy.special import stdtrit

from online_convex.evaluation import Evaluator
from online_convex.rows import Array
from verify.rates import ABOVE_ROUNDING, Behaviour, Trend
from verify.statements import Statement
from verify.verdicts import Finding, Verdict, inconclusive

FALSE_ALARM = 1e-4
"""The chance, over all checkpoints together, that sampling error contradicts a true claim."""
_SHARP = 0.35
"""How narrow, relative to the value, the error bars must be to support an equality."""


def judge(
    statement: Statement,
    evaluate: Evaluator,
    rounds: Array,
    gaps: Array,
    resolution: float,
    trend: Trend,
    random: bool,
) -> Finding:
    """The verdict. `gaps` has a row for each run and a column for each round, from 0."""
    claim, count, runs = statement.claim, len(rounds), len(gaps)
    unmet, inside = statement.unmet(evaluate, count)
    if unmet:
        return inconclusive(claim, unmet)
    mean, bound = gaps.mean(axis=0), statement.series(evaluate, statement.bound, count)
    inside &= np.isfinite(bound) & (rounds > 0)
    if not inside[-1]:
        return inconclusive(claim, "the bound is not a finite number")
    bound = np.where(inside | (rounds == 0), bound, np.nan)

    # Rounding in the iterate or the optimum moves the gap's root by the root of `resolution`.
    rounding = resolution + 2 * np.sqrt(resolution * mean) + 1e-6 * mean
    error = np.zeros(count)
    if random and runs > 1:
        spread = (gaps / np.where(mean > 0, mean, 1)).std(axis=0, ddof=1) * mean
        error = -stdtrit(runs - 1, FALSE_ALARM / count) * spread / np.sqrt(runs)
    if random:
        # With few runs the spread is itself unsure, and only Markov's inequality can be trusted.
        markov = mean * (1 - FALSE_ALARM / count)
        error = np.minimum(error, markov) if runs >= 5 else markov
    above = inside & (mean - rounding > bound)
    broken = inside & (mean - rounding - error > bound)
    visible = np.flatnonzero(inside & (bound > ABOVE_ROUNDING * resolution))
    last = visible[-1] if len(visible) else count - 1

    def at(i: int) -> str:
        return f"the mean gap is {mean[i]:.4g} against {bound[i]:.4g} in round {rounds[i]:,.0f}"

    verdict = Verdict.INCONCLUSIVE
    if claim.limit:
        reason = trend.summary
        stopped = trend.rising or trend.behaviour in (Behaviour.PLATEAU, Behaviour.DIVERGED)
        if stopped and mean[-1] > bound[-1]:
            verdict = Verdict.CONTRADICTED
        elif trend.reached_rounding and mean[0] > 1e10 * resolution:
            verdict = Verdict.SUPPORTED
        else:
            reason += ", which does not settle the limit"
    elif broken.any():
        first, last = np.flatnonzero(broken)[[0, -1]]
        verdict, reason = (
            Verdict.CONTRADICTED,
            f"broken from round {rounds[first]:,.0f}: {at(last)}",
        )
    elif not (mean > ABOVE_ROUNDING * resolution).any():
        reason = "the gap is never larger than rounding error"
    elif claim.equality:
        # A sample of a skewed gap can fall short by chance, so a shortfall contradicts nothing.
        short = inside & (mean + rounding + error * bound / np.maximum(mean, resolution) < bound)
        if short.any():
            reason = f"below the prediction: {at(np.flatnonzero(short)[-1])}"
        elif (error > _SHARP * mean + rounding)[inside].any():
            reason = f"too few runs to test an equality: {at(last)}"
        else:
            verdict, reason = Verdict.SUPPORTED, f"within sampling error in every round: {at(last)}"
    elif above.any():
        reason = f"above the bound, but within sampling error: {at(np.flatnonzero(above)[-1])}"
    elif bound[-1] >= mean.max() and bound[-1] >= mean[0] > ABOVE_ROUNDING * resolution:
        reason = f"vacuous: {bound[-1]:.4g} is not below the first gap, {mean[0]:.4g}"
    else:
        verdict, reason = Verdict.SUPPORTED, f"within the bound in every round: {at(last)}"
    meaningful = not claim.limit and bound[last] > (0 if broken[last] else resolution)
    with np.errstate(over="ignore"):
        ratio = float(mean[last] / bound[last]) if meaningful else None
    floor = (
        None if statement.floor is None else statement.series(evaluate, statement.floor, count)[-1]
    )
    return Finding(claim, verdict, reason, mean, bound, ratio, floor=floor)
