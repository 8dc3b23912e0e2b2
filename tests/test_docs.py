"""Every example in the manual runs, and prints what a newcomer is shown."""

import re
from pathlib import Path

import pytest
from commands import run
from folders import ROOT

import optaudit
import torch_impl

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Each one's language and text, and the output that is shown straight after it, if any.

    Commands that need the reader's own files or machines are in `console` blocks instead.
    """
    block = r"```(sh|python)\n(.*?)```(?:\s*```text\n(.*?)```)?"
    return re.findall(block, page.read_text("utf-8"), re.DOTALL)


def words(text):
    """The text without its layout, which depends on the terminal's width."""
    return " ".join(text.replace("─", " ").split())


def assert_shown(shown, printed):
    """A line of three dots stands for output that is left out."""
    rest = words(printed)
    for excerpt in filter(None, map(words, re.split(r"^\.\.\.$", shown, flags=re.MULTILINE))):
        assert excerpt in rest
        rest = rest.partition(excerpt)[2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_output_is_quoted_without_its_example(page):
    checked = sum(bool(shown) for _, _, shown in examples(page))
    assert page.read_text("utf-8").count("```text") == checked


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language, text, shown in examples(page):
        if file := re.match(r"# (\w+\.py)\n", text):
            Path(file[1]).write_text(text, "utf-8")
        elif language == "python":
            exec(text, {})
        for line in re.findall(r"^optaudit (.*)", text.replace("\\\n", ""), re.MULTILINE):
            if line.startswith("reproduce") and "synthetic --quick" not in line:
                continue  # Hours of training, on images that may not be here.
            status, out, error = run(line)
            assert (status, bool(out)) == (0, True), error
            print(out)
        assert_shown(shown, capsys.readouterr().out)
    for shown in re.findall(r"```lean\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        written = words("".join(file.read_text("utf-8") for file in tmp_path.glob("*.lean")))
        assert [line for line in shown.splitlines() if words(line) not in written] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_exists_and_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    for package in (optaudit, torch_impl):
        for name in package.__all__:
            assert getattr(package, name) is not None
            assert re.search(rf"`{name}\b", manual), name
