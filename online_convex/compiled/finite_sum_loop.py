"""The loop of a method on a finite sum, written from its graph.

One call runs some whole rounds, or a stretch of one long round. A step that takes a branch with a
pass over all rows is rare, so every other step gets code of its own that knows of no such branch.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce

from online_convex.compiled.deferred import deferred
from online_convex.compiled.fusion import Place
from online_convex.compiled.layouts import SLOPE
from online_convex.compiled.linear_models import has_compact_tables, on_linear_model
from online_convex.compiled.oracles import FORGET, Oracles
from online_convex.compiled.rounds import Program
from online_convex.compiled.row_walks import COSTLY, joined
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.methods.graph import Graph
from theory.settings.losses import PREDICTION, Loss

_TEMPLATE = """
def loop(d, x_, scalars, tensors, vectors_, parts, metric_, edges, work_, tables_, slopes,
         first_round, steps_before, opens, closes, first_steps, taken,
         recorded, record, costs, shared, shared_places,
         $draws
         features, labels, l2, l1):
    $views
    n, step, records = len(labels), 0, 0
    $locals
    for r in range(len(taken)):
        s, t, i, cost = first_round + r, first_steps[r], r, 0
        $forget
        if opens:
            $opening
        for inner in range(steps_before + 1, steps_before + taken[r] + 1):
            t, i = first_steps[r] + inner - 1, len(taken) + step
            $step
            step += 1
        $settle
        if closes:
            t, i = first_steps[r], r
            $closing
        costs[r] += cost
        $measure
        if not squares < inf or not finite(scalars, tensors, vectors_[:0]):
            return r
        if closes and recorded[r]:
            for j in range(d):
                $record
            records += 1
    return len(taken)
"""


@dataclass(frozen=True)
class FiniteSumProgram:
    """A compiled loop, and the lengths of the arrays that it needs beside the registers.

    The loop returns how many rounds stayed finite. If a row was asked for beyond the end of the
    kth draw, it returns -1 - k.
    """

    program: Program
    vectors: int
    tables: int
    compact: bool
    """Whether a table has a number for each row, and not a vector."""
    slopes: int
    gathers: bool
    """Whether a usual step touches only the coordinates that its rows have."""


def _usual(new: dict[Expr, Expr]) -> tuple[list[Expr], dict[Expr, Expr]]:
    """Tests under which a step passes over all rows in no branch, and its assignments then."""
    tests: list[Expr] = []
    while True:
        for node in op.TOGETHER(*new.values()).find(op.WHERE):
            test, passes = node.args[0], [branch.has(op.ALL_ROWS) for branch in node.args[1:]]
            if passes[0] != passes[1] and not test.shape and not test.has(Role.REDUCTION, *COSTLY):
                break
        else:
            return tests, new
        tests.append(op.NOT(test) if passes[0] else test)
        decided = {test: op.FALSE if passes[0] else op.TRUE}
        new = {old: folded(value.substitute(decided)) for old, value in new.items()}


@lru_cache(maxsize=256)
def finite_sum_program(
    graph: Graph, loss: Loss, sparse: bool, l2: bool, l1: bool, as_written: bool = False
) -> FiniteSumProgram:
    """The loop for a graph of `sizes.specialised`. No size or other value is compiled in."""
    compact = has_compact_tables(graph, l2, as_written)
    graph = on_linear_model(graph, l2, l1, compact)
    oracles, loop = Oracles(graph, loss, sparse, compact), graph.loop
    builder, output = oracles.builder, op.MEMORY.named("output", Shape.VECTOR)
    ending = graph.remembered | ({output: graph.output} if graph.output else {})
    for variable in (*ending, *(loop.variables.values() if loop else ())):
        if variable not in oracles.tables:
            builder.inputs[variable] = builder.slot(variable)
    ending[op.ITERATE] = graph.next_iterate

    opening = closing = settle = reset = ""
    stepping = ending
    if loop:
        first = {loop.variables[name]: value for name, value in loop.first}
        stepping = {loop.variables[name]: value for name, value in loop.following}
        for variable, value in first.items():
            if value.op is op.TABLE and variable not in stepping:
                oracles.share_table(variable, value)
        # What the round's start works out at the snapshot spares the steps a walk along the row.
        points = {node.args[0] for node in op.TOGETHER(*stepping.values()).find(op.BATCH_GRADIENT)}
        wanted = {SLOPE: op.ITERATE in points, PREDICTION: sparse and l2}
        keep = [what for what in wanted if wanted[what] and compact]
        opening = oracles.block(first, keep)

    tests, usual = _usual(stepping)
    # On one dense row, a single pass over the coordinates is as quick.
    batches = not all(
        oracles.is_single(n.args[1]) for n in op.TOGETHER(*usual.values()).find(*COSTLY)
    )
    lazy = deferred(oracles, usual) if sparse or batches else None
    step = lazy.step if lazy else oracles.step(usual)
    if lazy:
        reset, settle = lazy.reset, lazy.settle
    if tests:
        rare = joined([settle, oracles.block(stepping), FORGET])
        step = oracles.branches(reduce(op.AND, tests), step, rare)
    if loop:
        closing = oracles.block(ending)

    arrays = [f"drawn_{draw.variable.label}, starts_{draw.variable.label}," for draw in graph.draws]
    views = oracles.layout.views("x vectors work" if compact else "x vectors work tables", "")
    point = f"vectors_[{builder.slots[output][1]}, j]" if graph.output else "x_[j]"
    # v - v is 0 unless v has overflowed.
    overflows = [op.TOTAL(v - v) for v in ending if v in builder.slots and v.shape == Shape.VECTOR]
    program = builder.finish(
        _TEMPLATE,
        draws=" ".join(arrays),
        views=joined([views, "tables = tables_" if compact else ""]),
        locals=joined([oracles.prologue, reset]),
        forget=FORGET,
        opening=opening or "pass",
        step=step,
        settle=settle,
        closing=closing or "pass",
        measure=builder.block(
            [(Place("squares"), op.ADD(op.DOT(op.ITERATE, op.ITERATE), *overflows))]
        ),
        record=f"record[records, j] = {point}",
    )
    vectors, tables, slopes = (len(set(rows.values())) for rows in oracles.numbers.values())
    return FiniteSumProgram(program, vectors, tables, compact, slopes, sparse and bool(lazy))
