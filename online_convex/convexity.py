"""A test that a user's formula is convex, since every bound and certificate relies on it."""

import numpy as np

from online_convex.evaluation import Evaluator
from online_convex.rows import Rows
from online_convex.sequences import LossSequence
from theory.errors import InputError
from theory.losses import LABEL, LOSSES, PREDICTION


def require_convex(sequence: LossSequence, rows: Rows) -> None:
    """Refuse a formula that dips under one of its tangents, on a grid of the domain's predictions.

    It tries up to 200 of the labels. A sample can find a fault, but cannot prove there is none.
    """
    loss, domain = sequence.loss, sequence.domain
    if loss in LOSSES.values():
        return
    low, high = -np.inf, np.inf
    if domain.kind == "simplex":
        low, high = rows.features.min(), rows.features.max()
    elif domain.bounded:
        high = domain.diameter(rows.dimension) / 2 * np.sqrt(rows.squared_norms().max())
        low = -high
    distinct = np.unique(rows.labels)
    y = distinct[np.unique(np.linspace(0, len(distinct) - 1, 200).astype(int))][:, None]
    half = np.concatenate([np.linspace(0, 10, 401), np.geomspace(1e-6, 1e6, 241)])
    grid = np.concatenate([-half, half])
    z = np.sort(np.clip(np.hstack([grid + 0 * y, grid + y]), low, high))
    evaluate = Evaluator({PREDICTION: z, LABEL: y})
    value, slope = (np.broadcast_to(evaluate(e), z.shape) for e in (loss.value, loss.slope))
    with np.errstate(all="ignore"):
        run, rise = np.diff(z), np.diff(value)
        size = np.abs(value) + np.abs(slope) * (np.abs(z) + np.abs(y))
        noise = 1e-9 * (size[:, 1:] + size[:, :-1]) + 1e-14
        broken = (rise < slope[:, :-1] * run - noise) | (rise > slope[:, 1:] * run + noise)
    if broken.any():
        row, column = np.argwhere(broken)[np.abs(z[:, 1:][broken]).argmin()]
        raise InputError(
            f"the loss {loss.name} is not convex: it falls below a tangent near "
            f"{z[row, column]:.4g}, with the label or round {y[row, 0]:.6g}"
        )
