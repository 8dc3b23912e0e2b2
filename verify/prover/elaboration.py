"""A derivation turned into the kernel's steps. What is found here counts once the kernel agrees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from theory.errors import InputError, unknown
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.algebra import conjuncts
from theory.expressions.formulas import Names
from theory.proofs import losses, samples  # noqa: F401  They add their lemmas.
from theory.proofs.derivations import HYPOTHESIS, Derivation, Fact, Kind, Step
from theory.proofs.lemmas import Lemma, citable
from theory.settings.axioms import Sort
from verify.kernel.intervals import Unproved
from verify.kernel.proofs import steps as kernel
from verify.kernel.proofs import terms
from verify.kernel.proofs.facts import Known, obligations
from verify.kernel.proofs.language import quantity, statement
from verify.kernel.proofs.polynomials import expression
from verify.kernel.proofs.premises import Premises, has_sort
from verify.prover import combining
from verify.prover.arithmetic.reasons import clash
from verify.prover.background import letter_like
from verify.prover.inference import Inference
from verify.prover.transcript import Conditions, Transcript, Unchecked
from verify.prover.unfolding import LoopUnfolding, Unfolding
from verify.prover.words import in_words

MAX_STEPS = 1000
MOST_LEFT_OVER = 200
"""With more terms left over, a search for products could take minutes, and none is made."""

_INDICES = {index.label: index for index in terms.INDICES}
_SUMMED = {"mean": op.EXPECTATION, "total": op.TOTAL}


class Invalid(Exception):
    """A step that does not check. The message says why."""

    def __init__(self, message: str, unmet: Known | None = None) -> None:
        super().__init__(message)
        self.unmet = unmet


@dataclass(frozen=True, eq=False)
class Checked:
    step: Step
    valid: bool
    reason: str
    """How the step follows, or why it does not."""
    known: Known | None
    """What it asserts, if that could be read."""
    unmet: Known | None = None
    """What an invalid step needs besides, such as that a divisor is not 0."""
    on_trust: bool = False
    """Whether it rests on z3's word."""


class _Cited(NamedTuple):
    weights: list[Expr]
    facts: list[int]


def names_of(derivation: Derivation, names: Names) -> Names:
    names = dict(names)
    for name, formula in derivation.definitions.items():
        if name in names and names[name].label != f"inner.{name}":  # It may hide a loop's variable.
            raise InputError(f"the proof defines {name}, which already has a meaning")
        names[name] = quantity(formula, names)
    return names


def elaborate(derivation: Derivation, premises: Premises) -> tuple[list[Checked], Transcript]:
    """Later steps may cite an invalid one, so that every fault of a proof shows."""
    if len(derivation.steps) > MAX_STEPS:
        raise InputError(f"a derivation may have at most {MAX_STEPS:,} steps")
    elaborator = Elaborator(begun(premises), names_of(derivation, premises.names))
    return [elaborator.add(step) for step in derivation.steps], elaborator.transcript


def begun(premises: Premises) -> Inference:
    """With the background, of which each assumption must have a value given those before it."""
    inference = Inference(Transcript(premises))
    inference.trusts_z3 = True
    for place, known in enumerate(premises.background):
        try:
            if place >= len(premises.model.facts):
                _require_value(inference, known)
        except Invalid as fault:
            raise InputError(f"in an assumption of {premises.claim.id}, {fault}") from None
        inference.background.give(place)
    if inference.satisfiable(()) != "sat":
        raise InputError(f"the assumptions of {premises.claim.id} cannot be shown to be consistent")
    return inference


def _require_value(inference: Inference, known: Known) -> None:
    for term, need in dict.fromkeys(obligations(known.formula)):
        if (fact := inference.show(need, known.conditions)) is None:
            raise Invalid(
                f"{in_words(term)} may have no value: it needs {in_words(need)}",
                Known(known.conditions, need),
            )
        inference.transcript.restated(fact, known.conditions)


