"""The losses so far, in as little memory as their sum allows."""

from collections.abc import Callable
from concurrent.futures import Future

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
_PARTS = 32
"""A cycle's sums are kept in so many parts, so that no horizon has to read more than one again."""


class _CycleSum:
    """A sum over the first rounds of a cycle, from a function that sums over some rows."""

    def __init__(self, cycle: Rows, total: Callable[[Rows], Array]) -> None:
        self._cycle, self._total = cycle, total
        self._size = max(len(cycle) // _PARTS, 1024)
        self._before = [np.zeros(())]
        self._ahead: Future[None] | None = None

    def __call__(self, rounds: int) -> Array:
        if self._ahead:
            self._ahead.result()
        self._reach(rounds)
        # The next horizon is at most about twice as far, and a helper can read up to it meanwhile.
        if len(self._before) * self._size <= min(2 * rounds, len(self._cycle)):
            self._ahead = helper().submit(self._reach, 2 * rounds)
        passes, extra = divmod(rounds, len(self._cycle))
        return self._first(extra) + (passes * self._first(len(self._cycle)) if passes else 0)

    def _reach(self, rounds: int) -> None:
        with np.errstate(all="ignore"):
            while (end := len(self._before) * self._size) <= min(rounds, len(self._cycle)):
                part = self._total(self._cycle[end - self._size : end])
                self._before.append(self._before[-1] + part)

    def _first(self, count: int) -> Array:
        part = count // self._size
        return self._before[part] + self._total(self._cycle[part * self._size : count])


def _slope(rows: Rows) -> Array:
    """The gradient of a sum of linear losses."""
    return rows.features.T @ (rows.weights * rows.labels)


class History:
    """Weighted rows whose summed loss is that of all the rounds so far.

    A cycle needs only counts. Linear losses add up to one row, and squared ones to a triangular
    factor. Any other loss needs every row.
    """

    def __init__(self, sequence: LossSequence, rounds: int) -> None:
        self._cycle, self._loss = sequence.cycle, sequence.loss
        self._sequence = sequence
        if self._cycle is not None:
            self._slopes = _CycleSum(self._cycle, _slope)
            self._paid = _CycleSum(self._cycle, self._at_comparator)
        self._blocks: list[Rows] = []
        self._rounds = self._held = 0
        width = sequence.dimension + 2
        self._most = max(4 * width, 2**16 // width)
        self._folds = self._loss == LOSSES["linear"] or (
            self._loss == LOSSES["squared"] and width <= MAX_FACTORED
        )
        if self._cycle is None and not self._folds and rounds * width > MAX_STORED:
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
