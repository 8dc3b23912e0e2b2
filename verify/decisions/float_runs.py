"""The kernel's run on a smooth function, in floating point: many at once, and with noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from online_convex.data.rows import Array
from theory.expressions import Expr, Operation, Role, Shape, evaluation, number
from theory.expressions import operations as op
from theory.settings import Statement, smooth
from verify.decisions.instances import Instance, assumptions
from verify.decisions.problems import Problem
from verify.decisions.targets import ratios
from verify.kernel.exact_numbers import Value
from verify.kernel.intervals import Unproved
from verify.kernel.smooth_runs import MAX_ROUNDS, SmoothRun

_OF_THE_HORIZON = (op.HORIZON, Role.STATISTIC, smooth.LEAST_SQUARED_GRADIENT)


class FloatRun(SmoothRun):
    """Values have axes for the problems, the runs on each, and the coordinates.

    The noise in each coordinate is ±σ/√d, by the toss of a coin.
    """

    noise: tuple[int, ...] = ()
    """Its seed and the number of problems and of runs, if there is any."""

    def move_to(self, horizon: int) -> None:
        self.horizon = horizon
        self._values.clear()
        self._totals = {k: v for k, v in self._totals.items() if not k[1].has(*_OF_THE_HORIZON)}

    def _asked(self, node: Expr, t: int) -> Value:
        value = super()._asked(node, t)
        if self.noise and node.op is op.EXPECTATION and np.ndim(value) == 3:
            return value.mean(axis=1, keepdims=True)
        if self.noise and node.op is op.ROW_GRADIENT:
            seed, *counts = self.noise
            random = np.random.default_rng([seed, abs(t), abs(node.digest)])
            signs = 2.0 * random.integers(2, size=(*counts, self._dimension), dtype=bool) - 1
            return value + self.value(smooth.SIGMA, t) / np.sqrt(self._dimension) * signs
        return value

    def _number(self, value: Fraction | int) -> Value:
        return evaluation.constant_value(number(value))

    def _applied(self, kind: Operation, *values: Value) -> Value:
        return values[0] if kind is op.TENSOR_TOTAL else evaluation.applied(kind, *values)

    def _spread(self, value: Value, shape: Shape) -> Value:
        narrow = shape and np.shape(value)[-1:] != (self._dimension,)
        return value + np.zeros(self._dimension) if narrow else value

    def _decided(self, test: Value) -> bool | None:
        return None if np.ndim(test) else bool(test)

    def _whole(self, value: Value) -> int:
        if np.ndim(value) or not abs(value) <= MAX_ROUNDS or value % 1:
            raise Unproved(f"a round must be one whole number, of at most {MAX_ROUNDS:,}")
        return int(value)

    def _positive(self, step: Value) -> Value:
        return np.where(step > 0, step, np.nan)

    def _kept(self, value: Value) -> Value:
        return value

    def _count(self, work: int) -> None:
        """A search sets its own limits."""


@dataclass(frozen=True, eq=False)
class Sides:
    """A claim's two sides, with a row for each problem and a column for each horizon.

    Both are NaN where the assumptions are not met.
    """

    horizons: Array
    quantity: Array
    bound: Array
    scale: Array
    """The size of those terms of both sides that read the run."""
    resolution: Array
    statement: Statement

    def ratios(self, resolution: float = 0) -> Array:
        """With the benefit of rounding. They are -∞ where the claim says nothing of the run.

        A point is known to the root of its resolution. That error moves a usual measure ever less
        as the measure falls, but any other quantity may be moved as much as at the start.
        """
        equality = self.statement.claim.equality
        is_usual = self.statement.quantity in smooth.MEASURES
        early = np.cumsum(~np.isnan(self.quantity), axis=1) <= 3
        first = np.where(early, np.nan_to_num(self.scale), 0).max(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            floor = np.maximum(self.resolution, resolution) * first
            size = np.maximum(self.scale, floor if is_usual else first)
            rounding = np.sqrt(floor) * np.sqrt(size)
            towards = np.sign(self.bound - self.quantity) if equality else -1
            near = equality & (abs(self.quantity - self.bound) <= rounding)
            quantity = np.where(near, self.bound, self.quantity + towards * rounding)
        found = ratios(
            np.where(np.isinf(self.scale), self.quantity, quantity), self.bound, equality
        )
        # A usual measure below 0 is nothing but rounding.
        return np.where(np.isnan(found) | (is_usual & (self.quantity < 0)), -np.inf, found)


def measure(
    statement: Statement,
    problem: Problem,
    instances: Sequence[Instance],
    horizons: Sequence[int],
    runs: int = 0,
    seed: int = 0,
) -> Sides:
    """There is an instance for each problem of the batch. With no `runs` there is no noise."""
    count = len(instances)
    names = [name for name in instances[0].values if name is not smooth.RADIUS]
    known = {
        k: np.reshape([float(i.values[k].label) for i in instances], (-1, 1, 1)) for k in names
    }
    start = problem.start + np.zeros((count, 1, 1))
    known |= {op.ITERATE: start, smooth.OPTIMUM: problem.optimum + 0 * start}
    known[smooth.BEST] = np.zeros(())
    tests = op.AND(op.TRUE, *assumptions(statement, of_instance=False))
    formulas = statement.quantity, statement.bound, _scale(statement, instances[0])
    sides, run = np.full((3, count, len(horizons)), np.nan), None
    with np.errstate(all="ignore"):
        for place, horizon in enumerate(horizons):
            if run is None or statement.graph.whole.has(op.HORIZON):
                run = FloatRun(statement, problem, known, horizon)
                run.noise = (seed, count, runs) if runs else ()
            run.move_to(horizon)
            met = np.broadcast_to(run.at_the_end(tests), (count, max(runs, 1), 1)).all(axis=(1, 2))
            for side, formula in zip(sides, formulas, strict=True):
                values = run.at_the_end(formula) + np.zeros((count, 1, 1))
                side[met, place] = values.max(axis=1)[met, 0]
    resolution = np.reshape(problem.resolution, (-1, 1))
    return Sides(np.array(horizons), sides[0], sides[1], sides[2], resolution, statement)


def _scale(statement: Statement, instance: Instance) -> Expr:
    """A difference such as P(x) - P(next(x)) has the rounding of its terms, however small it is."""

    def terms(node: Expr) -> list[Expr]:
        is_sum = node.op in (op.ADD, op.SUBTRACT, op.NEGATIVE)
        return [term for part in node.args for term in terms(part)] if is_sum else [node]

    given = {*instance.values, op.ROUND, op.HORIZON, op.DIMENSION, smooth.INITIAL_GAP}
    of_the_run = [term for term in terms(statement.bound) if term.variables - given]
    return op.ADD(op.ZERO, *map(op.ABS, terms(statement.quantity) + of_the_run))
