"""The kind `quadratic`: on (h/2)(x - u)², a quadratic form W of the state never shrinks.

If W is positive in one round, grows by ρ² or more in every later one, and is at most the sum of the
next few squared distances to u, then those distances are not o(ρ^t). Without a `factor`, ρ is 1.

h is the `curvature` and u the `optimum`. `form` is the lower triangle of W, in x, the state and,
unless it is 0, u. The run begins at `start`, and W must be positive in `round`.
"""

import numpy as np
from flint import ctx

from theory.errors import InputError
from theory.process_state import exclusively
from theory.settings import smooth
from verify.kernel import exact_numbers as exact
from verify.kernel.exact_numbers import Number, Value
from verify.kernel.fields import Fields, items, number
from verify.kernel.intervals import Unproved
from verify.kernel.long_runs.convergence import Convergence
from verify.kernel.long_runs.maps import MAX_SIZE, Method, Round

FIELDS = ("curvature", "optimum", "start", "round", "form", "factor")
MAX_ROUND = 2000


def check(fields: Fields, subject: Convergence) -> tuple[str, list[str]]:
    method = subject.linear_method()
    curvature, optimum, start = (
        exact.rational(fields.number(name)) for name in ("curvature", "optimum", "start")
    )
    factor = exact.rational(fields.number("factor", 1))
    first = fields.count("round", MAX_ROUND)
    if not (curvature > 0 and method.least <= curvature <= method.most and factor > 0):
        raise Unproved("the curvature must be positive and of the class, and the factor positive")
    shifted = optimum != 0
    form = _form(fields, method.size + 1 if shifted else method.size)
    with exclusively(), ctx.workprec(192 + 8 * first):
        state, early = first_rounds(method, curvature, optimum, start, first)
        step, distance = closed_loop(method.since(first), curvature, shifted)
        if not state @ form @ state > 0:
            raise Unproved(f"the form is not positive in round {first}")
        if not is_semidefinite(step.T @ form @ step - form * factor**2):
            raise Unproved("the form may grow too slowly")
        # The least gradient stays large only if every single distance does.
        count = 1 if method.setting == smooth.NONCONVEX else len(step)
        if method.setting == smooth.NONCONVEX and not all(d > 0 or d < 0 for d in early):
            raise Unproved("the method may be at the optimum in an early round")
        if not is_semidefinite(squared_distances(step, distance, count) - form):
            raise Unproved("the form may exceed the squared distances")
    outcome = f"is not o({subject.factor}^t)" if subject.factor else "does not tend to 0"
    return f"the distance to the optimum {outcome}", [
        f"The function is (h/2)(x - u)² with h = {curvature} and u = {optimum}, and the method "
        f"starts at {start} with a state of 0.",
        f"In round {first} the file's quadratic form of the state is positive. Every later round "
        f"multiplies it by {factor}² or more, and it is at most the sum of the next {count} "
        "squared distances to u.",
    ]


def closed_loop(this: Round, curvature: Number, shifted: bool) -> tuple[Value, Value]:
    """The matrix of a round, and the row of the distance to u. If `shifted`, u ends the state."""
    size = len(this.following)
    units = np.where(np.eye(size + 1), exact.ONE, exact.ZERO)
    following, measured = this.play(units[:size], lambda point: (point - units[size]) * curvature)
    kept = size + 1 if shifted else size
    return np.vstack([following, units[size]])[:kept, :kept], (measured - units[size])[:kept]


def first_rounds(
    method: Method, curvature: Number, optimum: Number, start: Number, first: int
) -> tuple[Value, list[Number]]:
    """The state before the first round, and the signed distances to u up to then."""
    state, distances = method.start(np.array([start])), [start - optimum]
    for this in method.early(first):
        state, measured = this.play(state, lambda point: (point - optimum) * curvature)
        state = exact.shortened(state[:, 0])[:, None]
        distances.append(measured[0] - optimum)
    return np.append(state[:, 0], [optimum] if optimum != 0 else []), distances


def squared_distances(step: Value, distance: Value, count: int) -> Value:
    """The form of the state that adds up those of the next rounds."""
    rows = [distance]
    while len(rows) < count:
        rows.append(rows[-1] @ step)
    return np.array(rows).T @ np.array(rows)


def _form(fields: Fields, size: int) -> Value:
    rows = [items(row, "form", MAX_SIZE + 1) for row in items(fields.get("form"), "form", size)]
    if [len(row) for row in rows] != list(range(1, size + 1)):
        raise InputError(f"form must be the lower triangle of a matrix of size {size}")
    entries = [[rows[max(i, j)][min(i, j)] for j in range(size)] for i in range(size)]
    return np.array([[exact.rational(number(entry, "form")) for entry in row] for row in entries])


def is_semidefinite(matrix: Value) -> bool:
    """Whether elimination shows it, for every symmetric matrix in the balls."""
    while len(matrix):
        row, rest = matrix[0], matrix[1:, 1:]
        if row[0] > 0:
            matrix = rest - np.outer(row[1:], row[1:]) / row[0]
        elif all(entry == 0 for entry in row):
            matrix = rest
        else:
            return False
    return True
