"""A bound on regret, held against horizons that no run reaches.

The losses are ±x on [-1/2, 1/2], so G = D = 1 and every gradient has the length 1. A bound that
reads no more of a run than that is then a function of T alone.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from theory.catalogue import find_rule, parameters_of
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr, Role
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import Formula
from theory.methods.graph import Graph
from theory.settings import Statement, online, resolve
from verify.decisions.far_horizons import NAME, Bound, doubt
from verify.decisions.short_games import formulas_of
from verify.decisions.targets import strongest
from verify.kernel.intervals import Unproved
from verify.verdicts import Attempt, Verdict

MEASURED = (256, 1024, 4096)
_UNAVOIDABLE = math.sqrt(1 / 8)
"""Against fair coins, any method's expected regret is E|Σ g|/2, which is at least this times √T."""
_SWITCHES = 512
"""So many rounds to switch in are tried, most of them late."""
_ARRIVED = 1 / 8
"""Regret above this share of T may be that of a method which has yet to cross the interval."""
_FALLEN = 100
"""From 2¹⁶ to the farthest horizon, one over log T falls by about twice this factor."""
_ONE = (op.DIMENSION, online.DISTANCE, online.SPAN, online.DIAMETER, online.BOUNDED)
_CONSTANTS = dict.fromkeys((*_ONE, op.BUILT_IN.named("G")), op.ONE) | {online.CONVEXITY: op.ZERO}


def far_horizons(claim: Claim) -> Attempt:
    found = []
    for given in parameters_of(claim):
        with suppress(InputError, Unproved):
            found.append(_attempt(*_read(claim, given)))
    needs = "a bound on regret in G, D, T, the parameters and the gradients' lengths"
    untried = Attempt(NAME, f"not tried, since that needs {needs}, for long runs of linear losses")
    return strongest([*found, untried])


def is_sublinear(claim: Claim, readings: Mapping[str, str]) -> bool:
    """Whether its bound over T is seen to fall on and on, if only as one over a logarithm."""
    with suppress(InputError, Unproved):
        bound, *_ = _read(claim, {**claim.parameters, **readings})
        return bool(bound.first_below(float(bound.at(2**16).low) / _FALLEN, 2**16, 1))
    return False


def _read(claim: Claim, given: Mapping[str, Formula]) -> tuple[Bound, Graph, dict[Expr, Expr]]:
    """With the rule's graph and its parameters. It stops unless the bound is one of T alone."""
    rule = find_rule(claim.method)
    settings = formulas_of(rule, given)
    statement = resolve(claim, rule, settings.readings)
    if statement.quantity is not online.REGRET or claim.limit:
        raise Unproved("it is no bound on regret")
    values = {k: v.substitute(_CONSTANTS) for k, v in settings.definitions.items()}
    bound = Bound(_with_unit_gradients(statement), values | _CONSTANTS)
    bound.at(MEASURED[-1])
    return bound, statement.graph, values


def _attempt(bound: Bound, graph: Graph, values: dict[Expr, Expr]) -> Attempt:
    if doublings := bound.first_below(_UNAVOIDABLE, 1, 1 / 2):
        reason = f"at T = 2^{doublings} the bound is below G·D·√(T/8), which no method can keep to"
        return Attempt(NAME, reason, Verdict.INCONCLUSIVE)
    graph = graph.essential().rewritten(lambda formula: formula.substitute(values))
    parts = np.array([_parts_of_regret(graph, horizon) for horizon in MEASURED]).T
    # Each part has its own power of T, and the lower would hide the higher in their sum.
    for attained in parts if parts[:, -1].sum() < _ARRIVED * MEASURED[-1] else ():
        where = "on losses that turn against the method"
        if found := doubt(bound, MEASURED, attained, values.values(), where):
            return found
    return Attempt(NAME, "the bound keeps up with √T, and with the trend of the method's regret")


def _with_unit_gradients(statement: Statement) -> Statement:
    def on_a_line(node: Expr) -> Expr:
        if node.op.role == Role.REDUCTION:
            whole = op.MULTIPLY(*node.args) if node.op is op.DOT else node.args[0]
            node = whole if node.op in (op.TOTAL, op.MEAN, op.DOT) else op.ABS(whole)
        g = op.GRADIENT
        return op.ONE if node in (op.ABS(g), g**2, g * g) else node

    tests = {words: test.transform(on_a_line) for words, test in statement.assumptions.items()}
    return replace(statement, bound=statement.bound.transform(on_a_line), assumptions=tests)


def _parts_of_regret(graph: Graph, horizon: int) -> tuple[float, float]:
    """That if each gradient has the sign of x, and the most that a switch to -1 for good adds.

    The first is about the sum of the steps, and the second about one over the last step.
    """
    switches = horizon + 2 - np.geomspace(horizon, 1, _SWITCHES)[:, None]
    x, losses, total = np.zeros((3, _SWITCHES, 1))
    memory, entries = graph.remembered, dict.fromkeys(graph.remembered, x)
    for t in range(1, horizon + 1):
        g = np.where((t < switches) & (x >= 0), 1.0, -1.0)
        seen = {op.ITERATE: x, op.GRADIENT: g, op.LOSS: g * x, op.ROUND: t, op.HORIZON: horizon}
        evaluate = Evaluator(seen | entries | {op.DIMENSION: 1})
        entries = {entry: evaluate(new) for entry, new in memory.items()}
        x, losses, total = np.clip(x + evaluate(graph.step), -0.5, 0.5), losses + g * x, total + g
    regrets = (losses + abs(total) / 2).ravel()
    return regrets[-1], regrets.max() - regrets[-1]
