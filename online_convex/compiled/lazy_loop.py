"""The online loop for wide sparse rows, in which a coordinate catches up when it is next read.

A round gathers its row's coordinates into `near`, brought up to date, plays the rule on them, and
puts them back. `drift.py` says what it does to the others. Rounds come in windows, each of which
ends by bringing all coordinates up to date and summing their Gram matrix afresh.

Rounding in the Gram matrix is bounded by a multiple of the matrix `error`, which each round carries
along in the same way. The loop returns the first round that it cannot vouch for, or else `last`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import combinations_with_replacement
from typing import Any

from online_convex.compiled.catching_up import Products, Scribe
from online_convex.compiled.combinations import Matrix, NotLinear, reachable
from online_convex.compiled.drift import bilinear, drift, entry
from online_convex.compiled.factoring import factored
from online_convex.compiled.fusion import Place
from online_convex.compiled.helpers import BALL, BOX, SIMPLEX, SPACE
from online_convex.compiled.layouts import L2, ROW, SLOPE, Walk
from online_convex.compiled.projections import RADIUS, in_box, weights_of
from online_convex.compiled.rounds import Builder
from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.operations import ITERATE
from theory.methods.tracing import Graph
from theory.settings.losses import PREDICTION, Loss

_STALE, _LOST = 1e5, 1e7
"""A window ends once a squared length may be off by the first number of roundings. The loop gives
up at the second, as when two vectors nearly cancel."""
_SHORTEST_WINDOW = 16
"""With shorter ones the dense loop is faster."""

_TEMPLATE = f"""
def loop(features, labels, weights, row, first, last, shared, shared_places, scalars, kind, l2,
         radius, window, state, near, table, history):
    near_, table_, history_ = packed(near, 8), packed(table, 8), packed(history, 8)
    d, stamps, i, now = len(state), state.view(uint64), first, 0
    while True:
        $start
        $clear
        for j in range(d):
            $catch_up
            $settle
            stamps[j, -1] = 0
        if i == last or (i > first and now < {_SHORTEST_WINDOW}):
            return i
        $errors
        now, doubt = 0, 0.0
        while i < last and now < window and doubt < {_STALE}:
            $start
            begin, count = int64(features[2][row]), int64(features[2][row + 1] - features[2][row])
            for p in range(count):
                j = features[1][uint64(begin + p)]
                $catch_up
                $gather
            # After them comes a coordinate of zeros. If it stays so, no idle one has met 0/0.
            for k in range(len(near)):
                near[k, count] = 0.0
            $predict
            y = labels[row]
            $loss
            slope = slope * weights[row]
            loss = weights[row] * value + penalty
            $rule
            $advance
            for k in range(len(near)):
                doubt += 0.0 if near[k, count] == 0 else nan
            if not doubt + 0.0 * loss < {_LOST}:
                return i
            i, now, row = i + 1, now + 1, row + 1 if row + 1 < len(labels) else 0
            for p in range(begin, begin + count, 16):
                prefetch(features[1], p + 1024)
            for p in range(count):
                j = features[1][uint64(begin + p)]
                $scatter
                stamps[j, -1] = now
                ahead = features[1][uint64(min(begin + p + 160, len(features[1]) - 1))]
                prefetch(state, int64(ahead) * state.shape[1])
"""
_FEATURES = "eight(features[0], begin + 8 * j, live, begin + 8 * j + 1024)"
_NEAR = Walk(
    "for j in range(count // 8 + 1):\n    live = existing(count, j) & (8 * j < count)", True
)


@dataclass(frozen=True)
class LazyProgram:
    loop: Any
    coefficients: tuple[Expr, ...]
    scalars: tuple[Expr, ...]
    vectors: tuple[Expr, ...]
    """The columns of `state`, but for a last one, which has the round when each was up to date."""
    table_rows: int
    history_width: int


@lru_cache(maxsize=256)
def lazy_program(
    graph: Graph,
    losses: tuple[Loss, ...],
    penalised: bool,
    domain: int,
    statistics: tuple[Expr, ...],
    coefficients: tuple[Expr, ...],
) -> LazyProgram | None:
    """The loop, if the round allows one. Its coefficients begin with these, the dense loop's."""
    if domain == SIMPLEX or (domain != SPACE and weights_of(graph)):
        return None
    if op.TOGETHER(graph.whole, *statistics).has(op.TENSOR_NORM):
        return None
    builder = Builder(walk=_NEAR)
    builder.fusion.coefficients += coefficients
    try:
        written = _Round(builder, graph, statistics, L2 if penalised else op.ZERO, domain)
    except NotLinear:
        return None
    program = builder.finish(_TEMPLATE, loss=builder.losses(losses), **written.blocks())
    scalars = tuple(node for node in program.slots if not node.shape)
    sizes = len(written.products.rows), written.products.history_width
    return LazyProgram(program.loop, program.coefficients, scalars, written.columns, *sizes)


