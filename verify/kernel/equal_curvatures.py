"""The kind `equal-curvatures`: the exact mean square distance of a method without a loop.

The losses are h (w - b_i)²/2, for points with mean 1 and variance 1. From its second step on, a
linear method applies one linear map to the mean products of its vectors. So the mean square
distances obey a linear recurrence, and are o(ρ^(2t)) only if the shortest has no root of size ρ²
or more.

The fields are the number of `rows`, the `curvature` h, the `start` (3 if left out), and `constants`
with any of `L`, `mu` and `mu_each` (h if left out). A bound must fail after `rounds`. For a limit,
ρ is the `factor`, or else 1. The method's parameters must be constant.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations_with_replacement

from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, fmpq_poly

from theory.claims import Limit
from theory.errors import InputError
from theory.expressions import Expr, Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.ledger import LEDGER
from theory.methods.graph import Graph
from theory.methods.parameters import Settings
from theory.process_state import exclusively
from theory.settings import Statement, finite_sum, resolve
from verify.kernel.exact_numbers import rational
from verify.kernel.expected_gap import breach_at, is_stable, shortest_recurrence
from verify.kernel.fields import Fields
from verify.kernel.intervals import Unproved
from verify.kernel.moments import Work
from verify.kernel.proofs import terms, work
from verify.kernel.proofs.polynomials import polynomial
from verify.kernel.proofs.sampled_steps import START, TABLE, Step, X
from verify.kernel.quadratic_sums import QuadraticSum, require_assumptions
from verify.kernel.subject import Subject, read_subject

KIND = "equal-curvatures"
FIELDS = ("rows", "curvature", "start", "constants", "factor", "rounds")
MAX_ROWS = 10**12
MAX_VECTORS = 8
MAX_STEPS, EXACT_STEPS = 10**15, 10_000
"""Beyond the second, the distance is taken from its recurrence in balls."""
START_AT = 3
_FAR_PRECISION = 2048
"""In bits. A power takes 50 squarings, and with roots that lie close each may lose dozens."""

_BOUNDS = ("L", "mu", "mu_each")
_TABLE, _, _TABLE_MEAN = TABLE
_U = terms.entry("u", Shape.VECTOR)
_NOISE = terms.entry("noise", Shape.VECTOR, random=True)
"""1 - b_i, for the independent row."""


@dataclass(frozen=True)
class _Faster(Subject):
    factor: str = ""

    @property
    def implied(self) -> str:
        return f"the root mean square distance after t steps is o(({self.factor})^t)"


def read(fields: Fields) -> Subject:
    """With `factor`, the claim is that the method converges faster than that factor a step."""
    own = read_subject(fields)
    if "factor" not in fields.content:
        return own
    if own.claim.id in LEDGER:
        raise InputError("a factor needs a statement of its own")
    return _Faster(own.claim, own.method, own.settings, str(fields.number("factor")))


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    n, curvature = fields.count("rows", MAX_ROWS), fields.number("curvature")
    factor, start = fields.number("factor", 1), fields.number("start", START_AT)
    claim, given = subject.claim, fields.part("constants")
    given.only(_BOUNDS)
    bounds = {name: given.number(name, curvature) for name in _BOUNDS}
    if not claim.finite_sum or subject.limit not in (None, Limit.NO_GAP):
        raise Unproved("this kind refutes only a claim about finite sums")
    if n < 2 or factor <= 0 or ("factor" in fields.content and not subject.limit):
        raise InputError("it needs two rows or more. A factor is positive, and needs no bound")
    budget, outcomes = Work(), []
    for settings in subject.settings:
        statement = resolve(claim, subject.method, settings.readings)
        values = values_on(settings, n, curvature, start, bounds)
        products = Products(statement.graph, values, curvature, start)
        if not subject.limit:
            rounds = fields.count("rounds", MAX_STEPS)
            outcomes.append(products.breach(statement, rounds, budget))
            continue
        require_assumptions(statement, values, {})
        if is_stable(products.recurrence(budget)(fmpq_poly([0, rational(factor**2)])), budget):
            raise Unproved(f"the distance shrinks faster with {settings}")
        slow = "does not tend to 0" if factor == 1 else f"is not o(({factor})^t)"
        outcomes.append(f"the root mean square distance {slow}")
    why = f"The mean square distances' shortest recurrence has a root of size ({factor})² or more."
    return f"{outcomes[0]}, {subject.coverage}", [
        f"The losses are {curvature}·(w - b_i)²/2, for any {n} points b_i with mean 1 and variance "
        f"1. From w = {start}, and with L = {bounds['L']} and μ = {bounds['mu']}, every assumption "
        "holds. The method's program was followed in rationals, over all of its draws.",
        *([why] if subject.limit else []),
    ]


def values_on(
    settings: Settings, n: int, curvature: Fraction, start: Fraction, bounds: Mapping[str, Fraction]
) -> dict[Expr, Expr]:
    """The constants and the parameters. L and μ are any bounds on the curvature."""
    if not 0 <= bounds["mu_each"] <= bounds["mu"] <= curvature <= bounds["L"] or not bounds["mu"]:
        raise Unproved("the curvature must be from μ to L, with 0 ≤ mu_each ≤ μ and μ > 0")
    own = {**bounds, "n": n, "L_P": bounds["L"], "kappa": bounds["L"] / bounds["mu"]}
    # Two points have the same constants as any n with this mean and variance.
    problem = QuadraticSum((curvature,) * 2, (Fraction(0), Fraction(2)), start)
    return problem.values(settings, {finite_sum.CONSTANTS[k]: number(v) for k, v in own.items()})


class Products:
    """The mean products of x, the optimum, the state, and what depends on a random row."""

    def __init__(
        self, graph: Graph, values: Mapping[Expr, Expr], curvature: Fraction, start: Fraction
    ) -> None:
        self._values, self._curvature, self._start = values, curvature, start
        fixed = {k: v for k, v in values.items() if k.op is op.PARAMETER or k is op.ROWS}
        graph = graph.essential()
        if graph.loop or graph.output or any(value.value is None for value in fixed.values()):
            raise Unproved("this kind needs constant parameters, no loop and no output")
        first, later = (Step(graph, fixed, is_first) for is_first in (True, False))
        self.length = folded(later.length).integer
        if folded(op.AND(first.lawful, later.lawful)) is not op.TRUE or not self.length:
            raise Unproved("a draw may be impossible, or its size may vary")
        means = [X, _U, *later.state.values(), *[_TABLE_MEAN] * len(later.tables)]
        rows = [_NOISE, *[_TABLE] * len(later.tables)]
        if len(means) > MAX_VECTORS or any(vector.shape != Shape.VECTOR for vector in means):
            raise Unproved(f"the state must be of vectors, and at most {MAX_VECTORS - 2} of them")
        pairs = [pair for own in (means, rows) for pair in combinations_with_replacement(own, 2)]
        self._vectors, self._order = {*means, *rows}, len(pairs)
        self._places = {pair: k for k, own in enumerate(pairs) for pair in (own, own[::-1])}
        with work.limited():
            begun, self._step = (
                fmpq_mat([self._weights(own, pair) for pair in pairs]) for own in (first, later)
            )
        # The first step reads only the optimum and the noise, which each have a mean square of 1.
        squares = (_U, _U), (_NOISE, _NOISE)
        self._first = begun * fmpq_mat([[int(pair in squares)] for pair in pairs])

    def _on_the_problem(self, node: Expr) -> Expr:
        if node.op not in terms.ENTRIES or node.label not in ("grad_P", "grad_f"):
            return self._start * _U if node is START else node
        noise = _NOISE if node.label == "grad_f" else op.ZERO
        return self._curvature * (node.args[0] - _U + noise)

    def _weights(self, step: Step, pair: tuple[Expr, Expr]) -> list[fmpq]:
        """Of the mean products before the step, in this one after it."""
        noise = terms.entry("grad_f", Shape.VECTOR, _U, *_TABLE.args, random=True)
        stepped = step.product(*(noise * (1 / self._curvature) if v is _NOISE else v for v in pair))
        row = [fmpq()] * self._order
        for monomial, weight in polynomial(stepped.transform(self._on_the_problem)).items():
            is_total = len(monomial) == 1 and monomial[0].op is op.TOTAL
            inside = monomial[0].args[0] if is_total else op.ZERO
            own = inside.args if inside.op is op.MULTIPLY else ()
            if len(own) != 2 or not {*own} <= self._vectors:
                raise Unproved("the method is not linear, with weights that are fixed fractions")
            if own not in self._places:  # Only one depends on the row, so its mean stands for it.
                own = tuple(_TABLE_MEAN if vector is _TABLE else vector for vector in own)
            if own in self._places:
                row[self._places[own]] += weight
        return row

    def _distance(self, moments: fmpq_mat) -> fmpq:
        return moments[self._places[X, X], 0] - 2 * moments[self._places[X, _U], 0] + 1

    def _after(self, steps: int, budget: Work) -> fmpq:
        matrix, divisor = self._step.numer_denom()
        bits = max(entry.bit_length() for entry in (divisor, *matrix.entries()))
        budget.spend(self._order**3 * (1 + steps * bits / 64) ** 1.3 / 30)
        return self._distance(matrix ** (steps - 1) * self._first / divisor ** (steps - 1))

    def recurrence(self, budget: Work) -> fmpq_poly:
        """The shortest that the mean square distances obey."""
        distances = [self._after(steps, budget) for steps in range(1, 2 * self._order + 1)]
        return shortest_recurrence(distances, self._order, budget)

    def _far(self, steps: int, budget: Work) -> arb:
        """The shortest recurrence has only the distances' own roots, so nothing large cancels."""
        *weights, _ = self.recurrence(budget).coeffs()
        if not (size := len(weights)):
            return arb(0)
        shift = [[int(column == row + 1) for column in range(size)] for row in range(size - 1)]
        first = arb_mat([[self._after(steps, budget)] for steps in range(1, size + 1)])
        return (arb_mat([*shift, [-weight for weight in weights]]) ** (steps - 1) * first)[0, 0]

    def breach(self, statement: Statement, rounds: int, budget: Work) -> str:
        """Stop unless the bound is broken after so many rounds."""
        if not 1 <= (steps := rounds * (self.length or 0)) <= MAX_STEPS:
            raise InputError(f"the run must have 1 to {MAX_STEPS:,} steps")
        horizon = {op.OUTER_ROUND: number(rounds), op.ROUND: number(steps)}
        curvature = rational(self._curvature)
        with exclusively(), ctx.workprec(_FAR_PRECISION):
            distance = (self._after if steps <= EXACT_STEPS else self._far)(steps, budget)
            return breach_at(statement, self._values, horizon, distance * curvature / 2, curvature)
