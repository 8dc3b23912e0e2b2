"""Many settings of one rule on the same losses, shared between lanes and cores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from online_convex.compiled.lanes import WIDTH
from online_convex.compiled.projections import projected
from online_convex.data.rows import Array
from online_convex.jobs.parallel import Advance, Progress, cores, run_all
from online_convex.problems.sequences import LossSequence
from online_convex.simulator.play import play
from online_convex.simulator.player import LEARNER_LOSS, Player
from online_convex.simulator.schedules import Schedules
from theory.expressions import Expr
from theory.expressions.algebra import folded, separated
from theory.expressions.operations import SIDE_BY_SIDE
from theory.methods.parameters import Settings
from theory.methods.rule import Rule
from theory.methods.tracing import Graph


@dataclass(frozen=True, eq=False)
class Simulation:
    """The end of one run. After an overflow only `diverged_at` is set."""

    learner_loss: float | None
    iterate: Array | None
    diverged_at: int | None


def sweep(
    rule: Rule,
    grid: Sequence[Settings],
    sequence: LossSequence,
    rounds: int,
    seed: np.random.SeedSequence,
    progress: Progress | None,
) -> list[Simulation]:
    """One run for each of the settings, in their order."""
    by_readings = defaultdict(list)
    for index, settings in enumerate(grid):
        by_readings[tuple(settings.readings.items())].append(index)
    teams: list[tuple[Graph, Schedules, list[int]]] = []
    for readings, indices in by_readings.items():
        graph = rule.graph(dict(readings))
        width = _lanes(graph, sequence, len(indices))
        # The last run fills any lanes that are left over.
        indices += indices[-1:] * (-len(indices) % width)
        for team in np.reshape(indices, (-1, width)).tolist():
            teams.append((graph, Schedules(_side_by_side([grid[i] for i in team]), rounds), team))
    size = int(np.clip(-(-len(teams) // cores()), 1, 8))

    def run(first: int, advance: Advance) -> dict[int, Simulation]:
        share = teams[first : first + size]
        players = [Player(graph, plan, sequence, lanes=len(team)) for graph, plan, team in share]
        list(play(players, sequence, [rounds], seed, advance))
        return {
            index: _ending(player, lane)
            for player, (*_, team) in zip(players, share, strict=True)
            for lane, index in enumerate(team)
        }

    shares = run_all(run, range(0, len(teams), size), rounds * len(teams), progress)
    endings = {index: ending for share in shares for index, ending in share.items()}
    return [endings[index] for index in range(len(grid))]


def _lanes(graph: Graph, sequence: LossSequence, runs: int) -> int:
    """Lanes pay while their state fits the cache. A search for a projection takes them in turn."""
    d = sequence.dimension
    widest = 2048 if projected(graph, sequence.domain.code) else 32
    if runs <= WIDTH // 2 or sequence.adversary is not None or d > widest:
        return 1
    # Several registers at once keep a core busy while each waits for its last result.
    return 4 * WIDTH if runs >= 8 * WIDTH and d <= 32 else WIDTH


def _side_by_side(team: Sequence[Settings]) -> Settings:
    def together(values: list[Expr]) -> Expr:
        if all(value == values[0] for value in values):
            return values[0]
        pairs = (separated(value, lambda part: not part.variables) for value in values)
        factors, rests = zip(*pairs, strict=True)
        if len(set(rests)) == 1:
            return folded(SIDE_BY_SIDE(*factors) * rests[0])
        return SIDE_BY_SIDE(*values)

    values = {name: together([s.values[name] for s in team]) for name in team[0].values}
    return replace(team[0], values=values)


def _ending(player: Player, lane: int) -> Simulation:
    if player.diverged_at[lane]:
        return Simulation(None, None, player.diverged_at[lane])
    return Simulation(float(player.statistics(lane)[LEARNER_LOSS][0]), player.iterate(lane), None)
