"""Whether a round leaves alone the coordinates that its row does not have.

It then costs only the row's non-zeros. That is so for gradient descent and AdaGrad, and not for
momentum, which moves every coordinate in every round.
"""

from collections.abc import Collection

from theory.expressions import Expr, Role
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.operations import GRADIENT
from theory.methods.tracing import Graph


def idles(graph: Graph, statistics: Collection[Expr]) -> bool:
    new = graph.remembered
    whole = op.TOGETHER(graph.step, *new.values(), *statistics)
    return (
        not whole.has(op.TENSOR_NORM)
        and _idle(graph.step) is op.ZERO
        and all(_idle(value) is entry for entry, value in new.items() if entry.shape)
        and all(s.op is op.SUM and _idle(s.args[0]) is op.ZERO for s in statistics if s.shape)
        and all(op.ZERO in map(_idle, node.args) for node in whole.find(Role.REDUCTION))
    )


def _idle(expr: Expr) -> Expr:
    """Its value at a coordinate whose gradient is 0."""
    reductions = {node: node for node in expr.find(Role.REDUCTION)}
    return folded(expr.substitute(reductions | {GRADIENT: op.ZERO}), defined=True)
