"""One round of a method as linear maps, read off its graph.

Every vector of the round is a `Weights` of leaves. A leaf is x, a vector of the state as the
round before left it, or the answer to a `Call`: a gradient, a proximal step, or a vector times a
gain that is not linear. The coefficients are exact expressions in t and the parameters.
"""

import linecache
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, lru_cache, reduce
from types import FrameType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from theory.catalogue import find_method
from theory.errors import InputError
from theory.expressions import Expr, Role, Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import derivative, folded, separated, simplified
from theory.expressions.evaluation import approximate
from theory.expressions.operations import GRADIENT, ITERATE, ONE, ROUND, ZERO
from theory.expressions.printing import written
from theory.expressions.terms import Term
from theory.methods.parameters import choose_readings
from theory.methods.rule import Rule
from theory.methods.tracing import Graph
from theory.settings import Statement

Weights: TypeAlias = dict[Expr, Expr]
"""The coefficient of each leaf. One that is plainly 0 is left out."""


class Oracle(Enum):
    GRADIENT = auto()
    PROX = auto()
    GAIN = auto()


@dataclass(frozen=True)
class Call:
    """A vector that is not linear in the leaves before it."""

    oracle: Oracle
    answer: Expr
    """Its leaf: the graph's own node, or for a gain the product of `factor` and the vector."""
    argument: Weights
    """The point of a gradient or a proximal step, or the vector that a gain multiplies."""
    factor: Expr = ONE
    """The length of a proximal step, or the gain, which may depend on anything."""


class NotLinear(InputError):
    """A part of a rule that is neither linear nor a call. The message gives the user's line."""


@dataclass(frozen=True)
class LinearForm:
    """A round. The state starts at 0, and whatever cannot reach x or the output is left out."""

    calls: tuple[Call, ...]
    """In an order in which each needs only those before it."""
    following: dict[Expr, Weights]
    """The next value of x, before any projection, and then of each vector of the state."""
    output: Weights
    """`state.output`, or else the next x."""
    counters: dict[Expr, Expr]
    """Scalars of the state that follow from t and the parameters alone, with their next values.
    Coefficients may use them, as FISTA's original momentum uses its θ."""

    def of(self, oracle: Oracle) -> tuple[Call, ...]:
        return tuple(call for call in self.calls if call.oracle is oracle)

    @property
    def coefficients(self) -> Expr:
        """All of them and the proximal steps' lengths as one node, to ask what they depend on."""
        vectors = (*self.following.values(), self.output, *(call.argument for call in self.calls))
        lengths = (call.factor for call in self.of(Oracle.PROX))
        return op.TOGETHER(*(weight for vector in vectors for weight in vector.values()), *lengths)

    def substitute(self, values: Mapping[Expr, Expr]) -> "LinearForm":
        """With values for parameters, constants or t. The leaves keep their nodes."""

        def put(vector: Weights) -> Weights:
            return _without_zeros({k: folded(v.substitute(values)) for k, v in vector.items()})

        calls = [
            replace(call, argument=put(call.argument), factor=call.factor.substitute(values))
            for call in self.calls
        ]
        following = {entry: put(vector) for entry, vector in self.following.items()}
        counters = {entry: folded(new.substitute(values)) for entry, new in self.counters.items()}
        return LinearForm(tuple(calls), following, put(self.output), counters)._pruned()

    def settled(self, latest: float = math.inf) -> tuple[int, "LinearForm"]:
        """The round from which tests such as t == 1 or t < 10 keep their outcome, and that round.

        A parameter that such a test reads must have its value first. A test that is still open in
        the `latest` round stays as it is.
        """
        start, outcomes = 1, {}
        for node in self.coefficients.find(*op.COMPARISONS, op.MINIMUM, op.MAXIMUM):
            gap = simplified(op.SUBTRACT(*node.args))
            if gap.variables != {ROUND} or gap.has(op.FLOOR, op.CEIL, op.MODULO, op.SIGN):
                continue
            slope = simplified(derivative(gap, ROUND))
            if slope.variables or not approximate(slope):
                continue
            crossing = -approximate(gap.substitute({ROUND: ZERO})) / approximate(slope)
            if (own := math.floor(round(crossing, 9)) + 1) > latest:
                continue
            start = max(start, own)
            late = folded(node.op(math.copysign(1, approximate(slope)), 0))
            is_test = node.op.role == Role.CONDITION
            outcomes[node] = late if is_test else node.args[late is ZERO]
        return start, self.substitute(outcomes)

    def gains_multiplied_out(self, as_one: bool = False) -> "LinearForm":
        """With each gain, or with 1 for it, among the coefficients instead of the calls."""
        gains: dict[Expr, Weights] = {}

        def put(vector: Weights) -> Weights:
            whole: Weights = {}
            for leaf, weight in vector.items():
                for inner, own in gains.get(leaf, {leaf: ONE}).items():
                    whole[inner] = folded(whole.get(inner, ZERO) + weight * own)
            return whole

        calls = []
        for call in self.calls:
            if call.oracle is Oracle.GAIN:
                factor = ONE if as_one else call.factor
                gains[call.answer] = {k: factor * v for k, v in put(call.argument).items()}
            else:
                calls.append(replace(call, argument=put(call.argument)))
        following = {entry: put(new) for entry, new in self.following.items()}
        return LinearForm(tuple(calls), following, put(self.output), self.counters)

    def _pruned(self) -> "LinearForm":
        """Without the calls that nothing reads. The state stays, since other rounds may read it."""
        read = set(self.output).union(*self.following.values())
        kept: list[Call] = []
        for call in reversed(self.calls):
            if call.answer in read:
                kept.insert(0, call)
                read.update(call.argument)
        return replace(self, calls=tuple(kept))


