"""Programs in floats that have a margin, so that a rounded point solves them if it keeps some."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from online_convex.data.rows import Array
from verify.analysis.semidefinite import floats
from verify.analysis.semidefinite.rounding import shortest_decimal

SLACKS = 0.002, 0.02, 0.1, 1, 10, 100
"""How far above its least value an unknown is put, in turn, to leave a margin."""
ROOMY = 0.4, 4, 100
"""The same, while the other unknowns are made short."""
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


def joined(shared: int, groups: Sequence[list[Array]]) -> list[Array]:
    """The blocks of programs whose first unknowns are the same, and whose others are their own."""
    ends = np.cumsum([shared, *(len(group[0]) - shared for group in groups)])
    blocks = []
    for group, start, end in zip(groups, ends, ends[1:], strict=False):
        for block in group:
            blocks.append(np.zeros((ends[-1], *block.shape[1:])))
            blocks[-1][:shared], blocks[-1][start:end] = block[:shared], block[shared:]
    return blocks


class MarginProgram:
    """Groups of blocks, each in the shared unknowns and then in its own."""

    def __init__(self, shared: int, groups: Sequence[list[Array]]) -> None:
        self._ends = np.cumsum([0, shared, *(len(group[0]) - shared for group in groups)])
        self._blocks = joined(shared, groups)

    def solutions(
        self, fixed: Mapping[int, Fraction], lowered: Sequence[int], simple: int = 0
    ) -> Iterator[list[list[Fraction]]]:
        """Rounded points, as the shared unknowns and then each group's own.

        Each of `lowered` in turn is a short number near its least value. If there is a `simple`
        place, the unknowns from there on are as short as they can be, at the cost of the last.
        """
        if not (centre := self._centre(fixed)):
            return
        if not lowered:
            yield from self._rounded(centre)
            return
        *others, last = lowered
        for place in others:
            centre = self._lowered(centre, place, SLACKS[2 * bool(simple) :])
        if simple:
            # The last first leaves room for small numbers, and then takes up what they leave.
            small = self._simplified(self._lowered(centre, last, ROOMY), simple)
            opened = {place: value for place, value in small.fixed.items() if place != last}
            yield from self._rounded(self._lowered(small._replace(fixed=opened), last, SLACKS[1:]))
        yield from self._rounded(self._lowered(centre, last, SLACKS[last == 1 :]))

    def _spanned(self, fixed: Mapping[int, Fraction]) -> tuple[Array, list[Array]]:
        """The unknowns and the blocks in terms of 1 and of the unknowns that are still open."""
        units = np.eye(self._ends[-1])
        one = sum(units[place] * float(value) for place, value in fixed.items())
        span = np.array([one, *(unit for place, unit in enumerate(units) if place not in fixed)])
        blocks = [(span @ b.reshape(len(b), -1)).reshape(-1, *b.shape[1:]) for b in self._blocks]
        # A multiplier that is fixed at 0 needs no margin.
        return span, [block for block in blocks if block.shape[1] > 1 or block.any()]

    def _centre(self, fixed: Mapping[int, Fraction]) -> Centre | None:
        span, blocks = self._spanned(fixed)
        guess = floats.widest_margin([*blocks, np.eye(len(span), 1)[:, :, None]])
        if not guess or guess.value <= 0 or not floats.is_definite(blocks, guess.point):
            return None
        return Centre(fixed, guess.point @ span / guess.point[0], guess.value)

    def _lowered(self, centre: Centre, place: int, slacks: Sequence[float]) -> Centre:
        span, blocks = self._spanned(centre.fixed)
        guess = floats.minimise(span[:, place], blocks, np.eye(1, len(span))[0])
        least = max(guess.value if guess else centre.point[place], LEAST)
        values = (
            shortest_decimal(least * (1 + slack / 5), least * (1 + slack)) for slack in slacks
        )
        return next(
            filter(None, (self._centre({**centre.fixed, place: v}) for v in values)), centre
        )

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
        still_open = [place not in fixed for place in range(len(point))]
        blocks = [b for b in self._blocks if b.shape[1] > 1 or point @ b[:, 0, 0]]
        for digits in range(1, 16):
            texts = [f"{value:.{digits}g}" for value in point.tolist()]
            near = np.where(still_open, list(map(float, texts)), point)
            if digits == 15 or floats.is_definite(blocks, 2 * near - point):
                values = [fixed.get(place, Fraction(text)) for place, text in enumerate(texts)]
                yield [values[start:end] for start, end in pairwise(self._ends)]
