"""A rule's graph, cut into what is computed once for a group and what for each tensor.

A round goes through four kinds of work:

1. schedules: numbers that depend only on the parameters and t;
2. totals, each over all tensors, from what is known by then;
3. numbers that depend on the totals and on the scalar state;
4. arithmetic on each tensor, with those numbers as its coefficients.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded, regrouped, separated
from theory.expressions.operations import GRADIENT, ITERATE, LOSS, MEMORY
from theory.methods.tracing import Graph
from torch_impl.optimizers.outputs import OUTPUT
from torch_impl.optimizers.programs import COPIED, Program, program


class Kind(Enum):
    SUM = "the sum of the coordinates"
    SQUARES = "the sum of their squares"
    LARGEST = "their largest absolute value"
    COUNT = "their number"


@dataclass(frozen=True)
class Stage:
    numbers: Program
    """From the schedules, the small state, the loss and the totals so far, to coefficients."""
    vectors: Program
    """From one tensor's gradient, value and state, and the coefficients, to tensors."""


@dataclass(frozen=True)
class Reduction:
    kind: Kind
    per_tensor: bool
    argument: Stage
    of_gradient: bool
    """Whether the argument is the gradient itself."""


@dataclass(frozen=True)
class Momentum:
    """An update m ← a m + b g, x ← x + c m, which can be made in place."""

    decay: int
    """The place of a among the schedules."""
    gain: int
    """The place of b among the coefficients."""
    rate: int
    """The place of c among the schedules."""


@dataclass(frozen=True, eq=False)
class Lowered:
    schedules: tuple[Expr, ...]
    scalars: tuple[str, ...]
    """The entries of the state with one value in all, whether or not the next round reads them."""
    per_tensor: tuple[str, ...]
    vectors: tuple[str, ...]
    reads_loss: bool
    reductions: tuple[Reduction, ...]
    update: Stage
    """Its numbers begin with the new scalar and per-tensor state. Its tensors are the new vector
    state, and then the step."""
    momentum: Momentum | None


@lru_cache(maxsize=64)
def lower(graph: Graph) -> Lowered:
    totals: dict[Expr, Expr] = {}

    def with_totals(node: Expr) -> Expr:
        if node.op.role == Role.REDUCTION or node is op.DIMENSION:
            return totals.setdefault(node, op.LOCAL.named(f"total {len(totals)}", node.shape))
        return node

    def prepared(expr: Expr) -> Expr:
        """The expression in the simplest operations, and with a variable for each total."""
        return regrouped(op.expanded(folded(expr))).transform(with_totals)

    scalars = {MEMORY.named(k): value for k, value in graph.assigned if value.shape == Shape.SCALAR}
    kept = graph.remembered | ({OUTPUT: graph.output} if graph.output else {})
    per_tensor, vectors = (
        [entry for entry in kept if entry.shape == wanted]
        for wanted in (Shape.TENSOR, Shape.VECTOR)
    )
    small = [*scalars, *per_tensor]
    step = prepared(graph.step)
    new = {entry: prepared((scalars | kept)[entry]) for entry in small + vectors}

    schedules = Hoisted("schedule", op.is_schedule)
    drafts = []

    def draft(numbers: list[Expr], tensors: list[Expr]) -> Hoisted:
        coefficients = Hoisted("coefficient", lambda node: node.shape < Shape.VECTOR)
        tensors = [coefficients.within(tensor) for tensor in tensors]
        numbers = [schedules.within(number) for number in [*numbers, *coefficients.symbols]]
        drafts.append((numbers, tensors, list(coefficients.symbols.values())))
        return coefficients

    kinds = [_kind(total) for total in totals]
    for _, argument in kinds:
        draft([], [argument])
    tensors = [
        COPIED(v) if v.op is MEMORY else v for v in [*(new[entry] for entry in vectors), step]
    ]
    coefficients = draft([new[entry] for entry in small], tensors)

    momentum = None
    if len(vectors) == 1 and (found := _momentum(vectors[0], new[vectors[0]], step)):
        decay, gain, rate = found
        if gain in coefficients.symbols:
            momentum = Momentum(
                schedules.place(decay), coefficients.place(gain), schedules.place(rate)
            )

    reads_loss = op.TOGETHER(step, *new.values(), *totals).has(LOSS)
    known = [*schedules.symbols.values(), *small, *([LOSS] if reads_loss else []), *totals.values()]
    leaves = [GRADIENT, ITERATE, *vectors]
    *stages, update = (
        Stage(program(known, numbers), program(leaves + symbols, tensors))
        for numbers, tensors, symbols in drafts
    )
    reductions = tuple(
        Reduction(kind, symbol.shape == Shape.TENSOR, stage, argument == GRADIENT)
        for (kind, argument), symbol, stage in zip(kinds, totals.values(), stages, strict=True)
    )
    return Lowered(
        tuple(schedules.symbols),
        tuple(entry.label for entry in scalars),
        tuple(entry.label for entry in per_tensor),
        tuple(entry.label for entry in vectors),
        reads_loss,
        reductions,
        update,
        momentum,
    )


class Hoisted:
    """Takes the largest parts that pass a test out of expressions, and leaves symbols for them."""

    def __init__(self, name: str, test: Callable[[Expr], bool]) -> None:
        self._name, self._test = name, test
        self.symbols: dict[Expr, Expr] = {}

    def place(self, node: Expr) -> int:
        self.within(node)
        return list(self.symbols).index(node)

    def within(self, expr: Expr) -> Expr:
        return expr.rewrite(self._replaced)

    def _replaced(self, node: Expr) -> Expr | None:
        if not self._test(node):
            fixed = node.op is op.POWER and node.args[1].value is not None
            return self.within(node.args[0]) ** node.args[1] if fixed else None
        if node.op.role == Role.CONDITION:
            return op.as_condition(self.within(op.as_number(node)))
        fresh = op.LOCAL.named(f"{self._name} {len(self.symbols)}", node.shape)
        return self.symbols.setdefault(node, fresh)


def _kind(total: Expr) -> tuple[Kind, Expr]:
    if total is op.DIMENSION:
        return Kind.COUNT, GRADIENT
    (argument,) = total.args
    if total.op is op.MAX_NORM:
        return Kind.LARGEST, argument
    if argument.op is op.POWER and argument.args[1].value == 2:
        return Kind.SQUARES, argument.args[0]
    if argument.op is op.MULTIPLY and argument.args[0] is argument.args[1]:
        return Kind.SQUARES, argument.args[0]
    return Kind.SUM, argument


def _momentum(memory: Expr, new: Expr, step: Expr) -> tuple[Expr, Expr, Expr] | None:
    """The a, b and c of `Momentum`, if the update has that form."""

    def factored(product: Expr) -> tuple[Expr, Expr]:
        return separated(product, lambda part: part.shape == Shape.SCALAR)

    rate, moved = factored(step)
    if new.op is not op.ADD or moved is not new:
        return None
    weights = {vector: weight for weight, vector in map(factored, new.args)}
    if set(weights) != {memory, GRADIENT}:
        return None
    decay = weights[memory]
    return (decay, weights[GRADIENT], rate) if op.is_schedule(decay * rate) else None
