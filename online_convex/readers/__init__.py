"""Files, frames and arrays, read into `Rows`.

pandas, SciPy and scikit-learn are slow to import, so each is imported only by input that needs it.
"""

import os
from typing import Any, Literal

from online_convex.readers.arrays import is_pandas, read_arrays, split_pair
from online_convex.readers.features import prepare_features
from online_convex.readers.files import read_file
from online_convex.readers.labels import real_targets, two_classes
from online_convex.readers.options import LAYOUT_OPTIONS, DataOptions
from online_convex.readers.prices import price_relatives
from online_convex.readers.source import Source, complete
from online_convex.rows import Rows
from theory.errors import InputError

__all__ = ["DataOptions", "load_rows"]

_DEFAULTS = DataOptions()
_UNUSED = {
    "classes": (("relatives", "prices"), "a classification loss"),
    "numbers": (("relatives", "prices", "positive"), "a regression loss"),
    "prices": (("target", "positive", "intercept", "standardize", "one_hot"), "a portfolio"),
}


def load_rows(
    data: Any, kind: Literal["classes", "numbers", "prices"], options: DataOptions = _DEFAULTS
) -> tuple[Rows, tuple[str, ...]]:
    """The rows of `data`, and notes for the user on what was done to them.

    `data` is the path of a LIBSVM file or table, a pandas frame, or a pair (features, labels).
    Prices have no labels, so one array serves. The rows may share memory with the caller's arrays.
    """
    options.forbid(*_UNUSED[kind])
    notes: list[str] = []
    source = _read(data, kind != "prices", options, notes)
    if 0 in source.features.shape:
        lacking = "feature columns" if len(source.labels) else "rows"
        raise InputError(f"{source.origin.name}: there are no {lacking}")
    source = complete(source, options.drop_missing, notes)
    if kind == "prices":
        return price_relatives(source, options, notes), tuple(notes)
    if kind == "classes":
        labels = two_classes(source, options.positive, notes)
    else:
        labels = real_targets(source)
    return Rows.of(prepare_features(source.features, options, notes), labels), tuple(notes)


def _read(data: Any, labelled: bool, options: DataOptions, notes: list[str]) -> Source:
    if isinstance(data, str | os.PathLike):
        return read_file(os.fspath(data), labelled, options, notes)
    options.forbid(LAYOUT_OPTIONS, "data in memory")
    features, labels = split_pair(data, labelled)
    if not is_pandas(features):
        return read_arrays(features, labels, options)
    from online_convex.readers.frames import read_frame

    return read_frame(features, labels, labelled, options, notes)
