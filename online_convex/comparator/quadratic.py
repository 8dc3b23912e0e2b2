"""The step that minimises a quadratic model over a domain."""

from collections.abc import Callable

import numpy as np

from online_convex.data.rows import Array
from online_convex.jobs import blas
from online_convex.problems.domains import Domain

_RIDGES = np.geomspace(1e-14, 100, 9)


def solver(matrix: Array) -> Callable[[Array], Array]:
    """Solves with a positive semidefinite matrix. A trace of ridge copes with singular ones."""
    lapack = blas.lapack()
    diagonal = np.abs(np.diag(matrix))
    diagonal[diagonal == 0] = 1e-13 * diagonal.max() or 1.0
    for ridge in _RIDGES:
        factor, failed = lapack.dpotrf(matrix + np.diag(ridge * diagonal), overwrite_a=True)
        if not failed:
            return lambda right: lapack.dpotrs(factor, right)[0]
    return lambda right: np.full(len(right), np.nan)


def model_step(domain: Domain, point: Array, gradient: Array, hessian: Array) -> Array:
    """The δ that minimises ⟨gradient, δ⟩ + ½ δᵀ hessian δ, with point + δ in the domain."""
    if domain.kind == "space":
        return -solver(hessian)(gradient)
    if domain.kind == "ball":
        return _in_ball(domain.radius, point, gradient, hessian)
    low, high = (0, np.inf) if domain.kind == "simplex" else (-domain.radius, domain.radius)
    return _active_set(low, high, domain.kind == "simplex", point, gradient, hessian)


def _in_ball(radius: float, point: Array, gradient: Array, hessian: Array) -> Array:
    """Moré and Sorensen's iteration on the ball's multiplier, which rises to its root."""
    multiplier = 0.0
    for _ in range(50):
        solve = solver(hessian + multiplier * np.eye(len(point)))
        step = -solve(gradient + multiplier * point)
        length = np.linalg.norm(point + step)
        if not length > radius * (1 + 1e-14):
            break
        unit = (point + step) / length
        multiplier += (length / radius - 1) / (unit @ solve(unit))
    return step if length <= radius else step + (point + step) * (radius / length - 1)


def _active_set(
    low: float, high: float, fixed_sum: bool, point: Array, gradient: Array, hessian: Array
) -> Array:
    """Minimise over the coordinates that are free, fixing or freeing one of them at a time."""
    step = np.zeros(len(point))
    least, most = low - point, high - point
    free = (least < 0) & (most > 0)
    for _ in range(3 * len(point) + 10):
        direction = np.zeros(len(point))
        slope = gradient + hessian @ step
        indices = np.flatnonzero(free)
        block = hessian[np.ix_(indices, indices)]
        if fixed_sum and len(indices) > 1:
            # The first free coordinate takes up whatever the others give.
            reduced = block[1:, 1:] - block[1:, :1] - block[:1, 1:] + block[0, 0]
            others = -solver(reduced)(slope[indices[1:]] - slope[indices[0]])
            direction[indices] = [-others.sum(), *others]
        elif len(indices) and not fixed_sum:
            direction[indices] = -solver(block)(slope[indices])

        limit = np.where(direction < 0, least, most)
        room = np.where(direction != 0, (limit - step) / direction, np.inf)
        blocking = room.argmin()
        if room[blocking] < 1:
            step += room[blocking] * direction
            step[blocking], free[blocking] = limit[blocking], False
            continue
        step += direction
        slope = gradient + hessian @ step
        size = np.abs(slope).max()
        if fixed_sum:
            slope -= slope[free].mean()
        pull = np.where(free, 0, np.where(step <= least, -slope, slope))
        if not pull.max() > 1e-14 * size:
            break
        free[pull.argmax()] = True
    return step
