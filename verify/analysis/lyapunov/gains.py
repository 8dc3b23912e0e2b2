"""Coefficients that are no fixed fractions, each enclosed in an interval.

An irrational parameter, a momentum that changes with t and a gain that is not linear are treated
alike. If a lies within r of m, then a v = m v + s e, where e is a new vector with ‖s e‖ ≤ r ‖v‖.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from theory.expressions import Expr, Role
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.evaluation import Evaluator, approximate
from theory.expressions.printing import written
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.vectors import Vector
from verify.analysis.semidefinite.rounding import outward
from verify.kernel import intervals as iv
from verify.kernel.enclosures import enclose

NARROW_DIGITS = 12
"""An irrational number is enclosed to so many digits, which costs less than a solver resolves."""
WIDE_DIGITS = 2
LEAST_RADIUS = Fraction(5, 10**9)

Monomials: TypeAlias = dict[tuple[Expr, ...], Fraction]
"""A sum of products. In each, the factors that are constants come last."""


class UnboundedGain(OutOfReach):
    """Whoever knows the rule adds its line to the message."""


@dataclass(frozen=True)
class Enclosure:
    middle: Fraction
    radius: Fraction
    scale: Fraction
    """The s by which e is divided."""

    @property
    def is_narrow(self) -> bool:
        return self.scale != self.radius


class Gain(NamedTuple):
    """The vector e, which is (factor - middle)/scale times another."""

    product: str
    """The name of e."""
    node: Expr
    factor: str
    enclosure: Enclosure
    vector: Vector
    name: str
    """That of (factor - middle)/scale."""
    first: int
    """The round from which the enclosure holds, or 0 if the factor is a constant."""
    offset: int


@lru_cache(maxsize=256)
def monomials(node: Expr) -> Monomials:
    """A coefficient multiplied out. Whatever is no sum, product or fraction is one factor."""
    kind, args = node.op, node.args
    if node.value is not None:
        return {(): node.value} if node.value else {}
    if kind is op.DIVIDE and args[1].value:
        return monomials(args[0] * (1 / args[1].value))
    if kind is op.DIVIDE and args[1].variables and not args[0].variables and args[0] is not op.ONE:
        return monomials(args[0] * (1 / args[1]))
    if kind is op.NEGATIVE or kind is op.SUBTRACT:
        return monomials(op.ADD(*args[:-1], args[-1] * -1))
    if kind is op.ADD:
        terms = [term for argument in args for term in monomials(argument).items()]
    elif kind is op.MULTIPLY:
        terms = reduce(
            lambda left, right: [(a + b, p * q) for a, p in left for b, q in right],
            (list(monomials(argument).items()) for argument in args),
        )
    else:
        return {(node,): Fraction(1)}
    whole: Monomials = {}
    for factors, weight in terms:
        key = tuple(sorted(factors, key=lambda factor: (not factor.variables, factor.digest)))
        whole[key] = whole.get(key, 0) + weight
    return {factors: weight for factors, weight in whole.items() if weight}


def enclosure(factor: Expr, first: int) -> Enclosure:
    """A guess at where a factor lies from a round on. The proof has to show it."""
    if not factor.variables:
        value = approximate(factor)
        half = math.ceil((NARROW_DIGITS - math.log10(abs(value) or 1)) / 2)
        scale = Fraction(10) ** -half
        return Enclosure(round(Fraction(value) / scale**2) * scale**2, scale**2, scale)
    interval = range_of(factor, first)
    if not interval.bounded:
        if factor.variables <= {op.ROUND}:
            raise OutOfReach(f"its coefficient {written(factor)} has no bound")
        raise UnboundedGain("a gain that is not linear has no plain bound")
    low, high = float(interval.low), float(interval.high)
    ends = outward(low, high, WIDE_DIGITS, max(high - low, 1e-6))
    radius = max((ends[1] - ends[0]) / 2, LEAST_RADIUS)
    return Enclosure((ends[0] + ends[1]) / 2, radius, radius)


def range_of(node: Expr, first: int) -> iv.Interval:
    if node.variables <= {op.ROUND} and not node.has(Role.STATEMENT):
        rounds = np.append(first + np.arange(1000.0), np.geomspace(first + 1000, 1e15, 100).round())
        values = np.asarray(Evaluator({op.ROUND: rounds})(node), dtype=float).ravel()
        early = values[:1050]
        if not np.abs(values).max() <= 2 * np.abs(early).max() < math.inf:
            return iv.ANYTHING
        return iv.between(Fraction(values.min()), Fraction(values.max()))
    if node.op in (op.NORM, op.TENSOR_NORM, op.MAX_NORM):
        return iv.between(Fraction(0), None)
    if node.op.role not in (Role.ARITHMETIC, Role.CONDITION):
        return iv.ANYTHING
    letters = [op.LOCAL.named(str(place)) for place in range(len(node.args))]
    ranges = {k: (range_of(v, first),) for k, v in zip(letters, node.args, strict=True)}
    try:
        return enclose(node.op(*letters), ranges)
    except iv.Unproved:
        return iv.ANYTHING


def decays(formula: Expr) -> list[Expr]:
    """Its powers such as 0.9^t, of a number between 0 and 1."""
    powers = (node for node in formula.find(op.POWER) if node.args[1].variables == {op.ROUND})
    return [power for power in powers if 0 < (folded(power.args[0]).value or 0) < 1]
