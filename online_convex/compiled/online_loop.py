"""The loop of online learning: predict, suffer a loss, take the rule's step, project."""

from functools import lru_cache

from online_convex.compiled.fusion import Place
from online_convex.compiled.rounds import COMMON_INPUTS, Builder, Program
from theory.losses import Loss
from theory.nodes import Expr
from theory.tracing import Graph

_TEMPLATE = """
def loop(features, labels, weights, chosen, row, first, last, table, kind, l2, domain, radius,
         spread, x, scalars, tensors, vectors, parts, metric, edges):
    d = len(x)
    for i in range(first, last):
        $load
        z = squares = 0.0
        for j in range(d):
            z = accumulate(z, FEATURE * x[j])
            squares = accumulate(squares, x[j] * x[j])
        y = labels[row]
        $adversary
        $loss
        slope *= weights[row]
        loss = weights[row] * value + 0.5 * l2 * squares
        $rule
        if domain:
            project(x, domain, radius, metric)
        $unload
        row = row + 1 if row + 1 < len(labels) else 0
"""
_SPREAD = """for p in range(features[2][row], features[2][row + 1]):
    spread[features[1][p]] = {}"""


@lru_cache(maxsize=256)
def online_program(
    graph: Graph,
    losses: tuple[Loss, ...],
    sparse: bool,
    adversary: Expr | None,
    statistics: tuple[Expr, ...],
) -> Program:
    """The loop for a rule. Parameters, the domain and the choice among `losses` are its inputs."""
    builder = Builder()
    feature = "spread[j]" if sparse else "features[row, j]"
    response = ""
    if adversary is not None:
        response = builder.fusion.block(COMMON_INPUTS, [(Place("y = chosen[row]"), adversary)])
    return builder.finish(
        _TEMPLATE.replace("FEATURE", feature),
        load=_SPREAD.format("features[0][p]") if sparse else "",
        adversary=response,
        loss=builder.losses(losses, with_value=True),
        rule=builder.rule(graph, f"slope * {feature} + l2 * x[j]", statistics),
        unload=_SPREAD.format("0.0") if sparse else "",
    )
