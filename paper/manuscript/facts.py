"""Every number and verdict that the manuscript quotes.

Where the text presumes a result, the function that supplies it raises if that result has changed.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from paper import survey
from paper.cap import convex, decision, design
from paper.exhibits import counterexample, falsifier, found_theorems
from paper.exhibits.claim_tables import exact_evidence
from paper.experiments.arms import EXPERIMENTS
from paper.experiments.judging import Measurement, Outcome, judge, runs_of, values_of
from paper.experiments.ledger import EXPERIMENT_LEDGER
from paper.experiments.ledger.sgdmnorm import GAIN
from paper.experiments.statistics import final_accuracy, pairs_apart
from paper.items import recorded
from theory.ledger import LEDGER
from theory.methods.parameters import choose_settings
from theory.methods.programs import PROGRAMS
from theory.methods.rules import RULES
from theory.typeset.plain_text import escaped
from verify.exact import Exact
from verify.kernel import STORED
from verify.kernel.exact_numbers import fraction
from verify.kernel.noise_floor import one_round


def number(value: float, style: str = ",") -> str:
    return escaped(format(value, style))


def expect(holds: object, what: str) -> str:
    if not holds:
        raise ValueError(f"the manuscript says that {what}, and that is no longer so")
    return ""


def examined(name: str, verdict: str) -> Exact:
    expect(exact_evidence(name).verdict == verdict, f"{name} is {verdict}")
    return exact_evidence(name)


def ledger() -> Counter[str]:
    return Counter(str(exact_evidence(name).verdict) for name in LEDGER)


def certified(name: str) -> dict[str, Any]:
    """How many settings a certificate covers, and the least of each figure that it shows."""
    found = examined(name, "refuted").certificate
    assert found
    text = " ".join(found.lines)

    def figures(lead: str) -> list[float]:
        return [float(value) for value in re.findall(rf"{lead} (\d[\d.]*(?:e[-+]\d+)?)", text)]

    return {
        "settings": int(re.findall(r"all (\d+) settings", found.reason)[0]),
        "horizon": next(iter(re.findall(r"T = ([\d,]*\d)", found.reason)), ""),
        "regret": min(figures("regret ≥"), default=None),
        "bound": max(figures("bound ≤"), default=None),
        "rate": min(figures("/T ≥"), default=None),
        "noise": min(figures("noise"), default=None),
    }


def blocks() -> dict[str, Any]:
    """The sequence of the certificate against Theorem 1."""
    found = json.loads(STORED["sgdmnorm/theorem-1"].read_bytes())
    step, _, schedule = found["parameters"]["alpha"].partition("/")
    expect(schedule == "sqrt(t)" and found["repeats"] == 1, "the blocks are as described")
    lists = {name: ", ".join(map(str, found[name])) for name in ("rise", "fall")}
    return found | lists | {"step": step, "length": len(found["rise"]), "first": found["blocks"]}


def invalid_steps(name: str) -> int:
    published = examined(name, "refuted").published
    assert published
    return len(published.telling.invalid)


def three_cycle() -> dict[str, Any]:
    """The limits of the two corrections, and the regret and the bound at the last horizon."""
    gamma = Fraction(str(RULES["sgdmnorm"].defaults["gamma"]))
    after_spike = (1 - gamma) * (3 + gamma + gamma**2) / (1 - gamma**3)
    factors = [1 + gamma**k * (after_spike - 1) for k in (1, 2)]
    expect(sum(factors) > 3, "the corrected gradients outweigh the large one")
    runs = {name: counterexample.run_of(name) for name in ("sgdmnorm", "sgdm")}
    (finding,) = runs["sgdmnorm"].findings
    return {name: run.learner_losses[-1] - run.best_losses[-1] for name, run in runs.items()} | {
        "factors": factors,
        "sum": float(sum(factors)),
        "rounds": int(counterexample.HORIZONS[-1]),
        "bound": finding.final_bound,
    }


def bsug_first_gap() -> Fraction:
    """After one round from the optimum of the points -1, 0 and 1, whose variance is 2/3."""
    settings = choose_settings(PROGRAMS["bsug"], {"batch": 3, "inner": 2, "step": 0.1}, ())
    return fraction(one_round(PROGRAMS["bsug"], settings, 3)[1]) * Fraction(2, 3)


def experiments() -> Counter[str]:
    """The verdicts on the papers' own claims."""
    own = (claim for claim in EXPERIMENT_LEDGER.values() if not claim.control)
    return Counter(str(judge(claim, recorded(claim.experiment)).verdict) for claim in own)


