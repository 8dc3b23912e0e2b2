"""A finite-sum method's tables and draws, as a paper writes them: one row at a time."""

from theory.expressions import Expr
from theory.expressions import operations as op
from theory.methods.graph import Graph
from theory.methods.tables import stores_gradients, tables_of

_N = op.NAME.named("n")


class Rows:
    def __init__(self, graph: Graph, taken: set[str], single: set[Expr]) -> None:
        """`taken` has the method's own names, and `single` its draws of one row."""
        self._graph, self._single, self._tables = graph, single, tables_of(graph)
        self.index = op.NAME.named(next(k for k in ("j", "k", "l", "row") if k not in taken))
        """The letter for any row."""

    def entry(self, table: Expr, row: Expr) -> Expr:
        """A table's vector for a row. `TOGETHER(j, rows)` stands for j ∈ rows."""
        if table.op is op.TABLE:
            return op.BATCH_GRADIENT(table.args[0], row)
        if table.op is op.WHERE:
            return op.WHERE(table.args[0], *(self.entry(own, row) for own in table.args[1:]))
        if table.op is not op.STORE:
            return table if table is op.ZERO else op.LOOKUP(table, row)
        old, rows, value = table.args
        value = op.BATCH_GRADIENT(value.args[0], row) if stores_gradients(table) else value
        among = op.EQUAL if rows in self._single else op.TOGETHER
        return value if row is rows else op.WHERE(among(row, rows), value, self.entry(old, row))

    def by_rows(self, formula: Expr) -> Expr:
        """With each use of a table, and the gradient of a proof's random row, written out."""

        def written_out(node: Expr) -> Expr:
            if node.op is op.TABLE_SUM:
                return op.SERIES(self.entry(node.args[0], self.index), self.index, _N)
            if node.op is op.ROW_GRADIENT:
                return op.BATCH_GRADIENT(node.args[0], self.index)
            return self.entry(*node.args) if node.op is op.LOOKUP else node

        return formula.transform(written_out)

    def equation(self, name: Expr, value: Expr, is_table: bool) -> Expr:
        sides = (self.entry(side, self.index) if is_table else side for side in (name, value))
        return self.by_rows(op.EQUAL(*sides))

    @property
    def proof_names(self) -> dict[Expr, Expr]:
        """A proof's names in the theorem's, where the state is as the step before left it."""
        found, named = {}, op.NAME.named
        # An entry whose name is taken has a _ after it, and the proof's own names come last.
        for entry in sorted(self._graph.remembered, key=self._tables.__contains__):
            own = op.PREVIOUS(named(entry.label))
            if entry in self._tables:
                found[named("table")] = op.LOOKUP(own, self.index)
                found[named("table_mean")] = op.TABLE_SUM(own) / _N
            else:
                found |= dict.fromkeys(map(named, (entry.label, f"{entry.label}_")), own)
        return found | {named("distance_0"): named("R"), named("start"): op.AT(named("x"), 1)}
