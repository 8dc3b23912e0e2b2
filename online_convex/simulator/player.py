"""Online runs in progress: their compiled loop, their state, and the totals of their statistics."""

from collections.abc import Collection, Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_convex.compiled.idling import idles
from online_convex.compiled.lazy_loop import lazy_program
from online_convex.compiled.online_loop import online_program
from online_convex.compiled.registers import Registers, aligned, padded
from online_convex.compiled.rounds import loss_family
from online_convex.data.rows import Array, Rows
from online_convex.problems.sequences import LossSequence
from online_convex.simulator.lazy_rounds import LazyRounds, is_wide
from online_convex.simulator.schedules import Schedules, Table
from theory.expressions import Expr, Operation
from theory.expressions import operations as op
from theory.expressions.nodes import in_order
from theory.methods.tracing import Graph
from theory.settings.online import LEARNER_LOSS

_FOLDS: dict[Operation, tuple[Any, Any]] = {
    op.SUM: (np.add, np.longdouble(0)),
    op.PEAK: (np.maximum, -np.inf),
    op.LEAST: (np.minimum, np.inf),
    op.LAST: (lambda earlier, latest: latest.copy(), 0.0),
}

_Scheduled = tuple[list[Any], list[Array]]
"""For some rounds, the loop's tables, and the statistics that depend on the schedules alone."""


@dataclass(frozen=True)
class Stretch:
    """Consecutive rounds, whose rows start at `row` and wrap round."""

    rows: Rows
    """With the labels that are met, once the stretch has been played."""
    arrays: tuple[object, Array, Array, Array]
    """The features, labels and weights, and room for the labels that an adversary chooses."""
    row: int
    count: int


