"""`survey`: the falsifier on many PyTorch optimizers, each at its defaults."""

from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from online_convex.jobs.parallel import Load, Place, Progress
from online_convex.jobs.store import sweep
from optaudit.api.falsifying import checked_budget
from optaudit.render import falsifier_words
from optaudit.render.pages import Page, Shown
from optaudit.render.progress import shown
from theory.arguments import explains_arguments
from theory.envelope import JsonObject
from theory.errors import InputError, MissingExtra, require_torch
from theory.user_files import imported_sources
from verify.falsifier import published_optimizers as published
from verify.falsifier.search import BLACK_BOX_BUDGET

_PATIENCE = 25
"""A survey's clock may run this far past the budget, so that slow optimizers get the same work."""


@dataclass(frozen=True, eq=False, repr=False)
class Survey(Shown):
    """What `survey` found. Its JSON has the `rows` as `optimizers`."""

    rows: tuple[JsonObject, ...]
    """For each optimizer, what `falsify --json` prints, with a `summary` and the `versions`."""

    def _json(self) -> dict[str, Any]:
        return {"optimizers": self.rows}

    @property
    def summary(self) -> str:
        found = sorted(Counter(row["verdict"] for row in self.rows).items())
        return f"{', '.join(f'{n} {verdict}' for verdict, n in found)}. {published.CAVEAT}"

    def _page(self) -> Page:
        return falsifier_words.survey_page(self.rows, self.summary)


@explains_arguments
def survey(
    *names: str,
    out: str | PathLike[str] = "survey",
    budget: float | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Survey:
    """Falsify each MODULE.CLASS, or every optimizer of a package, unless `out` has its result.

    By default the packages are `torch.optim` and `pytorch_optimizer`.
    """
    seconds = checked_budget(budget) or BLACK_BOX_BUDGET
    require_torch("survey")
    place = Place(scheduler, workers)
    from optaudit.api.falsifying.black_boxes import versions

    wanted: list[str] = []
    for name in (name.removeprefix("torch:") for name in names or published.PACKAGES):
        if name in published.PACKAGES and find_spec(name) is None:
            raise MissingExtra(
                f"the survey needs {name}: pip install pytorch-optimizer, or survey torch.optim",
                name=name,
            )
        wanted += published.optimizers(name) if _is_package(name) else [name]
    if not wanted:
        raise InputError(f"there is no optimizer in {', '.join(names)}")
    jobs: list[JsonObject] = [
        {"method": name, "options": published.options_of(name), "budget": float(seconds)}
        | {"versions": versions(name)}
        for name in dict.fromkeys(wanted)
    ]
    for job in jobs:
        # A user's own optimizer has no version, and its result must not outlast an edit.
        if sources := imported_sources(job["method"].partition(".")[0]):
            job["sources"] = sources
    with shown(progress, "survey") as report:
        return Survey(tuple(sweep(_row, jobs, Path(out), place, report, Load.ALONE)))


def _is_package(name: str) -> bool:
    from torch_impl.black_boxes.makers import find_maker

    try:
        if find_spec(name):
            return True
    except (ImportError, AttributeError, ValueError):
        pass
    find_maker(name, {})  # A misspelt name is bad input, and not a row of the table.
    return False


def _row(job: JsonObject, progress: Progress) -> JsonObject:
    from optaudit.api.falsifying import black_boxes

    name, head = job["method"], {"versions": job["versions"]}
    try:
        found = black_boxes.falsify(name, job["options"], 0, job["budget"], _PATIENCE)
    except InputError as error:
        reason = str(error).removeprefix(f"{name} could not run: ")
        # Asking for a closure is not why it failed, since it was then given one.
        summary = min(reason.split(". Or: ")[:2], key=lambda cause: "closure" in cause)[:150]
        row = {"method": name, "verdict": published.NOT_RUN, "counterexample": None}
        return head | row | {"reason": reason, "summary": summary}
    summary = found.reason
    if (search := found.search) and not search.confirmation:
        summary = f"nothing in {len(search.patterns):,} patterns"
        if search.doubt:
            summary += ", but for a suspect that was not confirmed"
        if search.out_of_time:
            summary += ", when the time ran out"
    row = {key: value for key, value in found.to_json().items() if key not in ("story", "script")}
    return head | row | {"summary": summary, "record": found.evidence}
