"""A rule in units in which its vectors neither grow nor shrink, as its step falls like a/r.

Here r is a root such as √t. A gradient counts as a·g, and the step as r·step. Each coefficient then
tends to a number, and is enclosed by how far it still is from it.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from online_convex.data.rows import Array
from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded, offset, simplified
from theory.expressions.evaluation import Evaluator
from theory.expressions.operations import GRADIENT, HORIZON, ITERATE, ONE, ROUND, ZERO
from theory.expressions.printing import written
from theory.methods.rule import Rule
from theory.settings.online import STEP
from verify.analysis.linear_form import LinearForm, Oracle, Weights, line_of, linear_form
from verify.analysis.lyapunov.clocks import OutOfReach, exponent_of
from verify.analysis.lyapunov.gains import decays, range_of
from verify.analysis.semidefinite.rounding import outward, simplest_between

SCALE = op.LOCAL.named("a")
"""The step's constant factor, where the theorem holds for every value of it."""
MOST_ENTRIES = 5
STARTS = 1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128
"""The roots of the rounds from which a Lyapunov function is tried."""

_ROUNDS = np.array(sorted({2, 3, *(k**2 for k in STARTS), *(10**k for k in range(5, 13))}), float)
"""Those in which a factor is looked at. Its approach is a guess, which the proof has to show."""
_LATE = 1e26
_ROUNDING = 1e-12
_DIGITS = 3
_CLOCKS = frozenset([ROUND, HORIZON, SCALE])
_EXTREMES = op.MINIMUM, op.MAXIMUM


class Unit(NamedTuple):
    """The powers, 0 or 1, of a and of r by which a vector is multiplied."""

    scale: int
    root: int


class Summand(NamedTuple):
    """A leaf, times a coefficient in t and the parameters, times a gain that is not linear or 1."""

    coefficient: Expr
    gain: Expr
    leaf: Expr


class Approach(NamedTuple):
    """How a factor nears its limit."""

    limit: Fraction
    apart: tuple[Fraction, Fraction]
    """The range of the factor less its limit."""
    fading: tuple[Fraction, Fraction] | None
    """That of r times this difference, if it has one."""

    @property
    def is_exact(self) -> bool:
        return not any(self.apart)


@dataclass(frozen=True, eq=False)
class OnlineMethod:
    rule: Rule
    readings: Mapping[str, str]
    rows: Mapping[Expr, list[Summand]]
    """For the step and each vector of the state. The leaves are g and the state before."""
    points: frozenset[Expr]
    """The entries that hold a point, such as the last x. Each counts as its distance from x."""
    units: Mapping[Expr, Unit]
    values: Mapping[Expr, Expr]
    """Those of the parameters that matter. The step's may have `SCALE` as a factor."""
    root: Expr
    steepest: Fraction | None
    """The bound on the gradients, if a gain needs one."""

    @property
    def entries(self) -> list[Expr]:
        return [name for name in self.rows if name is not STEP]

    @property
    def knows_horizon(self) -> bool:
        """Whether r is √T, so that the step stays the same throughout a run."""
        return self.root.has(HORIZON)

    @property
    def scales(self) -> bool:
        return any(value.has(SCALE) for value in self.values.values())

    @property
    def settled(self) -> float:
        """A round from which the coefficients' tests, such as t == 1, keep their outcome, and from
        which r times a power such as 0.9^t falls."""
        own = (term.coefficient for row in self.rows.values() for term in row)
        known = op.TOGETHER(*own).substitute(self.values)
        tests = known.find(*op.COMPARISONS, *_EXTREMES)
        later = self.root.substitute({ROUND: ROUND + 1})
        tests += [op.AT_MOST(power.args[0] * later, self.root) for power in steady_decays(known)]
        changes = np.zeros(len(_ROUNDS) - 1, bool)
        for test in tests:
            outcomes = _in_rounds(op.AT_MOST(*test.args) if test.op in _EXTREMES else test)
            changes |= outcomes[1:] != outcomes[:-1]
        return float(_ROUNDS[1:][changes].max(initial=1))

    def coefficient(self, name: Expr, term: Summand, rooted: bool) -> Expr:
        """That of a term in a row, in these units, or unless `rooted` in those without r."""
        own, leaf, factor = self.units[name], self.units[term.leaf], term.coefficient
        powers = {SCALE: own.scale - leaf.scale, self.root: (own.root - leaf.root) * rooted}
        for base, power in powers.items():
            factor = factor * base if power > 0 else factor / base if power else factor
        return factor

    def approach(self, factor: Expr, first: int) -> Approach:
        """Of a factor in these units, in the rounds from `first` on."""
        limit, ranges = _sampled(factor.substitute(self.values), self.steepest)
        kept = first <= _ROUNDS
        apart = ranges[kept] - float(limit)
        apart[np.abs(apart) <= _ROUNDING * abs(limit)] = 0
        fading = apart * _in_rounds(self.root)[kept, None]
        fades = np.abs(fading[-1]).max() <= 2 * np.abs(fading[-3]).max()
        return Approach(limit, _outward(apart), _outward(fading) if fades else None)


