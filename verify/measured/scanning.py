"""A look at every round between the horizons, for those in which a bound may be broken.

Finding the best point of each round would cost too much. So regret is taken against the best of a
few points, which can only understate it. The rounds found are then measured like any horizon.

The scan covers a user's own bound in the first 10⁵ rounds, or 4·10⁶/d if that is fewer.
"""

from collections.abc import Sequence

import numpy as np

from online_convex.data.rows import Array, Rows
from online_convex.problems.sequences import LossSequence
from online_convex.simulator.player import Player
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.ledger import in_ledger
from theory.methods.parameters import Settings
from theory.settings.losses import LABEL, LOSSES, PREDICTION
from theory.settings.online import LEARNER_LOSS
from verify.measured.bounds import excess_over
from verify.measured.measurable import Measurable, needs_replay, online_values, streamed
from verify.measured.rounding import statistics_in

MAX_ROUNDS, MAX_NUMBERS = 10**5, 4 * 10**6
"""The most rounds, and rounds × dimension, that a scan looks at, to keep it well under a second."""
_CLOSE = -0.05
"""A round is measured if its excess, as a share of the two sides' sum, is above this."""


def is_scanned(statement: Measurable, settings: Settings) -> bool:
    """The ledger's claims have exact verdicts, and the others left out speak of no single round."""
    claim = statement.claim
    whole_run = claim.limit or "T" in settings.tuned_to or statement.whole.has(op.EARLIER)
    whole_run = whole_run or any(map(needs_replay, statistics_in([statement.whole])))
    return not (in_ledger(claim) or whole_run or statement.other_reading)


def stretches(rounds: int, dimension: int) -> list[int]:
    """Where each stretch of a scan ends. They are short enough to stay in the cache."""
    last = min(rounds, MAX_ROUNDS, MAX_NUMBERS // dimension)
    length = int(np.clip(2**15 // dimension, 1, 2**12))
    return [*range(length, last, length), last] if last > 1 else []


class Scan:
    """Follows a player that logs its rounds, and notes where each claim is closest to failing."""

    def __init__(
        self,
        player: Player,
        sequence: LossSequence,
        settings: Settings,
        statements: Sequence[Measurable],
        comparators: Sequence[Array],
    ) -> None:
        self._player, self._sequence, self._settings = player, sequence, settings
        self._statements = statements
        self._statistics = {LEARNER_LOSS, *streamed([s.whole for s in statements])}
        points, domain = [sequence.start, *comparators], sequence.domain
        if sequence.dimension == 1 and domain.bounded:
            points += [domain.project(np.array([end * domain.radius])) for end in (-1, 1)]
        if sequence.comparator is not None:
            points = [sequence.comparator]
        self._points = np.array([*{point.tobytes(): point for point in points}.values()])
        self._totals, self._slope = np.zeros(len(self._points)), np.zeros(sequence.dimension)
        self._closest: dict[tuple[str, str], tuple[float, int]] = {}

    @property
    def suspects(self) -> list[int]:
        return sorted({t for _, t in self._closest.values()})

    def add(self, rows: Rows, count: int) -> None:
        """Look at the stretch that the player has just ended."""
        played = np.arange(self._player.rounds - count, self._player.rounds)
        rounds = played.astype(float) + 1
        if self._sequence.cycle is not None:
            rows = rows[played % len(rows)]
        with np.errstate(all="ignore"):
            statistics = {node: self._player.by_round(node, count) for node in self._statistics}
            known = (rounds, statistics, *self._best(rows))
            evaluate = Evaluator(online_values(self._sequence, self._settings, *known))
            for statement in self._statements:
                self._note(statement, evaluate, rounds)

    def _best(self, rows: Rows) -> tuple[Array, Array]:
        """For each round, the least summed loss that is found, and the point that has it."""
        sequence, points = self._sequence, self._points
        linear = sequence.loss == LOSSES["linear"] and not sequence.l2
        if linear and sequence.domain.bounded and sequence.comparator is None:
            features = rows.features.toarray() if rows.sparse else rows.features
            slopes = self._slope + np.cumsum(features * (rows.weights * rows.labels)[:, None], 0)
            self._slope = slopes[-1]
            best = np.nan_to_num(np.asarray(sequence.domain.lowest(slopes, 0)))
            return (slopes * best).sum(axis=1), best
        known = {PREDICTION: rows.features @ points.T, LABEL: rows.labels[:, None]}
        losses = Evaluator(known)(sequence.loss.value) * rows.weights[:, None]
        totals = self._totals + np.cumsum(losses + sequence.l2 / 2 * (points**2).sum(axis=1), 0)
        self._totals = totals[-1]
        totals = np.where(np.isnan(totals), np.inf, totals)
        return totals.min(axis=1), points[totals.argmin(axis=1)]

    def _note(self, statement: Measurable, evaluate: Evaluator, rounds: Array) -> None:
        """The largest share may be rounding in a bound near 0, so the largest excess counts too."""
        _, inside = statement.unmet(evaluate, len(rounds))
        sides = (statement.quantity, statement.bound)
        measured, bound = (statement.series(evaluate, side, len(rounds)) for side in sides)
        excess = excess_over(statement.claim, measured, bound)
        share = excess / (np.abs(measured) + np.abs(bound))
        close = np.flatnonzero(inside & (share > _CLOSE))
        if not len(close):
            return
        for name, values in {"excess": excess, "share": share}.items():
            key, top = (statement.claim.id, name), close[values[close].argmax()]
            if key not in self._closest or values[top] > self._closest[key][0]:
                self._closest[key] = (float(values[top]), int(rounds[top]))
