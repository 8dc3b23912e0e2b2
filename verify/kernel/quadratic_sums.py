"""A method's graph on a sum of quadratics on the line, where its vectors are linear forms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

from flint import fmpq, fmpq_mat

from theory.errors import InputError
from theory.expressions import Expr, Role, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded, simplified
from theory.expressions.formulas import substituted
from theory.expressions.printing import written
from theory.methods.graph import Graph
from theory.methods.parameters import Settings
from theory.settings import Statement, finite_sum
from verify.kernel.enclosures import require
from verify.kernel.exact_numbers import Number, applied, rational
from verify.kernel.intervals import Unproved, rounds

CLOCKS = (op.ROUND, op.OUTER_ROUND)


@dataclass(frozen=True)
class QuadraticSum:
    """The losses c_i (w - b_i)²/2, and where a run starts."""

    curvatures: tuple[Fraction, ...]
    points: tuple[Fraction, ...]
    start: Fraction

    @property
    def n(self) -> int:
        return len(self.points)

    @cached_property
    def curvature(self) -> Fraction:
        """That of the mean."""
        return sum(self.curvatures, Fraction()) / self.n

    @cached_property
    def optimum(self) -> Fraction:
        pairs = zip(self.curvatures, self.points, strict=True)
        return sum((c * b for c, b in pairs), Fraction()) / (self.n * self.curvature)

    @cached_property
    def variance(self) -> Fraction:
        """Of the rows' gradients at the optimum."""
        pairs = zip(self.curvatures, self.points, strict=True)
        return sum(((c * (self.optimum - b)) ** 2 for c, b in pairs), Fraction()) / self.n

    @cached_property
    def constants(self) -> dict[Expr, Expr]:
        largest, distance = max(self.curvatures), abs(self.start - self.optimum)
        values = {"n": self.n, "d": 1, "L": largest, "L_P": self.curvature, "mu": self.curvature}
        values |= {"kappa": largest / self.curvature, "distance_0": distance}
        values["mu_each"] = min(self.curvatures)
        values |= {"gap_0": self.curvature * distance**2 / 2}
        known = {finite_sum.CONSTANTS[name]: number(value) for name, value in values.items()}
        return known | {finite_sum.CONSTANTS["sigma"]: op.SQRT(self.variance)}

    def values(self, settings: Settings, other: Mapping[Expr, Expr] = {}) -> dict[Expr, Expr]:
        """The constants, and each parameter as a number or a formula in t and s that is allowed."""
        known = {**self.constants, **other}
        for parameter, formula in settings.definitions.items():
            known[parameter] = folded(substituted(formula, known, f"parameter {parameter.label}"))
        for needed in settings.requirements:
            _require_always(f"the requirement {needed.formula}", needed.condition.substitute(known))
        return known


def require_assumptions(
    statement: Statement, values: Mapping[Expr, Expr], horizon: Mapping[Expr, Expr]
) -> None:
    """In every round. One that names no schedule need only hold at the `horizon`, if any."""
    for words, test in statement.assumptions.items():
        schedules = [*(values[name] for name in test.find(op.PARAMETER)), *test.find(op.CONSTANT)]
        if not op.TOGETHER(*schedules).has(*CLOCKS):
            test = test.substitute(horizon)
        test = test.substitute(values)
        steady = {node: op.ONE for node in test.find(op.CONSTANT) if not node.variables}
        _require_always(f"the assumption that {words}", test.substitute(steady))


def _require_always(what: str, test: Expr) -> None:
    # The first round is tried by itself, since a step may be 0 in any but that.
    for when in (dict.fromkeys(CLOCKS, op.ONE), {}):
        clocks = {op.ROUND: (rounds(2),), op.OUTER_ROUND: (rounds(1),)}
        require(what, simplified(_positive_to_not_negative(test.substitute(when))), clocks)


def _positive_to_not_negative(test: Expr) -> Expr:
    """`a > 0 or (a == 0 and t > 1)` is a >= 0 from t = 2, which intervals can show of 1/t."""
    if test.op is op.OR and len(test.args) == 2 and test.args[0].op is op.GREATER:
        sides = test.args[0].args
        if test.args[1] is op.AND(op.EQUAL(*sides), op.GREATER(op.ROUND, 1)):
            return op.AT_LEAST(*sides)
    return test


def filled(graph: Graph, values: Mapping[Expr, Expr]) -> Graph:
    """The graph with the values put in, and only those entries that can matter."""
    return graph.essential().rewritten(
        lambda formula: op.expanded(substituted(formula, values, "with these settings"))
    )


