"""The `rule` decorator, which makes a small function into a method."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any, Never

from theory.arguments import explains_arguments, require_type
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions.algebra import folded
from theory.expressions.formulas import Formula, parse, parse_number
from theory.expressions.operations import NAME, PARAMETER
from theory.expressions.symbolic import to_sympy
from theory.expressions.terms import Term
from theory.methods.graph import ORACLES, SAMPLING
from theory.methods.language import Objective
from theory.methods.parameters import Requirement, choose_readings, positive_step
from theory.methods.tracing import FINITE_SUM_INPUTS, INPUTS, Graph, places, trace, watching
from theory.typeset.display import rule_markdown
from theory.typeset.markdown import aligned
from theory.typeset.mathematics import rule_lines

_CONVENTIONS = (
    *(Requirement(f"0 <= {name} < 1") for name in ("beta", "beta1", "beta2", "gamma")),
    Requirement("eps >= 0"),
)
NOT_ONLINE = (
    "needs a finite sum: run it with `converge`, train with it in `VarianceReduced`, "
    "or claim on='finite-sum'"
)
_TRACERS = {trace.__module__, Term.__module__, Objective.__module__}


@dataclass(frozen=True, eq=False)
class Rule:
    """A first-order method. Make one with `rule`."""

    name: str
    function: Callable[..., Any]
    defaults: Mapping[str, Formula]
    readings: Mapping[str, tuple[str, ...]]
    requirements: tuple[Requirement, ...]
    regret_step: Formula | None
    """None if it has no step `alpha`, and so runs exactly as written."""
    converge_batch: Formula
    """How many rows give `g` on a finite sum, unless `batch` is set."""

    @property
    def has_step(self) -> bool:
        return "alpha" in self.defaults

    @property
    def step_name(self) -> str | None:
        return next((name for name in ("alpha", "step") if name in self.defaults), None)

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    def graph(self, readings: Mapping[str, str]) -> Graph:
        """The rule's expression graph under one choice of readings, with symbolic parameters."""
        return trace(self.function, self._arguments(readings))

    def places(self, readings: Mapping[str, str]) -> dict[str, tuple[str, int]]:
        return places(self.function, self._arguments(readings))

    def variables(self, readings: Mapping[str, str]) -> dict[str, Expr]:
        """The last value of each local variable of the function and of its helpers."""
        found: dict[str, Expr] = {}

        def watch(frame: FrameType, event: str, value: Any) -> None:
            if event == "return" and frame.f_globals.get("__name__") not in _TRACERS:
                code = frame.f_code
                own = code.co_varnames[code.co_argcount + code.co_kwonlyargcount :]
                values = frame.f_locals
                found.update({k: values[k].expr for k in own if isinstance(values.get(k), Term)})

        with watching(watch):
            self.graph(readings)
        return found

    def to_sympy(self, **readings: str) -> dict[str, Any]:
        """The new value of each entry of the state as a SymPy expression, and then "step".

        old_m is the entry m as the round before left it.
        """
        graph = self.graph(choose_readings(self, readings))
        return {name: to_sympy(value) for name, value in (*graph.assigned, ("step", graph.step))}

    def to_latex(self, **readings: str) -> str:
        """The method's equations as an `aligned` environment, which needs amsmath."""
        return aligned(rule_lines(self, choose_readings(self, readings))).strip("$")

    def _arguments(self, readings: Mapping[str, str]) -> dict[str, Any]:
        return {name: Term(PARAMETER.named(name)) for name in self.defaults} | dict(readings)

    def __deepcopy__(self, memo: Any) -> "Rule":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, as a function is. Failing that by value, which takes cloudpickle."""
        place = f"{self.function.__module__}:{self.function.__qualname__}"
        with suppress(ImportError, AttributeError, ValueError):
            if pkgutil.resolve_name(place) is self:
                return pkgutil.resolve_name, (place,)
        return type(self), tuple(vars(self).values())

    def __repr__(self) -> str:
        return f"<rule {self.name}({', '.join([*self.defaults, *self.readings])})>"

    def _repr_markdown_(self) -> str:
        return rule_markdown(self)


@dataclass(frozen=True, eq=False, repr=False)
class _Scaled(Rule):
    original: Rule
    factor: Expr

    def graph(self, readings: Mapping[str, str]) -> Graph:
        graph = self.original.graph(readings)
        return replace(graph, step=self.factor * graph.step)


def require_online(method: Rule, readings: Mapping[str, str]) -> None:
    """Online a method sees one gradient a round, and can ask for nothing else."""
    method.graph(readings).refuse((*SAMPLING, *ORACLES), f"{method.name} {NOT_ONLINE}")


def with_step(method: Rule, schedule: Formula) -> Rule:
    """The method for a tool that needs a step to vary, as a scheduler or the falsifier does.

    One that has none is multiplied by alpha/schedule. At alpha = schedule it is the method itself.
    """
    if method.has_step:
        return method
    factor = folded(PARAMETER.named("alpha") / parse_number(schedule, "alpha", "t"))
    defaults = {"alpha": schedule, **method.defaults}
    needs = (positive_step("alpha"), *method.requirements)
    head = method.name, method.function, defaults, method.readings, needs, schedule
    return _Scaled(*head, method.converge_batch, method, factor)


@explains_arguments
def rule(
    *misplaced: Never,
    name: str | None = None,
    requires: Iterable[str | Requirement] = (),
    regret_step: Formula | None = None,
    converge_batch: Formula = 1,
    **parameters: Formula | tuple[str, ...],
) -> Callable[[Callable[..., Any]], Rule]:
    """Make a method of a function that takes the gradient and returns the step to add to x.

    The function names its arguments from `g`, `state`, `x`, `loss`, `t` and the parameters.
    A method for finite sums may also take the objective `f` and the round `s`.

    Args:
        name: The method's name, by default the function's.
        requires: Conditions on the parameters, such as "0 < power <= 2". Without one of its own,
            beta, beta1, beta2 and gamma must lie in [0, 1), and eps must not be negative.
        regret_step: The step that simulations use when none is set: a formula in the diameter D,
            the gradient bound G, the dimension d and t. It defaults to the rule's own alpha if
            that is a formula without L, and otherwise to D/(G*sqrt(t)).
        converge_batch: How many rows give `g` on a finite sum by default, such as "n" for all.
        parameters: Each default is a number or a formula in `t`. The step, if there is one, is
            called `alpha`.
            A tuple of strings lists readings, of which the function receives one.
    """
    if misplaced:
        raise InputError("write @rule() with its brackets, and name each default: @rule(alpha=0.1)")
    require_type("a rule's name", name, str | None)
    readings = {k: v for k, v in parameters.items() if isinstance(v, tuple)}
    defaults = {k: v for k, v in parameters.items() if not isinstance(v, tuple)}
    constants = () if "n" in parameters else ("n",)
    own = [
        need if isinstance(need, Requirement) else Requirement(need, constants=constants)
        for need in ([requires] if isinstance(requires, str) else requires)
    ]
    free = set(defaults).difference(*(requirement.names for requirement in own))
    positive = [positive_step("alpha")] if "alpha" in defaults else []
    requirements = (*positive, *own, *(c for c in _CONVENTIONS if c.names <= free))

    def decorate(function: Callable[..., Any]) -> Rule:
        if not hasattr(function, "__code__"):
            raise InputError(f"@rule needs a plain function, and {function!r} is none")
        signature = inspect.getfullargspec(function)
        arguments = {
            *signature.args,
            *signature.kwonlyargs,
            *(parameters if signature.varkw else ()),
        }
        supplied = {*INPUTS, "state"}
        mentioned = {name for requirement in own for name in requirement.names} - {"t", "n"}
        faults = {
            "has a regret_step, and so needs a default for": (
                set() if regret_step is None else {"alpha"} - set(defaults)
            ),
            "has no default in @rule(...) for": arguments.difference(
                supplied, parameters, FINITE_SUM_INPUTS
            ),
            "does not take the parameter": set(parameters) - arguments,
            "cannot have a parameter called": set(parameters) & supplied,
            "has a requirement on the unknown parameter": mentioned - set(defaults),
            "must list strings as the readings of": {
                k for k, v in readings.items() if not v or not all(isinstance(c, str) for c in v)
            },
        }
        for fault, names in faults.items():
            if names:
                raise InputError(f"the rule {function.__name__} {fault} {', '.join(sorted(names))}")
        alpha = defaults.get("alpha")
        # Online losses have no smoothness, so a step in units of 1/L is of no use for regret.
        suits = isinstance(alpha, Term | str) and not parse(alpha, "alpha").has(NAME.named("L"))
        usual = alpha if suits or alpha is None else "D/(G*sqrt(t))"
        step = usual if regret_step is None else regret_step
        head = name or function.__name__, function, defaults, readings, requirements
        return Rule(*head, step, converge_batch)

    return decorate
