"""A function on which a method falls into a cycle from its own start.

The kernel's function has the gradient h x + a_k on its kth piece. Once it is said which piece each
gradient comes from, every point is linear in the start and the slopes a_k. So the lead of each
piece over the others is linear in their Gram matrix and the heights, and one program maximises it.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from online_convex.data.rows import Array
from verify.analysis.answers import SlowProblem
from verify.analysis.semidefinite import floats
from verify.analysis.slow_runs.dynamics import Dynamics, Orbit, decimal
from verify.kernel.long_runs.cycles import MAX_ROUNDS

LONGEST, LONGEST_FREE = 40, 4
"""The periods of the rotations that are tried, and of cycles of any shape."""
MOST_ROTATIONS = 3
CURVATURES = 0.1, 0.02, 0.004, 0.001
"""Those that are tried for h, in units of L, before μ itself."""
APPROACHES = 1, 3, 6, 12
"""How many rounds have pieces of their own, which steer the method into the cycle."""
SETTLED = 1e-4
"""A run is followed until its distance from the cycle has shrunk by this factor."""
NO_LEAD = 1e-8
"""A lead below this is the solver's error."""
FIRST_ROUNDS, MOST_PASSES, NEW_PAIRS = 30, 6, 100
"""The program starts with the leads of the first rounds, and each pass adds the worst others."""
_SHOWN_ROUNDS = 120


class Plan(NamedTuple):
    """A run, with each vector as its coefficients of the start and of the unknown vectors."""

    curvature: str
    period: int
    slopes: Array
    """Of each piece. The first is 0, for the optimum."""
    pieces: NDArray[np.int_]
    points: Array
    """For each gradient, its piece and the point z at which that must be the largest."""
    states: Array


def attracting(dynamics: Dynamics) -> SlowProblem | None:
    if not dynamics.is_steady or not len(dynamics.late.points):
        return None
    least, most = dynamics.curvatures
    # The larger the function's own curvature h is, the sooner a run settles.
    larger = [decimal(most * share) for share in CURVATURES if most * share > 2 * least]
    own = [str(dynamics.method.least)] if dynamics.method.least > 0 else []
    return next(filter(None, (_with_curvature(dynamics, h) for h in larger + own)), None)


def _with_curvature(dynamics: Dynamics, curvature: str) -> SlowProblem | None:
    least = float(Fraction(curvature))
    (step,) = dynamics.matrices(np.array([least]))
    radius = max(np.abs(np.linalg.eigvals(step)).max(), 0.5)
    # A double root slows the approach, which is why this allows twice as long.
    if not radius < 1 or (rounds := 2 * math.log(SETTLED) / math.log(radius)) > MAX_ROUNDS:
        return None
    for period, shape in _shapes(dynamics, least):
        for approach in APPROACHES if len(dynamics.late.points) == 1 else APPROACHES[:2]:
            count = dynamics.first + approach + 2 * period + int(rounds)
            plan = _plan(dynamics, curvature, period, shape, approach, count)
            solved = _widest_lead(plan)
            if solved and (found := _certified(dynamics, plan, step, *solved)):
                return found
    return None


def _shapes(dynamics: Dynamics, least: float) -> Iterator[tuple[int, Array]]:
    """Periods, each with its slopes as combinations of as few unknown vectors as may do."""
    late, size, most = dynamics.late, dynamics.method.size, dynamics.curvatures[1]
    step, push = late.following[:, :size], late.following[:, size]
    rotations = []
    for period in range(3, LONGEST + 1) if len(late.points) == 1 else ():
        z = np.exp(2j * math.pi / period)
        point = late.points[0, :size] @ np.linalg.lstsq(z * np.eye(size) - step, push)[0]
        slope, turns = 1 - least * point, z ** np.arange(1, period)
        leads = (np.conj(slope) * point * (1 - turns)).real
        if (leads > np.abs(slope * (1 - turns)) ** 2 / (2 * (most - least))).all():
            powers = z ** np.arange(period)
            rotations.append((period, np.column_stack([powers.real, powers.imag])))
    yield from rotations[:MOST_ROTATIONS]
    # A cycle of any shape is a mixture of rotations, which seldom does what none of them does.
    if rotations or len(late.points) > 1:
        for period in range(2, LONGEST_FREE + 1):
            yield period, np.eye(period * len(late.points))


def _plan(
    dynamics: Dynamics, curvature: str, period: int, shape: Array, approach: int, count: int
) -> Plan:
    least, most = float(Fraction(curvature)), dynamics.curvatures[1]
    own = approach * len(dynamics.late.points)
    slopes = np.zeros((1 + own + len(shape), 1 + own + shape.shape[1]))
    slopes[1 : 1 + own, 1 : 1 + own], slopes[1 + own :, 1 + own :] = np.eye(own), shape
    pieces: list[int] = []
    points, states = [], []

    def gradient(point: Array) -> Array:
        k = len(pieces)
        pieces.append(1 + (k if k < own else own + (k - own) % len(shape)))
        points.append(point - slopes[pieces[-1]])
        return least * point + (most - least) * slopes[pieces[-1]]

    state = np.zeros((dynamics.method.size, slopes.shape[1]))
    state[0, 0] = 1
    for this in dynamics.rounds(count):
        states.append(state)
        state, _ = this.play(state, gradient)
    return Plan(curvature, period, slopes, *map(np.array, (pieces, points, states)))


def _leads(plan: Plan, gram: Array, heights: Array) -> Array:
    """Of each gradient's piece over each other. Slopes and heights are in units of L - h."""
    scores = plan.points @ gram @ plan.slopes.T + heights
    leads = np.take_along_axis(scores, plan.pieces[:, None], axis=1) - scores
    np.put_along_axis(leads, plan.pieces[:, None], np.inf, axis=1)
    return leads


