"""The semidefinite program for a Lyapunov function that bounds regret.

With y = x - u, the function is r·Q(y, state) for one semidefinite Q, where an entry that is like a
gradient counts as divided by r. Each inequality is for vectors of any dimension, and has numbers as
its weights. A `Cost` on its right is a multiple of D² plus one of (a G)².
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from theory.expressions.operations import GRADIENT
from theory.settings.online import STEP
from verify.analysis.regret.rounds import AWAY, MOVE, Deviation, UnitRound
from verify.analysis.regret.units import STARTS, OnlineMethod, affine
from verify.analysis.semidefinite import Affine, Program, Solution
from verify.analysis.semidefinite.program import Semidefinite
from verify.analysis.semidefinite.rounding import root_between, shortest_decimal
from verify.kernel.exact_numbers import fraction

Exact: TypeAlias = NDArray[Any]
"""An array of fractions, or of a program's unknowns."""
Cost: TypeAlias = Exact

SLACK = 0.003
"""How far above its least value the constant may lie, to leave room for rounding."""
LEAST_FORGETTING = 1e-4
"""The least part of its size that the state is taken to lose in a round."""


class Magnified(NamedTuple):
    """r times a deviation."""

    deviation: Deviation


class Inequality:
    """That a quadratic form is a combination of premises, each with its multiplier, and squares."""

    def __init__(self, program: Program, basis: Iterable[Hashable]) -> None:
        self.program, self.basis = program, list(basis)
        self.multipliers: dict[Hashable, Affine] = {}
        self._rest = np.zeros((len(self.basis),) * 2, object)
        self._required: Semidefinite

    def vector(self, row: Mapping[Any, Any]) -> Exact:
        return np.array([row.get(name, 0) for name in self.basis], object)

    def __getitem__(self, name: Hashable) -> Exact:
        return self.vector({name: 1})

    def add(self, weight: Any, v: Exact, w: Exact) -> None:
        """Add weight·⟨v, w⟩ to the form."""
        self._rest += (np.outer(v, w) + np.outer(w, v)) * Fraction(1, 2) * weight

    def add_form(self, weight: Any, matrix: Exact, vectors: Sequence[Exact]) -> None:
        for i, j in np.ndindex(matrix.shape):
            self.add(matrix[i, j] * weight, vectors[i], vectors[j])

    def given(self, premise: Hashable, v: Exact, w: Exact) -> Affine:
        """Let it use that ⟨v, w⟩ is not negative, apart from a constant."""
        self.multipliers[premise] = multiplier = self.program.nonnegative()
        self.add(-multiplier, v, w)
        return multiplier

    def cost(self) -> Cost:
        """Let it use the bounds on ‖x - u‖ and ‖g‖. The form plus this cost is not negative."""
        names = AWAY, GRADIENT
        own = (self.given(k, self[k], -self[k]) if k in self.basis else 0 for k in names)
        return np.array(list(map(Affine.of, own)))

    def sector(self, name: Hashable, leaf: Hashable, ends: tuple[Fraction, Fraction]) -> None:
        self.given(name, self[name] - ends[0] * self[leaf], ends[1] * self[leaf] - self[name])

    def require(self) -> "Inequality":
        self._required = self.program.require_semidefinite(self._rest)
        return self

    def squares(self, solution: Solution) -> list[tuple[Fraction, dict[Hashable, Fraction]]]:
        return [
            (fraction(weight[0]), {k: fraction(v[0]) for k, v in zip(self.basis, row, strict=True)})
            for weight, row in solution.squares(self._required)
        ]


