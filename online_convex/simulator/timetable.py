"""What an online run needs of its schedules, worked out for a window of rounds at a time."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from online_convex.compiled.rounds import EMPTY
from online_convex.data.rows import Array
from online_convex.jobs.parallel import helper
from online_convex.simulator.schedules import Schedules, Table, Window
from theory.expressions import Expr, Operation
from theory.expressions import operations as op

FOLDS: dict[Operation, Any] = {op.SUM: np.add, op.PEAK: np.maximum, op.LEAST: np.minimum}
"""How each kind of statistic takes in a term."""


@dataclass(frozen=True)
class _Page:
    """The values of one window."""

    window: Window
    tables: list[tuple[Array, Any]]
    terms: dict[Expr, Array]
    """For each statistic, its term in each round, or one value if it is the same in all."""
    before: dict[Expr, Any]
    after: dict[Expr, Any]
    """The statistics of all the rounds before the window, and of those up to its end."""


class Timetable:
    """The coefficients that a loop reads, and the statistics that depend on the schedules alone.

    Windows are opened in their order, and a horizon may fall anywhere in one.
    """

    def __init__(
        self,
        schedules: Schedules,
        coefficients: Sequence[Expr],
        statistics: Collection[Expr],
        lanes: int,
    ) -> None:
        self._schedules = schedules
        rows = [schedules.split(coefficient) for coefficient in coefficients]
        shared, own = [first for first, _ in rows], [second for _, second in rows if lanes > 1]
        self._shared_rows = tuple(map(schedules.written_out, shared))
        """Players that agree in these read the same table."""
        # One pair of tables is read while the other is filled.
        self._in_use, self._spare = (
            (Table(shared, schedules), Table(own, schedules, lanes)) for _ in range(2)
        )
        empty = {statistic: np.longdouble(EMPTY[statistic.op]) for statistic in statistics}
        self._page = _Page(Window(0, 0), [], {}, empty, empty)
        self._ahead: Future[_Page] | None = None

    def open(self, window: Window) -> None:
        if self._ahead:
            self._page, self._ahead = self._ahead.result(), None
            self._in_use, self._spare = self._spare, self._in_use
        else:
            self._page = self._written(window, self._in_use)

    def look_ahead(self, window: Window) -> None:
        """Have the window that will be opened next worked out meanwhile."""
        self._ahead = helper().submit(self._written, window, self._spare)

    def _written(self, window: Window, tables: Sequence[Table]) -> _Page:
        evaluate, before = self._schedules.over(window), self._page.after
        terms = {statistic: np.atleast_1d(evaluate(*statistic.args)) for statistic in before}
        shared, own = (partial(table.fill, evaluate, window.count) for table in tables)
        filled = [window.once(self._shared_rows, shared), own()]
        return _Page(window, filled, terms, before, _folded(before, terms, window.count))

    def columns(self, played: int) -> list[Any]:
        """The loop's tables and their places, with the round after those played as number 0."""
        skip = np.array([[1, 0], [played - self._page.window.before, 1]])
        return [part for table, places in self._page.tables for part in (table, places @ skip)]

    def statistics(self, played: int) -> dict[Expr, Array]:
        page = self._page
        totals = _folded(page.before, page.terms, played - page.window.before)
        with np.errstate(over="ignore"):
            return {statistic: np.array([total], float) for statistic, total in totals.items()}

    def by_round(self, statistic: Expr, played: int, count: int) -> Array:
        """A statistic after each of the last `count` rounds played, which lie in this window."""
        page, end = self._page, played - self._page.window.before
        terms = np.broadcast_to(page.terms[statistic], page.window.count)[end - count : end]
        fold, earlier = FOLDS[statistic.op], self.statistics(played - count)[statistic]
        return np.asarray(fold(earlier, fold.accumulate(terms)))


def _folded(before: dict[Expr, Any], terms: dict[Expr, Array], count: int) -> dict[Expr, Any]:
    """The statistics once the terms of so many more rounds have gone into them."""

    def folded(statistic: Expr, values: Array) -> Any:
        fold = FOLDS[statistic.op]
        repeats = count // len(values) if statistic.op is op.SUM else 1
        return fold(before[statistic], repeats * fold.reduce(values))

    with np.errstate(all="ignore"):
        return {s: folded(s, values[:count]) for s, values in terms.items()} if count else before
