"""Asking a program that a form be a combination of premises and squares, in every round."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from verify.analysis.lyapunov.clocks import OutOfReach, keeps_sign
from verify.analysis.lyapunov.premises import Premise
from verify.analysis.lyapunov.vectors import (
    Basis,
    Coefficient,
    Form,
    Ratio,
    Vector,
    atom,
    combined,
    common_denominator,
    substituted,
)
from verify.analysis.lyapunov.windows import Window
from verify.analysis.semidefinite import Affine, Polynomial, Program, Solution
from verify.analysis.semidefinite.program import Semidefinite

Multiple = tuple[Affine, Form]


class TooEarly(OutOfReach):
    """A divisor may be 0 in one of the rounds, so a later first round could do."""


class Combination(NamedTuple):
    """In the window, the form is the weighted sum of the premises and of the squared norms."""

    window: Any
    """A `Window`, or on a finite sum its `Forms`."""
    form: Form
    premises: list[tuple[Coefficient, Premise]]
    squares: list[tuple[Coefficient, Vector]]


@dataclass(frozen=True)
class Requirement:
    """A combination whose weights are still unknown."""

    window: Window
    terms: Sequence[Multiple]
    multipliers: dict[Premise, Affine]
    below_multipliers: Polynomial
    basis: list[Vector]
    rest: Semidefinite
    below_rest: Polynomial

    def solved(self, solution: Solution) -> Combination:
        form = combined((solution.polynomial(unknown), form) for unknown, form in self.terms)
        weights = [
            (Ratio(solution.polynomial(multiplier), self.below_multipliers), premise)
            for premise, multiplier in self.multipliers.items()
        ]
        squares = [
            (Ratio(weight, self.below_rest), combined(zip(entries, self.basis, strict=True)))
            for weight, entries in solution.squares(self.rest)
        ]
        return Combination(self.window, form, [pair for pair in weights if pair[0]], squares)


def require(
    program: Program,
    window: Window,
    terms: Sequence[Multiple],
    premises: Sequence[Premise],
    vectors: Iterable[Vector],
    degree: int = 0,
    fractional: bool = False,
) -> Requirement:
    """Require that the sum of the terms is not negative.

    The multipliers grow at most as w to the `degree`. They are polynomials, unless `fractional`
    gives them the denominators of the terms and the premises. The `vectors` come first in the
    basis of the squares. What must cancel is found most easily if it is a row of that basis.
    """
    basis = Basis(window.values)
    for vector in vectors:
        basis.add(vector)
    forms = [form for _, form in terms] + [premise.form for premise in premises]
    pairs = (key for form in forms for key in form if isinstance(key, tuple))
    for name in dict.fromkeys(name for pair in pairs for name in pair):
        basis.add(atom(name))
    forms = [substituted(form, basis.values) for form in forms]

    below = common_denominator(own for form in forms for own in form.values() if fractional)
    most = degree + below.degree() if window.clock.base else 0
    multipliers = {
        premise: program.unknown(most) if premise.is_equation else program.nonnegative(most)
        for premise in premises
    }
    forms[len(terms) :] = [form * Ratio(-1, below) for form in forms[len(terms) :]]
    whole = common_denominator(own for form in forms for own in form.values())
    written = (own for relation in window.relations.values() for own in relation.value.values())
    lengths = (p.scaled_length for this in window.rounds.values() for p in this.proximals)
    if not all(map(keeps_sign, [Ratio(whole * common_denominator(written)), *lengths])):
        raise TooEarly("one of its coefficients may divide by zero")

    entries: dict[str | tuple[str, str], Affine] = {}
    unknowns = [unknown for unknown, _ in terms] + list(multipliers.values())
    for unknown, form in zip(unknowns, forms, strict=True):
        for key, own in zip(form, map(Ratio.of, form.values()), strict=True):
            entries[key] = unknown * (own.above * (whole // own.below)) + entries.get(key, 0)
    for key, entry in entries.items():
        if isinstance(key, str):
            program.require_zero(entry)
    names = list(basis.vectors)
    matrix = [
        [entries.get((min(a, b), max(a, b)), 0) * (2 if a == b else 1) for b in names]
        for a in names
    ]
    rest = program.require_semidefinite(matrix)
    return Requirement(
        window, terms, multipliers, below, list(basis.vectors.values()), rest, 2 * whole
    )
