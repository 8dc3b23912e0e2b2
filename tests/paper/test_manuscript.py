"""The manuscript and the survey's page say what the ledger and the recorded results say."""

import re
from pathlib import Path

import pytest

import optaudit
from paper import survey
from paper.exhibits import find_item
from paper.manuscript import facts, statements, typesetting
from verify.falsifier.published_optimizers import NOT_RUN

ROOT = Path(__file__).parents[2]


def test_without_latexmk_all_the_rest_is_written(tmp_path, monkeypatch):
    latexmk = typesetting.available()
    monkeypatch.setattr(typesetting, "available", lambda: False)
    monkeypatch.delitem(vars(find_item("manuscript")), "files", raising=False)
    found = optaudit.publish("manuscript", out=tmp_path, progress=False)
    assert "latexmk" in found.skipped["manuscript.pdf"]
    text = (tmp_path / "manuscript.tex").read_text("utf-8")
    assert not re.search(r"<<|<%", text)
    assert "1901/1141" in text
    assert "1/1200" in text
    included = re.findall(r"\\input\{(.*?)\}", text)
    assert set(included) == set(optaudit.exhibits()) - {"manuscript"}
    assert all((tmp_path / f"{name}.tex").exists() for name in included)
    labels = {*included, *re.findall(r"\\label\{(.*?)\}", text)}
    assert set(re.findall(r"\\ref\{(.*?)\}", text)) <= labels
    if latexmk:
        files = {path.name: path.read_bytes() for path in found.paths}
        assert typesetting.pdf("manuscript", files).startswith(b"%PDF")


def test_a_verdict_that_has_changed_stops_the_build():
    assert r"\dfrac{9}{5}\, q\, \nu" in statements.stated("bsug/neighbourhood", "proved")
    with pytest.raises(ValueError, match="no longer so"):
        statements.stated("sgdmnorm/theorem-1", "proved")
    with pytest.raises(ValueError, match="no longer so"):
        facts.interval("sgdmnorm-batch/size-of-gain", "supported")


def test_the_manual_has_the_recorded_survey():
    rows = survey.recorded()
    page, counts = (ROOT / "docs" / "survey.md").read_text("utf-8"), survey.counts(rows)
    own = [row for row in rows if row["method"].startswith("torch.")]
    assert page.endswith(survey.markdown(own) + "\n")
    assert (
        f"Of {len(rows)}, {counts['contradicted']} are contradicted, {counts['inconclusive']} are "
        f"inconclusive and {counts[NOT_RUN]} could not run."
    ) in page
    assert f"{counts['contradicted']} of {len(rows)}" in (ROOT / "README.md").read_text("utf-8")
