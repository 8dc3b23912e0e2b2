"""Files that would prove what is false, print what they do not prove, or never be done."""

import json
from dataclasses import replace

import pytest
from folders import SAMPLES

from optaudit import Claim, InputError
from theory.catalogue import find_method
from theory.expressions import Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.methods.graph import Draw, Graph, Law
from theory.methods.traced import of_graphs
from verify.kernel import recheck_content
from verify.kernel.proofs import steps, terms, work
from verify.kernel.proofs.facts import Known, obligations
from verify.kernel.proofs.language import quantity
from verify.kernel.proofs.premises import cases
from verify.kernel.proofs.terms import t
from verify.kernel.stated_methods import describe
from verify.prover.filing import proof_file

G, X, U = op.GRADIENT, op.ITERATE, terms.entry("u", Shape.VECTOR)
COIN = op.DRAW.named("coin")
SVRG = find_method("svrg").graph({"snapshot": "last"})
SUM = {"on": "finite-sum", "assumptions": {"": "constant(step)"}}


@pytest.fixture
def stored():
    return json.loads((SAMPLES / "proof-v1.json").read_text("utf-8"))


def stating(method, **fields):
    """A file with no steps, about a method or a graph."""
    if isinstance(method, Graph):
        method = of_graphs("mine", {}, {}, (), {(): method})
    return proof_file(Claim(id="x", method=method, **{"bound": "0"} | fields), []) | {"cases": [[]]}


def like_svrg(graph):
    ours = find_method("svrg")
    return of_graphs("mine", ours.defaults, {}, ours.requirements, {(): graph})


@pytest.mark.parametrize(
    ("method", "fields", "axiom"),
    [
        ("ogd", {"on": "convex", "bound": "sigma"}, "unbiased noise"),
        ("svrg", SUM, "unbiased gradient"),
        ("saga", SUM, "unbiased gradient"),
    ],
)
def test_a_draw_cannot_be_disguised_as_something_known_before_it(method, fields, axiom):
    """With w = grad_f(u), these axioms would say that there is no noise."""
    premises = next(cases(Claim(id="x", method=method, **{"bound": "0"} | fields)))
    x = premises.model.core["x"]
    assert premises.instance(axiom, (U, x))
    for disguised in op.ROW_GRADIENT(U), op.NEXT(x), op.AT(x, t + 1), op.SUM(x), op.ROW_LOSS(U) * U:
        with pytest.raises(InputError, match="cannot"):
            premises.instance(axiom, (U, disguised))


@pytest.mark.parametrize(
    ("graph", "on", "cause"),
    [
        (Graph(-COIN * G, draws=(Draw(COIN, Law.COIN, number(0.5)),)), "convex", "finite sum"),
        (Graph(-op.FULL_GRADIENT(X)), "online", "finite sum"),
        (Graph(-G, (("m", op.PROX(0, 1)),)), "convex", "shape"),
    ],
)
def test_a_method_that_its_setting_would_misread_is_refused(graph, on, cause):
    with pytest.raises(InputError, match=cause):
        recheck_content(stating(graph, on=on))


@pytest.mark.parametrize("moving", [op.INNER_STEP, *SVRG.loop.variables.values()][:2])
def test_a_variable_of_a_loop_starts_at_what_is_known_before_the_loop(moving):
    loop = replace(SVRG.loop, first=(*SVRG.loop.first, ("late", moving)))
    with pytest.raises(InputError, match="before its loop"):
        recheck_content(stating(like_svrg(replace(SVRG, loop=loop)), **SUM))


@pytest.mark.parametrize("test", ["not constant(inner)", "constant(inner) or n < 0"])
def test_a_count_is_one_number_so_no_claim_is_proved_of_one_that_changes(test):
    with pytest.raises(InputError, match=r"constant\(inner\)"):
        recheck_content(
            stating(
                like_svrg(SVRG), on="finite-sum", assumptions={"": f"constant(step) and ({test})"}
            )
        )


def test_a_schedule_that_the_method_never_reads_is_not_taken_for_one_number():
    ours = find_method("svrg")
    method = of_graphs("mine", {**ours.defaults, "p": "t"}, {}, ours.requirements, {(): SVRG})
    with pytest.raises(InputError, match=r"constant\(p\)"):
        recheck_content(stating(method, bound="gap + after(p, 1) - after(p, 2)", **SUM))


@pytest.mark.parametrize(
    ("formula", "inside"),
    [("where(v > 0, total(1/v), 0)", "v"), ("where(z > 0, E(1/z), 0)", "z")],
)
def test_a_test_in_one_coordinate_or_outcome_gives_no_value_in_the_others(formula, inside):
    names = {"v": U, "z": terms.RANDOM_LETTER.named("z")}
    ((_, need),) = obligations(quantity(formula, names))
    assert need is op.NOT(op.EQUAL(names[inside], 0))


