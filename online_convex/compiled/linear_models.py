"""A method's graph, rewritten for losses of a linear model with the penalties l2 and l1.

A row's gradient at v is slope·a + l2·v, where a is the row. In the rewritten graph a gradient or a
loss stands for the part without l2, and a table's sum is a vector of the state, kept up to date.

A table that only ever takes its rows' gradients is *compact*: it holds one slope for each row. The
gradient of the l2 penalty is then never stored, and is added at x whenever the table is read.
"""

from dataclasses import replace

from online_convex.compiled.layouts import L2
from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.methods.graph import Entries, Graph
from theory.methods.tables import stores_gradients, tables_of

L1 = op.LOCAL.named("l1")


def has_compact_tables(graph: Graph, l2: bool, as_written: bool = False) -> bool:
    """`as_written` allows them only if they change nothing, as where none outlives its x."""
    if l2 and as_written and tables_of(graph) & {*graph.remembered}:
        return False
    stores = graph.whole.find(op.STORE)
    if not all(map(stores_gradients, stores)):
        return False
    gradients = [*graph.whole.find(op.TABLE), *(store.args[2] for store in stores)]
    return not l2 or all(node.args[0] is op.ITERATE for node in gradients)


def over_rows(node: Expr) -> Expr:
    """The gradient or loss of the whole sum as that of a batch."""
    batched = {op.FULL_GRADIENT: op.BATCH_GRADIENT, op.OBJECTIVE: op.BATCH_LOSS}.get(node.op)
    return batched(*node.args, op.ALL_ROWS) if batched else node


def on_linear_model(graph: Graph, l2: bool, l1: bool, compact: bool) -> Graph:
    """Afterwards LOOKUP and TABLE_SUM apply only to a variable or a TABLE node."""
    weight, tables = L2 if l2 else op.ZERO, tables_of(graph)
    filled = (
        {graph.loop.variables[name]: value for name, value in graph.loop.first}
        if graph.loop
        else {}
    )
    done: dict[Expr, Expr] = {}

    def penalised(part: Expr, point: Expr, count: Expr = op.ONE) -> Expr:
        return part + folded(weight * count) * point if l2 else part

    def size(table: Expr) -> Expr:
        table = filled.get(table, table)
        return graph.size_of(table.args[1]) if table.op is op.TABLE else op.ROWS

    def written(store: Expr) -> Expr:
        """The mean of what a STORE of the rewritten graph writes."""
        value = store.args[2]
        bare = stores_gradients(store) and not compact
        return penalised(value, value.args[0]) if bare else value

    def lookup(table: Expr, rows: Expr) -> Expr:
        if table.op is op.WHERE:
            return op.WHERE(table.args[0], *(lookup(part, rows) for part in table.args[1:]))
        return written(table) if table.op is op.STORE else op.LOOKUP(table, rows)

    def total(table: Expr) -> Expr:
        if table.op is op.WHERE:
            return op.WHERE(table.args[0], *map(total, table.args[1:]))
        if table.op is op.STORE:
            old, rows, _ = table.args
            return total(old) + graph.size_of(rows) * (written(table) - lookup(old, rows))
        if table.op is op.TABLE:
            part = op.TABLE_SUM(table)
            return part if compact else penalised(part, table.args[0], size(table))
        return table.op.named(f"sum of {table.label}", Shape.VECTOR)

    def rewrite(node: Expr) -> Expr:
        if node not in done:
            done[node] = rewritten(node, node.with_args(*map(rewrite, node.args)))
        return done[node]

    def rewritten(old: Expr, new: Expr) -> Expr:
        kind, args = new.op, new.args
        if kind is op.BATCH_GRADIENT:
            return penalised(new, args[0])
        if kind is op.BATCH_LOSS and l2:
            squares = op.DOT(args[0], args[0]) if args[0].shape else op.DIMENSION * args[0] ** 2
            return new + L2 * squares / 2
        if kind is op.PROX:
            return args[0] - op.CLIP(args[0], -args[1] * L1, args[1] * L1) if l1 else args[0]
        if kind is op.STORE and stores_gradients(old):
            point, rows = map(rewrite, old.args[2].args)
            return op.STORE(args[0], rows, op.BATCH_GRADIENT(point, rows))
        if kind is op.LOOKUP:
            return penalised(lookup(*args), op.ITERATE) if compact else lookup(*args)
        if kind is op.TABLE_SUM:
            whole = total(args[0])
            return penalised(whole, op.ITERATE, size(old.args[0])) if compact else whole
        return new

    def with_sums(entries: Entries, before: Entries) -> Entries:
        held = [name for name, value in before if value in tables]
        return (*entries, *((f"sum of {k}", total(v)) for k, v in entries if k in held))

    new = graph.rewritten(rewrite)
    if new.loop and graph.loop:
        first = with_sums(new.loop.first, graph.loop.first)
        following = with_sums(new.loop.following, graph.loop.following)
        new = replace(new, loop=replace(new.loop, first=first, following=following))
    return replace(new, assigned=with_sums(new.assigned, graph.assigned)).essential()
