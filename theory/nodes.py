"""The nodes that expression graphs add to SymPy's arithmetic.

SymPy's own `Piecewise`, `Max` and `Abs` rewrite their arguments and reason about complex numbers.
These do neither, so a graph stays what its author wrote. At a kink they differentiate from the
right, which gives a subgradient of any convex formula.
"""

from enum import IntEnum
from typing import TypeAlias

import sympy
from sympy import Function, Symbol

Expr: TypeAlias = sympy.Basic


class Level(IntEnum):
    """How many values a node has: one, one for each tensor, or one for each coordinate."""

    SCALAR = 0
    TENSOR = 1
    VECTOR = 2


class Parameter(Symbol):
    """A parameter of a method. Its value is a number or a formula in t."""


class Memory(Symbol):
    """An entry of a rule's state, as the previous round left it."""


class Index(Symbol):
    """The running index of a `Series`."""


ROUND, DIMENSION = Symbol("t"), Symbol("d")
GRADIENT, ITERATE, LOSS = Symbol("g"), Symbol("x"), Symbol("loss")


class Node(Function):
    """SymPy would otherwise take a node that holds a condition for one that does not commute."""

    is_commutative = True
    is_number = False


class Where(Node):
    """`Where(condition, a, b)` is a where the condition holds and b elsewhere."""

    def _eval_derivative(self, symbol: Symbol) -> Expr:
        condition, a, b = self.args
        return choose(condition, a.diff(symbol), b.diff(symbol))


def choose(condition: Expr, a: Expr, b: Expr) -> Expr:
    """`Where`, unless the choice makes no difference."""
    if a == b or condition is sympy.true:
        return a
    return b if condition is sympy.false else Where(condition, a, b)


class Absolute(Node):
    def _eval_derivative(self, symbol: Symbol) -> Expr:
        (a,) = self.args
        da = a.diff(symbol)
        if da.is_Number:
            return choose(a >= 0 if da > 0 else a > 0, da, -da)
        return choose(a > 0, da, choose(a < 0, -da, Absolute(da)))


class Maximum(Node):
    def _eval_derivative(self, symbol: Symbol) -> Expr:
        a, b = self.args
        da, db = a.diff(symbol), b.diff(symbol)
        return choose(a > b, da, choose(a < b, db, choose(da > db, da, db)))


class Minimum(Node):
    def _eval_derivative(self, symbol: Symbol) -> Expr:
        a, b = self.args
        return -Maximum(-a, -b)._eval_derivative(symbol)


class Staircase(Node):
    """A function that is constant between its jumps."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return sympy.S.Zero


class Sign(Staircase):
    pass


class Floor(Staircase):
    pass


class Exp(Node):
    """SymPy's own writes exp(a - 800.0) as exp(-800.0)·exp(a), which is 0·∞ in floats."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return self


class Log1p(Node):
    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / (1 + self.args[0])


class Defined(Node):
    """A node that back ends evaluate through `meaning`, which is written in simpler nodes."""

    def meaning(self) -> Expr:
        raise NotImplementedError


class Modulo(Defined):
    def meaning(self) -> Expr:
        a, b = self.args
        return a - b * Floor(Quotient(a, b))


class Quotient(Node):
    """A true division. SymPy writes t/49 as (1/49)·t, which rounds to just under 1 at t = 49."""


class Softplus(Defined):
    """log(1 + exp(a)), without overflow."""

    def meaning(self) -> Expr:
        (a,) = self.args
        return Maximum(a, 0) + Log1p(Exp(-Absolute(a)))

    def fdiff(self, argindex: int = 1) -> Expr:
        return Sigmoid(*self.args)


class Sigmoid(Defined):
    """1 / (1 + exp(-a)), from the same exponential as `Softplus`."""

    def meaning(self) -> Expr:
        (a,) = self.args
        small = Exp(-Absolute(a))
        return Where(a >= 0, 1, small) / (1 + small)

    def fdiff(self, argindex: int = 1) -> Expr:
        small = Exp(-Absolute(*self.args))
        return small / (1 + small) ** 2


class Reduction(Node):
    """A node that reads every coordinate of its argument."""

    level = Level.SCALAR


class Total(Reduction):
    """The sum of the coordinates."""


class TensorTotal(Total):
    """The sum of the coordinates of each tensor."""

    level = Level.TENSOR


class MaxNorm(Reduction):
    pass


class Inner(Defined, Reduction):
    def meaning(self) -> Expr:
        a, b = self.args
        return Total(a * b)


class Norm(Defined, Reduction):
    def meaning(self) -> Expr:
        return sympy.sqrt(Total(self.args[0] ** 2))


class TensorNorm(Defined, Reduction):
    level = Level.TENSOR

    def meaning(self) -> Expr:
        return sympy.sqrt(TensorTotal(self.args[0] ** 2))


class Statistic(Node):
    """A summary of its argument over rounds 1 to T, coordinate by coordinate."""


class Sum(Statistic):
    pass


class Peak(Statistic):
    pass


class Least(Statistic):
    pass


class At(Node):
    """`At(schedule, round)` is the schedule's value in another round."""


class Constant(Node):
    """1 if its argument does not change with t, else 0."""


class Earlier(Node):
    """Its argument at a tenth of the horizon."""


class SideBySide(Node):
    """A parameter's value in each of several runs that are played together."""


class Series(Node):
    """`Series(term, index, last)` sums the term for index = 1 ... last."""


def level_of(node: Expr, leaves: dict[Expr, Level]) -> Level:
    """The level of a node, given those of the leaves that are not scalars. Fills in `leaves`."""
    if node not in leaves:
        leaves[node] = (
            node.level
            if isinstance(node, Reduction)
            else max((level_of(arg, leaves) for arg in node.args), default=Level.SCALAR)
        )
    return leaves[node]


def fraction(product: Expr) -> tuple[list[Expr], list[Expr]]:
    """The factors above and below the line of a product, so that back ends really divide."""
    above, below = [], []
    for factor in sympy.Mul.make_args(product):
        if factor.is_Rational and factor.q != 1:
            above.append(sympy.Integer(factor.p))
            below.append(sympy.Integer(factor.q))
        elif factor.is_Pow and factor.exp.is_Number and factor.exp < 0:
            below.append(sympy.Pow(factor.base, -factor.exp))
        else:
            above.append(factor)
    return [factor for factor in above if factor != 1], below


def is_schedule(node: Expr) -> bool:
    """Whether a node depends on nothing but the parameters and the round."""
    return all(symbol == ROUND or isinstance(symbol, Parameter) for symbol in node.free_symbols)