@cache
def _outcome(name: str) -> Outcome:
    return judge(EXPERIMENT_LEDGER[name], recorded(EXPERIMENT_LEDGER[name].experiment))


def measured(name: str, verdict: str, part: int = 0) -> Measurement:
    outcome = _outcome(name)
    expect(outcome.verdict == verdict, f"{name} is {verdict}")
    return outcome.measurements[part]


def interval(name: str, verdict: str, part: int = 0) -> str:
    found = measured(name, verdict, part)
    assert found.interval
    return escaped("{:.2f} [{:.2f}, {:.2f}]".format(found.mean, *found.interval))


def seeds(experiment: str) -> int:
    return len(recorded(experiment))


def runs() -> int:
    return sum(len(runs) for name in EXPERIMENTS for runs in recorded(name))


def turns_on(name: str, *settings: str) -> str:
    return expect(_outcome(name).turns_on == list(settings), f"{name} turns on {settings}")


def in_variants(name: str, verdicts: str, choice: str = "") -> list[Measurement]:
    """The first part of each recorded variant that fits and has this choice."""
    fitting = [j for j in _outcome(name).fitting if j.recorded and choice in str(j.variant)]
    found = {judgement.verdict for judgement in fitting}
    expect(found == set(verdicts.split()), f"{name} is {verdicts} with {choice}")
    return [judgement.measurements[0] for judgement in fitting]


def spread(found: Sequence[Measurement], style: str = ".2f") -> str:
    means = sorted(measurement.mean for measurement in found)
    return " to ".join(dict.fromkeys(number(mean, style) for mean in (means[0], means[-1])))


def no_level_fits(name: str) -> str:
    return expect(not _outcome(name).fitting, f"no variant has the baselines' levels of {name}")


def seeds_apart(baseline: str) -> str:
    """How many pairs of a baseline's seeds differ by the paper's gain, where model 1 learns."""
    outcome, accuracy = _outcome("sgdmnorm-batch/size-of-gain"), final_accuracy("sgdm_batch-64")
    counts = [
        pairs_apart(values_of(accuracy, runs_of(judgement.variant, outcome.runs)), GAIN)
        for judgement in outcome.fitting
        if judgement.variant.choices["baseline"] == baseline
    ]
    return "{} of {}".format(*np.sum(counts, axis=0))


@cache
def cap() -> dict[str, Any]:
    tasks = decision.tasks(convex.load(), recorded(design.EXPERIMENT))
    tallies = {
        name: decision.tally(tasks, name, "sgdm") for name in design.CONTENDERS if name != "sgdm"
    }
    expect(not any(wins for wins, _ in tallies.values()), "no method beats SGDM")
    default = decision.default_cap(tasks)
    expect(default == RULES["sgdmnorm-capped"].defaults["cap"], "the study chose the default cap")
    cycles = ("periodic", "breast-cancer", "diabetes")
    long = [t for t in tasks if t.rounds == design.HORIZONS[-1] and t.problem in cycles]
    ratios = [task.results["sgdmnorm"].mean() / task.results["sgdm"].mean() for task in long]
    return {"tasks": len(tasks), "default": default, "losses": tallies["sgdmnorm"][1]} | {
        "seeds": design.SEEDS,
        "margins": (100 * design.REGRET_MARGIN, design.ACCURACY_MARGIN),
        "capped_losses": tallies[design.CAPPED[default].name][1],
        "rounds": design.HORIZONS[-1],
        "ratios": (min(ratios), max(ratios)),
    }


def analysed(on: str, name: str, verdict: str) -> Mapping[str, float]:
    found = found_theorems.found(on, name)
    expect(found.verdict == verdict, f"on {on} problems, {name} is {verdict}")
    return found.figures


def found_for(name: str) -> str:
    found = falsifier.searched(name)
    expect(found.certificate, f"the falsifier refutes {name}")
    assert found.confirmation
    return escaped(str(found.confirmation.pattern))


def survives(*names: str) -> str:
    return expect(
        not any(falsifier.searched(name).confirmation for name in names), f"{names} survive"
    )


def surveyed() -> dict[str, Any]:
    rows = survey.recorded()
    versions = {name: version for row in rows for name, version in row["versions"].items()}
    return {"all": len(rows), "versions": versions, "verdicts": survey.counts(rows)}
