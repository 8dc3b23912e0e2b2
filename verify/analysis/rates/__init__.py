"""Linear rates on smooth strongly convex functions, from above."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

from theory.claims import Claim
from theory.expressions import operations as op
from theory.settings import Statement
from theory.settings.smooth import STRONGLY_CONVEX, L
from verify.analysis.linear_form import NotLinear
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.contraction import just_above, rounder_rate, tolerance
from verify.analysis.lyapunov.induction import Lyapunov, T, conclude
from verify.analysis.lyapunov.scaled import scaled
from verify.analysis.rates import own_bounds
from verify.analysis.rates.search import RateSearch
from verify.analysis.rates.steady import Steady
from verify.analysis.semidefinite.rounding import shortest_decimal

DEPTHS = range(3)
"""A third round has not been seen to improve on two."""
MOST_CALLS = 8
"""Gradients and proximal steps in a window, beyond which a program takes too long."""
LATEST_START = 12
"""The first rounds are unrolled one by one."""
LATE_STARTS = 30, 100, 300
"""Failing that, V need only fall from such a round on. Its growth goes into the constant."""
GIVEN_UP = 0.05, 0.4
"""The parts of 1 - ρ that may be given up for a lower floor, in turn."""
WORTHWHILE = 0.8
"""A larger factor or depth must bring the floor down to this part of it."""


def _method(statement: Statement, unrolled: bool = True) -> Steady:
    unit = scaled(statement, with_gains=True)
    method = Steady(unit, unit.settled[0])
    if method.first > (LATEST_START if unrolled else LATE_STARTS[-1]):
        raise OutOfReach(f"its rounds are alike only from round {method.first} on")
    return method


def is_free_of_scale(statement: Statement) -> bool:
    """Whether L cancels from the method. A proof would miss that within a root or a gain."""
    kinds = {op.ADD, op.SUBTRACT, op.NEGATIVE, op.MULTIPLY, op.DIVIDE}
    kinds |= {op.TOGETHER, op.WHERE, op.PROX, op.FULL_GRADIENT}
    whole = statement.graph.whole.substitute(statement.fixed)
    if any(node.args and node.op not in kinds and node.has(L) for node in whole.parts()):
        return False
    try:
        scaled(statement, with_gains=True)
    except OutOfReach:
        return False
    return True


def _depths(method: Steady) -> list[int]:
    calls = len(method.scaled.form.calls)
    return [depth for depth in DEPTHS if not depth or (depth + 1) * calls <= MOST_CALLS]


def least_rate(statement: Statement, attained: float = 0) -> tuple[float, RateSearch] | None:
    """The least factor in floats, and the least depth for it. Some function has `attained`."""
    method = _method(statement, unrolled=False)
    if method.first <= LATEST_START and (found := _least_rate(method, attained)):
        return found
    starts = [method.first] if method.first > LATEST_START else []
    if method.scaled.settled[1].coefficients.has(op.ROUND):
        starts += [first for first in LATE_STARTS if first > method.first]
    return next(filter(None, (_least_rate(method.from_round(k), attained) for k in starts)), None)


def _least_rate(method: Steady, attained: float) -> tuple[float, RateSearch] | None:
    best = None
    # The state alone seldom gives the least factor, unless it is just x.
    for depth in _depths(method)[len(method.scaled.form.following) > 1 :] or [0]:
        if best and best[0] - tolerance(best[0]) <= attained:
            break
        search = RateSearch(method, depth)
        if rate := search.contraction.least_rate(attained, best and best[0]):
            best = rate, search
    return best


def sharpest(statement: Statement, attained: float = 0) -> Lyapunov | None:
    """It raises `OutOfReach` or `NotLinear` if it cannot try."""
    best = least_rate(statement, attained)
    return best and next(filter(None, map(best[1].exact, just_above(best[0]))), None)


def rounder(sharp: Lyapunov) -> Lyapunov | None:
    """One with small numbers and a slightly larger factor, if this one has long numbers."""
    if sharp.rises or not (larger := _rounder_rate(sharp)):
        return None
    method = sharp.bounds.window.owner
    searches = (RateSearch(method, depth) for depth in _depths(method))
    return next(filter(None, (search.exact(larger, simple=True) for search in searches)), None)


def _rounder_rate(found: Lyapunov) -> Fraction | None:
    return rounder_rate(found.rate, (weight.label for weight, _ in found.function))


def with_noise(statement: Statement, rate: Fraction) -> Lyapunov | None:
    """The least floor at a factor that holds without noise, or a far lower at a larger one."""
    method, best = _method(statement), None
    ends = ([float(rate + (1 - rate) * share / k) for k in (2, 1)] for share in GIVEN_UP)
    factors = [rate, *(shortest_decimal(*own) for own in ends)]
    for depth in _depths(method):
        search = RateSearch(method, depth)
        for found in filter(None, map(search.exact, factors)):
            if not best or found.floor < WORTHWHILE * best[0].floor:
                best = found, search
    if not best:
        return None
    found, search = best
    return (search.exact(found.rate, True) if _rounder_rate(found) else None) or found


def theorem(found: Lyapunov) -> Claim:
    bound, claim = found.bound(T, found.grown), found.method.statement.claim
    return replace(claim, quantity="squared_distance", bound=bound, proof=partial(conclude, found))


def seek_proof(statement: Statement) -> Claim | None:
    """The claim with a proof, if one is found for its own geometric bound."""
    if statement.claim.equality or statement.setting.name != STRONGLY_CONVEX:
        return None
    with suppress(OutOfReach, NotLinear):
        if proof := own_bounds.proof_for(_method(statement)):
            return replace(statement.claim, proof=proof)
    return None
