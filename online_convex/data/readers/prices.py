"""Prices to the ratios that a portfolio earns, and the signs that numbers are no prices.

From five rows on, a column is refused by its values, whatever its name, if it is like one of these:

- A calendar or a code: whole numbers that cycle, only rise or fall, or mostly take one step, and
  other numbers that step evenly. A constant such as 1 or 100 is cash.
- A volume: its median move is above 15%, or 5% in whole numbers, and four times that of the calmer
  columns. From twenty rows on, its jumps must also be soon undone.
- One asset's quotes: four close neighbours, with one always the highest and one the lowest.
"""

import numpy as np

from online_convex.data.readers.reading_options import DataOptions
from online_convex.data.readers.source import ENOUGH_ROWS, Source, listing
from online_convex.data.rows import Array
from theory.errors import InputError

_LONG = 20
"""Fewer rows say too little about whether they drift."""
_DRIFTING, _SCATTERED = 0.9, 0.35
"""Consecutive logarithms have a correlation near 1 for prices, and near 0 for their ratios."""
_COUNT_JUMP, _JUMP, _WILDER = 0.05, 0.15, 4
"""A volume's least median move, in whole numbers and in others, and as a multiple of a price's."""
_DAILY_RANGE = 4
"""A day's high and low are about 2.4 median moves apart. Different assets lie further apart."""


def price_relatives(source: Source, options: DataOptions, notes: list[str]) -> Array:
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
    if source.columns and len(values) >= ENOUGH_ROWS:
        _refuse_other_columns(source, options.relatives)
    logs = np.log(values)
    if options.relatives:
        if _drift(logs) > _DRIFTING:
            notes.append("The rows drift as prices do. If they are prices, omit --relatives.")
        return values
    if len(values) < 2:
        raise InputError(f"{name}: one row of prices gives no ratio. For ratios, use --relatives")
    if not options.prices and (abs(logs.mean(axis=0)) < 0.1).all() and _drift(logs) < _SCATTERED:
        raise InputError(
            f"{name}: the rows lie about 1 and show no drift, as price ratios do. "
            "Use --relatives if they are ratios, or --prices if they are prices"
        )
    with np.errstate(over="ignore", under="ignore"):
        ratios = values[1:] / values[:-1]
    if (extreme := np.isinf(ratios) | (ratios == 0)).any():
        row, column = np.argwhere(extreme)[0]
        raise InputError(f"{source.cell(row + 1, column)}: the price ratio does not fit a float")
    return ratios


def _drift(logs: Array) -> float:
    """The correlation of consecutive rows, or 0 where they do not show it."""
    centred = logs - logs.mean(axis=0)
    spread = np.vdot(centred, centred) if len(logs) >= _LONG else 0
    return float(np.vdot(centred[1:], centred[:-1]) / spread) if spread else 0


def _refuse_other_columns(source: Source, relatives: bool) -> None:
    values = source.features
    if relatives:
        signs = {"is mostly above 2, unlike a ratio": np.flatnonzero(np.median(values, 0) > 2)}
    else:
        signs = {
            "runs as a calendar or a code does": np.flatnonzero([*map(_is_clock, values.T)]),
            "jumps to and fro as a volume does": np.flatnonzero(_are_volumes(values)),
            "is one asset's open, high, low or close": np.flatnonzero(_are_quotes(np.log(values))),
        }
    found = {i: sign for sign, marked in signs.items() for i in marked if i not in source.kept}
    if causes := [f"column {source.columns[i]!r} {sign}" for i, sign in found.items()]:
        raise InputError(
            f"{source.origin.name}: {listing(causes)}. Name each with --drop to leave it out, or "
            "with --keep to trade it. If one is the time, the earliest row must come first"
        )


def _is_clock(values: Array) -> bool:
    """Whether whole numbers, years or Unix times cycle, run one way, or mostly take one step."""
    changes, period = np.diff(values), len(np.unique(values))
    if (values % 1).any() and not (1800 < values.min() < values.max() < 2200 or values.min() > 1e9):
        return period > 1 and np.allclose(changes, changes[0], atol=0)  # Others must step evenly.
    if 2 * period <= len(values) and (values[period:] == values[:-period]).all():
        return values.max() not in (1, 2, 10, 100, 1000)  # Cash, or the textbook's 1, 2, 1, 2.
    steps, counts = np.unique(changes[changes != 0], return_counts=True)
    regular = 2 * counts.max() > counts.sum() and -steps[counts.argmax()] not in steps
    return bool(regular or ((steps[0] > 0 or steps[-1] < 0) and counts.sum() >= 2 * ENOUGH_ROWS))


def _are_volumes(values: Array) -> np.ndarray:
    """A price moves twice as far in four rows as in one. A volume's large jumps are soon undone."""
    logs = np.log(values)
    one, four = logs[1:] - logs[:-1], logs[4:] - logs[:-4]
    undone = (four**2).mean(axis=0) < 1.5**2 * (one**2).mean(axis=0)
    moves = np.median(np.abs(one), axis=0)
    calm = np.quantile(moves[moves > 0], 0.25, method="lower") if moves.any() else 0
    large = moves > np.where((values % 1).any(axis=0), _JUMP, _COUNT_JUMP)
    return large & (moves > _WILDER * calm) & (undone | (len(values) < _LONG))


def _are_quotes(logs: Array) -> np.ndarray:
    """Four neighbours that stay close together, with one always the highest and one the lowest."""
    found = np.zeros(logs.shape[1], bool)
    for first in range(logs.shape[1] - 3):
        four = logs[:, first : first + 4].T
        high, low = four.max(axis=0), four.min(axis=0)
        if (four == high).all(axis=1).any() and (four == low).all(axis=1).any():
            move = np.median(np.abs(np.diff(four)))
            found[first : first + 4] |= np.median(high - low) < _DAILY_RANGE * move
    return found
