"""`failure_map`: where a rule fails, over two of its parameters."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from online_convex.jobs.parallel import Place
from optaudit.api.analysis import smooth_constants
from optaudit.api.rate_maps import RateMap
from optaudit.render.falsifier_words import map_in_marks
from optaudit.render.pages import Page, Plotted, picture
from optaudit.render.progress import shown
from theory.arguments import explains_arguments
from theory.catalogue import find_rule, find_smooth_method
from theory.errors import InputError, unknown
from theory.expressions.formulas import Formula
from theory.methods.rule import Rule
from verify.analysis import rate_maps
from verify.analysis.answers import Question
from verify.falsifier.maps import Grid, grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_CELLS = 40_000
_SETTINGS = "online", "strongly-convex"


@dataclass(frozen=True, eq=False, repr=False)
class FailureMap(Plotted):
    """Where a rule's regret seems linear. Its JSON has `method`, `axes` and `cells`."""

    grid: Grid

    @property
    def cells(self) -> list[dict[str, Any]]:
        """A row for each cell: the two values, `drift`, `sequence` and `unsettled`."""
        return self.grid.cells

    def _figure(self) -> "Figure":
        from verify.display.failures import map_figure

        return map_figure([self.grid])

    def _json(self) -> dict[str, Any]:
        return {"method": self.grid.method, "axes": self.grid.axes, "cells": self.cells}

    def _page(self) -> Page:
        marks = ["█" if cell["drift"] else "?" if cell["unsettled"] else "·" for cell in self.cells]
        key = "█ drifts away steadily   ? still unsettled, or overflowed   · nothing found"
        summary = (
            f"{self.grid.method} drifts away in {marks.count('█')} of {len(marks)} cells. "
            "They are measured: `falsify` certifies one."
        )
        return [map_in_marks(self.grid, marks, key, summary), picture(self._figure)]


@explains_arguments
def failure_map(
    method: str | Rule,
    axes: Mapping[str, Sequence[float] | str],
    *,
    on: str = "online",
    mu: float | None = None,
    L: float | None = None,
    parameters: Mapping[str, Formula] = {},
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> FailureMap | RateMap:
    """At every pair of values, look for a steady drift, or on `strongly-convex` for a rate.

    An axis is a parameter or "spike", with its values: a list, or text such as "0.5:0.999:12".

    A range has 12 values by default. Online, decay rates are spaced by the logarithm of 1 - β, and
    other wide ranges by their own. Values are rounded by at most a tenth of their spacing.
    """
    if on not in _SETTINGS:
        raise unknown("setting of a map", str(on), _SETTINGS)
    online = on == "online"
    if online and (mu, L) != (None, None):
        raise InputError("mu and L need the setting strongly-convex")
    rule = find_rule(method) if online else find_smooth_method(method)
    if len(axes) != 2 or set(axes) & set(parameters):
        raise InputError("a map takes two axes, such as beta1=0:0.99, that are not also set")
    values = {name: _values(name, given, not online) for name, given in axes.items()}
    if math.prod(map(len, values.values())) > MAX_CELLS:
        raise InputError(f"a map may have at most {MAX_CELLS:,} cells")
    with shown(progress, "map") as report:
        place = Place(scheduler, workers)
        if online:
            return FailureMap(grid(rule, values, parameters, place, report))
        constants = smooth_constants(L, mu)
        found = rate_maps.grid(Question(rule, dict(parameters), *constants), values, place, report)
        return RateMap(found, *map(float, constants))


def _values(name: str, given: Sequence[float] | str, evenly: bool = False) -> list[float]:
    try:
        if isinstance(given, str):
            given = (
                _spaced(evenly, *map(float, given.split(":")))
                if ":" in given
                else [*map(float, given.split(","))]
            )
        if len(given) and all(isinstance(v, numbers.Real) and math.isfinite(v) for v in given):
            return sorted(set(map(float, given)))
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError):
        pass
    raise InputError(f"give {name} as numbers with commas, as LOW:HIGH, or as LOW:HIGH:COUNT")


def _spaced(evenly: bool, low: float, high: float, count: float = 12) -> list[float]:
    """Unless `evenly`, decay rates by the logarithm of 1 - β, and wide ranges by their own."""
    if not (low < high < math.inf and 2 <= count <= MAX_CELLS and count == int(count)):
        raise ValueError
    decay = not evenly and low >= 0 and 0.9 <= high < 1
    space = np.geomspace if decay or (not evenly and 0 < 10 * low <= high) else np.linspace
    exact = space(1 - low, 1 - high, int(count)) if decay else space(low, high, int(count))
    # The shortest decimals that leave each value near its place, and so apart from the others.
    gaps = np.abs(np.diff(exact))
    leeway = np.minimum(gaps[:-1], gaps[1:]) / 10
    for digits in range(2 if decay else 3, 18):
        inner = [Decimal(f"{value:.{digits}g}") for value in exact[1:-1]]
        if (np.abs(np.array(inner, dtype=float) - exact[1:-1]) <= leeway).all():
            break
    values = [low, *(float(1 - value if decay else value) for value in inner), high]
    if len(set(values)) < count:
        raise InputError(f"there are not {count:g} different floats from {low!r} to {high!r}")
    return values
