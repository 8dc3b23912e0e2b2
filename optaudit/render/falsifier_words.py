"""What the falsifier found, in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

from optaudit.render.pages import PROSE_WIDTH, Block, Page, facts, note, table, verbatim
from theory.settings.patterns import PATTERN_LOSSES, Pattern
from verify.falsifier import published_optimizers
from verify.falsifier.confirmation import Confirmation
from verify.falsifier.maps import Grid
from verify.falsifier.probes import Array
from verify.falsifier.search import Search
from verify.verdicts import Evidence, Verdict

_FAIR = "This is a worst case, and no verdict on everyday training."


def findings(
    found: Evidence, method: str, parameters: Mapping[str, str], story: Mapping[str, str]
) -> Block:
    settings = ", ".join(f"{name}={value}" for name, value in parameters.items())
    head = {"method": f"{method}: {settings}" if settings else method}
    return facts({**head, **story, "verdict": f"{found.verdict}: {found.reason}."}, PROSE_WIDTH)


def map_in_marks(grid: Grid, marks: Sequence[str], key: str, *summary: str) -> Block:
    """A map for a terminal, with a mark for each cell. A notebook gets its picture instead."""
    (across, xs), (up, ys) = grid.axes.items()
    rows = [f"{y:>10.12g}  {' '.join(marks[i :: len(ys)])}" for i, y in enumerate(ys)]
    axis = f"{'':12}{across} = {', '.join(f'{x:.12g}' for x in xs)}"
    return Block(verbatim(f"{up:>10}", *reversed(rows), axis, "", key, *summary).text)


def survey_page(rows: Sequence[Mapping[str, Any]], summary: str) -> Page:
    cells = map(published_optimizers.cells, rows)
    texts = [[*words, "–" if regret is None else f"{regret:.2g}"] for *words, regret in cells]
    yield table(published_optimizers.TITLES, texts, wrapped=2, width=PROSE_WIDTH)
    yield Block(verbatim(summary).text, note(summary).html)


def claim(step: str) -> str:
    return f"Regret is o(T) on every bounded convex sequence, with the step {step}."


def reason(found: Search, verdict: Verdict) -> str:
    if verdict != Verdict.INCONCLUSIVE and found.confirmation:
        pattern, rounds = found.confirmation.pattern, found.confirmation.rounds
        seen = f" for the {rounds:,} rounds seen" if verdict == Verdict.CONTRADICTED else ""
        return (
            f"on the gradients {pattern} it leaves the best point and stays away{seen}, at a "
            f"regret of {float(pattern.regret_per_round):.3g} a round"
        )
    if found.confirmation:
        return f"it drifts away on the gradients {found.confirmation.pattern}, but {found.doubt}"
    late = found.out_of_time or found.doubt.startswith("the time")
    more = ". The time ran out: a larger budget searches further" if late else ""
    faults = (
        f". {len(found.faults)} runs failed, the first because {found.faults[0]}"
        if found.faults
        else ""
    )
    doubt = f". A suspect was dropped: {found.doubt}" if found.doubt else ""
    if not found.patterns and found.doubt:
        return found.doubt
    return f"no counterexample was found, which proves nothing{doubt}{faults}{more}"


def story(found: Search, verdict: Verdict, step: str) -> dict[str, str]:
    lines = {"claim": claim(step)}
    if runs := found.confirmation:
        lines |= _sequence(runs.pattern) | _runs(runs)
    if verdict == Verdict.REFUTED and runs:
        lines["evidence"] = (
            "A certificate, checked in interval arithmetic, shows that every late period moves it "
            f"further, so that it tends to {float(runs.pattern.far):g} from any start. {_FAIR}"
        )
    elif verdict == Verdict.CONTRADICTED:
        lines["evidence"] = f"Measured. A black box cannot be refuted: it might yet turn. {_FAIR}"
    elif found.patterns:
        lines["searched"] = _searched(found)
    return lines


def _sequence(pattern: Pattern) -> dict[str, str]:
    low, high = sorted(map(float, (pattern.best, pattern.far)))
    loss, best = PATTERN_LOSSES[pattern.loss].text.replace(" * ", "·"), float(pattern.best)
    if pattern.loss != "linear":
        loss += f", with target = {best:g} - sign(g),"
    each, whose = ("", "The gradients")
    if pattern.dimension > 1:
        each = f" in each of {pattern.dimension} coordinates"
        whose = "The first coordinate's gradients"
    decay = "" if pattern.centred else " No weight decay pulls away from it."
    return {
        "sequence": f"The loss is {loss} on [{low:g}, {high:g}]{each}. "
        + (f"g repeats every {pattern.period:,} rounds: " if pattern.period > 1 else "g is always ")
        + f"{pattern}.",
        "should go": f"{whose} sum to {float(pattern.total * pattern.scale):.6g} over a period, "
        f"so the best point is {best:g}.{decay}",
    }


def _runs(runs: Confirmation) -> dict[str, str]:
    pattern = runs.pattern
    rows = [
        f"{_sparkline(pattern, (run.lows + run.highs) / 2)}  step {run.schedule}, ends at "
        f"{run.end:.3g}"
        for run in runs.departures
    ]
    return {
        "goes": f"Held there for {runs.held:,} rounds while its state settles, and then let go, it "
        f"moves towards {float(pattern.far):g}, where each round costs "
        f"{float(pattern.regret_per_round):.3g} in regret. Its distance from the best point, up "
        f"to round {runs.rounds:,}, in float64:\n" + "\n".join(rows)
    }


def _sparkline(pattern: Pattern, places: Array, width: int = 32) -> str:
    best, far = float(pattern.best), float(pattern.far)
    chosen = (places[(i + 1) * (len(places) - 1) // width] for i in range(width))
    return "".join("▁▂▃▄▅▆▇█"[round(7 * (x - best) / (far - best))] for x in chosen)


def _searched(found: Search) -> str:
    patterns = found.patterns
    periods = [pattern.period for pattern in patterns]
    sizes = [abs(g) for p in patterns for _, row in p.scaled() for g in row if g]
    dimensions = ", ".join(map(str, sorted({pattern.dimension for pattern in patterns})))
    losses = ", ".join(name for name in PATTERN_LOSSES if any(p.loss == name for p in patterns))
    counts = {
        "went the wrong way, but turned, faded or did not outlast a leap in time": found.transient,
        "were still going the wrong way at the end, but unsteadily or too slowly": found.unsettled,
        "overflowed": found.overflowed,
    }
    return (
        f"{len(patterns):,} periodic patterns, with periods from {min(periods)} to "
        f"{max(periods):,} and gradients from {min(sizes):.0e} to {max(sizes):.0e}, for up to "
        f"{found.rounds:,} rounds. Dimensions: {dimensions}. Losses: {losses}."
    ) + "".join(f" {count:,} {what}." for what, count in counts.items() if count)
