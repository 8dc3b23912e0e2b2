"""Which mean quadratic forms are not negative, by the curvature of the losses and by squares.

A vector that depends on a row is its mean over the rows plus a deviation, which is orthogonal to
every vector that does not. So a form is one small matrix for the means and one for the deviations.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations

import numpy as np

from online_convex.data.rows import Array
from theory.expressions import Expr
from theory.proofs.derivations import Fact
from verify.analysis.finite_sums.forms import Forms, is_of_a_row
from verify.analysis.lyapunov.combinations import Combination
from verify.analysis.lyapunov.cones import Cone, Subspace
from verify.analysis.lyapunov.contraction import CONSTANT
from verify.analysis.lyapunov.notation import Notation, numeral
from verify.analysis.lyapunov.premises import Premise
from verify.analysis.lyapunov.vectors import Form, atom, combined, dot
from verify.kernel.exact_numbers import fraction, rational


class SectorCone(Cone):
    def __init__(self, forms: Forms, parts: Sequence[Form], sizes: Sequence[float] = ()) -> None:
        """It spans the vectors of the `parts`. The `sizes` are those that V's weights may have."""
        gradients, self._sizes = forms.gradients_in(parts), sizes
        sectors = [*_sectors(forms, "the mean", "grad_P", "mu", gradients)]
        of_rows = list(filter(is_of_a_row, gradients))
        sectors += _sectors(forms, "a loss", "grad_f", "mu_each", of_rows)
        means, deviations = [], []
        for own in forms.atoms_in([*parts, *(sector.form for sector in sectors)]):
            mean = forms.centred(forms.mean(own))
            means.append(mean * (1 / forms.unit(forms.mean(own))))
            deviations.append((forms.centred(own) - mean) * (1 / forms.unit(own)))
        subspaces = Subspace(means, [atom("u")]), Subspace(deviations, [forms.noise])
        super().__init__(forms, sectors, *subspaces)

    def blocks(self, forms: Sequence[Form], resting: bool = True) -> list[Array]:
        """Each is scaled to about 1. Otherwise a term of V that is n times the others would leave
        them a margin too small for the solver."""
        blocks, count = super().blocks(forms, resting), len(self.premises)
        matrices, signs = blocks[: len(blocks) - count], blocks[len(blocks) - count :]
        if self._sizes:
            sizes = np.append(np.ones(len(forms) - len(self._sizes)), self._sizes)
            if len(forms) > len(self._sizes):
                sizes[CONSTANT] = sizes.max()
            for block in matrices:
                diagonals = np.diagonal(block[: len(sizes)], axis1=1, axis2=2)
                scale = np.maximum(np.abs(diagonals.T * sizes).max(axis=1), 1) ** -0.5
                block *= np.outer(scale, scale)
        reach = np.max([np.abs(block).max(axis=(1, 2)) for block in matrices], axis=0)
        return [*matrices, *(sign * reach[:, None, None] for sign in signs)]


def _sectors(
    forms: Forms, function: str, gradient: str, least: str, gradients: list[Expr]
) -> Iterator[Premise]:
    """Between each two points, for a function with curvature from `least` to L."""
    points = dict.fromkeys(["u", *(forms.text(own.args[0]) for own in gradients)])
    low, high = forms.premises.model.core[least].value or Fraction(), forms.smoothness
    for v, w in combinations(points, 2):
        slope, way = (
            forms.linear(f"{gradient}({w}) - {gradient}({v})"),
            forms.linear(f"{w} - ({v})"),
        )
        form, letters = (
            dot(slope - way * low, way * high - slope),
            {"c": numeral(low), "v": v, "w": w},
        )
        yield Premise(form * high**-2, f"sector of {function}", letters, factor=rational(high**-2))


def facts(notation: Notation, found: Combination) -> list[Fact]:
    """Weighted facts whose slacks add up to the form. They need t ≥ 1."""
    p, forms = notation.p, found.window
    uses = [(w * own.factor, p.axiom(own.axiom, **own.letters).mean()) for w, own in found.premises]
    for weight, vector in found.squares:
        text = notation.weighted((fraction(own), name) for name, own in vector.items())
        uses.append((weight, p.axiom("squared norm", v=text).mean()))
    # What is left are products with a deviation, or with the gradient at the optimum.
    parts = [(w, own.form) for w, own in found.premises] + [
        (w, dot(v, v)) for w, v in found.squares
    ]
    averaged = []
    for pair, weight in (found.form - combined(parts)).items():
        row, other = sorted(map(forms.atoms.get, pair), key=is_of_a_row, reverse=True)
        if is_of_a_row(row) and not is_of_a_row(other):
            point = {"v": forms.text(row.args[0])} if row.label == "grad_f" else {}
            name = "unbiased gradient" if point else "unbiased table"
            uses.append((-weight, p.axiom(name, **point, w=forms.text(other))))
            row = forms.mean(row)
        averaged.append((weight, dot(atom(forms.text(row)), atom(forms.text(other)))))
    optimum = p.axiom("optimum")
    for pair, weight in combined(averaged).items():
        uses.append((-weight, optimum.inside(f"E(dot(_, {pair[pair[0] in forms.values]}))")))
    return [numeral(fraction(weight)) * fact for weight, fact in uses]
