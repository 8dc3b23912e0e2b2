"""What every reader returns: numbers, and the names by which a message points at one of them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_convex.rows import MAX_DIMENSION, Matrix
from theory.errors import InputError


@dataclass(frozen=True, eq=False)
class Origin:
    """Where rows came from: the lines of a file, or the index of an array or frame."""

    name: str
    unit: str
    numbers: Any

    def at(self, row: int, column: str | None = None) -> str:
        place = f"{self.name}, {self.unit} {self.numbers[row]}"
        return f"{place}, {column}" if column else place


@dataclass(frozen=True, eq=False)
class Source:
    """Features and labels, with NaN in a missing cell. Text labels have the dtype `object`.

    `columns` names the features: None for their positions, and empty where a line says enough.
    """

    features: Matrix
    labels: NDArray[Any]
    origin: Origin
    columns: Sequence[str] | None = None
    label_column: str = "the label"

    def cell(self, row: int, column: int) -> str:
        if self.columns is None:
            return self.origin.at(row, f"column {column}")
        return self.origin.at(row, self.columns[column] if self.columns else None)


def fold(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def listing(items: Sequence[Any], limit: int = 8) -> str:
    """The first few of `items`, for a message."""
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(str(item) for item in items[:limit]) + rest


def check_dimension(dimension: int, place: str) -> None:
    if dimension > MAX_DIMENSION:
        raise InputError(f"{place}: {dimension:,} features, and the limit is {MAX_DIMENSION:,}")


def complete(source: Source, drop_missing: bool, notes: list[str]) -> Source:
    """The rows of `source`, all finite. A row with a missing cell is left out only on request."""
    features, labels, origin = source.features, source.labels, source.origin
    rows, columns, values = _not_finite(features)
    unusable = labels != labels if labels.dtype == object else ~np.isfinite(labels)
    label_rows = np.flatnonzero(unusable)
    rows = np.concatenate([rows, label_rows])
    if not len(rows):
        return source

    def place(entry: int) -> str:
        if entry < len(columns):
            return source.cell(rows[entry], columns[entry])
        return origin.at(rows[entry], source.label_column)

    infinite = np.isinf(np.concatenate([values, labels[label_rows].astype(float)]))
    if infinite.any():
        raise InputError(f"{place(int(infinite.argmax()))}: the value is not finite")
    kept = np.ones(len(labels), dtype=bool)
    kept[rows] = False
    count = f"{len(kept) - kept.sum():,} of {len(kept):,} rows"
    if not (drop_missing and kept.any()):
        raise InputError(
            f"{place(int(rows.argmin()))}: the value is missing, and {count} have a gap. "
            "Leave out such rows with --drop-missing, or a table's column with --drop"
        )
    numbers = np.asarray(origin.numbers)
    notes.append(f"Left out {count} for missing cells: {origin.unit} {listing([*numbers[~kept]])}.")
    origin = replace(origin, numbers=numbers[kept])
    return replace(source, features=features[kept], labels=labels[kept], origin=origin)


def _not_finite(features: Matrix) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The rows, columns and values of the cells that are NaN or infinite."""
    dense = isinstance(features, np.ndarray)
    stored = features.ravel() if dense else features.data
    with np.errstate(all="ignore"):
        # A finite sum clears every cell in one pass, with no temporary array.
        suspects = stored[:0] if np.isfinite(stored.sum()) else stored
    found = np.flatnonzero(~np.isfinite(suspects))
    if dense:
        rows, columns = np.divmod(found, features.shape[1])
    else:
        rows, columns = (
            np.searchsorted(features.indptr, found, "right") - 1,
            features.indices[found],
        )
    return rows, columns, stored[found]
