"""A bound on smooth functions, held against exact runs of a few steps."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from theory.catalogue import find_smooth_method
from theory.errors import InputError
from theory.expressions import Expr, Role
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.settings import Statement, smooth
from verify.analysis.linear_form import NotLinear, linear_form
from verify.analysis.worst_cases import BONUSES, Quadratic, examples
from verify.analysis.worst_cases.estimation import Estimation
from verify.decisions.instances import Instance, assumptions
from verify.decisions.long_runs import Batch
from verify.decisions.targets import Target, is_gaining, survived
from verify.decisions.witnesses import rounded
from verify.kernel import smooth_multipliers
from verify.kernel.interpolation import Example
from verify.kernel.intervals import Unproved
from verify.kernel.spans import require_linear, span_of
from verify.verdicts import Attempt, Verdict

NAME = "worst cases"
FIRST, NEXT, LAST = (1, 2, 5), (3, 7, 10, 20), 40
"""Each instance gets the first horizons, the nearest the next, and a rising ratio the last."""
_INSTANCES, _NEAREST = 12, 2
_LONGEST = 60
"""A horizon that the assumptions rule out gives way to the next that they allow, up to this."""
_SHIFTS = ((1, 0), (-1, 0), (1e6, 0), (-1e6, 0), (0, 1e6))
"""Of the least value, in units of L R², and of the optimum, in units of R."""
_WHEN_SHIFTED = (1, 5, 20)


class _Broken(Exception):
    """Carries the attempt that decides the claim."""


def shifted(target: Target) -> Attempt | None:
    """A breach on a quadratic whose least value is not 0, or whose optimum is far from the origin.

    No other search has such a function. A Polyak step or a bound on P(x) can tell the difference.
    """
    instance = target.instances[0]
    radius, curvature = instance.radius, (max(instance.least, 0) + instance.most) / 2
    for horizon in _allowed_horizons(target.statement, instance, _WHEN_SHIFTED):
        for up, along in _SHIFTS:
            best, optimum = up * instance.most * radius**2, along * radius
            words = f"on a quadratic with the least value {best:g} at x = {optimum:g}"
            with suppress(Unproved, InputError):
                ends = {
                    op.ITERATE: [optimum + radius],
                    smooth.OPTIMUM: [optimum],
                    smooth.BEST: best,
                }
                known = instance.known | {name: rounded(value) for name, value in ends.items()}
                problem = Quadratic(*rounded([curvature, optimum, best]))
                words += f", {target.where(instance, horizon)}"
                _, attempt = target.tried("shifts", words, Example(problem, known, horizon))
                if attempt:
                    return attempt
    return None


def worst_cases(target: Target, lines: Batch) -> Attempt:
    """A linear method's, from a semidefinite program for each horizon."""
    try:
        linear_form(find_smooth_method(target.claim.method), target.readings)
        require_linear(_filled(target.statement, target.instances[0]).graph.essential())
    except (NotLinear, Unproved) as obstacle:
        return Attempt(NAME, f"they do not apply, since {obstacle}")
    nearness = lines.sides.ratios().max(axis=1)
    ranked = [lines.instances[lane] for lane in np.argsort(-nearness, kind="stable")]
    half = _INSTANCES // 2
    chosen = [*dict.fromkeys([*target.instances[:half], *list(dict.fromkeys(ranked))[:half]])]
    found: dict[Instance, dict[int, float]] = {instance: {} for instance in chosen}

    def solve(instance: Instance, wanted: tuple[int, ...]) -> None:
        for horizon in _allowed_horizons(target.statement, instance, wanted):
            if horizon not in found[instance] and (ratios := [*_ratios(target, instance, horizon)]):
                found[instance][horizon] = max(ratios)

    def late(instance: Instance) -> list[float]:
        return [found[instance][t] for t in (LAST // 4, LAST // 2, LAST) if t in found[instance]]

    try:
        for instance in chosen:
            solve(instance, FIRST)
        nearest = sorted(chosen, key=lambda i: -max(found[i].values(), default=-np.inf))
        for instance in dict.fromkeys([chosen[0], *nearest[:_NEAREST]]):
            solve(instance, NEXT)
            if len(rising := late(instance)) == 2 and rising[1] > 1.05 * rising[0] > 0:
                solve(instance, (LAST,))
    except _Broken as broken:
        return broken.args[0]
    # Over doubling horizons, an exponential rises twice as much each time, and a power as much.
    if any(is_gaining(late(instance), pace=1.5) for instance in chosen):
        reason = f"they gain on the bound ever faster, though {LAST} steps are too few to pass it"
        return Attempt(NAME, reason, Verdict.INCONCLUSIVE)
    if not (solved := [pair for own in found.values() for pair in own.items()]):
        return Attempt(NAME, "none was found that meets the assumptions")
    return Attempt(NAME, survived(solved))


def _filled(statement: Statement, instance: Instance) -> Statement:
    return replace(
        statement, graph=statement.graph.rewritten(lambda e: e.substitute(instance.values))
    )


def _allowed_horizons(statement: Statement, instance: Instance, wanted: Sequence[int]) -> list[int]:
    times = np.arange(1, _LONGEST + 1)
    known = {**instance.values, op.ROUND: times * 1.0, op.HORIZON: times * 1.0}
    tests = [
        test
        for test in assumptions(statement, of_instance=False)
        if test.variables <= known.keys() and not test.has(Role.STATEMENT, Role.STATISTIC)
    ]
    allowed = times[Evaluator(known)(op.AND(op.TRUE, *tests)) & (times > 0)]
    places = np.searchsorted(allowed, wanted).clip(max=len(allowed) - 1)
    return sorted(set(allowed[places].tolist())) if len(allowed) else []


def _measures(statement: Statement) -> tuple[Expr, ...]:
    """What to make largest. For a quantity of another form, each of the usual ones is tried."""
    quantity, usual = statement.quantity, smooth_multipliers.measures(statement)
    if quantity in usual:
        return (quantity,)
    lengths = quantity.find(op.NORM) if not quantity.has(Role.STATISTIC, op.UPTO) else []
    return *(length.args[0] for length in lengths[:1]), *usual[:2]


def _ratios(target: Target, instance: Instance, horizon: int) -> Iterator[float]:
    """Of the quantity to the bound, on the worst function for each measure and each first size."""
    statement = _filled(target.statement, instance)
    words = f"on the worst function {target.where(instance, horizon)}"
    from_gaps = {statement.setting.name == smooth.NONCONVEX}
    if statement.bound.has(smooth.INITIAL_GAP) and not smooth.has_penalty(statement.graph):
        from_gaps.add(statement.setting.name != smooth.CONVEX)
    for measure in _measures(statement):
        for from_gap in sorted(from_gaps):
            with suppress(Unproved, InputError, np.linalg.LinAlgError):
                with smooth_multipliers.precision(horizon):
                    span = span_of(statement, instance.known, horizon, measure, from_gap)
                    program = Estimation(span, from_gap)
                solution = program.solve(BONUSES[0])
                for example in examples(
                    program, solution, instance.known, horizon, instance.radius
                ):
                    with suppress(Unproved):
                        ratio, attempt = target.tried(NAME, words, example)
                        if attempt:
                            raise _Broken(attempt)
                        yield ratio
                        break
