"""The kind `multipliers`: an upper bound on regret over T rounds.

Linear losses are the worst, so regret and every constraint are quadratic forms in the gradients and
the iterates. Lengths are in units of D and gradients in units of G. Point 0 is the comparator, at
the origin. The constraints are that no gradient is longer than 1, that no two points are more than
1 apart, and that no projection's normal makes an acute angle with the way to another point.

The file has `method`, `settings`, `rounds`, `lipschitz`, `diameter`, `projected`, the `bound`, and
for those constraints in that order the `multipliers`, in whole numbers of 2⁻³⁰. The form Σ
multiplier × constraint - regret is not negative if it is diagonally dominant once a guessed
Cholesky product is taken away. Then regret is at most G D times the sum of the multipliers of the
gradients and the pairs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

from theory.errors import InputError, unknown
from theory.expressions import number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.formulas import substituted
from theory.methods.parameters import Settings, choose_settings
from theory.methods.rule import Rule
from theory.methods.rules import RULES
from verify.kernel import intervals as iv
from verify.kernel.fields import Fields, items
from verify.kernel.intervals import Interval, Unproved
from verify.kernel.linear_rules import LinearRule, linear_rule

KIND = "multipliers"
FIELDS = ("method", "settings", "rounds", "lipschitz", "diameter", "projected", "bound", KIND)
MAX_ROUNDS = 100
UNIT = 2**30
"""A multiplier is a whole number of 1/UNIT."""


@dataclass(frozen=True)
class Game:
    """Convex losses with gradients up to G, on a domain of diameter D or from within D of u."""

    rule: Rule
    settings: Settings
    rounds: int
    lipschitz: Fraction
    diameter: Fraction
    projected: bool

    @property
    def linear(self) -> LinearRule:
        return linear_rule(self.rule, self.settings)

    def weights(self, norms: Sequence[Interval] = ()) -> list[list[arb]]:
        """Row t has each gradient's weight in step t, for every step but the last."""
        scale = iv.rational(self.lipschitz / self.diameter)
        rows = self.linear.weights(self.settings, self.rounds, norms)[:-1]
        scaled = ([weight * scale for weight in row] for row in rows)
        return [
            [w.low.union(w.high) for w in row] + [arb(0)] * (self.rounds - len(row))
            for row in scaled
        ]

    def pairs(self) -> list[tuple[int, int]]:
        """The points that are at most 1 apart."""
        return list(combinations(range(self.rounds + 1), 2)) if self.projected else [(0, 1)]

    def sides(self) -> Iterator[tuple[int, int]]:
        """Each point t that is a projection, with another point of the domain."""
        if self.projected:
            for t in range(2, self.rounds + 1):
                yield from ((t, other) for other in range(self.rounds + 1) if other != t)

    def __str__(self) -> str:
        where = "projected onto any convex set of diameter" if self.projected else "with ‖x₁ - u‖ ≤"
        return (
            f"{self.rule.name} ({self.settings}) for {self.rounds} rounds of any convex losses "
            f"with ‖g‖ ≤ {self.lipschitz}, {where} {self.diameter}"
        )


def form(game: Game, multipliers: Sequence[int]) -> arb_mat:
    """Σ multiplier × constraint - regret, in the basis of the gradients and the free points."""
    count, pairs = game.rounds, game.pairs()
    size = count + (count if game.projected else 1)
    basis = [[int(i == k) for k in range(size)] for i in range(size)]
    gradients = arb_mat(basis[:count])
    steps = [[*row, *[0] * (size - count)] for row in game.weights()]
    points: list[list[Any]] = [[0] * size, *basis[count:]]
    if not game.projected:
        for step in steps:
            points.append([a + b for a, b in zip(points[-1], step, strict=True)])

    values = iter(multipliers)
    lengths, between = arb_mat(count, count), arb_mat(count + 1, count + 1)
    for t in range(count):
        lengths[t, t] = next(values)
    for i, j in pairs:
        value = next(values)
        for a, b in ((i, j), (j, i)):
            between[a, a] += value
            between[a, b] -= value
    x = arb_mat(points)
    total = gradients.transpose() * (lengths * gradients - arb_mat(points[1:]) * UNIT)
    total += x.transpose() * between * x
    if game.projected and steps:
        towards = arb_mat(count - 1, count + 1)
        for (t, other), value in zip(game.sides(), values, strict=True):
            towards[t - 2, other] += value
            towards[t - 2, t] -= value
        normals = arb_mat(points[1:-1]) + arb_mat(steps) - arb_mat(points[2:])
        total += normals.transpose() * towards * x
    return (total + total.transpose()) / (2 * UNIT)


