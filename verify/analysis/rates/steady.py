"""A few rounds of a method, measured from its state of rest at the optimum."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from verify.analysis.linear_form import Oracle, Weights
from verify.analysis.lyapunov import premises
from verify.analysis.lyapunov.clocks import Clock, OutOfReach
from verify.analysis.lyapunov.cones import Cone, Subspace
from verify.analysis.lyapunov.gains import Enclosure, Gain, enclosure, monomials
from verify.analysis.lyapunov.notation import operand, unused, written_sum
from verify.analysis.lyapunov.premises import Premise
from verify.analysis.lyapunov.scaled import Scaled
from verify.analysis.lyapunov.vectors import (
    Basis,
    Sum,
    Vector,
    added,
    atom,
    combined,
    substituted,
)
from verify.analysis.lyapunov.windows import OPTIMUM, Noise, Window, gradient
from verify.analysis.semidefinite.affine import ONE, Equations
from verify.kernel.exact_numbers import fraction

EARLY_ROUND = 4


@dataclass(eq=False)
class Steady:
    """A method whose coefficients count as fixed fractions, each within its interval."""

    scaled: Scaled
    first: int
    """From this round on, all rounds are treated alike."""
    enclosed: dict[tuple[Expr, int], tuple[str, str, Enclosure]] = field(default_factory=dict)
    """The name, formula and interval of each factor from a round on."""
    early: "Steady | None" = None
    """If `first` is too late to unroll: the method from an early round, in wider intervals."""
    _windows: dict[tuple[int, range], "SteadyWindow"] = field(default_factory=dict)

    @property
    def is_measured_in_state(self) -> bool:
        output = self.scaled.statement.graph.output
        return not output or any(entry.label == "output" for entry in self.scaled.form.following)

    def from_round(self, first: int) -> "Steady":
        """The method from a late round on, with `early`. The two share names, and their rest."""
        scaled = replace(self.scaled, latest=EARLY_ROUND)
        early = Steady(scaled, scaled.settled[0], self.enclosed)
        late = Steady(self.scaled, first, self.enclosed, early)
        early.rest = late.rest
        return late

    def window(self, clock: Clock, offsets: range) -> "SteadyWindow":
        if (key := (clock.first, offsets)) not in self._windows:
            self._windows[key] = SteadyWindow(self, clock, offsets)
        return self._windows[key]

    def late(self, rounds: int) -> "SteadyWindow":
        """So many rounds from t on, for any t from `first` on."""
        return self.window(Clock.since(self.first), range(rounds))

    @cached_property
    def rest(self) -> dict[Expr, Vector]:
        """Where each vector of the state lies, when the method rests at the optimum."""
        window = self.late(1)
        this, entries = window.rounds[0], list(self.scaled.form.following)
        before = [window.entry(entry, -1) for entry in entries]
        optimum = atom(OPTIMUM)
        known = {name: Sum() for name in window.gains}
        known |= {p.point: optimum for p in this.proximals}
        for point in this.points:
            known |= dict.fromkeys(gradient(point), window.tilt)
        known |= {name: window.tilt for name in window.answers if name not in window.values}
        zeros = [window.entry(entry, 0) - old for entry, old in zip(entries, before, strict=True)]
        zeros += [atom(point) - optimum for point in (*this.points, this.measured)]
        zeros += [p.subgradient + window.tilt for p in this.proximals]
        zeros += [gain.vector for gain in window.gains.values()]
        places = {name: place for place, vector in enumerate(before, 1) for name in vector}
        rest = dict.fromkeys(entries, Sum())
        for anchor in (OPTIMUM, *window.tilt):
            equations = Equations()
            for zero in zeros:
                terms = substituted(substituted(zero, window.values), known).items()
                own = {**places, anchor: ONE}
                equations.add({own[name]: c for name, c in terms if name in own})
            if not equations.consistent:
                raise OutOfReach("it has no state in which it rests at the optimum")
            for place, entry in enumerate(entries, 1):
                if share := equations.solved.get(place, {}).get(ONE):
                    rest[entry] = rest[entry] + atom(anchor) * fraction(share)
        return rest

    def text(self, factor: Expr) -> str:
        """A factor as a proof writes it, under the rule's own name if it has one."""
        statement = self.scaled.statement
        names = {folded(value): op.NAME.named(name) for name, value in statement.graph.assigned}
        names |= {v: op.NAME.named(k.label) for k, v in statement.fixed.items() if v.args}
        return self.scaled.text(factor.substitute(names), {}, statement.noisy)


