"""`prove`: each claim's proof or certificate, checked."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optaudit.render import derivation_text
from optaudit.render.derivation_markdown import proofs_markdown
from optaudit.render.pages import Page, Shown, claim_json
from theory.arguments import explains_arguments
from theory.catalogue import find_claim
from theory.claims import Claim, require_distinct
from theory.errors import InputError
from theory.ledger import LEDGER
from theory.ledger.published import PUBLISHED
from theory.output_files import unused, write_whole
from verify.exact import Exact, examine
from verify.lean import Theorems
from verify.verdicts import Verdict

if TYPE_CHECKING:
    from verify.rulings import Ruling


@dataclass(frozen=True, eq=False, repr=False)
class Proofs(Shown):
    """What `prove` found.

    Its JSON has `claims`, each with `id`, `verdict`, `reason` and `caveat`. One that was asked for
    by name has its `steps`, or `published_steps`.
    """

    claims: tuple[Exact, ...]
    detailed: bool
    """Whether it shows every step, as it does for claims that were asked for by name."""
    whole: bool | None = None
    """Whether those include the valid steps. By default a broken proof's text leaves them out."""

    @property
    def summary(self) -> "Proofs":
        """The same proofs, showing one line for each."""
        return replace(self, detailed=False)

    @property
    def faults(self) -> "Proofs":
        """The same proofs, showing only their invalid steps."""
        return replace(self, detailed=True, whole=False)

    @property
    def every_step(self) -> "Proofs":
        """The same proofs, showing all their steps."""
        return replace(self, detailed=True, whole=True)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {found.claim.id: found.verdict for found in self.claims}

    @property
    def fails(self) -> bool:
        return any(found.fails for found in self.claims)

    def write_certificates(self, directory: str | PathLike[str]) -> list[Path]:
        """Save the file of each claim that is proved or refuted. No other file is replaced."""
        return save_files(directory, self.claims)

    def save_lean(self, file: str | PathLike[str]) -> None:
        """Write the theorems as one new file that Lean checks. Every claim must be proved."""
        path, theorems = unused(file), Theorems()
        for found in self.claims:
            if not (found.proof and found.proof.file):
                why = "it is refuted" if found.verdict == Verdict.REFUTED else found.reason
                raise InputError(f"{found.claim.id} has no proof for Lean to check: {why}")
            theorems.add(found.proof.file)
        write_whole(path, theorems.text().encode())

    def _json(self) -> dict[str, Any]:
        claims = list(map(claim_json, self.claims))
        for entry, found in zip(claims, self.claims, strict=True):
            if self.detailed and found.proof:
                entry["steps"] = derivation_text.steps_of(found.proof.telling)
            if self.detailed and found.published:
                entry["published_steps"] = derivation_text.steps_of(found.published.telling)
        return {"claims": claims}

    def _page(self) -> Page:
        return derivation_text.proofs_page(self.claims, self.detailed, self.whole)

    def _repr_html_(self) -> None:
        """A notebook gets Markdown instead, which typesets the formulas."""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """The plain text is brief, since the full one names the user's files."""
        brief = "\n".join(f"{name}: {verdict}" for name, verdict in self.verdicts.items())
        typeset = proofs_markdown(self.claims, self.detailed, self.whole is not False)
        return {"text/markdown": typeset, "text/plain": brief}


def save_files(directory: str | PathLike[str], evidence: "Iterable[Exact | Ruling]") -> list[Path]:
    """Each under its claim's id."""
    copies: dict[Path, bytes] = {}
    for found in evidence:
        path = Path(directory, re.sub(r"[^\w.+-]", "-", found.claim.id) + ".json")
        if (content := found.file) and copies.setdefault(path, content) != content:
            raise InputError(f"two claims would be saved as {path}. Rename {found.claim.id}")
    for path, content in copies.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} exists and differs. Move it, or choose another --out")
    for path, content in copies.items():
        write_whole(path, content)
    return list(copies)


@explains_arguments
def prove(*claims: str | Claim) -> Proofs:
    """Check proofs and certificates: of ids in the ledger, `FILE.py:NAME`, or `Claim`s.

    Without arguments it checks every convergence claim of the ledger.
    """
    controls = {name: claim for name, claim in PUBLISHED.items() if name not in LEDGER}
    named = dict.fromkeys(
        controls[claim] if isinstance(claim, str) and claim in controls else find_claim(claim)
        for claim in claims or LEDGER
    )
    require_distinct(named)
    return Proofs(tuple(map(examine, named)), bool(claims))
