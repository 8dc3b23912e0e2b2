"""`analyze` on finite sums."""

import random
import re
from dataclasses import replace
from fractions import Fraction
from functools import cache

import pytest
from commands import run
from flint import arb, ctx

import optaudit
from optaudit import Claim, InputError, coin, rule, steps, where
from theory.catalogue import find_finite_sum_method, method_of
from theory.expressions import operations as op
from theory.expressions.evaluation import approximate
from theory.expressions.formulas import parse
from theory.methods.parameters import choose_settings, whole
from theory.settings import finite_sum, resolve
from verify.analysis.finite_sums import seek_proof, slow_sums
from verify.decisions import proof_searches
from verify.falsifier.small_sums import seek_counterexample
from verify.kernel import recheck_content
from verify.kernel.equal_curvatures import Products
from verify.kernel.moments import Moments, Work
from verify.kernel.quadratic_sums import QuadraticSum, filled
from verify.prover import check_proof


@cache
def answer(method, n=100, each=False, **more):
    own = {name: more.pop(name) for name in ("mu", "L", "sigma") if name in more}
    found = optaudit.analyze(method, "finite-sum", n=n, each=each, parameters=more, **own)
    return found.settings["finite-sum"]


@pytest.mark.parametrize(
    ("method", "n", "each", "reference"),
    [
        ("saga", 5, True, 0.934505),
        ("saga", 5, False, 0.971932),
        ("saga", 100, True, 0.993166),
        ("saga", 100, False, 0.995164),
        ("l-svrg", 5, True, 0.966945),
        ("l-svrg", 5, False, 0.977568),
        ("l-svrg", 100, True, 0.990707),
        ("l-svrg", 100, False, 0.992118),
    ],
)
def test_the_rate_is_at_least_as_good_as_that_of_an_independent_program(method, n, each, reference):
    found = answer(method, n, each)
    assert found.verdict == "proved"
    assert found.figures["lower"] <= found.figures["upper"] <= reference**0.5 + 1e-5
    assert all(recheck_content(content).holds for content in found.files.values())


@pytest.mark.parametrize("n", [5, 100, 10**4, 10**6])
def test_it_beats_the_published_rates(n):
    assert answer("saga", n, True).figures["upper"] ** 2 < 1 - min(1 / (4 * n), 1 / 30)
    assert answer("l-svrg", n).figures["upper"] ** 2 < 1 - min(1 / (2 * n), 1 / 60)


@pytest.mark.parametrize("smoothness", [1e-6, 3e5])
def test_the_rate_depends_on_kappa_alone(smoothness):
    scaled = answer("l-svrg", L=smoothness).figures
    assert scaled == pytest.approx(answer("l-svrg").figures, abs=1e-5)


def test_the_proof_is_no_longer_for_a_million_rows():
    few, many = (answer("saga", n, True).files[""]["cases"][0] for n in (100, 10**6))
    assert len(many) < 1.2 * len(few)


def variant(step, gain, chance, momentum, table):
    @rule(name="variant")
    def method(x, f, state, t):
        i = f.draw()
        if table:
            state.table = where(t == 1, f.table(x), state.table) if table == "full" else state.table
            known, mean = state.table[i], f.mean(state.table)
            state.table[i] = f.grad(x, i)
        else:
            w = where(t == 1, x, state.w)
            known, mean = f.grad(w, i), f.grad(w)
            state.w = where(coin(chance), x, w)
        state.v = momentum * state.v + gain * (f.grad(x, i) - known) + mean
        return -step * state.v

    return method


@pytest.mark.parametrize("seed", range(12))
def test_no_proved_bound_is_broken_by_exact_means_on_quadratics(seed):
    choose = random.Random(seed).choice
    table, each = ("", "full", "empty")[seed % 3], seed % 2 == 0
    method = variant(
        choose([0.1, 0.3]), choose([1, 0.5]), choose([0.2, 0.7]), choose([0, 0.3]), table
    )
    found = answer(method, 3, each, mu=0.25)
    assert found.verdict == "proved"
    assert found.figures["lower"] <= found.figures["upper"]
    quarter = Fraction(1, 4)
    shapes = [(quarter,) * 3, (1, 1, 1), (1, quarter, quarter)] + [(3 * quarter, 0, 0)] * (not each)
    for curvatures in shapes:
        problem = QuadraticSum(tuple(map(Fraction, curvatures)), (0, 5, -2), Fraction(3))
        values = problem.values(choose_settings(method, {}, finite_sum.CONSTANTS))
        moments = Moments(filled(method.graph({}), values), problem, Work(10**9))
        names = {op.NAME.named(k.label): v for k, v in values.items()}
        bound = parse(found.theorem.bound, "the bound").substitute(names)
        for rounds in range(1, 25):
            moments.advance()
            square = 2 * float(moments.error()[0]) / problem.curvature
            now = bound.substitute({op.NAME.named("t"): parse(3 * rounds, "t")})
            assert square <= approximate(now)


