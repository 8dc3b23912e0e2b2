"""Numbers for what a claim about smooth functions leaves open, within its assumptions."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from online_convex.data.rows import Array
from theory.expressions import Expr, Role, number
from theory.expressions import operations as op
from theory.expressions.algebra import conjuncts, folded
from theory.expressions.evaluation import Evaluator, approximate
from theory.expressions.printing import written
from theory.settings import Statement, smooth
from theory.settings.smooth import MU, RADIUS, SIGMA, L
from verify.kernel.exact_numbers import Value, rational
from verify.kernel.interpolation import open_constants

DRAWS = 20_000
COUNTS = (6, 20, 40)
"""How many instances are kept, if none, one or more unknowns are open besides the units L and R."""
_PLAIN = np.array(
    [(1, 1, 10), (1, 1, 100), (1, 1, 2), (1e3, 1, 10), (1e-3, 1, 10), (1, 1e3, 10), (1, 1e-3, 10)]
).T
"""The first draws of L, R and κ. A bound that has the wrong units fails at one of them."""


@dataclass(frozen=True, eq=False)
class Instance:
    values: Mapping[Expr, Expr]
    """Of each open constant and parameter, and of R. On `nonconvex` that is only a length."""
    least: float
    most: float
    """The limits of the curvature."""

    @property
    def radius(self) -> float:
        return approximate(self.values[RADIUS])

    @property
    def known(self) -> dict[Expr, Value]:
        return {k: rational(v.label) for k, v in self.values.items() if k is not RADIUS}

    def __str__(self) -> str:
        return ", ".join(f"{name.label} = {written(value)}" for name, value in self.values.items())


def unknowns(statement: Statement) -> list[Expr]:
    stated = op.TOGETHER(statement.quantity, statement.bound, *statement.assumptions.values())
    variables = op.TOGETHER(statement.graph.whole, stated).variables
    parameters = sorted((v for v in variables if v.op is op.PARAMETER), key=lambda v: v.label)
    return [*open_constants(statement), RADIUS, *parameters]


def assumptions(statement: Statement, of_instance: bool) -> list[Expr]:
    """The conditions that an instance decides, or the others, which depend on the run."""
    tests = conjuncts(
        op.AND(op.TRUE, *statement.assumptions.values(), *statement.required.values())
    )
    names = set(unknowns(statement))
    return [
        test
        for test in tests
        if (test.variables <= names and not test.has(Role.STATEMENT, Role.STATISTIC)) == of_instance
    ]


def instances(statement: Statement) -> list[Instance]:
    """Plain ones first, then those at the edges of the assumptions, and then random ones."""
    names, tests = unknowns(statement), assumptions(statement, of_instance=True)
    drawn = _drawn(statement, names, tests)
    evaluate = Evaluator({**statement.fixed, **drawn})
    least, most = (
        evaluate(c) + np.zeros(DRAWS) for c in (smooth.LEAST_CURVATURE[statement.setting.name], L)
    )
    allowed = np.flatnonzero(evaluate(op.AND(op.TRUE, *tests)) & (least < most))
    if not len(allowed):
        return []
    parameters = [drawn[name] for name in names if name.op is op.PARAMETER]
    features = [least / most, *parameters, *(value * most for value in parameters)]
    features += [drawn[name] for name in names if op.TOGETHER(*tests).has(name)]
    edges = [allowed[pick(f[allowed])] for f in features for pick in (np.argmax, np.argmin)]
    plain = allowed[allowed < _PLAIN.shape[1]]
    # L is only a unit, unless μ is fixed.
    shapes = len(set(names) - {RADIUS, L}) + (
        L in names and not statement.fixed.get(MU, L).variables
    )

    found: dict[Any, Instance] = {}
    for place in (*plain, *edges, *allowed[:1000]):
        values = {name: number(Fraction(f"{drawn[name][place]:.3g}")) for name in names}
        if all(folded(test.substitute(values)) is not op.FALSE for test in tests):
            found.setdefault(tuple(values.values()), Instance(values, least[place], most[place]))
        if len(found) == COUNTS[min(shapes, len(COUNTS) - 1)]:
            break
    return list(found.values())


def _drawn(statement: Statement, names: list[Expr], tests: list[Expr]) -> dict[Expr, Array]:
    """Values of three digits, of every likely size and near each number that is assumed."""
    random = np.random.default_rng(0)
    named = [float(n.label) for n in op.TOGETHER(op.ONE, *tests).parts() if (n.value or 0) > 0]

    def powers(low: float, high: float) -> Array:
        return 10 ** random.uniform(low, high, DRAWS)

    def mixed(plain: Any, *choices: Any) -> Array:
        near = random.choice(named, DRAWS) ** random.choice([1, 1, 0.5, -1], DRAWS)
        rows = np.broadcast_arrays(
            np.resize(plain, DRAWS),
            *choices,
            np.where(powers(-1, 1) < 1, near, near * powers(-1, 1)),
        )
        values = np.choose(random.integers(len(rows), size=DRAWS), rows)
        values[: _PLAIN.shape[1]] = rows[0][: _PLAIN.shape[1]]
        return values

    def short(values: Any) -> Array:
        return np.char.mod("%.3g", values).astype(float)

    kappa = mixed(_PLAIN[2], powers(0.3, 2), powers(1, 4), 1 + powers(-2, 6))
    fixed = {k: approximate(v) for k, v in statement.fixed.items() if not v.variables}
    most = fixed.get(L) or short(
        fixed[MU] * kappa if MU in fixed else mixed(_PLAIN[0], 1, powers(-3, 3))
    )
    radius = mixed(_PLAIN[1], 1, powers(-3, 3))
    drawn = {L: most, MU: most / kappa, RADIUS: radius}
    drawn[SIGMA] = mixed(1, most * radius * powers(-2, 2), most * radius * powers(0, 2))
    for name in names:
        if name.op is op.PARAMETER:
            share, whole = random.random(DRAWS), random.integers(-1, 10, DRAWS)
            steps = 4 * share / most, powers(-4, 2) / most
            drawn[name] = mixed(0.5, share, 1 - powers(-3, 0.3), powers(-4, 2), whole, *steps)
    return {name: short(drawn[name]) for name in names}
