"""A method that a file states, in a proof or a certificate: what it may be, and how it is printed.

It must be one that tracing could have given. Anything else could have equations that contradict
each other, and so prove any claim, or be played as another method than a reader takes it for.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from theory.errors import InputError
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.formulas import MAX_NODES, refusing
from theory.expressions.printing import written
from theory.methods.graph import ORACLES, SAMPLING, Graph
from theory.methods.parameters import Requirement
from theory.methods.rule import Rule
from theory.methods.tables import check_tables
from theory.methods.traced import of_graphs
from theory.methods.tracing import INPUTS, require_vectors, shaped
from theory.settings import finite_sum

_ROWS_PLACE = {op.ROW_AT: 0} | dict.fromkeys(
    (op.BATCH_GRADIENT, op.BATCH_LOSS, op.TABLE, op.STORE, op.LOOKUP), 1
)
"""Which argument of each operation stands for rows."""
_ASKED = (*ORACLES, *_ROWS_PLACE, op.TABLE_SUM)
_MOST_ARGUMENTS = 100
_PREFIXES = {op.MEMORY: "state.", op.INNER: "inner.", op.DRAW: "drawn."}
_LONGEST_LINE = 60
"""In nodes. A longer part of a formula gets a line of its own."""


def stated_method(
    name: str,
    defaults: Mapping[str, str],
    requires: Mapping[str, str],
    readings: Mapping[str, tuple[str, ...]],
    graphs: Mapping[tuple[str, ...], Graph],
) -> Rule:
    """There is a graph for each choice of readings."""
    for parameter in (*defaults, *readings):
        if not parameter.isidentifier() or parameter in (*INPUTS, "pi"):
            raise InputError(f"a parameter cannot be called {parameter!r}")
    needs = []
    for words, formula in requires.items():
        named = Requirement(formula).names - {"t", *defaults}
        needs.append(need := Requirement(formula, words, tuple(sorted(named))))
        asked = {node.op for node in need.condition.find(Role.STATISTIC, Role.STATEMENT)}
        if named - set(finite_sum.CONSTANTS) or asked - {op.CONSTANT}:
            raise InputError(f"the requirement {formula} must be about the method's parameters")
    checked = {chosen: _checked(graph, defaults) for chosen, graph in graphs.items()}
    return of_graphs(name, defaults, readings, tuple(needs), checked)


def _checked(graph: Graph, parameters: Iterable[str]) -> Graph:
    """With the lines at which a setting refuses what it lacks."""
    loop, draws = graph.loop, [draw.variable.label for draw in graph.draws]
    entries = (*graph.assigned, *((*loop.first, *loop.following) if loop else ()))
    if not all(name.isidentifier() for name in (*draws, *dict(entries))):
        raise InputError("each of the method's entries, draws and variables must have a name")
    if len(set(draws)) < len(draws):
        raise InputError("two draws have one name")
    sizes = [*(draw.size for draw in graph.draws), *((loop.length, loop.kept) if loop else ())]
    whole = op.TOGETHER(*graph.whole.args, *sizes)
    if len(parts := whole.parts()) > MAX_NODES:
        raise InputError(f"a method may have at most {MAX_NODES:,} distinct parts")
    joined = (node for node in parts if node.op in (op.ADD, op.MULTIPLY, op.AND, op.OR))
    if not all(2 <= len(node.args) <= _MOST_ARGUMENTS for node in joined):
        raise InputError(f"in a method, an operator takes 2 to {_MOST_ARGUMENTS} arguments")
    for node in whole.find(Role.STATISTIC, Role.STATEMENT):
        if node.op not in _ASKED:
            raise InputError(f"a method cannot use {node.label or node.op}")
    _require_scopes(graph, parameters)
    _require_rows(graph, parts)
    if shaped(graph) != graph or any(size.shape or size.has(Role.STATEMENT) for size in sizes):
        raise InputError("the shapes in the method do not fit, or a size is not known beforehand")
    with refusing("the method"):
        require_vectors(whole)
        check_tables(graph)
    asked = [kind for kind in (*SAMPLING, *ORACLES) if whole.has(kind)]
    return replace(graph, lines=dict.fromkeys([*asked, op.DRAW] if loop else asked, "in the file"))


def _require_scopes(graph: Graph, parameters: Iterable[str]) -> None:
    """Each formula names only what has a value where it stands."""
    loop = graph.loop
    clocks = {op.ROUND, op.INNER_STEP} if loop else {op.ROUND}
    constants = {op.ROWS, op.OUTER_ROUND, op.DIMENSION, *map(op.PARAMETER.named, parameters)}
    beforehand = constants if loop else constants | clocks
    drawn = {draw.variable for draw in graph.draws if not draw.in_loop}
    before = beforehand | drawn | {op.ALL_ROWS, op.GRADIENT, op.ITERATE, op.LOSS}
    before |= {op.MEMORY.named(name, value.shape) for name, value in graph.assigned}
    after = before | {*(loop.variables.values() if loop else ())}
    inside = after | clocks | {draw.variable for draw in graph.draws}

    def require(formulas: Iterable[Expr], known: Collection[Expr], where: str) -> None:
        for variable in op.TOGETHER(*formulas).variables.difference(known):
            raise InputError(f"a method cannot use {variable.label} {where}")

    require((graph.step, *dict(graph.assigned).values()), after, "in its step or its state")
    for draw in graph.draws:
        require([draw.size], constants | clocks if draw.in_loop else beforehand, "in a size")
    if loop:
        require((loop.length, loop.kept), constants | drawn, "in a size")
        require(dict(loop.first).values(), before, "before its loop")
        require(dict(loop.following).values(), inside, "in its loop")


def _require_rows(graph: Graph, parts: Iterable[Expr]) -> None:
    rows = {op.ALL_ROWS, *(draw.variable for draw in graph.draws if draw.of_rows)}
    for node in parts:
        for place, argument in enumerate(node.args):
            is_rows = argument in rows or argument.op is op.ROW_AT
            if is_rows != (_ROWS_PLACE.get(node.op) == place):
                raise InputError("in the method, rows are out of place")
        if node.op is op.ROW_AT:
            of, where = node.args
            is_known = not where.has(op.DRAW, op.MEMORY, op.INNER, Role.STATEMENT)
            if of.op is not op.DRAW or not is_known or where.shape > Shape.SCALAR:
                raise InputError("a row is taken from a draw, at a place that is known beforehand")


def describe(rule: Rule, every: Sequence[Mapping[str, str]]) -> list[str]:
    """Its equations under these readings, and its requirements."""
    where: dict[str, list[Mapping[str, str]]] = {}
    for readings in every:
        for line in _equations(rule.graph(readings), rule.defaults):
            where.setdefault(line, []).append(readings)
    lines = []
    for line, some in where.items():
        cases = (", ".join(f"{k}={v}" for k, v in readings.items()) for readings in some)
        lines.append(f"  {line}" + (f"   if {' or '.join(cases)}" if some != every else ""))
    needs = ", and ".join(need.formula for need in rule.requirements)
    return [*lines, f"It requires that {needs}."] if needs else lines


def _equations(graph: Graph, parameters: Collection[str]) -> list[str]:
    """state.m is m as the round before left it. A long part is named by a number, as in #1."""
    lines: list[str] = []
    named: dict[Expr, Expr] = {}

    def shortened(node: Expr) -> Expr:
        if node.op.role == Role.VARIABLE:
            # A prime tells a built-in name, such as n, from a parameter that hides it.
            prime = "'" if node.op is op.BUILT_IN and node.label in parameters else ""
            return op.NAME.named(_PREFIXES.get(node.op, "") + node.label + prime, node.shape)
        if node not in named and node.size > _LONGEST_LINE:
            lines.append(f"#{len(lines) + 1} = {written(node)}")
            named[node] = op.NAME.named(f"#{len(lines)}", node.shape)
        return named.get(node, node)

    def write(left: str, value: Expr, name: str = "") -> None:
        value = value.transform(shortened)
        lines.append(f"{left} {written(value)}")
        if name and value.args:
            named[value] = op.NAME.named(name, value.shape)

    for draw in graph.draws:
        law = f"a draw{' in each inner step' if draw.in_loop else ''}: {draw.law.name.lower()}"
        write(f"drawn.{draw.variable.label} is {law}, of size", draw.size)
    if loop := graph.loop:
        write("the inner steps number", loop.length)
        write("the results are kept after step", loop.kept)
        for name, value in loop.first:
            write(f"inner.{name} starts at", value)
        for name, value in loop.following:
            write(f"in each inner step, all at once, inner.{name} ←", value)
    for name, value in graph.assigned:
        write(f"new.{name} =", value, f"new.{name}")
    write("x ← x +", graph.step)
    return lines
