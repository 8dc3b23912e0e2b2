"""Linear matrix inequalities in floats, by Clarabel. Every answer here is a guess.

A block is an array of shape (k, n, n). At a point z of length k it is the matrix Σ z[i] block[i].
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby

import clarabel
import numpy as np
from scipy import sparse

from online_convex.data.rows import Array

ACCURACY = 1e-10
"""Tighter than Clarabel's own, since null vectors are only as good as its square root."""
MOST_ITERATIONS = 60
"""A program that has an answer takes about 15."""


@dataclass(frozen=True)
class Packed:
    """Blocks side by side as Clarabel takes them, with a row for each unknown."""

    rows: Array
    sizes: tuple[int, ...]

    @staticmethod
    def of(blocks: Sequence[Array]) -> "Packed":
        columns = []
        for block in blocks:
            first, second, scale = _triangle(block.shape[1])
            columns.append(block[:, first, second] * scale if len(scale) > 1 else block[:, 0])
        return Packed(np.hstack(columns), tuple(block.shape[1] for block in blocks))

    def matrices(self, entries: Array, least_size: int = 1) -> Iterator[Array]:
        """Those that one row stands for."""
        end = 0
        for size in self.sizes:
            first, second, scale = _triangle(size)
            start, end = end, end + len(scale)
            if size >= least_size:
                matrix = np.empty((size, size))
                matrix[first, second] = matrix[second, first] = entries[start:end] / scale
                yield matrix

    def is_definite(self, point: Array) -> bool:
        entries = point @ self.rows
        if not entries[_identity(self.sizes) > 0].min() > 0:
            return False
        return all(np.linalg.eigvalsh(matrix)[0] > 0 for matrix in self.matrices(entries, 2))


@dataclass(frozen=True)
class Guess:
    value: float
    point: Array
    duals: Array
    """The multipliers of the blocks, which are semidefinite matrices, packed as one row."""


def minimise(cost: Array, blocks: Packed, normal: Array, refined: bool = True) -> Guess | None:
    """The least cost·z with normal·z = 1 and every block semidefinite, if Clarabel finds one.

    Unless its steps must be `refined`, it first tries without, which is a fifth quicker.
    """
    matrix, cones = np.column_stack([normal, -blocks.rows]), [clarabel.ZeroConeT(1)]
    for size, alike in groupby(blocks.sizes):
        count = len(list(alike))
        cones += (
            [clarabel.PSDTriangleConeT(size)] * count
            if size > 1
            else [clarabel.NonnegativeConeT(count)]
        )
    limits = np.eye(1, matrix.shape[1])[0]
    try:
        data = _zeros(len(cost)), cost, _transposed(matrix), limits, cones, _settings(refined)
        answer = clarabel.DefaultSolver(*data).solve()
    except BaseException as error:
        # A panic in Rust is no `Exception`, and its class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        return None
    if not refined and str(answer.status) != "Solved":
        return minimise(cost, blocks, normal)
    point, duals = np.array(answer.x), np.array(answer.z)
    if "Infeasible" in str(answer.status) or not np.isfinite(point.sum() + duals.sum()):
        return None
    return Guess(float(cost @ point), point, duals[1:])


def widest_margin(blocks: Packed, refined: bool = True) -> Guess | None:
    """The point at which the least eigenvalue of any block is largest, if their mean is 1.

    That eigenvalue is the value. It is negative if only 0 makes every block semidefinite. If it
    is 0, the duals' ranges are null vectors of every solution.
    """
    identity = _identity(blocks.sizes)
    normal = np.append(blocks.rows @ identity / sum(blocks.sizes), 0)
    shifted = Packed(np.vstack([blocks.rows, -identity]), blocks.sizes)
    guess = minimise(-np.eye(len(normal))[-1], shifted, normal, refined)
    return guess and Guess(-guess.value, guess.point[:-1], guess.duals)


def _transposed(matrix: Array) -> sparse.csc_array:
    columns, rows = np.nonzero(matrix)
    starts = np.searchsorted(columns, np.arange(len(matrix) + 1))
    return sparse.csc_array((matrix[columns, rows], rows, starts), matrix.shape[::-1])


@lru_cache
def _identity(sizes: tuple[int, ...]) -> Array:
    return Packed.of([np.eye(size)[None] for size in sizes]).rows[0]


@cache
def _triangle(size: int) -> tuple[np.ndarray, np.ndarray, Array]:
    """The order and the scale in which Clarabel takes the entries of a symmetric matrix."""
    first, second = np.tril_indices(size)
    return first, second, np.where(first == second, 1, np.sqrt(2))


@cache
def _zeros(size: int) -> sparse.csc_array:
    return sparse.csc_array((size, size))


@cache
def _settings(refined: bool) -> clarabel.DefaultSettings:
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.chordal_decomposition_enable = False
    settings.max_threads, settings.max_iter = 1, MOST_ITERATIONS
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = ACCURACY
    settings.iterative_refinement_enable = refined
    return settings
