"""A method without a loop on a finite sum, and the mean of an inner product after its next step.

x and the state are as they stand before step t. f is the loss of a row that is uniform and
independent of the run, and `table` is the table's vector at that row. So E averages over the rows
too, and nothing here grows with their number.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product

from theory.errors import InputError
from theory.expressions import Expr, Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import conjuncts, folded
from theory.expressions.formulas import Names, built_ins
from theory.methods.graph import Graph, Law
from theory.methods.rule import Rule
from theory.methods.tables import tables_of
from theory.settings import Statement, finite_sum
from verify.kernel.proofs import terms
from verify.kernel.proofs.facts import Known
from verify.kernel.proofs.finite_sum_model import constants, count, facts_of, refuse, term
from verify.kernel.proofs.language import quantity
from verify.kernel.proofs.models import Model
from verify.kernel.proofs.polynomials import normal, polynomial
from verify.kernel.proofs.terms import T, entry, s, t

MOST_COINS = 4

_VECTOR = Shape.VECTOR
X, START = entry("x", _VECTOR, t, random=True), entry("start", _VECTOR)
_ROW, _BATCH, _MEAN = range(3)
"""Of the independent row, the mean over the step's own rows, and the mean over all rows."""
TABLE = (
    entry("table", _VECTOR, s, t, random=True),
    entry("drawn table", _VECTOR, t, random=True),
    entry("table_mean", _VECTOR, t, random=True),
)
_AFTER_THE_FIRST = {op.EQUAL(t, 1): op.FALSE, op.AT_MOST(t, 1): op.FALSE, op.LESS(t, 2): op.FALSE}
_AFTER_THE_FIRST |= {op.UNEQUAL(t, 1): op.TRUE, op.GREATER(t, 1): op.TRUE}
_NAMES = {
    "kappa": "L/mu",
    "gap": "E(P(next(x)) - P(u))",
    "squared_distance": "E(norm(next(x) - u)**2)",
    "gap_0": "P(start) - P(u)",
    "distance_0": "norm(start - u)",
}


def _gradient(kind: int, point: Expr) -> Expr:
    label, indices = (("grad_f", (s, t)), ("drawn gradient", (t,)), ("grad_P", ()))[kind]
    return entry(label, _VECTOR, normal(point), *indices, random=bool(indices))


def _is_drawn(node: Expr) -> bool:
    return any(part.label.startswith("drawn ") for part in node.find(terms.RANDOM_ENTRY))


def _undrawn(kind: int, node: Expr) -> Expr:
    """With that row, or all rows, in place of the step's own."""

    def change(part: Expr) -> Expr:
        if part.op is terms.RANDOM_ENTRY and part.label == "drawn gradient":
            return _gradient(kind, part.args[0])
        return TABLE[kind] if part is TABLE[_BATCH] else part

    return node.transform(change)


