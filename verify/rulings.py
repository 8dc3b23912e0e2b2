"""All the evidence about one claim, and the verdict that it comes to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from theory.claims import Claim
from verify.exact import Exact
from verify.kernel import encoded
from verify.measured.cases import Case
from verify.measured.results import Result
from verify.verdicts import Attempt, Evidence, Finding, Verdict, decisive, prevailing


@dataclass(frozen=True, eq=False)
class CheckedRun:
    """One run, and what it says of one claim."""

    case: Case
    command: str
    result: Result | None
    """None for a family of smooth functions, which no other command runs."""
    finding: Finding


@dataclass(frozen=True, eq=False)
class Ruling(Evidence):
    claim: Claim
    command: str
    evidence: tuple[CheckedRun, ...]
    deciding: CheckedRun
    exact: Exact
    searches: tuple[Attempt, ...]
    """Those for a counterexample to a user's claim and for a proof, as far as they were needed."""

    @classmethod
    def of(
        cls, command: str, runs: Sequence[CheckedRun], exact: Exact, searches: Sequence[Attempt]
    ) -> "Ruling":
        measured = decisive([run.finding for run in runs])
        deciding = next(run for run in runs if run.finding is measured)
        found = prevailing(exact, measured)
        for search in searches:
            said = Evidence(search.verdict or Verdict.INCONCLUSIVE, search.reason)
            is_open = found.verdict in (Verdict.SUPPORTED, Verdict.INCONCLUSIVE)
            if said.verdict.exact:
                found = prevailing(said, found)
            elif search.verdict and is_open:
                found = said
        head = found.verdict, found.reason, exact.claim, command
        return cls(*head, (*runs,), deciding, exact, (*searches,))

    @property
    def file(self) -> bytes | None:
        """What `recheck` takes, if the kernel has proved or refuted the claim."""
        if not self.verdict.exact:
            return None
        found = [search.file for search in self.searches if search.verdict == self.verdict]
        return encoded(found[0]) if found and found[0] else self.exact.file

    @property
    def measured(self) -> Verdict:
        return self.deciding.finding.verdict

    @property
    def applicable(self) -> list[CheckedRun]:
        """The runs that meet the claim's assumptions."""
        return [run for run in self.evidence if run.finding.bound is not None]

    def problems(self, verdict: Verdict) -> list[str]:
        """The problems whose runs come to this verdict. Many readings of one problem count once."""
        findings = defaultdict(list)
        for run in self.applicable:
            findings[run.case.problem].append(run.finding)
        return [name for name, found in findings.items() if decisive(found).verdict == verdict]

    def to_json(self) -> dict[str, Any]:
        runs = [{"command": run.command} | run.finding.to_json() for run in self.evidence]
        searches = [search.to_json() for search in self.searches]
        return super().to_json() | {"measured": self.measured, "runs": runs, "searches": searches}
