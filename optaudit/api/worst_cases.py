"""`worst_case`: the most regret, or the largest gap, that a method can have in T rounds."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optaudit.api.analysis import exact_size
from optaudit.api.smooth_worst_cases import SmoothWorstCase, smooth_worst_case
from optaudit.render import brackets
from optaudit.render.pages import Page, Plotted
from optaudit.render.progress import shown
from theory.arguments import explains_arguments, whole_number
from theory.catalogue import find_rule
from theory.errors import InputError, unknown
from theory.expressions.formulas import Formula
from theory.methods.rule import Rule
from theory.methods.rules import RULES
from theory.output_files import unused
from theory.settings import smooth
from verify.decisions.witnesses import Envelope, WorstFunction, function_of
from verify.kernel import fields, multipliers
from verify.kernel.intervals import Unproved
from verify.kernel.multipliers import MAX_ROUNDS, Game
from verify.prover.bracketing import Bracket, bracket

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FAMILY = ("sgdmnorm", "sgdmnorm-capped", "sgdm")
"""A plot of either of the first two shows all three."""


@dataclass(frozen=True, eq=False, repr=False)
class WorstCase(Plotted, Bracket):
    """What `worst_case` found.

    Its JSON has `lower`, `upper`, `method`, `parameters`, `rounds`, `lipschitz`, `diameter`,
    `projected` and `gradient_norms`.
    """

    parameters: Mapping[str, Formula]
    """As they were given."""

    def write_certificate(self, file: str | PathLike[str]) -> None:
        """Save the proof of `upper`, for `optaudit recheck`."""
        if not self.certified:
            raise InputError("there is no upper bound, and so no certificate")
        bound = Context(12, ROUND_CEILING).divide(*self.certified.bound.as_integer_ratio())
        content = multipliers.content(self.game, self.certified.multipliers, bound)
        try:
            written = fields.Fields(content, "the certificate")
            multipliers.check(written, multipliers.read_game(written))
        except (InputError, Unproved) as error:
            raise InputError(f"these settings do not fit in a certificate: {error}") from None
        fields.CERTIFICATE.write(unused(file), content)

    def _figure(self) -> "Figure":
        """The worst regret at several horizons, beside related methods and the proved bounds."""
        game, family = self.game, [RULES[name] for name in _FAMILY]
        horizons = brackets.horizons_to(game.rounds)
        rules = family if game.rule in family[:2] else [game.rule]
        return brackets.figure([[self._like(rule, at) for at in horizons] for rule in rules])

    def _like(self, rule: Rule, rounds: int) -> Bracket:
        """With the same limits, and those of the parameters that the rule has."""
        game = self.game
        if rule is game.rule and rounds == game.rounds:
            return self
        own = {k: v for k, v in self.parameters.items() if k in {*rule.defaults, *rule.readings}}
        return _online(rule, rounds, **self._limits, parameters=own, progress=True)

    @property
    def _limits(self) -> dict[str, Any]:
        sizes = {"lipschitz": float(self.game.lipschitz), "diameter": float(self.game.diameter)}
        return sizes | {"projected": self.game.projected}

    def _json(self) -> dict[str, Any]:
        game, found = self.game, {"lower": self.lower, "upper": self.upper}
        head = {"method": game.rule.name, "parameters": game.settings.texts, "rounds": game.rounds}
        return found | head | self._limits | {"gradient_norms": self.gradient_norms}

    def _page(self) -> Page:
        return brackets.page(self)


@explains_arguments
def worst_case(
    method: str | Rule,
    rounds: float,
    *,
    on: str = "online",
    mu: float | None = None,
    L: float | None = None,
    quantity: str | None = None,
    lipschitz: float = 1,
    diameter: float = 1,
    projected: bool = True,
    parameters: Mapping[str, Formula] = {},
    progress: bool = True,
) -> WorstCase | SmoothWorstCase:
    """Bracket the worst that a method can do in so many rounds, over a class of problems.

    Args:
        method: A built-in name, `FILE.py:NAME`, or a rule.
        rounds: The horizon T.
        on: `online` for regret, or `strongly-convex`, `convex` or `nonconvex`.
        mu: The strong convexity, by default L/10.
        L: The smoothness, by default 1.
        quantity: On a smooth function, `gap`, `squared_distance` or `least_squared_gradient`.
            The start is at distance 1 from the optimum, or for `nonconvex` at a gap of 1.
        lipschitz: Online, the longest gradient G.
        diameter: Online, the diameter D of the domain, which is any convex set.
        projected: Online, if false, D only bounds the distance from the start to the comparator.
        parameters: Values and readings. A value is a formula in t, T and the setting's constants.
        progress: Whether a long search shows its progress on standard error.
    """
    if on not in ("online", *smooth.NAMES):
        raise unknown("setting", str(on), ("online", *smooth.NAMES))
    if on != "online":
        if (lipschitz, diameter, projected) != (1, 1, True):
            raise InputError("lipschitz, diameter and projection apply only online")
        return smooth_worst_case(method, rounds, on, mu, L, quantity, parameters)
    if (mu, L, quantity) != (None, None, None):
        raise InputError("mu, L and quantity need a smooth setting, such as --on convex")
    return _online(method, rounds, lipschitz, diameter, projected, parameters, progress)


def _online(
    method: str | Rule,
    rounds: float,
    lipschitz: float,
    diameter: float,
    projected: bool,
    parameters: Mapping[str, Formula],
    progress: bool,
) -> WorstCase:
    rule, count = find_rule(method), whole_number("rounds", rounds, 1, MAX_ROUNDS)
    sizes = {
        "G": exact_size("lipschitz", lipschitz, digits=10),
        "D": exact_size("diameter", diameter, digits=10),
    }
    constants = sizes | {"T": Fraction(count)}
    multipliers.linear_rule(rule, multipliers.exact_settings(rule, dict(parameters), constants))
    given = parameters if rule.regret_step is None else {"alpha": rule.regret_step, **parameters}
    settings = multipliers.exact_settings(rule, dict(given), constants)
    game = Game(rule, settings, count, sizes["G"], sizes["D"], bool(projected))
    with shown(progress, "worst-case") as report:
        return WorstCase(game, *bracket(game, report), dict(parameters))


@explains_arguments
def worst_function(certificate: str | PathLike[str]) -> WorstFunction | Envelope:
    """The function in a saved counterexample on smooth functions, to replay it yourself.

    It has `value(x)`, `gradient(x)`, `penalty(x)`, `prox(x, step)`, `start`, `optimum`, `horizon`
    and `L`, in floating point.
    """
    try:
        return function_of(fields.CERTIFICATE.parse(Path(certificate)))
    except InputError as error:
        raise InputError(f"{certificate}: {error}") from None
