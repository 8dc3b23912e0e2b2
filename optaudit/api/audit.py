"""`check`: every claim tried on its runs, with one verdict for each."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from optaudit.api.case_runs import command_of, run_case, run_ledger
from optaudit.api.proving import save_files
from optaudit.render import text
from optaudit.render.pages import Page, Shown, claim_json
from optaudit.render.progress import shown
from paper.experiments.arms import EXPERIMENTS
from paper.experiments.experiment_claims import ExperimentClaim
from paper.experiments.judging import Outcome, judge_all
from paper.experiments.ledger import EXPERIMENT_LEDGER, experiment_claims
from paper.experiments.records import RECORDED
from theory.arguments import explains_arguments
from theory.catalogue import find_claim
from theory.claims import Claim, require_distinct
from theory.errors import InputError
from theory.ledger import LEDGER, in_ledger
from verify.exact import examine
from verify.measured.cases import Case, cases_for
from verify.measured.results import Result
from verify.rulings import CheckedRun, Ruling
from verify.verdicts import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Shown):
    """What `check` found.

    Its JSON has `claims`, each with `id`, `verdict`, `reason`, `caveat` and `runs`. A convergence
    claim also has `measured`, the verdict of its runs alone, and `searches`, each with a `name`, a
    `reason` and a `verdict`, which is null if it found nothing.

    A claim about an experiment has `measure`, `control`, `seeds`, the settings that it `turns_on`,
    and `parts`. A part has its `variant`, whether that `fits` the paper, `label`, `verdict`,
    `mean`, `interval`, `claimed`, and one of `values` for each seed.
    """

    rulings: tuple[Ruling, ...]
    outcomes: tuple[Outcome, ...] = ()
    """The claims about the neural-network experiments."""

    @property
    def verdicts(self) -> dict[str, Verdict]:
        every: list[Ruling | Outcome] = [*self.rulings, *self.outcomes]
        return {found.claim.id: found.verdict for found in every}

    @property
    def experiments(self) -> dict[str, list[Outcome]]:
        grouped = defaultdict(list)
        for outcome in self.outcomes:
            grouped[outcome.claim.experiment].append(outcome)
        return dict(grouped)

    @property
    def breaks_a_theorem(self) -> bool:
        return any(
            r.exact.fails or (r.claim.theorem and r.measured == Verdict.CONTRADICTED)
            for r in self.rulings
        )

    def write_report(self, directory: str | PathLike[str]) -> Path:
        """Write `report.html` in the directory, and return its path."""
        from optaudit.render import report
        from paper.overviews import FINDINGS, OVERVIEWS

        papers = {"outcomes_of": self.experiments, "experiments": EXPERIMENTS, "curves": OVERVIEWS}
        return report.write(Path(directory), self.rulings, FINDINGS, **papers)

    def write_certificates(self, directory: str | PathLike[str]) -> list[Path]:
        """Save the file of each claim that is proved or refuted. No other file is replaced."""
        return save_files(directory, self.rulings)

    def _json(self) -> dict[str, Any]:
        return {"claims": list(map(claim_json, [*self.rulings, *self.outcomes]))}

    def _page(self) -> Page:
        return text.audit_page(self.rulings, self.outcomes)

    def _repr_html_(self) -> str:
        from optaudit.render import report

        return report.verdict_tables(self.rulings, self.outcomes)


@explains_arguments
def check(
    *claims: str | Claim,
    results: str | PathLike[str] | None = None,
    progress: bool = True,
    draw: bool = False,
) -> Audit:
    """Judge claims: ids in the ledger, experiments, `FILE.py:NAME`, or `Claim`s. By default, all.

    A convergence claim is tried on generated and real data. For your own, a counterexample and a
    proof are sought too. A claim about an experiment is held against the runs in the folder
    `results`, or those that come with optaudit. With `draw`, the report's pictures are drawn while
    the runs go on, which makes `write_report` quick.
    """
    trained: dict[ExperimentClaim, None] = {}
    named = {}
    for claim in claims or (*LEDGER, *EXPERIMENT_LEDGER):
        if found := experiment_claims(claim):
            trained |= dict.fromkeys(found)
        else:
            named[find_claim(claim)] = claim
    require_distinct(named)
    if results is not None and not any(Path(results, name).is_dir() for name in EXPERIMENTS):
        raise InputError(f"{results} holds no runs. Name a folder that reproduce has written")
    folder = RECORDED if results is None else Path(results)
    rulings, outcomes = _ours([*filter(in_ledger, named)], [*trained], folder, progress, draw)
    own = {claim: name for claim, name in named.items() if claim not in rulings}
    rulings |= _own_rulings(own, progress)
    return Audit(tuple(rulings[claim] for claim in named), outcomes)


def _ours(
    claims: Sequence[Claim],
    trained: Sequence[ExperimentClaim],
    folder: Path,
    progress: bool,
    draw: bool,
) -> tuple[dict[Claim, Ruling], tuple[Outcome, ...]]:
    """While the runs are being made, a thread judges the experiments, checks proofs and draws."""

    def judged() -> tuple[Outcome, ...]:
        outcomes = judge_all(trained, folder)
        if draw:
            from optaudit.render import report
            from paper.overviews import OVERVIEWS

            for name, (first, *_) in Audit((), outcomes).experiments.items():
                report.overview(first, OVERVIEWS[name])
        return outcomes

    def ruled(claim: Claim, results: Sequence[Result]) -> Ruling:
        runs = _checked(claim, cases_for(claim), results)
        ruling = Ruling.of(f"optaudit check {claim.id}", runs, exact[claim].result(), ())
        if draw:
            from optaudit.render import report

            report.panels(ruling)
        return ruling

    def ready(claim: Claim, results: Sequence[Result]) -> None:
        rulings[claim] = meanwhile.submit(ruled, claim, results)

    rulings: dict[Claim, Future[Ruling]] = {}
    meanwhile = ThreadPoolExecutor(1)
    try:
        outcomes = meanwhile.submit(judged)
        exact = {claim: meanwhile.submit(examine, claim) for claim in claims}
        with shown(progress, "check") as report:
            run_ledger(claims, ready, report)
        return {claim: ruling.result() for claim, ruling in rulings.items()}, outcomes.result()
    finally:
        meanwhile.shutdown(cancel_futures=True)


def _own_rulings(named: Mapping[Claim, str | Claim], progress: bool) -> dict[Claim, Ruling]:
    rulings: dict[Claim, Ruling] = {}
    with shown(progress, "check") as report:
        for claim, name in named.items():
            from optaudit.api.searching import decide  # It imports the solvers, which are slow.

            spec, cases = name if isinstance(name, str) else "FILE.py:NAME", cases_for(claim)
            results = []
            for case in cases:
                results.append(run_case(claim, case))
                if report:
                    report(len(rulings) * len(cases) + len(results), len(named) * len(cases))
            runs = _checked(claim, cases, results, "--claim", spec)
            rulings[claim] = decide(claim, shlex.join(["optaudit", "check", spec]), runs)
    return rulings


def _checked(
    claim: Claim, cases: Sequence[Case], results: Sequence[Result], *more: str
) -> list[CheckedRun]:
    return [
        CheckedRun(case, command_of(claim, case, more), result, result.findings[claim.id])
        for case, result in zip(cases, results, strict=True)
    ]