def test_a_proof_is_of_its_own_program_and_class_only():
    theorem = answer("saga", 100, True).theorem
    assert check_proof(theorem).proves
    weaker = {k: v for k, v in theorem.assumptions.items() if "mu_each" not in v}
    other = {k: v.replace("n == 100", "n == 101") for k, v in theorem.assumptions.items()}
    assert not check_proof(replace(theorem, assumptions=weaker)).proves
    assert not check_proof(replace(theorem, assumptions=other)).proves


def test_noise_refutes_sgd_for_any_n_and_its_floor_is_bounded():
    found = answer("sgd", 10**9, sigma=2)
    assert (found.verdict, set(found.files)) == ("refuted", {"", "floor", "rounder"})
    # On (w - b)²/20 the floor is α²σ²/(1 - (1 - αμ)²).
    exact = 4 / 16 / (1 - (1 - 1 / 40) ** 2)
    assert exact <= found.figures["floor"] <= 3 * exact
    assert answer("sgd", batch=100).verdict == "proved"


def test_a_long_step_is_refuted():
    assert answer("saga", step=1.5).verdict == "refuted"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"factor": "0.997"}, "shrinks faster"),
        ({"rows": 99}, "n is 100"),
        ({"curvature": "2"}, "L <= 1"),
        ({"curvature": "1/20"}, "mu >= 0.1"),
    ],
)
def test_an_altered_lower_bound_is_rejected(changes, reason):
    checked = recheck_content(answer("saga").files["lower"] | changes)
    assert not checked.holds
    assert reason in checked.reason


def test_the_lower_bound_of_gradient_descent_is_its_factor():
    assert answer("gd").figures == pytest.approx({"upper": 0.9, "lower": 0.9}, abs=1e-5)


def test_bsug_is_refuted_and_gets_its_neighbourhood():
    found = answer("bsug", 20)
    assert (found.verdict, list(found.details)) == ("refuted", ["bsug/neighbourhood"])
    assert all(recheck_content(content).holds for content in found.files.values())


@pytest.mark.parametrize(("gain", "verdict"), [(1, "proved"), (2, "inconclusive")])
def test_a_written_proof_applies_to_a_program_by_any_name(gain, verdict):
    @rule(inner="500", step="0.1/L", requires=["step > 0", whole("inner")])
    def mine(x, f, state, inner, step):
        state.y, mean = x, f.grad(x)
        for _ in steps(inner, keep=optaudit.uniform(inner) - 1):
            i = f.draw()
            state.y = state.y - step * (gain * mean + f.grad(state.y, i) - f.grad(x, i))
        return state.y - x

    found = answer(mine, 1000)
    assert found.verdict == verdict
    assert found.figures == ({"upper": pytest.approx(0.5 ** (1 / 1000))} if gain == 1 else {})


def test_a_written_proof_does_not_apply_beyond_its_assumptions():
    assert answer("svrg", 1000, inner=10).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("method", "more", "words"),
    [
        ("fista", {"beta": 0}, "prox"),
        ("sgd", {"step": "1/t"}, "step = 1/t is not one rational number"),
        ("signsgd", {"batch": 5}, "not linear"),
    ],
)
def test_a_method_out_of_reach_is_told_why(method, more, words):
    found = answer(method, **more)
    assert found.verdict == "inconclusive"
    assert words in found.reason


def test_a_parameter_that_the_class_rules_out_is_an_error():
    with pytest.raises(InputError, match="batch"):
        answer("saga", 5, batch=6)


