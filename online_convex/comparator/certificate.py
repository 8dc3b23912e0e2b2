"""A lower bound on the least loss, by weak duality. It trusts nothing that a solver did.

A convex loss lies above any mixture of its tangents. Give each row such a line: their sum is a
linear function below the objective, and its least value over the domain is known in closed form.

This is done in floating point. On all of space the lines must sum to a constant, which is accepted
to a relative 10⁻¹², and columns that cancel to 10⁻¹⁴ count as dependent.
"""

import math
from dataclasses import replace

import numpy as np

from online_convex.comparator.objective import Best, Objective
from online_convex.data.rows import Array

_EPSILON = float(np.finfo(float).eps)
_BALANCED = 1e-12
"""On all of space the lines must sum to a constant. This is the relative error allowed in that."""


def certify(objective: Objective, point: Array, proposed: Array) -> Best:
    """The loss at a point, and the gap that lines of about the proposed slopes prove."""
    exact = replace(objective, width=0.0) if objective.width else objective
    rows, domain = exact.rows, exact.domain
    predictions = rows.features @ point
    values, slopes = exact.at(predictions, 0, 1)
    drops, slopes = _lines(exact, predictions, values, slopes, proposed)
    loss, gap = exact.total(values, point), float(rows.weights @ drops)

    gradient = exact.gradient(slopes, point)
    if exact.unconfined:
        (at_origin,) = exact.at(0 * predictions, 1)
        typical = np.fmax(
            np.abs(slopes).max(), np.abs(at_origin[np.isfinite(at_origin)]).sum() / len(rows)
        )
        size = typical * objective.column_sizes
        balanced = (np.abs(gradient) <= _BALANCED * size).all()
        gap += float((np.abs(gradient) + _EPSILON * size) @ np.abs(point)) if balanced else math.inf
    else:
        move = np.asarray(domain.lowest(gradient - exact.l2 * point, exact.l2)) - point
        gap -= float(gradient @ move + exact.l2 / 2 * (move @ move))
    if math.isnan(gap):
        gap = math.inf
    gap = max(gap, 0) + _EPSILON * float(rows.weights @ np.abs(values))
    if exact.loss.non_negative:
        gap = min(gap, loss)
    return Best(point, loss, max(gap, 0))


def certify_with_l1(objective: Objective, l1: float, point: Array) -> Best:
    """The same on all of space, for the objective plus l1 ‖u‖₁.

    Without l2, the lines and the penalty have a least sum only if no coordinate of the lines' tilt
    is above l1. So the tangents' slopes are shrunk until that holds.
    """
    rows, l2 = objective.rows, objective.l2
    predictions = rows.features @ point
    values, slopes = objective.at(predictions, 0, 1)
    loss = objective.total(values, point) + l1 * float(np.abs(point).sum())

    def gap_with(proposed: Array) -> float:
        drops, taken = _lines(objective, predictions, values, slopes, proposed)
        tilt = objective.gradient(taken, 0 * point)
        balanced = tilt.clip(-l1, l1)
        # Each term is the height of the point above the least of that coordinate's part.
        gap = float(rows.weights @ drops + (l1 * np.abs(point) + balanced * point).sum())
        beyond = tilt - balanced
        if l2:
            return gap + float(np.square(l2 * point + beyond).sum()) / (2 * l2)
        return math.inf if beyond.any() else gap

    rounding = 4 * _EPSILON * (abs(rows.features).T @ np.abs(rows.weights * slopes))
    steepest = (np.abs(objective.gradient(slopes, 0 * point)) + rounding).max()
    gap = np.fmin(gap_with(slopes), gap_with(slopes * l1 / max(steepest, l1)))
    gap += _EPSILON * (float(rows.weights @ np.abs(values)) + abs(loss))
    return Best(point, loss, math.inf if math.isnan(gap) else float(gap))


def _lines(
    objective: Objective, predictions: Array, values: Array, slopes: Array, proposed: Array
) -> tuple[Array, Array]:
    """For each row a line under its loss: how far below it passes at the prediction, and its slope.

    It mixes the tangent at the prediction with one further off, whose slope has passed the
    proposed one. Where the loss has no such slope, the nearest is taken.
    """
    wanted = np.nan_to_num(proposed - slopes)
    far_slopes, far_drops = slopes.copy(), np.zeros(len(slopes))
    scale = float(np.abs(predictions).mean() + np.abs(objective.rows.labels).mean()) or 1.0
    unmet = np.flatnonzero(wanted)
    for distance in scale * np.geomspace(1e-12, 1e4, 17):
        if not len(unmet):
            break
        shift = np.copysign(distance, wanted[unmet])
        there, slope = objective.at(predictions[unmet] + shift, 0, 1, part=unmet)
        further = ((slope - far_slopes[unmet]) * shift > 0) & np.isfinite(there + slope)
        far_slopes[unmet[further]] = slope[further]
        far_drops[unmet[further]] = (values[unmet] - there + slope * shift)[further]
        unmet = unmet[np.abs(far_slopes[unmet] - slopes[unmet]) < np.abs(wanted[unmet])]
    reach = far_slopes - slopes
    share = np.clip(np.divide(wanted, reach, out=np.zeros(len(reach)), where=reach != 0), 0, 1)
    return share * np.maximum(far_drops, 0), slopes + share * reach
