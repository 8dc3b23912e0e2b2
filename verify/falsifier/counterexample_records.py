"""A black box's counterexample as a file. It is only data: replaying needs the optimizer named.

It is JSON with the `format` `optaudit-counterexample` and the `version` 1. It holds the `method`,
its `options`, the libraries' `versions`, the `phases` with their power of ten in `exponent`, the
`loss`, the walls `best` and `far`, the `rounds`, and each of the `runs`.
"""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from theory.errors import InputError, unknown
from theory.settings.patterns import PATTERN_LOSSES, Pattern, Phase, Schedule
from verify import kernel
from verify.falsifier.candidates import MAX_PERIOD
from verify.kernel.fields import CERTIFICATE, Fields, items

if TYPE_CHECKING:
    from verify.falsifier.confirmation import Confirmation

RECORD = replace(CERTIFICATE, name="optaudit-counterexample", noun="record")
MAX_ROUNDS = 2**24


@dataclass(frozen=True)
class Record:
    method: str
    options: dict[str, str]
    pattern: Pattern
    rounds: int
    schedule: Schedule
    """Of the first run."""


def content(
    method: str, options: dict[str, str], found: "Confirmation", versions: dict[str, str]
) -> dict[str, Any]:
    pattern = found.pattern
    return RECORD.wrap({"method": method, "options": options, "versions": versions}) | {
        "phases": [{"rounds": n, "gradient": list(row)} for n, row in pattern.phases],
        "exponent": pattern.exponent,
        "loss": pattern.loss,
        "best": float(pattern.best),
        "far": float(pattern.far),
        "rounds": found.rounds,
        "runs": [{"lr": run.schedule.factor, "end": run.end} for run in found.departures],
    }


def read(path: Path) -> Record | None:
    """The record in a file, or None if it holds some other JSON."""
    try:
        found = kernel.parse(path)
        is_record = isinstance(found, dict) and found.get("format") == RECORD.name
        return _record(Fields(RECORD.unwrap(found), "the record")) if is_record else None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def how_to_replay(path: Path, record: Record) -> InputError:
    named = shlex.quote(f"torch:{record.method}" if "." in record.method else "torch:MODULE.NAME")
    return InputError(
        f"{path} records runs of {record.method}, and a file never imports anything. To replay "
        f"them, name the optimizer yourself: --method {named}"
    )


def _record(fields: Fields) -> Record:
    # `recheck` imports this module, and must need no Numba for a proof or a certificate.
    from verify.falsifier.screening import LEAST_ROUNDS

    phases = tuple(map(_phase, items(fields.get("phases"), "phases", 64)))
    if {len(row) for _, row in phases} not in ({1}, {2}, {4}):
        raise InputError("the phases' gradients must all have length 1, 2 or 4")
    if (loss := fields.text("loss")) not in PATTERN_LOSSES:
        raise unknown("loss", loss, PATTERN_LOSSES)
    exponent, best = fields.number("exponent"), fields.number("best")
    if not (exponent.denominator == 1 and abs(exponent) <= 30):
        raise InputError("exponent must be a whole number from -30 to 30")
    pattern = Pattern(phases, int(exponent), loss, abs(best) == 1 and loss == "linear")
    if not pattern.total or (best, fields.number("far")) != (pattern.best, pattern.far):
        raise InputError("best and far are not the walls that these gradients call for")
    rounds = fields.count("rounds", MAX_ROUNDS)
    if pattern.period > MAX_PERIOD or rounds % (4 * pattern.period) or rounds < LEAST_ROUNDS:
        raise InputError(
            f"a period has at most {MAX_PERIOD:,} rounds, and rounds is a multiple of four "
            f"periods, at least {LEAST_ROUNDS:,}"
        )
    first = Fields(items(fields.get("runs"), "runs", 8)[0], "a run")
    if not first.number("lr") > 0:
        raise InputError("lr must be positive")
    schedule = Schedule(float(first.number("lr")))
    return Record(fields.text("method"), fields.texts("options"), pattern, rounds, schedule)


def _phase(found: Any) -> Phase:
    fields = Fields(found, "a phase")
    row = fields.numbers("gradient", 4)
    if not all(g.denominator == 1 for g in row):
        raise InputError("a phase's gradient has whole numbers")
    return Phase(fields.count("rounds", MAX_PERIOD), tuple(map(int, row)))
