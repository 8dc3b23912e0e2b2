"""The falsifier's counterexample, made small enough to have G ≤ 1 and D ≤ 1."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

from theory.errors import InputError
from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.printing import written
from theory.methods.rule import Rule
from theory.settings import ONLINE
from theory.settings.patterns import Pattern
from verify.analysis.answers import Answer, refuted
from verify.falsifier.budget import Budget
from verify.falsifier.certifying import certify
from verify.falsifier.rule_probe import RuleProbe
from verify.falsifier.screening import Suspect
from verify.falsifier.search import search

BUDGET = 4
"""Seconds of counted work, half of what `falsify` has. The clock may run to `PATIENCE` times it."""
PATIENCE = 8
WIDTH = Fraction(1, 2)
"""A box with such sides has a diameter of at most 1 in the falsifier's 1 to 4 dimensions."""


def refutation(
    rule: Rule, readings: Mapping[str, str], values: Mapping[Expr, Expr]
) -> Answer | None:
    """The falsifier would divide a constant step by √t, and so is asked only if the step falls."""

    def probe(dimension: int) -> RuleProbe:
        own = {op.DIMENSION: number(dimension)}
        given = {name.label: written(folded(v.substitute(own))) for name, v in values.items()}
        return RuleProbe(rule, given | dict(readings))

    if rule.has_step and not values[op.PARAMETER.named("alpha")].has(op.ROUND):
        return None
    try:
        on_a_line = probe(1)
    except InputError:
        return None
    budget = Budget(BUDGET, PATIENCE)

    def certified(suspect: Suspect) -> dict[str, Any] | str:
        small = replace(suspect, pattern=_within_bounds(suspect.pattern))
        return certify(probe(small.pattern.dimension), budget, small)

    found = search(on_a_line, 0, budget, certified)
    if not (found.certificate and found.confirmation):
        return None
    pattern, certificate = _within_bounds(found.confirmation.pattern), found.certificate
    best, far = (
        pattern.best,
        pattern.best + pattern.away * WIDTH if pattern.centred else pattern.far,
    )
    low, high = sorted(map(float, (best, far)))
    step = f"with the step {certificate['parameters']['alpha']}, " if rule.has_step else ""
    reason = (
        f"{step}on {pattern.loss} losses with the gradients {pattern} over and over, it leaves "
        f"the best point of [{low:g}, {high:g}] and stays away, so that its regret grows as T"
    )
    return refuted(ONLINE.name, certificate | {"far": str(far)}, reason, witness=found.confirmation)


def _within_bounds(pattern: Pattern) -> Pattern:
    """A quadratic loss is steeper than its g by as much as the box is wide."""
    steepest = max(math.hypot(*row) for _, row in pattern.phases)
    steepest *= 1 + float(WIDTH) * (pattern.loss == "quadratic")
    return replace(pattern, exponent=min(pattern.exponent, -math.ceil(math.log10(steepest))))
