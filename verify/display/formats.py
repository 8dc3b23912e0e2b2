"""Tables as CSV and HTML, and figures as files and as HTML. Users' text stays text in each."""

import base64
import csv
import io
from collections.abc import Collection, Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from theory.process_state import exclusively

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PRINT = {"pdf.fonttype": 42}
"""Journals refuse Matplotlib's default Type 3 fonts."""
_WEB = {"svg.fonttype": "none", "svg.hashsalt": "optaudit"}
"""Text stays text, which is smaller, and the same figure gives the same bytes."""


def csv_table(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts as a formula does, unless an apostrophe leads."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
    return f"'{cell}" if formula else cell


def html_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[int] = ()
) -> str:
    """The `numeric` columns are set flush right. Without headers, each row begins with its own."""

    def cell(place: int, text: str, tag: str) -> str:
        look = "right;white-space:nowrap" if place in numeric else "left;white-space:pre-line"
        return f'<{tag} style="text-align:{look};vertical-align:top">{escape(text)}</{tag}>'

    head = "".join(cell(place, text, "th") for place, text in enumerate(headers))
    body = (
        "".join(cell(i, text, "td" if i or headers else "th") for i, text in enumerate(row))
        for row in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tr>{'</tr><tr>'.join(body)}</tr></table>"


def for_notebook(html: str) -> str:
    """A notebook would otherwise typeset a user's dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


@exclusively()
def figure_file(
    figure: "Figure", kind: str, dpi: int = 150, settings: Any = _PRINT, **metadata: None
) -> bytes:
    import matplotlib

    content = io.BytesIO()
    with matplotlib.rc_context(settings):
        figure.savefig(content, format=kind, dpi=dpi, metadata=metadata)
    return content.getvalue()


def embedded(figure: "Figure", description: str, kind: str = "png") -> str:
    """The figure as an HTML image that needs no other file."""
    image = figure_file(figure, kind, 130, _WEB, Date=None, Creator=None)
    subtype = "svg+xml" if kind == "svg" else kind
    address = f"data:image/{subtype};base64,{base64.b64encode(image).decode()}"
    return f'<img src="{address}" alt="{escape(description)}">'
