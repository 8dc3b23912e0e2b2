"""A finite sum of smooth losses, with the constants that theorems about it use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from online_convex.comparator import MAX_NEWTON, Best, best_point
from online_convex.comparator.lasso import best_with_l1
from online_convex.comparator.newton import model_at
from online_convex.comparator.objective import Objective
from online_convex.data.rows import Array, Rows
from online_convex.problems.conditioning import DEPENDENT, whitening
from online_convex.problems.domains import Domain
from online_convex.problems.smoothness import Curvatures
from theory.errors import InputError
from theory.settings.losses import LOSSES, Loss

_ROUNDING = 1000 * float(np.finfo(float).eps)
"""The relative error that a long run of rounded steps can leave in a gradient."""
_SMALL_GRAM = 300
"""Up to this dimension, forming AᵀA is quicker than Lanczos's method."""


@dataclass(frozen=True, eq=False)
class FiniteSum:
    """P(w) = (1/n) Σ f_i(w) + l1 ‖w‖₁, with f_i(w) = loss(a_i·w, y_i) + l2/2 ‖w‖².

    Only a convex one has a `minimiser`, and all that follows from it.
    """

    name: str
    loss: Loss
    rows: Rows
    curvatures: Curvatures
    convex: bool
    l2: float
    l1: float
    start: Array
    tensors: tuple[int, ...]
    runs: int
    """How often a random method is run when no number is asked for."""
    notes: tuple[str, ...] = ()

    @property
    def n(self) -> int:
        return len(self.rows)

    @property
    def quadratic(self) -> bool:
        return not self.loss.curvature.variables

    @cached_property
    def smoothness(self) -> float:
        """L: every f_i is L-smooth."""
        if np.isinf(self.curvatures.largest).any():
            return np.inf
        with np.errstate(over="ignore", invalid="ignore"):
            largest = (self.curvatures.largest * self.rows.squared_norms()).max() + self.l2
        if not 1e-100 < largest < 1e100:
            raise InputError(f"the features are all 0 or need scaling: L is {largest:.3g}")
        return float(largest)

    @cached_property
    def mean_smoothness(self) -> float:
        """L_P: the mean of the f_i is L_P-smooth, which may be n times less than L."""
        if self.smoothness == np.inf:
            return np.inf
        features, scales = self.rows.features, self.curvatures.largest / self.n
        dimension = self.rows.dimension
        if dimension <= _SMALL_GRAM:
            largest = np.linalg.eigvalsh(self.rows.gram(scales))[-1]
        elif scales @ self.rows.squared_norms():
            from scipy.sparse.linalg import LinearOperator, eigsh

            def times(vector: Array) -> Array:
                return features.T @ (scales * (features @ vector))

            hessian = LinearOperator((dimension, dimension), times, dtype=float)
            guess = np.random.default_rng(0).standard_normal(dimension)
            (largest,) = eigsh(hessian, 1, v0=guess, tol=1e-10, return_eigenvectors=False)
        else:
            largest = 0
        return min(float(largest) + self.l2, self.smoothness)

    @cached_property
    def subgradient(self) -> Array:
        """That of the l1 penalty at the minimiser which best cancels the gradient."""
        cancelling = np.clip(-self.gradient(self.minimiser), -self.l1, self.l1)
        return np.where(self.minimiser == 0, cancelling, self.l1 * np.sign(self.minimiser))

    @cached_property
    def residual(self) -> Array:
        """The gradient that is left at the minimiser."""
        return self.gradient(self.minimiser) + self.subgradient

    @cached_property
    def softness(self) -> Array:
        """The gap that a small error in each coordinate of the gradient leaves, over its square."""
        stiffest = self._smoothness_at(self.minimiser)
        if self.rows.dimension > MAX_NEWTON:
            return np.array(1 / (self.l2 or 1e-8 * stiffest))
        return np.maximum(np.square(whitening(self.hessian_root)).sum(axis=1), 1 / stiffest)

    @cached_property
    def strong_convexity(self) -> float:
        """μ: P is μ-strongly convex on all of space."""
        if not self.convex:
            return 0.0
        scales = self.curvatures.least / self.n
        if not scales.any() or self.rows.dimension > min(self.n, MAX_NEWTON):
            return self.l2
        root = self.hessian_root if self.quadratic else self.rows.root(scales, self.l2)
        most, least = np.linalg.svd(root, compute_uv=False)[[0, -1]]
        strong = float(least**2) if least > 1000 * DEPENDENT * most else 0
        return min(max(strong, self.l2), self.smoothness)

    @property
    def constants(self) -> dict[str, float]:
        """What formulas may use without knowing the optimum."""
        smooth, strong = self.smoothness, self.strong_convexity
        kappa = smooth / strong if strong else np.inf
        sizes: dict[str, float] = {"n": self.n, "d": self.rows.dimension}
        # A loss of one row curves in one direction only, so in more dimensions l2 is all it has.
        own = self.curvatures.least * (self.rows.squared_norms() if sizes["d"] == 1 else 0)
        sizes["mu_each"] = min(max(float(own.min()) + self.l2, 0), strong)
        return sizes | {"L": smooth, "L_P": self.mean_smoothness, "mu": strong, "kappa": kappa}

    @cached_property
    def _best(self) -> Best:
        objective, origin = self._sum, 0 * self.start
        # A formula such as x - log(x) has no value at 0.
        guess = origin if np.isfinite(self.objective(origin)) else self.start
        if self.l1:
            best = best_with_l1(objective, self.n * self.l1, guess)
        else:
            best = best_point(self.rows, self.loss, objective.l2, Domain(), guess)
        if best.point is None and self.loss not in LOSSES.values():
            raise InputError(
                f"{self.name} has no optimum: the loss falls for ever in some direction. "
                "Add a penalty, such as --l2 0.01"
            )
        if best.point is None:
            raise InputError(
                f"{self.name} has no optimum: a direction separates some or all of the rows, "
                "and the loss falls along it for ever. Add a penalty, such as --l2 0.01"
            )
        if not best.gap <= 1e4 * objective.slack(best.loss) < np.inf:
            raise InputError(
                f"the optimum of {self.name} cannot be found accurately. Scale the data, "
                "as --standardize does, or set a larger penalty with --l2"
            )
        return best

    @property
    def certified_gap(self) -> float:
        """By duality, no point is more than this below `optimum`."""
        return (self._best.gap + max(self.n * self.optimum - self._best.loss, 0)) / self.n

    @cached_property
    def minimiser(self) -> Array:
        point = np.asarray(self._best.point)
        for _ in range(3 if len(point) <= MAX_NEWTON and not self.l1 else 0):
            with np.errstate(all="ignore"):
                polished = point + model_at(self._sum, point).step
            if np.linalg.norm(self.gradient(polished)) < np.linalg.norm(self.gradient(point)):
                point = polished
        return point

    @cached_property
    def optimum(self) -> float:
        """P*."""
        return self.objective(self.minimiser)

    @cached_property
    def noise(self) -> float:
        """σ*: the root mean square of ‖∇f_i(w*) - their mean‖, or 0 if rounding explains it."""
        features, (_, _, slopes) = self.rows.features, self.tangents
        pull = self.l2 * self.minimiser + self.subgradient
        if self.rows.sparse:
            entries = features.tocoo()
            touched = np.square(slopes[entries.row] * entries.data + pull[entries.col])
            untouched = self.n - np.bincount(entries.col, minlength=len(pull))
            squares = np.bincount(entries.col, touched, len(pull)) + untouched * pull**2
        else:
            squares = np.square(slopes[:, None] * features + pull).sum(axis=0)
        real = (np.sqrt(squares / self.n) > self.error_at_minimiser).any()
        return float(np.sqrt(squares.sum() / self.n)) if real else 0.0

    @cached_property
    def error_at_minimiser(self) -> Array:
        return self.gradient_error(self.minimiser)

    def gradient_error(self, point: Array) -> Array:
        """How far rounding can move each coordinate of a gradient, in a run that comes here."""
        sizes, extent = abs(self.rows.features), np.abs(point) + np.abs(self.start)
        (slopes,) = self._sum.at(self.rows.features @ point, 1)
        slopes = self._curvatures_at(point) * (sizes @ extent) + np.abs(slopes)
        return _ROUNDING * (sizes.T @ slopes / self.n + self.l2 * extent)

    def stall(self, point: Array, step: float) -> Array:
        """The gradient at which a step moves a coordinate by less than its last digit."""
        digit = np.spacing(np.abs(point) + np.abs(self.start))
        return 4 * digit / max(step, 1e-10 / self._smoothness_at(point))

    def _curvatures_at(self, point: Array) -> Array:
        """The bound on each row's curvature, or where there is none, that at this point."""
        (here,) = self._sum.at(self.rows.features @ point, 2)
        largest = self.curvatures.largest
        return np.where(np.isinf(largest), np.nan_to_num(np.abs(here)), largest)

    def _smoothness_at(self, point: Array) -> float:
        if self.smoothness < np.inf:
            return self.smoothness
        return float((self._curvatures_at(point) * self.rows.squared_norms()).max()) + self.l2 or 1

    @cached_property
    def tangents(self) -> tuple[Array, ...]:
        """Each row's prediction, loss and slope at the optimum."""
        predictions = self.rows.features @ self.minimiser
        return predictions, *self._sum.at(predictions, 0, 1)

    @cached_property
    def hessian_root(self) -> Array:
        """R with RᵀR equal to the Hessian at the optimum."""
        point = self.start if self.quadratic else self.minimiser
        (curvatures,) = self._sum.at(self.rows.features @ point, 2)
        return self.rows.root(np.nan_to_num(curvatures, posinf=0).clip(0) / self.n, self.l2)

    @cached_property
    def principal_axes(self) -> tuple[Array, ...]:
        """The roots of that Hessian's eigenvalues, and its eigenvectors as rows."""
        return tuple(np.linalg.svd(self.hessian_root, full_matrices=False)[1:])

    def objective(self, point: Array) -> float:
        """P(w)."""
        with np.errstate(all="ignore"):
            return self._sum(point) / self.n + self.l1 * float(np.abs(point).sum())

    def gradient(self, point: Array) -> Array:
        """That of the mean of the f_i, which leaves out the l1 penalty."""
        (slopes,) = self._sum.at(self.rows.features @ point, 1)
        return self._sum.gradient(slopes, point) / self.n

    @cached_property
    def _sum(self) -> Objective:
        return Objective(self.rows, self.loss, self.n * self.l2, Domain())

    def __str__(self) -> str:
        penalty = f" + {self.l2:g}/2 ‖w‖²" if self.l2 else ""
        penalty += f" + {self.l1:g} ‖w‖₁" if self.l1 else ""
        loss = "" if self.name == self.loss.name else f": {self.loss.name} loss"
        size = f"n = {self.n:,}, d = {self.rows.dimension:,}"
        return f"{self.name}{loss}{penalty}, {size}"
