"""Prices to the ratios that a portfolio earns."""

import numpy as np

from online_convex.readers.options import DataOptions
from online_convex.readers.source import Source
from online_convex.rows import Array, Rows
from theory.errors import InputError

_ENOUGH_ROWS = 20
"""Fewer rows say too little about whether they are prices or ratios."""


def price_relatives(source: Source, options: DataOptions, notes: list[str]) -> Rows:
    name, values = source.origin.name, source.features
    if not isinstance(values, np.ndarray):
        values = values.toarray()
    if (values <= 0).any():
        row, column = np.argwhere(values <= 0)[0]
        raise InputError(
            f"{source.cell(row, column)}: {values[row, column]:g} is not positive, as a price or "
            "ratio must be. If the rows are returns, add 1 to each and use --relatives; "
            "if the column is no asset, leave it out with --drop"
        )
    if options.relatives:
        if len(values) >= _ENOUGH_ROWS and _persistence(values) > 0.9:
            notes.append("The rows drift as prices do. If they are prices, omit --relatives.")
        return Rows.of(values, np.zeros(len(values)))
    if len(values) < 2:
        raise InputError(f"{name}: one row of prices gives no ratio. For ratios, use --relatives")
    if not options.prices and _look_like_ratios(values):
        raise InputError(
            f"{name}: the rows scatter about 1 with no drift, as price ratios do. "
            "Use --relatives if they are ratios, or --prices if they are prices"
        )
    with np.errstate(over="ignore", under="ignore"):
        ratios = values[1:] / values[:-1]
    if (extreme := np.isinf(ratios) | (ratios == 0)).any():
        row, column = np.argwhere(extreme)[0]
        raise InputError(f"{source.cell(row + 1, column)}: the price ratio does not fit a float")
    if len(values) < _ENOUGH_ROWS and not options.prices and _near_one(values):
        notes.append("The rows were read as prices. If they are ratios, use --relatives.")
    return Rows.of(ratios, np.zeros(len(ratios)))


def _look_like_ratios(values: Array) -> bool:
    return len(values) >= _ENOUGH_ROWS and _near_one(values) and _persistence(values) < 0.35


def _near_one(values: Array) -> bool:
    return bool((np.abs(np.log(values).mean(axis=0)) < 0.1).all())


def _persistence(values: Array) -> float:
    """The correlation of consecutive logarithms: near 1 for prices, and near 0 for their ratios."""
    logs = np.log(values) - np.log(values[0])
    logs -= logs.mean(axis=0)
    spread = np.vdot(logs, logs)
    return float(np.vdot(logs[1:], logs[:-1]) / spread) if spread else 0.5
