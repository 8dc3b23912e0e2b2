"""The gradients of many rows, as a method's tables and its fixed points need them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from theory.expressions import Expr
from theory.expressions import operations as op
from torch_impl.optimizers.draws import Rows
from torch_impl.optimizers.row_gradients import RowGradients
from torch_impl.optimizers.tensor_steps import working_type
from torch_impl.optimizers.vectors import Vector


class AtOnePoint:
    """The gradients of many draws at one point, which are computed a chunk at a time.

    They can always be computed again, so no more than `room` of them are held.
    """

    def __init__(self, gradients: RowGradients, point: Vector, draws: Rows, room: int) -> None:
        """`draws` has a row of indices for each draw."""
        self.point, self._gradients, self._indices = point, gradients, draws.indices
        self.count, self.seed = draws.count, draws.seed
        self._chunk = min(room // 2, gradients.most_at_once)
        # Beside those that are kept, one chunk is in use while the next is computed.
        self._most_kept = room // self._chunk - 2
        self._kept: list[Vector] = []
        self._latest: list[Vector] = []
        self._latest_begins = 0
        self._total: list[Tensor] | None = None

    def at(self, place: int, ahead_to: int = 0) -> Vector:
        """The gradient of one draw. Those before `ahead_to` are about to be asked for."""
        if place < len(self._kept):
            return self._kept[place]
        if not 0 <= place - self._latest_begins < len(self._latest):
            end = min(place + self._chunk, max(place + 1, ahead_to))
            self._latest_begins = place
            self._latest = self._gradients.weights.unstacked(self._stacked(place, end))
        return self._latest[place - self._latest_begins]

    def first(self, count: int) -> Iterator[Vector]:
        yield from self._kept[:count]
        place = len(self._kept)
        while place < count:
            self.at(place, count)
            yield from self._latest[place - self._latest_begins : count - self._latest_begins]
            place = self._latest_begins + len(self._latest)

    def _stacked(self, begin: int, end: int) -> list[Tensor]:
        return self._gradients.stacked(self.point, self._indices[begin:end], self.seed + begin)

    def total(self, keep: int = 0) -> list[Tensor]:
        """The sum of all. The first `keep` are kept for `at`, as far as there is room."""
        if self._total is not None:
            return self._total
        gradients, chunks = self._gradients, self._indices.split(self._chunk)
        most_kept, at_once = min(self._most_kept, math.ceil(keep / self._chunk)), None
        total = [torch.zeros_like(t, dtype=working_type(t.dtype)) for t in self.point.tensors]
        for number, draws in enumerate(chunks):
            sums = gradients.summed(self.point, draws) if at_once else None
            if sums is None:
                stacked = self._stacked(number * self._chunk, (number + 1) * self._chunk)
                sums = [s.sum(0, dtype=t.dtype) for s, t in zip(stacked, total, strict=True)]
                if number < most_kept:
                    self._kept += gradients.weights.unstacked(stacked)
                elif at_once is None and number + 2 < len(chunks):
                    at_once = _agree(gradients.summed(self.point, draws), sums)
            torch._foreach_add_(total, sums)
        self._total = total
        return total

    def table(self, node: Expr) -> "Table":
        """All of them, whatever room that takes."""
        stacks = [t.new_empty(self.count, *t.shape) for t in self.point.tensors]
        for begin in range(0, self.count, self._chunk):
            for stack, part in zip(stacks, self._stacked(begin, begin + self._chunk), strict=True):
                stack[begin : begin + self._chunk] = part
        return Table.of(stacks, node)


def _agree(at_once: list[Tensor] | None, row_by_row: list[Tensor]) -> bool:
    """Deleting rows from a total magnifies its error, which in half precision is too large."""
    return at_once is not None and all(
        (a - b).norm() <= 1e-5 * b.norm() for a, b in zip(at_once, row_by_row, strict=True)
    )


@dataclass(eq=False)
class Table:
    """A vector for every row. A write waits until its step ends, and may read the old table."""

    stacks: list[Tensor]
    total: list[Tensor]
    waiting: tuple[Tensor, list[Tensor]] | None = None
    """The rows that are written, and their new vectors."""
    owner: Expr | None = None
    """The one variable that may overwrite the stacks, or at first the node that filled them."""

    @staticmethod
    def of(stacks: list[Tensor], owner: Expr | None = None) -> "Table":
        return Table(stacks, [stack.sum(0) for stack in stacks], None, owner)

    def mean_at(self, rows: Tensor) -> list[Tensor]:
        """While a write waits, the language lets a method read only the rows that it writes."""
        found = self.waiting[1] if self.waiting else [stack[rows] for stack in self.stacks]
        return [part.mean(0) for part in found]

    def written(self, rows: Tensor, values: list[Tensor]) -> "Table":
        parts = zip(self.stacks, self.total, values, strict=True)
        total = [total + (new - stack[rows]).sum(0) for stack, total, new in parts]
        return Table(self.stacks, total, (rows, values), self.owner)

    def held_by(self, variable: Expr, alone: bool) -> "Table":
        """The table as a variable keeps it. `alone` says that no other is given these stacks."""
        fresh = self.owner is not None and self.owner.op is op.TABLE
        owned = alone and (fresh or self.owner is variable)
        if not self.waiting:
            return Table(self.stacks, self.total, None, variable if owned else None)
        rows, values = self.waiting
        stacks = self.stacks if owned else [stack.clone() for stack in self.stacks]
        for stack, new in zip(stacks, values, strict=True):
            stack[rows] = new
        return Table(stacks, self.total, None, variable)