def linear_form(rule: Rule, readings: Mapping[str, str]) -> LinearForm:
    """The rule's round, with symbolic parameters. It raises `NotLinear` if there is none."""
    try:
        return _read(rule.graph(readings))
    except _Obstacle as obstacle:
        (node,) = obstacle.args
        line = line_of(node, rule, readings)
        part = written(node) if node.size <= _LONGEST_QUOTE else f"its {node.op.name}"
        raise NotLinear(f"{part} is not linear, in {line}") from None


@lru_cache(maxsize=8)
def stated_form(statement: Statement) -> LinearForm:
    """That of a claim's method on a smooth function, with the values that the claim fixes."""
    rule = find_method(statement.claim.method)
    return linear_form(rule, choose_readings(rule, statement.claim.readings)).substitute(
        statement.fixed
    )


_LONGEST_QUOTE = 12
"""A part with more nodes than this is easier to find by its line than to read written out."""


def line_of(node: Expr, rule: Rule, readings: Mapping[str, str]) -> str:
    """The line of the rule that computes the node, or else its first, as a traceback gives it."""
    code = rule.function.__code__
    places = []

    def watch(frame: FrameType | None, event: str, value: Any) -> None:
        if event == "return" and isinstance(value, Term) and value.expr is node:
            while frame and frame.f_globals.get("__name__") == Term.__module__:
                frame = frame.f_back
            if frame:
                places.append((frame.f_code.co_filename, frame.f_lineno))

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        rule.graph(readings)
    finally:
        sys.setprofile(before)
    file, line = places[0] if places else (code.co_filename, code.co_firstlineno)
    return f"{file}, line {line}: {linecache.getline(file, line).strip()}"


class _Obstacle(Exception):
    """Carries the first node that is not linear."""


def _without_zeros(vector: Weights) -> Weights:
    return {leaf: weight for leaf, weight in vector.items() if simplified(weight) is not ZERO}


def _merged(operation: Callable[..., Expr], *vectors: Weights) -> Weights:
    """The operation on each leaf's coefficients."""
    leaves = dict.fromkeys(leaf for vector in vectors for leaf in vector)
    return _without_zeros(
        {leaf: folded(operation(*(v.get(leaf, ZERO) for v in vectors))) for leaf in leaves}
    )


def _counters(graph: Graph) -> dict[Expr, Expr]:
    found = {entry: new for entry, new in graph.remembered.items() if entry.shape == Shape.SCALAR}
    for _ in graph.remembered:
        found = {entry: new for entry, new in found.items() if _is_known(new, found)}
    return found


def _is_known(node: Expr, counters: Mapping[Expr, Expr]) -> bool:
    """Whether a node has its value before the method has seen any problem."""
    others = (variable for variable in node.variables if variable not in counters)
    return not node.has(Role.STATEMENT) and all(map(op.is_schedule, others))


