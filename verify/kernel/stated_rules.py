"""A user's method as formulas, so that its certificate needs no file of theirs and runs no code.

The `statement` has its `step`, the new value of each entry of its `memory`, and perhaps its
`defaults` and what it `requires`. In them `old_m` is m from the round before. The claim's id begins
with `own/`.

On a finite sum, `draws` has each draw's law and size, as in `"i": {"subset": "1"}`. The laws are
`subset`, `sample`, `coin`, `uniform` and `geometric`. `loop` has its `length`, the step `kept`,
each variable's `first` and `following` value, and the `draws` of a step.

In formulas, `loop_w` is a variable of the loop, `loop_step` its step, `drawn_i` a draw and
`all_rows` all rows. They may call `batch_gradient(v, rows)`, `batch_loss(v, rows)`, `row(rows, k)`,
`table(v, rows)`, `store(table, rows, v)`, `lookup(table, rows)` and `table_sum(table)`.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from theory.errors import InputError, unknown
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.formulas import MAX_LENGTH, parse, refusing, resolve
from theory.expressions.printing import written
from theory.methods.graph import Draw, Entries, Graph, Law, Loop
from theory.methods.rule import Rule
from theory.methods.tracing import INPUTS, shaped
from verify.kernel.fields import Fields
from verify.kernel.stated_methods import stated_method

PREFIX = "own/"
"""How a claim about such a rule begins, so that none passes for one about a built-in method."""
FIELDS = ("step", "memory", "defaults", "requires", "draws", "loop")

_PREFIXES = {op.MEMORY: "old_", op.INNER: "loop_", op.DRAW: "drawn_"}
_RENAMED = {op.INNER_STEP: "loop_step", op.ALL_ROWS: "all_rows"}
_LAWS = {law.name.lower(): law for law in Law}


def _name(variable: Expr) -> str:
    return _RENAMED.get(variable) or _PREFIXES.get(variable.op, "") + variable.label


def stated(graph: Graph) -> dict[str, Any]:
    """The fields `step`, `memory`, `draws` and `loop`.

    A rule keeps its whole state, since a claim's name for a missing entry could mean a constant.
    """
    graph = graph.essential() if graph.draws or graph.loop else graph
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

    def draws(in_loop: bool) -> dict[str, Any]:
        own = [draw for draw in graph.draws if draw.in_loop == in_loop]
        laws = {draw.variable.label: {draw.law.name.lower(): text(draw.size)} for draw in own}
        return {"draws": laws} if laws else {}

    fields = draws(False)
    if loop := graph.loop:
        fields["loop"] = {"length": text(loop.length), "kept": text(loop.kept), **draws(True)}
        fields["loop"] |= {"first": texts(loop.first), "following": texts(loop.following)}
    return fields | {"memory": texts(graph.assigned), "step": text(graph.step)}


def definition(rule: Rule, readings: Mapping[str, str]) -> dict[str, Any]:
    """All the fields that state a rule under one choice of readings."""
    defaults = {name: written(parse(value, name)) for name, value in rule.defaults.items()}
    requires = {str(need): need.formula for need in rule.requirements}
    return stated(rule.graph(readings)) | {"defaults": defaults, "requires": requires}


def read_rule(statement: Fields, parameters: Collection[str]) -> Rule:
    """Without `defaults`, the rule's parameters are those to which the file gives values."""
    has_defaults = "defaults" in statement.content
    defaults = statement.texts("defaults") if has_defaults else dict.fromkeys(parameters, "1")
    name, graph = statement.text("method"), shaped(_read_graph(statement, defaults))
    return stated_method(name, defaults, statement.texts("requires"), {}, {(): graph})


def _read_graph(statement: Fields, parameters: Collection[str]) -> Graph:
    loop = statement.part("loop")
    loop.only(("length", "kept", "first", "draws", "following"))
    known = [*INPUTS.values(), op.ROWS, op.OUTER_ROUND, op.DIMENSION, *_RENAMED]
    known += map(op.MEMORY.named, statement.texts("memory"))
    known += map(op.INNER.named, loop.texts("first"))
    known += map(op.DRAW.named, (*statement.part("draws").content, *loop.part("draws").content))
    known += map(op.PARAMETER.named, parameters)  # These come last, and so hide the others.
    names = {_name(variable): variable for variable in known}

    def read(formula: str) -> Expr:
        with refusing("the method"):
            return resolve(op.as_number(parse(formula, "the method", of_rows=True)), names)

    def entries(part: Fields, key: str) -> Entries:
        return tuple((name, read(formula)) for name, formula in part.texts(key).items())

    def draws(part: Fields) -> Iterator[Draw]:
        for name in (listed := part.part("draws")).content:
            if len(laws := listed.texts(name)) != 1:
                raise InputError('a draw has a name and one law, as in "i": {"subset": "1"}')
            ((law, size),) = laws.items()
            if law not in _LAWS:
                raise unknown("law", law, _LAWS)
            yield Draw(op.DRAW.named(name), _LAWS[law], read(size), part is loop)

    inner = None
    if "loop" in statement.content:
        sizes = read(loop.text("length")), read(loop.text("kept"))
        inner = Loop(*sizes, entries(loop, "first"), entries(loop, "following"))
    step, memory = read(statement.text("step")), entries(statement, "memory")
    return Graph(step, memory, (*draws(statement), *draws(loop)), inner)