def test_the_theorem_says_what_it_assumes():
    _, out, _ = run("analyze saga --on finite-sum --each --n 5")
    text = " ".join(out.split())
    assert "Let each loss be μ-strongly convex too" in text
    assert "E[‖x[T + 1] - x*‖²] ≤" in text


@rule(step="1/(4*L)")
def oddly_named(x, f, state, t, step):
    i = f.draw()
    state.start = where(t == 1, f.table(x), state.start)
    state.table = state.table / 2 + f.grad(x, i) - state.start[i] + f.mean(state.start)
    state.start[i] = f.grad(x, i)
    return -step * state.table


def test_a_state_may_have_the_names_that_proofs_use():
    (found,) = optaudit.analyze(oddly_named, "finite-sum", n=5).to_json()["settings"]
    assert found["verdict"] == "proved"
    assert "start[t][j] = ∇f[j](x[t]) if j = i, and otherwise start[t - 1][j]" in found["theorem"]
    assert "‖start[t - 1][j] - ∇f[j](x*)‖²" in found["proof"]
    assert "table[t] = " in found["theorem"]


@pytest.mark.parametrize(
    ("method", "parameters", "lines"),
    [
        (
            "saga",
            {"batch": 4},
            [
                "Run saga with batch = 4, step = 1/3, from table[0][j] = ∇f[j](x[1]) for every "
                "row j. In step t:",
                "table[t][j] = ∇f[j](x[t]) if j ∈ I, and otherwise table[t - 1][j]",
                "direction[t] = ∇f[I](x[t]) - table[t - 1][I] + (Σ_j table[t - 1][j])/n",
            ],
        ),
        ("l-svrg", {}, ["w[t] = x[t] if c = 1, and otherwise w[t - 1]"]),
    ],
)
def test_a_theorem_reads_as_a_paper_would_have_it(method, parameters, lines):
    (found,) = optaudit.analyze(method, "finite-sum", parameters=parameters).to_json()["settings"]
    assert set(lines) <= set(found["theorem"].splitlines())
    shown = found["theorem"] + found["proof"] + found["latex"]
    assert not re.search(r"where|store|series|table_|\bu\b|\bP\b", shown)


def test_a_parameter_with_such_a_name_is_refused_by_name():
    hot = rule(T=0.5)(lambda x, f, T: -T * f.grad(x))
    assert "their own T" in answer(hot).reason


def claim_of(bound, quantity="squared_distance", method="saga", **more):
    tests = ["n == 5", "L == 1", "kappa == 10", "batch == 1", "step == 1/(3*L)", "constant(step)"]
    assumed = {test: test for test in tests} | more
    return Claim(
        id="mine",
        method=method,
        on="finite-sum",
        quantity=quantity,
        bound=bound,
        assumptions=assumed,
    )


@pytest.mark.parametrize(
    ("claim", "is_found"),
    [
        (claim_of("2*0.98**t*distance_0**2"), True),
        (claim_of("2*0.95**t*distance_0**2"), False),
        (claim_of("2*0.95**t*distance_0**2", each="mu_each == mu"), True),
        (claim_of("0.5*0.98**t*distance_0**2"), False),
        (claim_of("2*kappa*(1 - mu/(10*L))**(2*t)*gap_0", "gap"), True),
        (claim_of("0.99**t*distance_0**2 + 9*sigma**2", method="sgd"), True),
        (claim_of("0.99**t*distance_0**2 + sigma**2", method="sgd"), False),
        (claim_of("0.99**t*distance_0**2 - sigma**2"), False),
        (claim_of("distance_0**2/t"), False),
    ],
)
def test_a_given_bound_is_proved(claim, is_found):
    found = seek_proof(resolve(claim, method_of(claim), {}))
    assert bool(found) == is_found
    assert not found or check_proof(found).file


@pytest.mark.parametrize(
    ("left_out", "named"),
    [
        ("constant(step)", "constant(step)"),
        ("n == 5", "n == a number"),
        ("L == 1", "L == a number, mu == a number, step == a number"),
    ],
)
def test_an_assumption_that_the_search_lacks_is_named(left_out, named):
    claim = claim_of("2*0.98**t*distance_0**2")
    fewer = {words: test for words, test in claim.assumptions.items() if test != left_out}
    attempt = proof_searches.seek_proof(replace(claim, assumptions=fewer))
    assert attempt.reason.endswith(f"also assume {named}")


