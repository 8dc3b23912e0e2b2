"""A method that asks for `f`, in LaTeX, as the box of a paper would give it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import simplified
from theory.expressions.letters import RULE_LETTERS, latex_letter
from theory.expressions.printing import Binding, Latex, Printed, negated
from theory.methods.equations import Traceable
from theory.methods.graph import Draw, Graph, Law

_LAWS = {
    Law.SUBSET: r"{} \text{{ different rows, drawn uniformly}}",
    Law.SAMPLE: r"{} \text{{ rows, drawn uniformly with replacement}}",
    Law.COIN: r"1 \text{{ with probability }} {} \text{{, and otherwise }} 0",
    Law.UNIFORM: r"\text{{one of }} 1, \dots, {} \text{{, drawn uniformly}}",
    Law.GEOMETRIC: r"\text{{a geometric draw with mean }} {}",
}


@dataclass(frozen=True)
class _Sequences(Latex):
    subscripts: Mapping[Expr, str] = field(default_factory=dict)

    def _variable(self, node: Expr) -> Printed:
        if node is op.ALL_ROWS:
            return Printed([r"\{1, \dots, n\}"], Binding.ATOM)
        text = latex_letter(node.label, self.subscripts.get(node, ""), RULE_LETTERS)
        return Printed([text], Binding.ATOM)


@dataclass(frozen=True)
class _Box:
    local_values: Mapping[str, Expr]
    """The variables of the method's function, which name the parts of its formulas."""

    def draws(self, draws: Iterable[Draw]) -> list[str]:
        show, lines = _Sequences(cases=True), []
        for draw in draws:
            law = _LAWS[draw.law].format(show(draw.size, Binding.PRODUCT))
            if draw.of_rows and draw.size is op.ONE:
                law = r"\text{one row, drawn uniformly}"
            lines.append(f"{show(draw.variable)} = {law}")
        return lines

    def block(self, new: Mapping[Expr, Expr], old: Mapping[Expr, str], when: str) -> list[str]:
        """A line for each new value, after those that it uses. `old` and `when` are subscripts."""
        values = {op.LOCAL.named(k.label, k.shape): value for k, value in new.items()}
        subscripts = dict(old) | {
            name: when if k in old else "" for name, k in zip(values, new, strict=True)
        }
        whole = op.TOGETHER(*values.values())
        taken = {variable.label for variable in (*values, *whole.variables)}
        for label, value in self.local_values.items():
            if label not in taken and value not in values.values() and whole.has(value):
                values[op.LOCAL.named(label, value.shape)] = value
        names = {value: name for name, value in reversed(values.items()) if value.args}
        show = _Sequences(cases=True, subscripts=subscripts)
        lines: dict[Expr, str] = {}

        def define(name: Expr) -> None:
            value = values[name]
            value = value.with_args(*(argument.substitute(names) for argument in value.args))
            for used in value.find(op.LOCAL):
                define(used)
            lines.setdefault(name, f"{show(name)} = {show(value)}")

        for name in values:
            define(name)
        return list(lines.values())


def starts_of(graph: Graph, clock: Expr = op.ROUND) -> dict[Expr, Expr]:
    """Each where(t == 1, first, state.entry) through which alone its entry is read."""
    found = {}
    for node in graph.whole.find(op.WHERE):
        test, _, entry = node.args
        if test is op.EQUAL(clock, 1) and entry.op is op.MEMORY:
            found[node] = entry
    others = graph.whole.substitute(dict.fromkeys(found, op.ZERO))
    entries = [*found.values(), *others.variables]
    plain = {node: e for node, e in found.items() if not node.args[1].has(op.MEMORY, op.DRAW)}
    return {node: entry for node, entry in plain.items() if entries.count(entry) == 1}


def program_lines(rule: Traceable, readings: Mapping[str, str]) -> list[str]:
    """The state's start where that is not 0, and then one step, or one round with its loop."""
    graph = rule.graph(readings)
    clock = op.OUTER_ROUND if graph.loop else op.ROUND
    # A round's number has brackets, which tell it from the number of a step within the round.
    index, starts = "({})" if graph.loop else "{}", starts_of(graph, clock)
    first_time, now, then = map(index.format, (1, clock.label, f"{clock.label}+1"))
    lines = _Box({}).block(
        {entry: node.args[1] for node, entry in starts.items()},
        dict.fromkeys([op.ITERATE, *starts.values()], first_time),
        first_time,
    )
    graph = graph.rewritten(lambda value: value.substitute(starts))
    local_values = {
        name: value.substitute(starts)
        for name, value in rule.variables(readings).items()
        if value.args and value.op.role != Role.CONDITION
    }
    ending = graph.remembered | {op.ITERATE: graph.next_iterate}
    if graph.next_iterate.op is op.ADD and (descent := negated(graph.next_iterate.args[1])):
        ending[op.ITERATE] = graph.next_iterate.args[0] - descent
    if graph.output:
        ending[op.MEMORY.named("output", Shape.VECTOR)] = graph.output
    old, box = dict.fromkeys(ending, now), _Box(local_values)
    lines.append(rf"&\text{{for }} {clock.label}=1, 2, \dots")
    lines += box.draws(draw for draw in graph.draws if not draw.in_loop)
    if loop := graph.loop:
        variables, show = loop.variables, _Sequences(cases=True)
        first = {variables[name]: value for name, value in loop.first}
        following = {variables[name]: value for name, value in loop.following}
        # The function saw each variable as a scalar, and each constant of the loop as its formula.
        seen = {op.INNER.named(name): variable for name, variable in variables.items()}
        seen |= {value: v for v, value in first.items() if v not in following}
        lines += box.block(first, old | dict.fromkeys(following, ""), "1")
        box = _Box({name: value.substitute(seen) for name, value in local_values.items()})
        lines.append(rf"&\text{{for }} k=1, \dots, {show(loop.length).replace(' = ', '=')}")
        lines += box.draws(draw for draw in graph.draws if draw.in_loop)
        lines += box.block(following, old | dict.fromkeys(following, "k"), "k+1")
        lines.append(r"&\text{end for}")
        old |= dict.fromkeys(following, show(simplified(loop.kept + 1)))
    return lines + box.block(ending, old, then)
