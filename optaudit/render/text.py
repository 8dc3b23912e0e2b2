"""The pages of runs, of rulings on claims, and of the papers' experiments."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from online_convex.data.rows import Array
from optaudit.render.pages import Block, Page, caveats, facts, note, picture, table
from verify.measured.results import MeasuredConvergence, MeasuredRegret, Result
from verify.verdicts import Finding, Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from paper.experiments.judging import Outcome
    from verify.rulings import Ruling

MEASURED = (Verdict.SUPPORTED, Verdict.CONTRADICTED, Verdict.INCONCLUSIVE)


def ratio(finding: Finding) -> str:
    return "" if finding.ratio is None else f"{finding.ratio:.3g}"


def growth(exponent: float | None) -> str:
    return "" if exponent is None else f"T^{exponent:.2f}"


def _facts(result: Result) -> dict[str, str]:
    """The lines that say what was run and what came of it."""
    derived = " (the default step for this problem)" if result.step_derived else ""
    lines = {"method": f"{result.method}: {result.settings}{derived}".removesuffix(": ")}
    lines["problem"] = "\n".join([str(result.problem), *result.problem.notes])
    lines["start"] = _point(result.problem.start)
    if isinstance(result, MeasuredRegret):
        return lines | _regret_facts(result)
    assert isinstance(result, MeasuredConvergence)
    return lines | _convergence_facts(result)


def _point(point: Array) -> str:
    return f"{point[0]:g} in every coordinate" if (point == point[0]).all() else "as given"


def _constants(values: dict[str, float]) -> str:
    return ", ".join(f"{k} = {value:.6g}" for k, value in values.items() if not math.isnan(value))


def _rounds(rounds: int, runs: int) -> str:
    return f"{rounds:,}" + (f", and the figures are means of {runs:,} runs" if runs > 1 else "")


def _regret_facts(result: MeasuredRegret) -> dict[str, str]:
    lines = {"rounds": _rounds(result.rounds, len(result.runs))}
    if result.diverged_at:
        return lines | {
            "result": f"diverged at round {result.diverged_at:,}: overflow, or an undefined value"
        }
    gap = result.certified_gap or 0
    best = f"{result.best_loss:,.10g}, " + (
        f"certified to within {gap:.2g}" if gap < math.inf else "not certified"
    )
    if not result.best_point_exists:
        best = f"no best point exists. The infimum is {best}. Set --radius, --l2 or --comparator"
    against = {"best fixed loss": best}
    if (named := result.problem.comparator) is not None:
        lines = {"comparator": f"{_point(named)}. No best point was sought"} | lines
        against = {"comparator's loss": f"{result.best_loss:,.10g}"}
    speed = f", growing as {growth(result.exponent)}" if result.exponent is not None else ""
    if result.regret is not None:
        regret = f"{result.regret:,.10g}{speed}"
    elif gap < math.inf:
        regret = f"between {result.regret_low:,.10g} and {result.regret_high:,.10g}"
    else:
        regret = f"at least {result.regret_low:,.10g}"
    return lines | {
        "constants": _constants(result.constants),
        "learner's loss": f"{result.learner_loss:,.10g}",
        **against,
        "regret": f"{regret}, at the points played" if result.has_output else regret,
    }


def _convergence_facts(result: MeasuredConvergence) -> dict[str, str]:
    descents = result.descents
    constants = dict(result.constants)
    each, mean = constants.pop("L"), constants.pop("L_P")
    smoothness = f"L = {each:.6g} for any one loss, and L_P = {mean:.6g} for their mean"
    lines = {
        "rounds": _rounds(result.rounds, len(descents.gaps)),
        "smoothness": smoothness if each < math.inf else "the curvature has no bound",
        "constants": _constants(constants),
    }
    if result.optimum is not None:
        lines["optimum"] = f"{result.optimum:.12g}, certified to within {result.certified_gap:.2g}"
    elif result.objective is not None:
        first = result.problem.objective(result.problem.start)
        lines["objective"] = f"{result.objective:.12g}, from {first:.6g}. Its optimum is unknown"
    if not result.diverged_at:
        where = " at state.output" if result.has_output else ""
        cost = f"{result.gradient_evaluations:,.0f} gradient evaluations"
        lines[result.measure] = f"{descents.gaps[:, -1].mean():.6g}{where}, after {cost}"
    lines["behaviour"] = f"{result.behaviour}: {descents.trend.summary}"
    if result.floor and result.rate:
        lines["behaviour"] += f", which it nears by a factor of {result.rate} a round"
    return lines


def result_page(result: Result, draw: Callable[[], "Figure"]) -> Page:
    yield facts(_facts(result))
    yield picture(draw, "svg")
    if findings := result.findings.values():
        rows = [(f.claim.id, f.verdict, explained(f)) for f in findings]
        yield table(["claim", "verdict", "why"], rows)
    yield from caveats(f for f in findings if f.bound is not None)


def explained(finding: Finding) -> str:
    return finding.reason + ("" if finding.ratio is None else f" (ratio {ratio(finding)})")


_KEY = (
    "holds, fails, open: numbers of problems, where one counterexample outranks the rest. ratio, "
    "growth: measured over bound, and its fitted exponent, in the deciding run."
)
_MORE = " `check NAME` gives the details of one line."


def audit_page(rulings: Sequence["Ruling"], outcomes: Sequence["Outcome"]) -> Page:
    """Claims of both kinds together make an overview, with one line for each experiment."""
    if rulings and outcomes:
        yield from _ruling_table(rulings)
        yield _experiment_table(outcomes)
        refuted = [r.claim for r in rulings if r.claim.caveat and r.verdict == Verdict.REFUTED]
        first_sentences = (f"{c.id}: {c.caveat.partition('. ')[0].rstrip('.')}." for c in refuted)
        yield note("\n".join([_KEY + _MORE, *first_sentences]), "dim")
    elif rulings:
        yield from _ruling_table(rulings)
        yield note(_KEY, "dim")
        proved = (r for r in rulings if r.exact.verdict == Verdict.PROVED)
        yield from (note(f"{r.claim.id}: {r.exact.reason}.") for r in proved)
        yield from caveats(rulings)
    else:
        yield from _outcome_table(outcomes)


def _experiment_table(outcomes: Sequence["Outcome"]) -> Block:
    rows = []
    for name, group in groupby(outcomes, lambda outcome: outcome.claim.experiment):
        found = list(group)
        own, controls = ([o.verdict for o in found if o.claim.control == c] for c in (False, True))
        held = f"{controls.count(Verdict.SUPPORTED)} of {len(controls)}" if controls else ""
        rows.append((name, *(str(own.count(verdict)) if own else "" for verdict in MEASURED), held))
    return table(["the papers' claims in", *MEASURED, "our controls supported"], rows, wrapped=0)


def _outcome_table(outcomes: Sequence["Outcome"]) -> Page:
    """A claim's variants can take a page, so they are listed only if it is the only claim."""
    rows = []
    for outcome in outcomes:
        claim, in_full = outcome.claim, len(outcomes) == 1 or len(outcome.judgements) == 1
        every = [f"{claim.measure}:"]
        every += [outcome.reason] if outcome.verdict == Verdict.INCONCLUSIVE or not in_full else []
        for judgement in outcome.judgements if in_full else ():
            every += [judgement.heading] if judgement.variant.choices and judgement.recorded else []
            every += [f"  {found}" for found in judgement.recorded]
        name = f"{claim.id}*" if claim.control else claim.id
        rows.append((name, outcome.verdict, str(outcome.seeds), "\n".join(every)))
    key = (
        "Figures are means over paired seeds. Three or more give a 95% interval, and a verdict."
        "\n* marks a control of ours. Our copies lack settings, so a verdict must hold in each"
        "\nvariant of them that fits the paper. `check CLAIM` gives every variant's figures."
    )
    yield table(["claim about an experiment", "verdict", "seeds", "figures"], rows)
    yield note(key, "dim")
    yield from caveats(outcomes)


