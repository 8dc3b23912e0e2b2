"""A linear method in units in which L is 1, with the names that a proof has for its vectors."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import product

import numpy as np

from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded, simplified
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import substituted
from theory.expressions.operations import ITERATE, ROUND
from theory.expressions.printing import written
from theory.settings import Statement, smooth
from verify.analysis.linear_form import (
    Call,
    LinearForm,
    Oracle,
    Weights,
    play,
    started,
    stated_form,
)
from verify.analysis.lyapunov.clocks import Clock, OutOfReach
from verify.analysis.lyapunov.counters import closed_forms
from verify.analysis.lyapunov.notation import unused

LARGE_L = 2**40
"""Where L is free, a coefficient that has a power of it stands out at this value."""


@dataclass(frozen=True)
class Scaled:
    """Gradients are divided by L, and so are the entries of the state that have their units."""

    statement: Statement
    form: LinearForm
    like_gradients: frozenset[Expr]
    counters: Mapping[Expr, Expr]
    """The value of each after round t. The form and every text have these put in."""
    latest: float = math.inf
    """The round by which a test must have settled, to count as that."""

    @cached_property
    def settled(self) -> tuple[int, LinearForm]:
        return self.form.settled(self.latest)

    @cached_property
    def penalised(self) -> bool:
        return smooth.has_penalty(self.statement.graph)

    @property
    def nonconvex(self) -> bool:
        return self.statement.setting.name == smooth.NONCONVEX

    @cached_property
    def curvature(self) -> Fraction:
        """The least that a function of the class has."""
        if self.statement.setting.name != smooth.STRONGLY_CONVEX:
            return Fraction(-self.nonconvex)
        ratio = folded(smooth.with_constants(smooth.MU / smooth.L, self.statement.fixed))
        if ratio.value is None:
            raise OutOfReach("it needs a number for L/mu")
        return ratio.value

    @property
    def measures_output(self) -> bool:
        return not self.nonconvex and self.statement.graph.output is not None

    def measured(self, clock: Clock, offset: int) -> str:
        """The point that the theorem speaks of after a round."""
        return clock.at("output", offset) if self.measures_output else clock.at("x", offset + 1)

    @cached_property
    def taken(self) -> set[str]:
        """The names that have a meaning before a proof begins."""
        return {*self.statement.scope.outer, *self.statement.claim.definitions}

    @cached_property
    def call_names(self) -> dict[Expr, tuple[str, str]]:
        """A name and its formula for the point of each call, and for each proximal step."""
        found: dict[Expr, tuple[str, str]] = {}
        for call in self.form.calls:
            alike = [other.answer for other in self.form.of(call.oracle)]
            suffix = f"_{alike.index(call.answer) + 1}" if len(alike) > 1 else ""
            nodes = [*call.answer.args[:1], *([call.answer] if call.oracle is Oracle.PROX else [])]
            for letter, node in zip("vz" if nodes[1:] else "y", nodes, strict=False):
                if node is not ITERATE and node not in found:
                    names = {k: name for k, (name, _) in found.items()}
                    text = self.text(node, names, self.statement.noisy)
                    found[node] = unused(letter + suffix, self.taken), text
        return found

    def text(self, node: Expr, names: Mapping[Expr, str], noisy: bool) -> str:
        """A node of the rule's graph as a proof writes it, with names for some of its parts."""

        def renamed(part: Expr) -> Expr | None:
            if part in names and (part is not node or part in self.counters):
                return op.NAME.named(names[part], part.shape)
            if part in self.counters:
                return _before(self.counters[part])
            if part.op is op.MEMORY:
                return op.PREVIOUS(op.NAME.named(part.label, part.shape))
            if part is op.GRADIENT or part.op is op.FULL_GRADIENT:
                point = part.args[0].rewrite(renamed) if part.args else ITERATE
                return (op.ROW_GRADIENT if noisy else op.FULL_GRADIENT)(point)
            return None

        return written(substituted(node.rewrite(renamed), self.statement.fixed, "the rule"))

    def on_line(self, slope: float, rounds: int) -> Iterator[tuple[dict[Expr, float], float]]:
        """The state and the output after each round from x = 1, if every gradient is `slope`."""
        tables = Evaluator({ROUND: np.arange(1.0, rounds + 1)})
        state = started(self.form, np.ones(()))

        def in_round(index: int, weight: Expr) -> float:
            value = np.broadcast_to(tables(weight), rounds)[index]
            if not np.isfinite(value):
                raise OutOfReach(f"a coefficient has no value in round {index + 1}")
            return value

        def answer(call: Call, at: np.ndarray) -> np.ndarray:
            return at if call.oracle is Oracle.PROX else np.array(slope)

        for index in range(rounds):
            with np.errstate(all="ignore"):
                state, output = play(self.form, state, answer, partial(in_round, index))
            yield {entry: float(value) for entry, value in state.items()}, float(output)

    @cached_property
    def multiples(self) -> dict[Expr, Expr]:
        """How many times each entry holds x when no gradient moves it: 1 for a point, 0 for a
        direction, and t for a sum of points."""
        first = self.settled[0]
        run = list(self.on_line(0, first + 2))
        if not all(math.isclose(point, 1) for state, out in run for point in (state[ITERATE], out)):
            raise OutOfReach("it moves without a gradient, so its path depends on where 0 is")
        multiples = {}
        for entry in self.form.following:
            a, b, c = (Fraction(state[entry]).limit_denominator() for state, _ in run[-3:])
            multiples[entry] = (
                simplified((b - a) * (ROUND - first) + a) if c - b == b - a else op.ZERO
            )
        return multiples


