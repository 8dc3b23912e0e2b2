"""Facial reduction: the equations that semidefinite matrices imply, found and imposed exactly.

Where terms must cancel, every solution is singular, and no rounded guess is a solution. Once its
null vectors are imposed and their rows deleted, the program has an interior, and rounding is safe.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy.linalg import qr
from scipy.optimize import linprog

from online_convex.data.rows import Array
from verify.analysis.semidefinite import floats
from verify.analysis.semidefinite.affine import ONE, Equations, Row
from verify.analysis.semidefinite.budget import SIGNS_WORK
from verify.analysis.semidefinite.rounding import simplest_between
from verify.kernel.exact_numbers import rational

Matrix = list[list[Row]]
NullVectors = list[dict[int, Row]]
"""For each matrix, its null vectors, each under a row in which it is 1 and the others are 0."""

NO_MARGIN = 2e-9
"""A margin that is this near to 0 is within the solver's error of it."""
INFEASIBLE = -1e-7
"""Without an interior the solver may stop short, and only a margin below this rules a face out."""
DEPENDENT = 1e-11
"""A row that is this near to the span of the others differs from it only by rounding."""
CLEARLY_NULL = 1e-2
"""The part of the largest dual eigenvalue above which an eigenvector is accurate enough to use."""
TOLERANCES = 2e-3, 1e-4, 2e-6
"""How far a null vector may be from the fractions that it stands for. The simplest go first."""
MOST_SOLVES = 12
"""Three rounds of reduction are usual, and each may need a second guess."""


@dataclass(frozen=True)
class Face:
    """The points that meet the equations, and at which each matrix is semidefinite."""

    equations: Equations
    matrices: list[Matrix]

    @cached_property
    def _reduced(self) -> list[dict[tuple[int, int], Row]]:
        return [
            {
                (i, j): self.equations.reduced(row[j])
                for i, row in enumerate(m)
                for j in range(i + 1)
            }
            for m in self.matrices
        ]

    @cached_property
    def free(self) -> list[int]:
        """The free unknowns that the matrices depend on. The first is the constant."""
        return sorted({ONE}.union(*(row for rows in self._reduced for row in rows.values())))

    @cached_property
    def blocks(self) -> list[Array]:
        """The matrices in floats, as functions of the free unknowns."""
        place = {name: index for index, name in enumerate(self.free)}
        blocks = [np.zeros((len(place), len(matrix), len(matrix))) for matrix in self.matrices]
        for block, rows in zip(blocks, self._reduced, strict=True):
            for (i, j), row in rows.items():
                for name, factor in row.items():
                    block[place[name], i, j] = block[place[name], j, i] = float(factor)
        return blocks

    @cached_property
    def packed(self) -> floats.Packed:
        return floats.Packed.of(self.blocks)

    def where(self, row: Row) -> "Face":
        """The part on which a combination of the unknowns is 0."""
        equations = self.equations.copy()
        equations.add(row)
        return Face(equations, self.matrices)

    def singular(self, vectors: NullVectors) -> "Face":
        """The part on which the matrices have these null vectors."""
        equations = self.equations.copy()
        for matrix, null in zip(self.matrices, vectors, strict=True):
            for vector in null.values():
                for entries in matrix:
                    product: Row = {}
                    for column, weight in vector.items():
                        for name, factor in entries[column].items():
                            product[name] = product.get(name, 0) + weight * factor
                    equations.add(product)
        # The constant must stay positive, and it is the first matrix.
        equations.consistent &= not vectors[0]
        return Face(equations, self.matrices).without([set(null) for null in vectors])

    def without(self, rows: list[set[int]]) -> "Face":
        minors = []
        for matrix, deleted in zip(self.matrices, rows, strict=True):
            if kept := [i for i in range(len(matrix)) if i not in deleted]:
                minors.append([[matrix[i][j] for j in kept] for i in kept])
        return Face(self.equations, minors)


