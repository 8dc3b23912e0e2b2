"""What a certificate is about: a claim, its method, and the settings in which it must fail.

Every certificate is a JSON object with the `format` `optaudit-certificate`, the `version` 1, a
`kind` that decides its other fields, and these:

- `claim` is an id. If the ledger has it, the method and the statement come from the ledger.
- `statement`, for any other id, has a `method` and any of a claim's `on`, `bound`, `quantity`,
  `equality`, `assumptions`, `definitions`, `readings` and, on smooth functions, `parameters`.
  Without a bound, the claim is that R(T)/T, or the expected gap, tends to 0.
- `parameters` has a formula in t for each, or a list of them. Those left out keep their defaults.
  The claim must fail for every combination, under every reading that it covers.

Numbers are integers, exact decimals, or fractions such as "1/3".
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

from flint import fmpq

from theory.catalogue import find_method, method_of
from theory.claims import Claim, Limit
from theory.errors import InputError, unknown
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.formulas import Formula, parse, parse_number
from theory.expressions.printing import written
from theory.ledger import LEDGER
from theory.methods.parameters import Settings, choose_readings, choose_settings
from theory.methods.programs import PROGRAMS
from theory.methods.rule import Rule
from theory.methods.rules import RULES
from theory.settings import Statement, finite_sum, resolve
from verify.kernel import stated_methods, stated_rules
from verify.kernel.exact_numbers import rational
from verify.kernel.fields import Fields, items, text
from verify.kernel.intervals import Unproved
from verify.kernel.one_row import on_one_row

MAX_SETTINGS = 64
TABLES = ("parameters", "assumptions", "definitions", "readings")
STATEMENT = ("on", "quantity", "bound", "equality", *TABLES)

_WORDS = {Limit.NO_REGRET: "R(T)/T → 0", Limit.NO_GAP: "the expected gap tends to 0"}
_BUILT_IN = RULES | PROGRAMS


@dataclass(frozen=True)
class Subject:
    claim: Claim
    method: Rule
    settings: tuple[Settings, ...]
    """Each choice of the listed parameters, under every reading that the claim speaks of."""

    @property
    def limit(self) -> Limit | None:
        """The limit to refute, which the claim's own implies."""
        return self.claim.limit and self.claim.limit.without_rate

    @property
    def implied(self) -> str:
        """What a counterexample must break."""
        claim = self.claim
        bound = f"{claim.quantity} {'=' if claim.equality else '≤'} {claim.bound}"
        return _WORDS[self.limit] if self.limit else bound

    @property
    def coverage(self) -> str:
        count = len(self.settings)
        return f"in all {count} settings checked" if count > 1 else "in the one setting checked"

    def on_one_function(self, on: str = "", copies: int = 1) -> tuple[Statement, dict[Expr, fmpq]]:
        """The claim as one about a smooth function, and a number for each parameter left open.

        A claim about finite sums is narrowed to copies of one row, if `on` gives its class.
        """
        if not (self.claim.finite_sum if on else self.claim.smooth):
            raise Unproved("a run on one function refutes only a bound that speaks of such runs")
        if len(self.settings) > 1:
            raise InputError(
                "this kind takes one setting: give each parameter and reading one value"
            )
        (settings,) = self.settings
        if on:
            statement = resolve(self.claim, self.method, settings.readings)
            narrowed = on_one_row(statement, settings, on, copies)
            return resolve(narrowed, method_of(narrowed), settings.readings), {}
        values = settings.definitions
        if any(value.value is None for value in values.values()):
            raise InputError("a parameter that the claim leaves open takes a plain number")
        statement = resolve(self.claim, self.method, settings.readings)
        return statement, {name: rational(value.label) for name, value in values.items()}

    def label(self, *some: Settings) -> str:
        """What tells some of the settings from the others."""
        texts, shared = [settings.texts for settings in some], self._shared
        choices = {k: dict.fromkeys(text[k] for text in texts) for k in texts[0] if k not in shared}
        return ", ".join(f"{k}={' or '.join(v)}" for k, v in choices.items()) or "Result"

    @cached_property
    def _shared(self) -> dict[str, str]:
        first = self.settings[0]
        same = [k for k, v in first.values.items() if all(s.values[k] == v for s in self.settings)]
        same += [k for k in first.readings if len({s.readings[k] for s in self.settings}) == 1]
        return {name: value for name, value in first.texts.items() if name in same}

    def describe(self) -> list[str]:
        claim = self.claim
        origin = "from the ledger" if claim.id in LEDGER else "as the file states it"
        values = self._shared
        if claim.smooth:
            fixed = resolve(claim, self.method, self.settings[0].readings).fixed
            values = {
                k.label: written(v) for k, v in fixed.items() if k.op is op.PARAMETER
            } | values
        shared = ", ".join(f"{name}={value}" for name, value in values.items())
        # The ledger's definitions for a limit serve only the yardstick of measured runs.
        defined = {} if claim.limit and claim.id in LEDGER else claim.definitions
        whose = " as the file states it" if isinstance(claim.method, Rule) else ""
        lines = [
            f"Claim {claim.id}, {origin}. {claim.statement}",
            f"Method: {self.method.name}{whose}" + (f", with {shared}." if shared else "."),
            *(stated_methods.describe(own, [{}]) if isinstance(own := claim.method, Rule) else ()),
            *([f"It is about every L-smooth, {claim.setting} function."] if claim.smooth else []),
            *(f"It assumes that {words}: {test}" for words, test in claim.assumptions.items()),
            *(f"It defines {k} = {v}" for k, v in defined.items()),
            f"It implies that {self.implied}",
            *([f"Caveat: {claim.caveat}"] if claim.caveat else []),
        ]
        return [" ".join(line.split()) for line in lines]


