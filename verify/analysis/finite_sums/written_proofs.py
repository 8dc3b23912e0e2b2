"""The ledger's theorems about loops, for any program of which their proofs check."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from theory.catalogue import method_of
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.ledger import LEDGER
from theory.settings import resolve
from verify.analysis.finite_sums.classes import Sums
from verify.prover import check_proof


class Applies(NamedTuple):
    original: Claim
    file: dict[str, Any]
    bound: Expr
    """On the gap after s rounds, in gap_0 and σ."""

    @property
    def factor(self) -> Fraction | None:
        """That of a round, if the bound is a multiple of factor^s with a factor below 1."""
        powers = [node for node in self.bound.find(op.POWER) if node.args[1] is op.OUTER_ROUND]
        rest = self.bound.substitute(dict.fromkeys(powers, op.ZERO))
        if len(powers) != 1 or folded(rest, defined=True) is not op.ZERO:
            return None
        base = powers[0].args[0].value
        return base if base is not None and 0 <= base < 1 else None


def applying(sums: Sums) -> Iterator[Applies]:
    """Each whose assumptions hold on the whole class."""
    values, readings = sums.constants | sums.settings.definitions, sums.settings.readings
    if any(value.variables for value in sums.settings.values.values()):
        return
    for original in LEDGER.values():
        if not (original.finite_sum and original.proof and not original.equality):
            continue
        if set(method_of(original).defaults) != set(sums.method.defaults):
            continue
        claim = replace(original, id=sums.converges.id, method=sums.method, readings=readings)
        stated = resolve(claim, sums.method, readings)
        assumed = op.AND(op.TRUE, *stated.assumptions.values())
        steady = dict.fromkeys(assumed.find(op.CONSTANT), op.ONE)
        if folded(assumed.substitute(steady).substitute(values)) is not op.TRUE:
            continue
        try:
            checked = check_proof(claim, keep=True)
        except InputError:
            return
        if checked.file:
            yield Applies(original, checked.file, folded(stated.bound.substitute(values)))
