"""A bound against periodic losses on a box, on which regret is known to be linear.

If the quantity surely grows by a larger power of T than the bound, and the assumptions hold at
every late horizon, then the bound fails at some horizon.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from flint import arb

from theory.expressions import Expr, Role
from theory.expressions import operations as op
from theory.expressions.algebra import simplified
from theory.methods.parameters import Settings
from theory.settings import Statement
from theory.settings.online import BOUNDED, COMPARATOR, CONSTANTS, DIAMETER, DISTANCE, REGRET
from verify.kernel import intervals as iv
from verify.kernel.enclosures import enclose, require
from verify.kernel.instances import with_schedules
from verify.kernel.interval_runs import of_schedule
from verify.kernel.intervals import Interval, Unproved, rounded_up


class Growth(NamedTuple):
    """For all late T a value is at least T^low, and its size at most T^high, up to logarithms.

    `low` is -∞ unless the value is known to be positive, and `high` is ∞ unless it is known to
    exist. Finite exponents are exact.
    """

    low: Fraction | float
    high: Fraction | float


_CONSTANT, _LINEAR = Growth(0, 0), Growth(1, 1)
_BOUNDED, _UNKNOWN = Growth(-math.inf, 0), Growth(-math.inf, math.inf)
_NEVER_NEGATIVE = (op.ABS, op.SQRT, op.NORM, op.MAX_NORM, op.TENSOR_NORM)
_KEEP_THE_SIGN = {op.ADD, op.MULTIPLY, op.DIVIDE, op.MINIMUM, op.WHERE, op.DOT, op.TOTAL, op.MEAN}
_KEEP_THE_SIGN |= {op.SUM, op.PEAK, op.LEAST}
"""Their value is not negative if none of their operands is."""


def require_outgrown(
    statement: Statement, settings: Settings, sizes: Mapping[str, Interval], dimension: int
) -> str:
    """`sizes` encloses T, G, G_inf and D at every late horizon."""
    names = {CONSTANTS[name]: op.LOCAL.named(name) for name in ("G", "G_inf")}
    known = {local: (sizes[local.label],) for local in names.values()}
    known |= dict.fromkeys((DISTANCE, DIAMETER), (sizes["D"],)) | {BOUNDED: (iv.ONE,)}
    known |= dict.fromkeys((op.ROUND, op.HORIZON), (sizes["T"],))
    for words, assumed in statement.assumptions.items():
        test = with_schedules(assumed.substitute(names), settings, dimension)
        schedules = filter(op.is_schedule, test.find(Role.STATISTIC))
        values = known | {statistic: (of_schedule(statistic, None),) for statistic in schedules}
        require(f"the assumption that {words}", simplified(test), values, dimension)
    if statement.quantity.shape or statement.bound.shape:
        raise Unproved("a vector stands where a number is needed")
    quantity, bound = (growth(side, settings) for side in (statement.quantity, statement.bound))
    if not quantity.low > bound.high:
        raise Unproved("the bound may grow as fast as the quantity, or have no value")
    return f"the bound grows no faster than T^{rounded_up(bound.high, 3):g}, up to logarithms"


def growth(formula: Expr, settings: Settings) -> Growth:
    """Of a resolved formula, for periodic losses on a box on which regret is linear."""
    constants = [CONSTANTS[name] for name in ("G", "G_inf", "D", "D_inf")]
    constants += [op.DIMENSION, DIAMETER]
    known = dict.fromkeys(constants, _CONSTANT)
    known |= dict.fromkeys([op.GRADIENT, op.ITERATE, op.LOSS, COMPARATOR], _BOUNDED)
    known[op.ROUND] = _LINEAR

    @cache
    def of(node: Expr, in_a_round: bool) -> Growth:
        """Within a statistic the exponents are those of t, which say nothing of T."""
        if node in known:
            return known[node]
        over_rounds = node.op.role == Role.STATISTIC
        if in_a_round and (over_rounds or node is op.HORIZON):
            return _UNKNOWN
        if node in (op.HORIZON, REGRET):
            return _LINEAR
        if not node.has(Role.VARIABLE, Role.STATISTIC):
            return _of_a_number(node)
        parts = [of(part, in_a_round or over_rounds) for part in _operands(node)]
        if not parts or any(part.high == math.inf for part in parts):
            return _UNKNOWN
        is_root = node.op is op.SQRT or (node.op is op.POWER and node.args[1].integer is None)
        if is_root and not never_negative(node.args[0], in_a_round):
            return _UNKNOWN
        found = _combined(node, parts)
        # A statistic reads the early rounds too, and log(t) is no divisor in the first.
        if in_a_round and node.op is op.LOG and not _least(node, in_a_round) > 0:
            return found._replace(low=-math.inf)
        return found

    @cache
    def never_negative(node: Expr, in_a_round: bool) -> bool:
        """Of a node that has a value."""
        kind, inside = node.op, in_a_round or node.op.role == Role.STATISTIC
        if kind in _NEVER_NEGATIVE or of(node, in_a_round).low > -math.inf:
            return True
        if _least(node, in_a_round) >= 0:
            return True
        if kind is op.SUBTRACT and not in_a_round:
            return of(node.args[0], False).low > of(node.args[1], False).high
        if kind is op.POWER:
            return (node.args[1].integer or 1) % 2 == 0 or never_negative(node.args[0], inside)
        parts = _operands(node)
        if kind in (op.MULTIPLY, op.DOT):
            parts = tuple(part for part in parts if parts.count(part) % 2)
        signs = (never_negative(part, inside) for part in parts)
        return any(signs) if kind is op.MAXIMUM else kind in _KEEP_THE_SIGN and all(signs)

    return of(formula.substitute(settings.definitions).transform(_without_at), False)


def _without_at(node: Expr) -> Expr:
    if node.op is op.AT and op.is_schedule(node.args[0]):
        term, when = node.args
        if not term.has(Role.STATISTIC, Role.STATEMENT):
            return term.substitute({op.ROUND: when})
    return node


def _operands(node: Expr) -> tuple[Expr, ...]:
    return node.args[1:] if node.op is op.WHERE else node.args


def _least(node: Expr, in_a_round: bool) -> arb:
    """A lower bound on a formula in t, T and d, in every round or else at every late horizon."""
    rounds = iv.rounds(1 if in_a_round else 2**64)
    ranges = {op.ROUND: (rounds,), op.HORIZON: (rounds,), op.DIMENSION: (iv.rounds(1),)}
    if not node.has(Role.REDUCTION, Role.STATISTIC):
        with suppress(Unproved):
            return enclose(simplified(node), ranges).low
    return -iv.INFINITY


def _of_a_number(node: Expr) -> Growth:
    """Its sign comes from intervals, since in floats 0.1 + 0.2 - 0.3 is positive."""
    try:
        return _CONSTANT if enclose(simplified(node), {}).low > 0 else _BOUNDED
    except Unproved:
        return _UNKNOWN


def _combined(node: Expr, parts: list[Growth]) -> Growth:
    lows, highs = zip(*parts, strict=True)
    low, high, positive = lows[0], highs[0], lows[0] > -math.inf
    if node.op in (op.SUBTRACT, op.NEGATIVE):
        return Growth(-math.inf, max(highs))
    if node.op is op.DIVIDE:
        return Growth(low - highs[1], high - lows[1]) if lows[1] > -math.inf else _UNKNOWN
    if node.op is op.ADD:
        return Growth(max(lows) if min(lows) > -math.inf else -math.inf, max(highs))
    if node.op is op.MULTIPLY:
        return Growth(sum(lows), sum(highs))
    if node.op is op.SQRT or (node.op is op.POWER and node.args[1].value):
        power = Fraction(1, 2) if node.op is op.SQRT else node.args[1].label
        return Growth(*sorted((power * low, power * high))) if positive or power > 0 else _UNKNOWN
    if node.op is op.LOG and positive and high < math.inf:
        return _CONSTANT if low > 0 else _BOUNDED
    if node.op is op.MAXIMUM:
        return Growth(max(lows), max(highs))
    if node.op in (op.MINIMUM, op.WHERE):
        return Growth(min(lows), max(highs))
    if node.op is op.SUM:
        return Growth(low + 1 if low > -1 else -math.inf, max(high + 1, 0))
    if node.op in (op.PEAK, op.LEAST):
        return Growth(-math.inf, max(high, 0))
    if node.op.role == Role.REDUCTION or node.op is op.ABS:
        return Growth(-math.inf, sum(highs))
    return _UNKNOWN
