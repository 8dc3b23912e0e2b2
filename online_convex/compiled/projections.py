"""The projections that have a formula, which a loop makes in the same passes as the rule's step."""

from online_convex.compiled.helpers import BALL, BOX, SPACE
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.methods.graph import Graph

RADIUS = op.LOCAL.named("radius")


def weights_of(graph: Graph) -> Expr | None:
    """The rule's metric, unless it is alike in all coordinates and so changes no projection."""
    return graph.metric if graph.metric and graph.metric.shape else None


def in_box(point: Expr, metric: Expr | None = None) -> Expr:
    below, fault = op.WHERE(op.LESS(RADIUS, point), RADIUS, point), point - point
    if metric:
        fault = op.WHERE(op.AT_LEAST(metric, 0), fault, op.ZERO / op.ZERO)
    return op.WHERE(op.LESS(below, -RADIUS), -RADIUS, below) + fault


def projected(graph: Graph, domain: int) -> Expr | None:
    """The next iterate, or None if it takes the search of `helpers.project`.

    As there, it is NaN if the point has overflowed or its metric is negative: v - v is 0 or NaN.
    """
    point, metric = op.ITERATE + graph.step, weights_of(graph)
    if domain == BOX:
        return in_box(point, metric)
    if domain == BALL and not metric:
        length = op.NORM(point)
        return (RADIUS + (length - length)) / op.MAXIMUM(RADIUS, length) * point
    return point if domain == SPACE else None
