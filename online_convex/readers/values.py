"""One column of a table as numbers: its label values, its feature, or its 0/1 indicators."""

import re
from typing import Any

import numpy as np
import pandas as pd

from online_convex.readers.cells import is_number, is_numeric, map_cells, to_number
from online_convex.readers.columns import Column
from online_convex.readers.source import Origin, fold, listing
from online_convex.rows import Array
from theory.errors import InputError

MAX_CATEGORIES = 1000
_QUANTITY = re.compile(r"\W*\d")


def label_values(column: Column, origin: Origin, decimal: str) -> Any:
    """Floats, or the text of every cell if some are not numbers. A missing cell is NaN in both."""
    numbers, words = _numbers(column, origin, decimal)
    if not words.any():
        return numbers
    if words.sum() < np.isfinite(numbers).sum():
        raise _not_a_number(column, origin, words, "or choose another column with --target")
    return map_cells(column.cells, str.strip)


def feature_values(
    column: Column, origin: Origin, decimal: str, one_hot: bool | None, kept: bool, notes: list[str]
) -> list[Array]:
    """The column itself, or one indicator per text value. `one_hot` is None where none can be."""
    numbers, words = _numbers(column, origin, decimal)
    drop = f"leave out the column with --drop {column.number}"
    if not words.any():
        if np.isnan(numbers).all():
            raise InputError(f"{origin.name}: {column} is empty. Fill it, or {drop}")
        return [numbers]
    text = pd.Series(map_cells(column.cells, fold), dtype=object)
    # Cells such as 5% or (1.2) are numbers in a foreign notation more often than categories.
    if not (kept and one_hot) and text.dropna().map(_QUANTITY.match).notna().mean() > 0.5:
        encode = f", or read it as categories with --one-hot --keep {column.number}"
        raise _not_a_number(column, origin, words, drop + ("" if one_hot is None else encode))
    codes, categories = pd.factorize(text, sort=True)
    if not one_hot or len(categories) > MAX_CATEGORIES:
        encode = f", or encode up to {MAX_CATEGORIES:,} values with --one-hot"
        advice = drop.replace("leave", "Leave") + ("" if one_hot is None else encode)
        raise InputError(f"{_first(column, origin, words)} is text. {advice}")
    notes.append(f"Text {column} became one 0/1 column for each of: {listing(categories)}.")
    return [np.where(codes < 0, np.nan, codes == i) for i in range(len(categories))]


def _numbers(column: Column, origin: Origin, decimal: str) -> tuple[Array, Any]:
    """The numbers of a column, and a mask of the cells that hold something else."""
    cells = column.cells
    if is_numeric(cells):
        return cells.to_numpy(np.float64, na_value=np.nan, copy=True), np.zeros(len(cells), bool)
    numbers = map_cells(cells, lambda cell: to_number(cell, decimal)).astype(np.float64)
    words = np.isnan(numbers) & pd.notna(map_cells(cells, str))
    if words.any() and is_number(str(cells.iloc[words.argmax()])):
        raise InputError(
            f"{_first(column, origin, words)} does not fit the decimal mark {decimal!r}. "
            "Write all numbers with one mark, and name it with --decimal"
        )
    return numbers, words


def _first(column: Column, origin: Origin, words: Any) -> str:
    row = int(words.argmax())
    return f"{origin.at(row, str(column))}: {str(column.cells.iloc[row]).strip()!r}"


def _not_a_number(column: Column, origin: Origin, words: Any, advice: str) -> InputError:
    return InputError(f"{_first(column, origin, words)} is not a number. Correct it, {advice}")
