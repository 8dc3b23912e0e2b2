"""A finite sum of smooth convex losses, with the constants that theorems about it use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from online_convex.comparator import MAX_NEWTON, best_point
from online_convex.comparator.newton import model_at
from online_convex.comparator.objective import Objective
from online_convex.domains import Domain
from online_convex.evaluation import Evaluator
from online_convex.rows import Array, Rows
from theory.errors import InputError
from theory.losses import LABEL, PREDICTION, Loss

_EPSILON = float(np.finfo(float).eps)
_ROUNDING = 1000 * _EPSILON
"""The relative error that a long run of rounded steps can leave in a gradient."""


@dataclass(frozen=True, eq=False)
class FiniteSum:
    """P(w) = (1/n) Σ f_i(w), with f_i(w) = loss(a_i·w, y_i) + l2/2 ‖w‖²."""

    name: str
    loss: Loss
    rows: Rows
    l2: float
    start: Array
    tensors: tuple[int, ...]
    runs: int
    """How often a random method is run when no number is asked for."""
    notes: tuple[str, ...] = ()

    @property
    def n(self) -> int:
        return len(self.rows)

    @cached_property
    def smoothness(self) -> float:
        """L: every f_i is L-smooth."""
        with np.errstate(over="ignore"):
            largest = float(self.loss.smoothness or 0) * self.rows.squared_norms().max() + self.l2
        if not 1e-100 < largest < 1e100:
            raise InputError(f"the features are all 0 or need scaling: L is {largest:.3g}")
        return float(largest)

    @cached_property
    def strong_convexity(self) -> float:
        """μ: P is μ-strongly convex on all of space. Only a squared loss adds to the penalty."""
        if not self._quadratic or self.rows.dimension > min(self.n, MAX_NEWTON):
            return self.l2
        sizes = np.linalg.eigvalsh(self._hessian)
        return float(sizes[0]) if sizes[0] > max(self.l2, 1e-10 * sizes[-1]) else self.l2

    @property
    def constants(self) -> dict[str, float]:
        """What formulas may use without knowing the optimum."""
        smooth, strong = self.smoothness, self.strong_convexity
        kappa = smooth / strong if strong else np.inf
        return {"n": self.n, "d": self.rows.dimension, "L": smooth, "mu": strong, "kappa": kappa}

    @cached_property
    def minimiser(self) -> Array:
        point = best_point(self.rows, self.loss, self.n * self.l2, Domain()).point
        if point is None:
            raise InputError(
                f"{self.name} has no optimum: a direction separates some or all of the rows, "
                "and the loss falls along it for ever. Add a penalty, such as --l2 0.01"
            )
        for _ in range(3 if len(point) <= MAX_NEWTON else 0):
            with np.errstate(all="ignore"):
                polished = point + model_at(self._objective, point).step
            if self._slope(polished) < self._slope(point):
                point = polished
        return point

    @cached_property
    def optimum(self) -> float:
        """P*."""
        return self._objective(self.minimiser) / self.n

    @cached_property
    def noise(self) -> float:
        """σ*: the root mean square of ‖∇f_i(w*)‖. What only rounding explains counts as 0."""
        (slopes,) = self._objective.at(self.rows.features @ self.minimiser, 1)
        # The gradients sum to 0, so their mean square is their variance, which l2 does not change.
        pull = self.l2**2 * (self.minimiser @ self.minimiser)
        square = float(np.mean(slopes**2 * self.rows.squared_norms()))
        small = _ROUNDING * self.smoothness * self._size
        return float(np.sqrt(square - pull)) if square - pull > small**2 + _ROUNDING * pull else 0.0

    def gaps(self, points: Array) -> Array:
        """P(w) - P* for each row w, without subtracting one value of P from another."""
        with np.errstate(all="ignore"):
            errors = points - self.minimiser
            if not len(errors):
                return np.empty(0)
            if self._quadratic and self.rows.dimension <= min(self.n, MAX_NEWTON):
                return np.square(errors @ self._root).sum(axis=1) / 2
            size = max(1, 2**16 // self.n)
            parts = [self._divergence(errors[i : i + size]) for i in range(0, len(errors), size)]
            return np.concatenate(parts) + self.l2 / 2 * np.square(errors).sum(axis=1)

    def resolution(self, step: float) -> float:
        """The gap below which a run with this step shows rounding, and not the method."""
        drift = _ROUNDING * (self.smoothness * self._size + self.noise)
        # A step that moves w by less than its last digit does not move it at all.
        stall = 4 * _EPSILON * self._size / max(step, 1e-10 / self.smoothness)
        error = drift + stall + 2 * self._slope(self.minimiser)
        return error**2 / (2 * self._curvature)

    @cached_property
    def _objective(self) -> Objective:
        return Objective(self.rows, self.loss, self.n * self.l2, Domain())

    @property
    def _quadratic(self) -> bool:
        return isinstance(self.loss.curvature, sympy.Number)

    @cached_property
    def _size(self) -> float:
        return float(np.linalg.norm(self.minimiser) + np.linalg.norm(self.start)) or 1e-100

    def _slope(self, point: Array) -> float:
        (slopes,) = self._objective.at(self.rows.features @ point, 1)
        return float(np.linalg.norm(self._objective.gradient(slopes, point))) / self.n

    @cached_property
    def _hessian(self) -> Array:
        point = self.start if self._quadratic else self.minimiser
        (curvatures,) = self._objective.at(self.rows.features @ point, 2)
        return self.rows.gram(curvatures / self.n) + self.l2 * np.eye(self.rows.dimension)

    @cached_property
    def _root(self) -> Array:
        """R with R Rᵀ equal to the Hessian, from the rows themselves if that is singular."""
        sizes, axes = np.linalg.eigh(self._hessian)
        if sizes[0] > 1e-8 * sizes[-1]:
            return axes * np.sqrt(sizes)
        features = self.rows.features.toarray() if self.rows.sparse else self.rows.features
        penalty = np.sqrt(self.l2) * np.eye(self.rows.dimension)
        return np.transpose(np.linalg.qr(np.vstack([features / np.sqrt(self.n), penalty]), "r"))

    @cached_property
    def _curvature(self) -> float:
        """μ, or without strong convexity the least curvature that is not 0 to rounding."""
        if self.strong_convexity or self.rows.dimension > MAX_NEWTON:
            return self.strong_convexity or 1e-8 * self.smoothness
        sizes = np.linalg.eigvalsh(self._hessian)
        return float(sizes[sizes > 1e-13 * sizes[-1]].min(initial=self.smoothness))

    @cached_property
    def _tangents(self) -> tuple[Array, ...]:
        predictions = self.rows.features @ self.minimiser
        return predictions, *self._objective.at(predictions, 0, 1)

    def _divergence(self, errors: Array) -> Array:
        """The mean height of the losses above their tangents at w*."""
        predictions, values, slopes = self._tangents
        shifts = np.array([self.rows.features @ error for error in errors])

        def at(share: float, expr: sympy.Basic) -> Array:
            return Evaluator({PREDICTION: predictions + share * shifts, LABEL: self.rows.labels})(
                expr
            )

        small = self._quadratic | (np.abs(shifts) < 1e-3)
        # The curvature a third of the way along gives the height with an error of order shift⁴.
        near = at(1 / 3, self.loss.curvature) * shifts**2 / 2 if small.any() else 0
        far = 0 if small.all() else at(1, self.loss.value) - values - slopes * shifts
        return np.maximum(np.where(small, near, far), 0).mean(axis=1)

    def __str__(self) -> str:
        penalty = f" + {self.l2:g}/2 ‖w‖²" if self.l2 else ""
        size = f"n = {self.n:,}, d = {self.rows.dimension:,}"
        return f"{self.name}: {self.loss.name} loss{penalty}, {size}"
