"""Losses as functions of a prediction z = a·x and a label y."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import sympy

from theory.errors import InputError, unknown
from theory.formulas import Formula, parse_number
from theory.nodes import Absolute, Expr, Maximum, Softplus, Where

PREDICTION, LABEL = z, y = sympy.symbols("z y")


@dataclass(frozen=True)
class Loss:
    """A loss that is convex in z. Of a user's formula nothing more is known."""

    name: str
    value: Expr
    labels: Literal["classes", "numbers", "prices"] = "numbers"
    smoothness: float | None = None
    """The largest second derivative in z, if the loss is smooth everywhere."""
    least: float | None = None
    """A number below which the loss never falls."""
    subgradient: Expr | None = None

    @cached_property
    def slope(self) -> Expr:
        """The derivative in z. At a kink it is the right one, unless `subgradient` is given."""
        return self.value.diff(z) if self.subgradient is None else self.subgradient

    @cached_property
    def curvature(self) -> Expr:
        return self.slope.diff(z)


def _huber(width: float) -> Expr:
    size = Absolute(z - y)
    return Where(size <= width, (z - y) ** 2 / (2 * width), size - width / 2)


LOSSES = {
    loss.name: loss
    for loss in (
        Loss("linear", y * z, smoothness=0),
        Loss("absolute", Absolute(z - y), least=0),
        Loss("squared", (z - y) ** 2 / 2, smoothness=1, least=0, subgradient=z - y),
        Loss("huber", _huber(0.3), smoothness=1 / 0.3, least=0),
        Loss("logistic", Softplus(-y * z), "classes", smoothness=1 / 4, least=0),
        Loss("cross-entropy", Softplus(z) - y * z, smoothness=1 / 4),
        Loss("hinge", Maximum(0, 1 - y * z), "classes", None, 0, Where(y * z < 1, -y, 0)),
        Loss("portfolio", -sympy.log(z), "prices"),
    )
}


def loss_named(text: Formula) -> Loss:
    """A built-in loss, or a formula in z and y."""
    if isinstance(text, str) and text.replace("-", "_").isidentifier() and "z" not in text.split("-"):
        if text not in LOSSES:
            raise unknown("loss", text, [*LOSSES, "a formula in z and y"])
        return LOSSES[text]
    value = parse_number(text, "the loss", ["z", "y"])
    if not value.has(z):
        raise InputError("the loss must depend on the prediction z")
    return Loss(str(text), value)
