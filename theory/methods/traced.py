"""Methods without the user's code, for a process that does not have it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, NoReturn

from theory.expressions.formulas import Formula
from theory.methods.parameters import Requirement
from theory.methods.rule import Rule
from theory.methods.tracing import Graph


@dataclass(frozen=True, eq=False, repr=False)
class _Traced(Rule):
    graphs: Mapping[tuple[str, ...], Graph]

    def graph(self, readings: Mapping[str, str]) -> Graph:
        return self.graphs[tuple(readings.values())]


def _left_behind() -> NoReturn:
    raise TypeError("a traced rule has only its graphs")


def of_graphs(
    name: str,
    defaults: Mapping[str, Formula],
    readings: Mapping[str, tuple[str, ...]],
    requirements: tuple[Requirement, ...],
    graphs: Mapping[tuple[str, ...], Graph],
) -> Rule:
    """A method that a file states, with a graph for each choice of readings."""
    step = defaults.get("alpha")
    return _Traced(name, _left_behind, defaults, readings, requirements, step, 1, graphs)


def traced(method: Rule, readings: Iterable[Mapping[str, str]]) -> Rule:
    """The method as its graphs under these readings, whatever files its function drew on."""
    distinct = {tuple(chosen.values()): chosen for chosen in readings}
    graphs = {key: method.graph(chosen) for key, chosen in distinct.items()}
    kept: dict[str, Any] = {field.name: getattr(method, field.name) for field in fields(Rule)}
    kept["function"] = _left_behind
    return _Traced(**kept, graphs=graphs)
