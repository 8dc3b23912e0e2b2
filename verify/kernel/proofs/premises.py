"""One case of a claim: what its names mean, what is given, and what is to be shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from theory.catalogue import method_of, readings_of
from theory.claims import Claim
from theory.errors import InputError, unknown
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import conjuncts, folded
from theory.expressions.formulas import Names
from theory.methods.rule import Rule
from theory.settings import Statement, finite_sum, resolve
from theory.settings.axioms import Sort
from verify.kernel.proofs import finite_sum_model, models, sampled_steps, terms
from verify.kernel.proofs.facts import Known
from verify.kernel.proofs.language import UNREAD, bind, statement
from verify.kernel.proofs.terms import T, j, s, t

MOST_CASES = 64


@dataclass(frozen=True, eq=False)
class Premises:
    statement: Statement
    method: Rule
    readings: Mapping[str, str]
    constant: frozenset[str]
    model: models.Model
    names: Names
    assumptions: tuple[Expr, ...]
    conclusion: Known

    @property
    def claim(self) -> Claim:
        return self.statement.claim

    @cached_property
    def background(self) -> tuple[Known, ...]:
        return (*self.model.facts, *(Known((), assumption) for assumption in self.assumptions))

    @cached_property
    def given(self) -> tuple[Known, ...]:
        """The background, and then the method's equations."""
        equations = (
            Known((op.AT_MOST(1, t),) if left.has(t) else (), op.EQUAL(left, right))
            for left, right in self.model.equations.items()
        )
        return (*self.background, *equations)

    def instance(self, name: str, values: Sequence[Expr]) -> Known:
        """An axiom of the setting under its premise, with the values for its letters in order."""
        axioms = self.statement.setting.axioms
        if name not in axioms:
            raise unknown("axiom", name, axioms)
        axiom = axioms[name]
        if axiom.needs and axiom.needs not in self.model.properties:
            raise InputError(f"this axiom does not hold for {self.method.name} as it is read")
        if len(values) != len(axiom.letters):
            raise InputError(f"the axiom takes {', '.join(axiom.letters) or 'no formulas'}")
        if any(value.has(*UNREAD) for value in values):
            unread = op.TOGETHER(*values).find(*UNREAD)[0].op
            raise InputError(f"an axiom takes terms of sequences, and cannot take {unread}")
        names = {**self.model.core, **dict(zip(axiom.letters, values, strict=True))}
        for letter, sort in axiom.letters.items():
            if not has_sort(names[letter], sort):
                raise InputError(f"{letter} must be {sort.value}")
        if early := [letter for letter, sort in axiom.letters.items() if sort == Sort.KNOWN]:
            changed = self.model.before_the_draw([names[letter] for letter in early])
            if changed is None:
                raise InputError(f"each of {', '.join(early)} must be {Sort.KNOWN.value}")
            names |= changed
        names |= self.model.derived(name, names)
        premise = conjuncts(statement(axiom.premise, names)) if axiom.premise else ()
        return Known(premise, statement(axiom.statement, names))


def has_sort(value: Expr, sort: Sort) -> bool:
    if (value.op.role == Role.CONDITION) != (sort == Sort.TEST):
        return False
    return {
        Sort.SCALAR: value.shape == Shape.SCALAR,
        Sort.WHOLE: terms.is_whole(value),
        Sort.KNOWN: not value.has(terms.RANDOM_LETTER),
    }.get(sort, True)


def cases(claim: Claim) -> Iterator[Premises]:
    """One for each choice of readings, and of which parameters are constant where that matters."""
    method = method_of(claim)
    count = 0
    for readings in readings_of(claim):
        stated = resolve(claim, method, readings)
        required = () if claim.smooth else (need.condition for need in method.requirements)
        assumed = op.AND(op.TRUE, *stated.assumptions.values(), *required)
        defined = (stated.scope.read(name, claim.id) for name in claim.defined)
        whole = op.TOGETHER(assumed, stated.quantity, stated.bound, *defined)
        if any(node.has(op.CONSTANT) for node in whole.find(op.AT, op.UPTO, Role.STATISTIC)):
            raise InputError(
                f"{claim.id}: in a proof, constant cannot stand within at, sum or peak"
            )
        asked = whole.find(op.CONSTANT)
        if any(node.args[0].op is not op.PARAMETER for node in asked):
            raise InputError(f"{claim.id}: in a proof, constant takes the name of a parameter")
        asked.sort(key=lambda node: node.args[0].label)
        for flags in product((op.ONE, op.ZERO), repeat=len(asked)):
            if (count := count + 1) > MOST_CASES:
                raise InputError(f"{claim.id}: a proof may have at most {MOST_CASES} cases")
            values = dict(zip(asked, flags, strict=True))
            if folded(assumed.substitute(values), defined=True) is not op.FALSE:
                constant = frozenset(n.args[0].label for n in asked if values[n] is op.ONE)
                counts = finite_sum.counts(method) if claim.finite_sum else ()
                for name in {node.args[0].label for node in asked}.intersection(counts) - constant:
                    raise InputError(f"a proof about a finite sum must assume constant({name})")
                yield _premises(stated, method, readings, constant)


def _premises(
    stated: Statement,
    method: Rule,
    readings: Mapping[str, str],
    constant: frozenset[str],
) -> Premises:
    claim = stated.claim
    in_rounds = claim.finite_sum and bool(stated.graph.loop)
    if in_rounds:
        model = finite_sum_model.model(method, stated.graph, constant)
    elif claim.finite_sum:
        model = sampled_steps.model(method, stated, constant)
    elif claim.smooth:
        model = models.smooth_model(method, stated)
    else:
        model = models.online_model(method, stated.graph, constant)
    counts = finite_sum.counts(method) if claim.finite_sum else ()
    flags = models.constancy(method, constant.union(counts))

    def meaning(expr: Expr) -> Expr:
        return bind(expr, model.meanings, flags)

    def at_the_end(expr: Expr) -> Expr:
        if claim.finite_sum and meaning(expr).has(t if in_rounds else s):
            counts = "a loop counts rounds with s" if in_rounds else "no loop counts steps with t"
            raise InputError(f"{claim.id}: a proof about a method with {counts}, and nothing else")
        for part in meaning(expr).find(op.PARAMETER) if claim.finite_sum else ():
            if part.label not in constant:
                raise InputError(f"a proof about a finite sum must assume constant({part.label})")
        return meaning(expr).substitute({t: T})

    own = [*stated.scope.outer, *claim.definitions]
    names = {name: meaning(stated.scope.read(op.NAME.named(name), claim.id)) for name in own}
    sides = [at_the_end(side) for side in (stated.quantity, stated.bound)]
    assumed = [at_the_end(test) for test in stated.assumptions.values()]
    if not all(map(terms.is_plain, (*sides, *assumed))):
        raise InputError(f"{claim.id}: a vector stands where a number is needed. Use norm")
    if any(assumption.has(s) for assumption in assumed):
        raise InputError(f"{claim.id}: in a proof, an assumption cannot depend on the round s")
    rounds = (op.AT_MOST(0, s),) if in_rounds else ()
    return Premises(
        stated,
        method,
        readings,
        constant,
        model,
        {**model.own_names, "j": j, **flags, **names},
        tuple(part for formula in assumed for part in conjuncts(formula)),
        Known(rounds, (op.EQUAL if claim.equality else op.AT_MOST)(*sides)),
    )
