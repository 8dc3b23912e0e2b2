"""Programs in floats that have a margin, so that a rounded point solves them if it keeps some."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from online_convex.data.rows import Array
from verify.analysis.semidefinite.floats import Packed, minimise, widest_margin
from verify.analysis.semidefinite.rounding import shortest_decimal

SLACKS = 0.02, 0.1, 1, 10, 100
"""How far above its least value an unknown is put, in turn, to leave a margin."""
ROOMY = 0.4
"""The first of those, while the other unknowns are made short."""
LEAST = 1e-12
"""No unknown is lowered further."""
KEPT_MARGIN = 0.5
"""The part of the margin that must be left each time that an unknown is made short."""
SHORT_DIGITS = 5


class Centre(NamedTuple):
    """The point with the widest margin, among those that have some fixed values."""

    fixed: Mapping[int, Fraction]
    point: Array
    margin: float


def joined(shared: int, groups: Sequence[Packed]) -> Packed:
    """The blocks of programs whose first unknowns are the same, and whose others are their own."""
    ends = np.cumsum([shared, *(len(group.rows) - shared for group in groups)])
    parts = [np.zeros((ends[-1], group.rows.shape[1])) for group in groups]
    for part, group, (start, end) in zip(parts, groups, pairwise(ends), strict=True):
        part[:shared], part[start:end] = group.rows[:shared], group.rows[shared:]
    return Packed(np.hstack(parts), sum((group.sizes for group in groups), ()))


class MarginProgram:
    """Groups of blocks, each in the shared unknowns and then in its own."""

    def __init__(self, shared: int, groups: Sequence[Packed]) -> None:
        self._ends = np.cumsum([0, shared, *(len(group.rows) - shared for group in groups)])
        self._blocks = joined(shared, groups)

    def solutions(
        self, fixed: Mapping[int, Fraction], lowered: Mapping[int, float], simple: int | None = None
    ) -> Iterator[list[list[Fraction]]]:
        """Rounded points, as the shared unknowns and then each group's own.

        Each of `lowered` in turn is a short number, above its least value by the given part of it
        or else by more. If there is a `simple` place, the unknowns from there on are as short as
        they can be, at the cost of the last.
        """
        centre = None if lowered else self._centre(fixed)
        for count, (place, slack) in enumerate(lowered.items(), 1):
            fixed = centre.fixed if centre else fixed
            if (
                simple is not None
                and count == len(lowered)
                and (loose := self._lowered(fixed, place, ROOMY))
            ):
                # It first leaves room for small numbers, and then takes up what they leave.
                small = self._simplified(loose, simple)
                opened = {other: value for other, value in small.fixed.items() if other != place}
                yield from self._rounded(self._lowered(opened, place, slack) or small)
            centre = self._lowered(fixed, place, slack)
        if centre:
            yield from self._rounded(centre)

    def _spanned(self, fixed: Mapping[int, Fraction]) -> tuple[Array, Packed]:
        """The unknowns and the blocks in terms of 1 and of the unknowns that are still open."""
        units = np.eye(self._ends[-1])
        one = sum(units[place] * float(value) for place, value in fixed.items())
        span = np.vstack([one, np.delete(units, list(fixed), axis=0)])
        rows, sizes = span @ self._blocks.rows, np.array(self._blocks.sizes)
        # A multiplier that is fixed at 0 needs no margin.
        widths = sizes * (sizes + 1) // 2
        kept = (sizes > 1) | rows.any(axis=0)[np.cumsum(widths) - 1]
        return span, Packed(rows[:, np.repeat(kept, widths)], tuple(sizes[kept].tolist()))

    def _centre(self, fixed: Mapping[int, Fraction]) -> Centre | None:
        span, blocks = self._spanned(fixed)
        with_one = Packed(np.hstack([blocks.rows, np.eye(len(span), 1)]), (*blocks.sizes, 1))
        guess = widest_margin(with_one, refined=False)
        if not guess or guess.value <= 0 or not with_one.is_definite(guess.point):
            return None
        return Centre(fixed, guess.point @ span / guess.point[0], guess.value)

    def _lowered(self, fixed: Mapping[int, Fraction], place: int, slack: float) -> Centre | None:
        span, blocks = self._spanned(fixed)
        if guess := minimise(span[:, place], blocks, np.eye(1, len(span))[0], refined=False):
            least = max(guess.value, LEAST)
            for room in (slack, *(more for more in SLACKS if more > slack)):
                value = shortest_decimal(least * (1 + room / 5), least * (1 + room))
                if centre := self._centre({**fixed, place: value}):
                    return centre
        return self._centre(fixed)

    def _simplified(self, centre: Centre, first: int) -> Centre:
        """With the unknowns 0 where they can be, and then the shared ones with few digits."""
        for digits in range(SHORT_DIGITS + 1):
            places = range(first, self._ends[1 if digits else -1])
            for place in sorted(set(places) - set(centre.fixed), key=abs(centre.point).__getitem__):
                value = Fraction(f"{centre.point[place]:.{digits}g}" if digits else 0)
                found = self._centre({**centre.fixed, place: value})
                centre = found if found and found.margin > KEPT_MARGIN * centre.margin else centre
        return centre

    def _rounded(self, centre: Centre) -> Iterator[list[list[Fraction]]]:
        """With the fewest digits that keep half of the margin, and failing that with nearly all."""
        fixed, point, _ = centre
        blocks, places = self._spanned(fixed)[1], [k for k in range(len(point)) if k not in fixed]
        for digits in range(1, 16):
            texts = [f"{value:.{digits}g}" for value in point[places].tolist()]
            beyond = 2 * np.array(texts, float) - point[places]
            if digits == 15 or blocks.is_definite(np.append(1, beyond)):
                known = {**fixed, **dict(zip(places, map(Fraction, texts), strict=True))}
                yield [[known[k] for k in range(*ends)] for ends in pairwise(self._ends)]
