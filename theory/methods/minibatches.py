"""A rule that takes `g`, as a method for finite sums: `g` is the gradient of a mini-batch."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace

from theory.errors import InputError
from theory.expressions import operations as op
from theory.expressions.formulas import parse_number
from theory.expressions.terms import Term
from theory.methods.graph import Draw, Graph, Law
from theory.methods.parameters import every_reading, whole
from theory.methods.rule import Rule

_MINIBATCH = Draw(op.DRAW.named("B"), Law.SUBSET, op.PARAMETER.named("batch"))
_SAMPLED = {
    op.GRADIENT: op.BATCH_GRADIENT(op.ITERATE, _MINIBATCH.variable),
    op.LOSS: op.BATCH_LOSS(op.ITERATE, _MINIBATCH.variable),
}


@dataclass(frozen=True, eq=False, repr=False)
class _OnMinibatches(Rule):
    original: Rule

    def graph(self, readings: Mapping[str, str]) -> Graph:
        graph = self.original.graph(readings)
        graph = graph.rewritten(lambda value: value.substitute(_SAMPLED))
        return replace(graph, draws=(_MINIBATCH, *graph.draws))


def _takes_only_f(rule: Rule) -> bool:
    """Whether it takes no `g` or `loss`, however it is read."""
    arguments = inspect.signature(rule.function).parameters
    if "f" in arguments and arguments.keys().isdisjoint({"g", "loss"}):
        return True
    graphs = map(rule.graph, every_reading(rule.readings))
    return not any(graph.whole.has(*_SAMPLED) for graph in graphs)


def on_finite_sum(rule: Rule) -> Rule:
    """The rule with `g` and `loss` taken from `f`, for which it gains the parameter `batch`.

    No theorem says what step an online rule needs here, so it gets 1/(4 L √t) unless its own is a
    formula.
    """
    if _takes_only_f(rule):
        return rule
    if "batch" in rule.defaults:
        raise InputError(
            f"{rule.name} cannot run on a finite sum: `batch` names the mini-batch size"
        )
    defaults = {"batch": rule.converge_batch, **rule.defaults}
    if rule.has_step and not isinstance(rule.defaults["alpha"], Term | str):
        defaults["alpha"] = Term(parse_number("1/(4*L*sqrt(t))", "alpha", "Lt"))
    requirements = (whole("batch", "n"), *rule.requirements)
    head = rule.name, rule.function, defaults, rule.readings, requirements
    return _OnMinibatches(*head, rule.regret_step, rule.converge_batch, rule)
