"""The notebooks as they are committed."""

import ast
import re
from pathlib import Path

import nbformat
import pytest

import optaudit
import torch_impl

FOLDER = Path(__file__).parents[2] / "notebooks"
PATHS = sorted(FOLDER.glob("*.ipynb"))
PUBLIC = {"optaudit": optaudit.__all__, "torch_impl": torch_impl.__all__}
OTHERS = {"numpy", "matplotlib", "torch", "sklearn", "pathlib", "tempfile"}

each_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def test_each_is_listed_and_executed():
    listed = re.findall(r"\(([\w-]+\.ipynb)\)", (FOLDER / "README.md").read_text("utf-8"))
    assert listed == [path.name for path in PATHS] != []
    tests = "".join(p.read_text("utf-8") for p in Path(__file__).parent.glob("test_*_stories.py"))
    assert all(f'execute("{path.stem}"' in tests for path in PATHS)


@each_notebook
def test_it_is_stored_with_the_outputs_of_one_clean_run(path, require_clean):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    require_clean(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not any(cell.metadata for cell in notebook.cells)
    assert set(notebook.metadata) == {"kernelspec", "language_info"}
    assert path.stat().st_size < 420_000


@each_notebook
def test_it_uses_only_public_names(path):
    cells = nbformat.read(path, 4).cells
    tree = ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                assert all(n.name in PUBLIC or n.name.split(".")[0] in OTHERS for n in names)
            case ast.ImportFrom(module=module, names=names) if module.split(".")[0] not in OTHERS:
                assert {name.name for name in names} <= set(PUBLIC[module])
            case ast.Attribute(value=ast.Name(id=module), attr=name) if module in PUBLIC:
                assert name in PUBLIC[module]
            case ast.Attribute(attr=name):
                assert not name.startswith("_")


@each_notebook
def test_its_links_lead_somewhere(path):
    cells = nbformat.read(path, 4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert all((FOLDER / link).is_file() for link in re.findall(r"\]\(([^)]+)\)", prose))
    assert "## Try it" in prose
    assert "BSUG" not in prose or "we infer" in " ".join(prose.split())
