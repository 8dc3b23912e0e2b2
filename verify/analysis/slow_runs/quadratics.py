"""The quadratic on which a method is slowest, and the form of its state that shows it."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.linalg import eig

from online_convex.data.rows import Array
from theory.settings import smooth
from verify.analysis.answers import SlowProblem
from verify.analysis.slow_runs.dynamics import (
    Dynamics,
    Orbit,
    decimal,
    decimals_of,
    truncated,
)
from verify.kernel.exact_numbers import floats, rational
from verify.kernel.long_runs.quadratics import closed_loop, is_semidefinite, squared_distances

GRID = 65
"""Curvatures that are tried, evenly and again evenly in their logarithm. The worst is at an end of
the range for most methods."""
SHORTFALLS = 3e-7, 1e-5, 1e-3, 1e-2, 0.03, 0.1, 0.3
"""How far below the spectral radius a factor is claimed, in turn. A double root or a coefficient
that changes needs the larger ones."""
ROUNDING = 1e-9
"""A float that is this near to a simple number is taken for it, and the kernel decides."""
_WAITS = 0, 30, 300
"""Rounds in which the slowest mode may come to dominate the others."""
_SHOWN_ROUNDS = 40


def worst(dynamics: Dynamics) -> tuple[Fraction, float]:
    """The curvature with the largest spectral radius, and that radius."""
    least, most = dynamics.curvatures
    grid = np.hstack([most, least, np.linspace(least, most, GRID), np.geomspace(least, most, GRID)])
    radii = np.abs(np.linalg.eigvals(dynamics.matrices(grid))).max(axis=1)
    place = int(np.argmax(radii > radii.max() - ROUNDING))
    exact = {0: dynamics.method.most, 1: dynamics.method.least}.get(place, 0)
    return Fraction(str(exact) if exact > 0 else decimal(grid[place], 6)), float(radii[place])


def slowest(dynamics: Dynamics) -> SlowProblem | None:
    curvature, radius = worst(dynamics)
    simple = Fraction(radius).limit_denominator(10**6)
    factors = [str(simple)] if abs(simple - radius) < ROUNDING**1.5 else []
    decimals = decimals_of(radius)
    for shortfall in SHORTFALLS:
        factors.append(truncated(radius - shortfall * 10.0 ** (6 - decimals), decimals))
    for factor in dict.fromkeys(factors):
        if Fraction(factor) > 0 and (found := _certificate(dynamics, curvature, 0, factor)):
            summary = f"the quadratic with curvature {float(curvature):g}"
            return SlowProblem(found, Fraction(factor), summary)
    return None


def diverging(dynamics: Dynamics) -> SlowProblem | None:
    """A quadratic on which the method is unstable, or settles at the wrong point."""
    curvature, radius = worst(dynamics)
    optimum = 0 if radius > 1 - ROUNDING else 1
    found = _certificate(dynamics, curvature, optimum, None)
    if not found:
        return None
    h, state, points = float(curvature), floats(dynamics.method.start(np.array([1 - optimum]))), []
    for this in dynamics.rounds(_SHOWN_ROUNDS if not optimum else 10 * _SHOWN_ROUNDS):
        state, measured = this.play(state, lambda point: h * (point - optimum))
        points.append(measured - optimum)
    function = f"{h / 2:g} " + ("(x - 1)²" if optimum else "x²")
    fate = "diverges" if radius > 1 + ROUNDING else "does not tend to the optimum"
    details = {"function": f"f(x) = {function}", "start": f"x = {1 - optimum}"}
    return SlowProblem(
        found, Fraction(1), f"it {fate} on {function}", details, Orbit(np.array(points))
    )


def _certificate(
    dynamics: Dynamics, curvature: Fraction, optimum: int, factor: str | None
) -> dict[str, Any] | None:
    late = dynamics.method.since(dynamics.first)
    balls = closed_loop(late, rational(curvature), bool(optimum))
    step, distance = map(floats, balls)
    pointwise = dynamics.method.setting == smooth.NONCONVEX
    ceiling = squared_distances(step, distance, 1 if pointwise else len(step))
    fields = {"curvature": str(curvature), "optimum": optimum, "start": 1 - optimum}
    fields |= {"factor": factor} if factor else {}
    for form in _forms(step, float(Fraction(factor or 1)), ceiling):
        exact = np.array([[rational(Fraction(entry)) for entry in row] for row in form])
        grown = balls[0].T @ exact @ balls[0] - exact * rational(Fraction(factor or 1)) ** 2
        if not is_semidefinite(grown):
            continue
        triangle = [list(row[: i + 1]) for i, row in enumerate(form)]
        for wait in _WAITS if pointwise else _WAITS[:2]:
            first = dynamics.first + wait
            if found := dynamics.certified(kind="quadratic", **fields, round=first, form=triangle):
                return found
    return None


def _forms(step: Array, factor: float, ceiling: Array) -> Iterator[list[list[str]]]:
    """Forms W with AᵀWA ⪰ ρ²W, scaled to lie under the ceiling."""
    values, left, right = eig(step, left=True)
    size, top = len(step), int(np.abs(values).argmax())
    is_real = abs(values[top].imag) < ROUNDING
    row = (left[:, top] / left[np.abs(left[:, top]).argmax(), top]).real
    if abs(abs(values[top]) - factor) < ROUNDING:
        # No form grows strictly. The square of an exact left eigenvector grows by just enough.
        exact = np.array([Fraction(entry).limit_denominator(10**6) for entry in row])
        if is_real and (scale := _scale(np.outer(row, row), ceiling)):
            yield [[str(entry * scale) for entry in line] for line in np.outer(exact, exact)]
        return
    units = np.diag(np.where(ceiling.diagonal() > 0, ceiling.diagonal(), 1))
    # The second gives each mode the same room, which a coefficient that changes needs.
    growths = [ceiling + 1e-3 * units, (left @ left.conj().T).real]
    if is_real and abs(overlap := row @ right[:, top].real) > ROUNDING:
        # This gives a narrow cone about the slowest mode, which avoids the optimum in every round.
        others = np.eye(size) - np.outer(right[:, top].real, row) / overlap
        growths.append(others.T @ units @ others + 1e-4 * np.outer(row, row))
    stein = np.kron(step.T, step.T) - factor**2 * np.eye(size**2)
    for growth in growths:
        form = np.linalg.lstsq(stein, growth.ravel(), rcond=0)[0].reshape(size, size)
        if scale := _scale(form + form.T, ceiling):
            yield [[decimal(entry) for entry in line] for line in (form + form.T) * float(scale)]


def _scale(form: Array, ceiling: Array) -> Fraction | None:
    """A power of 10 at which the form is well below the ceiling."""
    for exponent in range(0, 60):
        rest = ceiling - 2 * form / 10.0**exponent
        if np.isfinite(rest).all() and np.linalg.eigvalsh(rest)[0] > 0:
            return Fraction(1, 10**exponent)
    return None
