"""What `analyze` proves or refutes, unaided, of well-known methods and of SGDMNorm."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cache

from paper.items import Item
from paper.tables import Cell, Column, Table
from theory.catalogue import find_method
from verify.analysis.answers import Answer, Question
from verify.analysis.searches import search
from verify.verdicts import Verdict

_POLYAK = {"alpha": "4/(sqrt(L) + sqrt(mu))**2", "beta": "((sqrt(kappa) - 1)/(sqrt(kappa) + 1))**2"}
_ROOT = {"beta": "(sqrt(kappa) - 1)/(sqrt(kappa) + 1)"}


def _ask(method: str, parameters: Mapping[str, str] = {}, kappa: int = 10) -> Question:
    return Question(find_method(method), parameters, convexity=Fraction(1, kappa))


QUESTIONS = {
    "strongly-convex": {
        "Gradient descent, step 2/(L + μ)": _ask("gd", {"step": "2/(L + mu)"}),
        "Nesterov's method, constant momentum": _ask("nesterov", _ROOT),
        "Heavy ball, Polyak's tuning": _ask("heavy-ball", _POLYAK),
        "The same at κ = 25": _ask("heavy-ball", _POLYAK, kappa=25),
        "Capped SGDMNorm": _ask("sgdmnorm-capped"),
        "SGDMNorm": _ask("sgdmnorm"),
    },
    "convex": {"Gradient descent": _ask("gd"), "FISTA": _ask("fista")},
    "nonconvex": {"Gradient descent": _ask("gd")},
    "finite-sum": {"Loopless SVRG": _ask("l-svrg"), "SAGA": _ask("saga"), "BSUG": _ask("bsug")},
    "online": {
        "Gradient descent": _ask("ogd"),
        "SGDM": _ask("sgdm"),
        "Capped SGDMNorm": _ask("sgdmnorm-capped"),
        "SGDMNorm": _ask("sgdmnorm"),
    },
}
_SCALES = {"convex": "L R²", "nonconvex": "L gap₀", "online": "G D"}


@cache
def found(on: str, name: str) -> Answer:
    return search(QUESTIONS[on][name], on)[on]


def _bound(answer: Answer) -> str | None:
    figures = answer.figures
    if answer.verdict != Verdict.PROVED:
        return None
    if "upper" in figures:
        return f"ρ = {figures['upper']:g}"
    power = {0.5: " √T", 1: "/T", 2: "/T²"}[figures["order"]]
    return f"{figures['constant']:g} {_SCALES[answer.on]}{power}"


def _table() -> Table:
    rows: list[list[Cell]] = []
    for on, questions in QUESTIONS.items():
        for name in questions:
            answer = found(on, name)
            rows.append(
                [on, name, str(answer.verdict), _bound(answer), answer.figures.get("lower")]
            )
    titles = ("Problems", "Method", "Converges", "Proved bound")
    return Table([*map(Column, titles), Column("ρ attained", ".6f")], rows)


ITEMS = (
    Item(
        "found-theorems",
        "What the search finds from each method's code alone. Unless a row says otherwise, a "
        "method has its defaults, κ = 10 and n = 100. The factor ρ bounds how the distance to the "
        "optimum shrinks in a step, on a finite sum in root mean square. The other bounds are on "
        "the gap, the least squared gradient and the regret after T steps.",
        _table,
    ),
)
