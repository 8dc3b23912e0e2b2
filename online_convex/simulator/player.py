"""Online runs in progress: their compiled loop, their state, and the totals of their statistics."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from online_convex.compiled.idling import idles
from online_convex.compiled.lazy_loop import lazy_program
from online_convex.compiled.online_loop import online_program
from online_convex.compiled.registers import Registers, aligned, padded
from online_convex.compiled.rounds import EMPTY, loss_family
from online_convex.data.rows import Array, Rows
from online_convex.problems.sequences import LossSequence
from online_convex.simulator.lazy_rounds import LazyRounds, is_wide
from online_convex.simulator.schedules import Schedules
from online_convex.simulator.timetable import Timetable
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.nodes import in_order
from theory.methods.tracing import Graph
from theory.settings.online import LEARNER_LOSS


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

    Each stretch lies in the open window of its `timetable`. It is begun, played in one or more
    parts, and ended.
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
        scheduled = [statistic for statistic in statistics if op.is_schedule(statistic)]
        tracked = tuple(in_order({LEARNER_LOSS, *statistics}.difference(scheduled)))
        losses, kind = loss_family(sequence.loss)
        sparse = isinstance(sequence.rows, Rows) and sequence.rows.sparse
        penalised, adversary = sequence.l2 > 0, sequence.adversary
        may_gather = sparse and not (penalised or sequence.domain.bounded) and adversary is None
        may_gather = may_gather and _defined_when_idle(graph, schedules)
        problem = losses, sparse, penalised, adversary
        program = online_program(graph, *problem, tracked, lanes, sequence.domain.code, may_gather)
        lazy = None
        if not (program.gathers or logged_rounds) and lanes == 1 and is_wide(sequence):
            setting = losses, penalised, sequence.domain.code
            lazy = lazy_program(graph, *setting, tracked, program.coefficients)
        self.gathers = program.gathers or lazy is not None
        self._loop = program.loop
        self.timetable = Timetable(schedules, (lazy or program).coefficients, scheduled, lanes)
        self._registers = Registers(program, sequence.start, sequence.tensors)
        self._lazy = lazy and LazyRounds(lazy, sequence, kind, self._registers)
        domain = (sequence.domain.code, float(sequence.domain.radius))
        spread = aligned(padded(sequence.dimension) * (sparse and not program.gathers))
        self._log = np.empty((logged_rounds, self._registers.buffer.size))
        logging = (self._registers.buffer.reshape(-1), self._log)
        self._arguments = (kind, sequence.l2, *domain, spread, *self._registers.arguments, *logging)
        self._rows = {statistic: self._registers.rows(statistic) for statistic in tracked}
        for statistic in tracked:
            self._registers[statistic].fill(EMPTY[statistic.op])
        # Each stretch is summed afresh, and these sums are added in extended precision.
        sums = sorted(tracked, key=lambda statistic: statistic is not LEARNER_LOSS)
        self._summed = np.r_[*(self._rows[s] for s in sums if s.op is op.SUM)]
        self._totals = np.zeros((len(self._summed), lanes), np.longdouble)
        """A row for each in `_summed`. The first is the learner's loss."""
        self.rounds = 0
        self.diverged_at: list[int | None] = [None] * lanes

    def iterate(self, lane: int = 0) -> Array:
        """The point that the next round would play."""
        return self._registers.x[:, lane].copy()

    def statistics(self, lane: int = 0) -> dict[Expr, Array]:
        values = self._registers.buffer[:, lane].copy()
        with np.errstate(over="ignore"):
            values[self._summed] = self._totals[:, lane]
        # A view would keep the copy of the iterate and the state alive for as long as the record.
        spread = self._registers.spread
        tracked = {s: spread(s, values[rows].copy()) for s, rows in self._rows.items()}
        return tracked | self.timetable.statistics(self.rounds)

    def by_round(self, statistic: Expr, count: int) -> Array:
        """A statistic, with a row for each of the `count` rounds of the stretch that has ended."""
        if statistic not in self._rows:
            return self.timetable.by_round(statistic, self.rounds, count)[:, None]
        rows = self._rows[statistic]
        values = self._log[:count, rows].T
        if statistic.op is op.SUM:
            own = (rows.start <= self._summed) & (self._summed < rows.stop)
            values = values + self._earlier[own].astype(float)
        return (self._registers.spread(statistic, values) if len(values) > 1 else values).T

    def begin(self) -> None:
        self._columns = self.timetable.columns(self.rounds)
        self._before = self._registers.buffer.copy()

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
        buffer, self._earlier = self._registers.buffer, self._totals
        with np.errstate(all="ignore"):
            self._totals = self._earlier + buffer[self._summed]
        buffer[self._summed] = 0
        self.rounds += stretch.count

    def _finite(self) -> NDArray[np.bool_]:
        with np.errstate(all="ignore"):
            loss = self._totals[0] + self._registers.buffer[self._summed[0]]
        return (np.abs(loss) < sys.float_info.max) & self._registers.finite()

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
