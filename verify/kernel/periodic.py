"""The kind `periodic`: on a box, a rule that every late period moves away from the best wall.

The period is a list of `phases`, each with its `rounds` and a `gradient` for each coordinate. The
`loss` is `linear`, `absolute` or `quadratic`. Every coordinate has the walls `best` and `far`, and
the first one's gradients must make `best` its best point.

The step is α_t = a/(t + s)^p with 0 < p ≤ 1, and the move is α_t d_t. x is enclosed by the walls
alone, so nothing depends on the start. `box` has a pair of ends, or null for none, for each entry
of the memory and each coordinate. An entry that α flows into is enclosed over α. The optional
`split` names an entry that is halved, up to four times, in a round whose jump would widen it.

1. The first `periods` are played in intervals, and must end with the memory in `box`.
2. One period is evaluated from all of `box`, with t the whole interval from there to ∞. It must end
   in `box`, with every d bounded, and the first coordinate's summing to δ > 0 towards `far`.
3. So a late period moves x by at least α_t δ/2, or ends within O(α_t) of `far`. The steps have no
   finite sum, so x tends to `far`.
4. The other coordinates move by O(α_t) in a period, and so beat their own best points by o(1) a
   round. Hence liminf R(T)/T is at least the first coordinate's mean excess loss at `far`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce

from theory.claims import Limit
from theory.errors import InputError, unknown
from theory.expressions import Expr, terms
from theory.expressions import number as exactly
from theory.expressions.algebra import simplified
from theory.expressions.operations import GRADIENT, ITERATE, LOSS, MAX_NORM, NORM, ROUND
from theory.methods.parameters import Settings
from theory.methods.rule import Rule
from theory.settings import resolve
from theory.settings.patterns import PATTERN_LOSSES
from verify.kernel import intervals as iv
from verify.kernel.enclosures import Program, Vector, enclose
from verify.kernel.fields import Fields, items, number
from verify.kernel.growth import require_outgrown
from verify.kernel.interval_runs import MAX_WORK, Values, spread
from verify.kernel.intervals import Interval, Unproved
from verify.kernel.recurrences import Recurrence, recurrence
from verify.kernel.subject import Subject

FIELDS = ("phases", "loss", "best", "far", "periods", "box", "split")
MAX_PHASES, MAX_DIMENSION, MAX_PERIOD = 64, 8, 20_000
_HALVINGS = 4


@dataclass(frozen=True)
class Example:
    phases: tuple[tuple[int, tuple[Fraction, ...]], ...]
    """Each phase's rounds and its gradient at the best wall."""
    loss: str
    best: Fraction
    far: Fraction

    @property
    def period(self) -> int:
        return sum(rounds for rounds, _ in self.phases)

    @property
    def dimension(self) -> int:
        return len(self.phases[0][1])

    def of(self, part: str, g: Fraction, x: Expr) -> Expr:
        """The `value` or the `slope` of one coordinate's loss."""
        target = self.best - (g > 0) + (g < 0)
        given = (terms.Term(value) for value in (exactly(g), x, exactly(target)))
        return simplified(getattr(PATTERN_LOSSES[self.loss], part)(*given).expr)

    def regret_per_round(self) -> Interval:
        """Of the first coordinate, at the far wall."""
        far, best = exactly(self.far), exactly(self.best)
        excess = sum(
            rounds * (self.of("value", g, far) - self.of("value", g, best))
            for rounds, (g, *_) in self.phases
        )
        return enclose(simplified(excess / exactly(self.period)), {})


