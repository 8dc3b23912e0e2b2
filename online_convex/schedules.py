"""The values of a method's parameters over a stretch of rounds, checked against their ranges."""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy

from online_convex.compiled.registers import aligned, for_loop
from online_convex.evaluation import Evaluator
from online_convex.rows import Array
from theory.errors import InputError
from theory.nodes import ROUND, Expr, Parameter
from theory.parameters import Settings


class Schedules:
    """Evaluates what depends only on the parameters and t, outside the compiled loops.

    The loops read these coefficients from a table, so no value or schedule is ever compiled.
    Every round's values are checked: the first 4,096 and a sample of the rest at once, and the
    others when they are needed.
    """

    def __init__(self, settings: Settings, last: int, constants: Mapping[str, float] = {}) -> None:
        self._settings = settings
        self._known = settings.definitions | {sympy.Symbol(k): v for k, v in constants.items()}
        self._varying = {name for name, value in settings.values.items() if value.has(ROUND)}
        self._checked = min(last, 4096)
        sample = np.arange(1.0, self._checked + 1)
        if last > 4096:
            sample = np.concatenate([sample, np.geomspace(4096, last, 256).round()])
        self._check(self.at(sample), set(settings.values))

    def at(self, rounds: Array) -> Evaluator:
        return Evaluator({**self._known, ROUND: rounds})

    def over(self, first: int, count: int) -> Evaluator:
        """An evaluator for rounds `first` to `first + count - 1`."""
        evaluate = self.at(np.arange(float(first), first + count))
        if first + count - 1 > self._checked:
            self._check(evaluate, self._varying)
        return evaluate

    def _check(self, evaluate: Evaluator, names: set[str]) -> None:
        """Go through the parameters in order, since a bad one spoils the defaults after it."""
        pending = set(self._settings.values)
        for name in self._settings.values:
            pending.remove(name)
            if name in names:
                finite = np.isfinite(evaluate(Parameter(name)))
                self._insist(evaluate, finite, {name}, "a finite number")
            for need in self._settings.requirements:
                if name in need.names and need.names & names and not need.names & pending:
                    met = evaluate(need.condition)
                    self._insist(evaluate, met, need.names - {"t"}, need.wording or need.formula)

    def _insist(self, evaluate: Evaluator, met: Array, names: set[str], wording: str) -> None:
        if np.all(met):
            return
        values = [evaluate(sympy.Symbol(name)) for name in sorted(names)]
        met, *columns = np.broadcast_arrays(met, evaluate(ROUND), *values)
        t, *values = (column.flat[met.argmin()] for column in columns)
        found = " and ".join(f"{k} is {v:.10g}" for k, v in zip(sorted(names), values, strict=True))
        when = f" at t = {t:.0f}" if names & self._varying else ""
        raise InputError(f"bad parameter: {found}{when}, but the method needs {wording}")


class Table:
    """What a compiled loop reads: a row for each coefficient, and a column for each round."""

    def __init__(self, coefficients: Sequence[Expr], lanes: int = 1) -> None:
        self._coefficients = coefficients
        self._table = np.empty((len(coefficients), 0, lanes))

    def fill(self, evaluate: Evaluator, count: int) -> Array:
        """The table for the next `count` rounds. A row that is constant is written only once."""
        rows, columns, lanes = self._table.shape
        if count > columns:
            self._table, self._varying = aligned(rows, count, lanes), set(range(rows))
        for row in list(self._varying):
            values = evaluate(self._coefficients[row])
            self._table[row, : count if np.ndim(values) else None] = np.atleast_2d(values).T
            if not np.ndim(values):
                self._varying.remove(row)
        return for_loop(self._table)
