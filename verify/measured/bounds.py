"""A regret bound held against one run, at every horizon.

Horizons at which the bound is undefined, or that have no best point, are passed over. A bound is
vacuous if at the last horizon it is not below the trivial D Σ‖g_t‖. The exponent is the slope of
log regret on log T over the last two decades.

A claim about a limit has a yardstick for its bound. It is contradicted if regret passes that with
an exponent above 0.8, and supported if regret ends below it and is negative or has an exponent of
at most 0.6.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from online_convex.data.rows import Array
from online_convex.simulator.step_sizes import STEP_DIGITS
from theory.claims import Claim
from theory.expressions.evaluation import Evaluator
from theory.settings.online import BEST_LOSS, COMPARATOR, LEARNER_LOSS, REGRET
from verify.measured.measurable import CONSTANTS, Measurable
from verify.measured.rounding import rounding_error
from verify.verdicts import Finding, Verdict, inconclusive

LINEAR, ROOT = 0.8, 0.6
"""A fitted exponent above the first is taken for growth as T, and up to the second for √T."""
_NEGLIGIBLE = 1e-8
"""An excess within rounding error still blurs a verdict, unless it is this small a share."""
_UNCERTIFIED = "the best point is not certified closely enough"


def growth_exponent(horizons: Array, values: Array) -> float | None:
    """The slope of log value on log T over the last two decades, if the values are positive."""
    late = horizons >= max(np.sqrt(horizons[-1]), horizons[-1] / 100, 10)
    if late.sum() < 4 or not (np.isfinite(values[late]) & (values[late] > 0)).all():
        return None
    return float(np.polyfit(np.log(horizons[late]), np.log(values[late]), 1)[0])


def excess_over(claim: Claim, measured: Array, bound: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.abs(measured - bound) if claim.equality else measured - bound


@dataclass(frozen=True, eq=False)
class _Comparison:
    """A claim's two sides at each horizon. They are NaN where the claim does not apply."""

    claim: Claim
    horizons: Array
    measured: Array
    bound: Array
    least_excess: Array
    most_excess: Array
    """The true regret is at least what was measured, and at most the certified gap more."""
    rounding: Array
    mistuning: Array
    """What the bound may be short by, where the run outgrew the constants in its step."""

    @property
    def broken(self) -> NDArray[np.bool_]:
        return self.least_excess > self.rounding + self.mistuning

    def worst(self, among: NDArray[np.bool_]) -> int:
        """The horizon with the largest excess for its bound, and of equal ones the last."""
        with np.errstate(all="ignore"):
            shares = np.where(among, self.least_excess / np.abs(self.bound), -np.inf)
        return len(shares) - 1 - int(shares[::-1].argmax())

    def at(self, i: int) -> str:
        sizes = f"{self.measured[i]:,.6g} against {self.bound[i]:,.6g}"
        return f"{self.claim.quantity} is {sizes} at T = {self.horizons[i]:,.0f}"

    def finding(self, verdict: Verdict, reason: str, shown: int = -1) -> Finding:
        measured, bound = float(self.measured[shown]), float(self.bound[shown])
        ratio = measured / bound if bound > 0 else None
        exponent = growth_exponent(self.horizons, self.measured)
        return Finding(verdict, reason, self.claim, self.measured, self.bound, ratio, exponent)


def judge(statement: Measurable, evaluate: Evaluator, horizons: Array, gaps: Array) -> Finding:
    """The verdict of a run. `gaps` certify the comparators, and are NaN where there is none."""
    claim = statement.claim
    if np.isnan(gaps[-1]):
        return inconclusive(claim, "no best point exists, so the claim does not apply")
    unmet, inside = statement.unmet(evaluate, len(horizons))
    if unmet and (claim.limit or not inside.any()):
        return inconclusive(claim, unmet)
    sides = _compare(statement, evaluate, horizons, gaps, inside | bool(claim.limit))
    # A bound speaks only of the rounds up to its horizon, so no later round undoes a breach.
    if sides.broken.any() and not claim.limit:
        first, worst = int(sides.broken.argmax()), sides.worst(sides.broken)
        since = f" from the horizon {horizons[first]:,.0f}" if first < worst else ""
        return sides.finding(Verdict.CONTRADICTED, f"broken{since}: {sides.at(worst)}", worst)
    if np.isnan(sides.bound[-1]):
        reason = unmet or "the bound or a constant of the run is not a finite number"
        return inconclusive(claim, reason)
    trivial = _trivial(statement, evaluate, sides.measured)
    found = _limit(sides) if claim.limit else _unbroken(statement, sides, trivial)
    if found.verdict == Verdict.SUPPORTED and sides.bound[-1] >= trivial[-1] and not claim.equality:
        words = f"{sides.bound[-1]:,.4g} is not below the trivial bound, {trivial[-1]:,.4g}"
        return sides.finding(Verdict.INCONCLUSIVE, f"vacuous: {words}")
    return found