class Step:
    """The first step, or any later one."""

    def __init__(self, graph: Graph, fixed: Mapping[Expr, Expr], first: bool) -> None:
        self._graph, self._first, self._n = graph, first, fixed[op.ROWS]
        self._known = {**fixed, **({t: op.ONE} if first else {t: t, **_AFTER_THE_FIRST})}
        rows = [draw for draw in graph.draws if draw.of_rows]
        coins = [draw for draw in graph.draws if draw.law is Law.COIN]
        if len(rows) > 1 or len(coins) > MOST_COINS or len(rows + coins) != len(graph.draws):
            refuse(f"a step may make one draw of rows, toss {MOST_COINS} coins and draw no more")
        if len({draw.variable for draw in graph.draws}) != len(graph.draws):
            refuse("two of its draws have one name")
        self._rows = rows[0].variable if rows else None
        self._size = size = count(rows[0].size, self._known) if rows else op.ONE
        self.length = op.CEIL(self._n / size) if rows else op.ONE
        """The steps of a round."""
        self._distinct = size is op.ONE or rows[0].law is Law.SUBSET
        share = "1" if size is op.ONE else "(n - b)/(b*(n - 1))" if self._distinct else "1/b"
        self._share = quantity(share, {"n": self._n, "b": size})
        """The variance of a mean over the step's rows, over that of one row."""
        self._hit = quantity("b/n", {"n": self._n, "b": size})
        self._chances = {coin.variable: term(coin.size, self._known) for coin in coins}
        limits = [op.AND(op.AT_MOST(0, p), op.AT_MOST(p, 1)) for p in self._chances.values()]
        self.lawful = op.AND(op.AT_MOST(1, size), op.AT_MOST(size, self._n), *limits)
        tables = tables_of(graph)
        self.tables = [memory for memory in graph.remembered if memory in tables]
        if len(self.tables) > 1:
            refuse("it keeps more than one table")
        self.state = {
            memory: entry(f"state.{memory.label}", memory.shape, t, random=True)
            for memory in graph.remembered
            if memory not in tables
        }
        self._after = cache(self._next_values)

    def _next_values(self, sides: tuple[int, ...], hit: int) -> dict[Expr, Expr]:
        """If the coins fall so, and the independent row is one of the step's own or is not."""
        meanings = self._known | dict(zip(self._chances, map(number, sides), strict=True))
        meanings[op.ITERATE] = START if self._first else X
        meanings |= dict.fromkeys(self.state, op.ZERO) if self._first else self.state
        kinds = {self._rows: _BATCH, op.ALL_ROWS: _MEAN}

        @cache
        def table(node: Expr, kind: int) -> Expr:
            if node in self.tables:
                return op.ZERO if self._first else TABLE[kind]
            if node.op is op.TABLE and node.args[1] is op.ALL_ROWS:
                return _gradient(kind, term(node.args[0], meanings))
            if node.op is op.WHERE and node.args[0].shape == Shape.SCALAR:
                return term(node, meanings | {each: table(each, kind) for each in node.args[1:]})
            if node.op is not op.STORE or node.args[1] is not self._rows or not self._distinct:
                refuse("it has no axiom for this use of a table")
            old, rows, value = node.args
            new = term(value, meanings)
            if kind == _MEAN:
                return table(old, _MEAN) + self._hit * (new - table(old, _BATCH))
            if kind == _BATCH:
                return new
            if not hit:
                return table(old, _ROW)
            if value.op is op.BATCH_GRADIENT and value.args[1] is rows:
                new = _gradient(_ROW, term(value.args[0], meanings))
            return _undrawn(_ROW, new) if self._size is op.ONE else new

        for node in self._graph.whole.find(op.BATCH_GRADIENT, op.LOOKUP, op.TABLE_SUM):
            if node.op is op.TABLE_SUM:
                meanings[node] = self._n * table(node.args[0], _MEAN)
            elif node.op is op.LOOKUP and node.args[1] in kinds:
                meanings[node] = table(node.args[0], kinds[node.args[1]])
            elif node.args[1] in kinds:
                meanings[node] = _gradient(kinds[node.args[1]], term(node.args[0], meanings))
        new = self._graph.remembered
        after = {own: term(new[memory], meanings) for memory, own in self.state.items()}
        after |= {TABLE[k]: table(new[memory], k) for memory in self.tables for k in (_ROW, _MEAN)}
        return after | {X: term(self._graph.next_iterate, meanings)}

    def _moved(self, vector: Expr, after: Mapping[Expr, Expr]) -> Expr:
        """The vector after the step. It must be linear in the means over the step's own rows."""

        def move(node: Expr) -> Expr | None:
            if node in after or node is t:
                return after.get(node, self._known[t] + 1)
            if node.op is terms.RANDOM_ENTRY and node.label == "grad_f" and node.args[1:] == (s, t):
                return _gradient(_ROW, node.args[0].rewrite(move))
            if node.op in (terms.RANDOM_ENTRY, terms.RANDOM_LETTER, op.EXPECTATION, *terms.BINDERS):
                raise InputError("v and w must be made of x, the state and gradients, in step t")
            return None

        moved = vector.rewrite(move)
        for monomial in polynomial(moved):
            if any(map(_is_drawn, monomial)):
                atom, *others = filter(terms.is_random, monomial)
                if others or atom.op is not terms.RANDOM_ENTRY or any(map(_is_drawn, atom.args)):
                    raise InputError("after the step, v or w is not linear in the rows drawn")
        return normal(moved)

    def product(self, v: Expr, w: Expr) -> Expr:
        """The inner product after the step, averaged over the step's draws."""
        reads_table = op.TOGETHER(v, w).has(TABLE[_ROW])
        chances, parts = [self._hit if reads_table else op.ZERO, *self._chances.values()], []
        for hit, *sides in product((0, 1), repeat=len(chances)):
            if hit and not reads_table:
                continue
            both = [self._moved(vector, self._after((*sides,), hit)) for vector in (v, w)]
            if reads_table and any(map(_is_drawn, both)):
                raise InputError("the table at one row is not independent of the rows drawn")
            means = [_undrawn(_MEAN, each) for each in both]
            apart = [_undrawn(_ROW, each) - mean for each, mean in zip(both, means, strict=True)]
            own = (p if side else 1 - p for p, side in zip(chances, (hit, *sides), strict=True))
            parts.append(op.MULTIPLY(*own, op.DOT(*means) + self._share * op.DOT(*apart)))
        return normal(op.ADD(op.ZERO, *parts))


