"""A claim about the expected gap, held against a sample of runs at every checkpoint.

A user's bound has a checkpoint in every round, if rounds × d and rounds × runs are at most 10⁶.
Otherwise there are up to 200. A breach is tested by betting: a share of the stake goes, run after
run, on gap/bound. A true bound makes that game at best fair, whatever the gap's distribution, so it
is contradicted with a chance below 10⁻⁴ over all checkpoints.

A bound is supported if Student's 97.5% upper limit for the mean stays below it, and vacuous if it
ends above every mean gap. An equality is supported only if the means are within sampling error of
it, and that error is under 35%. Linear convergence is supported by a linear fall to rounding error.
It is contradicted by a plateau, or by a gap that rises above its start, once the method has had
time to pass below it.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from online_convex.data.rows import Array
from theory.expressions.evaluation import Evaluator
from verify.measured.measurable import Measurable
from verify.measured.rates import ABOVE_ROUNDING, Behaviour, Trend
from verify.verdicts import Finding, Verdict, inconclusive

FALSE_ALARM = 1e-4
"""The chance, over all checkpoints together, that sampling error contradicts a true claim."""
_SHARP = 0.35
"""How narrow, relative to the value, the error bars must be to support an equality."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Gaps with a row for each run and a column for each of the rounds, which start from 0."""

    rounds: Array
    gaps: Array
    resolution: float
    random: bool

    @property
    def mean(self) -> Array:
        return self.gaps.mean(axis=0)

    @property
    def rounding(self) -> Array:
        """Rounding in the iterate or the optimum moves a gap's root by that of the resolution."""
        return (
            self.resolution + 2 * np.sqrt(self.resolution) * np.sqrt(self.mean) + 1e-6 * self.mean
        )

    def error(self, chance: float) -> Array:
        """Student's one-sided interval for the mean, as a share of it."""
        runs = len(self.gaps)
        if not self.random or runs == 1:
            return np.full(len(self.rounds), np.inf if self.random else 0)
        spread = (self.gaps / np.maximum(self.mean, 1e-300)).std(axis=0, ddof=1)
        return -scipy.special.stdtrit(runs - 1, chance) * spread / np.sqrt(runs)

    def exceeds(self, bound: Array) -> NDArray[np.bool_]:
        """Where the expected gap is above the bound, beyond rounding and sampling error.

        Stake a share of one's wealth, run after run, on gap/bound. If the bound is true the game is
        at best fair, so by Markov's inequality a large gain is rare. That holds for any
        distribution, however skewed or lumpy, and for any number of runs.
        """
        limit = np.maximum(bound, 0) + self.rounding
        above = self.mean > limit
        if not self.random or not above.any():
            return above
        with np.errstate(all="ignore"):
            returns = self.gaps[:, above] / limit[above] - 1
            gains = [np.log1p(share * returns).sum(axis=0) for share in np.geomspace(1e-3, 1, 16)]
            above[above] = np.exp(gains).mean(axis=0) >= len(self.rounds) / FALSE_ALARM
        return above


def judge(statement: Measurable, evaluate: Evaluator, sample: Sample, trend: Trend) -> Finding:
    """The verdict of the runs."""
    claim, count, mean = statement.claim, len(sample.rounds), sample.mean
    unmet, inside = statement.unmet(evaluate, count)
    if unmet and (claim.limit or not inside.any()):
        return inconclusive(claim, unmet)
    bound = statement.series(evaluate, statement.bound, count)
    bound = np.where(inside & np.isfinite(bound), bound, np.nan)
    if claim.limit and not np.isnan(bound[-1]):
        return Finding(*_limit(sample, trend, bound[-1]), claim, mean, bound)

    verdict, reason, last = _compare(
        sample, np.where(sample.rounds > 0, bound, np.nan), claim.equality
    )
    # No later round undoes a breach.
    if np.isnan(bound[-1]) and (claim.limit or verdict != Verdict.CONTRADICTED):
        return inconclusive(claim, unmet or "the bound is not a finite number")
    with np.errstate(over="ignore"):
        meaningful = bound[last] > (0 if verdict == Verdict.CONTRADICTED else sample.resolution)
        ratio = float(mean[last] / bound[last]) if meaningful else None
    name = claim.quantity.replace("_", " ")
    reason += f": the mean {name} is {mean[last]:.4g} against {bound[last]:.4g}"
    reason += f" in round {sample.rounds[last]:,.0f}"
    floor = statement.series(evaluate, statement.floor, count)[-1] if statement.floor else None
    return Finding(verdict, reason, claim, mean, bound, ratio, floor=floor)


def _limit(sample: Sample, trend: Trend, yardstick: float) -> tuple[Verdict, str]:
    stopped = trend.rising or trend.behaviour in (Behaviour.PLATEAU, Behaviour.DIVERGED)
    if stopped and sample.mean[-1] > yardstick:
        return Verdict.CONTRADICTED, trend.summary
    if trend.reached_rounding and sample.mean[0] > 1e10 * sample.resolution:
        return Verdict.SUPPORTED, trend.summary
    return Verdict.INCONCLUSIVE, f"{trend.summary}, which does not settle the limit"


def _compare(sample: Sample, bound: Array, equality: bool) -> tuple[Verdict, str, int]:
    """The verdict, its reason, and the checkpoint that shows it best."""
    mean, visible = sample.mean, ABOVE_ROUNDING * sample.resolution
    broken = np.flatnonzero(sample.exceeds(bound))
    if len(broken):
        return (
            Verdict.CONTRADICTED,
            f"broken from round {sample.rounds[broken[0]]:,.0f}",
            broken[-1],
        )

    tested = ~np.isnan(bound) & (np.maximum(mean, bound) > visible)
    if equality:
        # A sample of a skewed gap can fall short by chance, so a shortfall contradicts nothing.
        error = sample.error(FALSE_ALARM / len(mean))
        allowed = np.minimum(error, 1) * bound + sample.rounding
        doubts = {
            "too few runs to test an equality": error > _SHARP,
            "below the prediction": mean < bound - allowed,
            "above the prediction, but not surely so": mean > bound + allowed,
        }
    else:
        most = np.maximum(mean, 1e-300) * (1 + sample.error(0.025))
        vacuous = bound[-1] >= mean.max() and mean[0] > visible
        doubts = {
            "above the bound, but within sampling error": mean > bound + sample.rounding,
            "too few runs to tell": most > bound + sample.rounding,
            "vacuous, since the bound is not below the first gap": np.full(len(mean), vacuous),
        }
    if not (tested.any() and (mean > visible).any()):
        return Verdict.INCONCLUSIVE, "there is nothing but rounding error to compare", -1
    for reason, where in doubts.items():
        if (where & tested).any():
            return Verdict.INCONCLUSIVE, reason, np.flatnonzero(where & tested)[-1]
    within = "sampling error" if equality else "the bound"
    count = np.count_nonzero(~np.isnan(bound))
    some = f"at {count:,} checkpoints" if count > 1 else "at one checkpoint"
    when = "in every round" if count == sample.rounds[-1] else some
    return Verdict.SUPPORTED, f"within {within} {when}", np.flatnonzero(tested)[-1]