def test_a_product_of_one_factor_is_not_printed_as_a_square():
    with pytest.raises(InputError, match="arguments"):
        recheck_content(stating(Graph(op.MULTIPLY(G))))


def test_two_variables_of_a_method_are_never_printed_alike():
    (draw,) = SVRG.draws
    named = op.DRAW.named("step")
    graph = SVRG.rewritten(lambda value: value.substitute({draw.variable: named}))
    graph = replace(graph, draws=(replace(draw, variable=named),))
    printed = "\n".join(recheck_content(stating(like_svrg(graph), **SUM)).lines)
    assert "inner.w - step*(batch_gradient(inner.w, drawn.step)" in printed
    hiding = of_graphs(
        "mine", {"d": 1}, {}, (), {(): Graph(op.PARAMETER.named("d") / op.DIMENSION)}
    )
    assert describe(hiding, [{}]) == ["  x ← x + d/d'"]


def test_the_sides_of_a_claim_are_printed_as_they_are_read():
    assert recheck_content(stating("ogd", quantity="1 <= 0")).lines[-1].endswith("(1 <= 0) ≤ 0")
    content = stating("ogd")
    content["statement"]["quantity"] = "0 # + regret"
    with pytest.raises(InputError, match="#"):
        recheck_content(content)


def test_the_gap_that_is_printed_is_the_one_that_is_bounded():
    with pytest.raises(InputError, match="another meaning"):
        recheck_content(stating(like_svrg(SVRG), definitions={"gap": "1"}, **SUM))


def test_what_is_taken_of_the_parameters_and_the_noise_is_printed():
    named = recheck_content(stating("ogd", on="convex", assumptions={"": "alpha <= 1"})).lines
    assert {"It takes alpha to be the same in every step.", "The gradients have no noise."} <= set(
        named
    )
    vanishing = {"": "0*alpha <= 1"}
    lines = recheck_content(stating("ogd", on="convex", bound="sigma", assumptions=vanishing)).lines
    assert any(line.startswith("It takes alpha = ") for line in lines)
    assert "The gradients have no noise." not in lines


@pytest.mark.parametrize("name", ["ogd/regret ", "\u043egd/regret", "x, which is the ledger's."])
def test_an_id_that_only_looks_like_the_ledgers_is_marked(stored, name):
    found = recheck_content(stored | {"claim": name})
    assert found.claim.startswith("own/")
    assert found.lines[0] == f"Claim {name!a}, as the file states it."


def test_other_defaults_make_another_method_where_the_claim_takes_them():
    content = stating("ogd", on="convex")
    assert "built-in" in recheck_content(content).lines[1]
    content["method"]["defaults"]["alpha"] = "3/L"
    assert "built-in" not in recheck_content(content).lines[1]


def test_a_test_that_is_vast_once_written_out_is_printed_in_parts():
    test = op.LESS(G, 0)
    for _ in range(16):
        test = op.AND(test, op.NOT(test))
    assert len("".join(recheck_content(stating(Graph(op.WHERE(test, G, 0)))).lines)) < 5000


def refused_as_too_much(monkeypatch, task):
    monkeypatch.setattr(work, "MOST_WORK", 100_000)
    with work.limited(), pytest.raises(InputError, match="operations"):
        task()


def test_the_search_for_parts_without_a_value_is_counted(monkeypatch):
    nested = quantity("mod(" * 14 + "t" + ", 3)" * 14, {"t": t})
    refused_as_too_much(monkeypatch, lambda: list(obligations(nested)))


def test_a_long_fact_is_counted_each_time_that_it_is_used(monkeypatch):
    long = Known((), op.AND(*(op.LESS(0, k) for k in range(1, 1000))))
    refused_as_too_much(monkeypatch, lambda: steps.at_hand(long, [long] * 200))


def test_a_wide_term_counts_for_its_width():
    assert terms.distinct_parts(op.ADD(*[t] * 10_000)) > 1000


def test_numbers_that_are_too_long_together_are_not_worked_out():
    long = number(3**2000)
    assert folded(op.MULTIPLY(*[long] * 100, *[number(1 / long.value)] * 100)).args


def test_a_step_with_an_odd_term_raises_nothing_else():
    content = stating("ogd", on="convex", bound="sigma")
    content["terms"].append(["random entry", "x", 2])
    content["cases"] = [[["axiom", "variance", [len(content["terms"]) - 1]]]]
    with pytest.raises(InputError):
        recheck_content(content)


def test_a_coefficient_with_too_many_digits_to_print_is_refused(stored):
    rows, first = stored["terms"], len(stored["terms"])
    rows += [["number", "9" * 2500], ["multiply", first, first], ["abs", first + 1]]
    rows.append(["equal", first, first + 2])
    stored["cases"][0].append(
        ["deduction", [first + 3], first + 3, [], ["sum", [first, first + 3], [first]]]
    )
    with pytest.raises(InputError):
        recheck_content(stored)
