"""A method's own graph played on one function, and a claim's formulas read off that run."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Protocol

import numpy as np
from flint import fmpq

from theory.errors import InputError
from theory.expressions import Expr, Operation, Role, Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.formulas import parse, resolve
from theory.expressions.operations import HORIZON, ITERATE
from theory.settings import Statement, smooth
from theory.settings.online import STEP
from verify.kernel import exact_numbers
from verify.kernel.exact_numbers import Value
from verify.kernel.intervals import Unproved

MAX_ROUNDS = 5_000
MAX_WORK = 5_000_000
"""Nodes × coordinates, over all rounds."""
_ROUNDS_OF_SHORT_NUMBERS = 128
"""A longer run needs more digits, so its operations count for more."""

_OVER_ROUNDS = {op.SUM: op.ADD, op.UPTO: op.ADD, op.PEAK: op.MAXIMUM, op.LEAST: op.MINIMUM}
_SQUARED_GRADIENT = op.EXPECTATION(op.NORM(op.FULL_GRADIENT(ITERATE)) ** 2)
_ALWAYS = {
    smooth.LEAST_SQUARED_GRADIENT: op.MINIMUM(
        op.LEAST(_SQUARED_GRADIENT), op.AT(_SQUARED_GRADIENT, HORIZON + 1)
    ),
    op.GRADIENT: op.ROW_GRADIENT(ITERATE),
    op.LOSS: op.OBJECTIVE(ITERATE),
}


class Problem(Protocol):
    """What a run asks of the function P and of the penalty."""

    def value(self, point: Value) -> Value: ...
    def gradient(self, point: Value) -> Value: ...
    def penalty(self, point: Value) -> Value: ...
    def prox(self, point: Value, step: Value) -> Value: ...


class SmoothRun:
    """The run that `theory.settings.smooth` describes, without noise and in exact numbers.

    `known` has x in round 1, and whichever of u, `best`, the constants and the parameters the
    statement leaves open. Rounds are played as they are asked for.
    """

    def __init__(
        self, statement: Statement, problem: Problem, known: Mapping[Expr, Value], horizon: int
    ) -> None:
        graph, self.problem, self._work = statement.graph, problem, 0
        self._points, self._dimension = [known[ITERATE]], np.shape(known[ITERATE])[-1]
        self._known = {**known, op.DIMENSION: self._number(self._dimension)}
        self._step, *entries = graph.whole.transform(_as_it_is_given).args
        self._entries = dict(zip(dict(graph.assigned), entries, strict=True))
        self._states: list[dict[str, Value]] = []
        self._setting, self._penalised = statement.setting.name, smooth.has_penalty(graph)
        self._defined = {
            **_ALWAYS,
            **statement.fixed,
            **smooth.meanings(statement.setting.name, self._penalised, statement.noisy),
            **dict(zip(graph.state, entries, strict=True)),
            smooth.OUTPUT: self._entries["output"]
            if graph.output
            else op.AT(ITERATE, op.ROUND + 1),
            STEP: self._step,
        }
        self._values: dict[tuple[Expr, int], Value] = {}
        self._totals: dict[tuple[Operation, Expr], list[Value]] = {}
        self.horizon = horizon

    def at_the_end(self, formula: Expr) -> Value:
        return self.value(formula, self.horizon)

    def curvatures(self) -> tuple[Value, Value]:
        """The least and the most that the class allows."""
        return self.at_the_end(smooth.LEAST_CURVATURE[self._setting]), self.at_the_end(smooth.L)

    def outcome(self, test: Expr, t: int) -> bool | None:
        """Whether a condition holds in round t, unless that cannot be decided."""
        return self._decided(self.value(test, t))

    def sides(self, statement: Statement) -> tuple[Value, Value]:
        """The quantity and the bound, once the setting's facts and the assumptions surely hold."""
        names = {**statement.setting.constants, **statement.setting.inputs}
        facts = {
            text: resolve(parse(text, "a fact"), names)
            for text, when in smooth.FACTS[statement.setting.name]
            if not when
        }
        tests = *facts.items(), *statement.assumptions.items(), *statement.required.items()
        for words, test in tests:
            if not (holds := self.outcome(test, self.horizon)):
                fault = "cannot be shown to hold" if holds is None else "is not met"
                raise Unproved(f"the assumption that {words} {fault}")
        self.value(ITERATE, self.horizon + 1)
        if statement.quantity.shape or statement.bound.shape:
            raise Unproved("a vector stands where a number is needed")
        return self.at_the_end(statement.quantity), self.at_the_end(statement.bound)

    def value(self, node: Expr, t: int) -> Value:
        """Its value in round t."""
        if (found := self._values.get((node, t))) is None:
            self._count(self._dimension if node.shape else 1)
            found = self._values[node, t] = self._computed(node, t)
        return found

    def _computed(self, node: Expr, t: int) -> Value:
        kind, args = node.op, node.args
        if node.value is not None:
            return self._number(node.value)
        if kind.role == Role.VARIABLE:
            return self._variable(node, t)
        if kind is op.AT:
            return self.value(args[0], self._whole(self.value(args[1], t)))
        if kind is op.POWER and args[0].op is op.NORM and args[1].value == 2:
            return self.value(op.DOT(*args[0].args * 2), t)  # This stays rational.
        if kind.meaning:
            return self.value(op.expanded_once(node), t)
        if kind is op.WHERE and (holds := self.outcome(args[0], t)) is not None:
            return self._spread(self.value(args[1 if holds else 2], t), node.shape)
        if kind in _OVER_ROUNDS:
            last = self._whole(self.value(args[1], t)) if kind is op.UPTO else self.horizon
            return self._over_rounds(_OVER_ROUNDS[kind], args[0], last)
        if kind is op.SERIES and not args[0].has(op.SERIES):
            indices = range(1, self._whole(self.value(args[2], t)) + 1)
            terms = (self.value(_term(args[0], args[1], index), t) for index in indices)
            self._count(len(indices))
            return self._applied(op.ADD, self._number(0), *terms)
        if kind.role in (Role.STATEMENT, Role.STATISTIC):
            return self._asked(node, t)
        values = [self.value(argument, t) for argument in args]
        if kind.role == Role.REDUCTION:
            values = [self._spread(value, Shape.VECTOR) for value in values]
        return self._applied(kind, *values)

    def _variable(self, node: Expr, t: int) -> Value:
        if node in (op.ROUND, HORIZON):
            return self._number(t if node is op.ROUND else self.horizon)
        # In round 1 the memory is still that of round 0.
        before_the_start = t <= 1 if node.op is op.MEMORY else t <= 0
        of_a_round = node.op in (op.MEMORY, op.STATE) or node in (ITERATE, op.GRADIENT, STEP)
        if before_the_start and of_a_round:
            return self._spread(self._number(0), node.shape)
        if node is ITERATE or node.op is op.MEMORY:
            self._play(t - 1)
            return self._points[t - 1] if node is ITERATE else self._states[t - 2][node.label]
        if node not in self._defined:
            if node not in self._known:
                raise Unproved(f"a run on a smooth function has no {node.label}")
            return self._known[node]
        return self._spread(self.value(self._defined[node], t), node.shape)

    def _play(self, rounds: int) -> None:
        for t in range(len(self._points), rounds + 1):
            state = {name: self._kept(self.value(new, t)) for name, new in self._entries.items()}
            point = self._kept(self.value(ITERATE + self._step, t))
            self._states.append(state)
            self._points.append(point)

    def _over_rounds(self, combine: Operation, term: Expr, last: int) -> Value:
        totals = self._totals.setdefault((combine, term), [])
        for t in range(len(totals) + 1, last + 1):
            new = self.value(term, t)
            totals.append(self._kept(self._applied(combine, totals[-1], new) if totals else new))
        return totals[last - 1] if last > 0 else self._spread(self._number(0), term.shape)

    def _asked(self, node: Expr, t: int) -> Value:
        kind, problem = node.op, self.problem
        if kind is op.EXPECTATION:
            return self.value(node.args[0], t)
        questions: dict[Operation, Callable[..., Value]] = {
            op.OBJECTIVE: problem.value,
            op.FULL_GRADIENT: problem.gradient,
            op.ROW_GRADIENT: problem.gradient,
        }
        if self._penalised:
            questions |= {op.PENALTY: problem.penalty, op.PROX: problem.prox}
        if kind not in questions or (kind is op.PROX and node.args[1].shape):
            raise Unproved(f"a run on a smooth function cannot evaluate this {kind}")
        point, *rest = (self.value(argument, t) for argument in node.args)
        return questions[kind](self._spread(point, Shape.VECTOR), *map(self._positive, rest))

    # What follows depends on the kind of number.

    def _number(self, value: Fraction | int) -> Value:
        return exact_numbers.rational(value)

    def _applied(self, kind: Operation, *values: Value) -> Value:
        return exact_numbers.applied(kind, *values)

    def _spread(self, value: Value, shape: Shape) -> Value:
        return np.full(self._dimension, value, object) if shape and not np.ndim(value) else value

    def _decided(self, test: Value) -> bool | None:
        return bool(test) if type(test) is fmpq else None

    def _whole(self, value: Value) -> int:
        if type(value) is not fmpq or value.q != 1 or value > MAX_ROUNDS + 1:
            raise Unproved(f"a round must be a whole number, of at most {MAX_ROUNDS:,}")
        return int(value.p)

    def _positive(self, step: Value) -> Value:
        if not step > 0:
            raise Unproved("the step of prox may not be positive")
        return step

    def _kept(self, value: Value) -> Value:
        if not exact_numbers.is_finite(value):
            raise Unproved("the run may have no value in some round")
        return exact_numbers.shortened(value)

    def _count(self, work: int) -> None:
        self._work += work * (1 + self.horizon // _ROUNDS_OF_SHORT_NUMBERS)
        if self._work > MAX_WORK:
            raise InputError(f"it asks for more than {MAX_WORK:,} operations")


def _as_it_is_given(node: Expr) -> Expr:
    """A rule's gradient is the one with noise, if there is any."""
    return op.ROW_GRADIENT(*node.args) if node.op is op.FULL_GRADIENT else node


@lru_cache(maxsize=2 * MAX_ROUNDS)
def _term(term: Expr, index: Expr, value: int) -> Expr:
    return folded(term.substitute({index: number(value)}))
