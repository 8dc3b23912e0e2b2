"""The claims that optaudit checks. No verdict is stored here: each is computed from runs."""

from dataclasses import dataclass, fields
from functools import lru_cache

from theory.claims import Claim
from theory.ledger import adam, bsug, rates, sgdmnorm

LEDGER: dict[str, Claim] = {
    claim.id: claim for claim in (*sgdmnorm.CLAIMS, *rates.CLAIMS, *bsug.CLAIMS, *adam.CLAIMS)
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Copy(Claim):
    """A claim of the ledger that is still known for one in another process."""


def in_ledger(claim: Claim) -> bool:
    """Whether it is the ledger's own. Its id does not tell, since a user's claim may have any."""
    return LEDGER.get(claim.id) is claim or isinstance(claim, _Copy)


@lru_cache(maxsize=256)
def without_code(claim: Claim) -> Claim:
    """All of a claim that a run is held against, for a process that lacks the user's files.

    It is one object, so it is resolved once.
    """
    kept = {field.name: getattr(claim, field.name) for field in fields(Claim)}
    kept.update(method=claim.method_name, proof=None)
    return _Copy(**kept) if in_ledger(claim) else Claim(**kept)
