"""Proofs, certificates and runs read a claim alike, so their verdicts never clash."""

import random
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import optaudit
from optaudit import Claim, InputError, rule
from verify.kernel import recheck_content
from verify.kernel.proofs.premises import cases
from verify.prover import check_proof

SETTINGS = {"alpha": "0.1/sqrt(t)", "beta": "0.5"}
ROWS, HORIZON = [[1, 2], [3, -1]], 5


def refutes(statement, parameters=SETTINGS, claim="mine"):
    """Whether a short run on losses with a common minimiser does."""
    head = {"format": "optaudit-certificate", "version": 1, "kind": "common-minimiser"}
    run = {"rows": ROWS, "labels": [3, 2], "comparator": [1, 1], "start": [0, 0]}
    about = {"claim": claim, "statement": statement, "parameters": parameters}
    return recheck_content(head | run | about | {"horizon": HORIZON}).holds


def proves(proof=lambda p: p.conclude(), **fields):
    return check_proof(Claim(id="c", proof=proof, **fields)).proves


def by_convexity(p):
    with p.given("t >= 1"):
        convex = p.axiom("convexity")
        moved = p.rule("m == beta*prev(m) + (1 - beta)*g")
    p.conclude(convex.at(t="T"), moved.at(t="T").inside("dot(_, g)"))


# The terms in a row are equal, or ordered, or might be taken to be so.
FAMILIES = [
    ["0.1 + 0.2", "0.3", "0.301", "at(t, 1)*0.3"],
    ["T", "t", "sum(1)", "prev(t) + 1", "peak(t)", "sum(T)/T", "upto(1, T - 1)", "prev(T)"],
    ["alpha", "at(alpha, 1)", "peak(alpha)", "least(alpha)", "next(alpha)", "sum(alpha)/T"],
    ["sum(alpha)", "upto(alpha)", "upto(alpha, T - 1) + alpha", "T*alpha", "prev(sum(alpha))"],
    ["G", "norm(g)", "peak(norm(g))", "at(norm(g), 1)", "norm(prev(g))", "max_norm(g)"],
    ["D", "norm(x - u)", "at(norm(x - u), 1)", "norm(u)", "D_inf", "prev(D)"],
    ["excess", "dot(g, x - u)", "peak(excess)", "least(excess)", "prev(excess)", "loss"],
    ["regret", "sum(excess)", "upto(excess)", "prev(upto(excess))", "learner_loss - best_loss"],
    ["dot(m, g)", "beta*dot(prev(m), g) + (1 - beta)*dot(g, g)", "dot(at(m, 0), g)", "0"],
    ["constant(alpha)", "constant(beta)", "1", "0", "G/G", "(T - T)**0"],
    ["sum(norm(g))", "sum(norm(prev(g)))", "T*G", "T*least(norm(g))", "norm(sum(g))"],
    ["regret", "sum(prev(excess))", "sum(dot(g, x - u))", "trivial", "T*peak(excess)"],
    ["G", "G_inf", "peak(norm(m))", "peak(norm(prev(m)))", "peak(norm(step)/alpha)"],
]
FORMS = ["{}", "{}", "-({})", "2*({})", "({}) + 1/T", "max({}, 0)", "where(T > 2, {}, 0)"]
ASSUMPTIONS = [{}, {}, {"fixed": "constant(beta)"}, {"long": "T >= 3"}, {"never": "T < 3 < G"}]


def random_statements(count):
    rng = random.Random(0)
    for _ in range(count):
        form, terms = rng.choice(FORMS), rng.sample(rng.choice(FAMILIES), 2)
        quantity, bound = map(form.format, terms)
        assumptions = rng.choice(ASSUMPTIONS)
        yield {"method": "sgdm", "quantity": quantity, "bound": bound, "assumptions": assumptions}


def test_no_claim_is_both_proved_and_refuted_or_contradicted():
    statements = list(random_statements(120))
    claims = [Claim(id=str(k), **statement) for k, statement in enumerate(statements)]
    data = np.array(ROWS, float), np.array([3.0, 2.0])
    options = {"data": data, "loss": "absolute", "rounds": HORIZON, "parameters": SETTINGS}
    findings = optaudit.regret("sgdm", claims=claims, **options).findings
    proved = {k for k, statement in enumerate(statements) if proves(by_convexity, **statement)}
    refuted = {k for k, statement in enumerate(statements) if refutes(statement)}
    verdicts = [findings[claim.id].verdict for claim in claims]
    contradicted = {k for k, verdict in enumerate(verdicts) if verdict == "contradicted"}
    assert [statements[k] for k in proved & (refuted | contradicted)] == []
    # The certificate plays this very run.
    assert [statements[k] for k in refuted if verdicts[k] == "supported"] == []
    assert min(map(len, (proved, refuted, contradicted))) >= 10


@pytest.mark.parametrize("name", ["u", "T", "G", "d"])
def test_a_parameter_does_not_enter_a_constant_that_is_defined_by_its_name(name):
    statement = {"method": "mine", "step": f"-alpha*{name}*g"}
    parameters = {"alpha": "0.001", name: "1/100"}
    assert not refutes(statement | {"bound": "trivial"}, parameters, "own/mine")
    assert refutes(statement | {"bound": "trivial/100"}, parameters, "own/mine")


def test_a_definition_cannot_stand_in_for_a_fact_about_the_method():
    with pytest.raises(InputError, match="cannot be the name"):
        Claim(id="c", method="sgdm", definitions={"constant(beta)": "0"}, bound="0")
    assert not proves(method="sgdm", quantity="constant(beta)", bound="0")
    assert proves(method="sgdm", quantity="constant(beta)", bound="1")


