"""A table of computed values, as LaTeX, CSV and HTML."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from paper.experiments.judging import student_interval
from paper.latex import captioned, floated
from theory.typeset.plain_text import escaped
from verify.display.formats import csv_table, html_table

MARGINS = "Figures are means over seeds, ± half of Student's 95% interval."


@dataclass(frozen=True)
class Mean:
    """A mean over seeds, with half the width of its 95% interval if there are seeds enough."""

    value: float
    margin: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> "Mean":
        interval = student_interval(values)
        margin = (interval[1] - interval[0]) / 2 if interval else None
        return cls(float(sum(values) / len(values)), margin)

    def __format__(self, style: str) -> str:
        margin = "" if self.margin is None else f" ± {self.margin:{style.lstrip('+')}}"
        return f"{self.value:{style}}{margin}"


Cell = str | float | Mean | None
"""None is a value that was not measured."""


@dataclass(frozen=True)
class Column:
    title: str
    style: str = ""
    """The format of its numbers. A column that has one is set flush right."""
    width: float = 0
    """The share of the line within which its text wraps."""
    group: str = ""
    """A heading over it and its neighbours of the same group."""

    @property
    def heading(self) -> str:
        return f"{self.group}: {self.title}" if self.group else self.title

    def shown(self, cell: Cell) -> str:
        return "–" if cell is None else cell if isinstance(cell, str) else format(cell, self.style)


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]

    def texts(self) -> list[list[str]]:
        return [[c.shown(v) for c, v in zip(self.columns, row, strict=True)] for row in self.rows]

    def csv(self) -> str:
        """Unrounded numbers. A column of means is followed by one of their margins."""
        columns: list[list[object]] = []
        for column, cells in zip(self.columns, zip(*self.rows, strict=True), strict=True):
            columns.append([column.heading, *(getattr(cell, "value", cell) for cell in cells)])
            if any(isinstance(cell, Mean) for cell in cells):
                margins = (getattr(cell, "margin", None) for cell in cells)
                columns.append([f"{column.heading} (margin)", *margins])
        return csv_table(zip(*columns, strict=True))

    def latex(self, name: str, caption: str) -> str:
        """A float, or a `longtable` if text wraps, since that can fill pages."""
        kinds = "".join(
            rf">{{\raggedright\arraybackslash}}p{{\dimexpr{c.width}\linewidth-2\tabcolsep\relax}}"
            if c.width
            else ("r" if c.style else "l")
            for c in self.columns
        )
        head = [r"\toprule", *self._groups(), _row([c.title for c in self.columns]), r"\midrule"]
        body, size = list(map(_row, self.texts())), r"\footnotesize\setlength{\tabcolsep}{4pt}"
        if not any(column.width for column in self.columns):
            rows = [
                rf"\begin{{tabular}}{{{kinds}}}",
                *head,
                *body,
                r"\bottomrule",
                r"\end{tabular}",
            ]
            return floated("table", captioned(name, caption), r"\smallskip", size, *rows)
        first = [captioned(name, caption) + r"\\", *head, r"\endfirsthead"]
        others = [*head, r"\endhead", r"\bottomrule", r"\endfoot"]
        # A line may end at the slash of a claim's id.
        wrapping = (re.sub(r"(?<=\w\w)/(?=[a-z]{2})", r"/\\allowbreak ", row) for row in body)
        spaced = [rf"{row} \addlinespace[2pt]" for row in wrapping]
        start = rf"{{{size}\setlength{{\LTcapwidth}}{{\linewidth}}\begin{{longtable}}{{{kinds}}}"
        return "\n".join([start, *first, *others, *spaced, r"\end{longtable}}", ""])

    def _groups(self) -> list[str]:
        if not any(column.group for column in self.columns):
            return []
        cells, rules, first = [], "", 1
        for group, members in groupby(column.group for column in self.columns):
            count = len(list(members))
            cells.append(rf"\multicolumn{{{count}}}{{c}}{{{escaped(group)}}}")
            if group:
                rules += rf"\cmidrule(lr){{{first}-{first + count - 1}}}"
            first += count
        return [" & ".join(cells) + r" \\", rules]

    def _repr_html_(self) -> str:
        numeric = [place for place, column in enumerate(self.columns) if column.style]
        return html_table([column.heading for column in self.columns], self.texts(), numeric)


def _row(texts: Sequence[str]) -> str:
    # The braces keep a leading [ from being read as an option of the line before.
    guard = "{}" if texts[0].startswith("[") else ""
    return guard + " & ".join(map(escaped, texts)) + r" \\"
