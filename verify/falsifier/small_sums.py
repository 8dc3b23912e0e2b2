"""The search for a small sum of quadratics on which a finite-sum method surely fails.

The kernel's own arithmetic decides each sum, so whatever is found has a certificate.

Up to twelve sums are tried: three patterns of curvature, with the three least numbers of rows that
the parameters allow, and with 10. A bound is tried from three starts on each. An irrational
parameter is rounded to six digits. The method must be linear in its vectors, have no geometric
draw, and have rounds that become all alike within 256.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice, product
from typing import Any

from theory.catalogue import find_finite_sum_method, parameters_of
from theory.claims import Claim, Limit
from theory.errors import InputError
from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.evaluation import approximate
from theory.expressions.formulas import Formula, substituted
from theory.expressions.printing import written
from theory.methods.parameters import Settings, choose_readings, choose_settings
from theory.methods.rule import Rule
from theory.settings import Statement, finite_sum, resolve
from verify.kernel import accepted, expected_gap, noise_floor, subject
from verify.kernel.exact_numbers import rational
from verify.kernel.expected_gap import Failure
from verify.kernel.intervals import Unproved
from verify.kernel.moments import Moments, Unsettled, Work
from verify.kernel.quadratic_sums import (
    CLOCKS,
    QuadraticSum,
    TooMuchWork,
    filled,
    require_assumptions,
    shown,
)

_WORK = 1_000_000
"""For one sum: a tenth of what the kernel allows."""
_ROUNDS_TO_SETTLE = (1, 4, 16, 64, 256)
_HORIZON = 40
"""The rounds over which a bound is tried."""
_SIZES = (*range(2, expected_gap.MAX_POINTS + 1), 300, 600, 1200, 2500, 5000)
_LARGER = 10
"""One size above the usual default batches, such as 8."""
_DIGITS = 6
"""Of a parameter that is irrational."""
_STEP_SHARES = (1, Fraction(1, 4), Fraction(1, 32), Fraction(1, 1024))
"""Where a claim's assumptions rule out the default step, smaller ones are tried."""


@dataclass(frozen=True)
class Found:
    problem: QuadraticSum
    settings: Settings
    failure: Failure
    certificate: dict[str, Any] | None
    """None if the method is too long for a file."""


@dataclass(frozen=True)
class Outcome:
    found: Found | None
    converged: tuple[QuadraticSum, ...]
    """The sums on which the gap surely tends to 0, or, for a bound, no breach was found."""
    obstacle: str
    """Why the first sum that was not decided was not."""


def search(claim: Claim, given: Mapping[str, Formula]) -> Outcome:
    """Try to refute a claim on a finite sum, for a method with these parameters and readings."""
    method = find_finite_sum_method(claim.method)
    given = {**given, **claim.readings}
    statement = resolve(claim, method, choose_readings(method, given))
    converged: list[QuadraticSum] = []
    obstacle = ""
    for problem in _sums(method, given, starts=(3,) if claim.limit else (3, None, 1000)):
        try:
            if problem.n > expected_gap.MAX_POINTS:
                raise TooMuchWork
            settings = _settings_assumed(statement, method, given, problem)
            if found := attack(statement, method, settings, problem):
                return Outcome(found, tuple(converged), obstacle)
            converged.append(problem)
        except TooMuchWork:
            obstacle = obstacle or f"with n = {problem.n}, that would take too long"
        except (Unproved, InputError) as error:
            obstacle = obstacle or f"with n = {problem.n}, {error}"
    return Outcome(None, tuple(converged), obstacle)


def seek_counterexample(claim: Claim) -> dict[str, Any] | None:
    """A certificate that refutes a user's claim about a finite sum, if one is found."""
    for given in parameters_of(claim):
        with suppress(InputError):
            if (found := search(claim, given).found) and found.certificate:
                return found.certificate
    return None


def convergence_claim(method: Rule) -> Claim:
    name = f"{method.name}/converges"
    return Claim(id=name, method=method, on="finite-sum", bound=0, limit=Limit.NO_GAP)


def suitable_sizes(method: Rule, given: Mapping[str, Formula]) -> Iterator[int]:
    """The numbers of rows that the parameters allow in the first round, from the least.

    Those that leave the inner loop without a step come last: a failure there would say little.
    """
    _chosen(method, given)  # A wrong name or formula is no fault of one size.
    errors, idle, ones = [], [], dict.fromkeys(CLOCKS, op.ONE)
    for n in _SIZES:
        problem = _sum((Fraction(1),), n, 3)
        try:
            settings = settings_for(method, given, problem)
            first = {name: value.substitute(ones) for name, value in settings.values.items()}
            values = problem.values(replace(settings, values=first)) | ones
        except (Unproved, InputError) as error:
            errors.append(error)
            continue
        loop = method.graph(settings.readings).loop
        if loop and folded(loop.length.substitute(values)).value == 0:
            idle.append(n)
        else:
            yield n
    yield from idle
    if len(errors) == len(_SIZES):
        raise InputError(f"no sum of up to {_SIZES[-1]:,} rows suits these settings: {errors[-1]}")