class Forms:
    """Evaluates nodes from what is `known`.

    A number is a fraction, and rows are a tuple. A vector is the row of its coefficients, of which
    the first is its constant term. A table has a vector under each of its rows.
    """

    def __init__(
        self, known: Mapping[Expr, Any], one: fmpq_mat, gradient: Callable[[int, Any], fmpq_mat]
    ) -> None:
        """`gradient(i, v)` is that of row i at v."""
        self._values, self._one, self._gradient = dict(known), one, gradient

    def __call__(self, node: Expr) -> Any:
        if node not in self._values:
            self._values[node] = self._compute(node)
        return self._values[node]

    def vector(self, node: Expr) -> fmpq_mat:
        return self._as_vector(self(node))

    def _as_vector(self, value: Any) -> fmpq_mat:
        return value if isinstance(value, fmpq_mat) else self._one * value

    def number(self, node: Expr) -> fmpq:
        if not isinstance(value := self(node), fmpq):
            raise Unproved("the method is not linear in its vectors")
        return value

    def count(self, node: Expr, least: int, most: float) -> int:
        value = self.number(node)
        if value.q != 1 or not least <= int(value.p) <= most:
            raise Unproved(f"{written(node)} is {value}, and no whole number in its range")
        return int(value.p)

    def table(self, node: Expr) -> dict[int, fmpq_mat]:
        """Before it is filled, an entry of the state is 0 in every row."""
        value = self(node)
        return value if isinstance(value, dict) else dict.fromkeys(self(op.ALL_ROWS), self._one * 0)

    def _compute(self, node: Expr) -> Any:
        kind, args = node.op, node.args
        if node.value is not None:
            return rational(node.value)
        if kind.role == Role.VARIABLE:
            raise Unproved(f"the method's rounds are not all alike, for it reads {node.label}")
        if kind is op.WHERE:
            return self(args[1] if self.number(args[0]) else args[2])
        if kind is op.ROW_AT:
            return (self(args[0])[self.count(args[1], 1, len(self(args[0]))) - 1],)
        if kind is op.PROX:  # The sum has no penalty.
            self.number(args[1])
            return self(args[0])
        if kind in (op.FULL_GRADIENT, op.BATCH_GRADIENT):
            return _mean(self._gradients(node))
        if kind is op.TABLE:
            if len(set(rows := self(args[1]))) < len(rows):
                raise Unproved("this checker cannot fill a table at a row that is drawn twice")
            return dict(zip(rows, self._gradients(node), strict=True))
        if kind is op.STORE:
            rows, value = self(args[1]), args[2]
            own = value.op is op.BATCH_GRADIENT and value.args[1] is args[1]
            new = self._gradients(value) if own else [self.vector(value)] * len(rows)
            return self.table(args[0]) | dict(zip(rows, new, strict=True))
        if kind is op.LOOKUP:
            return _mean([self.table(args[0])[i] for i in self(args[1])])
        if kind is op.TABLE_SUM:
            return _total(list(self.table(args[0]).values()))
        if kind.role not in (Role.ARITHMETIC, Role.CONDITION, Role.REDUCTION, Role.CONSTANT):
            raise Unproved("the method reads losses, and so is not linear in its vectors")
        return self._arithmetic(node, [self(argument) for argument in args])

    def _gradients(self, node: Expr) -> list[fmpq_mat]:
        rows = self(node.args[1] if len(node.args) > 1 else op.ALL_ROWS)
        return [self._gradient(i, self.vector(node.args[0])) for i in rows]

    def _arithmetic(self, node: Expr, values: list[Any]) -> Any:
        kind, forms = node.op, [value for value in values if isinstance(value, fmpq_mat)]
        if not forms:
            found = applied(kind, *values)
            if not isinstance(found, fmpq) or found.height_bits() > op.MAX_BITS:
                raise Unproved(f"{written(node)} is no fraction of moderate length")
            return found
        if kind is op.ADD:
            return _total(list(map(self._as_vector, values)))
        if kind is op.SUBTRACT:
            return self._as_vector(values[0]) - self._as_vector(values[1])
        if kind is op.NEGATIVE:
            return -forms[0]
        if kind is op.MULTIPLY and len(forms) == 1:
            return reduce(lambda a, b: a * b, values)
        if kind is op.DIVIDE and (divisor := self.number(node.args[1])):
            return forms[0] / divisor
        raise Unproved("the method is not linear in its vectors")


def _total(vectors: Sequence[fmpq_mat]) -> fmpq_mat:
    return sum(vectors[1:], vectors[0])


def _mean(vectors: Sequence[fmpq_mat]) -> fmpq_mat:
    return _total(vectors) / len(vectors)


def unit(place: int, width: int) -> fmpq_mat:
    row = fmpq_mat(1, width)
    row[0, place] = 1
    return row


class TooMuchWork(InputError):
    def __init__(self) -> None:
        super().__init__("it asks for too much work: use fewer settings, rows, steps or digits")


def shown(value: Number) -> str:
    if type(value) is not fmpq:
        return str(value.str(7, radius=False))
    limits = Context(7, Emin=-(10**9), Emax=10**9)
    return f"{limits.divide(int(value.p), int(value.q)):g}"
