"""The export to Lean. The tests that run Lean skip unless it is on the PATH."""

import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import pytest
from commands import run

import optaudit
from optaudit import Claim, rule, sqrt, where
from theory.errors import InputError
from theory.ledger import LEDGER
from theory.proofs import momentum
from verify.lean import Theorems
from verify.lean.vocabulary import comment
from verify.prover import check_proof

needs_lean = pytest.mark.skipif(not shutil.which("lean"), reason="Lean is not on the PATH")
STANDARD_AXIOMS = "'result' depends on axioms: [propext, Classical.choice, Quot.sound]\n"
REGRET = [name for name, claim in LEDGER.items() if claim.online and claim.proof]


@cache
def proof_of(claim):
    return check_proof(claim, keep=True).file


def exported(*contents):
    theorems = Theorems()
    for content in contents:
        theorems.add(content)
    return theorems.text()


def lean(text, folder):
    (folder / "Theorem.lean").write_text(text, "utf-8")
    command = ["lean", "--threads=1", "Theorem.lean"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)


def claimed(text):
    return text[text.index("# Part 2") : text.index("# Part 3")]


def code(text):
    return re.sub(r"(?m)^ *--.*", "", text)


@rule(name="awkward -/ #exit", alpha=0.01, end=1, K=2, λ=3)
def awkward(g, state, alpha, end, K, λ):
    """Descent, beside entries whose names mean something else in Lean."""
    state.fun = where(end < K, λ * g, -g / 3)
    state.sorry = sqrt(2 + state.sorry**2)
    state.i = state.fun - state.i / 2
    return -alpha * g


AWKWARD = replace(LEDGER["ogd/regret"], id="mine -/ #exit axiom wrong : False", method=awkward)


@pytest.mark.parametrize("name", REGRET)
def test_every_regret_theorem_is_written_with_nothing_taken_on_trust(name):
    text = code(exported(proof_of(LEDGER[name])))
    assert not re.search(r"\b(sorry|native_decide|axiom|import|unsafe|macro|elab|extern)\b", text)
    assert text.count("def Theorem") == text.count("def Example") >= 1


def test_the_statement_reads_as_the_claim_does():
    text = claimed(exported(proof_of(LEDGER["ogd/regret"])))
    assert "∀ t : K, whole t → 1 ≤ t → step t = -alpha t * g t" in text
    assert "0 < min[t ≤ T] (alpha t)" in text
    assert "∑ t ≤ T, excess t ≤ D ^ 2 / (2 * alpha T) + (max[t ≤ T] ‖g t‖) ^ 2" in text


def test_a_users_text_stays_in_comments():
    text = exported(proof_of(AWKWARD))
    assert "#exit" in text
    assert not re.search("#exit|axiom wrong", code(text))
    assert comment("two\nlines\u202e") == "-- two lines"


def test_prove_writes_one_new_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("prove ogd/regret ogd/rate --lean ogd.lean")[0] == 0
    written = (tmp_path / "ogd.lean").read_text("utf-8")
    assert written.count("def Theorem") == 2
    status, _, error = run("prove ogd/regret --lean ogd.lean")
    assert status == 2
    assert "exists" in error
    assert (tmp_path / "ogd.lean").read_text("utf-8") == written


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("prove sgdmnorm/theorem-1", "has no proof for Lean to check: it is refuted"),
        ("prove ogd/regret {}", "it is about expectations"),
        ("prove", "needs the claims by name"),
        ("analyze gd --on convex --set step=3/L", "convex has no proof for Lean to check"),
    ],
)
def test_what_lean_cannot_be_given_is_refused(line, cause, tmp_path):
    finite_sum = next(name for name, claim in LEDGER.items() if claim.finite_sum and claim.proof)
    status, _, error = run(f"{line.format(finite_sum)} --lean {tmp_path / 'no.lean'}")
    assert status == 2
    assert cause in " ".join(error.split())
    assert not list(tmp_path.iterdir())


def test_analyze_says_that_it_leaves_out_the_theorem_with_noise(tmp_path):
    found = optaudit.analyze("gd", "strongly-convex", sigma=1)
    (reason,) = found.save_lean(tmp_path / "gd.lean")
    assert "about expectations" in reason
    assert "def Theorem" in (tmp_path / "gd.lean").read_text("utf-8")


