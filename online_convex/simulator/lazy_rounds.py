"""Rounds played by the lazy loop where it can vouch for them, and otherwise by the dense one."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from online_convex.compiled.lazy_loop import LazyProgram
from online_convex.compiled.registers import Registers, aligned, padded
from online_convex.problems.sequences import LossSequence
from theory.expressions.operations import ITERATE

LEAST_WIDTH, WIDTH_PER_NON_ZERO = 400, 15
"""A lazy round takes about as long as a dense one on so many coordinates."""
_MOST_DENSE = 2**26
"""The most rounds × dimension in one call of the dense loop, which keeps Ctrl-C prompt."""


def is_wide(sequence: LossSequence) -> bool:
    """Whether the rows are sparse, with enough zeros for the lazy loop to pay."""
    if (rows := sequence.cycle) is None or not rows.sparse:
        return False
    return bool(rows.dimension > LEAST_WIDTH + WIDTH_PER_NON_ZERO * rows.features.nnz / len(rows))


class LazyRounds:
    """The lazy loop works on a copy of the registers, with a coordinate's values side by side."""

    def __init__(
        self, program: LazyProgram, sequence: LossSequence, kind: int, registers: Registers
    ) -> None:
        self._loop, self._x, d = program.loop, registers.x, sequence.dimension
        self._vectors = [(self._x if v is ITERATE else registers[v])[:, 0] for v in program.vectors]
        self._scalars = [registers[node][0] for node in program.scalars]
        self._state = aligned(d, len(self._vectors) + 1)
        # A round goes through the whole table, and a window through all the coordinates.
        window = padded(int(6 * math.sqrt(d))) if program.table_rows else 2**15
        longest = np.diff(sequence.first_rows().features.indptr).max()
        self._arguments = (
            *(kind, float(sequence.l2), float(sequence.domain.radius), window, self._state),
            aligned(len(self._vectors), padded(longest + 1)),
            aligned(program.table_rows, padded(window + 1)),
            aligned(window, program.history_width),
        )

    def play(
        self,
        arrays: Sequence[Any],
        row: int,
        first: int,
        last: int,
        tables: Sequence[Any],
        densely: Callable[[int, int], None],
    ) -> None:
        """Play rounds `first` to `last - 1` of a stretch that begins with this row."""

        def attempt(end: int) -> int:
            """Play up to `end`, or change nothing and say how far that would have been possible."""
            *columns, stamps = self._state.T
            for column, vector in zip(columns, self._vectors, strict=True):
                column[:] = vector
            stamps[:], scalars = 0, np.concatenate(self._scalars)
            rounds = (row + first) % len(arrays[1]), first, end
            reached = self._loop(*arrays[:3], *rounds, *tables[:2], scalars, *self._arguments)
            if reached < end or not np.isfinite(self._state).all():
                return reached if reached < end else first
            for old, new in zip(self._vectors + self._scalars, [*columns, *scalars], strict=True):
                old[:] = new
            return end

        patience = 8
        while first < last and np.isfinite(self._x).all():
            if (reached := attempt(last)) == last:
                return
            if reached > first and attempt(reached) == reached:
                first = reached
            patience = min(2 * patience, _MOST_DENSE // len(self._x))
            densely(first, min(first + patience, last))
            first += patience
