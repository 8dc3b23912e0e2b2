"""Our manuscript. Its LaTeX is a template, into which every statement and number is computed."""

from pathlib import Path

import jinja2

from paper.items import Files
from paper.manuscript import typesetting
from theory.errors import MissingExtra
from theory.typeset.plain_text import escaped

NAME = "manuscript"
_HERE = Path(__file__).parent


def files() -> Files:
    """Without latexmk, all but the PDF."""
    from paper.exhibits import find_item
    from paper.manuscript import facts, statements

    found = {"references.bib": (_HERE / "references.bib").read_bytes()}

    def item(name: str) -> str:
        try:
            found.update(find_item(name).files)
        except MissingExtra:
            return f"% {name} needs the extra torch."
        return rf"\input{{{name}}}"

    environment = jinja2.Environment(
        *("<%", "%>", "<<", ">>", "<#", "#>"),
        trim_blocks=True,
        extensions=["jinja2.ext.do"],
        loader=jinja2.FileSystemLoader(_HERE),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": escaped, "number": facts.number}
    names = {"item": item, "stated": statements.stated, "facts": facts}
    found[f"{NAME}.tex"] = environment.get_template("main.tex").render(names).encode()
    return found | (
        {f"{NAME}.pdf": typesetting.pdf(NAME, found)} if typesetting.available() else {}
    )
