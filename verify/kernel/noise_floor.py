"""The kind `noise-floor`: the exact expected gap of a finite-sum method on ½(w - b_i)².

Measured from the optimum, every iterate of a round is a fixed combination of the snapshot and of
the b's in the order drawn. So a round takes the expected gap from G to contraction·G + noise, and
if the noise is positive the gap never tends to zero.

The b's are the n `points`, with variance σ², and the assumptions are tested for a run from `start`.
A round draws one batch without replacement, and leaves only its snapshot to the next. So for an
iterate w = A w̃ + Σ c_p b_p,

    E w² = A² E w̃² + σ² (n Σ c_p² - (Σ c_p)²)/(n - 1).
"""

import math
from collections import Counter
from fractions import Fraction

from flint import fmpq, fmpq_mat

from theory.claims import Limit
from theory.errors import InputError
from theory.expressions import Expr, Shape, number
from theory.expressions import operations as op
from theory.methods.graph import Graph, Law
from theory.methods.parameters import Settings
from theory.methods.rule import Rule
from theory.methods.tables import tables_of
from theory.settings import resolve
from verify.kernel.exact_numbers import rational
from verify.kernel.fields import Fields
from verify.kernel.intervals import Unproved
from verify.kernel.quadratic_sums import (
    CLOCKS,
    Forms,
    QuadraticSum,
    TooMuchWork,
    filled,
    require_assumptions,
    shown,
    unit,
)
from verify.kernel.subject import Subject

KIND = "noise-floor"
FIELDS = ("points", "start")
MAX_POINTS = 200
MAX_WORK = 100_000_000
"""Settings × batch × steps² × the bits of a parameter."""


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    points, start = fields.numbers("points", MAX_POINTS), fields.number("start")
    n = len(points)
    if not subject.claim.finite_sum or subject.limit != Limit.NO_GAP:
        raise Unproved("a noise floor refutes only a claim that the expected gap tends to zero")
    if n < 2:
        raise InputError("points must have at least two entries")
    problem = QuadraticSum((Fraction(1),) * n, tuple(points), start)
    lines, least = [], []
    for settings in subject.settings:
        for name, value in settings.values.items():
            if value.value is None:
                raise InputError(f"parameters must give {name} as a number")
        statement = resolve(subject.claim, subject.method, settings.readings)
        require_assumptions(statement, problem.values(settings), {})
        among = len(subject.settings)
        contraction, noise = one_round(subject.method, settings, n, among, problem.optimum)
        noise *= rational(problem.variance)
        if not noise > 0:
            raise Unproved(f"a round adds no noise with {settings}")
        least.append(noise)
        limit = f"tends to {shown(noise / (1 - contraction))}" if contraction < 1 else "diverges"
        lines.append(
            f"{subject.label(settings)}: noise {shown(noise)} and contraction "
            f"{shown(contraction)}, so the expected gap {limit}"
        )
    counts = ", ".join(f"{count} at {point}" for point, count in Counter(points).items())
    story = [
        f"The losses are ½(w - b_i)² for {n} points b_i: {counts}. So L = μ = 1 and the optimum is "
        f"{problem.optimum}. From w = {start}, every assumption holds.",
        "The method's program was followed in rationals, over all orders of the rows at once. A "
        "round takes the expected gap from G to contraction·G + noise, with contraction ≥ 0. So "
        "from any start, the expected gap after every round is at least the noise.",
    ]
    outcome = f"the expected gap never falls below about {shown(min(least))} after a round"
    return f"{outcome}, {subject.coverage}", [*story, *lines]


