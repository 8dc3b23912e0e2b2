"""The patterns to try, the likeliest first. No method is known here.

Nearly all have gradients that almost cancel, since then the least bias decides the drift.

A fixed list of about 1,100 comes first, with shapes modelled on the known counterexamples, and then
random ones. Periods go up to 8,192 and scales from 10⁻⁹ to 10⁹, in 1, 2 or 4 coordinates. The
losses are g·x, |g|·|x - b| and |g|·(x - b)²/2, where b is the best wall less the sign of g.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, product

import numpy as np

from theory.settings.patterns import PATTERN_LOSSES, Pattern, Phase

MAX_PERIOD = 8192


def line(*phases: tuple[int, int], exponent: int = 0) -> Pattern:
    """A pattern in one dimension, from each phase's gradient and rounds."""
    return Pattern(tuple(Phase(rounds, (g,)) for g, rounds in phases), exponent)


def spike(size: int, rounds: int = 1) -> Pattern:
    """Large gradients that outweigh many small ones by 1."""
    return line((size, rounds), (-1, size * rounds - 1))


def _dip(size: int, rounds: int = 1) -> Pattern:
    """Many small gradients that outweigh large ones by 1."""
    return line((-size, rounds), (1, size * rounds + 1))


def _fine(small: int, digits: int, sign: int = 1) -> Pattern:
    """A spike or a dip that is ahead only in its last digit, as in 2.01, -1, -1."""
    unit = 10**digits
    return line((sign * small * unit + 1, 1), (-sign * unit, small), exponent=-digits)


def mirrored(pattern: Pattern) -> Pattern:
    phases = tuple(Phase(rounds, tuple(-g for g in row)) for rounds, row in pattern.phases)
    return replace(pattern, phases=phases)


def _beside(pattern: Pattern, *others: Sequence[int]) -> Pattern:
    """More coordinates, each with a gradient for every phase."""
    rows = zip(pattern.phases, *others, strict=True)
    return replace(pattern, phases=tuple(Phase(n, (*row, *more)) for (n, row), *more in rows))


def _variations(patterns: Sequence[Pattern], exponents: Sequence[int]) -> Iterator[Pattern]:
    for exponent, pattern in product(exponents, patterns):
        yield replace(pattern, exponent=pattern.exponent + exponent)
    yield from map(mirrored, patterns)
    for loss, pattern in product(list(PATTERN_LOSSES)[1:], patterns):
        yield replace(pattern, loss=loss)


def _in_company(patterns: Sequence[Pattern]) -> Iterator[Pattern]:
    for pattern in patterns:
        big = 3 * max(abs(row[0]) for _, row in pattern.phases)
        for other in ((big, 0), (0, big), (big, big), (-big, -big), (big, -big)):
            yield _beside(pattern, other)
            yield _beside(pattern, other, other, (1, 1))


def _planned() -> Iterator[Pattern]:
    core = [_fine(2, 2), spike(11), spike(101), _fine(2, 2, -1), _dip(10), spike(1001)]
    yield from (line((1, 1)), *core, _fine(10, 2), spike(2, 100), _dip(2, 100), spike(2, 1000))
    for a, n, sign in product((5, 10), (10, 50, 150), (1, -1)):
        yield line((sign * a, (a - 1) * n), (sign * (1 - a), a * n - sign))
    yield from _variations(core[:2], (3, -3, 6, -6))
    yield from _in_company([line((2, 1), (-1, 1))])
    sizes = (2, 3, 4, 6, 10, 16, 31, 50, 100, 200, 400, 1000, 2000, 4000)
    wider = [
        *(shape(size) for size in sizes for shape in (spike, _dip)),
        *(
            _fine(k, digits, s)
            for k in (1, 2, 5, 10, 30, 100)
            for digits in (2, 4)
            for s in (1, -1)
        ),
        *(f(a, n) for a in (2, 4, 20) for n in (3, 10, 30, 100, 300, 1000) for f in (spike, _dip)),
        *(line((2, 1), (0, rest), (-1, 1)) for rest in (1, 10, 100, 1000)),
        *(line((2, 1), (-1, 1), (0, rest)) for rest in (1, 10, 100, 1000)),
        *(line((101, 1), (-100, 1), (0, rest)) for rest in (1, 10, 100)),
        *(line((-100, 1), (101, 1), (0, rest)) for rest in (1, 10, 100)),
    ]
    yield from wider
    yield from _variations(core[2:], (3, -3, 6, -6))
    yield from _in_company(core)
    yield from _variations(wider, (3, -3, 6, -6, 9, -9))


def _drawn(random: np.random.Generator) -> Pattern:
    """Up to five phases of any size and length, and one more that nearly cancels them."""

    def spread(most: float) -> int:
        return int(most ** random.random())

    dimension = (1, 1, 1, 2, 4)[random.integers(5)]
    largest, longest = spread(3000) + 2, spread(1500) + 1

    def row() -> tuple[int, ...]:
        signs = [(-1, -1, 0, 1, 1)[random.integers(5)] for _ in range(dimension)]
        return tuple(sign * spread(largest) for sign in signs)

    phases = [Phase(spread(longest), row()) for _ in range(random.integers(1, 6))]
    total, rounds = Pattern(tuple(phases)).total, spread(longest)
    last = Phase(rounds, (-total // rounds + 1, *row()[1:]))
    exponent = int(random.integers(-9, 10)) if random.random() < 0.5 else 0
    loss = str(random.choice(list(PATTERN_LOSSES), p=[0.7, 0.15, 0.15]))
    pattern = Pattern((*phases, last), exponent, loss)
    return mirrored(pattern) if random.random() < 0.25 else pattern


def candidates(seed: int) -> Iterator[Pattern]:
    """A fixed list, and then random patterns for ever."""
    random, seen = np.random.default_rng(seed), set()
    for pattern in chain(_planned(), (_drawn(random) for _ in count())):
        if pattern.period <= MAX_PERIOD and pattern not in seen:
            seen.add(pattern)
            yield pattern
