"""What exact evidence says of a claim: a checked proof, or a rechecked counterexample."""

from dataclasses import dataclass
from functools import cached_property

from theory.claims import Claim
from theory.ledger import in_ledger
from theory.ledger.published import PUBLISHED
from verify.kernel import STORED, Recheck, encoded, recheck
from verify.prover import CheckedProof, check_proof
from verify.verdicts import Evidence, Verdict


@dataclass(frozen=True, eq=False)
class Exact(Evidence):
    claim: Claim
    proof: CheckedProof | None
    certificate: Recheck | None

    @property
    def fails(self) -> bool:
        """Whether a proof or a certificate does not check. An assumed step is no failure."""
        if self.certificate:
            return not self.certificate.holds
        is_control = PUBLISHED.get(self.claim.id) is self.claim
        if not self.proof or self.proof.proves or is_control:
            return False
        return (
            bool(self.proof.telling.invalid) or self.proof.shortfall != self.proof.telling.shortfall
        )

    @property
    def file(self) -> bytes | None:
        """What `recheck` takes, if the claim is proved or refuted by the kernel alone."""
        if self.certificate:
            return STORED[self.claim.id].read_bytes()
        content = self.proof and self.proof.file
        return encoded(content) if content else None

    @cached_property
    def published(self) -> CheckedProof | None:
        """The published argument for a false claim of the ledger, which shows where it breaks."""
        argument = PUBLISHED.get(self.claim.id)
        return check_proof(argument) if argument and in_ledger(self.claim) else None


def examine(claim: Claim) -> Exact:
    stored = STORED.get(claim.id) if in_ledger(claim) else None
    proof = check_proof(claim, keep=True) if claim.proof else None
    certificate = recheck(stored) if stored else None
    found = certificate or _from_proof(proof)
    return Exact(found.verdict, found.reason, claim, proof, certificate)


def _from_proof(proof: CheckedProof | None) -> Evidence:
    if not proof:
        return Evidence(Verdict.INCONCLUSIVE, "it has neither a proof nor a certificate")
    if not proof.proves:
        return Evidence(Verdict.INCONCLUSIVE, proof.shortfall)
    steps, cases = sum(len(d.steps) for _, d in proof.derivations), len(proof.derivations)
    reason = f"{steps} steps check" + (f", in {cases} cases" if cases > 1 else "")
    if proof.on_trust:
        reason += f", but z3's word is taken for {' and '.join(proof.on_trust)}, so it has no file"
    claim = proof.claim
    assumed = [str(words or test) for words, test in claim.assumptions.items()]
    assumed += [f"{name} is read as {choice}" for name, choice in claim.readings.items()]
    assumes = f"that {'; '.join(assumed)}" if assumed else "nothing beyond its setting"
    return Evidence(Verdict.PROVED, f"{reason}. It assumes {assumes}")
