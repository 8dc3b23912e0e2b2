"""A claim about an experiment, and the margins with which the papers' words are read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from paper.experiments.statistics import Statistic

Range = tuple[float, float]

POSITIVE: Range = (0, math.inf)
NEGATIVE: Range = (-math.inf, 0)
SAME_LOSS: Range = (-math.inf, 5)
"""Two loss curves coincide if they lie 5% apart or less, on average."""
SAME_ACCURACY: Range = (-1, 1)
LONGER: Range = (1, math.inf)
"""Under 1% more work would not show in a timing."""
QUOTED = 0.5
"""A difference that a paper quotes from one run is met within half a point."""
READ_OFF = 5
"""A level that a paper reads off a plot is met within five points."""


@dataclass(frozen=True, eq=False)
class Part:
    """A statistic of one seed's runs, whose mean over seeds is said to lie in a range."""

    label: str
    statistic: Statistic
    claimed: Range


@dataclass(frozen=True, eq=False)
class ExperimentClaim:
    id: str
    statement: str
    measure: str
    """What the parts' statistics are, with their unit."""
    parts: Sequence[Part]
    control: bool = False
    """Whether the statement is ours, to test the paper's explanation or its fairness."""
    caveat: str = ""
    premises: Sequence[Part] = ()
    """What the baselines must do, on average, for a variant to fit the paper in this claim."""
    first_variant_only: bool = False
    regardless_of: str = ""
    """A setting that none of its runs has, so that variants which differ only in it are one."""

    @property
    def experiment(self) -> str:
        return self.id.partition("/")[0]
