"""Some steps of a linear method on any smooth function, in the span of the answers that it gets.

The basis is the start, each gradient asked for, and each result of prox. The optimum is the origin,
and has the gradient 0. That loses nothing for a method that stays at an optimum once it starts
there, since moving the function, or a linear term from it to the penalty, then changes no step.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from theory.errors import InputError
from theory.expressions import Expr, Role, Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded, simplified
from theory.methods.graph import Graph
from theory.settings import Statement, smooth
from verify.kernel import exact_numbers as exact
from verify.kernel.exact_numbers import Number, Value
from verify.kernel.interpolation import MAX_DIMENSION, Triple, Witness
from verify.kernel.intervals import Unproved
from verify.kernel.smooth_runs import SmoothRun


@dataclass(frozen=True)
class Span:
    """Each matrix has a vector in each row. The first point is the optimum, if there is one."""

    points: Value
    gradients: Value
    corners: Value
    subgradients: Value
    """These two are the penalty's, and have no rows without one."""
    least: Number
    most: Number
    """The limits of the function's curvature."""
    start: int
    """The place among the points of x in round 1, if its gap is asked for."""
    output: tuple[int, int]
    """The output's places among the points and the corners, if its gap is asked for."""
    measured: Value
    """Otherwise the quantity is the least squared length of these vectors."""


class _Unknown:
    """A problem each of whose vectors is a new one of the basis. A value is the triple's place."""

    def __init__(self, size: int) -> None:
        self.size, self.used = size, 0
        self.origin = np.full(size, exact.ZERO)
        self._places = {"value": -1, "penalty": -1}

    def fresh(self) -> Value:
        vector = self.origin.copy()
        vector[self.used] = exact.ONE
        self.used += 1
        return vector

    def _place(self, kind: str) -> int:
        self._places[kind] += 1
        return self._places[kind]

    def value(self, point: Value) -> int:
        return self._place("value")

    def penalty(self, point: Value) -> int:
        return self._place("penalty")

    def gradient(self, point: Value) -> Value:
        return point if point is self.origin else self.fresh()

    def prox(self, point: Value, step: Value) -> Value:
        return self.fresh()

    def subgradient(self, point: Value) -> Value:
        raise Unproved("the penalty may be infinite at a point that prox has not returned")


def span_of(
    statement: Statement, known: Mapping[Expr, Value], horizon: int, measure: Expr, from_gap: bool
) -> Span:
    """`measure` is one of the setting's, or a vector. `from_gap` asks for the initial gap too."""
    graph, setting = statement.graph.essential(), statement.setting.name
    require_linear(graph)
    # A prox that reaches no step still puts a penalty in the objective.
    penalised = smooth.has_penalty(statement.graph)
    calls = op.TOGETHER(graph.whole, measure).find(op.FULL_GRADIENT, op.PROX)
    at_x = graph.whole.has(op.GRADIENT) or measure is smooth.LEAST_SQUARED_GRADIENT
    unknown = _Unknown((len(calls) + at_x) * horizon + 4)
    if unknown.size > MAX_DIMENSION:
        raise InputError(f"its steps may ask for at most {MAX_DIMENSION - 4} gradients and proxes")
    witness, origin, first = Witness(unknown), unknown.origin, unknown.fresh()
    if setting == smooth.NONCONVEX:
        first, unknown.used = origin.copy(), 0
    else:
        witness.gradient(origin)
    if penalised:
        witness.touch(origin, origin)
    given = {**known, op.ITERATE: first, smooth.OPTIMUM: origin}
    run = SmoothRun(replace(statement, graph=graph), witness, given, horizon)
    run.value(op.ITERATE, horizon + 1)
    _require_rest(graph, run, op.ONE, op.ZERO)
    if penalised:
        _require_rest(graph, run, op.ZERO, op.ONE)

    output, measured = (0, 0), []
    if measure is smooth.GAP:
        point = run.at_the_end(smooth.OUTPUT)
        output = witness.value(point), witness.penalty(point) if penalised else 0
    elif measure is smooth.LEAST_SQUARED_GRADIENT:
        measured = [run.value(op.GRADIENT, t) for t in range(1, horizon + 2)]
    else:
        vector = smooth.OUTPUT if measure is smooth.SQUARED_DISTANCE else measure
        measured = [run.at_the_end(vector)]
    start = witness.value(first) if from_gap else 0

    def matrix(rows: list[Value]) -> Value:
        found = np.array(rows, dtype=object).reshape(-1, unknown.size)[:, : unknown.used]
        if not exact.is_finite(found):
            raise Unproved("the run may have no value in some round")
        return found

    def sides(triples: list[Triple]) -> tuple[Value, Value]:
        return matrix([t.point for t in triples]), matrix([t.gradient for t in triples])

    least, most = run.curvatures()
    families = (*sides(witness.function), *sides(witness.corners))
    return Span(*families, least, most, start, output, matrix(measured))


