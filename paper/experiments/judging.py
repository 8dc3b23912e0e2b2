"""Verdicts on the experiments' claims, from paired intervals over seeds."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from paper.experiments import records
from paper.experiments.arms import EXPERIMENTS, Variant, require_same
from paper.experiments.experiment_claims import ExperimentClaim, Part
from paper.experiments.statistics import Runs, Statistic
from theory.errors import InputError
from verify.verdicts import Evidence, Verdict, obstruction, unanimous

FEWEST_SEEDS = 3
"""With fewer, two values that happen to tie would pass for certainty."""
CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Measurement:
    part: Part
    values: tuple[float, ...]
    """The statistic for each seed that has all the runs that it needs."""
    interval: tuple[float, float] | None

    @property
    def mean(self) -> float:
        return sum(self.values) / len(self.values) if self.values else math.nan

    @property
    def verdict(self) -> Verdict:
        if self.interval:
            (low, high), (least, most) = self.interval, self.part.claimed
            if least < low and high < most:
                return Verdict.SUPPORTED
            if high < least or most < low:
                return Verdict.CONTRADICTED
        return Verdict.INCONCLUSIVE

    @property
    def figures(self) -> str:
        if not self.values:
            return "not run"
        within = " [{:.4g}, {:.4g}]".format(*self.interval) if self.interval else ""
        return f"{round(self.mean, 10) + 0:.4g}{within}"

    @property
    def claimed(self) -> str:
        least, most = self.part.claimed
        if math.isinf(least) or math.isinf(most):
            return f"above {least:g}" if math.isinf(most) else f"below {most:g}"
        return f"{least:g} to {most:g}"

    def __str__(self) -> str:
        label = f"{self.part.label}: " if self.part.label else ""
        return f"{label}{self.figures}, claimed {self.claimed}"


@dataclass(frozen=True, eq=False)
class Judgement:
    """A claim in one variant. It needs every part, so one part can contradict it."""

    variant: Variant
    measurements: tuple[Measurement, ...]
    misfit: str
    """Why the variant does not fit the paper, and so does not count. Empty if it does."""

    @property
    def deciding(self) -> Measurement:
        return max(self.measurements, key=lambda m: (obstruction(m.verdict), bool(m.values)))

    @property
    def verdict(self) -> Verdict:
        return self.deciding.verdict

    @property
    def state(self) -> str:
        """The verdict, or that it waits for runs."""
        return str(self.verdict) if self.deciding.values else "not fully run"

    @property
    def heading(self) -> str:
        return f"{self.variant}: {self.state}" + (
            f", but left out: {self.misfit}" if self.misfit else ""
        )

    @property
    def recorded(self) -> list[Measurement]:
        return [measurement for measurement in self.measurements if measurement.values]


@dataclass(frozen=True, eq=False)
class Outcome(Evidence):
    """A claim held against recorded runs. A verdict must hold in every variant that fits."""

    verdict: Verdict = field(init=False)
    reason: str = field(init=False)
    claim: ExperimentClaim
    judgements: tuple[Judgement, ...]
    runs: list[Runs]

    def __post_init__(self) -> None:
        verdict = unanimous(judgement.verdict for judgement in self.fitting)
        super().__init__(verdict, self._reason_for(verdict))

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return tuple(m for judgement in self.judgements for m in judgement.measurements)

    @property
    def fitting(self) -> list[Judgement]:
        return [judgement for judgement in self.judgements if not judgement.misfit]

    @property
    def seeds(self) -> int:
        """The fewest behind any figure."""
        return min((len(m.values) for m in self.measurements if m.values), default=0)

    @property
    def turns_on(self) -> list[str]:
        """The settings that differ between the nearest variants with opposite verdicts. If no two
        are opposite, any setting that alone tells the open variants from the others."""
        supported, contradicted = (
            [
                judgement.variant.choices
                for judgement in self.fitting
                if judgement.verdict == verdict
            ]
            for verdict in (Verdict.SUPPORTED, Verdict.CONTRADICTED)
        )
        differences = [
            [name for name in one if one[name] != other[name]]
            for one, other in product(supported, contradicted)
        ]
        if not differences:
            settings = self.judgements[0].variant.choices
            return sorted(name for name in settings if _separates(name, self.fitting))
        fewest = min(map(len, differences))
        return sorted({name for names in differences if len(names) == fewest for name in names})

    def to_json(self) -> dict[str, Any]:
        parts = [
            {"label": m.part.label, "verdict": m.verdict, "mean": m.mean, "claimed": m.part.claimed}
            | {"interval": m.interval, "values": m.values}
            | {"variant": dict(judgement.variant.choices), "fits": not judgement.misfit}
            for judgement in self.judgements
            for m in judgement.measurements
        ]
        claim = self.claim
        return {"id": claim.id, **super().to_json()} | {
            "caveat": claim.caveat,
            "runs": [],
            "measure": claim.measure,
            "control": claim.control,
            "seeds": self.seeds,
            "turns_on": self.turns_on,
            "parts": parts,
        }

    def _reason_for(self, verdict: Verdict) -> str:
        fitting, run = self.fitting, [j for j in self.judgements if j.recorded]
        if not run:
            return "the runs that it needs are not recorded"
        if not any(judgement.recorded for judgement in fitting):
            misfits = "; ".join(dict.fromkeys(judgement.misfit for judgement in run))
            return f"no recorded variant fits the paper ({misfits})"
        found = _telling(fitting)
        if not math.isfinite(found.mean):
            return f"a run diverged ({found})"
        if not found.interval:
            seeds = "one seed gives" if len(found.values) == 1 else "two seeds give"
            return f"{seeds} no interval ({found})"
        if verdict != Verdict.INCONCLUSIVE:
            return f"in all {len(fitting)} variants, as in {found}" if fitting[1:] else str(found)
        return f"{self._disagreement or found}. {self._ruled_out(found.part)}"

    @property
    def _disagreement(self) -> str:
        names, fitting = self.turns_on, self.fitting
        if len(names) == 1:
            groups = defaultdict(list)
            for judgement in fitting:
                groups[judgement.variant.choices[names[0]]].append(judgement)
            tallies = "; ".join(f"{choice}: {_tally(group)}" for choice, group in groups.items())
            return f"turns on the {names[0]} ({tallies})"
        if names:
            return (
                f"turns on the {', the '.join(names[:-1])} and the {names[-1]} ({_tally(fitting)})"
            )
        return f"of the variants, {_tally(fitting)}" if fitting[1:] else ""

    def _ruled_out(self, part: Part) -> str:
        """The effects that lie outside this part's interval in every recorded variant."""
        found = [m for judgement in self.fitting for m in judgement.recorded if m.part is part]
        ends = [end for m in found for end in m.interval or (-math.inf, math.inf)]
        if not all(map(math.isfinite, ends)):
            return "Some variant has no interval"
        label = f" for {part.label}" if part.label else ""
        outside = f"below {min(ends):.3g} or above {max(ends):.3g}"
        return f"The recorded runs rule out a mean {outside}{label}"


