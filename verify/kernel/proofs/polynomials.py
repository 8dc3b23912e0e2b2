"""Terms as polynomials with rational coefficients, in atoms that cannot be taken apart.

Beyond the laws of a ring, this knows that expectations and totals over the coordinates are linear,
that an inner product and a squared norm are such totals, that a sum up to k + 1 is the sum up to k
plus its last term, and the values of functions of numbers. Nothing cancels against a reciprocal.
"""

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import reduce
from operator import attrgetter
from typing import TypeAlias

from flint import fmpq

from theory.errors import InputError
from theory.expressions import Expr, Role, Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from verify.kernel.proofs import terms, work

Monomial: TypeAlias = tuple[Expr, ...]
"""Atoms in a fixed order, each as often as it is a factor."""
Polynomial: TypeAlias = Mapping[Monomial, fmpq]

MOST_TERMS = 100_000
MOST_FACTORS = 100
MOST_BITS = 20_000
_MOST_WRITTEN_BITS = 14_000
"""A node writes out its number, and Python refuses to for one that is much longer."""
ONE: Polynomial = {(): fmpq(1)}
MOST_WRITTEN_OUT = 16
"""The most terms of a sum, or factors of a power, that are written out."""
_ORDER = attrgetter("digest")


def added(polynomials: Iterable[Polynomial]) -> Polynomial:
    total: dict[Monomial, fmpq] = {}
    for poly in polynomials:
        work.spend(len(poly) + 1)
        for monomial, coefficient in poly.items():
            total[monomial] = total[monomial] + coefficient if monomial in total else coefficient
    return _checked(total)


def times(a: Polynomial, b: Polynomial) -> Polynomial:
    if a == ONE:
        return b
    if len(a) * len(b) > MOST_TERMS:
        raise InputError(f"a product would have more than {MOST_TERMS:,} terms")
    work.spend(len(a) * len(b) + 1)
    total: dict[Monomial, fmpq] = {}
    for m, c in a.items():
        for n, d in b.items():
            monomial = tuple(sorted(m + n, key=_ORDER)) if m and n else m or n
            total[monomial] = total[monomial] + c * d if monomial in total else c * d
    return _checked(total)


def _checked(total: Polynomial) -> Polynomial:
    if max(map(len, total), default=0) > MOST_FACTORS:
        raise InputError(f"a product would have more than {MOST_FACTORS} factors")
    bits = max(map(fmpq.height_bits, total.values()), default=0)
    if bits > MOST_BITS:
        raise InputError(f"a coefficient would have more than {MOST_BITS:,} bits")
    work.spend(len(total) * (bits // 256) ** 2 // 8)  # Long numbers take longer.
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def constant(value: Fraction | int) -> Polynomial:
    return {(): fmpq(value.numerator, value.denominator)} if value else {}


def _atom(node: Expr) -> Polynomial:
    return {(node,): fmpq(1)}


def _joined(kind: op.Operation, parts: list[Expr], empty: Expr) -> Expr:
    return kind(*parts) if len(parts) > 1 else parts[0] if parts else empty


def expression(poly: Polynomial) -> Expr:
    """Equal polynomials give one and the same node."""
    parts = []
    for monomial, coefficient in poly.items():
        if coefficient.height_bits() > _MOST_WRITTEN_BITS:
            raise InputError(f"a number in a term would have more than {_MOST_WRITTEN_BITS:,} bits")
        own = [number(Fraction(int(coefficient.p), int(coefficient.q)))] if coefficient != 1 else []
        parts.append(_joined(op.MULTIPLY, [*own, *monomial], op.ONE))
    work.spend(10 * len(parts))
    return _joined(op.ADD, sorted(parts, key=_ORDER), op.ZERO)


@terms.remembered
def normal(node: Expr) -> Expr:
    if node.op.role == Role.CONDITION:
        return node.with_args(*map(normal, node.args))
    return expression(polynomial(node))


def _difference(a: Expr, b: Expr) -> Polynomial:
    return added([polynomial(a), {monomial: -c for monomial, c in polynomial(b).items()}])


@terms.remembered
def slack(comparison: Expr) -> Polynomial:
    """Its right side less its left."""
    return _difference(*reversed(comparison.args))


@terms.remembered
def polynomial(node: Expr) -> Polynomial:
    kind, args = node.op, node.args
    if node.value is not None:
        return constant(node.value)
    if kind is op.ADD:
        return added(map(polynomial, args))
    if kind is op.SUBTRACT:
        return _difference(*args)
    if kind is op.NEGATIVE:
        return _difference(op.ZERO, *args)
    if kind is op.MULTIPLY:
        return reduce(times, map(polynomial, args))
    if kind is op.POWER and (exponent := normal(args[1]).integer) in range(MOST_WRITTEN_OUT + 1):
        if exponent == 2 and args[0].op is op.NORM:
            return polynomial(op.DOT(*args[0].args * 2))
        return reduce(times, [polynomial(args[0])] * (exponent or 0), ONE)
    if kind is op.DOT:
        return polynomial(op.TOTAL(args[0] * args[1]))
    if kind is op.TOTAL:
        return _linear(node, lambda atom: atom.shape > Shape.SCALAR, _atom(op.DIMENSION))
    if kind is op.EXPECTATION:
        return _linear(node, terms.is_random, ONE)
    if kind is op.SERIES:
        return _series(node)
    if kind is terms.EXTREME:
        return _atom(_with_normal_term(node))
    node = node.with_args(*map(normal, args))
    if kind is terms.RECIPROCAL and (value := node.args[0].value):
        return constant(1 / value)
    if kind is op.NORM and node.args[0] is op.ZERO:
        return {}
    worked_out = folded(node)
    return polynomial(worked_out) if worked_out.op is not kind else _atom(node)


def _linear(node: Expr, varies: Callable[[Expr], bool], of_one: Polynomial) -> Polynomial:
    """An expectation or a total, with every factor that does not vary taken out of it."""
    parts = []
    for monomial, coefficient in polynomial(node.args[0]).items():
        inside = [atom for atom in monomial if varies(atom)]
        outside = tuple(atom for atom in monomial if not varies(atom))
        rest = _atom(node.op(_joined(op.MULTIPLY, inside, op.ONE))) if inside else of_one
        parts.append(times({outside: coefficient}, rest))
    return added(parts)


def _with_normal_term(binder: Expr, *last: Expr) -> Expr:
    work.spend(10 * terms.distinct_parts(binder))
    letter = terms.unused_letter(binder)
    return terms.bound(binder.op, normal(terms.term_at(binder, letter)), letter, *last)


def _series(node: Expr) -> Polynomial:
    """Sums are continued below 0 by S(k) = S(k - 1) + term(k), so this needs no condition."""
    last = node.args[2]
    if not terms.is_plain(last):
        raise InputError("a sum must end at one number, which is not random")
    shift = polynomial(last).get((), fmpq(0))
    offset = int(shift.p) if shift.q == 1 and abs(shift) <= MOST_WRITTEN_OUT else 0
    base = normal(last - offset)
    whole = _atom(_with_normal_term(node, base)) if base is not op.ZERO else {}
    work.spend(abs(offset) * 10 * terms.distinct_parts(node))
    gained = [terms.term_at(node, base + k) for k in range(1, offset + 1)]
    lost = [-terms.term_at(node, base + k) for k in range(offset + 1, 1)]
    return added([whole, *map(polynomial, gained + lost)])
