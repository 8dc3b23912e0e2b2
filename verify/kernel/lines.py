"""The kind `line`: a run on a piecewise quadratic function of one variable, given in full.

Each curvature is written as its share of the way from the least that the class allows to L, so the
function is in the class whatever its constants are.

The fields are those of `interpolation`, with these in place of the triples. The curvature changes
at the `knots`, which are rising values of x - u, and `shares` has each piece's. For `prox`, the
penalty is `weight`·|x - u| - `tilt`·(x - u), and the function has the slope `tilt` at u. For
`nonconvex` it must never fall away from u.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from theory.errors import InputError
from theory.expressions import operations as op
from theory.settings import Statement, smooth
from verify.kernel import exact_numbers as exact
from verify.kernel import interpolation
from verify.kernel.exact_numbers import ZERO, Value, rational
from verify.kernel.fields import Fields, items, number
from verify.kernel.interpolation import OF_STATEMENT, Example, precision
from verify.kernel.intervals import Unproved
from verify.kernel.smooth_runs import MAX_ROUNDS, SmoothRun
from verify.kernel.subject import Subject

KIND = "line"
FIELDS = (*OF_STATEMENT, "horizon", "start", "optimum", "knots", "shares", "weight", "tilt")
MAX_KNOTS = 16


@dataclass(frozen=True, kw_only=True)
class Line:
    """With v = x - `optimum`, the curvature changes where v passes a knot, and the value at 0 is 0.

    The penalty is weight·|v| - tilt·v, and the function has the slope `tilt` at the optimum.
    """

    knots: Sequence[Value]
    curvatures: Sequence[Value]
    optimum: Value
    weight: Value
    tilt: Value

    def _clipped(self, value: Value, low: Value, high: Value) -> Value:
        """None is no end."""
        value = value if low is None else exact.applied(op.MAXIMUM, value, low)
        return value if high is None else exact.applied(op.MINIMUM, value, high)

    def _total(self, values: Value) -> Value:
        return values[0]

    def _pieces(self, away: Value) -> list[tuple[Value, Value, Value]]:
        """Each one's curvature, its nearest point, and how much of the way from 0 lies in it."""
        found, ends = [], pairwise((None, *self.knots, None))
        for curvature, (low, high) in zip(self.curvatures, ends, strict=True):
            nearest = self._clipped(away, low, high)
            found.append((curvature, nearest, nearest - self._clipped(0 * self.tilt, low, high)))
        return found

    def value(self, point: Value) -> Value:
        away = point - self.optimum
        parts = (way * (away - nearest + way / 2) * c for c, nearest, way in self._pieces(away))
        return self._total(sum(parts, away * self.tilt))

    def gradient(self, point: Value) -> Value:
        return sum(way * c for c, _, way in self._pieces(point - self.optimum)) + self.tilt

    def penalty(self, point: Value) -> Value:
        away = point - self.optimum
        return self._total(abs(away) * self.weight - away * self.tilt)

    def prox(self, point: Value, step: Value) -> Value:
        away, reach = point - self.optimum + step * self.tilt, step * self.weight
        return away - self._clipped(away, -reach, reach) + self.optimum


def read(fields: Fields, subject: Subject) -> tuple[Statement, Example]:
    """It stops unless the function is in the class, and least at its optimum."""
    statement, known = interpolation.read_statement(fields, subject)
    start, optimum = (np.array([rational(fields.number(k))]) for k in ("start", "optimum"))
    known |= {op.ITERATE: start, smooth.OPTIMUM: optimum, smooth.BEST: ZERO}
    shares = list(map(rational, fields.numbers("shares", MAX_KNOTS + 1)))
    listed = items(fields.get("knots"), "knots", MAX_KNOTS) if len(shares) > 1 else []
    knots = [rational(number(knot, "knots")) for knot in listed]
    weight, tilt = rational(fields.number("weight", 0)), rational(fields.number("tilt", 0))
    if len(shares) != len(knots) + 1 or knots != sorted(knots):
        raise InputError("knots must rise, and shares must be one more")
    if not 0 <= min(shares) <= max(shares) <= 1:
        raise Unproved("a share is not between 0 and 1")
    if not abs(tilt) <= weight or (weight and not smooth.has_penalty(statement.graph)):
        raise Unproved("a weight needs a method that calls prox, and the tilt must not pass it")
    horizon = fields.count("horizon", MAX_ROUNDS)
    with precision(horizon):
        constants = SmoothRun(statement, interpolation.Nearest([], []), known, horizon)
        least, most = constants.curvatures()
        curvatures = [least + share * (most - least) for share in shares]
        line = Line(knots=knots, curvatures=curvatures, optimum=optimum, weight=weight, tilt=tilt)
        outward = (line.gradient(optimum + knot)[0] * knot for knot in knots)
        rises = all(v >= 0 for v in (*outward, curvatures[0], curvatures[-1]))
        if statement.setting.name == smooth.NONCONVEX and not rises:
            raise Unproved("the function may fall, somewhere, away from its optimum")
    return statement, Example(line, known, horizon)


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    statement, example = read(fields, subject)
    with precision(example.horizon):
        run = SmoothRun(statement, example.problem, example.known, example.horizon)
        outcome = interpolation.breach(subject.claim, f"{example.horizon:,}", *run.sides(statement))
    line = example.problem
    curvatures, knots = (", ".join(map(exact.near, part)) for part in (line.curvatures, line.knots))
    changes = f", which changes where x - u passes {knots}" if knots else ""
    penalty = f" The penalty is {line.weight}|x - u|, and {line.tilt}x is moved from it to P."
    return outcome, [
        f"The method was played on a line from {fields.text('start')}"
        f"{interpolation.described(subject.claim, example.known)}. The function is least at "
        f"u = {fields.text('optimum')}, and has the curvature {curvatures}{changes}."
        + (penalty if line.weight else "")
    ]
