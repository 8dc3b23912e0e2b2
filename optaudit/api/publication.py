"""`publish` and `exhibit`: the figures and tables of the paper, from code and recorded runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from optaudit.render.pages import Page, Shown, verbatim
from optaudit.render.progress import shown
from paper import manuscript, output
from paper.exhibits import every_item, find_item
from paper.items import Item
from theory.arguments import explains_arguments
from theory.errors import MissingExtra


@dataclass(frozen=True, eq=False, repr=False)
class Publication(Shown):
    """What `publish` wrote."""

    folder: Path
    items: tuple[Item, ...]
    skipped: Mapping[str, str]
    """What needs a missing extra or program, each with what to install."""

    @property
    def paths(self) -> list[Path]:
        return [self.folder / name for name in {f: 0 for item in self.items for f in item.files}]

    def _json(self) -> dict[str, Any]:
        items = [{"name": i.name, "caption": i.caption, "files": [*i.files]} for i in self.items]
        return {"folder": str(self.folder), "items": items, "skipped": self.skipped}

    def _page(self) -> Page:
        width, lines = max((len(item.name) for item in self.items), default=0), []
        for item in self.items:
            endings = (f.removeprefix(item.name) for f in item.files if f.startswith(item.name))
            lines.append(f"{item.name:{width}}  {' '.join(endings)}")
        lines += [f"Skipped {name}: {reason}" for name, reason in self.skipped.items()]
        return [verbatim(*lines), verbatim(f"{len(self.paths)} files are in {self.folder}")]


@explains_arguments
def publish(
    *names: str, out: str | PathLike[str] = "build/paper", progress: bool = True
) -> Publication:
    """Build the named items into `out`. By default all, but for those that need a missing extra.

    The result's `paths` are the files. Its JSON has `folder`, `skipped`, and `items` with each
    one's `name`, `caption` and `files`.
    """
    wanted, folder = list(map(find_item, dict.fromkeys(names or every_item()))), Path(out)
    output.check(folder, [item.name for item in wanted])
    files: dict[str, bytes] = {}
    skipped = {}
    with shown(progress, "paper") as report:
        for done, item in enumerate(wanted, 1):
            try:
                files |= item.files
            except MissingExtra as error:
                if names:
                    raise
                skipped[item.name] = str(error)
            if report:
                report(done, len(wanted))
    output.write(files, folder)
    if f"{manuscript.NAME}.tex" in files and f"{manuscript.NAME}.pdf" not in files:
        skipped[f"{manuscript.NAME}.pdf"] = manuscript.typesetting.INSTALL
    return Publication(folder, tuple(i for i in wanted if i.name not in skipped), skipped)


@explains_arguments
def exhibit(name: str) -> Item:
    """One item, which shows itself in a notebook. Its `build()` gives the figure or the table."""
    return find_item(name)


def exhibits() -> dict[str, str]:
    """The name and the caption of every item."""
    return {name: item.caption for name, item in every_item().items()}
