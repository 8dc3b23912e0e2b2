"""SGDMNorm's Figures 2 and 5 to 8, and its Table 3, from the recorded runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paper.experiments.arms import BATCHES, CONTROL_CAP, RATES
from paper.experiments.judging import values_of
from paper.experiments.ledger.sgdmnorm import GAIN
from paper.experiments.statistics import (
    Runs,
    Statistic,
    batch_accuracy,
    final_accuracy,
    minus,
    pairs_apart,
)
from paper.items import Item, by_variant, recorded
from paper.tables import MARGINS, Cell, Column, Mean, Table
from verify.display import style

WINDOW = 20
_ARMS = {
    "sgdmnorm": style.LOOKS["sgdmnorm"],
    "sgdm": style.LOOKS["sgdm"],
    "sgdm-scaled": style.LOOKS["sgdm-scaled"],
    "capped": replace(style.LOOKS["sgdmnorm-capped"], label=f"Capped, c = {CONTROL_CAP}"),
}
_SERIES = {
    "loss": (1, "batch loss", "loss over SGDM's"),
    "accuracy": (100, "batch accuracy, %", "over SGDM's, points"),
}
_CASES = {"sgdmnorm-batch": ("batch", BATCHES), "sgdmnorm-rate": ("lr", RATES)}
_FAMILIES: dict[str, tuple[str, str, Callable[[str], Statistic]]] = {
    "sgdmnorm-synthetic": ("five-layers", "", partial(batch_accuracy, first=400)),
    "sgdmnorm-batch": ("model-1", "_batch-64", final_accuracy),
    "sgdmnorm-rate": ("vgg16", "_lr-0.001", final_accuracy),
}


def _windows(
    axes: Axes,
    seeds: Sequence[Runs],
    values: Callable[[Runs, str], Any],
    summary: Callable[..., Any] = np.mean,
) -> None:
    def curve(arm: str) -> style.Curve:
        def summaries(runs: Runs) -> tuple[Any, Any]:
            found = summary(values(runs, arm).reshape(-1, WINDOW), axis=1)
            return WINDOW * (np.arange(len(found)) + 0.5), found

        return summaries

    style.over_seeds(axes, seeds, [(look, curve(arm)) for arm, look in _ARMS.items()])


def _column(
    pair: Sequence[Axes], seeds: Sequence[Runs], series: str, case: str = "", title: str = ""
) -> None:
    """The curves all but coincide, so their paired differences go below them."""
    scale, level, difference = _SERIES[series]

    def values(runs: Runs, arm: str) -> Any:
        return scale * runs[arm + case].series[series]

    _windows(pair[0], seeds, values)
    _windows(pair[1], seeds, lambda runs, arm: values(runs, arm) - values(runs, "sgdm"))
    style.label(pair[0], "step", level, title)
    style.label(pair[1], "step", difference, title)


def synthetic(seeds: Sequence[Runs]) -> Figure:
    figure, axes = style.panels(2, 3, 1.35, left=0.6, gap=0.62)
    _column(axes[0::3], seeds, "loss", title="loss")
    _column(axes[1::3], seeds, "accuracy", title="accuracy")
    for panel, summary, word in ((axes[2], np.mean, "mean"), (axes[5], np.max, "largest")):
        _windows(panel, seeds, lambda runs, arm: runs[arm].series["l"], summary)
        style.label(panel, "step", f"{word} factor", "the correction")
    return style.with_legend(figure)


def cases(experiment: str, series: str, seeds: Sequence[Runs]) -> Figure:
    figure, axes = style.panels(2, 3, 1.35, left=0.64, gap=0.66)
    name, values = _CASES[experiment]
    for place, value in enumerate(values):
        _column(axes[place::3], seeds, series, f"_{name}-{value}", f"{name} {value}")
    return style.with_legend(figure)


def _test_accuracies() -> Table:
    rows: list[list[Cell]] = []
    for experiment, (name, values) in _CASES.items():
        seeds = recorded(experiment)
        for case in (f"_{name}-{value}" for value in values):
            found = {arm: [final_accuracy(arm + case)(runs) for runs in seeds] for arm in _ARMS}
            gain = np.subtract(found["sgdmnorm"], found["sgdm"]).tolist()
            settings = seeds[0][f"sgdm{case}"].settings
            rows.append(
                [settings["model"], settings["batch"], settings["options"]["lr"], len(seeds)]
                + [Mean.of(own) for own in (*found.values(), gain)]
            )
    head = [Column("Model"), Column("Batch", "d"), Column("lr", "g"), Column("Seeds", "d")]
    methods = [Column(look.label, ".2f", group="Test accuracy, %") for look in _ARMS.values()]
    return Table([*head, *methods, Column("Gain", "+.2f")], rows)


def _family() -> Table:
    rows: list[list[Cell]] = []
    for experiment, (data, case, accuracy) in _FAMILIES.items():
        for variant, seeds in by_variant(experiment, recorded(experiment)).items():
            baseline, own = accuracy(f"sgdm{case}"), accuracy(f"sgdmnorm{case}")
            levels, gains = values_of(baseline, seeds), values_of(minus(own, baseline), seeds)
            means = [Mean.of(levels), Mean.of(gains)]
            apart = "{} of {}".format(*pairs_apart(levels, GAIN))
            rows.append([data, *variant.choices.values(), len(gains), *means, apart])
    names = [Column(title) for title in ("Model", "Normalisation", "Initialisation", "Baseline")]
    figures = [Column("Seeds", "d"), Column("Accuracy", ".1f"), Column("Gain", "+.2f")]
    return Table([*names, *figures, Column("Pairs apart", "s")], rows)


_HOW = f"Each point covers {WINDOW} steps. The lower row subtracts the same seed's SGDM run."


def _figure(number: int, experiment: str, series: str, setting: str) -> Item:
    return Item(
        f"sgdmnorm-figure-{number}",
        f"Training {series} on CIFAR-10 {setting}, after Huang and Zhou's Figure {number}. "
        f"The network has batch normalisation and PyTorch's weights. {_HOW} {style.BANDS} "
        "The counterpart of their Table 3 counts the seeds.",
        lambda: cases(experiment, series, recorded(experiment)),
    )


ITEMS = (
    Item(
        "sgdmnorm-figure-2",
        "Training on generated data, after Huang and Zhou's Figure 2, and the factor l_t by which "
        f"the correction enlarges the gradient. The network has He's weights and no batch "
        f"normalisation. {_HOW} {style.BANDS}",
        lambda: synthetic(recorded("sgdmnorm-synthetic")),
    ),
    _figure(5, "sgdmnorm-batch", "loss", "with model 1 at three batch sizes"),
    _figure(6, "sgdmnorm-batch", "accuracy", "with model 1 at three batch sizes"),
    _figure(7, "sgdmnorm-rate", "loss", "with VGG16 at three rates"),
    _figure(8, "sgdmnorm-rate", "accuracy", "with VGG16 at three rates"),
    Item(
        "sgdmnorm-table-3",
        "Test accuracy on CIFAR-10, after Huang and Zhou's Table 3, with batch normalisation and "
        "PyTorch's weights. The gain is SGDMNorm's over damped "
        "SGDM, in points. The larger rate is lr times the mean l_t. "
        f"{MARGINS}",
        _test_accuracies,
    ),
    Item(
        "sgdmnorm-variants",
        "The baseline's accuracy in per cent and SGDMNorm's gain over it in points, in each "
        "variant of the settings that the paper leaves out. Accuracy is that of the training "
        "batches from step 400 on generated data, and that of the test set for model 1 at batch "
        "64 and VGG16 at rate 0.001. The last column counts the pairs of the baseline's own seeds "
        f"that lie {GAIN} points apart or more. {MARGINS}",
        _family,
    ),
)
