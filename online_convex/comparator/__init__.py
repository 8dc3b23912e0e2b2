"""The best fixed point in hindsight, with a certificate of how far from best it can be."""

import math

import numpy as np

from online_convex.comparator.bisection import bisect
from online_convex.comparator.first_order import accelerate
from online_convex.comparator.newton import follow_path
from online_convex.comparator.objective import Best, Objective
from online_convex.comparator.separation import separated_rows
from online_convex.domains import Domain
from online_convex.rows import Array, Rows
from theory.losses import LOSSES, Loss

__all__ = ["Best", "best_point"]

MAX_NEWTON = 3_000
"""The largest dimension in which Newton's method is used. Beyond it the gap may be wider."""


def best_point(
    rows: Rows, loss: Loss, l2: float, domain: Domain, guess: Array | None = None
) -> Best:
    """Minimise Σ weight·loss(a·u, y) + l2/2 ‖u‖² over the domain."""
    objective = Objective(rows, loss, l2, domain)
    start = domain.centre(rows.dimension) if guess is None else guess
    with np.errstate(all="ignore"):
        if loss == LOSSES["linear"]:
            point = domain.lowest(rows.features.T @ (rows.weights * rows.labels), l2)
            return Best(None, -math.inf, 0) if point is None else Best(point, objective(point), 0)
        if rows.dimension == 1 and loss.smoothness is None:
            return bisect(objective, float(start[0]))

        best = Best(start, objective(start), math.inf)
        if rows.dimension > 200:
            best = accelerate(objective, start, patient=rows.dimension > MAX_NEWTON)
        if rows.dimension <= MAX_NEWTON and not objective.settled(best):
            best = best.merge(follow_path(objective, start if best.point is None else best.point))
        if objective.unconfined and best.gap == math.inf and best.loss < -1e20 * objective.size:
            return Best(None, -math.inf, 0)
        if loss == LOSSES["logistic"] and objective.unconfined and best.point is not None:
            separated = separated_rows(objective, best.point, rows.dimension <= MAX_NEWTON)
            if separated.all():
                return Best(None, 0, 0)
            if separated.any():
                rest = best_point(rows[np.flatnonzero(~separated)], loss, l2, domain, best.point)
                return Best(None, rest.loss, rest.gap)
        return best
