"""The parts that both loops share: a loss, then one round of a rule, and the arrays they use."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any

import numpy as np
import sympy

from online_convex.compiled import cache
from online_convex.compiled.fusion import Fusion, Place
from online_convex.rows import Array, Rows
from theory import nodes
from theory.losses import LABEL, LOSSES, PREDICTION, Loss
from theory.nodes import Expr, Level
from theory.tracing import Graph

_HEADER = """import math
import numpy as np
from online_convex.compiled.helpers import accumulate, finite, project
"""
_SLOTS = {
    Level.SCALAR: "scalars[{}]",
    Level.TENSOR: "tensors[{}, k]",
    Level.VECTOR: "vectors[{}, j]",
}
_FOLDS = {nodes.Sum: sympy.Add, nodes.Peak: nodes.Maximum, nodes.Least: nodes.Minimum}

_INPUTS = {
    nodes.ITERATE: Place("x[j]", Level.VECTOR),
    nodes.GRADIENT: Place("gradient", Level.VECTOR),
    nodes.DIMENSION: Place("float(d)"),
    nodes.LOSS: Place("loss"),
    PREDICTION: Place("z"),
    LABEL: Place("y"),
}


@dataclass(frozen=True)
class Program:
    """A compiled loop, with what its caller must know to feed it."""

    loop: Any
    coefficients: tuple[Expr, ...]
    slots: Mapping[Expr, tuple[Level, int]]
    """The row of each entry of the rule's state, and of each statistic."""
    partial_sums: int
    has_metric: bool


class Builder:
    """Assembles a program from blocks of generated code and a template."""

    def __init__(self) -> None:
        self.fusion = Fusion()
        self.slots: dict[Expr, tuple[Level, int]] = {}
        self.has_metric = False
        self.inputs = dict(_INPUTS)

    def levels(self) -> dict[Expr, Level]:
        return {node: place.level for node, place in self.inputs.items()}

    def block(self, assignments: Sequence[tuple[Place, Expr]]) -> str:
        return self.fusion.block(self.inputs, assignments)

    def losses(self, losses: Sequence[Loss], with_value: bool) -> str:
        """Code that sets `slope`, and `value` too if wanted, for the loss numbered `kind`."""
        branches = []
        for number, loss in enumerate(losses):
            outputs = [(Place("slope"), loss.slope)] + [(Place("value"), loss.value)] * with_value
            body = indent(self.block(outputs), "    ")
            branches.append(f"{'elif' if number else 'if'} kind == {number}:\n{body}")
        return "\n".join(["slope = value = math.nan", *branches])

    def assignments(self, graph: Graph, statistics: Sequence[Expr] = ()) -> list[tuple[Place, Expr]]:
        """What one round does to x, to the rule's state and to the statistics."""
        inputs = self.inputs
        inputs |= {entry: self._slot(entry, level) for entry, level in graph.remembered}
        levels = self.levels()
        assigned = dict(graph.assigned)
        outputs = [(inputs[entry], assigned[entry.name]) for entry, _ in graph.remembered]
        for statistic in statistics:
            (term,) = statistic.args
            so_far = sympy.Symbol(f"so far {len(inputs)}")
            inputs[so_far] = self._slot(statistic, nodes.level_of(term, levels))
            outputs.append((inputs[so_far], _FOLDS[type(statistic)](so_far, term)))
        self.has_metric = graph.metric is not None and nodes.level_of(graph.metric, levels) > 0
        if self.has_metric:
            outputs.append((Place("metric[j]", Level.VECTOR), graph.metric))
        outputs.append((inputs[nodes.ITERATE], nodes.ITERATE + graph.step))
        return outputs

    def _slot(self, node: Expr, level: Level) -> Place:
        row = sum(taken == level for taken, _ in self.slots.values())
        self.slots[node] = (level, row)
        return Place(_SLOTS[level].format(row), level)

    def finish(self, template: str, **blocks: str) -> Program:
        """Put each block in place of its line `$name`, and compile."""
        source = re.sub(r"(?m)^( *)\$(\w+)$", lambda m: indent(blocks[m[2]], m[1]), template)
        loop, fusion = cache.load(_HEADER + source), self.fusion
        return Program(
            loop, tuple(fusion.coefficients), self.slots, fusion.partial_sums, self.has_metric
        )


def loss_family(loss: Loss, smooth: bool = False) -> tuple[tuple[Loss, ...], int]:
    """The losses that share a loop with this one, and its number. The built-in ones all do."""
    builtin = tuple(other for other in LOSSES.values() if other.smoothness or not smooth)
    family = builtin if loss in builtin else (loss,)
    return family, family.index(loss)


def features_for_loop(rows: Rows) -> Any:
    """The features in the one form, dense or sparse, for which loops are compiled."""
    if not rows.sparse:
        return rows.features
    matrix = rows.features
    return matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uint64)


class Registers:
    """Everything that a program changes as it runs, as views of one buffer."""

    def __init__(self, program: Program, start: Array, tensors: Sequence[int]) -> None:
        self._slots, self._sizes = program.slots, tensors
        rows = [sum(taken == level for taken, _ in program.slots.values()) for level in Level]
        # Rows of vectors start on a cache line, or every wide load would straddle two.
        width = -(-len(start) // 8) * 8
        wide = width * (rows[Level.VECTOR] + 1)
        size = wide + rows[Level.SCALAR] + rows[Level.TENSOR] * len(tensors)
        raw = np.zeros(size + 8)
        self.buffer = raw[-raw.ctypes.data // 8 % 8 :][:size]
        self.x = self.buffer[: len(start)]
        self.x[:] = start
        self._levels = (
            self.buffer[wide : wide + rows[Level.SCALAR]],
            self.buffer[wide + rows[Level.SCALAR] :].reshape(-1, len(tensors)),
            self.buffer[width:wide].reshape(-1, width),
        )
        self.arguments = (
            self.x,
            *self._levels,
            np.empty((program.partial_sums, len(tensors))),
            np.empty(len(start) * program.has_metric),
            np.cumsum([0, *tensors]).astype(np.uint64),
        )

    def __getitem__(self, node: Expr) -> Array:
        """A view of an entry of the state or of a statistic."""
        level, row = self._slots[node]
        return self._levels[level][row : row + 1].reshape(-1)[: len(self.x)]

    def spread(self, node: Expr, values: Array) -> Array:
        """Values that belong to a node, with each tensor's repeated for all its coordinates."""
        return np.repeat(values, self._sizes) if self._slots[node][0] == Level.TENSOR else values

    def finite(self) -> bool:
        """Whether the iterate and the rule's state have not overflowed."""
        state = [self[node] for node in self._slots if isinstance(node, nodes.Memory)]
        return all(np.isfinite(part).all() for part in (self.x, *state))
