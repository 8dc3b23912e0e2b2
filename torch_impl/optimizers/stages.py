"""A finite-sum method's graph, cut into what a round does on a model and in which way."""

from collections.abc import Callable
from functools import lru_cache

from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.methods.graph import Graph
from theory.methods.tables import tables_of
from torch_impl.optimizers.outputs import OUTPUT
from torch_impl.optimizers.programs import Program, program
from torch_impl.optimizers.vectors import Arithmetic, arithmetic

GRADIENTS = (op.FULL_GRADIENT, op.BATCH_GRADIENT)
LOSSES = (op.OBJECTIVE, op.BATCH_LOSS)

PENALTY = op.LOCAL.named("l1")
"""The weight of the l1 penalty that `prox` speaks of."""


class Stages:
    """All that can be read off a graph before any round."""

    def __init__(self, written: Graph) -> None:
        graph = written.essential().rewritten(lambda e: op.expanded(e.transform(_l1_prox)))
        whole, loop = graph.whole, graph.loop
        self.graph, self.tables = graph, tables_of(graph)
        self.results = {op.ITERATE: graph.next_iterate, **graph.remembered}
        """The new value of x and of each entry of the state that is kept."""
        if graph.output:
            self.results[OUTPUT] = graph.output
        self.memory = list(self.results)[1:]
        self.first = {loop.variables[name]: new for name, new in loop.first} if loop else {}
        following = {loop.variables[k]: new for k, new in loop.following} if loop else self.results
        step = op.TOGETHER(*following.values())

        self.takes_all_rows = whole.has(op.FULL_GRADIENT, op.OBJECTIVE, op.ALL_ROWS)
        self.costly = step.find(*GRADIENTS, op.TABLE)
        self._points = {node.args[0] for node in whole.find(*GRADIENTS, *LOSSES, op.TABLE)}
        """Each is computed once, as a vector of its own."""
        self._arithmetic: dict[Expr, Arithmetic] = {}
        self.moved = [
            variable
            for variable, new in following.items()
            if new.shape == Shape.VECTOR and not self._is_leaf(new)
        ]
        """The variables that a step gives a new vector by arithmetic, which is `update`."""
        formulas = tuple(following[variable] for variable in self.moved)
        self.update = arithmetic(formulas, list(dict.fromkeys(self.moved + self._leaves(formulas))))
        self.others = {v: new for v, new in following.items() if v not in self.moved}

        stores = whole.find(op.STORE)
        self.apart = {
            value
            for _, rows, value in (store.args for store in stores)
            if value.op is op.BATCH_GRADIENT and value.args[1] is rows
        }
        """Gradients whose rows each go to their own place in a table."""
        filled = [node.args[1] is op.ALL_ROWS for node in whole.find(op.TABLE)]
        self.whole_tables = max(sum(filled), len(stores))

        still = {op.ITERATE, *self.first, *self.memory} - set(following)
        drawn_before = {draw.variable for draw in graph.draws if loop and not draw.in_loop}
        certain = _certain(step)
        self.in_order = [
            node
            for node in certain
            if node.op is op.ROW_AT
            and node.args[0] in drawn_before
            and node.args[1] is op.INNER_STEP
        ]
        """The kth row of a round's draw, where every step k takes it."""
        self.ahead = [
            node
            for node in certain
            if node.op in (op.BATCH_GRADIENT, op.LOOKUP) and node not in self.apart
            if node.args[0] in still and node.args[0].shape == Shape.VECTOR
        ]
        """What every step asks of a point or a table that no step moves."""
        self.holders = max(1, len(filled) + sum(node.op is not op.LOOKUP for node in self.ahead))
        """How many things share the room for stored gradients."""

        iterate = graph.next_iterate if loop else op.ITERATE
        self.leading = max(
            (node for node in step.find(*GRADIENTS) if node.args[0] not in still),
            key=lambda g: (len(g.args), g.args[0] is iterate, g.args[0].has(iterate)),
            default=None,
        )
        """The gradient of a step that moves the model's buffers, and whose loss is reported. By
        preference it is of drawn rows, and at the iterate."""
        self.any_aside = bool(set(step.find(*GRADIENTS, *LOSSES)) - {self.leading, *self.ahead})

    def arithmetic(self, formula: Expr) -> Arithmetic:
        if formula not in self._arithmetic:
            self._arithmetic[formula] = arithmetic([formula], self._leaves(formula.args))
        return self._arithmetic[formula]

    def _is_leaf(self, node: Expr) -> bool:
        return is_asked_for(node) or node in self._points

    def _leaves(self, formulas: tuple[Expr, ...]) -> list[Expr]:
        found = _outermost(formulas, lambda node: node.shape < Shape.VECTOR or self._is_leaf(node))
        return [node for node in found if node.shape == Shape.VECTOR]


def is_choice(node: Expr) -> bool:
    """A `where` that computes only the branch that it takes."""
    return node.op is op.WHERE and node.args[0].shape == Shape.SCALAR


def is_asked_for(node: Expr) -> bool:
    """Whether a node is anything but plain arithmetic on its arguments."""
    return node.op.role in (Role.VARIABLE, Role.STATEMENT, Role.REDUCTION) or is_choice(node)


@lru_cache(maxsize=1024)
def numbers(together: Expr) -> tuple[list[Expr], Program]:
    """What some formulas without vectors ask for, and the program that gives them from that."""
    leaves = _outermost(together.args, is_asked_for)
    return leaves, program(leaves, together.args)


def _outermost(formulas: tuple[Expr, ...], test: Callable[[Expr], bool]) -> list[Expr]:
    found: dict[Expr, Expr] = {}
    for formula in formulas:
        formula.rewrite(lambda node: found.setdefault(node, node) if test(node) else None)
    return list(found)


def _certain(node: Expr) -> dict[Expr, None]:
    """The nodes that are needed whichever branches are taken."""
    found: dict[Expr, None] = {}

    def visit(part: Expr) -> None:
        if part not in found:
            found[part] = None
            for argument in part.args[:1] if is_choice(part) else part.args:
                visit(argument)

    visit(node)
    return found


def rows_of(node: Expr) -> Expr:
    """The rows of a gradient, a loss or a table."""
    return node.args[1] if len(node.args) > 1 else op.ALL_ROWS


def _l1_prox(node: Expr) -> Expr:
    if node.op is not op.PROX:
        return node
    point, reach = node.args[0], node.args[1] * PENALTY
    return point - op.CLIP(point, -reach, reach)