class Orbit:
    """A recurrence on an example, with x anywhere in the box in every round."""

    def __init__(self, rule: Recurrence, example: Example, split: str) -> None:
        self.rule, self.example, d = rule, example, example.dimension
        self._split = next((entry for entry, *_ in rule.memory if entry.label == split), None)
        widths = {ROUND: 1, LOSS: 1, ITERATE: d, GRADIENT: d} | dict.fromkeys(rule.cycles, 1)
        widths |= {entry: width for entry, width, _ in rule.memory}
        self._program = Program([rule.direction, *(new for *_, new in rule.memory)], widths, d)
        x = iv.hull(iv.rational(example.best), iv.rational(example.far))
        self._phases = []
        for rounds, row in example.phases:
            slopes, values = (
                [enclose(example.of(part, g, ITERATE), {ITERATE: (x,)}) for g in row]
                for part in ("slope", "value")
            )
            seen = {ITERATE: (x,) * d, GRADIENT: tuple(slopes), LOSS: (sum(values, iv.ZERO),)}
            self._phases.append((rounds, seen))
        self._heads = {0: {entry: (iv.ZERO,) * width for entry, width, _ in rule.memory}}
        self.work = 0

    def sizes(self, first: int) -> dict[str, Interval]:
        """T, G, G_inf and D, at any horizon from the end of a period on."""
        example, d = self.example, self.example.dimension

        def largest(size: Expr) -> Interval:
            return reduce(iv.maximum, (enclose(size, seen, d) for _, seen in self._phases))

        width = iv.rational(abs(example.far - example.best)) * iv.sqrt(iv.exactly(d))
        lengths = {"G": largest(NORM(GRADIENT)), "G_inf": largest(MAX_NORM(GRADIENT))}
        return lengths | {"T": iv.rounds(first), "D": width}

    def _rounds(self) -> Iterator[Values]:
        return (seen for rounds, seen in self._phases for _ in range(rounds))

    def _when(self, t: int, or_later: bool) -> Values:
        """Round t, and if `or_later` the same round of every later period."""
        known: Values = {ROUND: (iv.rounds(t, None if or_later else t),)}
        for node, (shift, length) in self.rule.cycles.items():
            in_step = not or_later or self.example.period % length == 0
            known[node] = (iv.exactly((t + shift) % length) if in_step else iv.rounds(0, length),)
        return known

    def head(self, periods: int) -> Values:
        """The memory after so many periods from the start."""
        done = max(count for count in self._heads if count <= periods)
        memory, t = self._heads[done], done * self.example.period
        for _ in range(done, periods):
            for seen in self._rounds():
                t += 1
                _, memory = self._round(self._when(t, False) | seen, memory, _HALVINGS)
        self._heads[periods] = memory
        return memory

    def later(self, periods: int, memory: Values) -> tuple[Interval, Values]:
        """Any later period from this memory: its net move away, in steps, and its last memory."""
        total = iv.ZERO
        for t, seen in enumerate(self._rounds(), periods * self.example.period + 1):
            direction, memory = self._round(self._when(t, True) | seen, memory, _HALVINGS)
            if not all(part.bounded for part in direction):
                raise Unproved("the rule's move, over its step size, may be unbounded")
            total += direction[0]
        return total if self.example.far > self.example.best else -total, memory

    def _round(self, inputs: Values, memory: Values, halvings: int) -> tuple[Vector, Values]:
        """Where a jump widens the entry `split`, its halves are taken one at a time."""
        self.work += self.rule.size
        if self.work > MAX_WORK:
            raise InputError(f"it asks for more than {MAX_WORK:,} operations")
        direction, *rest = self._program(inputs | memory)
        new = {k: spread(v, len(old)) for (k, old), v in zip(memory.items(), rest, strict=True)}
        if halvings and (entry := self._split):
            for j, (before, after) in enumerate(zip(memory[entry], new[entry], strict=True)):
                if iv.widened(before, after):
                    left, right = memory[entry][:j], memory[entry][j + 1 :]
                    halves = (memory | {entry: (*left, half, *right)} for half in iv.halves(before))
                    (one, first), (other, second) = (
                        self._round(inputs, half, halvings - 1) for half in halves
                    )
                    joined = {k: tuple(map(iv.hull, first[k], second[k])) for k in new}
                    return tuple(map(iv.hull, one, other)), joined
        return direction, new


orbit = lru_cache(maxsize=2)(Orbit)
"""Whoever has just found a certificate does not play its first periods a second time."""


