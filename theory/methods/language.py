"""What a method's function may call while it is traced: `f`, `state`, draws, `steps` and `prox`.

A call builds nodes, and tells the `Recording` of what no node holds. `graph` has their meaning.
"""

import linecache
import numbers
import sys
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

from theory.expressions import Expr, Operation, Role, Shape, terms
from theory.expressions import operations as op
from theory.expressions.terms import Rows, Term, Value
from theory.methods.graph import Draw, Graph, Law, Loop

_FIXED_IN_A_ROUND = (op.ROWS, op.OUTER_ROUND)
_CLOCKS = (*_FIXED_IN_A_ROUND, op.ROUND, op.INNER_STEP)


def _number(value: Any) -> Expr:
    return op.as_number(terms.expression(value))


class State:
    """A rule's memory. Every entry starts at 0, and takes the shape of what is assigned to it."""

    def __init__(self, shapes: Mapping[str, Shape] | None = None) -> None:
        """`shapes` has the entries that may be read, once those are known."""
        vars(self).update(__shapes__=shapes, __kind__=op.MEMORY, __entries__={})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if self.__shapes__ is not None and name not in self.__shapes__:
            raise ValueError(f"state.{name} is read but never assigned")
        known = self.__shapes__ if self.__kind__ is op.MEMORY else None
        shape = known[name] if known else Shape.SCALAR
        return _Entry(self.__entries__.get(name) or self.__kind__.named(name, shape), self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self.__entries__[name] = _number(value)


class _Entry(Term):
    """An entry of the state as it was read. A table is written through it."""

    def __init__(self, expr: Expr, state: State, name: str) -> None:
        self.expr, self._state, self._name = expr, state, name

    def __setitem__(self, rows: Rows, value: Value) -> None:
        if getattr(self._state, self._name).expr is not self.expr:
            raise ValueError(f"state.{self._name} has changed since this copy of it was read")
        self.expr = _asked(op.STORE, self.expr, _rows(rows), _number(value)).expr
        setattr(self._state, self._name, self)


@dataclass
class Recording:
    """One call of a method's function."""

    state: State
    passes: int = 2
    """How often it goes through the body of a loop, which must make no difference."""
    draws: list[Draw] = field(default_factory=list)
    lines: dict[Operation | Expr, str] = field(default_factory=dict)
    loop: Loop | None = None
    in_loop: bool = False
    at_loop: Mapping[str, Expr] = field(default_factory=dict)
    """The entries that were assigned before the loop."""
    computed_before: dict[Expr, Expr] = field(default_factory=dict)
    """The variable of the loop that holds each value worked out before it."""

    def note(self, *kinds: Operation | Expr) -> None:
        """Remember the user's line that asks for these."""
        frame = sys._getframe()
        while frame.f_globals is globals() and frame.f_back:
            frame = frame.f_back
        file, line = frame.f_code.co_filename, frame.f_lineno
        for kind in kinds:
            text = linecache.getline(file, line).strip()
            self.lines.setdefault(kind, f"  {file}, line {line}: {text}")

    def size(self, value: Value, what: str, drawn: bool = False) -> Expr:
        """A value that is known before the run, so that rows can be drawn ahead of it."""
        size = _number(value)
        allowed = {*_CLOCKS, *(draw.variable for draw in self.draws if drawn)}
        others = [v for v in size.variables if v.op is not op.PARAMETER and v not in allowed]
        if others or size.has(Role.STATEMENT):
            raise ValueError(f"{what} may depend only on the parameters, f.n, s and t")
        return size

    def draw(self, letter: str, law: Law, size: Value, what: str) -> Expr:
        earlier = sum(draw.variable.label[0] == letter for draw in self.draws)
        variable = op.DRAW.named(f"{letter}{earlier + 1}" if earlier else letter)
        self.draws.append(Draw(variable, law, self.size(size, what), self.in_loop))
        self.note(op.DRAW, variable)
        return variable

    def run_loop(self, length: Expr, kept: Expr, frame: FrameType) -> Iterator[Term]:
        """Goes through the body. If two passes differ, a plain variable carried a value."""
        if self.loop or self.in_loop:
            raise ValueError("a method may have only one inner loop")
        state, before, drawn = self.state, _locals(frame), len(self.draws)
        entries = self.at_loop = state.__entries__
        passes, self.in_loop = [], True
        for _ in range(self.passes):
            vars(state).update(__kind__=op.INNER, __entries__={})
            del self.draws[drawn:]
            yield Term(op.INNER_STEP)
            passes.append((state.__entries__, _locals(frame), self.draws[drawn:]))
        following, after, _ = passes[0]
        if passes[0] != passes[-1]:
            changed = [name for name in before if before[name] != after.get(name)]
            example = f", as state.{changed[0]} in place of {changed[0]}" if changed else ""
            raise ValueError(
                f"what one step of a loop leaves to the next must be in state{example}"
            )

        read = op.TOGETHER(*following.values()).find(op.INNER)
        results = [*following, *(name for name in entries if _is_worked_out(entries[name]))]
        names = [*results, *(variable.label for variable in read)]
        first = {name: entries.get(name) or op.MEMORY.named(name) for name in names}
        for name, value in before.items():
            if isinstance(value, Expr) and _is_worked_out(value):
                while name in first or name in entries:
                    name += "_0"
                first[name] = op.as_number(value)
                held = op.INNER.named(name, value.shape)
                is_test = value.op.role == Role.CONDITION
                self.computed_before.setdefault(value, op.as_condition(held) if is_test else held)
        body = ((name, new.substitute(self.computed_before)) for name, new in following.items())
        self.loop, self.in_loop = Loop(length, kept, tuple(first.items()), tuple(body)), False
        # Until the graph is made, results are told from what leaks out of the body by their kind.
        entries = entries | {name: op.LOCAL.named(name) for name in results}
        vars(state).update(__kind__=op.MEMORY, __entries__=entries)

    def graph(self, result: Any) -> Graph:
        if result is None:
            raise TypeError("it must return the step to add to x, such as -alpha * g")
        if self.in_loop:
            raise ValueError("it leaves its loop early. Every one of the steps must run")
        graph = Graph(_number(result), tuple(self.state.__entries__.items()))
        if not self.loop:
            return replace(graph, draws=tuple(self.draws))
        inside = [draw.variable for draw in self.draws if draw.in_loop]
        if graph.whole.has(op.INNER, op.INNER_STEP, *inside):
            raise ValueError("what is used after a loop must be put in state within it")
        results = {v: op.INNER.named(v.label) for v in graph.whole.find(op.LOCAL)}
        graph = graph.rewritten(lambda value: value.substitute(self.computed_before | results))
        read = op.TOGETHER(graph.whole, *dict(self.loop.following).values()).find(op.INNER)
        used = {variable.label for variable in read}
        loop = replace(self.loop, first=tuple(e for e in self.loop.first if e[0] in used))
        sizes = [loop.length, loop.kept, *(d.size for d in self.draws if not d.in_loop)]
        if op.TOGETHER(graph.whole, *dict(loop.first).values(), *sizes).has(op.ROUND):
            raise ValueError("t counts the steps of its loop. Outside the loop, use the round s")
        return replace(graph, draws=tuple(self.draws), loop=loop)


RECORDING: ContextVar[Recording] = ContextVar("recording")


def _recording() -> Recording:
    if (found := RECORDING.get(None)) is None:
        raise TypeError("this can be called only within a function that @rule decorates")
    return found


def _locals(frame: FrameType) -> dict[str, Any]:
    """The traced values and the numbers among a function's variables."""
    return {
        name: value if isinstance(value, numbers.Real) else value.expr
        for name, value in frame.f_locals.items()
        if isinstance(value, Term | Rows | numbers.Real)
    }


def _is_worked_out(value: Expr) -> bool:
    """Whether it is more than a variable, a row, or a formula in the parameters and the draws."""
    plain = all(v.op in (op.PARAMETER, op.DRAW) or v in _FIXED_IN_A_ROUND for v in value.variables)
    costly = value.has(Role.STATEMENT) and value.op is not op.ROW_AT
    return bool(value.args) and (costly or not plain)


def _asked(operation: Operation, *arguments: Expr) -> Term:
    _recording().note(operation)
    return Term(terms.checked(operation(*arguments)))


def _rows(rows: Any) -> Expr:
    if not isinstance(rows, Rows):
        raise TypeError("rows come from f.draw(), as in i = f.draw()")
    if rows.expr.op is op.ROW_AT:
        _recording().size(Term(rows.expr.args[1]), "the place of a row among those drawn")
    return rows.expr


class Objective:
    """The `f` that a method may ask for: the mean of the losses of `n` rows."""

    @property
    def n(self) -> Term:
        return Term(op.ROWS)

    def draw(self, size: Value = 1, *, replace: bool = False) -> Rows:
        """Rows drawn uniformly, which all differ unless `replace` is set."""
        letter = "i" if _number(size) is op.ONE else "I"
        law = Law.SAMPLE if replace else Law.SUBSET
        return Rows(_recording().draw(letter, law, size, "the size of a draw"))

    def grad(self, point: Value, rows: Rows | None = None) -> Term:
        """The mean gradient of these rows at the point, or that of all rows."""
        if rows is None:
            return _asked(op.FULL_GRADIENT, _number(point))
        return _asked(op.BATCH_GRADIENT, _number(point), _rows(rows))

    def loss(self, point: Value, rows: Rows | None = None) -> Term:
        """The mean loss of these rows at the point, or that of all rows."""
        if rows is None:
            return _asked(op.OBJECTIVE, _number(point))
        return _asked(op.BATCH_LOSS, _number(point), _rows(rows))

    def table(self, point: Value, rows: Rows | None = None) -> Term:
        """The gradient of each of these rows at the point, or of every row. Index it by rows."""
        return _asked(op.TABLE, _number(point), op.ALL_ROWS if rows is None else _rows(rows))

    def sum(self, table: Term) -> Term:
        """The sum of a table's vectors."""
        return _asked(op.TABLE_SUM, _number(table))

    def mean(self, table: Term) -> Term:
        """The mean of a table's vectors."""
        recording, held = _recording(), _number(table)
        if held.op in (op.INNER, op.LOCAL):
            held = recording.at_loop.get(held.label, held)
        rows = held.args[1] if held.op is op.TABLE else op.ALL_ROWS
        size = Graph(op.ZERO, draws=tuple(recording.draws)).size_of(rows)
        return self.sum(table) / Term(size)


def prox(point: Value, step: Value) -> Term:
    """The proximal point of the problem's penalty h: it minimises step·h(w) + ‖w - point‖²/2."""
    return _asked(op.PROX, _number(point), _number(step))


def coin(probability: Value) -> Term:
    """A condition that holds with this probability."""
    return Term(_recording().draw("c", Law.COIN, probability, "a probability")) == 1


def uniform(count: Value) -> Term:
    """One of the whole numbers 1 to `count`, each as likely."""
    return Term(_recording().draw("r", Law.UNIFORM, count, "the range of a draw"))


def geometric(mean: Value) -> Term:
    """One of 0, 1, 2, ..., from the geometric distribution that has this mean."""
    return Term(_recording().draw("N", Law.GEOMETRIC, mean, "the mean of a draw"))


def steps(count: Value, keep: "Value | None" = None) -> Iterator[Term]:
    """The inner loop of a round: `for k in steps(count)` counts k from 1.

    With `keep`, the state after the loop is as that step left it. Step 0 is the loop's start.
    """
    recording = _recording()
    recording.note(op.INNER)
    length = recording.size(count, "the length of a loop", drawn=True)
    kept = length if keep is None else recording.size(keep, "the step to keep", drawn=True)
    return recording.run_loop(length, kept, sys._getframe(1))
