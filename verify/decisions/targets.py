"""A claim as the searches on smooth functions see it, and the step from a breach to a verdict."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from online_convex.data.rows import Array
from theory.catalogue import method_of, readings_of
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import operations as op
from theory.methods.parameters import choose_settings
from theory.settings import Statement, finite_sum, resolve
from verify.decisions.instances import Instance, instances
from verify.decisions.witnesses import example_fields
from verify.kernel import accepted, interpolation, one_row
from verify.kernel.exact_numbers import floats
from verify.kernel.interpolation import Example
from verify.kernel.intervals import Unproved
from verify.kernel.subject import about
from verify.verdicts import Attempt, Verdict

CLEAR = 1e-6
"""The relative excess beyond which a run in floats breaks a bound."""
_COPIES = (1, 10, 1000, 10**6)
"""Of a sum's one row. The first that the assumptions allow is taken."""
_NOTICEABLE = 0.02
"""The least rise in the logarithm of quantity over bound that can count as a trend."""


@dataclass(frozen=True, eq=False)
class Target:
    claim: Claim
    """The user's own, which may be about finite sums."""
    readings: Mapping[str, str]
    statement: Statement
    fields: Mapping[str, Any]
    """Those that a certificate needs to come from the claim to this statement."""

    @cached_property
    def instances(self) -> list[Instance]:
        return instances(self.statement)

    def where(self, instance: Instance, horizon: int) -> str:
        readings = "".join(f", {name}={choice}" for name, choice in self.readings.items())
        return f"at T = {horizon:,}, with {instance}{readings}"

    def tried(self, name: str, words: str, example: Example) -> tuple[float, Attempt | None]:
        """The quantity over the bound in an exact run, and the verdict if that breaks the claim.

        It raises `Unproved` if the run is not surely one that the claim speaks of.
        """
        quantity, bound, witness = interpolation.played(self.statement, example)
        ratio = float(ratios(floats(quantity), floats(bound), self.claim.equality))
        if not (quantity > bound or (self.claim.equality and quantity < bound)):
            return ratio, None
        reason = f"{self.claim.quantity} is {against(floats(quantity), floats(bound))} {words}"
        with suppress(Unproved):
            if content := self.certified(example_fields(self.statement, example, witness)):
                return ratio, Attempt(name, reason, Verdict.REFUTED, content)
        return ratio, Attempt(name, f"{reason}. It does not fit in a file", Verdict.CONTRADICTED)

    def certified(self, example: Mapping[str, Any]) -> dict[str, Any] | None:
        """The certificate that has these fields besides the claim's, if the kernel accepts it."""
        with suppress(InputError):
            return accepted({**about(self.claim, self.readings), **example, **self.fields})
        return None


def targets(claim: Claim) -> list[Target]:
    """One for each choice of readings, and on a finite sum for each class of its one row."""
    method, found = method_of(claim), []
    for readings in readings_of(claim):
        if claim.smooth:
            statement = resolve(claim, method, readings)
            sides = statement.quantity, statement.bound
            if op.TOGETHER(*sides, *statement.assumptions.values()).shape:
                raise InputError(f"{claim.id}: a vector stands where a number is needed. Use norm")
            found.append(Target(claim, readings, statement, {}))
            continue
        names = ["t", "s", *finite_sum.CONSTANTS]
        settings = choose_settings(method, {**claim.parameters, **readings}, names, chained=True)
        parameters = {name: settings.texts[name] for name in settings.values}
        for on in one_row.SETTINGS:
            for copies in _COPIES:
                with suppress(InputError):
                    on_sums = resolve(claim, method, readings)
                    narrowed = one_row.on_one_row(on_sums, settings, on, copies)
                    statement = resolve(narrowed, method_of(narrowed), readings)
                    fields = {"one_row": on, "copies": copies, "parameters": parameters}
                    if (target := Target(claim, readings, statement, fields)).instances:
                        found.append(target)
                        break
    return found


def ratios(quantity: Array, bound: Array, equality: bool) -> Array:
    """The quantity over the bound, made to be above 1 wherever the claim is broken.

    It is 0 where a bound of 0 holds.
    """
    with np.errstate(all="ignore"):
        excess = abs(quantity - bound) if equality else quantity - bound
        return np.where((bound == 0) & (excess <= 0), 0, 1 + excess / abs(bound))


def against(quantity: float, bound: float) -> str:
    """The two sides of a breach, with six digits, or as many as tell them apart."""
    digits = next((k for k in range(6, 17) if f"{quantity:.{k}g}" != f"{bound:.{k}g}"), 6)
    return f"{quantity:.{digits}g} against {bound:.{digits}g}"


def is_gaining(worst: Sequence[float], pace: float) -> bool:
    """Whether three ratios rise, and the second rise is at least `pace` times the first."""
    if len(worst) < 3 or not 0 < worst[0] < worst[1] < worst[2] < np.inf:
        return False
    first, second = np.diff(np.log(worst))
    return bool(second > max(_NOTICEABLE, pace * first))


def survived(solved: Sequence[tuple[int, float]]) -> str:
    """From the horizon and the ratio of each worst case."""
    longest, most = np.nanmax([(0, 0), *solved], axis=0)
    return f"up to T = {longest:.0f}, the nearest of {len(solved)} comes to {most:.4g} of the bound"


def strongest(attempts: Iterable[Attempt]) -> Attempt:
    """Of one search on several targets. It stops at the first that refutes."""
    found = []
    for attempt in attempts:
        if attempt.file:
            return attempt
        found.append(attempt)
    return max(found, key=lambda attempt: (attempt.decides, attempt.verdict is not None))
