"""Long runs on small least-squares problems, for a method that exact arithmetic cannot decide.

Eight runs are made on each of three problems. The method is contradicted if they blow up, or if the
mean gap has moved and then keeps 90% of its size while the run grows 30 times as long. It is not
accused while a parameter is still changing, unless that is a step which has died away.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from online_convex.data.rows import Array
from online_convex.problems.finite_sums import FiniteSum
from online_convex.problems.gaps import gaps_at, resolution
from online_convex.problems.specification import finite_sum
from online_convex.simulator.descent import prepare
from online_convex.simulator.sampling import Sizes
from online_convex.simulator.step_sizes import finite_sum_settings
from theory.errors import InputError
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import Formula
from theory.methods.parameters import Settings
from theory.methods.rule import Rule

STEPS_A_SECOND = 40_000
"""The length of each run, for each second of the budget."""
_RUNS = 8
_SHAPES = ((10, 2), (20, 5), (100, 2))
"""Rows and coordinates."""
_LEAST_ROUNDS = 1000
_FAR = 1e9
"""How many times later than a run's end its schedules are looked at."""
_LEVEL = 0.9
"""The share of the gap that must remain when the run is 30 times as long. A gap of t^-0.05 keeps
less."""
_SETTLED = 10
"""How many times its late change the gap must have moved before. A slow start moves late."""
_BLOWN_UP = 1e20
_ABOVE_ROUNDING = 1e6


@dataclass(frozen=True)
class Stall:
    options: Mapping[str, Any]
    """Those of `converge` that give the problem and the runs."""
    settings: Settings
    failure: str
    gap: float | None
    """The level at which the mean gap stays."""


@dataclass(frozen=True)
class Runs:
    stall: Stall | None
    tried: tuple[Mapping[str, Any], ...]


def search(
    method: Rule, given: Mapping[str, Formula], least_rows: int, seed: int, steps: int
) -> Runs:
    tried, errors = [], []
    for size, dimension in _SHAPES:
        shape = {"size": max(size, 2 * least_rows), "dimension": dimension}
        problem = finite_sum("ridge", l2=0, **shape)  # type: ignore[arg-type]
        try:
            settings = finite_sum_settings(method, given, problem)
            sizes = _sizes(method, settings, problem.n, steps)
        except InputError as error:
            errors.append(error)
            continue
        options = {"problem": "ridge", **shape, "l2": 0, "rounds": sizes.rounds}
        tried.append(options | {"runs": _RUNS, "seed": seed})
        if found := _failure(settings, problem, sizes, seed, method.step_name):
            return Runs(Stall(tried[-1], settings, *found), tuple(tried))
    if not tried:
        raise errors[0]
    return Runs(None, tuple(tried))


def _sizes(method: Rule, settings: Settings, n: int, steps: int) -> Sizes:
    """A run of about so many gradients, even if its rounds grow."""
    graph, rounds = method.graph(settings.readings), 1
    while True:
        sizes = Sizes(graph, settings, n, rounds)
        # `step_rows` takes every branch, and a costly one is usually rare.
        step_rows = np.maximum(np.clip(sizes.step_rows, 1, 4), sizes.step_rows / 10)
        cost = (sizes.steps * step_rows + sizes.round_rows).sum()
        if cost >= steps * (1 if rounds >= _LEAST_ROUNDS else 10):
            return sizes
        rounds *= 2


def _failure(
    settings: Settings, problem: FiniteSum, sizes: Sizes, seed: int, step: str | None
) -> tuple[str, float | None] | None:
    marks = np.unique(np.geomspace(1, sizes.rounds, 2000).round().astype(np.int64))
    run = prepare(settings, problem, sizes, marks)
    runs = [run(own, lambda _: None) for own in np.random.SeedSequence(seed).spawn(_RUNS)]
    if not _has_settled(settings, sizes, step):
        return None
    if any(one.diverged_at for one in runs):
        return "divergence", None
    with np.errstate(all="ignore"):
        gaps = np.mean([one.gaps for one in runs], axis=0)
    first = gaps_at(problem, problem.start[None])[0]
    if sizes.rounds < _LEAST_ROUNDS:
        return None if gaps[-1] < _BLOWN_UP * first else ("divergence", None)
    is_late = marks > sizes.rounds / 3
    is_early = (marks > sizes.rounds / 90) & (marks <= sizes.rounds / 30)
    early, late = gaps[is_early].mean(), gaps[is_late].mean()
    if not late < _BLOWN_UP * first:
        return None if late < early else ("divergence", None)
    is_level = _LEVEL * early <= late and _SETTLED * abs(late - early) <= abs(first - late)
    # Around a high floor the gap is as rough as it is high, and the start says nothing.
    is_high = _LEVEL * early <= late <= early / _LEVEL and late > 2 * first
    if not (is_level or is_high) or late < _ABOVE_ROUNDING * resolution(problem, 1.0):
        return None
    mean: Array = np.mean([one.iterates[is_late] for one in runs], axis=(0, 1))
    return "bias" if gaps_at(problem, mean[None])[0] > late / 2 else "noise floor", float(late)


def _has_settled(settings: Settings, sizes: Sizes, step: str | None) -> bool:
    """Whether no parameter changes much after the run, unless it is a step that has died away."""
    end = {op.ROUND: float(sizes.steps.sum()), op.OUTER_ROUND: float(sizes.rounds)}
    now = Evaluator(end)
    later = Evaluator({clock: _FAR * value for clock, value in end.items()})
    for name, formula in settings.values.items():
        died = name == step and later(formula) * _FAR < now(formula) / 100
        if not (died or np.isclose(later(formula), now(formula), rtol=0.01, atol=0)):
            return False
    return True
