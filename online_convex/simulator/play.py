"""The online simulator: rules played against a loss sequence, a stretch of rounds at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat

import numpy as np

from online_convex.compiled.rounds import features_for_loop
from online_convex.data.rows import Rows
from online_convex.jobs.parallel import Advance
from online_convex.problems.sequences import LossSequence
from online_convex.simulator.player import Player, Stretch
from online_convex.simulator.schedules import Window

_CACHED = 2**19
"""About how many features fit in the processor's cache."""
_WORTH_A_THREAD = 2**13


def play(
    players: Sequence[Player],
    sequence: LossSequence,
    horizons: Sequence[int],
    seed: np.random.SeedSequence,
    advance: Advance,
    record: Callable[[Rows, int], None] | None = None,
) -> Iterator[int]:
    """Bring the players to each horizon and yield it, until all have diverged.

    They see the same rows. As each stretch ends, `advance` hears of it, and `record` gets its rows,
    or the whole cycle, and its number of rounds.
    """
    # Short stretches keep Ctrl-C prompt and tables in cache, and limit the rounding of sums.
    longest = int(np.clip(2**26 // (sequence.dimension * len(players)), 1, 2**15))
    # Players take turns within a stretch, so that only the first fetches the rows from memory.
    turn = max(1, _CACHED // sequence.dimension) if len(players) > 1 else longest
    if all(player.gathers for player in players):
        # A stretch still makes a few passes over all coordinates, which its rounds must outweigh.
        turn = longest = max(2**15, min(sequence.dimension // 4, 2**18))
    ends = set(horizons)

    def window(before: int) -> Window:
        return Window(before, min(longest, horizons[-1] - before))

    for stretch in _stretches(sequence, horizons, seed, longest):
        if not (played := players[0].rounds) % longest:
            opened, coming = window(played), window(played + longest)
            for player in players:
                player.timetable.open(opened)
            # A lone run leaves a core idle, which can prepare its next window.
            if len(players) == 1 and coming.count >= _WORTH_A_THREAD:
                players[0].timetable.look_ahead(coming)
        for player in players:
            player.begin()
        for first in range(0, stretch.count, turn):
            for player in players:
                player.play(stretch, first, min(first + turn, stretch.count))
        for player in players:
            player.end(stretch)
        advance(stretch.count * len(players))
        players = [player for player in players if not all(player.diverged_at)]
        if not players:
            return
        if record is not None:
            met = slice(stretch.row, stretch.row + stretch.count)
            record(sequence.cycle or stretch.rows[met], stretch.count)
        if players[0].rounds in ends:
            yield players[0].rounds


def _stretches(
    sequence: LossSequence, horizons: Sequence[int], seed: np.random.SeedSequence, longest: int
) -> Iterator[Stretch]:
    """The rounds, cut at each horizon, each multiple of `longest` and the end of each block."""
    blocks = sequence.blocks(seed) if sequence.cycle is None else repeat(sequence.cycle)
    played = offset = left = 0
    for horizon in horizons:
        while played < horizon:
            if not left:
                block, offset = next(blocks), 0
                left = len(block) if sequence.cycle is None else horizons[-1]
                chosen = block.labels if sequence.adversary is None else block.labels.copy()
                arrays = (features_for_loop(block), block.labels, block.weights, chosen)
            count = min(horizon - played, left, longest - played % longest)
            yield Stretch(Rows(block.features, chosen, block.weights), arrays, offset, count)
            played, offset, left = played + count, offset + count, left - count
