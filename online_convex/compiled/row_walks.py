"""Where a finite-sum loop keeps its values, and how it goes through the rows that were drawn."""

from collections.abc import Iterable
from textwrap import indent

from online_convex.compiled.fusion import Place
from online_convex.compiled.layouts import L2, ROW, SLOPE, Layout
from online_convex.compiled.linear_models import L1
from online_convex.compiled.rounds import Assignments, Builder
from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from theory.methods.graph import Graph

COSTLY = (op.BATCH_GRADIENT, op.BATCH_LOSS, op.TABLE, op.LOOKUP)
_FETCH = """if position + 14 < len({rows}):
    soon, later = {rows}[position + lead], {rows}[position + 14]
    prefetch(labels, later)
"""
_FETCH_VECTOR = """for j in range(0, min(d, 256), 8):
    prefetch(tables_, ({} * n + soon) * tables_.shape[2] + j)"""


def nested(header: str, *lines: str) -> str:
    return f"{header}\n{indent(joined(lines) or 'pass', '    ')}"


def joined(lines: Iterable[str]) -> str:
    return "\n".join(filter(None, lines))


class RowWalks:
    """In its code, `step` indexes what is drawn in each step, and `r` what is drawn in a round."""

    def __init__(self, graph: Graph, sparse: bool, compact: bool) -> None:
        self.graph, self.compact = graph, compact
        self.layout = Layout.of(graph.whole, sparse, gathers=sparse)
        self.builder = Builder(walk=self.layout.everywhere)
        self.numbers: dict[str, dict[Expr, int]] = {"work": {}, "table": {}, "slopes": {}}
        """For each array, the row that belongs to each node."""
        self.names: dict[Expr, str] = {}
        self.locals: dict[str, None] = {}
        """Scalars that need a value before any branch assigns one."""
        self._kept: dict[tuple[Expr, Expr], int] = {}
        """The table in which a round's start leaves `SLOPE` or `PREDICTION` at x, for some rows."""
        clocks = {op.ROWS: "n", op.OUTER_ROUND: "s", op.ROUND: "t", op.INNER_STEP: "inner"}
        inputs = self.builder.inputs
        inputs |= {clock: Place(f"float({name})") for clock, name in clocks.items()}
        inputs |= {scalar: Place(scalar.label) for scalar in (SLOPE, L1, L2)}
        inputs[ROW] = Place(self.layout.feature(soon="soon * d"), Shape.VECTOR)
        self._draws = {draw.variable: draw for draw in graph.draws}
        for draw in graph.draws:
            if not draw.of_rows:
                where = f"drawn_{draw.variable.label}[{self._index(draw.variable)}]"
                inputs[draw.variable] = Place(f"float({where})")

    @property
    def prologue(self) -> str:
        """Rows are fetched `lead` ahead: enough to cover the wait, and few enough for the cache."""
        lead = "7" if self.layout.sparse else "min(1 + 1536 // d, 14)"
        return joined([f"soon, lead = 0, {lead}", *(f"{name} = 0.0" for name in self.locals)])

    # Places.

    def number(self, array: str, node: Expr) -> int:
        rows = self.numbers[array]
        return rows.setdefault(node, len(set(rows.values())))

    def share_table(self, variable: Expr, table: Expr) -> None:
        """Let a variable that is only read be the table itself, and not a copy."""
        self.numbers["table"][variable] = self.number("table", table)

    def name(self, node: Expr) -> str:
        return self.names.setdefault(node, f"n{len(self.names)}")

    def scalar(self, name: str) -> Expr:
        self.locals[name] = None
        return self._at(name)

    def _at(self, code: str, shape: Shape = Shape.SCALAR) -> Expr:
        """A variable for what this code reads."""
        variable = op.LOCAL.named(code, shape)
        self.builder.inputs[variable] = Place(code, shape)
        return variable

    def _work(self, node: Expr) -> Expr:
        return self._at(f"work[{self.number('work', node)}, j]", Shape.VECTOR)

    def _entry(self, table: Expr) -> Expr:
        """Where a table keeps the row in hand."""
        if self.compact:
            return self._at(f"tables[{self.number('table', table)}, row]")
        return self._at(f"tables[{self.number('table', table)}, row, j]", Shape.VECTOR)

    # Arithmetic.

    def everywhere(self, new: dict[Expr, Expr]) -> str:
        return self.builder.block(self._assignments(new)) if new else ""

    def along_row(self, new: dict[Expr, Expr]) -> str:
        return self.builder.block(self._assignments(new), self.layout.along_row) if new else ""

    def _assignments(self, new: dict[Expr, Expr]) -> Assignments:
        return [(self.builder.inputs[old], self.lowered(value)) for old, value in new.items()]

    def lowered(self, expr: Expr) -> Expr:
        """The expression in terms of places alone."""
        return expr

    def branches(self, test: Expr, chosen: str, otherwise: str) -> str:
        decide = self.builder.block([(Place("chosen"), self.lowered(test))])
        return joined([decide, nested("if chosen:", chosen), nested("else:", otherwise)])

    # Rows.

    def is_single(self, rows: Expr) -> bool:
        return self.graph.size_of(rows) is op.ONE

    def count(self, rows: Expr) -> Expr:
        if self.is_single(rows) or rows is op.ALL_ROWS:
            return self.graph.size_of(rows)
        return self.scalar(f"count_{rows.label}")

    def _index(self, rows: Expr) -> str:
        return "step" if self._draws[rows].in_loop or not self.graph.loop else "r"

    def _span(self, rows: Expr) -> tuple[str, str]:
        """The first place of the rows in the array that holds them, and that after their last."""
        if rows is op.ALL_ROWS:
            return "0", "n"
        index = self._index(rows)
        if self.is_single(rows):
            return index, f"{index} + 1"
        return f"starts_{rows.label}[{index}]", f"starts_{rows.label}[{index} + 1]"

    @property
    def _fetch_soon(self) -> str:
        """A walk by eights fetches the row `soon` as it goes, but for the line in which it ends."""
        last = "prefetch(features, soon * d + d - 1)"
        return last if self.layout.by_eights else self.layout.fetch("soon")

    def _fetch(self, rows: Expr) -> str:
        if rows is op.ALL_ROWS:
            return "" if self.layout.sparse else joined(["soon = row + lead", self._fetch_soon])
        read = [node.args[0] for node in self.graph.whole.find(op.LOOKUP)]
        tables = [self.number("table", table) for table in read if not table.args]
        entry = "prefetch(tables, {} * n + later)" if self.compact else _FETCH_VECTOR
        lines = [entry.format(number) for number in dict.fromkeys([*tables, *self._kept.values()])]
        lines += ["prefetch(features[2], later)"] if self.layout.sparse else []
        ahead = indent(joined([*lines, self._fetch_soon]), "    ")
        return _FETCH.format(rows=f"drawn_{rows.label}") + ahead

    def rows_in(self, expr: Expr) -> str:
        """Code that finds each single row that the expression reads, and the size of each batch."""
        lines, used = [], [node.args[1] for node in expr.find(*COSTLY, op.STORE)]
        for rows in dict.fromkeys(rows for rows in used if rows is not op.ALL_ROWS):
            drawn = rows.args[0] if rows.op is op.ROW_AT else rows
            first, end = self._span(drawn)
            if not self.is_single(rows):
                lines.append(f"{self.count(rows).label} = float({end} - {first})")
                continue
            lines.append(f"position = {first}")
            if rows.op is op.ROW_AT:
                refusal = f"return -1 - {self.graph.draws.index(self._draws[drawn])}"
                lines += [
                    self.everywhere({self.scalar("place"): rows.args[1]}),
                    nested(
                        f"if not 1 <= place <= {end} - position or floor(place) < place:", refusal
                    ),
                    "position += int64(place) - 1",
                ]
            lines.append(f"row_{self.name(rows)} = drawn_{drawn.label}[position]")
            after = f"min(position + 1, len(drawn_{drawn.label}) - 1)"
            lines.append(f"following_{self.name(rows)} = drawn_{drawn.label}[{after}]")
            lines.append(self._fetch(drawn))
        return joined(lines)

    def for_each(self, rows: Expr, *body: str, fetch: bool = True) -> str:
        if self.is_single(rows):
            return joined([f"row = row_{self.name(rows)}", *body])
        first, end = self._span(rows)
        row = "position" if rows is op.ALL_ROWS else f"drawn_{rows.label}[position]"
        head = [f"row = {row}", self._fetch(rows) if fetch else ""]
        return joined(
            [f"first = {first}", nested(f"for position in range(first, {end}):", *head, *body)]
        )