class SteadyWindow(Window):
    """A window in which every coefficient is a fixed fraction, at the cost of a few vectors."""

    def __init__(self, owner: Steady, clock: Clock, offsets: range) -> None:
        self.owner = owner
        super().__init__(owner.scaled, clock, offsets)
        if any(p.scaled_length.degree > 0 for r in self.rounds.values() for p in r.proximals):
            raise OutOfReach("the length of its proximal step changes")

    def _combined(self, vector: Weights, offset: int, leaves: dict[Expr, Vector]) -> Vector:
        terms: dict[tuple[Expr, ...], Vector] = defaultdict(Sum)
        for leaf, weight in vector.items():
            if not self.clock.time and weight.has(op.ROUND):
                weight = folded(weight.rewrite(lambda node: _in_round(node, offset)))
            for factors, own in monomials(weight).items():
                terms[factors] = combined([(1, terms[factors]), (own, leaves[leaf])])
        return self._multiplied(terms, offset)

    def _multiplied(self, terms: Mapping[tuple[Expr, ...], Vector], offset: int) -> Vector:
        """The sum of each product times its vector. A factor meets all its vectors at once."""
        inner: dict[Expr, dict[tuple[Expr, ...], Vector]] = defaultdict(dict)
        for factors, vector in terms.items():
            if factors:
                inner[factors[-1]][factors[:-1]] = vector
        parts = (self._times(k, self._multiplied(v, offset), offset) for k, v in inner.items())
        return added([terms.get((), Sum()), *parts])

    def _times(self, factor: Expr, vector: Vector, offset: int) -> Vector:
        if not vector:
            return vector
        owner = self.owner
        first = 0 if not factor.variables else owner.first if self.clock.time else 1
        if (factor, first) not in owner.enclosed:
            name = unused(f"k_{len(owner.enclosed) + 1}", self.method.taken)
            owner.enclosed[factor, first] = name, owner.text(factor), enclosure(factor, first)
        name, text, within = owner.enclosed[factor, first]
        if name not in self.definitions:
            self.definitions[name] = f"({text} - {operand(within.middle)})/{operand(within.scale)}"
        # Vectors that are multiples of each other share one new vector.
        size = vector[min(vector)]
        unit = vector * size**-1
        product = f"{self.clock.at(name, offset) if first else name}*({written_sum(unit)})"
        self.gains[product] = Gain(product, factor, text, within, unit, name, first, offset)
        return combined([(within.middle, vector), (within.scale, Sum({product: size}))])

    @property
    def answers(self) -> list[str]:
        """The gradients that the method is given."""
        calls = self.method.form.of(Oracle.GRADIENT) if self.method.statement.noisy else ()
        return [self._names(call, offset)[1] for offset in self.rounds for call in calls]

    def state(self, offset: int) -> list[Vector]:
        rest, x = self.owner.rest, self.entry(op.ITERATE, offset - 1)
        vectors = []
        for entry in rest:
            own = self.entry(entry, offset - 1)
            is_point = entry is not op.ITERATE and not rest[entry] - rest[op.ITERATE]
            vectors.append(x - own if is_point else own - rest[entry])
        return vectors

    def spanning(self) -> list[Vector]:
        """All of the window, if nothing in it depends on where the optimum is."""
        first = min(self.rounds)
        found = self.state(first) if self.clock.time else [atom(self.first) - atom(OPTIMUM)]
        for this in self.rounds.values():
            found += [gradient(point) - self.tilt for point in this.points]
            found += [proximal.subgradient + self.tilt for proximal in this.proximals]
            found += [noise.vector for noise in this.noises]
        return [*found, *map(atom, self.gains)]

    @cached_property
    def cone(self) -> Cone:
        known = list(premises.of_gains(self))
        for offset, this in self.rounds.items():
            known += (own for noise in this.noises for own in self._of_noise(noise, offset))
        known += premises.of_function(self, self.rounds, [], reach=len(self.rounds))
        if self.method.statement.noisy:
            known.append(premises.NOISE)
        resting = [atom(OPTIMUM), self.tilt, *map(atom, self.answers)]
        return Cone(self, known, Subspace(self.spanning(), resting))

    @property
    def has_unknown_noise(self) -> bool:
        return bool(self.answers and self.cone.resting([]))

    def _of_noise(self, noise: Noise, offset: int) -> Iterator[Premise]:
        """Its variance, and that it is unbiased against each known vector, less that at rest."""
        whole, seen = Basis(self.values), Basis(self.values)
        for vector in self.spanning():
            whole.add(vector)
        known = {}
        for name, vector in noise.known.items():
            for rest in (Sum(), atom(OPTIMUM), self.tilt, *self.owner.rest.values()):
                is_inside = set(substituted(vector - rest, whole.values)) <= set(whole.vectors)
                if is_inside and seen.add(vector - rest):
                    known[written_sum(atom(name) - rest)] = vector - rest
        return premises.of_noise(noise._replace(known=known), self.clock.index(offset))


def _in_round(node: Expr, t: int) -> Expr | None:
    """A part of a coefficient, if it depends on t alone. A gain that reads more stays whole."""
    if node.variables <= {op.ROUND}:
        return node.substitute({op.ROUND: number(t)})
    is_arithmetic = node.op in (op.ADD, op.SUBTRACT, op.NEGATIVE, op.MULTIPLY)
    is_scheduled = node.op is op.WHERE and node.args[0].variables <= {op.ROUND}
    return None if is_arithmetic or is_scheduled else node
