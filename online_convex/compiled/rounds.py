"""The parts that both loops share: a loss, and then one round of a rule."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any

import numpy as np

from online_convex.compiled import cache
from online_convex.compiled.fusion import Fusion, Place
from online_convex.compiled.layouts import EACH, Walk
from online_convex.data.rows import Rows
from theory.expressions import Expr, Operation, Shape
from theory.expressions import operations as op
from theory.methods.tracing import Graph
from theory.settings.losses import LABEL, LOSSES, PREDICTION, Loss

Assignments = list[tuple[Place, Expr]]

_IMPORTS = """from math import inf, nan
from numpy import int64, uint64
from online_convex.compiled.functions import *
from online_convex.compiled.helpers import finite, project, project_each
from online_convex.compiled.lanes import eight, existing, one, packed, prefetch
"""
_SLOTS = {
    Shape.SCALAR: "scalars[{}]",
    Shape.TENSOR: "tensors[{}, k]",
    Shape.VECTOR: "vectors[{}, j]",
}
_FOLDS: dict[Operation, Callable[[Expr, Expr], Expr]] = {
    op.SUM: op.ADD,
    op.PEAK: op.MAXIMUM,
    op.LEAST: op.MINIMUM,
    op.LAST: lambda so_far, term: term,
}
EMPTY = {op.SUM: 0.0, op.PEAK: -np.inf, op.LEAST: np.inf, op.LAST: 0.0}
"""Each kind of statistic before the first round."""

_INPUTS = {
    op.ITERATE: Place("x[j]", Shape.VECTOR),
    op.GRADIENT: Place("gradient", Shape.VECTOR),
    op.DIMENSION: Place("float(d)"),
    op.LOSS: Place("loss"),
    PREDICTION: Place("z"),
    LABEL: Place("y"),
}


@dataclass(frozen=True)
class Program:
    """A compiled loop, with what its caller must know to feed it."""

    loop: Any
    coefficients: tuple[Expr, ...]
    slots: Mapping[Expr, tuple[Shape, int]]
    """The row of each entry of the rule's state, and of each statistic."""
    partial_sums: int
    lanes: int
    """How many runs it plays at once."""
    gathers: bool = False
    """Whether a round touches only the coordinates that its row has."""
    has_metric: bool = False
    """Whether it writes out the rule's metric, for a projection."""


class Builder:
    """Assembles a program from blocks of generated code and a template."""

    def __init__(self, lanes: int = 1, walk: Walk = EACH) -> None:
        self.lanes, self.walk = lanes, walk
        self.fusion = Fusion(("shared", "own") if lanes > 1 else ("shared",))
        self.slots: dict[Expr, tuple[Shape, int]] = {}
        self.inputs = dict(_INPUTS)

    def block(self, assignments: Assignments, walk: Walk | None = None) -> str:
        return self.fusion.block(self.inputs, assignments, walk or self.walk)

    def loss(self, loss: Loss, with_value: bool = True) -> str:
        """Code that sets `slope`, and `value` too if wanted."""
        return self.block(
            [(Place("slope"), loss.slope)] + [(Place("value"), loss.value)] * with_value
        )

    def losses(self, losses: Sequence[Loss]) -> str:
        """The same for the loss numbered `kind`."""
        branches = (
            f"{'elif' if number else 'if'} kind == {number}:\n{indent(self.loss(loss), '    ')}"
            for number, loss in enumerate(losses)
        )
        return "\n".join(["slope = value = nan", *branches])

    def assignments(self, graph: Graph, statistics: Sequence[Expr] = ()) -> Assignments:
        """What one round does to x, to the rule's state and to the statistics."""
        inputs = self.inputs
        inputs |= {entry: self.slot(entry) for entry in graph.remembered}
        outputs = [(inputs[entry], new) for entry, new in graph.remembered.items()]
        for statistic in statistics:
            (term,) = statistic.args
            so_far = op.LOCAL.named(f"so far {len(inputs)}", term.shape)
            inputs[so_far] = self.slot(statistic)
            outputs.append((inputs[so_far], _FOLDS[statistic.op](so_far, term)))
        outputs.append((inputs[op.ITERATE], op.ITERATE + graph.step))
        return outputs

    def slot(self, node: Expr) -> Place:
        row = sum(taken == node.shape for taken, _ in self.slots.values())
        self.slots[node] = (node.shape, row)
        return self.place_of(node)

    def place_of(self, node: Expr) -> Place:
        shape, row = self.slots[node]
        return Place(_SLOTS[shape].format(row), shape)

    def finish(self, template: str, **blocks: str) -> Program:
        """Put each block in place of its line `$name`, and compile."""
        source = re.sub(r"(?m)^( *)\$(\w+)$", lambda m: indent(blocks[m[2]], m[1]), template)
        loop = cache.load(_IMPORTS + source)
        coefficients, sums = tuple(self.fusion.coefficients), self.fusion.partial_sums
        return Program(loop, coefficients, self.slots, sums, self.lanes)


def loss_family(loss: Loss) -> tuple[tuple[Loss, ...], int]:
    """The losses that share a loop with this one, and its number. The built-in ones all do."""
    builtin = tuple(LOSSES.values())
    family = builtin if loss in builtin else (loss,)
    return family, family.index(loss)


def features_for_loop(rows: Rows) -> Any:
    """The features in the one form, dense or sparse, for which loops are compiled."""
    if not rows.sparse:
        return np.ascontiguousarray(rows.features)
    matrix = rows.features
    # Unsigned indices spare the loop a test for negative ones. A view costs no copy.
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.data, indices, matrix.indptr.astype(np.uint64)
