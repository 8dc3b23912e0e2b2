"""The options that `regret` and `converge` share, and their Python keywords."""

import inspect
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from online_convex.data.readers import DataOptions
from theory.errors import InputError

Method = Annotated[str, typer.Argument(help="A built-in name, or FILE.py:NAME for your own rule.")]
Lean = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save the theorems as a file that Lean checks.")
]
Convexity = Annotated[float | None, typer.Option(help="The strong convexity. Default: L/10.")]
Smoothness = Annotated[
    float | None, typer.Option("--L", metavar="L", help="The smoothness. Default: 1.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save a plot as .png, .pdf or .svg.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, and not here.")
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="How many at a time. Default: one a core.")
]


def option(kind: Any, text: str, *names: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, typer.Option(*names, help=text, metavar=metavar)]


def _reading(name: str, kind: Any, text: str) -> Any:
    flag = [f"--{name.replace('_', '-')}"] if kind is bool else []
    return option(list[str] if kind == tuple[str, ...] else kind, text, *flag)


REGRET = {
    "losses": option(str, "A named sequence, or a formula in x and t.", metavar="NAME"),
    "radius": option(float, "Project onto a ball about 0, or size the box. Default: 1."),
    "domain": option(str, "space, ball, box or simplex."),
    "comparator": option(str, "Measure regret against this point, written as for --start."),
    "adversary": option(str, "Choose each label from z, y, x and t.", metavar="FORMULA"),
}
CONVERGE = {
    "problem": option(str, "A named problem, or a formula in x.", metavar="NAME"),
    "l1": option(float, "Add LAMBDA |x|_1, for a method that calls prox.", metavar="LAMBDA"),
    "size": option(int, "The number of rows of a generated problem."),
}
SHARED = {
    "data": option(Path, "A LIBSVM file or a table.", metavar="FILE"),
    "loss": option(str, "A named loss, or a formula in z and y."),
    "labels": option(str, "For a formula: are two labels classes or numbers?"),
    "l2": option(float, "Add (LAMBDA/2)|x|^2 to each loss.", metavar="LAMBDA"),
    "rounds": option(float, "How many rounds, such as 1e6.", metavar="N"),
    "parameters": option(list[str], "Set a parameter or reading.", "--set", metavar="NAME=VALUE"),
    "runs": option(int, "How many times to repeat a random run. Results are means."),
    "seed": option(int, "Fix the random draws. Default: 0."),
    "bound": option(str, "Check a bound written in the run's constants.", metavar="FORMULA"),
    "claims": option(list[str], "Check your own claim too.", "--claim", metavar="FILE.py:NAME"),
    "dimension": option(int, "The dimension of a generated problem."),
    "start": option(str, "The first point: one number, or a list with commas."),
    "tensors": option(str, "How many tensors the coordinates form, or their sizes."),
    "scheduler": Scheduler,
    "workers": Workers,
    "as_json": Json,
    **{f.name: _reading(f.name, f.type, f.metadata["help"]) for f in fields(DataOptions)},
}


def with_options(named: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show Typer these options in place of a command's `**given`."""
    more = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in named.items()
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *own, _ = inspect.signature(command).parameters.values()
        vars(command)["__signature__"] = inspect.Signature([*own, *more])
        command.__annotations__ |= named
        return command

    return decorate


def keywords(given: dict[str, Any]) -> dict[str, Any]:
    """The options that were set, as the Python functions take them."""
    chosen = {name: value for name, value in given.items() if value is not None}
    for name in chosen.keys() & {"start", "comparator", "tensors"}:
        try:
            chosen[name] = [float(part) for part in chosen[name].split(",")]
        except ValueError:
            raise InputError(f"--{name} takes numbers with commas, not {chosen[name]!r}") from None
    for name in chosen.keys() & {"drop", "keep"}:
        chosen[name] = tuple(chosen[name])
    return chosen | {"parameters": assignments(chosen.get("parameters"))}


def assignments(texts: list[str] | None, what: str = "--set") -> dict[str, str]:
    found = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"{what} takes NAME=VALUE, such as 'beta=0.9**t', not {text!r}")
        found[name] = value
    return found


def check_outputs(plot: Path | None = None, **new: Path | None) -> None:
    """Refuse before the work a file that could not be saved. Only a plot may replace one."""
    from optaudit.render.plot_files import file_format
    from theory.output_files import unused

    options: dict[str, str] = {}
    for option, file in {**new, "plot": plot}.items():
        if file:
            (file_format if option == "plot" else unused)(file)
            if (first := options.setdefault(os.path.realpath(file), option)) != option:
                raise InputError(f"--{first} and --{option} must name different files")