def scaled(statement: Statement, with_gains: bool = False) -> Scaled:
    """It raises `OutOfReach` or `NotLinear` unless the method is linear in gradients and prox."""
    whole = stated_form(statement)
    counters = closed_forms(whole)
    if counters:
        whole = whole.substitute({counter: _before(value) for counter, value in counters.items()})
    form = whole.gains_multiplied_out(as_one=True)
    if (gains := whole.of(Oracle.GAIN)) and not with_gains:
        raise OutOfReach(f"its gain {written(gains[0].factor)} is not linear")
    if others := form.coefficients.variables - {ROUND, smooth.L}:
        raise OutOfReach(f"its coefficients depend on {min(written(v) for v in others)}")
    smoothness = statement.fixed.get(smooth.L, number(LARGE_L))
    entries = [entry for entry in form.following if entry is not ITERATE]
    choices = (
        frozenset(entry for entry, flag in zip(entries, flags, strict=True) if flag)
        for flags in product((False, True), repeat=len(entries))
    )
    forms = {choice: _in_units(form, choice, smoothness) for choice in choices}
    chosen = min(forms, key=lambda choice: _spread(forms[choice]))
    unit, scale = forms[chosen], statement.fixed.get(smooth.L, op.ONE)
    if scale is not smoothness:
        unit = _in_units(form, chosen, scale)
        if not math.isclose(_spread(unit), _spread(forms[chosen]), abs_tol=1e-9):
            raise OutOfReach("its steps do not scale with 1/L, and L has no value")
    if gains:
        unit = _in_units(whole.gains_multiplied_out(), chosen, scale)
    return Scaled(statement, unit, chosen, counters)


def _before(value: Expr) -> Expr:
    return value.substitute({ROUND: ROUND - 1})


def _in_units(form: LinearForm, like_gradients: frozenset[Expr], smoothness: Expr) -> LinearForm:
    large = {*like_gradients, *(call.answer for call in form.of(Oracle.GRADIENT))}

    def converted(vector: Mapping[Expr, Expr], target: Expr = ITERATE) -> Weights:
        return {k: v * smooth.L ** ((k in large) - (target in large)) for k, v in vector.items()}

    calls = [
        replace(call, argument=converted(call.argument), factor=call.factor * smooth.L)
        for call in form.calls
    ]
    following = {entry: converted(new, entry) for entry, new in form.following.items()}
    whole = LinearForm(tuple(calls), following, converted(form.output), {})
    return whole.substitute({smooth.L: folded(smoothness)})


def _spread(form: LinearForm) -> float:
    """How far from 1 the coefficients of the first rounds lie, in all."""
    tables = Evaluator({ROUND: np.arange(1.0, form.settled()[0] + 3)})
    sizes = np.abs(np.hstack([tables(weight) for weight in form.coefficients.args]))
    return float(np.abs(np.log(sizes[(sizes > 0) & np.isfinite(sizes)])).sum())