def rescaled(
    rule: Rule,
    readings: Mapping[str, str],
    values: Mapping[Expr, Expr],
    steepest: Fraction | None = None,
) -> OnlineMethod:
    """It raises `NotLinear` or `OutOfReach` if there are no such units."""
    rows, points = _without_x(_rows(linear_form(rule, readings)), values)
    terms = [(name, term) for name, row in rows.items() for term in row]
    known = op.TOGETHER(*(term.coefficient for _, term in terms))
    gains = list(dict.fromkeys(term.gain for _, term in terms))
    clock = ROUND if op.TOGETHER(known, *gains).substitute(values).has(ROUND) else HORIZON
    if others := known.substitute(values).variables - {clock, SCALE}:
        raise OutOfReach(f"its coefficients depend on {min(map(written, others))}")
    if op.TOGETHER(*gains).substitute(values).has(SCALE):
        raise OutOfReach("a gain depends on its step size")
    for gain in gains:
        if not np.isfinite(_sampled(gain.substitute(values), steepest)[1]).all():
            raise _blamed(rule, readings, gain, "has no plain bound")
    values = _that_matter(values, known, gains, steepest)
    root = _root(known.substitute(values))

    def powers(term: Summand) -> tuple[float, float] | None:
        """Those of a and of 1/r with which a term goes in the long run, unless it vanishes."""
        coefficient = term.coefficient.substitute(values).substitute({clock: ROUND})
        late = Evaluator({ROUND: np.array([1, 1, 4]) * _LATE, SCALE: np.array([1.0, 2, 1])})
        early = Evaluator({ROUND: _ROUNDS, SCALE: np.array([[1.0], [2]])})(coefficient)
        sizes = np.abs(np.broadcast_to(late(coefficient), 3))
        once, twice = np.abs(np.broadcast_to(early, (2, len(_ROUNDS)))).sum(axis=1)
        if not np.isfinite([*sizes, once, twice]).all():
            raise OutOfReach(f"its coefficient {written(term.coefficient)} has no bound")
        fall = math.log2(sizes[0] / sizes[2]) if sizes.all() else math.inf
        return (round(math.log2(twice / once), 3), round(fall, 3)) if once else None

    found = [(name, term.leaf, own) for name, term in terms if (own := powers(term))]
    scales = any(value.has(SCALE) for value in values.values())
    fitting = {}
    for units in _choices(list(rows)[1:], scales):
        scaled = [own[0] + units[name].scale - units[leaf].scale for name, leaf, own in found]
        falls = [own[1] - units[name].root + units[leaf].root for name, leaf, own in found]
        like_steps = all(units[point] == units[STEP] for point in points)
        if like_steps and not any(scaled) and min(falls, default=0) >= 0:
            fitting[falls.count(0)] = units
    if not fitting:
        raise OutOfReach(_ONLY_ROOTS)
    method = OnlineMethod(
        rule, readings, rows, points, fitting[max(fitting)], values, root, steepest
    )
    for name, term in terms:
        for factor in (term.gain, method.coefficient(name, term, rooted=True)):
            if not method.approach(factor, 1).fading:
                raise _blamed(rule, readings, factor, "does not near a fraction as fast as 1/√t")
    return method


