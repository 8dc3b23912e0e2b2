"""Rules, claims, proofs and results as a notebook shows them."""

import html
import re
import shutil
import subprocess
from itertools import product

import pytest
from markdown_it import MarkdownIt

import optaudit
from optaudit import Claim, exp, norm, rule, t, where
from theory.expressions import operations as op
from theory.expressions.formulas import parse
from theory.expressions.printing import Latex
from theory.ledger import LEDGER
from theory.ledger.published import PUBLISHED
from theory.methods.equations import equations
from theory.methods.programs import PROGRAMS
from theory.methods.rules import RULES
from theory.typeset import markdown
from theory.typeset.display import formula, update
from theory.typeset.mathematics import rule_lines

AWKWARD = r"<b>a&amp;b</b> _c_ 5% $x$ \(y\) *z* `w` | [p](q) ~~r~~"
MATHEMATICS = re.compile(r"\$\$(.+?)\$\$|\$(.+?)\$")
EVERY_READING = [
    (found, dict(zip(found.readings, choices, strict=True)))
    for found in RULES.values()
    for choices in product(*found.readings.values())
]


@rule(name=AWKWARD, alpha=0.1, my_rate=1e-3, step=0.9**t)
def awkward(g, state, alpha, my_rate, step):
    λ = exp(-norm(g)) ** 2 + t % 3
    mask = (g > 0) & ~(abs(g) == 2.5e-9)
    state._old_m = step * state._old_m + where(mask, g, -g) ** 2 / λ
    return -alpha * my_rate * 2**t * state._old_m


awkward.function.__doc__ = AWKWARD


def _proof(p):
    p.say(AWKWARD)
    p.rule("step == g")
    p.show(AWKWARD)


AWKWARD_CLAIM = Claim(
    id=AWKWARD,
    method="ogd",
    bound="my_bound*T",
    definitions={"my_bound": "G*D"},
    assumptions={AWKWARD: "T % 2 == 0 or not T > 3"},
    statement=AWKWARD,
    source=AWKWARD,
    caveat=AWKWARD,
    proof=_proof,
)


def shown(proofs):
    return proofs._repr_mimebundle_()["text/markdown"]


def page(text):
    """As a reader's browser gets it, without the mathematics."""
    return (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(MATHEMATICS.sub("", text))
    )


def words(text):
    return html.unescape(re.sub(r"<[^>]*>", "", page(text)))


@pytest.fixture(scope="module")
def proofs():
    return {name: optaudit.prove(name) for name in {*LEDGER, *PUBLISHED}}


@pytest.mark.parametrize(("method", "readings"), [*EVERY_READING, (awkward, {})])
def test_a_rules_equations_unfold_to_its_graph(method, readings):
    lines, step = equations(method, readings)
    known = {}
    for name, value in lines.items():
        known[name] = value.substitute(known)
    graph = method.graph(readings)
    by_name = {name.label: value for name, value in known.items()}
    assert step.substitute(known) == graph.step
    assert all(by_name[name] == value for name, value in graph.assigned)
    assert all(value.size < 30 for value in (*lines.values(), step))


def test_a_rule_reads_as_it_was_written():
    lines, _ = equations(RULES["sgdmnorm"], {"eta_as": "exponent", "norm": "global"})
    assert [name.label for name in lines] == ["size", "e", "ratio", "l", "s", "m"]
    assert not lines[list(lines)[-1]].has(op.GRADIENT)
    assert [
        re.sub(r"[{}]|\\,|\\left|\\right", "", line) for line in rule_lines(RULES["adagrad"], {})
    ] == [
        "v_t = v_t-1 + g_t^2",
        r"\mathrmmetric_t = \sqrtv_t + \varepsilon",
        r"x_t+1 = \Pi(x_t - \frac\alpha_t g_t\mathrmmetric_t)",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - (b - c)", "a - (b - c)"),
        ("-(a + b)*c", "-(a + b) c"),
        ("a*-b", "a (-b)"),
        ("(-a)**2", "(-a)^2"),
        ("(a**b)**c", "(a^b)^c"),
        ("2*3", r"2 \cdot 3"),
        ("prev(x*t)", "x_t - 1 (t - 1)"),
        ("at(next(x), T)", "x_T + 1"),
        ("after(gap, s + 1)", r"\mathrmgap_s + 1"),
        ("upto(x)*a", r"(\sum_\tau=1^t x_\tau) a"),
        ("a*upto(x)*b", r"(a \sum_\tau=1^t x_\tau) b"),
        ("upto(x + a, t - 1)", r"\sum_\tau=1^t - 1 (x_\tau + a)"),
        ("upto(upto(x))", r"\sum_\tau=1^t \sum_\tau'=1^\tau x_\tau'"),
        ("at(sum(x), 3)", r"\sum_t=1^T x_t"),
    ],
)
def test_a_formula_keeps_its_brackets_and_its_rounds(text, expected):
    typeset = "".join(Latex({"x"}, {"gap"}).lines(parse(text, "it")))
    assert re.sub(r"[{}]|\\,|\\left|\\right", "", typeset) == expected


