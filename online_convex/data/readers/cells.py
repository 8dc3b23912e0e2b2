"""Cells as people write them: decimal marks, grouped digits, missing values and dates."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from online_convex.data.readers.source import Origin, fold
from theory.errors import InputError

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "?", "-", ".")
_MISSING = frozenset(marker.casefold() for marker in MISSING)
_PLAIN = str.maketrans({"−": "-", "’": "'"} | dict.fromkeys("$€£¥"))
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[-+]?\d+)?|[-+]?inf(?:inity)?|true|false"
    )
    for mark, group in (".,", ",.")
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?\d\d))?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d{{4}}[-/](?:\d\d|q\d)|{_MONTH} \d\d?,? \d{{4}}"
    rf"|(?:\d\d?\.?[- ])?{_MONTH}[- ]\d{{2,4}})(?:[t ,]+{_CLOCK})?|{_CLOCK}",
)


def _plain(cell: str) -> str:
    return fold(cell).translate(_PLAIN).strip()


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return any(pattern.fullmatch(_plain(cell)) for pattern in _NUMBERS.values())


def is_date(cell: str) -> bool:
    return _DATE.fullmatch(fold(cell)) is not None


def is_word(cell: str) -> bool:
    return not (is_number(cell) or is_missing(cell) or is_date(cell))


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def to_number(cell: str, decimal: str) -> float:
    """The number in a cell, or NaN if it holds none."""
    cell = _plain(cell)
    if not _NUMBERS[decimal].fullmatch(cell):
        return np.nan
    if cell in ("true", "false"):
        return float(cell == "true")
    return float(re.sub("[, ']" if decimal == "." else "[. ']", "", cell).replace(",", "."))


def blank_missing(cells: pd.Series, kept: bool) -> pd.Series:
    """The cells, with NaN for each sign such as NA or - that stands for a missing value.

    Among words it is a word too: on request, as the second of two values, or as a - beside a +.
    """
    if cells.dtype.kind not in "OU":
        return cells
    try:
        distinct = cells.dropna().unique()
    except TypeError:  # A cell such as a list counts as its text.
        return blank_missing(cells.map(str, na_action="ignore"), kept)
    texts = {cell: str(cell).strip() for cell in distinct}
    signs = set(filter(is_missing, texts.values()))
    if signs and any(map(is_word, texts.values())):
        values = set(map(fold, texts.values())) - {""}
        if kept or len(values) == 2:
            signs &= {""}
        elif "+" in values:
            signs -= {"-"}
    return cells.mask(cells.isin([cell for cell, text in texts.items() if text in signs]))


def map_cells(cells: pd.Series, convert: Callable[[str], Any]) -> Any:
    """`convert` of the text of each cell that is not NaN, called once per distinct value."""
    codes, values = pd.factorize(cells)
    return np.array([*(convert(str(value)) for value in values), np.nan], dtype=object)[codes]


def detect_decimal(cells: Iterable[tuple[int, Any]], origin: Origin, grouping: str) -> str:
    """The decimal mark of the first cell that shows it. Each cell comes with its row.

    Without such a cell, 1,234 or 1.234 is ambiguous if its mark is among those of `grouping`.
    """
    doubt = None
    for row, cell in cells:
        if isinstance(cell, str) and re.search(r"[.,]\d", cell):
            marks = [mark for mark, number in _NUMBERS.items() if number.fullmatch(_plain(cell))]
            if len(marks) == 1:
                return marks[0]
            if marks and not doubt and set(cell) & set(grouping):
                doubt = f"{origin.at(row)}: the mark in {cell!r} may set off decimals or thousands"
    if doubt:
        raise InputError(f"{doubt}. Give the decimal mark with --decimal ',' or --decimal '.'")
    return "."
