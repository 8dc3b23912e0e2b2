"""The kind `drift`: a rule that moves against the sum of its gradients, for ever.

On the line, from x = 0 and without projection, the losses are g_t x + h(x). A block plays the list
of gradients `rise` so many `repeats` if it begins at x ≤ 0, and otherwise `fall`. The rule is
deterministic, so that is one fixed sequence. Both lists have one length and a positive sum. h is 0
above the `wall` a. Its slope falls evenly to -c at a - 0.001 and stays there, where c is twice the
larger mean of the lists. So the losses are convex and differentiable, and at every late horizon the
best point is in [a - 0.001, a].

The step is α_t = b/t^p, with fractions b > 0 and p ≥ 0. Let Z be the states with |x| ≤ `margin` and
each entry of the memory between its ends in `box`. Let a block have P rounds.

1. The first `blocks` are played in intervals, and must end in Z. Call the next round t₀.
2. One rise is evaluated from all of Z with x ≤ 0, and one fall with x ≥ 0. In each round t is all
   of [t₀, ∞), so the results hold for every later block. The memory must end in the box.
3. Let the moves be α_t d_t, and S_j the sum of a block's first j values of d. By Abel's summation
   the block moves x by α_t times a weighted mean of S_1 … S_P, in which the weight of S_P is least
   at t₀. That mean must be positive for a rise and negative for a fall, and α at t₀ times it must
   be within the margin.
4. So a block moves x towards 0, and passes it by at most the margin. By induction every later block
   begins in Z. The same sums enclose x within a block, where it must stay above the wall.
5. Step 2 also encloses what any later block adds to each sum and extreme of the claim. A formula in
   t alone is summed instead over stretches that grow by a sixteenth.

A bound is refuted if at the `horizon`, which ends a block, every assumption surely holds and the
quantity is surely above it. A limit has no horizon. It is refuted if the assumptions hold at all
late horizons and every later block adds some r > 0 to the regret, for then liminf R(T)/T ≥ r/P.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

from theory.claims import Limit
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.operations import ROUND
from theory.settings.online import REGRET
from verify.kernel import intervals as iv
from verify.kernel.enclosures import enclose
from verify.kernel.fields import Fields
from verify.kernel.instances import Instance
from verify.kernel.interval_runs import (
    COMBINE,
    MAX_HORIZON,
    Loss,
    Run,
    Values,
    at_horizon,
    in_every_setting,
    passes_bound,
)
from verify.kernel.intervals import Interval, Unproved
from verify.kernel.subject import Subject

FIELDS = ("rise", "fall", "repeats", "wall", "blocks", "margin", "box", "horizon")
MAX_BLOCK = 20_000
WIDTH = Fraction(1, 1000)
"""The length over which the wall's slope changes."""


