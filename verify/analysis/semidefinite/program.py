"""Stating a semidefinite program, and rounding the solver's guess to an exact solution."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from online_convex.data.rows import Array
from verify.analysis.semidefinite import floats
from verify.analysis.semidefinite.affine import ONE, VARIABLE, Affine, Equations, Polynomial, Row
from verify.analysis.semidefinite.budget import Budget
from verify.analysis.semidefinite.faces import Face, Matrix, interior
from verify.analysis.semidefinite.rounding import Squares, shortest_decimal, squares
from verify.kernel.exact_numbers import fraction

MOST_DECIMALS = 15
"""A float has no more."""


class Square(NamedTuple):
    """The matrix weight · vector vectorᵀ. The weight is c or c t, with c > 0."""

    weight: Polynomial
    vector: list[Polynomial]


class Gram(NamedTuple):
    """The term factor · B matrix Bᵀ, where B's columns are powers of t times unit vectors."""

    factor: Polynomial
    columns: list[tuple[int, int]]
    """The unit vector and the power of each."""
    matrix: Matrix


class Semidefinite(NamedTuple):
    """A matrix that the program requires to be semidefinite, as S₀(t) + t S₁(t)."""

    size: int
    grams: list[Gram]


@dataclass(frozen=True)
class Solution:
    """Rational values of the unknowns that meet every requirement exactly."""

    values: Row

    def polynomial(self, expression: Any) -> Polynomial:
        terms = Affine.of(expression).terms.items()
        return sum((factor * self.values[name] for name, factor in terms), Polynomial())

    def value(self, expression: Any) -> Fraction:
        """That of an expression without t."""
        return fraction(self.polynomial(expression)[0])

    def squares(self, required: Semidefinite) -> list[Square]:
        """Squares whose sum is the matrix."""
        squares = []
        for gram in required.grams:
            for weight, entries in _squares(gram.matrix, self.values) or ():
                vector = [Polynomial()] * required.size
                for (index, power), entry in zip(gram.columns, entries, strict=True):
                    vector[index] = vector[index] + entry * VARIABLE**power
                squares.append(Square(weight * gram.factor, vector))
        return squares


