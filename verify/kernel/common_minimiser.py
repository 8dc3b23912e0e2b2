"""The kind `common-minimiser`: a short run on losses |⟨a, x⟩ - b| that all vanish at one point.

a and b cycle through `rows` and `labels`, and each coordinate is a tensor of its own. Every loss
must be exactly 0 at `comparator`. The rounds up to `horizon` are played in intervals from `start`,
without projection and with a step c/t^p. No iterate may be at a kink.
"""

import operator
from fractions import Fraction
from functools import partial, reduce

from theory.errors import InputError
from verify.kernel import intervals as iv
from verify.kernel.enclosures import Vector
from verify.kernel.fields import Fields, items, number
from verify.kernel.instances import Instance
from verify.kernel.interval_runs import Loss, Run, at_horizon, in_every_setting, passes_bound
from verify.kernel.intervals import Unproved
from verify.kernel.subject import Subject

FIELDS = ("rows", "labels", "comparator", "start", "horizon")
MAX_DIMENSION = 16
MAX_ROWS = 1_000


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    start, comparator = (fields.numbers(key, MAX_DIMENSION) for key in ("start", "comparator"))
    rows = [
        [number(entry, "rows") for entry in items(row, "a row", MAX_DIMENSION)]
        for row in items(fields.get("rows"), "rows", MAX_ROWS)
    ]
    labels, horizon = fields.numbers("labels", MAX_ROWS), fields.count("horizon", 1_000_000)
    if len(labels) != len(rows) or any(len(row) != len(start) for row in (comparator, *rows)):
        raise InputError("each row needs a label, and rows, start and comparator one length")
    if subject.claim.limit:
        raise Unproved("no finite run refutes a limit")
    for row, label in zip(rows, labels, strict=True):
        if sum(map(operator.mul, row, comparator)) != label:
            raise Unproved(f"the loss of the row {_shown(row)} is not 0 at the comparator")

    name, u = subject.claim.quantity, _vector(comparator)
    judge = partial(_refute, [_vector(row) for row in rows], _vector(start), u, horizon, name)
    lines = [
        f"The losses are |⟨a, x⟩ - b|, with a = {', '.join(map(_shown, rows))} and b = "
        f"{', '.join(map(str, labels))} in a cycle. Each coordinate is a tensor of its own.",
        f"Every loss is exactly 0 at u = {_shown(comparator)}, so u minimises them all.",
        f"Rounds 1 to {horizon:,} were played in interval arithmetic, from x = {_shown(start)} and "
        "without projection. No iterate is at a kink, and every assumption holds.",
        *in_every_setting(subject, len(start), horizon, judge),
    ]
    return f"{name} is above the bound at T = {horizon:,} {subject.coverage}", lines


def _refute(
    rows: list[Vector], x: Vector, u: Vector, horizon: int, name: str, instance: Instance
) -> str:
    run = Run(instance, u)
    for t in range(1, horizon + 1):
        row = rows[(t - 1) % len(rows)]
        residual = reduce(operator.add, map(operator.mul, row, map(operator.sub, x, u)))
        loss = abs(residual)
        if not loss.low > 0:
            raise Unproved(f"in round {t:,} the iterate may be at a kink")
        gradient = row if residual.low > 0 else tuple(-entry for entry in row)
        alpha, direction = run.play(iv.exactly(t), x, Loss(gradient, loss, loss))
        x = tuple(old + alpha * change for old, change in zip(x, direction, strict=True))
    return passes_bound(instance, at_horizon(instance, run.tally, u, iv.ONE, horizon), name)


def _vector(numbers: list[Fraction]) -> Vector:
    return tuple(map(iv.rational, numbers))


def _shown(numbers: list[Fraction]) -> str:
    return f"({', '.join(map(str, numbers))})"