def _without_comments(content: Any) -> Any:
    """The parser reads nothing after a #, so nothing after one may be printed."""
    if isinstance(content, dict):
        return {key: _without_comments(value) for key, value in content.items()}
    if isinstance(content, list):
        return list(map(_without_comments, content))
    return one_line(content) if isinstance(content, str) and "#" in content else content


def read_subject(fields: Fields) -> Subject:
    formulas_in = {k: v for k, v in fields.content.items() if k in ("statement", "parameters")}
    fields = Fields(fields.content | _without_comments(formulas_in), "the certificate")
    claim = read_claim(fields)
    method = method_of(claim)
    readings = claim.covered_readings(method)
    given = fields.part("parameters")
    given.only(method.defaults)
    formulas: dict[str, Sequence[str]] = {}
    for name, value in given.content.items():
        listed = items(value, name, MAX_SETTINGS) if isinstance(value, list) else [value]
        formulas[name] = [text(item, name) for item in listed]
    if prod(map(len, [*formulas.values(), *readings.values()])) > MAX_SETTINGS:
        raise InputError(f"parameters and readings may make at most {MAX_SETTINGS} settings")
    constants = ["t", "s", *finite_sum.CONSTANTS] if claim.finite_sum else ["t"]
    choices = {name: list(dict.fromkeys(listed)) for name, listed in (formulas | readings).items()}
    every = [dict(zip(choices, chosen, strict=True)) for chosen in product(*choices.values())]
    if claim.smooth:
        settings = [_unknown_parameters(claim, method, chosen) for chosen in every]
    else:
        settings = [choose_settings(method, c, constants, claim.finite_sum) for c in every]
    return Subject(claim, method, tuple(settings))


def _unknown_parameters(claim: Claim, method: Rule, chosen: Mapping[str, str]) -> Settings:
    """On a smooth function, a file gives a number to each parameter that the claim leaves open."""
    readings = choose_readings(method, chosen)
    fixed = resolve(claim, method, readings).fixed
    free = [name for name in method.defaults if op.PARAMETER.named(name) not in fixed]
    if set(free) != set(chosen) - set(readings):
        raise InputError(f"parameters must give just those left open: {', '.join(free) or 'none'}")
    values = {name: parse_number(chosen[name], f"parameter {name}") for name in free}
    return Settings(values, readings, method.requirements)


def stated_claim(name: str, method: str | Rule, stated: Fields, **sides: Any) -> Claim:
    """With the fields that proofs and certificates state alike."""
    if not isinstance(equality := stated.content.get("equality", False), bool):
        raise InputError("equality is true or false")
    tables: dict[str, Any] = {key: stated.texts(key) for key in TABLES}
    claim = Claim(id=name, method=method, equality=equality, **tables, **sides)
    if claim.parameters and not claim.smooth:
        raise InputError("a statement fixes parameters only on a smooth function")
    # A reader of the file would apply these definitions where the checker does not.
    if claim.finite_sum and claim.quantity in (*claim.definitions, *method_of(claim).defaults):
        raise InputError(f"on a finite sum, {claim.quantity} cannot be given another meaning")
    for place, formula in enumerate(claim.definitions.values()):
        later = list(claim.definitions)[place:]
        for used in claim.expression(formula).find(op.NAME):
            if used.label in later:
                raise InputError(f"{claim.id}: {used.label} is used before it is defined")
    return claim


