"""Which nodes of a graph are tables, and the uses of them that have a meaning."""

from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from theory.methods.graph import Graph, Law

_READERS = (op.LOOKUP, op.TABLE_SUM, op.STORE)
_TABLE_ARGUMENTS = dict.fromkeys(_READERS, (0,)) | {op.WHERE: (1, 2)}
"""For each operation, the places at which it may be given a table."""


def tables_of(graph: Graph) -> set[Expr]:
    """The nodes that are tables, the variables that hold one included."""
    whole = graph.whole
    found = {*whole.find(op.TABLE, op.STORE), *(node.args[0] for node in whole.find(*_READERS))}
    alike = [set(pair) for pair in graph.sources]
    alike += [{node, *node.args[1:]} for node in whole.find(op.WHERE)]
    while more := [group for group in alike if group & found and not group <= found]:
        found = found.union(*more)
    return found


def check_tables(graph: Graph) -> None:
    tables = tables_of(graph)
    for table in tables:
        if table.op not in (op.TABLE, op.STORE, op.WHERE, op.MEMORY, op.INNER):
            raise ValueError("only a table, from f.table or in state, is indexed by rows or summed")
        if table.op is op.WHERE and table.args[0].shape > Shape.SCALAR:
            raise ValueError("one test must choose a whole table")
    used_as_vectors = {graph.step, graph.output}
    for node in graph.whole.parts().keys() - {graph.whole}:
        allowed = _TABLE_ARGUMENTS.get(node.op, ())
        used_as_vectors.update(a for place, a in enumerate(node.args) if place not in allowed)
    if used_as_vectors & tables:
        raise ValueError("a table is no vector. Take table[i], f.sum(table) or f.mean(table)")
    for entry, new in graph.sources:
        others = [part for part in versions(new) if part.op is entry.op and part is not entry]
        if entry in tables and others:
            raise ValueError(f"the table {entry.label} cannot be a copy of {others[0].label}")
    _check_rows(graph)


def stores_gradients(store: Expr) -> bool:
    """Whether a STORE gives each of its rows that row's own gradient."""
    _, rows, value = store.args
    return value.op is op.BATCH_GRADIENT and value.args[1] is rows


def versions(table: Expr) -> list[Expr]:
    """The table, and each table that it is made from."""
    earlier = {op.WHERE: table.args[1:], op.STORE: table.args[:1]}.get(table.op, ())
    return [table, *(version for part in earlier for version in versions(part))]


def _check_rows(graph: Graph) -> None:
    filled, repeated = {}, {draw.variable for draw in graph.draws if draw.law is Law.SAMPLE}
    if loop := graph.loop:
        unchanged = [entry for entry in loop.first if entry[0] not in dict(loop.following)]
        filled = {loop.variables[name]: value for name, value in unchanged}
    kept = [new for entry, new in graph.sources if entry not in filled]
    for table in (*kept, *graph.whole.find(op.WHERE, op.STORE)):
        sources = (filled.get(version, version) for version in versions(table))
        if any(part.op is op.TABLE and part.args[1] is not op.ALL_ROWS for part in sources):
            raise ValueError("a table of some rows can only be read, in the round that fills it")
    if any(table.args[1] in repeated for table in graph.whole.find(op.TABLE)):
        raise ValueError("the rows of a table must be drawn without replacement")
    for node in graph.whole.find(op.LOOKUP):
        table, rows = filled.get(node.args[0], node.args[0]), node.args[1]
        if table.op is op.TABLE and table.args[1] not in (op.ALL_ROWS, rows, *rows.args[:1]):
            raise ValueError("a table of some rows can be read only at those rows")
        if any(v.op is op.STORE and v.args[1] is not rows for v in versions(node.args[0])):
            raise ValueError("a step must read a table's other rows before it writes any")
    for node in graph.whole.find(op.STORE):
        table, rows, value = node.args
        if any(v.op is op.STORE for v in versions(table)):
            raise ValueError("a step may write a table only once")
        own = stores_gradients(node)
        if graph.size_of(rows) is not op.ONE and (
            rows in repeated or (value.has(rows) and not own)
        ):
            raise ValueError(
                "at several rows, a table takes f.grad(v, rows) or what does not depend on them, "
                "and they must be drawn without replacement"
            )
