"""The second moments of a linear method's state on a sum of quadratics, over all of its draws.

Let z hold 1, x and every vector that the method keeps. Given the draws and the method's own
numbers, a step takes z to A z. So it takes E[z zᵀ] to the mean of A E[z zᵀ] Aᵀ over the draws, and
one such matrix is kept for each value that those numbers can have.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations, product
from typing import Any, TypeAlias

from flint import fmpq, fmpq_mat, fmpz, fmpz_mat

from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from theory.methods.graph import Draw, Graph, Law
from theory.methods.tables import tables_of
from verify.kernel import intervals
from verify.kernel.enclosures import enclose
from verify.kernel.exact_numbers import rational
from verify.kernel.intervals import Unproved
from verify.kernel.quadratic_sums import CLOCKS, Forms, QuadraticSum, TooMuchWork, unit

MAX_WORK = 10_000_000
"""In about microseconds."""
MAX_WIDTH = 64

Numbers: TypeAlias = frozenset[tuple[Expr, Any]]
"""The method's scalars, and within a round what it has drawn."""
Scaled: TypeAlias = tuple[fmpz_mat, fmpz]
"""A matrix over a denominator. Fractions would spend their time in cancelling."""
Mixture: TypeAlias = dict[Numbers, Scaled]
"""For each value of the numbers, E[z zᵀ] on the event that they have it."""

_OUTPUT = op.MEMORY.named("output", Shape.VECTOR)


@dataclass
class Work:
    left: int = MAX_WORK

    def spend(self, amount: float) -> None:
        self.left -= math.ceil(amount)
        if self.left < 0:
            raise TooMuchWork


