"""One round of a finite-sum method on a model, as `theory.methods.graph` defines it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from torch_impl.optimizers.draws import Plan, Rows, no_such_row
from torch_impl.optimizers.row_gradients import RowGradients, differ
from torch_impl.optimizers.shards import real
from torch_impl.optimizers.stages import GRADIENTS, LOSSES, Stages, is_choice, numbers, rows_of
from torch_impl.optimizers.stored_gradients import AtOnePoint, Table
from torch_impl.optimizers.vectors import Vector

Values = dict[Expr, Any]
"""For each node a NumPy number, one for each tensor, `Rows`, a `Vector` or a table."""


_APART = op.TOGETHER
"""`_APART(gradient)` is the key under which each of its rows has its own gradient."""


class Round:
    """Nodes are computed when first asked for, and so never in a branch that is not taken."""

    def __init__(self, stages: Stages, plan: Plan, gradients: RowGradients, room: int) -> None:
        """`room` is the number of gradients that may be held to save computing them again."""
        self.losses: list[Tensor] = []
        self.evaluations = plan.cost_not_run
        self._stages, self._plan, self._gradients = stages, plan, gradients
        self._weights = gradients.weights
        self._room = max(2, room // stages.holders)
        self._values: Values = {}
        self._pairs: dict[tuple[Vector, int], Vector] | None = None
        self.compared = False
        """Whether the first step took one gradient twice, which tests the closure for nothing."""

    @np.errstate(all="ignore")
    def run(self, state: Values) -> Values:
        """From the kept entries of the state, to those and x after the round."""
        stages, weights = self._stages, self._weights
        known = self._plan.fixed | state
        known |= {op.ITERATE: weights.start, op.DIMENSION: np.float64(weights.dimension)}
        if not stages.graph.loop:
            self._take_steps(known)
            return {variable: known[variable] for variable in stages.results}
        self._values = known.copy()
        known |= self._assigned(stages.first)
        self._take_steps(known)
        self._values = known
        return self._assigned(stages.results)

    def _take_steps(self, known: Values) -> None:
        stages, plan, leading = self._stages, self._plan, self._stages.leading
        moved, work = stages.moved, stages.update
        to_load = moved.index(leading.args[0]) if leading and leading.args[0] in moved else None
        self._pairs = {}
        changing = plan.changing | self._ahead(known) | self._coefficients()
        update = self._weights.updater(work, len(moved), to_load)
        for now in zip(*changing.values(), strict=True):
            values = self._values = known.copy()
            values.update(zip(changing, now, strict=True))
            if stages.any_aside:
                self._gradients.note_buffers()
            leaves = list(map(self._vector, work.leaves))
            coefficients = values.get(work.coefficients) or self._numbers(work.coefficients)
            if stages.others:
                known |= self._assigned(stages.others)
            if moved:
                known.update(zip(moved, update(leaves, coefficients), strict=True))
            self._pairs = None
        self._pairs = None

    def _coefficients(self) -> dict[Expr, list[list[float]]]:
        """Those of all steps at once, if they depend only on what the plan has settled."""
        together, plan = self._stages.update.coefficients, self._plan
        leaves, program = numbers(together)
        settled = plan.fixed | plan.changing
        if not (together.args and all(leaf in settled for leaf in leaves)):
            return {}
        columns = program.on_host([settled[leaf] for leaf in leaves])
        return {together: np.transpose([c + np.zeros(plan.steps) for c in columns]).tolist()}

    def _ahead(self, known: Values) -> dict[Expr, Iterator[Vector]]:
        """The gradients at fixed points of one step after another, computed many at a time."""
        found, steps = {}, self._plan.steps
        for node in self._stages.ahead if steps else ():
            held, rows = known[node.args[0]], node.args[1]
            if node.op is op.BATCH_GRADIENT and rows in self._plan.matrices:
                held = AtOnePoint(self._gradients, held, self._plan.matrices[rows], self._room)
                self.evaluations += self._plan.matrices[rows].indices.numel()
            elif not (isinstance(held, AtOnePoint) and rows in self._stages.in_order):
                continue
            self._compare(held.point, self._plan.changing[rows][0], held.at(0, steps))
            found[node] = held.first(steps)
        return found

    def _assigned(self, formulas: dict[Expr, Expr]) -> Values:
        """The variables' new values, all worked out from the old ones."""
        new: Values = {}
        for variable, formula in formulas.items():
            if variable in self._stages.tables:
                new[variable] = self._table(formula)
            elif variable.shape == Shape.VECTOR:
                new[variable] = self._vector(formula)
                new[variable].owner = None
            else:
                new[variable] = self._value(formula)
        tables = {variable: new[variable] for variable in new if isinstance(new[variable], Table)}
        for variable, table in tables.items():
            alone = sum(other.stacks is table.stacks for other in tables.values()) == 1
            new[variable] = table.held_by(variable, alone)
        return new

    def _value(self, node: Expr) -> Any:
        found = self._values.get(node)
        if found is None:
            found = self._values[node] = _ANSWERS.get(node.op, Round._arithmetic)(self, node)
        return found

    def _vector(self, node: Expr) -> Vector:
        found = self._values.get(node)
        if type(found) is not Vector and type(found := self._value(node)) is not Vector:
            return self._weights.filled(found)
        return found

    def _table(self, node: Expr) -> Any:
        """An entry of the state that is first assigned within a loop starts as the number 0."""
        found = self._value(node)
        if isinstance(found, Table | AtOnePoint):
            return found
        n = int(self._values[op.ROWS])
        return Table.of([t.new_zeros(n, *t.shape) for t in self._weights.start.tensors])

    def _numbers(self, together: Expr) -> Sequence[Any]:
        leaves, program = numbers(together)
        return program.on_host(list(map(self._value, leaves)))

    def _arithmetic(self, node: Expr) -> Any:
        if is_choice(node):
            test, one, other = node.args
            return self._value(one if self._value(test) else other)
        if node.op.role == Role.REDUCTION:
            return self._reduced(node)
        if node.shape < Shape.VECTOR:
            return self._numbers(op.TOGETHER(node))[0]
        work = self._stages.arithmetic(node)
        leaves = [self._vector(leaf) for leaf in work.leaves]
        return self._weights.compute(work, leaves, self._numbers(work.coefficients))[0]

    def _reduced(self, node: Expr) -> Any:
        tensors = [real(tensor) for tensor in self._vector(node.args[0]).tensors]
        if node.op is op.MAX_NORM:
            return np.max([0.0, *(t.abs().max().item() for t in tensors if t.numel())])
        totals = np.array([tensor.sum().item() for tensor in tensors])
        return totals if node.op is op.TENSOR_TOTAL else totals.sum()

    def _row(self, node: Expr) -> Rows:
        rows, number = self._value(node.args[0]), self._value(node.args[1])
        if not (1 <= number <= rows.count and number.is_integer()):
            self._stages.graph.refuse((node.args[0],), no_such_row(rows, number))
        place = int(number) - 1
        return Rows(rows.indices[place : place + 1], 1, rows.seed + place)

    def _gradient(self, node: Expr) -> Vector:
        point, rows = self._vector(node.args[0]), self._value(rows_of(node))
        self.evaluations += rows.count
        leads = node is self._stages.leading
        if node in self._stages.apart and rows.count > 1:
            each = [self._of_piece(point, row, leads).tensors for row in _pieces(rows, 1)]
            stacks = [torch.stack(parts) for parts in zip(*each, strict=True)]
            self._values[_APART(node)] = stacks
            return self._weights.vector([stack.mean(0) for stack in stacks])
        if rows.count >= 2 * self._plan.piece:
            return self._in_pieces(point, rows, leads)
        found = self._of_piece(point, rows, leads)
        if self._pairs is not None:
            self._compare(point, rows, found)
        return found

    def _of_piece(self, point: Vector, rows: Rows, leads: bool) -> Vector:
        if not leads:
            return self._gradients.aside(point, rows.indices, rows.seed)
        loss, gradient = self._gradients.advance(point, rows.indices, rows.seed)
        self.losses.append(loss)
        return gradient

    def _in_pieces(self, point: Vector, rows: Rows, leads: bool) -> Vector:
        """The mean gradient of many rows."""
        size, mean = self._plan.piece, self._weights.filled(0.0).tensors
        # The last piece takes in what is left over, which might be a single row.
        equal = 0 if leads else rows.count // size - bool(rows.count % size)
        if equal:
            draws = Rows(rows.indices[: equal * size].view(equal, size), equal, rows.seed)
            total = AtOnePoint(self._gradients, point, draws, self._room).total()
            torch._foreach_add_(mean, total, alpha=size / rows.count)
        rest = Rows(rows.indices[equal * size :], rows.count - equal * size, rows.seed + equal)
        for piece in _pieces(rest, size):
            gradient = self._of_piece(point, piece, leads).tensors
            torch._foreach_add_(mean, gradient, alpha=piece.count / rows.count)
        return self._weights.vector(mean)

    def _compare(self, point: Vector, rows: Rows, gradient: Vector) -> None:
        assert self._pairs is not None
        earlier = self._pairs.setdefault((point, rows.seed), gradient)
        if earlier is not gradient:
            self.compared = True
            if differ(earlier.tensors, gradient.tensors):
                self._gradients.require_repeatable(point, rows.indices[None], rows.seed)

    def _loss(self, node: Expr) -> np.float64:
        point, rows = self._vector(node.args[0]), self._value(rows_of(node))
        pieces = _pieces(rows, self._plan.piece)
        total = sum(p.count * self._gradients.loss(point, p.indices, p.seed) for p in pieces)
        return np.float64(total / rows.count)

    def _filled_table(self, node: Expr) -> Table | AtOnePoint:
        """A table of some rows is only ever read, so it need not be held."""
        point, whole = self._vector(node.args[0]), node.args[1] is op.ALL_ROWS
        rows = self._value(node.args[1])
        if whole:
            rows = Rows(torch.arange(rows.count), rows.count, rows.seed)
        self.evaluations += rows.count
        gradients = AtOnePoint(self._gradients, point, _singly(rows), self._room)
        return gradients.table(node) if whole else gradients

    def _lookup(self, node: Expr) -> Vector:
        table, rows = self._table(node.args[0]), self._value(node.args[1])
        if isinstance(table, Table):
            return self._weights.vector(table.mean_at(rows.indices))
        if rows.count == table.count:
            return self._weights.vector(torch._foreach_div(table.total(), rows.count))
        return table.at(rows.seed - table.seed)

    def _table_sum(self, node: Expr) -> Vector:
        table = self._table(node.args[0])
        total = table.total if isinstance(table, Table) else table.total(keep=self._plan.steps)
        return self._weights.vector(total)

    def _store(self, node: Expr) -> Table:
        table, rows, value = self._table(node.args[0]), self._value(node.args[1]), node.args[2]
        # A copy, since the step may overwrite the vector.
        same = [t.expand(rows.count, *t.shape).clone() for t in self._vector(value).tensors]
        own = _APART(value) in self._values and value.args[1] is node.args[1]
        return table.written(rows.indices, self._values[_APART(value)] if own else same)


_ANSWERS: dict[Any, Callable[[Round, Expr], Any]] = {
    **dict.fromkeys(GRADIENTS, Round._gradient),
    **dict.fromkeys(LOSSES, Round._loss),
    op.ROW_AT: Round._row,
    op.TABLE: Round._filled_table,
    op.LOOKUP: Round._lookup,
    op.TABLE_SUM: Round._table_sum,
    op.STORE: Round._store,
}


def _singly(rows: Rows) -> Rows:
    return Rows(rows.indices[:, None], rows.count, rows.seed)


def _pieces(rows: Rows, size: int) -> list[Rows]:
    """Pieces of the size, of which the last takes in what is left over."""
    if not rows.count:
        return []
    parts = rows.indices.tensor_split(list(range(size, rows.count - size + 1, size)))
    return [Rows(part, len(part), rows.seed + k) for k, part in enumerate(parts)]
