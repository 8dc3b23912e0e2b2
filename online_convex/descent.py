"""The finite-sum simulator: one run of a method, recorded at chosen rounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from online_convex.compiled.finite_sum_loop import finite_sum_program
from online_convex.compiled.registers import Registers
from online_convex.compiled.rounds import features_for_loop, loss_family
from online_convex.finite_sums import FiniteSum
from online_convex.parallel import Advance
from online_convex.rows import Array
from online_convex.sampling import Indices, Sampler, Sizes
from online_convex.schedules import Schedules, Table
from theory.finite_sum import FiniteSumMethod, Recall
from theory.parameters import Settings

_STRETCH = 2**16
"""About how many rows one call of the loop may use."""


@dataclass(frozen=True)
class Descent:
    """One run. After an overflow it holds only the checkpoints before it."""

    iterates: Array
    evaluations: Array
    """Gradient evaluations up to each checkpoint."""
    diverged_at: int | None


def prepare(
    method: FiniteSumMethod,
    settings: Settings,
    problem: FiniteSum,
    sizes: Sizes,
    checkpoints: Indices,
) -> Callable[[np.random.SeedSequence, Advance], Descent]:
    """Check and compile once, and return the function that makes a run from a seed.

    Its second argument hears of each stretch of rounds as it ends.
    """
    scheme, n, rounds = method.scheme, problem.n, int(checkpoints[-1])
    schedules = Schedules(settings, int(sizes.steps.sum()), {"n": n})
    losses, kind = loss_family(problem.loss, smooth=True)
    program = finite_sum_program(method.graph(settings.readings), losses, problem.rows.sparse)
    readings = method.readings_in(settings)
    data = (features_for_loop(problem.rows), problem.rows.labels)
    shape = (
        *(kind, float(problem.l2), int(scheme.recall), scheme.in_order),
        scheme.recall == Recall.KEEP and not scheme.in_order and bool(sizes.stored[0] < n),
        readings.get("divisor") == "batch",
        sizes.minibatch,
    )
    recorded = np.zeros(rounds, dtype=bool)
    recorded[checkpoints - 1] = True
    dimension = problem.rows.dimension
    work = (sizes.stored[-1] + sizes.steps[0] * sizes.minibatch) * max(1, dimension // 256)
    stride = max(1, _STRETCH // int(work))

    def run(seed: np.random.SeedSequence, advance: Advance) -> Descent:
        sampler = Sampler(scheme, sizes, readings.get("snapshot", "last"), n, seed)
        registers = Registers(program, problem.start, problem.tensors)
        memory = (np.zeros(n), *np.zeros((3, dimension)))
        iterates = np.empty((len(checkpoints), dimension))
        table, steps, diverged_at = Table(program.coefficients), 0, None
        for first in range(0, rounds, stride):
            last = min(first + stride, rounds)
            plan, count = sampler.plan(first, last), int(sampler.steps[first:last].sum())
            columns = table.fill(schedules.over(steps + 1, max(count, 1)), max(count, 1))
            record = iterates[np.searchsorted(checkpoints, first + 1) :]
            done = first + program.loop(
                *data, *vars(plan).values(), recorded[first:last], record, columns, *shape,
                *memory, *registers.arguments,
            )  # fmt: skip
            steps += count
            advance(last - first)
            if done < last:
                diverged_at = done + 1
                break
        reached = checkpoints[checkpoints <= done]
        costs = np.cumsum(sizes.stored + scheme.cost * sizes.minibatch * sampler.steps)
        return Descent(iterates[: len(reached)], costs[reached - 1].astype(float), diverged_at)

    return run
