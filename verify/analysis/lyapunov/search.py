"""A Lyapunov function V for a given goal, sought by one program in which terms may have to cancel.

V's coefficients may vary with t. From a first round on, V falls at the goal's rate, apart from the
noise, and is at least the weighted measure. Up to that round the method is unrolled from its start.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import NamedTuple

from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from verify.analysis.lyapunov.clocks import Clock
from verify.analysis.lyapunov.combinations import Multiple, Requirement, require
from verify.analysis.lyapunov.induction import Goal, Lyapunov
from verify.analysis.lyapunov.premises import VARIANCE, premises
from verify.analysis.lyapunov.vectors import Basis, Form, Ratio, Vector, atom, combined, dot
from verify.analysis.lyapunov.windows import LEAST_GRADIENT, OPTIMUM, Window, gradient
from verify.analysis.lyapunov.writer import Function
from verify.analysis.semidefinite import Affine, Budget, Program, Solution


def power(exponent: Fraction, shift: Fraction | None) -> Expr:
    """That of t, or of t + shift."""
    base = folded(op.ROUND + (shift or 0))
    if exponent < 0:
        return 1 / power(-exponent, shift)
    root = op.SQRT(base) if exponent.denominator == 2 else op.ONE
    return folded(base ** math.floor(exponent) * root, defined=True)


class Template(NamedTuple):
    """The shape of V."""

    powers: tuple[Fraction, ...]
    """Those of t in each of its coefficients."""
    first: int
    gradients: bool = True
    """Whether it holds the gradient at the measured point."""
    memory: bool = False
    """Whether it holds the other points of the last round, with their gradients and values."""
    fractional: bool = False
    """Whether multipliers may have denominators."""


Place = tuple[int, ...]
"""A term of V: the number of a value, or those of two vectors."""
Unknown = dict[tuple[Place, Fraction], Affine]


class GoalSearch:
    """The program for a template. Its unknowns `constant` and `floor` are the goal's C and D."""

    def __init__(
        self, windows: Callable[..., Window], goal: Goal, template: Template, budget: Budget
    ) -> None:
        """`windows` takes a clock and some rounds, as `Window` does after its method."""
        self.goal, self.template, self.program = goal, template, Program(budget)
        self.constant, self.floor = self.program.unknown(), self.program.unknown()
        first, shift = template.first, goal.shift
        clock = Clock.since(first) if shift is None else Clock.with_both_roots(first, shift)
        self.one = one = windows(clock, range(1))
        self.function = v = self._unknown(one, template.powers)
        starts = [windows(Clock.literal(), range(1, k + 1)) for k in range(1, first + 1)]

        self.bridge: tuple[Unknown, Requirement] | None = None
        if shift is None:
            two = windows(clock, range(2))
            before = [(k, form * goal.rate.factor) for k, form in self._terms(v, two, 0)]
        else:
            two = windows(Clock.with_next_root(first, shift), range(2), played=False)
            lower = min(template.powers) - Fraction(1, 2)
            frozen = self._unknown(two, (lower, *template.powers))
            before = self._terms(frozen, two, 0, ahead=1)
            smaller = [*self._terms(v, one, 0), *_negated(self._terms(frozen, one, 0, ahead=1))]
            self.bridge = frozen, self._require(one, smaller)
        allowed = (self.floor, VARIANCE * self._more_noise(two.clock, 1))
        self.step = self._require(two, [*before, *_negated(self._terms(v, two, 1)), allowed])
        self.bound = self._require(one, [*self._terms(v, one, 0), self._measure(one, 0)])
        begins = [*self._right_side(starts[-1]), *_negated(self._terms(v, starts[-1], first))]
        self.start = self._require(starts[-1], begins)
        self.early = [
            self._require(window, [*self._right_side(window), self._measure(window, k)])
            for k, window in enumerate(starts[:-1], 1)
        ]

    def tidied(self, solution: Solution) -> Lyapunov:
        """The same constants, with as few terms and premises as the budget finds."""
        for constant in (self.constant, self.floor):
            self.program.require_zero(constant - solution.value(constant))
        coefficients = list(self.function.values())[::-1]
        parts = [self.step, self.bound, self.start, *self.early]
        multipliers = [own for part in parts for own in part.multipliers.values()]
        plainer = self.program.solve(coefficients, sparse=multipliers)
        return self.lyapunov(plainer or solution)

    def lyapunov(self, solution: Solution) -> Lyapunov:
        bridge = self.bridge and (
            self._solved(self.bridge[0], solution, 1),
            self.bridge[1].solved(solution),
        )
        return Lyapunov(
            self.goal,
            solution.value(self.constant),
            solution.value(self.floor),
            self._solved(self.function, solution, 0),
            self.step.solved(solution),
            self.bound.solved(solution),
            self.start.solved(solution),
            [own.solved(solution) for own in self.early],
            bridge=bridge,
        )

    def _solved(self, function: Unknown, solution: Solution, ahead: int) -> Function:
        vectors, values = self._carried(self.one, 0)
        coefficients = {place: op.ZERO for place, _ in function}
        for (place, exponent), unknown in reversed(function.items()):
            value, shift = solution.value(unknown), (self.goal.shift or Fraction(0)) + ahead
            size, own = number(abs(value)), power(abs(exponent), shift)
            term = folded(size * own if exponent > 0 else size / own, defined=True)
            sign = op.ADD if value > 0 else op.SUBTRACT
            coefficients[place] = (
                folded(sign(coefficients[place], term)) if value else coefficients[place]
            )
        return [
            (own, tuple(vectors[i] for i in place) if place[1:] else (values[place[0]],))
            for place, own in coefficients.items()
            if own is not op.ZERO
        ]

    def _carried(self, window: Window, offset: int) -> tuple[list[Vector], list[Form]]:
        """What V may hold after a round: vectors and values that are 0 at rest at the optimum."""
        measured, x = window.rounds[offset].measured, window.entry(op.ITERATE, offset)
        vectors = [*window.state(offset + 1), x - atom(measured), gradient(measured) - window.tilt]
        values = [window.gap(measured)]
        for point, slope, value in window.learnt(offset) if self.template.memory else ():
            vectors, values = [*vectors, slope, x - point], [*values, value]
        return vectors, [*values, LEAST_GRADIENT] if window.method.nonconvex else values

    def _unknown(self, window: Window, powers: tuple[Fraction, ...]) -> Unknown:
        vectors, values = self._carried(window, 0)
        slope = set(gradient(window.rounds[0].measured))
        basis = Basis(window.values)
        kept = [
            index
            for index, vector in enumerate(vectors)
            if (self.template.gradients or slope.isdisjoint(vector)) and basis.add(vector)
        ]
        places = [*((i,) for i in range(len(values))), *combinations_with_replacement(kept, 2)]
        return {(place, k): self.program.unknown() for place in places for k in powers}

    def _terms(
        self, function: Unknown, window: Window, offset: int, ahead: int = 0
    ) -> list[Multiple]:
        """The function after a round, with the coefficients of a round that may lie ahead."""
        vectors, values = self._carried(window, offset)
        terms = []
        for (place, exponent), unknown in function.items():
            form = dot(vectors[place[0]], vectors[place[1]]) if place[1:] else values[place[0]]
            factor = window.clock.ratio(power(exponent, self.goal.shift), offset + ahead)
            terms.append((unknown, form * factor))
        return terms

    def _measure(self, window: Window, offset: int) -> Multiple:
        measure = window.measure(self.goal.measure, offset)
        return Affine.of(-1), measure * window.clock.ratio(self.goal.weight, offset)

    def _right_side(self, window: Window) -> list[Multiple]:
        """The goal's, after a window from the start."""
        start = combined((weight, window.sizes[name]) for name, weight in self.goal.start.items())
        start *= self.goal.rate.factor ** max(window.rounds)
        noise = self.goal.noise
        if noise.op is op.UPTO:
            so_far = sum((self._more_noise(window.clock, k) for k in window.rounds), Ratio(0))
        else:
            so_far = window.clock.ratio(noise, max(window.rounds))
        return [(self.constant, start), (self.floor, VARIANCE * so_far)]

    def _more_noise(self, clock: Clock, offset: int) -> Ratio:
        noise = self.goal.noise
        if noise.op is op.UPTO:
            return clock.ratio(noise.args[0], offset)
        return clock.ratio(noise, offset) - clock.ratio(noise, offset - 1) * self.goal.rate.factor

    def _require(self, window: Window, terms: list[Multiple]) -> Requirement:
        vectors, tilt = window.spanning(), window.tilt
        if window.clock.time:
            vectors += self._carried(window, 0)[0]
        elif not window.method.nonconvex:
            vectors.append(atom(window.first) - atom(OPTIMUM))
        for this in (this for offset, this in window.rounds.items() if offset):
            vectors += [gradient(point) - tilt for point in this.points]
            vectors += [noise.vector for noise in this.noises]
            vectors += [proximal.subgradient + tilt for proximal in this.proximals]
            vectors += [
                atom(p.point) - atom(this.exact.point) for p in this.proximals if this.exact
            ]
            vectors += [gradient(this.measured) - tilt]
        has_root = bool(window.clock.roots)
        degree = int(max(self.template.powers) * (2 if has_root else 1)) if window.clock.time else 0
        known = premises(
            window, self.template.memory, "gap_0" in self.goal.start and not window.clock.time
        )
        fractional = self.template.fractional or has_root
        return require(self.program, window, terms, known, vectors, degree, fractional)


def _negated(terms: list[Multiple]) -> list[Multiple]:
    return [(-unknown, form) for unknown, form in terms]
