"""The search: screen patterns, shrink a suspect, confirm it, and have it certified if it can be."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from theory.settings.patterns import Pattern
from verify.falsifier.budget import Budget, OutOfTime
from verify.falsifier.candidates import candidates, line, mirrored
from verify.falsifier.confirmation import MULTIPLES, Confirmation, confirm
from verify.falsifier.probes import Fault, Probe
from verify.falsifier.screening import Screening, Suspect, longest_run, screen
from verify.falsifier.shrinking import complexity, simpler

Certify = Callable[[Suspect], dict[str, Any] | str | None]
"""The last test of a confirmed suspect. Text says why it failed, and a rule's pass is a
certificate."""

RULE_BUDGET, BLACK_BOX_BUDGET = 8, 25
"""Seconds, if the user names none."""
_SEARCHING, _SHRINKING = 0.4, 0.25
"""Shares of the budget's work."""
_MOST_ATTEMPTS = 6


@dataclass
class Search:
    """What has been tried, and what has come of it."""

    patterns: list[Pattern] = field(default_factory=list)
    rounds: int = 0
    """The length of the longest run."""
    transient: int = 0
    unsettled: int = 0
    overflowed: int = 0
    faults: list[str] = field(default_factory=list)
    out_of_time: bool = False
    confirmation: Confirmation | None = None
    certificate: dict[str, Any] | None = None
    doubt: str = ""
    """What became of the last suspect that did not give a verdict."""


def placed(probe: Probe, patterns: Sequence[Pattern]) -> list[Pattern]:
    """Each pattern on the box, and the way round, at which no decay drives the method off."""
    if not probe.reads_iterate:
        return [replace(p, centred=p.loss == "linear") for p in patterns]
    pull = _pull(probe)
    turned = (mirrored(p) if p.away == pull else p for p in patterns)
    return list(dict.fromkeys(replace(p, centred=False) for p in turned))


@lru_cache(maxsize=1)
def _pull(probe: Probe) -> int:
    """The side of 0 on which the method moves outwards without any gradient, if there is just one.

    A decay towards a point other than 0 does that.
    """
    outwards = 0
    for side in (1, -1):
        wall = np.array([side / 100])
        with suppress(Fault):
            runs = probe.start([line((0, 1))], probe.schedule, wall)
            moves, _ = runs.play(64, wall, wall)
            if side * moves.sum() > 0:
                outwards += side
    return outwards


def search(probe: Probe, seed: int, budget: Budget, certify: Certify | None = None) -> Search:
    found, attempts = Search(), 0
    try:
        for batch in _batches(probe, seed):
            if budget.spent > _SEARCHING * budget.seconds or attempts >= _MOST_ATTEMPTS:
                break
            screening = _screened(probe, batch, budget, found)
            found.patterns += batch
            found.rounds = max(found.rounds, screening.rounds)
            found.transient += screening.transient
            found.unsettled += screening.unsettled
            found.overflowed += screening.overflowed
            if not screening.suspects:
                continue
            found.doubt = found.doubt or "the time ran out before a suspect could be confirmed"
            for suspect in _to_try(_shrunk(probe, screening.suspects, budget, found)):
                attempts += 1
                if _settles(probe, suspect, budget, certify, found):
                    return found
    except OutOfTime:
        found.out_of_time = True
    return found


def _batches(probe: Probe, seed: int) -> Iterator[list[Pattern]]:
    """A small first share answers the common cases quickly."""
    stream, size = candidates(seed), 128
    while True:
        yield from probe.batches(placed(probe, list(islice(stream, size))))
        size = 512


def _screened(probe: Probe, batch: list[Pattern], budget: Budget, found: Search) -> Screening:
    try:
        return screen(probe, batch, budget)
    except Fault as fault:
        if not found.patterns:
            raise
        found.faults.append(str(fault))
        return Screening()


def _shrunk(probe: Probe, suspects: list[Suspect], budget: Budget, found: Search) -> list[Suspect]:
    """The suspects and all the simpler ones that they lead to, the simplest first."""
    tried = {suspect.pattern for suspect in suspects}
    longest = max(min(suspect.rounds for suspect in suspects), longest_run(probe, budget))
    suspects = [suspect for suspect in suspects if suspect.rounds <= longest]
    allowance, spent, started = _SHRINKING * budget.seconds, budget.spent, budget.elapsed
    slowness = budget.elapsed / max(budget.spent, 1e-9)
    while True:
        suspects = sorted(suspects, key=lambda s: (complexity(s.pattern), -s.drift))
        near = [p for p in placed(probe, simpler(suspects[0].pattern)) if p not in tried]
        for batch in probe.batches(near):
            if budget.spent > spent:
                slowness = (budget.elapsed - started) / (budget.spent - spent)
            # Leave the time for one more batch, the confirming runs and the last test.
            needed = (len(MULTIPLES) + 4) * suspects[0].rounds * probe.cost(1) * slowness
            if budget.spent - spent > allowance or budget.left < needed:
                return suspects
            tried.update(batch)
            more = _screened(probe, batch, budget, found).suspects
            if more := [suspect for suspect in more if suspect.rounds <= longest]:
                suspects = [*suspects, *more]
                break
        else:
            return suspects


def _to_try(suspects: list[Suspect]) -> list[Suspect]:
    """The simplest, one with a much clearer drift, the clearest, and the least simple."""
    clearer = [s for s in suspects if s.drift > 4 * suspects[0].drift][:1]
    clearest = max(suspects, key=lambda s: s.drift)
    return list(dict.fromkeys([suspects[0], *clearer, clearest, suspects[-1]]))


def _settles(
    probe: Probe, suspect: Suspect, budget: Budget, certify: Certify | None, found: Search
) -> bool:
    try:
        confirmation = confirm(probe, suspect, budget)
        outcome = certify(suspect) if certify and not confirmation.doubt else None
    except Fault as fault:
        found.faults.append(str(fault))
        if not found.confirmation:
            found.doubt = f"on the gradients {suspect.pattern}, a confirming run raised an error"
        return False
    if confirmation.doubt:
        if not found.confirmation:
            found.doubt = f"on the gradients {suspect.pattern}, {confirmation.doubt}"
        return False
    if isinstance(outcome, str):
        if not found.confirmation:
            found.confirmation, found.doubt = confirmation, outcome
        return False
    found.confirmation, found.certificate, found.doubt = confirmation, outcome, ""
    return True
