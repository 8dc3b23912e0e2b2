"""Momentum on wide sparse rows, against gradient descent, which moves only a row's non-zeros."""

from functools import partial

import numpy as np

import optaudit
from benchmarks.streams import documents
from benchmarks.timing import fastest, print_table

ROUNDS, CHECKED_ROWS = 400_000, 500
CASES = {
    "All of space": {},
    "A ball": {"domain": "ball", "radius": 5},
    "An l2 penalty": {"l2": 1e-4},
}


def _run(method, data, rounds, **options):
    losses = optaudit.loss_sequence(data=data, loss="logistic", **options)
    step = [{"alpha": "1/sqrt(t)"}]
    return partial(
        optaudit.simulate, method, losses, rounds=rounds, parameters=step, progress=False
    )


def seconds_a_round(method, options):
    """The first rows are also played as a dense array, and must end at the same point."""
    features, labels = documents()
    few = features[:CHECKED_ROWS]
    lazy, dense = (
        _run(method, (rows, labels[:CHECKED_ROWS]), 4 * CHECKED_ROWS, **options)()[0].iterate
        for rows in (few, few.toarray())
    )
    np.testing.assert_allclose(lazy, dense, atol=1e-9)
    return fastest(_run(method, (features, labels), ROUNDS, **options), 3)[0] / ROUNDS


def rows():
    plain = seconds_a_round("ogd", {})
    for title, options in CASES.items():
        times = [seconds_a_round(method, options) for method in ("ogd", "sgdm", "sgdmnorm")]
        yield [title, *(f"{time * 1e9:,.0f} ({time / plain:.1f}×)" for time in times)]


def main():
    print_table(["A round on", "`ogd`, ns", "`sgdm`, ns", "`sgdmnorm`, ns"], rows())