class RegretSearch:
    """For the rounds from `first` on. Before those, a round's regret is at most G D."""

    def __init__(self, method: OnlineMethod, first: int) -> None:
        self.method, self.first, self.program = method, first, Program()
        self.round, self.entries = UnitRound(method, first, rooted=True), method.entries
        self.steps = [entry for entry in self.entries if method.units[entry].root]
        self.directions = [entry for entry in self.entries if entry not in self.steps]
        self.names = [AWAY, *self.steps, *self.directions]
        """The vectors of the function's matrix."""
        slope, shift = affine(method.root.args[0])
        self.least_ratio = root_between(slope)[0]
        """r is at least this times √t, and so it grows at most `growth` times as fast."""
        self.growth = slope / self.least_ratio
        self.first_root = root_between(slope * first + shift)
        kept = root_between((slope * first + shift) / (slope * (first + 1) + shift))[0]
        self.change = Fraction(0) if method.knows_horizon else 1 - kept
        """The largest part of r by which it has grown in a round."""

        self.constants = np.array([self.program.unknown(), self.program.unknown()])
        self.matrix = self._symmetric(len(self.names))
        self.positive = self._semidefinite(self.matrix, self.names)
        self.excess = self._symmetric(len(self.steps) * (not method.knows_horizon))
        self._require_step()
        if method.knows_horizon:
            self.drift = np.array([self.matrix[0, 0], 0])
            self.spare = (
                self.constants - self.growth * self.drift - self.step_cost * (1 / self.least_ratio)
            )
            for room in self.spare:
                self.program.require_nonnegative(room)
            return
        self._require_change()
        self.spare = (
            self.constants - self.growth * self.drift - 2 / self.least_ratio * self.step_cost
        )
        start = self._start_cost() + self.step_cost * (1 / self.first_root[0])
        for room in (*self.spare, *(self.constants * math.isqrt(first) - start)):
            self.program.require_nonnegative(room)

    def _symmetric(self, size: int) -> Exact:
        matrix = np.zeros((size, size), object)
        for i, j in zip(*np.triu_indices(size), strict=True):
            matrix[i, j] = matrix[j, i] = self.program.unknown()
        return matrix

    def _semidefinite(self, matrix: Exact, names: Sequence[Hashable]) -> Inequality:
        form = Inequality(self.program, names)
        form.add_form(1, matrix, [form[name] for name in names])
        return form.require()

    def _require_change(self) -> None:
        """As r grows, the part of the function that it multiplies is at most a cost plus `excess`,
        which the step then pays for. The part that it divides only falls."""
        count = 1 + len(self.steps)
        self.rising, self.falling = self.matrix[:count, :count], self.matrix[count:, count:]
        self.rising_positive = self._semidefinite(self.rising, self.names[:count])
        self.falling_positive = self._semidefinite(self.falling, self.directions)
        self.excess_positive = self._semidefinite(self.excess, self.steps)
        self.rise = rise = Inequality(self.program, self.names[:count])
        rise.add_form(-1, self.rising, [rise[name] for name in rise.basis])
        rise.add_form(1, self.excess, [rise[name] for name in self.steps])
        self.drift = rise.cost()
        rise.require()

    def _require_step(self) -> None:
        """With r frozen, ⟨g, y⟩ plus the function's change is at most a cost over r.

        The terms ⟨y, v⟩ have no 1/r and must cancel, unless v is a deviation that fades.
        """
        deviations, state = self.round.deviations, self.steps + self.directions
        extra = [*deviations, *map(Magnified, deviations), *([AWAY] if deviations else [])]
        self.step = step = Inequality(self.program, [MOVE, GRADIENT, *state, *extra])
        before = [step[name] for name in state]
        after = [step.vector(self.round.row(name)) for name in state]
        move, cut = step[MOVE], step.vector(self.round.row(STEP)) - step[MOVE]
        distance, cross, inner = self.matrix[0, 0], self.matrix[0, 1:], self.matrix[1:, 1:]

        along = -step[GRADIENT] - 2 * move * distance - cut * step.given("u", cut, move)
        step.given("x", cut, move)
        step.add(-distance, move, move)
        for weight, old, new in zip(cross, before, after, strict=True):
            along = along - 2 * (new - old) * weight
            step.add(-2 * weight, move, new)
        step.add_form(1, inner, before)
        step.add_form(-1, inner, after)
        step.add_form(-self.change, self.excess, before[: len(self.steps)])
        for name, weight in zip(step.basis, along, strict=True):
            if isinstance(name, Deviation) and name.approach.fading:
                step.add(weight, step[AWAY], step[Magnified(name)])
                step.sector(name, name.leaf, name.approach.apart)
                step.sector(Magnified(name), name.leaf, name.approach.fading)
            else:
                self.program.require_zero(weight)
        self.step_cost = step.cost()
        step.require()

    def _start_cost(self) -> Cost:
        """What the regret so far and the function add up to before the first round."""
        low, high = self.first_root
        if self.first == 1:
            return np.array([self.matrix[0, 0] * high, 0])
        self.trivial = trivial = Inequality(self.program, [AWAY, GRADIENT])
        trivial.add(-1, trivial[AWAY], trivial[GRADIENT])
        self.trivial_cost = trivial.cost()
        trivial.require()
        for room in self.constants - self.trivial_cost * math.isqrt(self.first):
            self.program.require_nonnegative(room)

        self._require_bounded_state()
        self.start = start = Inequality(self.program, self.names)
        count, at_start = 1 + len(self.steps), self.matrix.copy()
        at_start[:count, :count] *= high
        at_start[count:, count:] *= 1 / low
        start.add_form(-1, at_start, [start[name] for name in self.names])
        start.add_form(1, self.size, [start[name] for name in self.entries])
        opening = start.cost() + self.largest_size
        start.require()
        return self.trivial_cost * (self.first - 1) + opening

    def _require_bounded_state(self) -> None:
        """In every round a form in the state, its `size`, shrinks by a factor ρ and gains a cost.

        If all entries are like steps, the cost is over r² = k t + s. The size after round t is then
        at most c (c + 1)/(k (t + c)) costs, with c = 2/(1 - ρ), which is less from some round on.
        """
        early = UnitRound(self.method, 1, rooted=False)
        self.size, self.shrinks = self._symmetric(len(self.entries)), _contraction(early)
        self.lag, costs = 2 / (1 - self.shrinks), 1 / (1 - self.shrinks)
        slope, shift = affine(self.method.root.args[0])
        faded = self.lag * (self.lag + 1) / slope / (self.first - 1 + self.lag)
        if self.steps and not self.directions and faded < costs / (slope + shift):
            early, costs = UnitRound(self.method, 1, rooted=True), faded
        self.early = early
        moves = [MOVE] if self.method.points else []
        basis = [*moves, GRADIENT, *self.entries, *early.deviations]
        self.bounded = own = Inequality(self.program, basis)
        if moves:
            own.given("x", own.vector(early.row(STEP)) - own[MOVE], own[MOVE])
        own.add_form(self.shrinks, self.size, [own[name] for name in self.entries])
        own.add_form(-1, self.size, [own.vector(early.row(name)) for name in self.entries])
        for deviation in early.deviations:
            own.sector(deviation, deviation.leaf, deviation.approach.apart)
        self.size_cost = own.cost()
        self.largest_size = self.size_cost * costs
        own.require()


