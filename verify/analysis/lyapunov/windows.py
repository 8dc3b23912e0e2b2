"""A few rounds of a method: its vectors under the names that a proof has, and what ties them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.operations import GRADIENT, ITERATE
from verify.analysis.linear_form import Call, Oracle, Weights
from verify.analysis.lyapunov.clocks import Clock, OutOfReach
from verify.analysis.lyapunov.gains import Gain
from verify.analysis.lyapunov.notation import unused
from verify.analysis.lyapunov.scaled import Scaled
from verify.analysis.lyapunov.vectors import Form, Ratio, Sum, Vector, added, atom, dot, substituted

OPTIMUM = "u"
LEAST_GRADIENT = atom("least_squared_gradient/L**2")


class Measure(IntEnum):
    """What a theorem bounds. Its value is its power of L, beside that of a squared distance."""

    DISTANCE = 0
    GAP = 1
    GRADIENT = 2


class Reason(Enum):
    RULE = auto()
    STEP = auto()
    OPTIMUM = auto()
    SAME_POINT = auto()


class Relation(NamedTuple):
    """An atom's value in terms of earlier atoms, and why it has that value."""

    value: Sum
    reason: Reason
    offset: int = 0
    """The round of the rule or the step."""
    details: tuple[str, ...] = ()
    """For the same point, its two names and the function. For the state, the entry's name."""


class Proximal(NamedTuple):
    point: str
    argument: str
    length: str
    scaled_length: Ratio

    @property
    def subgradient(self) -> Vector:
        """Of the penalty, at the point."""
        return (atom(self.argument) - atom(self.point)) * self.scaled_length**-1


class Noise(NamedTuple):
    point: str
    """As round t names it."""
    vector: Vector
    known: dict[str, Vector]
    """Vectors that are fixed before it is drawn, under the names that round t has for them."""


class Learnt(NamedTuple):
    """A point, with the gradient or subgradient and the value there, less those at rest."""

    point: Vector
    slope: Vector
    value: Form


@dataclass
class Calls:
    """Those of one round."""

    points: list[str] = field(default_factory=list)
    """Those at which it takes a gradient."""
    proximals: list[Proximal] = field(default_factory=list)
    noises: list[Noise] = field(default_factory=list)
    exact: Proximal | None = None
    """With noise, the proximal step that it would have taken without."""
    measured: str = ""
    """The point that the theorem speaks of."""


def gradient(point: str) -> Vector:
    return atom(f"grad_P({point})/L")


def loss(point: str) -> Form:
    return atom(f"P({point})/L")


def penalty(point: str) -> Form:
    return atom(f"penalty({point})/L")