def test_a_theorem_without_an_example_is_refused(tmp_path):
    assumptions = {**LEDGER["ogd/regret"].assumptions, "it is long": "T >= 2"}
    bound = LEDGER["ogd/regret"].bound
    empty = Claim(
        id="empty", method="ogd", assumptions=assumptions, bound=bound, proof=momentum.ogd
    )
    with pytest.raises(InputError, match="assumptions can be met"):
        optaudit.prove(empty).save_lean(tmp_path / "empty.lean")


@needs_lean
def test_lean_accepts_the_capped_methods_regret(tmp_path):
    text = exported(proof_of(LEDGER["sgdmnorm-capped/regret"]))
    assert lean(text, tmp_path).stdout == STANDARD_AXIOMS


@needs_lean
def test_lean_accepts_theorems_of_each_kind(tmp_path):
    """They have roots of coordinates, a logarithm, a user's names, prox, and a least gradient."""
    claims = LEDGER["adagrad/regret"], LEDGER["ogd/strongly-convex"], AWKWARD
    proximal = optaudit.analyze("fista", "convex", parameters={"beta": 0}).settings["convex"]
    descent = optaudit.analyze("gd", "nonconvex").settings["nonconvex"]
    text = exported(*map(proof_of, claims), proximal.files[""], descent.files[""])
    assert lean(text, tmp_path).stdout == STANDARD_AXIOMS


@needs_lean
def test_lean_rejects_a_false_rate_and_a_false_rule(tmp_path):
    """Descent with the step 1/L has the factor 0.9 at κ = 10, and diverges with the step 3/L."""
    content = optaudit.analyze("gd", "strongly-convex").settings["strongly-convex"].files[""]
    text = exported(content, content, content)
    rate = re.search(r"\((\d+) / (\d+) : K\) \^", claimed(text))
    first, second, third = re.split(r"(?m)^(?=namespace Case[23]\nstructure)", text)
    faster = first.replace(rate[0], "(1 / 2 : K) ^")
    longer = second.replace("step t = -L⁻¹", "step t = -3 * L⁻¹")
    assert faster != first
    assert longer != second
    checked = lean(altered := faster + longer + third, tmp_path)
    lines = altered.splitlines()
    faults = {
        next(line for line in lines[int(place) :: -1] if line.startswith("namespace"))
        for place in re.findall(r"Theorem.lean:(\d+):\d+: error", checked.stdout)
    }
    assert faults == {"namespace Case1", "namespace Case2"}
    assert checked.returncode
    assert "sorryAx" in checked.stdout


AWKWARD_SIDES = {
    ("1/2", "2/3"): "(1 / 2 : K) ≤ 2 / 3",
    ("-T**2", "(-T)**2 - 1"): "-T ^ 2 ≤ (-T) ^ 2 - 1",
    ("-2**T", "0"): "-(2 : K) ^ T ≤ 0",
    ("T**(1/3)", "T**(1/3) + 1"): "power T (1 / 3) ≤ power T (1 / 3) + 1",
    ("where(T > 1/2, 1/3, 5)", "1/2"): "(if 1 / 2 < T then 1 / 3 else 5 : K) ≤ 1 / 2",
    ("sum(1)*2", "2*sum(1)"): "(∑ t ≤ T, 1) * 2 ≤ 2 * (∑ t ≤ T, 1)",
    ("least(alpha)", "alpha"): "min[t ≤ T] (alpha t) ≤ alpha T",
}


def test_what_lean_could_take_for_whole_numbers_or_regroup_is_stated_as_claimed(tmp_path):
    claims = (
        Claim(id="c", method="ogd", quantity=quantity, bound=bound, proof=lambda p: p.conclude())
        for quantity, bound in AWKWARD_SIDES
    )
    text = exported(*(check_proof(claim).file for claim in claims))
    assert re.findall(r"  Hypotheses K d T.*→\n  (.*)", claimed(text)) == [*AWKWARD_SIDES.values()]
    if shutil.which("lean"):
        assert lean(text, tmp_path).stdout == STANDARD_AXIOMS
