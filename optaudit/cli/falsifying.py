"""The commands `falsify`, `recheck`, `map` and `survey`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from optaudit.cli import options
from optaudit.cli.options import Convexity, Json, Method, Plot, Scheduler, Smoothness
from optaudit.cli.terminal import resumable, show
from theory.errors import InputError, require_torch

Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter.")
]
Budget = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Default: 8 for a rule, 25 for PyTorch.")
]


def falsify(
    method: Annotated[str, typer.Argument(help="A name, FILE.py:NAME, or torch:MODULE.CLASS.")],
    parameters: Settings = None,
    seed: Annotated[int, typer.Option(help="Fix the random part of the search.")] = 0,
    budget: Budget = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the certificate or the record.")
    ] = None,
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a PyTorch optimizer's script.")
    ] = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Search for convex losses on which a method has linear regret, or does not converge."""
    from optaudit.api import falsifying
    from theory.output_files import unused, write_whole

    options.check_outputs(plot, out=out, script=script)
    given = options.assignments(parameters)
    found = falsifying.falsify(method, parameters=given, seed=seed, budget=budget)
    show(found, as_json)
    outputs = (
        (out, found.evidence, found.save),
        (script, found.script, lambda file: write_whole(unused(file), str(found.script).encode())),
        (plot, found.runs, found.plot),
    )
    for file, content, write in outputs:
        if file and content:
            write(file)
        if file:
            typer.echo(f"Saved {file}" if content else f"There is nothing for {file}", err=True)


def recheck(
    file: Annotated[
        Path,
        typer.Argument(
            help="A proof, a certificate, a folder of those, or a record from `falsify`."
        ),
    ],
    method: Annotated[
        str | None, typer.Option(metavar="torch:MODULE.CLASS", help="Replay a record with this.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a proof or a certificate in exact or interval arithmetic, or replay a record.

    The JSON has the claim's `id`, the `verdict`, the `reason`, and the lines that were `checked`.
    For a folder, `files` has one such object for each.
    """
    from optaudit.render.pages import JSON_VERSION
    from verify import kernel
    from verify.falsifier import counterexample_records

    if not file.is_dir() and (record := counterexample_records.read(file)):
        if not method:
            raise counterexample_records.how_to_replay(file, record)
        require_torch("replaying a record")
        from optaudit.api.falsifying import black_boxes

        replayed = black_boxes.replay(record, method)
        show(replayed, as_json)
        raise typer.Exit(not replayed.evidence)
    if method:
        raise InputError(f"--method replays a record. {file} is none, and names its own method")
    paths = sorted(file.glob("*.json")) if file.is_dir() else [file]
    if not paths:
        raise InputError(f"{file} holds no .json file")
    found = {path.name: kernel.recheck(path) for path in paths}
    fields = {k: {"id": f.claim, **f.to_json(), "checked": f.lines} for k, f in found.items()}
    if as_json:
        own = {"files": fields} if file.is_dir() else fields[file.name]
        typer.echo(json.dumps({"version": JSON_VERSION, **own}))
    else:
        pages = (
            "\n".join([*f.lines, "", f"{f.claim}: {f.verdict}", f.reason]) for f in found.values()
        )
        typer.echo("\n\n\n".join(pages))
    raise typer.Exit(not all(each.holds for each in found.values()))


def failure_map(
    method: Method,
    axes: Annotated[
        list[str],
        typer.Argument(help="Two of NAME=LOW:HIGH[:COUNT] or NAME=A,B,C. NAME may be spike."),
    ],
    on: Annotated[
        str, typer.Option(metavar="SETTING", help="online or strongly-convex.")
    ] = "online",
    mu: Convexity = None,
    smoothness: Smoothness = None,
    parameters: Settings = None,
    scheduler: Scheduler = None,
    workers: options.Workers = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Sweep two parameters, and draw where a rule fails."""
    from optaudit.api.falsifying.failure_maps import failure_map as draw

    options.check_outputs(plot)
    swept, given = options.assignments(axes, "an axis"), options.assignments(parameters)
    found = draw(
        method,
        swept,
        on=on,
        mu=mu,
        L=smoothness,
        parameters=given,
        scheduler=scheduler,
        workers=workers,
    )
    show(found, as_json)
    if plot:
        found.plot(plot)


def survey(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="MODULE.CLASS, or a package. Default: torch.optim pytorch_optimizer."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")] = Path(
        "survey"
    ),
    budget: Budget = None,
    scheduler: Scheduler = None,
    workers: options.Workers = None,
    as_json: Json = False,
) -> None:
    """Falsify many PyTorch optimizers. Run it again to go on where it stopped."""
    from optaudit.api.falsifying import surveys

    with resumable():
        found = surveys.survey(
            *names or (), out=out, budget=budget, scheduler=scheduler, workers=workers
        )
    show(found, as_json)
