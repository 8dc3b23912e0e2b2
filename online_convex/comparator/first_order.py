"""Accelerated projected gradient descent, for dimensions in which a Hessian is too dear."""

import math
from dataclasses import replace

import numpy as np

from online_convex.comparator.certificate import certify
from online_convex.comparator.objective import Best, Objective
from online_convex.rows import Array


def accelerate(objective: Objective, point: Array, patient: bool) -> Best:
    """The best point that a limited number of steps finds, certified.

    Unless `patient`, it tries only where it is likely to beat Newton's method, and briefly.
    """
    best = Best(point, objective(point), math.inf)
    if not patient and (objective.kinked or objective.unconfined):
        return best
    mean = objective.size / objective.rows.weights.sum()
    for width in mean * np.geomspace(0.1, 1e-5, 5) if objective.kinked else [0.0]:
        smooth = replace(objective, width=width)
        steps = 200 if width or not patient else 1000
        point, best = _descend(smooth, point, best, steps)
        if objective.settled(best):
            break
    return best


def _descend(objective: Objective, point: Array, best: Best, steps: int) -> tuple[Array, Best]:
    features, weights = objective.rows.features, objective.rows.weights
    ahead, momentum = point, 0
    stiffness = float(weights @ objective.rows.squared_norms()) / len(point) + objective.l2 or 1.0
    for count in range(1, steps + 1):
        predictions = features @ ahead
        (slopes,) = objective.at(predictions, 1)
        gradient = objective.gradient(slopes, ahead)
        stiffness *= 0.8
        for _ in range(100):
            moved = objective.domain.project(ahead - gradient / stiffness)
            step, landed = moved - ahead, features @ moved
            (new_slopes,) = objective.at(landed, 1)
            bend = (weights * (new_slopes - slopes)) @ (landed - predictions)
            if bend <= (stiffness - objective.l2) * (step @ step):
                break
            stiffness *= 2
        else:
            break
        momentum = 0 if step @ (moved - point) < 0 else momentum + 1
        ahead, point = moved + momentum / (momentum + 3) * (moved - point), moved
        if count % 10 == 0:
            best = best.merge(certify(objective, point, new_slopes))
            if objective.settled(best):
                break
    return point, best
