"""The study's convex half. `python -m paper.cap.convex FILE` runs it and records the result.

The file is gzipped JSON with the `format` `optaudit-cap-convex`, the `version` 1, and `contests`.
Each has its `sequence`, its `rounds`, and for each method the chosen a in `steps` and every seed's
regret in `regrets`.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from online_convex.problems.sequences import LossSequence
from online_convex.problems.specification import loss_sequence
from online_convex.simulator.side_by_side import sweep
from online_convex.simulator.step_sizes import online_settings
from paper.cap import design
from paper.experiments.records import RECORDED
from theory.envelope import Format
from theory.expressions.formulas import Formula
from theory.methods.parameters import Settings
from theory.methods.rules import RULES
from verify.measured.regret import measure_regret

FORMAT = Format("optaudit-cap-convex", "record of the cap study", gzipped=True)
FILE = RECORDED / "cap-convex" / "regrets.json.gz"


@dataclass(frozen=True)
class Contest:
    """Every contender on one sequence at one horizon."""

    sequence: str
    rounds: int
    steps: Mapping[str, float]
    """The a of a/√t with the least mean loss on the tuning seeds."""
    regrets: Mapping[str, list[float]]
    """At that step, for each of the other seeds."""


def variant(name: str, seed: int) -> LossSequence:
    """A cycle is the same for every seed, so the seed also shuffles it and moves the start."""
    sequence, random = loss_sequence(name), np.random.default_rng([seed, 1])
    start = random.uniform(-0.5, 0.5, sequence.dimension) / np.sqrt(sequence.dimension)
    cycle = sequence.cycle
    rows = sequence.rows if cycle is None else cycle[random.permutation(len(cycle))]
    return replace(sequence, rows=rows, start=start)


def contest(name: str, rounds: int) -> Contest:
    tuning = [_losses(name, rounds, seed, _whole_grid()) for seed in design.TUNING_SEEDS]
    steps = {
        contender: design.STEPS[np.argmin(np.mean([found[contender] for found in tuning], axis=0))]
        for contender in design.CONTENDERS
    }
    regrets: dict[str, list[float]] = {contender: [] for contender in steps}
    for seed in range(design.SEEDS):
        best = _best_loss(name, rounds, seed)
        chosen = {contender: [step] for contender, step in steps.items()}
        for contender, (loss,) in _losses(name, rounds, seed, chosen).items():
            regrets[contender].append(loss - best)
    return Contest(name, rounds, steps, regrets)


def _whole_grid() -> dict[str, Sequence[float]]:
    return dict.fromkeys(design.CONTENDERS, design.STEPS)


def _settings(
    name: str, steps: Sequence[float], sequence: LossSequence, rounds: int
) -> list[Settings]:
    contender = design.CONTENDERS[name]
    shared = {"beta": design.MOMENTUM} | contender.parameters
    grid: list[dict[str, Formula]] = [{"alpha": f"{step}/sqrt(t)", **shared} for step in steps]
    return online_settings(RULES[contender.rule], grid, sequence, rounds)


def _losses(
    name: str, rounds: int, seed: int, steps: Mapping[str, Sequence[float]]
) -> dict[str, list[float]]:
    """Each contender's total loss at each of its steps. A run that diverges loses infinitely."""
    sequence, found = variant(name, seed), {}
    for contender, own in steps.items():
        rule = RULES[design.CONTENDERS[contender].rule]
        grid = _settings(contender, own, sequence, rounds)
        ends = sweep(rule, grid, sequence, rounds, np.random.SeedSequence(seed), None)
        found[contender] = [np.inf if e.learner_loss is None else e.learner_loss for e in ends]
    return found


def _best_loss(name: str, rounds: int, seed: int) -> float:
    """No sequence here answers the learner, so one run finds the best point for all."""
    sequence = variant(name, seed)
    (settings,) = _settings("sgdm", [1.0], sequence, rounds)
    seeds = [np.random.SeedSequence(seed)]
    (run,) = measure_regret(RULES["sgdm"], settings, sequence, [rounds], [], seeds)
    return float(run.best_losses[-1])


def save(contests: Sequence[Contest], path: Path) -> None:
    FORMAT.write(path, {"contests": list(map(asdict, contests))})


def load(path: Path = FILE) -> list[Contest]:
    return FORMAT.read(path, lambda contests: [Contest(**fields) for fields in contests])


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("Name one file that does not exist yet, for the result.")
    tasks = product(design.SEQUENCES, design.HORIZONS)
    save([contest(name, rounds) for name, rounds in tasks], Path(sys.argv[1]))
