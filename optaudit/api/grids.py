"""The values of a sweep's axes, and the settings that they make for each method."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import TypeAlias

import numpy as np

from theory.errors import InputError, unknown
from theory.expressions.formulas import Formula
from theory.expressions.printing import written
from theory.expressions.terms import Term
from theory.methods.parameters import Configurable

Axes: TypeAlias = Mapping[str, Sequence[Formula]]


def axes_of(grid: Mapping[str, Iterable[Formula] | str], methods: Sequence[Configurable]) -> Axes:
    """Each axis as a list. Text is cut at the commas that are outside brackets."""
    if not isinstance(grid, Mapping):
        raise InputError("grid maps each name to its values, as in {'beta': [0.5, 0.9]}")
    known = dict.fromkeys(name for method in methods for name in _names(method))
    axes = {}
    for name, given in grid.items():
        if name not in known:
            raise unknown("parameter", str(name), known)
        if not np.iterable(given):
            raise InputError(f"give the values of {name} as a list, not as {given!r}")
        axes[name] = values = _split(given) if isinstance(given, str) else list(given)
        if not values or not all(isinstance(v, Real | Term | str) and text(v) for v in values):
            raise InputError(f"the values of {name} must be numbers or formulas, none left empty")
        if len(set(cells(values))) < len(values):
            raise InputError(f"the grid has one value of {name} twice")
    return axes


def size(axes: Axes, method: Configurable) -> int:
    return math.prod(len(values) for name, values in axes.items() if name in _names(method))


def points(axes: Axes, method: Configurable) -> list[dict[str, int]]:
    """The place on each axis that the method has, for every combination. The last runs fastest."""
    own = {name: range(len(values)) for name, values in axes.items() if name in _names(method)}
    return [dict(zip(own, places, strict=True)) for places in product(*own.values())]


def cells(values: Sequence[Formula]) -> Sequence[float | str]:
    """An axis as a table has it: numbers if all its values are, and otherwise text."""
    texts = [text(value) for value in values]
    for kind in (int, float):
        try:
            return [kind(each) for each in texts]
        except ValueError:
            continue
    return texts


def text(value: Formula) -> str:
    return written(value.expr) if isinstance(value, Term) else str(value).strip()


def _names(method: Configurable) -> list[str]:
    return [*method.defaults, *method.readings]


def _split(values: str) -> list[Formula]:
    parts: list[Formula] = []
    depth = start = 0
    for place, character in enumerate(values):
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            parts.append(values[start:place].strip())
            start = place + 1
    return [*parts, values[start:].strip()]
