"""What `regret` and `converge` return: the measured figures, which show themselves."""

from typing import TYPE_CHECKING, Any

from optaudit.render import text
from optaudit.render.pages import Page, Plotted, claim_json
from verify.measured.results import MeasuredConvergence, MeasuredRegret, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _RunResult(Plotted, Result):
    def _page(self) -> Page:
        return text.result_page(self, self._figure)

    def _figure(self) -> "Figure":
        from optaudit.render import plots

        return plots.overview(self)

    def _with_measures(self, names: str, **more: Any) -> dict[str, Any]:
        return {
            "method": self.method,
            "parameters": self.settings.texts,
            "problem": str(self.problem),
            "notes": self.problem.notes,
            "columns": self.columns,
            **more,
            **{name: getattr(self, name) for name in names.split()},
            "bounds": self.bounds,
            "claims": list(map(claim_json, self.findings.values())),
        }


class RegretResult(_RunResult, MeasuredRegret):
    """Losses and regret are sums over the rounds, and means over the runs.

    Its JSON has `method`, `parameters`, `problem`, `notes`, the number of `runs`, `claims`, and
    these attributes: `rounds`, `learner_loss`, `best_loss`, `regret`, `regret_low`, `regret_high`,
    `certified_gap`, `best_point_exists`, `against`, `exponent`, `horizons`, `regrets`, `point`,
    `columns`, `constants`, `diverged_at` and `bounds`.

    Each of its `findings` has `verdict`, `reason`, `ratio`, `exponent`, and the arrays `measured`
    and `bound`. A bound that was given as a formula has the id `bound`.
    """

    def _json(self) -> dict[str, Any]:
        names = """rounds learner_loss best_loss regret certified_gap best_point_exists exponent
                   diverged_at constants horizons regrets regret_low regret_high point against"""
        return self._with_measures(names, runs=len(self.runs))


class ConvergenceResult(_RunResult, MeasuredConvergence):
    """Gaps are P(w) - P*, and means over the runs.

    Its JSON has `method`, `parameters`, `problem`, `notes`, `runs`, `claims`, `resolution` (the gap
    that rounding could explain), and these attributes: `rounds`, `optimum`, `certified_gap`,
    `objective`, `measure`, `gap`, `gaps`, `checkpoints`, `behaviour`, `rate`, `floor`,
    `gradient_evaluations`, `point`, `columns`, `constants`, `diverged_at` and `bounds`.

    `rate` and `floor` have a `value`, `low` and `high`. On a sum that is not convex,
    `squared_gradient` and `squared_gradients` take the place of the optimum and the gaps.
    """

    def _json(self) -> dict[str, Any]:
        names = """rounds optimum gap behaviour rate floor gradient_evaluations diverged_at
                   constants checkpoints gaps point measure certified_gap objective
                   squared_gradient squared_gradients"""
        descents = self.descents
        return self._with_measures(names, runs=len(descents.gaps), resolution=descents.resolution)
