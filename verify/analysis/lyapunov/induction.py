"""A Lyapunov function on one smooth function, and the induction that makes a theorem of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from typing import NamedTuple

from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.operations import ONE, ROUND, ZERO
from theory.expressions.printing import written
from theory.proofs.derivations import Derivation, Fact
from verify.analysis.lyapunov.clocks import Clock
from verify.analysis.lyapunov.combinations import Combination
from verify.analysis.lyapunov.contraction import Rate
from verify.analysis.lyapunov.notation import operand, product
from verify.analysis.lyapunov.scaled import Scaled
from verify.analysis.lyapunov.windows import Measure
from verify.analysis.lyapunov.writer import Function, Writer

_L, _SIGMA, T = map(op.NAME.named, ("L", "sigma", "T"))
UNITS = {"gap_0": -1, "sigma**2": -2}
"""The power of L that makes each a squared distance."""


class Goal(NamedTuple):
    """After t rounds, weight · measure ≤ C · start · rate^t + D · noise · σ², where L is 1."""

    measure: Measure
    start: Mapping[str, Fraction]
    """The weight of R**2, of gap_0, or of another squared length."""
    noise: Expr = ZERO
    """A formula in t, which may be a sum over the rounds so far."""
    weight: Expr = ONE
    shift: Fraction | None = None
    """The c, if the method or the goal has the root of t + c."""
    rate: Rate = Rate(Fraction(1))

    def in_units(self, size: Expr, part: str) -> Expr:
        """The size times the power of L that gives a part of the bound the measure's units."""
        power = self.measure + UNITS.get(part, 0)
        return folded(size * _L**power if power >= 0 else size / _L**-power, defined=True)


@dataclass(frozen=True)
class Lyapunov:
    """A function V that proves a goal, with the combination that shows each step."""

    goal: Goal
    constant: Fraction
    floor: Fraction
    """These two are the goal's C and D."""
    function: Function
    falls: Combination
    bounds: Combination
    begins: Combination
    early: list[Combination]
    """The goal itself, in each round before V bounds the measure."""
    spare: Fraction = Fraction(0)
    """The part of D by which the measure may exceed V."""
    lag: int = 0
    """It is 1 if V in round t bounds the measure after round t - 1."""
    bridge: tuple[Function, Combination] | None = None
    """With a root, the step begins at another function, in the next round's root, that is at most
    V. Only this small comparison then needs both roots."""
    rises: tuple[Fraction, Combination] | None = None
    """If V falls only from a late round on: by what factor a round before that may do worse."""

    @property
    def method(self) -> Scaled:
        return self.bounds.window.method

    @property
    def rate(self) -> Fraction:
        return self.goal.rate.base

    @property
    def first(self) -> int:
        """The round from which V bounds the measure."""
        return self.bounds.window.clock.first

    @property
    def grown(self) -> str:
        """The factor by which V may grow before it falls."""
        rounds = self.falls.window.clock.first - self.first
        return f"{operand(self.rises[0])}**{rounds}" if self.rises else "1"

    def decay(self, rounds: Expr, grown: str = "1") -> str:
        """The bound's first term."""
        goal = self.goal
        sizes = ((goal.in_units(number(w), part), part) for part, w in goal.start.items())
        parts = [product(written(size), part) for size, part in sizes]
        start = f"({' + '.join(parts)})" if parts[1:] else "".join(parts) or "0"
        if goal.rate.base != 1 and rounds is not ZERO:
            steps = f"({written(rounds)})" if rounds.args else written(rounds)
            start = f"{goal.rate.power(steps)}*{start}"
        return product(operand(self.constant), product(grown, start))

    def noise(self, share: Fraction, growth: Expr) -> Expr:
        """A term for the noise."""
        return self.goal.in_units(share * _SIGMA**2 * growth, "sigma**2") if share else ZERO

    def bound(self, rounds: Expr, grown: str = "1", spare: Fraction = Fraction(0)) -> str:
        """The goal's right side. With `spare` it is the bound on V."""
        noise = self.noise(self.floor - spare, in_round(self.goal.noise, rounds))
        return self.decay(rounds, grown) + _plus(noise)


def _plus(term: Expr) -> str:
    return f" + {written(term)}" if term is not ZERO else ""


