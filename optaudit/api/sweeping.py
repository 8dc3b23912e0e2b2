"""`sweep`: `regret` or `converge` for every method, setting and seed of a grid.

A row is stored as `rows/METHOD_DIGEST.json`, with the `format` `optaudit-sweep` and the `version`
1. Its `job` has `method`, `parameters`, `seed`, `runs`, and in `inputs` a digest of all else that
the row depends on. DIGEST is 16 hexadecimal digits of the job's SHA-256. Its `result` has the row's
columns after `seed`. A survey stores its rows alike.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from online_convex.jobs import store
from online_convex.jobs.fingerprints import code, fingerprint
from online_convex.jobs.parallel import Place, Progress
from optaudit.api import grids, trials
from optaudit.api.sweep_table import SweepTable, table_file
from optaudit.api.trials import MAX_RUNS, Parameters, Trial
from optaudit.render.progress import shown
from theory.arguments import explains_arguments, whole_number
from theory.catalogue import find_finite_sum_method, find_rule
from theory.claims import Claim
from theory.envelope import JsonObject
from theory.errors import InputError, unknown
from theory.expressions.formulas import Formula
from theory.ledger import without_code
from theory.methods.rule import Rule
from theory.methods.traced import traced
from verify.verdicts import Verdict

if TYPE_CHECKING:
    import pandas as pd

_LIBRARIES = ("numpy", "scipy", "numba")


@dataclass(frozen=True)
class _Command:
    find_method: Callable[..., Any]
    source: str
    """The keyword that names the problem."""
    make_problem: Callable[..., tuple[Any, int]]
    quantity: str
    make_trial: Callable[..., Trial]
    printed: str
    """The keys of the command's JSON that become columns, and are shown in a terminal."""
    others: str

    @property
    def measures(self) -> list[str]:
        return f"{self.printed} {self.others} rounds runs".split()


_COMMANDS = {
    "regret": _Command(
        find_rule,
        "losses",
        trials.sequence_of,
        "regret",
        trials.RegretTrial.of,
        printed="regret exponent diverged_at",
        others="regret_low regret_high learner_loss best_loss certified_gap best_point_exists",
    ),
    "converge": _Command(
        find_finite_sum_method,
        "problem",
        trials.finite_sum_of,
        "gap",
        trials.ConvergenceTrial.of,
        printed="gap squared_gradient behaviour rate floor diverged_at",
        others="optimum objective gradient_evaluations",
    ),
}


@explains_arguments
def sweep(
    command: str,
    methods: str | Rule | Iterable[str | Rule],
    problem: Any = None,
    **options: Any,
) -> "pd.DataFrame":
    """Run `regret` or `converge` over a grid, and return a frame with one row for each run.

    The columns are `method`, each axis, `seed`, the run's figures, and for each claim `verdict:ID`
    and `bound:ID`. An axis that is named like another column is `set:NAME`. The command's JSON has
    the `rows`, and the CSV's name in `file`.

    Args:
        command: "regret" or "converge".
        methods: One method or several, as that function takes them.
        problem: Its losses or its problem.
        options: Its other keywords, and these. `grid` maps each parameter to its values. `seeds`
            is how many to use, from `seed` on. `out` is the folder that keeps the rows and the
            CSV file, "sweep" by default, or None to keep nothing.
    """
    return sweep_table(command, methods, problem, **options).frame()


