"""Every run and every attack on smooth functions, for one claim."""

from collections.abc import Iterator
from functools import cached_property

from theory.claims import Claim
from theory.errors import InputError
from verify.decisions import far_horizons, long_runs, short_runs
from verify.decisions.long_runs import Batch
from verify.decisions.targets import Target, strongest, targets
from verify.kernel.intervals import Unproved
from verify.verdicts import Attempt, Finding, inconclusive


class SmoothTrial:
    """A claim about finite sums is tried on sums of one row, if its method draws nothing itself."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._targets = [target for target in targets(claim) if target.instances]

    @cached_property
    def _lines(self) -> dict[Target, Batch]:
        try:
            return {target: long_runs.on_lines(target) for target in self._targets}
        except Unproved as error:
            raise InputError(f"{self._claim.id}: {error}") from None

    @cached_property
    def _long_runs(self) -> list[tuple[Target, Batch, Attempt]]:
        batches = list(self._lines.items())
        for target in self._targets if self._claim.smooth else ():
            batches += [(target, batch) for batch in long_runs.on_data(target)]
        count = sum(len(batch.problems) for _, batch in batches)
        words = f"within the bound on {count:,} problems, for up to {long_runs.ON_A_LINE:,} steps"
        return [(*pair, long_runs.judged(*pair, "long runs", words)) for pair in batches]

    def findings(self) -> list[tuple[str, Finding]]:
        """What the runs show on each family of problems."""
        found = [
            pair
            for target, batch, attempt in self._long_runs
            for pair in long_runs.findings(target, batch, refuted=bool(attempt.file))
        ]
        return found or [("none", inconclusive(self._claim, "no problem was found that it covers"))]

    def attacks(self) -> Iterator[Attempt]:
        """From the quickest to the slowest."""
        if not self._targets:
            if self._claim.finite_sum:
                needs = "a method that draws nothing, and a claim that covers a sum of one row"
                yield Attempt("smooth functions", f"not tried, since that needs {needs}")
            return
        lines = self._lines.items()
        yield strongest(attempt for *_, attempt in self._long_runs)
        yield from filter(None, map(short_runs.shifted, self._targets))
        yield strongest(short_runs.worst_cases(*pair) for pair in lines)
        yield strongest(long_runs.cycles(*pair) for pair in lines)
        yield strongest(map(far_horizons.far_runs, self._targets))
        if noisy := [target for target in self._targets if target.statement.noisy]:
            yield strongest(map(long_runs.with_noise, noisy))
