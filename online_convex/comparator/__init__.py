"""The best fixed point in hindsight, with a certificate of how far from best it can be.

Linear losses have a closed form, and kinks or formulas on a line are bisected. Others get Newton's
method, after accelerated descent if they are smooth and in many dimensions. Above 3,000 dimensions,
or for a kink written with `where`, it is dual coordinate ascent. The answer is never worse than the
run's start, the domain's centre, or the previous horizon's best point.

Solves aim at a relative gap of 10⁻¹⁰. On wide data `regret` stops at a gap below 0.5% of the regret
and 10⁻⁵ of the loss at the centre, or after about 1,500 passes. If the infimum is approached along
some rows only, a point within the gap may be reported as best.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from online_convex.comparator.bisection import bisect
from online_convex.comparator.certificate import certify
from online_convex.comparator.coordinates import ascend
from online_convex.comparator.existence import (
    as_logistic,
    keeps_falling,
    separated_by_columns,
    separated_rows,
)
from online_convex.comparator.first_order import accelerate
from online_convex.comparator.newton import follow_path
from online_convex.comparator.objective import Best, Objective
from online_convex.data.rows import Array, Rows
from online_convex.problems.conditioning import column_units, nearly_dependent, whitening
from online_convex.problems.domains import Domain
from theory.expressions import operations as op
from theory.settings.losses import LOSSES, PREDICTION, Loss

__all__ = ["Best", "best_point"]

MAX_NEWTON = 3_000
"""The largest dimension in which Newton's method is used."""


def best_point(
    rows: Rows,
    loss: Loss,
    l2: float,
    domain: Domain,
    *guesses: Array,
    learner_loss: float | None = None,
) -> Best:
    """Minimise Σ weight·loss(a·u, y) + l2/2 ‖u‖² over the domain, from the first guess.

    The answer is no worse than any guess, or than the domain's centre. Where Newton's method does
    not apply and a `learner_loss` is given, it has only the digits that the regret needs.
    """
    candidates = [*guesses, domain.centre(rows.dimension)]
    objective = Objective(rows, loss, l2, domain, learner_loss=learner_loss)
    with np.errstate(all="ignore"):
        best = _on_used_columns(objective, candidates[0])
        for point in candidates:
            if best.point is not None and (value := objective(point)) < best.loss:
                best = best.merge(Best(point, value, math.inf))
    return best


def _on_used_columns(objective: Objective, start: Array) -> Best:
    """No loss sees an empty column, and 0 there suits the penalty, a ball and a box best."""
    rows = objective.rows
    if rows.dimension <= MAX_NEWTON:
        return _by_kind(objective, start)
    used = np.arange(rows.dimension)
    simplex = objective.domain.kind == "simplex"
    if rows.sparse and rows.features.nnz and not (simplex and objective.l2):
        kept = np.bincount(rows.features.indices, minlength=rows.dimension) > 0
        kept[kept.argmin()] |= simplex  # One empty column can hold the weight of them all.
        used = np.flatnonzero(kept)
        rows = replace(rows, features=rows.features[:, used])
    wide = len(used) > min(MAX_NEWTON, len(rows))
    best = _by_kind(replace(objective, rows=rows, wide=wide), objective.domain.project(start[used]))
    if best.point is None:
        return best
    point = np.zeros(len(start))
    point[used] = best.point
    return replace(best, point=point)


def _by_kind(objective: Objective, start: Array) -> Best:
    rows, loss = objective.rows, objective.loss
    if loss == LOSSES["linear"]:
        point = objective.domain.lowest(
            rows.features.T @ (rows.weights * rows.labels), objective.l2
        )
        return Best(None, -math.inf, 0) if point is None else Best(point, objective(point), 0)
    if rows.dimension == 1 and loss.smoothness is None:
        return bisect(objective, float(start[0]))
    return _in_units(objective, start) if objective.unconfined else _solve(objective, start)


def _solve(objective: Objective, start: Array) -> Best:
    best = Best(start, objective(start), math.inf)
    if objective.wide:
        best = best.merge(_from_centre(objective))
    smooth = not (objective.kinked or objective.unconfined)
    if len(start) > 200 and smooth and not (objective.wide and objective.rows.sparse):
        best = best.merge(accelerate(objective, start))
    if objective.settled(best):
        return best
    for method in _methods(objective):
        best = best.merge(method(objective, np.asarray(best.point)))
        if objective.serves_regret(best) or _endless(objective, best):
            break
    return best