def in_round(formula: Expr, index: Expr) -> Expr:
    """Within a sum, t is the sum's own."""

    def replaced(node: Expr) -> Expr | None:
        if node.op is op.UPTO:
            return op.UPTO(node.args[0], index)
        return node if node.op is op.SUM else index if node is ROUND else None

    return folded(formula.rewrite(replaced))


def conclude(found: Lyapunov, p: Derivation, *more: Fact) -> None:
    """The proof of the goal after T rounds. With `more` it is that of a weaker bound."""
    holds = Induction(found, p).goal()
    p.conclude(written(in_round(1 / found.goal.weight, T)) * holds.at(t="T"), *more)


class Induction:
    def __init__(self, found: Lyapunov, p: Derivation) -> None:
        self.found, self.p, self._rate = found, p, found.goal.rate
        self.writer = cache(partial(Writer, p, enclosed={}))
        self._v = self._defined("V", found.function)
        self._steps = folded(ROUND - found.lag)
        base, slope = operand(self._rate.base), self._rate.slope
        self._factor = f"{base}**{slope}" if slope > 1 and base != "1" else base

    def goal(self) -> Fact:
        """That it holds for every t ≥ 1."""
        found, p, first, lag = self.found, self.p, self.found.first, self.found.lag
        falls, clock = self._falls(), found.bounds.window.clock
        is_distance = found.goal.measure is Measure.DISTANCE
        bounds = self._shown(
            f"{self._measure(clock, -lag)} <= {self._mean(self._v)}"
            + _plus(found.noise(found.spare, ONE)),
            found.bounds,
            f"It bounds the {'squared distance' if is_distance else 'quantity of the theorem'}.",
        )
        opening = found.bound(number(first - lag), spare=found.spare)
        begins = self._shown(
            f"{self._mean(f'at({self._v}, {first})')} <= {opening}",
            found.begins,
            "It starts small.",
            first - lag,
        )
        small = self._stays_small(falls, begins)

        statement = f"{self._measure(clock, 0)} <= {found.bound(ROUND, found.grown)}"
        with p.given(self._rounds(max(first - lag, 1))):
            holds = p.show(statement, *(f.at(t="t + 1") if lag else f for f in (bounds, small)))
        for index, own in reversed(list(enumerate(found.early, 1))):
            measure, rounds = self._measure(own.window.clock, index), number(index)
            note = f"T = {index} is a case of its own."
            early = self._shown(f"{measure} <= {found.bound(rounds)}", own, note, index)
            if found.rises:
                early = p.show(f"{measure} <= {found.bound(rounds, found.grown)}", early)
            holds = self._also_at(index, statement, holds, early)
        return holds

    def _falls(self) -> list[Fact]:
        found, before, facts, noise = self.found, self._v, [], self.found.goal.noise
        if found.bridge:
            before = self._defined("U", found.bridge[0])
            smaller = f"{self._mean(before)} <= {self._mean(self._v)}"
            note = "The next round's root may replace this round's."
            facts.append(self._shown(smaller, found.bridge[1], note))
        level, more = found.floor - found.spare, in_round(noise, ROUND + 1) - noise
        if noise.op is op.UPTO:
            more = in_round(noise.args[0], ROUND + 1)
        elif noise in (ROUND, ONE):
            level, more = level * (1 if noise is ROUND else 1 - self._rate.factor), ONE

        fate = "grows only by the noise" if level else "does not grow"
        fate = "shrinks in every round" if self._rate.base < 1 else fate
        note = f"The Lyapunov function {self._v} {fate}."
        if any(own.gain and own.gain.enclosure.is_narrow for _, own in found.falls.premises):
            aside = (
                "Irrational numbers are enclosed in intervals, which adds tiny terms to each sum"
            )
            note = f"{aside}. {note}"
        later = self._mean(f"at({self._v}, t + 1)")
        allowed = product(self._factor, self._mean(before)) + _plus(found.noise(level, more))
        return [*facts, self._shown(f"{later} <= {allowed}", found.falls, note, ahead=True)]

    def _stays_small(self, falls: list[Fact], begins: Fact) -> Fact:
        found, p, steps, (base, slope) = self.found, self.p, self._steps, self._rate
        first, late = found.first, found.falls.window.clock.first
        within = f"{self._mean(self._v)} <= {found.bound(steps, found.grown, found.spare)}"
        uses = [*(fall.at(t="t - 1") for fall in falls), self._factor * p.previous]
        if base != 1:
            with p.given(f"t >= {first + 1}"):
                last = written(slope * steps - slope)
                split = p.axiom("product of powers", b=operand(base), i=last, k=str(slope))
            uses.append(f"-{found.decay(ZERO, found.grown)}" * split)
            begins = self._after_rising(within, begins, split) if found.rises else begins
        with p.given(self._rounds(late)):
            p.say("Induction over t gives the theorem.")
            small = p.induct(within, *uses, start=str(late), base=[begins])
        for index in reversed(range(first, late)):
            small = self._also_at(index, within, small, begins)
        return small

    def _after_rising(self, within: str, begins: Fact, split: Fact) -> Fact:
        """The bound on V in the rounds before it falls."""
        found, p, v, steps, first = self.found, self.p, self._v, self._steps, self.found.first
        assert found.rises
        growth, late = operand(found.rises[0]), found.falls.window.clock.first
        rising, grown = f"at({v}, t + 1) <= {growth}*{self._factor}*{v}", f"{growth}**(t - {first})"
        rises = self._shown(rising, found.rises[1], "Until then it may grow.")
        with p.given(f"t >= {first + 1}"):
            more = p.axiom("product of powers", b=growth, i=f"t - {first + 1}", k="1")
        with p.given(f"t >= {first}"):
            so_far = p.induct(
                f"{v} <= {found.decay(steps, grown)}",
                rises.at(t="t - 1"),
                f"{growth}*{self._factor}" * p.previous,
                f"-{found.decay(ZERO, grown)}" * split,
                f"-{found.decay(steps - 1, self._factor)}" * more,
                start=str(first),
                base=[begins],
            )
        with p.given(f"{first} <= t <= {late}"):
            order = p.axiom("order of powers", b=growth, i=str(late - first), k=f"t - {first}")
            return p.show(within, so_far, found.decay(steps) * order)

    def _also_at(self, index: int, statement: str, later: Fact, case: Fact) -> Fact:
        """The statement from a round on, which `later` has from the next."""
        with self.p.given(self._rounds(index)):
            return self.p.induct(
                statement, later, 0 * self.p.previous, start=str(index), base=[case]
            )

    def _shown(
        self, statement: str, own: Combination, note: str, rounds: int = 0, ahead: bool = False
    ) -> Fact:
        """One from the start has the goal's start in it, as so many `rounds` have faded it."""
        found, goal, window = self.found, self.found.goal, own.window
        writer, more = self.writer(window), []
        given = [self._rounds(window.clock.first, ahead)]
        if not window.clock.time:
            given = [f"T >= {max(window.rounds)}"] if found.method.nonconvex else []
            size = found.constant * self._rate.factor**rounds
            sizes = {k: goal.in_units(number(size * w), k) for k, w in goal.start.items()}
            more = writer.from_the_start(sizes)
        return writer.show(statement, own, goal.measure, given, note, more)

    def _rounds(self, first: int, ahead: bool = False) -> str:
        """The least gradient is that of T rounds, and so a statement about it ends there."""
        last = "T - 1" if ahead else "T"
        return f"{first} <= t <= {last}" if self.found.method.nonconvex else f"t >= {first}"

    def _defined(self, letter: str, function: Function) -> str:
        writer = self.writer(self.found.bounds.window)
        return writer.define(letter, writer.function(function, self.found.goal.measure))

    def _mean(self, formula: str) -> str:
        return f"E({formula})" if self.found.method.statement.noisy else formula

    def _measure(self, clock: Clock, offset: int) -> str:
        """With its weight, after a round."""
        method, goal = self.found.method, self.found.goal
        point = method.measured(clock, offset)
        penalty = f" + penalty({point}) - penalty(u)" if method.penalised else ""
        text = {
            Measure.DISTANCE: self._mean(f"norm({point} - u)**2"),
            Measure.GAP: f"({self._mean(f'P({point}) - P(u){penalty}')})",
            Measure.GRADIENT: "least_squared_gradient",
        }[goal.measure]
        return product(
            written(in_round(goal.weight, ROUND if clock.time else number(offset))), text
        )
