"""Rules and claims as a notebook shows them."""

from collections.abc import Mapping

from theory.errors import InputError
from theory.expressions.formulas import Formula, with_letters
from theory.expressions.printing import Binding, Latex
from theory.methods.equations import Traceable
from theory.methods.graph import ORACLES, SAMPLING
from theory.typeset import markdown
from theory.typeset.markdown import code, inline, literal
from theory.typeset.mathematics import Stated, claim_lines, claim_printer, rule_lines, setting


def formula(
    text: Formula, latex: Latex, least: Binding = Binding.OR, letters: Mapping[str, str] = {}
) -> str:
    """The text as mathematics, or as it stands if it cannot be read as that."""
    try:
        return inline(*latex.lines(with_letters(text, letters), least))
    except InputError:
        return code(str(text))


def heading(name: str, words: str) -> str:
    return ": ".join(filter(None, [f"<b>{literal(name)}</b>", literal(words)]))


def rule_markdown(rule: Traceable) -> str:
    readings = {name: choices[0] for name, choices in rule.readings.items()}
    defaults = ", ".join(inline(setting(name, value)) for name, value in rule.defaults.items())
    read = ", ".join(code(f"{name}={choice}") for name, choice in readings.items())
    notes = [f"By default {defaults}."] if defaults else []
    if read:
        notes.append(f"It is read with {read}.")
    return markdown.paragraphs(
        [heading(rule.name, rule.summary), update(rule, readings), " ".join(notes)]
    )


def update(rule: Traceable, readings: Mapping[str, str]) -> str:
    graph = rule.graph(readings)
    start = "The state starts at 0. " if graph.remembered else ""
    if graph.whole.has(*SAMPLING, *ORACLES):
        key = "$P$ is the mean of the losses, and $f_I$ that of the rows $I$."
        start = "What has no start above starts at 0. " if graph.remembered else ""
        return markdown.paragraphs([markdown.aligned(rule_lines(rule, readings)), start + key])
    norm = "" if graph.metric is None else ", in the norm that the metric weighs"
    key = rf"{start}$\Pi$ projects onto the domain, if there is one{norm}."
    return markdown.paragraphs([markdown.aligned(rule_lines(rule, readings)), key])


def claim_markdown(claim: Stated) -> str:
    conclusion, *definitions = claim_lines(claim)
    latex = claim_printer(claim)
    assumed = [
        f"- {literal(words)}: {formula(test, latex)}" for words, test in claim.assumptions.items()
    ]
    if claim.smooth:
        assumed += [f"- it is run with {code(f'{k}={v}')}" for k, v in claim.parameters.items()]
    assumed += [f"- it is read with {code(f'{k}={v}')}" for k, v in claim.readings.items()]
    return markdown.paragraphs(
        [
            heading(claim.id, claim.statement),
            f"For {code(claim.method_name)}" + (", if" if assumed else ","),
            "\n".join(assumed),
            "then" if assumed else "",
            f"$${conclusion}$$",
            *(["where", markdown.aligned(definitions)] if definitions else []),
            f"*Source:* {literal(claim.source)}" if claim.source else "",
            f"*Caveat:* {literal(claim.caveat)}" if claim.caveat else "",
        ]
    )
