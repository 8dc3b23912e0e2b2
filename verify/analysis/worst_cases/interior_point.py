"""Semidefinite programs whose constraints are each a few inner products, in floats.

A general solver factors a matrix with a row for each entry of the Gram matrix. This primal-dual
method (Helmberg, Rendl, Vanderbei and Wolkowicz 1996, with Mehrotra's corrector) needs one only for
each constraint, and its last iterate is strictly inside both cones, which the exact checks need.
At 20 steps it is 3 times as fast as Clarabel on the same rows, and at 40 steps 20 times.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import LinAlgError, cho_factor, cho_solve, lapack

from online_convex.data.rows import Array
from online_convex.jobs.blas import one_thread

MOST_ITERATIONS = 60
"""A program that has an answer takes about 20."""


@dataclass(frozen=True)
class Constraints:
    """Row k of `products` weighs each ⟨left_i, right_i⟩, and row k of `linear` each number."""

    left: Array
    right: Array
    products: sparse.csr_array
    linear: sparse.csr_array

    def __getitem__(self, rows: NDArray[np.intp]) -> "Constraints":
        products = self.products[rows]
        used = np.unique(products.indices)
        return Constraints(self.left[used], self.right[used], products[:, used], self.linear[rows])

    def at(self, gram: Array, numbers: Array) -> Array:
        return self.products @ ((self.left @ gram) * self.right).sum(1) + self.linear @ numbers

    def form(self, weights: Array) -> Array:
        """The matrix of the weighted sum."""
        half = (self.left.T * (weights @ self.products / 2)) @ self.right
        return half + half.T

    def schur(self, gram: Array, inverse: Array) -> Array:
        """Entry (k, l) is the trace of A_k `gram` A_l `inverse`."""
        u, v = self.left, self.right
        ux, vx, us, vs = u @ gram, v @ gram, u @ inverse, v @ inverse
        crossed = (ux @ v.T) * (vs @ u.T)
        dyads = (ux @ u.T) * (vs @ v.T) + (vx @ v.T) * (us @ u.T) + crossed + crossed.T
        return self.products @ (self.products @ dyads).T / 4


class Iterate(NamedTuple):
    gram: Array
    numbers: Array
    multipliers: Array
    error: float
    """The largest of the relative gap and the residuals."""


@one_thread()
def maximise(
    rows: Constraints, limits: Array, gain: Array, bonus: float, accuracy: float
) -> Iterate:
    """The most of gain·numbers + bonus·(trace + Σ numbers), with rows ≥ limits and numbers ≥ 0.

    The bonus leaves the multipliers that much room. It returns the best iterate, however poor.
    """
    count, size, known = len(limits), rows.left.shape[1], len(gain)
    identity, linear = np.eye(size), rows.linear.toarray()
    # The numbers are followed by each row's surplus.
    cost = np.concatenate([-gain - bonus, np.zeros(count)])
    x, s, y = identity, identity, np.zeros(count)
    v, z = np.ones(len(cost)), np.ones(len(cost))

    def applied(gram: Array, numbers: Array) -> Array:
        return rows.at(gram, numbers[:known]) - numbers[known:]

    def adjoint(weights: Array) -> tuple[Array, Array]:
        return rows.form(weights), np.concatenate([weights @ linear, -weights])

    best = Iterate(x, v[:known], z[known:], np.inf)
    with suppress(LinAlgError), np.errstate(all="ignore"):
        for _ in range(MOST_ITERATIONS):
            form, spent = adjoint(y)
            primal, dual, rest = (
                limits - applied(x, v),
                -bonus * identity - form - s,
                cost - spent - z,
            )
            gap = np.vdot(x, s) + v @ z
            error = max(
                gap / max(abs(limits @ y), 1), *(abs(r).max() for r in (primal, dual, rest))
            )
            if error < best.error:
                best = Iterate(x, v[:known], z[known:], error)
            if error < accuracy or not error < 1e3 * best.error:
                break
            x_root, s_root = _inverse_root(x), _inverse_root(s)
            inverse, ratios = s_root.T @ s_root, v / z
            schur = rows.schur(x, inverse) + (linear * ratios[:known]) @ linear.T
            schur[np.diag_indices(count)] = (np.diag(schur) + ratios[known:]) * (1 + 1e-14)
            factored = cho_factor(schur, check_finite=False)
            aim_x, aim_v = -x, -v
            for is_corrector in (False, True):
                dx, dv = _symmetric(aim_x - x @ dual @ inverse), aim_v - ratios * rest
                dy = np.zeros(count)
                # A second pass takes out what rounding has left of the residual.
                for _ in range(1 + is_corrector):
                    change = cho_solve(factored, primal - applied(dx, dv), check_finite=False)
                    form, spent = adjoint(change)
                    dx, dv, dy = (
                        dx + _symmetric(x @ form @ inverse),
                        dv + ratios * spent,
                        dy + change,
                    )
                form, spent = adjoint(dy)
                ds, dz = dual - form, rest - spent
                a, b = _room(x_root, dx, v, dv), _room(s_root, ds, z, dz)
                reached = np.vdot(x + a * dx, s + b * ds) + (v + a * dv) @ (z + b * dz)
                centre = (reached / gap) ** 2 * gap / (size + len(v))
                aim_x = (centre * identity - dx @ ds) @ inverse - x
                aim_v = (centre - dv * dz) / z - v
            x, v, y, s, z = x + a * dx, v + a * dv, y + b * dy, s + b * ds, z + b * dz
    return best


def _symmetric(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def _inverse_root(matrix: Array) -> Array:
    return lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0]


def _room(inverse_root: Array, change: Array, numbers: Array, changes: Array) -> float:
    """The step, up to 1, that goes 95% of the way to the cones' boundary."""
    lowest = np.linalg.eigvalsh(inverse_root @ change @ inverse_root.T)[0]
    return float(0.95 / max(-lowest, -(changes / numbers).min(), 0.95))
