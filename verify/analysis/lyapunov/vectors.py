"""Vectors and quadratic forms in named atoms, with rational functions as their coefficients."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

from flint import fmpq

from verify.analysis.semidefinite import Polynomial, polynomial
from verify.kernel.exact_numbers import rational

_ONE = polynomial(1)


class Ratio:
    """A quotient of polynomials in lowest terms, whose denominator leads with 1."""

    __slots__ = ("above", "below")
    above: Polynomial
    below: Polynomial

    def __init__(self, above: int | Fraction | Polynomial, below: Polynomial = _ONE) -> None:
        self.above, self.below = above if type(above) is Polynomial else polynomial(above), below
        if below is not _ONE and below != _ONE:
            common = self.above.gcd(below) * below[below.degree()]
            self.above, self.below = self.above // common, below // common
        # Many are polynomials, and their arithmetic is quick if that shows at a glance.
        if self.below is not _ONE and self.below == _ONE:
            self.below = _ONE

    @staticmethod
    def of(value: "Scalar") -> "Ratio":
        return value if isinstance(value, Ratio) else Ratio(value)

    @property
    def degree(self) -> int:
        """How involved it is. That of a number is 0."""
        return max(self.above.degree(), self.below.degree())

    def __add__(self, other: "Scalar") -> "Ratio":
        other = Ratio.of(other)
        if self.below is other.below is _ONE:
            return Ratio(self.above + other.above)
        return Ratio(self.above * other.below + other.above * self.below, self.below * other.below)

    def __mul__(self, other: "Scalar") -> "Ratio":
        other = Ratio.of(other)
        if self.below is other.below is _ONE:
            return Ratio(self.above * other.above)
        return Ratio(self.above * other.above, self.below * other.below)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Ratio":
        return self * -1

    def __sub__(self, other: "Scalar") -> "Ratio":
        return self + -other

    def __truediv__(self, other: "Scalar") -> "Ratio":
        return self * Ratio.of(other) ** -1

    def __pow__(self, exponent: int) -> "Ratio":
        if exponent < 0 and not self:
            raise ZeroDivisionError
        above, below = (self.above, self.below) if exponent >= 0 else (self.below, self.above)
        return Ratio(above ** abs(exponent), below ** abs(exponent))

    def __bool__(self) -> bool:
        return bool(self.above)


Coefficient: TypeAlias = Any
"""A `Ratio`, or an `fmpq` where it is one number."""
Scalar: TypeAlias = Ratio | fmpq | int | Fraction | Polynomial


def coefficient(value: Scalar) -> Coefficient:
    """As a plain number if it is one, whose arithmetic is many times quicker."""
    if type(value) is fmpq:
        return value
    if isinstance(value, int | Fraction):
        return rational(value)
    ratio = Ratio.of(value)
    return ratio if ratio.degree else ratio.above[0]


def common_denominator(ratios: Iterable[Coefficient]) -> Polynomial:
    whole = _ONE
    for ratio in map(Ratio.of, ratios):
        whole *= ratio.below // whole.gcd(ratio.below)
    return whole


class Sum(dict[Any, Coefficient]):
    """The non-zero coefficient of each atom. An atom is a formula, as a proof would write it."""

    def __add__(self, other: "Sum") -> "Sum":
        return added([self, other])

    def __sub__(self, other: "Sum") -> "Sum":
        return self + -other

    def __neg__(self) -> "Sum":
        return Sum({key: -own for key, own in self.items()})

    def __mul__(self, factor: Scalar) -> "Sum":
        factor = coefficient(factor)
        return Sum({key: own * factor for key, own in self.items()} if factor else {})


Vector: TypeAlias = Sum
Form: TypeAlias = Sum
"""A scalar. Its keys are scalar atoms, and pairs of vector atoms for their inner products."""


def atom(text: Any) -> Sum:
    return Sum({text: fmpq(1)})


def added(parts: Iterable[Mapping[Any, Coefficient]]) -> Sum:
    total: dict[Any, Coefficient] = {}
    for part in parts:
        for key, own in part.items():
            total[key] = total[key] + own if key in total else own
    return Sum({key: own for key, own in total.items() if own})


def combined(parts: Iterable[tuple[Scalar, Mapping[Any, Coefficient]]]) -> Sum:
    total: dict[Any, Coefficient] = {}
    for weight, part in parts:
        if weight := coefficient(weight):
            for key, own in part.items():
                total[key] = total[key] + own * weight if key in total else own * weight
    return Sum({key: own for key, own in total.items() if own})


def dot(v: Vector, w: Vector) -> Form:
    return combined((p, {(min(a, b), max(a, b)): q for b, q in w.items()}) for a, p in v.items())


def form_of(term: tuple[Sum, ...]) -> Form:
    """A term of a Lyapunov function is one value, or two vectors for their inner product."""
    return dot(*term) if term[1:] else term[0]


def substituted(whole: Sum, values: Mapping[str, Sum]) -> Sum:
    """A vector or a form with a sum in place of some of its atoms."""

    if all(type(key) is str and key not in values for key in whole):
        return Sum(whole)

    def value(name: str) -> Sum:
        return values[name] if name in values else atom(name)

    return combined(
        (own, dot(*map(value, key)) if type(key) is tuple else value(key))
        for key, own in whole.items()
    )


class Basis:
    """Independent vectors, and the coordinates that they give to the atoms."""

    def __init__(self, values: Mapping[str, Sum]) -> None:
        """`values` has each atom that is not free, in terms of those that are."""
        self.vectors: dict[str, Vector] = {}
        self.values = dict(values)

    def add(self, vector: Vector) -> bool:
        """Take the vector in, unless it lies in the span of the others."""
        row = substituted(vector, self.values)
        outside = [name for name in row if name not in self.vectors]
        if not outside:
            return False
        pivot = min(outside, key=lambda name: isinstance(own := row[name], Ratio) and own.degree)
        name, divisor = f"#{len(self.vectors)}", row.pop(pivot)
        solved = {pivot: (atom(name) - row) * divisor**-1}
        self.values |= {k: substituted(v, solved) for k, v in self.values.items() if pivot in v}
        self.values |= solved
        self.vectors[name] = vector
        return True
