"""How a claim about regret fixes the parameters, which to a proof are sequences."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from theory.expressions import Expr, Role, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded, simplified
from theory.expressions.evaluation import Evaluator
from theory.expressions.printing import written
from theory.settings import Statement, online
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.notation import numeral
from verify.analysis.regret.search import Cost
from verify.analysis.regret.units import SCALE, OnlineMethod, schedule_of

ALPHA = op.PARAMETER.named("alpha")
_D, _G = online.DISTANCE, online.CONSTANTS["G"]
_LONG_RUN = 1e30


def assumptions_of(method: OnlineMethod, a: str) -> tuple[dict[str, str], dict[str, str]]:
    """A theorem's assumptions, each under what it says of every round, and its definition of a."""
    assumptions, definitions = {}, {}
    for parameter, value in method.values.items():
        name, text = parameter.label, written(value.substitute({SCALE: op.NAME.named(a)}))
        if value.has(SCALE):
            factor = written(parameter * schedule_of(value))
            definitions[a], test = f"peak({factor})", f"{a} <= least({factor})"
        elif value.variables:
            test = f"peak({name} - ({text})) <= 0 <= least({name} - ({text}))"
        else:
            test = f"peak({name}) <= {text} <= least({name})"
        assumptions[f"{name} == {text}"] = test
    if method.steepest:
        gentle = f"G <= {numeral(method.steepest)}"
        assumptions[gentle] = gentle
    return assumptions, definitions


@dataclass(frozen=True)
class Stated:
    """A guess at what a user's claim assumes. The proof has to show it from the assumptions."""

    bound: Expr
    values: dict[Expr, Expr]
    scaled: dict[Expr, Expr]
    """The same, with `SCALE` in the step if the claim speaks of the step's factor."""
    factor: Expr | None
    """That factor, such as peak(alpha*sqrt(t))."""
    most: dict[Expr, Fraction]
    """The numbers that bound G, D or the factor from above."""

    @property
    def scale(self) -> str:
        return written(self.factor or op.ONE)

    @property
    def steepest(self) -> Fraction | None:
        return self.most.get(_G)

    def goal(self, scales: bool) -> tuple[Cost, Cost | None]:
        """The weights of the two constants, and the limits that the bound sets them, if it does."""

        def slope(distance: float, gradient: float, rounds: float = _LONG_RUN) -> float:
            known = {_D: distance, _G: gradient, op.HORIZON: rounds, op.ROUND: rounds}
            known |= {self.factor: 1} if self.factor else {}
            bound = self.bound.substitute({k: number(v) for k, v in known.items()})
            bound = bound.substitute({k: v for k, v in self.values.items() if not v.variables})
            if bound.variables or bound.has(Role.STATISTIC, Role.STATEMENT):
                raise OutOfReach("its bound is no formula in G, D, T and the step's factor")
            return float(Evaluator({})(bound)) / math.sqrt(rounds)

        a = self.most.get(self.factor, Fraction(1)) if self.factor and scales else Fraction(1)
        weights = np.array([self.most.get(_D, 1) ** 2 / a, self.most.get(_G, 1) ** 2 * a])
        limits = [min(slope(*sizes), slope(*sizes, 1)) for sizes in ((1, 0), (0, 1))]
        is_sum = math.isclose(slope(2, 3), 4 * slope(1, 0) + 9 * slope(0, 1))
        if is_sum and all(0 < own < math.inf for own in limits):
            return weights, np.array([Fraction(f"{own:.12g}") for own in limits])
        return weights, None


def read_off(statement: Statement, usual: Mapping[Expr, Expr]) -> Stated:
    """A parameter of which the assumptions give no value keeps its `usual` one."""
    values, scaled, factor, most = dict(usual), {}, None, {}
    for left, right in _upper_bounds(op.AND(op.TRUE, *statement.assumptions.values())):
        if (limit := folded(right).value) and limit > 0:
            most[left] = limit
        term = left.args[0] if left.op is op.PEAK else left
        term = term.args[0] if term.op is op.ABS else term
        names = [name for name in term.variables if name in values]
        if len(names) != 1 or not op.is_schedule(term) or term.has(Role.STATISTIC, Role.STATEMENT):
            continue
        (name,) = names
        rest, at_one = (folded(term.substitute({name: end})) for end in (op.ZERO, op.ONE))
        slope = simplified(at_one - rest)
        if name is ALPHA and left.op is op.PEAK and rest is op.ZERO and slope.variables:
            factor, scaled = left, {ALPHA: SCALE / slope}
        if left is ALPHA and right.has(op.SQRT(op.HORIZON)):
            factor, scaled = left * op.SQRT(op.HORIZON), {ALPHA: SCALE / op.SQRT(op.HORIZON)}
        if right.variables <= {op.ROUND, op.HORIZON} and not right.has(Role.STATISTIC):
            values[name] = folded(simplified(right - rest) / slope)
    return Stated(statement.bound, values, values | scaled, factor, most)


def _upper_bounds(test: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Each left ≤ right that the condition asserts in so many words."""
    if test.op is op.AND:
        for part in test.args:
            yield from _upper_bounds(part)
    if test.op in (op.AT_MOST, op.EQUAL):
        yield test.args[0], test.args[1]
    if test.op in (op.AT_LEAST, op.EQUAL):
        yield test.args[1], test.args[0]
