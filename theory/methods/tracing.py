"""A rule's function called with variables, which gives its expression graph."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from types import FrameType
from typing import Any

from theory.errors import InputError
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.terms import FUNCTIONS, Term
from theory.methods.graph import Graph
from theory.methods.language import RECORDING, Objective, Recording, State
from theory.methods.tables import check_tables

INPUTS = {"g": op.GRADIENT, "x": op.ITERATE, "loss": op.LOSS, "t": op.ROUND}
FINITE_SUM_INPUTS = {"f": Objective(), "s": Term(op.OUTER_ROUND)}
"""Arguments that a rule is given unless it has parameters of these names."""

_USE_OF_A_VALUE = (
    "a traced value",
    f"It takes + - * / ** and these functions of optaudit: {', '.join(FUNCTIONS)}",
)
_USES = {
    "Term": _USE_OF_A_VALUE,
    "_Entry": _USE_OF_A_VALUE,
    "State": ("the state", "Write its entries as state.m, which is 0 until it is assigned"),
    "Objective": ("f", f"It has {', '.join(k for k in vars(Objective) if k[0] != '_')}"),
    "Rows": ("a draw of rows", "Pass it to f.grad, or use it as the index of a table"),
    "Rule": ("a rule", "Put what two rules share in a plain function"),
}
"""For each class that Python's own errors may name, what a user calls it and how it is used."""


def trace(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Graph:
    """Call a rule's function with its parameters and readings, and variables for the rest."""
    wanted = inspect.signature(function).parameters

    def call(recording: Recording) -> Graph:
        inputs = {name: Term(variable) for name, variable in INPUTS.items()} | FINITE_SUM_INPUTS
        inputs["state"] = recording.state
        token = RECORDING.set(recording)
        try:
            result = function(**{k: v for k, v in inputs.items() if k in wanted} | dict(arguments))
        finally:
            RECORDING.reset(token)
        return shaped(recording.graph(result))

    first = Recording(State())
    try:
        graph = call(first)
        # A second call stops at the line that reads a misspelt entry, and exposes hidden state.
        shapes = {name: value.shape for name, value in graph.assigned}
        if call(Recording(State(shapes), passes=3)) != graph:
            raise ValueError("two calls differ. It must not draw random numbers or keep a counter")
        require_vectors(graph.whole)
        if graph.whole.has(op.TABLE, op.STORE, op.LOOKUP, op.TABLE_SUM):
            check_tables(graph)
    except Exception as error:
        code = function.__code__
        place = locate(error, code.co_filename, code.co_firstlineno)
        raise InputError(
            f"cannot trace the rule {function.__name__}: {_said(error)}\n{place}"
        ) from None
    return replace(graph, lines=first.lines)


def _said(error: Exception) -> str:
    """The error's message, in the words of the manual."""
    classes = re.compile(rf"(?:'|type )({'|'.join(_USES)})\b'?(?: object)?")
    first = classes.search(str(error))
    if not (first and isinstance(error, AttributeError | TypeError)):
        return str(error)
    reworded = classes.sub(lambda found: _USES[found[1]][0], str(error))
    _, advice = _USES[first[1]]
    return f"{reworded}. {advice}"


@lru_cache(maxsize=256)
def shaped(graph: Graph) -> Graph:
    """An entry is a scalar until something wider flows into it, which may take several rounds."""
    widest = [op.MEMORY.named(name, value.shape) for name, value in graph.assigned]
    widest += graph.loop.variables.values() if graph.loop else ()
    new = {
        variable.op.named(variable.label, narrower): variable
        for variable in widest
        for narrower in Shape
        if narrower < variable.shape
    }
    wider = graph.rewritten(lambda value: value.substitute(new))
    return graph if wider == graph else shaped(wider)


@lru_cache(maxsize=256)
def require_vectors(expr: Expr) -> None:
    """A sum over the coordinates of a scalar could mean that scalar, or d times it."""
    for node in expr.find(Role.REDUCTION):
        narrow = [a for a in node.args if a.shape < Shape.VECTOR and a is not op.ZERO]
        if narrow and node.op is not op.MAX_NORM:
            raise ValueError(f"{node.op} needs a vector. For the size of a scalar use abs")


def places(
    function: Callable[..., Any], arguments: Mapping[str, Any]
) -> dict[str, tuple[str, int]]:
    """The file and line that assign each entry of the state, and for "step" that return it."""
    found = {}

    def watch(frame: FrameType, event: str, value: Any) -> None:
        if event == "call" and frame.f_code is State.__setattr__.__code__ and frame.f_back:
            found[frame.f_locals["name"]] = frame.f_back.f_code.co_filename, frame.f_back.f_lineno
        elif event == "return" and frame.f_code is function.__code__:
            found["step"] = frame.f_code.co_filename, frame.f_lineno

    with watching(watch):
        trace(function, arguments)
    return found


@contextmanager
def watching(watch: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    """Within it, `watch` is told of every call and return."""
    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(before)


def locate(error: Exception, filename: str, default_line: int) -> str:
    """The last line of a user's file that led to an error, as a traceback would show it."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
    frame = frames[-1] if frames else traceback.FrameSummary(filename, default_line, "")
    return f"  {filename}, line {frame.lineno}: {frame.line}"