class Program:
    """Unknowns and requirements. The unknowns that are made first get the shortest decimals."""

    def __init__(self, budget: Budget | None = None) -> None:
        self.budget = budget or Budget()
        self.size = 1
        """How many unknowns it has, with the constant and the entries of its matrices."""
        self._named: set[int] = set()
        self._equations = Equations(self.budget)
        self._matrices: list[Matrix] = [[[{ONE: fmpq(1)}]]]

    def unknown(self, degree: int = 0) -> Affine:
        """A number, or a polynomial of at most this degree."""
        terms = {self._fresh(): VARIABLE**power for power in range(degree + 1)}
        self._named |= set(terms)
        return Affine(terms)

    def nonnegative(self, degree: int = 0) -> Affine:
        """An unknown with no negative coefficient."""
        unknown = self.unknown(degree)
        self.require_nonnegative(unknown)
        return unknown

    def require_zero(self, expression: Any) -> None:
        expression = Affine.of(expression)
        for power in range(expression.degree + 1):
            self._equations.add(expression.coefficient(power))

    def where(self, zero: Affine) -> "Program":
        """A copy with one more equation, to solve. It shares the budget."""
        twin = copy.copy(self)
        twin._equations = self._equations.copy()
        twin.require_zero(zero)
        return twin

    def require_nonnegative(self, expression: Any) -> None:
        """Of each coefficient. That is easy to check, and asks more than a 1 by 1 matrix does."""
        expression = Affine.of(expression)
        self._matrices += [[[expression.coefficient(k)]] for k in range(expression.degree + 1)]

    def require_semidefinite(self, matrix: Sequence[Sequence[Any]] | Array) -> Semidefinite:
        """Of a symmetric matrix, for all t ≥ 0. Only its lower triangle is read."""
        size = len(matrix)
        entries = {(i, j): Affine.of(matrix[i][j]) for i in range(size) for j in range(i + 1)}
        terms: dict[tuple[int, int, int], Row] = defaultdict(dict)
        for (i, j), entry in entries.items():
            for power in range(entry.degree + 1):
                terms[i, j, power] = entry.coefficient(power)
        degrees = [self._degree(entries[i, i]) for i in range(size)]
        grams = []
        for odd in (0, 1):
            columns = [(i, k) for i in range(size) for k in range((degrees[i] - odd) // 2 + 1)]
            gram: Matrix = [[{} for _ in columns] for _ in columns]
            for a, (i, k) in enumerate(columns):
                for b, (j, m) in enumerate(columns[: a + 1]):
                    name = self._fresh()
                    gram[a][b] = gram[b][a] = {name: fmpq(1)}
                    terms[i, j, k + m + odd][name] = fmpq(-2 if i == j and a != b else -1)
            if columns:
                grams.append(Gram(VARIABLE**odd, columns, gram))
                self._matrices.append(gram)
        for row in terms.values():
            self._equations.add(row)
        return Semidefinite(size, grams)

    def solve(
        self, simple: Iterable[Affine] = (), sparse: Iterable[Affine] = ()
    ) -> Solution | None:
        """An exact solution, or None if none was found, which proves nothing.

        Each of `simple` in turn is made 0 if it can be, or else a very short number. Then each of
        `sparse` is made 0 if it can be. Every try costs a solve.
        """
        found = interior(Face(self._equations, self._matrices))
        return found and self._rounded(*self._simplified(*found, simple, sparse))

    def minimise(
        self, objective: Affine, slack: float = 0.01, simple: Iterable[Affine] = ()
    ) -> Solution | None:
        """As `solve`, with the objective a short decimal, at most the part `slack` above its least.

        A solver alone may give a least value for a program that is only nearly feasible. So an
        interior point is found first.
        """
        found = interior(Face(self._equations, self._matrices))
        if not found:
            return None
        face, point = found
        cost = _in_floats(face, objective)
        guess = floats.minimise(cost, face.packed, np.eye(1, len(cost))[0])
        if not guess:
            return None
        self.budget.left -= len(cost) ** 2
        room = slack * max(abs(guess.value), floats.ACCURACY / slack**2)
        # The fifth of the room that is nearest to the optimum leaves too little margin.
        target = shortest_decimal(guess.value + room / 5, guess.value + room)
        part = (target - guess.value) / (cost @ point - guess.value or room)
        # That way from the optimum to an interior point is a solution too, if no better is found.
        between = guess.point + part * (point - guess.point)
        face = _fixed(face, objective - target) if 0 < part < 1 else face
        kept = np.isin(found[0].free, face.free)
        found = interior(face) or (face, between[kept] if 0 < part < 1 else point)
        return self._rounded(*self._simplified(*found, simple, ()))

    def _simplified(
        self, face: Face, point: Array, simple: Iterable[Affine], sparse: Iterable[Affine]
    ) -> tuple[Face, Array]:
        def achieved(zero: Affine) -> bool:
            nonlocal face, point
            trial = _fixed(face, zero)
            if not trial.equations.consistent or trial.equations.solved == face.equations.solved:
                return trial.equations.consistent
            found = interior(trial)
            face, point = found or (face, point)
            return bool(found)

        for expression in [own for own in simple if not achieved(own)]:
            for power in reversed(range(expression.degree + 1)):
                own = Affine({k: Polynomial(v) for k, v in expression.coefficient(power).items()})
                value = _in_floats(face, own) @ point
                shorts = dict.fromkeys(map(Fraction, ("0", f"{value:.1g}", f"{value:.2g}")))
                any(achieved(own - short) for short in shorts)
        for expression in sparse:
            achieved(expression)
        return face, point

    def _fresh(self) -> int:
        self.size += 1
        return self.size - 1

    def _degree(self, expression: Affine) -> int:
        """The degree that the equations so far leave to it."""
        powers = range(expression.degree + 1)
        return max(
            (k for k in powers if self._equations.reduced(expression.coefficient(k))), default=-1
        )

    def _rounded(self, face: Face, point: Array) -> Solution | None:
        """Round the free unknowns, and solve the equations for the others."""
        for decimals in range(MOST_DECIMALS + 1):
            near = point.round(decimals)
            if not face.packed.is_definite(2 * near - point):
                continue
            for index in (i for i, name in enumerate(face.free) if name in self._named):
                for fewer in range(decimals):
                    trial = near.copy()
                    trial[index] = near[index].round(fewer)
                    if face.packed.is_definite(trial + (trial - point) / 8):
                        near = trial
                        break
            values = dict.fromkeys(range(self.size), fmpq(0))
            for name, value in zip(face.free, near, strict=True):
                values[name] = fmpq(round(Fraction(value) * 10**decimals), 10**decimals)
            values |= {name: _value(row, values) for name, row in face.equations.solved.items()}
            if all(_squares(matrix, values) is not None for matrix in self._matrices):
                return Solution(values)
        return None


def _fixed(face: Face, zero: Affine) -> Face:
    for power in range(zero.degree + 1):
        face = face.where(zero.coefficient(power))
    return face


def _in_floats(face: Face, expression: Affine) -> Array:
    reduced = face.equations.reduced(expression.coefficient(0))
    return np.array([float(reduced.get(name, 0)) for name in face.free])


def _value(row: Row, values: Row) -> fmpq:
    return sum((factor * values[name] for name, factor in row.items()), fmpq(0))


def _squares(matrix: Matrix, values: Row) -> Squares | None:
    return squares([[_value(entry, values) for entry in row] for row in matrix])
