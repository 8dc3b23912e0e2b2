"""Methods and claims by name: built in, or `FILE.py:NAME` for a user's own."""

from typing import Any

from theory import user_files
from theory.claims import Claim
from theory.errors import InputError, unknown
from theory.expressions.formulas import Formula
from theory.ledger import LEDGER
from theory.methods.graph import SAMPLING
from theory.methods.minibatches import on_finite_sum
from theory.methods.parameters import choose_readings, every_reading
from theory.methods.programs import PROGRAMS
from theory.methods.rule import NOT_ONLINE, Rule, require_online
from theory.methods.rules import RULES


def find_method(method: str | Rule) -> Rule:
    """Any method, as it is written."""
    return _find(method, Rule, PROGRAMS | RULES, "method")


def find_rule(method: str | Rule) -> Rule:
    """A method that can be played online, where it sees one gradient a round and nothing else."""
    if isinstance(method, str) and method in PROGRAMS:
        raise InputError(f"{method} {NOT_ONLINE}")
    found = _find(method, Rule, RULES, "method")
    require_online(found, choose_readings(found, {}))
    return found


def find_smooth_method(method: str | Rule) -> Rule:
    """A method for one function, which has no rows to draw."""
    found = find_method(method)
    why = "draws, loops or keeps a table, which it can do only on a finite sum"
    found.graph(choose_readings(found, {})).refuse(SAMPLING, f"{found.name} {why}")
    return found


def find_finite_sum_method(method: str | Rule) -> Rule:
    return on_finite_sum(find_method(method))


def method_of(claim: Claim) -> Rule:
    if claim.finite_sum:
        return find_finite_sum_method(claim.method)
    return find_rule(claim.method) if claim.online else find_smooth_method(claim.method)


def readings_of(claim: Claim) -> list[dict[str, str]]:
    """Each way to read the method that the claim speaks of. It is false if it fails under any."""
    return list(every_reading(claim.covered_readings(method_of(claim))))


def parameters_of(claim: Claim) -> list[dict[str, Formula]]:
    """What to run the method with, under each reading. The claim's parameters may choose one."""
    found: list[dict[str, Formula]] = []
    for readings in readings_of(claim):
        if (given := {**readings, **claim.parameters}) not in found:
            found.append(given)
    return found


def find_claim(claim: str | Claim) -> Claim:
    return _find(claim, Claim, LEDGER, "claim")


def claims_about(method: Rule) -> list[Claim]:
    """The ledger's claims about a method. A user's rule shares none by sharing a name."""
    builtin = (RULES | PROGRAMS).get(method.name) is method
    return [claim for claim in LEDGER.values() if builtin and claim.method == method.name]


def _find(wanted: Any, kind: type, known: dict[str, Any], what: str) -> Any:
    if isinstance(wanted, kind):
        return wanted
    maker = "@rule(alpha=...)" if kind is Rule else "Claim(...)"
    if not isinstance(wanted, str):
        raise InputError(f"a {what} is a name or is made with {maker}, and {wanted!r} is neither")
    if wanted in known:
        return known[wanted]
    if kind is Rule and wanted.startswith("torch:"):
        raise InputError(f"only `falsify` takes a PyTorch optimizer. Write {wanted} as a rule")
    file, _, name = (f"{wanted}:" if wanted.endswith(".py") else wanted).rpartition(":")
    if not file.endswith(".py"):
        raise unknown(what, wanted, [*known, "FILE.py:NAME"])
    defined = user_files.run(file)
    if isinstance(faulty := defined.get(name), user_files.Faulty):
        faulty.refuse()
    found = {key: value for key, value in defined.items() if isinstance(value, kind)}
    listed = f"It has: {', '.join(found) or 'none'}"
    if not name:
        raise InputError(f"add the name of a {what} in the file, as in {file}:NAME. {listed}")
    if name not in found:
        raise InputError(f"{file} has no {name!r} made with {maker}. {listed}")
    return found[name]
