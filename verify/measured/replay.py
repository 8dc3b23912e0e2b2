"""Statistics that need hindsight, such as the sum of ‖x_t - u‖, from a record of the whole run."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from online_convex.data.rows import Array, Rows
from online_convex.problems.sequences import LossSequence
from online_convex.simulator.play import play
from online_convex.simulator.player import Player
from online_convex.simulator.schedules import Schedules
from online_convex.simulator.timetable import FOLDS
from theory.errors import InputError
from theory.expressions import Expr, Role
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.methods.tracing import Graph
from theory.settings.losses import LABEL, PREDICTION
from theory.settings.online import COMPARATOR, EXCESS

MAX_NUMBERS = 2 * 10**7
"""The most for rounds × dimension."""
_STRETCH = 2**12


def require_room(statistics: Collection[Expr], rounds: int, dimension: int) -> None:
    if statistics and rounds * dimension > MAX_NUMBERS:
        raise InputError(
            "a claim uses u, T or another round within sum, peak or least, so the whole run has to "
            f"be kept. In dimension {dimension:,}, rounds may then be at most "
            f"{MAX_NUMBERS // dimension:,}"
        )


class Record:
    """A run played again, with each variable of the statistics kept for every round."""

    def __init__(
        self,
        graph: Graph,
        schedules: Schedules,
        sequence: LossSequence,
        statistics: Collection[Expr],
        rounds: int,
        seed: np.random.SeedSequence,
    ) -> None:
        used = op.TOGETHER(*statistics).variables
        kept = {op.LOSS, op.ITERATE} | (used & {op.GRADIENT, *graph.remembered})
        player = Player(graph, schedules, sequence, [*map(op.LAST, kept)], logged_rounds=_STRETCH)
        parts: dict[Expr, list[Array]] = {variable: [] for variable in kept}
        self._sequence = sequence
        self._stretches: list[tuple[Rows, Any]] = []

        def keep(rows: Rows, count: int) -> None:
            self._stretches.append((rows, np.arange(player.rounds - count, player.rounds)))
            for variable, found in parts.items():
                found.append(player.by_round(op.LAST(variable), count).copy())

        ends = [*range(_STRETCH, rounds, _STRETCH), rounds]
        list(play([player], sequence, ends, seed, lambda _: None, keep))
        parts[op.ITERATE].append(player.iterate()[None])
        self._tables = {variable: np.concatenate(found) for variable, found in parts.items()}

    def measure(self, statistic: Expr, known: Mapping[Expr, Any]) -> Array:
        """A row for each horizon. Each array in `known` has one too."""
        found = []
        for place in range(len(known[op.HORIZON])):
            own = {k: v[[place]] if isinstance(v, np.ndarray) else v for k, v in known.items()}
            tables = dict(self._tables)
            if statistic.has(EXCESS):
                tables[EXCESS] = tables[op.LOSS] - self._losses(own[COMPARATOR][0])
            found.append(
                np.atleast_2d(Hindsight(own, tables, self._sequence.tensors)(statistic))[0]
            )
        return np.array(found)

    def _losses(self, point: Array) -> Array:
        sequence, found = self._sequence, []
        for rows, rounds in self._stretches:
            played = rows if sequence.cycle is None else rows[rounds % len(rows)]
            evaluate = Evaluator({PREDICTION: played.features @ point, LABEL: played.labels})
            found.append(evaluate(sequence.loss.value) * played.weights)
        return np.concatenate(found)[:, None] + sequence.l2 / 2 * (point @ point)


class Hindsight(Evaluator):
    """Evaluates a statement at one horizon. Arrays have a row for each value of t."""

    def __init__(
        self, known: Mapping[Expr, Any], tables: Mapping[Expr, Array], tensors: Sequence[int]
    ) -> None:
        super().__init__(known)
        self._tables, self._tensors = tables, tensors

    def given(self, changes: Mapping[Expr, Any]) -> "Hindsight":
        return Hindsight({**self._known, **changes}, self._tables, self._tensors)

    def _compute(self, node: Expr) -> Any:
        if node in self._tables:
            return _in_rounds(self._tables[node], self._value(op.ROUND))
        if node.op is op.TENSOR_TOTAL:
            starts = np.cumsum([0, *self._tensors[:-1]])
            totals = np.add.reduceat(self._value(node.args[0]), starts, axis=-1)
            return np.repeat(totals, self._tensors, axis=-1)
        if node in self._known or not (node.op.role == Role.STATISTIC or node.op is op.UPTO):
            if node.op is op.SERIES and node.has(*self._tables):
                raise InputError("a series cannot run over the rounds of a run. Use upto")
            return super()._compute(node)
        rounds = np.arange(1.0, self._value(op.HORIZON).item() + 1)[:, None]
        terms = self.given({op.ROUND: rounds})._value(node.args[0]) + 0 * rounds
        if node.op is op.UPTO:
            return _in_rounds(terms.cumsum(axis=0), self._value(node.args[1]))
        return terms[-1:] if node.op is op.LAST else FOLDS[node.op].reduce(terms, keepdims=True)


def _in_rounds(table: Array, rounds: Any) -> Array:
    """The rows of these rounds. Before the first they are 0, and after the last unknown."""
    rounds = np.reshape(rounds, (-1, 1))
    inside = (rounds >= 1) & (rounds <= len(table)) & (rounds == np.floor(rounds))
    rows = table[np.where(inside, rounds - 1, 0).astype(int)[:, 0]]
    return np.where(inside, rows, np.where(rounds <= 0, 0, np.nan))
