"""The losses so far, in as little memory as their sum allows."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import pairwise

import numpy as np

from online_convex.comparator.objective import Objective
from online_convex.data.rows import Array, Rows
from online_convex.jobs.parallel import helper
from online_convex.problems.sequences import LossSequence
from theory.errors import InputError
from theory.settings.losses import LOSSES

MAX_STORED = 100_000_000
"""The most numbers, rounds × (dimension + 2), that are kept of a sequence that does not repeat."""
MAX_FACTORED = 5_000
"""The largest dimension in which squared losses are folded into a triangular factor."""
_PART = 2**15
"""The most rows that are summed at once, which limits rounding."""
_WORTH_A_THREAD = 2**17
"""So many features take longer to read than to hand to a helper."""


class _CycleSum:
    """A sum over the rounds up to each horizon, from a function that sums over some rows.

    It reads each row of the cycle once.
    """

    def __init__(
        self, cycle: Rows, total: Callable[[Rows], Array], horizons: Sequence[int]
    ) -> None:
        self._cycle, self._total = cycle, total
        self._following = dict(pairwise(horizons))
        self._ends = deque(sorted({len(cycle), *(horizon % len(cycle) for horizon in horizons)}))
        self._sums, self._read = {0: np.zeros(())}, 0
        self._ahead: Future[None] | None = None

    def __call__(self, horizon: int) -> Array:
        if self._ahead:
            self._ahead.result()
        self._reach(horizon)
        # A helper can read up to the next horizon while the run plays on.
        following = min(self._following.get(horizon, 0), len(self._cycle))
        if (following - self._read) * self._cycle.dimension >= _WORTH_A_THREAD:
            self._ahead = helper().submit(self._reach, following)
        passes, extra = divmod(horizon, len(self._cycle))
        return self._sums[extra] + (passes * self._sums[len(self._cycle)] if passes else 0)

    def _reach(self, rounds: int) -> None:
        with np.errstate(all="ignore"):
            while self._ends and self._ends[0] <= rounds:
                end = self._ends.popleft()
                cuts = [*range(self._read, end, _PART), end]
                parts = (self._total(self._cycle[first:last]) for first, last in pairwise(cuts))
                self._sums[end], self._read = sum(parts, self._sums[self._read]), end


def _slope(rows: Rows) -> Array:
    """The gradient of a sum of linear losses."""
    return rows.features.T @ (rows.weights * rows.labels)


class History:
    """Weighted rows whose summed loss is that of all the rounds so far.

    A cycle needs only counts. Linear losses add up to one row, and squared ones to a triangular
    factor. Any other loss needs every row.
    """

    def __init__(self, sequence: LossSequence, horizons: Sequence[int]) -> None:
        """It may be asked for its rows, or for the comparator's loss, only at the horizons."""
        self._cycle, self._loss = sequence.cycle, sequence.loss
        self._sequence = sequence
        if self._cycle is not None:
            self._slopes = _CycleSum(self._cycle, _slope, horizons)
            self._paid = _CycleSum(self._cycle, self._at_comparator, horizons)
        self._blocks: list[Rows] = []
        self._rounds = self._held = 0
        width = sequence.dimension + 2
        self._most = max(4 * width, 2**16 // width)
        self._folds = self._loss == LOSSES["linear"] or (
            self._loss == LOSSES["squared"] and width <= MAX_FACTORED
        )
        if self._cycle is None and not self._folds and horizons[-1] * width > MAX_STORED:
            raise InputError(
                f"the comparator needs every {self._loss.name} loss of a sequence that does "
                f"not repeat, so in dimension {sequence.dimension:,} rounds may be at most "
                f"{MAX_STORED // width:,}. Periodic, linear and squared sequences have no limit"
            )

    def add(self, block: Rows, count: int) -> None:
        """Record `count` more rounds. They are the rows of `block`, unless the sequence cycles."""
        self._rounds += count
        if self._cycle is None:
            self._blocks.append(block)
            self._held += count
            if self._folds and (self._held > self._most or self._loss == LOSSES["linear"]):
                self._blocks = [self._fold(self.rows())]
                self._held = len(self._blocks[0])

    def rows(self) -> Rows:
        if self._cycle is None:
            self._blocks = [Rows.stack(self._blocks)]
            return self._blocks[0]
        if self._loss == LOSSES["linear"]:
            return Rows.of(self._slopes(self._rounds)[None], np.ones(1))
        passes, extra = divmod(self._rounds, len(self._cycle))
        rows = self._cycle if passes else self._cycle[:extra]
        counts = passes + (np.arange(len(rows)) < extra)
        return Rows(rows.features, rows.labels, rows.weights * counts)

    def comparator_loss(self) -> float:
        """The summed loss of the point that the sequence names."""
        point, cycle = np.asarray(self._sequence.comparator), self._cycle
        paid = self._at_comparator(self.rows()) if cycle is None else self._paid(self._rounds)
        l2 = self._sequence.l2 * self._rounds
        return float(paid + (l2 / 2 * (point @ point) if l2 else 0))

    def _at_comparator(self, rows: Rows) -> Array:
        objective = Objective(rows, self._loss, 0, self._sequence.domain)
        return np.asarray(objective(np.asarray(self._sequence.comparator)))

    def _fold(self, rows: Rows) -> Rows:
        if self._loss == LOSSES["linear"]:
            return Rows.of(_slope(rows)[None], np.ones(1))
        factor = rows.root(rows.weights, with_labels=True)
        return Rows.of(np.ascontiguousarray(factor[:, :-1]), factor[:, -1].copy())
