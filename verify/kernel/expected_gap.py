"""The kind `expected-gap`: a linear method's exact expected gap on a small sum of quadratics.

Once the rounds are all alike, each applies one linear map to the moments. So the gaps obey a linear
recurrence, and they tend to 0 only if every root of the shortest one is inside the unit circle.

The losses are c_i (w - b_i)²/2 for the `curvatures` c_i ≥ 0 and the `points` b_i, and the run
begins at `start`. Parameters are formulas in t, s and the sum's constants. A bound must fail after
`rounds`. For a limit, intervals must show that the rounds after those are all alike. With D
distinct moments, 2D gaps give the recurrence, and the test of Schur and Cohn places its roots.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flint import arb, ctx, fmpq, fmpq_mat, fmpq_poly

from theory.catalogue import method_of
from theory.claims import Limit
from theory.errors import InputError
from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.process_state import exclusively
from theory.settings import Statement, finite_sum, resolve
from verify.kernel.enclosures import require
from verify.kernel.exact_numbers import Number, fraction, rational
from verify.kernel.fields import Fields
from verify.kernel.intervals import Unproved
from verify.kernel.moments import Moments, Work
from verify.kernel.quadratic_sums import QuadraticSum, filled, require_assumptions, shown
from verify.kernel.subject import Subject

KIND = "expected-gap"
FIELDS = ("curvatures", "points", "start", "rounds")
MAX_POINTS = 200
MAX_ROUNDS = 10_000

_LONGEST = 4096
"""In bits."""
_SURELY_GROWING = 1 + fmpq(1, 2**20)
"""A root beyond this is reported as geometric growth. The verdict does not depend on it."""


@dataclass(frozen=True)
class Failure:
    """How the expected gap fails to tend to 0."""

    name: str
    words: str
    limit: fmpq | None = None


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    problem, rounds = _problem(fields), fields.count("rounds", MAX_ROUNDS)
    if not subject.claim.finite_sum or subject.limit not in (None, Limit.NO_GAP):
        raise Unproved("this kind refutes only a claim about the expected gap on a finite sum")
    work, outcomes = Work(), []
    for settings in subject.settings:
        statement = resolve(subject.claim, subject.method, settings.readings)
        values = problem.values(settings)
        run = Moments(filled(statement.graph, values), problem, work)
        for _ in range(rounds):
            run.advance()
        if not subject.limit:
            outcomes.append(breach(statement, values, run))
            continue
        require_assumptions(statement, values, {})
        if not (found := failure(run, work)):
            raise Unproved(f"the expected gap tends to 0 with {settings}")
        outcomes.append(found.words)
    story = [
        f"The losses are c_i·(w - b_i)²/2, with c = {_listed(problem.curvatures)} and b = "
        f"{_listed(problem.points)}. So L = {max(problem.curvatures)}, μ = {problem.curvature} and "
        f"the optimum is {problem.optimum}. From w = {problem.start}, every assumption holds.",
        "The method's program was followed in rationals, over every outcome of its draws.",
        *(f"{subject.label(s)}: {o}" for s, o in zip(subject.settings, outcomes, strict=True)),
    ]
    fails = "the expected gap does not tend to 0" if subject.limit else "the bound fails"
    return f"{outcomes[0] if len(outcomes) == 1 else fails}, {subject.coverage}", story


def _problem(fields: Fields) -> QuadraticSum:
    curvatures, points = (fields.numbers(name, MAX_POINTS) for name in ("curvatures", "points"))
    if len(curvatures) != len(points) or min(curvatures) < 0 or not any(curvatures):
        raise InputError("curvatures must have one for each point, none negative and not all 0")
    return QuadraticSum(tuple(curvatures), tuple(points), fields.number("start"))


def _listed(values: Sequence[object]) -> str:
    return f"({', '.join(map(str, values))})"


def breach(statement: Statement, values: Mapping[Expr, Expr], run: Moments) -> str:
    """Stop unless the bound is broken after the run's last round."""
    horizon = {op.OUTER_ROUND: number(run.s - 1)}
    if run.t:
        horizon[op.ROUND] = number(max(run.t - 1, 1))
    curvature = rational(values[finite_sum.CONSTANTS["mu"]].label)
    return breach_at(statement, values, horizon, run.error()[0], curvature)


