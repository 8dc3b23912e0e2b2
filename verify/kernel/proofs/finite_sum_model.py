"""The sequences of a method that loops from a snapshot, read from its graph.

A sequence has a term for each round s and step t. Each (s, t) has one row, whose loss is f. Rows
that are drawn before the loop are the first of all n in a random order. Any other row, and so any
past the end of the loop, is uniform and independent. The loop's equations go on past its end too,
which changes nothing that the method computes.
"""

from collections.abc import Mapping, Sequence
from typing import NoReturn

from theory.errors import InputError
from theory.expressions import Expr, Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import conjuncts
from theory.expressions.formulas import Names, built_ins
from theory.methods.graph import Graph, Law
from theory.methods.rule import Rule
from theory.settings import finite_sum
from verify.kernel.proofs import terms
from verify.kernel.proofs.facts import Known
from verify.kernel.proofs.language import bind, quantity
from verify.kernel.proofs.models import Model, stated_facts
from verify.kernel.proofs.polynomials import normal
from verify.kernel.proofs.terms import entry, s, t

_N, _U = terms.WHOLE.named("n"), entry("u", Shape.VECTOR)
_POINT = terms.RANDOM_LETTER.named("v", Shape.VECTOR)
_OF_ROWS = op.BATCH_GRADIENT, op.BATCH_LOSS, op.LOOKUP, op.TABLE_SUM
_UNREAD = op.ROW_AT, op.TABLE, op.STORE, op.PROX, *_OF_ROWS
_NAMES = {
    "kappa": "L/mu",
    "snap": "at(x, 1)",
    "slope": "grad_P(snap)",
    "gap": "E(P(after(snap, s + 1)) - P(u))",
    "squared_distance": "E(norm(after(snap, s + 1) - u)**2)",
    "gap_0": "after(gap, 0)",
    "variance": "E(at(norm(grad_f(snap))**2, 1) - norm(slope)**2)",
    "drawn": "where(t <= stored, 1, 0)",
    "move": "-step*(grad_f(x) - grad_f(snap) + a)",
}


def refuse(why: str) -> NoReturn:
    raise InputError(f"a proof cannot speak of this method, since {why}")


def constants(rule: Rule, constant: frozenset[str]) -> dict[Expr, Expr]:
    """n, and each parameter that is one number: it counts something, or is assumed constant."""
    if clashes := {"n", "j"} & {*rule.defaults}:
        raise InputError(f"proofs have their own {min(clashes)}. Rename that of {rule.name}")
    counts = finite_sum.counts(rule)
    meanings = {op.PARAMETER.named(name): op.PARAMETER.named(name) for name in constant}
    return meanings | {op.ROWS: _N} | {op.PARAMETER.named(k): terms.WHOLE.named(k) for k in counts}


def term(node: Expr, meanings: Mapping[Expr, Expr]) -> Expr:
    """A formula of the graph, all of whose variables and uses of rows must have a meaning."""
    rest = node.rewrite(lambda part: op.ZERO if part in meanings else None)
    for part in rest.find(op.PARAMETER):
        raise InputError(f"a proof about a finite sum must assume constant({part.label})")
    for part in (*rest.find(*_UNREAD), *sorted(rest.variables - {op.DIMENSION}, key=repr)):
        refuse(f"it has no axiom for this use of {part.label or part.op.name}")
    return bind(node, meanings)


def count(node: Expr, meanings: Mapping[Expr, Expr]) -> Expr:
    """A size, which is whole in every round s ≥ 1. Otherwise axioms about it would be false."""

    def whole(part: Expr) -> Expr | None:
        if part.op is op.POWER and part.args[1] in (s, s - 1):
            return part.args[0].rewrite(whole)
        return op.ONE if part.op is op.FLOOR else None

    if not terms.is_whole((size := term(node, meanings)).rewrite(whole)):
        refuse("one of its sizes is not plainly a whole number")
    return size


def facts_of(rule: Rule, meanings: Mapping[Expr, Expr], core: Names) -> tuple[Known, ...]:
    """The method's requirements in its first step, which every run meets, and the setting's."""
    needs = (bind(need.condition.substitute({t: op.ONE}), meanings) for need in rule.requirements)
    required = (Known((), part) for need in needs for part in conjuncts(need))
    return (*required, *stated_facts(finite_sum.FACTS, core))


def _add_rows(
    whole: Expr, row: Expr | None, sample: Expr | None, core: Names, meanings: dict[Expr, Expr]
) -> None:
    """The losses and gradients of the step's row, of the round's sample and of all rows."""
    for node in whole.find(*_OF_ROWS):
        source = node.args[0] if node.op in (op.LOOKUP, op.TABLE_SUM) else node
        if source is not node and source.op is not op.TABLE:
            continue
        point, held = source.args
        rows = node.args[-1] if node.op is op.LOOKUP else held
        if held not in (rows, op.ALL_ROWS) and (held, rows) != (sample, row):
            continue
        own, mean = ("f(v)", "P(v)") if node.op is op.BATCH_LOSS else ("grad_f(v)", "grad_P(v)")
        added = f"upto(drawn*{own}, n)"
        totals = {row: own, op.ALL_ROWS: f"n*{mean}", sample: added}
        means = {row: own, op.ALL_ROWS: mean, sample: f"{added}/stored"}
        if text := (totals if node.op is op.TABLE_SUM else means).get(rows):
            general = quantity(text, {**core, "v": _POINT})
            meanings[node] = general.substitute({_POINT: term(point, meanings)})