class Elaborator:
    def __init__(self, inference: Inference, names: Names, in_lemma: bool = False) -> None:
        self.inference, self.transcript, self.names = inference, inference.transcript, names
        self.premises, self.in_lemma = inference.transcript.premises, in_lemma
        self.axioms = citable(self.premises.statement.setting)
        self.facts: list[int | None] = []
        self.quantity = cache(partial(quantity, names=names))
        self.statement = cache(partial(statement, names=names))
        self.possible = cache(lambda given: in_lemma or inference.satisfiable(given) == "sat")

    def add(self, step: Step) -> Checked:
        fact: int | None
        known, trusted = None, len(self.inference.on_trust)
        try:
            known = self.read(step)
            fact, reason = self.with_z3_as_last_resort(step, known)
            on_trust = len(self.inference.on_trust) > trusted
            reason = f"{reason}, on the word of z3" if on_trust else reason
            checked = Checked(step, step.kind != Kind.ASSUMED, reason, known, on_trust=on_trust)
        except (Invalid, InputError, Unproved) as fault:
            fact = self.transcript.add(Unchecked(known)) if known else None
            checked = Checked(step, False, str(fault), known, getattr(fault, "unmet", None))
        self.facts.append(fact)
        if fact is not None and step.remembered:
            self.inference.background.offers.append(self.transcript.offer(fact))
        return checked

    def with_z3_as_last_resort(self, step: Step, known: Known) -> tuple[int, str]:
        self.inference.trusts_z3 = False
        try:
            fact, reason = self.justify(step, known)
        except Invalid:
            self.inference.trusts_z3 = True
            fact, reason = self.justify(step, known)
        return self.transcript.restated(fact, known.conditions), reason

    def read(self, step: Step) -> Known:
        given = tuple(c for text in step.given for c in conjuncts(self.statement(text)))
        if not self.in_lemma and not all(map(terms.is_plain, given)):
            raise Invalid("a condition must be about numbers that are not random")
        if step.kind == Kind.CONCLUSION:
            if given:
                raise Invalid("the conclusion cannot have conditions of its own")
            return self.premises.conclusion
        if step.kind != Kind.AXIOM:
            return Known(given, self.statement(step.statement))
        axiom, letters = self.axioms.get(step.statement), self.letters(step)
        assert axiom
        model = self.premises.model
        names = {**model.core, **letters}
        return Known(
            given, statement(axiom.statement, {**names, **model.derived(step.statement, names)})
        )

    def justify(self, step: Step, known: Known) -> tuple[int, str]:
        conditions, goal = known.conditions, known.formula
        if not self.possible(conditions):
            raise Invalid("its conditions cannot be shown to be consistent with the assumptions")
        if step.kind == Kind.ASSUMED:
            return self.transcript.add(Unchecked(known)), "assumed"
        self.inference.note_divisors(goal)
        if step.kind == Kind.AXIOM:
            return self.axiom(step, known)
        if step.kind == Kind.RULE:
            return self.by_the_rule(step, known)
        _require_value(self.inference, known)
        if step.kind == Kind.INDUCTION:
            return self.induction(step, known)
        cited = self.cited(step.uses, conditions)
        if step.kind == Kind.CONCLUSION and (
            self.inference.satisfiable(conditions, cited.facts, linear=True) == "unsat"
        ):
            raise Invalid("the facts that it cites contradict the assumptions")
        return self.from_facts(goal, cited, conditions)

    def from_facts(self, goal: Expr, cited: _Cited, conditions: Conditions) -> tuple[int, str]:
        formulas = [self.transcript.facts[fact].formula for fact in cited.facts]
        self.inference.note_divisors(*cited.weights, *formulas)
        found = combining.balance(goal, cited.weights, formulas)
        left_over = len(found.remainder) if found and cited.facts else 0
        is_long = left_over > MOST_LEFT_OVER
        weighted = any(weight.value is None for weight in cited.weights)
        if found and (not found.remainder or (cited.facts and weighted and not is_long)):
            fact = combining.combination(self.inference, goal, found, cited.facts, conditions)
            if fact is not None:
                left = ", and arithmetic for the remainder" if found.remainder else ""
                return fact, f"a combination{left}" if cited.facts else "an identity"
        own = (c for fact in cited.facts for c in self.transcript.facts[fact].conditions)
        whole = tuple(dict.fromkeys([*conditions, *own]))
        show = self.inference.briefly if is_long else self.inference.show
        parts = [show(part, whole, cited.facts) for part in conjuncts(goal)]
        if len(shown := [part for part in parts if part is not None]) == len(parts):
            joined = shown[0] if len(shown) == 1 else self.inference.show(goal, whole, shown)
            assert joined is not None
            return joined, "arithmetic"
        if is_long:
            raise Invalid(f"the facts that it cites leave {left_over} terms over")
        fault = "it does not follow from the facts that it cites"
        if not found:
            raise Invalid(fault)
        if found.remainder and cited.facts:
            need = goal.op(0, expression(found.remainder))
            raise Invalid(f"{fault}: what is left over needs {in_words(need)}")
        for weight, formula in zip(cited.weights, formulas, strict=True):
            need = op.AT_MOST(0, weight)
            if formula.op is not op.EQUAL:
                self.require(need, conditions, f"{fault}: a weight needs {in_words(need)}")
        for _, atom in found.multiples:
            _require_value(self.inference, Known(conditions, op.EQUAL(atom, atom)))
        raise Invalid(fault)

    def require(self, formula: Expr, conditions: Conditions, fault: str) -> None:
        if self.inference.show(formula, conditions) is None:
            raise Invalid(fault, Known(conditions, formula))

    def under(self, fact: int, conditions: Conditions, what: str, uses: Sequence[int] = ()) -> int:
        if (found := self.inference.under(fact, conditions, uses)) is not None:
            return found
        needs = self.transcript.facts[fact].conditions
        need = next(c for c in needs if self.inference.show(c, conditions, uses) is None)
        raise Invalid(f"{what} needs {in_words(need)}, which is not shown")

    def letters(self, step: Step) -> dict[str, Expr]:
        if step.statement not in self.axioms:
            raise unknown("axiom", step.statement, self.axioms)
        axiom = self.axioms[step.statement]
        if set(step.arguments) != set(axiom.letters):
            raise Invalid(f"the axiom takes {', '.join(axiom.letters) or 'no formulas'}")
        found = {}
        for name, sort in axiom.letters.items():
            read = self.statement if sort == Sort.TEST else self.quantity
            found[name] = read(step.arguments[name])
            if not has_sort(found[name], sort):
                raise Invalid(f"{name} must be {sort.value}")
        return found

    def axiom(self, step: Step, known: Known) -> tuple[int, str]:
        name, letters, axiom = step.statement, self.letters(step), self.axioms[step.statement]
        if isinstance(axiom, Lemma):
            general = {
                k: terms.WHOLE_LETTER.named(k)
                if axiom.letters[k] == Sort.WHOLE
                else letter_like(k, v)
                for k, v in letters.items()
            }
            values = dict(zip(general.values(), letters.values(), strict=True))
            fact = self.transcript.substituted(self.lemma(name, axiom, general), values)
        else:
            fact = self.transcript.add(kernel.Instance(name, tuple(letters.values())))
        kind = "lemma" if isinstance(axiom, Lemma) else "axiom"
        uses = self.cited(step.uses, known.conditions).facts
        fact = self.under(fact, known.conditions, f"the {kind}", uses)
        if self.transcript.facts[fact].formula is not known.formula:
            # Its text has numbers worked out, such as abs(1), where the lemma had letters.
            fact, _ = self.from_facts(known.formula, _Cited([op.ONE], [fact]), known.conditions)
        return fact, f"the {kind} “{name}”"

    def lemma(self, name: str, lemma: Lemma, letters: Mapping[str, Expr]) -> int:
        """It is proved once, with letters, and from the axioms alone."""
        if lemma.needs and lemma.needs not in self.premises.model.properties:
            raise Invalid(f"this lemma does not hold for {self.premises.method.name} as it is read")
        key = name, tuple(letters.values())
        if key not in self.inference.lemmas:
            premises = self.premises
            case = premises.readings, premises.constant, premises.model.properties
            derivation = lemma.derivation(*case)
            names = names_of(derivation, {**self.premises.model.core, **letters})
            within = Elaborator(self.inference.for_a_lemma(), names, in_lemma=True)
            for step in derivation.steps:
                if not (checked := within.add(step)).valid or checked.on_trust:
                    raise Invalid(f"the lemma “{name}” fails at {step.statement}: {checked.reason}")
            assert within.facts[-1] is not None
            self.inference.lemmas[key] = within.facts[-1]
        return self.inference.lemmas[key]

    def by_the_rule(self, step: Step, known: Known) -> tuple[int, str]:
        """The rule divides as it will: theorems speak of the runs on which it is defined."""
        conditions, goal = known.conditions, known.formula
        weights, facts = self.cited(step.uses, conditions)
        cited = [self.transcript.facts[fact].formula for fact in facts]
        way = LoopUnfolding if "inner" in self.premises.model.core else Unfolding
        unfold = way(self.inference, goal, cited, conditions)
        if goal.has(terms.t) and unfold.round is terms.t:
            self.require(op.AT_MOST(1, terms.t), conditions, "the rule speaks only of rounds t ≥ 1")

        def moved(formula: Expr, uses: Sequence[int]) -> int:
            if (fact := self.inference.show(formula, conditions, uses)) is None:
                raise Invalid(f"the rule cannot be put into {in_words(formula)}")
            return fact

        for place, fact in enumerate(facts):
            new, equations = unfold(self.transcript.facts[fact].formula)
            facts[place] = moved(new, [fact, *equations]) if equations else fact
        weights = [unfold(op.EQUAL(0, weight))[0].args[1] for weight in weights]
        for new, equations in map(unfold, conditions):
            if equations:
                weights, facts = [*weights, op.ZERO], [*facts, moved(new, equations)]
        new, equations = unfold(goal)
        fact, how = self.from_facts(new, _Cited(weights, facts), conditions)
        return moved(goal, [fact, *equations]) if equations else fact, f"the rule, and {how}"

    def induction(self, step: Step, known: Known) -> tuple[int, str]:
        ((name, first),) = step.arguments.items()
        ((index, start),) = self.indices({name: first}).items()
        if start.has(index):
            raise Invalid(f"an induction over {name} cannot start at {first}")
        self.require(op.AT_MOST(start, index), known.conditions, f"{name} may lie below {first}")
        base, later = kernel.induction_goals(known, index, start)
        cited = self.cited(step.base, base.conditions, {index: start})
        try:
            at_first, _ = self.from_facts(base.formula, cited, base.conditions)
        except Invalid as fault:
            raise Invalid(f"at {name} = {first}, {fault}", fault.unmet) from None

        # The last condition is the hypothesis, which only the facts that come from it need.
        *plain, hypothesis = later.conditions
        before = known.substitute({index: index - 1})
        needs = [self.inference.show(need, tuple(plain)) for need in before.conditions]
        shown = [need for need in needs if need is not None]
        if shown != needs:
            raise Invalid("it uses the hypothesis beyond its conditions")
        held = Known(later.conditions, before.formula)
        previous = self.transcript.deduced(held, shown, clash(hypothesis))
        cited = self.cited(step.uses, tuple(plain), previous=previous)
        stepped, how = self.from_facts(known.formula, cited, tuple(plain))
        parts = (
            self.transcript.restated(at_first, base.conditions),
            self.transcript.restated(stepped, later.conditions),
        )
        whole = self.transcript.add(kernel.Induction(known, index, start, *parts))
        way = "telescoping" if known.formula.has(op.SERIES) else "induction"
        return self.under(whole, known.conditions, "it"), f"{way} over {name}, and {how}"

    def cited(
        self,
        uses: Sequence[Fact],
        conditions: Conditions,
        values: Mapping[Expr, Expr] = {},
        previous: int | None = None,
    ) -> _Cited:
        """Each fact with its weight, once its conditions are shown."""
        cited = _Cited([], [])
        for use in uses:
            if use.step == HYPOTHESIS.step:
                # It is known for one value of the indices only.
                fact = previous if all(how != "at" for how, _ in use.changes) else None
            else:
                fact = self.facts[use.step] if 0 <= use.step < len(self.facts) else None
            if fact is None:
                raise Invalid("it cites something that is not an earlier fact")
            for how, texts in use.changes:
                fact = self.changed(fact, how, texts)
            if use.step != HYPOTHESIS.step:
                fact = self.transcript.substituted(fact, values)
                fact = self.under(fact, conditions, f"step {use.step + 1}")
            cited.weights.append(self.quantity(use.weight).substitute(values))
            cited.facts.append(fact)
        return cited

    def changed(self, fact: int, how: str, texts: Mapping[str, str]) -> int:
        formula = self.transcript.facts[fact].formula
        if how == "at":
            return self.transcript.substituted(fact, self.indices(texts))
        if how in _SUMMED and formula.op in (op.AT_MOST, op.EQUAL):
            return self.transcript.add(kernel.Summation(fact, _SUMMED[how]))
        if how == "inside" and formula.op is op.EQUAL:
            # The hole is filled after the text is read, so no sum or shift can capture its t.
            hole = letter_like("_", formula)
            context = quantity(texts["_"], {**self.names, "_": hole})
            return self.transcript.add(kernel.Congruence(fact, hole, context))
        raise Invalid(f"`{how}` needs one equation" + (", or one ≤" if how in _SUMMED else ""))

    def indices(self, texts: Mapping[str, str]) -> dict[Expr, Expr]:
        letters = {k: v for k, v in self.names.items() if v.op is terms.WHOLE_LETTER}
        values, known = {}, _INDICES | letters
        for name, text in texts.items():
            if name not in known:
                raise unknown("index", name, known)
            values[known[name]] = value = self.quantity(text)
            if not terms.is_whole(value):
                raise Invalid(f"{text} is not plainly a whole number")
        return values
