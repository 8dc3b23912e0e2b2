"""Whole calls against what the hardware allows, each limit measured in a bare loop of its own."""

from functools import partial

import numpy as np
from numba import njit

import optaudit
from benchmarks import finite_sums, online, sparse
from benchmarks.streams import sparse_rows, stream
from benchmarks.timing import in_turns, print_table, timed
from online_convex.compiled.functions import exp, sqrt, summed
from online_convex.compiled.lanes import WIDTH, eight, existing, packed
from online_convex.compiled.registers import aligned
from online_convex.compiled.rounds import features_for_loop
from online_convex.jobs.parallel import cores

bare = njit(error_model="numpy")


@bare
def _chain(rows, labels, sizes, zeros):
    """SGDMNorm on eight coordinates with no loss or statistic: each line waits for the last."""
    x = m = packed(zeros, WIDTH)[0]
    e, rows = 0.0, packed(rows, WIDTH)
    for t in range(len(labels)):
        slope = -labels[t] / (1 + exp(labels[t] * summed(rows[t, 0] * x)))
        size = abs(slope) * sizes[t]
        e = 0.95 * e + 0.05 * size
        scale = (e / (size + 1e-16)) ** (1 + 1 / (t + 1)) if e > size else 1.0
        m = 0.9 * m + 0.1 * scale * slope * rows[t, 0]
        x = x - 0.05 / sqrt(t + 1.0) * m
    return summed(x)


@bare
def _sparse_chain(values, columns, starts, labels, x):
    """Gradient descent with no loss: a row's product waits for the step of the row before."""
    for t in range(len(labels)):
        z = 0.0
        for p in range(starts[t], starts[t + 1]):
            z += values[p] * x[columns[p]]
        step = 0.1 / sqrt(t + 1.0) * labels[t] / (1 + exp(labels[t] * z))
        for p in range(starts[t], starts[t + 1]):
            x[columns[p]] += step * values[p]


@bare
def _divide(numbers, repeats):
    """A square root and a division for each number. None waits for another."""
    numbers = packed(numbers, WIDTH)
    for _ in range(repeats):
        for j in range(len(numbers)):
            numbers[j] = 1.7 / sqrt(numbers[j])


@bare
def _read(features, order, lead, zeros):
    total, d = packed(zeros, WIDTH)[0], features.shape[1]
    for k in range(len(order) - lead):
        for j in range(-(-d // WIDTH)):
            here, soon = order[k] * d + WIDTH * j, order[k + lead] * d + WIDTH * j
            total = total + eight(features, here, existing(d, j), soon)
    return summed(total)


def chain():
    rows, labels = stream(WIDTH, 20_000)
    sizes = np.linalg.norm(rows, axis=1)
    return timed(partial(_chain, rows, labels, sizes, aligned(WIDTH)))[0] / len(labels)


def sparse_chain(rows):
    arrays = *features_for_loop(rows), rows.labels, np.zeros(rows.dimension)
    return timed(partial(_sparse_chain, *arrays))[0] / len(rows)


def divider(dimension):
    numbers, repeats = aligned(1024), 2000
    numbers[:] = 2
    each = timed(partial(_divide, numbers, repeats))[0] / (len(numbers) * repeats)
    return dimension * each / cores()


def memory(features):
    """A step of a variance-reduced method reads one row in order, and one that was drawn."""
    n = len(features)
    return sum(
        min(timed(partial(_read, features, order, k, aligned(WIDTH)))[0] / n for k in (2, 14))
        for order in (np.arange(n), np.random.default_rng(0).permutation(n))
    )


def limits():
    """Each work with its count, and a function that measures the limit once."""
    latency = "The latency of a round's chain"
    work = online.regret("sgdmnorm", "logistic", 10)
    yield "`regret` of sgdmnorm, logistic, d = 10", work, latency, chain
    for name in ("a9a", "w8a"):
        title, *data = sparse_rows(name)
        losses = optaudit.loss_sequence(data=tuple(data), loss="logistic")
        work = partial(sparse.last_point, losses, sparse.ROUNDS), sparse.ROUNDS
        yield f"`ogd` on {title}", work, latency, partial(sparse_chain, losses.cycle)
    for name, (method, d, *sizes) in online.SWEEPS.items():
        if method == "adam" and d > 100:
            work = online.sweep(method, d, *sizes)
            yield name, work, "The dividers of all cores", partial(divider, d)
    for method, dimension in finite_sums.LOOPS:
        title, task = finite_sums.problem(dimension)
        if not task.rows.sparse:
            work, least = finite_sums.steps(method, task), partial(memory, task.rows.features)
            yield f"{method.upper()} on {title}", work, "One core's reading of the rows", least


def main():
    def cells(name, work, limit, measure):
        call, count = work
        (seconds, _), (least, _) = in_turns(partial(timed, call), lambda: (measure(), None))
        ours = seconds / count
        return [name, f"{ours * 1e9:,.0f}", limit, f"{least * 1e9:,.0f}", f"{ours / least:.2f}×"]

    headers = ["Work", "optaudit, ns", "Its limit", "The limit, ns", "Ours over it"]
    print_table(headers, (cells(*row) for row in limits()))
