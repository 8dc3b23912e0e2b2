"""How a coordinate that has been idle since round τ of a window is brought up to date.

Column τ of a table holds the product of the rounds' matrices from τ to now. Nothing is inverted, so
a momentum may be 0, and a coordinate loses no digits however long it has waited.

A run may also need the extremes of x over the idle rounds. The table then has the least and the
greatest that each coefficient of x has been, which enclose x. While that enclosure passes a known
extreme, the next rounds are looked through. Row τ of `history` has the coefficients of x in the
`SPAN` rounds from τ on, and then the product of those rounds' matrices.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from textwrap import indent

from online_convex.compiled.combinations import Combination, Matrix, reachable, sum_of, times
from online_convex.compiled.fusion import Place
from online_convex.compiled.lanes import WIDTH
from online_convex.compiled.layouts import Walk
from online_convex.compiled.registers import padded
from online_convex.compiled.rounds import Builder
from theory.expressions import Expr, Operation, Shape
from theory.expressions import operations as op
from theory.expressions.operations import ITERATE

SPAN = 4 * WIDTH
_COLUMNS = Walk(f"for j in range(now // {WIDTH} + 1):")
_SEARCH = f"""if since < now:
{{ends}}
    while since < now:
{{enclose}}
        if not beaten:
            break
{{scan}}
        low, high = -largest(-1.0 * lows), largest(highs)
{{go_on}}
        since += uint64({SPAN})"""
_RECORD = f"""for ago in range(min(now + 1, {SPAN})):
    since = uint64(now - ago)
{{coefficients}}
if now + 1 >= {SPAN}:
    since = uint64(now + 1 - {SPAN})
{{product}}"""


class Scribe:
    """Writes assignments to variables that are named by their code."""

    def __init__(self, builder: Builder, vectors: Sequence[Expr]) -> None:
        self.builder, self.vectors = builder, vectors

    def local(self, code: str, shape: Shape = Shape.SCALAR) -> Expr:
        variable = op.LOCAL.named(code, shape)
        self.builder.inputs[variable] = Place(code, shape)
        return variable

    def each(self, form: str) -> dict[Expr, Expr]:
        """A variable for each vector, with the vector's number put into the form."""
        return {vector: self.local(form.format(k)) for k, vector in enumerate(self.vectors)}

    def pair(self, name: str, v: Expr, w: Expr) -> Expr:
        return self.local(f"{name}_{self.vectors.index(v)}_{self.vectors.index(w)}")

    def block(self, new: Mapping[Expr, Expr], walk: Walk | None = None, depth: int = 0) -> str:
        places = [(self.builder.inputs[variable], value) for variable, value in new.items()]
        return indent(self.builder.block(places, walk), "    " * depth)


