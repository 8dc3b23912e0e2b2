"""A rule whose step is a weighted sum of its past gradients, and those weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from theory.errors import InputError
from theory.expressions import Expr, Role, Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import simplified
from theory.expressions.operations import GRADIENT, ROUND
from theory.methods.parameters import Settings
from theory.methods.rule import Rule
from theory.methods.tracing import Graph
from verify.kernel import intervals as iv
from verify.kernel.enclosures import Program
from verify.kernel.intervals import Interval

_SIZE = op.LOCAL.named("size")


@dataclass(frozen=True)
class LinearRule:
    """Each new vector is a sum of the gradient and the old vectors, with scalar coefficients."""

    scalars: dict[Expr, Expr]
    vectors: tuple[Expr, ...]
    coefficients: tuple[Expr, ...]
    """For each new vector and then the step, those of the gradient and of each old vector."""

    @property
    def reads_norms(self) -> bool:
        return op.TOGETHER(*self.scalars.values(), *self.coefficients).has(_SIZE)

    def weights(
        self, settings: Settings, rounds: int, norms: Sequence[Interval] = ()
    ) -> list[list[Interval]]:
        """Row t has the weights of the first t gradients in step t."""
        needs = [need.condition for need in settings.requirements]
        outputs = [*needs, *self.scalars.values(), *self.coefficients]
        inputs = dict.fromkeys([ROUND, _SIZE, *self.scalars], (iv.ZERO,))
        program = Program(
            [simplified(e.substitute(settings.definitions)) for e in outputs],
            dict.fromkeys(inputs, 1),
            1,
        )
        old: list[list[Interval]] = [[] for _ in self.vectors]
        steps, width = [], 1 + len(old)
        for t in range(1, rounds + 1):
            inputs |= {ROUND: (iv.exactly(t),), _SIZE: (norms[t - 1] if norms else iv.ZERO,)}
            results = iter(value for (value,) in program(inputs))
            for need in settings.requirements:
                if iv.surely(iv.ONE - next(results)):  # No bound rests on a requirement.
                    raise InputError(f"at t = {t} the method needs {need}")
            inputs |= {entry: (next(results),) for entry in self.scalars}
            new = []
            for _ in range(width):
                own, *others = (next(results) for _ in range(width))
                earlier = [iv.ZERO] * (t - 1)
                for factor, vector in zip(others, old, strict=True):
                    earlier = [a + factor * b for a, b in zip(earlier, vector, strict=True)]
                new.append([*earlier, own])
            *old, step = new
            steps.append(step)
        return steps


def linear_rule(rule: Rule, settings: Settings) -> LinearRule:
    if found := _decomposed(rule.graph(settings.readings)):
        return found
    raise InputError(
        f"{rule.name} is not linear in its gradients. Its step must be a sum of past gradients, "
        "with weights that depend only on t, the parameters and the gradients' norms"
    )


@lru_cache(maxsize=64)
def _decomposed(graph: Graph) -> LinearRule | None:
    """With one tensor, a norm for each tensor is the norm of the whole."""
    sizes = dict.fromkeys([op.NORM(GRADIENT), op.TENSOR_NORM(GRADIENT)], _SIZE)
    assigned = {entry: simplified(new).substitute(sizes) for entry, new in graph.remembered.items()}
    vectors = tuple(entry for entry in assigned if entry.shape == Shape.VECTOR)
    scalars = {entry: assigned[entry] for entry in assigned if entry.shape < Shape.VECTOR}
    leaves = (GRADIENT, *vectors)

    def is_scalar(node: Expr) -> bool:
        return not node.has(*leaves, op.ITERATE, op.LOSS, op.DIMENSION, Role.REDUCTION)

    def is_linear(node: Expr) -> bool:
        if node.op is op.MULTIPLY:
            others = [factor for factor in node.args if not is_scalar(factor)]
            return len(others) == 1 and is_linear(others[0])
        if node.op is op.DIVIDE:
            return is_linear(node.args[0]) and is_scalar(node.args[1])
        if node.op is op.WHERE:
            return is_scalar(node.args[0]) and all(map(is_linear, node.args[1:]))
        if node.op in (op.ADD, op.SUBTRACT):
            return all(map(is_linear, node.args))
        return node in leaves or node is op.ZERO

    results = [*(assigned[entry] for entry in vectors), simplified(graph.step).substitute(sizes)]
    if graph.metric is not None or not all(map(is_scalar, scalars.values())):
        return None
    if not all(map(is_linear, results)):
        return None
    units = [{other: number(other is leaf) for other in leaves} for leaf in leaves]
    return LinearRule(
        scalars, vectors, tuple(e.substitute(unit) for e in results for unit in units)
    )