class Player:
    """One run of a rule, or one in each of the lanes of `compiled.lanes`.

    Each stretch is begun, played in one or more parts, and ended.
    """

    def __init__(
        self,
        graph: Graph,
        schedules: Schedules,
        sequence: LossSequence,
        statistics: Collection[Expr] = (),
        lanes: int = 1,
        logged_rounds: int = 0,
    ) -> None:
        """`statistics` are the sums and extremes to keep, besides the learner's loss.

        A lone run whose stretches are no longer than `logged_rounds` can give them for every round.
        """
        self._scheduled = [statistic for statistic in statistics if op.is_schedule(statistic)]
        tracked = {LEARNER_LOSS, *statistics}.difference(self._scheduled)
        self._tracked = tuple(in_order(tracked))
        losses, kind = loss_family(sequence.loss)
        sparse = isinstance(sequence.rows, Rows) and sequence.rows.sparse
        penalised, adversary = sequence.l2 > 0, sequence.adversary
        may_gather = sparse and not (penalised or sequence.domain.bounded) and adversary is None
        may_gather = may_gather and _defined_when_idle(graph, schedules)
        problem = losses, sparse, penalised, adversary
        program = online_program(
            graph, *problem, self._tracked, lanes, sequence.domain.code, may_gather
        )
        lazy = None
        if not (program.gathers or logged_rounds) and lanes == 1 and is_wide(sequence):
            setting = losses, penalised, sequence.domain.code
            lazy = lazy_program(graph, *setting, self._tracked, program.coefficients)
        self.gathers = program.gathers or lazy is not None
        self._loop, self._schedules = program.loop, schedules
        rows = [schedules.split(coefficient) for coefficient in (lazy or program).coefficients]
        shared, own = [first for first, _ in rows], [second for _, second in rows if lanes > 1]
        # One pair of tables is filled while the other is read.
        self._tables = cycle(
            [(Table(shared, schedules), Table(own, schedules, lanes)) for _ in "ab"]
        )
        self._ahead: Future[_Scheduled] | None = None
        self._registers = Registers(program, sequence.start, sequence.tensors)
        self._lazy = lazy and LazyRounds(lazy, sequence, kind, self._registers)
        domain = (sequence.domain.code, float(sequence.domain.radius))
        spread = aligned(padded(sequence.dimension) * (sparse and not program.gathers))
        self._log = np.empty((logged_rounds, self._registers.buffer.size))
        logging = (self._registers.buffer.reshape(-1), self._log)
        self._arguments = (kind, sequence.l2, *domain, spread, *self._registers.arguments, *logging)
        # Each stretch is summed afresh, and these sums are added in extended precision.
        self._totals: dict[Expr, Any] = {s: _FOLDS[s.op][1] for s in (*tracked, *self._scheduled)}
        self._sums = {statistic: self._registers[statistic] for statistic in self._tracked}
        self.rounds = 0
        self.diverged_at: list[int | None] = [None] * lanes

    def iterate(self, lane: int = 0) -> Array:
        """The point that the next round would play."""
        return self._registers.x[:, lane].copy()

    def statistics(self, lane: int = 0) -> dict[Expr, Array]:
        with np.errstate(over="ignore"):
            values = {
                s: np.asarray(total, dtype=float)[:, lane] for s, total in self._totals.items()
            }
        return values | {s: self._registers.spread(s, values[s]) for s in self._tracked}

    def by_round(self, statistic: Expr, count: int) -> Array:
        """A statistic, with a row for each of the `count` rounds of the stretch that has ended."""
        fold = _FOLDS[statistic.op][0]
        if statistic in self._tracked:
            since = self._registers.logged(statistic, self._log[:count])
        else:
            evaluate = self._schedules.over(self.rounds - count + 1, count)
            since = fold.accumulate(evaluate(statistic.args[0]) + np.zeros((1, count)), axis=1)
        values = fold(np.asarray(self._earlier[statistic], dtype=float), since)
        return (self._registers.spread(statistic, values) if len(values) > 1 else values).T

    def begin(self, stretch: Stretch) -> None:
        self._earlier = dict(self._totals)
        ahead, self._ahead = self._ahead, None
        self._columns, parts = (
            ahead.result() if ahead else self._schedule(self.rounds, stretch.count)
        )
        self._add(zip(self._scheduled, parts, strict=True))
        for statistic, register in self._sums.items():
            if statistic.op is op.SUM or not self.rounds:
                register.fill(_FOLDS[statistic.op][1])
        self._before = self._registers.buffer.copy()

    def look_ahead(self, stretch: Stretch, count: int, helper: Executor) -> None:
        """Have the schedules of the `count` rounds after this stretch evaluated meanwhile."""
        self._ahead = helper.submit(self._schedule, self.rounds + stretch.count, count)

    def _schedule(self, played: int, count: int) -> _Scheduled:
        evaluate, parts = self._schedules.over(played + 1, count), []
        for statistic in self._scheduled:
            fold, values = _FOLDS[statistic.op][0], np.atleast_2d(evaluate(statistic.args[0]))
            repeats = count // values.shape[1] if fold is np.add else 1
            with np.errstate(all="ignore"):
                parts.append(repeats * fold.reduce(values, axis=1)[None])
        return [part for table in next(self._tables) for part in table.fill(evaluate, count)], parts

    def play(self, stretch: Stretch, first: int, last: int) -> None:
        if self._lazy:
            densely = partial(self._play, stretch)
            self._lazy.play(stretch.arrays, stretch.row, first, last, self._columns, densely)
        else:
            self._play(stretch, first, last)

    def _play(self, stretch: Stretch, first: int, last: int) -> None:
        row = (stretch.row + first) % len(stretch.arrays[1])
        self._loop(*stretch.arrays, row, first, last, *self._columns, *self._arguments)

    def end(self, stretch: Stretch) -> None:
        for lane in np.flatnonzero(~self._finite()).tolist():
            if not self.diverged_at[lane]:
                self.diverged_at[lane] = self.rounds + self._overflow(stretch, lane)
        self._add(self._sums.items())
        self.rounds += stretch.count

    def _add(self, parts: Iterable[tuple[Expr, Array]]) -> None:
        with np.errstate(all="ignore"):
            for statistic, part in parts:
                self._totals[statistic] = _FOLDS[statistic.op][0](self._totals[statistic], part)

    def _finite(self) -> NDArray[np.bool_]:
        with np.errstate(all="ignore"):
            (loss,) = self._totals[LEARNER_LOSS] + self._sums[LEARNER_LOSS]
        return (np.abs(loss) < np.finfo(float).max) & self._registers.finite()

    def _overflow(self, stretch: Stretch, lane: int) -> int:
        """The first round of the stretch that overflows, found by replaying halves of it."""
        buffer = self._registers.buffer
        sound, broken, state, final = 0, stretch.count, self._before, buffer.copy()
        while broken - sound > 1:
            middle = (sound + broken) // 2
            buffer[:] = state
            self.play(stretch, sound, middle)
            if self._finite()[lane]:
                sound, state = middle, buffer.copy()
            else:
                broken = middle
        buffer[:] = final
        return broken


def _defined_when_idle(graph: Graph, schedules: Schedules) -> bool:
    """Whether a gradient of 0 gives a step of 0, and not 0/0. Gathering would pass over that."""
    if not idles(graph, ()):
        return False
    vectors = (op.GRADIENT, op.ITERATE, *graph.remembered)
    known = {**dict.fromkeys(vectors, np.zeros(1)), op.LOSS: 1, op.DIMENSION: 1}
    return not np.any(schedules.at(np.ones(1)).given(known)(graph.step))