def _read(graph: Graph) -> LinearForm:
    counters, calls = _counters(graph), dict[Expr, Call]()

    def known(node: Expr) -> bool:
        return _is_known(node, counters)

    def called(oracle: Oracle, answer: Expr, argument: Expr, factor: Expr = ONE) -> Weights:
        calls[answer] = Call(oracle, answer, linear(argument), factor)
        return {answer: ONE}

    def scaled(factor: Expr, vector: Expr) -> Weights:
        weight, gain = separated(factor, known)
        inner = linear(vector) if gain is ONE else called(Oracle.GAIN, gain * vector, vector, gain)
        return _merged(lambda own: weight * own, inner)

    @cache
    def linear(node: Expr) -> Weights:
        kind, args = node.op, node.args
        vectors = [argument for argument in args if argument.shape == Shape.VECTOR]
        if node.shape < Shape.VECTOR:
            if simplified(node) is ZERO:
                return {}
        elif node is ITERATE or kind is op.MEMORY:
            return {node: ONE}
        elif node is GRADIENT or kind is op.FULL_GRADIENT:
            return called(Oracle.GRADIENT, node, args[0] if args else ITERATE)
        elif kind is op.PROX and known(args[1]):
            return called(Oracle.PROX, node, *args)
        elif kind in (op.ADD, op.SUBTRACT, op.NEGATIVE):
            if all(a in vectors or simplified(a) is ZERO for a in args):
                return _merged(kind, *map(linear, args))
        elif kind is op.MULTIPLY and len(vectors) == 1:
            return scaled(reduce(kind, [a for a in args if a not in vectors]), *vectors)
        elif kind is op.DIVIDE and args[1].shape < Shape.VECTOR:
            if known(args[1]):
                return _merged(lambda weight: weight / args[1], linear(args[0]))
            return scaled(1 / args[1], args[0])
        elif kind is op.WHERE and known(args[0]):
            return _merged(lambda a, b: kind(args[0], a, b), *map(linear, args[1:]))
        elif kind is op.WHERE and args[0].shape < Shape.VECTOR:
            change = scaled(op.as_number(args[0]), args[1] - args[2])
            return _merged(op.ADD, linear(args[2]), change)
        for vector in vectors:
            if vector.op.role != Role.CONDITION:
                linear(vector)
        raise _Obstacle(node)

    following = {ITERATE: _merged(op.ADD, linear(ITERATE), linear(graph.step))}
    output = linear(graph.output) if graph.output else following[ITERATE]
    remembered = graph.remembered
    for _ in remembered:
        read = set(output).union(*following.values(), *(c.argument for c in calls.values()))
        following |= {entry: linear(new) for entry, new in remembered.items() if entry in read}
    if graph.metric is not None:
        raise _Obstacle(graph.metric)
    form = LinearForm(tuple(calls.values()), following, output, counters)._pruned()
    used = form.coefficients.variables
    for _ in counters:
        used = used.union(*(new.variables for entry, new in counters.items() if entry in used))
    return replace(form, counters={e: new for e, new in counters.items() if e in used})


Coordinates: TypeAlias = NDArray[Any]
"""A vector, as its coordinates in some basis. The entries may be floats or exact numbers."""


def play(
    form: LinearForm,
    state: Mapping[Expr, Coordinates],
    answer: Callable[[Call, Coordinates], Coordinates],
    value: Callable[[Expr], Any] = approximate,
) -> tuple[dict[Expr, Coordinates], Coordinates]:
    """The state after one round, and the round's output.

    `state` has x and each vector of the state. `answer` takes a call and its argument, and `value`
    makes a number of a coefficient.
    """
    leaves = dict(state)
    zero = value(number(0)) * state[ITERATE]

    def combined(vector: Weights) -> Coordinates:
        return sum((leaves[leaf] * value(weight) for leaf, weight in vector.items()), zero)

    for call in form.calls:
        leaves[call.answer] = answer(call, combined(call.argument))
    return {entry: combined(new) for entry, new in form.following.items()}, combined(form.output)


def started(form: LinearForm, first: Coordinates) -> dict[Expr, Coordinates]:
    """The state before round 1, where x is `first`."""
    return {entry: first if entry is ITERATE else np.zeros_like(first) for entry in form.following}
