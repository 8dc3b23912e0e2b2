"""A user's method with draws, a loop or tables, as formulas. It extends `stated_rules`.

`draws` has each draw's law and size, as in `"i": {"subset": "1"}`. The laws are `subset`, `sample`,
`coin`, `uniform` and `geometric`. `loop` has its `length`, the step `kept`, each variable's `first`
and `following` value, and the `draws` of a step.

In formulas, `loop_w` is a variable of the loop, `loop_step` its step, `drawn_i` a draw and
`all_rows` all rows. They may call `batch_gradient(v, rows)`, `batch_loss(v, rows)`, `row(rows, k)`,
`table(v, rows)`, `store(table, rows, v)`, `lookup(table, rows)` and `table_sum(table)`.
"""

from collections.abc import Collection, Mapping
from typing import Any

from theory.errors import InputError, unknown
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.formulas import MAX_LENGTH, parse, refusing, resolve
from theory.expressions.printing import written
from theory.methods.graph import ORACLES, Draw, Entries, Graph, Law, Loop
from theory.methods.tables import check_tables
from theory.methods.tracing import INPUTS, require_vectors, shaped
from verify.kernel.fields import Fields

FIELDS = ("draws", "loop")

_PREFIXES = {op.MEMORY: "old_", op.INNER: "loop_", op.DRAW: "drawn_"}
_RENAMED = {op.INNER_STEP: "loop_step", op.ALL_ROWS: "all_rows"}
_LAWS = {law.name.lower(): law for law in Law}
_ROWS_PLACE = {op.ROW_AT: 0} | dict.fromkeys(
    (op.BATCH_GRADIENT, op.BATCH_LOSS, op.TABLE, op.STORE, op.LOOKUP), 1
)
"""Which argument of each operation stands for rows."""
_ASKED = (*ORACLES, *_ROWS_PLACE, op.TABLE_SUM)


def is_program(graph: Graph) -> bool:
    """Whether it has more than `stated_rules` can state."""
    return bool(graph.draws or graph.loop) or graph.whole.has(*_ROWS_PLACE, op.ROWS, op.OUTER_ROUND)


def _name(variable: Expr) -> str:
    return _RENAMED.get(variable) or _PREFIXES.get(variable.op, "") + variable.label


def stated(graph: Graph) -> dict[str, Any]:
    """The fields `step`, `memory`, `draws` and `loop`."""
    graph = graph.essential()
    named: dict[str, Expr] = {}

    def text(expr: Expr) -> str:
        for variable in expr.variables:
            if named.setdefault(_name(variable), variable) is not variable:
                raise InputError(f"a file cannot state two things called {_name(variable)}")
        if expr.size > MAX_LENGTH:
            raise InputError(f"a formula may have at most {MAX_LENGTH:,} characters, written out")
        return written(expr.substitute({v: op.NAME.named(_name(v)) for v in expr.variables}))

    def texts(entries: Entries) -> dict[str, str]:
        return {name: text(value) for name, value in entries}

    def draws(in_loop: bool) -> dict[str, dict[str, str]]:
        own = [draw for draw in graph.draws if draw.in_loop == in_loop]
        return {draw.variable.label: {draw.law.name.lower(): text(draw.size)} for draw in own}

    fields: dict[str, Any] = {"draws": draws(False)}
    if loop := graph.loop:
        fields["loop"] = {"length": text(loop.length), "kept": text(loop.kept)}
        fields["loop"] |= {"first": texts(loop.first), "draws": draws(True)}
        fields["loop"]["following"] = texts(loop.following)
    return fields | {"memory": texts(graph.assigned), "step": text(graph.step)}


def equations(statement: Fields) -> list[str]:
    """What comes before the new memory and the step."""

    def draws(part: Fields) -> list[str]:
        return [f"drawn_{name} ~ {law}({size})" for name, law, size in _listed_draws(part)]

    lines = draws(statement)
    if "loop" in statement.content:
        loop = statement.part("loop")
        lines += [f"loop_{name} ← {value}" for name, value in loop.texts("first").items()]
        body = [f"loop_{name} ← {value}" for name, value in loop.texts("following").items()]
        lines += [
            f"for loop_step from 1 to {loop.text('length')}, keeping the results of step "
            f"{loop.text('kept')}, all at once: {'; '.join([*draws(loop), *body])}"
        ]
    return lines


