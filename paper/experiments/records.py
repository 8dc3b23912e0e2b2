"""A finished training run, as the gzipped JSON file `EXPERIMENT/ARM_seed-N.json.gz`.

| Key | Holds |
| --- | --- |
| `format`, `version` | `optaudit-run` and 1 |
| `experiment`, `arm`, `seed`, `settings` | What was run |
| `environments` | Library versions and hardware, for each machine that the run passed through |
| `series` | What was measured along the way, by name |
| `final` | Loss and accuracy on whole sets at the end |

In SGDMNorm's experiments `series` has `loss` and `accuracy` at every step, and `l` and `e` where
there are such. In BSUG's it has `loss` and `seconds` for every round or mini-batch, and after every
epoch the `evaluations` and each set's loss and accuracy. `bsug-batch` and `bsug-inner` have only
one epoch. `cap-networks` counts an epoch as a step, and has its mean `loss` and `l`.

`seconds` is processor time, or on an accelerator elapsed time, and no claim rests on it. Numbers
have seven digits. `null` is a value that diverged, or the loss of an SCSG round without steps. The
checkpoint of an unfinished run is a hidden file beside its result, with `version` 1.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from theory.envelope import Format, JsonObject

FORMAT = Format("optaudit-run", "recorded run", "Delete it to run it again", gzipped=True)
SUFFIX = ".json.gz"
RECORDED = Path(__file__).parents[1] / "results"
"""The runs that come with optaudit."""


@dataclass(frozen=True, eq=False)
class Record:
    experiment: str
    arm: str
    seed: int
    settings: Mapping[str, Any]
    environments: list[Mapping[str, Any]]
    """The library versions and the hardware. A run that moved between machines has several."""
    series: Mapping[str, NDArray[np.float64]]
    final: Mapping[str, float]


def path_of(folder: Path, experiment: str, arm: str, seed: int) -> Path:
    return folder / experiment / f"{arm}_seed-{seed}{SUFFIX}"


def save(record: Record, folder: Path) -> None:
    series = {name: list(map(_short, values)) for name, values in record.series.items()}
    final = {name: _short(value) for name, value in record.final.items()}
    path = path_of(folder, record.experiment, record.arm, record.seed)
    FORMAT.write(path, vars(record) | {"series": series, "final": final})


def load(path: Path) -> Record:
    return FORMAT.read(path, _record)


def _record(series: JsonObject, final: JsonObject, **others: Any) -> Record:
    if len(series.get("loss", ())) != others["settings"]["steps"]:
        raise ValueError("it lacks the loss of some steps")
    arrays = {name: np.array(values, dtype=float) for name, values in series.items()}
    numbers = {name: math.nan if value is None else float(value) for name, value in final.items()}
    return Record(series=arrays, final=numbers, **others)


def _short(value: float) -> float | None:
    """Seven digits, as float32 has. JSON has no NaN, so a diverged value is null."""
    if not math.isfinite(value):
        return None
    return int(value) if value == int(value) and abs(value) < 1e15 else float(f"{value:.7g}")
