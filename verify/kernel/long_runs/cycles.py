"""The kind `cycle`: from its own start, the method is caught in an orbit that avoids the optimum.

With the file's `slopes` a_k and `heights` b_k ≤ 0, and with a_0 = 0 and b_0 = 0, the function is

    f(x) = (h/2)‖x‖² + min over z of [max_k (⟨a_k, z⟩ + b_k) + ((L - h)/2)‖x - z‖²].

The second term is the Moreau envelope of a convex function, so f is L-smooth and h-strongly convex,
and it is least at 0. Its gradient is h x + a_k wherever piece k is the largest at
z = x - a_k/(L - h). The method is played up to `round`, and then from every state in a box about
its own, which it must enter again after `period` rounds.

The run begins at `start`, the box has the `radius`, and one matrix covers all rounds from
`settled`.
"""

from itertools import chain, repeat

import numpy as np
from flint import arb, ctx

from theory.errors import InputError
from theory.process_state import exclusively
from verify.kernel import exact_numbers as exact
from verify.kernel.exact_numbers import Number, Value, floats
from verify.kernel.fields import Fields, items, number
from verify.kernel.intervals import Unproved, rounded_down
from verify.kernel.long_runs.convergence import Convergence

FIELDS = ("curvature", "slopes", "heights", "start", "settled", "round", "period", "radius")
MAX_PIECES = 64
MAX_DIMENSION = 32
MAX_ROUNDS = 5_000
MAX_SETTLED = 200
MAX_WORK = 5_000_000
"""Gradients × pieces × coordinates, and the method's own arithmetic, over all rounds."""


class Pieces:
    """The function, as far as it is quadratic."""

    def __init__(self, fields: Fields, most: Number, dimension: int) -> None:
        self.curvature = exact.rational(fields.number("curvature"))
        listed = items(fields.get("slopes"), "slopes", MAX_PIECES)
        slopes = [[exact.ZERO] * dimension, *(_vector(slope) for slope in listed)]
        heights = [exact.ZERO, *map(exact.rational, fields.numbers("heights", MAX_PIECES))]
        if len(heights) != len(slopes) or {len(slope) for slope in slopes} != {dimension}:
            raise InputError("each slope must be as long as start, and have one height")
        if not (0 < self.curvature < most and max(heights) <= 0):
            raise Unproved("it needs 0 < curvature < L, and no height above 0")
        self.slopes, self.heights = np.array(slopes), np.array(heights)
        at_slopes = self.slopes @ self.slopes.T / (most - self.curvature)
        # Piece k leads piece j by ⟨a_k - a_j, x⟩ + leads[k, j].
        own = self.heights - at_slopes.diagonal()
        self._leads = own[:, None] - (self.heights - at_slopes)
        self._spans = np.abs(self.slopes[:, None] - self.slopes).sum(axis=2)
        self._guide = floats(self.slopes), floats(self._leads)

    def slope(self, point: Value, reach: Number) -> Value:
        """The a_k that serves for all points within `reach` of this one in every coordinate."""
        scores = self._guide[0] @ floats(point)
        k = int((scores[:, None] - scores + self._guide[1]).min(axis=1).argmax())
        scores = self.slopes @ point
        leads = scores[k] - scores + self._leads[k] - self._spans[k] * reach
        if not all(lead >= 0 for j, lead in enumerate(leads) if j != k):
            raise Unproved("the method may ask about a point that lies between two pieces")
        return self.slopes[k]


def _vector(entries: object) -> list[Number]:
    listed = items(entries, "a vector", MAX_DIMENSION)
    return [exact.rational(number(entry, "a vector")) for entry in listed]


def check(fields: Fields, subject: Convergence) -> tuple[str, list[str]]:
    method = subject.linear_method()
    start, radius = np.array(_vector(fields.get("start"))), exact.rational(fields.number("radius"))
    dimension, size = len(start), method.size
    pieces = Pieces(fields, method.most, dimension)
    settled = fields.count("settled", MAX_SETTLED)
    first, period = fields.count("round", MAX_ROUNDS), fields.count("period", MAX_ROUNDS)
    if not (pieces.curvature >= method.least and radius > 0 and first >= settled):
        raise Unproved("it needs a curvature of the class, a positive radius and round ≥ settled")

    # A vector is its coordinates, and then its coefficients of the state's errors in the box.
    def reach(vector: Value) -> Number:
        return sum(map(abs, vector[dimension:]), exact.ZERO) * radius

    def gradient(point: Value) -> Value:
        slope = pieces.slope(point[:dimension], reach(point))
        return point * pieces.curvature + np.append(slope, [exact.ZERO] * (len(point) - dimension))

    def distance(point: Value) -> arb:
        """A lower bound on it, from the largest coordinate."""
        least = max((abs(arb(x)) - reach(point)).lower() for x in point[:dimension])
        if not least > 0:
            raise Unproved("the method may come to the optimum")
        return least

    # With momentum, a ball loses up to three bits a round.
    with exclusively(), ctx.workprec(192 + 3 * (first + period)):
        late = method.since(settled)
        work = (len(late.points) * len(pieces.slopes) + size**2) * (dimension + size)
        if work * (first + period) > MAX_WORK:
            raise InputError("it asks for too much work: use fewer rounds, pieces or coordinates")
        rounds = chain(method.early(settled), repeat(late))
        state, least = method.start(np.array([arb(x) for x in start])), distance(start)
        for _ in range(1, first):
            state, measured = next(rounds).play(state, gradient)
            least = min(least, distance(measured))
        centre = state
        state = np.hstack([centre, np.where(np.eye(size), exact.ONE, exact.ZERO)])
        for _ in range(period):
            state, measured = late.play(state, gradient)
            least = min(least, distance(measured))
        for vector, old in zip(state, centre, strict=True):
            if not all(abs(x) + reach(vector) <= radius for x in vector[:dimension] - old):
                raise Unproved("the state may not return to its box")
    away = rounded_down(0.99 * float(least), 2)
    return f"the method never comes within {away:g} of the optimum", [
        f"The function is (h/2)‖x‖² with h = {pieces.curvature}, plus the Moreau envelope, with "
        f"curvature L - h, of the largest of 0 and {len(pieces.slopes) - 1} affine functions of "
        f"{dimension} variables. So it is of the class, and least at 0.",
        f"The method was played from its own start for {first - 1:,} rounds. From every state "
        f"within {float(radius):g} of that one, {period:,} more rounds lead back to such a state.",
    ]
