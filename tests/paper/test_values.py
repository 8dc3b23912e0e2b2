"""What the tables and figures show, against computations straight from the files."""

import numpy as np
import pytest
from scipy import stats

import optaudit
from optaudit.api.publication import exhibit
from paper.experiments.arms import EXPERIMENTS
from paper.overviews import OVERVIEWS
from theory.ledger import LEDGER
from torch_impl.networks.datasets import synthetic
from torch_impl.networks.models import MODELS


def finals(runs, of="test"):
    return np.array([100 * run["final"][f"{of}_accuracy"] for run in runs])


def assert_mean(row, column, values):
    assert float(row[column]) == pytest.approx(np.mean(values))
    if len(values) == 1:
        assert row[f"{column} (margin)"] == ""
    else:
        margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
        assert float(row[f"{column} (margin)"]) == pytest.approx(margin)


def lines(axes):
    return {line.get_label(): line.get_xydata().T for line in axes.lines}


def test_sgdmnorm_table_3(raw, table):
    rows = table("sgdmnorm-table-3")
    assert len(rows) == 6
    for row in rows:
        small = row["Model"] == "model-1"
        case = f"batch-{row['Batch']}" if small else f"lr-{row['lr']}"
        experiment = "sgdmnorm-batch" if small else "sgdmnorm-rate"
        ours, plain = (finals(raw(experiment, f"{arm}_{case}")) for arm in ("sgdmnorm", "sgdm"))
        assert_mean(row, "Test accuracy, %: SGDMNorm", ours)
        assert_mean(row, "Test accuracy, %: SGDM", plain)
        assert_mean(row, "Gain", ours - plain)
        capped = finals(raw(experiment, f"capped_{case}"))
        assert_mean(row, "Test accuracy, %: Capped, c = 10", capped)


def test_sgdmnorms_variants(raw, table):
    rows = {tuple(row.values())[:4]: row for row in table("sgdmnorm-variants")}
    assert len(rows) == 24
    row = rows["model-1", "batch norm", "PyTorch's weights", "damped SGDM"]
    ours, plain = (finals(raw("sgdmnorm-batch", f"{arm}_batch-64")) for arm in ("sgdmnorm", "sgdm"))
    assert_mean(row, "Accuracy", plain)
    assert_mean(row, "Gain", ours - plain)
    row_of_torch = rows["five-layers", "batch norm", "He's weights", "torch.optim.SGD"]
    steps = [run["series"]["accuracy"] for run in raw("sgdmnorm-synthetic", "bn-he_torch-sgd")]
    assert_mean(row_of_torch, "Accuracy", 100 * np.array(steps)[:, 400:].mean(1))
    apart = np.sum(np.subtract.outer(plain, plain) >= 1.44)
    assert row["Pairs apart"] == f"{apart} of {len(plain) * (len(plain) - 1) // 2}"


@pytest.mark.parametrize(
    ("fit", "method", "arm"),
    [
        (1, "SGD", "fit-1_sgd"),
        (7, "RMSProp", "fit-7_rmsprop"),
        (7, "BSUG", "fit-1_bsug"),
        (1, "BSUG, B = 500", "short-rounds_bsug"),
    ],
)
def test_bsug_table_1(raw, table, fit, method, arm):
    rows = {(row["Settings"], row["Method"]): row for row in table("bsug-table-1")}
    assert len(rows) == 14
    row, runs = rows[f"epoch {fit}'s fit", method], raw("bsug-comparison", arm)
    assert_mean(row, "Epoch 7: Here", [100 * run["series"]["test_accuracy"][6] for run in runs])
    assert_mean(row, "Epoch 20", finals(runs))
    tried = raw("bsug-comparison", f"{arm}_lr-*")
    validation = finals(tried, "validation").reshape(7, 5)
    assert_mean(row, "Each tuned", finals(tried).reshape(7, 5)[validation.argmax(0), range(5)])


@pytest.mark.parametrize(("length", "kind"), [("20 rounds", "rounds"), ("7n/B rounds", "rows")])
def test_bsug_tables_2_and_3(raw, table, length, kind):
    assert len(table("bsug-table-2")) == len(table("bsug-table-3")) == 15
    for row in table("bsug-table-2"):
        runs = raw("bsug-batch", f"same-{kind}_n-{row['n']}_batch-{row['B']}")
        assert_mean(row, length, finals(runs, "train"))
    for row in table("bsug-table-3"):
        runs = raw("bsug-inner", f"same-{kind}_batch-{row['B']}_inner-{row['k']}")
        assert_mean(row, length, finals(runs))