def numbers(stated: Statement, unknowns: Sequence[Expr]) -> dict[Expr, Expr]:
    """Those of the unknowns that assumptions such as n == 100 or step == 1/(3*L) make numbers."""
    tests = (part for test in stated.assumptions.values() for part in conjuncts(test))
    equations = [test.args for test in tests if test.op is op.EQUAL]
    kappa, smoothness, convexity = (finite_sum.CONSTANTS[name] for name in ("kappa", "L", "mu"))
    values: dict[Expr, Expr] = {}
    equations = [(convexity, smoothness / b) if a is kappa else (a, b) for a, b in equations]
    # One value may need another, so there is a pass for each unknown.
    for name, formula in equations * len(unknowns):
        value = folded(formula.substitute({kappa: smoothness / convexity}).substitute(values))
        if name in unknowns and value.value is not None:
            values.setdefault(name, value)
    return values


def model(rule: Rule, stated: Statement, constant: frozenset[str]) -> Model:
    graph = stated.graph.essential()
    if graph.output:
        refuse("it has an output")
    fixed = constants(rule, constant) | {v: v for v in built_ins(["L", "mu", "mu_each"]).values()}
    fixed |= numbers(stated, [*fixed])
    first, later = (Step(graph, fixed, is_first) for is_first in (True, False))
    core = built_ins(["t", "j", "s", "sigma"]) | {"u": entry("u", _VECTOR), "in_order": op.ZERO}
    core |= {k.label: v for k, v in fixed.items() if k.op is not op.PARAMETER}
    own = {"T": T, "start": START, "table": TABLE[_ROW], "table_mean": TABLE[_MEAN]}
    core |= {"x": X, **own}
    for name, formula in _NAMES.items():
        core[name] = quantity(formula, core)
    named = {**finite_sum.CONSTANTS, **finite_sum.INPUTS}
    meanings = fixed | {variable: core[name] for name, variable in named.items() if name in core}
    for memory, sequence in later.state.items():
        is_taken = memory.label in {"j", *named, *own, *rule.defaults, *stated.claim.definitions}
        own[f"{memory.label}_" if is_taken else memory.label] = sequence

    def before_the_draw(values: Sequence[Expr]) -> Names | None:
        labels = {e.label for value in values for e in value.find(terms.RANDOM_ENTRY)}
        return None if labels & {"f", "grad_f", "table"} else {}

    def derived(axiom: str, names: Names) -> Names:
        step = {"first step": first, "later step": later}.get(axiom)
        if not step:
            return {}
        return {"lawful": step.lawful, "stepped": step.product(names["v"], names["w"])}

    facts = (*facts_of(rule, meanings, core), Known((), op.AT_MOST(1, T)))
    properties = frozenset(["no loop", "table"] if later.tables else ["no loop"])
    return Model(core, meanings, properties, {}, facts, before_the_draw, own, derived)
