"""The runs that `check` makes, each as `regret` or `converge` would."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from online_convex.jobs.parallel import HERE, Advance, Job, Load, Progress, finish
from optaudit.api.simulating import converge, regret
from theory.claims import Claim
from theory.ledger import LEDGER
from verify.measured.cases import Case, cases_for
from verify.measured.results import Result

_WORTH_PROCESSES = 60
"""For fewer runs than this, starting processes costs more than it saves."""


def run_case(claim: Claim, case: Case, workers: int | None = None) -> Any:
    run: Any = regret if claim.online else converge
    own = [] if claim is LEDGER.get(claim.id) else [claim]
    options = {**case.options, "workers": workers, "progress": False}
    return run(claim.method, parameters=case.parameters, claims=own, **options)


class _Run(Job):
    """It says when it has ended."""

    def __init__(self, claim: Claim, case: Case, ended: Callable[[str], None]) -> None:
        super().__init__((claim.id, case))
        self._ended = partial(ended, claim.method_name)

    def keep(self, outcome: Result) -> None:
        super().keep(outcome)
        self._ended()


def run_ledger(
    claims: Sequence[Claim], ready: Callable[[Claim, list[Result]], None], progress: Progress | None
) -> None:
    """Hand each claim to `ready` as soon as it has its runs. Those about one method share them."""

    def ended(method: str) -> None:
        if all(run.finished() for run in runs[method]):
            for claim in claims:
                if claim.method_name == method:
                    ready(claim, [run.result for run in runs[method]])

    # The finite sums come first, since they have the longest runs.
    runs = {
        claim.method_name: [_Run(claim, case, ended) for case in cases_for(claim)]
        for claim in sorted(claims, key=lambda claim: claim.online)
    }
    jobs = [run for each in runs.values() for run in each]
    if len(jobs) < _WORTH_PROCESSES:
        finish(partial(_job, workers=None), jobs, len(jobs), progress, Load.BRIEF, HERE)
    else:
        finish(partial(_job, workers=1), jobs, len(jobs), progress, Load.ALONE, HERE)


def _job(job: tuple[str, Case], advance: Advance, workers: int | None) -> Result:
    name, case = job
    result = run_case(LEDGER[name], case, workers)
    advance(1)
    return result


def command_of(claim: Claim, case: Case, more: Iterable[str]) -> str:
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
