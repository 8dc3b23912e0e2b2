"""One online run: its compiled loop, its state, and the running totals of its statistics."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import sympy

from online_convex.compiled.online_loop import online_program
from online_convex.compiled.rounds import Registers, loss_family
from online_convex.rows import Array, Rows
from online_convex.schedules import Schedules, Table
from online_convex.sequences import LossSequence
from theory import nodes
from theory.nodes import Expr
from theory.tracing import Graph

LEARNER_LOSS = nodes.Sum(nodes.LOSS)

_FOLDS: dict[type, tuple[np.ufunc, float]] = {
    nodes.Sum: (np.add, 0.0),
    nodes.Peak: (np.maximum, -np.inf),
    nodes.Least: (np.minimum, np.inf),
}


@dataclass(frozen=True)
class Stretch:
    """Consecutive rounds, whose rows start at `row` and wrap round."""

    arrays: tuple[object, Array, Array, Array]
    """The features, labels and weights, and room for the labels that an adversary chooses."""
    row: int
    count: int


class Player:
    """A rule with its settings. Each stretch is begun, played in one or more parts, and ended."""

    def __init__(
        self,
        graph: Graph,
        schedules: Schedules,
        sequence: LossSequence,
        statistics: Collection[Expr] = (),
    ) -> None:
        """`statistics` are the sums and extremes to keep, besides the learner's loss."""
        self._scheduled = [statistic for statistic in statistics if nodes.is_schedule(statistic)]
        tracked = {LEARNER_LOSS, *statistics}.difference(self._scheduled)
        self._tracked = tuple(sorted(tracked, key=sympy.default_sort_key))
        losses, kind = loss_family(sequence.loss)
        sparse = isinstance(sequence.rows, Rows) and sequence.rows.sparse
        program = online_program(
            graph, losses, sparse, sequence.l2 > 0, sequence.adversary, self._tracked
        )
        self._loop, self._schedules, self._table = program.loop, schedules, Table(program.coefficients)
        self._registers = Registers(program, sequence.start, sequence.tensors)
        domain = (sequence.domain.code, float(sequence.domain.radius))
        spread = np.zeros(sequence.dimension * sparse)
        self._arguments = (kind, sequence.l2, *domain, spread, *self._registers.arguments)
        # Each stretch is summed afresh, and these sums are added in extended precision.
        self._totals = {s: np.longdouble(_FOLDS[type(s)][1]) for s in (*tracked, *self._scheduled)}
        self.rounds = 0
        self.diverged_at: int | None = None

    @property
    def iterate(self) -> Array:
        """The point that the next round would play."""
        return self._registers.x.copy()

    def statistics(self) -> dict[Expr, Array]:
        with np.errstate(over="ignore"):
            values = {s: np.asarray(total, dtype=float) for s, total in self._totals.items()}
        return values | {s: self._registers.spread(s, values[s]) for s in self._tracked}

    def begin(self, stretch: Stretch) -> None:
        evaluate = self._schedules.over(self.rounds + 1, stretch.count)
        self._columns = self._table.fill(evaluate, stretch.count)
        for statistic in self._scheduled:
            fold, values = _FOLDS[type(statistic)][0], evaluate(statistic.args[0])
            with np.errstate(all="ignore"):
                repeats = stretch.count if fold is np.add and np.ndim(values) == 0 else 1
                self._add(statistic, repeats * fold.reduce(np.atleast_1d(values), keepdims=True))
        for statistic in self._tracked:
            self._registers[statistic][:] = _FOLDS[type(statistic)][1]
        self._before = self._registers.buffer.copy()

    def play(self, stretch: Stretch, first: int, last: int) -> None:
        row = (stretch.row + first) % len(stretch.arrays[1])
        self._loop(*stretch.arrays, row, first, last, self._columns, *self._arguments)

    def end(self, stretch: Stretch) -> None:
        if not self._finite():
            self.diverged_at = self.rounds + self._overflow(stretch)
            return
        with np.errstate(all="ignore"):
            for statistic in self._tracked:
                self._add(statistic, self._registers[statistic])
        self.rounds += stretch.count

    def _add(self, statistic: Expr, part: Array) -> None:
        self._totals[statistic] = _FOLDS[type(statistic)][0](self._totals[statistic], part)

    def _finite(self) -> bool:
        loss = self._totals[LEARNER_LOSS] + self._registers[LEARNER_LOSS]
        return bool(abs(loss) < np.finfo(float).max) and self._registers.finite()

    def _overflow(self, stretch: Stretch) -> int:
        """The first round of the stretch that overflows, found by replaying halves of it."""
        sound, broken, state = 0, stretch.count, self._before
        while broken - sound > 1:
            middle = (sound + broken) // 2
            self._registers.buffer[:] = state
            self.play(stretch, sound, middle)
            if self._finite():
                sound, state = middle, self._registers.buffer.copy()
            else:
                broken = middle
        return broken