class Products:
    """The code that keeps the table, and reads it for coordinate j."""

    def __init__(self, scribe: Scribe, matrix: Matrix, extremes: Mapping[Expr, Expr]) -> None:
        """`extremes` gives a vector's statistic, with the term that it has where it is idle."""
        self._scribe, self._matrix, self._extremes = scribe, matrix, extremes
        self._old, self._new = scribe.each("state[j, {}]"), scribe.each("new_{}")
        reach = reachable(matrix)
        ones = {v for v, row in matrix.items() if row.get(v) is op.ONE}
        ones -= {v for v in ones for w in reach[v] if w is not v and v in reach[w]}
        self.rows = [
            ("product", v, w) for v in reach for w in reach[v] if not (v is w and v in ones)
        ]
        """What each row of the table holds. A diagonal entry that stays 1 has none."""
        moves = matrix[ITERATE] != {ITERATE: op.ONE}
        searches = moves and any(statistic.has(ITERATE) for statistic in extremes.values())
        self._sources = reach[ITERATE] if searches else []
        self.history_width = searches * (SPAN * len(self._sources) + padded(len(self.rows)))
        self.rows += [(k, ITERATE, w) for k in ("latest", "low", "high") for w in self._sources]

    def _read(self, form: str, kind: str = "product", shape: Shape = Shape.SCALAR) -> Matrix:
        """One kind of the table's entries. The form gives the place of a numbered row's."""
        found: Matrix = {v: {v: op.ONE} for v in self._matrix}
        for row, (its_kind, v, w) in enumerate(self.rows):
            if its_kind == kind:
                found[v][w] = self._scribe.local(form.format(row), shape)
        return found

    def start(self) -> str:
        """Makes the column of this round the identity."""
        rows = enumerate(self.rows)
        return "\n".join(f"table[{row}, now] = {float(v is w)}" for row, (_, v, w) in rows)

    def advance(self) -> str:
        """Multiplies every column by this round's matrix."""
        table = {kind: self._read("table_[{}, j]", kind, Shape.VECTOR) for kind, *_ in self.rows}
        new = {}
        for kind, v, w in self.rows:
            old, product = table[kind][v][w], table["product"][v][w]
            new[old] = {
                "product": times(self._matrix[v], table["product"]).get(w, op.ZERO),
                "latest": product,
                "low": _outermost(op.LESS, [old, product]),
                "high": _outermost(op.GREATER, [old, product]),
            }[kind]
        return self._scribe.block(new, _COLUMNS) + ("\n" + self._record() if self._sources else "")

    def _record(self) -> str:
        blank, coefficients = [], []
        for k, w in enumerate(self._sources):
            row = self.rows.index(("latest", ITERATE, w))
            coefficients += [f"    history[since, uint64({SPAN * k} + ago)] = table[{row}, since]"]
            blank += [f"history_[now, {place}] = {float(w is ITERATE)}" for place in _eights(k)]
        product = [
            f"    history[since, {SPAN * len(self._sources) + row}] = table[{row}, since]"
            for row, (kind, v, _) in enumerate(self.rows)
            if kind == "product" and v in self._sources
        ]
        record = _RECORD.format(coefficients="\n".join(coefficients), product="\n".join(product))
        return "\n".join([*blank, record])

    def catch_up(self) -> str:
        """Sets each `new_k` to what `state[j, k]` has become."""
        old, new = self._old, self._new
        values = {new[v]: old[v] for v in self._extremes}
        values |= {new[v]: _at(row, old) for v, row in self._read("table[{}, since]").items()}
        lines = ["since = stamps[j, -1]", self._scribe.block(values)]
        if self._sources:
            lines.append(self._search())
        elif self._extremes:
            lines += ["if since < now:", self._scribe.block(self._seen(old[ITERATE]), depth=1)]
        return "\n".join(lines)

    def _search(self) -> str:
        old, then, sources = self._old, self._scribe.each("then_{}"), self._sources
        block, local = self._scribe.block, self._scribe.local
        latest, low, high = (
            self._read("table[{}, since]", kind)[ITERATE] for kind in ("latest", "low", "high")
        )
        ends = self._seen(old[ITERATE], _at(latest, old)) | {then[w]: old[w] for w in sources}
        enclosure = [
            sum_of([_outermost(beats, [low[w] * then[w], high[w] * then[w]]) for w in sources])
            for beats in (op.LESS, op.GREATER)
        ]
        beaten = [beats(value, best) for best, beats, value in self._terms(*enclosure)]
        terms = [
            [local(f"history_[since, {place}]") * then[w] for place in _eights(k)]
            for k, w in enumerate(sources)
        ]
        eights = [sum_of(list(parts)) for parts in zip(*terms, strict=True)]
        scan = {local("lows"): _outermost(op.LESS, eights)}
        scan[local("highs")] = _outermost(op.GREATER, eights)
        product = self._read(f"history[since, {SPAN * len(sources)} + {{}}]")
        moved = {then[v]: _at(product[v], then) for v in sources}
        return _SEARCH.format(
            ends=block(ends, depth=1),
            enclose=block({local("beaten"): reduce(op.OR, beaten)}, depth=2),
            scan=block(scan, depth=2),
            go_on=block(self._seen(local("low"), local("high")) | moved, depth=2),
        )

    def _terms(self, *points: Expr) -> Iterable[tuple[Expr, Operation, Expr]]:
        """Each extreme, the comparison that beats it, and its term at one of these values of x."""
        for vector, statistic in self._extremes.items():
            beats = op.GREATER if statistic.op is op.PEAK else op.LESS
            for point in points:
                yield self._new[vector], beats, statistic.args[0].substitute({ITERATE: point})

    def _seen(self, *points: Expr) -> dict[Expr, Expr]:
        """The extremes, once x has had these values."""
        found: dict[Expr, Expr] = {}
        for best, beats, value in self._terms(*points):
            found[best] = _outermost(beats, [found.get(best, best), value])
        return found


def _at(combination: Combination, values: Mapping[Expr, Expr]) -> Expr:
    return sum_of([weight * values[vector] for vector, weight in combination.items()])


def _outermost(beats: Operation, values: Iterable[Expr]) -> Expr:
    return reduce(lambda best, value: op.WHERE(beats(value, best), value, best), values)


def _eights(source: int) -> range:
    """Where a row of `history`, read by eights, has the coefficients of one vector."""
    return range(source * SPAN // WIDTH, (source + 1) * SPAN // WIDTH)
