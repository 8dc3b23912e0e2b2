"""The gap P(w) - P* of a finite sum, and how small a gap floating point can still show."""

import numpy as np

from online_convex.comparator import MAX_NEWTON
from online_convex.comparator.lasso import soft_threshold
from online_convex.compiled.divergence_loop import POINTS, divergence_program
from online_convex.compiled.registers import aligned
from online_convex.compiled.rounds import features_for_loop
from online_convex.data.rows import Array
from online_convex.problems.finite_sums import FiniteSum


def gaps_at(problem: FiniteSum, points: Array) -> Array:
    """The gap of each row of `points`, without subtracting one value of P from another.

    It is how far P lies above its tangent at the optimum, and each part of P adds its own share.
    """
    with np.errstate(all="ignore"):
        errors = points - problem.minimiser
        if problem.quadratic and problem.rows.dimension <= min(problem.n, MAX_NEWTON):
            gaps = np.square(errors @ problem.hessian_root.T).sum(axis=1) / 2
        else:
            gaps = problem.l2 / 2 * np.vecdot(errors, errors) + _divergence(problem, errors)
        if problem.l1:
            gaps += (problem.l1 * np.abs(points) - problem.subgradient * points).sum(axis=1)
        return gaps


def resolution(problem: FiniteSum, step: float) -> float:
    """The gap below which a run with this step shows rounding, and not the method."""
    best = problem.minimiser
    error = problem.error_at_minimiser + problem.stall(best, step) + 2 * np.abs(problem.residual)
    with np.errstate(over="ignore"):
        return float(np.clip(np.sum(error**2 * problem.softness), 1e-290, 1e290))


def gap_of_flow(problem: FiniteSum, time: float) -> float:
    """About what gradient flow leaves of the gap: all that lies along the flattest directions."""
    if problem.rows.dimension > MAX_NEWTON:
        return float(gaps_at(problem, problem.start[None])[0] * np.exp(-2 * problem.l2 * time))
    roots, axes = problem.principal_axes
    error = problem.start - problem.minimiser
    along, left = axes @ error, np.exp(-(roots**2) * time)
    # Where the losses are flat only the l1 penalty moves a coordinate, at a constant speed.
    unmoved = soft_threshold(error - (along * (1 - left)) @ axes, problem.l1 * time)
    return float(np.square(roots * along * left).sum() / 2 + problem.l1 * np.abs(unmoved).sum())


def _divergence(problem: FiniteSum, errors: Array) -> Array:
    """The mean Bregman divergence of the losses from the optimum."""
    rows, sums = problem.rows, aligned(len(errors) + POINTS)
    loop, features = divergence_program(problem.loss, rows.sparse).loop, features_for_loop(rows)
    tangents = [np.array(np.broadcast_to(part, len(rows)), float) for part in problem.tangents]
    points = aligned(rows.dimension, POINTS)
    for first in range(0, len(errors), POINTS):
        some = errors[first : first + POINTS]
        points[:, : len(some)] = some.T
        loop(features, rows.labels, *tangents, rows.dimension, points.ravel(), sums[first:])
    return sums[: len(errors)] / len(rows)
