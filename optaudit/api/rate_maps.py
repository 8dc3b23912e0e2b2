"""What `failure_map` returns on strongly convex functions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from optaudit.render.falsifier_words import map_in_marks
from optaudit.render.pages import Page, Plotted, picture
from verify.falsifier.maps import Grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKS = {"cycle": "()", "quadratic": "██", None: " ?"}


@dataclass(frozen=True, eq=False, repr=False)
class RateMap(Plotted):
    """Proved rates over two parameters. A cell's `failure` is `cycle`, `quadratic` or None."""

    grid: Grid
    L: float
    mu: float

    @property
    def cells(self) -> list[dict[str, Any]]:
        """A row for each cell: the two values, `verdict`, `upper`, and `failure`."""
        return self.grid.cells

    def _figure(self) -> "Figure":
        from verify.display.counterexamples import rates_figure

        return rates_figure(
            self.grid, f"{self.grid.method}, with L = {self.L:g} and μ = {self.mu:g}"
        )

    def _json(self) -> dict[str, Any]:
        head = {"method": self.grid.method, "L": self.L, "mu": self.mu}
        return head | {"axes": self.grid.axes, "cells": self.cells}

    def _page(self) -> Page:
        # 100 × 0.57 is below 57, so the two digits are cut from the text.
        marks = [
            f"{cell['upper']:.15f}"[2:4] if cell["upper"] else _MARKS[cell["failure"]]
            for cell in self.cells
        ]
        key = "86 a proved factor of 0.86…   () cycles   ██ fails on a quadratic   ? neither"
        summary = []
        if proved := [cell for cell in self.cells if cell["upper"]]:
            best = min(proved, key=lambda cell: cell["upper"])
            place = " and ".join(f"{axis}={best[axis]:.12g}" for axis in self.grid.axes)
            summary.append(f"The least proved factor is {best['upper']:.12g}, at {place}.")
        return [map_in_marks(self.grid, marks, key, *summary), picture(self._figure)]
