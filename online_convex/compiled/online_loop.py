"""The loop of online learning: predict, suffer a loss, take the rule's step, project."""

from functools import lru_cache

import sympy

from online_convex.compiled.factoring import factored
from online_convex.compiled.fusion import Place
from online_convex.compiled.rounds import Builder, Program
from theory import nodes
from theory.losses import PREDICTION, Loss
from theory.nodes import ITERATE, Expr, Level
from theory.tracing import Graph

_TEMPLATE = """
def loop(features, labels, weights, chosen, row, first, last, table_, kind, l2, domain, radius,
         spread, x_, scalars_, tensors_, vectors_, parts_, metric_, edges):
    $views
    d = len(x)
    for i in range(first, last):
        $load
        $predict
        y = labels[row]
        $adversary
        $loss
        slope = slope * weights[row]
        loss = weights[row] * value + penalty
        $rule
        if domain:
            project(x_, domain, radius, metric_)
        $unload
        row = row + 1 if row + 1 < len(labels) else 0
"""
_SPREAD = """for p in range(features[2][row], features[2][row + 1]):
    spread[features[1][p]] = {}"""
_FETCH = "prefetch(features, (row + 1) * d + j)"
_ARRAYS = ("table", "x", "scalars", "tensors", "vectors", "parts", "metric")
_ROW, _SLOPE, _L2 = sympy.symbols("row slope l2")


@lru_cache(maxsize=256)
def online_program(
    graph: Graph,
    losses: tuple[Loss, ...],
    sparse: bool,
    penalised: bool,
    adversary: Expr | None,
    statistics: tuple[Expr, ...],
    lanes: int,
) -> Program:
    """The loop for a rule. Parameters, the domain and the choice among `losses` are its inputs."""
    builder = Builder(lanes)
    feature = Place("spread[j]" if sparse else "features[row, j]", Level.VECTOR)
    builder.inputs |= {_ROW: feature, _SLOPE: Place("slope"), _L2: Place("l2")}
    l2 = _L2 if penalised else 0
    gradient = {nodes.GRADIENT: _SLOPE * _ROW + l2 * ITERATE}
    assignments = builder.assignments(graph, statistics)
    levels = builder.levels()
    assignments = [
        (place, factored(expr.xreplace(gradient), levels)) for place, expr in assignments
    ]

    # Whatever needs neither the loss nor its slope is summed in the same pass as the prediction.
    early = sorted(
        {
            node
            for _, expr in assignments
            for node in expr.atoms(nodes.Reduction)
            if node.level == Level.SCALAR and not node.has(_SLOPE, nodes.LOSS)
            if not any(argument.has(nodes.Reduction) for argument in node.args)
        },
        key=sympy.default_sort_key,
    )
    known = {node: Place(f"early{number}") for number, node in enumerate(early)}
    first = [(place, node) for node, place in known.items()]
    first.append((builder.inputs[PREDICTION], nodes.Inner(_ROW, ITERATE)))
    first.append((Place("penalty"), sympy.Rational(1, 2) * l2 * nodes.Inner(ITERATE, ITERATE)))
    predict = builder.block(first)
    builder.inputs |= known
    return builder.finish(
        _TEMPLATE,
        views="\n".join(f"{name} = {'packed' * (lanes > 1)}({name}_)" for name in _ARRAYS),
        load=_SPREAD.format("features[0][p]") if sparse else "",
        predict=predict,
        adversary=""
        if adversary is None
        else builder.block([(Place("y = chosen[row]"), adversary)]),
        loss=builder.losses(losses, with_value=True),
        rule=builder.block(assignments, "" if sparse or lanes > 1 else _FETCH),
        unload=_SPREAD.format("0.0") if sparse else "",
    )
