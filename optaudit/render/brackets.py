"""A worst case, in words and against the horizon."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from optaudit.render.pages import Block, Page, facts, verbatim
from theory.expressions import operations as op
from theory.expressions.printing import written
from verify.analysis.worst_cases import SmoothBracket
from verify.kernel.intervals import rounded_down, rounded_up
from verify.prover.bracketing import Bracket
from verify.prover.ledger_bounds import proved_bounds

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def page(found: Bracket) -> Page:
    ends = _ends(found, "the regret of a run that was replayed")
    if found.game.linear.reads_norms:
        ends["upper"] = "none. The rule reads its gradients' norms, and those were only searched"
    norms = ", ".join(f"{norm:.2g}" for norm in found.gradient_norms or ())
    more = {"that run's ‖g‖": norms} if norms else {}
    return _page("worst case of", str(found.game), ends, more)


def smooth_page(found: SmoothBracket) -> Page:
    ends = _ends(found, "on a function that was replayed exactly")
    return _page("worst", _subject(found), ends, {})


def _ends(found: Bracket | SmoothBracket, attained: str) -> dict[str, str]:
    """Rounded outwards, so that what is printed is still true."""

    def end(value: float | None, rounded: Callable[[float, int], float], words: str) -> str:
        if value is None:
            return "none, since the solver's answer could not be verified"
        return f"{rounded(value, 7):.7g}, {words}"

    return {
        "lower": end(found.lower, rounded_down, attained),
        "upper": end(found.upper, rounded_up, "proved by exact multipliers"),
    }


def _page(title: str, subject: str, ends: dict[str, str], in_notebook: dict[str, str]) -> Page:
    brief = verbatim(subject, *(f"{name}  {words}" for name, words in ends.items()))
    return [Block(brief.text, facts({title: subject, **ends, **in_notebook}).html)]


def _axes(horizons: Any, **labels: str) -> tuple["Figure", Any]:
    from matplotlib.figure import Figure

    drawn = Figure(figsize=(7, 4.6), layout="constrained")
    axes = drawn.subplots()
    axes.set(yscale="log", xticks=horizons, **labels)
    axes.spines[["top", "right"]].set_visible(False)
    return drawn, axes


def horizons_to(rounds: int) -> list[int]:
    """The few at which a plot has a bracket."""
    return np.unique(np.linspace(0, rounds, 6).round().astype(int))[1:].tolist()


def figure(curves: Sequence[Sequence[Bracket]]) -> "Figure":
    """A curve is one method's brackets at rising horizons. All have the same limits."""
    from verify.display.style import GUIDE, LOOKS, THEORY

    game, horizons = curves[0][0].game, np.array([found.game.rounds for found in curves[0]])
    drawn, axes = _axes(horizons, xlabel="rounds T", ylabel="regret")
    for curve in curves:
        method = curve[0].game.rule.name
        look = LOOKS.get(method, THEORY)
        colour, marker = look.colour, look.marker or "o"
        label = f"{method}: " + ("worst found" if curve[0].upper is None else "worst case")
        lowers = np.array([found.lower for found in curve], dtype=float)
        axes.plot(horizons, lowers, marker=marker, fillstyle="none", color=colour, label=label)
        bounds = [dict(proved_bounds(found.game)) for found in curve]
        for name in bounds[-1]:
            values = [bound.get(name, np.nan) for bound in bounds]
            axes.plot(horizons, values, "--", color=colour, label=f"proved bound {name}")
    if game.projected:
        trivial = float(game.lipschitz * game.diameter) * horizons
        axes.plot(horizons, trivial, ":", color=GUIDE, label="trivial bound G D T")
    axes.set_title(f"G = {float(game.lipschitz):g}, D = {float(game.diameter):g}")
    drawn.legend(frameon=False, fontsize=9, loc="outside lower center", ncols=2)
    return drawn


def values_of(found: SmoothBracket, of_parameters: bool) -> dict[str, str]:
    fixed = found.statement.fixed.items()
    return {k.label: written(v) for k, v in fixed if (k.op is op.PARAMETER) == of_parameters}


def _subject(found: SmoothBracket) -> str:
    claim, constants = found.statement.claim, values_of(found, False)
    values = ", ".join(f"{k}={v}" for k, v in (values_of(found, True) | {**claim.readings}).items())
    sizes = ", ".join(f"{name} = {constants[name]}" for name in ("L", "mu") if name in constants)
    penalty = " and any convex penalty" if found.statement.graph.whole.has(op.PROX) else ""
    method = f"{claim.method_name} ({values})" if values else claim.method_name
    return (
        f"{claim.quantity} of {method} after {found.rounds} steps on any {claim.setting} "
        f"function{penalty}, with {sizes} and {found.size.removesuffix('**2')} = 1"
    )


def smooth_figure(curve: Sequence[SmoothBracket]) -> "Figure":
    """One method's brackets at rising horizons."""
    from verify.display.style import THEORY

    claim, horizons = curve[0].statement.claim, [found.rounds for found in curve]
    drawn, axes = _axes(horizons, xlabel="steps T", ylabel=claim.quantity.replace("_", " "))
    lowers, uppers = np.array([(found.lower, found.upper) for found in curve], dtype=float).T
    axes.plot(horizons, uppers, color=THEORY.colour, label="proved upper bound")
    axes.plot(horizons, lowers, "o", fillstyle="none", color=THEORY.colour, label="worst found")
    axes.set_title(f"{claim.method_name} on {claim.setting} functions", parse_math=False)
    axes.legend(frameon=False)
    return drawn
