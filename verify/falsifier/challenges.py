"""A user's regret claim, handed to the falsifier.

The falsifier shows only that regret is linear on some sequence. Whether that breaks a particular
claim is for the kernel to say, or else for a replay, under the claim's parameters and assumptions.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from online_convex.data.rows import Array, Rows
from online_convex.problems.domains import Domain
from online_convex.problems.sequences import LossSequence
from online_convex.problems.specification import loss_sequence
from online_convex.simulator.step_sizes import online_settings
from theory.claims import Claim
from theory.errors import InputError
from theory.methods.parameters import Settings
from theory.methods.rule import Rule
from theory.settings.losses import LOSSES
from theory.settings.patterns import Pattern
from verify.decisions.long_games import is_sublinear
from verify.falsifier.budget import Budget
from verify.falsifier.certifying import certify
from verify.falsifier.rule_probe import RuleProbe
from verify.falsifier.search import RULE_BUDGET, Search, search
from verify.kernel import accepted, recheck_content, stated_rules
from verify.kernel.subject import about, statement_fields
from verify.measured.bounds import LINEAR, ROOT, growth_exponent
from verify.verdicts import Attempt, Finding, Verdict

NAME = "falsifier"
SHORT_REPLAY, LONG_REPLAY = 10**6, 2 * 10**8
"""The lengths of the runs on a counterexample. The second takes a few seconds."""


def hunt(rule: Rule, claim: Claim) -> Search:
    """The falsifier's search, with the claim's settings as they would be on a line."""
    line = loss_sequence(data=(np.ones((1, 1)), np.ones(1)), loss="linear", radius=1)
    (settings,) = online_settings(
        rule, [{**claim.readings, **claim.parameters}], line, SHORT_REPLAY
    )
    try:
        probe = RuleProbe(rule, settings.texts)
    except InputError:
        # The search needs a step a/(t + s)^p. What it finds is replayed with the claim's own.
        probe = RuleProbe(rule, settings.texts | {"alpha": "1/sqrt(t)"})
    budget = Budget(RULE_BUDGET, patience=4)
    return search(probe, 0, budget, partial(certify, probe, budget))


def sequence_of(pattern: Pattern) -> LossSequence:
    """The pattern's gradients as linear losses, on a centred box as wide as its own."""
    name, d = f"the falsifier's gradients {pattern}", pattern.dimension
    rows = Rows.of(pattern.gradients(), np.ones(pattern.period))
    box = Domain("box", float(abs(pattern.far - pattern.best) / 2))
    return LossSequence(name, LOSSES["linear"], rows, box, np.zeros(d), (1,) * d, SHORT_REPLAY)


def weigh(
    found: Search, settings: Settings, replay: Finding, horizons: Array, regrets: Array
) -> Attempt:
    """What a counterexample shows, with its replay: it may refute the claim, or leave it open."""
    assert found.confirmation
    claim, certificate = replay.claim, _with_settings(found, settings)
    words = f"on the falsifier's gradients {found.confirmation.pattern}, regret grows linearly"
    if not certificate and "alpha" in settings.values:
        words += " with the falsifier's steps"
    if certificate and not claim.limit and (stated := accepted(_against(claim, certificate))):
        slower = recheck_content(stated).reason.rpartition(", while ")[2].removesuffix(".")
        return Attempt(NAME, f"{words} for ever, and {slower}", Verdict.REFUTED, stated)
    if replay.verdict == Verdict.CONTRADICTED:
        return Attempt(NAME, f"{words}, and {replay.reason}", Verdict.CONTRADICTED)
    if replay.bound is None or replay.measured is None:
        return Attempt(NAME, f"{words}, but {replay.reason}")
    rising = growth_exponent(horizons, regrets if claim.quantity == "regret" else replay.measured)
    rising = 1 if certificate and claim.quantity == "regret" else rising
    gains = (rising or 0) > (growth_exponent(horizons, replay.bound) or 0) + LINEAR - ROOT
    if gains or (certificate and is_sublinear(claim, settings.readings)):
        short = f"gains on the bound, though {horizons[-1]:,.0f} rounds are too few to pass it"
        return Attempt(NAME, f"{words}, and {claim.quantity} {short}", Verdict.INCONCLUSIVE)
    return Attempt(NAME, f"{words}, but the bound keeps up")


def _with_settings(found: Search, settings: Settings) -> dict[str, Any] | None:
    """The certificate, if it checks for these very settings, which may have another step."""
    if not found.certificate or "T" in settings.tuned_to:
        return None
    parameters = found.certificate["parameters"] | replace(settings, readings={}).texts
    return accepted(found.certificate | {"parameters": parameters})


def _against(claim: Claim, certificate: dict[str, Any]) -> dict[str, Any]:
    """The same method and losses, with the claim in place of the statement that R(T)/T → 0."""
    method = certificate["statement"]
    name = about(claim, {})["claim"]
    if "step" in method:
        name = stated_rules.PREFIX + name.removeprefix(stated_rules.PREFIX)
    statement = statement_fields(replace(claim, readings={})) | method
    return certificate | {"claim": name, "statement": statement}
