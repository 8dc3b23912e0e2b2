"""Which way a method moves over a period, and whether that lasts.

The drift of some whole periods is the net move away from the best wall, over the distance
travelled. It lies in [-1, 1], and a step size or a warm-up does not change it.

A transient is no failure. So the drift and the speed must settle at two lengths in a row, from
16,384 rounds on, and their decline, carried on as a term in 1/√t, must leave three quarters. Nor is
a long warm-up: the drift must outlast a fast-forward of the method's clocks by over 10¹⁴ rounds. If
that makes the largest move grow, as a cap that is opening does, a longer one must not.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from online_convex.compiled.cache import jit
from theory.settings.patterns import Pattern
from verify.falsifier.budget import Budget
from verify.falsifier.probes import Array, Fault, Probe, Runs

LEAST_ROUNDS = 2**14
"""No drift is believed sooner."""
_PARTS = 16
_ROOT_SLOWING = 0.62
"""A term in 1/√t declines (5/7)^1.5 = 0.60 times as fast at 7T/8 as at 5T/8. This is just above."""
_NOISE_LEVELS, _ROUNDING = 3, 1e-6
"""A decline within so many standard errors, or this share of the drift, counts as none."""
_SWINGS = 5
"""How far a confirming run must go, in units of its swing within one period."""
_CROWD = 2**22
"""Runs × rounds. Beyond it, only the runs that drift most go on."""


@dataclass(frozen=True)
class Suspect:
    """A pattern on which the method drifts the wrong way, steadily."""

    pattern: Pattern
    drift: float
    speed: float
    """The net move of a round, over the step size."""
    rounds: int
    """How long a run takes to show it."""
    settled: int
    """The round at which it was found steady."""


@dataclass
class Screening:
    suspects: list[Suspect] = field(default_factory=list)
    transient: int = 0
    """How many runs went the wrong way for a time, and then turned or faded."""
    unsettled: int = 0
    """How many still went the wrong way at the end, but not steadily, or too slowly to show."""
    overflowed: int = 0
    rounds: int = 0


class Meter:
    """Sums the moves of runs over whole periods."""

    def __init__(self, runs: Runs, patterns: Sequence[Pattern], probe: Probe, budget: Budget):
        self.runs, self.patterns, self.played = runs, list(patterns), 0
        self._probe, self._budget = probe, budget
        self._periods = np.array([pattern.period for pattern in patterns])
        self._away = np.array([pattern.away for pattern in patterns])
        self._open = np.zeros((2, len(patterns)))
        """The net move and the distance, since the last period that a window took."""
        self.places: list[Array] | None = None
        """Set it to a list, to have the first run's places kept."""

    def keep(self, chosen: NDArray[np.intp]) -> None:
        self.runs.keep(chosen)
        self.patterns = [self.patterns[i] for i in chosen]
        self._periods, self._away = self._periods[chosen], self._away[chosen]
        self._open = self._open[:, chosen]

    def window(self, last: int, low: Array, high: Array) -> "Window":
        """Play up to round `last`."""
        periods, first = self._periods[:, None], self.played
        edges = np.linspace(first, last, _PARTS + 1).astype(int) // periods * periods
        # After the parts comes what is left of a period, which the next window takes.
        ends = np.column_stack([edges, np.full(len(edges), last)])
        sums, peak = np.zeros((2, *edges.shape)), np.zeros(len(edges))
        first_with_rounds = (edges[:, 1:] == edges[:, :1]).sum(axis=1)
        sums[:, np.arange(len(edges)), first_with_rounds] = self._open
        while self.played < last:
            count = min(self.runs.longest, last - self.played)
            self._budget.spend(count * self._probe.cost(len(periods)))
            moves, places = self.runs.play(count, low, high)
            if self.places is not None:
                self.places.append(places[0])
            _add_to_parts(
                np.ascontiguousarray(moves), np.clip(ends - self.played, 0, count), sums, peak
            )
            self.played += count
        self._open = sums[:, :, -1]
        return Window(edges, sums[0, :, :-1] * self._away[:, None], sums[1, :, :-1], peak)