@dataclass(frozen=True)
class _Example:
    patterns: dict[str, list[Fraction]]
    repeats: int
    wall: Fraction
    blocks: int
    """How many blocks are played round by round."""
    strip: Interval
    """A guess at where x is when any later block begins."""
    box: dict[str, Interval]
    """The same for each entry of the rule's memory."""

    @property
    def length(self) -> int:
        return len(self.patterns["rise"]) * self.repeats

    @property
    def head(self) -> int:
        return self.blocks * self.length

    @cached_property
    def slope(self) -> Fraction:
        """The wall's. It is above the mean gradient, so the best point is within its width."""
        return 2 * max(
            sum(pattern, Fraction()) / len(pattern) for pattern in self.patterns.values()
        )

    @cached_property
    def comparator(self) -> Interval:
        return iv.hull(iv.rational(self.wall - WIDTH), iv.rational(self.wall))

    @cached_property
    def height(self) -> Interval:
        """Of the wall at the best point."""
        return iv.UNIT * iv.rational(self.slope * WIDTH / 2)

    def gradients(self, name: str) -> list[Interval]:
        return [iv.rational(gradient) for gradient in self.patterns[name]] * self.repeats

    def loss(self, gradient: Interval, x: Interval) -> Loss:
        if not x.low >= self.comparator.high:
            raise Unproved("an iterate may reach the wall")
        return Loss((gradient,), gradient * x, gradient * (x - self.comparator) - self.height)


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    example, claim = _read(fields), subject.claim
    if any(sum(pattern) <= 0 for pattern in example.patterns.values()):
        raise Unproved("rise and fall must each have a positive sum")
    if claim.limit and subject.limit != Limit.NO_REGRET:
        raise Unproved("linear regret does not refute this limit")
    if bool(claim.limit) == ("horizon" in fields.content):
        raise Unproved("a bound needs a horizon, and a limit takes none")
    if claim.limit:
        judge = partial(_refute_limit, example)
        outcome = f"regret grows linearly for ever, with bounded iterates, {subject.coverage}"
        last = "Every assumption holds at every late horizon."
    else:
        horizon = fields.count("horizon", MAX_HORIZON)
        if horizon % example.length or horizon <= example.head:
            raise InputError(f"horizon must be a multiple of {example.length} above {example.head}")
        judge = partial(_refute_bound, example, horizon, claim.quantity)
        outcome = f"{claim.quantity} is above the bound at T = {horizon:,} {subject.coverage}"
        last = f"Every assumption holds at T = {horizon:,}."
    found = in_every_setting(subject, 1, example.head + 2 * example.length, judge)
    return outcome, [*_describe(example), last, *found]