def _listed_draws(part: Fields) -> list[tuple[str, str, str]]:
    found, draws = [], part.part("draws")
    for name in draws.content:
        if len(law := draws.texts(name)) != 1 or not name.isidentifier():
            raise InputError('a draw has a name and one law, as in "i": {"subset": "1"}')
        found.append((name, *law.popitem()))
    return found


def read_graph(statement: Fields, parameters: Collection[str]) -> Graph:
    """Each formula may name only what has a value where it stands, as in a traced function."""
    loop, has_loop = statement.part("loop"), "loop" in statement.content
    loop.only(("length", "kept", "first", "draws", "following"))
    memory, first, following = (
        statement.texts("memory"),
        loop.texts("first"),
        loop.texts("following"),
    )
    Fields(following, "following").only(first)
    if not all(name.isidentifier() for name in first):
        raise InputError("the loop's variables must have names")
    constants = [op.ROWS, op.OUTER_ROUND, op.DIMENSION]
    constants = [v for v in constants if v.label not in parameters]
    constants += [op.PARAMETER.named(name) for name in parameters]
    in_a_step = [op.ROUND, *([op.INNER_STEP] if has_loop else [])]
    clocks = [] if has_loop else in_a_step
    draws = _draws(statement, constants + clocks, False) + _draws(loop, constants + in_a_step, True)
    if len({draw.variable for draw in draws}) < len(draws):
        raise InputError("two draws have one name")
    rows = {op.ALL_ROWS, *(draw.variable for draw in draws if draw.of_rows)}
    before = [draw.variable for draw in draws if not draw.in_loop]
    outside = [*constants, *clocks, *before, op.ALL_ROWS, *map(op.MEMORY.named, memory)]
    outside += [v for v in INPUTS.values() if v is not op.ROUND]
    after = [*outside, *map(op.INNER.named, first)]
    inside = [*after, *in_a_step, *(draw.variable for draw in draws)]

    def entries(formulas: Mapping[str, str], known: list[Expr]) -> Entries:
        return tuple((name, _read(text, known, rows)) for name, text in formulas.items())

    found = None
    if has_loop:
        length, kept = (_size(loop.text(k), constants + before, rows) for k in ("length", "kept"))
        found = Loop(length, kept, entries(first, outside), entries(following, inside))
    step = _read(statement.text("step"), after, rows)
    graph = shaped(Graph(step, entries(memory, after), tuple(draws), found))
    with refusing("the method"):
        require_vectors(graph.whole)
        check_tables(graph)
    return graph


def _draws(part: Fields, known: list[Expr], in_loop: bool) -> list[Draw]:
    found = []
    for name, law, size in _listed_draws(part):
        if law not in _LAWS:
            raise unknown("law", law, _LAWS)
        found.append(Draw(op.DRAW.named(name), _LAWS[law], _size(size, known, set()), in_loop))
    return found


def _size(formula: str, known: list[Expr], rows: set[Expr]) -> Expr:
    if (size := _read(formula, known, rows)).has(Role.STATEMENT):
        raise InputError(f"the size {formula} must be known before the run")
    return size


def _read(formula: str, known: list[Expr], rows: set[Expr]) -> Expr:
    names = {_name(variable): variable for variable in known}
    if len(names) < len(set(known)):
        raise InputError("the method has two things of one name")
    with refusing("the method"):
        expr = resolve(op.as_number(parse(formula, "the method", of_rows=True)), names)
    if any(node.op not in _ASKED for node in expr.find(Role.STATISTIC, Role.STATEMENT)):
        raise InputError("the method: a round cannot use sums or extremes over other rounds")
    for node in op.TOGETHER(expr).parts():
        for place, argument in enumerate(node.args):
            is_rows = argument in rows or argument.op is op.ROW_AT
            if is_rows != (_ROWS_PLACE.get(node.op) == place):
                raise InputError(f"the method: rows are out of place in {formula}")
        if node.op is op.ROW_AT:
            of, place_of = node.args
            if of.op is not op.DRAW or place_of.has(op.DRAW, op.MEMORY, op.INNER, Role.STATEMENT):
                raise InputError(f"the method: a row is taken from a draw, by its place: {formula}")
            if place_of.shape > Shape.SCALAR:
                raise InputError(f"the method: the place of a row is one number: {formula}")
    return expr