@jit
def _add_to_parts(moves: Array, edges: NDArray[np.int_], sums: Array, peak: Array) -> None:
    """Add the net move and the distance between each two edges, and keep the largest move."""
    for run in range(len(moves)):
        for part in range(sums.shape[2]):
            net = distance = largest = 0.0
            for i in range(edges[run, part], edges[run, part + 1]):
                size = abs(moves[run, i])
                net, distance, largest = net + moves[run, i], distance + size, max(largest, size)
            sums[0, run, part] += net
            sums[1, run, part] += distance
            peak[run] = max(peak[run], largest)


@dataclass(frozen=True)
class Window:
    """Some rounds of each run, cut into parts of whole periods. A part may be empty."""

    edges: NDArray[np.int_]
    net: Array
    distance: Array
    peak: Array
    """The largest single move of each run, over the step size."""

    @property
    def rounds(self) -> NDArray[np.int_]:
        return self.edges[:, -1] - self.edges[:, 0]

    def drifts(self, count: int) -> Array:
        """The drift in each of so many equal shares. Without a move it is 0."""
        with np.errstate(all="ignore"):
            net, distance = (
                sums.reshape(len(sums), count, -1).sum(axis=2) for sums in (self.net, self.distance)
            )
            return np.where(distance == 0, 0, net / distance)

    @property
    def drift(self) -> Array:
        return self.drifts(1)[:, 0]

    def speeds(self, count: int) -> Array:
        """The net move of a round in each share, over the step size."""
        rounds = np.diff(self.edges[:, :: _PARTS // count])
        with np.errstate(all="ignore"):
            return self.net.reshape(len(rounds), count, -1).sum(axis=2) / np.maximum(rounds, 1)

    def steady(self) -> NDArray[np.bool_]:
        """Whether the drift has settled above 0, and the speed does not fade.

        A bias that dwarfs the gradient can fade for a long time before the drift shows it.
        """
        return self._lasts(self.drifts, True) & self._lasts(self.speeds, False)

    def _lasts(self, shares: Callable[[int], Array], may_not_rise: bool) -> NDArray[np.bool_]:
        """Whether a quantity, in a window from T/2 to T, has a positive limit by the look of it.

        Its decline must slow at least as a term in 1/√t does, and such a term, carried on for
        ever, must take at most a quarter of it. One that is itself c/√t loses everything.
        """
        quarters, corners = shares(4), self.edges[:, :: _PARTS // 4]
        with np.errstate(all="ignore"):
            apart = (corners[:, 2:] - corners[:, :-2]) / 2
            early, _, late = (-np.diff(quarters) / apart * corners[:, -1:]).T
            noise = np.zeros(len(late))
            for count in (8, _PARTS):
                # Second differences see the scatter of the shares, and not their trend.
                variance = (np.diff(shares(count), 2) ** 2).mean(axis=1) / 6
                full = (np.diff(self.edges[:, :: _PARTS // count]) > 0).all(axis=1)
                # `late` is a difference of two quarters, which are an eighth of T apart.
                noise = np.where(full, 8 * np.sqrt(2 * variance * 4 / count), noise)
            invisible = _NOISE_LEVELS * noise + _ROUNDING * quarters[:, -1]
            slowing = late <= np.maximum(_ROOT_SLOWING * early, invisible)
            change = np.abs(late) if may_not_rise else np.maximum(late, 0)
            small = 2 * (change + noise) <= quarters[:, -1] / 4
        return slowing & small & (quarters > 0).all(axis=1)


def longest_run(probe: Probe, budget: Budget) -> int:
    """The power of two that the budget allows."""
    return int(
        np.clip(2 ** round(np.log2(probe.longest_run * budget.seconds)), LEAST_ROUNDS, 2**22)
    )


def screen(probe: Probe, patterns: Sequence[Pattern], budget: Budget) -> Screening:
    """Hold each run at its far wall, and double its length until it is cleared or steady.

    It ends with the first length at which any run has been steady twice in a row.
    """
    found, limit = Screening(), longest_run(probe, budget)
    walls = np.array([float(pattern.far) for pattern in patterns])
    meter = Meter(probe.start(patterns, probe.schedule, walls), patterns, probe, budget)
    before = meter.window(256, walls, walls).drift
    was_steady = was_wrong = np.zeros(len(patterns), dtype=bool)
    shortest = probe.shortest if len(patterns) == 1 else max(probe.shortest, LEAST_ROUNDS // 2)
    # Until then a drift that fades may be on its way to a positive limit.
    patience = max(LEAST_ROUNDS, limit // 16)
    while len(walls):
        found.rounds = rounds = 2 * meter.played
        window = meter.window(rounds, walls, walls)
        drift, periods = window.drift, np.array([p.period for p in meter.patterns])
        with np.errstate(all="ignore"):
            moved = window.distance.sum(axis=1) * probe.schedule(rounds)
            drift[moved < probe.resolution * np.abs(walls) * window.rounds] = 0
            needed = np.where(drift > 0, _SWINGS * periods / (1.5 * drift), np.inf)
            rising = drift + 2 * (drift - before) > 0
            fading = (drift < 0.75 * before) & (rounds >= np.maximum(patience, 64 * periods))
        steady = window.steady() & (rounds >= 8 * periods) & (needed <= 3 * limit)
        if rounds >= LEAST_ROUNDS and (steady & was_steady).any():
            chosen = np.flatnonzero(steady & was_steady)
            speeds = window.speeds(1)[chosen, 0]
            lengths = np.maximum(needed[chosen], rounds).tolist()
            suspects = [
                Suspect(meter.patterns[i], float(drift[i]), float(speed), int(length), rounds)
                for i, speed, length in zip(chosen, speeds, lengths, strict=True)
            ]
            meter.keep(chosen)
            lasting = outlasts_fast_forward(meter, drift[chosen], walls[chosen], walls[chosen])
            found.suspects = [s for s, lasts in zip(suspects, lasting, strict=True) if lasts]
            found.transient += int((~lasting).sum())
            return found

        broken, judged = ~np.isfinite(drift), rounds >= np.maximum(shortest, 4 * periods)
        was_wrong = was_wrong | ((drift > 0) & (rounds >= 4 * periods))
        cleared = judged & (((drift <= 0) & ~rising) | fading)
        going = np.flatnonzero(~(broken | cleared))
        room = len(going) if rounds < LEAST_ROUNDS else _CROWD // rounds
        if rounds >= limit:
            room = 0
        order = going[np.argsort(needed[going], kind="stable")]
        going, dropped = np.sort(order[:room]), order[room:]
        found.overflowed += int(broken.sum())
        found.transient += int((cleared & was_wrong).sum())
        found.unsettled += int((drift[dropped] > 0).sum())
        meter.keep(going)
        walls, before = walls[going], drift[going]
        was_steady, was_wrong = steady[going], was_wrong[going]
    return found


def outlasts_fast_forward(meter: Meter, drift: Array, low: Array, high: Array) -> NDArray[np.bool_]:
    """Whether half the drift is left once the method believes that a very long time has passed.

    This sees through a long warm-up, and a cap that is slow to act. It can only clear a method,
    and one that breaks down in the fast-forward has the benefit of the doubt.
    """
    period = max(pattern.period for pattern in meter.patterns)

    def more(rounds: int) -> Window:
        return meter.window(meter.played + -(-rounds // period) * period, low, high)

    def fast_forward() -> tuple[NDArray[np.bool_], Array]:
        meter.runs.fast_forward(lambda: more(64))
        _, first, later = more(2 * length), more(length), more(length)
        # A slow momentum may not have turned yet, but then it is slowing.
        keeps_pace = (later.speeds(1) >= 0.75 * first.speeds(1))[:, 0]
        return (later.drift >= drift / 2) & keeps_pace, later.peak

    length = meter.played // 16
    try:
        before = more(64).peak
        lasts, after = fast_forward()
        # One fast-forward ends a warm-up. A cap that goes on opening reaches any gradient.
        if (grew := lasts & (after > 1.25 * before)).any():
            still, last = fast_forward()
            lasts &= ~grew | (still & (last < 1.1 * after))
    except Fault:
        return np.zeros(len(drift), dtype=bool)
    return lasts
