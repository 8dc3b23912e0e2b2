"""The loop of online learning: predict, suffer a loss, take the rule's step, project."""

from dataclasses import replace
from functools import lru_cache

from online_convex.compiled import idling
from online_convex.compiled.factoring import factored
from online_convex.compiled.fusion import Place, prepared
from online_convex.compiled.layouts import L2, ROW, SLOPE, Layout
from online_convex.compiled.projections import RADIUS, projected, weights_of
from online_convex.compiled.rounds import Assignments, Builder, Program
from online_convex.compiled.row_walks import joined, nested
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.nodes import in_order
from theory.expressions.operations import ITERATE
from theory.methods.tracing import Graph
from theory.settings.losses import PREDICTION, Loss

_TEMPLATE = """
def loop(features, labels, weights, chosen, row, first, last, shared, shared_places, own_,
         own_places, kind, l2, domain, radius, spread_, d, x_, scalars_, tensors_, vectors_, parts_,
         metric_, edges, registers, logbook):
    $views
    $resume
    for i in range(first, last):
        following = row + 1 if row + 1 < len(labels) else 0
        $load
        $predict
        y = labels[row]
        $adversary
        $loss
        slope = slope * weights[row]
        loss = weights[row] * value + penalty
        $rule
        $project
        $unload
        if len(logbook):
            for slot in range(len(registers)):
                logbook[i, slot] = registers[slot]
        row = following
    $suspend
"""
_SPREAD = """for p in range(features[2][row], features[2][row + 1]):
    spread_[features[1][p]] = {}"""
_FETCH = """
    soon = features[1][min(p + uint64(96), uint64(len(features[1]) - 1))]
    prefetch(x_, int64(soon) * {})"""
"""Within the walk along a sparse row, it starts to fetch a coordinate that a later row has."""
_PROJECT = (
    "project(x_[:d], domain, radius, metric_[:d])",
    "project_each(x_[: d * {0}], {0}, domain, radius, metric_[: d * {0}])",
)
_NEXT_ROW = op.LOCAL.named("next row", Shape.VECTOR)


@lru_cache(maxsize=256)
def online_program(
    graph: Graph,
    losses: tuple[Loss, ...],
    sparse: bool,
    penalised: bool,
    adversary: Expr | None,
    statistics: tuple[Expr, ...],
    lanes: int,
    domain: int,
    may_gather: bool,
) -> Program:
    """The loop for a rule. Parameters, the radius and the choice among `losses` are its inputs.

    `may_gather` says that nothing but the rule moves the coordinates that a sparse row lacks.
    """
    gathers = may_gather and idling.idles(graph, statistics)
    whole = op.TOGETHER(graph.whole, 0 if adversary is None else adversary, *statistics)
    layout = Layout.of(whole, sparse, lanes, gathers)
    spreads = sparse and not gathers
    builder = Builder(lanes, layout.along_row if gathers else layout.everywhere)
    builder.inputs |= {
        ROW: Place("spread[j]" if spreads else layout.feature(), Shape.VECTOR),
        _NEXT_ROW: Place(layout.feature("following", "following * d + 1024"), Shape.VECTOR),
        SLOPE: Place("slope"),
        L2: Place("l2"),
        RADIUS: Place("radius"),
    }
    l2 = L2 if penalised else op.ZERO
    assignments, formula = builder.assignments(graph, statistics), projected(graph, domain)
    if formula:
        assignments[-1] = (builder.inputs[ITERATE], formula)
    elif metric := weights_of(graph):
        assignments.insert(0, (Place("metric[j]", Shape.VECTOR), metric))
    gradient = {op.GRADIENT: SLOPE * ROW + l2 * ITERATE}
    assignments = [
        (place, prepared(factored(new.substitute(gradient)))) for place, new in assignments
    ]
    load = _SPREAD.format("features[0][p]") if spreads else ""

    # Whatever needs neither the loss nor its slope is summed in the same pass as the prediction.
    known = {node: Place(f"early{i}") for i, node in enumerate(_early(assignments))}
    first = [(place, node) for node, place in known.items()]
    first.append((builder.inputs[PREDICTION], op.DOT(ROW, ITERATE)))
    first.append((Place("penalty"), folded(0.5 * l2 * op.DOT(ITERATE, ITERATE))))
    # The rule's own pass sums them for the next round, which at the end of the rows is not known.
    looks_ahead = formula is not None and not sparse
    carried = [
        (at, new) for at, new in first if looks_ahead and new.variables <= {ROW, ITERATE, L2}
    ]
    ahead = {ROW: _NEXT_ROW, ITERATE: assignments[-1][1]}
    assignments += [(place, factored(new.substitute(ahead))) for place, new in carried]
    predict = nested("if row == 0:", builder.block(carried)) if carried else ""
    fetching = builder.walk._replace(header=builder.walk.header + _FETCH.format(lanes) * gathers)
    rest = [pair for pair in first if pair not in carried]
    predict = joined([predict, builder.block(rest, fetching)])
    builder.inputs |= known
    # They outlast a call, so that no rounding depends on where a run is cut into stretches.
    kept = {at.code: builder.slot(op.LOCAL.named(at.code)).code for at, _ in carried}

    views = layout.views(
        "x vectors metric" + (" spread" if layout.by_eights else ""), "own scalars tensors parts"
    )
    program = builder.finish(
        _TEMPLATE,
        views=("spread = spread_\n" if not layout.by_eights else "") + views,
        resume=joined(f"{name} = {slot}" for name, slot in kept.items()),
        suspend=joined(f"{slot} = {name}" for name, slot in kept.items()),
        load=load,
        predict=predict,
        adversary=""
        if adversary is None
        else builder.block([(Place("y = chosen[row]"), adversary)]),
        loss=builder.losses(losses),
        rule=builder.block(assignments),
        project="" if formula else _PROJECT[lanes > 1].format(lanes),
        unload=_SPREAD.format("0.0") if spreads else "",
    )
    return replace(program, gathers=gathers, has_metric=bool(weights_of(graph) and not formula))


def _early(assignments: Assignments) -> list[Expr]:
    found = {
        node
        for _, new in assignments
        for node in new.find(Role.REDUCTION)
        if node.shape == Shape.SCALAR and not node.has(SLOPE, op.LOSS)
        if not any(argument.has(Role.REDUCTION) for argument in node.args)
    }
    return in_order(found)
