"""A rule as the falsifier probes it. Each coordinate is a tensor of its own."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from online_convex.data.rows import Array
from online_convex.simulator.schedules import Schedules, Table
from theory.errors import InputError
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import derivative, factors, simplified
from theory.expressions.evaluation import Evaluator, approximate
from theory.expressions.formulas import Formula, parse_number
from theory.expressions.operations import ROUND
from theory.expressions.printing import written
from theory.methods.parameters import choose_settings
from theory.methods.rule import Rule, with_step
from theory.settings.patterns import PATTERN_LOSSES, Pattern, Schedule
from verify.falsifier.pattern_loop import pattern_program
from verify.falsifier.trends import FAST_FORWARDS, Trend, four_readings, trend_of


class RuleProbe:
    resolution, shortest, longest_run = 0.0, 2**13, 2.0**18

    def __init__(self, rule: Rule, given: Mapping[str, Formula]) -> None:
        rule = with_step(rule, "1/sqrt(t)")
        settings = choose_settings(rule, given, ["t"])
        Schedules(settings, 10**6)
        self.schedule = _decreasing(settings.values["alpha"])
        alpha = parse_number(str(self.schedule), "alpha", ["t"])
        self.rule = rule
        self.settings = replace(settings, values={**settings.values, "alpha": alpha})
        self.graph = rule.graph(settings.readings)
        whole = self.graph.whole
        self._reads_loss = whole.has(op.LOSS)
        self.reads_iterate = self._reads_loss or whole.has(op.ITERATE)
        self._couples = whole.has(Role.REDUCTION, op.DIMENSION, op.LOSS)

    def batches(self, patterns: Sequence[Pattern]) -> list[list[Pattern]]:
        alike = defaultdict(list)
        for pattern in patterns:
            repeats = pattern.loss == "absolute" and not self._reads_loss
            if not repeats and (self._couples or pattern.dimension == 1):
                alike[pattern.dimension, pattern.loss].append(pattern)
        return list(alike.values())

    def cost(self, runs: int) -> float:
        return 5e-8 * (runs + 2)

    def start(self, patterns: Sequence[Pattern], schedule: Schedule, at: Array) -> "_Runs":
        return _Runs(self, patterns, schedule, at)


def _decreasing(alpha: Expr) -> Schedule:
    """A number is taken as the first step."""
    first = float(Evaluator({ROUND: 1})(alpha))
    varying = [pair for pair in factors(simplified(alpha))[1] if pair[0].has(ROUND)]
    if len(varying) == 1:
        ((base, exponent),) = varying
        slope = derivative(base, ROUND)
        if -1 <= exponent < 0 and not slope.variables and approximate(slope) > 0:
            power = (-exponent).limit_denominator(64)
            shift = Fraction(Evaluator({ROUND: 0})(base / slope)).limit_denominator(10**6)
            if shift >= 0 and math.isclose(power, -exponent):
                return Schedule(float(f"{first * (1 + shift) ** float(power):.12g}"), power, shift)
    if alpha.has(ROUND):
        raise InputError(
            f"alpha is {written(alpha)}, and the falsifier needs a/(t + s)**p with s ≥ 0 and "
            "0 < p ≤ 1. Set it to such a formula, or to a number, which is divided by sqrt(t)"
        )
    return Schedule(float(f"{first:.12g}"))


class _Runs:
    def __init__(
        self, probe: RuleProbe, patterns: Sequence[Pattern], schedule: Schedule, at: Array
    ) -> None:
        program, d = pattern_program(probe.graph), patterns[0].dimension
        alpha = parse_number(str(schedule), "alpha", ["t"])
        settings = replace(probe.settings, values={**probe.settings.values, "alpha": alpha})
        self._schedules = schedules = Schedules(settings, 1)
        self._loop, self._table = program.loop, Table(program.coefficients, schedules)
        self._kind = list(PATTERN_LOSSES).index(patterns[0].loss)
        self._rows = np.concatenate([pattern.gradients() for pattern in patterns])
        periods = np.array([pattern.period for pattern in patterns])
        anchors = np.array([float(pattern.best) for pattern in patterns])
        self._each = [np.cumsum(periods) - periods, periods, anchors]
        scalars, *wide = (
            sum(taken == level for taken, _ in program.slots.values()) for level in Shape
        )
        self._state = [np.repeat(at[:, None], d, axis=1), np.zeros((len(at), scalars))]
        self._state += [np.zeros((len(at), count, d)) for count in wide]
        edges = np.arange(d + 1, dtype=np.uint64)
        self._scratch = (np.zeros((program.partial_sums, d)), np.zeros(0), edges)
        self._played = self._ahead = self._forwarded = 0
        self._trends: list[Trend] = []

    @property
    def longest(self) -> int:
        return int(np.clip(2**17 // len(self._each[0]), 64, 2**15))

    def play(self, rounds: int, low: Array, high: Array) -> tuple[Array, Array]:
        t = np.arange(1.0, rounds + 1) + (self._played + self._ahead)
        evaluate = self._schedules.at(t)
        moves, places = np.empty((2, len(low), rounds))
        self._loop(
            self._rows, *self._each, self._played, *self._table.fill(evaluate, rounds), self._kind,
            low, high, moves, places, *np.empty((2, self._rows.shape[1])),
            *self._state, *self._scratch,
        )  # fmt: skip
        self._played += rounds
        with np.errstate(over="ignore"):
            moves /= evaluate(op.PARAMETER.named("alpha"))
        return moves, places

    def keep(self, runs: NDArray[np.intp]) -> None:
        self._each = [array[runs] for array in self._each]
        self._state = [array[runs] for array in self._state]

    def fast_forward(self, wait: Callable[[], object]) -> None:
        state = self._state[1:]
        if not self._forwarded:
            readings = four_readings(wait, lambda: [(self._played, part.copy()) for part in state])
            self._trends = list(map(trend_of, zip(*readings, strict=True)))
        for part, trend in zip(state, self._trends, strict=True):
            part += trend.after(part, self._forwarded)
        self._ahead += FAST_FORWARDS[self._forwarded]
        self._forwarded += 1

    def answer(self) -> float:
        return float(self._state[0][0, 0])