_ONLY_ROOTS = "a bound is sought only for a step with the factor 1/√t, 1/√(k t + s) or 1/√T"


def _choices(entries: list[Expr], scales: bool) -> Iterator[dict[Expr, Unit]]:
    each = [Unit(*powers) for powers in product(range(1 + scales), (1, 0))]
    for chosen in product(each, repeat=len(entries)):
        yield {GRADIENT: Unit(scales, 0), STEP: Unit(0, 1)} | dict(
            zip(entries, chosen, strict=True)
        )


def _rows(form: LinearForm) -> dict[Expr, list[Summand]]:
    gains = {call.answer: call for call in form.of(Oracle.GAIN)}

    def terms(vector: Weights) -> Iterator[Summand]:
        for leaf, weight in vector.items():
            if call := gains.get(leaf):
                for inner, gain, own in terms(call.argument):
                    yield Summand(folded(weight * inner), folded(call.factor * gain), own)
            elif simplified(weight) is not ZERO:
                yield Summand(weight, ONE, leaf)

    moved = form.following[ITERATE]
    rows = {STEP: list(terms(moved | {ITERATE: moved.get(ITERATE, ZERO) - 1}))}
    pending = [term.leaf for term in rows[STEP]]
    for leaf in pending:
        if leaf not in (GRADIENT, ITERATE, *rows):
            rows[leaf] = list(terms(form.following[leaf]))
            pending += [term.leaf for term in rows[leaf]]
    if len(rows) > MOST_ENTRIES + 1:
        raise OutOfReach(f"it keeps more than {MOST_ENTRIES} vectors")
    return rows


def _without_x(
    rows: Mapping[Expr, list[Summand]], values: Mapping[Expr, Expr]
) -> tuple[dict[Expr, list[Summand]], frozenset[Expr]]:
    """The rows once x is taken from each point, and those points. They must be x in round 1."""

    def sums(name: Expr, leaves: Collection[Expr]) -> dict[Expr, Array]:
        """Of the leaves' coefficients under each gain, in each round."""
        found = {ONE: np.zeros(len(_ROUNDS))}
        for coefficient, gain, leaf in rows[name]:
            if leaf in leaves and coefficient.substitute(values).variables <= _CLOCKS:
                found[gain] = found.get(gain, 0) + _in_rounds(coefficient.substitute(values))
        return found

    points = frozenset(name for name in rows if name is not STEP and sums(name, [ITERATE])[ONE][0])
    for name in rows:
        first, later = sums(name, [ITERATE]), sums(name, [ITERATE, *points])
        for gain, own in later.items():
            moves = np.append(first.get(gain, [0])[0], own)
            if not np.allclose(moves, name in points and gain is ONE, rtol=0, atol=_ROUNDING):
                raise OutOfReach("it moves without a gradient, so its path depends on where 0 is")

    def after_the_start(term: Summand) -> Summand:
        tests = (t for t in term.coefficient.find(*op.COMPARISONS) if t.variables == {ROUND})
        outcomes = {test: folded(test.substitute({ROUND: number(2)})) for test in tests}
        return term._replace(coefficient=folded(term.coefficient.substitute(outcomes)))

    return {
        name: [after_the_start(t) if t.leaf in points else t for t in row if t.leaf is not ITERATE]
        for name, row in rows.items()
    }, points


def _root(coefficients: Expr) -> Expr:
    """The first √(k t + s) among them, with k > 0 and s ≥ 0."""
    for node in coefficients.find(op.SQRT, op.POWER):
        if exponent_of(node) in (Fraction(1, 2), Fraction(-1, 2)):
            slope, shift = affine(node.args[0])
            if slope > 0 and shift >= 0:
                return op.SQRT(node.args[0])
    raise OutOfReach(_ONLY_ROOTS)