def _sums(
    method: Rule, given: Mapping[str, Formula], starts: tuple[int | None, ...]
) -> Iterator[QuadraticSum]:
    sizes = list(islice(suitable_sizes(method, given), 3))
    sizes += [_LARGER] if sizes[-1] < _LARGER else []
    for n in sizes:
        equal, graded = (Fraction(1),), (Fraction(1), Fraction(1, 2), Fraction(1, 4))
        one_steep = (Fraction(1), *[Fraction(1, 10)] * (n - 1))
        for curvatures, start in product((equal, graded, one_steep), starts):
            yield _sum(curvatures, n, start)


def _sum(curvatures: tuple[Fraction, ...], n: int, start: int | None) -> QuadraticSum:
    """L is 1, and the optimum is not 0, where a bias could hide. No `start` is the optimum."""
    repeated = tuple(curvatures[i % len(curvatures)] for i in range(n))
    problem = QuadraticSum(repeated, tuple(Fraction(i % 3) for i in range(n)), Fraction())
    return replace(problem, start=problem.optimum if start is None else Fraction(start))


def _chosen(method: Rule, given: Mapping[str, Formula]) -> Settings:
    return choose_settings(method, given, ["t", "s", *finite_sum.CONSTANTS], chained=True)


def settings_for(
    method: Rule, given: Mapping[str, Formula], problem: QuadraticSum, share: Fraction | int = 1
) -> Settings:
    """Each parameter as a fraction or a formula in t and s, with a share of the step."""
    chosen = _chosen(method, given)
    known = dict(problem.constants)
    for parameter, formula in chosen.definitions.items():
        value = substituted(formula, known, f"parameter {parameter.label}")
        value = folded(share * value if parameter.label == method.step_name else value)
        known[parameter] = value if value.variables else _rational(value, parameter.label)
    return replace(chosen, values={name: known[op.PARAMETER.named(name)] for name in chosen.values})


def _rational(value: Expr, name: str) -> Expr:
    if value.value is not None:
        return value
    if not math.isfinite(near := approximate(value)):
        raise Unproved(f"{name} is not a finite number")
    return number(float(f"{near:.{_DIGITS}g}"))


def _settings_assumed(
    statement: Statement, method: Rule, given: Mapping[str, Formula], problem: QuadraticSum
) -> Settings:
    last = {op.OUTER_ROUND: number(_HORIZON), op.ROUND: number(_HORIZON * problem.n)}
    for share in _STEP_SHARES if method.step_name not in given else ():
        with suppress(Unproved):
            settings = settings_for(method, given, problem, share)
            require_assumptions(statement, problem.values(settings), last)
            return settings
    return settings_for(method, given, problem)


def attack(
    statement: Statement, method: Rule, settings: Settings, problem: QuadraticSum
) -> Found | None:
    values, work, claim = problem.values(settings), Work(_WORK), statement.claim
    fields: dict[str, Any] = {"points": list(map(str, problem.points)), "start": str(problem.start)}
    if claim.limit:
        require_assumptions(statement, values, {})
    try:
        run = Moments(filled(statement.graph, values), problem, work)
        rounds, failure = _limit(run, work) if claim.limit else _breach(statement, values, run)
        fields |= {"curvatures": list(map(str, problem.curvatures)), "rounds": rounds}
        kind = expected_gap.KIND
    except TooMuchWork:
        # There are too many orders of the rows. With equal curvatures they need no listing.
        if not claim.limit or set(problem.curvatures) != {1}:
            raise
        if not (failure := _noise_floor(method, settings, problem)):
            raise
        kind = noise_floor.KIND
    if not failure:
        return None
    parameters = {name: written(value) for name, value in settings.values.items()}
    certificate = None
    with suppress(InputError):
        about = subject.about(claim, settings.readings)
        certificate = accepted({"kind": kind, **about, "parameters": parameters, **fields})
    return Found(problem, settings, failure, certificate)


def _limit(run: Moments, work: Work) -> tuple[int, Failure | None]:
    for rounds in _ROUNDS_TO_SETTLE:
        while run.s <= rounds:
            run.advance()
        with suppress(Unsettled):
            return rounds, expected_gap.failure(run, work)
    raise Unproved("the method's rounds do not become all alike")


def _breach(
    statement: Statement, values: Mapping[Expr, Expr], run: Moments
) -> tuple[int, Failure | None]:
    for rounds in range(1, _HORIZON + 1):
        run.advance()
        with suppress(Unproved):
            return rounds, Failure("bound", expected_gap.breach(statement, values, run))
    return _HORIZON, None


def _noise_floor(method: Rule, settings: Settings, problem: QuadraticSum) -> Failure | None:
    with suppress(Unproved):
        contraction, noise = noise_floor.one_round(method, settings, problem.n, 1, problem.optimum)
        if noise and contraction < 1:
            limit = noise * rational(problem.variance) / (1 - contraction)
            return Failure("noise floor", f"the expected gap tends to {shown(limit)}", limit)
        if noise:
            return Failure("divergence", "the expected gap grows without bound")
    return None
