"""The kernel for proofs. It checks a file's explicit steps in exact rationals, and never searches.

To read it, start with `terms`, `facts` and `steps`. docs/axioms.md lists all that it trusts.
"""

import re
from typing import Any, NamedTuple

from theory.catalogue import find_method, readings_of
from theory.claims import Claim
from theory.errors import InputError
from theory.ledger import LEDGER
from theory.methods.programs import PROGRAMS
from theory.methods.rule import Rule
from theory.methods.rules import RULES
from verify.kernel.fields import Fields, items
from verify.kernel.intervals import Unproved
from verify.kernel.proofs import stated, steps, work
from verify.kernel.proofs.files import PROOF, Table, read_steps
from verify.kernel.proofs.premises import MOST_CASES, Premises, cases
from verify.kernel.subject import one_line, statement_fields


class ProofFile(NamedTuple):
    claim: Claim
    cases: list[tuple[Premises, list[steps.Step]]]


def read(content: Any) -> ProofFile:
    fields = Fields(PROOF.unwrap(content), "the proof")
    fields.only(("claim", "statement", "method", "terms", "cases"))
    with work.limited():
        try:
            table = Table(fields.get("terms"))
            claim = stated.read_claim(fields, table)
            listed = items(fields.get("cases"), "cases", MOST_CASES)
            every = list(cases(claim))
            if len(listed) != len(every):
                raise InputError(f"the claim has {len(every)} cases, and the file {len(listed)}")
            own = (read_steps(rows, table) for rows in listed)
            return ProofFile(claim, list(zip(every, own, strict=True)))
        except InputError:
            raise
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(f"it is not a proof (bad fields: {error})") from None


def check(proof: ProofFile) -> None:
    """It raises `Unproved` unless every step holds, and the steps show the claim in every case."""
    with work.limited():
        for number, (premises, own) in enumerate(proof.cases, 1):
            try:
                facts = steps.derive(own, premises)
                steps.require(set(steps.goals(premises)) <= set(facts), "no step gives the claim")
            except Unproved as fault:
                raise Unproved(f"case {number}: {fault}") from None


def describe(claim: Claim) -> tuple[bool, list[str]]:
    """Whether it is the ledger's claim of that name, and the lines that state it."""
    rule, ours = find_method(claim.method), LEDGER.get(claim.id)
    built_in = (RULES | PROGRAMS).get(rule.name)
    same = built_in is not None and _same_method(claim, rule, built_in)
    in_ledger = (
        same
        and ours is not None
        and ours.method == rule.name
        and not ours.limit
        and statement_fields(claim) == statement_fields(ours)
    )
    origin = "which is the ledger's" if in_ledger else "as the file states it"
    whose = "which is the built-in one" if same else "as the file states it"
    heading = [f"Claim {shown(claim.id)}, {origin}.", f"Method {shown(rule.name)}, {whose}:"]
    return in_ledger, [*heading, *stated.describe(claim)]


def shown(name: str) -> str:
    """A name that could be taken for another, or for part of a sentence, is quoted."""
    return name if re.fullmatch(r"[\w/.+-]+", name, re.ASCII) else ascii(name)


def _same_method(claim: Claim, rule: Rule, other: Rule) -> bool:
    def outline(method: Rule) -> tuple[Any, ...]:
        needs = [need.condition for need in method.requirements]
        # Only a claim about a smooth function takes the defaults' values.
        defaults = [(k, claim.smooth and one_line(v)) for k, v in method.defaults.items()]
        return defaults, list(method.readings.items()), needs

    if outline(rule) != outline(other):
        return False
    return all(rule.graph(readings) == other.graph(readings) for readings in readings_of(claim))