def _contraction(early: UnitRound) -> Fraction:
    """The state's spectral radius, which for an average is the best factor, or at least a half."""
    entries, radius = early.method.entries, 0.5
    for end in (0, 1) if entries else ():
        matrix = np.zeros((len(entries),) * 2)
        for i, name in enumerate(entries):
            # Without projection, x moves by the step.
            step = early.row(STEP) if name in early.method.points else {}
            for key, weight in (*early.row(name).items(), *((k, -v) for k, v in step.items())):
                leaf, factor = key, Fraction(1)
                if isinstance(key, Deviation):
                    leaf, factor = key.leaf, key.approach.apart[end]
                matrix[i] += [float(weight * factor) * (leaf is entry) for entry in entries]
        radius = max(radius, np.abs(np.linalg.eigvals(matrix)).max())
    return 1 - Fraction(f"{max(1 - radius, LEAST_FORGETTING):.2g}")


@dataclass(frozen=True, eq=False)
class RegretLyapunov:
    """It shows that a times the regret is at most (c₁ D² + c₂ (a G)²) √T."""

    search: RegretSearch
    solution: Solution

    def values(self, unknowns: Exact) -> Exact:
        return np.vectorize(self.solution.value, [object])(unknowns)

    @property
    def constants(self) -> Cost:
        return self.values(self.search.constants)


def best(method: OnlineMethod, weights: Cost, limits: Cost | None = None) -> RegretLyapunov | None:
    """The function whose constants, so weighted, add up to least. With `limits`, the first one
    whose constants are within those."""
    found, least, misses = None, math.inf, 0
    for root in (root for root in STARTS if root**2 >= method.settled):
        search = RegretSearch(method, root**2)
        program, total = search.program, search.constants @ weights
        for room in () if limits is None else limits - search.constants:
            program.require_nonnegative(room)
        solution = program.solve() if limits is not None else program.minimise(total, SLACK)
        if solution and limits is not None:
            return RegretLyapunov(search, solution)
        if solution and solution.value(total) < least * (1 - 2 * SLACK):
            found, least, misses = RegretLyapunov(search, solution), float(solution.value(total)), 0
        elif found and (misses := misses + 1) == 2:
            break
        if method.knows_horizon or (root == 1 and not (search.round.deviations or search.steps)):
            break  # All rounds are alike.
    return found and _tidied(found, weights)


def _tidied(found: RegretLyapunov, weights: Cost) -> RegretLyapunov:
    """With short constants: those that the slack may hide if they can be had, or else larger."""
    search, constants = found.search, found.constants
    rooms = Fraction(SLACK) * (constants @ weights) / weights
    for lows, highs in ((constants - rooms, constants), (constants, constants + rooms / 2)):
        program = search.program
        for unknown, low, high in zip(search.constants, lows, highs, strict=True):
            program = program.where(unknown - shortest_decimal(low, high))
        if solution := program.solve(sparse=[search.step.multipliers["x"]]):
            return RegretLyapunov(search, solution)
    return found
