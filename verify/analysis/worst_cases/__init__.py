"""The worst case of a linear method on smooth functions after T steps, from both sides."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context, Decimal
from operator import itemgetter

import numpy as np

from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.printing import written
from theory.settings import Statement, smooth
from verify.analysis.worst_cases.estimation import Estimation, Solved
from verify.kernel import interpolation, smooth_multipliers
from verify.kernel.exact_numbers import ONE, ZERO, Value, as_exact, floats, rational
from verify.kernel.interpolation import Example, Nearest, Triple
from verify.kernel.intervals import Unproved
from verify.kernel.smooth_multipliers import Multipliers
from verify.kernel.spans import span_of

BONUSES = (1e-8, 1e-6, 1e-4)
"""The room to give the multipliers. More is tried only if the kernel rejects them."""
CAUTIONS = (1e-8, 1e-5, 1e-2, 1)
"""The same for the function."""


@dataclass(frozen=True, eq=False)
class Upper:
    bound: Decimal
    multipliers: Multipliers


@dataclass(frozen=True, eq=False)
class SmoothBracket:
    """The worst quantity over R², or over the initial gap, lies between `lower` and `upper`."""

    statement: Statement
    rounds: int
    lower: float | None
    example: Example | None
    """The problem on which the method comes to `lower`."""
    certified: Upper | None

    @property
    def upper(self) -> float | None:
        return float(np.nextafter(float(self.certified.bound), np.inf)) if self.certified else None

    @property
    def size(self) -> str:
        """What the quantity is measured against."""
        return written(smooth_multipliers.initial_size(self.statement))


def bracket(statement: Statement, rounds: int) -> SmoothBracket:
    """For a statement that fixes its constants. The kernel has checked whatever is not None."""
    convex = statement.setting.name != smooth.NONCONVEX
    with smooth_multipliers.precision(rounds):
        span = span_of(statement, {}, rounds, statement.quantity, not convex)
        program, certified, solved = Estimation(span, not convex), None, []
        for bonus in BONUSES:
            solved.append(program.solve(bonus))
            multipliers, factor = program.multipliers(solved[-1])
            with suppress(Unproved):
                bound = Context(12, ROUND_CEILING).create_decimal(factor)
                smooth_multipliers.require_bound(span, multipliers, rational(bound), convex)
                certified = Upper(bound, multipliers)
                break
    sized = replace(statement, bound=smooth_multipliers.initial_size(statement))

    def attained(candidates: Iterable[Example]) -> Iterator[tuple[float, Example]]:
        for example in candidates:
            with suppress(Unproved):
                quantity, size, _ = interpolation.played(sized, example)
                yield float(np.nextafter(floats(quantity / size), 0)), example

    lower, example = next(attained(examples(program, solved[0], {}, rounds)), (None, None))
    if lower is None and convex:
        # Rounding the first gradient moves a fast method by more than its last distance.
        ends = {op.ITERATE: np.array([ONE]), smooth.OPTIMUM: np.array([ZERO])}
        extremes = (Example(Quadratic(c), ends, rounds) for c in (span.least, span.most))
        lower, example = max(attained(extremes), key=itemgetter(0), default=(None, None))
    return SmoothBracket(statement, rounds, lower, example, certified)


@dataclass(frozen=True)
class Quadratic:
    """On a line, in exact numbers and with the penalty 0."""

    curvature: Value
    optimum: Value = ZERO
    best: Value = ZERO

    def value(self, point: Value) -> Value:
        away = point - self.optimum
        return self.curvature * (away @ away) / 2 + self.best

    def gradient(self, point: Value) -> Value:
        return (point - self.optimum) * self.curvature

    def penalty(self, point: Value) -> Value:
        return ZERO

    def subgradient(self, point: Value) -> Value:
        return point * ZERO

    def prox(self, point: Value, step: Value) -> Value:
        return point


def examples(
    program: Estimation, found: Solved, known: Mapping[Expr, Value], rounds: int, scale: float = 1
) -> Iterator[Example]:
    """The solution's problem with its lengths times `scale`, and ever more room for rounding."""

    def exact(triples: list[Triple]) -> list[Triple]:
        scaled = ((x * scale, f * scale**2, g * scale) for x, f, g in triples)
        return [Triple(*map(as_exact, triple)) for triple in scaled]

    for caution in CAUTIONS:
        function, penalty, start = program.triples(found, caution)
        ends = {op.ITERATE: as_exact(start * scale), smooth.OPTIMUM: np.full(len(start), ZERO)}
        problem = Nearest(exact(function), exact(penalty))
        yield Example(problem, {**known, **ends, smooth.BEST: ZERO}, rounds)
