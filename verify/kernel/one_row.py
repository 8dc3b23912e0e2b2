"""What a claim about finite sums says of a sum of one loss, which is just a smooth function.

The row may be repeated, if each step takes all the copies. A round is then one step, every gradient
is the full one, and σ* is 0. In both settings L and μ are any bounds on the curvature.
"""

from dataclasses import replace

from theory.catalogue import find_smooth_method
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.printing import written
from theory.methods.parameters import Settings
from theory.settings import Statement, finite_sum, smooth

SETTINGS = (smooth.STRONGLY_CONVEX, smooth.CONVEX)
_MEANINGS = {"s": "t", "L_P": "L", "sigma": "0", "distance_0": "R"}


def on_one_row(statement: Statement, settings: Settings, on: str, copies: int) -> Claim:
    """A claim that follows from this one, with these values of the method's parameters."""
    claim = statement.claim
    rule = find_smooth_method(claim.method)
    if on not in SETTINGS or claim.limit or smooth.has_penalty(rule.graph(settings.readings)):
        raise InputError(f"one row speaks only of a bound without prox, on {' or '.join(SETTINGS)}")
    meanings = _MEANINGS | {"n": str(copies)} | ({"mu": "0"} if on == smooth.CONVEX else {})
    meanings |= {"mu_each": "mu"}
    clash = {*meanings, *smooth.KNOWN_BEFOREHAND} & {*rule.defaults, *claim.definitions}
    if clash := clash | {*settings.values} & {*claim.definitions}:
        raise InputError(f"{min(clash)} must keep its usual meaning")
    # On a finite sum such an assumption is about every round, and here it would be about the last.
    changing: set[Expr] = set()
    for parameter, formula in settings.definitions.items():
        if formula.has(op.ROUND, op.OUTER_ROUND, *changing):
            changing.add(parameter)
    counts = map(op.PARAMETER.named, finite_sum.counts(rule))
    if changing & op.TOGETHER(*statement.assumptions.values(), *counts).variables:
        raise InputError(
            "on one row, a parameter that changes cannot be a count or in an assumption"
        )
    values = {name: written(value) for name, value in settings.values.items()}
    # The size of a mini-batch is no parameter of the rule itself.
    others = {name: value for name, value in values.items() if name not in rule.defaults}
    tests = list(claim.assumptions.items())
    for need in settings.requirements:
        always = f"least({written(op.as_number(need.condition))}) == 1"
        tests.append((f"the method requires that {need}", always))
    tests += [(f"{name} takes every row", f"least({name}) == n") for name in others]
    assumptions: dict[str, str] = {}
    for words, test in tests:
        while words in assumptions:
            words += " "
        assumptions[words] = test
    return replace(
        claim,
        on=on,
        proof=None,
        parameters={name: value for name, value in values.items() if name in rule.defaults},
        definitions={**meanings, **others, **claim.definitions},
        assumptions=assumptions,
        stand_ins={},
    )
