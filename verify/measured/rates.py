"""What a gap does over the rounds: falls linearly, slows, stalls or grows, and how fast.

Gaps within 100 times what rounding could explain take no part in any fit.

- `linear`: the log gap falls along a line, to rounding error or by at least a factor of 10.
- `sublinear`: a power law fits the fall twice as well as a line.
- `plateau`: over the second half the log gap is level within its scatter, and a halving would have
  shown. A slow fall looks level too. So unless the steps die away, gradient flow for the first
  half's steps must leave under a tenth of that level. On a sum that is not convex, P must fall over
  the second half by under a tenth of what that gradient would give.
- `diverged`: a number overflows, or the gap passes 10¹⁵⁰, or it grows eightfold over the second
  half and ends above its start.

The rate's interval is a jackknife over the runs, and the floor's is Student's over their late
means. With one run they come from its increments, and from five blocks of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import scipy

from online_convex.data.rows import Array

ABOVE_ROUNDING = 100
"""How many times the resolution a gap must be for rounding to play no part in it."""


class Behaviour(StrEnum):
    LINEAR = "linear"
    SUBLINEAR = "sublinear"
    PLATEAU = "plateau"
    DIVERGED = "diverged"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4g} (95% interval {self.low:.4g} to {self.high:.4g})"


@dataclass(frozen=True)
class Trend:
    behaviour: Behaviour
    summary: str
    rate: Estimate | None = None
    """The factor by which a round shrinks the gap, or the gap's excess over the floor."""
    floor: Estimate | None = None
    reached_rounding: bool = False
    rising: bool = False


def describe(rounds: Array, gaps: Array, resolution: float, name: str = "gap") -> Trend:
    """The trend of the mean. `gaps` has a row for each run and a column for each round, from 0."""
    mean = gaps.mean(axis=0)
    clear = mean > ABOVE_ROUNDING * resolution
    if not clear.any():
        return Trend(Behaviour.UNDECIDED, f"the {name} is never larger than rounding error")
    if not clear[-1]:
        end = int(np.argmin(clear))
        if mean[end:].max() > ABOVE_ROUNDING**3 * resolution:
            return Trend(
                Behaviour.UNDECIDED, f"the {name} touches rounding error, but does not stay"
            )
        return _descent(rounds, gaps, end, name, finished=True)
    late = rounds >= rounds[-1] / 2
    if late.sum() < 6 or not clear[late].all():
        return Trend(Behaviour.UNDECIDED, "there are too few rounds above rounding to show a trend")

    logs = np.log(mean[late])
    slope, residuals = _line(rounds[late], logs)
    change, scatter = slope * (rounds[-1] - rounds[late][0]), residuals.std(ddof=2)
    if change > np.log(8) + 3 * scatter and mean[-1] > mean[0]:
        rate = _rate(rounds[late], gaps[:, late])
        return Trend(Behaviour.DIVERGED, f"the {name} grows by a factor of {rate} a round", rate)
    # Level to within its own scatter, and steady enough that a halving would have shown.
    memory = np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals or 1), 0, 0.9)
    error = scatter * np.sqrt(12 / late.sum() * (1 + memory) / (1 - memory))
    if abs(change) <= min(3 * scatter, 5 * error) + 1e-12 and abs(change) + 2 * error < np.log(2):
        parts = gaps[:, late] if len(gaps) > 1 else np.array_split(gaps[0, late], 5)
        samples = np.array([part.mean() for part in parts])
        floor = _estimate(samples.mean(), samples.std(ddof=1) / np.sqrt(len(samples)), len(samples))
        early = slice(int(np.argmin(mean > 10 * floor.value)))
        approach = _rate(rounds[early], gaps[:, early] - floor.value)
        return Trend(Behaviour.PLATEAU, f"the {name} stalls at {floor}", approach, floor)
    if change > 3 * error and mean[-1] > mean[0]:
        return Trend(
            Behaviour.UNDECIDED, f"the {name} is above its start, and still rises", rising=True
        )
    return _descent(rounds, gaps, len(rounds), name, finished=False)


def _descent(rounds: Array, gaps: Array, end: int, name: str, finished: bool) -> Trend:
    """Tell a geometric fall from a power law, over the last three quarters of the fall."""
    window = np.flatnonzero((rounds[:end] >= rounds[end - 1] / 4) & (gaps.mean(axis=0)[:end] > 0))
    steps, logs = rounds[window], np.log(gaps.mean(axis=0)[window])
    rate = _rate(steps, gaps[:, window]) or _rate(rounds[:end], gaps[:, :end])
    speed = f"by a factor of {rate} a round" if rate else "at once"
    slowing = falling = False
    if len(window) >= 6:
        (slope, geometric), (power, algebraic) = _line(steps, logs), _line(np.log(steps), logs)
        slowing = power < 0 and 2 * algebraic.std() < geometric.std()
        tail = slice(-max(3, len(window) // 3), None)
        steady = _line(steps[tail], logs[tail])[0] < slope / 2
        falling = steady and slope * (steps[-1] - steps[0]) < -np.log(10)
    if slowing and not (finished and power < -8):
        summary = f"the {name} falls ever more slowly, as round^{power:.2f}, perhaps to a floor"
        return Trend(Behaviour.SUBLINEAR, summary)
    if finished and end:
        summary = (
            f"the {name} falls {speed}, and reaches rounding error in round {rounds[end]:,.0f}"
        )
        return Trend(Behaviour.LINEAR, summary, rate, reached_rounding=True)
    if falling:
        return Trend(Behaviour.LINEAR, f"so far the {name} falls {speed}", rate)
    return Trend(Behaviour.UNDECIDED, "no trend is clear yet: try more rounds or more runs", rate)


def _line(x: Array, y: Array) -> tuple[float, Array]:
    """The least-squares slope, and the residuals."""
    x, y = x - x.mean(), y - y.mean()
    slope = float(x @ y / (x @ x))
    return slope, y - slope * x


def _rate(rounds: Array, gaps: Array) -> Estimate | None:
    """The fitted factor. Its error is a jackknife over the runs, or for one run from its steps."""
    if len(rounds) < 3 or not (gaps.mean(axis=0) > 0).all():
        return None
    logs = np.log(gaps.mean(axis=0))
    slope, residuals = _line(rounds, logs)
    groups = np.array_split(gaps, min(len(gaps), 20))
    others = np.array([gaps.sum(axis=0) - group.sum(axis=0) for group in groups])
    if len(groups) == 1 or not (others > 0).all():
        shocks = np.diff(residuals) / np.sqrt(np.diff(rounds))
        error = np.sqrt(1.2 * (shocks @ shocks) / (len(shocks) - 1) / (rounds[-1] - rounds[0]))
        return _estimate(slope, error, len(shocks), np.exp)
    slopes = np.array([_line(rounds, np.log(total))[0] for total in others])
    return _estimate(slope, slopes.std() * np.sqrt(len(groups) - 1), len(groups), np.exp)


def _estimate(
    value: float, error: float, samples: int, scale: Callable[[float], float] = lambda v: max(v, 0)
) -> Estimate:
    half = scipy.special.stdtrit(samples - 1, 0.975) * error
    with np.errstate(over="ignore"):
        return Estimate(*(float(scale(v)) for v in (value, value - half, value + half)))
