"""How a loop holds its vectors, and how it walks over a row and over all the coordinates."""

from dataclasses import dataclass
from typing import NamedTuple

from online_convex.compiled.lanes import WIDTH
from theory.expressions import Expr, Shape
from theory.expressions import operations as op

ROW = op.LOCAL.named("row", Shape.VECTOR)
SLOPE, L2 = map(op.LOCAL.named, ("slope", "l2"))


class Walk(NamedTuple):
    header: str
    """The start of a loop that sets the coordinate j."""
    by_eights: bool = False
    """Whether j stands for eight coordinates, of which those in `live` exist."""
    add: str = "accumulate({}, {})"


EACH = Walk("for j in range(d):")
_EIGHTS = Walk(f"for j in range(-(-d // {WIDTH})):\n    live = existing(d, j)", True)
# A sum that may be reordered would be vectorised with gather instructions, which are slower.
_NON_ZEROS = Walk(
    "for p in range(features[2][row], features[2][row + 1]):\n    j = features[1][p]", add="{} + {}"
)


@dataclass(frozen=True)
class Layout:
    sparse: bool
    lanes: int
    by_eights: bool

    @classmethod
    def of(cls, formulas: Expr, sparse: bool, lanes: int = 1, gathers: bool = False) -> "Layout":
        """Eight coordinates go together, unless runs do, or tensors or a gather part them."""
        return cls(sparse, lanes, lanes == 1 and not gathers and not formulas.has(op.TENSOR_NORM))

    @property
    def everywhere(self) -> Walk:
        return _EIGHTS if self.by_eights else EACH

    @property
    def along_row(self) -> Walk:
        return _NON_ZEROS if self.sparse else self.everywhere

    def feature(self, row: str = "row", soon: str = "") -> str:
        """The row's feature, within a walk along it. Meanwhile it may fetch from `soon` on."""
        if self.by_eights:
            ahead = f"{soon} + {WIDTH} * j" if soon else None
            return f"eight(features, {row} * d + {WIDTH} * j, live, {ahead})"
        if self.sparse:
            return "features[0][p]"
        # Without lanes the compiler vectorises the walk itself, which a fetch would prevent.
        if soon and self.lanes > 1:
            return f"one(features, {row} * d + j, {soon} + j)"
        return f"features[{row}, j]"

    def fetch(self, row: str) -> str:
        """Code that starts to bring the first part of a row into the cache."""
        if not self.sparse:
            return f"for j in range(0, min(d + 7, 256), 8):\n    prefetch(features, {row} * d + j)"
        # The first loop has a fixed length, so that short rows cost no wrong guess at a branch.
        first, end = (f"int64(features[2][{row}{after}])" for after in ("", " + 1"))
        body = "".join(f"\n    prefetch(features[{k}], {first} + j)" for k in (0, 1))
        rest = f"for j in range(24, min({end} - {first}, 256), 8):"
        return f"for j in (0, 8, 16):{body}\n{rest}{body}"

    def views(self, vectors: str, others: str) -> str:
        """Gives each array NAME_ the name NAME, with its lanes as one element."""
        widths = dict.fromkeys(vectors.split(), WIDTH if self.by_eights else self.lanes)
        widths |= dict.fromkeys(others.split(), self.lanes)
        return "\n".join(
            f"{name} = packed({name}_, {width})" if width > 1 else f"{name} = {name}_"
            for name, width in widths.items()
        )
