"""The best point on a line, by bisection on the slope. It suits any convex loss, kinks and all."""

import math

import numpy as np

from online_convex.comparator.objective import Best, Objective


def bisect(objective: Objective, start: float) -> Best:
    column = objective.rows.features @ np.ones(1)
    weighted = objective.rows.weights * column

    def slope(u: float) -> float:
        """A subgradient. Where the loss is undefined, one that points back to the start."""
        values, slopes = objective.at(column * u, 0, 1)
        total = float(weighted @ slopes + objective.l2 * u)
        undefined = math.isnan(total) or np.isnan(values).any()
        return math.copysign(math.inf, u - start) if undefined else total

    def at(u: float, gap: float = 0) -> Best:
        return Best(np.array([u]), objective(np.array([u])), gap)

    # Walk downhill with growing strides, until the slope turns or the domain ends.
    near, near_slope = start, slope(start)
    if near_slope == 0 or objective.domain.kind == "simplex":
        return at(start)
    downhill = -math.copysign(1, near_slope)
    edge = objective.domain.radius if objective.domain.bounded else 1e150
    # The first stride is the least possible, since the start is often the best point already.
    for stride in (math.ulp(start or 1.0), *2.0 ** np.cumsum(np.arange(34))):
        far = float(np.clip(start + downhill * stride, -edge, edge))
        far_slope = slope(far)
        if far_slope * downhill >= 0:
            break
        if far == downhill * edge:
            end = at(far)
            if objective.domain.bounded:
                return end
            endless = end.loss < -1e20 * objective.size
            return Best(None, -math.inf, 0) if endless else Best(None, end.loss, math.inf)
        near, near_slope = far, far_slope

    for _ in range(100 if far_slope == 0 else 2200):
        middle = (near + far) / 2
        gap = abs(near_slope * (far - near))
        if middle in (near, far) or (far_slope and gap < 1e-18 * objective.size):
            break
        middle_slope = slope(middle)
        if middle_slope * downhill >= 0:
            far, far_slope = middle, middle_slope
        else:
            near, near_slope = middle, middle_slope
    if objective.unconfined and far_slope == 0 and abs(near_slope) < 1e-300 < abs(far):
        return Best(None, at(far).loss, 0)  # The slope only underflowed, as that of exp(-x) does.
    # Each end is within its own slope times the interval's length of the least loss.
    return at(near, gap).merge(at(far, abs(far_slope * (far - near))))