def reproduction_page(
    every_arm: Sequence[Mapping[str, Any]], outcomes: Sequence["Outcome"], summary: str
) -> Page:
    columns = {
        "train_loss": ("train loss", ".4f"),
        "train_accuracy": ("train accuracy", ".2%"),
        "test_accuracy": ("test accuracy", ".2%"),
        "mean_l": ("mean l", ".3f"),
    }
    for name, group in groupby(every_arm, lambda arm: arm["experiment"]):
        arms = list(group)
        shown = {key: how for key, how in columns.items() if any(key in arm for arm in arms)}
        rows = [
            [arm["arm"], str(arm["seeds"])]
            + [format(arm[key], style) if key in arm else "" for key, (_, style) in shown.items()]
            for arm in arms
        ]
        yield table([name, "seeds", *(title for title, _ in shown.values())], rows, 0)
    if outcomes:
        yield from _outcome_table(outcomes)
        yield note(summary)
    else:
        yield note(f"These runs are shorter than the papers', so they give no verdicts.\n{summary}")


def _ruling_table(rulings: Sequence["Ruling"]) -> Page:
    rows = []
    for ruling in rulings:
        finding = ruling.deciding.finding
        counts = [str(len(ruling.problems(verdict))) for verdict in MEASURED]
        verdicts = ruling.verdict, ruling.measured
        rows.append((ruling.claim.id, *verdicts, *counts, ratio(finding), growth(finding.exponent)))
    titles = ["claim", "verdict", "measured", "holds", "fails", "open", "ratio", "growth"]
    yield table(titles, rows, wrapped=0)
    for ruling in rulings:
        if ruling.measured == Verdict.INCONCLUSIVE and not any(s.verdict for s in ruling.searches):
            why = ruling.deciding.finding.reason
            yield note(f"The built-in problems leave {ruling.claim.id} open ({why}).")
        if ruling.searches:
            found = [(s.name, s.verdict or "", s.reason) for s in ruling.searches]
            yield table(["search", "verdict", f"what it found for {ruling.claim.id}"], found)
    yield from (note(f"{r.claim.id}: {r.exact.reason}") for r in rulings if r.exact.fails)
