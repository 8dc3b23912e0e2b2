"""The worst smooth function for some steps of a linear method, by performance estimation.

The unknowns are the Gram matrix of a `Span`'s basis, and each value's height above the least that
it can be. Everything found here is a guess until the kernel has checked it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb_mat
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import solve_triangular

from online_convex.data.rows import Array
from verify.analysis.worst_cases.interior_point import Constraints, Iterate, maximise
from verify.kernel.exact_numbers import as_exact, floats
from verify.kernel.interpolation import Triple
from verify.kernel.intervals import Unproved
from verify.kernel.smooth_multipliers import Multipliers
from verify.kernel.spans import Span

TOLERATED = 1e-5
"""The share of harmless runs that may be mixed in, to mend the inequalities that were left out."""
MOST_ROUNDS = 8
"""Of adding the inequalities that the last solution broke."""
FEW_PAIRS = 150
"""Up to so many inequalities, it is quicker to take all from the start."""
_SHARES = np.array([1e-9, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 1])
"""Where between its limits the curvature of each harmless quadratic lies."""
_LEAST_PIVOT = 1e-3
"""A point replaces a gradient in the basis only if that moved it by such a share of 1/L."""


@dataclass(frozen=True)
class Solved:
    """A solution, whose multipliers are those of the rows that were `chosen`."""

    solution: Iterate
    chosen: NDArray[np.intp]


class Estimation:
    """The most that the span's quantity can be, if R is 1 or, `from_gap`, the initial gap is.

    The function's points come first and the penalty's next. The last number is the quantity.
    Runs on quadratics give each unknown its unit, and have room in every inequality.
    """

    def __init__(self, span: Span, from_gap: bool) -> None:
        self._span, self._convex, count = span, bool(span.least >= 0), len(span.points)
        least, most = floats(span.least), floats(span.most)
        x, g, measured = _in_local_basis(span)
        in_penalty = np.arange(len(x)) >= count
        runs, values = _on_quadratics(x, g, count, max(least, 0), most, self._convex)
        output, start = np.zeros((2, len(x)))
        output[span.output[0]] = start[span.start] = 1
        if len(span.corners):
            output[count + span.output[1]] = 1
        initial = start @ values if from_gap else runs[0] ** 2
        runs, values = runs / np.sqrt(initial), values / initial
        if not (np.abs(runs) < 1e100).all():
            raise Unproved("the method's steps overflow")
        units = np.abs(runs).max(axis=1).clip(min=1e-100)
        self._x, self._g, measured = x, g, measured = x * units, g * units, measured * units
        runs, self._first = runs / units[:, None], units[0] * self._convex

        curvature, softness = (np.where(in_penalty, 0, c) for c in (least, 1 / (most - least)))
        slopes = g - curvature[:, None] * x
        shifted = softness[:, None] * slopes - x
        at_optimum = np.isin(np.arange(len(x)), [0, count]) & self._convex
        same = (in_penalty[:, None] == in_penalty) & ~np.eye(len(x), dtype=bool) & ~at_optimum
        self._pairs = i, j = np.nonzero(same)

        # The products are each point's ‖x‖², ‖slope‖² and ‖g‖², each measured length, R² and then
        # one for each pair.
        squared = np.vstack([x, slopes, g, measured, units[0] * np.eye(1, len(units))])
        left, right = np.vstack([squared, slopes[j]]), np.vstack([squared, shifted[i] - shifted[j]])

        def products(first: int, weights: Any, rows: int) -> sparse.csr_array:
            shape = rows, len(left)
            return sparse.diags_array(weights * np.ones(rows), offsets=first, shape=shape).tocsr()

        size = len(x)
        curved = products(0, curvature / 2, size) + products(size, softness / 2, size)
        floor = curved if self._convex else products(2 * size, 1 / (2 * most), size)
        value_units = np.abs(values).max(axis=1).clip(min=1e-200)
        heights = sparse.diags_array(value_units).tocsr()[:, ~at_optimum]
        incidence = sparse.eye_array(size, format="csr")
        incidence = incidence[i] - incidence[j]
        output, start = sparse.csr_array([output]), sparse.csr_array([start])
        nothing = sparse.csr_array((len(measured), heights.shape[1]))
        blocks = [
            (-start @ floor, -start @ heights)
            if from_gap
            else (-products(len(squared) - 1, 1, 1), 0 * start @ heights),
            (products(3 * size, 1, len(measured)), nothing)
            if len(measured)
            else (output @ floor, output @ heights),
            (incidence @ (floor - curved) + products(len(squared), 1, len(i)), incidence @ heights),
        ]
        quadratic, linear = (sparse.vstack(parts, "csr") for parts in zip(*blocks, strict=True))
        self._values = Constraints(left, right, floor, heights)
        self._leading = 1 + max(len(measured), 1)

        def mean(chosen: Any) -> tuple[Array, Array]:
            gram = runs[:, chosen] @ runs[:, chosen].T / runs[0, chosen].size
            above = values[:, chosen].mean(1) - self._values.at(gram, np.zeros(heights.shape[1]))
            return gram, (above / value_units)[~at_optimum]

        quantities = np.ravel(((measured @ runs) ** 2).min(0) if len(measured) else output @ values)
        self._harmless, self._steepest = mean(slice(None)), mean([quantities.argmax()])
        self._unit = max(quantities.max(), 1e-200)
        quantity = np.zeros((linear.shape[0], 1))
        quantity[1 : self._leading] = -self._unit
        linear = sparse.hstack([linear, quantity], "csr")
        lengths = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
        self._scales = 1 / (abs(quadratic) @ lengths + abs(linear).sum(1))
        scaled = sparse.diags_array(self._scales)
        self._rows = Constraints(
            left, right, (scaled @ quadratic).tocsr(), (scaled @ linear).tocsr()
        )
        ends = (span.start, span.output[0])
        near = (
            (abs(i - j) == 1)
            | at_optimum[i]
            | np.isin(i, ends) & (j == 0)
            | np.isin(j, ends) & (i == 0)
        )
        self._chosen = np.pad(
            near | (len(i) <= FEW_PAIRS), (self._leading, 0), constant_values=True
        )

    def solve(self, bonus: float) -> Solved:
        """It starts from neighbours and the optimum, and adds the inequalities that are broken.

        The `bonus` is the room that the multipliers get, in units in which the quantity is near 1.
        """
        limits, gain = np.zeros(len(self._chosen)), np.zeros(self._rows.linear.shape[1])
        limits[0], gain[-1] = -self._scales[0], 1
        for _ in range(MOST_ROUNDS):
            rows = np.flatnonzero(self._chosen)
            solution = maximise(self._rows[rows], limits[rows], gain, bonus, bonus / 10)
            if solution.numbers[-1] < 1 + TOLERATED:
                gram, heights = self._steepest
                return Solved(solution._replace(gram=gram, numbers=np.append(heights, 1)), rows)
            breaches = np.pad(self._breaches(solution), (self._leading, 0)) * ~self._chosen
            worst = np.argsort(-breaches)[: len(rows)]
            if not breaches.max() > TOLERATED:
                break
            self._chosen[worst[breaches[worst] > TOLERATED]] = True
        return Solved(solution, rows)

    def _breaches(self, solution: Iterate) -> Array:
        """By how much each inequality fails, over the room that the harmless runs have in it."""
        gram, heights = self._harmless
        room = self._rows.at(gram, np.append(heights, 0))[self._leading :]
        slack = self._rows.at(solution.gram, solution.numbers)[self._leading :]
        return (-slack).clip(min=0) / room.clip(min=1e-14)

    def multipliers(self, found: Solved) -> tuple[Multipliers, float]:
        """And the bound that they give."""
        weights = found.solution.multipliers * self._scales[found.chosen]
        weights /= weights[1 : self._leading].sum()
        count, function, penalty = len(self._span.points), {}, {}
        pairs = np.transpose(self._pairs)[found.chosen[self._leading :] - self._leading].tolist()
        for (i, j), weight in zip(pairs, as_exact(weights[self._leading :]), strict=True):
            if i < count:
                function[i, j] = weight
            else:
                penalty[i - count, j - count] = weight
        shares = as_exact(weights[1 : self._leading]).tolist()
        return Multipliers(function, penalty, shares), float(weights[0])

    def triples(self, found: Solved, caution: float) -> tuple[list[Triple], list[Triple], Array]:
        """The function's, the penalty's, and the start.

        Harmless runs are mixed in, until every inequality has `caution` times their room in it.
        """
        (gram, heights), solution = self._harmless, found.solution
        breach = self._breaches(solution).max(initial=0)
        share = min((breach + caution) / (1 + breach), 1)
        gram = (1 - share) * solution.gram + share * gram
        heights = (1 - share) * solution.numbers[:-1] + share * heights
        sizes, directions = np.linalg.eigh(gram)
        root = np.linalg.qr((directions * np.sqrt(sizes.clip(min=0))).T).R.T
        values = self._values.at(gram, heights)
        every = list(map(Triple, self._x @ root, values, self._g @ root))
        count = len(self._span.points)
        return every[:count], every[count:], root[0] * self._first


def _in_local_basis(span: Span) -> tuple[Array, Array, Array]:
    """The points, their gradients and the measured vectors, in a basis of the shortest of them.

    Then none is a small difference of long ones. If μ > 0 the points near the optimum fast, and
    otherwise only the gradients shrink.
    """
    points = np.vstack([span.points, span.corners])
    gradients = np.vstack([span.gradients, span.subgradients])
    rows = np.vstack([points, gradients, span.measured])
    if span.least > 0 or len(span.corners):
        basis = np.eye(points.shape[1], dtype=int).astype(object)
        short = points * span.most if span.least > 0 else gradients
        for vector, nearly in zip(short, floats(short), strict=True):
            if (last := _last(nearly)) > 0 and abs(nearly[last]) > _LEAST_PIVOT:
                basis[last] = vector
        rows = np.array((arb_mat(rows.tolist()) * arb_mat(basis.tolist()).inv()).tolist())
    found = floats(rows)
    found[np.abs(found) < 1e-40] = 0
    first, second, third = np.split(found, [len(points), 2 * len(points)])
    return first, second, third


def _last(row: Array) -> int:
    return int(np.flatnonzero(row).max(initial=-1))


def _on_quadratics(
    x: Array, g: Array, count: int, least: float, most: float, convex: bool
) -> tuple[Array, Array]:
    """The basis and the values on a line, with a column for each quadratic and its penalty."""
    runs, values = [], []
    others = ~np.isin(np.arange(len(x)), [0, count])
    order = np.argsort([_last(row) for row in g[others]], kind="stable")
    for share in _SHARES:
        curvature = np.where(
            np.arange(len(x)) < count, least + share * (most - least), share * most / 10
        )
        ties = g - curvature[:, None] * x
        system = np.vstack([np.eye(1, x.shape[1]), (ties - ties[0])[others][order]])
        runs.append(
            solve_triangular(system, np.eye(len(system))[0], lower=True, check_finite=False)
        )
        values.append((g @ runs[-1]) ** 2 / (2 * curvature))
    return np.transpose(runs), np.transpose(values)
