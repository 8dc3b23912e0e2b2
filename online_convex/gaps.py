"""The gap P(w) - P* of a finite sum, and how small a gap floating point can still show."""

import numpy as np

from online_convex.comparator import MAX_NEWTON
from online_convex.conditioning import whitening
from online_convex.evaluation import Evaluator
from online_convex.finite_sums import FiniteSum
from online_convex.rows import Array
from theory.losses import LABEL, PREDICTION
from theory.nodes import Expr


def gaps_at(problem: FiniteSum, points: Array) -> Array:
    """The gap of each row of `points`, without subtracting one value of P from another."""
    with np.errstate(all="ignore"):
        errors = points - problem.minimiser
        if problem.quadratic and problem.rows.dimension <= min(problem.n, MAX_NEWTON):
            return np.square(errors @ problem.hessian_root.T).sum(axis=1) / 2
        gaps, size = problem.l2 / 2 * np.square(errors).sum(axis=1), max(1, 2**16 // problem.n)
        for first in range(0, len(errors), size):
            gaps[first : first + size] += _above_tangents(problem, errors[first : first + size])
        return gaps


def resolution(problem: FiniteSum, step: float) -> float:
    """The gap below which a run with this step shows rounding, and not the method."""
    # A step that moves a coordinate by less than its last digit does not move it at all.
    digit = np.spacing(np.abs(problem.minimiser) + np.abs(problem.start))
    stall = 4 * digit / max(step, 1e-10 / problem.smoothness)
    error = problem.gradient_error + stall + 2 * np.abs(problem.gradient(problem.minimiser))
    if problem.rows.dimension > MAX_NEWTON:
        softness = np.array(1 / (problem.l2 or 1e-8 * problem.smoothness))
    else:
        softness = np.square(whitening(problem.hessian_root)).sum(axis=1)
    with np.errstate(over="ignore"):
        return float(np.clip(np.sum(error**2 * softness), 1e-290, 1e290))


def _above_tangents(problem: FiniteSum, errors: Array) -> Array:
    """The mean height of the losses above their tangents at the optimum."""
    (predictions, values, slopes), rows, loss = problem.tangents, problem.rows, problem.loss
    shifts = np.array([rows.features @ error for error in errors])

    def at(share: float, expr: Expr) -> Array:
        return Evaluator({PREDICTION: predictions + share * shifts, LABEL: rows.labels})(expr)

    small = problem.quadratic | (np.abs(shifts) < 1e-3)
    # The curvature a third of the way along gives the height with an error of order shift⁴.
    near = at(1 / 3, loss.curvature) * shifts**2 / 2 if small.any() else 0
    far = 0 if small.all() else at(1, loss.value) - values - slopes * shifts
    return np.maximum(np.where(small, near, far), 0).mean(axis=1)