def escapes(memory: Values, box: Values) -> str:
    """An entry that may leave the box, in words, if there is one."""
    for entry, values in memory.items():
        for value, ends in zip(values, box[entry], strict=True):
            if not value.within(ends):
                return f"{entry.label} may be anywhere in {value}, which leaves the box"
    return ""


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    example, rule, claim = read_example(fields), subject.method, subject.claim
    is_covered = not claim.limit or (subject.limit == Limit.NO_REGRET and not claim.assumptions)
    if not (isinstance(rule, Rule) and claim.online and is_covered):
        raise Unproved("this kind refutes only an online bound, or R(T)/T → 0 with no assumptions")
    if len(subject.settings) > 1:
        raise InputError("this kind takes one setting: give each parameter and reading one value")
    mean = sum(rounds * row[0] for rounds, row in example.phases)
    if not mean * (example.far - example.best) > 0:
        raise Unproved("the first coordinate's gradients do not make `best` the best wall")
    if example.loss != "linear" and abs(example.far - example.best) >= 1:
        raise Unproved("the box of these losses must be narrower than 1")
    (settings,) = subject.settings
    periods = fields.count("periods", MAX_WORK)
    run = _orbit(fields, rule, settings, example, periods)
    box, first = _box(fields.part("box"), run.rule), periods * example.period
    if outside := escapes(run.head(periods), box):
        raise Unproved(f"after round {first:,}, {outside}")
    drift, memory = run.later(periods, box)
    if outside := escapes(memory, box):
        raise Unproved(f"after a later period, {outside}")
    if not drift.low > 0:
        raise Unproved(f"a later period moves x by {drift} steps, which is not surely away")
    rate = iv.below(example.regret_per_round())
    outcome = f"regret grows linearly for ever: liminf R(T)/T ≥ {rate}"
    if not claim.limit:
        statement, sizes = resolve(claim, rule, settings.readings), run.sizes(first)
        outcome += f", while {require_outgrown(statement, settings, sizes, example.dimension)}"
    return outcome, _story(run, first, box, drift)


def _orbit(fields: Fields, rule: Rule, settings: Settings, example: Example, periods: int) -> Orbit:
    found = recurrence(rule, settings, example.dimension)
    if (periods + 1) * example.period * found.size > MAX_WORK:
        raise InputError(f"it asks for more than {MAX_WORK:,} operations: use fewer periods")
    split = fields.text("split") if "split" in fields.content else ""
    if split and split not in (names := [entry.label for entry, *_ in found.memory]):
        raise unknown("entry to split", split, names)
    run = orbit(found, example, split)
    run.work = 0
    return run


def read_example(fields: Fields) -> Example:
    phases = []
    for phase in items(fields.get("phases"), "phases", MAX_PHASES):
        part = Fields(phase, "a phase")
        part.only(("rounds", "gradient"))
        row = tuple(part.numbers("gradient", MAX_DIMENSION))
        phases.append((part.count("rounds", MAX_PERIOD), row))
    if len({len(row) for _, row in phases}) > 1:
        raise InputError("the phases' gradients must have the same length")
    if (loss := fields.text("loss")) not in PATTERN_LOSSES:
        raise unknown("loss", loss, PATTERN_LOSSES)
    example = Example(tuple(phases), loss, fields.number("best"), fields.number("far"))
    if example.period > MAX_PERIOD:
        raise InputError(f"a period may have at most {MAX_PERIOD:,} rounds")
    return example


def _box(given: Fields, rule: Recurrence) -> Values:
    given.only([entry.label for entry, *_ in rule.memory])
    box = {}
    for entry, width, _ in rule.memory:
        pairs = items(given.get(entry.label), f"the box's {entry.label}", MAX_DIMENSION)
        if len(pairs) != width or any(len(items(p, "a pair of ends", 2)) < 2 for p in pairs):
            raise InputError(f"the box must give {width} pairs of ends for {entry.label}")
        box[entry] = tuple(
            iv.between(*(None if end is None else number(end, "the box") for end in pair))
            for pair in pairs
        )
    return box


def _story(run: Orbit, first: int, box: Values, drift: Interval) -> list[str]:
    example = run.example
    phases = "; then ".join(
        f"{rounds:,} with g = {', '.join(f'{float(g):.12g}' for g in row)}"
        for rounds, row in example.phases
    )
    target = "" if example.loss == "linear" else f", where target = {example.best} - sign(g)"
    entries = ", ".join(
        f"{entry.label}{'/alpha' if entry in run.rule.scaled else ''} in "
        + " × ".join(map(str, ends))
        for entry, ends in box.items()
    )
    low, high = sorted((example.best, example.far))
    return [
        f"Each coordinate is projected onto [{low}, {high}], and has the loss "
        f"{PATTERN_LOSSES[example.loss].text}{target}. "
        f"A period has {example.period:,} rounds: {phases}. "
        f"The first coordinate's best point is {example.best}.",
        f"Rounds 1 to {first:,} were played in interval arithmetic, with x anywhere in the box"
        + (f", and end with {entries}." if box else ". The rule has no memory."),
        f"For all t > {first:,} at once, a period that begins in that set ends in it, and moves "
        f"the first coordinate by {drift} steps towards {example.far}. The steps tend to 0 and "
        f"have no finite sum, so from any start it tends to {example.far}.",
    ]
