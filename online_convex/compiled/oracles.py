"""Code for what a method asks of the rows: gradients, losses and tables, each only when needed."""

from collections.abc import Iterable

from online_convex.compiled.layouts import L2, ROW, SLOPE
from online_convex.compiled.row_walks import COSTLY, RowWalks, joined, nested
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.methods.graph import Graph
from theory.methods.tables import stores_gradients, tables_of
from theory.settings.losses import PREDICTION, Loss

FORGET = "foreseen = -1"


class Oracles(RowWalks):
    """Writes the blocks of one finite-sum loop, for a graph of `linear_models`."""

    def __init__(self, graph: Graph, loss: Loss, sparse: bool, compact: bool) -> None:
        super().__init__(graph, sparse, compact)
        self.loss, self.tables = loss, tables_of(graph)
        self._stored = {s.args[2] for s in graph.whole.find(op.STORE) if stores_gradients(s)}
        self._written: set[Expr] = set()
        """The nodes that the block in hand has code for, in some branch."""
        self._foreseen: Expr | None = None
        """The gradient whose prediction the block in hand may find ready."""

    def slope(self, node: Expr) -> Expr:
        """Where the slope of the row in hand is kept, for a gradient or a compact LOOKUP."""
        if self.is_single(node.args[1]):
            return self.scalar(f"slope_{self.name(node)}")
        return self._at(f"slopes[{self.number('slopes', node)}, position - first]")

    def lowered(self, expr: Expr) -> Expr:
        """The expression in terms of the places where `computed` leaves the costly nodes."""
        return expr.rewrite(self._stand_in)

    def _stand_in(self, node: Expr) -> Expr | None:
        if node.op is op.TABLE_SUM:
            return self._work(node.args[0])
        if node.op is op.BATCH_LOSS:
            return self.scalar(f"loss_{self.name(node)}") / self.count(node.args[1])
        if node.op not in (op.BATCH_GRADIENT, op.LOOKUP):
            return None
        if self._is_inline(node):
            row = self.layout.feature(f"row_{self.name(node.args[1])}")
            return self.slope(node) * self._at(row, Shape.VECTOR)
        return self._work(node) / self.count(node.args[1])

    def _is_inline(self, node: Expr) -> bool:
        """Whether the node is a multiple of one dense row, and so needs no vector of its own."""
        has_slope = self.compact or node.op is op.BATCH_GRADIENT
        return has_slope and self.is_single(node.args[1]) and not self.layout.sparse

    def at(self, prediction: Expr, with_value: bool = False, foreseen: bool = False) -> str:
        """Code that sets `slope` for the row in hand, and `value` too if wanted."""
        dot = self.along_row({PREDICTION: prediction})
        if foreseen:
            dot = joined(["z = foresight", nested("if row != foreseen:", dot)])
        return joined([dot, "y = labels[row]", self.builder.loss(self.loss, with_value)])

    def slope_of(self, node: Expr, prediction: Expr) -> str:
        """The same for a gradient or a compact LOOKUP, from a table if one has it."""
        if node.op is op.LOOKUP:
            return f"slope = {self._entry(node.args[0]).label}"
        if node.args[0] is op.ITERATE and (slope := self._recalled(SLOPE, node.args[1])):
            return f"slope = {slope.label}"
        if known := self._recalled(PREDICTION, node.args[1]):
            prediction = prediction.substitute({op.DOT(ROW, op.ITERATE): known})
        return self.at(prediction, foreseen=node is self._foreseen)

    def _recalled(self, what: Expr, rows: Expr) -> Expr | None:
        """Where the round's start has left this for the rows, if it has."""
        for among in (op.ALL_ROWS, rows, *rows.args[:1]):
            if (what, among) in self._kept:
                return self._at(f"tables[{self._kept[what, among]}, row]")
        return None

    def charge(self, node: Expr) -> str:
        first, end = ("0", "1") if self.is_single(node.args[1]) else self._span(node.args[1])
        return f"cost += {end} - {first}" if node.op in (op.BATCH_GRADIENT, op.TABLE) else ""

    def _point(self, node: Expr) -> tuple[str, Expr]:
        """Code that writes a point out, unless it is a variable, and where it then is."""
        if node.op.role == Role.VARIABLE and node.shape == Shape.VECTOR:
            return "", node
        held = self._work(op.TOGETHER(node))
        return self.everywhere({held: node}), held

    def _write_gradient(self, table: Expr, slope: Expr, point: Expr) -> str:
        entry = self._entry(table)
        if self.compact:
            return self.everywhere({entry: slope})
        return joined(
            [self.everywhere({entry: L2 * point}), self.along_row({entry: entry + slope * ROW})]
        )

    def _clears_along_rows(self, node: Expr) -> bool:
        """Whether its vector is set back to 0 after use, which touches only its rows' non-zeros."""
        has_slope = node.op is op.BATCH_GRADIENT or (node.op is op.LOOKUP and self.compact)
        return has_slope and self.layout.sparse and node.args[1] is not op.ALL_ROWS

    def _evaluate(self, node: Expr, kept: dict[Expr, int]) -> str:
        rows = node.args[1]
        if node.op is op.LOOKUP and not self.compact:
            total = self._work(node)
            add = self.everywhere({total: total + self._entry(node.args[0])})
            return joined(
                [self.everywhere({total: op.ZERO}), self.for_each(rows, add, fetch=False)]
            )
        before, point = ("", op.ITERATE) if node.op is op.LOOKUP else self._point(node.args[0])
        if node.op is op.BATCH_LOSS:
            total = self.scalar(f"loss_{self.name(node)}").label
            each = self.for_each(rows, self.at(op.DOT(ROW, point), True), f"{total} += value")
            return joined([before, f"{total} = 0.0", each])
        lines, body = [before, self.charge(node)], [self.slope_of(node, op.DOT(ROW, point))]
        inline = node.op is not op.TABLE and self._is_inline(node)
        if node.op is op.TABLE:
            body.append(self._write_gradient(node, SLOPE, point))
        elif inline or node in self._stored:
            body.append(f"{self.slope(node).label} = slope")
        inputs = self.builder.inputs
        body += [f"tables[{number}, row] = {inputs[what].code}" for what, number in kept.items()]
        if not inline:
            total = self._work(node)
            body.append(self.along_row({total: total + SLOPE * ROW}))
            lines.append("" if self._clears_along_rows(node) else self.everywhere({total: op.ZERO}))
        each = self.for_each(rows, *body, fetch=node.op is not op.LOOKUP)
        if node.op is op.TABLE and rows.op is op.DRAW and not self.is_single(rows):
            # If all the rows are drawn, their own order does as well, and is the quickest.
            in_order = self.for_each(op.ALL_ROWS, *body)
            each = self.branches(op.EQUAL(self.count(rows), op.ROWS), in_order, each)
        return joined([*lines, each])

    def computed(self, node: Expr, done: set[Expr], keep: Iterable[Expr] = ()) -> str:
        """Code for the costly nodes that this one needs. Those in `done` have surely run."""
        if node in done or not node.has(*COSTLY):
            return ""
        if node.op is op.WHERE and node.args[0].shape == Shape.SCALAR:
            lines = [self.computed(node.args[0], done, keep)]
            either = [self.computed(branch, set(done)) for branch in node.args[1:]]
            lines += [self.branches(node.args[0], *either)] if any(either) else []
        else:
            lines = [self.computed(argument, done, keep) for argument in node.args]
        if node.op in COSTLY:
            repeats, flag = node in self._written, self._flag(node)
            at_snapshot = node.op in (op.BATCH_GRADIENT, op.TABLE) and node.args[0] is op.ITERATE
            new = [what for what in keep if not self._recalled(what, node.args[1])]
            kept = {
                w: self.number("table", op.TOGETHER(w, node))
                for w in new
                if at_snapshot and not repeats
            }
            code = joined([self._evaluate(node, kept), f"{flag} = True"])
            lines.append(nested(f"if not {flag}:", code) if repeats else code)
            self._written.add(node)
            self._kept |= {(what, node.args[1]): number for what, number in kept.items()}
        done.add(node)
        return joined(lines)

    def _flag(self, node: Expr) -> str:
        return f"done_{self.name(node)}"

    def stored(self, entry: Expr, table: Expr) -> str:
        """Code that makes a table of the state into `table`, once its nodes are computed."""
        if table.op is op.WHERE:
            return self.branches(table.args[0], *(self.stored(entry, t) for t in table.args[1:]))
        if table.op is op.STORE:
            old, rows, value = table.args
            if stores_gradients(table):
                write = self._write_gradient(entry, self.slope(value), value.args[0])
            else:
                write = self.everywhere({self._entry(entry): value})
            return joined([self.stored(entry, old), self.for_each(rows, write, fetch=False)])
        if self.number("table", table) == self.number("table", entry):
            return ""
        return nested(
            "for row in range(n):", self.everywhere({self._entry(entry): self._entry(table)})
        )

    def step(self, new: dict[Expr, Expr]) -> str:
        """A `block` whose last pass also takes the product of a moved point with the next row.

        That row is a guess, the next one drawn. It is left in `foreseen`, and whatever else moves
        the point must run `FORGET`.
        """
        for node in op.TOGETHER(*new.values()).find(op.BATCH_GRADIENT):
            point, rows = node.args
            moves = new.get(point, point) is not point
            if moves and self.layout.by_eights and self.is_single(rows):
                break
        else:
            return self.block(new)
        following = f"following_{self.name(rows)}"
        row = self._at(self.layout.feature(following, "soon * d"), Shape.VECTOR)
        self._foreseen = node
        code = self.block(new | {self.scalar("foresight"): op.DOT(row, new[point])})
        self._foreseen = None
        return joined([code, f"foreseen = {following}"])

    def block(self, new: dict[Expr, Expr], keep: Iterable[Expr] = ()) -> str:
        """Code that makes all these assignments at once.

        Where it surely takes gradients at x, it keeps those of `SLOPE` and `PREDICTION` in `keep`.
        """
        new = {old: value for old, value in new.items() if value is not old}
        whole, self._written = op.TOGETHER(*new.values()), set()
        costly = whole.find(*COSTLY)
        lines = [self.rows_in(whole), *(f"{self._flag(node)} = False" for node in costly)]
        lines.append(self.computed(whole, set(), keep))
        lines += [self.stored(old, value) for old, value in new.items() if old in self.tables]
        lines.append(self.everywhere({k: v for k, v in new.items() if k not in self.tables}))
        for node in filter(self._clears_along_rows, costly):
            clear = self.along_row({self._work(node): op.ZERO})
            lines.append(self.for_each(node.args[1], clear, fetch=False))
        return joined(lines)