def test_a_formula_that_cannot_be_typeset_is_shown_as_code():
    assert words(formula("x[<", Latex())).strip() == "x[<"


def test_a_claim_shows_its_assumptions_and_its_caveat():
    for claim in LEDGER.values():
        text = words(claim._repr_markdown_())
        assert all(part in text for part in (claim.statement, claim.caveat, *claim.assumptions))


def test_a_claim_about_smooth_functions_shows_the_parameters_that_it_is_about():
    claim = optaudit.Claim(
        id="mine", method="gd", on="convex", bound="L*R**2/T", parameters={"step": "1/(2*L)"}
    )
    assert "step=1/(2*L)" in words(claim._repr_markdown_())


def test_every_step_has_a_row_and_only_invalid_ones_are_marked(proofs):
    for found in proofs.values():
        (entry,) = found.to_json()["claims"]
        steps = entry.get("steps", entry.get("published_steps", []))
        rows = [row for row in shown(found).splitlines() if re.match(r"\| \**\(\d", row)]
        assert len(rows) == len(steps)
        for row, step in zip(rows, steps, strict=True):
            assert row.count("|") == 4
            assert ("INVALID" in row) == (not step["valid"] and step["reason"] != "assumed")
            assert step["witness"] in words(row)
            assert row.count("<code>") == len(step["code"])  # So every formula was typeset.
        invalid = [row for row in rows if "INVALID" in row]
        faults = shown(found.faults)
        assert [row for row in rows if row in faults] == invalid
        assert repr(found.faults).count("INVALID") == len(invalid)
        assert len(shown(found.summary).splitlines()) == 3


def test_a_step_stands_beside_the_code_that_it_rests_on(proofs):
    assert "state.m = average(state.m, direction, beta)" in words(shown(proofs["sgdm/regret"]))
    assert "state.total -= stored[i]" in words(shown(proofs["bsug/linear-rate"].faults))


def test_users_text_stays_text():
    found = optaudit.prove(AWKWARD_CLAIM)
    for text, count in [
        (awkward._repr_markdown_(), 2),
        (AWKWARD_CLAIM._repr_markdown_(), 5),
        (shown(found), 7),
        (shown(found.summary), 2),
    ]:
        assert words(text).count(AWKWARD) == count
        # MathJax would pair any two delimiters in one run of text.
        assert not re.search(r"[$\\]", re.sub(r"<span>[$\\]</span>", "", page(text)))
    assert all(__file__ not in text for text in found._repr_mimebundle_().values())
    assert words(markdown.literal("1. a\n\n# b")).strip() == "1. a # b"


def test_users_text_stays_text_in_results():
    descent = rule(name=AWKWARD, alpha=0.1)(lambda g, alpha: -alpha * g)
    claim = Claim(id=AWKWARD, method=descent, bound="G*D*T", statement=AWKWARD)
    for result in (
        optaudit.worst_case(descent, 2),
        optaudit.regret(descent, "three-cycle", rounds=10, claims=[claim]),
        optaudit.check(claim),
    ):
        text = result._repr_html_()
        assert html.escape(AWKWARD) in text
        assert "<b>a" not in text
        assert text.startswith('<div class="tex2jax_ignore mathjax_ignore">')


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_all_the_mathematics_compiles(proofs, tmp_path):
    texts = [update(method, readings) for method, readings in EVERY_READING]
    texts += [x._repr_markdown_() for x in (*(RULES | PROGRAMS).values(), awkward, AWKWARD_CLAIM)]
    texts += map(shown, [*proofs.values(), optaudit.prove(AWKWARD_CLAIM)])
    formulas = {"".join(found) for text in texts for found in MATHEMATICS.findall(text)}
    assert len(formulas) > 500
    head = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    body = "\n\n".join(f"${one}$" for one in sorted(formulas))
    (tmp_path / "all.tex").write_text(f"{head}\n{body}\n\\end{{document}}\n")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
