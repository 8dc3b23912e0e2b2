"""The names and formulas in which a regret proof speaks of a Lyapunov function."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.operations import GRADIENT
from theory.expressions.printing import written
from theory.proofs.derivations import Derivation
from theory.settings import ONLINE
from verify.analysis.lyapunov.notation import Notation
from verify.analysis.regret.rounds import AWAY
from verify.analysis.regret.search import Exact
from verify.analysis.regret.units import SCALE, OnlineMethod

Vectors: TypeAlias = dict[Hashable, str]
"""The formula for each vector of an inequality."""


def taken_by(method: OnlineMethod) -> set[str]:
    """The names that have a meaning in any claim about it."""
    state = dict(method.rule.graph(method.readings).assigned)
    return {*ONLINE.inputs, *ONLINE.constants, *method.rule.defaults, *state}


class RegretNotation(Notation):
    def __init__(
        self, p: Derivation, method: OnlineMethod, scale: str, taken: Iterable[str]
    ) -> None:
        """`scale` is the step's factor in the claim, if any, and `taken` has the claim's names."""
        super().__init__(p, {*taken, *taken_by(method)})
        self.method = method
        self.state = method.rule.graph(method.readings).state
        self.a = self.define("a", scale) if "(" in scale else scale or "1"
        self.r = self.define("r", written(method.root))
        self._labels = {GRADIENT: "g"} | {entry: entry.label for entry in method.entries}
        for point in (entry for entry in method.entries if entry in method.points):
            offset = f"where(t == 0, 0, {point.label} - next(x))"
            self._labels[point] = self.define(f"{point.label}_offset", offset)

    def vectors(self, names: Iterable[Hashable], later: bool = False) -> Vectors:
        """Before the round or after it, and times a if they are like gradients."""

        def text(name: Hashable) -> str:
            if not isinstance(name, Expr):
                return "(next(x) - u)" if later else f"({AWAY})"
            own = self._labels[name]
            own = own if later or name is GRADIENT else f"prev({own})"
            return self.scaled(own) if self.method.units[name].scale else own

        return {name: text(name) for name in names}

    def form(
        self, matrix: Exact, names: Sequence[Hashable], vectors: Mapping[Hashable, str]
    ) -> str:
        texts = [vectors[name] for name in names]
        return self.weighted(
            (matrix[i, i], f"norm({texts[i]})**2")
            if i == j
            else (2 * matrix[i, j], f"dot({texts[i]}, {texts[j]})")
            for i, j in zip(*np.triu_indices(len(texts)), strict=True)
        )

    def scaled(self, text: str) -> str:
        return text if self.a == "1" else f"{self.a}*{text}"

    def text(self, node: Expr) -> str:
        """A part of the rule's graph, with the state's names for its values."""
        names = {v: name.label for name, v in self.state.items() if not op.is_schedule(v)}
        names |= {SCALE: self.a, self.method.root: self.r}

        def renamed(part: Expr) -> Expr | None:
            if part.op is op.MEMORY:
                return op.PREVIOUS(op.NAME.named(part.label, part.shape))
            return op.NAME.named(names[part], part.shape) if part in names else None

        return written(node.rewrite(renamed))
