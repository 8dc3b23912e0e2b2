"""A proof of a given geometric bound, such as (1 - μ/L)^T R² or b^T (gap_0 + μ R²/2).

Such a bound may be attained, and its program then has no margin. So it is stated exactly, for the
search that finds what must cancel. Irrational numbers in it are first rounded down.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from theory.expressions import Expr, Role, number
from theory.expressions import operations as op
from theory.expressions.algebra import derivative, folded, simplified
from theory.expressions.evaluation import Evaluator, approximate
from theory.expressions.printing import written
from theory.proofs.derivations import Derivation, Fact
from theory.settings import smooth
from verify.analysis.lyapunov.combinations import require
from verify.analysis.lyapunov.contraction import Rate
from verify.analysis.lyapunov.induction import UNITS, Goal, Induction, Lyapunov
from verify.analysis.lyapunov.notation import operand
from verify.analysis.lyapunov.premises import premises
from verify.analysis.lyapunov.search import GoalSearch, Template
from verify.analysis.lyapunov.windows import Measure
from verify.analysis.rates.steady import Steady
from verify.analysis.semidefinite import Affine, Budget, Program

WORK = 3_000_000
DIGITS = 8
"""An irrational number of the bound is rounded down to so many."""

_DISTANCE = op.NORM(smooth.OUTPUT - smooth.OPTIMUM)
_MEASURES = {
    smooth.GAP: "gap",
    smooth.SQUARED_DISTANCE: "square",
    _DISTANCE**2: "square",
    _DISTANCE: "root",
    op.SQRT(smooth.SQUARED_DISTANCE): "root",
}
_PARTS = {smooth.RADIUS: "R**2", smooth.INITIAL_GAP: "gap_0", smooth.SIGMA: "sigma**2"}
"""What a bound may hold."""


@dataclass(frozen=True)
class Geometric:
    """The bound as (a R² + b gap_0)·power + c σ², or for a distance as a R·power."""

    measure: str
    power: Expr
    slope: int
    """The power's exponent grows by this a step."""
    factors: dict[Expr, Expr]
    """The bound's own a, b and c."""
    rate: Fraction
    opening: Fraction
    """The power is at least opening·rate^T."""
    weights: dict[Expr, Fraction]
    """At most a, b and c, where L is 1."""

    @property
    def degree(self) -> int:
        """The search speaks of the measure to this power."""
        return 2 if self.measure == "root" else 1


def _below(constant: Expr) -> Fraction:
    if (value := simplified(constant).value) is not None:
        return value
    return Fraction(f"{approximate(constant) * (1 - 10.0 ** (1 - DIGITS)):.{DIGITS}g}")


def _read(method: Steady) -> Geometric | None:
    statement = method.scaled.statement
    bound, measure = (
        statement.bound.substitute({op.HORIZON: op.ROUND}),
        _MEASURES.get(statement.quantity),
    )
    powers = [node for node in bound.find(op.POWER) if node.args[1].has(op.ROUND)]
    if not measure or len(powers) != 1 or bound.has(Role.STATISTIC, Role.STATEMENT, Role.REDUCTION):
        return None
    (power,), smoothness = powers, statement.fixed.get(smooth.L, op.ONE)
    base, exponent = power.args
    at_scale = {smooth.L: smoothness}
    slope = simplified(derivative(exponent, op.ROUND)).integer
    shift = folded(exponent.substitute({op.ROUND: op.ZERO})).integer
    if not bound.variables <= {op.ROUND, smooth.L, *_PARTS} or base.variables - {smooth.L}:
        return None
    if (
        not slope
        or shift is None
        or min(slope, slope + shift) < 0
        or bound.substitute({power: op.ONE}).has(op.ROUND)
    ):
        return None

    def factor(part: Expr) -> Expr:
        values = {other: number(other is part) for other in _PARTS}
        return folded(bound.substitute({power: op.ONE}).substitute(values), defined=True)

    factors = {part: factor(part) for part in _PARTS if factor(part) is not op.ZERO}
    # The bound has this form if they agree at numbers that are nothing special.
    sizes = {
        part: part if part is smooth.INITIAL_GAP or measure == "root" else part**2
        for part in _PARTS
    }
    terms = (
        own * sizes[k] * (op.ONE if k is smooth.SIGMA else power) for k, own in factors.items()
    )
    evaluate = Evaluator(
        {op.ROUND: 3, smooth.L: 1.7, **dict(zip(_PARTS, (1.3, 2.9, 0.7), strict=True))}
    )
    if not factors or not math.isclose(evaluate(op.ADD(*terms)), evaluate(bound)):
        return None
    unit, base_at_scale = int(measure == "gap"), base.substitute(at_scale)
    weights = {
        part: _below((own / smooth.L ** (unit + UNITS.get(_PARTS[part], 0))).substitute(at_scale))
        for part, own in factors.items()
    }
    rate, opening = _below(base_at_scale**slope), _below(base_at_scale**shift)
    if min(rate, opening, *weights.values()) <= 0 or (
        measure == "root" and set(weights) != {smooth.RADIUS}
    ):
        return None
    return Geometric(measure, power, slope, factors, rate, opening, weights)


