"""Sums of quadratics of the class on which a method is slow, or does not converge."""

from contextlib import suppress
from fractions import Fraction
from itertools import product
from typing import Any

from theory.catalogue import find_finite_sum_method, parameters_of
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import number
from theory.expressions import operations as op
from theory.expressions.formulas import Formula
from theory.methods.parameters import choose_readings
from theory.settings import Statement, finite_sum, resolve
from verify.analysis.answers import Question, SlowProblem
from verify.analysis.finite_sums.classes import Sums
from verify.analysis.lyapunov.contraction import tolerance
from verify.analysis.lyapunov.notation import numeral
from verify.analysis.semidefinite.rounding import shortest_decimal
from verify.falsifier import small_sums
from verify.kernel import accepted, equal_curvatures, expected_gap, subject
from verify.kernel.intervals import Unproved
from verify.kernel.moments import Work
from verify.kernel.proofs.sampled_steps import numbers
from verify.kernel.quadratic_sums import QuadraticSum, TooMuchWork

CURVATURES = 5
"""So many are tried, evenly spaced from μ to L."""
STARTS = tuple(map(Fraction, (equal_curvatures.START_AT, 1001, 1)))
"""Near the optimum, so far that the noise is nothing beside it, and at the optimum."""
ROUNDS = 1, 2, 3, 5, 10, 20, 50, 100, 300, 1000, 10**5, 10**7, 10**12

_USUAL_ROWS = 10
_WORK = 300_000
"""For one sum and horizon, in the kernel's units of about a microsecond."""


def slowest(sums: Sums) -> SlowProblem | None:
    """Among the sums whose losses all have one curvature, at a cost that does not depend on n.

    The factor is that of the root mean square distance.
    """
    low, high, n = sums.numbers["mu"], sums.numbers["L"], sums.question.rows
    values = sums.settings.definitions | {op.ROWS: number(n)}
    graph, found = sums.graph, []
    with suppress(InputError, Unproved):
        for k in range(CURVATURES):
            curvature = low + (high - low) * k / (CURVATURES - 1)
            products = equal_curvatures.Products(graph, values, curvature, STARTS[0])
            own = products.recurrence(Work())
            largest = max((float(abs(root)) ** 0.5 for root, _ in own.complex_roots()), default=0)
            is_stable = expected_gap.is_stable(own, Work())
            found.append((largest if is_stable else max(largest, 1), curvature))
        largest, curvature = max(found)
        fields = {"kind": equal_curvatures.KIND, "rows": n, "curvature": str(curvature)}
        fields |= subject.about(sums.converges, sums.settings.readings) | {"parameters": sums.texts}
        factor = Fraction(1)
        if 0 < largest < 1:
            room = min(tolerance(largest), largest) / 4
            fields["factor"] = str(factor := shortest_decimal(largest - room, largest - room / 100))
        if content := accepted(fields):
            return SlowProblem(content, factor, f"quadratics with curvature {numeral(curvature)}")
    return None


def seek_counterexample(claim: Claim) -> dict[str, Any] | None:
    """A certificate against a bound, with the n, L, μ and parameters that its assumptions fix."""
    found = (_against(claim, {**given, **claim.readings}) for given in parameters_of(claim))
    return next(filter(None, found), None)


def _against(claim: Claim, given: dict[str, Formula]) -> dict[str, Any] | None:
    with suppress(InputError, Unproved):
        method = find_finite_sum_method(claim.method)
        statement = resolve(claim, method, choose_readings(method, given))
        unknowns = [*map(op.PARAMETER.named, method.defaults), *finite_sum.CONSTANTS.values()]
        fixed = {k.label: v.label for k, v in numbers(statement, unknowns).items()}
        high = fixed.get("L", Fraction(1))
        low, n = fixed.get("mu", high / 10), int(fixed.get("n", _USUAL_ROWS))
        given |= {name: str(fixed[name]) for name in method.defaults if name in fixed}
        if claim.limit or n < 2 or not 0 < low <= high:
            return None
        sums = Sums(Question(method, given, high, low, n, each=True))
        bounds = {"L": high, "mu": low, "mu_each": fixed.get("mu_each", low)}
        fields = subject.about(claim, sums.settings.readings) | {"parameters": sums.texts}
        fields |= {"rows": n, "constants": {name: str(value) for name, value in bounds.items()}}
        for curvature, start in product((low, high), STARTS):
            values = equal_curvatures.values_on(sums.settings, n, curvature, start, bounds)
            products = equal_curvatures.Products(statement.graph, values, curvature, start)
            if rounds := _first_breach(products, statement):
                fields |= {"curvature": str(curvature), "start": str(start), "rounds": rounds}
                return accepted({"kind": equal_curvatures.KIND, **fields})
    return None


def _first_breach(products: equal_curvatures.Products, statement: Statement) -> int | None:
    for rounds in ROUNDS:
        with suppress(InputError, Unproved):
            products.breach(statement, rounds, Work(_WORK))
            return rounds
    return None


def failure(sums: Sums) -> small_sums.Found | None:
    """On a sum whose draws can all be followed."""
    low, high, n = sums.numbers["mu"], sums.numbers["L"], sums.question.rows
    if not 2 <= n <= expected_gap.MAX_POINTS:
        return None
    statement = resolve(sums.converges, sums.method, sums.settings.readings)
    flat = low if sums.question.each else Fraction()
    steep = min(n, -(n * (low - flat) // (flat - high)) or 1)
    points = tuple(Fraction(i % 3) for i in range(n))
    for curvatures in ((high,) * n, (high,) * steep + (flat,) * (n - steep), (low,) * n):
        with suppress(InputError, Unproved, TooMuchWork):
            problem = QuadraticSum(curvatures, points, Fraction(3))
            found = small_sums.attack(statement, sums.method, sums.settings, problem)
            if found and found.certificate:
                return found
    return None
