"""How far rounding can move the two sides of an online claim, judged from their own terms.

Each sum or extreme is allowed 10⁻¹¹ of the terms that went into it, and that error is carried
through the claim's formulas.
"""

from collections.abc import Collection, Mapping
from functools import lru_cache

import numpy as np

from online_convex.data.rows import Array
from theory.expressions import Expr, Role
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.expressions.nodes import in_order
from theory.settings.online import BEST_LOSS, COMPARATOR, EXCESS, LEARNER_LOSS, REGRET

ROUNDING = 1e-11
"""The relative error allowed to a sum over rounds: 2¹⁵ additions at a time, each off by 2⁻⁵³."""


def magnitudes(*sides: Expr) -> dict[Expr, Expr]:
    """For each measured number in the sides, the size of what was added up to make it."""
    # A point is known only to its last digit, and the gradients turn that into an error of loss.
    reach = op.PEAK(op.NORM(op.ITERATE)) + op.NORM(COMPARATOR)
    losses = op.SUM(op.ABS(op.LOSS)) + op.ABS(BEST_LOSS) + reach * op.SUM(op.NORM(op.GRADIENT))
    named = {COMPARATOR: COMPARATOR, **dict.fromkeys((REGRET, LEARNER_LOSS, BEST_LOSS), losses)}
    found = {}

    def as_one_number(node: Expr) -> Expr | None:
        """⟨Σv, u⟩ is taken whole, which spares a run the sum of |v| in every coordinate."""
        if node.op is op.DOT and node.args[0].op is op.SUM and node.args[1] is COMPARATOR:
            found[node] = op.SUM(op.NORM(_uncancelled(*node.args[0].args))) * op.NORM(COMPARATOR)
            return op.ONE
        return node if node.op.role == Role.STATISTIC else None

    others = statistics_in([side.rewrite(as_one_number) for side in sides])
    found |= {statistic: _magnitude(statistic) for statistic in in_order(others)}
    return found | {name: size for name, size in named.items() if op.TOGETHER(*sides).has(name)}


def statistics_in(formulas: Collection[Expr]) -> set[Expr]:
    """The outermost ones, besides the two that the best point supplies."""
    found = set()

    def note(node: Expr) -> Expr | None:
        if node.op.role == Role.STATISTIC:
            found.add(node)
        return node if node in found else None

    op.TOGETHER(*formulas).rewrite(note)
    return found - {REGRET, BEST_LOSS}


def rounding_error(evaluate: Evaluator, side: Expr, sizes: Mapping[Expr, Expr]) -> Array:
    """Move each measured number by its own error in turn, and add up how far the side moves."""
    value = evaluate(side)
    error = ROUNDING * np.abs(value)
    for number, size in sizes.items():
        if side.has(number):
            shift = ROUNDING * np.abs(evaluate(size))
            # Unequal shifts of a vector's coordinates do not cancel in an inner product.
            shift = shift * np.cos(np.arange(shift.shape[-1]))
            up, down = (evaluate.given({number: evaluate(number) + s}) for s in (shift, -shift))
            error = error + np.fmax(np.abs(up(side) - value), np.abs(down(side) - value))
    return error


def _magnitude(statistic: Expr) -> Expr:
    (term,) = statistic.args
    size, one_sign = _uncancelled(term), term.op in (op.NORM, op.ABS, op.PARAMETER)
    one_sign |= term.op is op.POWER and term.args[1].integer == 2
    if size is term and (one_sign or statistic.op is not op.SUM):
        return statistic
    return (op.PEAK if statistic.op is op.LEAST else statistic.op)(op.ABS(size))


@lru_cache(maxsize=4096)
def _uncancelled(term: Expr) -> Expr:
    """The term, with the parts of each sum in it given one sign."""
    kind, parts = term.op, map(_uncancelled, term.args)
    if term is EXCESS:
        return op.ABS(op.LOSS) + op.ABS(EXCESS)
    if kind is op.WHERE:
        return kind(term.args[0], *map(_uncancelled, term.args[1:]))
    if kind in (op.AT, op.UPTO):
        return kind(op.ABS(next(parts)), term.args[1])
    if kind in (op.ADD, op.SUBTRACT, op.MAXIMUM, op.MINIMUM):
        return op.ADD(*map(op.ABS, parts))
    if kind is op.DOT:
        return op.MULTIPLY(*map(op.NORM, parts))
    if kind in (op.TOTAL, op.MEAN):
        return kind(*map(op.ABS, parts))
    if kind is op.DIVIDE or (kind is op.POWER and (term.args[1].value or 0) > 0):
        return kind(next(parts), term.args[1])
    grows = kind in (op.MULTIPLY, op.NEGATIVE, op.SQRT, op.ABS) or kind.role == Role.REDUCTION
    return kind(*parts) if grows else term