def _widest_lead(plan: Plan) -> tuple[Array, Array, float] | None:
    """The Gram matrix and the heights with the largest least lead, and that lead."""
    count, size = plan.slopes.shape
    rows, columns = np.tril_indices(size)
    basis = np.zeros((len(rows) + count, size, size))
    basis[np.arange(len(rows)), rows, columns] = basis[np.arange(len(rows)), columns, rows] = 1
    # The unknowns are the Gram matrix, each height but the first, and the lead.
    units = np.eye(len(basis))
    heights, lead = np.vstack([0 * units[0], units[len(rows) : -1]]), units[-1]
    watched = np.zeros((len(plan.points), count), bool)
    watched[: FIRST_ROUNDS + count] = watched[-count:] = True
    np.put_along_axis(watched, plan.pieces[:, None], False, axis=1)
    for _ in range(MOST_PASSES):
        calls, others = np.nonzero(watched)
        own = plan.pieces[calls]
        apart = plan.slopes[own] - plan.slopes[others]
        products = np.einsum("ni,kij,nj->nk", apart, basis, plan.points[calls], optimize=True)
        signs = np.vstack([products + heights[own] - heights[others], -heights[1:]]) - lead
        blocks = floats.Packed.of([basis, *signs[:, :, None, None]])
        guess = floats.minimise(-lead, blocks, np.trace(basis, axis1=1, axis2=2))
        if not guess or -guess.value < NO_LEAD:
            return None
        gram, levels = np.tensordot(guess.point, basis, 1), heights @ guess.point
        leads = _leads(plan, gram, levels)
        if leads.min() > -guess.value / 2:
            return gram, levels, float(leads.min())
        watched.flat[np.argsort(leads, axis=None)[:NEW_PAIRS]] = True
    return None


def _certified(
    dynamics: Dynamics, plan: Plan, step: Array, gram: Array, heights: Array, lead: float
) -> SlowProblem | None:
    least, most = float(Fraction(plan.curvature)), dynamics.curvatures[1]
    values, vectors = np.linalg.eigh(gram)
    root = (vectors * np.sqrt(values.clip(min=0)))[:, ::-1]
    needed = (
        rank
        for rank in range(1, len(root) + 1)
        if _leads(plan, root[:, :rank] @ root[:, :rank].T, heights).min() > lead / 2
    )
    root = root[:, : next(needed, len(root))]
    slopes, states = plan.slopes @ root, plan.states @ root

    # The box must shrink within whole periods, and no point of it may use up the lead.
    powers = [np.eye(len(step))]
    while (len(powers) - 1) % plan.period or np.abs(powers[-1]).sum(axis=1).max() > 1 / 2:
        powers.append(step @ powers[-1])
    period = len(powers) - 1
    _, points, measured = dynamics.late
    sway = np.abs(powers).sum(axis=2).max() * np.abs([*points, measured]).sum(axis=1).max()
    radius = float(f"{lead / (16 * sway * np.abs(slopes).sum(axis=1).max()):.1g}")
    errors = np.abs(states[period:] - states[:-period]).max(axis=(1, 2), initial=0)
    settled = np.flatnonzero(errors > radius / 4).max(initial=0) + 2
    if settled >= len(errors):
        shrinking = math.log(np.abs(np.linalg.eigvals(step)).max() + 1e-9)
        settled = len(errors) + period + 2 * int(math.log(radius / 100) / shrinking)

    for digits in range(max(2, math.floor(-math.log10(lead))), 16, 2):
        listed = [_written(slope * (most - least), digits, most) for slope in slopes[1:]]
        levels = _written(heights[1:] * (most - least), digits, most)
        start = _written(root[0], digits)
        certificate = dynamics.certified(
            kind="cycle",
            curvature=plan.curvature,
            slopes=listed,
            heights=levels,
            start=start,
            settled=dynamics.first,
            round=int(max(settled, dynamics.first)),
            period=period,
            radius=decimal(radius),
        )
        if certificate:
            pieces = zip(listed, levels, strict=True)
            details = {
                "function": f"f(x) = (h/2)‖x‖² + the least over z of φ(z) + ((L - h)/2)‖x - z‖², "
                f"with h = {least:g} and L = {most:g}",
                "φ(z)": "the largest of 0 and "
                + ",  ".join(f"⟨({', '.join(a)}), z⟩ - {b.lstrip('-')}" for a, b in pieces),
                "start": f"x = ({', '.join(start)})",
            }
            summary = f"it falls into a cycle of {plan.period} steps, away from the optimum"
            orbit = _orbit(dynamics, plan, np.array(start, float), np.array(listed, float))
            return SlowProblem(certificate, Fraction(1), summary, details, orbit)
    return None


def _orbit(dynamics: Dynamics, plan: Plan, start: Array, slopes: Array) -> Orbit:
    """The run on the function as it is written."""
    curvature, pieces = float(Fraction(plan.curvature)), iter(plan.pieces - 1)
    state, points = np.outer(np.eye(dynamics.method.size, 1), start), [start]
    for this in dynamics.rounds(min(len(plan.states), _SHOWN_ROUNDS)):
        state, output = this.play(state, lambda point: curvature * point + slopes[next(pieces)])
        points.append(output)
    return Orbit(np.array(points))


def _written(values: Array, decimals: int, unit: float = 1) -> list[str]:
    return list(map(decimal, values.round(decimals - math.floor(math.log10(unit)))))
