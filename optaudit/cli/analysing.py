"""The command `analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from optaudit.cli import options
from optaudit.cli.options import Convexity, Json, Method, Plot
from optaudit.cli.terminal import show


def analyze(
    method: Method,
    on: Annotated[
        str | None,
        typer.Option(
            metavar="SETTING",
            help="strongly-convex, convex, nonconvex, finite-sum or online. Default: all.",
        ),
    ] = None,
    mu: Convexity = None,
    smoothness: Annotated[float, typer.Option("--L", metavar="L", help="The smoothness.")] = 1,
    n: Annotated[int, typer.Option("--n", help="The number of losses in a finite sum.")] = 100,
    each: Annotated[
        bool, typer.Option("--each", help="Each of those losses is strongly convex.")
    ] = False,
    sigma: Annotated[
        float | None, typer.Option(help="Gradients have noise of variance up to SIGMA^2.")
    ] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A formula in t, L, mu and the like."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the proof or the counterexample.")
    ] = None,
    latex: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the theorems as LaTeX.")
    ] = None,
    lean: options.Lean = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Find a theorem or a counterexample for a method, on each class of problems."""
    from optaudit.api import analysis
    from theory.output_files import unused, write_whole

    options.check_outputs(plot, out=out, latex=latex, lean=lean)
    given = options.assignments(parameters)
    found = analysis.analyze(
        method, on, mu=mu, L=smoothness, n=n, each=each, sigma=sigma, parameters=given
    )
    show(found, as_json)
    saved = found.save(out) if out else []
    if latex:
        write_whole(unused(latex), found.to_latex().encode())
        saved.append(latex)
    if plot and found.witnessed:
        found.plot(plot)
        saved.append(plot)
    for file in saved:
        typer.echo(f"Saved {file}", err=True)
    for asked in (out, plot):
        if asked and asked not in saved:
            typer.echo(f"There is nothing for {asked}", err=True)
    if lean:
        for reason in found.save_lean(lean):
            typer.echo(f"Left out of {lean}: {reason}", err=True)
        typer.echo(f"Saved {lean}", err=True)
