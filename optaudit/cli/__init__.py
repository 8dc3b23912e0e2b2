"""The command line. Commands import what they run, so that `--help` is quick."""

import atexit
import gc
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from optaudit.cli import analysing, falsifying, options, publishing, simulating
from optaudit.cli.options import Convexity, Json, Method, Plot, Smoothness
from optaudit.cli.terminal import print_any_character, resumable, show
from theory.errors import InputError, MissingExtra
from theory.process_state import collect_rarely

app = typer.Typer(
    help="Tells whether an optimizer's convergence claim is true.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def check(
    claims: Annotated[
        list[str] | None,
        typer.Argument(help="Ids in the ledger, experiments, or FILE.py:NAME. Default: all."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where report.html goes.")] = Path(
        "report"
    ),
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Judge the experiments on your own runs.")
    ] = None,
    certificates: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the proofs and the counterexamples.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Decide claims by runs, counterexamples and proofs, and write a report."""
    from optaudit.api import audit
    from optaudit.render import report
    from theory.output_files import writable

    report.target(out)
    if certificates:
        writable(certificates / "certificate.json")
    found = audit.check(*claims or (), results=results, draw=True)
    show(found, as_json)
    typer.echo(f"\nThe report is {found.write_report(out)}", err=as_json)
    for path in found.write_certificates(certificates) if certificates else ():
        typer.echo(f"Saved {path}", err=as_json)
    raise typer.Exit(found.breaks_a_theorem)


app.command()(analysing.analyze)
app.command()(simulating.regret)
app.command()(simulating.converge)
app.add_typer(simulating.sweep, name="sweep")


@app.command()
def prove(
    claims: Annotated[
        list[str] | None,
        typer.Argument(help="Ids in the ledger, or FILE.py:NAME. Default: a table of all."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each proof and each counterexample.")
    ] = None,
    every_step: Annotated[
        bool, typer.Option("--all", help="Show the valid steps of a broken proof too.")
    ] = False,
    lean: options.Lean = None,
    as_json: Json = False,
) -> None:
    """Check proofs step by step, and counterexamples exactly."""
    from optaudit.api import proving
    from theory.output_files import writable

    if lean and not claims:
        raise InputError("--lean needs the claims by name, as in `optaudit prove ogd/rate`")
    options.check_outputs(lean=lean)
    if out:
        writable(out / "certificate.json")
    found = proving.prove(*claims or ())
    show(found.every_step if every_step else found, as_json)
    for path in found.write_certificates(out) if out else ():
        typer.echo(f"Saved {path}", err=as_json)
    if lean:
        found.save_lean(lean)
        typer.echo(f"Saved {lean}", err=as_json)
    raise typer.Exit(found.fails)


@app.command("worst-case")
def worst_case(
    method: Method,
    rounds: Annotated[int, typer.Option(metavar="T", help="The horizon, up to 100.")],
    on: Annotated[
        str, typer.Option(metavar="SETTING", help="online, strongly-convex, convex or nonconvex.")
    ] = "online",
    mu: Convexity = None,
    smoothness: Smoothness = None,
    quantity: Annotated[
        str | None, typer.Option(help="gap, squared_distance or least_squared_gradient.")
    ] = None,
    lipschitz: Annotated[float, typer.Option(metavar="G", help="The longest gradient.")] = 1,
    diameter: Annotated[float, typer.Option(metavar="D", help="The domain's diameter.")] = 1,
    projected: Annotated[
        bool, typer.Option("--project/--no-project", help="Without, D bounds |x_1 - u|.")
    ] = True,
    parameters: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="A formula in t, T, and G and D or L and mu."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the upper bound's certificate.")
    ] = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Bracket the most regret, or the largest gap, that a method can have in T rounds."""
    from optaudit.api import worst_cases

    options.check_outputs(plot, out=out)
    found = worst_cases.worst_case(
        method,
        rounds,
        on=on,
        mu=mu,
        L=smoothness,
        quantity=quantity,
        lipschitz=lipschitz,
        diameter=diameter,
        projected=projected,
        parameters=options.assignments(parameters),
    )
    show(found, as_json)
    if plot:
        found.plot(plot)
    if out:
        found.write_certificate(out)


app.command()(falsifying.falsify)
app.command()(falsifying.recheck)
app.command("map")(falsifying.failure_map)
app.command()(falsifying.survey)


@app.command()
def reproduce(
    experiments: Annotated[
        list[str] | None, typer.Argument(help="Names from `optaudit list`. Default: all.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the runs go.")] = Path("runs"),
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Run seeds 0 to N - 1 of every arm.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Short runs, for a look.")] = False,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda, cuda:1, ... Default: CUDA when present.")
    ] = None,
    precision: Annotated[
        str | None,
        typer.Option(
            help="float32, or bfloat16 to autocast the CIFAR-10 networks. "
            "Default: that of a seed's finished runs, or else float32."
        ),
    ] = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    as_json: Json = False,
) -> None:
    """Train the papers' networks. Run it again to go on where it stopped."""
    from optaudit.api import reproduction

    with resumable():
        found = reproduction.reproduce(
            *experiments or (),
            out=out,
            seeds=seeds,
            quick=quick,
            device=device,
            precision=precision,
            scheduler=scheduler,
            workers=workers,
        )
    show(found, as_json)


app.command()(publishing.paper)


@app.command("list")
def list_names(as_json: Json = False) -> None:
    """List the methods, losses, sequences, problems, claims and experiments."""
    from rich.console import Console

    from optaudit.api import listing
    from optaudit.render.pages import table

    if as_json:
        typer.echo(json.dumps(listing.catalogue()))
        return
    for title, entries in listing.catalogue().items():
        Console().print(table([title.replace("_", " "), "about"], entries.items()).text, "")


def main() -> None:
    collect_rarely()
    atexit.register(gc.freeze)  # It spares a last collection on the way out.
    print_any_character()
    try:
        app()
    except (InputError, MissingExtra) as error:
        typer.echo(f"optaudit: {error}", err=True)
        sys.exit(2)
    except (MemoryError, OSError) as error:
        typer.echo(f"optaudit: {str(error) or 'there is not enough memory'}", err=True)
        sys.exit(2)