class _Round:
    """`gram` is the Gram matrix of all coordinates, and `rest` of those that the row lacks."""

    def __init__(
        self, builder: Builder, graph: Graph, statistics: Sequence[Expr], l2: Expr, domain: int
    ) -> None:
        assignments = builder.assignments(graph, statistics)
        variables = {place: variable for variable, place in builder.inputs.items()}
        kept = {variables[builder.place_of(statistic)]: statistic for statistic in statistics}
        gradient = {op.GRADIENT: SLOPE * ROW + l2 * ITERATE}
        new = {
            variables[place]: factored(factored(value).substitute(gradient))
            for place, value in assignments
        }
        self.domain, self.l2 = domain, l2
        self.drift = drift(new, kept, measures_x=l2 is L2 or domain == BALL)
        if domain == BOX and self.drift.matrix[ITERATE] != {ITERATE: op.ONE}:
            raise NotLinear

        vectors = [variable for variable in new if variable.shape]
        self.columns = tuple(kept.get(vector, vector) for vector in vectors)
        self.scribe = scribe = Scribe(builder, vectors)
        self.doubt = scribe.local("doubt")
        self.scales = dict.fromkeys(vectors, op.ONE)
        if domain == BALL:
            self.scales[ITERATE] = scribe.local("scale")
        # The round's matrix is held in variables, since it outlasts the scalars that it comes from.
        self.matrix: Matrix = {
            v: {w: a if a is op.ONE else scribe.pair("a", v, w) for w, a in row.items()}
            for v, row in self.drift.matrix.items()
        }
        projected = {
            v: {w: folded(self.scales[v] * a) for w, a in row.items()}
            for v, row in self.matrix.items()
        }
        self.products = Products(scribe, projected, self.drift.extremes)

        reach = reachable(self.matrix)
        summed = {w: None for vector, _ in self.drift.lengths for v in vector for w in reach[v]}
        self.pairs = list(combinations_with_replacement(summed, 2))
        builder.inputs |= {
            entry(name, *pair): builder.inputs[scribe.pair(name, *pair)]
            for name in ("gram", "rest", "error")
            for pair in self.pairs
        }
        builder.inputs |= {v: Place(f"near_[{k}, j]", Shape.VECTOR) for k, v in enumerate(vectors)}
        builder.inputs |= {
            ROW: Place(_FEATURES, Shape.VECTOR),
            SLOPE: Place("slope"),
            L2: Place("l2"),
            RADIUS: Place("radius"),
        }

    def blocks(self) -> dict[str, str]:
        block, gram = self.scribe.block, {pair: entry("gram", *pair) for pair in self.pairs}
        state, near, new = map(self.scribe.each, ("state[j, {}]", "near[{}, uint64(p)]", "new_{}"))
        sums = {total: total + new[v] * new[w] for (v, w), total in gram.items()}
        known = {entry("rest", v, w): total - op.TOTAL(v * w) for (v, w), total in gram.items()}
        known[PREDICTION] = op.DOT(ROW, ITERATE)
        known[self.scribe.local("penalty")] = 0.5 * self.l2 * entry("gram", ITERATE, ITERATE)
        return {
            "start": self.products.start(),
            "clear": block(dict.fromkeys(gram.values(), op.ZERO)),
            "catch_up": self.products.catch_up(),
            "settle": block({state[v]: new[v] for v in new} | sums),
            "errors": block({entry("error", v, w): G * int(v is w) for (v, w), G in gram.items()}),
            "gather": block({near[v]: new[v] for v in new}),
            "predict": block(known),
            "rule": self._rule(),
            "advance": "\n".join([self._gram(), self._ball(), self.products.advance()]),
            "scatter": block({state[v]: self.scales[v] * near[v] for v in near}),
        }

    def _rule(self) -> str:
        """The round on the row's coordinates. It also sets the matrix, and their Gram matrix."""
        new = dict(self.drift.new)
        doubts = [_share(bilinear("error", v, v), squares) for v, squares in self.drift.lengths]
        doubts += map(op.ABS, self.drift.left_out)
        if self.domain == BOX:
            new[ITERATE] = in_box(new[ITERATE])
        new |= {self.scribe.pair("row", v, w): op.TOTAL(new[v] * new[w]) for v, w in self.pairs}
        for v, row in self.matrix.items():
            new |= {a: self.drift.matrix[v][w] for w, a in row.items() if a is not op.ONE}
        return self.scribe.block(new | {self.doubt: reduce(op.MAXIMUM, doubts, op.ZERO)})

    def _gram(self) -> str:
        new = {}
        for v, w in self.pairs:
            rows = self.matrix[v], self.matrix[w]
            gram = bilinear("rest", *rows) + self.scribe.pair("row", v, w)
            new[entry("gram", v, w)] = gram
            new[entry("error", v, w)] = bilinear("error", *rows) + gram * int(v is w)
        return self.scribe.block(new)

    def _ball(self) -> str:
        if self.domain != BALL:
            return ""
        squares, error = (entry(name, ITERATE, ITERATE) for name in ("gram", "error"))
        doubt = _share(error, op.MAXIMUM(squares, RADIUS**2))
        scale = RADIUS / op.MAXIMUM(RADIUS, op.SQRT(op.MAXIMUM(squares, 0)))
        new = {self.scales[ITERATE]: scale, self.doubt: op.MAXIMUM(self.doubt, doubt)}
        for v, w in self.pairs:
            factor = scale ** [v, w].count(ITERATE)
            new |= {entry(name, v, w): factor * entry(name, v, w) for name in ("gram", "error")}
        return self.scribe.block(new)


def _share(error: Expr, squares: Expr) -> Expr:
    return op.WHERE(op.EQUAL(error, 0), 0, op.ABS(error) / op.MAXIMUM(squares, 0))