def test_the_models_and_data_are_those_that_train(table):
    weights = [tensor for tensor in MODELS["five-layers"]().parameters() if tensor.ndim == 2]
    shown = [(int(row["Outputs"]), int(row["Inputs"])) for row in table("sgdmnorm-table-2")]
    assert shown == [tuple(tensor.shape) for tensor in weights]
    arguments = {row["Argument"]: row["Value"] for row in table("sgdmnorm-table-1")}
    assert synthetic()[0].inputs.shape == (
        int(arguments["n_samples"]),
        int(arguments["n_features"]),
    )
    for number, model, counts in ((3, "model-1", (5, 5, 3)), (4, "vgg16", (13, 5, 1))):
        (legend,) = exhibit(f"sgdmnorm-figure-{number}").build().legends
        *kinds, size = (text.get_text() for text in legend.get_texts())
        assert [kind.split("(")[1] for kind in kinds] == [f"{count})" for count in counts]
        assert size == f"{sum(p.numel() for p in MODELS[model]().parameters()):,} parameters"


def test_a_training_figure_shows_means_and_paired_differences(raw):
    ours, plain = (
        np.array([run["series"]["accuracy"] for run in raw("sgdmnorm-batch", f"{arm}_batch-128")])
        for arm in ("sgdmnorm", "sgdm")
    )
    panels = exhibit("sgdmnorm-figure-6").build().axes
    assert lines(panels[1])["SGDM"][1, -1] == pytest.approx(100 * plain[:, -20:].mean())
    last = 100 * (ours - plain)[:, -20:].mean(1)
    assert lines(panels[4])["SGDMNorm"][1, -1] == pytest.approx(last.mean())
    corners = panels[4].collections[0].get_paths()[0].vertices
    edges = corners[corners[:, 0] == corners[:, 0].max(), 1]
    assert (edges.min(), edges.max()) == pytest.approx((last.min(), last.max()))


def test_the_counterexample_has_the_figures_of_the_mathematics():
    regret, place = exhibit("counterexample").build().axes
    ends = {name: ys[-1] for name, (_, ys) in lines(regret).items()}
    known = {"SGDMNorm": 667_967.32, "Theorem 1's bound": 179_358.13, "SGDM": 1832.65}
    assert {name: ends[name] for name in known} == pytest.approx(known, rel=1e-3)
    assert regret.texts[0].xy[0] == pytest.approx(73_717, rel=1e-3)
    settled = [lines(place)[name][1, -1] for name in ("SGDMNorm", "SGDM", "Capped")]
    assert settled == pytest.approx([1, -1, -1], abs=0.01)


def test_only_bsug_stalls_and_at_the_predicted_floor():
    mean, ridge, floors = map(lines, exhibit("bsug-floor").build().axes)
    assert floors["BSUG"] == pytest.approx(floors["predicted floor"], rel=0.2)
    assert mean["BSUG"][1, -20:].mean() == pytest.approx(mean["predicted floor"][1, 0], rel=0.2)
    for race in (mean, ridge):
        assert {n for n, (_, ys) in race.items() if ys[-1] > 1e-6} - {"predicted floor"} == {"BSUG"}


def test_the_correction_acts_where_the_function_is_flat():
    x, factor = lines(exhibit("sgdmnorm-figure-1").build().axes[1])["SGDMNorm"]
    steep, flat = np.interp(np.pi * np.array([[0, 2], [1, 3]]), x, factor)
    assert steep.max() == 1 < 2 < flat.min()


def test_the_tables_of_claims_have_the_verdicts_of_check(table):
    exact = {row["Claim"]: row["Verdict"] for row in table("convergence-claims")}
    assert exact == {name: "proved" if c.theorem else "refuted" for name, c in LEDGER.items()}
    measured = {row["Claim"]: row["Verdict"] for row in table("experiment-claims")}
    assert measured == optaudit.check(*EXPERIMENTS).verdicts


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_report_draws_an_experiment_whose_runs_are_missing(name):
    assert not any(axes.lines for axes in OVERVIEWS[name]([{}]).axes)