class Window:
    """With a literal clock it begins at the method's start, and otherwise at any state."""

    def __init__(self, method: Scaled, clock: Clock, offsets: range, played: bool = True) -> None:
        """Unless the first round is `played`, it only names what it leaves, which is free."""
        self.method, self.clock = method, clock
        self.definitions = dict(method.call_names.values())
        self.tilt = gradient(OPTIMUM) if method.penalised else Sum()
        """The gradient at the optimum."""
        self._least = atom("best/L") if method.nonconvex else loss(OPTIMUM)
        self.gains: dict[str, Gain] = {}
        self.relations: dict[str, Relation] = {}
        self.values: dict[str, Sum] = {}
        """Each atom of `relations`, in terms of the atoms that are free."""
        self.rounds: dict[int, Calls] = {}
        self._points: list[str] = []
        if not (method.penalised or method.nonconvex):
            self._relate(gradient(OPTIMUM), Relation(Sum(), Reason.OPTIMUM))
        if not clock.time:
            for entry in list(method.form.following)[1:]:
                self._relate(self.entry(entry, 0), Relation(Sum(), Reason.RULE))
        self.first = self._point(clock.at("x", offsets[0]))
        for offset in offsets:
            self.rounds[offset] = this = Calls()
            if played or offset != offsets[0]:
                self._play(offset)
            self._point(clock.at("x", offset + 1))
            this.measured = method.measured(clock, offset)
            self._point(this.measured)

    def entry(self, entry: Expr, offset: int) -> Vector:
        """x or an entry of the state, as a round leaves it."""
        if entry is ITERATE:
            return atom(self.clock.at("x", offset + 1))
        unit = "/L" if entry in self.method.like_gradients else ""
        return atom(self.clock.at(entry.label, offset) + unit)

    def gap(self, point: str) -> Form:
        smooth = loss(point) - self._least
        return smooth + penalty(point) - penalty(OPTIMUM) if self.method.penalised else smooth

    @property
    def sizes(self) -> dict[str, Form]:
        """The start's, if the window begins there."""
        away = atom(self.first) - atom(OPTIMUM)
        return {"R**2": dot(away, away), "gap_0": self.gap(self.first)}

    def measure(self, kind: Measure, offset: int) -> Form:
        """After a round."""
        point = self.method.measured(self.clock, offset)
        away = atom(point) - atom(OPTIMUM)
        return (dot(away, away), self.gap(point), LEAST_GRADIENT)[kind]

    def state(self, offset: int) -> list[Vector]:
        """How far the state is from rest, before a round. A point is measured from x."""
        x = self.entry(ITERATE, offset - 1)
        vectors = [] if self.method.nonconvex else [x - atom(OPTIMUM)]
        for entry, multiple in list(self.method.multiples.items())[1:]:
            times, own = self.clock.ratio(multiple, offset - 1), self.entry(entry, offset - 1)
            vectors.append(x - own * times**-1 if times else own)
        return vectors

    def spanning(self) -> list[Vector]:
        """Vectors that must come first in a basis, for a solver's sake."""
        return []

    def learnt(self, offset: int) -> Iterator[Learnt]:
        """From each call of a late round."""
        for call in self.method.settled[1].calls:
            point = self._names(call, offset)[call.oracle is Oracle.PROX]
            away = dot(self.tilt, atom(point) - atom(OPTIMUM))
            if call.oracle is Oracle.PROX:
                (proximal,) = (p for p in self.rounds[offset].proximals if p.point == point)
                value = penalty(point) - penalty(OPTIMUM) + away
                yield Learnt(atom(point), proximal.subgradient + self.tilt, value)
            else:
                value = loss(point) - self._least - away
                yield Learnt(atom(point), gradient(point) - self.tilt, value)

    def _play(self, offset: int) -> None:
        form = self.method.settled[1] if self.clock.time else self.method.form
        leaves = {entry: self.entry(entry, offset - 1) for entry in form.following}
        this, earlier = self.rounds[offset], list[Call]()

        def combined(vector: Weights) -> Vector:
            return self._combined(vector, offset, leaves)

        for call in form.calls:
            point, answer = self._names(call, offset)
            if point not in self._points:
                self._relate(atom(point), Relation(combined(call.argument), Reason.RULE, offset))
            same = self._point(point)
            if call.oracle is Oracle.PROX:
                this.proximals.append(self._proximal(call, offset, answer, point))
                if self._noisy:
                    exact = {own.answer: gradient(self._names(own, offset)[0]) for own in earlier}
                    self._without_noise(call, offset, leaves | exact)
                leaves[call.answer] = atom(self._point(answer))
                continue
            this.points.append(same)
            earlier.append(call)
            leaves[call.answer] = atom(answer) if self._noisy else gradient(point)
            if self._noisy and set(call.argument) <= set(form.following):
                noise = atom(answer) - gradient(point)
                this.noises.append(Noise(self._argument(call), noise, self._known(call, offset)))
        for entry, new in form.following.items():
            reason = Reason.STEP if entry is ITERATE else Reason.RULE
            why = Relation(combined(new), reason, offset, (entry.label,))
            self._relate(self.entry(entry, offset), why)
        output = self.clock.at("output", offset)
        if self.method.measures_output and output not in self.relations:
            self._relate(
                atom(output), Relation(combined(form.output), Reason.RULE, offset, ("output",))
            )

    def _combined(self, vector: Weights, offset: int, leaves: dict[Expr, Vector]) -> Vector:
        return added(leaves[k] * self.clock.ratio(v, offset) for k, v in vector.items())

    def _proximal(self, call: Call, offset: int, point: str, argument: str) -> Proximal:
        length = call.answer.args[1]
        text = self.method.text(length, {}, False)
        if length.substitute(self.method.statement.fixed).has(op.ROUND):
            text = self.clock.at(text, offset)
        if not (scaled_length := self.clock.ratio(call.factor, offset)):
            raise OutOfReach(f"its proximal step has no length in round {self.clock.index(offset)}")
        return Proximal(point, argument, text, scaled_length)

    def _without_noise(self, call: Call, offset: int, leaves: dict[Expr, Vector]) -> None:
        """The proximal step that the exact gradient would have given. It is near the real one, and
        the noise is unbiased against it."""
        this = self.rounds[offset]
        if len(this.noises) != 1 or this.points[1:] or this.proximals[1:]:
            return
        names = [unused(name, self.method.taken) for name in ("v_exact", "z_exact")]
        named = self.method.call_names.items()
        known = {k: name for k, (name, _) in named if not k.has(GRADIENT, op.FULL_GRADIENT)}
        for name, node in zip(names, (call.answer.args[0], call.answer), strict=True):
            self.definitions[name] = self.method.text(node, known, False)
            known[node] = name
        argument, point = (self.clock.at(name, offset) for name in names)
        value = self._combined(call.argument, offset, leaves)
        self._relate(atom(argument), Relation(value, Reason.RULE, offset))
        this.exact = self._proximal(call, offset, point, argument)
        this.noises[0].known[names[1]] = atom(point)

    @property
    def _noisy(self) -> bool:
        return self.method.statement.noisy

    def _known(self, call: Call, offset: int) -> dict[str, Vector]:
        own = self._argument(call)
        points = {own: self.clock.at(own, offset), "x": self.clock.at("x", offset)}
        if before := self.rounds.get(offset - 1):
            if before.points:
                points[f"prev({own})"] = self.clock.at(own, offset - 1)
            if self.method.measures_output:
                points["prev(output)"] = self.clock.at("output", offset - 1)
        if not self.method.nonconvex:
            points[OPTIMUM] = OPTIMUM
        known = {name: atom(point) for name, point in points.items()}
        known |= {f"grad_P({name})/L": gradient(point) for name, point in points.items()}
        for entry in list(self.method.form.following)[1:]:
            unit = "/L" if entry in self.method.like_gradients else ""
            known[f"prev({entry.label}){unit}"] = self.entry(entry, offset - 1)
        return known

    def _argument(self, call: Call) -> str:
        """A name for the point at which round t makes a call."""
        if call.answer is GRADIENT or call.answer.args[0] is ITERATE:
            return "x"
        return self.method.call_names[call.answer.args[0]][0]

    def _names(self, call: Call, offset: int) -> tuple[str, str]:
        """Those of a call's argument and of its answer."""
        point = self._argument(call)
        if call.answer.op is op.PROX:
            answer = self.clock.at(self.method.call_names[call.answer][0], offset)
        else:
            answer = self.clock.at(f"grad_f({point})", offset) + "/L"
        return self.clock.at(point, offset), answer

    def same(self, point: str) -> str:
        """The first name that the window has for a point."""
        rows = {p: self.values.get(p, atom(p)) for p in (*self._points, point)}
        own = rows[point]
        return next(p for p, row in rows.items() if row.keys() == own.keys() and not row - own)

    def _point(self, point: str) -> str:
        if point not in self._points:
            self._points.append(point)
            if (first := self.same(point)) != point:
                for function in (gradient, loss, penalty):
                    details = (point, first, *function("_"))
                    self._relate(
                        function(point), Relation(function(first), Reason.SAME_POINT, 0, details)
                    )
        return self.same(point)

    def _relate(self, single: Sum, relation: Relation) -> None:
        (name,) = single
        self.relations[name] = relation
        self.values[name] = substituted(relation.value, self.values)
