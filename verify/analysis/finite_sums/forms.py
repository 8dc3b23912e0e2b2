"""Mean inner products before and after a step, as quadratic forms in the kernel's own vectors."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import product
from operator import mul

from flint import fmpq

from theory.errors import InputError
from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.notation import written_sum
from verify.analysis.lyapunov.vectors import Form, Sum, Vector, atom
from verify.analysis.semidefinite.affine import ONE, Equations
from verify.kernel.exact_numbers import fraction, rational
from verify.kernel.proofs import terms
from verify.kernel.proofs.language import quantity
from verify.kernel.proofs.polynomials import normal, polynomial
from verify.kernel.proofs.premises import Premises
from verify.prover.words import in_words

_GRADIENTS = ("grad_P", "grad_f")


def is_of_a_row(own: Expr) -> bool:
    return own.label in ("grad_f", "table")


class Forms:
    """Those of one method, whose constants and parameters are numbers."""

    def __init__(self, premises: Premises) -> None:
        self.premises, core = premises, premises.model.core
        self._names = {**premises.model.own_names, "x": core["x"], "u": core["u"]}
        if hidden := [k for k, own in self._names.items() if premises.names[k] is not own]:
            raise OutOfReach(f"proofs have their own {hidden[0]}, so give yours another name")
        self._labels = {own: name for name, own in self._names.items()}
        self.atoms: dict[str, Expr] = {}
        """The kernel's vector for each name in a form."""
        self.values = dict.fromkeys(self.linear("grad_P(u)"), Sum())
        self.smoothness: Fraction = core["L"].label
        self.noise = self.linear("grad_f(u)") * (1 / self.smoothness)
        kept = [k for k, v in self._names.items() if getattr(v, "label", "").startswith("state.")]
        if counted := [name for name in kept if self._names[name].shape != Shape.VECTOR]:
            raise OutOfReach(f"its state has the number {counted[0]}")
        self.has_table = "table" in premises.model.properties
        self.state = [*kept, "table_mean", "table"] if self.has_table else kept
        self.rest = dict.fromkeys([core["x"], core["u"], core["start"]], Fraction(1))
        """At the optimum each vector is so many times u."""
        self.rest |= self._at_rest(self.state, self.rest)
        self.deviation_at_rest = self._deviation_at_rest()
        self._units = self._state_units()

    def vector(self, text: str) -> Expr:
        return normal(quantity(text, self._names))

    def text(self, vector: Expr) -> str:
        """As a proof writes it."""
        if vector.op in terms.ENTRIES and vector.label in _GRADIENTS:
            name = f"{vector.label}({self.text(vector.args[0])})"
        elif not (name := self._labels.get(vector, "")):
            return written_sum(self._linear(vector))
        self.atoms[name] = vector
        return name

    def linear(self, text: str) -> Vector:
        return self._linear(self.vector(text))

    def _linear(self, vector: Expr) -> Vector:
        parts = polynomial(vector).items()
        is_atom = vector in self._labels or vector.label in _GRADIENTS
        if any(len(own) != 1 or (own[0] is vector and not is_atom) for own, _ in parts):
            raise OutOfReach(f"{in_words(vector)} is not linear with fixed rational weights")
        return Sum({self.text(own): weight for (own,), weight in parts})

    def after(self, axiom: str, v: Vector, w: Vector) -> Form:
        """Their mean inner product, by the axiom `first step` or `later step`."""
        letters = {"v": self.vector(written_sum(v)), "w": self.vector(written_sum(w))}
        try:
            stepped = self.premises.model.derived(axiom, letters)["stepped"]
        except InputError as fault:
            raise OutOfReach(str(fault).replace("v or w", written_sum(v))) from None
        form = Sum()
        for monomial, weight in polynomial(stepped).items():
            inner = len(monomial) == 1 and monomial[0].op is op.TOTAL and monomial[0].args[0]
            if not inner or inner.op is not op.MULTIPLY or len(inner.args) != 2:
                odd = [part for part in monomial if part.op is not op.TOTAL] or monomial
                raise OutOfReach(f"{in_words(odd[0])} is not linear with fixed rational weights")
            form[tuple(sorted(map(self.text, inner.args)))] = weight
        return form

    def atoms_in(self, forms: Iterable[Form]) -> list[Expr]:
        return list(dict.fromkeys(self.atoms[k] for form in forms for pair in form for k in pair))

    def gradients_in(self, forms: Iterable[Form]) -> list[Expr]:
        """With those that only serve to find another's point."""
        entries = op.TOGETHER(*self.atoms_in(forms)).find(*terms.ENTRIES)
        return [entry for entry in entries if entry.label in _GRADIENTS]

    def mean(self, own: Expr) -> Expr:
        """Over the rows."""
        if own.label == "grad_f":
            return self.vector(f"grad_P({self.text(own.args[0])})")
        return self._names["table_mean"] if own.label == "table" else own

    def _next(self, name: str, axiom: str = "later step") -> dict[Expr, Fraction]:
        """The weights of its mean after a step."""
        form = self.after(axiom, atom(name), atom("u"))
        return {self.atoms[pair[pair[0] == "u"]]: fraction(weight) for pair, weight in form.items()}

    def _at_rest(self, names: list[str], known: Mapping[Expr, Fraction]) -> dict[Expr, Fraction]:
        """The values that a step leaves as they are, if the other vectors have the known ones.

        Where there are many, they are those after the first step.
        """
        places = {self.vector(name): place for place, name in enumerate(names, 1)}

        def solved(*axioms: str) -> dict[Expr, Fraction] | None:
            equations = Equations()
            for axiom, (place, name) in product(axioms, enumerate(names, 1)):
                row = defaultdict(Fraction, {place: Fraction(-1)})
                for own, weight in self._next(name, axiom).items():
                    row[places.get(own, ONE)] += weight * (
                        1 if own in places else known.get(own, 0)
                    )
                equations.add({k: rational(weight) for k, weight in row.items()})
            if not equations.consistent or len(equations.solved) < len(names):
                return None
            return {k: fraction(equations.solved[v].get(ONE, fmpq())) for k, v in places.items()}

        for axioms in (["later step"], ["first step", "later step"]):
            if (found := solved(*axioms)) is not None:
                return found
        raise OutOfReach("a part of its state never forgets where it started")

    def _deviation_at_rest(self) -> Fraction:
        """That of the table, as so many times the row's gradient at the optimum."""
        if not self.has_table:
            return Fraction()
        asked = [*self._next("table"), *self._next("table", "first step")]
        gradients = {own: Fraction(1) for own in asked if own.label == "grad_f"}
        return self._at_rest(["table"], gradients)[self._names["table"]]

    def _state_units(self) -> dict[Expr, Fraction]:
        steps = {self.vector(name): self._next(name) for name in self.state}
        self._units = dict.fromkeys(steps, Fraction())
        for _, (own, step) in product(steps, steps.items()):
            fed = sum(weight * self.unit(k) for k, weight in step.items() if k is not own)
            self._units[own] = Fraction(f"{abs(float(fed / (1 - step.get(own, 0) or 1))):.1g}")
        return {own: unit or Fraction(1) for own, unit in self._units.items()}

    def unit(self, own: Expr) -> Fraction:
        """About how long it is when x is 1 from the optimum. A solver needs numbers near 1."""
        return self.smoothness if own.label in _GRADIENTS else self._units.get(own, Fraction(1))

    def size(self, form: Form) -> float:
        """That of its largest term, in those units."""
        units = (math.prod(self.unit(self.atoms[name]) for name in pair) for pair in form)
        return max(map(abs, map(mul, map(float, form.values()), units)), default=1)

    def centred(self, own: Expr) -> Vector:
        """An atom less its value at the optimum."""
        share = {"grad_f": 1, "table": self.deviation_at_rest}.get(own.label, 0)
        at_rest = atom("u") * self.rest.get(own, 0) + self.linear("grad_f(u)") * share
        return atom(self.text(own)) - at_rest
