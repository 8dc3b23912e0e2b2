"""From recorded runs to verdicts."""

import gzip
import json
import math
import shutil
import tarfile
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from commands import run
from folders import ROOT, SAMPLES
from scipy import stats

import optaudit
from paper.experiments import records, statistics
from paper.experiments.arms import EXPERIMENTS, Arm, Experiment, Variant
from paper.experiments.experiment_claims import NEGATIVE, POSITIVE, ExperimentClaim, Part
from paper.experiments.judging import judge, runs_by_seed, runs_of
from paper.experiments.ledger import EXPERIMENT_LEDGER

NAME = "sgdmnorm-synthetic"


def variant(*names, prefix="", **choices):
    return Variant(choices, {name: Arm(f"{prefix}{name}", {}, 0) for name in names})


def judged(variants, parts, seeds, **more):
    """Numbers stand for the runs."""
    with patch.dict(EXPERIMENTS, a=Experiment("a", "", 3, tuple(variants), ())):
        return judge(ExperimentClaim("a/b", "", "", parts, **more), seeds)


def outcome(values, *ranges):
    parts = [Part("x", lambda runs: runs["x"], claimed) for claimed in ranges]
    return judged([variant("x")], parts, [{"x": value} for value in values])


UP, DOWN, UNCLEAR, NOT_RUN = [1, 1.1, 0.9], [-1, -1.1, -0.9], [1, -1, 0], []


def across(*values, baselines=(50, 50, 50, 50)):
    """That x is positive where the baseline is near 50, over two settings with two choices each."""
    grid = list(product(("small", "large"), ("slow", "fast")))
    variants = [
        variant("x", "base", prefix=place, size=size, rate=rate)
        for place, (size, rate) in enumerate(grid)
    ]
    seeds = [{} for _ in range(3)]
    for place, (own, baseline) in enumerate(zip(values, baselines, strict=True)):
        for runs, value in zip(seeds, own, strict=False):
            runs |= {f"{place}x": value, f"{place}base": baseline}
    premise = Part("the baseline", lambda runs: runs["base"], (45, 55))
    return judged(variants, [Part("", lambda runs: runs["x"], POSITIVE)], seeds, premises=[premise])


@pytest.mark.parametrize(
    ("values", "verdict", "turns_on", "words"),
    [
        ([UP] * 4, "supported", [], "all 4 variants"),
        ([DOWN] * 4, "contradicted", [], "all 4 variants"),
        ([UP, DOWN, UP, DOWN], "inconclusive", ["rate"], "slow: 2 supported; fast: 2 contradicted"),
        ([UP, UP, DOWN, DOWN], "inconclusive", ["size"], "turns on the size"),
        ([UP, UP, UP, DOWN], "inconclusive", ["rate", "size"], "3 supported, 1 contradicted"),
        ([UP, DOWN, UNCLEAR, DOWN], "inconclusive", ["rate"], "turns on the rate"),
        ([DOWN, UNCLEAR, DOWN, UNCLEAR], "inconclusive", ["rate"], "fast: 2 inconclusive"),
        ([DOWN, NOT_RUN, DOWN, NOT_RUN], "inconclusive", [], "2 not fully run"),
        ([UP, UP, UP, UNCLEAR], "inconclusive", [], "3 supported, 1 inconclusive"),
        ([DOWN, DOWN, DOWN, NOT_RUN], "inconclusive", [], "3 contradicted, 1 not fully run"),
        ([UP, UP, UP, [1]], "inconclusive", [], "one seed"),
    ],
)
def test_a_verdict_must_hold_in_every_variant(values, verdict, turns_on, words):
    found = across(*values)
    assert (found.verdict, found.to_json()["turns_on"]) == (verdict, turns_on)
    assert words in found.reason


def test_a_variant_whose_baseline_misses_the_papers_level_does_not_count():
    found = across(UP, DOWN, UP, DOWN, baselines=(50, 60, 46, 40))
    assert found.verdict == "supported"
    assert [part["fits"] for part in found.to_json()["parts"]] == [True, False, True, False]
    found = across(*[DOWN] * 4, baselines=[90] * 4)
    assert found.verdict == "inconclusive"
    assert "the baseline is 90 and not 45 to 55" in found.reason


def test_an_open_claim_says_what_the_runs_rule_out():
    wide, high = stats.t.ppf(0.975, 2) / math.sqrt(3), [5, 6, 4]
    expected = f"rule out a mean below {-wide:.3g} or above {5 + wide:.3g}"
    assert expected in across(UP, UNCLEAR, high, UP).reason


