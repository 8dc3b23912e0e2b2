"""A method's state, carried far into the future along the trends that it shows.

A count of steps, a countdown and a running product are all found in the same way: at equal
intervals their changes are equal, or in a constant ratio.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from verify.falsifier.probes import Array

FAST_FORWARDS = (5040 * 10**11, 5040 * 10**14)
"""The rounds of a first and a second. They fit in 64 bits, and keep short cycles' phases."""

Reading = TypeVar("Reading")


@dataclass(frozen=True)
class Trend:
    """Both are 0 for an element that has no regular trend."""

    settling: Array
    """All that is left of a change that dies away."""
    rate: Array
    """The change in a round of one that goes on."""

    def after(self, now: Array, stage: int) -> Array:
        """The change in the fast-forward of this number. What is running down stops at 0."""
        change = self.rate * FAST_FORWARDS[stage] + (self.settling if stage == 0 else 0)
        return np.asarray(np.where((now + change) * now < 0, -now, change))


def four_readings(wait: Callable[[], object], read: Callable[[], Reading]) -> list[Reading]:
    readings = [read()]
    for _ in range(3):
        wait()
        readings.append(read())
    return readings


def trend_of(readings: Sequence[tuple[int, Array]]) -> Trend:
    """From rounds and the values in them. The last four are at equal intervals, and end now."""
    rounds, history = (np.array(part, dtype=float) for part in zip(*readings, strict=True))
    with np.errstate(all="ignore"):
        first, second, last = np.diff(history[-4:], axis=0)
        ratio, before = last / second, second / first
        regular = np.abs(ratio - before) <= 1e-9 + 0.01 * np.abs(1 - ratio)
        regular &= (ratio > 0) & (ratio < 1.01) & (np.abs(last) > 1e-12 * np.abs(history[-1]))
        settles = regular & (ratio < 1 - 1e-8)
        rate = np.where(regular & ~settles, last / (rounds[-1] - rounds[-2]), 0)
        rate = np.where(regular, rate, _uneven_rate(rounds, history))
        return Trend(np.where(settles, last * ratio / (1 - ratio), 0), rate)


def _uneven_rate(rounds: Array, history: Array) -> Array:
    """The rate of what keeps near a line: a count that ticks rarely, or a sum of uneven terms."""
    change = history[-1] - history[0]
    rate = change / (rounds[-1] - rounds[0])
    off_line = np.abs(history - history[0] - np.multiply.outer(rounds - rounds[0], rate)).max(0)
    counts = (history % 1 == 0).all(axis=0) & (off_line <= 1) & (np.abs(change) >= 3)
    # Any curve looks straight until t has doubled. By then √t is 4% off its chord.
    sums = (off_line <= 0.01 * np.abs(change)) & (rounds[-1] >= 2 * rounds[0])
    return np.asarray(np.where(counts | sums, rate, 0))
