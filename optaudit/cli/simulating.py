"""The commands `regret` and `converge`, and their sweeps."""

from pathlib import Path
from typing import Annotated, Any

import typer

from optaudit.cli import options
from optaudit.cli.options import Method, with_options
from optaudit.cli.terminal import resumable, show
from theory.errors import InputError

sweep = typer.Typer(
    help="Run `regret` or `converge` over a grid of methods, parameters and seeds.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Methods = Annotated[
    list[str], typer.Argument(help="Built-in names, or FILE.py:NAME for your own rules.")
]
_ONCE = {"plot": options.Plot}
_GRID = {
    "grid": options.option(
        list[str], "A parameter's values: numbers, formulas or readings.", metavar="NAME=A,B,C"
    ),
    "seeds": options.option(int, "How many seeds, from --seed on. Default: 1.", metavar="N"),
    "out": options.option(Path, "Where the rows and sweep.csv go. Default: sweep.", metavar="DIR"),
}


@with_options(options.REGRET | options.SHARED | _ONCE)
def regret(method: Method, **given: Any) -> None:
    """Play a method against a loss sequence, and check its regret against bounds.

    Round t has the loss LOSS(a.x, y) for a row (a, y), and the rows are cycled. A formula for
    --loss is in the prediction z and the label y. By default a file is passed over once, a
    three-cycle has 1e6 rounds, and any other sequence 1e5.

    Files and formulas are played on all of space, portfolios on the simplex, and named sequences on
    the unit ball. Runs start at 0 or at uniform weights. Counterexamples have their own domain and
    start. At a kink the gradient is the right derivative, but the hinge's is 0.

    A formula for --set may use t, T, d, D and G. Unless alpha is set, it is D/(G*sqrt(t)), or a
    form without G for a method that normalises its steps. D is the domain's diameter, or 1 on all
    of space, and G the largest gradient of the first rows within D/2 of the start.
    """
    _run("regret", method, given)


@with_options(options.CONVERGE | options.SHARED | _ONCE)
def converge(method: Method, **given: Any) -> None:
    """Run a method on a finite sum, and tell linear convergence from a plateau.

    It minimises the mean of LOSS(a.w, y) over the rows, with the penalties. Runs start at 0, or at
    1 on a formula and where the optimum is 0. By default there are 100 rounds, and a random method
    makes 10 runs, or 1,000 on `mean`.

    A formula for --problem is a function of x on a line. If it uses i, the problem is its mean over
    i = 1 to --size, by default 100. With total, mean, dot or a squared norm it is a sum over the
    coordinates, which i numbers. Each is then a row, so its own smoothness is L_P.

    A formula for --set may use n, d, L, L_P, mu, kappa, batch, inner, the step t and the round s.
    An online rule gets one row's gradient unless batch is set. If its alpha is a plain number, it
    runs with `1/(4*L*sqrt(t))`, which no theorem backs.
    """
    _run("converge", method, given)


@sweep.command("regret")
@with_options(_GRID | options.REGRET | options.SHARED)
def sweep_regret(methods: Methods, **given: Any) -> None:
    """Tabulate the regret of every method, setting and seed. Run it again to go on."""
    _sweep("regret", methods, given)


@sweep.command("converge")
@with_options(_GRID | options.CONVERGE | options.SHARED)
def sweep_converge(methods: Methods, **given: Any) -> None:
    """Tabulate the gap of every method, setting and seed. Run it again to go on."""
    _sweep("converge", methods, given)


def _run(command: str, method: str, given: dict[str, Any]) -> None:
    from optaudit.api import simulating

    plot, as_json = given.pop("plot"), given.pop("as_json")
    options.check_outputs(plot)
    result = getattr(simulating, command)(method, **options.keywords(given))
    show(result, as_json)
    if plot:
        result.plot(plot)
    raise typer.Exit(result.breaks_a_theorem)


def _sweep(command: str, methods: list[str], given: dict[str, Any]) -> None:
    from optaudit.api.sweeping import sweep_table

    axes, as_json = given.pop("grid") or [], given.pop("as_json")
    grid = options.assignments(axes, "--grid")
    if len(grid) < len(axes):
        raise InputError("--grid names a parameter twice. Give all its values at once")
    with resumable():
        table = sweep_table(command, methods, grid=grid, **options.keywords(given))
    show(table, as_json)
    raise typer.Exit(table.breaks_a_theorem)