def read_claim(fields: Fields) -> Claim:
    """The claim that a file names or states, with its method."""
    name = fields.text("claim")
    if not re.fullmatch(r"[A-Za-z0-9/_.+-]{1,100}", name):
        raise InputError("a claim's id has up to 100 letters, digits and signs from / _ . + -")
    if name in LEDGER:
        if "statement" in fields.content:
            raise InputError(f"the ledger states {name}, so the file must not")
        return LEDGER[name]
    if "statement" not in fields.content:
        raise InputError(f"{name} is not in the ledger, so the file needs a statement")
    stated = fields.part("statement")
    stated.only(("method", *stated_rules.FIELDS, *STATEMENT))
    method: str | Rule = stated.text("method")
    if set(stated_rules.FIELDS) & set(stated.content):
        if not name.startswith(stated_rules.PREFIX):
            raise InputError(f"the file states its rule, so claim must begin {stated_rules.PREFIX}")
        method = stated_rules.read_rule(stated, fields.part("parameters").content)
    elif method not in _BUILT_IN:
        raise unknown("built-in method", str(method), _BUILT_IN)
    on = stated.text("on") if "on" in stated.content else None
    online = method not in PROGRAMS and on != "finite-sum"
    quantity, limit = ("regret", Limit.NO_REGRET) if online else ("gap", Limit.NO_GAP)
    if "quantity" in stated.content or on:
        quantity = stated.text("quantity") if "quantity" in stated.content else ""
    is_bound = {"bound", "quantity"} & set(stated.content) or on not in (None, "finite-sum")
    side = {"bound": stated.text("bound")} if is_bound else {"bound": 0, "limit": limit}
    return stated_claim(name, method, stated, on=on, quantity=quantity, **side)


def about(claim: Claim, readings: Mapping[str, str]) -> dict[str, Any]:
    """The fields `claim` and `statement`, which `read_claim` reads back.

    They limit the claim to these `readings`. A rule that is not built in needs one of each.
    """
    if LEDGER.get(claim.id) is claim:
        return {"claim": claim.id}
    gap_vanishes = claim.finite_sum and claim.limit and claim.limit.without_rate == Limit.NO_GAP
    if claim.limit and not gap_vanishes:
        raise InputError(f"{claim.id}: a file can state a bound of your own, but not a limit")

    chosen = {**claim.readings, **readings}
    rule = find_method(claim.method)
    statement: dict[str, Any] = {"method": rule.name}
    name = re.sub(r"[^A-Za-z0-9/_.+-]", "_", claim.id)[:90] or "claim"
    if _BUILT_IN.get(rule.name) is not rule:
        statement |= stated_rules.definition(rule, choose_readings(rule, chosen))
        name, chosen = stated_rules.PREFIX + name.removeprefix(stated_rules.PREFIX), {}
    statement |= statement_fields(replace(claim, readings=chosen))
    if gap_vanishes:
        del statement["quantity"], statement["bound"]
    return {"claim": stated_rules.PREFIX + name if name in LEDGER else name, "statement": statement}


def statement_fields(claim: Claim) -> dict[str, Any]:
    """What a claim asserts of its method, as a file has it."""

    def lines(formulas: Mapping[str, Formula]) -> dict[str, str]:
        found: dict[str, str] = {}
        for name, formula in formulas.items():
            words = " ".join(str(name).split())
            while words in found:  # Otherwise the file would lose an assumption.
                words += "'"
            found[words] = one_line(formula)
        return found

    optional = {
        "equality": claim.equality,
        "parameters": lines(claim.parameters) if claim.smooth else {},
        "assumptions": lines(claim.assumptions),
        "definitions": lines(claim.definitions),
        "readings": dict(claim.readings),
    }
    sides = {"quantity": one_line(claim.quantity), "bound": one_line(claim.bound)}
    return {"on": claim.setting, **sides, **{k: v for k, v in optional.items() if v}}


def one_line(formula: Formula) -> str:
    """Without a comment, which the parser would not read."""
    if not isinstance(formula, str):
        return written(parse(formula, ""))
    return " ".join(formula.partition("#")[0].split())
