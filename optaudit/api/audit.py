"""`check`: every claim tried on its runs, with one verdict for each."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from optaudit.api.proving import save_files
from optaudit.api.simulating import converge, regret
from optaudit.render import text
from optaudit.render.pages import Page, Shown, claim_json
from optaudit.render.progress import shown
from paper.experiments.arms import EXPERIMENTS
from paper.experiments.experiment_claims import ExperimentClaim
from paper.experiments.judging import Outcome, judge_all
from paper.experiments.ledger import EXPERIMENT_LEDGER, experiment_claims
from paper.experiments.records import RECORDED
from theory.arguments import explains_arguments
from theory.catalogue import find_claim, find_rule
from theory.claims import Claim, require_distinct
from theory.errors import InputError
from theory.ledger import LEDGER
from verify.analysis.finite_sums import slow_sums
from verify.decisions import long_games, short_games
from verify.decisions.proof_searches import seek_proof
from verify.decisions.smooth_claims import SmoothTrial
from verify.exact import examine, in_ledger
from verify.falsifier import challenges, small_sums
from verify.kernel import recheck_content
from verify.measured.cases import Case, cases_for
from verify.measured.results import Result
from verify.rulings import CheckedRun, Ruling
from verify.verdicts import Attempt, Verdict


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
    *claims: str | Claim, results: str | PathLike[str] | None = None, progress: bool = True
) -> Audit:
    """Judge claims: ids in the ledger, experiments, `FILE.py:NAME`, or `Claim`s. By default, all.

    A convergence claim is tried on generated and real data. For your own, a counterexample and a
    proof are sought too. A claim about an experiment is held against the runs in the folder
    `results`, or those that come with optaudit.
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
    outcomes = judge_all(list(trained), RECORDED if results is None else Path(results))
    return Audit(_rulings(named, progress), outcomes)


def _rulings(named: dict[Claim, str | Claim], progress: bool) -> tuple[Ruling, ...]:
    plan = {claim: cases_for(claim) for claim in named}
    total = len({(id(case), claim.method) for claim, cases in plan.items() for case in cases})
    # The ledger's claims about a method share its runs.
    results: dict[tuple[int, Any], Result] = {}
    rulings = []
    with shown(progress, "check") as report:
        for claim, cases in plan.items():
            own = [] if in_ledger(claim) else [claim]
            spec = named[claim] if isinstance(named[claim], str) else "FILE.py:NAME"
            runs = []
            for case in cases:
                key = (id(case), claim.method)
                if key not in results:
                    results[key] = _run(claim, case, own)
                    if report:
                        report(len(results), total)
                command = _command(claim, case, ["--claim", str(spec)] if own else [])
                result = results[key]
                runs.append(CheckedRun(case, command, result, result.findings[claim.id]))
            whole = shlex.join(["optaudit", "check", str(spec) if own else claim.id])
            rulings.append(_ruling(claim, whole, runs))
    return tuple(rulings)


def _run(claim: Claim, case: Case, own: list[Claim]) -> Any:
    run: Any = regret if claim.online else converge
    return run(claim.method, **case.options, parameters=case.parameters, claims=own, progress=False)


def _ruling(claim: Claim, command: str, runs: list[CheckedRun]) -> Ruling:
    """A user's claim that neither its own proof nor a run has settled goes to the searches."""
    trial = None if claim.online or in_ledger(claim) else SmoothTrial(claim)
    if trial and claim.smooth:
        families = trial.findings()
        runs = [CheckedRun(Case({"problem": k}), command, None, found) for k, found in families]
    ruling = Ruling.of(command, runs, examine(claim), ())
    # On a smooth function, a run that breaks the claim can become a certificate.
    is_broken = ruling.verdict == Verdict.CONTRADICTED
    if in_ledger(claim) or ruling.verdict.exact or (is_broken and not trial):
        return ruling
    searches = []
    for attempt in _attacks(claim, trial) if trial else _online_attacks(claim, command, runs):
        searches.append(attempt)
        if attempt.verdict == Verdict.REFUTED or (attempt.decides and not trial):
            break
    if not (is_broken or any(attempt.decides for attempt in searches)):
        searches.append(seek_proof(claim))
    return Ruling.of(command, runs, ruling.exact, searches)


def _attacks(claim: Claim, trial: SmoothTrial) -> Iterator[Attempt]:
    yield from trial.attacks()
    if claim.finite_sum:
        name = "small sums"
        if content := small_sums.seek_counterexample(claim) or slow_sums.seek_counterexample(claim):
            yield Attempt(name, recheck_content(content).reason, Verdict.REFUTED, content)
        else:
            yield Attempt(name, "no sum of a few quadratics was found to break it")


def _online_attacks(claim: Claim, command: str, runs: list[CheckedRun]) -> Iterator[Attempt]:
    """The replay of what the falsifier finds is added to the runs."""
    yield short_games.worst_cases(claim)
    yield long_games.far_horizons(claim)
    found = challenges.hunt(find_rule(claim.method), claim)
    if not found.confirmation:
        if found.out_of_time:
            yield Attempt(challenges.NAME, "the falsifier ran out of time", Verdict.INCONCLUSIVE)
        else:
            yield Attempt(challenges.NAME, "it found no periodic losses with linear regret")
        return
    sequence = challenges.sequence_of(found.confirmation.pattern)

    def replayed(rounds: int) -> tuple[Attempt, CheckedRun]:
        case = Case({"losses": sequence, "rounds": rounds}, {**claim.readings, **claim.parameters})
        result = _run(claim, case, [claim])
        replay = result.findings[claim.id]
        attempt = challenges.weigh(found, result.settings, replay, result.horizons, result.regrets)
        if attempt.verdict and replay.verdict != Verdict.CONTRADICTED:
            replay = replace(replay, verdict=Verdict.INCONCLUSIVE, reason=attempt.reason)
        return attempt, CheckedRun(case, command, result, replay)

    attempt, run = replayed(challenges.SHORT_REPLAY)
    if not attempt.decides and run.finding.bound is not None:
        # A series or a schedule may not reach so far, and the short run is then all that there is.
        with suppress(InputError):
            attempt, run = replayed(challenges.LONG_REPLAY)
    runs.append(run)
    yield attempt


def _command(claim: Claim, case: Case, more: Iterable[str]) -> str:
    """The command that repeats one run."""
    method = claim.method
    if not isinstance(method, str):
        names = [name for name, value in method.function.__globals__.items() if value is method]
        method = f"{method.function.__code__.co_filename}:{names[0] if names else 'NAME'}"
    words = ["optaudit", "regret" if claim.online else "converge", method]
    for name, value in case.options.items():
        words += [f"--{name}", str(value)]
    for name, value in case.parameters.items():
        words += ["--set", f"{name}={value}"]
    return shlex.join([*words, *more])
