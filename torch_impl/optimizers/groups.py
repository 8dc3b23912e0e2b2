"""A rule's parameters as the entries of a PyTorch parameter group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from torch import Tensor

from theory.errors import InputError, unknown
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.algebra import simplified
from theory.expressions.formulas import parse_number
from theory.expressions.operations import MEMORY, PARAMETER, ROUND
from theory.expressions.printing import written
from theory.expressions.terms import Term
from theory.methods.parameters import Requirement, choose_settings, defaults_without_smoothness
from theory.methods.rule import Rule, with_step
from torch_impl.optimizers.lowering import Lowered, lower
from torch_impl.optimizers.programs import Program, program

Group = dict[str, Any]

_COMMON = {"weight_decay": 0, "maximize": False}
RESERVED = {"params", "param_names", "lr", "lr_shape", "method", "version", "step", "scalars"}
_RATE = Requirement("alpha >= 0", "lr >= 0")


@dataclass(frozen=True, eq=False)
class Translation:
    """Where a group keeps each parameter of a rule. Schedulers look for PyTorch's own names."""

    rule: Rule
    keys: Mapping[str, str]
    """The key of each parameter. beta1 and beta2 share `betas`."""

    def defaults(self, given: Mapping[str, Any]) -> Group:
        rule = self.rule
        own: Group = {name: choices[0] for name, choices in rule.readings.items()}
        own |= defaults_without_smoothness(rule)
        defaults = self.entries(_COMMON | own, {})
        for name in given:
            if name not in defaults and name not in self.keys:
                raise unknown(f"option of {rule.name}", name, defaults)
        return defaults | self.entries(given, defaults)

    def entries(self, given: Mapping[str, Any], defaults: Group) -> Group:
        """Options under either name as a group keeps them: numbers, and formulas as text."""
        entries: Group = {}
        for name, value in given.items():
            key = self.keys.get(name, name)
            if key != name and key in given:
                raise InputError(f"{name} and {key} set the same thing. Give one of them")
            if key != name and key == "betas":
                pair = list(entries.get(key) or defaults.get(key, (0, 0)))
                pair[name == "beta2"] = value
                value = pair
            if key == "betas" and key in self.keys.values():
                if not isinstance(value, tuple | list) or len(value) != 2:
                    raise InputError(f"betas must be a pair, not {value!r}")
                value = tuple(stored_form(one, key) for one in value)
            elif key in self.keys.values() or key == "weight_decay":
                value = stored_form(value, key)
            entries[key] = value
        if "lr" in entries:
            entries["lr"], shape = _rate_and_shape(entries["lr"])
            entries.setdefault("lr_shape", shape)
        return entries

    def lowered(self, groups: list[Group]) -> Lowered:
        readings = self.rule.readings
        choices = tuple(map(groups[0].__getitem__, readings))
        for group in groups[1:]:
            if tuple(map(group.__getitem__, readings)) != choices:
                raise InputError(f"all groups must agree on {' and '.join(readings)}")
        return _lowered(self.rule, choices)

    def schedules(self, lowered: Lowered, group: Group, t: int) -> Sequence[Any]:
        """The values of the lowered rule's schedules in round t. Checks the parameters first."""
        now = np.float64(t)
        values = [
            _value(group[key][name == "beta2"] if key == "betas" else group[key], now)
            for name, key in self.keys.items()
        ]
        if not isinstance(group["lr"], str):  # A formula put into a group later is the whole rate.
            values[0] *= _value(group["lr_shape"], now)
        requirements, compute = _schedules(self, lowered)
        results = compute.on_host([now, *values])
        if not (all(results[: len(requirements)]) and all(map(math.isfinite, values))):
            found = dict(zip(self.keys, values, strict=True))
            faults = [({k}, "a finite number") for k, v in found.items() if not math.isfinite(v)]
            faults += [
                (need.names - {"t"}, str(need))
                for need, met in zip(requirements, results, strict=False)
                if not met
            ]
            names, wording = faults[0]
            stated = " and ".join(f"{self._called(k)} is {found[k]:.10g}" for k in sorted(names))
            raise InputError(f"bad parameter: {stated} at step {t}, but the method needs {wording}")
        return results[len(requirements) :]

    def _called(self, name: str) -> str:
        return name if self.keys[name] == name else f"{self.keys[name]} ({name})"


@lru_cache(maxsize=64)
def translation(rule: Rule) -> Translation:
    rule = with_step(rule, 1.0)
    keys = {"alpha": "lr"} | {name: name for name in rule.defaults if name != "alpha"}
    if "beta1" in keys and "beta2" in keys:
        keys["beta1"] = keys["beta2"] = "betas"
    graph = rule.graph({name: choices[0] for name, choices in rule.readings.items()})
    momentum = dict(graph.assigned).get("m", op.ZERO)
    decays = momentum.has(PARAMETER.named("beta")) and momentum.has(
        MEMORY.named("m", momentum.shape)
    )
    if "momentum" not in keys and decays:
        keys["beta"] = "momentum"
    if taken := {*rule.defaults, *rule.readings} & (RESERVED | set(_COMMON)):
        raise InputError(
            f"the rule {rule.name} has a parameter called {min(taken)}, which PyTorch's parameter "
            "groups use for something else. Rename it"
        )
    return Translation(rule, keys)


@lru_cache(maxsize=64)
def _lowered(rule: Rule, choices: tuple[str, ...]) -> Lowered:
    given = dict(zip(rule.readings, choices, strict=True))
    return lower(rule.graph(choose_settings(rule, given, ["t"]).readings))


@lru_cache(maxsize=64)
def _schedules(names: Translation, lowered: Lowered) -> tuple[list[Requirement], Program]:
    """A scheduler may start the rate at 0, so the rule's first requirement gives way."""
    requirements = [_RATE, *names.rule.requirements[1:]]
    conditions = [need.condition for need in requirements]
    return requirements, program(
        [ROUND, *map(PARAMETER.named, names.keys)], [*conditions, *lowered.schedules]
    )


def stored_form(value: Any, key: str) -> Any:
    """A value that `torch.load` reads with weights_only=True."""
    if isinstance(value, Tensor):
        if value.numel() != 1:
            raise InputError(f"{key} must be one number, not a tensor of {value.numel()}")
        return value
    formula = parse_number(value, key, ["t"] if key != "weight_decay" else [])
    if formula.has(ROUND):
        return written(formula) if isinstance(value, Term) else value
    return float(_at(formula, 1))


def _rate_and_shape(rate: Any) -> tuple[Any, Any]:
    """Schedulers need a number, so a formula becomes its first value times a shape."""
    if not isinstance(rate, str):
        return rate, 1.0
    formula = parse_number(rate, "lr", ["t"])
    first = float(_at(formula, 1))
    if not 0 < first < math.inf:
        raise InputError(
            f"bad parameter: lr is {first} at step 1, but a formula needs lr > 0 there"
        )
    return first, written(simplified(formula / first))


def _value(entry: Any, t: np.float64) -> np.float64:
    if type(entry) is float:
        return np.float64(entry)
    if isinstance(entry, str):
        return _formula(entry).on_host([t])[0]
    return np.float64(entry.item() if isinstance(entry, Tensor) else entry)


@lru_cache(maxsize=256)
def _formula(text: str) -> Program:
    return program([ROUND], [parse_number(text, "a parameter", ["t"])])


def _at(formula: Expr, t: int) -> np.float64:
    with np.errstate(all="ignore"):
        return program([ROUND], [formula]).on_host([np.float64(t)])[0]