def _compare(
    statement: Measurable,
    evaluate: Evaluator,
    horizons: Array,
    gaps: Array,
    inside: NDArray[np.bool_],
) -> _Comparison:
    claim, count, sides = statement.claim, len(horizons), (statement.quantity, statement.bound)
    values = np.array([statement.series(evaluate, side, count) for side in sides])
    inside = inside & np.isfinite(values).all(axis=0) & ~np.isnan(gaps)
    measured, bound = np.where(inside, values, np.nan)
    excess = excess_over(claim, measured, bound)

    with np.errstate(all="ignore"):
        gap = gaps[:, None]
        far_end = {REGRET: evaluate(REGRET) + gap, BEST_LOSS: evaluate(BEST_LOSS) - gap}
        far_measured, far_bound = (
            statement.series(evaluate.given(far_end), side, count) if side.has(*far_end) else value
            for side, value in zip(sides, values, strict=True)
        )
        far_excess = np.where(inside, excess_over(claim, far_measured, far_bound), np.nan)
        least, most = np.fmin(excess, far_excess), np.maximum(excess, far_excess)
        if claim.equality:
            # Sides that change order across the gap may be equal at the true regret.
            least[(measured - bound) * (far_measured - far_bound) < 0] = 0

        # Rounding matters only to a claim that comes near its bound, or whose gap is to be weighed.
        rounding, factor = np.zeros(count), np.ones(count)
        if (most > 0).any() or (claim.limit and most[-1] - least[-1] > 0.01 * abs(measured[-1])):
            for side in sides:
                rounding += np.ravel(rounding_error(evaluate, side, statement.magnitudes))
        # A bound has the form A/α + Bα, so a step that is r times off costs at most r times it.
        for ratio in statement.understated.values():
            factor *= np.maximum(statement.series(evaluate, ratio, count), 1)
            factor *= 1 + 10.0 ** (1 - STEP_DIGITS)
        mistuning = (factor - 1) * np.abs(bound)
    return _Comparison(claim, horizons, measured, bound, least, most, rounding, mistuning)


def _trivial(statement: Measurable, evaluate: Evaluator, measured: Array) -> Array:
    """The most that the quantity could be under any method, or NaN if it is no kind of regret."""
    most = np.maximum(evaluate(CONSTANTS["trivial"]), evaluate(REGRET))
    with np.errstate(all="ignore"):
        worst = {REGRET: most, LEARNER_LOSS: evaluate(BEST_LOSS) + most}
    if statement.quantity.has(*worst):
        values = statement.series(evaluate.given(worst), statement.quantity, len(measured))
        return np.where(values >= measured, values, np.nan)
    return most[:, 0] if statement.quantity.has(COMPARATOR) else np.full(len(measured), np.nan)


def _limit(sides: _Comparison) -> Finding:
    measured, exponent = sides.measured[-1], growth_exponent(sides.horizons, sides.measured)
    growth = f"{sides.claim.quantity} grows as T^{exponent:.2f}" if exponent else sides.at(-1)
    if sides.broken[-1] and exponent is not None and exponent > LINEAR:
        reason = f"{growth}, past all that a slow start explains"
        return sides.finding(Verdict.CONTRADICTED, reason)
    above = sides.least_excess[-1] > sides.rounding[-1]
    if above or (measured > 0 and (exponent is None or exponent > ROOT)):
        reason = f"{growth}, and the run is too short to show the limit"
        return sides.finding(Verdict.INCONCLUSIVE, reason)
    gap = sides.most_excess[-1] - sides.least_excess[-1]
    if not gap <= 0.01 * abs(measured) + sides.rounding[-1]:
        return sides.finding(Verdict.INCONCLUSIVE, _UNCERTIFIED)
    return sides.finding(Verdict.SUPPORTED, growth)


def _unbroken(statement: Measurable, sides: _Comparison, trivial: Array) -> Finding:
    inside = ~np.isnan(sides.bound)
    if (above := sides.least_excess > sides.rounding).any():
        worst, names = sides.worst(above), " and ".join(statement.understated)
        reason = f"{sides.at(worst)}, but the step is not tuned to this run's {names}"
        return sides.finding(Verdict.INCONCLUSIVE, reason, worst)
    if not (sides.most_excess <= np.nan_to_num(sides.rounding))[inside].all():
        return sides.finding(Verdict.INCONCLUSIVE, _UNCERTIFIED)
    scale = np.fmax(np.abs(sides.bound), np.abs(trivial))
    if (sides.least_excess > _NEGLIGIBLE * scale).any():
        return sides.finding(Verdict.INCONCLUSIVE, "above the bound, but within rounding error")
    where = f"{inside.sum():,} horizons" if inside.sum() > 1 else "one horizon"
    return sides.finding(Verdict.SUPPORTED, f"within the bound at {where}: {sides.at(-1)}")
