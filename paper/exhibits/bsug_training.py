"""BSUG's Figures 1 to 3 and Tables 1 to 3, from the recorded runs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from paper.experiments import statistics as of
from paper.experiments.arms import (
    DIVISORS,
    EPOCHS,
    EQUAL_COST,
    INNER_BATCHES,
    LEVELS,
    METHODS,
    SHARES,
    SIZES,
    Variant,
    inner_steps,
    tuning_arms,
)
from paper.experiments.judging import values_of
from paper.experiments.records import Record
from paper.experiments.statistics import Runs, Statistic
from paper.items import Item, by_variant, recorded
from paper.tables import MARGINS, Cell, Column, Mean, Table
from verify.display import style

_BY_BATCH = {n: {n // d: f"n-{n}_batch-{n // d}" for d in DIVISORS} for n in SIZES}
_BY_INNER = {
    batch: {k: f"batch-{batch}_inner-{k}" for k in (inner_steps(batch, s) for s in SHARES)}
    for batch in INNER_BATCHES
}
_ACCURACIES: dict[str, Any] = {
    "training accuracy, %": partial(of.final_accuracy, of="train"),
    "test accuracy, %": of.final_accuracy,
}
Grid = Mapping[int, Mapping[int, str]]


def _drawn(experiment: str, seeds: Sequence[Runs]) -> dict[Variant, list[Runs]]:
    """The variants that have runs, or else all of them, to be drawn empty."""
    every = by_variant(experiment, seeds)
    return {variant: own for variant, own in every.items() if own} or every


def _rate(variant: Variant, method: str) -> float:
    return float(variant.arms[method].settings["options"]["lr"])


def _by_fit(seeds: Sequence[Runs]) -> dict[str, list[tuple[style.Look, str, list[Runs]]]]:
    """Each method's look, name and runs, with BSUG at SCSG's rate and each of its batches."""
    found: dict[str, list[tuple[style.Look, str, list[Runs]]]] = {}
    for variant, own in _drawn("bsug-comparison", seeds).items():
        if (fit := variant.choices["fit"]) not in found:
            found[fit] = [(style.LOOKS[method], method, own) for method in METHODS]
        elif _rate(variant, "bsug") == _rate(variant, "scsg"):
            label = f"BSUG, {variant.choices['batch of BSUG']}"
            found[fit].insert(1, (style.LOOKS["bsug"].shade(label, 0, 2), "bsug", own))
    return found


def comparison(seeds: Sequence[Runs]) -> Figure:
    def by_epoch(method: str, runs: Runs) -> tuple[Any, Any]:
        values = 100 * runs[method].series["test_accuracy"]
        return np.arange(len(values)) + 1, values

    def by_cost(run: Record) -> tuple[Any, Any]:
        return run.series["evaluations"] / 1000, 100 * run.series["test_accuracy"]

    curves: list[Callable[[str, Runs], tuple[Any, Any]]] = [
        by_epoch,
        lambda method, runs: by_cost(runs[method]),
        lambda method, runs: by_cost(of.best_on_validation(runs, tuning_arms(method))),
    ]
    fits = _by_fit(seeds)
    figure, panels = style.panels(len(fits), 3, 1.6, left=0.45)
    for row, (fit, methods) in enumerate(fits.items()):
        shared, costed, tuned = panels[3 * row : 3 * row + 3]
        for axes, curve in zip((shared, costed, tuned), curves, strict=True):
            for look, method, own in methods:
                style.over_seeds(axes, own, [(look, partial(curve, method))])
        style.label(shared, "epoch", "test accuracy, %", fit)
        style.label(costed, "gradients, thousands", "test accuracy, %", "the same by cost")
        style.label(tuned, "gradients, thousands", "test accuracy, %", "each tuned")
        costed.set_xlim(0, EQUAL_COST / 1000)
    return style.with_legend(figure)


def _finals(experiment: str, seeds: Sequence[Runs], grid: Grid, outer: str, inner: str) -> Figure:
    """The last accuracies against the ratio of the two settings, with a column for each variant."""

    def values(arms: Mapping[int, str], size: int, measure: Any, runs: Runs) -> tuple[Any, Any]:
        return [part / size for part in arms], [measure(arm)(runs) for arm in arms.values()]

    variants = _drawn(experiment, seeds)
    figure, panels = style.panels(2, len(variants), 1.4)
    cells = product(_ACCURACIES.items(), variants.items())
    for axes, ((name, measure), (variant, own)) in zip(panels, cells, strict=True):
        for place, (size, arms) in enumerate(sorted(grid.items())):
            look = style.LOOKS["bsug"].shade(f"{outer} = {size:,}", place, len(grid))
            style.over_seeds(axes, own, [(look, partial(values, arms, size, measure))], True)
        style.label(axes, f"{inner}/{outer}", name, str(variant))
    return style.with_legend(figure)


def by_batch(seeds: Sequence[Runs]) -> Figure:
    figure = _finals("bsug-batch", seeds, _BY_BATCH, "n", "B")
    for axes in figure.axes:
        axes.set_xscale("log")
        axes.set_xticks([1 / d for d in DIVISORS], [f"1/{d}" for d in DIVISORS])
        axes.minorticks_off()
    return figure


def by_inner(seeds: Sequence[Runs]) -> Figure:
    return _finals("bsug-inner", seeds, _BY_INNER, "B", "k")


def _mean(statistic: Statistic, seeds: Sequence[Runs]) -> Mean:
    return Mean.of(values_of(statistic, seeds))


def _comparison_table() -> Table:
    rows: list[list[Cell]] = []
    for fit, methods in _by_fit(recorded("bsug-comparison")).items():
        for look, method, seeds in methods:
            row: list[Cell] = [fit, look.label]
            for epoch, levels in LEVELS.items():
                row += [levels[method], _mean(of.accuracy_after(method, epoch), seeds)]
            tuned = of.tuned_accuracy(tuning_arms(method))
            ends = (of.final_accuracy(method), of.accuracy_at_cost(method, EQUAL_COST), tuned)
            rows.append(row + [_mean(statistic, seeds) for statistic in ends])
    columns = [Column("Settings"), Column("Method")]
    for epoch in LEVELS:
        group = f"Epoch {epoch}"
        columns += [Column("Paper", "d", group=group), Column("Here", ".1f", group=group)]
    titles = (f"Epoch {EPOCHS}", "Equal cost", "Each tuned")
    return Table([*columns, *(Column(title, ".1f") for title in titles)], rows)


def _variants_table() -> Table:
    rows: list[list[Cell]] = []
    for variant, seeds in by_variant("bsug-comparison", recorded("bsug-comparison")).items():
        levels = [of.accuracy_after("bsug", epoch) for epoch in (*LEVELS, EPOCHS)]
        leads = [of.minus(levels[-1], of.final_accuracy(other)) for other in ("scsg", "rmsprop")]
        rows.append([*variant.choices.values(), *(_mean(one, seeds) for one in levels + leads)])
    columns = [Column(title) for title in ("Settings", "Batch", "Rate")]
    columns += [Column(str(epoch), ".1f", group="After epoch") for epoch in (*LEVELS, EPOCHS)]
    columns += [Column(other, "+.1f", group="Last, over") for other in ("SCSG", "RMSProp")]
    return Table(columns, rows)


def _finals_table(experiment: str, grid: Grid, outer: str, inner: str, accuracy: str) -> Table:
    variants = by_variant(experiment, recorded(experiment))
    rows: list[list[Cell]] = [
        [size, part, *(_mean(_ACCURACIES[accuracy](arm), own) for own in variants.values())]
        for size, arms in grid.items()
        for part, arm in arms.items()
    ]
    columns = [Column(str(variant), ".2f") for variant in variants]
    return Table([Column(outer, ",d"), Column(inner, ",d"), *columns], rows)


_BATCH = "BSUG on n images of MNIST with the batch B and k = B − 1, after Song, Zhu and Xu's"
_INNER = "BSUG on MNIST with the batch B and k inner steps, after Song, Zhu and Xu's"
_FITS = (
    "The settings are fitted to the paper's baselines after one epoch, or after seven. BSUG has "
    "SCSG's rate and, unless marked, its batch."
)
_LENGTHS = "The paper does not say how many rounds a run has, so we try two readings."
_TUNED = "Tuned methods have one budget of gradients, and each seed's best rate on validation data."

ITEMS = (
    Item(
        "bsug-figure-1",
        "Test accuracy on MNIST, after Song, Zhu and Xu's Figure 1: by epoch as there, by gradient "
        f"evaluations, and with equal tuning. {_FITS} {_TUNED} {style.BANDS}",
        lambda: comparison(recorded("bsug-comparison")),
    ),
    Item(
        "bsug-figure-2",
        f"{_BATCH} Figure 2. {_LENGTHS} {style.BANDS}",
        lambda: by_batch(recorded("bsug-batch")),
    ),
    Item(
        "bsug-figure-3",
        f"{_INNER} Figure 3. {_LENGTHS} {style.BANDS}",
        lambda: by_inner(recorded("bsug-inner")),
    ),
    Item(
        "bsug-table-1",
        f"Test accuracy on MNIST in per cent, after Song, Zhu and Xu's Table 1. {_FITS} Equal cost "
        f"is {EQUAL_COST:,} gradients. {_TUNED} {MARGINS}",
        _comparison_table,
    ),
    Item(
        "bsug-variants",
        "BSUG's test accuracy on MNIST in per cent, in each variant of the settings that the paper "
        f"leaves out. Its rate is that of SCSG, SVRG or SGD in the fit. {MARGINS}",
        _variants_table,
    ),
    Item(
        "bsug-table-2",
        f"Training accuracy in per cent of {_BATCH} Table 2. {_LENGTHS} {MARGINS}",
        partial(_finals_table, "bsug-batch", _BY_BATCH, "n", "B", "training accuracy, %"),
    ),
    Item(
        "bsug-table-3",
        f"Test accuracy in per cent of {_INNER} Table 3. {_LENGTHS} {MARGINS}",
        partial(_finals_table, "bsug-inner", _BY_INNER, "B", "k", "test accuracy, %"),
    ),
)