def _methods(objective: Objective) -> list[Callable[[Objective, Array], Best]]:
    """The solvers to try, in order. Newton's cannot round a kink that is written with `where`."""
    loss = objective.loss
    if objective.wide:
        return [ascend]
    conditions = (where.args[0] for where in loss.value.find(op.WHERE))
    if loss.smoothness is None and any(condition.has(PREDICTION) for condition in conditions):
        return [ascend, follow_path] if loss.curvature is op.ZERO else [follow_path, ascend]
    return [follow_path]


def _endless(objective: Objective, best: Best) -> bool:
    """Whether the loss has fallen so far that we take it to have no lower bound."""
    return best.gap == math.inf and best.loss < -1e20 * objective.size


def _from_centre(objective: Objective) -> Best:
    """The centre, or the best point for its tangents, since a small domain may reach no kink."""
    features, centre = objective.rows.features, objective.domain.centre(objective.rows.dimension)
    (slopes,) = objective.at(features @ centre, 1)
    point = objective.domain.lowest(objective.gradient(slopes, 0 * centre), objective.l2)
    best = Best(centre, objective(centre), math.inf)
    return best if point is None else best.merge(certify(objective, point, slopes))


def _in_units(objective: Objective, start: Array) -> Best:
    """On all of space a column's unit changes no loss, so very unequal ones are made alike."""
    if (units := column_units(objective.rows)) is None:
        return _unconfined(objective, start)
    features = objective.rows.features
    scaled = features.multiply(1 / units).tocsr() if objective.rows.sparse else features / units
    rows = replace(objective.rows, features=scaled)
    best = _unconfined(replace(objective, rows=rows), start * units)
    return best if best.point is None else replace(best, point=best.point / units)


def _unconfined(objective: Objective, start: Array) -> Best:
    """On all of space a best point may be very far away, or may not exist."""
    rows = objective.rows
    if objective.loss == LOSSES["cross-entropy"]:
        if objective.wide and 0 < rows.labels.min() <= rows.labels.max() < 1:
            return _solve(objective, start)  # Each loss rises both ways, so a best point exists.
        return _unconfined(as_logistic(objective), start)
    if objective.wide and objective.loss == LOSSES["logistic"]:
        separated = separated_by_columns(rows)
        if separated.any():
            return _without(objective, separated, start)
    if not objective.wide and nearly_dependent(rows):
        # A Hessian would lose the directions in which the columns nearly cancel.
        basis = whitening(rows.root(rows.weights))
        clean = Rows(rows.features @ basis, rows.labels, rows.weights)
        best = _attained(replace(objective, rows=clean), np.zeros(clean.dimension))
        if best.point is None:
            return best
        point = basis @ best.point
        (slopes,) = objective.at(rows.features @ point, 1)
        blur = np.spacing(abs(rows.features) @ np.abs(point)) @ np.abs(rows.weights * slopes)
        return Best(point, objective(point), best.gap + blur + abs(objective(point) - best.loss))
    return _attained(objective, start)


def _attained(objective: Objective, start: Array) -> Best:
    """The best point, or the infimum if no point reaches it."""
    best = _solve(objective, start)
    if best.point is None or _endless(objective, best):
        return Best(None, -math.inf, 0)
    if objective.loss == LOSSES["logistic"]:
        separated = separated_rows(objective, best.point)
        if separated.any():
            return _without(objective, separated, best.point)
    elif objective.loss not in LOSSES.values() and keeps_falling(objective, best.point):
        return replace(best, point=None)
    return best


def _without(objective: Objective, separated: NDArray[np.bool_], start: Array) -> Best:
    """The infimum, which is that of the rows whose loss does not fall to 0."""
    if separated.all():
        return Best(None, 0, 0)
    rest = replace(objective, rows=objective.rows[np.flatnonzero(~separated)])
    found = _on_used_columns(rest, start) if rest.wide else _unconfined(rest, start)
    return replace(found, point=None)
