"""One round as rows of numbers, with a vector for each factor's distance from its limit."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from theory.expressions import Expr
from theory.expressions.algebra import folded
from theory.expressions.operations import ONE
from theory.settings.online import STEP
from verify.analysis.regret.units import Approach, OnlineMethod, Summand

AWAY, MOVE = "x - u", "next(x) - x"


class Deviation(NamedTuple):
    """The vector (factor - its limit) times a leaf."""

    factor: Expr
    leaf: Expr
    approach: Approach


class Part(NamedTuple):
    """A term in units: a factor that equals the weight, times another, times a leaf."""

    exact: Expr
    weight: Fraction
    rest: Deviation


@dataclass
class UnitRound:
    """Any round from `first` on. Unless it is `rooted` its units have no r."""

    method: OnlineMethod
    first: int
    rooted: bool
    parts: dict[Expr, list[Part]] = field(init=False)
    deviations: list[Deviation] = field(init=False)

    def __post_init__(self) -> None:
        rows = dict(self.method.rows)
        if not (self.rooted or self.method.points):
            del rows[STEP]
        self.parts = {name: [self._part(name, term) for term in row] for name, row in rows.items()}
        rests = (part.rest for row in self.parts.values() for part in row if part.weight)
        self.deviations = [own for own in dict.fromkeys(rests) if not own.approach.is_exact]

    def row(self, name: Expr) -> dict[Hashable, Fraction]:
        """The step or an entry after the round, as multiples of the leaves and the deviations."""
        row: dict[Hashable, Fraction] = {MOVE: Fraction(-1)} if name in self.method.points else {}
        for _, weight, rest in self.parts[name]:
            row[rest.leaf] = row.get(rest.leaf, 0) + weight * rest.approach.limit
            if rest in self.deviations:
                row[rest] = row.get(rest, 0) + weight
        return row

    def _part(self, name: Expr, term: Summand) -> Part:
        method, factor = self.method, self.method.coefficient(name, term, self.rooted)
        approach = method.approach(factor, self.first)
        exact, weight, rest = factor, approach.limit, term.gain
        if not approach.is_exact:
            exact, weight, rest = ONE, Fraction(1), folded(factor * term.gain)
        return Part(exact, weight, Deviation(rest, term.leaf, method.approach(rest, self.first)))