def _read(fields: Fields) -> _Example:
    patterns = {name: fields.numbers(name, MAX_BLOCK) for name in ("rise", "fall")}
    if len(patterns["rise"]) != len(patterns["fall"]):
        raise InputError("rise and fall must have the same length")
    guesses, box = fields.part("box"), {}
    for name in guesses.content:
        ends = guesses.numbers(name, 2)
        if len(ends) < 2:
            raise InputError(f"the box must give two ends for {name}")
        box[name] = iv.hull(*map(iv.rational, ends))
    margin = iv.rational(fields.number("margin"))
    return _Example(
        patterns,
        fields.count("repeats", MAX_BLOCK // len(patterns["rise"])),
        fields.number("wall"),
        fields.count("blocks", 1_000_000),
        iv.hull(-margin, margin),
        box,
    )


def _refute_bound(example: _Example, horizon: int, name: str, instance: Instance) -> str:
    head, block = _head(example, instance), _any_later_block(example, instance)
    count = iv.exactly((horizon - example.head) // example.length)
    tally: Values = {}
    for statistic, (early,) in head.items():
        late = count * block[statistic] if statistic.op is op.SUM else block[statistic]
        tally[statistic] = (COMBINE[statistic.op](early, late),)
    values = at_horizon(instance, tally, (example.comparator,), iv.UNIT, horizon)
    return passes_bound(instance, values, name)


def _refute_limit(example: _Example, instance: Instance) -> str:
    if instance.quantity != REGRET:
        raise Unproved("the limit is not about regret")
    head, block = _head(example, instance), _any_later_block(example, instance)
    # After one whole later block, a part of another cannot move an extreme out of its enclosure.
    tally: Values = {
        statistic: (iv.ANYTHING,)
        if statistic.op is op.SUM
        else (COMBINE[statistic.op](early, block[statistic]),)
        for statistic, (early,) in head.items()
    }
    at_horizon(instance, tally, (example.comparator,), iv.UNIT, None)
    rate = block[instance.quantity] * iv.exactly(1, example.length)
    if not rate.low > 0:
        raise Unproved(f"the regret of a round averages {rate}, which is not surely positive")
    return f"liminf R(T)/T ≥ {iv.below(rate)}"


def _head(example: _Example, instance: Instance) -> Values:
    """The statistics of the first blocks, which must end in the strip and the box."""
    run, x, t = Run(instance, (example.comparator,)), iv.ZERO, 0
    blocks = {name: example.gradients(name) for name in example.patterns}
    for _ in range(example.blocks):
        if x.low <= 0 < x.high:
            raise Unproved(f"the sign of x after round {t:,} cannot be decided")
        for gradient in blocks["fall" if x.low > 0 else "rise"]:
            t += 1
            alpha, (direction,) = run.play(iv.exactly(t), (x,), example.loss(gradient, x))
            x += alpha * direction
    _require_inside(example, run, x, f"after round {t:,}")
    return run.tally


def _any_later_block(example: _Example, instance: Instance) -> dict[Expr, Interval]:
    """The statistics of a block that begins in the strip and the box, and so ends in them."""
    rise, fall = (_later_block(example, instance, name) for name in ("rise", "fall"))
    return {statistic: iv.hull(*rise[statistic], *fall[statistic]) for statistic in rise}


def _later_block(example: _Example, instance: Instance, name: str) -> Values:
    first, rising = example.head + 1, name == "rise"
    start = (iv.minimum if rising else iv.maximum)(example.strip, iv.ZERO)
    memory: Values = {entry: (example.box[entry.label],) for entry, *_ in instance.memory}
    run, later = Run(instance, (example.comparator,), memory), iv.rounds(first)

    # The step size does not increase. So by Abel's summation the way travelled in a block is its
    # first step size times a weighted mean of the partial sums of the directions.
    x, total, totals = start, iv.ZERO, iv.ZERO
    for gradient in example.gradients(name):
        alpha, (direction,) = run.play(later, (x,), example.loss(gradient, x))
        total += direction
        totals = iv.hull(totals, total)
        x = start + alpha * totals
    # The last partial sum weighs as much as the last step size over the first. That ratio is
    # least in the earliest block.
    earliest, latest = (
        enclose(instance.alpha, {ROUND: (iv.exactly(t),)})
        for t in (first, first + example.length - 1)
    )
    weight = latest * iv.reciprocal(earliest)
    drift = weight * total + (iv.ONE - weight) * totals
    if not (drift.low > 0 if rising else drift.high < 0):
        raise Unproved(f"a block of {name} moves x by {drift} steps, which is not surely a {name}")
    # The far end of the start can only move towards 0, and the near end is 0.
    _require_inside(example, run, alpha * drift, f"after a later block of {name}")
    return run.tally


def _require_inside(example: _Example, run: Run, x: Interval, when: str) -> None:
    if not x.within(example.strip):
        raise Unproved(f"{when}, x may be anywhere in {x}, which leaves the margin")
    names = [entry.label for entry in run.memory]
    if set(names) != set(example.box):
        raise Unproved(f"the box must give just the rule's memory: {', '.join(names) or 'none'}")
    for entry, (value,) in run.memory.items():
        if not value.within(example.box[entry.label]):
            raise Unproved(
                f"{when}, {entry.label} may be anywhere in {value}, which leaves the box"
            )


def _describe(example: _Example) -> list[str]:
    rise, fall = (", ".join(map(str, pattern)) for pattern in example.patterns.values())
    repeated = f", each {example.repeats} times over" if example.repeats > 1 else ""
    box = "".join(f", {name} in {ends}" for name, ends in example.box.items())
    return [
        "The losses are f_t(x) = g_t·x + h(x) on the line, from x = 0 and without projection. The "
        f"wall h is 0 from {example.wall} up, and below that its slope falls evenly to "
        f"{-example.slope} over a length of {WIDTH}. So every loss is convex and differentiable.",
        f"A block of {example.length} rounds has the gradients ({rise}) if it begins at x ≤ 0, and "
        f"otherwise ({fall}){repeated}. Both sums are positive, so the best fixed point is within "
        f"{WIDTH} of {example.wall}.",
        f"Rounds 1 to {example.head:,} were played in interval arithmetic, and end with x in "
        f"{example.strip}{box}.",
        f"From anywhere in that set, and for all t > {example.head:,} at once, the first kind of "
        "block moves x up, the second moves it down, and both end in the set. So the iterates "
        "stay near 0 for ever, and never reach the wall.",
    ]