def breach_at(
    statement: Statement,
    values: Mapping[Expr, Expr],
    horizon: Mapping[Expr, Expr],
    gap: Number,
    curvature: fmpq,
) -> str:
    """Stop unless this expected gap, on a quadratic with that curvature, breaks the bound."""
    require_assumptions(statement, values, horizon)
    for name in finite_sum.counts(method_of(statement.claim)):
        if values[op.PARAMETER.named(name)].variables:
            raise Unproved(f"a bound takes {name} to be one number, as its proof would")
    measured, words = gap, "expected gap"
    if statement.claim.quantity == "squared_distance":
        measured, words = 2 * gap / curvature, "mean square distance"
    bound = statement.bound.substitute(values).substitute(horizon)
    low, high = _around(measured)
    fails = op.GREATER(low, bound)
    if statement.claim.equality:
        fails = op.OR(fails, op.LESS(high, bound))
    require("the bound's failure", folded(fails), {})
    last = horizon[op.OUTER_ROUND].label
    return f"after round {last} the {words} is {shown(measured)}, which breaks the bound"


def _around(value: Number) -> tuple[Expr, Expr]:
    """The value twice, or if it is a ball or too long for a formula, a number on each side."""
    if type(value) is fmpq and value.height_bits() <= _LONGEST:
        return (number(fraction(value)),) * 2
    with exclusively(), ctx.workprec(_LONGEST // 2):
        if not (ball := arb(value)).is_finite():
            raise Unproved("the expected gap cannot be enclosed")
        ends = ball.lower().man_exp(), ball.upper().man_exp()
    low, high = (int(digits) * op.POWER(2, int(exponent)) for digits, exponent in ends)
    return low, high


def failure(run: Moments, work: Work) -> Failure | None:
    """How the run goes on from here, or None if its expected gap tends to 0."""
    run.settle()
    errors, seen = [run.error()], set(run.mixture)
    is_closed = False
    while not is_closed or len(errors) < 2 * run.order * len(seen):
        run.advance()
        errors.append(run.error())
        # Rounds are alike, so once one reaches no new values of the method's numbers, none will.
        is_closed = is_closed or seen >= set(run.mixture)
        seen |= set(run.mixture)
        work.spend(errors[-1][0].height_bits() / 10)
    gaps, means = zip(*errors, strict=True)
    order = run.order * len(seen)
    recurrence = shortest_recurrence(gaps, order, work)
    if is_stable(recurrence, work):
        return None
    if (limit := _limit(gaps, recurrence, work)) is None:
        outside = not is_stable(recurrence(fmpq_poly([0, _SURELY_GROWING])), work)
        if outside or recurrence(1) == recurrence.derivative()(1) == 0:
            return Failure("divergence", "the expected gap grows without bound")
        return Failure("oscillation", "the expected gap has no limit")
    words = f"the expected gap tends to {shown(limit)}"
    bias = _limit(means, shortest_recurrence(means, order, work), work)
    if bias is None:
        return Failure("oscillation", f"{words}, and the mean of the answer has no limit", limit)
    if bias:
        off = f"the mean of the answer ends {shown(abs(bias))} from the optimum"
        return Failure("bias", f"{words}, and {off}", limit)
    return Failure("noise floor", f"{words}, which is all noise", limit)


def shortest_recurrence(terms: Sequence[fmpq], order: int, work: Work) -> fmpq_poly:
    """For a sequence that obeys some linear recurrence of this order.

    A relation that holds at `order` places in a row holds at all, since its errors obey that too.
    """
    work.spend(order**3.5 * (1 + max(term.height_bits() for term in terms)) / 2000)
    reduced, degree = fmpq_mat([list(terms[row : row + order + 1]) for row in range(order)]).rref()
    # After the first column that depends on those before it, all do. So the rank is its place.
    return fmpq_poly([*(-reduced[row, degree] for row in range(degree)), 1])


def is_stable(polynomial: fmpq_poly, work: Work) -> bool:
    """Whether every root is inside the unit circle, by the test of Schur and Cohn."""
    coefficients = polynomial.coeffs()
    while len(coefficients) > 1:
        ratio = coefficients[0] / coefficients[-1]
        if abs(ratio) >= 1:
            return False
        work.spend(len(coefficients) * (1 + ratio.height_bits() / 64) ** 1.5 / 10)
        pairs = zip(coefficients, coefficients[::-1], strict=True)
        coefficients = [own - ratio * opposite for own, opposite in pairs][1:]
    return True


def _limit(terms: Sequence[fmpq], recurrence: fmpq_poly, work: Work) -> fmpq | None:
    """The sequence's limit, if it has one."""
    if recurrence(1):
        return fmpq(0) if is_stable(recurrence, work) else None
    rest = recurrence // fmpq_poly([-1, 1])
    if not is_stable(rest, work):
        return None
    # The other roots' recurrence takes their part of the sequence to 0, and leaves the constant.
    return sum((c * term for c, term in zip(rest.coeffs(), terms, strict=False)), fmpq()) / rest(1)
