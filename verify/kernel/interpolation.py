"""The kind `interpolation`: a run on a smooth function that is known only where the run looks.

The file lists points with their values and gradients. The method is played from its own start, and
whenever it or the claim asks about a point, the answer is that of the nearest listed one. If the
points asked about meet the setting's inequality in pairs, with those answers, some function of the
class gives just these answers (Taylor, Hendrickx and Glineur 2017). A penalty is treated alike.

- `function` has triples of a point, its value and its gradient. For a method that calls `prox`,
  `penalty` has triples with a subgradient.
- The run goes from `start`, with its state at 0 and no noise, and the bound must fail after
  `horizon` steps. `optimum` is u. For `nonconvex`, the least value `best` takes its place.
- `constants` and `parameters` give a number to whatever the claim leaves open.
- For a claim about finite sums, `one_row` is `strongly-convex` or `convex`. The function is then
  each of n = `copies` losses, by default 1, and `parameters` are formulas.
"""

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise, permutations
from typing import Any, NamedTuple, Protocol

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.settings import Statement, smooth
from verify.kernel import exact_numbers as exact
from verify.kernel import intervals as iv
from verify.kernel.exact_numbers import Number, Value, floats, near
from verify.kernel.fields import Fields, items, number
from verify.kernel.intervals import Interval, Unproved
from verify.kernel.smooth_runs import MAX_ROUNDS, Problem, SmoothRun
from verify.kernel.subject import Subject

KIND = "interpolation"
OF_STATEMENT = ("one_row", "copies", "constants")
"""The fields that `read_statement` reads."""
FIELDS = (*OF_STATEMENT, "horizon", "start", "optimum", "best", "function", "penalty")
MAX_DIMENSION = 256
MAX_POINTS = 400
"""Where every pair is compared. On a line only neighbours are."""
MAX_COPIES = 10**12
CONSTANTS = (smooth.L, smooth.MU, smooth.SIGMA)


class Triple(NamedTuple):
    point: Value
    value: Value
    gradient: Value
    """Of a penalty, a subgradient."""


class Source(Problem, Protocol):
    def subgradient(self, point: Value) -> Value: ...


class Nearest:
    """A function and a penalty that answer for the nearest of their triples."""

    def __init__(self, function: Sequence[Triple], penalty: Sequence[Triple]) -> None:
        self.function, self.corners = function, penalty
        self._points = floats([triple.point for triple in function])
        self._corners = floats([triple.point for triple in penalty])
        self._slopes = floats([triple.gradient for triple in penalty])

    def value(self, point: Value) -> Value:
        return self.function[_nearest(self._points, point)].value

    def gradient(self, point: Value) -> Value:
        return self.function[_nearest(self._points, point)].gradient

    def penalty(self, point: Value) -> Value:
        return self.corners[_nearest(self._corners, point)].value

    def subgradient(self, point: Value) -> Value:
        return self.corners[_nearest(self._corners, point)].gradient

    def prox(self, point: Value, step: Value) -> Value:
        return self.corners[_nearest(self._corners + floats(step) * self._slopes, point)].point


def _nearest(points: Any, point: Value) -> int:
    with np.errstate(all="ignore"):
        return int(np.abs(points - floats(point)).max(axis=1).argmin())


class Witness:
    """Passes on a run's questions, and keeps each point with its answers."""

    def __init__(self, problem: Source) -> None:
        self._problem = problem
        self._asked: dict[Hashable, Triple] = {}
        self.corners: list[Triple] = []
        """The penalty's triples. One point may have several subgradients."""

    @property
    def function(self) -> list[Triple]:
        return list(self._asked.values())

    def _triple(self, point: Value) -> Triple:
        if (key := _identity(point)) not in self._asked:
            answers = self._problem.value(point), self._problem.gradient(point)
            self._asked[key] = Triple(point, *answers)
        return self._asked[key]

    def value(self, point: Value) -> Value:
        return self._triple(point).value

    def gradient(self, point: Value) -> Value:
        return self._triple(point).gradient

    def penalty(self, point: Value) -> Value:
        for known in self.corners:
            if _identity(known.point) == _identity(point):
                return known.value
        return self.touch(point, self._problem.subgradient(point)).value

    def prox(self, point: Value, step: Value) -> Value:
        corner = self._problem.prox(point, step)
        return self.touch(corner, (point - corner) / step).point

    def touch(self, point: Value, slope: Value) -> Triple:
        self.corners.append(Triple(point, self._problem.penalty(point), slope))
        return self.corners[-1]