def one_round(
    method: Rule, settings: Settings, n: int, among: int = 1, optimum: Fraction = Fraction()
) -> tuple[fmpq, fmpq]:
    """The contraction of a round on n points of variance 1, and its noise, in one of `among`."""
    values = settings.definitions | {op.ROWS: number(n), op.DIMENSION: op.ONE}
    graph = filled(method.graph(settings.readings), values)
    rows, choice = _draws(graph, method.name)
    loop = graph.loop
    assert loop
    plain = Forms({}, unit(0, 1), lambda _, point: point)
    sizes = {draw.variable: draw.size for draw in graph.draws}
    batch, steps = plain.count(sizes[rows], 1, n), plain.count(loop.length, 0, math.inf)
    fractions = [value.value for value in values.values() if value.value and not value.integer]
    digits = max(map(op.bits, fractions), default=1)
    choices = plain.count(sizes[choice], 1, math.inf) if choice else 1
    if among * batch * max(steps, choices) ** 2 * digits > MAX_WORK:
        raise TooMuchWork

    # A vector is the row of its coefficients: of 1, of the snapshot's distance above the optimum,
    # and of that of each b in the order drawn. Rows that are not drawn follow in a random order.
    width = 2 + (n if graph.whole.has(op.FULL_GRADIENT, op.ALL_ROWS) else batch)
    one, distance, *points = (unit(place, width) for place in range(width))
    best = one * rational(optimum)
    centres = [best + point for point in points]

    def forms(more: dict[Expr, object]) -> Forms:
        return Forms(known | more, one, lambda i, point: point - centres[i])

    known: dict[Expr, object] = {op.ITERATE: best + distance, rows: tuple(range(batch))}
    known[op.ALL_ROWS] = tuple(range(n))
    kept = Counter(
        forms({choice or op.DRAW.named(""): fmpq(face)}).count(loop.kept, 0, steps)
        for face in range(1, choices + 1)
    )
    contraction, noise, work, tables = fmpq(0), fmpq(0), 0, tables_of(graph)
    for k in range(max(kept) + 1):
        now = forms({op.INNER_STEP: fmpq(k)})
        for name, formula in loop.following if k else loop.first:
            variable = loop.variables[name]
            as_vector = variable.shape == Shape.VECTOR and variable not in tables
            known[variable] = now.vector(formula) if as_vector else now(formula)
        end = forms({}).vector(graph.next_iterate) - best
        work += among * sum(_bits(value) for value in known.values()) + 1000 * graph.whole.size
        if work > 20 * MAX_WORK:
            raise TooMuchWork
        if k in kept:
            constant, slope, *weights = end.entries()
            if constant:
                raise Unproved(f"a round of {method.name} depends on where the optimum is")
            # Without replacement, centred points have E b_p² = σ² and E b_p b_q = -σ²/(n - 1).
            variance = (n * sum(c * c for c in weights) - sum(weights) ** 2) / (n - 1)
            contraction += slope**2 * kept[k] / choices
            noise += variance / 2 * kept[k] / choices
    return contraction, noise


def _draws(graph: Graph, name: str) -> tuple[Expr, Expr | None]:
    """The round's rows, and the uniform number that chooses the step to keep, if there is one."""
    rows = [d.variable for d in graph.draws if d.law is Law.SUBSET and not d.in_loop]
    numbers = [d.variable for d in graph.draws if d.law is Law.UNIFORM and not d.in_loop]
    only_those = len(rows) == 1 and len(numbers) <= 1 and len(graph.draws) == 1 + len(numbers)
    if not (graph.loop and only_those) or graph.loop.length.has(op.DRAW):
        raise Unproved(f"{name} does not draw one batch for a round, and take its rows one by one")
    if graph.assigned or graph.whole.has(*numbers, op.STORE):
        raise Unproved(f"{name} keeps more than its snapshot, or writes to a table")
    sizes = graph.loop.length, graph.loop.kept, *(draw.size for draw in graph.draws)
    if op.TOGETHER(graph.whole, *sizes).has(*CLOCKS):
        raise Unproved("the method's rounds are not all alike")
    return rows[0], numbers[0] if numbers else None


def _bits(value: object) -> int:
    if not isinstance(value, fmpq_mat):
        return 0
    return sum(entry.height_bits() for entry in value.entries())
