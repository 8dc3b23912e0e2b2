"""Functions on which a linear method is slow, or fails: quadratics, spirals and cycles."""

from contextlib import suppress

from theory.errors import InputError
from theory.settings import Statement
from verify.analysis.answers import Answer, SlowProblem
from verify.analysis.slow_runs import cycles, quadratics, spirals
from verify.analysis.slow_runs.dynamics import Dynamics, dynamics_of
from verify.kernel.intervals import Unproved
from verify.verdicts import Verdict

__all__ = ["counterexample", "refutation", "slowest", "spectral_radius"]


def _dynamics(statement: Statement) -> Dynamics | None:
    """Those of the method, if the kernel can read it as linear."""
    with suppress(Unproved, InputError):
        return dynamics_of(statement)
    return None


def refutation(statement: Statement) -> Answer | None:
    """The answer on any smooth class, if a counterexample is found."""
    if not (found := counterexample(statement)):
        return None
    on, files = statement.setting.name, {"": found.certificate}
    return Answer(
        Verdict.REFUTED, found.summary, on, files=files, details=found.details, witness=found.orbit
    )


def counterexample(statement: Statement) -> SlowProblem | None:
    """A function of the statement's class on which the method fails from its own start."""
    if not (dynamics := _dynamics(statement)):
        return None
    return quadratics.diverging(dynamics) or cycles.attracting(dynamics)


def spectral_radius(statement: Statement) -> float:
    """The largest factor on quadratics, in floats, or 0 if the method is out of reach."""
    dynamics = _dynamics(statement)
    return quadratics.worst(dynamics)[1] if dynamics else 0


def slowest(statement: Statement, proved: float | None = None) -> SlowProblem | None:
    """The strongly convex function with the largest factor that was found.

    If a quadratic comes near to the `proved` factor, no spiral is sought.
    """
    if not (dynamics := _dynamics(statement)):
        return None
    found = quadratics.slowest(dynamics)
    beaten = float(found.factor) if found else 0
    if beaten < 1 and (proved is None or proved > beaten + spirals.WORTHWHILE):
        return spirals.slowest(dynamics, beaten) or found
    return found