def interior(face: Face) -> tuple[Face, Array] | None:
    """A face with the same solutions, and values of its free unknowns that make it definite."""
    budget = face.equations.budget
    waiting: list[tuple[Face, NullVectors]] = [(face, [])]
    for _ in range(MOST_SOLVES):
        if not waiting or budget.left <= 0:
            break
        face, null = waiting.pop()
        face = _by_signs(face.singular(null) if null else face)
        budget.left -= SIGNS_WORK * len(face.free) if face.equations.consistent else 0
        if not (face.equations.consistent and budget.allows(len(face.free) ** 2)):
            continue
        guess = floats.widest_margin(face.packed)
        if not guess or guess.value < INFEASIBLE:
            continue
        if guess.value > NO_MARGIN and face.packed.is_definite(guess.point):
            return face, guess.point / guess.point[0]
        duals = face.packed.matrices(guess.duals)
        waiting += reversed([(face, null) for null in _null_vectors(duals)])
    return None


def _by_signs(face: Face) -> Face:
    """Delete the rows that the signs of the diagonals force to 0, and those that repeat others."""
    while face.equations.consistent:
        diagonals = np.hstack([np.diagonal(block, axis1=1, axis2=2) for block in face.blocks]).T
        zero: np.ndarray = ~np.asarray(diagonals.any(axis=1))
        if not zero.any():
            zero = _never_positive(diagonals)
        if not zero.any():
            repeated = [_dependent_rows(block) for block in face.blocks]
            return face.without(repeated) if any(repeated) else face
        flags = np.split(zero, np.cumsum([len(matrix) for matrix in face.matrices])[:-1])
        face = face.singular([{i: {i: 1} for i in np.flatnonzero(f).tolist()} for f in flags])
    return face


def _never_positive(rows: Array) -> np.ndarray:
    """Which entries of `rows @ z` are 0 whenever none is negative."""
    rows = rows[:, rows.any(axis=0)]
    count, unknowns = rows.shape
    answer = linprog(
        np.concatenate([np.zeros(unknowns), -np.ones(count)]),
        A_ub=np.hstack([-rows / np.abs(rows).max(axis=1, keepdims=True), np.eye(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * unknowns + [(0, 1)] * count,
    )
    return answer.x[unknowns:] < 0.5 if answer.success else np.zeros(count, bool)


def _dependent_rows(block: Array) -> set[int]:
    if block.shape[1] == 1:
        return set()
    columns = block.reshape(-1, block.shape[1])
    columns = columns[columns.any(axis=1)]
    triangle, order = qr(columns / np.linalg.norm(columns, axis=0), mode="r", pivoting=True)
    return set(order[np.sum(np.abs(np.diag(triangle)) > DEPENDENT) :].tolist())


def _null_vectors(duals: Iterator[Array]) -> Iterator[NullVectors]:
    """Guesses at the duals' ranges, in fractions."""
    spectra = [np.linalg.eigh(dual) for dual in duals]
    least = CLEARLY_NULL * max(values[-1] for values, _ in spectra)
    echelons = [_echelon(vectors[:, values > least].T) for values, vectors in spectra]
    last = None
    for tolerance in TOLERANCES:
        guess = [
            {k: row for k, vector in echelon.items() if (row := _in_fractions(vector, tolerance))}
            for echelon in echelons
        ]
        if any(guess) and guess != last:
            yield guess
        last = guess


def _echelon(vectors: Array) -> dict[int, Array]:
    if not len(vectors):
        return {}
    pivots = qr(vectors, mode="r", pivoting=True)[1][: len(vectors)]
    return dict(zip(pivots.tolist(), np.linalg.solve(vectors[:, pivots], vectors), strict=True))


def _in_fractions(vector: Array, tolerance: float) -> Row | None:
    """None if the denominators have so little in common that any vector would have as good ones."""
    row: Row = {}
    for index, value in enumerate(vector):
        if abs(value) > tolerance:
            near = simplest_between(Fraction(value - tolerance), Fraction(value + tolerance))
            row[index] = rational(near)
    return row if math.lcm(*(int(entry.q) for entry in row.values())) < 1 / tolerance else None