def _identity(point: Value) -> Hashable:
    """Two balls are known to hold one number only if they are one object."""
    return tuple((part.p, part.q) if type(part) is fmpq else id(part) for part in point)


@dataclass(frozen=True)
class Example:
    """A problem, with the numbers that a statement leaves open."""

    problem: Any
    """A `Source`, or for another kind any `Problem`."""
    known: Mapping[Expr, Value]
    horizon: int


class Outcome(NamedTuple):
    quantity: Number
    bound: Number
    witness: Witness


def precision(horizon: int) -> Any:
    """The context in which a run is played. With momentum, a ball loses a few bits a round."""
    return ctx.workprec(192 + 4 * horizon)


def played(statement: Statement, example: Example) -> Outcome:
    """The claim's two sides, once the run is seen to be one on a function of the class."""
    witness, setting = Witness(example.problem), statement.setting.name
    with precision(example.horizon):
        run = SmoothRun(statement, witness, example.known, example.horizon)
        if setting != smooth.NONCONVEX:
            optimum = example.known[smooth.OPTIMUM]
            slope = witness.gradient(optimum)
            if smooth.has_penalty(statement.graph):
                witness.touch(optimum, -slope)
            elif not all(part == 0 for part in slope):
                raise Unproved("the gradient at the optimum is not 0")
        quantity, bound = run.sides(statement)
        least, most = run.curvatures()
        _require_convex(convex_part(witness.function, least), 1 / (most - least), "function")
        _require_convex(witness.corners, exact.ZERO, "penalty")
        if setting == smooth.NONCONVEX:
            for _, value, gradient in witness.function:
                if not 2 * most * (value - example.known[smooth.BEST]) >= gradient @ gradient:
                    raise Unproved("the function may fall below `best`")
    return Outcome(quantity, bound, witness)


def convex_part(triples: Iterable[Triple], least: Value) -> list[Triple]:
    """Of the function less `least`/2 ‖x‖², where that is its least curvature."""
    return [Triple(x, f - least / 2 * (x @ x), g - x * least) for x, f, g in triples]


def _require_convex(triples: Sequence[Triple], softness: Number, what: str) -> None:
    """Every pair has f_i ≥ f_j + ⟨g_j, x_i - x_j⟩ + softness/2 ‖g_i - g_j‖².

    With z = softness·g - x and p = f - softness/2 ‖g‖², that is p_i - p_j + ⟨g_j, z_i - z_j⟩ ≥ 0.
    """
    if len(triples) < 2:
        return
    slopes = [g for _, _, g in triples]
    shifted = [g * softness - x for x, _, g in triples]
    heights = [f - softness / 2 * (g @ g) for _, f, g in triples]
    if len(slopes[0]) == 1 and what == "function":
        # On a line, the pieces between neighbours join into one function.
        order = sorted(range(len(triples)), key=lambda i: arb(triples[i].point[0]).mid())
        if not all(triples[i].point[0] < triples[j].point[0] for i, j in pairwise(order)):
            raise Unproved("two points cannot be told apart")
        pairs = [*pairwise(order), *pairwise(reversed(order))]
        inner = {(i, j): shifted[i][0] * slopes[j][0] for a, j in pairs for i in (a, j)}
    elif len(triples) > MAX_POINTS:
        raise InputError(f"a run may ask about at most {MAX_POINTS} points")
    else:
        rational = all(type(part) is fmpq for row in (*slopes, *shifted) for part in row)
        matrix = fmpq_mat if rational else arb_mat
        inner = matrix(list(map(list, shifted))) * matrix(list(map(list, slopes))).transpose()
        pairs = list(permutations(range(len(triples)), 2))
    offsets = [height + inner[j, j] for j, height in enumerate(heights)]
    for i, j in pairs:
        if not heights[i] + inner[i, j] >= offsets[j]:
            (x, f, _), (y, h, _) = triples[i], triples[j]
            # A penalty may have several subgradients at one point.
            if softness != 0 or _identity(x) != _identity(y) or not f == h:
                raise Unproved(f"two points of the {what} may break the interpolation inequality")


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    statement, example = read(fields, subject)
    quantity, bound, witness = played(statement, example)
    penalty = " So does a convex penalty." if witness.corners else ""
    return breach(subject.claim, f"{example.horizon:,}", quantity, bound), [
        f"The method was played from its own start in dimension {len(example.known[op.ITERATE])}"
        f"{described(subject.claim, example.known)}. The {len(witness.function):,} points that "
        "it and the claim ask about meet the interpolation inequality, so a function of the class "
        f"gives these answers.{penalty}"
    ]


