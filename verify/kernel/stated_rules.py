"""A user's rule as formulas, so that its certificate needs no file of theirs and runs no code.

The `statement` has its `step`, the new value of each entry of its `memory`, and perhaps its
`defaults` and what it `requires`. In them `old_m` is m from the round before. The claim's id begins
with `own/`.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from theory.errors import InputError
from theory.expressions import Expr, Role
from theory.expressions import operations as op
from theory.expressions.formulas import MAX_LENGTH, parse, refusing, resolve
from theory.expressions.printing import written
from theory.expressions.terms import Term
from theory.methods.parameters import Requirement, positive_step
from theory.methods.rule import Rule
from theory.methods.traced import of_graphs
from theory.methods.tracing import INPUTS, Graph, State
from verify.kernel import stated_programs
from verify.kernel.fields import Fields

PREFIX = "own/"
"""How a claim about such a rule begins, so that none passes for one about a built-in method."""
FIELDS = ("step", "memory", "defaults", "requires", *stated_programs.FIELDS)
_OLD = "old_"
_ORACLES = (op.FULL_GRADIENT, op.OBJECTIVE, op.PROX)
_STEP = positive_step("alpha")


def stated(graph: Graph, whole: bool = False) -> dict[str, Any]:
    """The fields `step` and `memory`. In both, old_m is m as the round before left it.

    Entries that cannot reach the step are left out, unless the `whole` state is wanted.
    """
    renamed = {entry: op.NAME.named(_OLD + entry.label) for entry in graph.remembered}

    def text(expr: Expr) -> str:
        if expr.size > MAX_LENGTH:
            raise InputError(f"a formula may have at most {MAX_LENGTH:,} characters, written out")
        return written(expr.substitute(renamed))

    kept = graph.state if whole else graph.needed
    return {"memory": {e.label: text(new) for e, new in kept.items()}, "step": text(graph.step)}


def definition(rule: Rule, readings: Mapping[str, str]) -> dict[str, Any]:
    """All the fields that state a rule under one choice of readings."""
    defaults = {name: written(parse(value, name)) for name, value in rule.defaults.items()}
    requires = {str(need): need.formula for need in rule.requirements}
    graph = rule.graph(readings)
    is_program = stated_programs.is_program(graph)
    fields = stated_programs.stated(graph) if is_program else stated(graph, whole=True)
    return fields | {"defaults": defaults, "requires": requires}


def equations(statement: Fields) -> list[str]:
    memory = [f"{name} ← {formula}" for name, formula in statement.texts("memory").items()]
    defaults = [f"by default {k} = {v}" for k, v in statement.texts("defaults").items()]
    needs = [f"it requires that {test}" for test in statement.texts("requires").values()]
    step = f"x ← x + ({statement.text('step')})"
    return [*stated_programs.equations(statement), *memory, step, *defaults, *needs]


def read_rule(statement: Fields, parameters: Collection[str]) -> Rule:
    """Without `defaults`, the rule's parameters are those to which the file gives values."""
    memory, defaults = statement.texts("memory"), statement.texts("defaults")
    if "defaults" in statement.content:
        parameters = defaults
    for name in (*memory, *parameters):
        if not re.fullmatch(r"(?!__)[^\W\d]\w{0,63}", name):
            raise InputError(f"{name!r} cannot name an entry or a parameter")
    names: dict[str, Expr] = {**INPUTS, "d": op.DIMENSION}
    names |= {_OLD + name: op.MEMORY.named(name) for name in memory}
    if clash := ({*names, "pi", "state"} - {"d"}) & set(parameters):
        raise InputError(f"a parameter cannot be called {min(clash)}")
    constants = () if "n" in parameters else ("n",)
    required = statement.texts("requires").items()
    needs = tuple(Requirement(test, words, constants) for words, test in required)
    needs = tuple(_STEP if need.formula == _STEP.formula else need for need in needs)
    for need in needs:
        if need.condition.has(Role.STATISTIC, Role.STATEMENT) or need.names - {
            "t",
            "n",
            *parameters,
        }:
            raise InputError(
                f"the requirement {need.formula} may name only t, n and the parameters"
            )
    values = {name: defaults.get(name, 1) for name in parameters}
    if set(stated_programs.FIELDS) & set(statement.content):
        graph = stated_programs.read_graph(statement, parameters)
        return of_graphs(statement.text("method"), values, {}, needs, {(): graph})
    names |= {name: op.PARAMETER.named(name) for name in parameters}
    step, new = (
        _read(statement.text("step"), names),
        {k: _read(v, names) for k, v in memory.items()},
    )

    def function(state: State, **parameters: Term) -> Term:
        old = {op.MEMORY.named(name): getattr(state, name).expr for name in new}
        for name, value in new.items():
            setattr(state, name, Term(value.substitute(old)))
        return Term(step.substitute(old))

    found = Rule(statement.text("method"), function, values, {}, needs, values.get("alpha"), 1)
    try:
        found.graph({})
    except InputError as error:
        raise InputError(
            str(error).partition("\n")[0].replace("trace the rule function", "use the rule")
        ) from None
    return found


def _read(formula: str, names: Mapping[str, Expr]) -> Expr:
    expr = op.as_number(parse(formula, "the rule"))
    if any(node.op not in _ORACLES for node in expr.find(Role.STATISTIC, Role.STATEMENT)):
        raise InputError("the rule: a round cannot use sums or extremes over other rounds")
    with refusing("the rule"):
        return resolve(expr, names)
