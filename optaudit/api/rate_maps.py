"""What `failure_map` returns on strongly convex functions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from optaudit.render.pages import Block, Page, Plotted, picture, verbatim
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
        (across, xs), (up, ys) = self.grid.axes.items()
        marks = [
            f"{int(100 * c['upper']):02}" if c["upper"] else _MARKS[c["failure"]]
            for c in self.cells
        ]
        rows = [f"{y:>10.12g}  {' '.join(marks[i :: len(ys)])}" for i, y in enumerate(ys)]
        lines = [
            f"{up:>10}",
            *reversed(rows),
            f"{'':12}{across} = {', '.join(f'{x:.12g}' for x in xs)}",
            "\n86 a proved factor of 0.86…   () cycles   ██ fails on a quadratic   ? neither",
        ]
        if proved := [cell for cell in self.cells if cell["upper"]]:
            best = min(proved, key=lambda cell: cell["upper"])
            place = f"{across}={best[across]:.12g} and {up}={best[up]:.12g}"
            lines.append(f"The least proved factor is {best['upper']:.12g}, at {place}.")
        return [Block(verbatim(*lines).text), picture(self._figure)]