def test_the_constants_of_a_rule_are_exact_in_a_proof():
    @rule(alpha=0.1)
    def cancelling(g, state, alpha):
        state.v = 0.3 * (1e20 * g - 0.1 * g - 1e20 * g)
        return alpha * state.v

    def has_factor(factor):
        def proof(p):
            with p.given("t >= 1"):
                each = p.rule(f"dot(v, x) == {factor}*dot(g, x)")
            p.conclude(each.at(t="T"))

        sides = {"quantity": "dot(v, x)", "bound": f"{factor}*dot(g, x)"}
        return proves(proof, method=cancelling, equality=True, **sides)

    assert [*map(has_factor, ["-0.03", "0", "-0.030000000000000002"])] == [True, False, False]


@pytest.mark.parametrize(
    ("test", "holds"), [("0.7 + 0.1 >= 0.8", True), ("0.7 + 0.1 < 0.8", False)]
)
def test_decimals_are_exact_in_proofs_and_certificates_alike(test, holds):
    statement = {"method": "sgdm", "quantity": "at(alpha, 1)", "bound": "alpha"}
    statement["assumptions"] = {"either": f"{test} or constant(alpha)"}
    assert (refutes(statement), proves(**statement)) == (holds, not holds)


def test_a_run_is_held_to_a_requirement_on_t():
    brief = rule(alpha=0.1, requires=["t < 50"])(lambda g, alpha: -alpha * g)
    assert optaudit.regret(brief, "random", rounds=49).rounds == 49
    with pytest.raises(InputError, match="t = 50"):
        optaudit.regret(brief, "random", rounds=50)


def test_a_requirement_is_a_fact_only_in_the_cases_that_it_covers():
    needs = ["constant(beta) or alpha <= 1"]
    either = rule(alpha=0.1, beta=0.5, requires=needs)(lambda g, alpha, beta: -alpha * beta * g)
    claim = {"method": either, "quantity": "alpha", "bound": "1"}
    assert not proves(**claim)
    assert proves(**claim, assumptions={"it varies": "not constant(beta)"})


def test_state_is_zero_before_the_first_round_even_if_it_holds_a_schedule():
    @rule(alpha=0.1)
    def keeping(g, state, alpha):
        state.kept = 2 * alpha
        return -alpha * g

    def proof(p):
        p.conclude(p.rule("at(kept, 0) == 0"))

    first = {"method": keeping, "quantity": "at(kept, 0)", "bound": "0", "equality": True}
    lagged = first | {"quantity": "sum(prev(kept))", "bound": "2*alpha*(T - 1)"}
    claims = [Claim(id="first", **first), Claim(id="lagged", **lagged)]
    found = optaudit.regret(keeping, "random", rounds=20, parameters={"alpha": 1}, claims=claims)
    assert proves(proof, **first)
    assert [found.findings[claim.id].measured[-1] for claim in claims] == [0, 38]


@pytest.mark.parametrize("nothing", ["(1/(T - 5))**0", "at(0/t, 0)", "at(t/t, 0)", "0/(T - 5)"])
def test_a_bound_that_has_no_value_is_not_refuted(nothing):
    assert refutes({"method": "sgdm", "bound": "1"})
    with suppress(InputError):
        assert not refutes({"method": "sgdm", "bound": nothing})


def test_verdicts_need_no_sympy():
    program = """
import sys
sys.modules["sympy"] = None
import optaudit
from verify.kernel import STORED, recheck
print(optaudit.prove("sgdm/regret").to_json()["claims"][0]["verdict"])
print(recheck(STORED["sgdmnorm/common-minimiser-per-tensor"]).holds)
"""
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert found.stdout.split() == ["proved", "True"], found.stderr


def test_a_run_that_judges_a_claim_reads_a_table_as_proofs_do():
    """The table is never written again, so every step is the first one over."""

    @rule(step=0.01)
    def stale(x, f, state, t, step):
        state.table = optaudit.where(t == 1, f.table(x), state.table)
        return -step * f.mean(state.table)

    problem = optaudit.finite_sum("ridge", l2=0.5, start=1)
    claim = Claim(id="c", method=stale, quantity="gap", bound="gap_0")
    found = optaudit.converge(stale, problem, rounds=5, runs=1, claims=[claim])
    expected = problem.start - 5 * 0.01 * problem.gradient(problem.start)
    np.testing.assert_allclose(found.iterate, expected, atol=1e-12)


def test_on_a_finite_sum_all_evidence_takes_the_constants_for_bounds():
    """With every curvature 1, a step of 1/L is exact only if L is 1 too."""
    head = {"format": "optaudit-certificate", "version": 1, "claim": "exact"}
    head["statement"] = {"method": "gd", "on": "finite-sum", "bound": "0"}
    rows = {"kind": "equal-curvatures", "rows": 2, "curvature": 1, "rounds": 1}
    row = {"kind": "line", "one_row": "convex", "horizon": 1, "start": 1, "optimum": 0}
    for smoothness in (1, 2):
        for example in (rows, row | {"shares": [f"1/{smoothness}"]}):
            checked = recheck_content(head | example | {"constants": {"L": smoothness}})
            assert checked.holds == (smoothness > 1)


def test_no_proof_speaks_of_a_draw_with_infinitely_many_outcomes():
    """So on a finite sum every expectation is finite, as the kernel takes it to be."""

    @rule()
    def lingering(x, f, state):
        state.w = x
        for _ in optaudit.steps(optaudit.geometric(3)):
            state.w -= f.grad(state.w, f.draw())
        return state.w - x

    with pytest.raises(InputError, match="may draw nothing else"):
        next(cases(Claim(id="c", method=lingering, quantity="gap", bound="gap")))
