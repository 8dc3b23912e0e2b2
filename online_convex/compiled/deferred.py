"""A linear step on sparse rows, in time that grows with their non-zeros and not with d.

Such a step takes the method's vectors V to A V, for a small matrix A, and adds multiples of rows.
The products are put off by writing V = M U and storing U. The step is then M ← A M, and M⁻¹ times
the multiples is added to U. M is multiplied out when it nears a singular matrix, and after a round.
"""

from dataclasses import dataclass
from functools import reduce

from online_convex.compiled.combinations import (
    Combination,
    Matrix,
    NotLinear,
    coefficient,
    combined,
    linear,
    reachable,
    sum_of,
    times,
    variables_of,
)
from online_convex.compiled.layouts import ROW
from online_convex.compiled.oracles import Oracles
from online_convex.compiled.row_walks import COSTLY, joined
from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded

PIVOT_RANGE = 1e2
"""How far from 1 a pivot of M may be. U then loses no more than two digits to it."""


def _inverse(matrix: Matrix) -> tuple[Matrix, list[Expr]]:
    """That of the columns that also have a row, by Gauss-Jordan elimination, and the pivots."""
    rows = {v: {k: w for k, w in row.items() if k in matrix} for v, row in matrix.items()}
    inverse, pivots = {vector: {vector: op.ONE} for vector in matrix}, []
    for vector in matrix:
        pivots.append(rows[vector][vector])
        scale = folded(1 / pivots[-1])
        for side in (inverse, rows):
            side[vector] = combined((scale, side[vector]))
        del rows[vector][vector]
        for other in [other for other in matrix if vector in rows[other]]:
            factor = -rows[other].pop(vector)
            for side in (inverse, rows):
                side[other] = combined((op.ONE, side[other]), (factor, side[vector]))
    return inverse, pivots


@dataclass(frozen=True)
class Deferred:
    step: str
    reset: str
    """Sets M to the identity."""
    settle: str
    """Multiplies M out, so that U is V."""


def deferred(oracles: Oracles, new: dict[Expr, Expr]) -> Deferred | None:
    """The code for a step that makes these assignments, if it is linear and reads only its rows."""
    new = {old: value for old, value in new.items() if value is not old}
    terms = op.TOGETHER(*new.values()).find(*COSTLY)
    if not oracles.compact or any(
        term.op in (op.TABLE, op.BATCH_LOSS)
        or term.args[1] is op.ALL_ROWS
        or term.args[0].has(*COSTLY)
        for term in terms
    ):
        return None
    tables = {old: value for old, value in new.items() if old in oracles.tables}
    try:
        scalars = {
            old: coefficient(value) for old, value in new.items() if old.shape < Shape.VECTOR
        }
        rows = {old: linear(value) for old, value in new.items() if old not in scalars | tables}
        points = {term: linear(term.args[0]) for term in terms if term.op is op.BATCH_GRADIENT}
    except NotLinear:
        return None
    # A vector that forgets itself makes every M singular.
    if any(old not in row for old, row in rows.items()) or any(
        table.has(op.WHERE) for table in tables.values()
    ):
        return None

    # M has a variable for each entry that can ever differ from the identity's.
    moving = {
        old: variables_of(row) for old, row in rows.items() if variables_of(row) != {old: op.ONE}
    }
    reach = reachable(moving)
    matrix: Matrix = {old: {old: op.ONE} for old in rows}
    for old, row in reach.items():
        matrix[old] = {v: oracles.scalar(f"m_{oracles.name(old)}_{oracles.name(v)}") for v in row}
    entries = [(old, v, matrix[old][v]) for old, row in reach.items() for v in row]
    reset = joined(f"{entry.label} = {float(old is v)}" for old, v, entry in entries)
    products = {old: sum_of([weight * v for v, weight in matrix[old].items()]) for old in moving}
    settle = joined([oracles.everywhere(products), reset])

    lines = [oracles.rows_in(op.TOGETHER(*new.values()))]
    for term in terms:
        point = times(points.get(term, {}), matrix)
        slope = oracles.slope_of(term, sum_of([w * op.DOT(ROW, v) for v, w in point.items()]))
        keep = f"{oracles.slope(term).label} = slope"
        lines += [
            oracles.charge(term),
            oracles.for_each(term.args[1], slope, keep, fetch=term in points),
        ]

    # What each row's slope adds to each vector, first in terms of V and then of U.
    added: dict[Expr, Combination] = {old: {} for old in rows}
    for old, new_value in rows.items():
        for term in [term for term in terms if term in new_value]:
            added[old][term] = oracles.scalar(f"a_{oracles.name(old)}_{oracles.name(term)}")
            scalars[added[old][term]] = new_value[term] / oracles.count(term.args[1])
    scalars |= {entry: times(moving[old], matrix).get(v, op.ZERO) for old, v, entry in entries}
    inverse, pivots = _inverse(matrix)
    sizes = [op.ABS(pivot) for pivot in pivots if pivot is not op.ONE]
    tests = [op.AND(op.LESS(1 / PIVOT_RANGE, size), op.LESS(size, PIVOT_RANGE)) for size in sizes]
    lines.append(oracles.everywhere(scalars))
    if tests:
        lines.append(oracles.branches(reduce(op.AND, tests), "", settle))
    weights = {old: combined(*((w, added[v]) for v, w in inverse[old].items())) for old in rows}
    for drawn in dict.fromkeys(term.args[1] for term in terms):
        slopes = {
            old: sum_of(
                [w * oracles.slope(term) for term, w in row.items() if term.args[1] is drawn]
            )
            for old, row in weights.items()
        }
        moves = {old: old + slope * ROW for old, slope in slopes.items() if slope is not op.ZERO}
        lines.append(oracles.for_each(drawn, oracles.along_row(moves), fetch=False))
    lines += [oracles.stored(old, table) for old, table in tables.items()]
    return Deferred(joined(lines), reset, settle)
