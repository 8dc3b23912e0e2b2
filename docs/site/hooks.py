"""What MkDocs adds to the manual's pages: a home page, a reference, and typeset mathematics."""

import ast
import html
import re
import subprocess
import sys
from pathlib import Path

import griffe
from latex2mathml.converter import convert
from markdown.extensions.toc import slugify
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import optaudit
from paper import survey
from theory.proofs import losses, samples  # noqa: F401  (they register the lemmas of finite sums)
from theory.proofs.lemmas import LEMMAS

ROOT = Path(__file__).parents[2]

FORMATS = """
    verify/kernel/proofs/files verify/kernel/subject verify/kernel/stated_rules
    verify/kernel/drift verify/kernel/periodic verify/kernel/growth
    verify/kernel/common_minimiser verify/kernel/noise_floor verify/kernel/expected_gap
    verify/kernel/moments verify/kernel/equal_curvatures verify/kernel/interpolation
    verify/kernel/lines verify/kernel/long_runs/__init__ verify/kernel/long_runs/quadratics
    verify/kernel/long_runs/cycles verify/kernel/long_runs/spirals verify/kernel/multipliers
    verify/kernel/smooth_multipliers verify/falsifier/counterexample_records optaudit/api/sweeping
    paper/experiments/records paper/cap/convex
"""
"""The modules whose docstrings describe a stored file."""
SOURCE_LINK = r"\]\(\.\./([\w/]+)\.py\)"
"""A page links to a module for what its docstring says. On the site that leads to the reference."""
ELSEWHERE = {
    "theory/claims": "optaudit.md#theory.claims.Claim",
    "theory/proofs/lemmas": "lemmas.md",
    "paper/survey": "survey.md",
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    manual = "".join(file.content_string for file in files.documentation_pages())
    linked = dict.fromkeys(re.findall(SOURCE_LINK, manual))
    methods = [name for name in linked if name not in (*FORMATS.split(), *ELSEWHERE)]
    pages = {
        "index.md": from_the_root("README.md"),
        "contributing.md": from_the_root("CONTRIBUTING.md"),
        "reference/commands.md": commands(),
        "reference/optaudit.md": reference("optaudit", "python.md", optaudit_names()),
        "reference/torch_impl.md": reference("torch_impl", "torch.md", torch_names()),
        "reference/formats.md": docstrings("File formats", FORMATS.split()),
        "reference/methods.md": docstrings("Measurements and searches", sorted(methods)),
        "reference/lemmas.md": lemmas(),
        "reference/survey.md": "# The whole survey\n\n[The survey](../survey.md) explains it. "
        f"Names without a prefix are pytorch-optimizer's.\n\n{survey.markdown(survey.recorded())}",
    }
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(text: str, **context: object) -> str:
    def to_the_reference(link: re.Match[str]) -> str:
        page = "formats" if link[1] in FORMATS.split() else "methods"
        section = f"{page}.md#{slugify(link[1] + '.py', '-')}"
        return f"](reference/{ELSEWHERE.get(link[1], section)})"

    text = text.replace("](../CONTRIBUTING.md", "](contributing.md")
    return re.sub(SOURCE_LINK, to_the_reference, text)


def from_the_root(name: str) -> str:
    """A page beside docs/. A link to a file outside the manual becomes that file's path."""
    text = (ROOT / name).read_text("utf-8").replace("](CONTRIBUTING.md", "](docs/contributing.md")
    outside = r"\[([^]]+)\]\((?!docs/|https:|#)([^)]+)\)"
    text = re.sub(outside, lambda m: f"`{m[2]}`" if m[1] == m[2] else f"{m[1]} (`{m[2]}`)", text)
    return text.replace("](docs/", "](")


def docstrings(title: str, modules: list[str]) -> str:
    sections = [f"# {title}"]
    for module in modules:
        source = (ROOT / f"{module}.py").read_text("utf-8")
        sections += [f"## `{module}.py`", ast.get_docstring(ast.parse(source)) or ""]
    return "\n\n".join(sections)


def lemmas() -> str:
    lines = [
        "# Lemmas\n",
        "[A proof](../proofs.md) cites these with `p.axiom`. `euclidean` means that the rule has "
        "no `metric`, and `in order` that its rows are drawn before the loop.\n",
        f"{samples.__doc__}\n".replace("Lemmas about", "Those that name `a` are about"),
        "| Lemma | Statement | If | Holds on |\n| --- | --- | --- | --- |",
    ]
    for name, lemma in LEMMAS.items():
        premise = f"`{lemma.premise}`" if lemma.premise else ""
        scope = ", ".join(filter(None, [*lemma.on, lemma.needs])) or "all"
        lines.append(f"| `{name}` | `{lemma.statement}` | {premise} | {scope} |")
    return "\n".join(lines)


def commands() -> str:
    """Every command's `--help`."""
    typer = [sys.executable, "-X", "utf8", "-m", "typer", "optaudit.cli", "utils", "docs"]
    titles = ["--name", "optaudit", "--title", "Command line"]
    text = subprocess.check_output([*typer, *titles], encoding="utf-8")
    # Typer's lists of commands cut each summary short, and the page has a table of contents.
    return re.sub(r"\*\*Commands\*\*:\n\n(\* .*\n)+", "", text)


def optaudit_names() -> list[str]:
    """Where each documented name is defined. The functions of a rule are listed in rules.md."""
    homes = optaudit._MODULES
    return [f"{homes[name]}.{name}" for name in homes if not homes[name].endswith(".terms")]


def torch_names() -> list[str]:
    """Read from the source, since building the manual does not need PyTorch."""
    package = griffe.load("torch_impl", search_paths=[ROOT])
    return [f"torch_impl.{name}" for name in package.exports]


def reference(package: str, guide: str, names: list[str]) -> str:
    heading = f"# {package}\n\nImport these from `{package}`. [The guide](../{guide}) has examples."
    return "\n\n".join([heading, *(f"::: {name}" for name in names)])


def on_page_content(content: str, **context: object) -> str:
    """Browsers typeset MathML themselves, so the site needs no script for its formulas."""

    def typeset(formula: re.Match[str]) -> str:
        display = "block" if formula["tag"] == "div" else "inline"
        return convert(html.unescape(formula["latex"]), display=display)

    marked = r'<(?P<tag>span|div) class="arithmatex">\\[(\[](?P<latex>.*?)\\[)\]]</(?P=tag)>'
    return re.sub(marked, typeset, content, flags=re.DOTALL)