@dataclass
class _Stage:
    """Draws, and then assignments that are made all at once."""

    draws: Sequence[Draw]
    formulas: Mapping[Expr, Expr]
    forgets: tuple[Expr, ...]
    """The variables that have no meaning after it."""
    maps: dict[Any, list[tuple[Numbers, fmpq, Scaled]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.whole = op.TOGETHER(*self.formulas.values(), *(draw.size for draw in self.draws))


class Moments:
    """A run. The graph must have its parameters put in."""

    def __init__(self, graph: Graph, problem: QuadraticSum, work: Work) -> None:
        self._problem, self._work, self._tables = problem, work, tables_of(graph)
        self.s, self.t = 1, 1
        """The next round, and its first step. Once that is random, t is 0."""
        self._kept = [op.ITERATE, *graph.remembered, *([_OUTPUT] if graph.output else [])]
        self._kept = list(dict.fromkeys(self._kept))
        inner = list(graph.loop.variables.values()) if graph.loop else []
        self._places: dict[Expr, range] = {}
        self._width = 1
        for variable in (*self._kept, *inner):
            if variable.shape == Shape.VECTOR:
                size = problem.n if variable in self._tables else 1
                self._places[variable] = range(self._width, self._width + size)
                self._width += size
        if self._width > MAX_WIDTH:
            raise TooMuchWork
        self._units = [unit(place, self._width) for place in range(self._width)]
        self._losses = [
            (rational(c), self._units[0] * rational(b))
            for c, b in zip(problem.curvatures, problem.points, strict=True)
        ]
        self._alike: dict[Expr, fmpq] = {}
        self._read(graph)
        first = self._units[0] + self._units[1] * rational(problem.start)
        numbers = frozenset((v, fmpq(0)) for v in self._kept if v not in self._places)
        self.mixture: Mixture = {numbers: (first.transpose() * first).numer_denom()}
        self._answer = self._places[_OUTPUT if graph.output else op.ITERATE][0]

    def _read(self, graph: Graph) -> None:
        self._graph, used = graph, graph.whole.variables
        assigned = dict(graph.assigned)
        results = {v: assigned[v.label] for v in self._kept[1:]} | {op.ITERATE: graph.next_iterate}
        draws = [draw for draw in graph.draws if draw.variable in used]
        variables = tuple(draw.variable for draw in draws)
        if not (loop := graph.loop):
            self._step = _Stage(draws, results, variables)
            return
        first, following = (
            {loop.variables[name]: new for name, new in entries}
            for entries in (loop.first, loop.following)
        )
        inside = [draw for draw in draws if draw.in_loop]
        self._first = _Stage([draw for draw in draws if not draw.in_loop], first, ())
        self._step = _Stage(inside, following, tuple(draw.variable for draw in inside))
        self._last = _Stage([], results, (*variables, *first))

    @property
    def order(self) -> int:
        """How many different entries a matrix of the mixture has between rounds."""
        width = 1 + sum(len(self._places.get(variable, ())) for variable in self._kept)
        return width * (width + 1) // 2

    def error(self) -> tuple[fmpq, fmpq]:
        """The expected gap of the method's answer, and its expected distance above the optimum."""
        best, place = rational(self._problem.optimum), self._answer
        mean, square = (
            sum(
                (fmpq(matrix[row, place], scale) for matrix, scale in self.mixture.values()), fmpq()
            )
            for row in (0, place)
        )
        distance = square - 2 * best * mean + best**2
        return rational(self._problem.curvature) / 2 * distance, mean - best

    def settle(self) -> None:
        """Show that every round from the next on is the same map, or stop."""
        later = {op.OUTER_ROUND: (intervals.rounds(self.s),)}
        later[op.ROUND] = (intervals.rounds(max(self.t, 1)),)
        graph = self._graph.rewritten(lambda e: e.transform(lambda node: _decided(node, later)))
        lengths = (graph.loop.length, graph.loop.kept) if graph.loop else ()
        if op.TOGETHER(graph.whole, *lengths, *(draw.size for draw in graph.draws)).has(*CLOCKS):
            raise Unsettled(f"the method's rounds are not all alike from round {self.s} on")
        # The rewriting only decides tests, so the stages go on as they are, and need no clocks.
        self._alike = {op.ROUND: fmpq(max(self.t, 1)), op.OUTER_ROUND: fmpq(self.s)}

    def advance(self) -> None:
        """One round. Without a loop, it has the steps in which the first draw gives n rows."""
        if self._graph.loop:
            length = self._loop()
        else:
            n, forms = self._problem.n, self._forms(frozenset(), self._clocks(0))
            sizes = [draw.size for draw in self._graph.draws if draw.of_rows]
            length = math.ceil(n / forms.count(sizes[0], 1, math.inf)) if sizes else 1
            for before in range(length):
                self.mixture = self._apply(self._step, self.mixture, self._clocks(before))
        self.s += 1
        self.t = self.t + length if self.t and length is not None else 0

    def _clocks(self, before: int) -> dict[Expr, fmpq]:
        """In the step that has so many before it in its round."""
        clocks = {op.OUTER_ROUND: fmpq(self.s), op.INNER_STEP: fmpq(before + 1)}
        return clocks | ({op.ROUND: fmpq(self.t + before)} if self.t else {}) | self._alike

    def _loop(self) -> int | None:
        """Returns the loop's length, unless that is random."""
        loop, clocks = self._graph.loop, self._clocks(0)
        assert loop
        timed = op.TOGETHER(loop.length, loop.kept).variables
        # Draws that only choose the step to keep are made last, so all choices share their steps.
        late = [d for d in self._graph.draws if d.variable in timed and d not in self._first.draws]
        ended: Mixture = {}
        lengths = set()
        for numbers, moments in self._apply(self._first, self.mixture, clocks).items():
            chances: dict[int, fmpq] = defaultdict(fmpq)
            for drawn, chance in self._outcomes(late, clocks, op.ZERO):
                forms = Forms({**dict(numbers), **clocks, **drawn}, self._units[0], self._gradient)
                lengths.add(length := forms.count(loop.length, 0, math.inf))
                chances[forms.count(loop.kept, 0, length)] += chance
            now = {numbers: moments}
            for k in range(max(chances) + 1):
                if k > 0:
                    now = self._apply(self._step, now, self._clocks(k - 1))
                if k in chances:
                    for own, (matrix, scale) in now.items():
                        self._add(ended, own, (matrix * chances[k].p, scale * chances[k].q))
        self.mixture = self._apply(self._last, ended, clocks)
        return lengths.pop() if len(lengths) == 1 else None

    def _apply(self, stage: _Stage, mixture: Mixture, clocks: Mapping[Expr, fmpq]) -> Mixture:
        read = frozenset(item for item in clocks.items() if item[0] in stage.whole.variables)
        after: Mixture = {}
        for numbers, (matrix, scale) in mixture.items():
            if (numbers, read) not in stage.maps:
                stage.maps[numbers, read] = self._maps(stage, numbers, dict(read))
            words = max(scale.bit_length(), matrix[1, 1].bit_length()) / 64
            for new, chance, (step, divisor) in stage.maps[numbers, read]:
                own_words = 1 + divisor.bit_length() / 256
                self._work.spend(20 + self._width**3 * (1 + words) * own_words / 100)
                moved = step * matrix * step.transpose() * chance.p
                self._add(after, new, (moved, scale * (divisor**2 * chance.q)))
        return after

    def _add(self, mixture: Mixture, numbers: Numbers, part: Scaled) -> None:
        if numbers in mixture:
            (one, below), (other, other_below) = mixture[numbers], part
            common = below if below == other_below else below.lcm(other_below)
            part = one * (common // below) + other * (common // other_below), common
        mixture[numbers] = part

    def _maps(
        self, stage: _Stage, numbers: Numbers, clocks: Mapping[Expr, fmpq]
    ) -> list[tuple[Numbers, fmpq, Scaled]]:
        """For each outcome of the stage's draws: the new numbers, its chance and its A."""
        found, nodes = [], len(stage.whole.parts())
        for drawn, chance in self._outcomes(stage.draws, clocks, self._graph.whole):
            self._work.spend(10 * nodes * (1 + self._problem.n / 4) + self._width**2)
            forms = self._forms(numbers, {**clocks, **drawn})
            rows, new = list(self._units), dict(numbers) | drawn
            for variable, formula in stage.formulas.items():
                if variable in self._tables:
                    table = forms.table(formula)
                    for i, place in enumerate(self._places[variable]):
                        rows[place] = table.get(i, self._units[0] * 0)
                elif variable in self._places:
                    rows[self._places[variable][0]] = forms.vector(formula)
                else:
                    new[variable] = forms.number(formula)
            for variable in stage.forgets:
                new.pop(variable, None)
                for place in self._places.get(variable, ()):
                    rows[place] = self._units[0] * 0
            step = fmpq_mat([row.entries() for row in rows]).numer_denom()
            self._work.spend(max(entry.bit_length() for entry in step[0].entries()))
            found.append((frozenset(new.items()), chance, step))
        return found

    def _forms(self, numbers: Numbers, more: Mapping[Expr, Any]) -> Forms:
        known = {op.ALL_ROWS: tuple(range(self._problem.n)), **dict(numbers), **more}
        for variable, places in self._places.items():
            vectors = [self._units[place] for place in places]
            known[variable] = dict(enumerate(vectors)) if variable in self._tables else vectors[0]
        return Forms(known, self._units[0], self._gradient)

    def _gradient(self, i: int, point: fmpq_mat) -> fmpq_mat:
        curvature, centre = self._losses[i]
        return (point - centre) * curvature

    def _outcomes(
        self, draws: Sequence[Draw], clocks: Mapping[Expr, fmpq], user: Expr
    ) -> Iterable[tuple[dict[Expr, Any], fmpq]]:
        """The order of a draw's rows counts only if `user` takes them by their places."""
        forms, variables = self._forms(frozenset(), clocks), [draw.variable for draw in draws]
        ordered = {node.args[0] for node in user.find(op.ROW_AT)}
        laws = [self._law(draw, forms, draw.variable in ordered) for draw in draws]
        self._work.spend(20 * math.prod(map(len, laws)))
        for outcome in product(*laws):
            chance = math.prod((own for _, own in outcome), start=fmpq(1))
            yield dict(zip(variables, (value for value, _ in outcome), strict=True)), chance

    def _law(self, draw: Draw, forms: Forms, ordered: bool) -> list[tuple[Any, fmpq]]:
        n = self._problem.n
        if draw.law is Law.GEOMETRIC:
            raise Unproved("this checker cannot go through all the values of a geometric draw")
        if draw.law is Law.COIN:
            if not 0 <= (heads := forms.number(draw.size)) <= 1:
                raise Unproved(f"{heads} is no probability")
            return [(fmpq(side), own) for side, own in enumerate((1 - heads, heads)) if own]
        size = forms.count(draw.size, 1, n if draw.law is Law.SUBSET else math.inf)
        self._work.spend(size)
        values: Iterable[Any]
        if draw.law is Law.UNIFORM:
            count, values = size, map(fmpq, range(1, size + 1))
        elif draw.law is Law.SAMPLE:
            count, values = n ** min(size, 64), product(range(n), repeat=size)
        elif ordered:
            count, values = math.perm(n, size), permutations(range(n), size)
        else:
            count, values = math.comb(n, size), combinations(range(n), size)
        self._work.spend(min(count, MAX_WORK) * 20)
        return [(value, fmpq(1, count)) for value in values]


class Unsettled(Unproved):
    """The rounds may yet become alike."""


def _decided(node: Expr, later: Mapping[Expr, Any]) -> Expr:
    """The node, with a choice made if it is the same in all later rounds."""

    def surely(test: Expr) -> bool:
        try:
            return intervals.surely(enclose(test, later))
        except Unproved:
            return False

    if node.op is op.WHERE and node.args[0] in (op.TRUE, op.FALSE):
        return node.args[1 if node.args[0] is op.TRUE else 2]
    if not node.variables or not node.variables <= set(CLOCKS):
        return node
    if node.op in (*op.COMPARISONS, op.AND, op.OR, op.NOT):
        return op.TRUE if surely(node) else op.FALSE if surely(op.NOT(node)) else node
    if node.op in (op.MINIMUM, op.MAXIMUM):
        for low, high in (node.args, node.args[::-1]):
            if surely(op.AT_MOST(low, high)):
                return low if node.op is op.MINIMUM else high
    return node
