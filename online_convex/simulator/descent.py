"""The finite-sum simulator: one run of a method, recorded at chosen rounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from online_convex.compiled.divergence_loop import POINTS
from online_convex.compiled.finite_sum_loop import FiniteSumProgram, finite_sum_program
from online_convex.compiled.registers import Registers, aligned, padded
from online_convex.compiled.rounds import features_for_loop
from online_convex.data.rows import Array
from online_convex.jobs.parallel import Advance, helper
from online_convex.problems.finite_sums import FiniteSum
from online_convex.problems.gaps import gaps_at
from online_convex.problems.stationarity import squared_gradients
from online_convex.simulator.sampling import Plan, Sampler
from online_convex.simulator.schedules import Schedules, Table
from online_convex.simulator.sizes import Indices, Sizes
from theory.expressions import operations as op
from theory.methods.parameters import Settings

CALL_ROWS = 2**19
"""About how many short rows one call of the loop may use, so that Ctrl-C is prompt."""
MAX_TABLE = 2**27
"""The most numbers that tables with a vector for each row may hold: a gibibyte for each run."""


@dataclass(frozen=True)
class Descent:
    """One run. After an overflow it holds only the checkpoints before it."""

    iterates: Array
    gaps: Array
    evaluations: Array
    """Gradient evaluations up to each checkpoint."""
    diverged_at: int | None


def measure(problem: FiniteSum, points: Array) -> Array:
    """The gap of each point. On a sum that is not convex its squared gradient stands in."""
    return gaps_at(problem, points) if problem.convex else squared_gradients(problem, points)


class _Loop:
    """The compiled loop, with the arrays of one run."""

    def __init__(
        self, compiled: FiniteSumProgram, problem: FiniteSum, schedules: Schedules
    ) -> None:
        self._compiled, self._schedules = compiled, schedules
        self._registers = Registers(compiled.program, problem.start, problem.tensors)
        width = padded(problem.rows.dimension)
        table = (problem.n,) if compiled.compact else (problem.n, width)
        self._memory = aligned(compiled.vectors, width), aligned(compiled.tables, *table)
        self._slopes = np.zeros((compiled.slopes, problem.n))
        self._coefficients = Table(compiled.program.coefficients, schedules)
        self._problem = problem.rows.labels, float(problem.l2), float(problem.l1)

    def play(self, plan: Plan, draws: list[Indices], features: object, *results: object) -> int:
        """Returns what the compiled loop does."""
        evaluate = self._schedules.during(plan.columns, self._compiled.program.coefficients)
        columns = self._coefficients.fill(evaluate, len(plan.taken) + int(plan.taken.sum()))
        largest = max((np.diff(starts).max(initial=0) for starts in draws[1::2]), default=0)
        if largest > self._slopes.shape[1]:
            self._slopes = np.zeros((len(self._slopes), largest))
        arrays = *self._registers.arguments, *self._memory, self._slopes
        place = plan.first + 1, plan.steps_before, not plan.steps_before, plan.closes
        steps = plan.first_steps, plan.taken
        loop = self._compiled.program.loop
        return loop(*arrays, *place, *steps, *results, *columns, *draws, features, *self._problem)


def prepare(
    settings: Settings,
    problem: FiniteSum,
    sizes: Sizes,
    checkpoints: Indices,
    as_written: bool = False,
) -> Callable[[np.random.SeedSequence, Advance], Descent]:
    """Check and compile once, and return the function that makes a run from a seed.

    Its second argument hears of each stretch of rounds as it ends. With `as_written`, a table
    keeps the gradient of the l2 penalty too.
    """
    graph, n, dimension, rounds = sizes.graph, problem.n, problem.rows.dimension, sizes.rounds
    schedules = Schedules(settings, int(sizes.steps.sum()), {"n": n})
    penalties = bool(problem.l2), bool(problem.l1)
    compiled = finite_sum_program(graph, problem.loss, problem.rows.sparse, *penalties, as_written)
    if not compiled.compact and compiled.tables * n * dimension > MAX_TABLE:
        why = f"its tables need a vector for each row, and {n:,} by {dimension:,} is too large"
        graph.refuse((op.STORE, op.TABLE), why)
    features = features_for_loop(problem.rows)
    recorded = np.zeros(rounds, dtype=bool)
    recorded[checkpoints - 1] = True
    wide = problem.rows.features.nnz // n if compiled.gathers else dimension
    most = CALL_ROWS / max(1, wide // 256)
    if compiled.gathers:
        most = max(most, 2 * dimension)  # Each call ends with a pass over all coordinates.
    step_rows, round_rows = np.maximum(sizes.step_rows, 1), sizes.round_rows + dimension // 8 + 1

    def run(seed: np.random.SeedSequence, advance: Advance) -> Descent:
        sampler, loop = Sampler(sizes, seed), _Loop(compiled, problem, schedules)
        iterates, costs = np.empty((len(checkpoints), dimension)), np.zeros(rounds, dtype=np.int64)
        work = np.concatenate([[0], np.cumsum(round_rows + sampler.taken * step_rows)])

        def planned(done: int, before: int, budget: float) -> Plan:
            last = int(np.searchsorted(work, work[done] + budget)) - 1
            if last > done and not before:
                return sampler.rounds(done, last)
            return sampler.stretch(done, before, max(1, int(budget // step_rows[done])))

        # A helper makes the next call's draws, and measures each full set of points, meanwhile.
        plan, slack, sent = planned(0, 0, most / 4), 1.0, 0
        drawn, measured = sampler.draws(plan), []
        while True:
            part = slice(plan.first, plan.first + len(plan.taken))
            done = part.stop if plan.closes else plan.first
            if done < rounds:
                before = 0 if plan.closes else plan.steps_before + int(plan.taken[0])
                following = planned(done, before, most * slack)
                coming = helper().submit(sampler.draws, following)
            draws = [array for pair in drawn.values() for array in pair]
            record = iterates[np.searchsorted(checkpoints, plan.first + 1) :]
            spent = costs[part].sum()
            finite = loop.play(plan, draws, features, recorded[part], record, costs[part])
            if finite < 0:
                why = "a row is asked for at a place that is not among those drawn"
                graph.refuse((graph.draws[-1 - finite].variable,), why)
            if finite < len(plan.taken):
                done = plan.first + finite
                break
            advance(finite * plan.closes)
            if done == rounds:
                break
            if (ready := int(np.searchsorted(checkpoints, done + 1)) // POINTS * POINTS) > sent:
                measured.append(helper().submit(measure, problem, iterates[sent:ready]))
                sent = ready
            # `work` takes every branch. Where the costly ones prove rare, calls may grow.
            used = costs[part].sum() - spent + sum(map(len, draws)) + plan.taken.sum() + 1
            slack = float(np.clip(plan.taken @ step_rows[part] / used, 1, 8 * slack))
            plan, drawn = following, coming.result()
        reached = checkpoints[checkpoints <= done]
        evaluations = np.cumsum(costs + sampler.skipped_cost())[reached - 1]
        # The helper takes half of the sets of points that are left.
        half = sent + len(range(sent, len(reached), POINTS)) // 2 * POINTS
        if half > sent:
            measured.append(helper().submit(measure, problem, iterates[sent:half]))
        latest = measure(problem, iterates[half : len(reached)])
        gaps = np.concatenate([*(earlier.result() for earlier in measured), latest])
        diverged_at = done + 1 if done < rounds else None
        return Descent(iterates[: len(reached)], gaps, evaluations, diverged_at)

    return run