@pytest.mark.parametrize(
    ("values", "ranges", "verdict"),
    [
        ([1, 1.1, 0.9], [POSITIVE], "supported"),
        ([1, 1.1, 0.9], [NEGATIVE], "contradicted"),
        ([1, 1.1, 0.9], [(0.95, 2)], "inconclusive"),
        ([1, 1.1, 0.9], [POSITIVE, (0.95, 2)], "inconclusive"),
        ([1, 1.1, 0.9], [POSITIVE, (0.95, 2), NEGATIVE], "contradicted"),
        ([1, -1, 2], [POSITIVE], "inconclusive"),
        ([0, 0, 0], [POSITIVE], "inconclusive"),
        ([100], [POSITIVE], "inconclusive"),
        ([1, 1], [POSITIVE], "inconclusive"),
        ([1, 1, math.nan], [POSITIVE], "inconclusive"),
        ([], [POSITIVE], "inconclusive"),
    ],
)
def test_verdicts(values, ranges, verdict):
    assert outcome(values, *ranges).verdict == verdict


def test_one_seed_shows_its_number():
    assert "one seed gives no interval (x: 1.44" in outcome([1.44], POSITIVE).reason


def test_the_interval_is_scipys_paired_one():
    a, b = np.random.default_rng(0).normal(size=(2, 5))
    for parts in (1, 3):
        expected = stats.ttest_rel(a, b).confidence_interval(1 - 0.05 / parts)
        assert outcome(a - b, *[POSITIVE] * parts).measurements[0].interval == pytest.approx(
            expected
        )


def test_a_true_claim_is_seldom_contradicted():
    random = np.random.default_rng(0)
    parts = [Part("", lambda runs, i=i: runs[str(i)], (-1e-9, 1e-9)) for i in range(4)]
    found = [
        judged([variant(*"0123")], parts, [dict(zip("0123", row, strict=True)) for row in draws])
        for draws in random.normal(size=(2000, 5, 4))
    ]
    assert 0.03 < np.mean([one.verdict == "contradicted" for one in found]) < 0.065


def made(final=None, **series):
    arrays = {name: np.array(values, dtype=float) for name, values in series.items()}
    return records.Record("e", "a", 0, {"steps": 3}, [], arrays, final or {})


def test_the_statistics_on_runs_worked_by_hand():
    runs = {
        "a": made(loss=[4, 2, 3], accuracy=[0.1, 0.5, 0.6, 0.7]),
        "b": made(loss=[4, 3, 5], accuracy=[0.2, 0.5, 0.4, 0.1]),
        "line": made(loss=[9, 7, 5], evaluations=[10, 30], test_accuracy=[0.2, 0.6]),
        "best": made({"validation_accuracy": 0.9, "test_accuracy": 0.5}),
        "lucky": made({"validation_accuracy": 0.8, "test_accuracy": 0.99}),
    }
    means = [statistics.mean_loss(arm) for arm in ("a", "b", "line")]
    expected = [
        (statistics.loss_distance("a", "b"), 25),
        (statistics.per_cent_above(*means[:2]), -25),
        (statistics.batch_accuracy("a", 1, 3), 55),
        (statistics.lead("a", "b"), 25),
        (statistics.fluctuation("a", "loss"), 1.5),
        (statistics.fluctuation("line", "loss"), 0),
        (statistics.slope([1, 2, 3], means), 2),
        (statistics.accuracy_after("line", 1), 20),
        (statistics.accuracy_at_cost("line", 15), 30),
        (statistics.tuned_accuracy(["lucky", "best"]), 50),
    ]
    assert statistics.pairs_apart([0, 1, 1.5, 3], 1.5) == (4, 6)
    assert [measure(runs) for measure, _ in expected] == pytest.approx([v for _, v in expected])


def test_a_record_comes_back_whole(tmp_path):
    record = made({"test_loss": math.inf}, loss=[1 / 3, math.nan, 1e30], evaluations=[123_456_789])
    records.save(record, tmp_path)
    found = records.load(tmp_path / "e" / "a_seed-0.json.gz")
    np.testing.assert_allclose(found.series["loss"], record.series["loss"], rtol=2e-7)
    assert found.series["evaluations"][0] == 123_456_789
    assert math.isnan(found.final["test_loss"])


def test_a_record_of_version_1_opens():
    record = records.load(SAMPLES / "run-v1.json.gz")
    assert (record.arm, record.settings["method"], record.seed) == ("svrg", "svrg", 0)
    assert record.series["evaluations"][-1] == 600_000
    assert record.series["test_accuracy"][-1] == record.final["test_accuracy"] == 0.9527
    assert record.environments[0]["versions"]["torch"].startswith("2.13")


@pytest.fixture
def small_weights(tmp_path):
    with tarfile.open(SAMPLES / "small-weights-v1.tar.gz") as stored:
        stored.extractall(tmp_path, filter="data")


