"""The claim and the method as a proof's file states them, read and shown to the reader."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from theory.catalogue import method_of, readings_of
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Role
from theory.expressions import operations as op
from theory.expressions.formulas import parse
from theory.expressions.printing import written
from theory.methods.graph import Draw, Entries, Graph, Law, Loop
from theory.methods.rule import Rule
from theory.settings import finite_sum, resolve
from verify.kernel import stated_methods
from verify.kernel.fields import MAX_ENTRIES, Fields, items, text
from verify.kernel.proofs.files import Table
from verify.kernel.proofs.premises import MOST_CASES
from verify.kernel.subject import STATEMENT, TABLES, stated_claim


def read_claim(fields: Fields, table: Table) -> Claim:
    stated, listed = fields.part("statement"), fields.part("method")
    stated.only(STATEMENT)
    sides = {key: stated.text(key) for key in ("on", "quantity", "bound")}
    claim = stated_claim(fields.text("claim"), _read_method(listed, table), stated, **sides)
    tables = [sides, *map(stated.texts, TABLES), *map(listed.texts, ("defaults", "requires"))]
    if any("#" in formula for formulas in tables for formula in formulas.values()):
        raise InputError(
            "a formula cannot hold #, since what follows it would be printed but not read"
        )
    return claim


def _read_method(fields: Fields, table: Table) -> Rule:
    fields.only(("name", "defaults", "requires", "readings", "graphs"))
    readings = {
        name: tuple(text(choice, name) for choice in items(choices, name, MOST_CASES))
        for name, choices in fields.part("readings").content.items()
    }
    rows = items(fields.get("graphs"), "graphs", MOST_CASES)
    graphs = {
        chosen: _read_graph(Fields(row, "a graph"), table)
        for chosen, row in zip(product(*readings.values()), rows, strict=True)
    }
    parameters = fields.texts("defaults"), fields.texts("requires")
    return stated_methods.stated_method(fields.text("name"), *parameters, readings, graphs)


def _read_graph(fields: Fields, table: Table) -> Graph:
    def entries(part: Fields, key: str) -> Entries:
        places = part.part(key).content
        return tuple((name, table.quantity(place)) for name, place in places.items())

    def draw(row: Any) -> Draw:
        name, law, size, in_loop = row
        variable = op.DRAW.named(text(name, "a draw"))
        return Draw(variable, Law[law], table.quantity(size), in_loop is True)

    fields.only(("step", "state", "draws", "loop"))
    rows = items(fields.get("draws"), "draws", MAX_ENTRIES) if "draws" in fields.content else ()
    inner = None
    if (loop := fields.part("loop")).content:
        sizes = table.quantity(loop.get("length")), table.quantity(loop.get("kept"))
        inner = Loop(*sizes, entries(loop, "first"), entries(loop, "following"))
    step = table.quantity(fields.get("step"))
    return Graph(step, entries(fields, "state"), tuple(map(draw, rows)), inner)


def describe(claim: Claim) -> Iterator[str]:
    """All that the theorem rests on, but for the axioms of its setting."""
    rule = claim.method
    assert isinstance(rule, Rule)
    every = readings_of(claim)
    yield from stated_methods.describe(rule, every)
    unchanging = finite_sum.counts(method_of(claim)) if claim.finite_sum else []
    if claim.smooth:
        stated = resolve(claim, rule, every[0])
        values = {k.label: written(v) for k, v in stated.fixed.items() if k.op is op.PARAMETER}
        yield from (f"It takes {k} = {v}." for k, v in {**values, **claim.parameters}.items())
        unchanging = [name for name in rule.defaults if name not in values]
        if not stated.noisy:
            yield "The gradients have no noise."
    if unchanging:
        yield f"It takes {' and '.join(unchanging)} to be the same in every step."
    yield from (f"The claim assumes {test}" for test in claim.assumptions.values())
    yield from (f"It defines {name} = {value}" for name, value in claim.definitions.items())
    sign = "=" if claim.equality else "≤"
    quantity, bound = (
        f"({side})" if parse(side, claim.id).op.role == Role.CONDITION else side
        for side in (claim.quantity, claim.bound)
    )
    yield f"On every {claim.setting} problem, {quantity} {sign} {bound}"
