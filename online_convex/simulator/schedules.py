"""The values of a method's parameters over a stretch of rounds, checked against their ranges."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_convex.compiled.registers import aligned, for_loop
from online_convex.data.rows import Array
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions.algebra import separated
from theory.expressions.evaluation import Evaluator
from theory.expressions.operations import BUILT_IN, ONE, OUTER_ROUND, PARAMETER, ROUND, SIDE_BY_SIDE
from theory.methods.parameters import Settings, positive_step

_POSITIVE_STEP = positive_step("alpha")


class Window:
    """Consecutive rounds, whose schedules are evaluated together."""

    def __init__(self, before: int, count: int) -> None:
        self.before, self.count = before, count
        self._found: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[], Any]) -> Any:
        """What the work gives. Of the runs that ask under one key, only the first does it."""
        if key not in self._found:
            self._found[key] = work()
        return self._found[key]


class Schedules:
    """Evaluates what depends only on the parameters and t, outside the compiled loops.

    The loops read these coefficients from a table, so no value or schedule is ever compiled.
    Every round's values are checked: the first 4,096 and a sample of the rest at once, and the
    others when they are needed.
    """

    def __init__(self, settings: Settings, last: int, constants: Mapping[str, float] = {}) -> None:
        self._settings = settings
        self._known = settings.definitions | {BUILT_IN.named(k): v for k, v in constants.items()}
        self._known[OUTER_ROUND] = ONE
        self._varying = {k for k, value in settings.values.items() if value.has(ROUND, OUTER_ROUND)}
        if any(value.has(OUTER_ROUND) for value in settings.values.values()):
            last = 1  # Which round a step falls in is known only as the run goes.
        self._step = _factors_of_the_step(settings)
        self._checked = min(last, 4096)
        sample = np.arange(1.0, self._checked + 1)
        if last > 4096:
            sample = np.concatenate([sample, np.geomspace(4096, last, 256).round()])
        evaluate = self.at(sample)
        self._check(evaluate, set(settings.values), self._has_sound_steps(evaluate))

    def at(self, rounds: Array) -> Evaluator:
        return Evaluator({**self._known, ROUND: rounds})

    def varies(self, node: Expr) -> bool:
        return any(v is ROUND or v.label in self._varying for v in node.variables)

    def split(self, node: Expr) -> tuple[Expr, Expr]:
        """Two factors: one that runs side by side share, and one that may differ between them.

        Steps such as a/√t then need one column of 1/√t, and not one for each run.
        """
        values = self._settings.definitions
        node = node.substitute({k: v for k, v in values.items() if v.has(SIDE_BY_SIDE)})
        return separated(node, lambda part: not part.has(SIDE_BY_SIDE))

    def written_out(self, node: Expr) -> Expr:
        return node.substitute(self._settings.definitions)

    def over(self, window: Window) -> Evaluator:
        """An evaluator for some rounds of an online run."""
        first, end = window.before + 1.0, window.before + window.count + 1
        evaluate = self.at(window.once("t", lambda: np.arange(first, end)))
        if end - 1 > self._checked:
            self._check(evaluate, self._varying, self._has_sound_steps(evaluate, window))
        return evaluate

    def _has_sound_steps(self, evaluate: Evaluator, window: Window | None = None) -> bool:
        """A quick test for the usual steps, which are positive multiples of one schedule."""
        if self._step is None:
            return False
        multiples, schedule = self._step

        def extremes() -> tuple[float, float]:
            return float(np.min(evaluate(schedule))), float(np.max(evaluate(schedule)))

        least, most = window.once(schedule, extremes) if window else extremes()
        return least * min(multiples) > 1e-300 and most * max(multiples) < 1e300

    def during(self, clocks: Callable[[], tuple[Array, Array]], used: Sequence[Expr]) -> Evaluator:
        """An evaluator for steps on a finite sum. It asks for their t and s only if they matter."""
        if not (self._varying or any(map(self.varies, used))):
            return self.at(np.ones(1))
        t, s = clocks()
        evaluate = self.at(t).given({OUTER_ROUND: s})
        self._check(evaluate, self._varying)
        return evaluate

    def _check(self, evaluate: Evaluator, names: set[str], sound_steps: bool = False) -> None:
        """Go through the parameters in order, since a bad one spoils the defaults after it."""
        pending = list(self._settings.requirements)
        if sound_steps:
            names, pending = names - {"alpha"}, [need for need in pending if need != _POSITIVE_STEP]
        checked = set()
        for name in ("t", *self._settings.values):
            if name in names:
                finite = np.isfinite(evaluate(PARAMETER.named(name)))
                self._insist(evaluate, finite, {name}, "a finite number")
            checked.add(name)
            for need in [need for need in pending if need.names <= {*checked, *need.constants}]:
                pending.remove(need)
                if need.names & {"t", *names}:
                    self._insist(evaluate, evaluate(need.condition), need.names, str(need))

    def _insist(self, evaluate: Evaluator, met: Array, names: set[str], wording: str) -> None:
        if np.all(met):
            return
        shown = sorted(names - {"t"})
        values = [
            evaluate((PARAMETER if name in self._settings.values else BUILT_IN).named(name))
            for name in shown
        ]
        met, *columns = np.broadcast_arrays(met, evaluate(ROUND), *values)
        t, *values = (column.flat[met.argmin()] for column in columns)
        found = " and ".join(f"{k} is {v:.10g}" for k, v in zip(shown, values, strict=True))
        if not shown:
            raise InputError(f"the run reaches t = {t:.0f}, but the method needs {wording}")
        when = f" at t = {t:.0f}" if names & self._varying or t > 1 else ""
        raise InputError(f"bad parameter: {found}{when}, but the method needs {wording}")


def _factors_of_the_step(settings: Settings) -> tuple[list[float], Expr] | None:
    """Positive multiples and one schedule, if all that is asked of the step is to be positive."""
    factor, schedule = ONE, settings.values.get("alpha", ONE)
    if schedule.has(SIDE_BY_SIDE):
        factor, schedule = separated(schedule, lambda part: not part.variables)
    needs = {need for need in settings.requirements if "alpha" in need.names}
    if schedule.variables - {ROUND} or schedule.has(SIDE_BY_SIDE) or needs != {_POSITIVE_STEP}:
        return None
    multiples = np.ravel(Evaluator({})(factor))
    return (multiples.tolist(), schedule) if np.all(multiples > 0) else None


class Table:
    """The coefficients of a compiled loop over a stretch of rounds.

    Row c of round i is at places[c, 0] + places[c, 1]·i, so a constant takes one entry.
    """

    def __init__(self, rows: Sequence[Expr], schedules: Schedules, lanes: int = 1) -> None:
        self._rows, self._table, self._room = rows, aligned(0, lanes), 0
        self._places = np.zeros((len(rows), 2), dtype=np.int64)
        self._varying = [schedules.varies(row) for row in rows]

    def fill(self, evaluate: Evaluator, count: int) -> tuple[Array, NDArray[np.int64]]:
        """The table for the next `count` rounds, and `places`."""
        if fresh := count > self._room:
            lengths = np.where(self._varying, count, 1).astype(np.int64)
            self._places[:] = np.transpose([np.cumsum(lengths) - lengths, self._varying])
            self._table, self._room = aligned(lengths.sum(), self._table.shape[1]), count
        for row, (first, varies) in zip(self._rows, self._places.tolist(), strict=True):
            if varies or fresh:
                self._table[first : first + (count if varies else 1)] = np.atleast_2d(
                    evaluate(row)
                ).T
        return for_loop(self._table), self._places
