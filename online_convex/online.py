"""The online simulator: a rule played against a loss sequence, a stretch of rounds at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import sympy

from online_convex.compiled.online_loop import online_program
from online_convex.compiled.rounds import Registers, features_for_loop, loss_family
from online_convex.history import History
from online_convex.rows import Array, Rows
from online_convex.schedules import Schedules, tabulate
from online_convex.sequences import LossSequence
from theory import nodes
from theory.nodes import Expr
from theory.tracing import Graph

LEARNER_LOSS = nodes.Sum(nodes.LOSS)

_FOLDS: dict[type, tuple[np.ufunc, float]] = {
    nodes.Sum: (np.add, 0.0),
    nodes.Peak: (np.maximum, -np.inf),
    nodes.Least: (np.minimum, np.inf),
}


@dataclass(frozen=True)
class Checkpoint:
    """A run after some number of rounds."""

    rounds: int
    iterate: Array
    """The point that the next round would play."""
    statistics: dict[Expr, Array]


class Overflow(Exception):
    """A number of the run stopped being finite."""

    def __init__(self, round: int) -> None:
        self.round = round


def play(
    graph: Graph,
    schedules: Schedules,
    sequence: LossSequence,
    horizons: Sequence[int],
    seed: np.random.SeedSequence,
    statistics: Collection[Expr] = (),
    history: History | None = None,
    advance: Callable[[int], None] = lambda rounds: None,
) -> Iterator[Checkpoint]:
    """Yield the run at each horizon, with the learner's loss and the given sums and extremes.

    The losses go into `history`, and `advance` hears of each stretch of rounds as it ends.
    """
    scheduled = [statistic for statistic in statistics if nodes.is_schedule(statistic)]
    tracked = sorted({LEARNER_LOSS, *statistics} - {*scheduled}, key=sympy.default_sort_key)
    losses, kind = loss_family(sequence.loss)
    sparse = isinstance(sequence.rows, Rows) and sequence.rows.sparse
    program = online_program(graph, losses, sparse, sequence.adversary, tuple(tracked))
    registers = Registers(program, sequence.start, sequence.tensors)
    domain = (sequence.domain.code, float(sequence.domain.radius))
    fixed = (kind, float(sequence.l2), *domain, np.zeros(sequence.dimension * sparse))
    # Short stretches keep Ctrl-C prompt and the table in cache, and limit the rounding of sums.
    longest = int(np.clip(2**25 // sequence.dimension, 1, 2**15))
    totals = {s: np.longdouble(_FOLDS[type(s)][1]) for s in (*tracked, *scheduled)}

    def stretch(table: Array, first: int, last: int) -> None:
        """Play columns `first` to `last` of the table. Find any overflow by halving."""
        before = registers.buffer.copy()
        row = (offset + first) % len(block)
        program.loop(*data, row, first, last, table, *fixed, *registers.arguments)
        if not registers.finite(LEARNER_LOSS):
            if last - first == 1:
                raise Overflow(played + last)
            registers.buffer[:] = before
            stretch(table, first, (first + last) // 2)
            stretch(table, (first + last) // 2, last)

    cycles = sequence.cycle is not None
    blocks = sequence.blocks(seed) if sequence.cycle is None else repeat(sequence.cycle)
    played = offset = left = 0
    for horizon in horizons:
        while played < horizon:
            if not left:
                block, offset = next(blocks), 0
                left = horizons[-1] if cycles else len(block)
                chosen = block.labels if sequence.adversary is None else block.labels.copy()
                data = (features_for_loop(block), block.labels, block.weights, chosen)
            count = min(horizon - played, left, longest)
            evaluate = schedules.over(played + 1, count)
            for statistic in tracked:
                registers[statistic][:] = _FOLDS[type(statistic)][1]
            stretch(tabulate(evaluate, program.coefficients, count), 0, count)

            with np.errstate(all="ignore"):
                for statistic, total in totals.items():
                    fold = _FOLDS[type(statistic)][0]
                    if statistic in program.slots:
                        part = registers[statistic]
                    else:
                        values = evaluate(statistic.args[0])
                        scale = count if fold is np.add and np.ndim(values) == 0 else 1
                        part = scale * fold.reduce(np.atleast_1d(values), keepdims=True)
                    totals[statistic] = fold(total, part)
            if history is not None:
                seen = Rows(block.features, chosen, block.weights)
                history.add(seen if cycles else seen[offset : offset + count], count)
            played, offset, left = played + count, offset + count, left - count
            advance(count)

        with np.errstate(over="ignore"):
            values = {s: np.asarray(total, dtype=float) for s, total in totals.items()}
        if not np.isfinite(values[LEARNER_LOSS]).all():
            raise Overflow(played)
        values |= {s: registers.spread(s, values[s]) for s in tracked}
        yield Checkpoint(played, registers.x.copy(), values)
