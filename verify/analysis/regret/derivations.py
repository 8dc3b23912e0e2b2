"""A Lyapunov function, written out as the proof of a regret bound."""

import math
from collections.abc import Hashable, Iterable, Mapping

from theory.expressions.operations import GRADIENT
from theory.proofs.derivations import Derivation, Fact
from theory.proofs.momentum import ROUNDS, SO_FAR, inverse_roots
from theory.settings.online import STEP
from verify.analysis.regret.notation import RegretNotation, Vectors
from verify.analysis.regret.rounds import AWAY, MOVE
from verify.analysis.regret.rule_steps import RuleSteps
from verify.analysis.regret.search import Cost, Inequality, RegretLyapunov
from verify.analysis.regret.units import affine


def write(found: RegretLyapunov, scale: str, taken: Iterable[str], p: Derivation) -> None:
    """`scale` is the step's factor in the claim, if any, and `taken` has the claim's names."""
    _Proof(found, scale, taken, p).write()


class _Proof(RegretNotation):
    def __init__(
        self, found: RegretLyapunov, scale: str, taken: Iterable[str], p: Derivation
    ) -> None:
        super().__init__(p, found.search.method, scale, taken)
        self.found, self.search = found, found.search
        self.equations, self.rounds = RuleSteps(self), f"{self.search.first} <= t <= T"
        self.matrix, names = found.values(self.search.matrix), self.search.names
        self.now = self.define("V", self.function(self.vectors(names, later=True)))
        self.frozen = self.define("W", self.function(self.vectors(names)))
        with p.given(ROUNDS):
            near = f"D + norm({AWAY})" * p.show(f"norm({AWAY}) <= D")
            short = f"{self.a}**2*(G + norm(g))" * p.show("norm(g) <= G")
            self.bounds: dict[Hashable, Fact] = {
                AWAY: p.show(f"norm({AWAY})**2 <= D**2", near),
                GRADIENT: p.show(f"norm({self.scaled('g')})**2 <= ({self.scaled('G')})**2", short),
            }

    def write(self) -> None:
        p, search, r = self.p, self.search, self.r
        step = self.step()
        with p.given(ROUNDS):
            tangent = self.a * p.axiom("convexity")
        after = self.vectors(search.names, later=True)
        divided = {k: f"{v}/{r}" if k in search.directions else v for k, v in after.items()}
        with p.given(self.rounds):
            positive = p.show(f"0 <= {self.now}", *self.combination(search.positive, divided, r))
        goal = f"{self.scaled('regret')} <= ({self.cost(search.constants)})*sqrt(T)"
        if self.method.knows_horizon:
            whole = p.show(goal, *self.sum_to_horizon(tangent, step), positive.at(t="T"))
        else:
            trivial = self.trivial(tangent) if search.first > 1 else None
            summed = self.sum_over_rounds(tangent, step, trivial)
            with p.given(f"T >= {search.first}"):
                whole = p.show(goal, summed.at(t="T"), positive.at(t="T"))
            whole = self.with_short_runs(goal, whole, trivial) if trivial else whole
        p.conclude(f"1/{self.a}" * whole)

    def sum_over_rounds(self, tangent: Fact, step: Fact, trivial: Fact | None) -> Fact:
        p, search, r, first = self.p, self.search, self.r, self.search.first
        total, cost = f"{self.scaled('upto(excess)')} + {self.now}", self.cost(search.step_cost)
        (grown, inverse), change = self.roots(), self.change()
        with p.given(f"{first + 1} <= t <= T"):
            rising = p.show("sqrt(t - 1) <= sqrt(t)")
        # A sum up to a large number is not taken apart, and so this is said of every round.
        with p.given(self.rounds):
            before = f"prev({self.scaled('upto(excess)')}) + {self.frozen}"
            paid = f"{self.number(search.change)}*{r}"
            kept = self.combination(search.excess_positive, self.vectors(search.steps), paid)
            one = p.show(f"{total} <= {before} + ({cost})/{r}", tangent, step, *kept)
        low = self.number(search.first_root[0])
        least = f"({cost})/{r}/{low}" * p.axiom("root", b=low, c=f"at({r}, {first})")
        start = [one, least, *(self.opening(trivial) if trivial else [self.at_rest()])]
        with p.given(self.rounds):
            p.say(
                f"So the regret so far plus {self.now} stays below the bound, by convexity and "
                f"since the values of 1/√t add up to at most 2√t. And {self.now} is not negative."
            )
            return p.induct(
                f"{total} <= ({self.cost(search.constants)})*sqrt(t)",
                tangent,
                step,
                change,
                self.cost(search.drift) * grown,
                cost * inverse,
                self.cost(search.spare) * rising,
                start=str(first),
                base=start,
            )

    def sum_to_horizon(self, tangent: Fact, step: Fact) -> list[Fact]:
        """Where r is the same in all rounds."""
        p, search, r = self.p, self.search, self.r
        cost, drift = self.cost(search.step_cost), self.cost(search.drift)
        near = f"{r}*{self.number(self.matrix[0, 0])}" * self.bounds[AWAY].at(t="1")
        start = p.rule(f"at({self.now}, 0) <= {r}*({drift})", near)
        with p.given(SO_FAR):
            p.say(f"Convexity and the sum over the rounds give the bound, since {self.now} ≥ 0.")
            total = f"{self.scaled('upto(excess)')} + {self.now}"
            summed = p.induct(
                f"{total} <= {r}*({drift}) + ({cost})*t/{r}", tangent, step, base=[start]
            )
        least, growth = self.number(search.least_ratio), self.number(search.growth)
        return [
            summed.at(t="T"),
            drift * p.axiom("root", b=r, c=f"{growth}*sqrt(T)"),
            f"({cost})*sqrt(T)/{least}/{r}" * p.axiom("root", b=f"{least}*sqrt(T)", c=r),
            self.cost(search.spare) * p.show("0 <= sqrt(T)"),
        ]

    def trivial(self, tangent: Fact) -> Fact:
        p, search = self.p, self.search
        with p.given(SO_FAR):
            uses = self.combination(
                search.trivial, self.vectors([AWAY, GRADIENT]), "1", self.bounds
            )
            p.say(f"Before round {search.first} it is enough that a round's regret is at most G D.")
            each = self.cost(search.trivial_cost)
            return p.induct(f"{self.scaled('upto(excess)')} <= ({each})*t", tangent, *uses)

    def with_short_runs(self, goal: str, long: Fact, trivial: Fact) -> Fact:
        p, search, root = self.p, self.search, math.isqrt(self.search.first)
        p.remember(long)
        with p.given(f"T <= {search.first}"):
            each = f"({self.cost(search.trivial_cost)})*sqrt(T)"
            short = each * p.axiom("root", b="sqrt(T)", c=str(root))
            rest = self.cost(search.constants - search.trivial_cost * root) * p.show("0 <= sqrt(T)")
            p.remember(p.show(goal, trivial.at(t="T"), short, rest))
        return p.show(goal)

    def step(self) -> Fact:
        p, search, r, now, frozen = self.p, self.search, self.r, self.now, self.frozen
        raw = self.vectors([GRADIENT, *search.names])
        vectors = {k: f"{r}*{v}" if k in search.steps else v for k, v in raw.items()}
        vectors[MOVE] = f"{r}*({MOVE})"
        rows, equations, sectors = self.equations.played(search.round, vectors, magnified=True)
        uses = self.combination(search.step, vectors, f"1/{r}", self.bounds | sectors)

        with p.given(ROUNDS):
            at_u = p.axiom("normal at u")
        at_x = self.normal_at_x()
        weights = [self.found.solution.value(search.step.multipliers[key]) for key in "ux"]
        for weight, fact in zip(weights, (at_u, at_x), strict=True):
            uses += [f"{self.number(weight)}*{r}" * fact] if weight else []
        partner = self.weighted(zip(weights, ("(next(x) - u)", f"({MOVE})"), strict=True))
        uses.append(equations[STEP].inside(f"dot(_, {partner})"))
        after = self.vectors(search.names, later=True)
        for name in search.steps + search.directions:
            unit = f"/{r}" if name in search.steps else ""
            context = self.function(after | {name: f"(_{unit})"})
            uses.append(equations[name].inside(context))
            after[name] = f"({rows[name]}){unit}"

        cost, gained = self.cost(search.step_cost), self.scaled("dot(g, x - u)")
        with p.given(self.rounds):
            p.say(f"A round costs little, where {frozen} is the last {now} with this round's {r}.")
            return self.equations.show(
                f"{gained} + {now}{self.paid()} <= {frozen} + ({cost})/{r}", *uses
            )

    def normal_at_x(self) -> Fact:
        with self.p.given(ROUNDS, "j >= 1"):
            return self.p.axiom("normal at an iterate").at(j="t")

    def paid(self) -> str:
        """The term with which a round pays for the growth of r."""
        search = self.search
        if not search.excess.size:
            return ""
        matrix = self.found.values(search.excess) * search.change
        return f" + {self.r}*({self.form(matrix, search.steps, self.vectors(search.steps))})"

    def roots(self) -> tuple[Fact, Fact]:
        """How r's growth and its inverse compare with those of √t."""
        p, r, search = self.p, self.r, self.search
        least, growth = self.number(search.least_ratio), self.number(search.growth)
        gained, both = "(sqrt(t) - sqrt(t - 1))", f"({r} + prev({r}))"
        with p.given("t >= 1"):
            ratio = p.axiom("root", b=f"{least}*sqrt(t)", c=r)
            inverse = p.show(
                f"1/{r} <= 2/{least}*{gained}",
                f"1/{least}" * inverse_roots(p),
                f"1/{least}/{r}/sqrt(t)" * ratio,
            )
        with p.given("t >= 2"):
            p.remember(p.show(f"0 <= {gained}"))
            weight = f"{growth}*{gained}/{both}"
            grown = p.show(
                f"{r} - prev({r}) <= {growth}*{gained}",
                weight * ratio,
                weight * ratio.at(t="t - 1"),
            )
        return grown, inverse

    def change(self) -> Fact:
        p, search, r, now, frozen = self.p, self.search, self.r, self.now, self.frozen
        raw, grown = self.vectors(search.names), f"({r} - prev({r}))"
        part = self.number(search.change)
        with p.given(f"{search.first + 1} <= t <= T"):
            p.remember(p.axiom("root", b=f"prev({r})", c=r))
            uses = self.combination(search.rise, raw, grown, self.bounds)
            uses += self.combination(search.falling_positive, raw, f"{grown}/{r}/prev({r})")
            if search.steps:
                p.remember(p.axiom("root", b=f"(1 - {part})*{r}", c=f"prev({r})"))
                uses += self.combination(search.excess_positive, raw, f"({part}*{r} - {grown})")
            p.say(f"The growth of {r} from one round to the next costs little too.")
            cost = self.cost(search.drift)
            return p.show(f"{frozen} <= prev({now}) + {grown}*({cost}){self.paid()}", *uses)

    def at_rest(self) -> Fact:
        """The bound on the function before round 1, where the state is 0."""
        high, distance = self.number(self.search.first_root[1]), self.number(self.matrix[0, 0])
        near = f"{distance}*{high}" * self.bounds[AWAY].at(t="1")
        most = self.p.axiom("root", b=f"at({self.r}, 1)", c=high)
        most = f"{distance}*norm(at(x, 1) - u)**2" * most
        return self.p.rule(f"at({self.frozen}, 1) <= {distance}*{high}*D**2", near, most)

    def opening(self, trivial: Fact) -> list[Fact]:
        """Bounds on the regret and on the function before a later first round."""
        p, search, r = self.p, self.search, self.r
        low, high = map(self.number, search.first_root)
        root, raw = f"at({r}, {search.first})", self.vectors(search.names)
        facts = [trivial.at(t="t - 1"), self.bounded_state()]
        facts += self.combination(search.start, raw, "1", self.bounds)
        if low != high:
            p.remember(p.axiom("root", b=root, c=high))
            p.remember(p.axiom("root", b=low, c=root))
            facts += self.combination(search.rising_positive, raw, f"({high} - {r})")
            facts += self.combination(search.falling_positive, raw, f"({r} - {low})/{r}/{low}")
        return facts

    def bounded_state(self) -> Fact:
        """The bound on the state's size before a round."""
        p, search, entries, r = self.p, self.search, self.search.entries, self.r
        if not entries:
            return p.show(f"0 <= {self.cost(search.largest_size)}")
        times, over = (f"{r}*", f"/{r}") if search.early.rooted else ("", "")
        vectors = {k: times + v for k, v in self.vectors(entries).items()}
        vectors |= self.vectors([GRADIENT]) | {MOVE: f"{times}({MOVE})"}
        rows, equations, sectors = self.equations.played(search.early, vectors, magnified=False)
        uses = self.combination(search.bounded, vectors, f"1{over}{over}", self.bounds | sectors)
        if self.method.points:
            weight = self.number(self.found.solution.value(search.bounded.multipliers["x"]))
            stepped = equations[STEP].inside(f"dot(_, {MOVE}){over}")
            uses += [weight * self.normal_at_x(), weight * stepped]
        matrix, after = self.found.values(search.size), self.vectors(entries, later=True)
        size = self.define("S", self.form(matrix, entries, after))
        for name in entries:
            context = self.form(matrix, entries, after | {name: f"_{over}"})
            uses.append(equations[name].inside(context))
            after[name] = f"({rows[name]}){over}"
        shrinks, cost = self.number(search.shrinks), f"({self.cost(search.size_cost)})"
        with p.given(ROUNDS):
            p.say("The state stays bounded.")
            gains = f"{size} <= {shrinks}*prev({size}) + {cost}{over}{over}"
            uses = [shrinks * p.previous, self.equations.show(gains, *uses)]
        most = self.cost(search.largest_size)
        if search.early.rooted:
            costs, fading = self.fading()
            most, uses = f"{cost}*{costs}", uses + [cost * fact for fact in fading]
        empty = p.rule(f"at({size} - ({most}), 0) <= 0")
        with p.given(SO_FAR):
            return p.induct(f"{size} <= {most}", *uses, base=[empty]).at(t="t - 1")

    def fading(self) -> tuple[str, list[Fact]]:
        """A formula that exceeds ρ times its last value by at least 1/r², and why it does."""
        p, r, c = self.p, self.r, self.number(self.search.lag)
        k = self.number(affine(self.method.root.args[0])[0])
        above = f"(2*{c} + 1)*t**2 + t + {c}*({c} - 1)*(t - 1)"
        with p.given("t >= 1"):
            exceeds = p.show(f"0 <= ({above})/{k}/t/(t + {c})/(t - 1 + {c})")
            square = f"1/{k}/t/{r}/{r}" * p.show(f"{k}*t <= {r}*{r}")
        return f"{c}*({c} + 1)/{k}/(t + {c})", [exceeds, square]

    def combination(
        self, found: Inequality, vectors: Vectors, unit: str, premises: Mapping[Hashable, Fact] = {}
    ) -> list[Fact]:
        """Its squares, and those of its premises that are given, each times the unit."""
        solution = self.found.solution
        weighted = [
            (solution.value(multiplier), premises[name])
            for name, multiplier in found.multipliers.items()
            if name in premises
        ]
        for weight, row in found.squares(solution):
            vector = self.weighted((own, vectors[name]) for name, own in row.items())
            weighted.append((weight, self.p.axiom("squared norm", v=vector)))
        return [f"{self.number(weight)}*{unit}" * fact for weight, fact in weighted if weight]

    def function(self, vectors: Vectors) -> str:
        matrix, names, count = self.matrix, self.search.names, 1 + len(self.search.steps)
        mixed = matrix.copy()
        mixed[:count, :count] = mixed[count:, count:] = 0
        parts = {
            f"{self.r}*({{}})": self.form(matrix[:count, :count], names[:count], vectors),
            "{}": self.form(mixed, names, vectors),
            f"({{}})/{self.r}": self.form(matrix[count:, count:], names[count:], vectors),
        }
        texts = [around.format(text) for around, text in parts.items() if text != "0"]
        return " + ".join(texts).replace("+ -", "- ")

    def cost(self, cost: Cost) -> str:
        sizes = "D**2", f"({self.scaled('G')})**2"
        return self.weighted(zip(self.found.values(cost), sizes, strict=True))
