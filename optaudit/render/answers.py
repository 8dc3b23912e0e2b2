"""What `analyze` found: first the verdicts, and then each setting's theorem or counterexample."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from optaudit.render.pages import Block, Page, facts, note, table
from optaudit.render.theorems import Line, Outline, outline
from theory.expressions.formulas import parse
from theory.expressions.printing import written
from theory.typeset import markdown
from theory.typeset.plain_text import escaped
from verify.analysis.answers import Answer, Question
from verify.display.formats import embedded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HEADERS = "on", "converges", "what was found"


def parameter_texts(question: Question) -> dict[str, str]:
    """Each value and reading as `--set` takes it. Online, a step that is not set is another."""
    method, given = question.method, question.parameters
    values = {k: written(parse(given.get(k, v), k)) for k, v in method.defaults.items()}
    return values | question.readings


def _title(question: Question) -> str:
    values = ", ".join(f"{name}={text}" for name, text in parameter_texts(question).items())
    return question.method.name + (f", with {values}" if values else "")


def page(question: Question, answers: Collection[Answer]) -> Page:
    yield note(_title(question), "bold")
    yield table(_HEADERS, [(found.on, found.verdict, found.reason) for found in answers])
    for found in answers:
        if found.theorem or found.details:
            yield note(f"{found.on}: {found.verdict}", "bold")
        if found.details:
            yield facts(found.details)
        if found.theorem:
            written_out = outline(found.theorem)
            yield Block(Group(*_lines(written_out, "Theorem. ", written_out.theorem)))
            if written_out.proof:
                yield Block(Group(*_lines(written_out, "Proof. ", written_out.proof)))


def _lines(whole: Outline, lead: str, lines: list[Line]) -> Iterator[RenderableType]:
    for place, line in enumerate(lines):
        text = Text.assemble(("" if place else lead, "bold"), whole.text(line))
        yield Padding(text, (0, 0, 0, 4), expand=False) if line.set_off else text


def notebook(question: Question, answers: Collection[Answer]) -> str:
    rows = [(found.on, f"**{found.verdict}**", markdown.literal(found.reason)) for found in answers]
    parts = [f"<b>{markdown.literal(_title(question))}</b>", markdown.table(_HEADERS, rows)]
    for found in answers:
        if found.theorem or found.details:
            parts.append(f"#### {found.on}: {found.verdict}")
        parts += [f"*{name}:* {markdown.literal(text)}" for name, text in found.details.items()]
        if found.theorem:
            parts.append(outline(found.theorem).markdown())
        if found.witness:
            parts.append(embedded(figure(question, found), "The counterexample"))
    return markdown.paragraphs(parts)


def latex(question: Question, answers: Collection[Answer]) -> str:
    needs = r"% It needs \usepackage{amsmath, amsthm} and \newtheorem{theorem}{Theorem}."
    return "\n\n".join([needs, *(_latex(question, found) for found in answers)]) + "\n"


def _latex(question: Question, found: Answer) -> str:
    if found.theorem:
        return outline(found.theorem).latex()
    lead = f"{_title(question)}, on {found.on} problems: {found.verdict}, since {found.reason}."
    return escaped(" ".join([lead, *found.details.values()]))


def as_json(question: Question, found: Answer) -> dict[str, Any]:
    texts: dict[str, str | None] = dict.fromkeys(("theorem", "proof"))
    if found.theorem:
        whole = outline(found.theorem)
        texts = {name: "\n".join(map(whole.text, getattr(whole, name))) for name in texts}
    return found.to_json() | texts | {"details": found.details, "latex": _latex(question, found)}


def figure(question: Question, found: Answer) -> "Figure":
    from verify.display.counterexamples import run_figure
    from verify.display.failures import departure_figure

    draw = departure_figure if found.on == "online" else run_figure
    return draw(question.method.name, found.witness)
