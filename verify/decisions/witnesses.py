"""From a function that breaks a claim to its certificate, and from a certificate to a function."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from online_convex.data.rows import Array
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.settings import Statement, smooth
from verify.kernel import interpolation, lines, long_runs
from verify.kernel.exact_numbers import Value, as_exact, floats, rational
from verify.kernel.fields import CERTIFICATE, Fields
from verify.kernel.interpolation import Example, Triple, Witness
from verify.kernel.intervals import Unproved
from verify.kernel.long_runs import cycles
from verify.kernel.smooth_runs import Problem, SmoothRun
from verify.kernel.subject import read_subject

_RANGE = 1e-99, 1e99
"""Of a number in a certificate."""


def decimal(value: float) -> str:
    if not abs(value) < _RANGE[1]:
        raise Unproved("a number is too large for a certificate")
    if abs(value) < _RANGE[0]:
        return "0"
    return np.format_float_scientific(value, 15, trim="-", exp_digits=1).removesuffix("e+0")


def rounded(values: Any) -> Value:
    """The exact numbers that a certificate would hold for these floats."""
    return np.frompyfunc(lambda value: rational(Fraction(decimal(value))), 1, 1)(values)


@dataclass(frozen=True)
class Rounded:
    """A function in floating point, asked and answering in exact numbers."""

    problem: Problem

    def value(self, point: Value) -> Value:
        return rounded(np.ravel(self.problem.value(floats(point)))[0])

    def gradient(self, point: Value) -> Value:
        return rounded(self.problem.gradient(floats(point)))


def open_fields(statement: Statement, known: Mapping[Expr, Value]) -> dict[str, Any]:
    """The numbers for what the statement leaves open."""
    return {
        "parameters": {v.label: str(known[v]) for v in known if v.op is op.PARAMETER},
        "constants": {v.label: str(known[v]) for v in interpolation.open_constants(statement)},
    }


def example_fields(statement: Statement, example: Example, witness: Witness) -> dict[str, Any]:
    """Those of a certificate, but for the claim, from the questions that a run has asked."""

    def written(values: Value) -> Any:
        return np.frompyfunc(decimal, 1, 1)(np.atleast_1d(floats(values))).tolist()

    def listed(triples: list[Triple]) -> list[Any]:
        return [[written(x), *written(f), written(g)] for x, f, g in triples]

    known = example.known
    content = {
        "kind": interpolation.KIND,
        **open_fields(statement, known),
        "horizon": example.horizon,
        "start": written(known[op.ITERATE]),
    }
    if statement.setting.name == smooth.NONCONVEX:
        content["best"] = str(known[smooth.BEST])
    else:
        content["optimum"] = written(known[smooth.OPTIMUM])
    content["function"] = listed(witness.function)
    return content | ({"penalty": listed(witness.corners)} if witness.corners else {})


class Interpolant:
    """A function of the class through some triples, and a convex penalty through others.

    Less `least`/2 ‖x‖², the function is the least over mixtures λ of ‖x + Σ λ_i z_i‖²/(2c) +
    Σ λ_i p_i, with c, z and p as the kernel has them. The penalty is the largest of its tangents.
    """

    def __init__(self, function: list[Triple], penalty: list[Triple], least: float, most: float):
        self._least, self._softness = least, 1 / (most - least)
        convex = interpolation.convex_part((Triple(*map(floats, t)) for t in function), least)
        x, f, g = map(np.array, zip(*convex, strict=True))
        self._shifted = self._softness * g - x
        self._heights = f - self._softness / 2 * (g**2).sum(axis=1)
        corners = penalty or [Triple(0 * x[0], 0, 0 * x[0])]
        x, h, self._slopes = map(floats, zip(*corners, strict=True))
        self._offsets = h - (self._slopes * x).sum(axis=1)

    def _convex_part(self, point: Array) -> tuple[float, Array]:
        shares = _mixture(self._shifted, point, self._softness * self._heights)
        slope = (point + shares @ self._shifted) / self._softness
        return self._softness / 2 * slope @ slope + shares @ self._heights, slope

    def value(self, point: Array) -> float:
        return float(self._convex_part(point)[0] + self._least / 2 * point @ point)

    def gradient(self, point: Array) -> Array:
        return self._convex_part(point)[1] + self._least * point

    def penalty(self, point: Array) -> float:
        return float((self._slopes @ point + self._offsets).max())

    def prox(self, point: Array, step: float) -> Array:
        moves = -step * self._slopes
        return point + _mixture(moves, point, -step * self._offsets) @ moves


def _mixture(rows: Array, point: Array, costs: Array) -> Array:
    """The shares λ that make ‖point + λ·rows‖²/2 + λ·costs least."""
    count, dimension = rows.shape
    square = sparse.diags_array(np.repeat([0.0, 1.0], [count, dimension]), format="csc")
    ties = sparse.block_array(
        [
            [-rows.T, sparse.eye_array(dimension)],
            [np.ones((1, count)), None],
            [-sparse.eye_array(count), None],
        ],
        format="csc",
    )
    cones = [clarabel.ZeroConeT(dimension + 1), clarabel.NonnegativeConeT(count)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-14
    linear, ends = np.pad(costs, (0, dimension)), np.pad([*point, 1], (0, count))
    solution = clarabel.DefaultSolver(square, linear, ties, ends, cones, settings).solve()
    shares = np.clip(solution.x[:count], 0, 1)
    return shares / shares.sum()


class _InFloats:
    """An exact function, asked and answering in floating point."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def value(self, point: Array) -> float:
        return float(floats(self._problem.value(as_exact(point))))

    def gradient(self, point: Array) -> Array:
        return floats(self._problem.gradient(as_exact(point)))

    def penalty(self, point: Array) -> float:
        return float(floats(self._problem.penalty(as_exact(point))))

    def prox(self, point: Array, step: float) -> Array:
        return floats(self._problem.prox(as_exact(point), rational(step)))


