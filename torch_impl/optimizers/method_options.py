"""A finite-sum method's parameters as the entries of a PyTorch parameter group."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.algebra import simplified
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import built_ins, parse_number
from theory.expressions.printing import written
from theory.expressions.terms import Term
from theory.methods.parameters import Requirement, choose_settings, positive_step
from theory.methods.programs import PROGRAMS
from theory.methods.rule import Rule
from torch_impl.optimizers.groups import RESERVED, Group, stored_form

_USUAL_RATE = 0.01
"""In place of a step in units of 1/L, since a network's L is unknown."""

# Nothing is known of a network's convexity, so the defaults are those for mu = 0.
_L, _MU, _KAPPA = built_ins(["L", "mu", "kappa"]).values()
_CONSTANTS = {_L: math.nan, _MU: 0.0, _KAPPA: math.inf}
_NAMES = ("n", "s", "t", "L", "mu", "kappa")
_RESERVED = RESERVED | {"n", "batch_size", "memory", "seed", "evaluations", "l1"}


def entries(rule: Rule, n: int, lr: Any, options: Mapping[str, Any]) -> Group:
    """The readings, and each parameter as a number or, if it follows a schedule, as text."""
    step = rule.step_name
    if taken := ({*rule.defaults, *rule.readings} - {step}) & _RESERVED:
        raise InputError(
            f"the method {rule.name} has a parameter called {min(taken)}, which the optimizer uses "
            "for something else. Rename it"
        )
    if step in options:
        raise InputError("the step is called lr here, as everywhere in PyTorch")
    if lr is not None and not step:
        raise InputError(f"{rule.name} has no parameter `step` or `alpha`, so it takes no lr")
    given = dict(options)
    if PROGRAMS.get(rule.name) is rule and "snapshot" in rule.readings:
        given.setdefault("snapshot", "last")  # As in practice, whatever the theorem is about.
    if step and lr is not None:
        given[step] = lr if isinstance(lr, str | Term) else 1
    settings = choose_settings(rule, given, _NAMES, chained=True)

    found: Group = dict(settings.readings)
    known = _CONSTANTS | {op.ROWS: n, op.ROUND: 1, op.OUTER_ROUND: 1}
    scheduled = {op.ROUND, op.OUTER_ROUND}
    for variable, formula in settings.definitions.items():
        name, changes = variable.label, bool(formula.variables & scheduled)
        if name == step:
            in_units = formula.substitute({_L: op.ONE})
            first = float(Evaluator(known)(in_units))
            if changes and not 0 < first < math.inf:
                raise InputError(f"bad parameter: lr is {first} at step 1, but must be positive")
            found["lr_shape"] = written(simplified(in_units / first)) if changes else 1.0
            if lr is None:
                found["lr"] = _USUAL_RATE if formula.has(*_CONSTANTS) else first
            else:
                found["lr"] = first if isinstance(lr, str | Term) else stored_form(lr, "lr")
            value, changes = float(found["lr"]), True  # A scheduler may change it.
        else:
            value = float(Evaluator(known)(formula))
            if not math.isfinite(value) and formula.has(*_CONSTANTS):
                raise InputError(f"{name} is {written(formula)}, which is unknown here. Set it")
            whole = int(value) if value.is_integer() else value
            found[name] = written(formula) if changes else whole
        known[variable] = value
        scheduled |= {variable} if changes else set()
    return found


def parameters(rule: Rule, group: Group) -> dict[Expr, Any]:
    """Each parameter as a number or a formula, with the constants that those may use."""

    def value(entry: Any) -> Any:
        return _formula(entry, tuple(rule.defaults)) if isinstance(entry, str) else float(entry)

    known: dict[Expr, Any] = dict(_CONSTANTS)
    for name in rule.defaults:
        if name != rule.step_name:
            known[op.PARAMETER.named(name)] = value(group[name])
            continue
        rate, shape = float(group["lr"]), value(group["lr_shape"])
        if not 0 <= rate < math.inf:
            raise InputError(f"bad parameter: lr is {rate}, but the method needs lr >= 0")
        known[op.PARAMETER.named(name)] = rate * shape
    return known


@lru_cache(maxsize=64)
def requirements(rule: Rule) -> list[Requirement]:
    """A scheduler may take the rate to 0."""
    if not (step := rule.step_name):
        return list(rule.requirements)
    others = [need for need in rule.requirements if need != positive_step(step)]
    return [Requirement(f"{step} >= 0", "lr >= 0"), *others]


@lru_cache(maxsize=256)
def _formula(text: str, names: tuple[str, ...]) -> Expr:
    own = {name: op.PARAMETER.named(name) for name in names}
    return parse_number(text, "a parameter", built_ins(_NAMES) | own)
