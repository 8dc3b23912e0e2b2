"""Runs z^t in the plane, on which the gradient is a complex multiple λ of the point.

For each λ in the disc whose diameter is [μ, L], the method has a few such z. Each lag then bounds
the function's height from both sides, and the spiral lies on a function if some height is left.
"""

import math
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from online_convex.data.rows import Array
from verify.analysis.answers import SlowProblem
from verify.analysis.slow_runs.dynamics import (
    Dynamics,
    decimal,
    decimals_of,
    truncated,
)
from verify.kernel.long_runs.spirals import MAX_LAG

WORTHWHILE = 1e-5
"""A spiral must beat the quadratics by this much."""
COARSE, FINE, ZOOMS = 40, 17, 16
"""Points along each side of the first grid and of the later ones, and how many of those follow."""
FADED = 1e-3
"""Once |z|^k is below this, the inequality at lag k is as good as that with the optimum."""
ROOM = 1e-7
"""The part of the height that must be left, so that the spiral survives rounding."""
_FIRST_LAGS = 8

Complex: TypeAlias = NDArray[Any]


def slowest(dynamics: Dynamics, beaten: float) -> SlowProblem | None:
    if len(dynamics.late.points) != 1 or not dynamics.is_steady:
        return None
    least, most = dynamics.curvatures
    # λ = μ + (L - μ) e^a cos(b) e^(ib) covers the upper half of the disc, most finely near μ.
    spans = np.array([math.log(100 * most / least), math.pi / 2]) / 2
    centre, count, best = spans * [-1, 1], COARSE, None
    for _ in range(1 + ZOOMS):
        sides = centre[:, None] + spans[:, None] * np.linspace(-1, 1, count)
        a, b = (side.ravel() for side in np.meshgrid(*sides))
        curvatures = least + (most - least) * np.exp(a + 1j * b) * np.cos(b)
        roots = np.linalg.eigvals(dynamics.matrices(curvatures))
        floor = abs(best[0]) if best else beaten + WORTHWHILE
        places, columns = np.nonzero((np.abs(roots) > floor) & (np.abs(roots) < 1))
        z, curvatures = roots[places, columns], curvatures[places]
        if found := _largest(z, curvatures - least, most - least):
            k, height = found
            centre = np.array([a[places[k]], b[places[k]]])
            best = z[k], (height + least / 2) / abs(curvatures[k]) ** 2
        elif not best:
            return None
        spans, count = spans * 8 / (count - 1), FINE
    assert best
    z, height = best
    factor = truncated(abs(z) * (1 - 1e-12), decimals_of(abs(z)))
    multiplier = [decimal(z.real), decimal(z.imag)]
    certificate = dynamics.certified(
        kind="spiral",
        multiplier=multiplier,
        height=decimal(height),
        settled=dynamics.first,
        factor=factor,
    )
    return (
        SlowProblem(certificate, Fraction(factor), "a spiral in the plane") if certificate else None
    )


def _largest(z: Complex, slopes: Complex, smoothness: float) -> tuple[int, float] | None:
    """The place of the largest z that lies on a convex function, and that function's height."""
    # A few lags rule out most of them, and the others are tried one by one.
    low, high = _heights(z, slopes, smoothness, np.arange(1, _FIRST_LAGS + 1))
    order = np.argsort(-np.abs(z))
    for k in order[(high > low)[order]]:
        count = math.ceil(math.log(FADED) / math.log(abs(z[k])))
        if count < MAX_LAG:
            lags = np.append(np.arange(1, count + 1), 10 * MAX_LAG)
            (least,), (most,) = _heights(z[k : k + 1], slopes[k : k + 1], smoothness, lags)
            if most - least > ROOM * most:
                return int(k), float(least + most) / 2
    return None


def _heights(z: Complex, slopes: Complex, smoothness: float, lags: Complex) -> tuple[Array, Array]:
    """The range of c for which the triples (w, slope·w, c|w|²) at w = z^k interpolate."""
    w, slope = np.exp(np.log(z)[:, None] * lags), slopes[:, None]
    change, fall = np.abs(slope * (1 - w)) ** 2 / (2 * smoothness), 1 - np.abs(w) ** 2
    low = ((np.conj(slope * w) * (1 - w)).real + change) / fall
    high = ((np.conj(slope) * (1 - w)).real - change) / fall
    return low.max(axis=1), high.min(axis=1)
