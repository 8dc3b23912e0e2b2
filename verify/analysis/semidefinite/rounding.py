"""From floats to short exact numbers, and from a semidefinite matrix to squares."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations
from typing import TypeAlias

import numpy as np
from flint import fmpq

from online_convex.data.rows import Array

LONGEST_PIVOT = 1200
"""In bits. A formula has no room for much longer numbers."""
ROOT_DIGITS = 4
SINGULAR = 1e-14
"""An eigenvalue this far below the largest entry is lost in floats."""

Squares: TypeAlias = list[tuple[fmpq, list[fmpq]]]
"""Positive weights, each with a vector."""


def shortest_decimal(low: float, high: float) -> Fraction:
    """The decimal with the fewest digits in a closed interval."""
    assert low <= high
    unit = Fraction(10) ** math.ceil(math.log10(max(abs(low), abs(high))))
    while (value := math.ceil(Fraction(low) / unit) * unit) > high:
        unit /= 10
    return value


def outward(low: float, high: float, digits: int, size: float) -> tuple[Fraction, Fraction]:
    """Decimals around two floats, to so many digits of `size`. A float's own error is ignored."""
    unit = Fraction(10) ** (math.ceil(math.log10(size)) - digits)
    return math.floor(round(low / unit, 4)) * unit, math.ceil(round(high / unit, 4)) * unit


def root_between(square: Fraction) -> tuple[Fraction, Fraction]:
    """Short decimals around the root, or the root itself twice."""
    root = Fraction(math.isqrt(square.numerator), math.isqrt(square.denominator))
    if root**2 == square:
        return root, root
    unit = Fraction(10) ** (math.ceil(math.log10(square) / 2) - ROOT_DIGITS)
    low = math.isqrt(math.floor(square / unit**2)) * unit
    return low, low + unit


def simplest_between(low: Fraction, high: Fraction) -> Fraction:
    """The fraction with the least denominator in a closed interval."""
    whole = low // 1
    if whole == low or whole + 1 <= high:
        return Fraction(-(-low // 1))
    return whole + 1 / simplest_between(1 / (high - whole), 1 / (low - whole))


def squares(matrix: Sequence[Sequence[fmpq]]) -> Squares | None:
    """The terms of LDLᵀ, or None if the matrix is not semidefinite."""
    rest, found = [[fmpq()] * i + list(row[i:]) for i, row in enumerate(matrix)], []
    for i, row in enumerate(rest):
        if not any(row):
            continue
        if (pivot := row[i]) <= 0:
            return None
        found.append((pivot, vector := [entry / pivot for entry in row]))
        for j in range(i + 1, len(rest)):
            if own := row[j]:
                rest[j][j:] = (a - own * b for a, b in zip(rest[j][j:], vector[j:], strict=True))
    is_long = any(pivot.height_bits() > LONGEST_PIVOT for pivot, _ in found)
    return (is_long and _rounded_squares(np.array(matrix))) or found


def _rounded_squares(matrix: Array) -> Squares | None:
    """Those of a rounded Cholesky factor, and many more for a rest whose diagonal dominates."""
    kept = np.flatnonzero(matrix.any(axis=0))
    near = matrix[np.ix_(kept, kept)].astype(float)
    least = np.linalg.eigvalsh(near)[0]
    if not least > SINGULAR * np.abs(near).max():
        return None
    factor = np.linalg.cholesky(near - least / 2 * np.eye(len(kept)))
    unit = 10 ** max(0, int(np.log10(40 * len(kept) ** 2 * np.abs(factor).max() / least)))
    rows = np.full((len(kept), len(matrix)), fmpq(0))
    rows[:, kept] = [[fmpq(round(entry * unit), unit) for entry in row] for row in factor.T]
    rest, units = matrix - rows.T @ rows, np.where(np.eye(len(matrix)), fmpq(1), fmpq(0))
    found = [(fmpq(1), list(row)) for row in rows]
    for i, j in combinations(kept, 2):
        if entry := rest[i, j]:
            found.append((abs(entry), list(units[i] + units[j] * (1 if entry > 0 else -1))))
            rest[i, i], rest[j, j] = rest[i, i] - abs(entry), rest[j, j] - abs(entry)
    if any(rest[i, i] < 0 for i in kept):
        return None
    return found + [(rest[i, i], list(units[i])) for i in kept if rest[i, i]]
