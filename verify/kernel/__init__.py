"""Certificates that refute a claim or prove a bound, checked without Numba, solver or search."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from theory.errors import InputError, unknown
from theory.ledger import LEDGER
from verify.kernel import (
    common_minimiser,
    drift,
    equal_curvatures,
    expected_gap,
    interpolation,
    lines,
    long_runs,
    matrix_powers,
    multipliers,
    noise_floor,
    periodic,
    proofs,
    smooth_multipliers,
    stated_rules,
)
from verify.kernel.fields import CERTIFICATE, Fields
from verify.kernel.intervals import Unproved
from verify.kernel.proofs.files import PROOF
from verify.kernel.subject import read_subject
from verify.verdicts import Evidence, Verdict

STORED: Mapping[str, Path] = {
    claim: Path(__file__).with_name("stored") / f"{claim.replace('/', '-')}.json"
    for claim in (
        "sgdmnorm/theorem-1",
        "sgdmnorm/corollary-1",
        "sgdmnorm/common-minimiser-per-tensor",
        "bsug/linear-rate",
        "adam/regret",
    )
}
"""For each false claim of the ledger, the certificate that refutes it under every reading."""

_KINDS = {
    "drift": drift,
    "periodic": periodic,
    "common-minimiser": common_minimiser,
    noise_floor.KIND: noise_floor,
    expected_gap.KIND: expected_gap,
    equal_curvatures.KIND: equal_curvatures,
    interpolation.KIND: interpolation,
    lines.KIND: lines,
    matrix_powers.KIND: matrix_powers,
    smooth_multipliers.KIND: smooth_multipliers,
}
_COMMON = ("kind", "claim", "statement", "parameters")


@dataclass(frozen=True, eq=False)
class Recheck(Evidence):
    """A certificate that does not check is inconclusive: it says nothing of the claim's truth."""

    claim: str
    lines: tuple[str, ...]
    """The statement that was checked and, if the certificate holds, the argument."""

    @property
    def holds(self) -> bool:
        return self.verdict.exact


def recheck(path: Path) -> Recheck:
    """Check a certificate. A malformed one, or one that asks for too much work, is bad input."""
    try:
        return recheck_content(parse(Path(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: its formulas nest too deeply") from None


def parse(path: Path) -> Any:
    """The JSON in a file. A proof may be longer than anything else."""
    either = replace(CERTIFICATE, noun="certificate or proof", max_bytes=PROOF.max_bytes)
    content = either.parse(path)
    return content if is_proof(content) else CERTIFICATE.parse(path)


def encoded(content: Mapping[str, Any]) -> bytes:
    """The file that holds a proof or a certificate."""
    return (PROOF if is_proof(content) else CERTIFICATE).encoded(content)


def is_proof(content: Any) -> bool:
    """Whether a file's content is a proof, and not a certificate."""
    return isinstance(content, dict) and content.get("format") == PROOF.name


def recheck_content(content: Any) -> Recheck:
    if is_proof(content):
        return _proof(content)
    fields = Fields(CERTIFICATE.unwrap(content), "the certificate")
    if (name := fields.text("kind")) == multipliers.KIND:
        return _upper_bound(fields)
    kinds = _KINDS | long_runs.KINDS
    if name not in kinds:
        raise unknown("kind of certificate", name, [*kinds, multipliers.KIND])
    kind = kinds[name]
    fields.only((*_COMMON, *kind.FIELDS))
    read = long_runs.read if name in long_runs.KINDS else read_subject
    subject = (equal_curvatures.read if kind is equal_curvatures else read)(fields)
    claim, stated = subject.claim.id, subject.describe()
    try:
        outcome, argument = kind.check(fields, subject)
    except Unproved as error:
        return _failed(error, claim, tuple(stated))
    whose = "" if claim in LEDGER else " as the file states it"
    if kind is smooth_multipliers:
        return Recheck(Verdict.PROVED, f"Proved{whose}: {outcome}.", claim, tuple(stated))
    reason = f"Refuted{whose}: every assumption is met, and {outcome}."
    return Recheck(Verdict.REFUTED, reason, claim, (*stated, *argument))


def accepted(fields: Mapping[str, Any]) -> dict[str, Any] | None:
    """The certificate that has these fields, if it holds and fits in a file."""
    with suppress(InputError):
        encoded(content := CERTIFICATE.wrap({"kind": fields["kind"], **fields}))
        if recheck_content(content).holds:
            return content
    return None


def _proof(content: Any) -> Recheck:
    proof = proofs.read(content)
    in_ledger, stated = proofs.describe(proof.claim)
    claim = proof.claim.id
    if not in_ledger and (claim in LEDGER or proofs.shown(claim) != claim):
        claim = stated_rules.PREFIX + claim
    try:
        proofs.check(proof)
    except Unproved as error:
        return _failed(error, claim, tuple(stated))
    count = sum(len(own) for _, own in proof.cases)
    whose = "" if in_ledger else " as the file states it"
    reason = f"Proved{whose}: all {count:,} steps check."
    return Recheck(Verdict.PROVED, reason, claim, tuple(stated))


def _upper_bound(fields: Fields) -> Recheck:
    fields.only(("kind", *multipliers.FIELDS))
    game, bound = multipliers.read_game(fields), fields.number("bound")
    claim, stated = f"{game.rule.name}/worst-case", (f"Claim: regret ≤ {bound} for {game}.",)
    try:
        multipliers.check(fields, game)
    except Unproved as error:
        return _failed(error, claim, stated)
    reason = (
        "Proved as the file states it: the bound less the regret is a sum of non-negative terms."
    )
    return Recheck(Verdict.PROVED, reason, claim, stated)


def _failed(error: Unproved, claim: str, stated: tuple[str, ...]) -> Recheck:
    return Recheck(Verdict.INCONCLUSIVE, f"The certificate does not check: {error}.", claim, stated)
