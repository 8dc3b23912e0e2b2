"""The loop of online learning: predict, suffer a loss, take the rule's step, project."""

from dataclasses import replace
from functools import lru_cache
from textwrap import indent

from online_convex.compiled import idling
from online_convex.compiled.factoring import factored
from online_convex.compiled.fusion import Place, prepared
from online_convex.compiled.layouts import L2, ROW, SLOPE, Layout
from online_convex.compiled.rounds import Assignments, Builder, Program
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
        if domain:
            $project
        $unload
        if len(logbook):
            for slot in range(len(registers)):
                logbook[i, slot] = registers[slot]
        row = following
"""
_SPREAD = """for p in range(features[2][row], features[2][row + 1]):
    spread_[features[1][p]] = {}"""
_FETCH = """if d > 2**15 and row + 8 < len(labels):
    for p in range(features[2][row + 2], features[2][row + 3]):
        prefetch(x_, int64(features[1][p]) * {})
    for p in range(features[2][row + 7], features[2][row + 8], 8):
        prefetch(features[0], int64(p))
        prefetch(features[1], int64(p))"""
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
    may_gather: bool,
) -> Program:
    """The loop for a rule. Parameters, the domain and the choice among `losses` are its inputs.

    `may_gather` says that nothing but the rule moves the coordinates that a sparse row lacks.
    """
    gathers = may_gather and idling.idles(graph, statistics)
    whole = op.TOGETHER(graph.whole, 0 if adversary is None else adversary, *statistics)
    layout = Layout.of(whole, sparse, lanes, gathers)
    spreads = sparse and not gathers
    builder = Builder(lanes, layout.along_row if gathers else layout.everywhere)
    builder.inputs |= {
        ROW: Place("spread[j]" if spreads else layout.feature(), Shape.VECTOR),
        _NEXT_ROW: Place(layout.feature("following", "streamed"), Shape.VECTOR),
        SLOPE: Place("slope"),
        L2: Place("l2"),
    }
    l2 = L2 if penalised else op.ZERO
    assignments = builder.assignments(graph, statistics)
    gradient = {op.GRADIENT: SLOPE * ROW + l2 * ITERATE}
    assignments = [
        (place, prepared(factored(new.substitute(gradient)))) for place, new in assignments
    ]
    new_x, load = assignments[-1][1], _SPREAD.format("features[0][p]") if spreads else ""
    if gathers:
        load = _FETCH.format(lanes)

    # Whatever needs neither the loss nor its slope is summed in the same pass as the prediction.
    known = {node: Place(f"early{i}") for i, node in enumerate(_early(assignments))}
    first = [(place, node) for node, place in known.items()]
    first.append((builder.inputs[PREDICTION], op.DOT(ROW, ITERATE)))
    first.append((Place("penalty"), folded(0.5 * l2 * op.DOT(ITERATE, ITERATE))))
    predict = builder.block(first)
    builder.inputs |= known
    # Without a projection, the rule's last pass also predicts for the next round.
    if not sparse and all(new.variables <= {ROW, ITERATE, L2} for _, new in first):
        ahead = {ROW: _NEXT_ROW, ITERATE: new_x}
        assignments += [(place, new.substitute(ahead)) for place, new in first]
        predict = f"if domain or i == first:\n{indent(predict, '    ')}"

    carried = " = ".join([*(place.code for place, _ in first), "0.0"])
    views = layout.views(
        "x vectors metric" + (" spread" if layout.by_eights else ""), "own scalars tensors parts"
    )
    program = builder.finish(
        _TEMPLATE,
        views=("spread = spread_\n" if not layout.by_eights else "") + f"{views}\n{carried}",
        load=load,
        predict=predict,
        adversary=""
        if adversary is None
        else builder.block([(Place("y = chosen[row]"), adversary)]),
        loss=builder.losses(losses),
        rule=builder.block(assignments),
        project=_PROJECT[lanes > 1].format(lanes),
        unload=_SPREAD.format("0.0") if spreads else "",
    )
    return replace(program, gathers=gathers)


def _early(assignments: Assignments) -> list[Expr]:
    found = {
        node
        for _, new in assignments
        for node in new.find(Role.REDUCTION)
        if node.shape == Shape.SCALAR and not node.has(SLOPE, op.LOSS)
        if not any(argument.has(Role.REDUCTION) for argument in node.args)
    }
    return in_order(found)