@explains_arguments
def sweep_table(
    command: str,
    methods: str | Rule | Iterable[str | Rule],
    problem: Any = None,
    *,
    grid: Mapping[str, Iterable[Formula] | str] = {},
    seeds: int = 1,
    seed: int = 0,
    runs: int = 1,
    rounds: float | None = None,
    parameters: Parameters | None = None,
    bound: Formula | None = None,
    claims: Iterable[str | Claim] = (),
    out: str | PathLike[str] | None = "sweep",
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool | Progress = True,
    **options: Any,
) -> SweepTable:
    if command not in _COMMANDS:
        raise unknown("command", str(command), _COMMANDS)
    kind, place, fixed = _COMMANDS[command], Place(scheduler, workers), parameters or {}
    found = _methods(kind, methods)
    axes = grids.axes_of(grid, list(found.values()))
    for name in axes.keys() & fixed.keys():
        raise InputError(f"{name} is in the grid, and is also set")
    count, runs = whole_number("seeds", seeds, 1, MAX_RUNS), whole_number("runs", runs, 1, MAX_RUNS)
    first = whole_number("seed", seed, 0, 2**64 - count + 1)
    if count * sum(grids.size(axes, method) for method in found.values()) > MAX_RUNS:
        raise InputError(f"a sweep may have at most {MAX_RUNS:,} rows")
    file = None if out is None else table_file(Path(out))
    source = options.pop(kind.source, None) if problem is None else problem
    task, last = kind.make_problem(source, options, rounds)
    common = fingerprint(task, last, kind.measures, code(), [*map(version, _LIBRARIES)])

    titles = {name: _title(name, kind) for name in axes}
    cells = {name: grids.cells(values) for name, values in axes.items()}
    by_inputs: dict[str, Trial] = {}
    heads: list[JsonObject] = []
    jobs: list[JsonObject] = []
    proved: set[str] = set()
    for label, (method, checked) in _with_claims(kind, found, claims, bound).items():
        proved |= {claim.id for claim in checked if claim.theorem}
        points, made = grids.points(axes, method), []
        for point in points:
            given = {name: axes[name][index] for name, index in point.items()}
            with _naming(label, given):
                made.append(kind.make_trial(method, {**fixed, **given}, task, last, checked))
                made[-1].check()
        for point, (inputs, trial) in zip(points, _portable(label, made, common), strict=True):
            by_inputs[inputs] = trial
            head = {titles[k]: cells[k][point[k]] if k in point else None for k in axes}
            job = {"method": method.name, "parameters": str(trial.settings), "inputs": inputs}
            for each in range(first, first + count):
                heads.append({"method": label, **head, "seed": each})
                jobs.append(job | {"seed": each, "runs": runs})

    with shown(progress, "sweep") as report:
        work = partial(_row, by_inputs, kind.measures)
        results = store.sweep(work, jobs, file and file.with_name("rows"), place, report)
    blank = dict.fromkeys(name for result in results for name in result)
    rows = [head | blank | result for head, result in zip(heads, results, strict=True)]
    broken = any(r.get(f"verdict:{c}") == Verdict.CONTRADICTED for r in rows for c in proved)
    printed = [*heads[0], *kind.printed.split()]
    if any(row.get("regret_low") is not None and row["regret"] is None for row in rows):
        printed += ["regret_low", "regret_high"]
    table = SweepTable(rows, printed, file, broken)
    table.save()
    return table


def _methods(kind: _Command, given: Any) -> dict[str, Any]:
    """Each method under the name that the table gives it."""
    found = {}
    for each in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        method = kind.find_method(each)
        if (label := each if isinstance(each, str) else method.name) in found:
            raise InputError(f"two methods are called {label}")
        found[label] = method
    if not found:
        raise InputError("a sweep needs a method")
    return found


def _with_claims(
    kind: _Command, methods: Mapping[str, Any], given: Iterable[str | Claim], bound: Formula | None
) -> dict[str, tuple[Any, list[Claim]]]:
    """Each claim goes to the method that it is about, which must be among them."""
    claims, found = trials.found_claims(given), {}
    strays = [c for c in claims if not any(trials.is_about(c, m) for m in methods.values())]
    for label, method in methods.items():
        own = strays or [claim for claim in claims if trials.is_about(claim, method)]
        found[label] = method, trials.claims_of(method, own, bound, kind.quantity)
    return found


def _title(axis: str, kind: _Command) -> str:
    return f"set:{axis}" if axis in ("method", "seed", "parameters", *kind.measures) else axis


@contextmanager
def _naming(method: str, parameters: Mapping[str, Formula]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        given = ", ".join(f"{name}={grids.text(value)}" for name, value in parameters.items())
        subject = f"{method} with {given}" if given else method
        raise InputError(f"{subject}: {error}") from None


def _portable(label: str, made: Sequence[Trial], common: str) -> Iterator[tuple[str, Trial]]:
    """The trials of one method as any process can run them, each with a digest of its inputs."""
    with _naming(label, {}):
        for trial in {tuple(t.settings.readings.values()): t for t in made}.values():
            trials.check_claims(trial)
        method = traced(made[0].method, (trial.settings.readings for trial in made))
    claims = [without_code(claim) for claim in made[0].claims]
    own = fingerprint(common, method.name, claims)
    graphs: dict[tuple[str, ...], str] = {}
    for trial in made:
        readings = trial.settings.readings
        if (key := tuple(readings.values())) not in graphs:
            graphs[key] = fingerprint(own, replace(method.graph(readings), lines={}))
        inputs = fingerprint(graphs[key], trial.settings)
        yield inputs, replace(trial, method=method, claims=claims)


def _row(
    by_inputs: Mapping[str, Trial], measures: Sequence[str], job: JsonObject, progress: Progress
) -> JsonObject:
    trial = by_inputs[job["inputs"]]
    with _naming(job["method"], trial.settings.texts):
        found = trial.run(trials.seeds_of(job["seed"], job["runs"]), progress).to_json()
    row = {name: found[name] for name in measures} | {"parameters": job["parameters"]}
    row |= {name: cell["value"] for name, cell in row.items() if isinstance(cell, dict)}
    for claim in found["claims"]:
        row[f"verdict:{claim['id']}"] = claim["verdict"]
        row[f"bound:{claim['id']}"] = found["bounds"].get(claim["id"])
    return row
