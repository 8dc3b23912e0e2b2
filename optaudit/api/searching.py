"""What `check` does with a user's own claim: it seeks a counterexample, and then a proof."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from optaudit.api.case_runs import run_case
from theory.catalogue import find_rule
from theory.claims import Claim
from theory.errors import InputError
from verify.analysis.finite_sums import slow_sums
from verify.decisions import long_games, short_games
from verify.decisions.proof_searches import seek_proof
from verify.decisions.smooth_claims import SmoothTrial
from verify.exact import examine
from verify.falsifier import challenges, small_sums
from verify.kernel import recheck_content
from verify.measured.cases import Case
from verify.rulings import CheckedRun, Ruling
from verify.verdicts import Attempt, Verdict


def decide(claim: Claim, command: str, runs: list[CheckedRun]) -> Ruling:
    """A user's claim that neither its own proof nor a run has settled goes to the searches."""
    trial = None if claim.online else SmoothTrial(claim)
    if trial and claim.smooth:
        families = trial.findings()
        runs = [CheckedRun(Case({"problem": k}), command, None, found) for k, found in families]
    ruling = Ruling.of(command, runs, examine(claim), ())
    # On a smooth function, a run that breaks the claim can become a certificate.
    is_broken = ruling.verdict == Verdict.CONTRADICTED
    if ruling.verdict.exact or (is_broken and not trial):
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
        result = run_case(claim, case)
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
