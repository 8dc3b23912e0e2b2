"""`falsify`: search for a sequence on which a method has linear regret."""

import numbers
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from optaudit.api.falsifying import finite_sums
from optaudit.api.falsifying.result import Falsification
from optaudit.render import falsifier_words
from theory.arguments import explains_arguments, whole_number
from theory.catalogue import find_method, find_rule
from theory.errors import InputError, require_torch
from theory.methods.graph import ORACLES, SAMPLING
from theory.methods.parameters import choose_readings
from theory.methods.rule import Rule
from verify.falsifier.budget import Budget
from verify.falsifier.certifying import certify
from verify.falsifier.rule_probe import RuleProbe
from verify.falsifier.search import BLACK_BOX_BUDGET, RULE_BUDGET, search
from verify.verdicts import Verdict

Method: TypeAlias = str | Rule | Callable[..., Any]

MAX_BUDGET = 1000


@explains_arguments
def falsify(
    method: Method,
    *,
    parameters: Mapping[str, Any] = {},
    seed: int = 0,
    budget: float | None = None,
) -> Falsification:
    """Search for a bounded convex sequence on which a method with a decreasing step goes wrong.

    For a method that takes `f`, search for a finite sum on which it does not converge.

    Args:
        method: A built-in name, `FILE.py:NAME`, a rule, `torch:MODULE.CLASS`, an optimizer's
            class, or a function from parameters to an optimizer.
        parameters: A rule's parameters and readings, or the optimizer's keyword arguments.
        seed: Fixes the random part of the search.
        budget: Seconds. By default 8 for a rule and 25 for a PyTorch optimizer.
    """
    seed, budget = whole_number("seed", seed, 0, 2**64), checked_budget(budget)
    if isinstance(method, Rule) or (isinstance(method, str) and not method.startswith("torch:")):
        if isinstance(method, str) and "." in method and ".py:" not in method:
            raise InputError(
                f"for a PyTorch optimizer write torch:{method}, and for a rule FILE.py:NAME"
            )
        rule = find_method(method)
        readings = {name: parameters[name] for name in rule.readings if name in parameters}
        if set(rule.graph(choose_readings(rule, readings)).lines) & {*SAMPLING, *ORACLES}:
            return finite_sums.falsify(rule, parameters, seed, budget or RULE_BUDGET)
        # A busy machine, or a first compilation, should not cost a rule its verdict.
        allowed = Budget(budget or RULE_BUDGET, 1 if budget else 4)
        return _rule(RuleProbe(find_rule(rule), parameters), seed, allowed)
    require_torch("falsifying a PyTorch optimizer")
    from optaudit.api.falsifying import black_boxes

    return black_boxes.falsify(method, parameters, seed, budget or BLACK_BOX_BUDGET)


def checked_budget(budget: float | None) -> float | None:
    if budget is not None and not (isinstance(budget, numbers.Real) and 0 < budget <= MAX_BUDGET):
        raise InputError(f"budget is a number of seconds up to {MAX_BUDGET:,}, not {budget!r}")
    return budget


def assert_no_counterexample(method: Method, **options: Any) -> Falsification:
    """Fail, with the counterexample as the message, if `falsify` finds one. It takes its options.

    It warns if the method could not be searched in full, or has a suspect that was not settled.
    """
    __tracebackhide__ = True
    found = falsify(method, **options)
    if found.verdict != Verdict.INCONCLUSIVE:
        raise AssertionError(repr(found))
    if not found.complete:
        warnings.warn(f"{found.method}: {found.reason}", stacklevel=2)
    return found


def _rule(probe: RuleProbe, seed: int, budget: Budget) -> Falsification:
    found = search(probe, seed, budget, partial(certify, probe, budget))
    texts = probe.settings.texts | {"alpha": str(probe.schedule)}
    verdict = Verdict.REFUTED if found.certificate else Verdict.INCONCLUSIVE
    reason = falsifier_words.reason(found, verdict)
    story = falsifier_words.story(found, verdict, str(probe.schedule))
    return Falsification(verdict, reason, probe.rule.name, texts, story, found, found.certificate)
