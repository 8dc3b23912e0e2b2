"""Source text for a set of assignments, fused into as few passes over the coordinates as possible.

A reduction such as a norm ends a pass, since nothing that needs it can start sooner. Within a pass
each node is computed at its own shape: scalars before the loop, and a tensor's values once for the
tensor. Vectors are recomputed in each pass rather than stored, and written only in the last.
"""

from collections.abc import Mapping, Sequence
from itertools import count
from textwrap import indent
from typing import NamedTuple

from online_convex.compiled.layouts import Walk
from theory.errors import InputError
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded, regrouped
from theory.expressions.evaluation import constant_value

_FORMS = {
    op.NOT: "not {0}",
    op.NEGATIVE: "-1.0 * {0}",
    op.WHERE: "select({0}, {1}, {2})",
    op.ABS: "absolute({0})",
}
_LONGEST_PRODUCT = 4
"""A whole power up to this is written as a product."""
_ENTRY = "{0}[uint64({0}_places[{1}, 0] + {0}_places[{1}, 1] * i)]"


class Place(NamedTuple):
    """Where a value lives: text that may use the coordinate j or the tensor k."""

    code: str
    shape: Shape = Shape.SCALAR


def prepared(expr: Expr) -> Expr:
    """The expression as a loop computes it."""
    return regrouped(folded(expr))


class Fusion:
    """Writes the blocks of one loop, and collects what they need from outside."""

    def __init__(self, tables: Sequence[str]) -> None:
        self.tables = tables
        self.coefficients: list[Expr] = []
        """What depends only on parameters and t, as the product of an entry of each table."""
        self.partial_sums = 0
        """How many rows of `parts` hold sums over tensors."""
        self.names = (f"v{number}" for number in count())

    def block(
        self, inputs: Mapping[Expr, Place], outputs: Sequence[tuple[Place, Expr]], walk: Walk
    ) -> str:
        """Code that makes all the assignments at once: each reads the old values."""
        return _Block(self, inputs, walk).write([(p, prepared(expr)) for p, expr in outputs])


class _Block:
    def __init__(self, fusion: Fusion, inputs: Mapping[Expr, Place], walk: Walk) -> None:
        self.fusion, self.inputs, self.walk = fusion, dict(inputs), walk
        self.stages: dict[Expr, int] = {}
        self.done: dict[Expr, str] = {}
        self.lines: dict[Shape, list[str]] = {shape: [] for shape in Shape}

    def write(self, outputs: Sequence[tuple[Place, Expr]]) -> str:
        stages = [self.stage(expr) for _, expr in outputs]
        reductions = [node for node in self.stages if _is_reduction(node)]
        wide = [(place, expr) for place, expr in outputs if place.shape > Shape.SCALAR]
        last = max([-1, *(self.stage(expr) for _, expr in wide), *(stage - 1 for stage in stages)])
        text = [
            self.one_pass(
                [node for node in reductions if self.stage(node) == stage + 1],
                wide if stage == last else [],
            )
            for stage in range(last + 1)
        ]
        scalars = [(place.code, self.code(expr)) for place, expr in outputs if not place.shape]
        text += self.lines[Shape.SCALAR] + [f"{target} = {value}" for target, value in scalars]
        return "\n".join(text)

    def stage(self, node: Expr) -> int:
        """How many passes must end before the node is known."""
        if node not in self.stages:
            if node in self.inputs:
                return 0
            parts = [op.expanded_once(node)] if node.op.meaning else node.args
            self.stages[node] = max(map(self.stage, parts), default=0) + _is_reduction(node)
        return self.stages[node]

    def one_pass(self, reductions: list[Expr], outputs: list[tuple[Place, Expr]]) -> str:
        after_tensor, afterwards, walk = [], [], self.walk
        for node in reductions:
            term, name = self.code(node.args[0]), next(self.fusion.names)
            self.lines[node.shape].append(f"{name} = 0.0")
            total = node.op is not op.MAX_NORM
            if walk.by_eights:
                term = f"select(live, {term}, 0.0)"
            update = walk.add.format(name, term) if total else f"maximum({name}, absolute({term}))"
            self.lines[Shape.VECTOR].append(f"{name} = {update}")
            if node.shape == Shape.TENSOR:
                stored = f"parts[{self.fusion.partial_sums}, k]"
                self.fusion.partial_sums += 1
                after_tensor.append(f"{stored} = {name}")
                name = stored
            elif walk.by_eights:
                afterwards.append(f"{name}_ = {'summed' if total else 'largest'}({name})")
                name += "_"
            self.inputs[node] = Place(name, node.shape)
        for place, value in [(place, self.code(expr)) for place, expr in outputs]:
            lines = self.lines[Shape.VECTOR] if place.shape == Shape.VECTOR else after_tensor
            lines.append(f"{place.code} = {value}")

        scalar, tensor, vector = self.lines.values()
        self.lines = {shape: [] for shape in Shape}
        self.done = {node: name for node, name in self.done.items() if not node.shape}
        if tensor or after_tensor:
            inner = _loop("for j in range(edges[k], edges[k + 1]):", vector)
            loop = _loop("for k in range(len(edges) - 1):", [*tensor, inner, *after_tensor])
        else:
            loop = _loop(walk.header, vector)
        return "\n".join([*scalar, loop, *afterwards])

    def code(self, node: Expr) -> str:
        """A name or a literal for the node, with the lines that compute it added at its shape."""
        if (value := constant_value(node)) is not None:
            return f"({value.item()!r})"
        if node not in self.done:
            self.done[node] = self.assign(node.shape, self.formula(node))
        return self.done[node]

    def assign(self, shape: Shape, formula: str) -> str:
        if formula in self.done.values():
            return formula
        name = next(self.fusion.names)
        self.lines[shape].append(f"{name} = {formula}")
        return name

    def formula(self, node: Expr) -> str:
        if node in self.inputs:
            return self.inputs[node].code
        if node.op.role != Role.CONDITION and node.variables and op.is_schedule(node):
            if node not in self.fusion.coefficients:
                self.fusion.coefficients.append(node)
            row = self.fusion.coefficients.index(node)
            return " * ".join(_ENTRY.format(table, row) for table in self.fusion.tables)
        if node.op.meaning:
            return self.code(op.expanded_once(node))
        if node.op is op.POWER:
            return self.power(*node.args)
        arguments = [self.code(argument) for argument in node.args]
        if node.op in _FORMS:
            return _FORMS[node.op].format(*arguments)
        if node.op.sign:
            return f" {node.op.sign} ".join(arguments)
        if node.op.library:
            return f"{node.op.library}({', '.join(arguments)})"
        raise InputError(f"{node.label or node.op} has no meaning within one round")

    def power(self, base: Expr, exponent: Expr) -> str:
        if exponent.value in (-0.5, *range(-_LONGEST_PRODUCT, 0)):
            return f"1.0 / {self.code(folded(base**-exponent))}"
        if exponent.value in range(1, _LONGEST_PRODUCT + 1):
            return " * ".join([self.code(base)] * int(exponent.label))
        if exponent.value == 0.5:
            return f"sqrt({self.code(base)})"
        function = "power" if base.shape or exponent.shape else "quick_power"
        return f"{function}({self.code(base)}, {self.code(exponent)})"


def _is_reduction(node: Expr) -> bool:
    return node.op.role == Role.REDUCTION and not node.op.meaning


def _loop(header: str, lines: list[str]) -> str:
    return header + "\n" + indent("\n".join(lines), "    ") if lines else ""