def middle(matrix: arb_mat) -> NDArray[np.float64]:
    return np.array(list(map(float, matrix.entries()))).reshape(matrix.nrows(), matrix.ncols())


def proved_bound(game: Game, multipliers: Sequence[int]) -> Fraction:
    """The bound that the multipliers prove. The Cholesky factor is a guess that is verified."""
    bounded = game.rounds + len(game.pairs())
    if game.linear.reads_norms:
        raise Unproved(f"the weights of {game.rule.name} depend on the gradients")
    if len(multipliers) != bounded + len(list(game.sides())) or min(multipliers) < 0:
        raise Unproved("each constraint needs one multiplier, and none may be negative")
    matrix = form(game, multipliers)
    size, guess = matrix.nrows(), middle(matrix)
    try:
        factor = np.linalg.cholesky(guess - np.eye(size) * max(np.linalg.eigvalsh(guess)[0], 0) / 2)
    except np.linalg.LinAlgError:
        raise Unproved("the quadratic form is not positive definite") from None
    root = arb_mat(factor.tolist())
    for i, row in enumerate((matrix - root * root.transpose()).tolist()):
        if not row[i] >= sum(map(abs, row[:i] + row[i + 1 :]), arb(0)):
            raise Unproved("the quadratic form cannot be shown to be non-negative")
    return game.lipschitz * game.diameter * Fraction(sum(multipliers[:bounded]), UNIT)


def content(game: Game, multipliers: Sequence[int], bound: Decimal) -> dict[str, Any]:
    if RULES.get(game.rule.name) is not game.rule:
        raise InputError("a certificate cannot name a file, so it needs a built-in method")
    numbers = {"lipschitz": game.lipschitz, "diameter": game.diameter, "bound": bound}
    return {"kind": KIND, "method": game.rule.name, "settings": game.settings.texts} | {
        "rounds": game.rounds,
        "projected": game.projected,
        **{name: str(value) for name, value in numbers.items()},
        KIND: list(multipliers),
    }


def read_game(fields: Fields) -> Game:
    if (name := fields.text("method")) not in RULES:
        raise unknown("built-in method", name, RULES)
    projected, sizes = fields.get("projected"), list(map(fields.number, ("lipschitz", "diameter")))
    if not isinstance(projected, bool) or min(sizes) <= 0:
        raise InputError("projected is true or false, and lipschitz and diameter are positive")
    settings = exact_settings(RULES[name], fields.texts("settings"), {})
    return Game(
        RULES[name], settings, fields.count("rounds", MAX_ROUNDS), sizes[0], sizes[1], projected
    )


def exact_settings(
    rule: Rule, given: Mapping[str, Any], constants: dict[str, Fraction]
) -> Settings:
    """The settings with the constants put in."""
    chosen = choose_settings(rule, given, ["t", *constants])
    known = {op.BUILT_IN.named(name): number(value) for name, value in constants.items()}
    values = {k: folded(substituted(v, known, f"parameter {k}")) for k, v in chosen.values.items()}
    return Settings(values, chosen.readings, chosen.requirements)


def check(fields: Fields, game: Game) -> None:
    multipliers = items(fields.get(KIND), KIND, 2 * (MAX_ROUNDS + 1) ** 2)
    if not all(type(value) is int and abs(value) < 2**63 for value in multipliers):
        raise InputError("the multipliers must be whole numbers below 2^63")
    if not proved_bound(game, multipliers) <= fields.number("bound"):
        raise Unproved("the multipliers add up to more than the bound")