class WorstFunction:
    """The function of a counterexample, in floating point, to replay it with any implementation.

    From `start`, the method breaks the claim after `horizon` steps.
    """

    def __init__(self, statement: Statement, example: Example) -> None:
        run = SmoothRun(statement, example.problem, example.known, example.horizon)
        self.least_curvature, self.L = (float(floats(c)) for c in run.curvatures())
        known = {variable: floats(value) for variable, value in example.known.items()}
        self.horizon, self.start = example.horizon, known[op.ITERATE]
        self.optimum = known.get(smooth.OPTIMUM)
        self.parameters = {v.label: float(known[v]) for v in known if v.op is op.PARAMETER}
        f: Problem = _InFloats(example.problem)
        if isinstance(example.problem, interpolation.Nearest):
            witness = interpolation.played(statement, example).witness
            f = Interpolant(witness.function, witness.corners, self.least_curvature, self.L)
        self.value, self.gradient, self.penalty, self.prox = f.value, f.gradient, f.penalty, f.prox


class Envelope:
    """The function of a certificate of the kind `quadratic` or `cycle`, in floating point.

    From `start` the method fails to converge, so there is no one horizon. The penalty is 0.
    """

    horizon = None

    def __init__(self, fields: Fields) -> None:
        method = long_runs.read(fields).linear_method()
        self.least_curvature, self.L = (float(floats(c)) for c in (method.least, method.most))
        self._curvature = float(fields.number("curvature"))
        if fields.text("kind") == "quadratic":
            self.start = np.array([float(fields.number("start"))])
            self.optimum = np.array([float(fields.number("optimum"))])
            self._slopes, self._heights = np.zeros((1, 1)), np.zeros(1)
        else:
            self.start = floats(list(map(rational, fields.numbers("start", cycles.MAX_DIMENSION))))
            self.optimum = np.zeros_like(self.start)
            pieces = cycles.Pieces(fields, method.most, len(self.start))
            self._slopes, self._heights = floats(pieces.slopes), floats(pieces.heights)

    def _envelope(self, point: Array) -> tuple[float, Array]:
        """Its value and gradient, from the mixture of slopes that attains it."""
        if not self._slopes.any():
            return 0.0, 0 * point
        rest = self.L - self._curvature
        # Most points belong to one piece, and the solver would blur those near its edge.
        largest = ((point - self._slopes / rest) @ self._slopes.T + self._heights).argmax(axis=1)
        own = largest == np.arange(len(largest))
        shares = (
            own / own.sum()
            if own.any()
            else _mixture(-self._slopes / rest, point, -self._heights / rest)
        )
        slope = shares @ self._slopes
        return float(slope @ point + shares @ self._heights - slope @ slope / (2 * rest)), slope

    def value(self, point: Array) -> float:
        away = point - self.optimum
        return float(self._curvature / 2 * away @ away + self._envelope(point)[0])

    def gradient(self, point: Array) -> Array:
        return self._curvature * (point - self.optimum) + self._envelope(point)[1]

    def penalty(self, point: Array) -> float:
        return 0.0

    def prox(self, point: Array, step: float) -> Array:
        return point


def function_of(content: Mapping[str, Any]) -> WorstFunction | Envelope:
    fields = Fields(CERTIFICATE.unwrap(content), "the certificate")
    kinds = interpolation.KIND, lines.KIND, "quadratic", "cycle"
    if (kind := fields.text("kind")) not in kinds:
        raise InputError(f"only a certificate of these kinds holds a function: {', '.join(kinds)}")
    try:
        if kind == lines.KIND:
            return WorstFunction(*lines.read(fields, read_subject(fields)))
        if kind == interpolation.KIND:
            return WorstFunction(*interpolation.read(fields, read_subject(fields)))
        return Envelope(fields)
    except Unproved as error:
        raise InputError(f"the certificate does not check: {error}") from None
