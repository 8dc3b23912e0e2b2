"""The searches for a proof of a user's own bound."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from theory.catalogue import method_of
from theory.claims import Claim
from theory.errors import InputError
from theory.methods.parameters import choose_readings
from theory.settings import ONLINE, Statement, resolve, smooth
from verify.analysis import finite_sums, rates, regret, sublinear
from verify.prover import check_proof
from verify.verdicts import Attempt, Verdict

SEARCHES: dict[str, Callable[[Statement], Claim | None]] = {
    ONLINE.name: regret.seek_proof,
    smooth.STRONGLY_CONVEX: rates.seek_proof,
    smooth.CONVEX: sublinear.seek_proof,
    smooth.NONCONVEX: sublinear.seek_proof,
    "finite-sum": finite_sums.seek_proof,
}
"""Each gives the claim with a proof, or nothing."""
_REACH_ON_SUMS = "The search needs a method without a loop, and a bound that falls as q**t"


def seek_proof(claim: Claim) -> Attempt:
    """Only the proof is taken from a search, so what the kernel checks is the user's own claim."""
    name, method = "proof", method_of(claim)
    if claim.setting not in SEARCHES:
        return Attempt(name, "none is sought in this setting")
    with suppress(InputError):
        statement = resolve(claim, method, choose_readings(method, claim.readings))
        if found := SEARCHES[claim.setting](statement):
            checked = check_proof(replace(claim, proof=found.proof))
            if checked.file:
                reason = "a Lyapunov function was found, and the kernel accepts its proof"
                return Attempt(name, reason, Verdict.PROVED, checked.file)
            return Attempt(name, "one was found, but it does not check for the whole claim")
        if lacking := finite_sums.lacking(statement):
            return Attempt(name, f"none is sought until you also assume {', '.join(lacking)}")
    reason = "none was found, which is no sign that the claim is false"
    return Attempt(name, f"{reason}. {_REACH_ON_SUMS}" if claim.finite_sum else reason)
