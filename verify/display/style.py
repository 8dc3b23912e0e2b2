"""How every figure looks: one colour, dash and marker for each method, at the width of a page."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

WIDTH = 6.5
"""In inches. At this width the text is 8 points high."""
TEXT = 8
GUIDE = "#666666"
BANDS = "Lines are means over seeds, in bands from the least to the largest."


@dataclass(frozen=True)
class Look:
    label: str
    colour: str
    dashes: Any = "-"
    marker: str = ""

    def shade(self, label: str, place: int, count: int) -> "Look":
        """One of several settings of this method, from light to dark."""
        tone, colour = 1 - 2 * place / max(count - 1, 1), np.array(to_rgb(self.colour))
        white_or_black = 1 if tone > 0 else 0
        mixed = colour + 0.5 * abs(tone) * (white_or_black - colour)
        return replace(self, label=label, colour=to_hex(tuple(mixed)), marker="s^vP"[place % 4])


_DOTS, _DASH_DOT, _LONG = (0, (1, 1.2)), (0, (4, 1.2, 1, 1.2)), (0, (7, 1.5))
# Okabe and Ito's colours and Tol's, made for the colour-blind. Dashes part them in grey print.
LOOKS = {
    "sgdmnorm": Look("SGDMNorm", "#d55e00", "-", "o"),
    "sgdm": Look("SGDM", "#0072b2", "--", "D"),
    "sgdm-scaled": Look("SGDM, larger rate", "#777777", _DASH_DOT, "x"),
    "sgdmnorm-capped": Look("Capped", "#009e73", _DOTS, "^"),
    "bsug": Look("BSUG", "#882255", "-", "o"),
    "bsug-anchored": Look("BSUG, anchored", "#44aa99", _LONG, "s"),
    "sgd": Look("SGD", "#56b4e9", _LONG, "v"),
    "adagrad": Look("AdaGrad", "#e69f00", (0, (4, 1, 1, 1, 1, 1)), "P"),
    "rmsprop": Look("RMSProp", "#117733", _DOTS, "X"),
    "svrg": Look("SVRG", "#332288", "--", "D"),
    "scsg": Look("SCSG", "#cc79a7", _DASH_DOT, "<"),
    "saga": Look("SAGA", "#999933", _DOTS, ">"),
}
THEORY = Look("", "#000000", (0, (6, 1.2, 1.2, 1.2, 1.2, 1.2)))
"""A bound or a prediction."""

Curve = Callable[[Any], tuple[ArrayLike, ArrayLike]]
"""From one seed's runs to x and y."""


def panels(
    rows: int, columns: int, height: float = 1.5, left: float = 0.58, gap: float = 0.55
) -> tuple[Figure, list[Axes]]:
    """A grid under a strip for the legend. Sizes are inches, since a layout engine is slow."""
    top, between, bottom = 0.5, 0.68, 0.42
    whole = top + rows * height + (rows - 1) * between + bottom
    width = (WIDTH - left - 0.16 - (columns - 1) * gap) / columns
    figure = Figure(figsize=(WIDTH, whole))
    sides = (left / WIDTH, bottom / whole, 1 - 0.16 / WIDTH, 1 - top / whole)
    figure.subplots_adjust(*sides, wspace=gap / width, hspace=between / height)
    every = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in every:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=TEXT - 1, length=2.5, pad=2)
        axes.locator_params(nbins=5)
        axes.grid(color="#ebebeb", linewidth=0.5)
        axes.set_axisbelow(True)
    return figure, every


def literal(text: str) -> str:
    """Text that Matplotlib will not typeset, or drop from a legend for a leading underscore."""
    return (" " + text if text.startswith("_") else text).replace("$", r"\$")


def label(axes: Axes, x: str, y: str, title: str = "") -> None:
    letter = ascii_lowercase[axes.figure.axes.index(axes)]
    axes.set_title(f"({letter}) {title}".strip(), fontsize=TEXT, loc="left", y=1, pad=4)
    axes.set_xlabel(x, fontsize=TEXT, labelpad=2)
    axes.set_ylabel(y, fontsize=TEXT, labelpad=2)


def with_legend(figure: Figure) -> Figure:
    """One legend above all the panels."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(name, handle)
    if entries:
        spacing: dict[str, Any] = {"handlelength": 2.4, "columnspacing": 1.1, "handletextpad": 0.5}
        place: dict[str, Any] = {"loc": "upper center", "ncols": len(entries), "frameon": False}
        figure.legend(entries.values(), entries, fontsize=TEXT, **place, **spacing)
    return figure


def line(axes: Axes, look: Look, x: ArrayLike, y: ArrayLike, marked: bool = False) -> None:
    marks: dict[str, Any] = {"marker": look.marker, "markersize": 3.5} if marked else {}
    axes.plot(x, y, color=look.colour, ls=look.dashes, lw=1.3, label=look.label, **marks)


def band(
    axes: Axes, look: Look, x: ArrayLike, ys: ArrayLike, marked: bool = False, share: float = 1
) -> None:
    """The mean of the rows of `ys`, in a band that holds the middle `share` of them."""
    low, high = np.quantile(np.asarray(ys), [(1 - share) / 2, (1 + share) / 2], axis=0)
    axes.fill_between(np.asarray(x), low, high, color=look.colour, alpha=0.12, linewidth=0)
    line(axes, look, x, np.mean(np.asarray(ys), axis=0), marked)


def over_seeds(
    axes: Axes, seeds: Sequence[Any], curves: Iterable[tuple[Look, Curve]], marked: bool = False
) -> None:
    """A band for each curve, over the seeds that have the runs that it needs."""
    for look, curve in curves:
        found = []
        for runs in seeds:
            try:
                found.append(curve(runs))
            except KeyError:
                continue
        if found:
            xs, ys = (np.array(values) for values in zip(*found, strict=True))
            band(axes, look, xs.mean(0), ys, marked)
