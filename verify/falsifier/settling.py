"""Whether a black box's state has settled, so that the rounds seen can stand for those to come.

The method is held at the far wall with a constant step, and its state is read at whole periods.
Only its own history can then change it. Each entry must recur, or be fast-forwarded to its end.

Counts, sums and moving averages pass. An entry that grows as √t or log t without following from one
of these does not, and nor does a list that keeps growing.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from theory.settings.patterns import Schedule
from verify.falsifier.budget import Budget
from verify.falsifier.probes import Array, BlackBox, State
from verify.falsifier.screening import Meter, Suspect
from verify.falsifier.trends import trend_of

_READINGS = 24
"""In each quarter of the run. They are unevenly spaced, so that no cycle can pass for a trend."""
_ROUNDING = 1e-9
"""A relative change that is taken for none."""
_AT_REST = 1e-6
"""The same after the fast-forward, when what follows a clock may still be catching up with it."""
_NEAR = 0.01
"""How close to its limit a converging entry must be, relative to its size."""
_SHRINKING = 0.75
"""A converging entry's change in a doubling of t, over that in the one before. 1/√t has 0.71."""
_JUMP = 4
"""More than an entry can move unaided just after the fast-forward, over its change before it."""


def unsettled(probe: BlackBox, budget: Budget, suspect: Suspect) -> str | None:
    """Why the suspect's drift may yet end, if there is a reason."""
    pattern, wall = suspect.pattern, np.array([float(suspect.pattern.far)])
    step = Schedule(probe.schedule(suspect.settled), power=Fraction(0))
    runs = probe.start([pattern], step, wall)
    meter, random = Meter(runs, [pattern], probe, budget), np.random.default_rng(0)
    periods = -(-suspect.settled // (4 * pattern.period))

    def quarter() -> list[State]:
        start, states = meter.played, []
        for stop in np.union1d(random.integers(1, periods + 1, _READINGS), [periods]):
            meter.window(start + int(stop) * pattern.period, wall, wall)
            states.append(runs.state())
        return states

    quarters = [quarter()[-1:]]
    runs.fast_forward(lambda: quarters.append(quarter()))
    seen = meter.played
    quarter()
    after = [runs.state()]
    drift = meter.window(meter.played + -(-periods // 4) * pattern.period, wall, wall).drift[0]
    after.append(runs.state())

    for name, now in quarters[-1][-1].items():
        values = [_values(some, name, now.shape) for some in (*quarters, after)]
        if _still_moving(values[:-1], values[-1]).any():
            return (
                f"its state has not settled: after {seen:,} rounds, {name} neither recurs nor "
                "can be fast-forwarded"
            )
    return None if drift >= suspect.drift / 2 else "that ends once its state is fast-forwarded"


def _values(states: Sequence[State], name: str, shape: tuple[int, ...]) -> Array:
    """An entry counts as 0 while it does not exist, or has another shape."""
    absent = np.zeros(shape)
    found = (state.get(name, absent) for state in states)
    return np.array([value if value.shape == shape else absent for value in found])


def _still_moving(quarters: Sequence[Array], after: Array) -> NDArray[np.bool_]:
    """For each element of an entry, from its readings up to round T and two fast-forwarded."""
    early, late = np.concatenate(quarters[:2]), np.concatenate([quarters[1][-1:], *quarters[2:]])
    now = late[-1]
    low, high = early.min(axis=0), early.max(axis=0)
    with np.errstate(all="ignore"):
        # How far it has gone by round T beyond all that it was from T/4 to T/2.
        beyond = np.maximum(now - high, low - now)
        # A cycle or a random entry mostly goes over old ground, and comes back to it.
        advances = beyond > np.maximum(np.ptp(late, axis=0) / 2, _ROUNDING * np.abs(now))
        advances &= ((after < low) | (after > high)).all(axis=0)
        slows = beyond <= _SHRINKING * (high - low)
        # One that has turned after an overshoot slows only from the third quarter to the fourth.
        third, fourth = np.abs(np.diff([some[-1] for some in quarters[1:]], axis=0))
        slows |= (fourth > 0) & (fourth <= third / 2)
        converges = slows & (beyond <= _NEAR * np.abs(now))

        # An entry is fast-forwarded by its own trend, or by the clock that it is computed from.
        geometric = trend_of([(i, some[-1]) for i, some in enumerate(quarters)]).settling != 0
        jumped = np.abs(after[-1] - now) > _JUMP * beyond
        vanished = np.abs(after[-1]) <= _NEAR * np.abs(now)
        rests = np.abs(after[-1] - after[0]) <= _AT_REST * np.abs(after[-1])
    return np.asarray(advances & ~converges & ~vanished & ~((geometric | jumped) & rests))
