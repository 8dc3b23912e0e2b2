"""From a suspect to a certificate. What is found here is a guess, which the checker verifies."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any

from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.formulas import parse_number
from theory.methods.rules import RULES
from theory.settings.patterns import Pattern
from verify.falsifier.budget import Budget
from verify.falsifier.rule_probe import RuleProbe
from verify.falsifier.screening import Suspect
from verify.kernel import intervals as iv
from verify.kernel import periodic, recheck_content, stated_rules
from verify.kernel.fields import CERTIFICATE, Fields
from verify.kernel.interval_runs import Values
from verify.kernel.intervals import Interval, Unproved
from verify.kernel.recurrences import Recurrence, recurrence

_WIDENINGS, _LAST_WIDENINGS = 12, 3
Ends = list[str | None]
Box = dict[Expr, list[Ends]]


def example_fields(pattern: Pattern) -> dict[str, Any]:
    phases = [
        {"rounds": rounds, "gradient": [_exactly(g * pattern.scale) for g in row]}
        for rounds, row in pattern.phases
    ]
    walls = {"best": _exactly(pattern.best), "far": _exactly(pattern.far)}
    return {"phases": phases, "loss": pattern.loss, **walls}


def _exactly(value: Any) -> int | str:
    return int(value) if value == int(value) else str(value)


def certify(probe: RuleProbe, budget: Budget, suspect: Suspect) -> dict[str, Any] | str:
    """A certificate that has been rechecked, or the reason why there is none."""
    try:
        content = _statement(probe)
        values = {
            name: parse_number(text, name, "t") for name, text in content["parameters"].items()
        }
        settings, pattern = replace(probe.settings, values=values), suspect.pattern
        rule = recurrence(probe.rule, settings, pattern.dimension)
        # A rule that has cycles of its own repeats only after a multiple of the period.
        repeats = math.lcm(pattern.period, *(k for _, k in rule.cycles.values())) // pattern.period
        if repeats * len(pattern.phases) <= periodic.MAX_PHASES:
            pattern = replace(pattern, phases=pattern.phases * repeats)
        content |= example_fields(pattern)
        example = periodic.read_example(Fields(content, "the certificate"))
        content |= _enclosure(rule, example, suspect.settled, budget)
        found = recheck_content(content)
    except (Unproved, InputError) as error:
        return f"no certificate was found: {error}"
    return content if found.holds else found.reason


def _statement(probe: RuleProbe) -> dict[str, Any]:
    rule, settings = probe.rule, probe.settings
    statement: dict[str, Any] = {"method": rule.name}
    if RULES.get(rule.name) is not rule:
        statement |= stated_rules.stated(probe.graph)
    elif settings.readings:
        statement["readings"] = dict(settings.readings)
    parameters = {name: settings.texts[name] for name in settings.values}
    name = re.sub(r"[^A-Za-z0-9_.+-]", "_", rule.name)[:80]
    prefix = stated_rules.PREFIX if "step" in statement else ""
    return CERTIFICATE.wrap({"kind": "periodic"}) | {
        "claim": f"{prefix}{name}/no-regret",
        "statement": statement,
        "parameters": parameters | {"alpha": str(probe.schedule)},
    }


def _enclosure(
    rule: Recurrence, example: periodic.Example, settled: int, budget: Budget
) -> dict[str, Any]:
    """Lengthen the first part until the memory after it lies in a box that does the rest.

    It may go on to the round at which the drift was steady, since a transient can last until then.
    """
    jumps = [e for e, _, new in rule.memory if _switches_on(e, new)]
    most = max(4, settled // example.period)
    cause = "the time ran out"
    for split in [*(entry.label for entry in jumps), ""]:
        orbit, periods = periodic.orbit(rule, example, split), max(1, 64 // example.period)
        widths: dict[int, float] = {}
        while periods <= most and budget.left > 0:
            memory = orbit.head(periods)
            try:
                box = _invariant_box(orbit, periods)
            except _Undecided as error:
                cause, widths[periods] = str(error), error.width
            except Unproved as error:
                cause = str(error)
            else:
                named = {entry.label: ends for entry, ends in box.items()}
                return {"periods": periods, "box": named} | ({"split": split} if split else {})
            # Waiting does not mend an enclosure that a jump has blurred, once it stops narrowing.
            blurred = any(_is_wide(value) for entry in jumps for value in memory[entry])
            earlier = [width for count, width in widths.items() if 4 * count <= periods]
            if blurred and earlier and widths.get(periods, 0) > 0.95 * earlier[-1]:
                break
            periods = math.ceil(periods * (2 if periods < most / 16 else 1.3))
    raise Unproved(cause)


class _Undecided(Unproved):
    def __init__(self, drift: Interval) -> None:
        super().__init__(f"a period moves x by {drift} steps, which is not surely away")
        self.width = float(drift.high) - float(drift.low)


def _is_wide(value: Interval) -> bool:
    """Whether it is wider than rounding alone makes it."""
    return not (value.bounded and math.isclose(float(value.low), float(value.high)))


def _switches_on(entry: Expr, new: Expr) -> bool:
    """Whether an entry's next value jumps as the entry itself passes some level."""
    return any(test.has(entry) for test in new.find(op.SIGN, op.FLOOR, *op.COMPARISONS))


def _invariant_box(orbit: periodic.Orbit, periods: int) -> Box:
    """Push out each end that a period passes, further each time, and at last without limit."""
    box = {entry: [_outward(v) for v in values] for entry, values in orbit.head(periods).items()}
    for attempt in range(_WIDENINGS + _LAST_WIDENINGS):
        given: Values = {entry: tuple(map(_interval, pairs)) for entry, pairs in box.items()}
        drift, memory = orbit.later(periods, given)
        if not drift.low > 0:
            raise _Undecided(drift)
        if not periodic.escapes(memory, given):
            return box
        for entry, values in memory.items():
            box[entry] = [
                _outward(_pushed(old, new, attempt >= _WIDENINGS))
                for old, new in zip(given[entry], values, strict=True)
            ]
    raise Unproved("no box was found that a period maps into itself")


def _pushed(old: Interval, new: Interval, without_limit: bool) -> Interval:
    if new.within(old):
        return old
    reach = iv.INFINITY
    if not without_limit and old.bounded and new.bounded:
        both = iv.hull(old, new)
        reach = (both.high - both.low).upper() / 2
    low = old.low if new.low >= old.low else min(new.low, old.low) - reach
    return Interval(low, old.high if new.high <= old.high else max(new.high, old.high) + reach)


def _outward(value: Interval) -> Ends:
    """Short decimals around an interval, within the sizes that a certificate can hold."""
    ends: Ends = []
    for end, rounding in ((value.low, ROUND_FLOOR), (value.high, ROUND_CEILING)):
        text = None
        with suppress(ArithmeticError, ValueError):
            mantissa, exponent = map(int, end.man_exp())
            if abs(exponent) > 2000:
                # Far outside the context's range, only the two signs decide how it rounds.
                mantissa = (mantissa > 0) - (mantissa < 0)
                exponent = 2000 if exponent > 0 else -2000
            context = Context(10, rounding, Emin=-80, Emax=80)
            text = str(context.divide(mantissa << max(exponent, 0), 1 << max(-exponent, 0)))
        ends.append(text)
    return ends


def _interval(ends: Ends) -> Interval:
    return iv.between(*(None if end is None else Fraction(end) for end in ends))
