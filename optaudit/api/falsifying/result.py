"""What `falsify` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

from optaudit.render import falsifier_words
from optaudit.render.pages import Page, Plotted, picture, verbatim
from theory.errors import InputError
from theory.output_files import unused
from theory.settings.patterns import Pattern
from verify.falsifier.confirmation import Confirmation
from verify.falsifier.counterexample_records import RECORD
from verify.falsifier.search import Search
from verify.kernel.fields import CERTIFICATE
from verify.verdicts import Evidence

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Falsification(Plotted, Evidence):
    """A verdict on the claim that a method has no linear regret, or converges on finite sums.

    Its JSON has `verdict`, `reason`, `method`, `parameters`, `story`, `complete`, `script`,
    `searched`, and a `counterexample` or null. That has `sequence`, `phases`, `loss`, `best`,
    `far`, `regret_per_round`, `rounds` and `runs`.

    On finite sums it has the `failure`: `noise floor`, `bias`, `divergence`, `oscillation` or null.
    The `counterexample` then has the `gap` at which the method stays, with `curvatures`, `points`
    and `start`, or else the options of `converge`.
    """

    method: str
    parameters: Mapping[str, str]
    story: Mapping[str, str]
    search: Search | None = None
    evidence: dict[str, Any] | None = None
    """The certificate of a rule or a finite-sum method, or the record of a black box."""
    script: str | None = None
    """For a black box, a program that shows the failure without optaudit."""
    finite_sum: Mapping[str, Any] | None = None
    """For a finite-sum method, the name of its `failure` or None, and any `counterexample`."""

    @property
    def runs(self) -> Confirmation | None:
        """The runs that leave the best point. A rule may have them and still no certificate."""
        return self.search.confirmation if self.search else None

    @property
    def pattern(self) -> Pattern | None:
        """The counterexample's sequence."""
        return self.runs.pattern if self.runs and self.evidence else None

    @property
    def complete(self) -> bool:
        """Whether the search did all that it set out to, and left no suspect unsettled."""
        if not self.search:
            return self.finite_sum is not None
        return not (self.search.out_of_time or self.search.doubt or self.search.faults)

    def save(self, file: str | PathLike[str]) -> None:
        """Write the certificate or the record to a new file, for `optaudit recheck`."""
        if not self.evidence:
            raise InputError("there is no counterexample to save")
        kind = RECORD if self.evidence["format"] == RECORD.name else CERTIFICATE
        kind.write(unused(file), self.evidence)

    def _figure(self) -> "Figure":
        """The gradients of a period, and where the method goes."""
        from verify.display.failures import departure_figure

        if not self.runs:
            raise InputError("there are no runs that leave the best point, and so nothing to plot")
        return departure_figure(self.method, self.runs)

    def _page(self) -> Page:
        yield falsifier_words.findings(self, self.method, self.parameters, self.story)
        if self.runs:
            yield picture(self._figure)
        if self.script:
            yield verbatim(self.script.rstrip())

    def _json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"method": self.method, "parameters": self.parameters}
        found |= Evidence.to_json(self) | {"story": self.story, "complete": self.complete}
        found |= {"counterexample": None, "script": self.script}
        if (pattern := self.pattern) and self.runs:
            found["counterexample"] = {
                "sequence": str(pattern),
                "phases": [{"rounds": n, "gradient": row} for n, row in pattern.scaled()],
                "loss": pattern.loss,
                "best": float(pattern.best),
                "far": float(pattern.far),
                "regret_per_round": float(pattern.regret_per_round),
                "rounds": self.runs.rounds,
                "runs": [{"step": str(r.schedule), "end": r.end} for r in self.runs.departures],
            }
        if self.search:
            counts = ("rounds", "transient", "unsettled", "overflowed", "out_of_time")
            found["searched"] = {"patterns": len(self.search.patterns)}
            found["searched"] |= {name: getattr(self.search, name) for name in counts}
        return found | dict(self.finite_sum or {})
