"""Every axiom, and every step of every proof, tried on numbers."""

import random
import re

import numpy as np
import pytest
from folders import ROOT

import optaudit
from optaudit import Claim, InputError
from theory.expressions import operations as op
from theory.settings import axioms, finite_sum, online, smooth
from theory.settings.axioms import Sort
from verify.kernel.proofs import terms
from verify.kernel.proofs.facts import Known
from verify.kernel.proofs.language import quantity, statement
from verify.kernel.proofs.premises import cases
from verify.prover.small_runs import OnlineRun, small_runs

ONLINE = {
    Sort.SCALAR: ["alpha", "-2", "norm(g)", "dot(g, x - u)", "1/3", "3"],
    Sort.VECTOR: ["g", "x - u", "prev(m)", "s - 2*g"],
    Sort.WHOLE: ["t", "t - 2", "0", "3"],
}
FINITE_SUM = {
    Sort.SCALAR: ["1", "1", "step", "norm(a)"],
    Sort.VECTOR: ["x", "snap", "u", "x + a"],
    Sort.KNOWN: ["x", "snap", "u", "x - slope"],
    Sort.WHOLE: ["t", "1", "2", "4"],
}
AXIOMS = [("online", name) for name in online.AXIOMS]
# test_sampled_steps.py tries those that speak only of methods without a loop.
OF_LOOPS = [k for k, v in finite_sum.AXIOMS.items() if v.needs not in ("no loop", "table")]
AXIOMS += [("finite-sum", name) for name in OF_LOOPS if name not in axioms.ALGEBRA]
METHODS = ["sgdmnorm", "sgdmnorm-adam", "bsug", "bsug-anchored", "svrg"]


def settings_of(method):
    finite = (
        {"quantity": "gap", "assumptions": {"": "constant(step)"}} if "sgdm" not in method else {}
    )
    return list(cases(Claim(id="x", method=method, bound="0", **finite)))


def instances(name, premises, choose):
    """The axiom under its own premise, with a few choices of formulas."""
    pools = ONLINE if premises.claim.online else FINITE_SUM
    pools = pools | {Sort.ANY: pools[Sort.SCALAR] + pools[Sort.VECTOR]}
    pools[Sort.TEST] = ["t > 1", "x < u"]
    sorts = premises.statement.setting.axioms[name].letters.values()
    for _ in range(6 if sorts else 1):
        readers = (statement if sort == Sort.TEST else quantity for sort in sorts)
        texts = (choose(pools.get(sort, ["u"])) for sort in sorts)
        values = [read(text, premises.names) for read, text in zip(readers, texts, strict=True)]
        try:
            yield premises.instance(name, values)
        except InputError:
            return


@pytest.fixture(scope="module")
def worlds():
    found = []
    for premises in (premises for method in METHODS for premises in settings_of(method)):
        count = 4 if premises.claim.online else 2
        runs = small_runs(premises, count, d=2, box=0.3, seed=len(found))
        found.append((premises, list(runs)))
    return found


@pytest.mark.parametrize(("setting", "name"), AXIOMS)
def test_an_axiom_holds_wherever_the_kernel_allows_it(setting, name, worlds):
    choose, applied = random.Random(name).choice, 0
    for premises, runs in worlds:
        if premises.claim.setting == setting:
            for known in instances(name, premises, choose):
                broken = [(run, op.NOT(i)) for run in runs for _, i in run.breaks(known)]
                assert not any(finite(*pair) for pair in broken)
                # Its negation must break, or else the test met no number that the axiom speaks of.
                negated = Known(known.conditions, op.NOT(known.formula))
                defined = [i for run in runs for _, i in run.breaks(negated) if finite(run, i)]
                applied += len(defined)
    assert applied


def is_open(comparison):
    """Whether it stands within a sum, and so has no value of its own."""
    return comparison.has(op.INDEX) and not comparison.has(op.SERIES, terms.EXTREME)


def finite(run, negation):
    """Whether nothing in it is infinite, or a power that has underflowed."""
    if any(np.any((run(n) == 0) & (run(n.args[0]) > 0)) for n in negation.find(op.POWER)):
        return False
    comparisons = [c for c in negation.find(op.AT_MOST, op.LESS, op.EQUAL) if not is_open(c)]
    return all(np.isfinite(run(side)).all() for c in comparisons for side in c.args)


def test_small_runs_are_those_of_the_simulator():
    premises = settings_of("sgdmnorm")[0]
    for seed in range(3):
        run = OnlineRun(premises, np.random.default_rng(seed), 1, np.inf)
        rounds, c, b = run._horizon, run._weights[:, 0], run._kinks[:, 0]
        (simulated,) = optaudit.simulate(
            "sgdmnorm",
            data=(c[:rounds, None], (c * b)[:rounds]),
            loss="absolute",
            parameters=[{name: optaudit.t.__class__(e) for name, e in run._schedules.items()}],
        )
        assert simulated.iterate == pytest.approx(run._entry("x", rounds + 1)[0], rel=1e-9)


def test_the_manual_lists_every_axiom_as_it_is():
    page = (ROOT / "docs" / "axioms.md").read_text("utf-8")
    listed = set(re.findall(r"^\| `([^`]+)` \| `([^`]+)` \|", page, re.MULTILINE))
    tables = (online.AXIOMS, finite_sum.AXIOMS, *smooth.AXIOMS.values())
    assert listed == {(name, axiom.statement) for table in tables for name, axiom in table.items()}
