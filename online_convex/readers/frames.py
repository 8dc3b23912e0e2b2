"""The columns of a frame as numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from online_convex.readers.arrays import is_pandas, label_vector
from online_convex.readers.cells import detect_decimal, is_number, is_numeric, map_cells, to_number
from online_convex.readers.columns import Column, data_columns, find, holds_dates, runs_backwards
from online_convex.readers.options import DataOptions
from online_convex.readers.source import Origin, Source
from online_convex.rows import Array
from theory.errors import InputError

MAX_CATEGORIES = 1000


def read_frame(
    data: Any, labels: Any, labelled: bool, options: DataOptions, notes: list[str]
) -> Source:
    """A pandas object, with its labels apart or, if they are None, among its columns."""
    frame = pd.DataFrame(data)
    origin = Origin("the data", "row", frame.index)
    names = [str(name).strip() for name in frame.columns]
    decimal = options.decimal or detect_decimal(frame, origin)
    if labels is None:
        return read_columns(frame, names, origin, decimal, labelled, options, notes)
    options.forbid(["target"], "a pair (features, labels)")
    vector = label_vector(labels, len(frame))
    if is_pandas(labels) and not labels.index.equals(frame.index):
        raise InputError(
            "the features and the labels have different indexes. "
            "Align them, or pass labels.to_numpy() to pair them by position"
        )
    return read_columns(frame, names, origin, decimal, True, options, notes, vector)


def read_columns(
    frame: pd.DataFrame,
    names: list[str] | None,
    origin: Origin,
    decimal: str,
    labelled: bool,
    options: DataOptions,
    notes: list[str],
    labels: Any = None,
) -> Source:
    if frame.empty:
        raise InputError(f"{origin.name}: there are no rows")
    every = [
        Column(i + 1, names[i] if names else None, cells)
        for i, (_, cells) in enumerate(frame.items())
    ]
    target = None if options.target is None else find(every, options.target, "--target")
    columns = data_columns(every, target, origin.name, options, notes)
    if labelled and labels is None and columns:
        if target is None:
            target = columns[-1]
            notes.append(f"The label is {target} (--target chooses another).")
        columns.remove(target)
        labels = _values(target, origin, decimal)
    if not columns:
        raise InputError(f"{origin.name}: there are no feature columns. {' '.join(notes)}".strip())
    encoded = [
        part for c in columns for part in _features(c, origin, decimal, labelled, options, notes)
    ]
    source = Source(
        np.ascontiguousarray(np.array([values for _, values in encoded]).T),
        np.zeros(len(frame)) if labels is None else labels,
        origin,
        [name for name, _ in encoded],
        str(target or "the label"),
    )
    if labelled:
        return source
    dates = next(filter(holds_dates, [*every, Column(0, None, frame.index.to_series())]), None)
    if dates is None or not runs_backwards(dates.cells):
        return source
    notes.append("The dates run backwards, so the rows were taken from last to first.")
    origin = replace(origin, numbers=origin.numbers[::-1])
    return replace(source, features=source.features[::-1].copy(), origin=origin)


def _values(column: Column, origin: Origin, decimal: str) -> Any:
    """Floats, or text if most cells are not numbers. A missing cell is NaN in both."""
    if is_numeric(column.cells):
        return column.cells.to_numpy(np.float64, na_value=np.nan, copy=True)
    numbers = map_cells(column.cells, lambda cell: to_number(cell, decimal)).to_numpy(
        float, copy=True
    )
    text = map_cells(column.cells, str.strip)
    words = np.isnan(numbers) & text.notna().to_numpy()
    if not words.any():
        return numbers
    row = int(words.argmax())
    if is_number(cell := text.iloc[row]):
        raise InputError(
            f"{origin.at(row, str(column))}: {cell!r} does not fit the decimal mark {decimal!r}. "
            "Write all numbers with one mark, and name it with --decimal"
        )
    if words.sum() < text.count() / 2:
        raise InputError(
            f"{origin.at(row, str(column))}: {cell!r} is not a number. Correct it, leave out the "
            "column with --drop, or pass over lines above the table with --skip"
        )
    return text.to_numpy()


def _features(
    column: Column,
    origin: Origin,
    decimal: str,
    labelled: bool,
    options: DataOptions,
    notes: list[str],
) -> list[tuple[str, Array]]:
    """The column itself, or for text one indicator per value."""
    values = _values(column, origin, decimal)
    if values.dtype != object:
        return [(str(column), values)]
    codes, categories = pd.factorize(pd.Series(values).str.casefold(), sort=True)
    if not options.one_hot or len(categories) > MAX_CATEGORIES:
        row = next(i for i, cell in enumerate(values) if codes[i] >= 0 and not is_number(cell))
        encode = f", or encode up to {MAX_CATEGORIES:,} values with --one-hot" if labelled else ""
        raise InputError(
            f"{origin.at(row, str(column))}: {values[row]!r} is text. "
            f"Leave out the column with --drop {column.number}{encode}"
        )
    notes.append(f"Text {column} became {len(categories)} columns of 0 and 1.")
    return [(str(column), np.where(codes < 0, np.nan, codes == i)) for i in range(len(categories))]