def proof_for(method: Steady) -> Callable[[Derivation], None] | None:
    if not (bound := _read(method)):
        return None
    weights = {_PARTS[k]: (w * bound.opening) ** bound.degree for k, w in bound.weights.items()}
    start = {name: weight for name, weight in weights.items() if name != "sigma**2"}
    measure = Measure.GAP if bound.measure == "gap" else Measure.DISTANCE
    goal, budget = Goal(measure, start, op.ONE, rate=Rate(bound.rate, bound.degree)), Budget(WORK)
    plain = Template((Fraction(0),), method.first, gradients=False)
    for template in (plain, wider := plain._replace(gradients=True), wider._replace(memory=True)):
        search = GoalSearch(method.window, goal, template, budget)
        search.program.require_zero(search.constant - 1)
        search.program.require_zero(search.floor - bound.weights.get(smooth.SIGMA, 0))
        if solution := search.program.solve(simple=list(search.function.values())[::-1]):
            return partial(_proof, search.lyapunov(solution), bound)
    return None


def _gap_is_positive(induction: Induction) -> Fact:
    window, program = induction.found.begins.window, Program()
    known = premises(window, memory=True, start=True)
    needed = require(program, window, [(Affine.of(1), window.sizes["gap_0"])], known, [])
    solution, writer = program.solve(sparse=needed.multipliers.values()), induction.writer(window)
    assert solution
    more = writer.from_the_start({"gap_0": op.ONE})
    return writer.show("0 <= gap_0", needed.solved(solution), Measure.GAP, [], "", more)


def _proof(found: Lyapunov, bound: Geometric, p: Derivation) -> None:
    """The goal, and then that the claim's own numbers are at least the goal's."""
    induction, rate, opening = Induction(found, p), operand(bound.rate), operand(bound.opening)
    holds, power, below = induction.goal(), written(bound.power), f"{opening}*{rate}**t"
    with p.given("t >= 1"):
        for positive in (power, f"{rate}**t"):
            p.remember(p.show(f"{positive} >= 0"))
        if bound.degree == 2:
            root = f"{operand(bound.weights[smooth.RADIUS])}*{below}*R"
            square = f"-{found.decay(op.ZERO)}" * p.axiom("product of powers", b=rate, i="t", k="t")
            distance = written(found.method.statement.quantity)
            squared = p.show(f"({distance})**2 <= ({root})**2", holds, square)
            holds = p.axiom("root", squared, b=distance, c=root)
        base, exponent = map(written, bound.power.args)
        with p.given("t >= 2"):
            stepped = p.axiom(
                "product of powers", b=base, i=f"prev({exponent})", k=str(bound.slope)
            )
            slower = p.show(f"{rate} <= ({base})**{bound.slope}")
            once = p.axiom("product of powers", b=rate, i="t - 1", k="1")
        parts = rate * p.previous, f"prev({power})" * slower, -1 * stepped, opening * once
        larger = p.induct(f"{below} <= {power}", *parts, start="1")

    rest = [holds.at(t="T")]
    for part, factor in bound.factors.items():
        name = _PARTS[part]
        size = "R" if bound.degree == 2 else name
        weight = f"({written(found.goal.in_units(number(bound.weights[part]), name))})"
        if part is smooth.INITIAL_GAP:
            p.remember(_gap_is_positive(induction))
        within = p.show(f"{weight} <= {written(factor)}")
        if part is smooth.SIGMA:
            rest.append(size * within)
        else:
            rest += [f"{weight}*{size}" * larger.at(t="T"), f"{size}*at({power}, T)" * within]
    p.conclude(*rest)
