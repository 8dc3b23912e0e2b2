"""A linear method's matrices in floating point, and certificates about them."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from typing import Any, NamedTuple

import numpy as np

from online_convex.data.rows import Array
from theory.catalogue import find_method
from theory.expressions import operations as op
from theory.methods.parameters import choose_readings
from theory.settings import Statement
from verify.analysis.linear_form import stated_form
from verify.kernel import accepted
from verify.kernel.exact_numbers import floats
from verify.kernel.long_runs.maps import Method, Round
from verify.kernel.subject import about

LATE_ROUND = 1000
"""Coefficients that keep changing are enclosed from here on, where they are near their limits."""
LEAST_CURVATURE = 1e-6
"""In units of L, where the class has none above 0."""


class Orbit(NamedTuple):
    """A run in floating point, to look at."""

    points: Array
    """The measured point of each round, less the optimum."""


@dataclass(frozen=True)
class Dynamics:
    statement: Statement
    method: Method
    first: int
    """The round from which `late` holds."""
    late: Round
    is_steady: bool
    """Whether those rounds are all alike."""

    @property
    def curvatures(self) -> tuple[float, float]:
        least, most = map(float, floats([self.method.least, self.method.most]))
        return least if least > 0 else LEAST_CURVATURE * most, most

    def rounds(self, count: int) -> list[Round]:
        early = [
            Round(*map(floats, this)) for this in self.method.early(min(self.first, count + 1))
        ]
        return [*early, *[self.late] * count][:count]

    def matrices(self, curvatures: Array) -> Array:
        """That of a late round on each quadratic. A complex curvature also turns the gradient."""
        size = self.method.size
        rows = np.tile(np.eye(size, dtype=curvatures.dtype), (len(curvatures), 1, 1))
        for point in self.late.points:
            gradient = curvatures[:, None] * (point[: rows.shape[1]] @ rows)
            rows = np.concatenate([rows, gradient[:, None]], axis=1)
        return self.late.following @ rows

    def certified(self, **fields: Any) -> dict[str, Any] | None:
        """The certificate with these fields, if the kernel accepts it."""
        claim = self.statement.claim
        stated = about(claim, choose_readings(find_method(claim.method), claim.readings))
        del stated["statement"]["quantity"], stated["statement"]["bound"]
        return accepted(stated | fields)


def dynamics_of(statement: Statement) -> Dynamics:
    first, settled = stated_form(statement).settled()
    is_steady = not settled.coefficients.has(op.ROUND)
    first = first if is_steady else max(first, LATE_ROUND)
    method = Method(statement)
    return Dynamics(statement, method, first, Round(*map(floats, method.since(first))), is_steady)


def decimals_of(factor: float) -> int:
    """Six decimals, or more where they would give fewer than three digits of 1 - ρ."""
    return max(6, 2 - math.floor(math.log10(max(abs(1 - factor), 1e-12))))


def truncated(value: float, decimals: int) -> str:
    return f"{Decimal(value).quantize(Decimal(10) ** -decimals, ROUND_FLOOR).normalize():f}"


def decimal(value: float, digits: int = 15) -> str:
    """As a certificate takes it."""
    return f"{value:.{digits}g}" if abs(value) > 1e-90 else "0"
