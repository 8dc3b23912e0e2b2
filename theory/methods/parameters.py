"""The parameters of a method: their defaults, their readings and the ranges that they keep to."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Protocol

from theory.errors import InputError, unknown
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.formulas import Formula, built_ins, parse, parse_number, resolve
from theory.expressions.printing import written

_OF_SOME_PROBLEMS = "L", "L_P", "mu", "kappa", "n"
"""Constants that one class of problems has and another lacks. To name one is no misspelling."""


@dataclass(frozen=True)
class Requirement:
    """A condition on parameters that every round must meet."""

    formula: str
    wording: str = ""
    constants: tuple[str, ...] = ()
    """The built-in names that it uses, besides t. Every other name is a parameter."""

    @cached_property
    def condition(self) -> Expr:
        expr = op.as_condition(parse(self.formula, f"the requirement {self.formula!r}"))
        names = {name.label: op.PARAMETER.named(name.label) for name in expr.find(op.NAME)}
        return resolve(expr, names | built_ins(["t", *self.constants]))

    def __str__(self) -> str:
        return self.wording or self.formula

    @cached_property
    def names(self) -> set[str]:
        return {variable.label for variable in self.condition.variables}


def positive_step(name: str) -> Requirement:
    """A step may reach 0, as 0.9**t does in floating point, but must not start there."""
    return Requirement(f"{name} > 0 or ({name} == 0 and t > 1)", f"{name} > 0")


def whole(name: str, most: str = "") -> Requirement:
    """That a size is a whole number from 1, and at most `most`, which may be n."""
    limits = f"1 <= {name}" + (f" <= {most}" if most else "")
    formula = f"{limits} and {name} == floor({name})"
    return Requirement(formula, f"a whole number with {limits}", ("n",))


@dataclass(frozen=True)
class Settings:
    """A value for each parameter of a method, and a choice for each reading."""

    values: Mapping[str, Expr]
    readings: Mapping[str, str]
    requirements: tuple[Requirement, ...]
    tuned_to: Mapping[str, float] = field(default_factory=dict)
    """Those of an online run's T, G and D from which a value was worked out."""

    @cached_property
    def definitions(self) -> dict[Expr, Expr]:
        """Each value under its parameter."""
        return {op.PARAMETER.named(name): value for name, value in self.values.items()}

    @property
    def texts(self) -> dict[str, str]:
        """Each value and reading as `--set` takes it."""
        return {**{name: written(value) for name, value in self.values.items()}, **self.readings}

    def __str__(self) -> str:
        return ", ".join(f"{name}={text}" for name, text in self.texts.items())


class Configurable(Protocol):
    """A rule or a finite-sum method."""

    @property
    def name(self) -> str: ...
    @property
    def defaults(self) -> Mapping[str, Formula]: ...
    @property
    def readings(self) -> Mapping[str, tuple[str, ...]]: ...
    @property
    def requirements(self) -> tuple[Requirement, ...]: ...


def choose_readings(method: Configurable, given: Mapping[str, Formula]) -> dict[str, str]:
    known = [*method.defaults, *method.readings]
    for name in given:
        if name not in known:
            raise unknown(f"parameter of {method.name}", name, known)
    readings = {}
    for name, choices in method.readings.items():
        choice = given.get(name, choices[0])
        if not isinstance(choice, str) or choice not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {choice!r}")
        readings[name] = choice
    return readings


def every_reading(choices: Mapping[str, Sequence[str]]) -> Iterator[dict[str, str]]:
    """Each way to take one of the choices for every reading."""
    return (dict(zip(choices, chosen, strict=True)) for chosen in product(*choices.values()))


def defaults_without_smoothness(method: Configurable) -> dict[str, Formula]:
    """The defaults where no L is known, as online. There a step such as 1/L takes L as 1."""
    defaults, smoothness = dict(method.defaults), op.NAME.named("L")
    if "alpha" in defaults and (step := parse(defaults["alpha"], "alpha")).has(smoothness):
        defaults["alpha"] = written(folded(step.substitute({smoothness: op.ONE})))
    return defaults


def choose_settings(
    method: Configurable,
    given: Mapping[str, Formula],
    constants: Collection[str],
    chained: bool = False,
) -> Settings:
    """The defaults, overridden by what is `given`.

    A value is a formula in the built-in `constants` and, if `chained`, in the parameters before it.
    """
    readings, names, values = choose_readings(method, given), built_ins(constants), {}
    defaults = method.defaults if "L" in constants else defaults_without_smoothness(method)
    for name, default in defaults.items():
        formula = given.get(name, default)
        try:
            values[name] = parse_number(formula, f"parameter {name}", names)
        except InputError:
            _require_constants(method, name, formula, names)
            raise
        if chained:
            names[name] = op.PARAMETER.named(name)
    return Settings(values, readings, method.requirements)


def _require_constants(
    method: Configurable, name: str, formula: Formula, known: Collection[str]
) -> None:
    """Refuse a value such as 0.1/L where there is no L, and say what to do."""
    value = parse(formula, f"parameter {name}")
    used = {node.label for node in value.find(op.NAME)}.difference(known, method.defaults)
    if not (lacking := [own for own in _OF_SOME_PROBLEMS if own in used]):
        return
    advice = f"Set {name} to a number" + (f" or a formula in {', '.join(known)}" if known else "")
    if "L" in lacking and "alpha" not in method.defaults:
        advice += ". Or, if it is the step, call it alpha: that gets a default without L"
    cause = f"parameter {name} is {written(value)}, but there is no {' or '.join(lacking)} here"
    raise InputError(f"{cause}. {advice}")