def model(rule: Rule, graph: Graph, constant: frozenset[str]) -> Model:
    graph, fixed = graph.essential(), constants(rule, constant)
    if graph.output:
        refuse("it has an output")
    loop = graph.loop
    assert loop
    variables, in_round = loop.variables, fixed | {s: s}
    following = {variables[name]: new for name, new in loop.following if name in variables}
    first = {variables[name]: value for name, value in loop.first}
    # A variable that the loop leaves alone, such as a table, stands for its first value.
    still = {variable: first.pop(variable) for variable in [*first] if variable not in following}
    following = {variable: new.substitute(still) for variable, new in following.items()}
    result = graph.next_iterate.substitute(still)
    starting = [variable for variable in first if first[variable] is op.ITERATE]
    if not starting:
        refuse("no variable of its loop starts at x")
    iterate = result if result in starting else starting[0]

    rows = [draw for draw in graph.draws if draw.of_rows]
    choices = [draw for draw in graph.draws if draw.law is Law.UNIFORM and not draw.in_loop]
    if len(rows) != 1 or len(choices) > 1 or len({*rows, *choices}) != len(graph.draws):
        refuse("it must make one draw of rows, and may draw nothing else but the step to keep")
    if len({draw.variable for draw in graph.draws}) != len(graph.draws):
        refuse("two of its draws have one name")
    (draw,) = rows
    is_covered = draw.size is op.ONE if draw.in_loop else draw.law is Law.SUBSET
    if not is_covered:
        refuse("it must draw one row in each step, or rows without replacement in each round")
    sample = None if draw.in_loop else draw.variable
    row = op.ROW_AT(sample, op.INNER_STEP) if sample else draw.variable

    sequences = {
        v: entry("x" if v is iterate else f"inner.{v.label}", v.shape, s, t, random=True)
        for v in first
    }
    x, a = sequences[iterate], entry("a", Shape.VECTOR, s, t, random=True)
    core = built_ins(["t", "j", "s", "L", "mu", "mu_each", "sigma"]) | {
        "n": _N,
        "u": _U,
        "x": x,
        "a": a,
    }
    core["step"] = term(op.PARAMETER.named(rule.step_name), fixed) if rule.step_name else op.ONE
    core["inner"], core["in_order"] = count(loop.length, in_round), number(bool(sample))
    core["stored"] = count(draw.size, in_round) if sample else _N
    for name, formula in _NAMES.items():
        core[name] = quantity(formula, core)

    def read(node: Expr, own: Mapping[Expr, Expr], of_step: Expr | None = None) -> Expr:
        meanings = {**in_round, op.ITERATE: core["snap"], **own}
        _add_rows(node, of_step, sample, core, meanings)
        return term(node, meanings)

    equations = {sequences[v].with_args(s, op.ONE): read(first[v], {}) for v in first}
    del equations[core["snap"]]
    for variable, new in following.items():
        later = sequences[variable].with_args(s, t + 1)
        equations[later] = read(new, {**sequences, op.INNER_STEP: t}, row)
    # This defines a: the direction that the step would take if it stood at the snapshot.
    unit = {x: core["snap"], core["step"]: op.ONE}
    equations[a] = normal((x - equations[x.with_args(s, t + 1)]).substitute(unit))
    deletes = bool(sample) and equations[a].has(*sequences.values())
    core["size"] = core["stored"] - t + 1 if deletes else core["stored"]

    # The draw that picks the step to keep occurs nowhere else, so the loop is independent of it.
    kept = count(loop.kept, in_round | {choice.variable: t for choice in choices})
    core["kept"] = read(result, {v: e.with_args(s, kept + 1) for v, e in sequences.items()})
    core["choices"] = count(choices[0].size, in_round) if choices else op.ONE
    properties = {"random" if choices else "last", "in order" if sample else "independent"}
    properties |= {"deletes"} if deletes else set()

    named = {**finite_sum.CONSTANTS, **finite_sum.INPUTS}
    meanings = fixed | {variable: core[name] for name, variable in named.items() if name in core}

    def before_the_draw(values: Sequence[Expr]) -> Names | None:
        drawn = {e for value in values for e in normal(value).find(terms.RANDOM_ENTRY)}
        if not drawn <= {core["snap"], x, *(() if sample else sequences.values())}:
            return None
        # Without replacement, only the first row is independent of the iterate. Each is uniform.
        return {} if x in drawn else {"in_order": op.ZERO}

    facts = facts_of(rule, meanings, core)
    own = {v.label: e for v, e in sequences.items() if v is not iterate}
    return Model(core, meanings, frozenset(properties), equations, facts, before_the_draw, own)
