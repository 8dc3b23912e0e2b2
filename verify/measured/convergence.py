"""The gap of a finite-sum method, measured over many runs and held against claims.

A sum that is not convex has no optimum that could be certified. There the squared norm of the
gradient stands in for the gap, and no claim is judged.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from online_convex.data.rows import Array
from online_convex.jobs.parallel import HERE, Advance, Load, Place, Prepared, Progress, run_all
from online_convex.problems.finite_sums import FiniteSum
from online_convex.problems.gaps import gap_of_flow, resolution
from online_convex.problems.stationarity import gradient_resolution
from online_convex.simulator.descent import measure, prepare
from online_convex.simulator.sizes import Indices, Sizes, specialised
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.expressions.operations import PARAMETER, ROUND
from theory.ledger import in_ledger
from theory.methods.parameters import Settings
from theory.methods.rule import Rule
from theory.methods.traced import traced
from theory.settings import finite_sum, resolve
from verify.measured.expectations import Sample, judge
from verify.measured.measurable import Measurable, measurable
from verify.measured.rates import Behaviour, Trend, describe
from verify.verdicts import Finding, before_overflow, inconclusive

MAX_ROUNDS = 10**7
_OVERFLOW = 1e150
"""A gap whose square would overflow."""
_MAX_KEPT = 10**6
"""The most coordinates of one run, and gaps of all runs, that are kept to judge every round."""


@dataclass(frozen=True, eq=False)
class Descents:
    """Runs of one method. Arrays have an entry for round 0 and each checkpoint that all reached."""

    rounds: Array
    gaps: Array
    """P(w) - P*, or what stands in for it, with a row for each run."""
    evaluations: Array
    """The mean number of gradient evaluations."""
    iterate: Array | None
    """The last point of the first run."""
    resolution: float
    trend: Trend
    findings: tuple[Finding, ...]
    diverged_at: int | None
    objective: float | None
    """The mean of P at the last points."""


class _Run(NamedTuple):
    gaps: Array
    evaluations: Array
    points: Array
    """The points with the least gap and with the last, which only the first run keeps."""
    overflow: float
    objectives: Array
    """P halfway and at the end, where the gap does not give it."""
    squared_distances: Array
    """Empty unless a claim is about them."""


def measure_name(problem: FiniteSum) -> str:
    if problem.convex:
        return "gap"
    return "squared gradient mapping" if problem.l1 else "squared gradient norm"


def checkpoints(rounds: int, dimension: int) -> Indices:
    """Every round of a short run. Of a long one an even spread, and more of the first rounds."""
    most = int(np.clip(10**7 // dimension, 20, 200))
    if rounds <= most:
        return np.arange(1, rounds + 1)
    even = np.linspace(0, rounds, most * 3 // 4 + 1)[1:]
    return np.unique(np.round([*np.geomspace(1, rounds / 4, most // 4), *even])).astype(np.int64)


def is_random(method: Rule, settings: Settings, problem: FiniteSum) -> bool:
    """Whether runs can differ: all do, but those that draw nothing or every row."""
    return bool(specialised(method.graph(settings.readings), settings, problem.n).draws)


def _squared_distances(problem: FiniteSum, points: Array) -> Array:
    optimum = problem.minimiser if problem.convex else np.nan
    return np.square(points - optimum).sum(axis=1)


def _prepare(
    settings: Settings,
    problem: FiniteSum,
    sizes: Sizes,
    marks: Indices,
    first: np.random.SeedSequence,
    quantities: Sequence[str],
) -> Callable[[np.random.SeedSequence, Advance], _Run]:
    # A claim is about the method as it is written, and not about a leaner form of its table.
    descend = prepare(settings, problem, sizes, marks, as_written=bool(quantities))
    distances_wanted = "squared_distance" in quantities
    halfway = int(np.searchsorted(marks, marks[-1] / 2))

    def run(seed: np.random.SeedSequence, advance: Advance) -> _Run:
        descent = descend(seed, advance)
        gaps = descent.gaps
        overflown = marks[: len(gaps)][~(gaps < _OVERFLOW)]
        end = min([*overflown, descent.diverged_at or np.inf])
        kept = [int(gaps.argmin()), -1] if seed.state == first.state and end == np.inf else []
        late = descent.iterates[[] if problem.convex or end < np.inf else [halfway, -1]]
        objectives = np.array([problem.objective(point) for point in late])
        with np.errstate(over="ignore", invalid="ignore"):
            squares = _squared_distances(
                problem, descent.iterates if distances_wanted else late[:0]
            )
        return _Run(gaps, descent.evaluations, descent.iterates[kept], end, objectives, squares)

    return run


def measure_gaps(
    method: Rule,
    settings: Settings,
    problem: FiniteSum,
    rounds: int,
    claims: Sequence[Claim],
    seeds: Sequence[np.random.SeedSequence],
    progress: Progress | None = None,
    place: Place = HERE,
) -> Descents:
    """One run for each seed."""
    method = traced(method, [settings.readings])
    statements = [measurable(resolve(c, method, settings.readings), settings) for c in claims]
    marks = shown = checkpoints(rounds, problem.rows.dimension)
    # The ledger's claims have exact verdicts. A user's is held against every round, if they fit.
    fits = rounds * max(problem.rows.dimension, len(seeds)) <= _MAX_KEPT
    if fits and not all(map(in_ledger, claims)):
        marks = np.arange(1, rounds + 1)
    sizes = Sizes(method.graph(settings.readings), settings, problem.n, rounds)
    quantities = [claim.quantity for claim in claims]
    run = Prepared(_prepare, settings, problem, sizes, marks, seeds[0], quantities)
    first_gap = measure(problem, problem.start[None])
    if not first_gap[0] < 1e100:
        first = f"the first {measure_name(problem)} is {first_gap[0]:.3g}"
        raise InputError(f"{first}, so scale the data or change --start")

    # Runs of less than a millisecond would spend it waiting for each other.
    operations = (sizes.steps * sizes.step_rows).sum() * (20 + problem.rows.dimension)
    load = Load.COMPILED if operations > 2e6 else Load.BRIEF
    gaps, evaluations, iterates, ends, objectives, squares = zip(
        *run_all(run, seeds, rounds * len(seeds), progress, load, place), strict=True
    )
    count = int(np.searchsorted(marks, min(ends)))
    reached = np.array([0.0, *marks[:count]])
    table = np.array([np.concatenate([first_gap, row[:count]]) for row in gaps])
    cost = np.array([0.0, *np.mean([row[:count] for row in evaluations], axis=0)])

    steps_so_far = np.concatenate([[0], np.cumsum(sizes.steps)])
    known = {
        **problem.constants,
        "s": reached[:, None],
        "t": np.maximum(steps_so_far[reached.astype(int)], 1)[:, None],
    }
    if problem.convex:
        distance = np.linalg.norm(problem.start - problem.minimiser)
        known |= {"sigma": problem.noise, "gap_0": first_gap[0], "distance_0": distance}
    evaluate = Evaluator(settings.definitions | {op.BUILT_IN.named(k): v for k, v in known.items()})
    times = np.unique(np.geomspace(1, max(steps_so_far[-1], 1), 200).round())
    # A method without a step is taken to move about as far as gradient descent could.
    step = PARAMETER.named(method.step_name) if method.step_name else 1 / finite_sum.CONSTANTS["L"]
    clocks = {ROUND: times, op.OUTER_ROUND: np.searchsorted(steps_so_far, times).astype(float)}
    steps = np.broadcast_to(evaluate.given(clocks)(step), len(times))
    diverged_at = int(min(ends)) if min(ends) < np.inf else None
    closest, iterate = (problem.start, None) if diverged_at else iterates[0]
    # The largest step counts. A schedule that dies away leaves a real gap, and not rounding.
    if problem.convex:
        finest = resolution(problem, float(steps.max()))
        late = problem.optimum + table[:, [len(reached) // 2, -1]].mean(axis=0)
    else:
        finest = gradient_resolution(problem, closest, float(steps.max()))
        late = np.full(2, np.nan) if diverged_at else np.mean(objectives, axis=0)
    kept = np.isin(reached, [0, *shown])
    if diverged_at:
        trend = Trend(Behaviour.DIVERGED, f"the run diverged at round {diverged_at:,}")
    else:
        trend = describe(reached[kept], table[:, kept], finest, measure_name(problem))
    if trend.floor and _is_too_short(problem, times, steps, trend.floor.value, late[0] - late[1]):
        why = (
            f"the {measure_name(problem)} is level so far, but the run is too short for the "
            "flattest directions: try more rounds, or scale the features"
        )
        trend = Trend(Behaviour.UNDECIDED, why)
    sample = Sample(reached, table, finest, is_random(method, settings, problem))

    def finding_of(statement: Measurable) -> Finding:
        if reason := _outside(statement.claim, problem, method, settings):
            return inconclusive(statement.claim, reason)
        own = sample
        if statement.claim.quantity == "squared_distance":
            first = _squared_distances(problem, problem.start[None])
            distances = np.array([np.concatenate([first, row[:count]]) for row in squares])
            own = replace(sample, gaps=distances, resolution=2 * finest / problem.strong_convexity)
        found = judge(statement, evaluate, own, trend)
        if found.measured is not None and found.bound is not None:
            found = replace(found, measured=found.measured[kept], bound=found.bound[kept])
        return before_overflow(found, trend.summary) if diverged_at else found

    findings = tuple(map(finding_of, statements))
    objective = None if diverged_at else float(late[1])
    series = reached[kept], table[:, kept], cost[kept]
    return Descents(*series, iterate, finest, trend, findings, diverged_at, objective)


def _outside(claim: Claim, problem: FiniteSum, method: Rule, settings: Settings) -> str | None:
    """Why the run is not one that the claim speaks of, if it is not."""
    if not problem.convex:
        return "it is about the gap of a convex sum, and this one is not convex"
    if claim.quantity == "squared_distance" and not problem.strong_convexity:
        return "it is about the distance to the optimum, and this sum may have many"
    # A user's bound may be meant for any sum. Theorems rest on the axioms of a smooth one.
    if in_ledger(claim) or claim.theorem:
        if problem.l1:
            return "it is about a smooth sum, and this one has an l1 penalty"
        if problem.smoothness == np.inf:
            return "it is about a smooth sum, and the curvature of this one has no bound"
        for name in finite_sum.counts(method):
            if settings.values[name].has(finite_sum.OUTER_ROUND, ROUND):
                return f"it takes {name} to be one number, and here it varies"
    return None


def _is_too_short(
    problem: FiniteSum, times: Array, steps: Array, level: float, late_fall: float
) -> bool:
    """Whether a slow fall could pass for this level.

    `steps` are the step sizes at `times`, and P fell by `late_fall` in the run's second half.
    """
    covered = np.cumsum(steps * np.diff(times, prepend=0))
    halfway = float(np.interp(times[-1] / 2, times, covered))
    died_away = halfway > 0.999 * covered[-1]
    if died_away:
        return False
    if problem.convex:
        return gap_of_flow(problem, halfway) > level / 10
    # Gradient flow lowers P at the rate ‖∇P‖², and a gradient that is only noise does not.
    return bool(late_fall > (covered[-1] - halfway) * level / 10)
