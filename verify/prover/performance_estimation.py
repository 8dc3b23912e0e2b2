"""The performance-estimation program for regret, in the units of `kernel.multipliers`.

Linear losses are the worst, so the unknown is the Gram matrix of the gradients and the iterates.
"""

import warnings
from dataclasses import dataclass

import cvxpy
import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from online_convex.data.rows import Array
from theory.process_state import exclusively
from verify.kernel.multipliers import Game


@dataclass(frozen=True)
class Solution:
    """What the solver returns. Nothing in it is a bound until it is verified or replayed."""

    gradients: Array
    points: Array
    """The comparator, and then the iterates."""
    multipliers: Array


def solve(
    game: Game, weights: Array, accuracy: float, norms: Array | None = None
) -> Solution | None:
    """With `norms` it solves for the gradients' directions, so that a tiny one is found too."""
    count = game.rounds
    sizes = np.ones(count) if norms is None else norms
    gradients, points, normals = _basis(game, weights.reshape(count - 1, count) * sizes)
    first, second = np.array(game.pairs()).T
    projected, other = np.array([*game.sides()], dtype=int).reshape(-1, 2).T
    apart = points[first] - points[second]
    rows = sparse.vstack(
        [
            _products(gradients, gradients),
            _products(apart, apart),
            _products(normals[projected - 2], points[other] - points[projected]),
        ],
        format="csr",
    )
    limits = np.concatenate([np.ones(len(first)), np.zeros(len(other))])

    gram = cvxpy.Variable((gradients.shape[1],) * 2, PSD=True)
    entries = cvxpy.vec(gram, order="C")
    lengths = rows[:count] @ entries
    constraints = [
        lengths <= 1 if norms is None else lengths == 1,
        rows[count:] @ entries <= limits,
    ]
    regret = (gradients.T @ sparse.diags_array(sizes) @ points[1:]).toarray().ravel() @ entries
    problem = cvxpy.Problem(cvxpy.Maximize(regret), constraints)
    data, chain, inverse = problem.get_problem_data(cvxpy.SCS)
    options = {"eps_abs": accuracy, "eps_rel": accuracy, "max_iters": 10_000}
    answer = chain.solve_via_data(problem, data, solver_opts=options)
    # SCS takes Ctrl-C for itself, and `problem.solve` would report that as any other failure.
    if answer["info"]["status"] == "interrupted":
        raise KeyboardInterrupt
    with exclusively(), warnings.catch_warnings(action="ignore"):
        try:
            problem.unpack_results(answer, chain, inverse)
        except cvxpy.SolverError:
            return None
    if gram.value is None or not np.isfinite(gram.value).all():
        return None
    values, vectors = np.linalg.eigh(gram.value)
    root = vectors * np.sqrt(values.clip(min=0))
    multipliers = np.concatenate([np.ravel(constraint.dual_value) for constraint in constraints])
    return Solution(gradients @ root, points @ root, multipliers)


def _basis(game: Game, weights: Array) -> list[sparse.csr_array]:
    """The gradients, points and projections' normals, in a basis where they are sparse."""
    count = game.rounds
    if not game.projected:
        moves = np.vstack([np.zeros((2, count)), weights.cumsum(0)])
        points = np.column_stack([moves, np.arange(count + 1) > 0])
        return list(map(sparse.csr_array, (np.eye(count, count + 1), points, points[:0])))
    gradients, steps, own = np.eye(count), weights, np.hypot.reduce(weights, axis=1)
    if (np.abs(np.diag(weights)) > 1e-3 * own).all():
        # With the steps as the basis a momentum's gradient has two terms, and a normal has three.
        scaled = np.vstack([weights / own[:, None], gradients[-1]])
        inverse = solve_triangular(scaled, gradients, lower=True)
        if max(np.abs(inverse).max(), np.abs(scaled).max()) < 100:
            gradients, steps = inverse * (np.abs(inverse) > 1e-12), own[:, None] * gradients[:-1]
    points = np.vstack([np.zeros(2 * count), np.eye(2 * count)[count:]])
    gradients, steps = (np.pad(part, [(0, 0), (0, count)]) for part in (gradients, steps))
    return list(map(sparse.csr_array, (gradients, points, points[1:-1] + steps - points[2:])))


def _products(a: sparse.csr_array, b: sparse.csr_array) -> sparse.csr_array:
    """Row i gives ⟨a_i, b_i⟩ from the entries of the Gram matrix."""
    size, widths = a.shape[1], np.diff(b.indptr)
    row = np.repeat(np.arange(a.shape[0]), np.diff(a.indptr))
    left = np.repeat(np.arange(a.nnz), widths[row])
    ends = np.cumsum(widths[row])
    right = np.arange(len(left)) + np.repeat(b.indptr[row + 1] - ends, widths[row])
    places = row[left], a.indices[left] * size + b.indices[right]
    return sparse.csr_array((a.data[left] * b.data[right], places), (a.shape[0], size**2))
