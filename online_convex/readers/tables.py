"""Delimited text to a frame whose rows know their lines."""

import csv
from io import BytesIO

import pandas as pd

from online_convex.readers.cells import MISSING, detect_decimal
from online_convex.readers.frames import read_columns
from online_convex.readers.layout import Layout, detect_layout, records
from online_convex.readers.options import DataOptions
from online_convex.readers.source import Origin, Source, listing
from theory.errors import InputError


def read_table(
    text: str, path: str, labelled: bool, options: DataOptions, notes: list[str]
) -> Source:
    lines, skip = text.split("\n"), options.skip or 0
    numbers = [n for n, line in enumerate(lines, 1) if n > skip and line.strip(' \t,;|"\xa0')]
    lines = [lines[n - 1] for n in numbers]
    if not lines:
        raise InputError(f"{path}: there are no rows" + (f" after --skip {skip}" if skip else ""))
    try:
        layout = detect_layout(lines, path, options)
        if layout.titles:
            notes.append(
                f"Passed over line {listing(numbers[: layout.titles])} as a title "
                "(--skip sets the number of such lines)."
            )
        lines, origin = lines[layout.start :], Origin(path, "line", numbers[layout.start :])
        frame = _parse(lines, layout, options.decimal or ".", origin)
        decimal = options.decimal
        if len(frame) != len(lines):
            starts = [origin.numbers[start] for start, _ in records(lines, layout.separator)]
            notes.append("Some quoted cells span several lines.")
        else:
            starts = origin.numbers
        rows = Origin(path, "line", starts)
        if decimal is None and (decimal := detect_decimal(frame, rows)) == ",":
            frame = _parse(lines, layout, decimal, origin)
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}. Is a quote left open?") from None
    return read_columns(frame, layout.names, rows, decimal, labelled, options, notes)


def _parse(lines: list[str], layout: Layout, decimal: str, origin: Origin) -> pd.DataFrame:
    # pandas would take the surplus of a long first row for an index.
    _refuse_long_rows(lines[:1], layout, origin)
    try:
        return pd.read_csv(
            BytesIO("\n".join(lines).encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            header=None,
            names=range(layout.width),
            decimal=decimal,
            na_values=MISSING,
            keep_default_na=False,
            skipinitialspace=True,
            float_precision="round_trip",
            low_memory=False,
        )
    except pd.errors.ParserError:
        _refuse_long_rows(lines, layout, origin)
        *_, (last, _) = records(lines, layout.separator)
        raise InputError(f"{origin.at(last)}: a quote is never closed") from None


def _refuse_long_rows(lines: list[str], layout: Layout, origin: Origin) -> None:
    for position, cells in records(lines, layout.separator):
        if len(cells) > layout.width:
            raise InputError(
                f"{origin.at(position)}: {len(cells)} cells, where the table has {layout.width}. "
                f"Quote a cell that holds {layout.separator!r}, or pass over a title with --skip"
            )