def require_linear(graph: Graph) -> None:
    """Stop unless every vector is a sum of others, with weights that no problem can change."""

    def is_known(node: Expr) -> bool:
        fixed = (op.ROUND, op.HORIZON, smooth.L, smooth.MU)
        return not (node.has(Role.STATEMENT) or any(v.shape for v in node.variables)) and all(
            v in fixed or v.op in (op.MEMORY, op.PARAMETER) for v in node.variables
        )

    @cache
    def is_linear(node: Expr) -> bool:
        kind, args = node.op, node.args
        if node.shape < Shape.VECTOR or not args:
            return node is op.ZERO or node.shape == Shape.VECTOR
        if kind in (op.ADD, op.SUBTRACT, op.NEGATIVE, op.FULL_GRADIENT):
            return all(map(is_linear, args))
        if kind is op.MULTIPLY:
            others = [argument for argument in args if not is_known(argument)]
            return len(others) == 1 and is_linear(*others)
        if kind in (op.DIVIDE, op.PROX):
            return is_linear(args[0]) and is_known(args[1])
        return kind is op.WHERE and is_known(args[0]) and all(map(is_linear, args[1:]))

    entries = dict(graph.assigned).values()
    if not (
        is_linear(graph.step) and all((is_linear if e.shape else is_known)(e) for e in entries)
    ):
        raise Unproved("the method is not linear in its gradients, with weights fixed beforehand")


def _require_rest(graph: Graph, run: SmoothRun, position: Expr, slope: Expr) -> None:
    """On a line, from an optimum at `position` where the gradient is `slope`, no point moves.

    This is worked out in formulas, since balls cannot show that weights add up to 1.
    """
    vectors = {op.MEMORY.named(k, v.shape): v for k, v in graph.assigned if v.shape}
    state = dict.fromkeys(vectors, op.ZERO)
    tests = [node.args[0] for node in graph.whole.find(op.WHERE) if node.shape]
    for t in range(1, run.horizon + 1):
        outcomes = ((test, run.outcome(test, t)) for test in tests)
        decided = {
            test: op.TRUE if holds else op.FALSE for test, holds in outcomes if holds is not None
        }
        given = (*state.items(), *decided.items(), (op.ITERATE, position), (op.GRADIENT, slope))
        moves, new = _on_a_line(graph, tuple(vectors.values()), given, position, slope)
        if moves.variables or new.variables:
            moves, new = (_tidied(e.substitute({op.ROUND: number(t)})) for e in (moves, new))
        if set(moves.args) != {op.ZERO} or new.has(op.MEMORY):
            raise Unproved("the method may leave an optimum at which it starts")
        state = dict(zip(vectors, new.args, strict=True))


@lru_cache(maxsize=16)
def _on_a_line(
    graph: Graph,
    entries: tuple[Expr, ...],
    given: tuple[tuple[Expr, Expr], ...],
    position: Expr,
    slope: Expr,
) -> tuple[Expr, Expr]:
    """All that must be 0 if a round is to stay at rest, and the entries that it then leaves."""
    moves, values = [], dict(given)

    def replaced(node: Expr) -> Expr | None:
        if node.op not in (op.FULL_GRADIENT, op.PROX):
            return values.get(node)
        point = node.args[0].rewrite(replaced)
        moves.append(point - position + (node.args[1] * slope if node.op is op.PROX else 0))
        return position if node.op is op.PROX else slope

    output = graph.output - position if graph.output else op.ZERO
    step, away, *new = op.TOGETHER(graph.step, output, *entries).rewrite(replaced).args
    return _tidied(op.TOGETHER(step, away, *moves)), _tidied(op.TOGETHER(*new))


def _tidied(expr: Expr) -> Expr:
    """The run itself has shown that every part has a value."""
    return expr.transform(lambda node: simplified(folded(node, defined=True)))
