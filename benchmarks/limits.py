"""Whole calls against what the hardware allows, each limit measured in a bare loop of its own."""

from functools import partial

import numpy as np
from numba import njit

from benchmarks import finite_sums, online
from benchmarks.streams import stream
from benchmarks.timing import fastest, print_table
from online_convex.compiled.functions import exp, sqrt, summed
from online_convex.compiled.lanes import WIDTH, eight, existing, packed
from online_convex.compiled.registers import aligned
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
    return fastest(partial(_chain, rows, labels, sizes, aligned(WIDTH)))[0] / len(labels)


def divider(dimension):
    numbers, repeats = aligned(1024), 2000
    numbers[:] = 2
    each = fastest(partial(_divide, numbers, repeats))[0] / (len(numbers) * repeats)
    return dimension * each / cores()


def memory(features):
    """A step of a variance-reduced method reads one row in order, and one that was drawn."""
    n = len(features)
    return sum(
        min(fastest(partial(_read, features, order, k, aligned(WIDTH)))[0] / n for k in (2, 14))
        for order in (np.arange(n), np.random.default_rng(0).permutation(n))
    )


def limits():
    work = online.regret("sgdmnorm", "logistic", 10)
    yield "`regret` of sgdmnorm, logistic, d = 10", work, "The latency of a round's chain", chain()
    for name, (method, d, *sizes) in online.SWEEPS.items():
        if method == "adam" and d > 100:
            yield name, online.sweep(method, d, *sizes), "The dividers of all cores", divider(d)
    for dimension in (123, 1000):
        title, task = finite_sums.problem(dimension)
        work, least = finite_sums.steps("bsug", task), memory(task.rows.features)
        yield f"BSUG on {title}, a step", work, "One core's reading of the rows", least


def main():
    def cells(name, work, limit, least):
        call, count = work
        ours = fastest(call, 3)[0] / count
        return [name, f"{ours * 1e9:,.0f}", limit, f"{least * 1e9:,.0f}", f"{ours / least:.2f}×"]

    headers = ["Work", "optaudit, ns", "Its limit", "The limit, ns", "Ours over it"]
    print_table(headers, (cells(*row) for row in limits()))