def breach(claim: Claim, horizon: str, quantity: Number, bound: Number) -> str:
    """How the two sides break the claim. It stops unless they surely do."""
    if not (quantity > bound or (claim.equality and quantity < bound)):
        raise Unproved(f"{claim.quantity} is {near(quantity)}, and the bound {near(bound)}")
    low, high = sorted((quantity, bound))
    names = claim.quantity, "the bound"
    more, less = names if quantity > bound else reversed(names)
    least, most = _printed(high, iv.below), _printed(low, iv.above)
    return f"at T = {horizon}, {more} ≥ {least} and {less} ≤ {most}"


def _printed(side: Number, outward: Callable[[Interval], str]) -> str:
    """A short decimal as it is, and any other number rounded outward."""
    digits = Decimal(text := f"{exact.floats(side):.5g}")
    if digits.is_finite() and side == exact.rational(digits):
        return text
    # The ends must be floats: the nearest float to 1 - 10⁻²⁰ would print as 1.
    ball = arb(side)
    with ctx.workprec(sys.float_info.mant_dig):
        return outward(Interval(ball, ball))


def described(claim: Claim, known: Mapping[Expr, Value]) -> str:
    values = "".join(f", with {v.label} = {near(known[v])}" for v in CONSTANTS if v in known)
    return values + (", as a sum of equal losses" if claim.finite_sum else "")


def read_statement(fields: Fields, subject: Subject) -> tuple[Statement, dict[Expr, Value]]:
    """With a number for each constant and parameter that it leaves open."""
    on = fields.text("one_row") if "one_row" in fields.content else ""
    copies = fields.count("copies", MAX_COPIES) if "copies" in fields.content else 1
    statement, parameters = subject.on_one_function(on, copies)
    given, wanted = fields.part("constants"), open_constants(statement)
    given.only([name.label for name in wanted])
    return statement, parameters | {v: exact.rational(given.number(v.label)) for v in wanted}


def read(fields: Fields, subject: Subject) -> tuple[Statement, Example]:
    statement, known = read_statement(fields, subject)
    known[op.ITERATE] = start = _vector(fields.get("start"), None)
    if statement.setting.name == smooth.NONCONVEX:
        known[smooth.BEST] = exact.rational(fields.number("best"))
    else:
        known[smooth.OPTIMUM] = _vector(fields.get("optimum"), len(start))
    function = _triples(fields.get("function"), len(start))
    penalised = smooth.has_penalty(statement.graph)
    penalty = _triples(fields.get("penalty"), len(start)) if penalised else []
    horizon = fields.count("horizon", MAX_ROUNDS)
    return statement, Example(Nearest(function, penalty), known, horizon)


def open_constants(statement: Statement) -> list[Expr]:
    """Those of L, mu and sigma to which the claim gives no value."""
    own = statement.setting.constants.values()
    return [name for name in CONSTANTS if name in own and name not in statement.fixed]


def _vector(entries: Any, length: int | None) -> Value:
    found = [
        exact.rational(number(x, "a vector")) for x in items(entries, "a vector", MAX_DIMENSION)
    ]
    if length and len(found) != length:
        raise InputError("every vector must be as long as start")
    return np.array(found)


def _triples(entries: Any, length: int) -> list[Triple]:
    found = []
    for entry in items(entries, "the list of triples", 2 * MAX_ROUNDS):
        if len(items(entry, "a triple", 3)) < 3:
            raise InputError("a triple is a point, a value and a gradient")
        value = exact.rational(number(entry[1], "a value"))
        found.append(Triple(_vector(entry[0], length), value, _vector(entry[2], length)))
    return found
