"""Which forms are sums of premises and squares: as matrices in floats, and then exactly.

It is for fixed coefficients and a margin, where it is much quicker than `combinations.require`.
No square holds a function's values, so one multiplier for each is worked out from the others.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from online_convex.data.rows import Array
from verify.analysis.lyapunov.combinations import Combination
from verify.analysis.lyapunov.premises import Premise
from verify.analysis.lyapunov.vectors import Basis, Form, Sum, Vector, atom, combined, substituted
from verify.analysis.semidefinite.rounding import squares
from verify.kernel.exact_numbers import rational

CANCELLED = 1e-12
"""A sum that is this small beside its terms is their rounding error."""


class Subspace(NamedTuple):
    moving: list[Vector]
    """These vanish when the method rests at the optimum."""
    resting: list[Vector]
    """These do not, such as the optimum itself. Each counts only where a form depends on it."""


class Cone:
    def __init__(self, window: Any, premises: Iterable[Premise], *subspaces: Subspace) -> None:
        """The subspaces are orthogonal to each other, and together span the window."""
        self.window, self.premises = window, list(premises)
        self._basis, owners = Basis(window.values), list[int]()
        for part in (0, 1):
            self._moving = len(owners)
            owners += [k for k, s in enumerate(subspaces) for v in s[part] if self._basis.add(v)]
        self.vectors, self._owners = list(self._basis.vectors.values()), np.array(owners)
        self._row = cache(self._coordinates)

        scalars = [self._scalars(premise.form) for premise in self.premises]
        self._values = list(dict.fromkeys(name for own in scalars for name in own))
        # The last premises that are independent take up the values.
        reduced, rank = self._table(scalars[::-1]).transpose().rref()
        pivots = [next(j for j in range(len(scalars)) if reduced[i, j]) for i in range(rank)]
        self._takers = [len(scalars) - 1 - j for j in pivots]
        own = self._table([scalars[k] for k in self._takers])
        self._shares = ((own * own.transpose()).inv() * own).transpose()

        # The error of an irrational number is too small for the solver, and any weight pays for it.
        gains = {k: premise.gain for k, premise in enumerate(self.premises) if premise.gain}
        self._narrow = {k: gain.product for k, gain in gains.items() if gain.enclosure.is_narrow}
        self.free = [k for k in range(len(scalars)) if k not in {*self._takers, *self._narrow}]
        """The premises whose multipliers a solver chooses."""

    def _scalars(self, form: Form) -> Form:
        own = Sum({key: weight for key, weight in form.items() if type(key) is str})
        return own and substituted(own, self.window.values)

    def _table(self, scalars: Sequence[Form]) -> fmpq_mat:
        entries = [own.get(name, 0) for own in scalars for name in self._values]
        return fmpq_mat(len(scalars), len(self._values), entries)

    def _coordinates(self, name: str) -> tuple[list[fmpq], Array]:
        vector = substituted(atom(name), self._basis.values)
        entries = [vector.get(key, 0) for key in self._basis.vectors]
        return entries, np.array(entries, float)

    def _in_floats(self, forms: Sequence[Form]) -> tuple[Array, Array, Array]:
        """Each one's matrix, the size of its entries' terms, and its values as takers' weights."""
        places = _places(forms)
        entries = np.zeros((len(forms), len(places), len(places)))
        for matrix, form in zip(entries, forms, strict=True):
            for key, weight in form.items():
                if type(key) is tuple:
                    matrix[places[key[0]], places[key[1]]] = weight
        entries = (entries + entries.transpose(0, 2, 1)) / 2
        rows = np.reshape([self._row(name)[1] for name in places], (-1, len(self.vectors)))
        shares = self._table(list(map(self._scalars, forms))) * self._shares
        taken = np.array(shares.entries(), float).reshape(len(forms), len(self._takers))
        return rows.T @ entries @ rows, abs(rows.T) @ abs(entries) @ abs(rows), taken

    @cached_property
    def _of_premises(self) -> tuple[Array, Array, Array]:
        return self._in_floats([premise.form for premise in self.premises])

    def _without_values(self, forms: Sequence[Form]) -> tuple[Array, Array, Any]:
        """For the forms and then less each free premise: the matrix that is left once the values
        are taken up, the multipliers that do so, and which vectors count."""
        known, own = self._of_premises, self._in_floats(forms)
        matrices, sizes, taken = (
            np.concatenate([a, b[self.free] * sign])
            for a, b, sign in zip(own, known, (-1, 1, -1), strict=True)
        )
        matrices -= (known[0][self._takers].T @ taken.T).T
        matrices *= self._owners[:, None] == self._owners
        sizes += (known[1][self._takers].T @ abs(taken.T)).T
        counted = np.asarray((abs(matrices) > CANCELLED * sizes).any(axis=(0, 1)))
        counted[: self._moving] = True
        counted &= [vector.keys().isdisjoint(self._narrow.values()) for vector in self.vectors]
        return matrices, taken, counted

    def resting(self, forms: Sequence[Form]) -> list[Vector]:
        """The resting vectors on which the forms or the premises depend."""
        counted = np.flatnonzero(self._without_values(forms)[2])
        return [self.vectors[i] for i in counted if i >= self._moving]

    def blocks(self, forms: Sequence[Form], resting: bool = True) -> list[Array]:
        """What must be positive, as functions of the forms' weights and the free multipliers.

        Without `resting`, those vectors are taken as 0.
        """
        matrices, taken, counted = self._without_values(forms)
        counted[self._moving :] &= resting
        parts = (counted & (self._owners == owner) for owner in np.unique(self._owners[counted]))
        signed = [
            i for i, k in enumerate(self.free, len(forms)) if not self.premises[k].is_equation
        ]
        multipliers = np.hstack([taken, np.eye(len(taken))[:, signed]])
        return [*(matrices[:, own][:, :, own] for own in parts), *multipliers.T[:, :, None, None]]

    def combination(self, form: Form, multipliers: Sequence[Fraction] = ()) -> Combination | None:
        """The exact one, if these free multipliers give one. Without any, they are 0."""
        weights = dict(zip(self.free, map(rational, multipliers), strict=False))
        if multipliers and self._narrow:
            size = abs(self._in_floats([form])[0]).max() + float(max(map(abs, weights.values())))
            weights |= dict.fromkeys(self._narrow, rational(Fraction(f"{size:.0e}")))
        rest = combined([(1, form), *((-w, self.premises[k].form) for k, w in weights.items())])
        shares = (self._table([self._scalars(rest)]) * self._shares).entries()
        taken = dict(zip(self._takers, shares, strict=True))
        rest = combined([(1, rest), *((-w, self.premises[k].form) for k, w in taken.items())])
        used = [(w, self.premises[k]) for k, w in sorted((weights | taken).items()) if w]
        if self._scalars(rest) or any(w < 0 and not premise.is_equation for w, premise in used):
            return None
        if (found := squares(self._matrix(rest))) is None:
            return None
        parts = [(w, combined(zip(row, self.vectors, strict=True))) for w, row in found]
        return Combination(self.window, form, used, parts)

    def _matrix(self, form: Form) -> Any:
        places = _places([form])
        entries = fmpq_mat(len(places), len(places))
        for key, weight in form.items():
            if type(key) is tuple:
                entries[places[key[0]], places[key[1]]] = weight / 2
        listed = [entry for name in places for entry in self._row(name)[0]]
        rows = fmpq_mat(len(places), len(self.vectors), listed)
        whole = rows.transpose() * (entries + entries.transpose()) * rows
        return np.where(self._owners[:, None] == self._owners, np.array(whole.table()), fmpq(0))


def _places(forms: Iterable[Form]) -> dict[str, int]:
    """A number for each vector in their inner products."""
    names = (name for form in forms for key in form if type(key) is tuple for name in key)
    return {name: place for place, name in enumerate(dict.fromkeys(names))}
