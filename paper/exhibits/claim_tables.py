"""Every claim with its verdict: the convergence claims, and those about the experiments."""

from functools import cache

from paper.experiments.judging import judge
from paper.experiments.ledger import EXPERIMENT_LEDGER
from paper.items import Item, recorded
from paper.tables import Cell, Column, Table
from theory.ledger import LEDGER
from verify.exact import Exact, examine


@cache
def exact_evidence(name: str) -> Exact:
    return examine(LEDGER[name])


def _convergence() -> Table:
    rows = []
    for claim in LEDGER.values():
        exact = exact_evidence(claim.id)
        statement = f"{claim.statement} ({claim.caveat})" if claim.caveat else claim.statement
        rows.append([claim.id, statement, str(exact.verdict), exact.reason])
    widths = {"Claim": 0.2, "Says": 0.41, "Verdict": 0.09, "Exact evidence": 0.3}
    return Table([Column(title, width=width) for title, width in widths.items()], rows)


def _experiments() -> Table:
    rows: list[list[Cell]] = []
    for claim in EXPERIMENT_LEDGER.values():
        outcome = judge(claim, recorded(claim.experiment))
        whose, verdict = "ours" if claim.control else "paper", str(outcome.verdict)
        evidence = f"{outcome.reason} ({claim.measure})" if outcome.seeds else outcome.reason
        rows.append([claim.id, whose, claim.statement, verdict, outcome.seeds, evidence])
    columns = [
        Column("Claim", width=0.15),
        Column("By", width=0.065),
        Column("Says", width=0.205),
        Column("Verdict", width=0.125),
        Column("Seeds", "d", width=0.065),
        Column("Deciding figure", width=0.39),
    ]
    return Table(columns, rows)


ITEMS = (
    Item(
        "convergence-claims",
        "The convergence claims. One is proved when every step of its derivation checks exactly, "
        "and refuted when a counterexample rechecks in exact or interval arithmetic.",
        _convergence,
    ),
    Item(
        "experiment-claims",
        "The experiments claim by claim, with our controls. Each figure is a mean over paired "
        "seeds with its 95% interval, for the part of the claim that decides it. Our copies of the "
        "papers lack some settings, so a verdict must hold in every variant of them that fits.",
        _experiments,
    ),
)