def _telling(judgements: Sequence[Judgement]) -> Measurement:
    """The recorded part that stands most in the claim's way."""
    recorded = [m for judgement in judgements for m in judgement.recorded]
    return max(recorded, key=lambda m: obstruction(m.verdict))


def _separates(setting: str, judgements: Sequence[Judgement]) -> bool:
    """Whether the verdicts differ, and each choice for this setting has only one of them."""
    if any(not judgement.deciding.interval for judgement in judgements):
        return False
    pairs = {(judgement.variant.choices[setting], judgement.verdict) for judgement in judgements}
    choices, verdicts = {choice for choice, _ in pairs}, {verdict for _, verdict in pairs}
    return len(verdicts) > 1 and len(pairs) == len(choices)


def _tally(judgements: Iterable[Judgement]) -> str:
    counts = Counter(judgement.state for judgement in judgements)
    return ", ".join(f"{count} {state}" for state, count in counts.items())


def student_interval(values: Sequence[float], among: int = 1) -> tuple[float, float] | None:
    """For the mean, widened by Bonferroni's rule to hold for `among` intervals at once."""
    if len(values) < FEWEST_SEEDS or not all(map(math.isfinite, values)):
        return None
    quantile = stdtrit(len(values) - 1, 1 - (1 - CONFIDENCE) / (2 * among))
    mean, margin = np.mean(values), quantile * np.std(values, ddof=1) / math.sqrt(len(values))
    return float(mean - margin), float(mean + margin)