def steady_decays(formula: Expr) -> list[Expr]:
    """Its powers b^(t + k), with a number 0 < b < 1 and a whole k ≥ -1."""
    shifts = {power: offset(power.args[1], ROUND) for power in decays(formula)}
    return [p for p, k in shifts.items() if k is not None and k.denominator == 1 and k >= -1]


def schedule_of(step: Expr) -> Expr:
    """What a step must be multiplied by to leave its factor a."""
    return step.args[1] if step.op is op.DIVIDE else 1 / step.args[1]


def affine(formula: Expr) -> tuple[Fraction, Fraction]:
    """Its k and s if it is k t + s, and otherwise 0 and 0."""
    rounds = 0, 1, 2, 10**9 + 7
    each = (formula.substitute(dict.fromkeys((ROUND, HORIZON), number(t))) for t in rounds)
    values = [value for own in each if (value := folded(own).value) is not None]
    if len(values) == len(rounds):
        slope, shift = values[1] - values[0], values[0]
        if values == [slope * t + shift for t in rounds]:
            return slope, shift
    return Fraction(0), Fraction(0)


def _that_matter(
    values: Mapping[Expr, Expr], known: Expr, gains: Iterable[Expr], steepest: Fraction | None
) -> dict[Expr, Expr]:
    """Without the parameters that are in no coefficient, and on which no gain's range depends."""

    def ranges(given: Mapping[Expr, Expr]) -> list[Array]:
        return [_sampled(gain.substitute(given), steepest)[1] for gain in gains]

    kept = dict(values)
    for name in (name for name in values if not known.has(name)):
        fewer = {other: value for other, value in kept.items() if other is not name}
        kept = fewer if np.array_equal(ranges(fewer), ranges(kept)) else kept
    return kept


def _blamed(rule: Rule, readings: Mapping[str, str], factor: Expr, fault: str) -> OutOfReach:
    if op.is_schedule(factor.substitute({SCALE: ONE})):
        return OutOfReach(f"one of its coefficients {fault}")
    traced = set(rule.graph(readings).whole.parts())
    node = max(factor.parts(), key=lambda part: part.size * (part in traced))
    return OutOfReach(f"a gain that is not linear {fault}, in {line_of(node, rule, readings)}")


def _in_rounds(formula: Expr, rounds: Array = _ROUNDS) -> Array:
    return np.broadcast_to(
        Evaluator({ROUND: rounds, HORIZON: rounds, SCALE: 1})(formula), rounds.shape
    )


@cache
def _sampled(factor: Expr, steepest: Fraction | None) -> tuple[Fraction, Array]:
    """Its limit, and its least and largest value in each of `_ROUNDS`."""
    rounds = np.append(_ROUNDS, _LATE)
    if factor.variables <= _CLOCKS:
        ranges = np.column_stack([_in_rounds(factor, rounds)] * 2)
    else:
        sizes = (op.NORM(GRADIENT), op.TENSOR_NORM(GRADIENT)) if steepest else ()
        # A gradient of 0 is the same whatever multiplies it, and so a gain may divide by its norm.
        factor = factor.substitute(
            {size: op.CLIP(size, _ROUNDING, steepest or 0) for size in sizes}
        )
        each = (range_of(factor.substitute({ROUND: number(int(t))}), 1) for t in rounds)
        ranges = np.array([(float(own.low), float(own.high)) for own in each])
    if not np.isfinite(ranges).all():
        return Fraction(0), np.full_like(ranges[:-1], np.inf)
    limit = simplified(factor.substitute({SCALE: ONE})).value
    if limit is None:
        last, blur = Fraction(ranges[-1].mean()), Fraction(1, 10**10)
        limit = simplest_between(last - blur, last + blur)
    return limit, ranges[:-1]


def _outward(values: Array) -> tuple[Fraction, Fraction]:
    return outward(values.min(), values.max(), _DIGITS, np.abs(values).max() * (1 + 1e-5) or 1)