@pytest.mark.parametrize(
    ("claim", "is_false"),
    [
        (claim_of("2*0.95**t*distance_0**2", each="mu_each == mu"), False),
        (claim_of("2*0.93**t*distance_0**2", each="mu_each == mu"), True),
        (claim_of("2*0.95**t*gap_0", "gap"), False),
        (claim_of("0.5*0.95**t*gap_0", "gap"), True),
        (claim_of("0.99**t*distance_0**2 + 9*sigma**2", method="sgd"), False),
        (claim_of("0.99**t*distance_0**2 + sigma**2", method="sgd"), True),
        (claim_of("0", still="sigma == 0"), False),
    ],
)
def test_a_false_bound_is_refuted_within_its_assumptions(claim, is_false):
    content = slow_sums.seek_counterexample(claim)
    assert bool(content) == is_false
    if content:
        assert recheck_content(content).verdict == "refuted"
        assert not recheck_content(content | {"curvature": "1/11"}).holds


def test_check_decides_both_ways():
    claims = [replace(claim_of(f"2*{q}**t*distance_0**2"), id=f"q{q}") for q in (0.98, 0.9)]
    verdicts = optaudit.check(*claims, progress=False).verdicts
    assert verdicts == {"q0.98": "proved", "q0.9": "refuted"}


@rule()
def finito(x, f, state):
    i = f.draw()
    state.z[i] = x - f.grad(x, i) / 2
    return f.mean(state.z) - x


@rule()
def accelerated(x, f, state, t):
    z, w = where(t == 1, x, state.z), where(t == 1, x, state.a)
    y, i = 0.3 * z + 0.5 * w + 0.2 * x, f.draw()
    state.z = z - (f.grad(y, i) - f.grad(w, i) + f.grad(w)) / 4
    state.a = where(coin(0.25), x, w)
    return y + 0.3 * (state.z - z) - x


@rule()
def extragradient(x, f):
    return -f.grad(x - f.grad(x) / 2) / 2


@pytest.mark.parametrize("method", [finito, accelerated, extragradient, "page"])
def test_other_methods_are_bracketed(method):
    found = answer(method, 4)
    assert found.verdict == "proved"
    assert found.figures["lower"] <= found.figures["upper"] < 1
    assert ("norm(u)" in found.theorem.bound) == (method is finito)


@pytest.mark.parametrize("method", ["saga", "l-svrg", finito, accelerated])
def test_the_products_of_any_n_are_those_of_every_draw(method):
    own, curvature, start = find_finite_sum_method(method), Fraction(1, 2), Fraction(3)
    problem = QuadraticSum((curvature,) * 4, tuple(map(Fraction, (0, 2, 2, 0))), start)
    values = problem.values(choose_settings(own, {}, finite_sum.CONSTANTS, chained=True))
    moments = Moments(filled(own.graph({}), values), problem, Work())
    products = Products(own.graph({}), values, curvature, start)
    for rounds in (1, 2, 3):
        moments.advance()
        assert products._after(4 * rounds, Work()) == 4 * moments.error()[0]
    with ctx.workprec(2048):
        far = products._far(300, Work())
        assert far.overlaps(arb(products._after(300, Work())))
        assert far.rel_accuracy_bits() > 100


@pytest.mark.parametrize(("batch", "is_refuted"), [("1", True), ("min(s, 2)", False)])
def test_a_counterexample_keeps_its_batch_fixed_as_a_proof_does(batch, is_refuted):
    claim = Claim(id="mine", method="sgd", on="finite-sum", bound=0, parameters={"batch": batch})
    assert bool(seek_counterexample(claim)) == is_refuted


@pytest.mark.parametrize(("factor", "holds"), [("1.01", True), ("0.99", False)])
def test_the_distance_and_not_the_gap_is_held_against_a_bound(factor, holds):
    claim = Claim(
        id="mine",
        method="gd",
        on="finite-sum",
        quantity="squared_distance",
        bound=f"{factor}*(1 - step*mu)**(2*t)*distance_0**2",
        parameters={"step": "0.1/L"},
    )
    assert (seek_counterexample(claim) is None) == holds
    ran = optaudit.converge(
        "gd", problem="mean", rounds=20, parameters=claim.parameters, claims=claim
    )
    assert ran.findings["mine"].verdict == ("supported" if holds else "contradicted")
