"""`reproduce`: train the papers' networks, and judge their claims on those runs."""

from dataclasses import dataclass
from math import inf
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from online_convex.jobs.parallel import Place
from optaudit.api.audit import Audit
from optaudit.render import text
from optaudit.render.pages import Page, Shown
from optaudit.render.progress import shown
from paper.experiments.arms import EXPERIMENTS, PRECISIONS
from paper.experiments.judging import judge, runs_by_seed
from paper.experiments.ledger import EXPERIMENT_LEDGER
from paper.experiments.records import Record
from theory.arguments import explains_arguments
from theory.errors import InputError, require_torch, unknown

MAX_SEEDS = 1000
_LAST_STEPS = 50


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Shown):
    """The runs in a folder, after `reproduce` has added those that it lacked.

    Its JSON has `claims` as for `Audit`, `folder`, `trained` and `arms`.
    """

    folder: Path
    trained: int
    """How many runs this call trained or finished."""
    records: tuple[Record, ...]
    audit: Audit
    """The verdicts on these runs. A quick look has none."""

    @property
    def arms(self) -> list[dict[str, Any]]:
        """Each arm's last figures, as means over its seeds."""
        grouped: dict[tuple[str, str], list[dict[str, float]]] = {}
        for record in self.records:
            names = ("loss", "accuracy", "l")
            last = {k: v[-_LAST_STEPS:].mean() for k, v in record.series.items() if k in names}
            figures = {f"train_{k}": last[k] for k in names[:2] if k in last} | dict(record.final)
            figures |= {"mean_l": record.series["l"].mean()} if "l" in last else {}
            grouped.setdefault((record.experiment, record.arm), []).append(figures)
        return [
            {"experiment": experiment, "arm": arm, "seeds": len(runs)}
            | {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
            for (experiment, arm), runs in grouped.items()
        ]

    def _json(self) -> dict[str, Any]:
        own = {"folder": str(self.folder), "trained": self.trained, "arms": self.arms}
        return self.audit.to_json() | own

    def _page(self) -> Page:
        summary = f"{len(self.records)} runs are in {self.folder}, {self.trained} of them new."
        return text.reproduction_page(self.arms, self.audit.outcomes, summary)


@explains_arguments
def reproduce(
    *experiments: str,
    out: str | PathLike[str] = "runs",
    seeds: int | None = None,
    quick: bool = False,
    device: str | None = None,
    precision: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Reproduction:
    """Train what `out` still lacks of the named experiments, or of all."""
    names = list(dict.fromkeys(experiments or EXPERIMENTS))
    for name in names:
        if name not in EXPERIMENTS:
            raise unknown("experiment", name, EXPERIMENTS)
    if precision is not None and precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    if seeds is not None and not (isinstance(seeds, int) and 1 <= seeds <= MAX_SEEDS):
        raise InputError(f"seeds is a count from 1 to {MAX_SEEDS:,}, and cannot be {seeds!r}")
    require_torch("reproduce")
    place = Place(scheduler, workers)
    from paper.experiments import jobs
    from torch_impl.networks.training import choose_device

    if not scheduler:  # A cluster's workers have devices of their own.
        choose_device(device)
    folder = Path(out, "quick") if quick else Path(out)
    for name in names:
        runs_by_seed(folder, name, quick)  # What would stop the verdicts stops the training too.
    wanted = [
        job
        for name in names
        for job in jobs.jobs_of(EXPERIMENTS[name], folder, seeds, quick, precision)
    ]
    with shown(progress, "reproduce") as report:
        trained = jobs.complete(wanted, device, report, place)

    found = {name: runs_by_seed(folder, name, quick) for name in names}
    order = {(job.experiment, job.arm.name): place for place, job in enumerate(wanted)}
    records = [record for name in names for runs in found[name] for record in runs.values()]
    # Retired arms, which no job has, come last in their experiment.
    records.sort(key=lambda r: (names.index(r.experiment), order.get((r.experiment, r.arm), inf)))
    claims = [c for c in EXPERIMENT_LEDGER.values() if c.experiment in names and not quick]
    outcomes = tuple(judge(claim, found[claim.experiment]) for claim in claims)
    return Reproduction(folder, trained, tuple(records), Audit((), outcomes))