def test_runs_with_small_weights_are_judged_as_what_they_are(small_weights, tmp_path):
    audit = optaudit.check("bsug-comparison", "bsug-batch", "bsug-inner", results=tmp_path)
    assert set(audit.verdicts.values()) == {"inconclusive"}
    found = {outcome.claim.id: outcome for outcome in audit.outcomes}
    assert "with weights 0.01·N(0, 1)" in found["bsug-comparison/one-epoch"].reason
    (own,) = (j for j in found["bsug-inner/falls-with-batch"].judgements if j.recorded)
    runs = runs_by_seed(tmp_path, "bsug-inner")
    ends = [[r[f"batch-{b}_inner-200"].final["test_accuracy"] for r in runs] for b in (500, 250)]
    assert own.measurements[0].values == pytest.approx(100 * np.subtract(*ends))
    assert "weights 0.01·N(0, 1)" in audit.write_report(tmp_path).read_text("utf-8")


def test_beside_the_fitted_runs_they_change_no_verdict(small_weights, images, tmp_path):
    shutil.copytree(records.RECORDED / "bsug-inner", tmp_path / "bsug-inner", dirs_exist_ok=True)
    both = optaudit.reproduce("bsug-inner", out=tmp_path, progress=False)
    assert (both.trained, both.audit.verdicts) == (0, optaudit.check("bsug-inner").verdicts)
    assert "batch-250_inner-50" in {arm["arm"] for arm in both.arms}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_recorded_runs_are_complete_and_at_full_size(name):
    experiment, seeds = EXPERIMENTS[name], runs_by_seed(records.RECORDED, name)
    for arm in experiment.arms:
        own = [runs[arm.name] for runs in seeds if arm.name in runs]
        assert len(own) >= (arm.seeds or experiment.seeds) >= 3
        assert all(record.environments[0]["processor"] for record in own)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_claim_speaks_of_arms_that_each_variant_has(name):
    variants = EXPERIMENTS[name].variants
    first = runs_of(variants[0], runs_by_seed(records.RECORDED, name))[0]
    claims = [claim for claim in EXPERIMENT_LEDGER.values() if claim.experiment == name]
    assert claims
    for one in claims:
        for own in variants[:1] if one.first_variant_only else variants:
            runs = {arm: first[arm] for arm in own.arms}
            assert all(math.isfinite(part.statistic(runs)) for part in (*one.parts, *one.premises))


@pytest.fixture
def own(tmp_path):
    shutil.copytree(records.RECORDED / NAME, tmp_path / NAME)
    return tmp_path


def test_verdicts_follow_the_runs(own):
    name = f"{NAME}/higher-accuracy"
    for shift, verdict in ((1, "supported"), (-2, "contradicted")):
        for runs in runs_by_seed(own, NAME):
            for record in (record for arm, record in runs.items() if arm.endswith("sgdmnorm")):
                series = record.series | {"accuracy": record.series["accuracy"] + shift}
                records.save(replace(record, series=series), own)
        assert optaudit.check(name, results=own).verdicts == {name: verdict}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c | {"version": 2}, "format version 2"),
        (lambda c: c | {"format": "other"}, "not a recorded run"),
        (lambda c: [], "not a recorded run"),
        (lambda c: c | {"seed": 1}, "not one of the runs"),
        (lambda c: c | {"settings": c["settings"] | {"batch": 4}}, "batch = 4"),
        (lambda c: c | {"series": {}}, "not a recorded run"),
        (None, "not a recorded run"),
    ],
)
def test_a_file_that_is_not_the_experiments_run_is_refused(own, change, message):
    path = own / NAME / "sgdm_seed-0.json.gz"
    content = json.loads(gzip.decompress(path.read_bytes()))
    cut = path.read_bytes()[:100]
    path.write_bytes(gzip.compress(json.dumps(change(content)).encode()) if change else cut)
    status, _, error = run(f"check {NAME} --results {own} --out {own}")
    assert status == 2
    assert message in error


def test_unknown_claims_and_folders_are_named(tmp_path):
    assert "bsug-inner/rises-with-k" in run(f"check bsug-inner/rise --out {tmp_path}")[2]
    assert "holds no runs" in run(f"check {NAME} --results {tmp_path} --out {tmp_path}")[2]


def test_a_finished_experiment_is_judged_without_training(own):
    found = optaudit.reproduce(NAME, out=own)
    assert found.trained == 0
    assert found.audit.verdicts == optaudit.check(NAME).verdicts
    assert f"{NAME}/same-loss" in repr(found)
    assert f"{NAME}/same-loss" in found.audit._repr_html_()


def test_the_manual_counts_the_computed_verdicts():
    root, audit = ROOT, optaudit.check(*EXPERIMENTS)
    page, order = (root / "docs/experiments.md").read_text("utf-8"), list(optaudit.Verdict)[:3]
    total = np.zeros(3, dtype=int)
    for name, outcomes in audit.experiments.items():
        own = [outcome.verdict for outcome in outcomes if not outcome.claim.control]
        if not own:
            continue
        counts = [own.count(verdict) for verdict in (*order[1:], order[0])]
        assert f"| `{name}` | {outcomes[0].seeds} | {' | '.join(map(str, counts))} |" in page
        total += counts
    readme = " ".join((root / "README.md").read_text("utf-8").split())
    assert "{} supported, {} contradicted and {} inconclusive".format(*total) in readme