def values_of(statistic: Statistic, seeds: Iterable[Runs]) -> tuple[float, ...]:
    """For each seed that has the runs that it needs."""
    values = []
    for runs in seeds:
        with suppress(_NotRun), np.errstate(all="ignore"):
            values.append(float(statistic(runs)))
    return tuple(values)


def measure(part: Part, seeds: Iterable[Runs], parts: int) -> Measurement:
    values = values_of(part.statistic, seeds)
    return Measurement(part, values, student_interval(values, parts))


def judge_in(variant: Variant, claim: ExperimentClaim, seeds: Sequence[Runs]) -> Judgement:
    own = runs_of(variant, seeds)
    unmet = (
        f"{found.part.label} is {found.mean:.3g} and not {found.claimed}"
        for found in (measure(premise, own, 1) for premise in claim.premises)
        if found.mean < found.part.claimed[0] or found.mean > found.part.claimed[1]
    )
    measurements = tuple(measure(part, own, len(claim.parts)) for part in claim.parts)
    return Judgement(variant, measurements, next(unmet, ""))


def _variants_of(claim: ExperimentClaim) -> list[Variant]:
    distinct: dict[str, Variant] = {}
    for variant in EXPERIMENTS[claim.experiment].variants:
        choices = {
            name: one for name, one in variant.choices.items() if name != claim.regardless_of
        }
        distinct.setdefault(str(choices), replace(variant, choices=choices))
    return list(distinct.values())[: 1 if claim.first_variant_only else None]


def judge(claim: ExperimentClaim, seeds: list[Runs]) -> Outcome:
    judgements = [judge_in(variant, claim, seeds) for variant in _variants_of(claim)]
    for variant in EXPERIMENTS[claim.experiment].retired:
        if (found := judge_in(variant, claim, seeds)).recorded:
            misfit = f"with {variant} the baselines miss the paper's levels"
            judgements.append(replace(found, misfit=misfit))
    return Outcome(claim, tuple(judgements), seeds)


def judge_all(claims: Sequence[ExperimentClaim], folder: Path) -> tuple[Outcome, ...]:
    runs = {name: runs_by_seed(folder, name) for name in {claim.experiment for claim in claims}}
    return tuple(judge(claim, runs[claim.experiment]) for claim in claims)


class _NotRun(KeyError):
    pass


class _Runs(dict[str, records.Record]):
    def __missing__(self, arm: str) -> records.Record:
        raise _NotRun(arm)


def runs_of(variant: Variant, seeds: Iterable[Runs]) -> list[Runs]:
    """The variant's runs under the names that claims use, for each seed that has some."""
    found = (
        _Runs({name: runs[arm.name] for name, arm in variant.arms.items() if arm.name in runs})
        for runs in seeds
    )
    return [runs for runs in found if runs]


def runs_by_seed(folder: Path, experiment: str, quick: bool = False) -> list[Runs]:
    """The recorded runs, which must be the experiment's own and at its size."""
    found = EXPERIMENTS[experiment]
    retired = (arm for variant in found.retired for arm in variant.arms.values())
    arms = {arm.name: arm for arm in (found.quick if quick else (*found.arms, *retired))}
    seeds: dict[int, _Runs] = defaultdict(_Runs)
    for path in sorted((folder / experiment).glob(f"*{records.SUFFIX}")):
        record = records.load(path)
        if record.arm not in arms or path != records.path_of(
            folder, record.experiment, record.arm, record.seed
        ):
            raise InputError(f"{path} is not one of the runs of {experiment}. Move it elsewhere")
        arm = arms[record.arm]
        free = {"precision", "options"} if arm.scaled_by else {"precision"}
        require_same(path, record.settings, arm.settings, free)
        seeds[record.seed][record.arm] = record
    return [seeds[seed] for seed in sorted(seeds)]
